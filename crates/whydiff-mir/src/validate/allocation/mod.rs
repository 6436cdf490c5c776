//! Proving register allocation: every operand holds the value that its virtual register held.
//!
//! Values live in places: cells of registers, of spill slots and of a VGPR's lanes. For each live place of the old
//! function, the proof knows which places of the new one hold the same value, and by what formula it could be computed
//! again. At a join only what holds on every path is kept.

mod choice;
mod claims;
mod explain;
mod formulas;
mod merge;
mod program;
mod run;
mod spills;
mod state;
mod steps;
mod threads;

use super::shape::{fixpoint, same_edges};
use super::{MISLEADS, Proof, undecided};
use crate::ids::{BlockId, PhysReg, SlotId, Unit, VirtReg};
use crate::model::Function;
use program::Program;
use run::{Mismatch, Run};
use state::{Entry, State};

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

/// What may cost the new function a value. Each includes those before it; a proof needs the last.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Hazards {
    /// Its instructions, along the edges that one thread takes. Only this refutes.
    Instructions,
    /// What the rest of its wave does meanwhile. It is not known which threads really part ways.
    Threads,
    /// What its flags and live-in lists allow later passes to do.
    Claims,
}

pub fn prove<'a>(old: &Function, new: &Function<'a>) -> Proof<'a> {
    same_edges(old, new, (0..new.blocks.len()).map(Into::into), Some)?;
    if old.blocks.iter().any(|block| block.attribute("inlineasm-br-indirect-target").is_some()) {
        return undecided("`asm goto` is not modelled");
    }
    let program = Program::new(old, new)?;
    let Some((_, misled)) = search(&program, Hazards::Claims) else {
        return program.doubt.map_or(Ok(()), undecided);
    };
    if let Some((entries, mismatch)) = search(&program, Hazards::Instructions) {
        let states: Vec<_> = entries.into_iter().map(|entry| entry?.present).collect();
        return Err(explain::explain(&program, &states, mismatch));
    }
    undecided(match search(&program, Hazards::Threads) {
        Some((_, mismatch)) => {
            format!("`{}` may read a wrong value in threads that the exec mask left out for a while", mismatch.at)
        }
        None => format!("{MISLEADS}: `{}` needs a register that a flag or a live-in list calls dead", misled.at),
    })
}

/// Weakens what is known on entry to each block until it holds on all paths. Returns the first read that fails.
fn search<'a>(program: &Program<'_, 'a>, hazards: Hazards) -> Option<(Vec<Option<Entry>>, Mismatch<'a>)> {
    let first = |id: BlockId| (id.0 == 0).then(|| Entry::present(State::on_entry(program)));
    let mut entries: Vec<Option<Entry>> = program.old.block_ids().map(first).collect();
    let run = |block, entry: &Entry| match (&program.threads, &entry.present) {
        (Some(threads), _) if hazards >= Hazards::Threads => threads.run(program, hazards, block, entry),
        (_, None) => Ok(Vec::new()),
        (_, Some(state)) => {
            let exits = Run::start(program, hazards, block, state).finish(0..0)?;
            Ok(exits.into_iter().map(|(successor, state)| (successor, Entry::present(state))).collect())
        }
    };
    let mismatch = fixpoint(program.old, &mut entries, run, Entry::meet).err()?;
    Some((entries, mismatch))
}
