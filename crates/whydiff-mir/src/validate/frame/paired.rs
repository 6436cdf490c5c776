//! Pairing each instruction of the old function with its lowered form, and checking what the pair reads.

use super::inserted::register;
use super::layout::{Address, Base};
use super::state::{CallFrame, State, Value, WHOLE};
use super::{Item, Prover};
use crate::ids::{BlockId, MaskId};
use crate::model::{Instruction, Operand, RegFlags, Symbolic};
use crate::riscv::{Register, STACK_ALIGNMENT};
use crate::target::{Role, Traits};
use crate::validate::shape::{Key, Shape, SlotKey};
use crate::validate::{Proof, Stop, undecided};

fn wrong_value<'a, T>(at: &'a str, expected: String, value: Value<'a>) -> Proof<'a, T> {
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
        let mut at_last_call = None;
        for old in block.instructions.iter().filter(|instruction| instruction.role != Role::Debug) {
            if !self.without_counterpart(old, &mut state) {
                self.find_counterpart(Some(old), &mut code, &mut state)?;
                if old.is(Traits::CALL) {
                    at_last_call = Some(State { call_frame: None, ..state.clone() });
                }
            }
        }
        self.find_counterpart(None, &mut code, &mut state)?;
        Register::all().for_each(|register| state.settle(register, &self.layout));
        let state_for = |successor: BlockId| match &self.old.blocks[successor] {
            // Nothing closes the call frame on the way to a landing pad, but what the call clobbers is gone.
            pad if pad.is_side_entry() => at_last_call.clone().unwrap_or_else(|| state.clone()),
            _ => state.clone(),
        };
        Ok(block.successor_ids().map(|successor| (successor, state_for(successor))).collect())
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
                Item::ProbeLoop(instructions) => {
                    self.probe(*instructions, state)?;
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
        let is_new = |slot| matches!(self.keys[1][slot], SlotKey::Local(position) if position >= self.kept_slots);
        new.flags.contains("frame-") || new.memory.iter().any(|memory| memory.slot.is_some_and(is_new))
    }

    /// Whether the operand after the frame index at `index` is an offset from it.
    fn has_offset(&self, old: &Instruction, index: usize) -> bool {
        let rule = self.old.target().opcodes.describe(old.opcode).and_then(|known| known.operands().nth(index + 1));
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
            let base = register(new, index).map_or_else(Value::default, |base| state.get(base));
            let found = Value { address: base.address.map(|base| base.plus(offset(new))), ..base };
            if found.address != Some(self.layout.resolve(wanted)) {
                let writer = found.writer.filter(|_| register(new, index) != Some(Register::STACK));
                return wrong_value(at, self.describe(wanted), Value { writer, ..found });
            }
            let sp = state.get(Register::STACK);
            if !sp.address.is_some_and(|sp| self.layout.is_at_least(self.layout.objects[slot].address, sp)) {
                return wrong_value(
                    at,
                    format!("sp at or below {}", self.describe(Address { offset: 0, ..wanted })),
                    sp,
                );
            }
        }
        Ok(())
    }

    fn describe(&self, address: Address) -> String {
        match address.base {
            Base::Object(slot) => {
                format!("{} + {} ({})", self.layout.objects[slot].name, address.offset, self.layout.resolve(address))
            }
            _ => address.to_string(),
        }
    }

    /// Checks that sp is where the old function may read it, and where a callee may build on it.
    fn check_stack(&self, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        let (layout, value) = (&self.layout, state.get(Register::STACK));
        let Some(sp) = value.address else { return wrong_value(at, "sp in a known place".to_owned(), value) };
        let frame = state.call_frame.unwrap_or(CallFrame { size: 0, sp: None });
        let top = sp.plus(frame.size);
        let is_loose = state.call_frame.is_none() || (frame.size == 0 && self.is_dynamic);
        let expected = match sp.base {
            _ if frame.sp.is_some_and(|first| first != sp) => {
                "sp where it was earlier in this call sequence".to_owned()
            }
            _ if sp.offset % STACK_ALIGNMENT != 0 => "sp aligned to 16".to_owned(),
            Base::Dynamic if top.offset > 0 => format!("{} bytes for arguments below the last allocation", frame.size),
            Base::Dynamic => String::new(),
            _ if is_loose && sp != layout.bottom => format!("sp at the bottom of the frame, {}", layout.bottom),
            _ if !layout.is_at_least(Address::ENTRY, top) => {
                format!("{} bytes for arguments within the frame", frame.size)
            }
            _ => layout
                .object_below(top)
                .map(|object| format!("sp and {} bytes of arguments below {}", frame.size, object.name))
                .unwrap_or_default(),
        };
        if !expected.is_empty() {
            return wrong_value(at, expected, value);
        }
        state.spoil(at, |saved| layout.may_overlap((saved.address, saved.size), (sp, frame.size)));
        state.call_frame = state.call_frame.map(|frame| CallFrame { sp: Some(sp), ..frame });
        Ok(())
    }

    fn check_return(&self, old: &Instruction, at: &'a str, state: &State<'a>) -> Proof<'a> {
        if state.get(Register::STACK).address != Some(Address::ENTRY) {
            return wrong_value(at, "sp as it was on entry".to_owned(), state.get(Register::STACK));
        }
        for (register, bytes) in self.convention.callee_saved() {
            let value = state.get(register);
            let is_operand = old
                .regs()
                .filter_map(|operand| operand.physical())
                .flat_map(Register::within)
                .any(|used| used == register);
            if value.initial != Some(register) || value.bytes < bytes {
                return match is_operand {
                    true => undecided(format!("`{at}` reads the callee-saved {register}")),
                    false => wrong_value(at, format!("{register} as it was on entry"), value),
                };
            }
        }
        Ok(())
    }

    /// Accesses through pointers, which may point into the frame.
    fn check_indirect(&self, old: &Instruction, state: &State<'a>) -> Proof<'a> {
        let is_direct = old.operands.iter().any(|operand| operand.slot().is_some());
        if is_direct || !old.is(Traits::MAY_LOAD | Traits::MAY_STORE | Traits::CALL) || old.is(Traits::RETURN) {
            return Ok(());
        }
        let base = register(old, 1).and_then(|base| state.wanted(base)).zip(old.imm(2));
        if let Some((Address { base: Base::Object(slot), offset }, more)) = base
            && !(0..self.layout.objects[slot].size).contains(&offset.wrapping_add(more))
            && !self.layout.keeps_distances
        {
            return undecided(format!(
                "`{}` reaches from one object to another, and their distance changed",
                old.source
            ));
        }
        let is_elsewhere = |memory: &crate::model::Memory| {
            [" @", "jump-table", "constant-pool", " got"].iter().any(|word| memory.head.contains(word))
        };
        let is_exposed = state.leaks_objects
            && state.get(Register::STACK).address.is_none_or(|sp| self.layout.object_below(sp).is_some());
        if is_exposed && (old.memory.is_empty() || !old.memory.iter().all(is_elsewhere)) {
            return undecided(format!("`{}` may reach an object while the frame is not there", old.source));
        }
        Ok(())
    }

    fn execute(&self, old: &Instruction, new: &Instruction<'a>, state: &mut State<'a>) -> Proof<'a> {
        let at = new.source;
        let is_sp = |operand: &crate::model::RegOperand| operand.physical() == Some(Register::STACK.physical(0));
        if old.is(Traits::RETURN) {
            self.check_return(old, at, state)?;
        } else if old.is(Traits::CALL) || old.regs().any(|operand| is_sp(operand) && !operand.is_def()) {
            self.check_stack(at, state)?;
        }
        self.check_indirect(old, state)?;
        state.uses_objects |= state.leaks_objects && old.is(Traits::MAY_STORE | Traits::CALL)
            || old.operands.iter().any(|operand| operand.slot().is_some());
        let wanted = self.evaluate(self.old, old, |input| state.wanted(input));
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
        Ok(())
    }

    /// The old function sets sp itself.
    fn allocate(&self, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        if !self.is_dynamic {
            return undecided(format!("`{at}` sets sp, though the function has no variable-sized object"));
        }
        let is_stale = |address: Option<Address>| address.is_some_and(|address| address.base == Base::Dynamic);
        state.values_mut().filter(|value| is_stale(value.address)).for_each(|value| value.address = None);
        state.spoil(at, |saved| !self.layout.is_at_least(saved.address, self.layout.bottom));
        let sp = Some(Address { base: Base::Dynamic, offset: 0 });
        state.set(Register::STACK, Value { address: sp, ..Value::unknown(at) });
        state.call_frame = state.call_frame.map(|frame| CallFrame { sp: None, ..frame });
        state.unprobed = 0;
        Ok(())
    }

    fn clobber(&self, mask: MaskId, at: &'a str, state: &mut State<'a>) {
        let preserved = self.old.target().registers.preserved(mask);
        for register in Register::all().filter(|register| !self.convention.reserved.contains(register)) {
            let mut value = state.get(register);
            match [8, 4].into_iter().find(|&bytes| preserved.contains(register.physical(bytes))) {
                Some(bytes) if register.is_float() => value.bytes = value.bytes.min(bytes),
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
