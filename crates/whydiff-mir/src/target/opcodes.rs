//! A target's opcodes.

use bitflags::bitflags;

use super::columns::{Columns, Names, Rows};
use crate::ids::{Opcode, PhysReg};

bitflags! {
    /// What an opcode may do. The positions are those of LLVM 22's `MCID::Flag`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u64 {
        const GENERIC = 1 << 0;
        const VARIADIC = 1 << 1;
        const RETURN = 1 << 5;
        const CALL = 1 << 7;
        const BARRIER = 1 << 8;
        const TERMINATOR = 1 << 9;
        const BRANCH = 1 << 10;
        const INDIRECT_BRANCH = 1 << 11;
        const MAY_LOAD = 1 << 19;
        const MAY_STORE = 1 << 20;
        const MAY_RAISE = 1 << 21;
        const SIDE_EFFECTS = 1 << 24;
        const REMATERIALIZABLE = 1 << 29;
        const CONVERGENT = 1 << 36;
        const VARIADIC_DEFS = 1 << 39;
    }
}

/// What may stand in an operand position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandType {
    Any,
    Immediate,
    Register,
    Memory,
    PcRelative,
    /// A generic register; operands with the same index have the same type.
    Generic(u8),
    Target(u8),
}

/// One explicit operand of an opcode.
#[derive(Clone, Copy)]
pub struct OperandRule {
    pub(super) class: Option<u16>,
    pub(super) class_by_mode: bool,
    pub kind: OperandType,
    pub optional_def: bool,
    pub early_clobber: bool,
    pub tied_to: Option<usize>,
}

pub struct Opcodes {
    pub names: Names,
    shapes: Vec<u16>,
    traits: Vec<u64>,
    target_flags: Vec<u64>,
    defs: Vec<u16>,
    operands: Rows<u16>,
    implicit_defs: Rows<u16>,
    implicit_uses: Rows<u16>,
    call_frame: Vec<u16>,
}

impl Opcodes {
    pub(super) fn load(columns: &mut Columns) -> Self {
        Self {
            names: columns.names(),
            shapes: columns.column(),
            traits: columns.column(),
            target_flags: columns.column(),
            defs: columns.column(),
            operands: columns.rows(),
            implicit_defs: columns.rows(),
            implicit_uses: columns.rows(),
            call_frame: columns.column(),
        }
    }

    pub fn traits(&self, opcode: Opcode) -> Traits {
        self.describe(opcode).map_or(Traits::empty(), Description::traits)
    }

    pub fn describe(&self, opcode: Opcode) -> Option<Description<'_>> {
        Some(Description { opcodes: self, shape: usize::from(*self.shapes.get(usize::from(opcode))?) })
    }

    pub fn operand_rule(&self, opcode: Opcode, index: usize) -> Option<OperandRule> {
        self.describe(opcode)?.operands().nth(index)
    }

    pub fn opens_call_frame(&self, opcode: Opcode) -> bool {
        self.call_frame.first() == Some(&opcode.0)
    }

    pub fn closes_call_frame(&self, opcode: Opcode) -> bool {
        self.call_frame.last() == Some(&opcode.0)
    }
}

#[derive(Clone, Copy)]
pub struct Description<'t> {
    opcodes: &'t Opcodes,
    shape: usize,
}

impl<'t> Description<'t> {
    pub fn traits(self) -> Traits {
        Traits::from_bits_retain(self.opcodes.traits[self.shape])
    }

    /// Bits whose meaning is the target's own.
    pub fn target_flags(self) -> u64 {
        self.opcodes.target_flags[self.shape]
    }

    pub fn defs(self) -> usize {
        self.opcodes.defs[self.shape].into()
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = OperandRule> + 't {
        self.opcodes.operands.get(self.shape).as_chunks().0.iter().map(|&[class, kind, bits, tied]| OperandRule {
            class: (class != u16::MAX).then_some(class),
            class_by_mode: bits & 1 != 0,
            kind: match kind as u8 {
                1 => OperandType::Immediate,
                2 => OperandType::Register,
                3 => OperandType::Memory,
                4 => OperandType::PcRelative,
                index @ 6..=11 => OperandType::Generic(index - 6),
                own @ 13.. => OperandType::Target(own),
                _ => OperandType::Any,
            },
            optional_def: bits & 2 != 0,
            early_clobber: bits & 4 != 0,
            tied_to: (tied != u16::MAX).then_some(tied.into()),
        })
    }

    pub fn implicit_defs(self) -> impl Iterator<Item = PhysReg> + 't {
        self.opcodes.implicit_defs.get(self.shape).iter().copied().map(PhysReg)
    }

    pub fn implicit_uses(self) -> impl Iterator<Item = PhysReg> + 't {
        self.opcodes.implicit_uses.get(self.shape).iter().copied().map(PhysReg)
    }
}

/// The opcodes that all targets share and that need rules of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Phi,
    Copy,
    ImplicitDef,
    Kill,
    Bundle,
    InlineAsm,
    Cfi,
    Debug,
    Other,
}

impl Role {
    pub fn of(opcode: &str) -> Self {
        match opcode {
            "PHI" | "G_PHI" => Self::Phi,
            "COPY" => Self::Copy,
            "IMPLICIT_DEF" => Self::ImplicitDef,
            "KILL" => Self::Kill,
            "BUNDLE" => Self::Bundle,
            "INLINEASM" | "INLINEASM_BR" => Self::InlineAsm,
            "CFI_INSTRUCTION" => Self::Cfi,
            "DBG_VALUE" | "DBG_VALUE_LIST" | "DBG_INSTR_REF" | "DBG_PHI" | "DBG_LABEL" => Self::Debug,
            _ => Self::Other,
        }
    }
}
