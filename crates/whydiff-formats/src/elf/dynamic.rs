//! The dynamic section.

use super::{Elf, RelocationClass, SectionIndex, abi};
use crate::Error;

/// One entry of the dynamic section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicEntry {
    /// What it states.
    pub tag: abi::DynamicTag,
    /// Its value or address.
    pub value: u64,
    machine: abi::Machine,
}

/// How to read a dynamic entry's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicMeaning {
    /// An offset into the dynamic string table.
    String,
    /// An address.
    Address,
    /// The size of the table that the entry with this tag points at.
    SizeOf(abi::DynamicTag),
    /// The number of records in the version table that the entry with this tag points at.
    VersionCount(abi::DynamicTag),
    /// The number of relative relocations that lead the table that the entry with this tag points at.
    RelativeCount(abi::DynamicTag),
    /// Flags or a plain number.
    Number,
}

impl DynamicEntry {
    /// How to read the value.
    pub fn meaning(&self) -> DynamicMeaning {
        use DynamicMeaning::{Address, Number, RelativeCount, SizeOf, String, VersionCount};
        match self.tag {
            abi::DT_NEEDED | abi::DT_SONAME | abi::DT_RPATH | abi::DT_RUNPATH | abi::DT_AUXILIARY => String,
            abi::DT_FILTER | abi::DT_CONFIG | abi::DT_DEPAUDIT | abi::DT_AUDIT => String,
            abi::DT_PLTGOT | abi::DT_HASH | abi::DT_STRTAB | abi::DT_SYMTAB | abi::DT_RELA | abi::DT_REL => Address,
            abi::DT_INIT | abi::DT_FINI | abi::DT_JMPREL | abi::DT_INIT_ARRAY | abi::DT_FINI_ARRAY => Address,
            abi::DT_PREINIT_ARRAY | abi::DT_RELR | abi::DT_VERSYM | abi::DT_VERDEF | abi::DT_VERNEED => Address,
            abi::DynamicTag(0x6fff_fe00..=0x6fff_feff) => Address,
            // PowerPC's GOT or resolver, and IA-64's reserved PLT slots.
            abi::DynamicTag(0x7000_0000) if matches!(self.machine, abi::EM_PPC | abi::EM_PPC64 | abi::EM_IA_64) => {
                Address
            }
            abi::DT_PLTRELSZ => SizeOf(abi::DT_JMPREL),
            abi::DT_RELASZ => SizeOf(abi::DT_RELA),
            abi::DT_RELSZ => SizeOf(abi::DT_REL),
            abi::DT_RELRSZ => SizeOf(abi::DT_RELR),
            abi::DT_STRSZ => SizeOf(abi::DT_STRTAB),
            abi::DT_INIT_ARRAYSZ => SizeOf(abi::DT_INIT_ARRAY),
            abi::DT_FINI_ARRAYSZ => SizeOf(abi::DT_FINI_ARRAY),
            abi::DT_PREINIT_ARRAYSZ => SizeOf(abi::DT_PREINIT_ARRAY),
            abi::DT_VERDEFNUM => VersionCount(abi::DT_VERDEF),
            abi::DT_VERNEEDNUM => VersionCount(abi::DT_VERNEED),
            abi::DT_RELACOUNT => RelativeCount(abi::DT_RELA),
            abi::DT_RELCOUNT => RelativeCount(abi::DT_REL),
            _ => Number,
        }
    }
}

impl<'a> Elf<'a> {
    /// The string that an entry names.
    pub fn dynamic_string(&self, entry: &DynamicEntry) -> Option<&'a [u8]> {
        let table = SectionIndex(self.section_of_kind(abi::SHT_DYNAMIC)?.link);
        self.string(table, entry.value).ok().filter(|_| entry.meaning() == DynamicMeaning::String)
    }

    /// Whether an entry is a size or a count, and equals that of the table that it describes.
    pub fn dynamic_entry_is_right(&self, entry: &DynamicEntry) -> bool {
        let table = |tag| self.section_at(self.dynamic.iter().find(|entry| entry.tag == tag)?.value);
        match entry.meaning() {
            DynamicMeaning::SizeOf(tag) => table(tag).is_some_and(|own| {
                // Some linkers count the PLT's relocations, which come next, among the others.
                let plt = table(abi::DT_JMPREL).filter(|plt| plt.kind == own.kind && plt.place == own.places().end);
                entry.value == own.size() || plt.is_some_and(|plt| entry.value == own.size() + plt.size())
            }),
            DynamicMeaning::VersionCount(tag) => table(tag).is_some_and(|own| entry.value == own.info.into()),
            DynamicMeaning::RelativeCount(tag) => table(tag).is_some_and(|own| {
                let tables = self.relocation_tables.iter().filter(|table| table.section == own.index);
                let mut kinds = tables.flat_map(|table| &table.entries).map(|entry| entry.kind).peekable();
                let first =
                    kinds.peek().copied().filter(|&kind| self.relocation_class(kind) == RelocationClass::Relative);
                entry.value == kinds.take_while(|&kind| Some(kind) == first).count() as u64
            }),
            _ => false,
        }
    }
}

pub(super) fn read(elf: &Elf<'_>) -> Result<Vec<DynamicEntry>, Error> {
    let Some(section) = elf.section_of_kind(abi::SHT_DYNAMIC) else { return Ok(Vec::new()) };
    let mut cursor = elf.cursor(&section.data, 0, "a dynamic entry is cut short");
    let mut entries = Vec::new();
    while !cursor.rest().is_empty() {
        let tag = abi::DynamicTag(cursor.signed(elf.word_size())?);
        entries.push(DynamicEntry { tag, value: cursor.unsigned(elf.word_size())?, machine: elf.header.machine });
    }
    Ok(entries)
}
