//! Pairing sections, and deciding which comparer takes each.

use whydiff_formats::elf::{Elf, Section, SectionIndex, abi};

use crate::align::Matching;
use crate::{Pair, Side};

/// How a section is compared. Every section has exactly one use, so no byte is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Code,
    /// Bytes and pointers. Whatever no other use fits.
    Data,
    Symbols,
    /// A number for each symbol, compared with that symbol.
    BesideSymbols,
    Strings,
    Relocations,
    Dynamic,
    Hash,
    Versions,
    UnwindIndex,
    Group,
    Debug,
    /// Nothing but a header: the null section, and the filler that rounds RELRO up to a page.
    Empty,
}

pub(super) fn use_of(elf: &Elf<'_>, section: &Section<'_>) -> Use {
    let is_first = || elf.section_of_kind(section.kind).is_some_and(|first| first.index == section.index);
    let symbols = || elf.symbol_table(SectionIndex(section.link)).map(|table| table.symbols.len() as u64);
    let fills_page = |page| section.address.checked_next_multiple_of(page) == Some(section.address + section.size());
    match section.kind {
        abi::SHT_NULL => Use::Empty,
        abi::SHT_NOBITS
            if section.name == b".relro_padding" && [1 << 12, 1 << 14, 1 << 16].into_iter().any(fills_page) =>
        {
            Use::Empty
        }
        _ if section.is_code() => Use::Code,
        _ if section.compression.is_some() && section.kind != abi::SHT_PROGBITS => Use::Data,
        abi::SHT_SYMTAB | abi::SHT_DYNSYM if is_first() => Use::Symbols,
        abi::SHT_GNU_VERSYM if is_first() && symbols().map(|count| 2 * count) == Some(section.size()) => {
            Use::BesideSymbols
        }
        abi::SHT_SYMTAB_SHNDX if is_first() && symbols().map(|count| 4 * count) == Some(section.size()) => {
            Use::BesideSymbols
        }
        abi::SHT_STRTAB => Use::Strings,
        abi::SHT_REL | abi::SHT_RELA | abi::SHT_RELR if elf.relocation_table(section.index).is_some() => {
            Use::Relocations
        }
        abi::SHT_DYNAMIC if is_first() => Use::Dynamic,
        abi::SHT_HASH | abi::SHT_GNU_HASH => Use::Hash,
        abi::SHT_GNU_VERDEF | abi::SHT_GNU_VERNEED if is_first() => Use::Versions,
        abi::SHT_GROUP if section.size().is_multiple_of(4) => Use::Group,
        _ if section.name == b".eh_frame_hdr" && section.is_stored() => Use::UnwindIndex,
        _ if section.is_debug() && section.is_stored() => Use::Debug,
        _ => Use::Data,
    }
}

/// A section with its partner, if it has one.
#[derive(Clone, Copy)]
pub(super) struct Entry<'e> {
    pub(super) sides: Pair<Option<&'e Section<'e>>>,
    pub(super) usage: Use,
}

impl<'e> Entry<'e> {
    /// The old section, or the new one where there is no old.
    pub(super) fn either(&self) -> &'e Section<'e> {
        self.sides.old.or(self.sides.new).expect("an entry has a section on some side")
    }

    pub(super) fn label(&self) -> String {
        self.either().label().into()
    }

    pub(super) fn data(&self) -> Pair<&'e [u8]> {
        self.sides.map(|section| section.map_or(&[][..], |section| &section.data))
    }
}

pub(super) struct Sections<'e> {
    pub(super) entries: Vec<Entry<'e>>,
    pub(super) matching: Matching,
    pub(super) uses: Pair<Vec<Use>>,
}

impl<'e> Sections<'e> {
    pub(super) fn pair(elves: Pair<&'e Elf<'e>>) -> Self {
        let sections = elves.map(|elf| &elf.sections[..]);
        let uses = elves.map(|elf| elf.sections.iter().map(|section| use_of(elf, section)).collect::<Vec<_>>());
        let key = |side: Side, position: usize| {
            let section = &sections[side][position];
            let signature = elves[side].group_signature(section).map(|symbol| symbol.name);
            (section.name, signature, uses[side][position])
        };
        let matching = Matching::by_key(sections, key);
        let entry = |positions: Pair<Option<usize>>| {
            let usage = positions.zip(uses.as_ref()).map(|(position, uses)| Some(uses[position?]));
            let sides = positions.zip(sections).map(|(position, sections)| Some(&sections[position?]));
            Some(Entry { sides, usage: usage.old.or(usage.new)? })
        };
        Self { entries: matching.merged().into_iter().filter_map(entry).collect(), matching, uses }
    }

    pub(super) fn used_as(&self, usage: Use) -> impl Iterator<Item = &Entry<'e>> {
        self.entries.iter().filter(move |entry| entry.usage == usage)
    }

    pub(super) fn partner(&self, side: Side, index: SectionIndex) -> Option<SectionIndex> {
        self.matching.partner(side, index.0 as usize).map(|partner| SectionIndex(partner as u32))
    }

    /// Whether two positions in the section tables name paired sections.
    pub(super) fn correspond(&self, indices: Pair<u32>) -> bool {
        self.partner(Side::Old, SectionIndex(indices.old)) == Some(SectionIndex(indices.new))
    }
}
