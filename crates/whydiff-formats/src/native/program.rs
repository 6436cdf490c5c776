//! What an executable loads: its sections, its names, and the addresses that its tables say are in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use rayon::prelude::*;
use whydiff_disasm::{Arch, Decoder, Image};

use crate::bytecode::{distinct, shortened};
use crate::cursor::until_nul;
use crate::listing::{Listing, Unit};
use crate::{Container, Kind};

/// Comes before an address at which something ends, and so none starts.
pub(super) const LAST_BYTE: &str = " up to ";
const LONGEST_PREVIEW: usize = 40;

pub(super) struct Section {
    pub(super) name: String,
    pub(super) address: u64,
    /// In memory. What `bytes` lacks of it is zeros.
    pub(super) size: u64,
    pub(super) bytes: Bytes,
    pub(super) is_code: bool,
}

/// Stored bytes that its sort and its target tell in full.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub(super) sort: &'static str,
    pub(super) width: u64,
    pub(super) target: u64,
}

/// A line of words, and the addresses that follow them.
#[derive(Clone, Hash)]
pub(super) struct Note {
    pub(super) words: String,
    pub(super) targets: Vec<(&'static str, u64)>,
}

/// A table that is shown as a listing of its own.
pub(super) struct Table {
    pub(super) name: &'static str,
    pub(super) noun: &'static str,
    pub(super) rows: Vec<Note>,
}

#[derive(Default)]
pub(super) struct Program {
    /// In the order of the file's headers.
    pub(super) sections: Vec<Section>,
    /// The positions of those that are not empty, by address.
    by_address: BTreeMap<u64, usize>,
    /// The address of the file's first byte.
    pub(super) base: u64,
    pub(super) names: BTreeMap<u64, String>,
    /// Where functions start, named or not.
    pub(super) starts: BTreeSet<u64>,
    /// Where something that is referred to starts.
    pub(super) cuts: BTreeSet<u64>,
    pub(super) pointers: BTreeMap<u64, Pointer>,
    /// Whether `pointers` has every absolute address in the code.
    pub(super) relocates_code: bool,
    /// Whether code may load `base`, and reach tables by their distance from it.
    pub(super) indexes_from_base: bool,
    /// What tables say about an address. It is listed there.
    pub(super) notes: BTreeMap<u64, Vec<Note>>,
    /// The start and end of each stretch that a table, a note or a field shows.
    pub(super) shown: BTreeMap<u64, u64>,
    /// The start and end of each stretch of data among code.
    pub(super) data_in_code: BTreeMap<u64, u64>,
    /// Data of unknown layout, in which a number that is an offset from `base` to a section is taken for one.
    pub(super) offset_tables: Vec<u64>,
    pub(super) tables: Vec<Table>,
}

impl Note {
    pub(super) fn new(words: impl Into<String>) -> Self {
        Self { words: words.into(), targets: Vec::new() }
    }

    pub(super) fn with(mut self, words: &'static str, target: u64) -> Self {
        self.targets.push((words, target));
        self
    }
}

impl Section {
    pub(super) fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    /// What the file holds of `range`, which starts in this section.
    pub(super) fn stored(&self, range: Range<u64>) -> &[u8] {
        let offset = |address: u64| (address - self.address).min(self.bytes.len() as u64) as usize;
        &self.bytes[offset(range.start)..offset(range.end)]
    }
}

impl Program {
    /// Adds a section. One that shares addresses with another has none of its own, and is a part of `file`.
    pub(super) fn add_section(&mut self, mut section: Section, file: &mut Container) {
        let before = self.by_address.range(..section.range().end).next_back();
        let overlaps = before.is_some_and(|(_, &at)| self.sections[at].range().end > section.address);
        if overlaps || section.range().end > u64::MAX - u64::from(u32::MAX) {
            let (name, size) = (format!("section {}", section.name), std::mem::take(&mut section.size));
            file.add_field(format!("size of {name}"), Kind::Content, crate::Value::Number(size));
            file.add_part(name, std::mem::take(&mut section.bytes));
        } else if section.size > 0 {
            self.by_address.insert(section.address, self.sections.len());
        }
        self.sections.push(section);
    }

