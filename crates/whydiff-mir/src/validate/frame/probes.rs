//! The loops that lower sp a step at a time, and store there after each.

use super::Prover;
use super::inserted::{access_size, register};
use super::layout::Address;
use super::state::State;
use crate::ids::BlockId;
use crate::model::{Function, Instruction};
use crate::riscv::Register;
use crate::validate::{Proof, refuted, undecided};

/// It repeats until sp reaches an end, or while a counter has a whole step left.
pub struct ProbeLoop<'f, 'a> {
    lower: &'f Instruction<'a>,
    store: &'f Instruction<'a>,
    count: Option<&'f Instruction<'a>>,
    branch: &'f Instruction<'a>,
}

impl<'f, 'a> ProbeLoop<'f, 'a> {
    pub fn of(function: &'f Function<'a>, id: BlockId) -> Option<Self> {
        let code = &function.blocks[id].instructions;
        let [lower, store, count @ .., branch] = &code[..] else { return None };
        let is_loop =
            count.len() <= 1 && code.iter().all(|each| each.flags.contains("frame-setup")) && branch.targets().eq([id]);
        is_loop.then_some(Self { lower, store, count: count.first(), branch })
    }

    fn has_usual_form(&self, function: &Function) -> bool {
        let is = |instruction: &Instruction, opcode, registers: &[Option<Register>]| {
            let mut operands = registers.iter().enumerate();
            function.opcode_name(instruction.opcode) == opcode
                && operands.all(|(index, &wanted)| register(instruction, index) == wanted)
        };
        let (sp, step, store) =
            (Some(Register::STACK), register(self.lower, 2), function.opcode_name(self.store.opcode));
        let limit = register(self.branch, usize::from(self.count.is_none()));
        let ends = match self.count {
            None => is(self.branch, "BNE", &[sp]),
            Some(count) => {
                limit != step && is(count, "SUB", &[limit, limit, step]) && is(self.branch, "BGE", &[limit, step])
            }
        };
        let stores_zero = is(self.store, store, &[Some(Register::ZERO), sp]) && self.store.imm(2) == Some(0);
        ends && limit != sp
            && is(self.lower, "SUB", &[sp, sp])
            && stores_zero
            && store.starts_with('S')
            && access_size(store).is_some()
    }
}

impl<'a> Prover<'_, 'a> {
    /// Runs the first and the last round; the others lie between them.
    pub(super) fn probe(&self, probes: &ProbeLoop<'_, 'a>, state: &mut State<'a>) -> Proof<'a> {
        let &ProbeLoop { lower, store, count, branch } = probes;
        let known = |instruction, index| state.get(register(instruction, index)?).address;
        let is_usual = probes.has_usual_form(self.new) && !state.uses_objects;
        let step = known(lower, 2).and_then(Address::as_constant).filter(|&step| step > 0 && is_usual);
        let total = count.and_then(|count| known(count, 0)?.as_constant()).filter(|total| (0..1 << 48).contains(total));
        let end = match count {
            None => known(branch, 1),
            Some(_) => {
                total.zip(step).and_then(|(total, step)| Some(known(lower, 1)?.plus(-(total / step).max(1) * step)))
            }
        };
        let (Some(step), Some(start), Some(end)) = (step, known(lower, 1), end) else {
            return undecided(format!("the loop that ends in `{}` is not modelled", branch.source));
        };
        let distance = start.offset.saturating_sub(end.offset);
        if start.base != end.base || distance <= 0 || distance % step != 0 {
            return refuted(
                branch.source,
                format!("an end that sp reaches from {start} in steps of {step}"),
                end.to_string(),
            );
        }
        for from in [start, end.plus(step)] {
            state.registers[Register::STACK.index()].address = Some(from);
            self.inserted(lower, state)?;
            self.inserted(store, state)?;
        }
        if let Some(((count, counter), total)) = count.zip(register(branch, 0)).zip(total) {
            state.registers[counter.index()].address = Some(Address::constant(total - distance + step));
            self.inserted(count, state)?;
        }
        Ok(())
    }
}
