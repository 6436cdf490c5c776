//! Aligning the instructions of two functions.

use std::ops::Range;

use whydiff_disasm::{Form, Instruction, Reference, Role};
use whydiff_formats::elf::Function;

use super::body::Decoders;
use super::packed::PackedInstructions;
use crate::align::{self, Hunk, Matching, equal_runs, hunks_among, push_joined, steps};
use crate::elf::binary::Binary;
use crate::elf::judge::Judge;
use crate::elf::links::{self, Link, LinkKind};
use crate::elf::map::Piece;
use crate::finding::fingerprint;
use crate::{Pair, Side};

/// Compilers align loops and jump targets to at least this.
const LEAST_ALIGNMENT: u64 = 8;

/// Whether alignment filler and the reach of branches count as differences.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    IgnoreLayout,
    Exact,
}

/// The instructions of one function.
pub(super) struct Listing<'b> {
    pub(super) binary: &'b Binary<'b>,
    pub(super) position: usize,
    pub(super) function: &'b Function<'b>,
    pub(super) code: &'b [u8],
    pub(super) instructions: Vec<Instruction>,
    links: &'b [Link<'b>],
    /// For each instruction, the position of the first reference that is not before it. Then their number.
    first_references: Vec<u32>,
}

impl<'b> Listing<'b> {
    pub(super) fn new(
        binary: &'b Binary<'b>,
        position: usize,
        strictness: Strictness,
        decoders: &mut Decoders<'_>,
    ) -> Self {
        let mut listing =
            Self::of(binary, position, decoders.split(&binary.functions[position], binary.code(position)));
        if strictness == Strictness::IgnoreLayout {
            let mut kept = Vec::with_capacity(listing.instructions.len());
            for run in listing.instructions.chunk_by(|a, b| (a.form == Form::Padding) == (b.form == Form::Padding)) {
                kept.extend_from_slice(if listing.is_alignment(run) { &[] } else { run });
            }
            listing.instructions = kept;
        }
        listing.with_references()
    }

    fn of(binary: &'b Binary<'b>, position: usize, instructions: Vec<Instruction>) -> Self {
        let (function, code) = (&binary.functions[position], binary.code(position));
        let links = binary.links_in(function.places.clone());
        Self { binary, position, function, code, instructions, links, first_references: Vec::new() }
    }

    fn with_references(mut self) -> Self {
        let (references, mut next) = (&self.binary.bodies[self.position].references, 0);
        let first_reference = |instruction: &Instruction| {
            next += references[next..].iter().take_while(|reference| reference.offset < instruction.offset).count();
            next as u32
        };
        self.first_references =
            self.instructions.iter().map(first_reference).chain([references.len() as u32]).collect();
        self
    }

    fn is_alignment(&self, run: &[Instruction]) -> bool {
        let places = self.places_of(run[0]).start..self.places_of(run[run.len() - 1]).end;
        run[0].form == Form::Padding
            && places.end < self.function.places.end
            && places.end.is_multiple_of(LEAST_ALIGNMENT)
            && places.end - places.start < 1 << places.end.trailing_zeros().min(6)
            && links::within(self.links, places).is_empty()
    }

    fn places_of(&self, instruction: Instruction) -> Range<u64> {
        let start = self.function.places.start + u64::from(instruction.offset);
        start..start + u64::from(instruction.length)
    }

    pub(super) fn places(&self, step: usize) -> Range<u64> {
        self.places_of(self.instructions[step])
    }

