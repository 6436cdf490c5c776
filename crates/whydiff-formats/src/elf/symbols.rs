//! Symbol tables.

use object::Endianness;
use object::read::elf::{FileHeader, Sym};

use super::{Elf, Section, SectionIndex, abi};
use crate::Error;
use crate::survey::Allowance;

/// The symbols of one table, the null one first.
pub struct SymbolTable<'a> {
    /// The section that holds it.
    pub section: SectionIndex,
    /// Its entries.
    pub symbols: Vec<Symbol<'a>>,
}

/// One symbol. Undocumented fields are those of the ELF specification.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are those of the specification")]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub name_offset: u32,
    pub kind: abi::SymbolType,
    pub binding: abi::SymbolBind,
    pub other: u8,
    pub stated_section: u16,
    pub value: u64,
    pub size: u64,
    /// The section that defines it.
    pub section: Option<SectionIndex>,
    /// Where it is, if a section defines it. On Arm it lacks the Thumb bit.
    pub place: Option<u64>,
    /// Its entry in `.gnu.version`, or 0.
    pub version_index: u16,
    /// The name of that version, or nothing.
    pub version: &'a [u8],
}

impl Symbol<'_> {
    /// Whether it names a function or a function's resolver.
    pub fn is_function(&self) -> bool {
        self.kind == abi::STT_FUNC || self.kind == abi::STT_GNU_IFUNC
    }

    /// Whether an assembler made it up: a section's symbol, a mapping symbol or a local label.
    pub fn is_marker(&self) -> bool {
        self.binding == abi::STB_LOCAL
            && (self.name.is_empty() || self.name.starts_with(b"$") || self.name.starts_with(b".L"))
    }
}

impl<'a> Elf<'a> {
    /// The symbols of every table.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.symbol_tables.iter().flat_map(|table| &table.symbols)
    }

    /// The symbol table that the section at `index` holds.
    pub fn symbol_table(&self, index: SectionIndex) -> Option<&SymbolTable<'a>> {
        self.symbol_tables.iter().find(|table| table.section == index)
    }

    /// The symbol that names a section group.
    pub fn group_signature(&self, group: &Section<'_>) -> Option<&Symbol<'a>> {
        let table = self.symbol_table(SectionIndex(group.link)).filter(|_| group.kind == abi::SHT_GROUP)?;
        table.symbols.get(group.info as usize)
    }

    /// The place of the thread-local variable at `offset` of a linked file's block.
    pub fn thread_local_place(&self, offset: u64) -> Option<u64> {
        let address = self.segments.iter().find(|segment| segment.kind == abi::PT_TLS)?.address.checked_add(offset)?;
        let section = self.sections.iter().rfind(|section| section.has(abi::SHF_TLS) && section.address <= address)?;
        section.place.checked_add(address - section.address)
    }
}

pub(super) fn read<'a>(elf: &Elf<'a>) -> Result<Vec<SymbolTable<'a>>, Error> {
    let tables = [abi::SHT_SYMTAB, abi::SHT_DYNSYM].into_iter().filter_map(|kind| elf.section_of_kind(kind));
    let read = if elf.header.is_64 {
        read_table::<abi::FileHeader64<Endianness>>
    } else {
        read_table::<abi::FileHeader32<Endianness>>
    };
    tables.map(|table| read(elf, table)).collect()
}

fn read_table<'a, H: FileHeader<Endian = Endianness>>(
    elf: &Elf<'a>,
    table: &Section<'a>,
) -> Result<SymbolTable<'a>, Error> {
    let endian = elf.header.endian;
    let raw: &[H::Sym] = object::pod::slice_from_all_bytes(&table.data)
        .map_err(|()| Error::malformed("a symbol table ends within a symbol", table.offset as usize))?;
    // A table that runs beside the symbols, one number for each.
    let beside = |kind, width: usize| {
        let section = elf.section_of_kind(kind).filter(|section| section.link == table.index.0);
        move |index: usize| elf.cursor(&section?.data, index * width, "").unsigned(width).ok()
    };
    let (wide_section, version_index) = (beside(abi::SHT_SYMTAB_SHNDX, 4), beside(abi::SHT_GNU_VERSYM, 2));
    let mut allowance = Allowance::for_file(elf.bytes.len());
    let symbol = |(index, raw): (usize, &H::Sym)| {
        let stated_section = raw.st_shndx(endian);
        let section = match stated_section {
            abi::SHN_XINDEX => wide_section(index),
            abi::SymbolSection(0 | 0xff00..) => None,
            abi::SymbolSection(index) => Some(index.into()),
        };
        let section = section.and_then(|index| elf.section(SectionIndex(index as u32)));
        let (kind, value) = (raw.st_type(), raw.st_value(endian).into());
        let is_thumb = elf.header.machine == abi::EM_ARM && (kind == abi::STT_FUNC || kind == abi::STT_GNU_IFUNC);
        let place = section.and_then(|section| match kind {
            abi::STT_TLS if !elf.is_relocatable() => elf.thread_local_place(value),
            _ => Some(section.place.wrapping_add(value & !u64::from(is_thumb)).wrapping_sub(section.address)),
        });
        let version_index = version_index(index).unwrap_or(0) as u16;
        let name = elf.string(SectionIndex(table.link), raw.st_name(endian).into())?;
        allowance.charge(name.len())?;
        Ok(Symbol {
            name,
            name_offset: raw.st_name(endian),
            kind,
            binding: raw.st_bind(),
            other: raw.st_other().0,
            stated_section: stated_section.0,
            value,
            size: raw.st_size(endian).into(),
            section: section.map(|section| section.index),
            place,
            version_index,
            version: elf.versions.name(version_index),
        })
    };
    Ok(SymbolTable { section: table.index, symbols: raw.iter().enumerate().map(symbol).collect::<Result<_, _>>()? })
}

/// The names that an archiver indexes for this member; none if it is not ELF.
pub(crate) fn defined_globals(bytes: &[u8]) -> Vec<&[u8]> {
    let tables = super::headers::read_without_unpacking(bytes).and_then(|elf| read(&elf)).unwrap_or_default();
    let symbols = tables.first().map(|table| &table.symbols[..]).unwrap_or_default();
    let is_indexed = |symbol: &&Symbol<'_>| symbol.binding != abi::STB_LOCAL && symbol.stated_section != 0;
    symbols.iter().filter(is_indexed).map(|symbol| symbol.name).collect()
}
