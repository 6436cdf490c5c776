//! What one instruction means to the proof: a move, a formula, or something that must have a counterpart.

use foldhash::{HashMap, HashSet};

use super::{Bits, Formula, Place, WHOLE};
use crate::dataflow::each_cell;
use crate::ids::{MaskId, PhysReg, SlotId, Unit};
use crate::model::{Function, Instruction, Operand, Reg, RegFlags, RegOperand, SlotKind};
use crate::target::{Arch, Role, Traits};
use crate::validate::shape::{Key, Shape, SlotKey, slot_keys};

/// Something that an allocator may add, drop or repeat.
pub enum Step {
    Move { to: Vec<Place>, from: Vec<Place>, bits: Bits },
    Compute { formula: Formula, to: Vec<Place>, inputs: Vec<(Place, Bits)> },
}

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

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// One of the two functions.
pub struct Side<'f, 'a> {
    pub function: &'f Function<'a>,
    pub keys: Vec<SlotKey>,
    /// How many stack objects were there before the pass. Later ones are its spill slots.
    pub kept_slots: usize,
    pub reserved: &'f HashSet<Unit>,
    /// The offsets of the fixed objects that are only ever loaded.
    pub read_only: &'f HashSet<i64>,
    /// Whether the pass put scalar registers into lanes of vector ones.
    pub spills_to_lanes: bool,
}

impl<'f, 'a> Side<'f, 'a> {
    pub fn read_only_slots(function: &Function) -> HashSet<i64> {
        let immutable = function.slots.iter().filter(|slot| slot.fixed && slot.field("isImmutable") == Some("true"));
        let mut offsets: HashSet<i64> = immutable.map(|slot| slot.offset).collect();
        let keys = slot_keys(function);
        for instruction in function.instructions().filter(|each| each.role != Role::Debug) {
            for slot in instruction.operands.iter().filter_map(Operand::slot) {
                if let SlotKey::Fixed(offset) = keys[slot]
                    && (!instruction.is(Traits::MAY_LOAD) || instruction.is(Traits::MAY_STORE))
                {
                    let end = offset.saturating_add_unsigned(function.slots[slot].size);
                    offsets.retain(|other| !(offset..end).contains(other));
                }
            }
        }
        offsets
    }

    fn model(&self, operand: &RegOperand) -> Option<PhysReg> {
        let Some(register) = operand.virtual_register() else { return operand.physical() };
        let whole = self.function.model_of(register)?;
        operand.sub.map_or(Some(whole), |index| self.function.target().registers.part(whole, index))
    }

    pub fn bits(&self, operand: &RegOperand) -> Bits {
        let function = self.function;
        let Some(name) = self.model(operand).filter(|_| function.target().arch == Arch::RiscV) else { return WHOLE };
        match function.register_name(name).rsplit_once('_').map(|(_, width)| width) {
            Some("h") => 16,
            Some("f" | "w") => 32,
            Some("d") => 64,
            _ => WHOLE,
        }
    }

    pub fn survivors(&self, mask: MaskId) -> HashMap<Unit, Bits> {
        let (registers, mut survivors) = (&self.function.target().registers, HashMap::<Unit, Bits>::default());
        for register in registers.preserved(mask).iter() {
            let bits = self.bits(&RegOperand::new(Reg::Physical(register), RegFlags::empty()));
            for unit in registers.units(register) {
                survivors.entry(unit).and_modify(|known| *known = bits.max(*known)).or_insert(bits);
            }
        }
        survivors
    }

    fn word(&self) -> Bits {
        if self.function.subtarget.triple.starts_with("riscv32") { 32 } else { 64 }
    }

    pub fn places(&self, operand: &RegOperand) -> Vec<Place> {
        match operand.reg {
            Reg::None => Vec::new(),
            Reg::Physical(register) => self.function.target().registers.units(register).map(Place::Unit).collect(),
            Reg::Virtual(register) => {
                let cells = each_cell(self.function.cells_of(register, operand.sub));
                cells.map(|cell| Place::Virtual(register, cell as u8)).collect()
            }
        }
    }

