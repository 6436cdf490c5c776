//! The opcodes and flags that instructions and constant expressions encode alike.

use super::error::{Fault, Result, ensure};
use super::operands::keyword;
use crate::model::{Detail, Flags, Keyword, Opcode};

const FAST_MATH: &[Flags] =
    &[Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC];

pub fn binary_opcode(code: u64, is_float: bool) -> Result<Opcode> {
    use Opcode::*;
    let opcode = match (is_float, code) {
        (false, 0..13) => [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor][code as usize],
        (true, 0..=2) => [FAdd, FSub, FMul][code as usize],
        (true, 4) => FDiv,
        (true, 6) => FRem,
        _ => return Err(Fault("a binary operation is of an unknown kind")),
    };
    Ok(opcode)
}

pub fn comparison(predicate: u64) -> Result<(Opcode, Detail)> {
    Ok(match Keyword::from_code(predicate) {
        Some(predicate) => (Opcode::ICmp, Detail::IntPredicate(predicate)),
        None => (Opcode::FCmp, Detail::FloatPredicate(keyword(predicate)?)),
    })
}

#[inline]
pub fn flags(opcode: Opcode, bits: u64) -> Result<Flags> {
    use Opcode::*;
    if bits == 0 {
        return Ok(Flags::empty());
    }
    let meanings: &[Flags] = match opcode {
        Add | Sub | Mul | Shl | Trunc => &[Flags::NUW, Flags::NSW],
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UiToFp => &[Flags::NNEG],
        ICmp => &[Flags::SAMESIGN],
        GetElementPtr => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FpTrunc | FpExt | Select | Phi | Call => FAST_MATH,
        _ => &[],
    };
    ensure(bits >> meanings.len() == 0, "an instruction has an unknown flag")?;
    let set = meanings.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, &flag)| flag);
    Ok(set.collect::<Flags>().normalized())
}
