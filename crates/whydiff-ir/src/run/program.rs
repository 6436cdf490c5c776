//! What a kernel is lowered to: operations on scalars in numbered registers.

use std::ops::Range;

use super::scalar::{Leaf, Register, Scalar};
use crate::model::{AtomicOperation, GlobalId, Opcode};

/// Arguments and results pass through the registers from 1 up to this one.
pub const LAST_PASSING: Register = 256;

/// An index into [`Program::labels`] until the program is finished, and then into its operations.
pub type Label = u32;

#[derive(Clone, Copy)]
pub enum Function {
    /// Of the operands' bits, extended, and the width of the first.
    Integer(fn([i128; 3], u32) -> i128),
    /// The same, with a result that is clamped to its type.
    Saturating(fn([i128; 3], u32) -> i128),
    /// Of the operands' values. The result is rounded to its type.
    Real(fn([f64; 3]) -> f64),
}

/// Any operation that is too rare to have its own [`Op`].
pub struct Application {
    pub function: Function,
    pub operands: [Leaf; 3],
    pub result: Leaf,
    pub signed: bool,
    pub signed_result: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Read,
    Apply(AtomicOperation),
    /// Exchanges if the old value is the one in this register.
    IfEqual(Register),
}

/// What a work-item may ask of its place in the grid, for a dimension.
#[derive(Clone, Copy)]
pub enum Query {
    Dimensions,
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    /// Of this group, which is smaller at the edge of a grid that groups do not divide.
    LocalSize,
    EnqueuedLocalSize,
    GroupCount,
    Offset,
    GlobalLinearId,
    LocalLinearId,
}

/// The registers of a result and two operands, and how many high bits their type does not use.
#[derive(Clone, Copy)]
pub struct Binary {
    pub to: Register,
    pub a: Register,
    pub b: Register,
    pub unused: u8,
}

pub enum Op {
    Copy {
        to: Register,
        from: Register,
    },
    Add(Binary),
    Sub(Binary),
    Mul(Binary),
    And(Binary),
    Or(Binary),
    Xor(Binary),
    ShiftLeft(Binary),
    ShiftRight(Binary),
    ShiftRightSigned(Binary),
    Equal(Binary),
    NotEqual(Binary),
    Below(Binary),
    NotBelow(Binary),
    Less(Binary),
    NotLess(Binary),
    Divide {
        opcode: Opcode,
        scalar: Scalar,
        to: Register,
        a: Register,
        b: Register,
    },
    SignExtend {
        to: Register,
        from: Register,
        unused: u8,
        unused_after: u8,
    },
    /// Moves `width` bits from one position to another. Position 0 starts a new value.
    Deposit {
        to: Register,
        from: Register,
        skip: u8,
        width: u8,
        position: u8,
    },
    FloatAdd(Binary),
    FloatSub(Binary),
    FloatMul(Binary),
    FloatFused {
        to: Register,
        a: Register,
        b: Register,
        c: Register,
    },
    /// The predicate's bits accept equal, greater, less and unordered.
    FloatCompare {
        predicate: u8,
        scalar: Scalar,
        to: Register,
        a: Register,
        b: Register,
    },
    Apply(Box<Application>),
    Select {
        to: Register,
        condition: Register,
        a: Register,
        b: Register,
    },
    /// Adds a signed index, times the value of `stride`. A pointer that must stay in bounds never leaves its region.
    Index {
        to: Register,
        base: Register,
        index: Register,
        stride: Register,
        unused: u8,
        in_bounds: bool,
    },
    Narrow {
        to: Register,
        from: Register,
    },
    Widen {
        to: Register,
        from: Register,
    },
    Allocate {
        to: Register,
        count: Register,
        size: u64,
    },
    Load {
        to: Register,
        address: Register,
        offset: u32,
        size: u8,
    },
    Store {
        from: Register,
        address: Register,
        offset: u32,
        size: u8,
    },
    Atomic {
        update: Update,
        scalar: Scalar,
        to: Register,
        address: Register,
        value: Register,
    },
    CopyBytes {
        target: Register,
        source: Register,
        length: Register,
    },
    SetBytes {
        target: Register,
        byte: Register,
        length: Register,
    },
    Query {
        query: Query,
        to: Register,
        dimension: Register,
    },
    Jump(Label),
    Branch {
        condition: Register,
        then: Label,
        otherwise: Label,
    },
    /// The cases are sorted.
    Switch {
        value: Register,
        default: Label,
        cases: Box<[(u64, Label)]>,
    },
    /// Calls the routine whose address is in a register.
    Call(Register),
    Return,
    Barrier,
    Unreachable,
    Trap,
}

/// A lowered function. Its values have fixed registers, which are saved only when it calls itself.
#[derive(Default)]
pub struct Routine {
    pub start: Label,
    pub registers: Range<usize>,
}

/// The address of the first routine: a number that is in no region, and fits a narrow pointer.
pub const FIRST_ROUTINE: u64 = 0xF000_0000;

#[derive(Default)]
pub struct Program {
    pub ops: Vec<Op>,
    /// The function and the instruction that each operation is from.
    pub origins: Vec<(GlobalId, usize)>,
    pub labels: Vec<u32>,
    /// The kernel is the first.
    pub routines: Vec<Routine>,
    /// The registers before a run: the constants, and zeros.
    pub registers: Vec<u64>,
    pub has_barrier: bool,
    /// Whether it has an atomic operation on global memory whose outcome depends on which work-group comes first.
    pub depends_on_order: bool,
}

impl Program {
    pub fn resolve_labels(&mut self) {
        let resolve = |label: &mut Label| *label = self.labels[*label as usize];
        for op in &mut self.ops {
            match op {
                Op::Jump(label) => resolve(label),
                Op::Branch { then, otherwise, .. } => [then, otherwise].into_iter().for_each(resolve),
                Op::Switch { default, cases, .. } => {
                    cases.iter_mut().map(|case| &mut case.1).chain([default]).for_each(resolve)
                }
                _ => {}
            }
        }
    }
}