    /// The cells that a def with `undef` leaves without a value.
    pub fn abandoned(&self, def: &RegOperand) -> Vec<Place> {
        match def.virtual_register().filter(|_| def.has(RegFlags::UNDEF)) {
            Some(_) => self.places(&RegOperand { sub: None, ..*def }),
            None => Vec::new(),
        }
    }

    /// Like `places`. The hardware knows nothing of `undef`, so only the old function `trusts_undef`.
    pub fn sources(&self, operand: &RegOperand, trusts_undef: bool, formulas: &mut Formulas) -> Vec<Place> {
        let places = self.places(operand);
        match operand.physical().filter(|&register| self.function.target().registers.is_constant(register)) {
            _ if trusts_undef && operand.has(RegFlags::UNDEF) => vec![Place::Nowhere; places.len()],
            Some(register) => constant(formulas.of(Definition::Constant(register)), places.len()),
            None => places,
        }
    }

    pub fn is_reserved(&self, operand: &RegOperand) -> bool {
        self.places(operand).iter().any(|place| matches!(place, Place::Unit(unit) if self.reserved.contains(unit)))
    }

    /// What `instruction` does, unless it must have a counterpart.
    pub fn steps(&self, instruction: &'f Instruction, is_old: bool, formulas: &mut Formulas<'f>) -> Option<Vec<Step>> {
        let result = instruction.reg(0).filter(|result| result.is_def());
        if instruction.role == Role::Debug
            || (instruction.role == Role::Kill && result.is_none_or(|def| def.physical().is_some()))
        {
            return Some(Vec::new());
        }
        let is_special = |def: &RegOperand| {
            def.physical().is_some_and(|register| !self.function.target().classes.allocates(register))
        };
        if result.is_some_and(|def| def.has(RegFlags::IMPLICIT) || self.is_reserved(def) || is_special(def)) {
            return None;
        }
        let step = match instruction.role {
            Role::ImplicitDef => forget(self.places(result?)),
            Role::Copy => {
                let (to, source) = (self.places(result?), instruction.reg(1)?);
                let (from, bits) = (self.sources(source, is_old, formulas), self.bits(result?).min(self.bits(source)));
                (to.len() == from.len()).then_some(Step::Move { to, from, bits })?
            }
            _ => self
                .lane_spill(instruction)
                .or_else(|| self.spill(instruction, formulas))
                .or_else(|| self.formula(instruction, is_old, formulas))?,
        };
        // An implicit def writes nothing, but tells that the rest of a wider register holds nothing yet.
        let abandoned = instruction.regs().filter(|def| def.is_def()).flat_map(|def| self.abandoned(def));
        let (Step::Move { to, .. } | Step::Compute { to, .. }) = &step;
        let abandoned: Vec<Place> = abandoned.filter(|place| !to.contains(place)).collect();
        Some(vec![step, forget(abandoned)])
    }

    fn lane_spill(&self, instruction: &Instruction) -> Option<Step> {
        let name = self.function.opcode_name(instruction.opcode);
        let saves = name == "SI_SPILL_S32_TO_VGPR";
        if !self.spills_to_lanes || !(saves || name == "SI_RESTORE_S32_FROM_VGPR") {
            return None;
        }
        let (vector, scalar) =
            (instruction.reg(usize::from(!saves))?.physical()?, self.places(instruction.reg(saves.into())?));
        let wave = if self.function.subtarget.is_wave32() { 32 } else { 64 };
        let lane = u8::try_from(instruction.imm(2)?).ok().filter(|&lane| lane < wave)?;
        let lane: Vec<Place> = (0..scalar.len() as u8).map(|cell| Place::Lane(vector, lane, cell)).collect();
        let (to, from) = if saves { (lane, scalar) } else { (scalar, lane) };
        Some(Step::Move { to, from, bits: WHOLE })
    }

