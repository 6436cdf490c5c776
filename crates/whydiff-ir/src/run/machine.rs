//! Running one work-item up to its next barrier.

use std::cmp::Ordering;

use super::Grid;
use super::fault::Problem;
use super::memory::{Memory, Private, REGION_SHIFT, Regions, Source};
use super::program::{Application, Binary, FIRST_ROUTINE, Function, Op, Program, Query, Update};
use super::scalar::{Leaf, Scalar};
use crate::model::{AtomicOperation, Opcode};

const DEEPEST_CALLS: usize = 1000;

/// A call that has not returned.
#[derive(Clone)]
pub struct Frame {
    pub resume: usize,
    routine: usize,
    allocations: usize,
    /// The routine's registers, if it was already running.
    saved: Vec<u64>,
}

#[derive(Clone)]
pub struct Item {
    pub local_id: [u64; 3],
    /// The next operation; after a fault, the one after the fault.
    pub next: usize,
    pub frames: Vec<Frame>,
    pub private: Private,
    registers: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Finished,
    AtBarrier,
}

/// What the work-items of a group share.
pub struct Group<'a> {
    pub program: &'a Program,
    pub regions: &'a Regions,
    pub grid: &'a Grid,
    pub id: [u64; 3],
    pub size: [u64; 3],
    pub local: Vec<u8>,
    pub steps_left: u64,
}

impl Item {
    pub fn new(program: &Program) -> Self {
        Self {
            local_id: [0; 3],
            next: 0,
            frames: Vec::new(),
            private: Private::default(),
            registers: program.registers.clone(),
        }
    }

    /// Registers need no reset: constants are never written, and any other is written before it is read.
    pub fn start(&mut self, local_id: [u64; 3]) {
        (self.local_id, self.next) = (local_id, 0);
        self.frames.clear();
        self.private.release(0);
    }

