//! The instructions that frame lowering adds: arithmetic on addresses, saves, restores, probes and CFI.

use super::Prover;
use super::layout::{Address, Base};
use super::state::{Saved, State, Value, WHOLE};
use crate::model::{Function, Instruction, Operand};
use crate::riscv::Register;
use crate::target::Role;
use crate::validate::{Proof, Stop, refuted, undecided};

pub fn register(instruction: &Instruction, index: usize) -> Option<Register> {
    let mut registers = Register::within(instruction.reg(index)?.physical()?);
    registers.next().filter(|_| registers.next().is_none())
}

const ARITHMETIC: [&str; 13] =
    ["LUI", "ADDI", "ADDIW", "ADD", "SUB", "SLLI", "SRLI", "ANDI", "SH1ADD", "SH2ADD", "SH3ADD", "BSETI", "COPY"];

/// The bytes that a scalar load or store moves.
fn access_size(opcode: &str) -> Option<i64> {
    match opcode {
        "SD" | "LD" | "FSD" | "FLD" => Some(8),
        "SW" | "LW" | "FSW" | "FLW" => Some(4),
        _ => None,
    }
}

impl<'a> Prover<'_, 'a> {
    /// The address or number that `instruction` computes, given those that `known` has for registers.
    pub(super) fn evaluate(
        &self,
        function: &Function,
        instruction: &Instruction,
        known: impl Fn(Register) -> Option<Address>,
    ) -> Option<Address> {
        let input = |index: usize| match instruction.operands.get(index)? {
            Operand::Imm(value, _) => Some(Address::constant(*value)),
            Operand::Slot(slot) => Some(Address { base: Base::Object(*slot), offset: 0 }),
            _ => known(register(instruction, index)?).filter(|known| known.base != Base::Shifted),
        };
        let number = |index| input(index)?.as_constant();
        let shift = |value: i64, by: i64| value.wrapping_shl(by as u32);
        let result = match function.opcode_name(instruction.opcode) {
            "COPY" if function.register_name(instruction.reg(0)?.physical()?).contains(['_', 'f']) => return None,
            "COPY" => input(1)?,
            "LUI" => Address::constant(((number(1)? << 12) as i32).into()),
            "ADDI" => input(1)?.plus(number(2)?),
            "ADDIW" => Address::constant((number(1)?.wrapping_add(number(2)?) as i32).into()),
            "ADD" => {
                number(2).and_then(|right| Some(input(1)?.plus(right))).or_else(|| Some(input(2)?.plus(number(1)?)))?
            }
            "SUB" => input(1)?.plus(number(2)?.wrapping_neg()),
            "SLLI" => Address::constant(shift(number(1)?, number(2)?)),
            "BSETI" => Address::constant(number(1)? | shift(1, number(2)?)),
            name @ ("SH1ADD" | "SH2ADD" | "SH3ADD") => {
                input(2)?.plus(shift(number(1)?, (name.as_bytes()[2] - b'0').into()))
            }
            _ => return None,
        };
        Some(if self.convention.word == 4 {
            Address { offset: (result.offset as i32).into(), ..result }
        } else {
            result
        })
    }

    pub(super) fn is_arithmetic(&self, instruction: &Instruction) -> bool {
        ARITHMETIC.contains(&self.new.opcode_name(instruction.opcode))
            && instruction.operands.iter().all(|operand| operand.imm().is_some() || operand.reg().is_some())
    }

    /// Interprets an instruction that has no counterpart. Returns false if it is of no kind that lowering adds.
    pub(super) fn inserted(&self, instruction: &Instruction<'a>, state: &mut State<'a>) -> Proof<'a, bool> {
        if instruction.role == Role::Cfi {
            self.check_cfi(instruction, state);
            return Ok(true);
        }
        let (name, at) = (self.new.opcode_name(instruction.opcode), instruction.source);
        let Some(first) = register(instruction, 0) else { return Ok(false) };
        let source = register(instruction, 1).map_or_else(Value::default, |source| state.get(source));
        let narrowed = |value: Value<'a>, bytes: i64| {
            let is_whole =
                bytes >= self.convention.word && (value.mirrors.or(value.initial)).is_none_or(|held| !held.is_float());
            Value {
                bytes: if is_whole { value.bytes } else { value.bytes.min(bytes) },
                address: value.address.filter(|_| is_whole),
                writer: Some(at),
                ..value
            }
        };
        let value = match (name, access_size(name).zip(instruction.imm(2))) {
            ("FMV_W_X" | "FMV_X_W", _) => narrowed(source, 4),
            ("FMV_D_X" | "FMV_X_D", _) => narrowed(source, 8),
            (_, Some((size, offset))) => {
                let Some(address) = source.address.map(|base| base.plus(offset)) else { return Ok(false) };
                if !instruction.operands[0].reg().is_some_and(|first| first.is_def()) {
                    let saved = Saved { address, size, value: narrowed(state.get(first), size) };
                    return self.store(saved, first == Register::ZERO, at, state).map(|()| true);
                }
                let saved = state.saved.iter().find(|saved| saved.address == address);
                let value = saved.map_or(Value::unknown(at), |saved| narrowed(saved.value, size.min(saved.size)));
                // A value that was spoiled in memory was lost there, not here.
                let is_spoiled = value.mirrors.or(value.initial).is_none();
                Value {
                    writer: saved.and_then(|saved| saved.value.writer).filter(|_| is_spoiled).or(Some(at)),
                    ..value
                }
            }
            ("ADDI", _) if instruction.imm(2) == Some(0) && source.address.is_none() => {
                Value { writer: Some(at), ..source }
            }
            _ if self.is_arithmetic(instruction) => {
                let address = self.evaluate(self.new, instruction, |input| state.get(input).address);
                let realigned = || self.realignment(name, source.address?, instruction.imm(2)?);
                Value { address: address.or_else(realigned), bytes: WHOLE, ..Value::unknown(at) }
            }
            _ => return Ok(false),
        };
        self.write(first, value, at, state).map(|()| true)
    }

    /// A step in rounding the bottom of the frame down: one AND, or a shift right and then left.
    fn realignment(&self, opcode: &str, input: Address, immediate: i64) -> Option<Address> {
        let is_bottom = input == Address::ENTRY.plus(-self.layout.size);
        let alignment = match opcode {
            "SRLI" if is_bottom => return Some(Address { base: Base::Shifted, offset: immediate }),
            "SLLI" if input == (Address { base: Base::Shifted, offset: immediate }) && immediate < 40 => 1 << immediate,
            "ANDI" if is_bottom && immediate < 0 && immediate.unsigned_abs().is_power_of_two() => -immediate,
            _ => return None,
        };
        let first = self.layout.realignment.get().unwrap_or(alignment);
        self.layout.realignment.set(Some(first));
        (alignment == first && alignment >= self.layout.alignment)
            .then_some(Address { base: Base::Realigned, offset: 0 })
    }

    fn write(&self, to: Register, value: Value<'a>, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        let is_frame_register = matches!(to, Register::ZERO | Register::STACK | Register::FRAME | Register::BASE);
        if !is_frame_register && self.convention.reserved.contains(&to) {
            return refuted(at, "a scratch register", format!("{to}, which is reserved"));
        }
        if to == Register::STACK {
            let is_in_stack = |sp: &Address| {
                self.layout.is_at_least(Address::ENTRY, *sp) && (sp.base != Base::Dynamic || sp.offset <= 0)
            };
            let Some(sp) = value.address.filter(is_in_stack) else {
                return refuted(at, "sp no higher than it was on entry, or than the last allocation", value.describe());
            };
            let lowered = state.get(to).address.and_then(|before| self.layout.gap(before, sp)).unwrap_or(0);
            state.unprobed = state.unprobed.saturating_add(lowered).max(0);
            if let Some(size) = self.probe_size().filter(|size| state.unprobed >= 2 * size) {
                return refuted(
                    at,
                    format!("a probe for every {size} bytes"),
                    format!("{} bytes without one", state.unprobed),
                );
            }
            // A signal handler may overwrite anything below sp.
            state.spoil(at, |saved| !self.layout.is_at_least(saved.address, sp));
        }
        state.set(to, value);
        Ok(())
    }

    fn probe_size(&self) -> Option<i64> {
        self.old.attributes.value("probe-stack")?;
        Some(
            self.old
                .attributes
                .value("stack-probe-size")
                .and_then(|size| size.parse::<u32>().ok())
                .map_or(4096, i64::from),
        )
    }

    fn store(&self, saved: Saved<'a>, is_probe: bool, at: &'a str, state: &mut State<'a>) -> Proof<'a> {
        let (layout, range) = (&self.layout, (saved.address, saved.size));
        let sp = state.get(Register::STACK);
        let wrong = |found: String| Stop::Refuted {
            at,
            expected: "a store to a free slot of this function's frame".to_owned(),
            found: format!("a store to {}, {found}", saved.address),
            lost_at: None,
        };
        if !layout.is_at_least(Address::ENTRY, saved.address.plus(saved.size)) {
            return Err(wrong("in the caller's frame".to_owned()));
        }
        if !sp.address.is_some_and(|sp| layout.is_at_least(saved.address, sp)) {
            return Err(wrong(format!("below sp, which is {}", sp.describe())));
        }
        if saved.address.base == Base::Dynamic && saved.address.offset + saved.size > 0 {
            return Err(wrong("in a dynamic allocation".to_owned()));
        }
        let may_hit = |object: &&super::layout::Object| layout.may_overlap(range, (object.address, object.size));
        if let Some(object) = layout.objects.iter().filter(|_| !is_probe || state.uses_objects).find(may_hit) {
            return Err(wrong(format!("in {}", object.name)));
        }
        if state.call_frame.is_some_and(|frame| frame.sp.is_some_and(|sp| layout.may_overlap(range, (sp, frame.size))))
        {
            return Err(wrong("among the arguments of a call".to_owned()));
        }
        if sp.address == Some(saved.address) {
            state.unprobed = 0;
        }
        state.saved.retain(|other| other.address != saved.address);
        state.spoil(at, |other| layout.may_overlap(range, (other.address, other.size)));
        state.saved.extend((!is_probe).then_some(saved));
        Ok(())
    }

    /// Runs the first and the last round of a probe loop; the others lie between them.
    pub(super) fn probe(&self, [lower, store, branch]: [&Instruction<'a>; 3], state: &mut State<'a>) -> Proof<'a> {
        let known = |instruction, index| state.get(register(instruction, index)?).address;
        let is_sp = |instruction, index| register(instruction, index) == Some(Register::STACK);
        let is_usual = self.new.opcode_name(lower.opcode) == "SUB"
            && [(lower, 0), (lower, 1), (store, 1), (branch, 0)].into_iter().all(|(each, index)| is_sp(each, index))
            && !is_sp(branch, 1)
            && register(store, 0) == Some(Register::ZERO)
            && store.imm(2) == Some(0)
            && access_size(self.new.opcode_name(store.opcode)).is_some()
            && !state.uses_objects;
        let step = known(lower, 2).and_then(Address::as_constant).filter(|&step| step > 0 && is_usual);
        let (Some(step), Some(start), Some(end)) = (step, known(lower, 1), known(branch, 1)) else {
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
        Ok(())
    }

    /// Notes a directive that misplaces the frame or a saved register. Missing ones are not noticed.
    fn check_cfi(&self, instruction: &Instruction<'a>, state: &State<'a>) {
        let Some(Operand::Symbolic(_, text)) = instruction.operands.first() else { return };
        let words: Vec<&str> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let named =
            |word: &str| Register::within(self.new.target().registers.names.find(word.strip_prefix('$')?)?).next();
        let (register, offset) = match words[..] {
            ["def_cfa_offset", offset] => (Some(Register::STACK), offset),
            ["def_cfa" | "offset", register, offset] => (named(register), offset),
            _ => return,
        };
        let (Some(register), Ok(offset)) = (register, offset.parse::<i32>().map(i64::from)) else { return };
        let is_right = if words[0] == "offset" {
            let is_it =
                |saved: &Saved| saved.address == Address::ENTRY.plus(offset) && saved.value.initial == Some(register);
            state.saved.iter().any(is_it)
        } else {
            state.get(register).address == Some(Address::ENTRY.plus(-offset))
        };
        if !is_right {
            self.wrong_directive.set(Some(instruction.source));
        }
    }
}
