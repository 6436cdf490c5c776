//! Folding the output of readelf, objdump and strings on one pair of ELF files.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use whydiff_compare::recognise::Explanation;
use whydiff_compare::words::counted;
use whydiff_compare::{Evidence, Group, Kind, Node, Pair, Side};

use super::code::{Checker, push_instruction_outline};
use super::diff::{Diff, Role, hex, outline, pieces};
use super::dump;
use super::infer::Inference;
use super::shifts::{Section, Shifts, Symbol, distance, rows};

/// With more distances than this, a list of them says less than their total.
const DISTANCES_NAMED: usize = 2;

/// In the order in which they are read: the first three show the shifts that the others are checked against.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum View {
    Sections,
    Symbols,
    Relocations,
    Segments,
    Code,
    Strings,
    Dump,
    Table,
    Notes,
}

impl View {
    pub(super) fn of(name: &str) -> Option<Self> {
        let program = name.split(' ').next().filter(|_| name.ends_with("{}"))?;
        let has = |option| name.split([' ', '=']).any(|word| word == option);
        Some(match program.rsplit('-').next()? {
            "objdump" if has("--disassemble") => Self::Code,
            "strings" => Self::Strings,
            "readelf" if has("--sections") => Self::Sections,
            "readelf" if has("--symbols") => Self::Symbols,
            "readelf" if has("--relocs") => Self::Relocations,
            "readelf" if has("--program-header") => Self::Segments,
            "readelf" if has("--hex-dump") => Self::Dump,
            "readelf" if has("--notes") => Self::Notes,
            "readelf" => Self::Table,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Folder<'s, 't> {
    shifts: Cow<'s, Shifts<'t>>,
    moved: BTreeMap<i64, usize>,
    others: BTreeMap<&'static str, usize>,
    has_cause: bool,
}

/// Explains the children of `file` that are views of an ELF file.
pub(super) fn explain(inference: &mut Inference, file: &mut Node) {
    let mut views: Vec<_> =
        file.children.iter_mut().filter_map(|node| Some((View::of(&node.names.old)?, node))).collect();
    if views.is_empty() {
        return;
    }
    views.sort_by_key(|(view, _)| *view);
    let texts: Vec<String> = views.iter_mut().map(|(_, node)| std::mem::take(&mut node.diff)).collect();
    let group = inference.new_group();
    let inference = &*inference;
    let (mut folder, mut jobs) =
        (Folder::default(), views.iter_mut().zip(texts.iter().map(String::as_str)).collect::<Vec<_>>());
    // Notes come last, as a build ID follows only from a cause. The views in between do not depend on one another.
    let notes = jobs.split_off(jobs.partition_point(|((view, _), _)| *view < View::Notes));
    let between = jobs.split_off(jobs.partition_point(|((view, _), _)| *view <= View::Relocations));
    jobs.into_iter().for_each(|((view, node), text)| folder.explain(inference, group, *view, node, text));
    folder.shifts.to_mut().compact();
    let explain = |((view, node), text): (&mut (View, &mut Node), _)| {
        let mut own = Folder { shifts: Cow::Borrowed(&folder.shifts), ..Folder::default() };
        own.explain(inference, group, *view, node, text);
        (own.moved, own.others, own.has_cause)
    };
    for (moved, others, has_cause) in between.into_par_iter().with_max_len(1).map(explain).collect::<Vec<_>>() {
        moved.into_iter().for_each(|(by, count)| *folder.moved.entry(by).or_default() += count);
        others.into_iter().for_each(|(what, count)| folder.count(what, count));
        folder.has_cause |= has_cause;
    }
    notes.into_iter().for_each(|((view, node), text)| folder.explain(inference, group, *view, node, text));
    // A section that grew is what moved the addresses, whatever else changed in the file.
    let grown = views.into_iter().find(|(view, node)| *view == View::Sections && node.is_explained());
    let owner = match grown {
        Some((_, sections)) => sections,
        None => file,
    };
    owner.is_file = true;
    match folder.moved.len() {
        ..=DISTANCES_NAMED => {
            folder.moved.iter().for_each(|(by, &count)| owner.follows(format!("addresses moved by {by}"), count))
        }
        _ => owner.follows("addresses moved with their targets", folder.moved.values().sum()),
    }
    folder.others.into_iter().for_each(|(what, count)| owner.follows(what, count));
}

impl<'t> Folder<'_, 't> {
    fn explain(&mut self, inference: &Inference, group: Group, view: View, node: &mut Node, text: &'t str) {
        let mut diff = Diff::parse(text);
        for evidence in self.fold(view, &node.names.old, &mut diff) {
            let is_change = matches!(evidence.kind, Kind::Code | Kind::Content);
            node.blame(if is_change { evidence.in_group(group) } else { evidence });
            self.has_cause = true;
        }
        let is_heading = |line: &str| view == View::Code && !line.is_empty() && !line.starts_with('\t');
        inference.finish(node, text, &diff, is_heading);
    }

    fn fold(&mut self, view: View, name: &str, diff: &mut Diff<'t>) -> Vec<Evidence> {
        match view {
            View::Sections => return self.sections(diff),
            View::Symbols => return self.symbols(diff),
            View::Relocations => self.relocations(diff),
            View::Strings => return diff.explain_parts(None, "string", find_glued_noise),
            View::Segments => {
                let count = diff.fold_pairs(outline, |lines| self.is_same_segment(lines));
                self.count("segment headers", count);
            }
            View::Dump => {
                let count = dump::fold(diff, &self.shifts);
                self.count("rows of data that moved", count);
                return dump::explain(diff);
            }
            View::Notes if self.has_cause => {
                let mask = |line: &str| line.split_once("Build ID: ").map_or(line, |(before, _)| before).to_owned();
                let count = diff.fold_pairs(mask, |lines| lines.all(|line| line.contains("Build ID: ")));
                self.count("build ID", count);
            }
            View::Code => {
                let section = name.split(' ').find_map(|word| word.strip_prefix("--section=")).unwrap_or(".text");
                self.addresses(diff, Some(section));
                return diff.explain(Some(Kind::Code), "disassembly line");
            }
            View::Table | View::Notes => {}
        }
        if Side::BOTH.iter().all(|&side| diff.changed(side).any(|(_, line)| names_offset(line))) {
            let count = diff.fold_pairs(outline, |lines| self.is_same_offset(lines));
            self.count("offsets and sizes of sections", count);
        }
        self.addresses(diff, None);
        diff.explain(None, if view == View::Relocations { "relocation" } else { "line" })
    }

    fn count(&mut self, what: &'static str, count: usize) {
        *self.others.entry(what).or_default() += count;
    }

    fn addresses(&mut self, diff: &mut Diff<'t>, section: Option<&str>) {
        let checker = Checker::new(&self.shifts, section);
        let folded = diff.realign(push_instruction_outline, |lines| checker.moved(lines));
        folded.into_iter().for_each(|by| *self.moved.entry(by).or_default() += 1);
    }

    fn sections(&mut self, diff: &mut Diff<'t>) -> Vec<Evidence> {
        let rows = rows(diff, Section::parse, |section| section.name);
        *self.shifts.to_mut() =
            Shifts::new(rows.iter().map(|row| row.as_ref().map(|(_, section)| section.clone())).collect());
        let is_resized = |pair: &&Pair<Section<'_>>| pair.old.size != pair.new.size;
        let mut resized: Vec<_> = self.shifts.sections.iter().filter(is_resized).collect();
        let is_code = |pair: &Pair<Section<'_>>| pair.old.flags.contains('X');
        resized.sort_by_key(|pair| (!is_code(pair), std::cmp::Reverse(pair.old.size.abs_diff(pair.new.size))));
        let kind = if resized.iter().any(|pair| is_code(pair)) { Kind::Code } else { Kind::Content };
        let mut found: Vec<_> =
            resized.iter().map(|pair| growth(kind, pair.old.name, pair.as_ref().map(|s| s.size))).collect();
        if found.is_empty() {
            // With nothing grown, a section that moved has no cause but itself, and shows no shift.
            *self.shifts.to_mut() =
                Shifts::new(self.shifts.sections.iter().filter(|pair| pair.is_same()).cloned().collect());
            return diff.explain(Some(kind), "section header");
        }
        let mut told = Vec::new();
        for Pair { old, new } in
            rows.into_iter().filter(|row| row.old.0 != row.new.0 && row.old.1.rest == row.new.1.rest)
        {
            [old.0, new.0].into_iter().for_each(|at| diff.fold(at));
            match old.1.size == new.1.size {
                true => self.count("section headers", 1),
                false => told.push(Pair::new(old.0, new.0)),
            }
        }
        diff.fold_pairs(outline, |lines| self.is_same_offset(lines));
        found.extend(diff.explain(Some(kind), "section header"));
        told.into_iter().for_each(|row| unfold(diff, row));
        found
    }

    fn symbols(&mut self, diff: &mut Diff<'t>) -> Vec<Evidence> {
        let (mut found, mut told) = (Vec::new(), Vec::new());
        for row in rows(diff, Symbol::parse, |symbol| symbol.identity.clone()) {
            let (positions, symbols) = (row.as_ref().map(|row| row.0), row.as_ref().map(|row| &row.1));
            let (values, sizes) = (symbols.map(|symbol| symbol.value), symbols.map(|symbol| symbol.size));
            let is_thread_local = symbols.old.identity.first() == Some(&"TLS");
            let fits =
                !is_thread_local && self.shifts.to_mut().learn(values, if sizes.is_same() { sizes.old } else { 1 });
            if positions.is_same() || !(fits || values.is_same()) {
                continue;
            }
            Side::BOTH.into_iter().for_each(|side| diff.fold(positions[side]));
            if sizes.is_same() {
                self.count("symbols", 1);
            } else {
                let kind = if symbols.old.identity.first() == Some(&"FUNC") { Kind::Code } else { Kind::Content };
                found.push(growth(kind, symbols.old.identity.get(4).unwrap_or(&"a symbol"), sizes));
                told.push(positions);
            }
        }
        found.extend(diff.explain(Some(Kind::Content), "symbol"));
        told.into_iter().for_each(|row| unfold(diff, row));
        found
    }

    /// Rows are matched by where they lead, as diff(1) pairs a moved row with whichever one had its address before.
    fn relocations(&mut self, diff: &mut Diff<'t>) {
        let parse = |(at, line): (usize, &'t str)| {
            let (place, rest) = line.split_once(' ')?;
            Some((hex(place).filter(|_| place.len() >= 8)?, (at, rest)))
        };
        let new: HashMap<u64, (usize, &str)> = diff.side(Side::New).filter_map(parse).collect();
        let mut matches = Vec::new();
        for (place, (at, rest)) in diff.side(Side::Old).filter_map(parse) {
            // Where no symbol shows the shift, the row itself may show that it moved with its section's end.
            let shift = self.shifts.at(place).or(self.shifts.bounds(place).map(|[_, end]| end)).unwrap_or(0);
            let is_same = |other: &str| {
                let words = Pair::new(rest, other).map(|rest| rest.split_whitespace().collect::<Vec<_>>());
                let is_mapped = |old: &str, new: &str| {
                    Pair::new(old, new).map(hex).transpose().is_some_and(|at| self.shifts.maps(at))
                };
                let agree =
                    |(column, (old, new)): (usize, (&&str, &&str))| old == new || (column == 2 && is_mapped(old, new));
                words.old.len() == words.new.len() && words.old.iter().zip(&words.new).enumerate().all(agree)
            };
            let target = place.wrapping_add_signed(shift);
            matches.extend(
                new.get(&target)
                    .filter(|(_, other)| is_same(other))
                    .map(|&(partner, _)| (at, partner, Pair::new(place, target))),
            );
        }
        for (at, partner, places) in matches.into_iter().filter(|(at, partner, _)| at != partner) {
            if Pair::new(at, partner).any(|&at| diff.lines[at].role != Role::Context) {
                self.shifts.to_mut().learn(places, 1);
            }
            [at, partner].into_iter().for_each(|at| diff.fold(at));
            self.count("relocations", 1);
        }
        self.shifts.to_mut().compact();
    }

    /// Whether a segment starts and ends with the same sections on both sides.
    fn is_same_segment(&self, lines: Pair<&str>) -> bool {
        let words = lines.map(|line| line.split_whitespace().collect::<Vec<_>>());
        let number = |column: usize| words.as_ref().map(|words| hex(words.get(column)?)).transpose();
        let [Some(offset), Some(address), Some(physical), Some(stored), Some(size)] = [1, 2, 3, 4, 5].map(number)
        else {
            return false;
        };
        let end = |start: Pair<u64>, size| start.zip(size).map(|(start, size): (u64, u64)| start.wrapping_add(size));
        words.old[6..] == words.new[6..]
            && [offset, address, physical, end(offset, stored), end(address, size)]
                .into_iter()
                .all(|at| self.shifts.is_edge(at))
    }

    /// Whether the lines differ only in where a section or the table of sections lies, or in a section's size.
    fn is_same_offset(&self, lines: Pair<&str>) -> bool {
        let sections = &self.shifts.sections;
        let is_table = lines.old.contains("section headers");
        let is_decimal = lines.old.contains("(bytes");
        let is_size = is_decimal && !is_table;
        let mut differing = pieces(lines.old).zip(pieces(lines.new)).filter(|(old, new)| old.trim() != new.trim());
        let follows = |(old, new)| {
            let parse = |word: &str| if is_decimal { word.parse().ok() } else { hex(word) };
            Pair::new(old, new).map(parse).transpose().is_some_and(|values| match () {
                // The table comes after the last section, aligned to a word.
                _ if is_table => sections.iter().any(|pair| {
                    let ends = pair.as_ref().map(|section| section.offset + section.size);
                    !ends.is_same() && distance(ends).abs_diff(distance(values)) < 8 && values.old >= ends.old
                }),
                _ if is_size => sections.iter().any(|pair| pair.as_ref().map(|section| section.size) == values),
                _ => self.shifts.is_edge(values),
            })
        };
        names_offset(lines.old) && differing.all(follows)
    }
}

fn names_offset(line: &str) -> bool {
    line.contains("section headers")
        || line.contains("(bytes")
        || line.contains("contains") && line.to_ascii_lowercase().contains("offset")
}

/// Shows a row again that was kept out of a count because it has a statement of its own.
fn unfold(diff: &mut Diff<'_>, row: Pair<usize>) {
    Side::BOTH.into_iter().for_each(|side| diff.lines[row[side]].role = Role::Changed(side));
}

fn growth(kind: Kind, name: &str, sizes: Pair<u64>) -> Evidence {
    let verb = if sizes.new > sizes.old { "grew" } else { "shrank" };
    let noun = if name.starts_with('.') { "section" } else { "symbol" };
    let by = counted(sizes.old.abs_diff(sizes.new) as usize, "byte");
    Evidence::plain(kind, format!("{noun} {name} {verb} by {by}")).in_group(Group::File)
}

/// strings(1) runs strings together where no zero ends them, so a path may start in the middle of a word.
fn find_glued_noise(run: &mut Pair<Vec<&str>>) {
    const STARTS_TRIED: usize = 16;
    for (old, new) in run.old.iter_mut().zip(&mut run.new) {
        let shared = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
        let starts = old.match_indices('/').map(|(at, _)| at).take_while(|&at| at < shared).take(STARTS_TRIED);
        let mut tails = starts.map(|at| Pair::new(&old[at..], &new[at..]));
        if let Some(tails) = tails.find(|tails| Explanation::of_strings(tails.map(str::as_bytes)).is_complete()) {
            (*old, *new) = (tails.old, tails.new);
        }
    }
}
