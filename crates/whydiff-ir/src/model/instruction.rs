//! Instructions and function bodies.

use std::ops::Range;

use super::{
    AtomicOperation, Attachment, AttributeListId, BlockId, Convention, FloatPredicate, IntPredicate, LocalId,
    MetadataId, Opcode, Ordering, Pool, Span, Tail, Text, Type, TypeId, TypeSource, Types, UseList, Value,
};

bitflags::bitflags! {
    /// The keywords that follow an opcode, in the order of their spelling.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const ATOMIC = 1;
        const WEAK = 1 << 1;
        const VOLATILE = 1 << 2;
        const INALLOCA = 1 << 3;
        const SWIFTERROR = 1 << 4;
        const FAST = 1 << 5;
        const REASSOC = 1 << 6;
        const NNAN = 1 << 7;
        const NINF = 1 << 8;
        const NSZ = 1 << 9;
        const ARCP = 1 << 10;
        const CONTRACT = 1 << 11;
        const AFN = 1 << 12;
        const INBOUNDS = 1 << 13;
        const NUSW = 1 << 14;
        const NUW = 1 << 15;
        const NSW = 1 << 16;
        const EXACT = 1 << 17;
        const DISJOINT = 1 << 18;
        const NNEG = 1 << 19;
        const SAMESIGN = 1 << 20;
    }
}

impl Flags {
    /// The spelling of each bit.
    #[rustfmt::skip]
    pub const WORDS: [&str; 21] = [
        "atomic", "weak", "volatile", "inalloca", "swifterror", "fast", "reassoc", "nnan", "ninf", "nsz", "arcp",
        "contract", "afn", "inbounds", "nusw", "nuw", "nsw", "exact", "disjoint", "nneg", "samesign",
    ];

    /// Without the flags that others imply, and with `fast` for all that it stands for.
    pub fn normalized(mut self) -> Self {
        let fast = Self::REASSOC | Self::NNAN | Self::NINF | Self::NSZ | Self::ARCP | Self::CONTRACT | Self::AFN;
        if self.contains(fast) || self.contains(Self::FAST) {
            self = (self - fast) | Self::FAST;
        }
        if self.contains(Self::INBOUNDS) { self - Self::NUSW } else { self }
    }
}

/// An instruction, a debug record or a constant expression.
///
/// Operands stand in the order of the text, blocks included: `[condition, then, else]`, `[value, block]...` for a phi,
/// and `[callee, arguments..., blocks...]` for the calls.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    pub result: Option<LocalId>,
    /// The type that is written without a value: what is allocated, loaded, indexed, cast to or called.
    pub ty: TypeId,
    pub operands: Span<Value>,
    pub detail: Detail,
    pub location: Option<MetadataId>,
    pub attachments: Span<Attachment>,
}

#[derive(Clone, Copy, Debug)]
pub enum Detail {
    None,
    IntPredicate(IntPredicate),
    FloatPredicate(FloatPredicate),
    Access(Access),
    Call(Call),
    /// The path of `extractvalue` and `insertvalue`.
    Indices(Span<u64>),
    /// The operand of a constant `getelementptr` that is marked `inrange`.
    InRangeOperand(u32),
    /// The two bounds of `inrange(low, high)`.
    InRange(Span<u64>),
    /// A `landingpad` that is a cleanup.
    Cleanup,
    /// A `catchswitch` whose last operand is where it unwinds to.
    Unwinds,
}

/// A power of two, as its exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment(pub u8);

