//! What the decoders take and give.

use std::ops::Range;

/// What the file says about its address space.
#[derive(Clone, Default, Debug)]
pub struct Image {
    /// The i386 GOT base, the PowerPC TOC pointer, or the RISC-V or IA-64 `gp`.
    pub global_pointer: Option<u64>,
    /// From the lowest to the highest address of the loaded image.
    pub mapped: Range<u64>,
    /// Whether absolute addresses may appear as immediates or displacements.
    pub position_dependent: bool,
}

impl Image {
    /// Whether a plain number in the code could be an address. The end counts: loops compare against it.
    pub(crate) fn may_be_absolute(&self, value: u64) -> bool {
        self.position_dependent && self.spans(value)
    }

    pub(crate) fn spans(&self, address: u64) -> bool {
        !self.mapped.is_empty() && (self.mapped.start..=self.mapped.end).contains(&address)
    }
}

/// An address that an instruction encodes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Reference {
    /// Of the instruction's first byte in the code.
    pub offset: u32,
    /// How the address is used, and how sure it is.
    pub role: Role,
    /// The address.
    pub target: u64,
}

/// How an instruction uses an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Role {
    /// The target of a call.
    Call,
    /// The target of a jump.
    Jump,
    /// Certainly an address. For the low half of a pair or an operand relative to the global pointer, the target is
    /// the full address.
    Address,
    /// An address or a plain number. Where a pair is likely but unproved, both halves have this role and the full
    /// address.
    Possible,
    /// An `adrp`, `auipc` or `addis` whose value went into a certain reference. The target is the partial value.
    HighPart,
    /// The same, with no partner found.
    LoneHighPart,
}

/// Where an instruction lies in the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Instruction {
    /// Of its first byte.
    pub offset: u32,
    /// In bytes. The three slots of an IA-64 bundle count as 6, 6 and 4.
    pub length: u8,
    /// What alignment needs to know about it.
    pub form: Form,
}

impl Instruction {
    /// Its place in the code.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.offset as usize..self.offset as usize + usize::from(self.length)
    }
}

/// The kinds of instruction that a change of layout can add, drop or re-encode.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Form {
    /// Any other instruction.
    Plain,
    /// An assembler's or linker's alignment filler, in a canonical encoding.
    Padding,
    /// A direct jump, or a call that comes in several sizes. The number stands for all of it but its reach.
    Branch(u32),
    /// Bytes known not to be an instruction. Fixed-width instructions are only checked when they are written.
    Undecoded,
}