    /// A store to one of the pass's own slots, or a load from one.
    fn spill(&self, instruction: &Instruction, formulas: &mut Formulas) -> Option<Step> {
        let (register, slot) = (instruction.reg(0)?, instruction.operands.get(1)?.slot()?);
        let object = &self.function.slots[slot];
        if !matches!(self.keys[slot], SlotKey::Local(position) if position >= self.kept_slots)
            || object.kind != SlotKind::Spill
        {
            return None;
        }
        let cells = self.places(register).len();
        let (bits, extension) = self.access(instruction, slot, cells)?;
        let memory: Vec<Place> = (0..cells as u8).map(|cell| Place::Slot(slot, cell)).collect();
        Some(match extension {
            _ if !register.is_def() => Step::Move { to: memory, from: self.sources(register, false, formulas), bits },
            Some(signed) => Step::Compute {
                formula: formulas.of(Definition::Extension(bits, signed)),
                to: self.places(register),
                inputs: vec![(memory[0], bits)],
            },
            None => Step::Move { to: self.places(register), from: memory, bits },
        })
    }

    /// How many bits of each cell a spill or a reload moves, and whether it extends them with their sign.
    fn access(&self, instruction: &Instruction, slot: SlotId, cells: usize) -> Option<(Bits, Option<bool>)> {
        let (function, size) = (self.function, self.function.slots[slot].size);
        let name = function.opcode_name(instruction.opcode);
        let explicit = instruction.operands.iter().filter(|operand| !operand.is_implicit()).count();
        if let Some(kind) = name.strip_prefix("SI_SPILL_").filter(|kind| !kind.starts_with("WWM")) {
            let stack = function.target_field("stackPtrOffsetReg").map(|register| register.text());
            let is_plain =
                explicit == 2 || (instruction.imm(3)? == 0 && stack? == function.reg_text(instruction.reg(2)?.reg));
            let is_scalar_slot = function.slots[slot].field("stack-id") == Some("sgpr-spill");
            return (is_plain && size >= 2 * cells as u64 && is_scalar_slot == kind.starts_with('S'))
                .then_some((WHOLE, None));
        }
        let is_whole_vector =
            ["VS1R", "VS2R", "VS4R", "VS8R", "VL1RE8", "VL2RE8", "VL4RE8", "VL8RE8", "PseudoVSPILL", "PseudoVRELOAD"];
        let is_scalable = function.slots[slot].field("stack-id") == Some("scalable-vector");
        if is_whole_vector.iter().any(|start| name.starts_with(start)) {
            return (is_scalable && size >= 8 * cells as u64).then_some((WHOLE, None));
        }
        let (bits, signed) = match name {
            "SD" | "FSD" | "LD" | "FLD" => (64, None),
            "SW" | "FSW" | "FLW" => (32, None),
            "FSH" | "FLH" => (16, None),
            "LW" => (32, (self.word() == 64).then_some(true)),
            "LWU" => (32, Some(false)),
            "LH" | "LHU" => (16, Some(name == "LH")),
            "LB" | "LBU" => (8, Some(name == "LB")),
            _ => return None,
        };
        let moved = if bits == self.word() && !name.starts_with('F') { WHOLE } else { bits };
        (instruction.imm(2)? == 0 && !is_scalable && size >= u64::from(bits / 8)).then_some((moved, signed))
    }

