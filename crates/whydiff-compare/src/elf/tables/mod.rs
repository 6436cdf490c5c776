//! Comparing the tables that a linker derives: symbols, strings, relocations, hashes and the dynamic section.

mod dynamic;
mod relocations;
mod symbols;

use whydiff_formats::elf::{Section, SectionIndex, abi};
use whydiff_formats::text::printable;

use super::Files;
use super::code::CodeChanges;
use super::data::ChangedData;
use super::sections::{Entry, Use};
use super::tally::Tally;
use crate::align;
use crate::{Evidence, Kind, Node, Pair, opaque, text, unified};

pub(super) fn check(files: &Files<'_>, code: &CodeChanges, data: &ChangedData, tally: &mut Tally) -> Vec<Node> {
    // What a change of code imports, exports and needs is a part of that change.
    let kind = if code.has_cause { Kind::Code } else { Kind::Content };
    let mut nodes = vec![relocations::check_strays(files, code)];
    for entry in &files.sections.entries {
        let mut node = match entry.usage {
            Use::Symbols => symbols::check(files, entry, code, data, tally),
            Use::Relocations => relocations::check_table(files, entry, tally),
            Use::Dynamic => dynamic::check(files, kind, tally),
            Use::Strings => strings(files, entry),
            Use::Versions => versions(files, entry, kind, tally),
            Use::Hash => {
                let count = |section: &Section<'_>, side| {
                    files.binaries[side].elf.symbol_table(SectionIndex(section.link)).map(|table| table.symbols.len())
                };
                let is_resized = !Pair::from_fn(|side| count(entry.sides[side]?, side)).is_same();
                let sizes = Pair::from_fn(|side| files.binaries[side].elf.checked_hash_table(entry.sides[side]?));
                recomputed(
                    files,
                    entry,
                    sizes.map(|sizes| sizes.map(|sizes| Some(sizes).filter(|_| !is_resized))),
                    "symbol hash table",
                    tally,
                )
            }
            Use::UnwindIndex => {
                let encodings = Pair::from_fn(|side| files.binaries[side].elf.checked_unwind_index(entry.sides[side]?));
                recomputed(files, entry, encodings, "unwind index", tally)
            }
            Use::Group => group(files, entry),
            Use::Code | Use::Data | Use::Debug | Use::BesideSymbols | Use::Empty => continue,
        };
        node.names = Pair::both(entry.label());
        nodes.push(node);
    }
    nodes
}

/// A table that follows if it is right on both sides and built with the same `settings`.
fn recomputed<T: PartialEq>(
    files: &Files<'_>,
    entry: &Entry<'_>,
    settings: Pair<Option<T>>,
    what: &'static str,
    tally: &mut Tally,
) -> Node {
    let is_right =
        settings.as_ref().zip(entry.sides).all(|(settings, section)| settings.is_some() || section.is_none());
    let mut node = Node::default();
    if is_right && (settings.is_same() || entry.sides.any(Option::is_none)) {
        tally.count(what, usize::from(!entry.data().is_same()));
        if files.context.options.full {
            node.diff = opaque::compare(files.context, entry.data()).diff;
        }
        return node;
    }
    node = opaque::compare(files.context, entry.data());
    if settings.old.is_some() != settings.new.is_some() && entry.sides.all(Option::is_some) {
        let which = if settings.old.is_some() { "second" } else { "first" };
        node.comments.push(format!("In the {which}, this table does not match what it indexes"));
        node.blame(Evidence::plain(Kind::Content, format!("the {what} of the {which} file is wrong")));
    }
    node
}

/// Shows the lines that differ, and blames them.
fn of_lines(lines: Pair<&[String]>, known: Option<Kind>, noun: &'static str) -> Node {
    let mut node = Node { diff: unified::of_lines(lines, 0), ..Node::default() };
    let bytes = lines.map(|lines| lines.iter().map(String::as_bytes).collect::<Vec<_>>());
    let bytes = bytes.as_ref().map(Vec::as_slice);
    for evidence in text::explain(bytes, &align::diff(bytes), known, noun) {
        let group = if evidence.kind == Kind::Content { crate::Group::File } else { evidence.group };
        node.blame(evidence.in_group(group));
    }
    node
}

/// Every string in use is compared by its user, which leaves those that nothing names.
fn strings(files: &Files<'_>, entry: &Entry<'_>) -> Node {
    if entry.data().is_same() && entry.either().index != files.binaries.old.elf.header.section_names {
        return Node::default();
    }
    let unused = files.binaries.zip(entry.sides).map(|(binary, section)| {
        let unused = section.map(|section| binary.elf.unused_strings(section)).unwrap_or_default();
        let mut lines: Vec<_> = unused
            .into_iter()
            .map(|string| format!("\"{}\"", printable(string.strip_suffix(b"\0").unwrap_or(string))))
            .collect();
        lines.sort_unstable();
        lines
    });
    of_lines(unused.as_ref().map(Vec::as_slice), None, "unused string")
}

fn versions(files: &Files<'_>, entry: &Entry<'_>, kind: Kind, tally: &mut Tally) -> Node {
    let lines = files.binaries.map(|binary| {
        let versions = &binary.elf.versions;
        if entry.either().kind == abi::SHT_GNU_VERDEF { &versions.defined } else { &versions.needed }
    });
    let matching = align::Matching::by_key(lines.map(Vec::as_slice), |side, line| &lines[side][line]);
    tally.order(entry.label(), "version", align::count_moved(matching.pairs().map(|pair| pair.new)));
    let alone = Pair::from_fn(|side| matching.alone(side).map(|line| lines[side][line].clone()).collect::<Vec<_>>());
    if lines.is_same() && !entry.data().is_same() {
        let strings = files.sections.used_as(Use::Strings).find(|table| table.either().index.0 == entry.either().link);
        if strings.is_some_and(|table| table.data().is_same())
            && files.binaries.map(|binary| binary.elf.symbols().count()).is_same()
        {
            return opaque::compare(files.context, entry.data());
        }
        tally.count("offsets of names", 1);
    }
    of_lines(alone.as_ref().map(Vec::as_slice), Some(kind), "symbol version")
}

/// A group's flags and the sections in it.
fn group(files: &Files<'_>, entry: &Entry<'_>) -> Node {
    let Some(sections) = entry.sides.transpose() else { return Node::default() };
    let lines = files.binaries.zip(sections).map(|(binary, section)| {
        let words = section.places().step_by(4).filter_map(|place| binary.elf.number_at(place, 4));
        let line = |(position, word): (usize, u64)| match binary.elf.section(SectionIndex(word as u32)) {
            Some(member) if position > 0 => member.label().into(),
            _ => format!("{word:#x}"),
        };
        words.enumerate().map(line).collect::<Vec<_>>()
    });
    of_lines(lines.as_ref().map(Vec::as_slice), Some(Kind::Content), "member of a section group")
}
