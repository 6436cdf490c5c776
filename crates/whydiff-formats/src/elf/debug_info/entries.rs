//! The tree of debugging entries, and the expressions in it.

use gimli::{AttributeValue, DieReference, Operation, SectionId, UnitOffset, UnitType};

use super::{Content, Name, Reader, Subject};
use crate::Error;
use crate::elf::DwarfReader;

/// Expressions nest only for entry values, and those once.
const DEEPEST_EXPRESSION: usize = 8;

type Raw<'e> = AttributeValue<DwarfReader<'e>>;

impl<'e> Reader<'_, 'e> {
    pub(super) fn entries(&mut self) -> Result<(), Error> {
        let (unit, header) = (self.unit, &self.unit.header);
        let section = self.section(header.section())?;
        self.place = section.place + header.offset().0 as u64;
        self.out.cover(section, header.offset().0..header.offset().0 + header.length_including_self());
        self.out.row(Subject::UnitHeader, 0, None);
        self.out.column("version", Content::Number(header.version().into()));
        self.out.column("address size", Content::Number(header.address_size().into()));
        self.out.column("offset size", Content::Number(header.format().word_size().into()));
        let (kind, identity) = match header.type_() {
            UnitType::Compilation => (1, 0),
            UnitType::Type { type_signature, type_offset } | UnitType::SplitType { type_signature, type_offset } => {
                self.out.column("type", self.local_row(type_offset));
                (2, type_signature.0)
            }
            UnitType::Partial => (3, 0),
            UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => (4, id.0),
        };
        self.out.column("kind", Content::Number(kind));
        self.out.column("signature", Content::Number(identity));

        let mut entries = unit.entries_raw(None).map_err(Error::rejected)?;
        while !entries.is_empty() {
            let place = self.place + entries.next_offset().0 as u64;
            let depth = entries.next_depth().clamp(0, u16::MAX as isize) as u16;
            let Some(abbreviation) = entries.read_abbreviation().map_err(Error::rejected)? else {
                self.out.row(Subject::EndOfChildren, depth, Some(place));
                continue;
            };
            self.out.row(Subject::Entry(abbreviation.tag()), depth, Some(place));
            self.note_encoding(abbreviation.code());
            let mut start = 0;
            for specification in abbreviation.attributes() {
                self.note_encoding(specification.form().0.into());
                let attribute = entries.read_attribute(*specification).map_err(Error::rejected)?;
                self.attribute(attribute.name(), attribute.value(), &mut start)?;
                if self.out.values.len() > self.info.most_values {
                    return Err(Error::malformed("its entries are out of all proportion to it", header.offset().0));
                }
            }
        }
        Ok(())
    }

    fn local_row(&self, offset: UnitOffset) -> Content<'e> {
        Content::Row(self.place.wrapping_add(offset.0 as u64))
    }

    /// `start` is the entry's low address, which its high one may be counted from.
    fn attribute(&mut self, attribute: gimli::DwAt, value: Raw<'e>, start: &mut u64) -> Result<(), Error> {
        let name = Name::Attribute(attribute);
        let section = self.section(SectionId::DebugInfo)?.place;
        if let Some(string) = self.string(value)? {
            self.out.push(name, Content::String(string));
            return Ok(());
        }
        let mut address = |address: u64| {
            *start = if attribute == gimli::DW_AT_low_pc { address } else { *start };
            if address == 0 { Content::Number(0) } else { Content::Address(address) }
        };
        if let (
            gimli::DW_AT_macros | gimli::DW_AT_GNU_macros,
            Raw::DebugMacroRef(gimli::DebugMacroOffset(offset)) | Raw::SecOffset(offset),
        ) = (attribute, value)
        {
            self.macros = Some(offset);
        }
        let content = match value {
            Raw::Addr(stored) => address(stored),
            Raw::DebugAddrIndex(index) => address(self.address(index.0)?),
            Raw::UnitRef(offset) => self.local_row(offset),
            Raw::DebugInfoRef(offset) => Content::Row(section.wrapping_add(offset.0 as u64)),
            Raw::DebugInfoRefSup(offset) => Content::Shared(offset.0 as u64),
            Raw::DebugStrRefSup(offset) => Content::Shared(offset.0 as u64),
            Raw::Exprloc(expression) => return self.expression(name, expression.0.slice(), 0),
            Raw::Block(bytes) => Content::Bytes(bytes.slice()),
            Raw::RangeListsRef(_)
            | Raw::DebugRngListsIndex(_)
            | Raw::LocationListsRef(_)
            | Raw::DebugLocListsIndex(_) => {
                return self.list(name, value);
            }
            // These lead to tables that are read through them, or compared as bytes.
            Raw::DebugLineRef(_) | Raw::DebugAddrBase(_) | Raw::DebugStrOffsetsBase(_) => Content::Bytes(&[]),
            Raw::DebugLocListsBase(_) | Raw::DebugRngListsBase(_) | Raw::SecOffset(_) => Content::Bytes(&[]),
            Raw::DebugMacinfoRef(_) | Raw::DebugMacroRef(_) => Content::Bytes(&[]),
            _ => match (constant(value), attribute) {
                (_, gimli::DW_AT_GNU_locviews) => Content::Bytes(&[]),
                (number, gimli::DW_AT_high_pc) if *start != 0 => Content::Address(start.wrapping_add(number)),
                (number, _) => Content::Number(number),
            },
        };
        if let Raw::Data16(wide) = value {
            self.out.push(name, Content::Number((wide >> 64) as u64));
        }
        self.out.push(name, content);
        Ok(())
    }

    /// The string that `value` is, or points at.
    pub(super) fn string(&mut self, value: Raw<'e>) -> Result<Option<&'e [u8]>, Error> {
        let (section, offset) = match value {
            Raw::String(string) => return Ok(Some(string.slice())),
            Raw::DebugStrRef(offset) => (SectionId::DebugStr, offset.0),
            Raw::DebugLineStrRef(offset) => (SectionId::DebugLineStr, offset.0),
            Raw::DebugStrOffsetsIndex(index) => {
                let (base, width) = (self.unit.str_offsets_base.0, self.unit.header.format().word_size());
                (SectionId::DebugStr, self.table_entry(SectionId::DebugStrOffsets, base, index.0, width)? as usize)
            }
            _ => return Ok(None),
        };
        self.read(section, offset, |_, cursor| cursor.c_string()).map(Some)
    }

    /// Pushes an expression as bytes, with the addresses and references in it set apart.
    pub(super) fn expression(&mut self, name: Name, bytes: &'e [u8], depth: usize) -> Result<(), Error> {
        let section = self.section(SectionId::DebugInfo)?.place;
        let endian = gimli::Reader::endian(gimli::Section::reader(&self.info.dwarf.debug_info));
        let (mut reader, mut plain_from) = (DwarfReader::new(bytes, endian), 0);
        while !reader.is_empty() && depth < DEEPEST_EXPRESSION {
            let start = bytes.len() - reader.len();
            let Ok(operation) = Operation::parse(&mut reader, self.unit.encoding()) else { break };
            let foreign = |offset: gimli::DebugInfoOffset| Content::Row(section.wrapping_add(offset.0 as u64));
            let typed = |base_type: UnitOffset| Some(self.local_row(base_type)).filter(|_| base_type.0 != 0);
            let operands = match operation {
                Operation::Address { address } => [Some(Content::Address(address)), None, None],
                Operation::AddressIndex { index } => [Some(Content::Address(self.address(index.0)?)), None, None],
                Operation::ConstantIndex { index } => [Some(Content::Number(self.address(index.0)?)), None, None],
                Operation::Call { offset: DieReference::UnitRef(offset) }
                | Operation::ParameterRef { offset }
                | Operation::Convert { base_type: offset }
                | Operation::Reinterpret { base_type: offset } => [typed(offset), None, None],
                Operation::Call { offset: DieReference::DebugInfoRef(offset) }
                | Operation::VariableValue { offset } => [Some(foreign(offset)), None, None],
                Operation::ImplicitPointer { value, byte_offset } => {
                    [Some(foreign(value)), Some(Content::Number(byte_offset as u64)), None]
                }
                Operation::Deref { base_type, size, .. } => {
                    [typed(base_type), Some(Content::Number(size.into())), None]
                }
                Operation::TypedLiteral { base_type, value } => {
                    [typed(base_type), Some(Content::Bytes(value.slice())), None]
                }
                Operation::RegisterOffset { register, offset, base_type } => {
                    [typed(base_type), Some(Content::Number(register.0.into())), Some(Content::Number(offset as u64))]
                }
                Operation::EntryValue { expression } => [Some(Content::Number(expression.len() as u64)), None, None],
                _ => continue,
            };
            if operands[0].is_some() {
                self.out.push(name, Content::Bytes(&bytes[plain_from..=start]));
                operands.into_iter().flatten().for_each(|operand| self.out.push(name, operand));
                if let Operation::EntryValue { expression } = operation {
                    self.expression(name, expression.slice(), depth + 1)?;
                }
                plain_from = bytes.len() - reader.len();
            }
        }
        if plain_from < bytes.len() || bytes.is_empty() {
            self.out.push(name, Content::Bytes(&bytes[plain_from..]));
        }
        Ok(())
    }
}

/// The number behind a constant or one of the standard's enumerations.
fn constant(value: Raw<'_>) -> u64 {
    match value {
        Raw::Sdata(number) => number as u64,
        Raw::Data16(wide) => wide as u64,
        Raw::Flag(flag) => flag.into(),
        Raw::FileIndex(index) => index,
        Raw::DebugTypesRef(signature) => signature.0,
        Raw::DwoId(id) => id.0,
        Raw::Encoding(code) => code.0.into(),
        Raw::DecimalSign(code) => code.0.into(),
        Raw::Endianity(code) => code.0.into(),
        Raw::Accessibility(code) => code.0.into(),
        Raw::Visibility(code) => code.0.into(),
        Raw::Virtuality(code) => code.0.into(),
        Raw::Language(code) => code.0.into(),
        Raw::AddressClass(code) => code.0,
        Raw::IdentifierCase(code) => code.0.into(),
        Raw::CallingConvention(code) => code.0.into(),
        Raw::Inline(code) => code.0.into(),
        Raw::Ordering(code) => code.0.into(),
        other => other.udata_value().unwrap_or(u64::MAX),
    }
}
