//! Covering the uses of a spilled register with pieces.
//!
//! For a candidate register, the value is in it after any instruction that has it there, until the register is needed
//! for something else. A use that the value reaches so on every path needs no reload. The candidate that saves the
//! most is taken, and the search repeats for the uses that are left.

use std::cell::OnceCell;
use std::ops::Range;

use super::Allocator;
use super::intervals::{Occurrence, Point, Span};
use super::matrix::Owner;
use crate::dataflow::Cells;
use crate::ids::{BlockId, PhysReg, VirtReg};
use crate::passes::Refusal;
use crate::target::{Arch, Role, Traits};

/// A register that holds a spilled value for a while.
pub struct Piece {
    pub owner: VirtReg,
    pub register: PhysReg,
    pub spans: Vec<Span>,
    /// The occurrences that it serves, by position, each with whether the value must be fetched first.
    pub serves: Vec<(usize, bool)>,
    /// The blocks that it is live into.
    pub live_in: Vec<BlockId>,
    /// It serves one instruction that had no free register, and is never evicted.
    is_forced: bool,
}

/// A virtual register whose home is a stack slot, or a recipe.
pub struct Spilled {
    /// For each occurrence, the piece that serves it.
    pub pieces: Vec<Option<usize>>,
    /// For each occurrence, whether it needs no register: a COPY that becomes the load or the store itself, or the def
    /// that a recipe repeats.
    pub is_folded: Vec<bool>,
}

/// A block that the value is live in.
struct Stretch {
    block: BlockId,
    occurrences: Range<usize>,
    /// The stretches that lead here, if the value can stay in a register on the way.
    sources: Option<Vec<usize>>,
}

/// What growing a piece needs to know of its owner, whatever the candidate.
struct Life {
    owner: VirtReg,
    cells: Cells,
    stretches: Vec<Stretch>,
    /// For each occurrence.
    reaches: Vec<(Point, Point)>,
}

impl Allocator<'_, '_> {
    /// From where a reload for `occurrence` would go to where its spill would.
    fn reach(&self, occurrence: Occurrence) -> (Point, Point) {
        let Occurrence { at, reads, writes, is_early, block } = occurrence;
        let (code, label) = (&self.function.blocks[block].instructions, self.intervals.labels[block]);
        let terminators =
            code[..(at - label) as usize].iter().rev().take_while(|each| each.is(Traits::TERMINATOR)).count() as u32;
        let start =
            if reads || !writes { 4 * (at - terminators.saturating_sub(1)) } else { 4 * at + 2 - u32::from(is_early) };
        (start, 4 * at + if writes { 4 } else { 2 })
    }

    fn stretches(&self, register: VirtReg) -> Vec<Stretch> {
        let interval = &self.intervals.of[register];
        let mut blocks: Vec<BlockId> = interval.live_in.iter().map(|(block, _)| *block).collect();
        blocks.extend(interval.occurrences.iter().map(|each| each.block));
        let key = |block: &BlockId| (self.intervals.ranks[*block], *block);
        blocks.sort_unstable_by_key(key);
        blocks.dedup();
        let stretch = |&block: &BlockId| {
            let occurrences = interval.occurrences.partition_point(|each| each.block < block)
                ..interval.occurrences.partition_point(|each| each.block <= block);
            let predecessors = &self.intervals.predecessors[block];
            // On a GPU, threads that skipped a reload may rejoin at any edge.
            let is_open = block.0 > 0
                && !predecessors.is_empty()
                && self.function.target().arch != Arch::Amdgpu
                && !self.function.blocks[block].is_side_entry()
                && interval.live_in.binary_search_by_key(&block, |(block, _)| *block).is_ok();
            let sources = predecessors.iter().map(|source| blocks.binary_search_by_key(&key(source), key).ok());
            Stretch { block, occurrences, sources: is_open.then(|| sources.collect()).flatten() }
        };
        blocks.iter().map(stretch).collect()
    }

