//! Showing changed data as strings, pointers and bytes, and naming its causes.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use whydiff_formats::elf::{Section, abi};
use whydiff_formats::text::{printable, write_hex_row};

use super::lone_strings::explain_strings;
use super::plan::Span;
use crate::align::{self, slices};
use crate::elf::Files;
use crate::elf::code::CodeChanges;
use crate::elf::links::LinkKind;
use crate::opaque::{is_text, text_length};
use crate::unified::{self, Lines};
use crate::{Evidence, Kind, Node, Pair, Side};

/// Shorter text is a string only where something points at it.
const SHORTEST_STRING: usize = 4;
const CASES_PER_LINE: usize = 8;

/// Strings, each with the kind of cause that it is unless it is recorded noise.
pub(super) type Strings<'d> = Pair<Vec<(&'d [u8], Kind)>>;

pub(super) struct Describer<'d> {
    pub(super) files: &'d Files<'d>,
    pub(super) sections: Pair<Option<&'d Section<'d>>>,
    pub(super) code: &'d CodeChanges,
}

/// One line of data.
#[derive(PartialEq, Eq, Hash)]
enum Item<'d> {
    Text(&'d [u8]),
    Pointer(String),
    Bytes(&'d [u8]),
    Zeros(u64),
}

impl<'d> Describer<'d> {
    fn bytes(&self, side: Side, places: Range<u64>) -> &'d [u8] {
        self.sections[side].map_or(&[], |section| section.bytes(places))
    }

    /// Grows each change to the strings and pointers that it is in, and joins those that then meet.
    pub(super) fn widen(&self, changes: Vec<Span>) -> Vec<Span> {
        let mut widened: Vec<Span> = changes.into_iter().map(|change| self.widen_one(change)).collect();
        widened.sort_by_key(|change| (change.old.start, change.new.start));
        widened.dedup_by(|next, last| {
            let meets =
                Side::BOTH.iter().all(|&side| next[side].start <= last[side].end && last[side].start <= next[side].end);
            for side in Side::BOTH.into_iter().filter(|_| meets) {
                last[side] = last[side].start.min(next[side].start)..last[side].end.max(next[side].end);
            }
            meets
        });
        widened
    }

    fn widen_one(&self, change: Span) -> Span {
        let Some(sections) = self.sections.transpose() else { return change };
        let room = Pair::from_fn(|side| {
            let (binary, section, Range { start, end }) =
                (self.files.binaries[side], sections[side], change[side].clone());
            let (first, last) =
                (binary.atom_at(section, start), binary.atom_at(section, end.saturating_sub(1).max(start)));
            // Between two atoms, a change may be the end of the first.
            let first = if start == end && start == first.start && start > section.place {
                binary.atom_at(section, start - 1)
            } else {
                first
            };
            (first.start.min(start)..start, end..last.end.max(end))
        });
        let run = |side: Side, test: &dyn Fn(u8) -> bool| {
            let before = self.bytes(side, room[side].0.clone()).iter().rev().take_while(|&&byte| test(byte)).count();
            (
                before as u64,
                self.bytes(side, room[side].1.clone()).iter().take_while(|&&byte| test(byte)).count() as u64,
            )
        };
        let is_textual = Side::BOTH.iter().all(|&side| {
            self.bytes(side, change[side].clone()).iter().all(|&byte| is_text(byte) || byte == 0 || byte >= 0x80)
                && self.files.binaries[side].links_in(change[side].clone()).is_empty()
        });
        let text = Pair::from_fn(|side| run(side, &is_text));
        let (mut before, mut after) = (text.old.0.min(text.new.0), text.old.1.min(text.new.1));
        if !is_textual || before + after + change.as_ref().map(|range| range.end - range.start).new < 2 {
            let is_replaced = change.all(|range| !range.is_empty());
            let links = self.files.binaries.old.links_in(change.old.start & !7..change.old.end);
            let unit = if links.iter().any(|link| link.width == 8) { 8 } else { 4 };
            let most = |reach: u64, room: Pair<u64>| if is_replaced { reach.min(room.old).min(room.new) } else { 0 };
            before = most(change.old.start % unit, room.as_ref().map(|room| room.0.end - room.0.start));
            after = most(change.old.end.wrapping_neg() % unit, room.as_ref().map(|room| room.1.end - room.1.start));
        }
        change.map(|range| range.start - before..range.end + after)
    }

    fn items(&self, side: Side, places: Range<u64>) -> Vec<Item<'d>> {
        let binary = self.files.binaries[side];
        let (mut items, mut next) = (Vec::new(), places.start);
        let links = binary.links_in(places.clone());
        for run in links
            .chunk_by(|a, b| a.kind == LinkKind::Case && b.kind == LinkKind::Case)
            .flat_map(|run| run.chunks(CASES_PER_LINE))
        {
            self.plain_items(side, next..run[0].place.max(next), &mut items);
            let owner = run[0]
                .target_place()
                .and_then(|target| binary.function_at(target))
                .filter(|_| run[0].kind == LinkKind::Case);
            let mut line =
                owner.map_or("-> ".into(), |owner| format!("cases of {}: ", self.files.namer.function(side, owner)));
            line += &run.iter().map(|link| self.files.namer.link(side, link, owner)).collect::<Vec<_>>().join(" ");
            items.push(Item::Pointer(line));
            let last = &run[run.len() - 1];
            // The word under a relocation is usually zero, and then not worth a line.
            let word = last.place..(last.place + binary.elf.word_size() as u64).min(places.end);
            let is_blank = last.width == 0 && self.bytes(side, word.clone()).iter().all(|&byte| byte == 0);
            next = next.max(if is_blank { word.end } else { last.end() });
        }
        self.plain_items(side, next.min(places.end)..places.end, &mut items);
        items
    }

    fn plain_items(&self, side: Side, places: Range<u64>, items: &mut Vec<Item<'d>>) {
        let binary = self.files.binaries[side];
        let (bytes, mut offset, mut pending) = (self.bytes(side, places.clone()), 0, 0);
        let flush = |bytes: &'d [u8], items: &mut Vec<Item<'d>>| match bytes {
            [] => {}
            _ if bytes.len() > 16 && bytes.iter().all(|&byte| byte == 0) => items.push(Item::Zeros(bytes.len() as u64)),
            _ => items.extend(bytes.chunks(16).map(Item::Bytes)),
        };
        while offset < bytes.len() {
            let (rest, place) = (&bytes[offset..], places.start + offset as u64);
            let known = binary.is_cut(place).then(|| binary.string_at(place)).flatten().filter(|text| !text.is_empty());
            let length = known.map_or_else(|| text_length(rest), |text| text.len().min(rest.len()));
            let is_ended = rest.get(length).is_none_or(|&byte| byte == 0);
            if known.is_some() || (length >= SHORTEST_STRING && is_ended) {
                flush(&bytes[pending..offset], items);
                items.extend(rest[..length].lines_with_terminator().map(Item::Text));
                // The zeros after a string are its end and its padding.
                offset += length + rest[length..].iter().take(64).take_while(|&&byte| byte == 0).count();
                pending = offset;
            } else {
                offset += length.max(1);
            }
        }
        flush(&bytes[pending..], items);
        let unstored = places.end - places.start - bytes.len() as u64;
        items.extend((unstored > 0).then_some(Item::Zeros(unstored)));
    }

    /// Writes `changes`, which are widened, into `node`. With `blame` they are causes too, but for the strings
    /// on one side only, which are returned.
    pub(super) fn describe(&self, changes: &[Span], blame: bool, node: &mut Node) -> Strings<'d> {
        let mut lone_strings = Strings::default();
        for change in changes {
            let mut items = Pair::from_fn(|side| self.items(side, change[side].clone()));
            if items.is_same() {
                // They differ in something that the items leave out, such as padding.
                items =
                    Pair::from_fn(|side| self.bytes(side, change[side].clone()).chunks(16).map(Item::Bytes).collect());
            }
            let items = items.as_ref().map(Vec::as_slice);
            let mut hunks = align::diff(items);
            if hunks.is_empty() {
                hunks.push(items.map(|items| 0..items.len()));
            }
            let side = if change.new.is_empty() { Side::Old } else { Side::New };
            let location = self.files.namer.location(side, change[side].start);
            node.diff += &unified::render(&hunks, items.map(<[_]>::len), 1, &mut Page { items, location });
            if !blame {
                continue;
            }
            let kind = self.kind(change);
            let object = self.files.namer.object(side, change[side].start).map(|(name, _)| name);
            let mut blame = |evidence: Evidence| node.blame(Evidence { within: object.clone(), ..evidence });
            let text = |item: &Item<'d>| if let Item::Text(text) = item { Some(*text) } else { None };
            let mut is_other = false;
            for hunk in &hunks {
                match slices(items, hunk).map(|items| items.iter().map(text).collect::<Option<Vec<_>>>()).transpose() {
                    Some(strings) if strings.all(|strings| !strings.is_empty()) => {
                        explain_strings(strings.as_ref().map(Vec::as_slice), kind).for_each(&mut blame);
                    }
                    Some(strings) if strings.any(|strings| !strings.is_empty()) => {
                        Side::BOTH
                            .into_iter()
                            .for_each(|side| lone_strings[side].extend(strings[side].iter().map(|text| (*text, kind))));
                    }
                    _ => is_other = true,
                }
            }
            if is_other {
                blame(self.evidence(kind, change, object.is_some()));
            }
        }
        lone_strings
    }

    /// Constants and new variables that changed code uses are a part of that change.
    fn kind(&self, change: &Span) -> Kind {
        let is_used_by_changed_code = |side: Side| {
            let (binary, range) = (self.files.binaries[side], &change[side]);
            self.sections[side].filter(|_| !range.is_empty()).is_some_and(|section| {
                let is_resized = change.any(Range::is_empty);
                let first = binary.atom_at(section, range.start).start;
                let cuts = binary.cuts[binary.cuts_before(first)..].iter();
                (is_resized || !section.has(abi::SHF_WRITE))
                    && cuts.take_while(|&&cut| cut < range.end).any(|cut| self.code.targets[side].contains(cut))
            })
        };
        match self.sections.old.or(self.sections.new).map(|section| section.name) {
            Some(b".comment") => Kind::Environment,
            _ if self.code.has_cause && Side::BOTH.into_iter().any(is_used_by_changed_code) => Kind::Code,
            _ => Kind::Content,
        }
    }

    fn evidence(&self, kind: Kind, change: &Span, is_named: bool) -> Evidence {
        let verb = match change.as_ref().map(Range::is_empty) {
            Pair { old: true, .. } => "added",
            Pair { new: true, .. } => "removed",
            _ => "changed",
        };
        let section = self.sections.old.or(self.sections.new).map(Section::label).unwrap_or_default();
        let size = (change.old.end - change.old.start).max(change.new.end - change.new.start);
        let predicate = if is_named { format!("of data {verb}") } else { format!("{verb} in {section}") };
        Evidence::counted(kind, size as usize, "byte", predicate)
    }
}

struct Page<'p> {
    items: Pair<&'p [Item<'p>]>,
    location: String,
}

impl Lines for Page<'_> {
    fn write(&mut self, side: Side, line: usize, out: &mut String) {
        match &self.items[side][line] {
            Item::Text(text) => _ = write!(out, " \"{}\"", printable(text)),
            Item::Pointer(line) => _ = write!(out, " {line}"),
            Item::Bytes(row) => write_hex_row(row, out),
            Item::Zeros(count) => _ = write!(out, " {count} zero bytes"),
        }
    }

    fn heading(&mut self, _: Pair<usize>, out: &mut String) {
        _ = write!(out, " {}", self.location);
    }
}
