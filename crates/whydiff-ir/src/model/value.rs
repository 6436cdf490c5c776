//! Operands and constants.

use super::{BlockId, ConstantId, GlobalId, Instruction, LocalId, MetadataId, Pools, Span, Text, TypeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Global(GlobalId),
    Constant(ConstantId),
    Local(LocalId),
    Block(BlockId),
    Metadata(MetadataId),
}

impl Value {
    pub fn block(self) -> Option<BlockId> {
        match self {
            Self::Block(id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub ty: TypeId,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug)]
pub enum ConstantKind {
    /// Zero, `null`, `none` or `zeroinitializer`, by the type.
    Zero,
    Undef,
    Poison,
    /// An integer, sign-extended, or the bits of a float of up to 64 bits. In a vector type it is every element.
    Scalar(u64),
    /// The same for wider ones, the lowest word first.
    Wide(Span<u64>),
    Aggregate(Span<Value>),
    /// An array or vector of numbers, as their bits.
    Data(Span<u64>),
    Bytes(Text),
    Splat(Value),
    Expression(Box<Instruction>),
    Assembly(Box<Assembly>),
    BlockAddress(GlobalId, BlockId),
    DsoLocalEquivalent(Value),
    NoCfi(Value),
    /// Pointer, key, and up to three optional operands.
    PointerAuth(Span<Value>),
}

#[derive(Clone, Debug)]
pub struct Assembly {
    pub code: Text,
    pub constraints: Text,
    /// One bit for each of [`Assembly::FLAGS`].
    pub flags: u8,
}

impl Assembly {
    pub const FLAGS: [&str; 4] = ["sideeffect", "alignstack", "inteldialect", "unwind"];
}

impl Constant {
    pub fn operands<'a>(&'a self, pools: Pools<'a>) -> &'a [Value] {
        match &self.kind {
            ConstantKind::Aggregate(operands) | ConstantKind::PointerAuth(operands) => pools.slice(*operands),
            ConstantKind::Expression(expression) => pools.slice(expression.operands),
            ConstantKind::Splat(value) | ConstantKind::DsoLocalEquivalent(value) | ConstantKind::NoCfi(value) => {
                std::slice::from_ref(value)
            }
            _ => &[],
        }
    }
}

impl Pools<'_> {
    /// The bits of a constant number, or of every element of a uniform vector.
    pub fn scalar(self, value: Value) -> Option<u64> {
        let Value::Constant(id) = value else { return None };
        match self.try_get(id)?.kind {
            ConstantKind::Zero => Some(0),
            ConstantKind::Scalar(bits) => Some(bits),
            ConstantKind::Data(elements) => {
                let elements = self.slice(elements);
                elements.first().copied().filter(|first| elements.iter().all(|element| element == first))
            }
            ConstantKind::Splat(element) => self.scalar(element),
            _ => None,
        }
    }
}

/// The order of a value's uses, where it is not the one that reading would give.
#[derive(Clone, Debug)]
pub struct UseList {
    pub value: Value,
    pub order: Span<u64>,
}

/// The low `width` bits of `bits`, as a signed number.
pub fn sign_extend(bits: u64, width: u32) -> i64 {
    let unused = 64 - width.clamp(1, 64);
    (bits << unused) as i64 >> unused
}
