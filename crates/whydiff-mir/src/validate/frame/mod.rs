//! Proving RISC-V frame lowering.
//!
//! Addresses are a base plus a constant. The proof knows, for each register and each saved word of the lowered
//! function, whether it holds such an address, the current value of a register of the old function, or the value that
//! a register had on entry. From that it checks that every access reaches its own object, that nothing is stored
//! outside the frame, that no live register is clobbered, and that the callee-saved registers and sp are restored.
//!
//! It takes for granted what the old function promises: accesses stay within their objects, and a dynamic `alloca`
//! sets sp to an aligned value no higher than one that it read.

mod claims;
mod inserted;
mod layout;
mod paired;
mod probes;
mod segments;
mod stack;
mod state;
mod unwind;

use std::cell::OnceCell;

use super::shape::{fixpoint, same_edges, skipped_by_unwinder};
use super::tables::{Keeps, Objects, SlotKey};
use super::{Proof, Stop, undecided};
use crate::ids::BlockId;
use crate::model::{Function, Instruction};
use crate::riscv::{Convention, unusual_frame, vector_lengths};
use crate::target::{Role, Traits};
use layout::Layout;
use probes::ProbeLoop;
use state::State;

/// The code of the lowered function that stands for one block of the old.
enum Item<'f, 'a> {
    Instruction(&'f Instruction<'a>),
    ProbeLoop(ProbeLoop<'f, 'a>),
}

struct Prover<'f, 'a> {
    old: &'f Function<'f>,
    new: &'f Function<'a>,
    convention: &'f Convention,
    layout: Layout,
    keys: &'f [Vec<SlotKey>; 2],
    is_dynamic: bool,
    /// Whether an exception may pass through it, by directives that it has.
    unwinds: bool,
    /// Why it is not proved, even if nothing refutes it.
    doubt: OnceCell<String>,
    /// For each block of the lowered function, the block of the old one that it starts.
    positions: &'f [Option<BlockId>],
}

impl Prover<'_, '_> {
    fn doubt(&self, reason: impl FnOnce() -> String) {
        self.doubt.get_or_init(reason);
    }
}

pub fn prove<'a>(old: &Function, new: &Function<'a>) -> Proof<'a> {
    if let Some(what) = unusual_frame(old) {
        return undecided(format!("{what} is not modelled"));
    }
    if new.has_virtual_registers() {
        return undecided("the pass left virtual registers");
    }
    let names_object =
        |each: &&Instruction| each.role != Role::Debug && each.operands.iter().any(|operand| operand.slot().is_some());
    if let Some(left) = new.instructions().find(names_object) {
        return undecided(format!("the pass left a stack object in `{}`", left.source));
    }
    let (mut code, mut ends, mut positions) = (Vec::<Vec<Item>>::new(), Vec::new(), Vec::new());
    let mut follows_loop = false;
    for (id, block) in new.block_ids().zip(&new.blocks) {
        let is_entered_in_line =
            || new.blocks[id.0 as usize - 1].instructions.last().is_none_or(|last| !last.is(Traits::TERMINATOR));
        let probes = ProbeLoop::of(new, id).filter(|_| id.0 > 0 && is_entered_in_line());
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
            None => {
                let reached = block.instructions[skipped_by_unwinder(new, block)..].iter();
                code[last].extend(reached.filter(|each| each.role != Role::Debug).map(Item::Instruction));
            }
        }
    }
    same_edges(old, new, ends.into_iter(), |block| positions[block])?;

    let convention = Convention::of(old);
    let Objects { keys, kept } = Objects::pair(old, new, Keeps::All)?;
    let has_vectors = old.slots.iter().any(|slot| slot.is_scalable());
    if has_vectors && new.is_from_older_llvm() {
        return undecided("scalable vectors are modelled as LLVM 20 and later lay them out");
    }
    // The hardware allows few lengths of a vector, so each gets a proof of its own.
    let mut doubt = None;
    for vector_bytes in vector_lengths(old).take(if has_vectors { usize::MAX } else { 1 }).map(|exponent| 1 << exponent)
    {
        let prover = Prover {
            old,
            new,
            convention: &convention,
            layout: Layout::new(old, new, &kept, &convention, has_vectors.then_some(vector_bytes))?,
            keys: &keys,
            is_dynamic: old.has_variable_sized_objects(),
            unwinds: !old.attributes.has("nounwind") && new.instructions().any(|each| each.role == Role::Cfi),
            doubt: OnceCell::new(),
            positions: &positions,
        };
        let mut states: Vec<Option<State>> =
            old.block_ids().map(|id| (id.0 == 0).then(|| State::on_entry(&convention))).collect();
        let run = |block, state: &State<'a>| prover.block(block, &code[block], state.clone());
        let mut proof = fixpoint(old, &mut states, run, |known, other| known.meet(other, &prover.layout));
        if let (Err(Stop::Refuted { found, .. }), true) = (&mut proof, has_vectors) {
            *found += &format!(", where a vector has {vector_bytes} bytes");
        }
        proof?;
        prover.check_live_ins();
        doubt = doubt.or(prover.doubt.into_inner());
    }
    doubt.map_or(Ok(()), undecided)
}
