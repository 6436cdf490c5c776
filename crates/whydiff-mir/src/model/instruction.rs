//! Instructions and their operands.

use std::borrow::Cow;

use bitflags::bitflags;

use crate::ids::{BlockId, MaskId, Opcode, PhysReg, SlotId, SubIndex, VirtReg};
use crate::target::{Role, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reg {
    None,
    Physical(PhysReg),
    Virtual(VirtReg),
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct RegFlags: u16 {
        const DEF = 1 << 0;
        const IMPLICIT = 1 << 1;
        const DEAD = 1 << 2;
        const KILLED = 1 << 3;
        const UNDEF = 1 << 4;
        const INTERNAL = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        const DEBUG = 1 << 7;
        const RENAMABLE = 1 << 8;
        /// The text states the register's class or bank here.
        const SHOWS_CLASS = 1 << 9;
        /// The text states the register's type here.
        const SHOWS_TYPE = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegOperand {
    pub reg: Reg,
    pub sub: Option<SubIndex>,
    pub flags: RegFlags,
    /// The position of the def that the text ties this use to. Opcodes have ties of their own.
    pub tied_def: Option<u16>,
}

impl RegOperand {
    pub fn new(reg: Reg, flags: RegFlags) -> Self {
        Self { reg, sub: None, flags, tied_def: None }
    }

    pub fn has(&self, flags: RegFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn is_def(&self) -> bool {
        self.has(RegFlags::DEF)
    }

    /// Whether the register's earlier value matters. Writing a part keeps the rest, so it counts.
    pub fn reads(&self) -> bool {
        !self.has(RegFlags::UNDEF | RegFlags::INTERNAL) && (!self.is_def() || self.sub.is_some())
    }

    pub fn physical(&self) -> Option<PhysReg> {
        if let Reg::Physical(register) = self.reg { Some(register) } else { None }
    }

    pub fn virtual_register(&self) -> Option<VirtReg> {
        if let Reg::Virtual(register) = self.reg { Some(register) } else { None }
    }
}

/// The kinds of operand that are kept as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbolic {
    Global,
    ExternalSymbol,
    Constant(u32),
    JumpTable(u32),
    /// An integer with an IR type, or with target flags.
    Integer,
    Float,
    Metadata,
    Cfi,
    CustomMask,
    Predicate,
    Intrinsic,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    Reg(RegOperand),
    /// A value, and the `/* comment */` after it.
    Imm(i64, &'a str),
    Block(BlockId),
    Slot(SlotId),
    Mask(MaskId),
    SubIndex(SubIndex),
    Symbolic(Symbolic, Cow<'a, str>),
}

impl Operand<'_> {
    pub fn reg(&self) -> Option<&RegOperand> {
        if let Self::Reg(operand) = self { Some(operand) } else { None }
    }

    pub fn reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Self::Reg(operand) = self { Some(operand) } else { None }
    }

    pub fn imm(&self) -> Option<i64> {
        if let Self::Imm(value, _) = self { Some(*value) } else { None }
    }

    pub fn block(&self) -> Option<BlockId> {
        if let Self::Block(block) = self { Some(*block) } else { None }
    }

    pub fn slot(&self) -> Option<SlotId> {
        if let Self::Slot(slot) = self { Some(*slot) } else { None }
    }

    pub fn is_implicit(&self) -> bool {
        self.reg().is_some_and(|operand| operand.has(RegFlags::IMPLICIT))
    }
}

/// A memory operand: text, split around the stack object that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory<'a> {
    pub head: Cow<'a, str>,
    pub slot: Option<SlotId>,
    pub tail: &'a str,
}

impl Memory<'_> {
    /// The words before the size: flags, the direction, and an atomic ordering.
    fn words(&self) -> impl Iterator<Item = &str> {
        self.head[1..].split(' ').take_while(|word| !word.starts_with('(') && !matches!(*word, "from" | "into" | "on"))
    }

    pub fn says(&self, word: &str) -> bool {
        self.words().any(|own| own == word)
    }

    pub fn loads(&self) -> bool {
        self.says("load")
    }

    pub fn stores(&self) -> bool {
        self.says("store")
    }
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub opcode: Opcode,
    pub role: Role,
    pub traits: Traits,
    /// Whether it is in one bundle with the instruction before it.
    pub bundled: bool,
    /// The words before the opcode, such as `frame-setup` or `nsw`.
    pub flags: &'a str,
    pub operands: Vec<Operand<'a>>,
    /// What follows the operands: `debug-location` and the like.
    pub annotations: &'a str,
    pub memory: Vec<Memory<'a>>,
    /// The comment lines above it.
    pub comments: &'a str,
    /// The comment at the end of its line.
    pub remark: &'a str,
    /// Its text in the file; empty if a pass made it.
    pub source: &'a str,
}

impl Instruction<'_> {
    /// Whether it has any of `traits`.
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> + Clone {
        self.operands.iter().filter_map(Operand::reg)
    }

    pub fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::reg_mut)
    }

    /// The register operands, each with its position.
    pub fn indexed_regs(&self) -> impl Iterator<Item = (usize, &RegOperand)> {
        self.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.reg()?)))
    }

    pub fn reg(&self, index: usize) -> Option<&RegOperand> {
        self.operands.get(index)?.reg()
    }

    pub fn imm(&self, index: usize) -> Option<i64> {
        self.operands.get(index)?.imm()
    }

    pub fn targets(&self) -> impl Iterator<Item = BlockId> {
        self.operands.iter().filter_map(Operand::block)
    }

    /// The stack objects that its operands and memory operands name.
    pub fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.operands.iter().filter_map(Operand::slot).chain(self.memory.iter().filter_map(|memory| memory.slot))
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut SlotId> {
        let operands = self.operands.iter_mut().filter_map(|operand| match operand {
            Operand::Slot(slot) => Some(slot),
            _ => None,
        });
        operands.chain(self.memory.iter_mut().filter_map(|memory| memory.slot.as_mut()))
    }
}