    pub(super) fn bytes(&self, step: usize) -> &'b [u8] {
        &self.code[self.instructions[step].range()]
    }

    /// The instruction that starts at `place`.
    pub(super) fn step_at(&self, place: u64) -> Option<usize> {
        let offset = place.checked_sub(self.function.places.start)?;
        self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset.into()).ok()
    }

    #[inline]
    pub(super) fn is_plain(&self, step: usize) -> bool {
        self.first_references[step] == self.first_references[step + 1]
            && (self.links.is_empty() || self.links(step).is_empty())
    }

    pub(super) fn references(&self, step: usize) -> &'b [Reference] {
        let (all, span) = (&self.binary.bodies[self.position].references, self.instructions[step].range());
        let from = &all[self.first_references[step] as usize..];
        &from[..from.iter().take_while(|reference| (reference.offset as usize) < span.end).count()]
    }

    pub(super) fn links(&self, step: usize) -> &'b [Link<'b>] {
        links::within(self.links, self.places(step))
    }

    /// For each instruction, all of it that the layout has no say in.
    fn operations(&self, strictness: Strictness, decoders: &mut Decoders<'_>) -> Vec<Operation> {
        let blanked = &self.binary.bodies[self.position].blanked;
        let decoder = self.function.arch.map(|arch| &*decoders.get(arch));
        let operation = |(step, &instruction): (usize, &Instruction)| match (instruction.form, decoder) {
            (Form::Branch(branch), _)
                if strictness == Strictness::IgnoreLayout && !self.references(step).is_empty() =>
            {
                Operation::branch(branch)
            }
            (_, Some(decoder)) => Operation::bits(instruction.length, decoder.bits(blanked, instruction)),
            (_, None) => {
                let bits = blanked[instruction.range()].iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                Operation::bits(instruction.length, bits)
            }
        };
        self.instructions.iter().enumerate().map(operation).collect()
    }

    /// For each instruction, a hash of what it refers to outside the function.
    fn target_keys(&self, function_key: &impl Fn(usize) -> u64) -> Vec<u64> {
        let mut keys = vec![0; self.instructions.len()];
        // References and links come in order, so each search starts where the last ended.
        let mut after = 0;
        let mut add = |place: u64, key: u64| {
            let is_before = |instruction: &&Instruction| self.places_of(**instruction).start <= place;
            after = if self.instructions[..after].last().is_none_or(|last| is_before(&last)) { after } else { 0 };
            after += self.instructions[after..].iter().take_while(is_before).count();
            if let Some(own) = keys.get_mut(after.wrapping_sub(1)) {
                *own = fingerprint((*own, key));
            }
        };
        for reference in &*self.binary.bodies[self.position].references {
            if matches!(reference.role, Role::Call | Role::Jump | Role::Address)
                && !self.function.places.contains(&reference.target)
            {
                add(
                    self.function.places.start + u64::from(reference.offset),
                    self.binary.key(reference.target, function_key),
                );
            }
        }
        self.links.iter().for_each(|link| add(link.place, self.binary.link_key(link, function_key)));
        keys
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Operation([u64; 2]);

impl Operation {
    /// No instruction has more than 15 bytes, which leaves one for its length.
    fn bits(length: u8, bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64 | u64::from(length) << 56])
    }

    fn branch(branch: u32) -> Self {
        Self::bits(0, branch.into())
    }
}

/// Two functions side by side. Outside the hunks the instructions are equal but for the addresses in them.
pub(super) struct Aligned<'b> {
    pub(super) listings: Pair<Listing<'b>>,
    pub(super) hunks: Vec<Hunk>,
}

/// An [`Aligned`] that is put aside. A browser has hundreds of thousands.
pub(super) struct Shelved {
    pub(super) functions: Pair<usize>,
    instructions: Pair<PackedInstructions>,
    hunks: Box<[Pair<Range<u32>>]>,
}

impl Shelved {
    pub(super) fn new(aligned: &Aligned<'_>) -> Self {
        let listings = aligned.listings.as_ref();
        let narrow = |hunk: &Hunk| hunk.as_ref().map(|steps| steps.start as u32..steps.end as u32);
        Self {
            functions: listings.map(|listing| listing.position),
            instructions: listings.map(|listing| PackedInstructions::new(&listing.instructions)),
            hunks: aligned.hunks.iter().map(narrow).collect(),
        }
    }

    pub(super) fn hunks(&self) -> Vec<Hunk> {
        self.hunks.iter().map(|hunk| hunk.as_ref().map(|steps| steps.start as usize..steps.end as usize)).collect()
    }

    pub(super) fn aligned<'b>(&self, binaries: Pair<&'b Binary<'b>>) -> Aligned<'b> {
        let listing = |side| Listing::of(binaries[side], self.functions[side], self.instructions[side].unpack());
        Aligned { listings: Pair::from_fn(listing).map(Listing::with_references), hunks: self.hunks() }
    }
}

/// A key for a function that it shares with its partner.
pub(in crate::elf) fn function_key(functions: &Matching, side: Side) -> impl Fn(usize) -> u64 {
    move |function| match (side, functions.partner(side, function)) {
        (Side::Old, Some(_)) => function as u64 + 1,
        (Side::New, Some(old)) => old as u64 + 1,
        (_, None) => fingerprint((side, function)),
    }
}

impl<'b> Aligned<'b> {
    pub(super) fn new(
        binaries: Pair<&'b Binary<'b>>,
        functions: &Matching,
        pair: Pair<usize>,
        strictness: Strictness,
        decoders: &mut Pair<Decoders<'_>>,
    ) -> Self {
        let listings = Pair::from_fn(|side| Listing::new(binaries[side], pair[side], strictness, &mut decoders[side]));
        let operations = Pair::from_fn(|side| listings[side].operations(strictness, &mut decoders[side]));
        let operations = operations.as_ref().map(Vec::as_slice);
        let tokens = Pair::from_fn(|side| {
            let keys = listings[side].target_keys(&function_key(functions, side));
            operations[side].iter().copied().zip(keys).collect::<Vec<_>>()
        });
        // The targets steer the alignment, but an instruction whose string or callee changed may yet be the same.
        let is_alike = |steps: Pair<usize>| {
            operations.old[steps.old] == operations.new[steps.new] || {
                let is_number = |side: Side| {
                    listings[side].references(steps[side]).iter().all(|found| found.role == Role::Possible)
                };
                let is_whole = listings.old.function.arch != Some(whydiff_disasm::Arch::Ia64);
                is_whole
                    && Pair::from_fn(|side| listings[side].bytes(steps[side])).is_same()
                    && Side::BOTH.into_iter().all(is_number)
            }
        };
        let mut hunks = Vec::new();
        for hunk in align::diff(tokens.as_ref().map(Vec::as_slice)) {
            if hunk.old.len() == hunk.new.len() {
                hunks_among(steps(&hunk), |steps| !is_alike(steps), &mut hunks);
            } else {
                hunks.push(hunk);
            }
        }
        Self { listings, hunks }
    }

