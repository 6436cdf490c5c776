//! Comparing the headers, and the bytes that lie between everything else.

mod gaps;
mod section_headers;
mod segments;

use super::Files;
use super::code::CodeChanges;
use super::tally::Tally;
use crate::unified::Rows;
use crate::{Evidence, Kind, Node, Pair};
pub(super) use gaps::AFTER_SECTIONS;

pub(super) fn check(files: &Files<'_>, code: &CodeChanges, tally: &mut Tally) -> Vec<Node> {
    let mut nodes =
        vec![file_header(files, tally), segments::check(files, tally), section_headers::check(files, code, tally)];
    nodes.extend(gaps::check(files, tally));
    nodes
}

fn file_header(files: &Files<'_>, tally: &mut Tally) -> Node {
    let elves = files.binaries.map(|binary| binary.elf);
    let Pair { old, new } = elves.map(|elf| &elf.header);
    // The new header, with the old values put back wherever the new ones follow.
    let mut unexplained = new.clone();
    let thumb = u64::from(old.machine == whydiff_formats::elf::abi::EM_ARM);
    let entries = Pair::new(old.entry, new.entry);
    let entry_follows = entries.map(|entry| entry & thumb).is_same()
        && if old.entry == 0 { new.entry == 0 } else { files.judge.follows(entries.map(|entry| entry & !thumb)) };
    if entry_follows {
        unexplained.entry = old.entry;
    }
    // The tables were read from where these say, and what lies around them is checked as gaps.
    unexplained.section_table.offset = old.section_table.offset;
    unexplained.section_table.stated_count = old.section_table.stated_count;
    if elves.all(|elf| !elf.segments.is_empty() || elf.header.segment_table.stated_count == 0) {
        unexplained.segment_table.stated_count = old.segment_table.stated_count;
    }
    if elves.any(|elf| elf.sections.is_empty()) {
        unexplained.section_table = new.section_table;
    }
    if files.sections.correspond(Pair::new(old.section_names.0, new.section_names.0)) {
        unexplained.section_names = old.section_names;
    }

    let (mut node, mut rows) = (Node::named("file header"), Rows::default());
    let fields = elves.map(|elf| elf.describe_header(&elf.header));
    for ((old, new), (name, left)) in fields.old.iter().zip(&fields.new).zip(elves.new.describe_header(&unexplained)) {
        let values = Pair::new(old.1.clone(), new.1.clone());
        let is_cause = left != values.old || (name == "Entry point" && !entry_follows);
        tally.count("header fields", usize::from(!is_cause && !values.is_same()));
        if is_cause || (files.context.options.full && !values.is_same()) {
            rows.push(values.as_ref().map(|value| Some(format!("{name}: {value}"))));
        }
        if is_cause {
            node.blame(Evidence::changed(Kind::Content, format!("header's {}", name.to_lowercase()), values));
        }
    }
    node.diff = rows.finish();
    node
}
