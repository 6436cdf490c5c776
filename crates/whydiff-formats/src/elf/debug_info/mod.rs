//! DWARF 2 to 5 as rows of values, with strings, lists and indices resolved, so that it can be compared by meaning.
//!
//! The reader also tells which bytes it read. Whatever it did not is for the caller to compare as bytes.

mod entries;
mod lines;
mod lists;
mod macros;
mod side_tables;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use foldhash::HashMap;
use gimli::{DwAt, DwTag, SectionId};

use super::{DwarfReader, Elf, Section};
use crate::Error;
use crate::cursor::Cursor;

/// Entries may share a list, and an attribute may take no room. Compilers write less than one value for each byte.
const MOST_VALUES_PER_BYTE: usize = 4;

/// A file's debug information, ready to be read unit by unit.
pub struct DebugInfo<'e> {
    elf: &'e Elf<'e>,
    dwarf: gimli::Dwarf<DwarfReader<'e>>,
    headers: Vec<gimli::UnitHeader<DwarfReader<'e>>>,
    /// The sets of `.debug_aranges`, by the offset of their unit.
    address_sets: HashMap<u64, Vec<Range<usize>>>,
    /// In the entries of one unit.
    most_values: usize,
}

/// All that one unit says: its entries, its line table, its address ranges and its macros.
#[derive(Default)]
pub struct Unit<'e> {
    /// One for each entry, file, line and range.
    pub rows: Vec<Row>,
    values: Vec<Value<'e>>,
    /// The places that were read.
    pub covered: Vec<Range<u64>>,
    /// A hash of how the values are encoded, which their meaning leaves out.
    pub encoding: u64,
}

/// One line of debug information.
#[derive(Clone, Debug)]
pub struct Row {
    /// What it describes.
    pub subject: Subject,
    /// How deep it is in the tree of entries.
    pub depth: u16,
    /// Its place, if others can refer to it.
    pub place: Option<u64>,
    first_value: u32,
}

/// What a row describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Subject {
    UnitHeader,
    Entry(DwTag),
    EndOfChildren,
    LineTable,
    Directory,
    File,
    Line,
    AddressRange,
    Frame,
    MacroTable,
    Macro(gimli::DwMacro),
}

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub struct Value<'e> {
    /// What it is.
    pub name: Name,
    /// Its content.
    pub content: Content<'e>,
}

/// What a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// An attribute of an entry. A list or an expression is several values of one name.
    Attribute(DwAt),
    /// A column of another table.
    Column(&'static str),
}

/// The content of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content<'e> {
    /// A constant.
    Number(u64),
    /// Bytes that hold no address.
    Bytes(&'e [u8]),
    /// A string, wherever it is stored.
    String(&'e [u8]),
    /// A place in the program, or the end of a range of places.
    Address(u64),
    /// The place of another row.
    Row(u64),
    /// An offset into a debug file that several programs share.
    Shared(u64),
}

impl<'e> Elf<'e> {
    /// Its debug information, if it has any.
    pub fn debug_info(&'e self) -> Option<DebugInfo<'e>> {
        let dwarf = self.dwarf()?;
        let headers = super::dwarf::unit_headers(&dwarf).collect();
        let size: usize = self.sections.iter().map(|section| section.data.len()).sum();
        let (address_sets, most_values) = (side_tables::address_sets(self), MOST_VALUES_PER_BYTE * size);
        Some(DebugInfo { elf: self, dwarf, headers, address_sets, most_values })
    }
}

impl<'e> DebugInfo<'e> {
    /// The name of each unit's source file, or its type's signature, or nothing.
    pub fn unit_names(&self) -> Vec<Cow<'e, [u8]>> {
        let name = |header: &gimli::UnitHeader<_>| match header.type_() {
            gimli::UnitType::Type { type_signature, .. } => {
                Some(format!("type {:016x}", type_signature.0).into_bytes().into())
            }
            _ => Some(self.dwarf.unit(*header).ok()?.name?.slice().into()),
        };
        self.headers.iter().map(|header| name(header).unwrap_or_default()).collect()
    }

    /// Reads the unit at `position` of [`Self::unit_names`].
    pub fn unit(&self, position: usize) -> Result<Unit<'e>, Error> {
        let unit = self.dwarf.unit(self.headers[position]).map_err(Error::rejected)?;
        let mut reader = Reader::new(self, &unit);
        reader.entries()?;
        // A type only borrows the line table of its source file's unit.
        if !matches!(unit.header.type_(), gimli::UnitType::Type { .. }) {
            reader.line_table()?;
            reader.address_ranges()?;
            reader.lent_addresses()?;
            reader.own_macros();
        }
        Ok(reader.out)
    }

    /// Where each unit's abbreviations start. They only encode the entries, so no unit covers them.
    pub fn abbreviation_tables(&self) -> Vec<u64> {
        let start = self.elf.section_named(".debug_abbrev").map_or(0, |section| section.place);
        self.headers.iter().map(|header| start.saturating_add(header.debug_abbrev_offset().0 as u64)).collect()
    }
}

