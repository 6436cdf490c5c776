//! The bytes of the file that are in no header and no section.

use std::ops::Range;

use whydiff_formats::elf::{Elf, Section, SectionIndex, abi};

use crate::align::Matching;
use crate::elf::Files;
use crate::elf::tally::Tally;
use crate::{Node, Pair, Side, opaque};

pub(in crate::elf) const AFTER_SECTIONS: &str = "bytes after the last section";
/// What lld fills the last page of code with, on x86 and on Arm.
const TRAP_FILL: [u8; 2] = [0xcc, 0xd4];
/// GNU ld aligns the sections that are not loaded to at most this.
const USUAL_ALIGNMENT: u64 = 16;

/// What comes after a gap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    FileHeader,
    ProgramHeaders,
    SectionHeaders,
    Section(SectionIndex),
    End,
}

struct Gap<'e> {
    before: Part,
    bytes: &'e [u8],
    is_padding: bool,
}

/// The most that alignment can put before `section`: more if a segment starts with it or ends before it.
pub(super) fn largest_gap(elf: &Elf<'_>, section: &Section<'_>) -> u64 {
    let takes_room = |other: &&Section<'_>| other.stated_size > 0 && !is_thread_zeros(other);
    let previous = elf.sections[..section.index.0 as usize].iter().rfind(takes_room);
    let loads =
        || elf.segments.iter().filter(|segment| segment.kind == abi::PT_LOAD || segment.kind == abi::PT_GNU_RELRO);
    let holds = |segment: &whydiff_formats::elf::Segment, section: &Section<'_>| {
        section.has(abi::SHF_ALLOC) && section.address.wrapping_sub(segment.address) < segment.memory_size
    };
    let is_at_bound =
        loads().any(|segment| holds(segment, section) != previous.is_some_and(|previous| holds(segment, previous)));
    let page = loads().map(|segment| segment.align).max().filter(|_| is_at_bound).unwrap_or(0);
    section.align.max(USUAL_ALIGNMENT).saturating_add(page.saturating_mul(2))
}

fn gaps<'e>(elf: &Elf<'e>) -> Vec<Gap<'e>> {
    let table = |table: whydiff_formats::elf::Table, count: usize| {
        table.offset..table.offset.saturating_add(count as u64 * u64::from(table.entry_size))
    };
    let mut parts: Vec<(Range<u64>, Part)> = vec![
        (0..if elf.header.is_64 { 64 } else { 52 }, Part::FileHeader),
        (table(elf.header.segment_table, elf.segments.len()), Part::ProgramHeaders),
        (table(elf.header.section_table, elf.sections.len()), Part::SectionHeaders),
    ];
    parts.extend(elf.sections.iter().map(|section| (section.file_range(), Part::Section(section.index))));
    parts.retain(|(range, _)| !range.is_empty());
    parts.sort_by_key(|(range, _)| range.start);
    let size = elf.bytes.len() as u64;
    let (mut covered, mut is_after_code) = (0, false);
    let gap = |(range, before): (Range<u64>, Part)| {
        let bytes = elf.bytes.get(covered as usize..range.start as usize).unwrap_or_default();
        let section = if let Part::Section(index) = before { Some(&elf[index]) } else { None };
        let is_short = |bytes: &[u8]| match section {
            Some(section) => (bytes.len() as u64) < largest_gap(elf, section),
            None => before != Part::End && (bytes.len() as u64) < USUAL_ALIGNMENT,
        };
        let fill = bytes.first().filter(|first| is_after_code && TRAP_FILL.contains(first));
        let is_filled = bytes.iter().skip_while(|byte| Some(*byte) == fill).all(|&byte| byte == 0);
        (covered, is_after_code) = (covered.max(range.end), section.is_some_and(Section::is_code));
        Gap { before, bytes, is_padding: bytes.is_empty() || (is_filled && is_short(bytes)) }
    };
    parts.into_iter().chain([(size..size, Part::End)]).map(gap).collect()
}

/// Thread-local zeros take no room among the other sections.
pub(super) fn is_thread_zeros(section: &Section<'_>) -> bool {
    section.has(abi::SHF_TLS) && !section.is_stored()
}

pub(super) fn check(files: &Files<'_>, tally: &mut Tally) -> Vec<Node> {
    let elves = files.binaries.map(|binary| binary.elf);
    let gaps = elves.map(gaps);
    let gaps = gaps.as_ref().map(Vec::as_slice);
    let key = |side: Side, position: usize| match (side, gaps[side][position].before) {
        (Side::New, Part::Section(index)) => files.sections.partner(side, index).map(Part::Section),
        (_, part) => Some(part),
    };
    let mut nodes = Vec::new();
    for positions in Matching::by_key(gaps, key).merged() {
        let pair = positions.zip(gaps).map(|(position, gaps)| Some(&gaps[position?]));
        let bytes = pair.map(|gap| gap.map_or(&[][..], |gap| gap.bytes));
        if bytes.is_same() {
            continue;
        }
        if pair.all(|gap| gap.is_none_or(|gap| gap.is_padding)) && bytes.old.len() != bytes.new.len() {
            tally.count("padding", 1);
            continue;
        }
        let side = if pair.old.is_some() { Side::Old } else { Side::New };
        let name = match pair[side].map(|gap| gap.before) {
            Some(Part::Section(index)) => format!("bytes before {}", elves[side][index].label()),
            Some(Part::ProgramHeaders) => "bytes before the program headers".into(),
            Some(Part::SectionHeaders) => "bytes before the section headers".into(),
            _ => AFTER_SECTIONS.into(),
        };
        nodes.push(Node { names: Pair::both(name), ..opaque::compare(files.context, bytes) });
    }
    nodes
}
