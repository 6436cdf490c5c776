//! AMDGPU's threads, which share scalar registers and take turns under the exec mask.
//!
//! The proof follows one thread. A thread that branches away waits on that edge, and one that the mask drops sits out
//! the code until the mask widens again. All the while, its vector registers stay and the scalar ones move on.

use std::ops::Range;

use foldhash::HashSet;

use super::program::{Event, Program};
use super::run::{Mismatch, Run};
use super::state::Entry;
use super::{Hazards, Place};
use crate::ids::{BlockId, Unit};
use crate::model::{Function, Instruction, RegOperand};
use crate::target::{Arch, Traits};
use crate::validate::{Proof, undecided};

/// A block is run once for each pair of these.
const MOST_MASK_CHANGES: usize = 16;

/// What an instruction does to the set of threads that run.
#[derive(Clone, Copy, PartialEq)]
pub enum MaskChange {
    Narrows,
    MayWiden,
    /// It drops threads, which then take an edge out of the block.
    Branches,
    /// Like `Branches`, and it takes back those that `Narrows` dropped, as at the end of a waterfall loop.
    Swaps,
}

impl MaskChange {
    pub fn of(function: &Function, instruction: &Instruction) -> Option<Self> {
        let is_mask = |operand: &RegOperand| {
            operand.physical().is_some_and(|register| function.register_name(register).starts_with("exec"))
        };
        if function.target().arch != Arch::Amdgpu || !instruction.regs().any(|def| def.is_def() && is_mask(def)) {
            return None;
        }
        let starts = |word| function.opcode_name(instruction.opcode).starts_with(word);
        Some(match instruction.is(Traits::TERMINATOR) {
            true if starts("S_XOR") => Self::Swaps,
            true if !starts("S_OR") => Self::Branches,
            false if starts("S_AND_SAVEEXEC") || starts("V_CMPX") => Self::Narrows,
            false if starts("S_AND") && instruction.reg(1).is_some_and(is_mask) => Self::Narrows,
            _ => Self::MayWiden,
        })
    }
}

/// Tells the places of which each thread has its own.
pub struct VectorUnits(HashSet<Unit>);

impl VectorUnits {
    pub fn of(function: &Function) -> Self {
        let (classes, registers) = (&function.target().classes, &function.target().registers);
        let vectors = classes.names.find("av_32").into_iter().flat_map(|class| classes.order(class));
        Self(vectors.flat_map(|register| registers.units(register)).collect())
    }

    pub fn holds(&self, function: &Function, place: Place) -> bool {
        let registers = &function.target().registers;
        match place {
            _ if self.0.is_empty() => false,
            Place::Unit(unit) => self.0.contains(&unit),
            Place::Virtual(register, _) => function
                .model_of(register)
                .is_some_and(|model| registers.units(model).any(|unit| self.0.contains(&unit))),
            Place::Slot(slot, _) => function.slots[slot].field("stack-id").is_none(),
            Place::Lane(..) | Place::Constant(..) | Place::Nowhere => false,
        }
    }
}

pub struct Threads {
    /// For each block, its changes of the mask, by event.
    changes: Vec<Vec<(usize, MaskChange)>>,
    /// The places of the old function that other threads may write again after this one did.
    rewritten: HashSet<Place>,
}

impl Threads {
    pub fn of<'a>(old: &Function, events: &[Vec<Event>]) -> Proof<'a, Self> {
        let change = |(index, event): (usize, &Event)| match event {
            Event::Both(pair, _) => Some((index, pair.mask_change?)),
            _ => None,
        };
        let changes: Vec<Vec<_>> =
            events.iter().map(|each| each.iter().enumerate().filter_map(change).collect()).collect();
        if changes.iter().any(|changes| changes.len() > MOST_MASK_CHANGES) {
            return undecided(format!("a block changes the exec mask more than {MOST_MASK_CHANGES} times"));
        }
        // Every block of a loop lies between the ends of some backward edge.
        let (mut written, mut rewritten, mut loop_start) = (HashSet::default(), HashSet::default(), BlockId(u32::MAX));
        for block in old.block_ids().rev() {
            loop_start = old.blocks[block].successor_ids().fold(loop_start, Ord::min);
            let results = events[block].iter().flat_map(Event::old_results);
            rewritten.extend(results.filter(|&place| !written.insert(place) || loop_start <= block));
        }
        Ok(Self { changes, rewritten })
    }

    /// Whether a thread that leaves `block` may find, when it runs again, that the scalars from which it computed
    /// `place` belong to a later turn.
    pub fn may_lag(&self, block: BlockId, place: Place) -> bool {
        !self.changes[block].is_empty() && self.rewritten.contains(&place)
    }

    /// The runs of events that a thread may sit out, though it ran on entry to the block.
    fn absences(&self, block: BlockId) -> Vec<Range<usize>> {
        let (mut starts, mut dropped, mut absences) = (vec![0], Vec::new(), Vec::new());
        for &(index, change) in &self.changes[block] {
            match change {
                MaskChange::Narrows => dropped.push(index + 1),
                MaskChange::MayWiden => {
                    starts.append(&mut dropped);
                    absences.extend(starts.iter().map(|&start| start..index));
                    starts.push(index + 1);
                }
                MaskChange::Swaps => absences.extend(dropped.drain(..).map(|start| start..index)),
                MaskChange::Branches => {}
            }
        }
        absences.extend(dropped.into_iter().map(|start| start..usize::MAX));
        absences.retain(|absence| !absence.is_empty());
        absences
    }

    pub fn run<'a>(
        &self,
        program: &Program<'_, 'a>,
        hazards: Hazards,
        block: BlockId,
        entry: &Entry,
    ) -> Result<Vec<(BlockId, Entry)>, Mismatch<'a>> {
        let mut runs = Vec::new();
        if let Some(state) = &entry.present {
            runs.extend(std::iter::once(0..0).chain(self.absences(block)).map(|absence| (state, absence)));
        }
        if let Some(state) = &entry.absent {
            let mut changes = self.changes[block].iter();
            let back = changes.find(|(_, change)| matches!(change, MaskChange::MayWiden | MaskChange::Swaps));
            runs.push((state, 0..back.map_or(usize::MAX, |&(index, _)| index)));
        }
        let mut exits = Vec::new();
        for (state, absence) in runs {
            let stays_out = absence.end == usize::MAX;
            for (successor, state) in Run::start(program, hazards, block, state).finish(absence)? {
                exits.push(match stays_out {
                    true => (successor, Entry { present: None, absent: Some(state) }),
                    false => {
                        let absent = runs_no_thread(program.old, block, successor).then(|| state.clone());
                        (successor, Entry { present: Some(state), absent })
                    }
                });
            }
        }
        Ok(exits)
    }
}

/// Whether the wave takes this edge only with an empty mask.
fn runs_no_thread(function: &Function, block: BlockId, successor: BlockId) -> bool {
    let terminators = function.blocks[block].instructions.iter().rev().take_while(|each| each.is(Traits::TERMINATOR));
    terminators.into_iter().any(|branch| match function.opcode_name(branch.opcode) {
        "S_CBRANCH_EXECZ" => branch.targets().eq([successor]),
        "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => !branch.targets().eq([successor]),
        _ => false,
    })
}