impl Alignment {
    pub fn bytes(self) -> u64 {
        1 << self.0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub alignment: Option<Alignment>,
    pub ordering: Option<Ordering>,
    pub failure_ordering: Option<Ordering>,
    pub operation: Option<AtomicOperation>,
    /// Empty for the whole system.
    pub scope: Text,
    /// The address space of an `alloca`.
    pub space: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub tail: Option<Tail>,
    pub convention: Convention,
    pub attributes: AttributeListId,
    pub argument_count: u32,
    /// A `musttail` call in a variadic function passes the rest of the arguments on.
    pub forwards_rest: bool,
    pub bundles: Span<Bundle>,
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub tag: Text,
    pub operands: Span<Value>,
}

impl Instruction {
    #[inline]
    pub fn new(opcode: Opcode) -> Self {
        Self {
            opcode,
            flags: Flags::empty(),
            result: None,
            ty: Types::VOID,
            operands: Span::default(),
            detail: Detail::None,
            location: None,
            attachments: Span::default(),
        }
    }

    /// The same without its metadata and a call's attributes.
    pub fn without_annotations(&self) -> Self {
        let detail = match self.detail {
            Detail::Call(call) => Detail::Call(Call { attributes: AttributeListId::default(), ..call }),
            other => other,
        };
        Self { detail, location: None, attachments: Span::default(), ..*self }
    }

    /// The type of the result, or `None` if the operands do not fit the opcode.
    ///
    /// `operands` are the operands' types, `index` gives an operand's value if it is a constant integer, and `numbers`
    /// is the pool that holds the instruction's path.
    pub fn result_type(
        &self,
        types: &mut impl TypeSource,
        operands: &[TypeId],
        index: impl Fn(usize) -> Option<u64>,
        numbers: &Pool,
    ) -> Option<TypeId> {
        use Opcode::*;
        let operand = |at: usize| operands.get(at).copied();
        match (self.opcode, self.detail) {
            (opcode, _) if opcode.is_binary() => operand(0),
            (opcode, _) if opcode.is_cast() => Some(self.ty),
            (Load | Phi | VaArg | LandingPad, _) => Some(self.ty),
            (FNeg | Freeze | InsertElement | InsertValue, _) => operand(0),
            (Select | AtomicRmw, _) => operand(1),
            (ICmp | FCmp, _) => types.shaped_like(operand(0)?, Types::BOOL),
            (Call | Invoke | CallBr, _) => Some(types.table().signature(self.ty)?.result),
            (Alloca, Detail::Access(access)) => types.pointer_to(self.ty, access.space),
            (CmpXchg, _) => types.make(Type::Struct { members: [operand(1)?, Types::BOOL].into(), packed: false }),
            (ExtractElement, _) => Some(types.table().scalar(operand(0)?)),
            (ShuffleVector, _) => types.shaped_like(operand(2)?, types.table().scalar(operand(0)?)),
            (ExtractValue, Detail::Indices(path)) => {
                numbers.slice(path).iter().try_fold(operand(0)?, |ty, &at| types.table().member(ty, at))
            }
            (GetElementPtr, _) => {
                let table = types.table();
                let space = table.space(operand(0)?)?;
                let shape = operands.iter().copied().find(|&ty| table.scalar(ty) != ty);
                let pointer = if table.opaque_pointers {
                    table.scalar(operand(0)?)
                } else {
                    let step = |ty, at| table.member(ty, index(at).unwrap_or(0));
                    types.pointer_to((2..operands.len()).try_fold(self.ty, step)?, space)?
                };
                shape.map_or(Some(pointer), |shape| types.shaped_like(shape, pointer))
            }
            (CatchPad | CleanupPad | CatchSwitch, _) => Some(Types::TOKEN),
            _ => Some(Types::VOID),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub ty: TypeId,
    /// Empty for a numbered value.
    pub name: Text,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: Text,
    pub instructions: Range<usize>,
}

/// A function's code. Every block ends in its only terminator.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub pool: Pool,
    /// The arguments come first.
    pub locals: Vec<Local>,
    pub argument_count: usize,
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    /// The line of each instruction, in a body that was read from text.
    pub lines: Vec<u32>,
    pub attachments: Span<Attachment>,
    pub use_lists: Vec<UseList>,
}

impl Body {
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &[Instruction] {
        &self.instructions[self.blocks[id.index()].instructions.clone()]
    }
}
