//! Finding the addresses in one file's data that no table lists.

use std::ops::Range;

use whydiff_disasm::{Arch, Role};
use whydiff_formats::elf::{Section, abi};

use crate::elf::binary::Binary;
use crate::elf::links::{Link, LinkKind, Target};
use crate::opaque::{is_text, text_length};

const LONGEST_LISTED_STRING: u64 = 256;
const SHORTEST_UNENDED_STRING: usize = 3;
const FURTHER_CASES: usize = 256;

/// Whether a section is a table of addresses that the linker makes as code asks for them.
pub(in crate::elf) fn holds_slots(section: &Section<'_>) -> bool {
    section.name.starts_with(b".got")
        || section.name == b".IA_64.pltoff"
        || (section.name == b".plt" && !section.is_code())
}

/// Whether a section holds a record for each function, which says how to unwind it or what it catches.
pub(super) fn describes_functions(section: &Section<'_>) -> bool {
    let names = [".eh_frame", ".gcc_except_table", ".ARM.ex", ".IA_64.unwind"];
    names.iter().any(|name| section.name.starts_with(name.as_bytes()))
}

/// Jump tables, and the words that hold addresses without a relocation. `targets` is sorted.
pub(in crate::elf) fn find_unlisted_links<'e>(binary: &Binary<'e>, targets: &[u64]) -> Vec<Link<'e>> {
    if binary.elf.is_relocatable() {
        return Vec::new();
    }
    let mut links = relative_tables(binary, targets);
    links.sort_by_key(|link| link.place);
    links.dedup_by_key(|link| link.place);
    let cases = links.len();
    let word = binary.elf.word_size();
    let dynamic = binary.elf.section_of_kind(abi::SHT_DYNAMIC).map(|section| section.address);
    for section in binary.data_sections().filter(|section| section.has(abi::SHF_ALLOC)) {
        let is_described = describes_functions(section) || section.kind == abi::SHT_NOTE;
        if is_described || !(binary.image.position_dependent || holds_slots(section)) {
            continue;
        }
        let stored_end = section.place + section.data.len() as u64;
        for place in (section.place.next_multiple_of(word as u64)..stored_end).step_by(word) {
            let is_address =
                |value: &u64| *value != 0 && (binary.image.mapped.start..=binary.image.mapped.end).contains(value);
            let pointer = binary
                .elf
                .number_at(place, word)
                .filter(|value| is_address(value) || Some(*value) == binary.image.global_pointer);
            let is_taken = || {
                !binary.links_in(place..place + word as u64).is_empty()
                    || links[..cases].binary_search_by_key(&place, |link| link.place).is_ok()
                    || binary.modules.iter().any(|module| module.contains(&place))
            };
            if let Some(target) = pointer.filter(|_| !is_taken()) {
                let is_certain = holds_slots(section) && (pointer == dynamic || pointer == binary.image.global_pointer);
                let kind = if is_certain { LinkKind::Pointer } else { LinkKind::Possible };
                links.push(Link { place, width: word as u8, kind, target: Target::Place(target) });
            }
        }
    }
    links
}

/// Tables that a function points at, whose entries count from the table's start or from the GOT.
fn relative_tables<'e>(binary: &Binary<'e>, targets: &[u64]) -> Vec<Link<'e>> {
    let elf = binary.elf;
    let mut links = Vec::new();
    for (function, body) in binary.bodies.iter().enumerate() {
        for start in body
            .references
            .iter()
            .filter(|found| matches!(found.role, Role::Address | Role::Possible))
            .map(|found| found.target)
        {
            let Some(section) = elf.section_at(start).filter(|home| home.is_constant()) else {
                continue;
            };
            let next = targets.get(targets.partition_point(|&next| next <= start)).copied().unwrap_or(u64::MAX);
            let layouts = [
                Some((Base::Table, 4)),
                binary.image.global_pointer.filter(|_| elf.arch() == Some(Arch::I386)).map(|got| (Base::At(got), 4)),
                binary.image.position_dependent.then_some((Base::At(0), elf.word_size())),
                (elf.arch() == Some(Arch::S390x)).then_some((Base::Table, 8)),
            ];
            let table = |(base, width)| Table { binary, places: start..next.min(section.places().end), base, width };
            let mut tables = layouts.into_iter().flatten().map(table);
            links.extend(
                tables.find_map(|table| table.cases(function).or_else(|| table.strings())).into_iter().flatten(),
            );
        }
    }
    links
}