    pub(super) fn add_name(&mut self, address: u64, name: &[u8]) {
        // Mach-O puts an underscore before every name.
        let name =
            name.strip_prefix(b"_").filter(|name| name.starts_with(b"_Z") || name.starts_with(b"_R")).unwrap_or(name);
        self.names.entry(address).or_insert_with(|| shortened(crate::elf::demangle(name).into()));
    }

    pub(super) fn add_note(&mut self, address: u64, note: Note) {
        self.notes.entry(address).or_default().push(note);
    }

    /// Adds a pointer, or says in a note that there are two.
    pub(super) fn add_pointer(&mut self, address: u64, sort: &'static str, width: u64, target: u64) {
        if let Some(earlier) = self.pointers.insert(address, Pointer { sort, width, target }) {
            self.add_note(address, Note::new(earlier.sort).with(" ", earlier.target));
        }
    }

    pub(super) fn add_table(&mut self, name: &'static str, noun: &'static str, rows: Vec<Note>) {
        self.tables.push(Table { name, noun, rows });
    }

    /// Leaves `length` bytes out of their section's listing.
    pub(super) fn show_elsewhere(&mut self, address: u64, length: u64) {
        let end = self.shown.entry(address).or_insert(address);
        *end = address.saturating_add(length).max(*end);
    }

    /// Which of the sections holds `address`.
    pub(super) fn position_at(&self, address: u64) -> Option<usize> {
        let (_, &position) = self.by_address.range(..=address).next_back()?;
        self.sections[position].range().contains(&address).then_some(position)
    }

    pub(super) fn section_at(&self, address: u64) -> Option<&Section> {
        self.position_at(address).map(|position| &self.sections[position])
    }

    pub(super) fn is_shown(&self, address: u64) -> bool {
        self.shown.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    pub(super) fn is_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.is_code)
    }

    /// What the file holds from `address` to the end of its section.
    pub(super) fn rest(&self, address: u64) -> &[u8] {
        self.section_at(address).map_or(&[], |section| section.stored(address..section.range().end))
    }

    /// The little-endian number of `width` bytes at `address`.
    pub(super) fn number(&self, address: u64, width: u64) -> Option<u64> {
        Some(
            self.rest(address)
                .get(..width as usize)?
                .iter()
                .rev()
                .fold(0, |number, &byte| number << 8 | u64::from(byte)),
        )
    }

    /// Adds an address to a line: by its name, or else as a reference that the comparison checks.
    pub(super) fn refer(&self, listing: &mut Listing, target: u64) {
        let Some(section) = self.section_at(target) else {
            return match target.checked_sub(1).and_then(|last| self.section_at(last)) {
                Some(section) => listing.add(format_args!("the end of {}", section.name)),
                None => listing.add(format_args!("{target:#x}")),
            };
        };
        if let Some(name) = self.names.get(&target) {
            return listing.add_text(name);
        } else if self.starts.contains(&target) {
            return listing.refer(target, format_args!("function at {target:#x}"));
        }
        // An import's slot says nothing about what comes after it.
        let named = self.names.range(section.address..=target).next_back().filter(|(start, _)| !self.is_shown(**start));
        let (start, name) = named.unwrap_or((&section.address, &section.name));
        let rest = section.stored(target..section.range().end);
        let string = until_nul(&rest[..rest.len().min(LONGEST_PREVIEW)]);
        if self.starts.range(*start..target).next_back().is_some_and(|function| function > start) {
            listing.refer(target, format_args!("{target:#x}"));
        } else if !section.is_code && string.len() >= 2 && string.iter().all(|&byte| super::data::is_text(byte)) {
            listing.refer(target, format_args!("{name}+{:#x} {:?}", target - start, string.as_bstr()));
        } else {
            listing.refer(target, format_args!("{name}+{:#x}", target - start));
        }
    }

