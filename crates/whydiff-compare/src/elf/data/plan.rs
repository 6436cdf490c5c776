//! Dividing two data sections into what corresponds, what changed, and padding.

use std::ops::Range;

use whydiff_formats::elf::abi;

use super::anchors::{is_unmoved, pair_atoms, segments};
use super::discover::{describes_functions, holds_slots};
use super::region::Region;
use crate::align::{Hunk, Matching, diff_bytes, equal_runs, in_order};
use crate::elf::map::{AddressMap, Piece, Vote};
use crate::{Pair, Side};

/// Places on each side. One side may be empty.
pub(super) type Span = Pair<Range<u64>>;

/// Every byte of both sections is in a piece, a change or a module, or is a zero that alignment explains.
#[derive(Default)]
pub(super) struct Plan {
    /// To be checked byte by byte.
    pub(super) pieces: Vec<Piece>,
    pub(super) changes: Vec<Span>,
    pub(super) modules: Vec<Span>,
    /// The starts of paired things whose first bytes changed.
    pub(super) pins: Vec<Pair<u64>>,
    /// The things that left their order, by who decides that order.
    pub(super) moved_objects: Vec<Pair<u64>>,
    pub(super) moved_strings: usize,
    pub(super) moved_entries: usize,
    pub(super) paddings: usize,
}

impl Plan {
    pub(super) fn new(regions: Pair<&Region<'_>>, votes: &[Vote]) -> Self {
        let mut planner = Planner { regions, plan: Self::default() };
        if is_unmoved(regions, votes) {
            planner.plan.pieces.push(Piece::over(regions.map(|region| region.section.places())));
            return planner.plan;
        }
        let matching = pair_atoms(regions, votes);
        for (head, rest) in segments(regions, &matching) {
            let successors_are_paired = matching.partner(Side::Old, rest.old.end) == Some(rest.new.end)
                && regions.old.content(rest.old.end) == regions.new.content(rest.new.end);
            let rest = regions.zip(rest).map(|(region, atoms)| region.places(atoms));
            match head {
                Some(head) => planner.segment(head, rest, successors_are_paired),
                None => planner.replaced(rest),
            }
        }
        planner.note_order(&matching);
        Piece::join(&mut planner.plan.pieces);
        planner.plan
    }

    pub(super) fn add_to(&self, map: &mut AddressMap) {
        map.add(self.pieces.iter().copied());
        map.pin(self.pins.iter().copied());
    }
}

struct Planner<'p> {
    regions: Pair<&'p Region<'p>>,
    plan: Plan,
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Moves each insertion or removal of whole words back to the start of a word, where the bytes allow both readings.
fn slide_to_words(hunks: &mut [Hunk], bytes: Pair<&[u8]>, start: u64, word: usize) {
    let mut floor = 0;
    for hunk in hunks {
        let side = if hunk.old.is_empty() { Side::New } else { Side::Old };
        let (own, back) = (hunk[side].clone(), (start as usize + hunk.old.start) % word);
        if hunk[side.other()].is_empty()
            && own.len().is_multiple_of(word)
            && back <= hunk.old.start - floor
            && bytes[side][own.start - back..own.start] == bytes[side][own.end - back..own.end]
        {
            *hunk = hunk.clone().map(|range| range.start - back..range.end - back);
        }
        floor = hunk.old.end;
    }
}