    fn is_clear(&self, register: PhysReg, span @ Span { start, end, .. }: Span, block: BlockId) -> bool {
        let changes_mask = || {
            let label = self.intervals.labels[block];
            let code = self.function.blocks[block]
                .instructions
                .iter()
                .zip(label + 1..)
                .skip((start / 4).saturating_sub(label + 1) as usize);
            let mut defs = code
                .take_while(|(_, at)| 4 * at + 2 < end)
                .flat_map(|(each, _)| each.regs())
                .filter(|def| def.is_def());
            defs.any(|def| {
                def.physical().is_some_and(|register| self.function.register_name(register).starts_with("exec"))
            })
        };
        start >= end
            || (self.matrix.is_free(register, &[span])
                && !(self.function.target().arch == Arch::Amdgpu && changes_mask()))
    }

    /// Which of the open occurrences `register` is free for, and the most that serving them could save.
    fn fits(&self, life: &Life, register: PhysReg, is_open: &[bool]) -> (Vec<bool>, f32) {
        let is_free = |(&(start, end), &is_open): (&(Point, Point), &bool)| {
            is_open && self.matrix.is_free(register, &[Span { start, end, cells: life.cells }])
        };
        let fits: Vec<bool> = life.reaches.iter().zip(is_open).map(is_free).collect();
        let served = self.intervals.of[life.owner].occurrences.iter().zip(&fits).filter(|(_, fits)| **fits);
        let reads = served
            .clone()
            .filter(|(each, _)| each.reads)
            .map(|(each, _)| self.intervals.frequencies[each.block].sqrt());
        let most = if served.count() > 1 { reads.sum() } else { 0.0 };
        (fits, most)
    }

    /// The piece that `register` can be for the occurrences that it `fits`, and what it saves.
    fn grow(&self, life: &Life, register: PhysReg, fits: &[bool]) -> Option<(f32, Piece)> {
        let &Life { owner, cells, ref stretches, ref reaches } = life;
        let occurrences = &self.intervals.of[owner].occurrences;

        // Where in its block the value was last put in the register before `end`; the block's start if it never was.
        let last_put = |stretch: &Stretch, before: usize, end: Point| {
            let earlier =
                (stretch.occurrences.start..before).rev().find(|&index| fits[index] || occurrences[index].writes);
            let start = earlier.map_or(self.intervals.bounds(stretch.block).0, |index| reaches[index].1);
            let is_there = earlier.map_or(stretch.sources.is_some(), |index| fits[index]);
            (is_there && self.is_clear(register, Span { start, end, cells }, stretch.block)).then_some((earlier, start))
        };
        let exits = vec![OnceCell::new(); stretches.len()];
        let exit = |index: usize| {
            let stretch = &stretches[index];
            *exits[index]
                .get_or_init(|| last_put(stretch, stretch.occurrences.end, self.intervals.bounds(stretch.block).1))
        };
        let mut on_entry: Vec<bool> = stretches.iter().map(|each| each.sources.is_some()).collect();
        let leaves = |on_entry: &[bool], index: usize| {
            (on_entry[index] || !stretches[index].occurrences.is_empty())
                && exit(index).is_some_and(|(earlier, _)| earlier.is_some() || on_entry[index])
        };
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for (index, stretch) in stretches.iter().enumerate() {
                if on_entry[index] && !stretch.sources.iter().flatten().all(|&source| leaves(&on_entry, source)) {
                    (on_entry[index], is_changed) = (false, true);
                }
            }
        }

