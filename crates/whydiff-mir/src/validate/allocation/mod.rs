//! Proving register allocation: every operand holds the value that its virtual register held.
//!
//! Values live in places: cells of registers, of spill slots and of a VGPR's lanes. For each live place of the old
//! function, the proof knows which places of the new one hold the same value, and by what formula it could be computed
//! again. At a join only what holds on every path is kept.
//!
//! On AMDGPU this follows one thread, along the edges that it takes. Where the exec mask widens within a block, the
//! block is also run for a thread that sat out what came before.

mod explain;
mod program;
mod run;
mod steps;

use std::ops::Range;

use super::shape::{fixpoint, same_edges};
use super::{Proof, undecided};
use crate::ids::{BlockId, PhysReg, SlotId, Unit, VirtReg};
use crate::model::Function;
use program::Program;
use run::{Mismatch, Run, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Unit(Unit),
    Virtual(VirtReg, u8),
    Slot(SlotId, u8),
    /// A cell of one lane of a VGPR, which holds a scalar register.
    Lane(PhysReg, u8, u8),
    /// Holds, on both sides and for ever, a cell of the result of a formula without inputs.
    Constant(Formula, u8),
    /// What an `undef` operand reads.
    Nowhere,
}

/// An instruction that computes its result from its inputs alone, by its place in a table of shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Formula(u32);

impl Formula {
    /// One that the new function never computes.
    const UNIQUE: Self = Self(u32::MAX);
}

/// How many low bits of a cell matter, or are right. Only RISC-V has registers that are narrower than their cell.
type Bits = u8;
const WHOLE: Bits = Bits::MAX;

pub fn prove<'a>(old: &Function, new: &Function<'a>) -> Proof<'a> {
    same_edges(old, new, (0..new.blocks.len()).map(Into::into), Some)?;
    if old.blocks.iter().any(|block| block.attribute("inlineasm-br-indirect-target").is_some()) {
        return undecided("`asm goto` is not modelled");
    }
    let program = Program::new(old, new)?;
    let mut states: Vec<Option<State>> =
        old.block_ids().map(|id| (id.0 == 0).then(|| State::on_entry(&program))).collect();
    if let Some(mismatch) = search(&program, &mut states, |_| Vec::new()) {
        return Err(explain::explain(&program, &states, mismatch));
    }
    if old.block_ids().all(|block| program.absences(block).is_empty()) {
        return Ok(());
    }
    // It is not known which threads really sit out which code, so a mismatch for them refutes nothing.
    match search(&program, &mut states, |block| program.absences(block)) {
        Some(mismatch) => undecided(format!(
            "{} may be wrong in bb.{} for threads that the exec mask left out of a move",
            old.reg_text(mismatch.operands[0].reg),
            old.blocks[mismatch.block].number
        )),
        None => Ok(()),
    }
}

/// Weakens `states` until they hold on all paths, or a read fails.
fn search(
    program: &Program,
    states: &mut [Option<State>],
    absences: impl Fn(BlockId) -> Vec<Range<usize>>,
) -> Option<Mismatch> {
    let run = |block, state: &State| {
        let runs =
            std::iter::once(0..0).chain(absences(block)).map(|absence| Run::through(program, block, state, absence));
        Ok(runs.collect::<Result<Vec<_>, Mismatch>>()?.into_iter().flatten().collect())
    };
    fixpoint(program.old, states, run, State::meet).err()
}
