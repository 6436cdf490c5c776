//! Instructions that give the same result from the same inputs wherever they run, and so may be repeated.

use foldhash::HashMap;

use super::steps::{Side, Step};
use super::{Bits, Formula, Place};
use crate::ids::PhysReg;
use crate::model::{Function, Instruction, Memory, Operand, RegFlags, RegOperand, StackObject};
use crate::target::{Arch, Role, Traits};
use crate::validate::shape::{Key, Shape};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Definition<'i> {
    Instruction(Shape<'i>),
    /// A register that always reads the same.
    Constant(PhysReg),
    /// The low bits of a value, with or without their sign.
    Extension(Bits, bool),
}

#[derive(Default)]
pub struct Formulas<'i>(HashMap<Definition<'i>, Formula>);

impl<'i> Formulas<'i> {
    fn of(&mut self, definition: Definition<'i>) -> Formula {
        let next = Formula(self.0.len() as u32);
        *self.0.entry(definition).or_insert(next)
    }

    pub fn extension(&mut self, bits: Bits, signed: bool) -> Formula {
        self.of(Definition::Extension(bits, signed))
    }

    pub fn constant_register(&mut self, register: PhysReg, cells: usize) -> Vec<Place> {
        constant(self.of(Definition::Constant(register)), cells)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

fn constant(formula: Formula, cells: usize) -> Vec<Place> {
    (0..cells as u8).map(|cell| Place::Constant(formula, cell)).collect()
}

/// The bytes of the incoming arguments that a function may write, as ranges in order and apart.
pub struct WrittenArguments(Vec<(i64, i64)>);

impl WrittenArguments {
    pub fn of(function: &Function) -> Self {
        let range = |slot: &StackObject| (slot.offset, slot.offset.saturating_add_unsigned(slot.size.max(1)));
        let only_loads = |each: &Instruction| each.is(Traits::MAY_LOAD) && !each.is(Traits::MAY_STORE);
        let others = function.instructions().filter(|each| each.role != Role::Debug && !only_loads(each));
        let named =
            others.flat_map(|each| each.operands.iter().filter_map(Operand::slot)).map(|id| &function.slots[id]);
        let mutable = function.slots.iter().filter(|slot| !slot.is_immutable());
        let mut ranges: Vec<(i64, i64)> = named.chain(mutable).filter(|slot| slot.fixed).map(range).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| (next.0 <= last.1).then(|| last.1 = last.1.max(next.1)).is_some());
        Self(ranges)
    }

    /// Whether `slot` is an incoming argument of which no byte is written.
    fn leave_alone(&self, slot: &StackObject) -> bool {
        let next = self.0.get(self.0.partition_point(|&(_, end)| end <= slot.offset));
        slot.fixed && next.is_none_or(|&(start, _)| start >= slot.offset.saturating_add_unsigned(slot.size))
    }
}

impl<'f> Side<'f, '_> {
    /// A reload can take the place of these.
    pub fn extension(&self, instruction: &Instruction, formulas: &mut Formulas) -> Option<Step> {
        let function = self.function;
        let is_zero = |index| instruction.reg(index).is_some_and(|zero| function.reg_text(zero.reg) == "$x0");
        let (bits, signed) = match (function.opcode_name(instruction.opcode), instruction.imm(2)) {
            ("ADDIW", Some(0)) => (32, true),
            ("ADD_UW", _) if is_zero(2) => (32, false),
            ("ANDI", Some(255)) => (8, false),
            ("SEXT_B", _) => (8, true),
            ("SEXT_H", _) => (16, true),
            ("ZEXT_H_RV32" | "ZEXT_H_RV64", _) => (16, false),
            _ => return None,
        };
        let inputs = self.sources(instruction.reg(1)?, formulas).into_iter().map(|place| (place, bits)).collect();
        Some(Step::compute(formulas.extension(bits, signed), self.places(instruction.reg(0)?), inputs))
    }