    fn formula(&self, instruction: &'f Instruction, is_old: bool, formulas: &mut Formulas<'f>) -> Option<Step> {
        let function = self.function;
        let to = self.places(instruction.reg(0).filter(|result| result.is_def())?);
        let is_zero = |index| instruction.reg(index).is_some_and(|zero| function.reg_text(zero.reg) == "$x0");
        // A reload can take the place of these.
        let extension = match (function.opcode_name(instruction.opcode), instruction.imm(2)) {
            ("ADDIW", Some(0)) => Some((32, true)),
            ("ADD_UW", _) if is_zero(2) => Some((32, false)),
            ("ANDI", Some(255)) => Some((8, false)),
            ("SEXT_B", _) => Some((8, true)),
            ("SEXT_H", _) => Some((16, true)),
            ("ZEXT_H_RV32" | "ZEXT_H_RV64", _) => Some((16, false)),
            _ => None,
        };
        if let Some(((bits, signed), input)) = extension.zip(instruction.reg(1)) {
            let inputs = self.sources(input, is_old, formulas).into_iter().map(|place| (place, bits)).collect();
            return Some(Step::Compute { formula: formulas.of(Definition::Extension(bits, signed)), to, inputs });
        }
        let (mut shape, description) =
            (Shape::of(instruction, &self.keys), function.target().opcodes.describe(instruction.opcode)?);
        let is_pure = instruction.is(Traits::REMATERIALIZABLE)
            && !instruction.is(Traits::MAY_STORE
                | Traits::SIDE_EFFECTS
                | Traits::CALL
                | Traits::TERMINATOR
                | Traits::CONVERGENT)
            && (!instruction.is(Traits::MAY_RAISE) || instruction.flags.contains("nofpexcept"))
            && (!instruction.is(Traits::MAY_LOAD) || self.loads_constant(instruction, &shape))
            && description.defs() == 1
            && description.implicit_defs().next().is_none()
            && !shape.has_labels();
        if !is_pure {
            return None;
        }
        let is_listed = |operand: &RegOperand| {
            let is_status = |register| !function.target().classes.allocates(register) || self.is_reserved(operand);
            operand.physical().is_some_and(|register| {
                function.register_name(register) != "exec"
                    && (is_status(register) || description.implicit_uses().any(|listed| listed == register))
            })
        };
        let mut inputs = Vec::new();
        for (index, operand) in instruction.indexed_regs().filter(|(_, operand)| !operand.is_def()) {
            match operand.physical().filter(|&register| function.target().registers.is_constant(register)) {
                _ if operand.has(RegFlags::IMPLICIT) && !is_listed(operand) => {}
                // As part of the shape, so that `ADDI $x0, 1` is a constant.
                Some(register) if index < shape.operands.len() => {
                    shape.operands[index] = Key::Text(function.register_name(register))
                }
                _ => inputs.extend(
                    self.sources(operand, is_old, formulas).into_iter().map(|place| (place, self.bits(operand))),
                ),
            }
        }
        let formula = formulas.of(Definition::Instruction(shape));
        Some(match inputs.is_empty() {
            true => Step::Move { from: constant(formula, to.len()), to, bits: WHOLE },
            false => Step::Compute { formula, to, inputs },
        })
    }

    fn loads_constant(&self, load: &Instruction, shape: &Shape) -> bool {
        let says =
            |word| load.memory.iter().filter(|memory| memory.head.split(['(', ' ']).any(|other| other == word)).count();
        let is_read_only =
            |key: &Key| matches!(key, Key::Slot(SlotKey::Fixed(offset)) if self.read_only.contains(offset));
        let is_constant_pool =
            !load.memory.is_empty() && load.memory.iter().all(|memory| memory.head.contains("from constant-pool"));
        let is_invariant =
            !load.memory.is_empty() && says("invariant") == load.memory.len() && load.slots().next().is_none();
        says("volatile") == 0 && (shape.operands.iter().any(is_read_only) || is_invariant || is_constant_pool)
    }
}

fn constant(formula: Formula, cells: usize) -> Vec<Place> {
    (0..cells as u8).map(|cell| Place::Constant(formula, cell)).collect()
}

pub fn forget(to: Vec<Place>) -> Step {
    Step::Move { from: vec![Place::Nowhere; to.len()], to, bits: WHOLE }
}
