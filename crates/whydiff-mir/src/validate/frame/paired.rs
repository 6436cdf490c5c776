//! Pairing each instruction of the old function with its lowered form, and checking what the pair reads.

use super::inserted::register;
use super::layout::{Address, Base};
use super::state::{CallFrame, State, Value, WHOLE};
use super::{Item, Prover};
use crate::ids::{BlockId, MaskId};
use crate::model::{Instruction, Operand, RegFlags, SlotKind, Symbolic};
use crate::riscv::{Register, Segments};
use crate::target::{Role, Traits};
use crate::validate::shape::{Key, Shape, skipped_by_unwinder, throwing_call};
use crate::validate::tables::SlotKey;
use crate::validate::{Proof, Stop, undecided};

pub fn wrong_value<'a, T>(at: &'a str, expected: String, value: Value<'a>) -> Proof<'a, T> {
    Err(Stop::Refuted { at, expected, found: value.describe(), lost_at: value.writer })
}

impl<'a> Prover<'_, 'a> {
    pub(super) fn block(
        &self,
        id: BlockId,
        code: &[Item<'_, 'a>],
        mut state: State<'a>,
    ) -> Proof<'a, Vec<(BlockId, State<'a>)>> {
        let (block, mut code) = (&self.old.blocks[id], code.iter());
        let (mut exits, throws) = (Vec::new(), throwing_call(self.old, block));
        let side_entries =
            |kind| block.successor_ids().filter(move |&successor| self.old.blocks[successor].attribute(kind).is_some());
        let reached = block.instructions.iter().enumerate().skip(skipped_by_unwinder(self.old, block));
        for (position, old) in reached.filter(|(_, instruction)| instruction.role != Role::Debug) {
            if self.without_counterpart(old, &mut state) {
                continue;
            }
            match Segments::of(self.old, old) {
                Some(segments) => self.find_segments(old, &segments, &mut code, &mut state)?,
                None => self.find_counterpart(Some(old), &mut code, &mut state)?,
            }
            if throws == Some(position) {
                exits.extend(side_entries("landing-pad").map(|pad| (pad, self.unwound(state.clone()))));
            } else if old.role == Role::InlineAsm {
                // The fixpoint visits only the blocks that successors lead to.
                if !old.targets().all(|label| block.successor_ids().any(|successor| successor == label)) {
                    return undecided(format!("`{}` may go to a block that is not a successor", old.source));
                }
                exits.extend(old.targets().map(|label| (label, state.clone())));
            }
        }
        self.find_counterpart(None, &mut code, &mut state)?;
        let others = block
            .successor_ids()
            .filter(|&successor| throws.is_none() || self.old.blocks[successor].attribute("landing-pad").is_none());
        exits.extend(others.map(|successor| (successor, state.clone())));
        for (_, state) in &mut exits {
            Register::all().for_each(|register| state.settle(register, &self.layout));
        }
        Ok(exits)
    }

    /// Runs an instruction that lowering replaces outright, if `old` is one.
    fn without_counterpart(&self, old: &Instruction, state: &mut State) -> bool {
        let opcodes = &self.old.target().opcodes;
        if opcodes.opens_call_frame(old.opcode) || opcodes.closes_call_frame(old.opcode) {
            let size = old.imm(0).filter(|_| opcodes.opens_call_frame(old.opcode));
            state.call_frame = size.map(|size| CallFrame { size, sp: None });
            return true;
        }
        let takes_address =
            old.operands.get(1).is_some_and(|base| base.slot().is_some()) && self.old.opcode_name(old.opcode) == "ADDI";
        let result = register(old, 0).filter(|result| takes_address && !self.convention.reserved.contains(result));
        let Some((result, address)) = result.zip(self.evaluate(self.old, old, |_| None)) else { return false };
        state.redefine(result, Some(address));
        state.leaks_objects = true;
        true
    }

    /// Interprets lowered code up to and with the counterpart of `old`; with `None`, to the end.
    fn find_counterpart(
        &self,
        old: Option<&Instruction>,
        code: &mut std::slice::Iter<Item<'_, 'a>>,
        state: &mut State<'a>,
    ) -> Proof<'a> {
        // Added arithmetic can look like the instruction that is sought, so a mismatch there is not final.
        let mut suspicion = None;
        for item in code {
            let new = match item {
                Item::Instruction(instruction) => instruction,
                Item::ProbeLoop(probes) => {
                    self.probe(probes, state)?;
                    continue;
                }
            };
            if let Some(old) = old.filter(|old| self.looks_alike(old, new)) {
                match self.check_inputs(old, new, state) {
                    Ok(()) => return self.execute(old, new, state),
                    Err(stop) if self.is_arithmetic(new) => suspicion = suspicion.or(Some(stop)),
                    Err(stop) => return Err(stop),
                }
            }
            let is_access = new.is(Traits::MAY_LOAD | Traits::MAY_STORE);
            let may_be_added = !is_access || new.memory.is_empty() || self.is_marked_as_added(new);
            match may_be_added && self.inserted(new, state).map_err(|stop| suspicion.take().unwrap_or(stop))? {
                true => {}
                false if suspicion.is_some() => break,
                false => return undecided(format!("`{}` has no counterpart before the pass", new.source)),
            }
        }
        match (suspicion, old) {
            (Some(stop), _) => Err(stop),
            (None, Some(old)) => undecided(format!("`{}` has no counterpart after the pass", old.source)),
            (None, None) => Ok(()),
        }
    }

    fn is_marked_as_added(&self, new: &Instruction) -> bool {
        let is_new = |slot| self.keys[1][slot] == SlotKey::Own;
        new.flags.contains("frame-") || new.memory.iter().any(|memory| memory.slot.is_some_and(is_new))
    }

    /// Whether the operand after the frame index at `index` is an offset from it.
    fn has_offset(&self, old: &Instruction, index: usize) -> bool {
        let rule = self.old.target().opcodes.operand_rule(old.opcode, index + 1);
        let range = rule.and_then(|rule| self.old.subtarget.immediate_range(rule));
        old.imm(index + 1).is_some() && (old.role == Role::InlineAsm || range.is_some_and(|range| range.least == -2048))
    }

    fn looks_alike(&self, old: &Instruction, new: &Instruction) -> bool {
        if old.opcode != new.opcode
            || old.operands.len() != new.operands.len()
            || (self.is_marked_as_added(new) && !old.flags.contains("frame-"))
        {
            return false;
        }
        let (mut wanted, mut found) = (Shape::of(old, &self.keys[0]), Shape::of(new, &self.keys[1]));
        for (index, (before, after)) in old.operands.iter().zip(&new.operands).enumerate() {
            match (before, after) {
                (Operand::Reg(before), Operand::Reg(after))
                    if (before.reg, before.is_def()) == (after.reg, after.is_def()) => {}
                (Operand::Reg(_), _) => return false,
                (Operand::Slot(_), Operand::Reg(_)) => {
                    // Inline assembly has implicit operands among the others, which a shape leaves out.
                    let position = old.operands[..index].iter().filter(|operand| !operand.is_implicit()).count();
                    wanted.operands[position] = Key::Use;
                    if let Some(offset) = new.imm(index + 1).filter(|_| self.has_offset(old, index)) {
                        wanted.operands[position + 1] = Key::Imm(offset);
                    }
                }
                (Operand::Slot(_), _) => return false,
                _ => {}
            }
        }
        for key in &mut found.operands {
            if let Key::Block(block) = *key {
                *key = self.positions[block].map_or(Key::NoRegister, Key::Block);
            }
        }
        wanted == found
    }

    fn check_inputs(&self, old: &Instruction, new: &Instruction<'a>, state: &mut State<'a>) -> Proof<'a> {
        let at = new.source;
        for operand in old.regs().filter(|operand| !operand.is_def() && !operand.has(RegFlags::UNDEF)) {
            let Some(physical) = operand.physical() else { continue };
            let bytes = match self.old.register_name(physical).rsplit_once('_') {
                Some((_, "h")) => 2,
                Some((_, "f" | "w")) => 4,
                Some((_, "d")) => 8,
                Some((_, "q")) => WHOLE,
                _ => self.convention.word,
            };
            for input in Register::within(physical).filter(|&input| input != Register::STACK) {
                state.settle(input, &self.layout);
                let value = state.get(input);
                if value.mirrors != Some(input) || value.bytes < bytes {
                    let wanted = state.wanted(input).map(|wanted| self.describe(wanted));
                    return wrong_value(
                        at,
                        format!("{} in {input}", wanted.as_deref().unwrap_or("the value that the code put")),
                        value,
                    );
                }
            }
        }
        for (index, slot) in
            old.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.slot()?)))
        {
            let offset = |instruction: &Instruction| {
                instruction.imm(index + 1).filter(|_| self.has_offset(old, index)).unwrap_or(0)
            };
            let wanted = Address { base: Base::Object(slot), offset: offset(old) };
            self.check_address(wanted, new, (index, offset(new)), state)?;
        }
        Ok(())
    }

    /// The register at `index` of `new`, plus `offset`, must be `wanted`, within an object that sp protects.
    pub(super) fn check_address(
        &self,
        wanted: Address,
        new: &Instruction<'a>,
        (index, offset): (usize, i64),
        state: &State<'a>,
    ) -> Proof<'a> {
        let (at, base) = (new.source, register(new, index).map_or_else(Value::default, |base| state.get(base)));
        let found = Value { address: base.address.map(|base| base.plus(offset)), ..base };
        if found.address != Some(self.layout.resolve(wanted)) {
            let writer = found.writer.filter(|_| register(new, index) != Some(Register::STACK));
            return wrong_value(at, self.describe(wanted), Value { writer, ..found });
        }
        let (object, sp) = (Address { offset: 0, ..wanted }, state.get(Register::STACK));
        let start = self.layout.resolve(object);
        if !sp.address.is_some_and(|sp| self.layout.is_at_least(start, sp)) {
            return wrong_value(at, format!("sp at or below {}", self.describe(object)), sp);
        }
        if self.layout.is_at_least(start, Address::ENTRY) { Ok(()) } else { self.check_held(at, state) }
    }

    fn describe(&self, address: Address) -> String {
        match address.base {
            Base::Object(slot) => {
                format!("{} + {} ({})", self.layout.objects[slot].name, address.offset, self.layout.resolve(address))
            }
            _ => address.to_string(),
        }
    }

    fn execute(&self, old: &Instruction, new: &Instruction<'a>, state: &mut State<'a>) -> Proof<'a> {
        let at = new.source;
        let is_sp = |operand: &crate::model::RegOperand| operand.physical() == Some(Register::STACK.physical(0));
        if old.is(Traits::RETURN) {
            self.check_return(old, at, state)?;
        } else if old.is(Traits::CALL) || old.regs().any(|operand| is_sp(operand) && !operand.is_def()) {
            self.check_stack(at, state)?;
        }
        let reads_frame =
            old.regs().any(|operand| operand.physical() == Some(Register::FRAME.physical(0)) && !operand.is_def());
        if reads_frame || (old.is(Traits::CALL) && !old.is(Traits::RETURN)) {
            self.check_record(at, state);
        }
        self.check_indirect(old, state)?;
        self.check_claims(old, new);
        let (object, is_assembly) = (old.operands.iter().find_map(Operand::slot), old.role == Role::InlineAsm);
        state.leaks_objects |= object.is_some() && (is_assembly || !old.is(Traits::MAY_LOAD | Traits::MAY_STORE));
        state.uses_objects |=
            object.is_some() || (state.leaks_objects && (is_assembly || old.is(Traits::MAY_STORE | Traits::CALL)));
        let wanted =
            self.follow_spill(old, state).or_else(|| self.evaluate(self.old, old, |input| state.wanted(input)));
        let address = self.evaluate(self.new, new, |input| state.get(input).address);
        for operand in &old.operands {
            match operand {
                Operand::Mask(mask) => self.clobber(*mask, at, state),
                Operand::Symbolic(Symbolic::CustomMask, _) => {
                    return undecided("custom register masks are not modelled");
                }
                _ => {}
            }
        }
        for (index, def) in old.indexed_regs().filter(|(_, def)| def.is_def()) {
            if is_sp(def) {
                if !old.is(Traits::CALL) {
                    self.allocate(at, state)?;
                }
                continue;
            }
            for result in def.physical().into_iter().flat_map(Register::within) {
                state.redefine(result, wanted.filter(|_| index == 0));
                let address = address.filter(|_| index == 0);
                state.set(result, Value { mirrors: Some(result), bytes: WHOLE, address, ..Value::unknown(at) });
            }
        }
        if self.unwinds && old.is(Traits::CALL) && !old.is(Traits::RETURN) {
            self.check_unwinding(at, state);
        }
        Ok(())
    }

    /// A base register that serves several objects may be spilled. Returns the address that `old` reloads.
    fn follow_spill(&self, old: &Instruction, state: &mut State) -> Option<Address> {
        let slot = old.operands.get(1)?.slot().filter(|&slot| self.old.slots[slot].kind == SlotKind::Spill)?;
        if old.is(Traits::MAY_STORE) {
            let held = register(old, 0).and_then(|data| state.wanted(data)).filter(|_| !self.layout.keeps_distances);
            state.spilled.retain(|&(other, _)| other != slot);
            state.spilled.extend(held.filter(|held| matches!(held.base, Base::Object(_))).map(|held| (slot, held)));
            return None;
        }
        let is_whole = self.old.opcode_name(old.opcode) == if self.convention.word == 8 { "LD" } else { "LW" };
        state.spilled.iter().find(|&&(other, _)| other == slot && is_whole).map(|&(_, held)| held)
    }

    fn clobber(&self, mask: MaskId, at: &'a str, state: &mut State<'a>) {
        let preserved = self.old.target().registers.preserved(mask);
        let stays = |register| {
            matches!(register, Register::ZERO | Register::STACK) || self.convention.foreign.contains(&register)
        };
        for register in Register::all().filter(|&register| !stays(register)) {
            let mut value = state.get(register);
            match [8, 4].into_iter().find(|&bytes| preserved.contains(register.physical(bytes))) {
                Some(bytes) if register.is_float() => {
                    value.bytes = value.bytes.min(bytes);
                    value.address = value.address.filter(|_| bytes >= self.convention.word);
                }
                Some(_) => {}
                None => {
                    state.redefine(register, None);
                    value = Value { mirrors: Some(register), bytes: WHOLE, ..Value::unknown(at) };
                }
            }
            state.set(register, value);
        }
    }
}