    pub(super) fn write_note(&self, listing: &mut Listing, note: &Note) {
        listing.add(&note.words);
        for &(words, target) in &note.targets {
            listing.add(words);
            self.refer(listing, target);
        }
    }

    /// Adds a line for each note about `range`.
    pub(super) fn write_notes(&self, listing: &mut Listing, range: Range<u64>) {
        for (&address, notes) in self.notes.range(range.clone()) {
            for note in notes {
                listing.line("         ; ");
                if address != range.start {
                    listing.add(format_args!("{} bytes on: ", address - range.start));
                }
                self.write_note(listing, note);
            }
        }
    }

    /// Adds the listings to `file`. Code for which there is no decoder is listed like data.
    pub(super) fn finish(mut self, arch: Option<Arch>, position_dependent: bool, file: &mut Container) {
        let labels = distinct(self.names.values().cloned());
        self.names.values_mut().zip(labels).for_each(|(name, label)| *name = label);
        let ranges = || self.by_address.values().map(|&at| self.sections[at].range());
        let mapped = ranges().next().map_or(0, |first| first.start)..ranges().next_back().map_or(0, |last| last.end);
        let image = Image { global_pointer: None, mapped, position_dependent };
        self.take_bitcode(file);
        let decoder =
            arch.map(|arch| move || Decoder::new(arch, &image)).map(|make| Box::new(make) as super::code::Maker);
        super::discover::discover(&mut self, decoder.as_ref());
        if let Some(decoder) = &decoder {
            let functions = super::code::functions(&self);
            let list = |decoder: &mut Decoder, range: &Range<u64>| super::code::list(&self, decoder, range.clone());
            file.views.par_extend(functions.par_iter().map_init(decoder, list).flatten_iter());
        }
        let as_data = |section: &&Section| {
            section.size > 0 && !(section.is_code && decoder.is_some() && section.size == section.bytes.len() as u64)
        };
        let list = |section: &Section| {
            let mut listing = Listing::new(Unit::Lines("value"));
            super::data::list(&self, &mut listing, section.address, section.range());
            let kind = if section.is_code { Kind::Code } else { Kind::Content };
            listing.into_view(format!("section {}", section.name), Some(kind))
        };
        file.views.par_extend(self.sections.par_iter().filter(as_data).filter_map(list));
        let strays = self.strays();
        for Table { name, noun, rows } in self.tables.iter().chain([&strays]) {
            let mut listing = Listing::new(Unit::Lines(noun));
            for row in rows {
                listing.line("");
                self.write_note(&mut listing, row);
            }
            file.views.extend(listing.into_view(*name, None));
        }
    }

    /// Makes parts of the LLVM modules in data.
    fn take_bitcode(&mut self, file: &mut Container) {
        let mut found = Vec::new();
        for section in self.sections.iter().filter(|section| !section.is_code) {
            for (module, number) in whydiff_ir::bitcode::find_modules(&section.bytes).into_iter().zip(1..) {
                let name = format!("LLVM bitcode {number} in {}", section.name);
                file.add_part(name.clone(), section.bytes.slice(module.clone()));
                found.push((section.address + module.start as u64, module.len() as u64, name));
            }
        }
        for (address, length, name) in found {
            self.add_name(address, name.as_bytes());
            self.show_elsewhere(address, length);
        }
    }

    /// The notes and pointers at addresses that no section has.
    fn strays(&self) -> Table {
        let pointers =
            self.pointers.iter().map(|(at, pointer)| (at, Note::new(pointer.sort).with(" ", pointer.target)));
        let is_stray = |address: &u64| self.section_at(*address).is_none();
        let notes = self
            .notes
            .iter()
            .filter(|(at, _)| is_stray(at))
            .flat_map(|(at, notes)| notes.iter().map(move |note| (at, note.clone())));
        let rows =
            notes.chain(pointers.filter(|(at, _)| is_stray(at))).map(|(at, note)| note.with(", at ", *at)).collect();
        Table { name: "records outside the sections", noun: "record", rows }
    }
}
