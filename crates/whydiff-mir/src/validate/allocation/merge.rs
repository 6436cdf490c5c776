//! Pairing each instruction of the old function with its counterpart, and interpreting those that need none.

use super::claims::Claim;
use super::formulas::Formulas;
use super::program::{Event, Pair, Read};
use super::steps::{Side, Step};
use super::threads::MaskChange;
use super::{Formula, Place};
use crate::ids::BlockId;
use crate::model::{Instruction, Operand, RegFlags, RegOperand, Symbolic};
use crate::target::{Arch, Role, Traits};
use crate::validate::shape::{Shape, new_promise, skipped_by_unwinder, throwing_call};
use crate::validate::{Proof, undecided};

pub struct Merger<'s, 'f, 'a> {
    pub old: Side<'s, 'f>,
    pub new: Side<'s, 'a>,
    pub formulas: Formulas<'s>,
    pub novelty: Option<&'a str>,
    pub doubt: Option<String>,
}

impl<'s, 'a> Merger<'s, '_, 'a> {
    pub fn events(&mut self) -> Proof<'a, Vec<Vec<Event<'a>>>> {
        // The old function goes first, so that the formulas that are new can be told.
        let blocks = self.old.function.blocks.iter();
        let steps: Vec<Vec<_>> = blocks
            .map(|block| block.instructions.iter().map(|each| self.old.steps(each, &mut self.formulas)).collect())
            .collect();
        self.old.function.block_ids().zip(steps).map(|(id, steps)| self.block(id, steps)).collect()
    }

    fn block(&mut self, id: BlockId, steps: Vec<Option<Vec<Step>>>) -> Proof<'a, Vec<Event<'a>>> {
        let (before, after) = (&self.old.function.blocks[id], &self.new.function.blocks[id]);
        let mut events = Vec::from_iter(self.new.live_in_claim(after).map(|claim| Event::Claim(claim, after.source)));
        let mut new = after.instructions[skipped_by_unwinder(self.new.function, after)..].iter().peekable();
        let code =
            before.instructions.iter().zip(steps).enumerate().skip(skipped_by_unwinder(self.old.function, before));
        let throws = throwing_call(self.old.function, before);
        for (position, (instruction, steps)) in code {
            if let Some(steps) = steps {
                events.extend(steps.into_iter().map(Event::Old));
                continue;
            }
            while let Some(next) = new.peek()
                && self.interpret(next, &mut events)?
            {
                new.next();
            }
            let shape = Shape::of(instruction, &self.old.keys);
            match new.next_if(|next| Shape::of(next, &self.new.keys) == shape) {
                Some(counterpart) => {
                    let pair = Pair { unwinds: throws == Some(position), ..self.pair(instruction, counterpart)? };
                    let results: Vec<Place> = pair.writes.iter().map(|[_, new]| *new).collect();
                    events.push(Event::Both(pair, counterpart.source));
                    let claim = self.new.claim_after(counterpart, &results);
                    events.extend(claim.map(|claim| Event::Claim(claim, counterpart.source)));
                }
                None if is_dead(instruction) => {
                    let results = instruction.regs().filter(|def| def.is_def()).flat_map(|def| self.old.places(def));
                    events.push(Event::Old(Step::compute(Formula::UNIQUE, results.collect(), Vec::new())));
                }
                None => return undecided(format!("`{}` has no counterpart after the pass", instruction.source)),
            }
        }
        for extra in new {
            if !self.interpret(extra, &mut events)? {
                return undecided(format!("the pass added `{}`, which is no copy, spill or formula", extra.source));
            }
        }
        Ok(events)
    }

    /// Adds the events of an instruction of the new function, unless it needs a counterpart.
    fn interpret(&mut self, instruction: &'s Instruction<'a>, events: &mut Vec<Event<'a>>) -> Proof<'a, bool> {
        let (known, at) = (self.formulas.count(), instruction.source);
        let Some(steps) = self.new.steps(instruction, &mut self.formulas) else { return Ok(false) };
        if self.formulas.count() > known && instruction.is(Traits::MAY_LOAD) && instruction.slots().next().is_none() {
            // AMDGPU repeats a wide load as a narrower one.
            self.novelty = self.novelty.or((self.new.function.target().arch == Arch::Amdgpu).then_some(at));
            self.doubt = Some(format!("the old function has no load like `{at}`"));
        }
        if matches!(steps.first(), Some(Step::Compute { .. }))
            && !self.check_overlaps(instruction, instruction)?.is_empty()
        {
            self.doubt = Some(format!("`{at}` writes a part of an input early"));
        }
        let mut results = steps.first().map_or_else(Vec::new, |step| step.results().to_vec());
        let is_spill = matches!(results.first(), Some(Place::Slot(..) | Place::Lane(..)));
        // A write to one lane keeps the others.
        if let Some(Place::Lane(..)) = results.first() {
            results.extend(instruction.reg(0).into_iter().flat_map(|holder| self.new.places(holder)));
        }
        events.extend(steps.into_iter().map(|step| Event::New(step, at)));
        events.extend(self.new.claim_after(instruction, &results).map(|claim| Event::Claim(claim, at)));
        if is_spill && instruction.regs().find(|input| !input.is_def()).is_some_and(|data| data.has(RegFlags::UNDEF)) {
            events.push(Event::Claim(Claim::Dead(results), at));
        }
        Ok(true)
    }

    fn pair(&mut self, old: &Instruction, new: &Instruction<'a>) -> Proof<'a, Pair> {
        let mut pair = Pair {
            is_opaque: old.is(Traits::CALL) || old.role == Role::InlineAsm,
            mask_change: MaskChange::of(self.old.function, old),
            ..Pair::default()
        };
        for operand in &old.operands {
            match operand {
                Operand::Mask(mask) => pair.mask = Some(*mask),
                Operand::Symbolic(Symbolic::CustomMask, _) => {
                    return undecided("custom register masks are not modelled");
                }
                _ => {}
            }
        }
        self.doubt = self.doubt.take().or_else(|| new_promise([old, new], [&self.old.keys, &self.new.keys]));
        // An allocator may add implicit operands for wider registers, which the hardware does not touch.
        let operands = |implicit| {
            let of_kind = move |operand: &&RegOperand| operand.has(RegFlags::IMPLICIT) == implicit;
            old.regs().filter(of_kind).zip(new.regs().filter(of_kind).map(Some).chain(std::iter::repeat(None)))
        };
        for (before, after) in operands(false).chain(operands(true)) {
            let Some(after) = after.filter(|after| after.is_def() == before.is_def()) else {
                return undecided(format!("the implicit operands of `{}` changed", new.source));
            };
            self.check_choice([before, after], new)?;
            if before.is_def() {
                pair.writes
                    .extend(self.old.places(before).into_iter().zip(self.new.places(after)).map(<[Place; 2]>::from));
                pair.abandoned[0].extend(self.old.abandoned(before));
                pair.abandoned[1].extend(self.new.abandoned(after));
            } else {
                let sources = self.old.sources(before, &mut self.formulas);
                let sources = sources.into_iter().zip(self.new.sources(after, &mut self.formulas));
                let bits = self.old.bits(before);
                pair.reads.extend(sources.map(|(old, new)| Read { old, new, bits, operands: [*before, *after] }));
            }
        }
        for overlap in self.check_overlaps(old, new)? {
            pair.reads
                .iter_mut()
                .filter(|read| (read.operands[1], read.new) == overlap)
                .for_each(|read| read.new = Place::Nowhere);
        }
        // LLVM may know that only the low half of such a sum is used, and leave the addend's high half to chance.
        let name = self.old.function.opcode_name(old.opcode);
        if (name.starts_with("V_MAD_U64_U32") || name.starts_with("V_MAD_I64_I32"))
            && let Some(addend) = old.reg(4).filter(|addend| self.old.places(addend).len() == 4)
            && let Some(end) = pair.reads.iter().rposition(|read| read.operands[0] == *addend)
            && old.imm(5) == Some(0)
        {
            pair.high_reads = pair.reads.drain(end - 1..=end).collect();
        }
        self.check_results(new, &pair)?;
        Ok(pair)
    }
}

/// Whether nothing is lost with it.
fn is_dead(instruction: &Instruction) -> bool {
    let acts = Traits::MAY_LOAD
        | Traits::MAY_STORE
        | Traits::SIDE_EFFECTS
        | Traits::CALL
        | Traits::TERMINATOR
        | Traits::MAY_RAISE;
    let mut defs = instruction.regs().filter(|def| def.is_def()).peekable();
    instruction.role == Role::Other
        && !instruction.is(acts)
        && defs.peek().is_some_and(|first| first.virtual_register().is_some())
        && defs.all(|def| def.has(RegFlags::DEAD))
}