    fn lengths(&self) -> Pair<usize> {
        self.listings.as_ref().map(|listing| listing.instructions.len())
    }

    /// The instructions that are side by side.
    pub(super) fn matched(&self) -> impl Iterator<Item = Pair<usize>> {
        equal_runs(&self.hunks, self.lengths()).flat_map(|run| steps(&run))
    }

    pub(super) fn pieces(&self) -> Vec<Piece> {
        let piece = |steps: Pair<usize>| Piece::over(Pair::from_fn(|side| self.listings[side].places(steps[side])));
        let mut pieces = Vec::with_capacity(self.hunks.len() + 1);
        for piece in self.matched().map(piece) {
            if !pieces.last_mut().is_some_and(|last: &mut Piece| last.absorb(piece)) {
                pieces.push(piece);
            }
        }
        pieces
    }

    /// Visits the targets of the references that are side by side.
    pub(super) fn for_each_targets(&self, mut visit: impl FnMut(Pair<u64>)) {
        for steps in self.matched().filter(|&steps| !self.is_plain(steps)) {
            let references = Pair::from_fn(|side| self.listings[side].references(steps[side]));
            let links = Pair::from_fn(|side| self.listings[side].links(steps[side]));
            super::paired_targets(references, links).for_each(&mut visit);
        }
    }

    /// A quick test that most instructions pass: neither holds an address.
    #[inline]
    fn is_plain(&self, steps: Pair<usize>) -> bool {
        self.listings.old.is_plain(steps.old) && self.listings.new.is_plain(steps.new)
    }

    /// Whether a label may move from the one instruction to the other with the diff still telling the whole story:
    /// both are side by side, both are shown as changed, or both border on one change.
    pub(super) fn may_share_label(&self, steps: Pair<usize>) -> bool {
        let before =
            |side: Side| self.hunks[..self.hunks.partition_point(|hunk| hunk[side].start <= steps[side])].last();
        let is_changed = |side: Side| before(side).is_some_and(|hunk| steps[side] < hunk[side].end);
        let ends = before(Side::Old).map_or(Pair::both(0), |hunk| hunk.as_ref().map(|range| range.end));
        let is_side_by_side = !is_changed(Side::Old) && steps.new == steps.old - ends.old + ends.new;
        let borders =
            |hunk: &Hunk| Side::BOTH.iter().all(|&side| (hunk[side].start..=hunk[side].end).contains(&steps[side]));
        is_side_by_side || Side::BOTH.into_iter().all(is_changed) || before(Side::Old).is_some_and(borders)
    }

    /// The hunks, with the instructions added whose addresses do not follow. `count` is told those that do.
    pub(super) fn checked_hunks(&self, judge: &Judge<'_>, mut count: impl FnMut(Pair<u64>)) -> Vec<Hunk> {
        let mut hunks = Vec::new();
        for (position, run) in equal_runs(&self.hunks, self.lengths()).enumerate() {
            hunks_among(
                steps(&run),
                |steps| !self.is_plain(steps) && !self.follows(judge, steps, &mut count),
                &mut hunks,
            );
            self.hunks.get(position).into_iter().for_each(|hunk| push_joined(hunk.clone(), &mut hunks));
        }
        hunks
    }

    fn follows(&self, judge: &Judge<'_>, steps: Pair<usize>, count: &mut impl FnMut(Pair<u64>)) -> bool {
        let references = Pair::from_fn(|side| self.listings[side].references(steps[side]));
        let links = Pair::from_fn(|side| self.listings[side].links(steps[side]));
        let is_unchanged = Pair::from_fn(|side| self.listings[side].bytes(steps[side])).is_same();
        let starts = Pair::from_fn(|side| self.listings[side].places(steps[side]).start);
        let references_follow = if references.old.len() == references.new.len() {
            references
                .old
                .iter()
                .zip(references.new)
                .all(|(old, new)| judge.reference_follows(Pair::new(old, new), is_unchanged))
        } else {
            is_unchanged && references.all(|references| references.iter().all(|found| found.role == Role::Possible))
        };
        let link_follows = |(old, new): (&Link<'_>, &Link<'_>)| {
            old.place - starts.old == new.place - starts.new
                && old.kind != LinkKind::Possible
                && judge.link_follows(Pair::new(old, new), is_unchanged)
        };
        let follows = references_follow
            && links.old.len() == links.new.len()
            && links.old.iter().zip(links.new).all(link_follows);
        if follows && !is_unchanged {
            super::paired_targets(references, links).for_each(count);
        }
        follows
    }
}
