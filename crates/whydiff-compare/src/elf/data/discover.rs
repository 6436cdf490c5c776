//! Finding the structure of one file's data: where things start, and the addresses that no table lists.

use std::ops::Range;

use whydiff_disasm::{Arch, Role};
use whydiff_formats::elf::{Section, abi};

use crate::elf::binary::Binary;
use crate::elf::links::{Link, LinkKind, Target};
use crate::opaque::{is_text, text_length};

const LONGEST_LISTED_STRING: u64 = 256;
const SHORTEST_UNENDED_STRING: usize = 3;
const FURTHER_CASES: usize = 256;

/// Data that describes code, and changes when that does.
pub(in crate::elf) struct Attachment {
    pub(super) places: Range<u64>,
    pub(super) owner: Owner,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Function(usize),
    /// What many functions share. It may only come or go as a whole.
    Shared,
    /// An index of all functions, which was recomputed and is right.
    Index,
}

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

/// Code points 2 words into a C++ virtual table: past the offset to the top, and the pointer to the type.
fn start_of_virtual_table(binary: &Binary<'_>, section: &Section<'_>, place: u64) -> Option<u64> {
    let word = binary.elf.word_size() as u64;
    let start = place
        .checked_sub(2 * word)
        .filter(|&start| section.name.starts_with(b".data.rel.ro") && start >= section.place)?;
    let link = |place: u64| binary.links_in(place..place + 1).first();
    let is_function = |link: &Link<'_>| match link.target {
        Target::Place(target) => binary.function_starting_at(target).is_some(),
        Target::Symbol(symbol, _) => symbol.is_function(),
        Target::Number(_) => false,
    };
    let is_zero = |place: u64| link(place).is_none() && binary.elf.number_at(place, word as usize) == Some(0);
    let has_type = link(start + word).map_or_else(|| is_zero(start + word), |link| !is_function(link));
    (is_zero(start) && has_type && link(place).is_some_and(is_function)).then_some(start)
}

/// Where things start: at what is pointed at or named, but never within a string, an object or a module.
pub(in crate::elf) fn find_cuts(binary: &Binary<'_>, mut targets: Vec<u64>) -> Vec<u64> {
    targets.extend(binary.names.iter().map(|(place, _)| place));
    targets.sort_unstable();
    targets.dedup();
    let mut cuts: Vec<u64> = binary.elf.unwind.iter().map(|record| record.places.start).collect();
    cuts.extend(binary.elf.unwind_index().iter().map(|entry| entry.start.place));
    let go = binary.elf.go_tables();
    targets.retain(|&place| place <= go.places.start || place >= go.places.end);
    for section in binary.data_sections() {
        let places = section.places();
        cuts.push(places.start);
        if holds_slots(section) && section.size() <= binary.elf.bytes.len() as u64 {
            cuts.extend(places.step_by(binary.elf.word_size()));
            continue;
        }
        if section.has(abi::SHF_STRINGS) && (binary.elf.is_relocatable() || !section.has(abi::SHF_ALLOC)) {
            let ends = section.data.windows(2).zip(places.start + 1..).filter(|(pair, _)| pair[0] == 0 && pair[1] != 0);
            cuts.extend(ends.map(|(_, place)| place));
        }
        // Unwind records are cut already, and what seems to point into one is a number.
        let records_end = binary.elf.unwind.last().map(|last| last.places.end).filter(|_| section.name == b".eh_frame");
        let first = records_end.unwrap_or(0).max(places.start);
        let own = &targets[targets.partition_point(|&place| place < first)..];
        // Past the string that the last cut started.
        let mut free = 0;
        // Go and Rust put many strings in a row with nothing between them, and that text is read only once.
        let mut text_end = 0;
        for &place in own.iter().take_while(|&&place| place < places.end) {
            let module = binary.modules[..binary.modules.partition_point(|module| module.start <= place)].last();
            let is_within_object = binary.names.holding(place).is_some_and(|(_, by)| by > 0);
            let is_named = binary.names.before(place).is_some_and(|(_, by)| by == 0);
            if (place >= free || is_named) && !is_within_object && module.is_none_or(|module| place >= module.end) {
                let table = start_of_virtual_table(binary, section, place)
                    .filter(|&start| !is_named && cuts.last() <= Some(&start));
                cuts.push(table.unwrap_or(place));
                text_end = text_end.max(place);
                text_end += text_length(section.bytes(text_end..places.end)) as u64;
                let is_ended = section.bytes(text_end..text_end.saturating_add(1)) == [0];
                let is_string = text_end - place > 1 && is_ended && !section.has(abi::SHF_WRITE);
                free = if is_string { text_end + 1 } else { 0 };
            }
        }
    }
    // Go has one symbol for a whole table, and its strings need not end with a zero.
    let starts = go.pointers.iter().map(|pointer| pointer.target).chain(go.descriptions.iter().map(|found| found.0));
    let starts =
        starts.chain(go.types.iter().copied()).chain(go.index.iter().flat_map(|index| [index.start, index.end]));
    cuts.extend(starts.filter(|&place| binary.elf.section_at(place).is_some_and(|home| !home.is_code())));
    cuts.sort_unstable();
    // A module takes the zeros after it, up to whatever comes next.
    let mut around_modules = Vec::new();
    for module in &binary.modules {
        let Some(section) = binary.elf.section_at(module.start) else { continue };
        let next = cuts.get(cuts.partition_point(|&cut| cut < module.end)).copied().unwrap_or(u64::MAX);
        let filled =
            section.bytes(module.end..next).iter().position(|&byte| byte != 0).map(|zeros| module.end + zeros as u64);
        let linked = binary.links_in(module.end..next.min(section.places().end)).first().map(|link| link.place);
        around_modules.extend([Some(module.start), filled.into_iter().chain(linked).min()].into_iter().flatten());
    }
    cuts.extend(around_modules);
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

pub(in crate::elf) fn find_attachments(binary: &Binary<'_>) -> Vec<Attachment> {
    let mut attachments = Vec::new();
    for record in &binary.elf.unwind {
        let Some(frame) = &record.frame else {
            attachments.push(Attachment { places: record.places.clone(), owner: Owner::Shared });
            continue;
        };
        let Some(function) = binary.function_at(frame.code.start) else { continue };
        attachments.push(Attachment { places: record.places.clone(), owner: Owner::Function(function) });
        if let Some(table) = frame.exception_table
            && let Some(section) = binary.elf.section_at(table).filter(|home| describes_functions(home))
        {
            attachments.push(Attachment {
                places: table..binary.atom_at(section, table).end,
                owner: Owner::Function(function),
            });
        }
    }
    for entry in binary.elf.unwind_index() {
        let Some(owner) = binary.function_at(entry.start.target).map(Owner::Function) else { continue };
        for start in
            [Some(entry.start.place), entry.description.map(|description| description.target)].into_iter().flatten()
        {
            let section = binary.elf.section_at(start).filter(|home| describes_functions(home));
            attachments
                .extend(section.map(|section| Attachment { places: start..binary.atom_at(section, start).end, owner }));
        }
    }
    let go = binary.elf.go_tables();
    let of_go = |&(start, function): &(u64, u64)| {
        let places = start..binary.atom_at(binary.elf.section_at(start)?, start).end;
        Some(Attachment { places, owner: Owner::Function(binary.function_at(function)?) })
    };
    attachments.extend(go.descriptions.iter().filter_map(of_go));
    attachments.extend(go.index.clone().map(|places| Attachment { places, owner: Owner::Index }));
    attachments.sort_by_key(|attachment| attachment.places.start);
    attachments
}
