//! Finding where the things in one file's data start.

use whydiff_formats::elf::{Section, abi};

use super::discover::holds_slots;
use crate::elf::binary::Binary;
use crate::elf::links::{Link, Target};
use crate::opaque::text_length;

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