/// One reading of the data that a function points at.
struct Table<'t, 'e> {
    binary: &'t Binary<'e>,
    places: Range<u64>,
    base: Base,
    width: usize,
}

/// What the entries of a table count from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Table,
    At(u64),
}

impl<'e> Table<'_, 'e> {
    fn entry(&self, place: u64, kind: LinkKind, test: impl Fn(u64) -> bool) -> Option<Link<'e>> {
        let stored = self.binary.elf.number_at(place, self.width)?;
        let base = if let Base::At(base) = self.base { base } else { self.places.start };
        let target = base.wrapping_add(if self.width == 4 && base != 0 { stored as i32 as u64 } else { stored });
        test(target).then_some(Link { place, width: self.width as u8, kind, target: Target::Place(target) })
    }

    /// The leading entries whose targets pass `test`, if there are several.
    fn entries(&self, kind: LinkKind, test: impl Fn(u64) -> bool) -> Option<Vec<Link<'e>>> {
        let places = (self.places.start..self.places.end.saturating_sub(self.width as u64 - 1)).step_by(self.width);
        Some(places.map_while(|place| self.entry(place, kind, &test)).collect::<Vec<_>>())
            .filter(|entries| entries.len() > 1)
    }

    /// A jump table leads into code, and some of it back into the function that uses it.
    fn cases(&self, function: usize) -> Option<Vec<Link<'e>>> {
        let own = &self.binary.functions[function].places;
        let is_own = |target: u64| own.start < target && target < own.end;
        let mut cases = self.entries(LinkKind::Case, |target| self.binary.function_at(target).is_some())?;
        if !cases.iter().filter_map(Link::target_place).any(is_own) {
            return None;
        }
        // A number that only looks like an address may point into a table. With a fixed base, reading on does no harm.
        if self.base != Base::Table {
            let further = (self.places.start..).step_by(self.width).skip(cases.len()).take(FURTHER_CASES);
            cases.extend(further.map_while(|place| self.entry(place, LinkKind::Case, is_own)));
        }
        Some(cases)
    }

    /// clang turns an array of string constants into offsets from the array, which need no relocation.
    fn strings(&self) -> Option<Vec<Link<'e>>> {
        let elf = self.binary.elf;
        let is_string = |target: u64| {
            let is_outside = target.wrapping_sub(self.places.start) >= 2 * self.width as u64;
            elf.section_at(target)
                .filter(|home| home.is_constant() && home.kind == abi::SHT_PROGBITS && is_outside)
                .is_some_and(|home| {
                    let rest = home.bytes(target..target.saturating_add(LONGEST_LISTED_STRING));
                    let length = text_length(rest);
                    // Rust's strings have no zero at their end.
                    (length >= SHORTEST_UNENDED_STRING || rest.get(length).is_none_or(|&byte| byte == 0))
                        && (length > 0 || home.bytes(target - 1..target).iter().all(|&byte| byte == 0 || is_text(byte)))
                })
        };
        let mut entries = (self.base == Base::Table && self.places.start.is_multiple_of(4))
            .then(|| self.entries(LinkKind::Possible, is_string))??;
        let is_at_start = |entry: &&Link<'_>| {
            let target = entry.target_place().unwrap_or_default();
            elf.number_at(target.wrapping_sub(1), 1).is_none_or(|before| before == 0)
                && elf.number_at(target, 1) != Some(0)
        };
        // Numbers may lead into strings by chance, but not mostly to their starts.
        let at_starts = entries.iter().filter(is_at_start).count();
        if at_starts > 2 && 2 * at_starts > entries.len() {
            entries.iter_mut().for_each(|entry| entry.kind = LinkKind::Pointer);
        }
        let leads_back = |entry: &Link<'_>| entry.target_place().is_some_and(|target| target < self.places.start);
        (at_starts > 0 || (entries.len() > 3 && entries.iter().all(leads_back))).then_some(entries)
    }
}