    pub fn formula(&self, instruction: &'f Instruction, formulas: &mut Formulas<'f>) -> Option<Step> {
        let function = self.function;
        let description = function.target().opcodes.describe(instruction.opcode)?;
        let acts = Traits::MAY_STORE | Traits::SIDE_EFFECTS | Traits::CALL | Traits::TERMINATOR | Traits::CONVERGENT;
        let is_pure = instruction.is(Traits::REMATERIALIZABLE)
            && !instruction.is(acts)
            && (!instruction.is(Traits::MAY_RAISE) || instruction.flags.contains("nofpexcept"))
            && (!instruction.is(Traits::MAY_LOAD) || self.loads_constant(instruction))
            && description.defs() == 1
            && description.implicit_defs().next().is_none();
        let to = self.places(instruction.reg(0).filter(|result| is_pure && result.is_def())?);
        let mut shape = Shape::of(instruction, &self.keys);
        if shape.has_labels() || self.has_hidden_input(instruction, *to.first()?) {
            return None;
        }
        let is_listed = |operand: &RegOperand| {
            let is_status = |register| !function.target().classes.allocates(register) || self.is_reserved(operand);
            operand.physical().is_some_and(|register| {
                function.register_name(register) != "exec"
                    && (is_status(register) || description.implicit_uses().any(|listed| listed == register))
            })
        };
        let (mut inputs, mut disowned) = (Vec::new(), Vec::new());
        for (index, operand) in instruction.indexed_regs().filter(|(_, operand)| !operand.is_def()) {
            match operand.physical().filter(|&register| function.target().registers.is_constant(register)) {
                _ if operand.has(RegFlags::IMPLICIT) && !is_listed(operand) => {}
                // As part of the shape, so that `ADDI $x0, 1` is a constant.
                Some(register) if index < shape.operands.len() => {
                    shape.operands[index] = Key::Text(function.register_name(register))
                }
                _ => {
                    let start = inputs.len();
                    inputs.extend(self.sources(operand, formulas).into_iter().map(|place| (place, self.bits(operand))));
                    disowned.extend((start..inputs.len()).filter(|_| operand.has(RegFlags::UNDEF)));
                }
            }
        }
        let formula = formulas.of(Definition::Instruction(shape));
        Some(match inputs.is_empty() {
            true => Step::copy(to.clone(), constant(formula, to.len())),
            false => {
                let may_fault = instruction.is(Traits::MAY_LOAD) && instruction.slots().next().is_none();
                Step::Compute { formula, to, inputs, may_fault, disowned }
            }
        })
    }

    /// Whether the result rests on more than the explicit operands and the status registers: on where it stands, on
    /// which threads run, on a register that `m0` picks, or on what the result held before.
    fn has_hidden_input(&self, instruction: &Instruction, result: Place) -> bool {
        let function = self.function;
        let mut implicit = instruction.regs().filter(|operand| operand.has(RegFlags::IMPLICIT) && !operand.is_def());
        function.opcode_name(instruction.opcode).contains("GETPC")
            || implicit.any(|operand| match operand.physical().map(|register| function.register_name(register)) {
                Some("exec") => !self.vector_units.holds(function, result),
                name => name == Some("m0") || operand.tied_def.is_some(),
            })
    }

    fn loads_constant(&self, load: &Instruction) -> bool {
        let function = self.function;
        if load.memory.iter().any(|memory| memory.says("volatile")) {
            return false;
        }
        if let Some(position) = load.operands.iter().position(|operand| operand.slot().is_some()) {
            let object = load.operands[position].slot().map(|slot| &function.slots[slot]);
            let offset = load.operands[position..].iter().find_map(Operand::imm).unwrap_or(0);
            return object.is_some_and(|object| self.written.leave_alone(object) && (offset as u64) < object.size);
        }
        // Memory that is only invariant may be freed. A GPU kernel's cannot, and LLVM counts on that.
        let lasts = |memory: &Memory| memory.says("dereferenceable") || function.target().arch == Arch::Amdgpu;
        let is_constant = |memory: &Memory| {
            memory.head.contains("from constant-pool")
                || (memory.says("invariant") && memory.slot.is_none() && lasts(memory))
        };
        !load.memory.is_empty() && load.memory.iter().all(is_constant)
    }
}
