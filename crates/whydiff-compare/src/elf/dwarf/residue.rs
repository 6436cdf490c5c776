//! The bytes of debug sections that no unit led to: indices, abbreviations, and anything left behind.

use std::ops::Range;

use crate::align::Matching;
use crate::elf::Files;
use crate::elf::sections::Use;
use crate::elf::tally::Tally;
use crate::{Node, Pair, Side, opaque};

/// What the units showed.
pub(super) struct State {
    pub(super) has_changed_units: bool,
    pub(super) may_be_encoded_anew: bool,
}

/// Sections that index or encode the units, and so change with them.
const DERIVED: [&[u8]; 8] = [
    b".debug_abbrev",
    b".debug_loc",
    b".debug_loclists",
    b".debug_rnglists",
    b".debug_pubnames",
    b".debug_pubtypes",
    b".debug_gnu_pubnames",
    b".debug_gnu_pubtypes",
];

pub(super) fn check(
    files: &Files<'_>,
    mut covered: Pair<Vec<Range<u64>>>,
    state: &State,
    node: &mut Node,
    tally: &mut Tally,
) {
    Side::BOTH.into_iter().for_each(|side| covered[side].sort_unstable_by_key(|range| range.start));
    for entry in files.sections.used_as(Use::Debug).filter(|entry| !entry.data().is_same()) {
        tally.count("debug sections", 1);
        let runs = entry.sides.zip(covered.as_ref()).map(|(section, covered)| {
            let Some(section) = section else { return Vec::new() };
            let Range { start: mut next, end } = section.places();
            let own = covered[covered.partition_point(|range| range.start < next)..]
                .iter()
                .take_while(|range| range.start < end);
            let mut runs = Vec::new();
            for range in own.cloned().chain(Some(end..end)) {
                let run = section.bytes(next..range.start);
                match section.name.ends_with(b"_str") {
                    true => runs.extend(run.split_inclusive(|&byte| byte == 0)),
                    false => runs.extend(Some(run).filter(|run| !run.is_empty())),
                }
                next = next.max(range.end);
            }
            runs
        });
        // The units' order is compared as theirs, so here it does not count.
        let matching = Matching::by_key(runs.as_ref().map(Vec::as_slice), |side, run| runs[side][run]);
        let left = Pair::from_fn(|side| matching.alone(side).map(|run| runs[side][run]).collect::<Vec<_>>().concat());
        let is_explained = match entry.either().name {
            b".debug_abbrev" => state.has_changed_units || state.may_be_encoded_anew,
            name => state.has_changed_units && DERIVED.contains(&name),
        };
        if !is_explained && !left.is_same() {
            let mut child = Node {
                names: Pair::both(entry.label()),
                ..opaque::compare(files.context, left.as_ref().map(Vec::as_slice))
            };
            child.comments.push("The bytes that no entry leads to, joined".into());
            node.adopt(child);
        }
    }
}