    pub fn run(&mut self, group: &mut Group) -> Result<Stop, Problem> {
        let Group { program, regions, grid, id, size, .. } = *group;
        let (ops, registers) = (&program.ops[..], &mut self.registers[..]);
        let mut memory = Memory { regions, local: &mut group.local, private: &mut self.private };
        let (mut next, mut steps_left) = (self.next, group.steps_left);
        macro_rules! r {
            ($register:expr) => {
                registers[$register as usize]
            };
        }
        macro_rules! attempt {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(problem) => break Err(problem),
                }
            };
        }
        // Each of these binds the operands: as they are, shifted so that their signs are at the top, or as floats.
        macro_rules! integer {
            ($op:ident, |$a:ident, $b:ident| $value:expr) => {{
                let ($a, $b) = (r!($op.a), r!($op.b));
                r!($op.to) = $value & (u64::MAX >> $op.unused);
            }};
        }
        macro_rules! signed {
            ($op:ident, |$a:ident, $b:ident| $value:expr) => {{
                let ($a, $b) = ((r!($op.a) << $op.unused) as i64, (r!($op.b) << $op.unused) as i64);
                r!($op.to) = u64::from($value);
            }};
        }
        macro_rules! float {
            ($op:ident, |$a:ident, $b:ident| $value:expr) => {{
                let ($a, $b) = (f32::from_bits(r!($op.a) as u32), f32::from_bits(r!($op.b) as u32));
                r!($op.to) = u64::from(f32::to_bits($value));
            }};
        }
        let result = loop {
            let op = &ops[next];
            next += 1;
            steps_left = attempt!(steps_left.checked_sub(1).ok_or(Problem::TooManySteps));
            match *op {
                Op::Copy { to, from } => r!(to) = r!(from),
                Op::Add(op) => integer!(op, |a, b| a.wrapping_add(b)),
                Op::Sub(op) => integer!(op, |a, b| a.wrapping_sub(b)),
                Op::Mul(op) => integer!(op, |a, b| a.wrapping_mul(b)),
                Op::And(op) => integer!(op, |a, b| (a & b)),
                Op::Or(op) => r!(op.to) = r!(op.a) | r!(op.b),
                Op::Xor(op) => r!(op.to) = r!(op.a) ^ r!(op.b),
                Op::ShiftLeft(op) => integer!(op, |a, b| a.wrapping_shl(b as u32)),
                Op::ShiftRight(op) => r!(op.to) = r!(op.a).wrapping_shr(r!(op.b) as u32),
                Op::ShiftRightSigned(op @ Binary { unused, .. }) => {
                    integer!(op, |a, b| (((a << unused) as i64 >> unused).wrapping_shr(b as u32) as u64));
                }
                Op::Equal(op) => r!(op.to) = u64::from(r!(op.a) == r!(op.b)),
                Op::NotEqual(op) => r!(op.to) = u64::from(r!(op.a) != r!(op.b)),
                Op::Below(op) => r!(op.to) = u64::from(r!(op.a) < r!(op.b)),
                Op::NotBelow(op) => r!(op.to) = u64::from(r!(op.a) >= r!(op.b)),
                Op::Less(op) => signed!(op, |a, b| a < b),
                Op::NotLess(op) => signed!(op, |a, b| a >= b),
                Op::Divide { opcode, scalar, to, a, b } => {
                    let [to, a, b] = [to, a, b].map(|register| Leaf { register, scalar });
                    let value = attempt!(divide(opcode, scalar, a.read(registers), b.read(registers)));
                    to.write(registers, value);
                }
                Op::SignExtend { to, from, unused, unused_after } => {
                    r!(to) = ((r!(from) << unused) as i64 >> unused) as u64 & (u64::MAX >> unused_after);
                }
                Op::Deposit { to, from, skip, width, position } => {
                    let bits = r!(from) >> skip & (u64::MAX >> (64 - width));
                    r!(to) = if position == 0 { bits } else { r!(to) | bits << position };
                }
                Op::FloatAdd(op) => float!(op, |a, b| a + b),
                Op::FloatSub(op) => float!(op, |a, b| a - b),
                Op::FloatMul(op) => float!(op, |a, b| a * b),
                Op::FloatFused { to, a, b, c } => {
                    let [a, b, c] = [r!(a), r!(b), r!(c)].map(|bits| f32::from_bits(bits as u32));
                    r!(to) = a.mul_add(b, c).to_bits().into();
                }
                Op::FloatCompare { predicate, scalar, to, a, b } => {
                    let bit = match scalar.real(r!(a)).partial_cmp(&scalar.real(r!(b))) {
                        Some(Ordering::Equal) => 0,
                        Some(Ordering::Greater) => 1,
                        Some(Ordering::Less) => 2,
                        None => 3,
                    };
                    r!(to) = u64::from(predicate >> bit & 1);
                }
                Op::Apply(ref application) => application.apply(registers),
                Op::Select { to, condition, a, b } => r!(to) = r!(if r!(condition) != 0 { a } else { b }),
                Op::Index { to, base, index, stride, unused, in_bounds } => {
                    let (base, index) = (r!(base), ((r!(index) << unused) as i64 >> unused) as u64);
                    let address = base.wrapping_add(index.wrapping_mul(r!(stride)));
                    let has_left = (address ^ base) >> REGION_SHIFT != 0 && in_bounds && base >> REGION_SHIFT != 0;
                    r!(to) = if has_left { base >> REGION_SHIFT << REGION_SHIFT } else { address };
                }
                Op::Narrow { to, from } => r!(to) = regions.narrow(r!(from), &memory.private.allocations),
                Op::Widen { to, from } => r!(to) = regions.widen(r!(from) & 0xFFFF_FFFF, &memory.private.allocations),
                Op::Allocate { to, count, size } => r!(to) = attempt!(memory.allocate(size.saturating_mul(r!(count)))),
                Op::Load { to, address, offset, size } => {
                    let address = r!(address).wrapping_add(offset.into());
                    r!(to) = attempt!(match size {
                        4 => memory.load(address, 4),
                        8 => memory.load(address, 8),
                        _ => memory.load(address, size.into()),
                    });
                }
                Op::Store { from, address, offset, size } => {
                    let address = r!(address).wrapping_add(offset.into());
                    attempt!(match size {
                        4 => memory.store(address, 4, r!(from)),
                        8 => memory.store(address, 8, r!(from)),
                        _ => memory.store(address, size.into(), r!(from)),
                    });
                }
                Op::Atomic { update, scalar, to, address, value } => {
                    let change = |old| match update {
                        Update::Apply(operation) => atomic(operation, scalar, old, r!(value)),
                        Update::IfEqual(expected) if old == r!(expected) => r!(value),
                        _ => old,
                    };
                    r!(to) =
                        attempt!(memory.update(r!(address), scalar.size() as usize, update != Update::Read, change));
                }
                Op::CopyBytes { target, source, length } => {
                    attempt!(memory.fill(r!(target), Source::Address(r!(source)), r!(length)));
                    steps_left = steps_left.saturating_sub(r!(length) / 4);
                }
                Op::SetBytes { target, byte, length } => {
                    attempt!(memory.fill(r!(target), Source::Byte(r!(byte) as u8), r!(length)));
                    steps_left = steps_left.saturating_sub(r!(length) / 4);
                }
                Op::Query { query, to, dimension } => {
                    r!(to) = answer(query, r!(dimension), grid, [id, size, self.local_id])
                }
                Op::Jump(label) => next = label as usize,
                Op::Branch { condition, then, otherwise } => {
                    next = if r!(condition) != 0 { then } else { otherwise } as usize
                }
                Op::Switch { value, default, ref cases } => {
                    next = cases.binary_search_by_key(&r!(value), |case| case.0).map_or(default, |at| cases[at].1)
                        as usize;
                }
                Op::Call(callee) => {
                    let routine = r!(callee).wrapping_sub(FIRST_ROUTINE) as usize;
                    let called = attempt!(program.routines.get(routine).ok_or(Problem::NoFunction));
                    if self.frames.len() == DEEPEST_CALLS {
                        break Err(Problem::StackFull);
                    }
                    let is_running = self.frames.iter().rev().any(|frame| frame.routine == routine);
                    let saved = if is_running { registers[called.registers.clone()].to_vec() } else { Vec::new() };
                    self.frames.push(Frame {
                        resume: next,
                        routine,
                        allocations: memory.private.allocations.len(),
                        saved,
                    });
                    next = called.start as usize;
                }
                Op::Return => {
                    let Some(frame) = self.frames.pop() else { break Ok(Stop::Finished) };
                    registers[program.routines[frame.routine].registers.start..][..frame.saved.len()]
                        .copy_from_slice(&frame.saved);
                    memory.private.release(frame.allocations);
                    next = frame.resume;
                }
                Op::Barrier => break Ok(Stop::AtBarrier),
                Op::Unreachable => break Err(Problem::Unreachable),
                Op::Trap => break Err(Problem::Trap),
            }
        };
        (self.next, group.steps_left) = (next, steps_left);
        result
    }
}

