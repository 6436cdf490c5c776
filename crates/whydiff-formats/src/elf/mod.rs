//! ELF executables, libraries and objects, of either class and byte order.
//!
//! Every byte of a section has a *place*: one address space for the whole file. In a linked file the place of a
//! loaded byte is its address. Sections without an address of their own (in objects, and those that are not loaded)
//! are laid out where they meet nothing else.

pub mod debug_info;
mod describe;
mod dwarf;
mod dynamic;
mod first_reading;
mod functions;
mod go;
mod hash;
mod headers;
mod ia64_unwind;
mod mapping;
mod names;
mod notes;
mod relocations;
mod strings;
mod stubs;
mod symbols;
mod unwind;
mod unwind_index;
mod versions;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

pub use dwarf::{DwarfReader, SourceLines};
pub use dynamic::{DynamicEntry, DynamicMeaning};
pub use functions::{Function, Origin};
pub use gimli::constants as dwarf_abi;
pub use go::{GoFunction, GoTables};
pub use mapping::Mapping;
pub use names::{Names, demangle, demangle_briefly};
pub use notes::Note;
use object::Endianness;
pub use object::elf as abi;
pub use relocations::{Relocation, RelocationClass, RelocationTable};
pub(crate) use symbols::defined_globals;
pub use symbols::{Symbol, SymbolTable};
pub use unwind::{Frame, Pointer, UnwindRecord};
pub use unwind_index::UnwindIndexEntry;
pub use versions::Versions;
use whydiff_disasm::{Arch, Image};

use crate::cursor::Cursor;
use crate::{Artifact, Budget, Error, Format};

pub(crate) const FORMAT: Format = Format {
    name: "ELF",
    recognises: |input| input.bytes.starts_with(&abi::ELFMAG),
    read: |input, budget| Ok(Artifact::Elf(Box::new(Elf::read(&input.bytes, budget)?))),
};

/// From this size on, a file's tables are read on several threads.
const LARGE: usize = 4 << 20;

/// An ELF file with its tables read.
pub struct Elf<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// The file header.
    pub header: Header,
    /// The program headers.
    pub segments: Vec<Segment>,
    /// The sections, the null one first.
    pub sections: Vec<Section<'a>>,
    /// The static and the dynamic symbol table, where present.
    pub symbol_tables: Vec<SymbolTable<'a>>,
    /// The REL, RELA and RELR tables.
    pub relocation_tables: Vec<RelocationTable>,
    /// The symbol versions that the file defines and needs.
    pub versions: Versions<'a>,
    /// The dynamic section, to its very end.
    pub dynamic: Vec<DynamicEntry>,
    /// The records of `.eh_frame`.
    pub unwind: Vec<UnwindRecord>,
    /// The sections that have a size, by place.
    by_place: Vec<(u64, SectionIndex)>,
    debug_units_overlap: OnceLock<bool>,
    go_tables: OnceLock<GoTables>,
}

/// The file header. The fields are those of the ELF specification.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are those of the specification")]
pub struct Header {
    pub ident: [u8; 16],
    pub endian: Endianness,
    pub is_64: bool,
    pub file_type: abi::FileType,
    pub machine: abi::Machine,
    pub version: u32,
    pub entry: u64,
    pub flags: abi::FileFlags,
    pub size: u16,
    pub segment_table: Table,
    pub section_table: Table,
    pub section_names: SectionIndex,
}

/// Where a table of headers is.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Table {
    pub offset: u64,
    pub entry_size: u16,
    pub stated_count: u16,
}

