//! Where sp must be, and what must lie above it.

use super::Prover;
use super::inserted::register;
use super::layout::{Address, Base};
use super::paired::wrong_value;
use super::state::{CallFrame, State, Value};
use crate::model::Instruction;
use crate::riscv::{Register, STACK_ALIGNMENT};
use crate::target::{Role, Traits};
use crate::validate::{Proof, Stop, refuted, undecided};

impl<'a> Prover<'_, 'a> {
    /// Inserted code gives sp a new value.
    pub(super) fn move_stack(&self, value: Value<'a>, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        let (layout, before) = (&self.layout, state.get(Register::STACK).address);
        let is_in_stack =
            |sp: &Address| layout.is_at_least(Address::ENTRY, *sp) && (sp.base != Base::Dynamic || sp.offset <= 0);
        let Some(sp) = value.address.filter(is_in_stack) else {
            return refuted(at, "sp no higher than it was on entry, or than the last allocation", value.describe());
        };
        let lowered = before.and_then(|before| layout.gap(before, sp)).unwrap_or(0);
        state.unprobed = state.unprobed.saturating_add(lowered).max(0);
        // llc counts the saves near the top of a step as its probe, so two steps may pass without one.
        if let Some(size) = self.convention.probe_size.filter(|&size| lowered > size || state.unprobed >= 2 * size) {
            return refuted(
                at,
                format!("a probe for every {size} bytes"),
                format!("{} bytes without one", state.unprobed),
            );
        }
        // A signal handler may overwrite anything below sp.
        state.spoil(at, |saved| !layout.is_at_least(saved.address, sp));
        let arguments = state.call_frame.and_then(|frame| frame.sp.filter(|_| frame.size > 0));
        if arguments.is_some_and(|arguments| !layout.is_at_least(arguments, sp)) {
            return refuted(at, "sp no higher than the arguments of the call", sp.to_string());
        }
        let drops_allocations = before.is_none_or(|before| before.base == Base::Dynamic) && sp.base != Base::Dynamic;
        if drops_allocations || (state.uses_objects && layout.object_below(sp).is_some()) {
            state.released = state.released.or(Some(at));
        }
        Ok(())
    }

    /// What the code reaches at `at` must have been above sp all along.
    pub(super) fn check_held(&self, at: &'a str, state: &State<'a>) -> Proof<'a> {
        state.released.map_or(Ok(()), |released| {
            let (expected, found) =
                ("sp below the frame's data until here".into(), "sp was raised above some of it".into());
            Err(Stop::Refuted { at, expected, found, lost_at: Some(released) })
        })
    }

    /// Nothing closes the call frame on the way to a landing pad. Its room then counts as allocated.
    pub(super) fn unwound(&self, mut state: State<'a>) -> State<'a> {
        let is_lower = |sp: Address| sp != self.layout.bottom && self.layout.is_at_least(self.layout.bottom, sp);
        if state.get(Register::STACK).address.is_some_and(is_lower) && self.convention.has_frame_pointer {
            state.forget_allocations(&self.layout);
            state.registers[Register::STACK.index()].address = Some(Address { base: Base::Dynamic, offset: 0 });
        }
        State { call_frame: None, ..state }
    }

    /// With a frame pointer, debuggers and `__builtin_return_address` walk a chain of records.
    pub(super) fn check_record(&self, at: &str, state: &State) {
        let (frame, word) = (Address::ENTRY.plus(-self.convention.varargs), self.convention.word);
        let holds = |register, offset: i64| {
            state.saved.iter().any(|saved| saved.address == frame.plus(offset) && saved.value.initial == Some(register))
        };
        let is_whole = state.get(Register::FRAME).address == Some(frame)
            && holds(Register::RETURN_ADDRESS, -word)
            && holds(Register::FRAME, -2 * word);
        if self.convention.has_frame_pointer && !is_whole {
            self.doubt(|| format!("at `{at}`, the frame pointer does not lead to the caller's"));
        }
    }

    /// Checks that sp is where the old function may read it, and where a callee may build on it.
    pub(super) fn check_stack(&self, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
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
            Base::Dynamic if is_loose && sp.offset != 0 => "sp where the last allocation left it".to_owned(),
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
        self.check_held(at, state)?;
        let floor = if sp.base == Base::Dynamic { Address { offset: 0, ..sp } } else { layout.bottom };
        if layout.gap(floor, top).is_some_and(|unused| unused >= STACK_ALIGNMENT) {
            self.doubt(|| format!("at `{at}`, sp is lower than the frame and the arguments need"));
        }
        state.spoil(at, |saved| layout.may_overlap((saved.address, saved.size), (sp, frame.size)));
        state.call_frame = state.call_frame.map(|frame| CallFrame { sp: Some(sp), ..frame });
        Ok(())
    }

    pub(super) fn check_return(&self, old: &Instruction, at: &'a str, state: &State<'a>) -> Proof<'a> {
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
    pub(super) fn check_indirect(&self, old: &Instruction, state: &State<'a>) -> Proof<'a> {
        let is_direct = old.operands.iter().any(|operand| operand.slot().is_some());
        let is_access = old.is(Traits::MAY_LOAD | Traits::MAY_STORE | Traits::CALL) || old.role == Role::InlineAsm;
        if is_direct || !is_access || old.is(Traits::RETURN) {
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
        let is_uncovered =
            || state.get(Register::STACK).address.is_none_or(|sp| self.layout.object_below(sp).is_some());
        let is_exposed = state.leaks_objects && (state.released.is_some() || is_uncovered());
        if is_exposed && (old.memory.is_empty() || !old.memory.iter().all(is_elsewhere)) {
            return undecided(format!("`{}` may reach an object while the frame is not there", old.source));
        }
        Ok(())
    }

    /// The old function sets sp itself.
    pub(super) fn allocate(&self, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        if !self.is_dynamic {
            return undecided(format!("`{at}` sets sp, though the function has no variable-sized object"));
        }
        state.forget_allocations(&self.layout);
        let sp = Some(Address { base: Base::Dynamic, offset: 0 });
        state.set(Register::STACK, Value { address: sp, ..Value::unknown(at) });
        state.call_frame = state.call_frame.map(|frame| CallFrame { sp: None, ..frame });
        (state.unprobed, state.leaks_objects) = (0, true);
        Ok(())
    }
}
