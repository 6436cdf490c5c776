//! Naming places so that what corresponds has one name on both sides.

use whydiff_formats::elf::{Elf, Names, demangle_briefly};
use whydiff_formats::text::printable;

use super::binary::Binary;
use super::links::{Link, LinkKind, Target};
use super::map::AddressMap;
use crate::align::Matching;
use crate::words::shortened;
use crate::{Pair, Side};

const LONGEST_STRING: usize = 48;

pub(super) struct Namer<'n> {
    binaries: Pair<&'n Binary<'n>>,
    /// A stripped file's debug file. It lends names and lines, and has no say in what differs.
    pub(super) debug_files: Pair<Option<&'n Elf<'n>>>,
    borrowed: Pair<Option<Names<'n, 'n>>>,
    map: &'n AddressMap,
    functions: &'n Matching,
}

impl<'n> Namer<'n> {
    pub(super) fn new(
        binaries: Pair<&'n Binary<'n>>,
        debug_files: Pair<Option<&'n Elf<'n>>>,
        map: &'n AddressMap,
        functions: &'n Matching,
    ) -> Self {
        Self { binaries, debug_files, borrowed: debug_files.map(|elf| elf.map(Names::new)), map, functions }
    }

    /// A function without a symbol is named after its address in the old file.
    pub(super) fn function(&self, side: Side, position: usize) -> String {
        let function = &self.binaries[side].functions[position];
        let start = function.places.start;
        let borrowed = self.borrowed[side].as_ref().and_then(|names| names.before(start)).filter(|(_, by)| *by == 0);
        let section = &self.binaries[side].elf[function.section];
        let address = start - section.place + section.address;
        match (function.name.as_deref().or(borrowed.map(|(symbol, _)| symbol.name)), side) {
            (Some(name), _) => demangle_briefly(name).into(),
            (None, Side::Old) => format!("sub_{address:x}"),
            (None, Side::New) => match self.functions.partner(side, position) {
                Some(old) if self.binaries.old.functions[old].name.is_none() => self.function(Side::Old, old),
                _ => format!("new_sub_{address:x}"),
            },
        }
    }

    /// A label is named after its offset in the old function.
    pub(super) fn label(&self, side: Side, function: usize, place: u64) -> String {
        let offset =
            |side: Side, function: usize, place: u64| place - self.binaries[side].functions[function].places.start;
        let old = self.functions.partner(Side::New, function).filter(|_| side == Side::New).and_then(|old| {
            let place =
                self.old_place(place).filter(|place| self.binaries.old.functions[old].places.contains(place))?;
            Some(offset(Side::Old, old, place))
        });
        match (side, old) {
            (Side::New, None) => format!(".N{:x}", offset(side, function, place)),
            _ => format!(".L{:x}", old.unwrap_or_else(|| offset(side, function, place))),
        }
    }

    /// The old place that the map sends to `place`.
    fn old_place(&self, place: u64) -> Option<u64> {
        self.map.get(Side::New, place).filter(|&old| self.map.get(Side::Old, old) == Some(place))
    }

    /// The symbol whose object holds `place`, and the distance from its start.
    pub(super) fn object(&self, side: Side, place: u64) -> Option<(String, u64)> {
        let own = self.binaries[side].names.holding(place);
        let (symbol, by) = own.or_else(|| self.borrowed[side].as_ref()?.holding(place))?;
        Some((demangle_briefly(symbol.name).into(), by))
    }

    /// Where a piece of data is, by its symbol or in its own section.
    pub(super) fn location(&self, side: Side, place: u64) -> String {
        let in_section =
            || self.binaries[side].elf.section_at(place).map(|home| (home.label().into(), place - home.place));
        match self.object(side, place).or_else(in_section) {
            Some((name, 0)) => name,
            Some((name, by)) => format!("{name}+{by:#x}"),
            None => format!("{place:#x}"),
        }
    }

    /// What a reference points at. `from` is the function that holds the reference.
    pub(super) fn target(&self, side: Side, place: u64, from: Option<usize>) -> String {
        let binary = self.binaries[side];
        if let Some(function) = binary.function_at(place) {
            return match place == binary.functions[function].places.start {
                true => self.function(side, function),
                false if from == Some(function) => self.label(side, function, place),
                false => self.function(side, function) + &self.label(side, function, place),
            };
        }
        if binary.image.global_pointer == Some(place) {
            return "_GLOBAL_OFFSET_TABLE_".into();
        }
        if self.object(side, place).is_some() {
            return self.location(side, place);
        }
        if let Some(string) = binary.string_at(place) {
            let start = &string[..string.len().min(char::MAX_LEN_UTF8 * (LONGEST_STRING + 1))];
            return format!("\"{}\"", shortened(&printable(start), LONGEST_STRING));
        }
        let is_slot = binary.elf.section_at(place).is_some_and(super::data::holds_slots);
        match (binary.links_in(place..place.saturating_add(1)).first().map(|link| link.target), side) {
            (Some(Target::Symbol(symbol, 0)), _) if is_slot => format!("{}@got", demangle_briefly(symbol.name)),
            (_, Side::Old) => self.location(side, place),
            (_, Side::New) => match self.old_place(place) {
                Some(old) => self.location(Side::Old, old),
                None => format!("new{}", self.location(side, place)),
            },
        }
    }

    /// What a link points at, and how where that is not plain.
    pub(super) fn link(&self, side: Side, link: &Link<'_>, from: Option<usize>) -> String {
        let elf = self.binaries[side].elf;
        let target = match link.target {
            Target::Place(place) => self.target(side, place, from),
            Target::Symbol(symbol, 0) => elf.symbol_label(symbol),
            Target::Symbol(symbol, addend) => format!("{}{addend:+}", elf.symbol_label(symbol)),
            Target::Number(number) => number.to_string(),
        };
        match link.kind {
            LinkKind::Relocation(kind) => format!("{target} ({})", elf.relocation_name(kind)),
            LinkKind::Digest(digest) => digest.name().into(),
            LinkKind::Checked => "a recomputed field".into(),
            _ => target,
        }
    }
}
