//! Comparing section headers. Their offsets and sizes were used to read the content, which is checked elsewhere.

use whydiff_formats::elf::{Elf, Section, SectionIndex, abi};

use crate::align::count_moved;
use crate::container::note_recompression;
use crate::elf::Files;
use crate::elf::code::CodeChanges;
use crate::elf::sections::{Entry, Use};
use crate::elf::tally::Tally;
use crate::unified::Rows;
use crate::{Evidence, Finding, Kind, Node, Pair, Side};

pub(super) fn check(files: &Files<'_>, code: &CodeChanges, tally: &mut Tally) -> Node {
    let elves = files.binaries.map(|binary| binary.elf);
    let names = elves.map(|elf| elf.section(elf.header.section_names).map(|table| &table.data));
    let has_same_names = names.is_same();
    let (mut node, mut rows) = (Node::named("section headers"), Rows::default());
    for entry in &files.sections.entries {
        let lines = || elves.zip(entry.sides).map(|(elf, section)| Some(elf.describe_section(section?)));
        let Some(pair) = entry.sides.transpose() else {
            if is_made_for_its_content(files, entry) {
                tally.count("sections made for what changed", 1);
            } else {
                let kind = if elves.old.is_relocatable() && code.has_cause { Kind::Code } else { Kind::Content };
                let verb = if entry.sides.old.is_some() { "removed" } else { "added" };
                node.blame(Evidence::counted(kind, 1, "section", verb));
                rows.push(lines());
            }
            continue;
        };
        let is_recompressed = pair.map(|section| section.compression.map(|[kind, ..]| kind));
        if pair.any(|section| section.compression.is_some())
            && !elves.zip(pair).map(|(elf, section)| elf.stored(section)).is_same()
        {
            let mut payload = Node::named(entry.label());
            let sizes = pair.map(|section| section.stated_size as usize);
            note_recompression(&mut payload, sizes, entry.data().is_same() || !is_recompressed.is_same());
            node.comments.append(&mut payload.comments);
            node.findings.extend(payload.findings.into_iter().map(|finding| match finding {
                Finding::Cause(evidence) => Finding::Cause(evidence.within(entry.label())),
                other => other,
            }));
        }
        let follows = attributes_follow(files, code, pair, entry.usage)
            && position_follows(files, pair)
            && (!has_same_names || pair.old.name_offset == pair.new.name_offset);
        let differs = !pair.map(|s| (s.address, s.offset, s.stated_size, s.link, s.info)).is_same();
        tally.count("header fields", usize::from(follows && differs));
        if !follows {
            node.blame(Evidence::counted(Kind::Content, 1, "section header", "changed"));
        }
        if !follows || (differs && files.context.options.full) {
            rows.push(lines());
        }
    }
    let is_loaded =
        |pair: &Pair<usize>| elves.old.sections[pair.old].has(abi::SHF_ALLOC) && !elves.old.is_relocatable();
    let moved = count_moved(files.sections.matching.pairs().filter(is_loaded).map(|pair| pair.new));
    if moved == 0 {
        tally.order("section headers", "section", count_moved(files.sections.matching.pairs().map(|pair| pair.new)));
    } else {
        node.comments.push("The sections are in another order".into());
        node.blame(Evidence::reordered(moved, "section"));
    }
    node.diff = rows.finish();
    node
}

/// Whether a section on one side only says nothing beyond its content, which is compared by its use.
fn is_made_for_its_content(files: &Files<'_>, entry: &Entry<'_>) -> bool {
    let section = entry.either();
    let holds_constants = section.has(abi::SHF_MERGE) && !section.has(abi::SHF_WRITE) && entry.usage == Use::Data;
    section.size() > 0
        && match entry.usage {
            Use::Debug => crate::elf::dwarf::has_units_on_both_sides(files),
            Use::Relocations => {
                let elf = if entry.sides.old.is_some() { files.binaries.old.elf } else { files.binaries.new.elf };
                let target = elf.section(SectionIndex(section.info));
                let prefix = target.and_then(|target| section.name.strip_suffix(target.name));
                elf.is_relocatable() && matches!(prefix, Some(b".rel" | b".rela"))
            }
            _ => files.binaries.old.elf.is_relocatable() && holds_constants,
        }
}

