//! Comparing program headers. One follows if it spans the same sections in the same way.

use whydiff_formats::elf::{Elf, Section, Segment, abi};

use crate::align::{Matching, count_moved};
use crate::elf::Files;
use crate::elf::tally::Tally;
use crate::unified::Rows;
use crate::{Evidence, Kind, Node, Pair, Side};

const PAGES: [u64; 2] = [1 << 12, 1 << 16];

pub(super) fn check(files: &Files<'_>, tally: &mut Tally) -> Node {
    let elves = files.binaries.map(|binary| binary.elf);
    let segments = elves.map(|elf| &elf.segments[..]);
    let mut matching = Matching::by_key(segments, |side, at| (segments[side][at].kind, segments[side][at].flags));
    matching.join_equal(|side, at| Some(segments[side][at].kind));
    let (mut node, mut rows) = (Node::named("program headers"), Rows::default());
    for positions in matching.merged() {
        let pair = positions.zip(segments).map(|(position, segments)| Some(&segments[position?]));
        let follows = pair.transpose().is_some_and(|pair| follows(files, pair));
        tally.count("header fields", usize::from(follows && !pair.is_same()));
        if !follows {
            node.blame(Evidence::counted(Kind::Content, 1, "program header", "changed"));
        }
        if !follows || (files.context.options.full && !pair.is_same()) {
            rows.push(elves.zip(pair).map(|(elf, segment)| Some(elf.describe_segment(segment?))));
        }
    }
    let moved = count_moved(matching.pairs().map(|pair| pair.new));
    if moved > 0 {
        node.comments.push("The program headers are in another order".into());
        node.blame(Evidence::reordered(moved, "program header"));
    }
    node.diff = rows.finish();
    node
}

/// The sections that lie in a segment, by address.
fn sections_in<'e>(elf: &'e Elf<'e>, segment: &Segment) -> Vec<&'e Section<'e>> {
    let within =
        |start: u64, size: u64, outer: u64, room: u64| start >= outer && size <= room && start - outer <= room - size;
    let is_in = |section: &&Section<'_>| match (section.has(abi::SHF_ALLOC), section.has(abi::SHF_TLS)) {
        _ if section.stated_size == 0 || section.kind == abi::SHT_NULL => false,
        (true, is_thread_local) if segment.kind == abi::PT_TLS && !is_thread_local => false,
        (true, true) if segment.kind != abi::PT_TLS && !section.is_stored() => false,
        (true, _) => segment.address != 0 || segment.kind == abi::PT_LOAD,
        (false, _) => segment.address == 0 && segment.kind != abi::PT_LOAD,
    } && if section.has(abi::SHF_ALLOC) {
        within(section.address, section.stated_size, segment.address, segment.memory_size)
    } else {
        within(section.offset, section.stated_size, segment.offset, segment.file_size)
    };
    let mut sections: Vec<_> = elf.sections.iter().filter(is_in).collect();
    sections.sort_by_key(|section| section.address);
    sections
}

fn follows(files: &Files<'_>, pair: Pair<&Segment>) -> bool {
    let elves = files.binaries.map(|binary| binary.elf);
    let sections = elves.zip(pair).map(|(elf, segment)| sections_in(elf, segment));
    let contents = Pair::from_fn(|side| {
        let segment = pair[side];
        let describe = |section: &&Section<'_>| {
            let partner = files.sections.partner(side, section.index)?;
            let is_mapped =
                section.offset.wrapping_sub(segment.offset) == section.address.wrapping_sub(segment.address);
            let is_in_file = section.file_range().end <= segment.offset.saturating_add(segment.file_size);
            Some((
                if side == Side::Old { section.index } else { partner },
                section.is_stored().then_some((is_mapped, is_in_file)),
            ))
        };
        let mut contents: Vec<_> = sections[side].iter().filter_map(describe).collect();
        contents.sort_unstable();
        contents
    });
    let attributes =
        pair.map(|segment| (segment.flags, segment.align, segment.physical_address.wrapping_sub(segment.address)));
    if !contents.is_same() || !attributes.is_same() {
        return false;
    }
    let table_end = elves.map(|elf| elf.segments.len() as u64 * u64::from(elf.header.segment_table.entry_size));
    let Some(first) = sections.as_ref().map(|sections| sections.first()).transpose() else {
        let sizes = pair
            .zip(table_end)
            .map(|(segment, table)| [segment.file_size, segment.memory_size].map(|size| size.wrapping_sub(table)));
        let covers_table = pair.old.kind == abi::PT_PHDR || (pair.old.kind == abi::PT_LOAD && pair.old.offset == 0);
        return pair.is_same()
            || (covers_table && sizes.is_same() && pair.map(|segment| (segment.offset, segment.address)).is_same());
    };
    let leads = pair.zip(first).map(|(segment, first)| {
        (first.address.wrapping_sub(segment.address), first.offset.wrapping_sub(segment.offset))
    });
    let starts_follow =
        leads.is_same() || pair.map(|segment| (segment.offset, segment.address)) == Pair::both((0, pair.old.address));
    let memory_ends = Pair::from_fn(|side| {
        let last = sections[side].iter().map(|section| section.address + section.stated_size).max();
        (last.unwrap_or(0), pair[side].address.wrapping_add(pair[side].memory_size))
    });
    let file_ends = Pair::from_fn(|side| {
        let last =
            sections[side].iter().filter(|section| section.is_stored()).map(|section| section.file_range().end).max();
        (last.unwrap_or(pair[side].offset), pair[side].offset.wrapping_add(pair[side].file_size))
    });
    let is_as_long_in_file = pair.all(|segment| segment.file_size == segment.memory_size);
    starts_follow && end_follows(memory_ends) && (is_as_long_in_file || end_follows(file_ends))
}

/// Whether each segment ends as far past its last section, or at the next page. Each side is `(section, segment)`.
fn end_follows(ends: Pair<(u64, u64)>) -> bool {
    let slack = ends.map(|(last, end)| end.wrapping_sub(last));
    let page = if slack.old < PAGES[0] { PAGES[0] } else { PAGES[1] };
    slack.is_same() || ends.all(|(last, end)| last.checked_next_multiple_of(page) == Some(*end))
}
