//! The instructions that frame lowering adds: arithmetic on addresses, saves, restores and probes.

use super::Prover;
use super::layout::{Address, Base};
use super::state::{Saved, State, Value, WHOLE};
use crate::model::{Function, Instruction, Operand};
use crate::riscv::Register;
use crate::target::Role;
use crate::validate::{Proof, Stop, refuted};

pub fn register(instruction: &Instruction, index: usize) -> Option<Register> {
    let mut registers = Register::within(instruction.reg(index)?.physical()?);
    registers.next().filter(|_| registers.next().is_none())
}

const ARITHMETIC: [&str; 15] = [
    "LUI",
    "ADDI",
    "ADDIW",
    "ADD",
    "SUB",
    "SLLI",
    "SRLI",
    "ANDI",
    "SH1ADD",
    "SH2ADD",
    "SH3ADD",
    "BSETI",
    "COPY",
    "MUL",
    "PseudoReadVLENB",
];

/// The bytes that a scalar load or store moves.
pub fn access_size(opcode: &str) -> Option<i64> {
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
            "MUL" => Address::constant(number(1)?.wrapping_mul(number(2)?)),
            "SRLI" => Address::constant(number(1).filter(|&value| value >= 0)?.wrapping_shr(number(2)? as u32)),
            "PseudoReadVLENB" => Address::constant(self.layout.vector_bytes?),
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
            self.follow_directive(instruction, &mut state.rules);
            return Ok(true);
        }
        let (name, at) = (self.new.opcode_name(instruction.opcode), instruction.source);
        let Some(first) = register(instruction, 0) else { return Ok(false) };
        self.check_form(instruction);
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
        // A narrower number reads as NaN unless all the bits above it are set.
        let boxed =
            |value: Value<'a>, bytes| if first.is_float() && value.bytes < bytes { Value::unknown(at) } else { value };
        let value = match (name, access_size(name).zip(instruction.imm(2))) {
            ("FMV_W_X" | "FMV_X_W", _) => boxed(narrowed(source, 4), 4),
            ("FMV_D_X" | "FMV_X_D", _) => boxed(narrowed(source, 8), 8),
            (_, Some((size, offset))) => {
                let Some(address) = source.address.map(|base| base.plus(offset)) else { return Ok(false) };
                if address.offset % size != 0 {
                    self.doubt(|| format!("`{at}` is misaligned"));
                }
                if !instruction.operands[0].reg().is_some_and(|first| first.is_def()) {
                    let saved = Saved { address, size, value: narrowed(state.get(first), size) };
                    return self.store(saved, first == Register::ZERO, at, state).map(|()| true);
                }
                let saved = state.saved.iter().find(|saved| saved.address == address);
                if saved.is_none() {
                    self.doubt(|| format!("`{at}` loads what nothing saved"));
                }
                let value =
                    saved.map_or(Value::unknown(at), |saved| boxed(narrowed(saved.value, size.min(saved.size)), size));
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
        if self.convention.foreign.contains(&first) {
            return refuted(at, "a scratch register", format!("{first}, which is reserved"));
        }
        if first == Register::STACK {
            self.move_stack(value, at, state)?;
        }
        state.set(first, value);
        Ok(true)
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
        if let Some(object) = layout.object_within(range).filter(|_| !is_probe || state.uses_objects) {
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
}