impl Application {
    fn apply(&self, registers: &mut [u64]) {
        let integers = || self.operands.map(|leaf| leaf.scalar.extend(leaf.read(registers), self.signed));
        let (width, scalar) = (self.operands[0].scalar.width(), self.result.scalar);
        let bits = match self.function {
            Function::Integer(function) => function(integers(), width) as u128,
            Function::Saturating(function) => scalar.saturate(function(integers(), width), self.signed_result) as u128,
            Function::Real(function) => {
                let reals = self.operands.map(|leaf| leaf.scalar.real(registers[leaf.register as usize]));
                scalar.bits_of(function(reals), self.signed_result)
            }
        };
        self.result.write(registers, bits);
    }
}

fn divide(opcode: Opcode, scalar: Scalar, a: u128, b: u128) -> Result<u128, Problem> {
    let signed = || (scalar.extend(a, true), scalar.extend(b, true));
    match opcode {
        _ if b == 0 => Err(Problem::DivisionByZero),
        Opcode::UDiv => Ok(a / b),
        Opcode::URem => Ok(a % b),
        _ if b == scalar.mask() && a == 1 << (scalar.width() - 1) => Err(Problem::DivisionOverflow),
        Opcode::SDiv => Ok((signed().0 / signed().1) as u128),
        _ => Ok((signed().0 % signed().1) as u128),
    }
}

fn atomic(operation: AtomicOperation, scalar: Scalar, old: u64, value: u64) -> u64 {
    use AtomicOperation::*;
    let signed = |bits: &u64| scalar.extend((*bits).into(), true);
    let real =
        |function: fn(f64, f64) -> f64| scalar.bits_of(function(scalar.real(old), scalar.real(value)), true) as u64;
    match operation {
        Exchange => value,
        Add => old.wrapping_add(value),
        Sub => old.wrapping_sub(value),
        And => old & value,
        Nand => !(old & value),
        Or => old | value,
        Xor => old ^ value,
        Max => std::cmp::max_by_key(old, value, signed),
        Min => std::cmp::min_by_key(old, value, signed),
        UMax => old.max(value),
        UMin => old.min(value),
        FAdd => real(|a, b| a + b),
        FSub => real(|a, b| a - b),
        FMax => real(libm::fmaximum_num),
        FMin => real(libm::fminimum_num),
        FMaximum => real(libm::fmaximum),
        FMinimum => real(libm::fminimum),
        IncrementWrap if old >= value => 0,
        IncrementWrap => old + 1,
        DecrementWrap if old == 0 || old > value => value,
        DecrementWrap => old - 1,
        SubIfAbove => old.checked_sub(value).unwrap_or(old),
        SubSaturating => old.saturating_sub(value),
    }
}

fn answer(query: Query, dimension: u64, grid: &Grid, [group, size, local]: [[u64; 3]; 3]) -> u64 {
    let position = |at: usize| group[at] * grid.local[at] + local[at];
    match (query, dimension as usize) {
        (Query::Dimensions, _) => grid.dimensions.into(),
        (Query::GlobalLinearId, _) => (position(2) * grid.global[1] + position(1)) * grid.global[0] + position(0),
        (Query::LocalLinearId, _) => (local[2] * size[1] + local[1]) * size[0] + local[0],
        (Query::GlobalId | Query::LocalId | Query::GroupId | Query::Offset, 3..) => 0,
        (_, 3..) => 1,
        (Query::GlobalId, at) => position(at) + grid.offset[at],
        (Query::LocalId, at) => local[at],
        (Query::GroupId, at) => group[at],
        (Query::GlobalSize, at) => grid.global[at],
        (Query::LocalSize, at) => size[at],
        (Query::EnqueuedLocalSize, at) => grid.local[at],
        (Query::GroupCount, at) => grid.groups()[at],
        (Query::Offset, at) => grid.offset[at],
    }
}
