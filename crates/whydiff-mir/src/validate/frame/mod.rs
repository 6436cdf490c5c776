//! Proving RISC-V frame lowering.
//!
//! Addresses are a base plus a constant. The proof knows, for each register and each saved word of the lowered
//! function, whether it holds such an address, the current value of a register of the old function, or the value that
//! a register had on entry. From that it checks that every access reaches its own object, that nothing is stored
//! outside the frame, that no live register is clobbered, and that the callee-saved registers and sp are restored.
//!
//! It takes for granted what the old function promises: accesses stay within their objects, and a dynamic `alloca`
//! sets sp to an aligned value no higher than one that it read.

mod inserted;
mod layout;
mod paired;
mod state;

use std::cell::Cell;

use super::shape::{SlotKey, fixpoint, locals, same_edges, slot_keys};
use super::{Proof, undecided};
use crate::ids::BlockId;
use crate::model::{Block, Function, Instruction};
use crate::riscv::{Convention, unusual_frame};
use crate::target::{Role, Traits};
use layout::Layout;
use state::State;

/// The code of the lowered function that stands for one block of the old.
enum Item<'f, 'a> {
    Instruction(&'f Instruction<'a>),
    /// A block that lowers sp by the first register, stores there, and repeats until sp equals the second.
    ProbeLoop([&'f Instruction<'a>; 3]),
}

struct Prover<'f, 'a> {
    old: &'f Function<'f>,
    new: &'f Function<'a>,
    convention: Convention,
    layout: Layout,
    keys: [Vec<SlotKey>; 2],
    /// How many objects that are not fixed the old function has. Later ones are the pass's own.
    kept_slots: usize,
    is_dynamic: bool,
    wrong_directive: Cell<Option<&'a str>>,
    /// For each block of the lowered function, the block of the old one that it starts.
    positions: Vec<Option<BlockId>>,
}

fn probe_loop<'f, 'a>(function: &Function, id: BlockId, block: &'f Block<'a>) -> Option<[&'f Instruction<'a>; 3]> {
    let [lower, store, branch] = &block.instructions[..] else { return None };
    let is_loop = [lower, store, branch].iter().all(|instruction| instruction.flags.contains("frame-setup"))
        && function.opcode_name(branch.opcode) == "BNE"
        && branch.targets().eq([id]);
    is_loop.then_some([lower, store, branch])
}

pub fn prove<'a>(old: &Function, new: &Function<'a>) -> Proof<'a> {
    if let Some(what) = unusual_frame(old) {
        return undecided(format!("{what} is not modelled"));
    }
    if new.has_virtual_registers() {
        return undecided("the pass left virtual registers");
    }
    let (mut code, mut ends, mut positions) = (Vec::<Vec<Item>>::new(), Vec::new(), Vec::new());
    let mut follows_loop = false;
    for (id, block) in new.block_ids().zip(&new.blocks) {
        let is_entered_in_line =
            || new.blocks[id.0 as usize - 1].instructions.last().is_none_or(|last| !last.is(Traits::TERMINATOR));
        let probes = probe_loop(new, id, block).filter(|_| id.0 > 0 && is_entered_in_line());
        let continues = std::mem::replace(&mut follows_loop, probes.is_some()) || probes.is_some();
        positions.push((!continues).then_some(BlockId::from(code.len())));
        if !continues {
            code.push(Vec::new());
            ends.push(id);
        }
        let last = code.len() - 1;
        ends[last] = id;
        match probes {
            Some(probes) => code[last].push(Item::ProbeLoop(probes)),
            None => code[last]
                .extend(block.instructions.iter().filter(|each| each.role != Role::Debug).map(Item::Instruction)),
        }
    }
    same_edges(old, new, ends.into_iter(), |block| positions[block])?;

    let convention = Convention::of(old);
    let layout = Layout::new(old, new, &convention)?;
    let prover = Prover {
        old,
        new,
        convention,
        layout,
        keys: [slot_keys(old), slot_keys(new)],
        kept_slots: locals(old).count(),
        is_dynamic: old.has_variable_sized_objects(),
        wrong_directive: Cell::new(None),
        positions,
    };
    let mut states: Vec<Option<State>> =
        old.block_ids().map(|id| (id.0 == 0).then(|| State::on_entry(&prover.convention))).collect();
    let run = |block, state: &State<'a>| prover.block(block, &code[block], state.clone());
    fixpoint(old, &mut states, run, |known, other| known.meet(other, &prover.layout))?;
    match prover.wrong_directive.get() {
        Some(directive) => undecided(format!("its code is right, but `{directive}` would mislead an unwinder")),
        None => Ok(()),
    }
}