impl Planner<'_> {
    fn trimmed(&self, span: &Span) -> Pair<&[u8]> {
        Pair::from_fn(|side| self.regions[side].trimmed(span[side].clone()))
    }

    /// Whether each atom is an entry of its own, and never a part of the one before.
    fn holds_entries(&self) -> bool {
        holds_slots(self.regions.old.section) || describes_functions(self.regions.old.section)
    }

    fn align(&self) -> u64 {
        // mold aligns within a pool of strings and does not say so.
        let least = if self.regions.all(|region| region.section.has(abi::SHF_STRINGS)) { 16 } else { 1 };
        self.regions.old.section.align.max(self.regions.new.section.align).max(least)
    }

    fn segment(&mut self, head: Pair<usize>, rest: Span, successors_are_paired: bool) {
        let first = self.regions.zip(head).map(|(region, atom)| region.places(atom..atom + 1));
        let whole = first.clone().zip(rest.clone()).map(|(first, rest)| first.start..rest.end);
        let starts = first.as_ref().map(|first| first.start);
        let modules = self.regions.zip(head).map(|(region, atom)| region.module(atom)).transpose();
        let is_open_ended = self.regions.zip(head).all(|(region, atom)| region.is_string(*atom));
        if self.trimmed(&whole).is_same() {
            self.plan.pieces.push(Piece::over(whole.clone()));
            self.zeros_at_end(
                &whole,
                Piece::over(whole.clone()).length,
                successors_are_paired && !is_open_ended && !describes_functions(self.regions.old.section),
            );
        } else if let Some(modules) = modules.filter(|_| !self.trimmed(&first).is_same()) {
            self.plan.pins.push(starts);
            let after = modules.clone().zip(first).map(|(module, first)| module.end..first.end.max(module.end));
            self.plan.modules.push(modules);
            self.edited(after);
            self.replaced(rest);
        } else if self.trimmed(&first).is_same() || is_open_ended || self.holds_entries() {
            self.plan.pins.extend((!self.trimmed(&first).is_same()).then_some(starts));
            self.edited(first);
            self.replaced(rest);
        } else {
            self.plan.pins.push(starts);
            self.edited(whole);
        }
    }

    /// Things with no partner, at corresponding positions.
    fn replaced(&mut self, span: Span) {
        let is_string = |side: Side| self.regions[side].binary.string_at(span[side].start).is_some();
        if span.all(|range| !range.is_empty()) && !self.holds_entries() && !Side::BOTH.into_iter().all(is_string) {
            return self.edited(span);
        }
        for side in Side::BOTH.into_iter().filter(|&side| !span[side].is_empty()) {
            self.plan
                .changes
                .push(Pair::from_fn(|own| span[own].start..if own == side { span[own].end } else { span[own].start }));
        }
    }

    /// A number that looks like an address keeps its bytes and not its key, and a pointer the other way round.
    fn is_nearly_unchanged(&self, span: &Span, keyed: Pair<&[u8]>) -> bool {
        let stored = Pair::from_fn(|side| self.regions[side].section.bytes(span[side].clone()));
        let differs = |at: &usize| keyed.old[*at] != keyed.new[*at] && stored.old.get(*at) != stored.new.get(*at);
        !stored.any(|stored| stored.is_empty())
            && self.regions.old.binary.image.position_dependent
            && (0..keyed.old.len()).filter(differs).count() <= keyed.old.len() / 64
    }

    /// One thing in two versions.
    fn edited(&mut self, span: Span) {
        let starts = span.as_ref().map(|range| range.start);
        let whole = Pair::from_fn(|side| self.regions[side].keyed(span[side].clone()));
        let is_in_place = span.as_ref().map(length).is_same() && whole.map(<[u8]>::len).is_same();
        if is_in_place && self.is_nearly_unchanged(&span, whole) {
            return self.plan.pieces.push(Piece::over(span));
        }
        let bytes = if is_in_place { whole } else { self.trimmed(&span) };
        let (mut hunks, lengths) = (diff_bytes(bytes), bytes.map(<[u8]>::len));
        slide_to_words(&mut hunks, bytes, starts.old, self.regions.old.binary.elf.word_size());
        let placed = |hunk: Pair<Range<usize>>| {
            hunk.zip(starts).map(|(range, start)| start + range.start as u64..start + range.end as u64)
        };
        self.plan.pieces.extend(equal_runs(&hunks, lengths).map(|run| Piece::over(placed(run))));
        for hunk in hunks {
            if hunk.old.len() == hunk.new.len() {
                self.plan.pieces.push(Piece::over(placed(hunk)));
            } else {
                self.plan.changes.push(placed(hunk));
            }
        }
        let zeros = span.zip(lengths).map(|(range, length)| range.start + length as u64..range.end);
        let shared = Piece::over(zeros.clone());
        self.plan.pieces.push(shared);
        self.zeros_at_end(&zeros, shared.length, false);
    }

    /// What is past the first `shared` bytes of `span` is zeros on one side: padding, or a change.
    fn zeros_at_end(&mut self, span: &Span, shared: u64, must_realign: bool) {
        let extra = span.clone().map(|range| range.start + shared..range.end);
        let size = length(&extra.old).max(length(&extra.new));
        if size == 0 {
            return;
        }
        // Padding is shorter than the alignment that it serves. If the same thing comes next, or the section's end,
        // that is aligned on both sides.
        let aligned_to = span.as_ref().map(|range| 1_u64 << range.end.trailing_zeros().min(32));
        let ends_both_sections =
            self.regions.zip(span.as_ref()).all(|(region, range)| range.end == region.section.places().end);
        let is_aligned_alike = self.regions.map(|region| region.section.align).is_same();
        let served = if must_realign || (ends_both_sections && is_aligned_alike) {
            aligned_to.old.min(aligned_to.new)
        } else {
            u64::MAX
        };
        if size < served.min(self.align()) {
            self.plan.paddings += 1;
        } else {
            self.plan.changes.push(extra);
        }
    }

    fn note_order(&mut self, matching: &Matching) {
        let old = self.regions.old;
        let is_table = self.holds_entries();
        let (mut strings, mut entries, mut objects) = (Vec::new(), Vec::new(), Vec::new());
        if matching.pairs().is_sorted_by_key(|atoms| atoms.new) {
            return;
        }
        for atoms in matching.pairs() {
            match atoms.old {
                atom if is_table || old.is_jump_table(atom) => entries.push(atoms.new),
                atom if old.is_string(atom) => strings.push(atoms.new),
                _ => objects.push(atoms),
            }
        }
        self.plan.moved_strings = crate::align::count_moved(strings);
        self.plan.moved_entries = crate::align::count_moved(entries);
        let kept = in_order(&objects.iter().map(|atoms| atoms.new).collect::<Vec<_>>());
        let moved = objects.into_iter().zip(kept).filter(|(_, kept)| !kept);
        self.plan.moved_objects =
            moved.map(|(atoms, _)| self.regions.zip(atoms).map(|(region, atom)| region.start(atom))).collect();
    }
}