/// A program header.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of the specification")]
pub struct Segment {
    pub kind: abi::ProgramType,
    pub flags: abi::ProgramFlags,
    pub offset: u64,
    pub address: u64,
    pub physical_address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

/// The position of a section in the section table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionIndex(pub u32);

/// A section header and the section's content.
#[derive(Clone)]
#[expect(missing_docs, reason = "the fields are those of the specification")]
pub struct Section<'a> {
    pub index: SectionIndex,
    pub name: &'a [u8],
    pub name_offset: u32,
    pub kind: abi::SectionType,
    pub flags: abi::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub stated_size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
    /// The content, uncompressed. Empty where the file holds none.
    pub data: Cow<'a, [u8]>,
    /// The compression header of a compressed section, less the size: its type, reserved word and alignment.
    pub compression: Option<[u64; 3]>,
    /// The place of its first byte.
    pub place: u64,
}

impl Section<'_> {
    /// Whether it has every one of `flags`.
    pub fn has(&self, flags: abi::SectionFlags) -> bool {
        self.flags.0 & flags.0 == flags.0
    }

    /// Whether the file holds its bytes.
    pub fn is_stored(&self) -> bool {
        self.kind != abi::SHT_NOBITS && self.kind != abi::SHT_NULL
    }

    /// Whether it holds machine code.
    pub fn is_code(&self) -> bool {
        self.kind == abi::SHT_PROGBITS && self.has(abi::SHF_EXECINSTR)
    }

    /// Whether it holds data that the program cannot write.
    pub fn is_constant(&self) -> bool {
        !self.has(abi::SHF_WRITE) && !self.is_code()
    }

    /// The size of its content.
    pub fn size(&self) -> u64 {
        if self.kind == abi::SHT_NOBITS { self.stated_size } else { self.data.len() as u64 }
    }

    /// The places of its bytes.
    pub fn places(&self) -> Range<u64> {
        self.place..self.place + self.size()
    }

    /// The bytes of the file that it takes.
    pub fn file_range(&self) -> Range<u64> {
        self.offset..self.offset + if self.is_stored() { self.stated_size } else { 0 }
    }

    /// Its stored bytes at `places`, as far as it has them.
    pub fn bytes(&self, places: Range<u64>) -> &[u8] {
        let offset = |place: u64| place.saturating_sub(self.place).min(self.data.len() as u64) as usize;
        self.data.get(offset(places.start)..offset(places.end)).unwrap_or_default()
    }

    /// Its name, safe to print.
    pub fn label(&self) -> Cow<'_, str> {
        crate::text::printable(self.name)
    }
}

impl<'a> Elf<'a> {
    /// Reads the headers and the tables.
    pub fn read(bytes: &'a [u8], budget: &Budget) -> Result<Self, Error> {
        let mut elf = headers::read(bytes, budget)?;
        elf.versions = versions::read(&elf)?;
        // Only an object's unwind records need its relocations.
        let is_worth_threads = bytes.len() >= LARGE && !elf.is_relocatable();
        let (symbol_tables, unwind) = match is_worth_threads {
            true => rayon::join(|| symbols::read(&elf), || Some(unwind::read(&elf))),
            false => (symbols::read(&elf), None),
        };
        elf.symbol_tables = symbol_tables?;
        elf.relocation_tables = relocations::read(&elf)?;
        elf.limit_references_to_long_names()?;
        if elf.is_relocatable() {
            elf.relocate_debug_sections();
        }
        elf.dynamic = dynamic::read(&elf)?;
        elf.unwind = unwind.unwrap_or_else(|| unwind::read(&elf));
        Ok(elf)
    }

