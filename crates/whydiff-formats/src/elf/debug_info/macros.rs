//! The macro tables of DWARF 5, and of the GNU extension before it.

use gimli::{AttributeValue, DebugStrOffset, DebugStrOffsetsIndex, SectionId};

use super::{Content, DebugInfo, Reader, Subject, Unit};
use crate::Error;
use crate::cursor::Cursor;

const HAS_LONG_OFFSETS: u8 = 1;
/// Only a unit's own table has this. The others are imported, by many units.
const HAS_LINE_TABLE: u8 = 2;

impl<'e> Reader<'_, 'e> {
    /// A table that cannot be read is not covered, and so is compared as bytes.
    pub(super) fn own_macros(&mut self) {
        if let Some(offset) = self.macros {
            _ = self.macro_table(offset, None);
        }
    }

    /// Reads the table at `offset`, and returns its end.
    fn macro_table(&mut self, offset: usize, place: Option<u64>) -> Result<usize, Error> {
        let section = self.section(SectionId::DebugMacro)?.place;
        self.read(SectionId::DebugMacro, offset, |reader, cursor| {
            let (version, flags) = (cursor.u16()?, cursor.u8()?);
            if flags & !(HAS_LONG_OFFSETS | HAS_LINE_TABLE) != 0 {
                return Err(cursor.fault());
            }
            let width = if flags & HAS_LONG_OFFSETS != 0 { 8 } else { 4 };
            reader.out.row(Subject::MacroTable, 0, place);
            reader.out.column("version", Content::Number(version.into()));
            reader.out.column("flags", Content::Number(flags.into()));
            let own_lines = reader.unit.line_program.as_ref().map(|program| program.header().offset().0 as u64);
            let lines = (flags & HAS_LINE_TABLE != 0).then(|| cursor.unsigned(width)).transpose()?;
            if let Some(lines) = lines.filter(|_| lines != own_lines) {
                reader.out.column("line table", Content::Number(lines));
            }
            while reader.macro_entry(cursor, width, section)? {}
            Ok(cursor.position)
        })
    }

    /// Reads one entry, and tells whether there was one.
    fn macro_entry(&mut self, cursor: &mut Cursor<'e>, width: usize, section: u64) -> Result<bool, Error> {
        let operation = gimli::DwMacro(cursor.u8()?);
        if operation.0 == 0 {
            return Ok(false);
        }
        self.out.row(Subject::Macro(operation), 1, None);
        if !matches!(operation, gimli::DW_MACRO_end_file | gimli::DW_MACRO_import | gimli::DW_MACRO_import_sup) {
            self.out.column("line", Content::Number(cursor.uleb()?));
        }
        let mut text = |value| Ok::<_, Error>(("text", Content::String(self.string(value)?.unwrap_or_default())));
        let (name, content) = match operation {
            gimli::DW_MACRO_define | gimli::DW_MACRO_undef => ("text", Content::String(cursor.c_string()?)),
            gimli::DW_MACRO_define_strp | gimli::DW_MACRO_undef_strp => {
                text(AttributeValue::DebugStrRef(DebugStrOffset(cursor.unsigned(width)? as usize)))?
            }
            gimli::DW_MACRO_define_strx | gimli::DW_MACRO_undef_strx => {
                text(AttributeValue::DebugStrOffsetsIndex(DebugStrOffsetsIndex(cursor.uleb()? as usize)))?
            }
            gimli::DW_MACRO_define_sup | gimli::DW_MACRO_undef_sup => {
                ("text", Content::Shared(cursor.unsigned(width)?))
            }
            gimli::DW_MACRO_start_file => ("file", Content::Number(cursor.uleb()?)),
            gimli::DW_MACRO_end_file => return Ok(true),
            // In an object, each imported table is a section of its own.
            gimli::DW_MACRO_import if self.info.elf.is_relocatable() => {
                ("table", Content::Number(cursor.unsigned(width)?))
            }
            gimli::DW_MACRO_import => ("table", Content::Row(section.wrapping_add(cursor.unsigned(width)?))),
            gimli::DW_MACRO_import_sup => ("table", Content::Shared(cursor.unsigned(width)?)),
            _ => return Err(cursor.fault()),
        };
        self.out.column(name, content);
        Ok(true)
    }
}

impl<'e> DebugInfo<'e> {
    /// The macro tables that units import.
    pub fn imported_macros(&self) -> Unit<'e> {
        let first = self.headers.first().and_then(|header| self.dwarf.unit(*header).ok());
        let Some((unit, section)) = first.zip(self.elf.section_named(".debug_macro")) else { return Unit::default() };
        let (mut imported, mut others, mut offset) = (Reader::new(self, &unit), Reader::new(self, &unit), 0);
        while let Some(flags) = section.data.get(offset + 2) {
            // A unit's own table is read here only to find its end.
            others.out = Unit::default();
            let reader = if flags & HAS_LINE_TABLE == 0 { &mut imported } else { &mut others };
            let Ok(end) = reader.macro_table(offset, Some(section.place + offset as u64)) else { break };
            offset = end;
        }
        imported.out
    }
}
