//! Comparing the dynamic section.

use whydiff_formats::elf::{DynamicEntry, DynamicMeaning, abi};

use crate::align::{Matching, count_moved};
use crate::elf::Files;
use crate::elf::sections::Use;
use crate::elf::tally::Tally;
use crate::recognise::Explanation;
use crate::unified::Rows;
use crate::{Evidence, Kind, Node, Pair, Side};

pub(super) fn check(files: &Files<'_>, kind: Kind, tally: &mut Tally) -> Node {
    let elves = files.binaries.map(|binary| binary.elf);
    // Linkers leave spare empty entries at the end.
    let is_spare = |entry: &DynamicEntry| entry.tag == abi::DT_NULL && entry.value == 0;
    let entries = elves
        .map(|elf| &elf.dynamic[..elf.dynamic.iter().rposition(|entry| !is_spare(entry)).map_or(0, |last| last + 1)]);
    let mut matching =
        Matching::by_key(entries, |side, at| (entries[side][at].tag, elves[side].dynamic_string(&entries[side][at])));
    matching.join_equal(|side, at| Some(entries[side][at].tag));
    let has_same_strings =
        files.sections.used_as(Use::Strings).any(|table| table.either().name == b".dynstr" && table.data().is_same());

    let (mut node, mut rows) = (Node::default(), Rows::default());
    for positions in matching.merged() {
        let pair = positions.zip(entries).map(|(position, entries)| Some(&entries[position?]));
        let mut evidence = Vec::new();
        let follows = pair.transpose().is_some_and(|pair| {
            let values = pair.map(|entry| entry.value);
            match pair.old.meaning() {
                DynamicMeaning::Number => values.is_same(),
                DynamicMeaning::Address => address_follows(files, values),
                DynamicMeaning::String => {
                    match elves.zip(pair).map(|(elf, entry)| elf.dynamic_string(entry)).transpose() {
                        Some(strings) if !strings.is_same() => {
                            let explanation = Explanation::of_strings(strings);
                            evidence = if explanation.is_complete() { explanation.noise } else { Vec::new() };
                            false
                        }
                        strings => values.is_same() || (strings.is_some() && !has_same_strings),
                    }
                }
                _ => match elves.zip(pair).map(|(elf, entry)| elf.dynamic_entry_is_right(entry)) {
                    Pair { old: false, new: false } => values.is_same(),
                    right => right.is_same(),
                },
            }
        });
        if !follows && evidence.is_empty() {
            let verb = if pair.old.is_none() {
                "added"
            } else if pair.new.is_none() {
                "removed"
            } else {
                "changed"
            };
            evidence.push(Evidence::counted(kind, 1, "dynamic entry", verb));
        }
        tally.count("dynamic entries", usize::from(follows && !pair.is_same()));
        if !follows || (files.context.options.full && !pair.is_same()) {
            rows.push(elves.zip(pair).map(|(elf, entry)| Some(elf.describe_dynamic(entry?))));
        }
        evidence.into_iter().for_each(|evidence| node.blame(evidence));
    }
    // The order of libraries decides which of them binds a symbol, so it never follows from anything.
    let moved = count_moved(matching.pairs().map(|pair| pair.new));
    if moved > 0 {
        let lines = Pair::from_fn(|side| {
            entries[side].iter().map(|entry| elves[side].describe_dynamic(entry)).collect::<Vec<_>>()
        });
        let mut order =
            Node { diff: crate::unified::of_lines(lines.as_ref().map(Vec::as_slice), 1), ..Node::named("order") };
        order.blame(Evidence::reordered(moved, "dynamic entry"));
        node.adopt(order);
    }
    node.diff = rows.finish();
    node
}

/// An entry that points at a table must point at that table's partner, whatever now comes first in it.
fn address_follows(files: &Files<'_>, values: Pair<u64>) -> bool {
    let start = |side: Side| {
        files.binaries[side].elf.section_at(values[side]).filter(|home| home.place == values[side] && !home.is_code())
    };
    match start(Side::Old) {
        Some(old) => start(Side::New).is_some_and(|new| files.sections.correspond(Pair::new(old.index.0, new.index.0))),
        None => files.judge.follows(values),
    }
}