    /// The section at `index` of the table.
    pub fn section(&self, index: SectionIndex) -> Option<&Section<'a>> {
        self.sections.get(index.0 as usize)
    }

    /// The first section of this name.
    pub fn section_named(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name.as_bytes())
    }

    /// The first section of this type.
    pub fn section_of_kind(&self, kind: abi::SectionType) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The section that holds `place`.
    pub fn section_at(&self, place: u64) -> Option<&Section<'a>> {
        let after = self.by_place.partition_point(|&(start, _)| start <= place);
        Some(&self[self.by_place[after.checked_sub(1)?].1]).filter(|section| section.places().contains(&place))
    }

    /// The size of an address.
    pub fn word_size(&self) -> usize {
        if self.header.is_64 { 8 } else { 4 }
    }

    /// The unsigned number of `width` bytes at `place`.
    pub fn number_at(&self, place: u64, width: usize) -> Option<u64> {
        let section = self.section_at(place)?;
        self.cursor(&section.data, (place - section.place) as usize, "").unsigned(width).ok()
    }

    /// Whether it is an object that has yet to be linked.
    pub fn is_relocatable(&self) -> bool {
        self.header.file_type == abi::ET_REL
    }

    /// The decoder for its code, if there is one.
    pub fn arch(&self) -> Option<Arch> {
        let little = self.header.endian == Endianness::Little;
        Some(match (self.header.machine, self.header.is_64) {
            (abi::EM_386, _) => Arch::I386,
            (abi::EM_X86_64, _) => Arch::X86_64,
            (abi::EM_AARCH64, _) => Arch::Aarch64,
            (abi::EM_ARM, _) if little => Arch::Arm,
            (abi::EM_RISCV, false) => Arch::Riscv32,
            (abi::EM_RISCV, true) => Arch::Riscv64,
            (abi::EM_PPC64, _) if little => Arch::PowerPc64Le,
            (abi::EM_PPC64, _) => Arch::PowerPc64Be,
            (abi::EM_S390, true) => Arch::S390x,
            (abi::EM_IA_64, _) => Arch::Ia64,
            _ => return None,
        })
    }

    /// What a decoder needs to know of the address space.
    pub fn image(&self) -> Image {
        if self.is_relocatable() {
            return Image::default();
        }
        let loaded = || self.sections.iter().filter(|section| section.has(abi::SHF_ALLOC) && section.size() > 0);
        let start = loaded().map(|section| section.address).min().unwrap_or(0);
        let end = loaded().map(|section| section.address.saturating_add(section.size())).max().unwrap_or(0);
        let position_dependent = self.header.file_type == abi::ET_EXEC;
        Image { global_pointer: self.global_pointer(), mapped: start..end, position_dependent }
    }

    fn global_pointer(&self) -> Option<u64> {
        const TOC_BIAS: u64 = 0x8000;
        let address = |name| self.section_named(name).map(|section| section.address);
        let symbol = |name: &str| self.symbols().find(|symbol| symbol.name == name.as_bytes()).map(|found| found.value);
        let table = || self.dynamic.iter().find(|entry| entry.tag == abi::DT_PLTGOT).map(|entry| entry.value);
        match self.header.machine {
            abi::EM_386 | abi::EM_ARM => table().or_else(|| address(".got.plt")).or_else(|| address(".got")),
            abi::EM_PPC64 => {
                // GNU ld rounds the TOC pointer, and leaves it in the first word of the GOT.
                let got = address(".got")?;
                let stored = self.number_at(got, 8).filter(|stored| stored.wrapping_sub(got) <= TOC_BIAS);
                stored.or(got.checked_add(TOC_BIAS))
            }
            abi::EM_RISCV => symbol("__global_pointer$"),
            abi::EM_IA_64 => table(),
            _ => None,
        }
    }

    fn cursor<'b>(&self, bytes: &'b [u8], position: usize, what: &'static str) -> Cursor<'b> {
        Cursor::new(bytes, position, self.header.endian, what)
    }

    /// A section's bytes as the file stores them, which outlive this reader.
    pub fn stored(&self, section: &Section<'_>) -> &'a [u8] {
        let range = section.file_range();
        self.bytes.get(range.start as usize..range.end as usize).unwrap_or_default()
    }
}

impl<'a> std::ops::Index<SectionIndex> for Elf<'a> {
    type Output = Section<'a>;

    fn index(&self, index: SectionIndex) -> &Section<'a> {
        &self.sections[index.0 as usize]
    }
}