fn attributes_follow(files: &Files<'_>, code: &CodeChanges, pair: Pair<&Section<'_>>, usage: Use) -> bool {
    let elves = files.binaries.map(|binary| binary.elf);
    // A section takes its alignment, and whether it may be merged, from the things in it.
    let is_refilled = code.has_cause || pair.old.size() != pair.new.size();
    let aligns = pair.map(|section| section.compression.map_or(section.align, |[_, _, align]| align));
    let is_aligned =
        pair.zip(aligns).all(|(section, align)| align.is_power_of_two() && section.address.is_multiple_of(*align));
    let may_merge_otherwise =
        code.has_cause && pair.old.size() != pair.new.size() && usage == Use::Data && !pair.old.has(abi::SHF_WRITE);
    let attributes = pair.zip(aligns).map(|(section, align)| {
        let merging = abi::SHF_MERGE.0 | abi::SHF_STRINGS.0;
        let flags = (section.flags.0 ^ section.compression.map_or(0, |_| abi::SHF_COMPRESSED.0))
            & !if may_merge_otherwise { merging } else { 0 };
        let reserved = section.compression.map_or(0, |[_, reserved, _]| reserved);
        let align = Some(align).filter(|_| !(is_refilled && is_aligned));
        (section.kind, flags, reserved, align, Some(section.entry_size).filter(|_| !may_merge_otherwise))
    });
    let infos = pair.map(|section| section.info);
    let info_follows = match usage {
        Use::Symbols => match elves.zip(pair).map(|(elf, section)| counts_local_symbols(elf, section)) {
            Pair { old: false, new: false } => infos.is_same(),
            right => right.is_same(),
        },
        // The reader followed this count to the section's very end.
        Use::Versions => true,
        Use::Group => elves.zip(pair).all(|(elf, section)| elf.group_signature(section).is_some()) || infos.is_same(),
        Use::Relocations => files.sections.correspond(infos),
        _ if pair.old.has(abi::SHF_INFO_LINK) => files.sections.correspond(infos),
        _ => infos.is_same(),
    };
    let links = pair.map(|section| section.link);
    let link_follows =
        files.sections.correspond(links) || (links.is_same() && elves.old.section(SectionIndex(links.old)).is_none());
    // In the null section, the size counts the sections of a file that has very many.
    let is_count = |side: Side| pair[side].stated_size == elves[side].sections.len() as u64;
    let size_follows = pair.old.kind != abi::SHT_NULL
        || pair.old.stated_size == pair.new.stated_size
        || (pair.old.stated_size != 0 && Side::BOTH.into_iter().all(is_count));
    attributes.is_same() && info_follows && link_follows && size_follows
}

fn counts_local_symbols(elf: &Elf<'_>, section: &Section<'_>) -> bool {
    let symbols = elf.symbol_table(section.index).map_or(&[][..], |table| &table.symbols);
    symbols.iter().take_while(|symbol| symbol.binding == abi::STB_LOCAL).count() == section.info as usize
}

/// Whether the section is as near to the one before it as alignment allows, or as near as it was.
fn position_follows(files: &Files<'_>, pair: Pair<&Section<'_>>) -> bool {
    let elves = files.binaries.map(|binary| binary.elf);
    let before = |side: Side, test: fn(&Section<'_>) -> bool| {
        elves[side].sections[..pair[side].index.0 as usize].iter().rfind(|section| test(section))
    };
    let offset_follows = (pair.old.is_stored() && pair.all(|section| section.stated_size > 0)) || {
        // Where there is nothing to read, linkers put zero or the offset of what comes before, rounded or kept in step.
        let ways = Pair::from_fn(|side| {
            let (own, last) = (pair[side], before(side, |section| section.is_stored()));
            let end = last.map_or(0, |last| last.file_range().end);
            let in_step = last.map_or(0, |last| last.offset.wrapping_add(own.address.wrapping_sub(last.address)));
            let neighbour = before(side, |_| true).map_or(0, |neighbour| neighbour.offset);
            let segment = elves[side]
                .segments
                .iter()
                .find(|segment| segment.address == own.address && segment.kind == abi::PT_LOAD);
            let rounded = end.checked_next_multiple_of(own.align.max(1)).unwrap_or(end);
            [end, rounded, in_step, neighbour, segment.map_or(end, |segment| segment.offset)]
                .map(|way| own.offset.wrapping_sub(way))
        });
        let is_just_after = |others: Pair<&Section<'_>>| {
            others.zip(pair).all(|(other, own)| {
                other.index != own.index
                    && other.file_range().end.checked_next_multiple_of(own.align.max(1)) == Some(own.offset)
            })
        };
        let is_usual = ways.old.contains(&0);
        pair.all(|section| section.offset == 0)
            || ways.old.iter().zip(ways.new).any(|(&old, new)| old == new && (old == 0 || !is_usual))
            || (elves.old.is_relocatable()
                && files.sections.entries.iter().filter_map(|entry| entry.sides.transpose()).any(is_just_after))
    };
    if !pair.old.has(abi::SHF_ALLOC) || elves.old.is_relocatable() {
        return offset_follows && pair.old.address == pair.new.address;
    }
    let gaps = Pair::from_fn(|side| {
        let takes_room = |section: &Section<'_>| section.has(abi::SHF_ALLOC) && !super::gaps::is_thread_zeros(section);
        pair[side].address.wrapping_sub(before(side, takes_room).map_or(0, |last| last.address + last.size()))
    });
    let is_first = before(Side::Old, |section| section.has(abi::SHF_ALLOC)).is_none();
    let is_near = |side: Side| {
        let own = pair[side];
        let is_aligned = own.address.is_multiple_of(own.align.max(1));
        is_aligned && (gaps[side] < super::gaps::largest_gap(elves[side], own) || (is_first && own.stated_size > 0))
    };
    offset_follows && (gaps.is_same() || Side::BOTH.into_iter().all(is_near))
}
