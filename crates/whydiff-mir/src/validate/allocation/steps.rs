//! What one instruction means to the proof: a move, a formula, or something that must have a counterpart.

use foldhash::{HashMap, HashSet};

use super::formulas::{Formulas, WrittenArguments};
use super::threads::VectorUnits;
use super::{Bits, Formula, Place, WHOLE};
use crate::dataflow::each_cell;
use crate::ids::{MaskId, PhysReg, Unit};
use crate::model::{Function, Instruction, Reg, RegFlags, RegOperand};
use crate::target::{Arch, Role};
use crate::validate::tables::SlotKey;

/// Something that an allocator may add, drop or repeat.
pub enum Step {
    /// A floating-point register that is filled from elsewhere holds nothing unless `boxed` bits are right, because a
    /// narrower number reads as NaN unless all the bits above it are set.
    Move { to: Vec<Place>, from: Vec<Place>, bits: Bits, boxed: Bits },
    Compute {
        formula: Formula,
        to: Vec<Place>,
        inputs: Vec<(Place, Bits)>,
        may_fault: bool,
        /// The positions of the inputs that the new function marks `undef`.
        disowned: Vec<usize>,
    },
}

impl Step {
    pub fn copy(to: Vec<Place>, from: Vec<Place>) -> Self {
        Self::Move { to, from, bits: WHOLE, boxed: 0 }
    }

    pub fn compute(formula: Formula, to: Vec<Place>, inputs: Vec<(Place, Bits)>) -> Self {
        Self::Compute { formula, to, inputs, may_fault: false, disowned: Vec::new() }
    }

    fn forget(to: Vec<Place>) -> Self {
        let from = vec![Place::Nowhere; to.len()];
        Self::copy(to, from)
    }

    pub fn results(&self) -> &[Place] {
        let (Self::Move { to, .. } | Self::Compute { to, .. }) = self;
        to
    }
}

/// One of the two functions.
pub struct Side<'f, 'a> {
    pub function: &'f Function<'a>,
    pub is_old: bool,
    pub keys: Vec<SlotKey>,
    pub reserved: &'f HashSet<Unit>,
    pub vector_units: &'f VectorUnits,
    pub written: &'f WrittenArguments,
    /// Whether the pass put scalar registers into lanes of vector ones.
    pub spills_to_lanes: bool,
}

impl<'f> Side<'f, '_> {
    fn model(&self, operand: &RegOperand) -> Option<PhysReg> {
        let Some(register) = operand.virtual_register() else { return operand.physical() };
        let whole = self.function.model_of(register)?;
        self.function.target().registers.part_or_whole(whole, operand.sub)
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

    /// The width of a RISC-V floating-point register; 0 for any other.
    pub fn box_width(&self, operand: &RegOperand) -> Bits {
        let is_float =
            |model| self.function.target().arch == Arch::RiscV && self.function.register_name(model).starts_with('f');
        if self.model(operand).is_some_and(is_float) { self.bits(operand) } else { 0 }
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

    /// Like `places`. The hardware knows nothing of `undef`, so in the new function that flag is only a claim.
    pub fn sources(&self, operand: &RegOperand, formulas: &mut Formulas) -> Vec<Place> {
        let places = self.places(operand);
        match operand.physical().filter(|&register| self.function.target().registers.is_constant(register)) {
            _ if self.is_old && operand.has(RegFlags::UNDEF) => vec![Place::Nowhere; places.len()],
            Some(register) => formulas.constant_register(register, places.len()),
            None => places,
        }
    }

    pub fn is_reserved(&self, operand: &RegOperand) -> bool {
        let mut units = operand.physical().into_iter().flat_map(|each| self.function.target().registers.units(each));
        units.any(|unit| self.reserved.contains(&unit))
    }

    /// What `instruction` does, unless it must have a counterpart.
    pub fn steps(&self, instruction: &'f Instruction, formulas: &mut Formulas<'f>) -> Option<Vec<Step>> {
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
            Role::ImplicitDef => Step::forget(self.places(result?)),
            Role::Copy => self.copy(result?, instruction.reg(1)?, formulas)?,
            _ => self
                .lane_spill(instruction)
                .or_else(|| self.spill(instruction, formulas))
                .or_else(|| self.extension(instruction, formulas))
                .or_else(|| self.formula(instruction, formulas))?,
        };
        // An implicit def writes nothing, but tells that the rest of a wider register holds nothing yet.
        let abandoned = instruction.regs().filter(|def| def.is_def()).flat_map(|def| self.abandoned(def));
        let abandoned: Vec<Place> = abandoned.filter(|place| !step.results().contains(place)).collect();
        let rest = (!abandoned.is_empty()).then(|| Step::forget(abandoned));
        Some(std::iter::once(step).chain(rest).collect())
    }

    fn copy(&self, result: &RegOperand, source: &RegOperand, formulas: &mut Formulas) -> Option<Step> {
        let (to, from) = (self.places(result), self.sources(source, formulas));
        // LLVM never turns such a COPY into an instruction.
        let is_dropped = source.has(RegFlags::UNDEF) || (!self.is_old && result.has(RegFlags::DEAD));
        let boxed = if self.box_width(source) == 0 { self.box_width(result) } else { 0 };
        match to.len() == from.len() {
            true if is_dropped => Some(Step::forget(to)),
            true => Some(Step::Move { to, from, bits: self.bits(result).min(self.bits(source)), boxed }),
            false => None,
        }
    }
}
