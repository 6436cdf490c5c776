//! Lowering operations on scalars.

use super::builder::Builder;
use super::program::{Binary, Function, Op};
use super::scalar::{Leaf, Scalar};
use crate::model::{IntPredicate, Opcode};

type MakeOp = fn(Binary) -> Op;

fn registers(to: Leaf, a: Leaf, b: Leaf) -> Binary {
    Binary { to: to.register, a: a.register, b: b.register, unused: 64u32.saturating_sub(a.scalar.width()) as u8 }
}

impl Builder<'_> {
    pub fn binary(&mut self, opcode: Opcode, to: Leaf, a: Leaf, b: Leaf) {
        use Function::{Integer, Real};
        let (op, function): (Option<MakeOp>, _) = match opcode {
            Opcode::Add => (Some(Op::Add), Integer(|[a, b, _], _| a.wrapping_add(b))),
            Opcode::Sub => (Some(Op::Sub), Integer(|[a, b, _], _| a.wrapping_sub(b))),
            Opcode::Mul => (Some(Op::Mul), Integer(|[a, b, _], _| a.wrapping_mul(b))),
            Opcode::And => (Some(Op::And), Integer(|[a, b, _], _| a & b)),
            Opcode::Or => (Some(Op::Or), Integer(|[a, b, _], _| a | b)),
            Opcode::Xor => (Some(Op::Xor), Integer(|[a, b, _], _| a ^ b)),
            Opcode::Shl => (Some(Op::ShiftLeft), Integer(|[a, b, _], _| a.wrapping_shl(b as u32))),
            Opcode::LShr => (Some(Op::ShiftRight), Integer(|[a, b, _], _| (a as u128).wrapping_shr(b as u32) as i128)),
            Opcode::AShr => (Some(Op::ShiftRightSigned), Integer(|[a, b, _], _| a.wrapping_shr(b as u32))),
            Opcode::FAdd => (Some(Op::FloatAdd), Real(|[a, b, _]| a + b)),
            Opcode::FSub => (Some(Op::FloatSub), Real(|[a, b, _]| a - b)),
            Opcode::FMul => (Some(Op::FloatMul), Real(|[a, b, _]| a * b)),
            Opcode::FDiv => (None, Real(|[a, b, _]| a / b)),
            Opcode::FRem => (None, Real(|[a, b, _]| a % b)),
            _ => {
                return self.emit(Op::Divide {
                    opcode,
                    scalar: a.scalar,
                    to: to.register,
                    a: a.register,
                    b: b.register,
                });
            }
        };
        // A double has room to round a narrower result correctly, for each of these.
        let has_own_op = if let Real(_) = function { a.scalar == Scalar::Float } else { !a.scalar.is_wide() };
        match op.filter(|_| has_own_op) {
            Some(op) => self.emit(op(registers(to, a, b))),
            None => self.apply(function, opcode == Opcode::AShr, to, &[a, b]),
        }
    }

    pub fn compare(&mut self, predicate: IntPredicate, to: Leaf, a: Leaf, b: Leaf) {
        use IntPredicate::*;
        let (a, b) = if matches!(predicate, Ugt | Ule | Sgt | Sle) { (b, a) } else { (a, b) };
        type Test = fn([i128; 3], u32) -> i128;
        let (op, test): (MakeOp, Test) = match predicate {
            Eq => (Op::Equal, |[a, b, _], _| (a == b).into()),
            Ne => (Op::NotEqual, |[a, b, _], _| (a != b).into()),
            Ult | Ugt => (Op::Below, |[a, b, _], _| ((a as u128) < b as u128).into()),
            Uge | Ule => (Op::NotBelow, |[a, b, _], _| (a as u128 >= b as u128).into()),
            Slt | Sgt => (Op::Less, |[a, b, _], _| (a < b).into()),
            Sge | Sle => (Op::NotLess, |[a, b, _], _| (a >= b).into()),
        };
        if a.scalar.is_wide() {
            self.apply(Function::Integer(test), matches!(predicate, Slt | Sgt | Sge | Sle), to, &[a, b]);
        } else {
            self.emit(op(registers(to, a, b)));
        }
    }

    pub fn negate(&mut self, to: Leaf, from: Leaf) {
        let sign = self.constant(from.scalar, 1 << (from.scalar.width() - 1));
        self.emit(Op::Xor(registers(to, from, sign)));
    }

    /// `a * b + c`, rounded once or twice.
    pub fn multiply_add(&mut self, to: Leaf, [a, b, c]: [Leaf; 3], fused: bool) {
        match (fused, to.scalar) {
            (false, _) => {
                let product = self.compute(Opcode::FMul, a, b);
                self.binary(Opcode::FAdd, to, product, c);
            }
            (true, Scalar::Float) => {
                self.emit(Op::FloatFused { to: to.register, a: a.register, b: b.register, c: c.register })
            }
            (true, _) => self.apply(Function::Real(|[a, b, c]| a.mul_add(b, c)), true, to, &[a, b, c]),
        }
    }

    pub fn cast(&mut self, opcode: Opcode, to: Leaf, from: Leaf) {
        let is_wide = to.scalar.is_wide() || from.scalar.is_wide();
        match opcode {
            Opcode::SExt if is_wide => self.apply(Function::Integer(|[a, ..], _| a), true, to, &[from]),
            Opcode::SExt => {
                let [unused, unused_after] = [from, to].map(|leaf| 64 - leaf.scalar.width() as u8);
                self.emit(Op::SignExtend { to: to.register, from: from.register, unused, unused_after });
            }
            Opcode::FpToUi | Opcode::FpToSi | Opcode::FpTrunc | Opcode::FpExt => {
                self.apply(Function::Real(|[a, ..]| a), opcode != Opcode::FpToUi, to, &[from]);
            }
            Opcode::UiToFp | Opcode::SiToFp => self.integer_to_float(opcode == Opcode::SiToFp, to, from),
            Opcode::PtrToInt | Opcode::PtrToAddr => {
                let integer = self.as_stored(from);
                self.copy(to, integer);
            }
            Opcode::IntToPtr if to.scalar.size() == 4 => self.emit(Op::Widen { to: to.register, from: from.register }),
            _ => self.copy(to, from),
        }
    }

    fn integer_to_float(&mut self, signed: bool, to: Leaf, from: Leaf) {
        let function: fn([i128; 3], u32) -> i128 = match (to.scalar, signed) {
            (Scalar::Float, true) => |[a, ..], _| (a as f32).to_bits().into(),
            (Scalar::Float, false) => |[a, ..], _| (a as u128 as f32).to_bits().into(),
            (Scalar::Double, true) => |[a, ..], _| (a as f64).to_bits().into(),
            (Scalar::Double, false) => |[a, ..], _| (a as u128 as f64).to_bits().into(),
            _ => {
                let double = self.temporary(Scalar::Double);
                self.integer_to_float(signed, double, from);
                return self.cast(Opcode::FpTrunc, to, double);
            }
        };
        self.apply(Function::Integer(function), signed, to, &[from]);
    }

    /// Gives `to` the bits of `from`, whose scalars are of another size.
    pub fn reinterpret(&mut self, to: &[Leaf], from: &[Leaf]) {
        let pieces = |leaf: &Leaf| {
            let width = leaf.scalar.width();
            leaf.registers().zip([0, 64]).map(move |(register, at)| (register, (width - at).min(64) as u8))
        };
        let mut sources = from.iter().flat_map(pieces);
        let (mut source, mut skip) = (sources.next(), 0);
        for (to, length) in to.iter().flat_map(pieces) {
            let mut position = 0;
            while let Some((from, available)) = source.filter(|_| position < length) {
                let width = (available - skip).min(length - position);
                self.emit(Op::Deposit { to, from, skip, width, position });
                (position, skip) = (position + width, skip + width);
                if skip == available {
                    (source, skip) = (sources.next(), 0);
                }
            }
        }
    }
}