impl<'e> Unit<'e> {
    /// The values of the row at `position`.
    pub fn values(&self, position: usize) -> &[Value<'e>] {
        let end = self.rows.get(position + 1).map_or(self.values.len(), |next| next.first_value as usize);
        &self.values[self.rows[position].first_value as usize..end]
    }

    fn row(&mut self, subject: Subject, depth: u16, place: Option<u64>) {
        self.rows.push(Row { subject, depth, place, first_value: self.values.len() as u32 });
    }

    fn push(&mut self, name: Name, content: Content<'e>) {
        self.values.push(Value { name, content });
    }

    fn column(&mut self, name: &'static str, content: Content<'e>) {
        self.push(Name::Column(name), content);
    }

    /// A range of code. One that starts at 0 belongs to code that the linker dropped, and is only numbers.
    fn range(&mut self, name: Name, start: u64, end: u64) {
        let content = if start == 0 { Content::Number } else { Content::Address };
        self.push(name, content(start));
        self.push(name, content(end));
    }

    fn cover(&mut self, section: &Section<'_>, offsets: Range<usize>) {
        let places = section.place + offsets.start as u64..section.place + offsets.end.min(section.data.len()) as u64;
        match self.covered.last_mut() {
            Some(last) if last.end == places.start => last.end = places.end,
            _ => self.covered.push(places),
        }
    }
}

struct Reader<'r, 'e> {
    info: &'r DebugInfo<'e>,
    unit: &'r gimli::Unit<DwarfReader<'e>>,
    /// Where the unit starts.
    place: u64,
    out: Unit<'e>,
    /// Those that were looked up, since an object may have very many sections to look among.
    sections: Vec<(SectionId, &'e Section<'e>)>,
    /// The offset of the unit's macro table.
    macros: Option<usize>,
}

impl<'r, 'e> Reader<'r, 'e> {
    fn new(info: &'r DebugInfo<'e>, unit: &'r gimli::Unit<DwarfReader<'e>>) -> Self {
        Self { info, unit, place: 0, out: Unit::default(), sections: Vec::new(), macros: None }
    }

    fn section(&mut self, id: SectionId) -> Result<&'e Section<'e>, Error> {
        if let Some((_, section)) = self.sections.iter().find(|(known, _)| *known == id) {
            return Ok(section);
        }
        let section = self
            .info
            .elf
            .section_named(id.name())
            .ok_or_else(|| Error::Rejected(format!("{} is missing", id.name())))?;
        self.sections.push((id, section));
        Ok(section)
    }

    /// Reads from `offset` of a section, and covers what was read.
    fn read<T>(
        &mut self,
        id: SectionId,
        offset: usize,
        read: impl FnOnce(&mut Self, &mut Cursor<'e>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let section = self.section(id)?;
        let mut cursor = self.info.elf.cursor(&section.data, offset, "a debug section is cut short");
        let value = read(self, &mut cursor)?;
        self.out.cover(section, offset..cursor.position);
        Ok(value)
    }

    /// Entry `index` of the table of `width`-byte numbers at `base`.
    fn table_entry(&mut self, id: SectionId, base: usize, index: usize, width: u8) -> Result<u64, Error> {
        let offset = index.saturating_mul(width.into()).saturating_add(base);
        self.read(id, offset, |_, cursor| cursor.unsigned(width.into()))
    }

    fn address(&mut self, index: usize) -> Result<u64, Error> {
        self.table_entry(SectionId::DebugAddr, self.unit.addr_base.0, index, self.unit.header.address_size())
    }

    fn note_encoding(&mut self, number: u64) {
        self.out.encoding = (self.out.encoding.rotate_left(5) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Entry(tag) => match tag.static_string() {
                Some(name) => name.trim_start_matches("DW_TAG_"),
                None => return write!(f, "tag {:#x}", tag.0),
            },
            Self::UnitHeader => "unit",
            Self::EndOfChildren => "end",
            Self::LineTable => "line table",
            Self::Directory => "directory",
            Self::File => "file",
            Self::Line => "line",
            Self::AddressRange => "address range",
            Self::Frame => "frame",
            Self::MacroTable => "macros",
            Self::Macro(operation) => operation.static_string().unwrap_or("macro").trim_start_matches("DW_MACRO_"),
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(name) => f.write_str(name),
            Self::Attribute(name) => match name.static_string() {
                Some(name) => f.write_str(name.trim_start_matches("DW_AT_")),
                None => write!(f, "attribute {:#x}", name.0),
            },
        }
    }
}
