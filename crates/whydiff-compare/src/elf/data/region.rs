//! One side of a data section, cut into atoms and made independent of the layout.

use std::borrow::Cow;
use std::ops::Range;

use whydiff_formats::elf::Section;

use super::attachments::{Attachment, Owner};
use crate::elf::binary::Binary;
use crate::elf::links::{Link, LinkKind};

pub(super) struct Region<'b> {
    pub(super) binary: &'b Binary<'b>,
    pub(super) section: &'b Section<'b>,
    /// The bytes, with each link replaced by a hash of its target. Zeros at the end may be left out.
    keyed: Cow<'b, [u8]>,
    pub(super) cuts: &'b [u64],
    /// The position of the first of them among the file's.
    first_cut: usize,
    /// The atoms that describe a function, each after a key that the function shares with its partner.
    pub(super) owners: Vec<(u64, usize)>,
}

impl<'b> Region<'b> {
    pub(super) fn new(binary: &'b Binary<'b>, section: &'b Section<'b>, function_key: &impl Fn(usize) -> u64) -> Self {
        let (places, word) = (section.places(), binary.elf.word_size());
        let links = binary.links_in(places.clone());
        let mut keyed = Cow::Borrowed(&section.data[..]);
        for group in links.chunk_by(|a, b| a.place == b.place) {
            let offset = (group[0].place - section.place) as usize;
            // A relocation that accounts for no bytes still sets its place apart from padding.
            let width = group.iter().map(|link| usize::from(link.width)).max().filter(|&width| width > 0);
            let end = (offset + width.unwrap_or(word.min(4))).min(section.size() as usize);
            if end > keyed.len() && end <= binary.elf.bytes.len() {
                keyed.to_mut().resize(end, 0);
            }
            let key = (binary.link_key(&group[0], function_key) | 0x8080_8080_8080_8080).to_le_bytes();
            if let Some(field) = keyed.to_mut().get_mut(offset..end) {
                field.iter_mut().zip(key.iter().cycle()).for_each(|(byte, key)| *byte = *key);
            }
        }
        let first_cut = binary.cuts_before(places.start);
        let cuts = &binary.cuts[first_cut..binary.cuts_before(places.end)];
        let before = |place: u64| binary.attachments.partition_point(|found| found.places.start < place);
        let owner = |found: &Attachment| match found.owner {
            Owner::Function(function) => Some((function_key(function), cuts.binary_search(&found.places.start).ok()?)),
            Owner::Shared | Owner::Index => None,
        };
        let owners = binary.attachments[before(places.start)..before(places.end)].iter().filter_map(owner).collect();
        Self { binary, section, keyed, cuts, first_cut, owners }
    }

    /// Where `atom` starts; the section's end for the one after the last.
    pub(super) fn start(&self, atom: usize) -> u64 {
        self.cuts.get(atom).copied().unwrap_or(self.section.places().end)
    }

    pub(super) fn places(&self, atoms: Range<usize>) -> Range<u64> {
        self.start(atoms.start)..self.start(atoms.end)
    }

    /// The atom that holds `place`, and the distance from its start.
    pub(super) fn atom_at(&self, place: u64) -> Option<(usize, u64)> {
        let atom = self.binary.cuts_before(place.saturating_add(1)).checked_sub(self.first_cut + 1)?;
        Some((atom, place - self.cuts.get(atom)?))
    }

    pub(super) fn keyed(&self, places: Range<u64>) -> &[u8] {
        let offset = |place: u64| ((place - self.section.place) as usize).min(self.keyed.len());
        &self.keyed[offset(places.start)..offset(places.end)]
    }

    /// What is at `places`, less the zeros at the end, which may be padding.
    pub(super) fn trimmed(&self, places: Range<u64>) -> &[u8] {
        let bytes = self.keyed(places);
        &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
    }

    pub(super) fn content(&self, atom: usize) -> &[u8] {
        self.trimmed(self.places(atom..atom + 1))
    }

    pub(super) fn is_string(&self, atom: usize) -> bool {
        self.binary.string_at(self.start(atom)).is_some()
    }

    pub(super) fn first_link(&self, atom: usize) -> Option<&'b Link<'b>> {
        self.binary.links_in(self.start(atom)..self.start(atom) + 1).first()
    }

    pub(super) fn is_jump_table(&self, atom: usize) -> bool {
        self.first_link(atom).is_some_and(|link| link.kind == LinkKind::Case)
    }

    /// The module that `atom` starts with.
    pub(super) fn module(&self, atom: usize) -> Option<Range<u64>> {
        let modules = &self.binary.modules;
        modules.binary_search_by_key(&self.start(atom), |module| module.start).ok().map(|found| modules[found].clone())
    }
}