        let mut piece =
            Piece { owner, register, spans: Vec::new(), serves: Vec::new(), live_in: Vec::new(), is_forced: false };
        let (mut gain, mut is_linked, mut inherited) = (0.0, vec![false; occurrences.len()], Vec::new());
        for (position, stretch) in stretches.iter().enumerate() {
            for index in stretch.occurrences.clone().filter(|&index| fits[index] && occurrences[index].reads) {
                let Some((earlier, start)) = last_put(stretch, index, reaches[index].0)
                    .filter(|(earlier, _)| earlier.is_some() || on_entry[position])
                else {
                    continue;
                };
                gain += self.intervals.frequencies[stretch.block].sqrt();
                piece.serves.push((index, false));
                piece.spans.push(Span { start, end: reaches[index].0, cells });
                earlier.map_or_else(|| inherited.push(position), |earlier| is_linked[earlier] = true);
            }
        }
        let mut is_done = vec![[false; 2]; stretches.len()];
        while let Some(position) = inherited.pop() {
            if std::mem::replace(&mut is_done[position][0], true) {
                continue;
            }
            piece.live_in.push(stretches[position].block);
            for &source in stretches[position].sources.iter().flatten() {
                if let Some((earlier, start)) =
                    exit(source).filter(|_| !std::mem::replace(&mut is_done[source][1], true))
                {
                    piece.spans.push(Span { start, end: self.intervals.bounds(stretches[source].block).1, cells });
                    earlier.map_or_else(|| inherited.push(source), |earlier| is_linked[earlier] = true);
                }
            }
        }
        piece.serves.iter().for_each(|&(index, _)| is_linked[index] = false);
        piece.serves.extend(
            (0..occurrences.len()).filter(|&index| is_linked[index]).map(|index| (index, occurrences[index].reads)),
        );
        piece.spans.extend(piece.serves.iter().map(|&(index, _)| Span {
            start: reaches[index].0,
            end: reaches[index].1,
            cells,
        }));
        piece.spans.sort_unstable_by_key(|span| span.start);
        piece.spans.retain(|span| span.start < span.end);
        piece
            .spans
            .dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
        (gain > 0.0).then_some((gain, piece))
    }

    fn commit(&mut self, piece: Piece) {
        self.matrix.insert(piece.register, &piece.spans, Owner::Piece(self.pieces.len()));
        if let Some(spilled) = self.spilled.get_mut(&piece.owner) {
            piece.serves.iter().for_each(|&(index, _)| spilled.pieces[index] = Some(self.pieces.len()));
        }
        self.pieces.push(piece);
    }

    fn evict(&mut self, owner: Owner) {
        let register = match owner {
            Owner::Fixed => return,
            Owner::Whole(register) => {
                self.unassign(register);
                register
            }
            Owner::Piece(index) => {
                let piece = &mut self.pieces[index];
                self.matrix.remove(piece.register, &std::mem::take(&mut piece.spans));
                piece.live_in.clear();
                if let Some(spilled) = self.spilled.get_mut(&piece.owner) {
                    piece.serves.drain(..).for_each(|(index, _)| spilled.pieces[index] = None);
                }
                piece.owner
            }
        };
        self.homeless.push_back(register);
    }

    /// Whether the COPY at `at` can load from the slot of `register`, or store to it, in place of copying.
    fn can_fold(&self, register: VirtReg, at: u32) -> bool {
        let (function, copy) = (self.function, self.intervals.instruction(self.function, at));
        let mut others = copy.regs().filter(|operand| operand.virtual_register() != Some(register));
        let Some(other) = others.next().filter(|_| copy.role == Role::Copy && copy.operands.len() == 2) else {
            return false;
        };
        let is_folded = |other: VirtReg| {
            let position = self.intervals.of[other].occurrences.binary_search_by_key(&at, |each| each.at);
            self.spilled.get(&other).zip(position.ok()).is_some_and(|(spilled, position)| spilled.is_folded[position])
        };
        let model = other
            .physical()
            .or_else(|| function.model_of(other.virtual_register().filter(|&other| !is_folded(other))?));
        let kind = |model: Option<PhysReg>| super::spill_code::riscv_access(function, model?);
        let is_plain =
            |operand: &crate::model::RegOperand| operand.sub.is_none() && (operand.is_def() || operand.reads());
        let writes_reserved =
            other.is_def() && other.physical().is_some_and(|fixed| !self.order(register).contains(&fixed));
        copy.regs().all(is_plain)
            && !writes_reserved
            && kind(model).is_some()
            && kind(model) == kind(function.model_of(register))
    }

    /// Commits the best piece until none saves anything. `open` says which occurrences still need one.
    fn cover(&mut self, owner: VirtReg, open: impl Fn(&Self) -> Vec<bool>) {
        let mut is_open = open(self);
        if is_open.iter().filter(|is_open| **is_open).count() < 2 {
            return;
        }
        let reaches = self.intervals.of[owner].occurrences.iter().map(|&each| self.reach(each)).collect();
        let life =
            Life { owner, cells: self.function.cells_of(owner, None), stretches: self.stretches(owner), reaches };
        // A candidate saves less as occurrences are served, so its last gain says whether it can still win.
        let (order, hints) = (self.order(owner), self.hints(owner, self.order(owner)));
        let others = order.iter().filter(|each| !hints.contains(each));
        let mut candidates: Vec<(f32, PhysReg)> =
            hints.iter().chain(others).map(|&each| (f32::INFINITY, each)).collect();
        loop {
            let mut best: Option<(f32, Piece)> = None;
            for (bound, candidate) in &mut candidates {
                let to_beat = best.as_ref().map_or(0.0, |best| best.0);
                if *bound <= to_beat {
                    continue;
                }
                let (fits, most) = self.fits(&life, *candidate, &is_open);
                *bound = bound.min(most);
                if *bound > to_beat {
                    let grown = self.grow(&life, *candidate, &fits);
                    *bound = grown.as_ref().map_or(0.0, |grown| grown.0);
                    best = if *bound > to_beat { grown } else { best };
                }
            }
            let Some((_, piece)) = best else { return };
            self.commit(piece);
            is_open = open(self);
            candidates.sort_by(|left, right| right.0.total_cmp(&left.0));
        }
    }

    pub(super) fn split(&mut self, register: VirtReg) -> Result<(), Refusal> {
        let interval = &self.intervals.of[register];
        let name = self.function.registers[register].name;
        if interval.weight.is_infinite() {
            return Err(format!("%{name}, which a terminator defines, with no register free for it"));
        }
        let (occurrences, recipe) = (interval.occurrences.clone(), interval.recipe);
        let fresh = || Spilled {
            pieces: vec![None; occurrences.len()],
            is_folded: occurrences.iter().map(|each| Some(each.at) == recipe).collect(),
        };
        self.spilled.entry(register).or_insert_with(fresh);
        let open = |allocator: &Self| -> Vec<bool> {
            let spilled = &allocator.spilled[&register];
            spilled
                .pieces
                .iter()
                .zip(&spilled.is_folded)
                .map(|(piece, is_folded)| piece.is_none() && !is_folded)
                .collect()
        };
        self.cover(register, open);
        for (index, _) in open(self).into_iter().enumerate().filter(|(_, is_open)| *is_open) {
            if recipe.is_none() && self.can_fold(register, occurrences[index].at) {
                self.spilled.entry(register).and_modify(|spilled| spilled.is_folded[index] = true);
            } else {
                self.force(register, index).ok_or_else(|| {
                    let instruction = self.intervals.instruction(self.function, occurrences[index].at);
                    format!("`{}`, which needs more registers than there are", instruction.source)
                })?;
            }
        }
        Ok(())
    }

    /// Finds a register for one occurrence, evicting others if it must.
    fn force(&mut self, owner: VirtReg, index: usize) -> Option<()> {
        let (occurrence, cells) = (self.intervals.of[owner].occurrences[index], self.function.cells_of(owner, None));
        let (start, end) = self.reach(occurrence);
        let (spans, order) = (vec![Span { start, end, cells }], self.order(owner));
        let hints = self.hints_from(self.intervals.of[owner].copies_at(occurrence.at), owner, order);
        let mut candidates = hints.into_iter().chain(order.iter().copied());
        let free = candidates.find(|&candidate| self.matrix.is_free(candidate, &spans));
        // Evicting what this instruction also uses only moves the trouble.
        let cost_of = |other: VirtReg, share: f32| {
            let interval = &self.intervals.of[other];
            let is_here = interval.occurrences.binary_search_by_key(&occurrence.at, |each| each.at).is_ok();
            Some(interval.weight * share + if is_here { 1e6 } else { 0.0 }).filter(|cost| cost.is_finite())
        };
        let cost = |occupant| match occupant {
            Owner::Whole(other) => cost_of(other, 1.0),
            Owner::Piece(piece) => match &self.pieces[piece] {
                piece if !piece.is_forced => cost_of(piece.owner, 0.5),
                // A narrower register can move out of a tuple's way.
                piece => (self.function.cells_of(piece.owner, None) < cells).then_some(1e9),
            },
            Owner::Fixed => None,
        };
        let (register, evicted) = free.map(|free| (free, Vec::new())).or_else(|| self.cheapest(order, &spans, cost))?;
        evicted.into_iter().for_each(|occupant| self.evict(occupant));
        self.commit(Piece {
            owner,
            register,
            spans,
            serves: vec![(index, occurrence.reads)],
            live_in: Vec::new(),
            is_forced: true,
        });
        Some(())
    }
}
