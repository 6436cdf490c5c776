//! Taking a record's operands one by one.

use num_bigint::BigInt;

use super::error::{Fault, Result, ensure};
use crate::model::{Alignment, Keyword, Pool, Text};
use crate::numbers::wide_integer;

const WIDEST_INTEGER: u64 = 1 << 23;

pub struct Operands<'a>(pub &'a [u64]);

/// A number whose sign is in its lowest bit.
pub fn signed(encoded: u64) -> u64 {
    match encoded {
        1 => 1 << 63,
        _ if encoded & 1 == 1 => (encoded >> 1).wrapping_neg(),
        _ => encoded >> 1,
    }
}

pub fn keyword<K: Keyword>(code: u64) -> Result<K> {
    K::from_code(code).ok_or(Fault("a record holds an unknown keyword"))
}

/// Zero stands for no keyword.
pub fn optional_keyword<K: Keyword>(code: u64) -> Result<Option<K>> {
    (code != 0).then(|| keyword(code)).transpose()
}

pub fn alignment(code: u64) -> Result<Option<Alignment>> {
    ensure(code <= 64, "an alignment is too large")?;
    Ok(code.checked_sub(1).map(|exponent| Alignment(exponent as u8)))
}

pub fn narrow<T: TryFrom<u64>>(number: u64) -> Result<T> {
    T::try_from(number).map_err(|_| Fault("a number is too large for its field"))
}

pub fn integer_width(width: u64) -> Result<u32> {
    ensure((1..=WIDEST_INTEGER).contains(&width), "an integer type has an impossible width")?;
    Ok(width as u32)
}

#[inline]
pub fn entry<T: Copy>(table: &[T], index: u64, missing: &'static str) -> Result<T> {
    usize::try_from(index).ok().and_then(|index| table.get(index)).copied().ok_or(Fault(missing))
}

/// A table entry that is numbered from one; zero stands for none.
pub fn optional_entry<T: Copy>(table: &[T], number: u64, missing: &'static str) -> Result<Option<T>> {
    number.checked_sub(1).map(|index| entry(table, index, missing)).transpose()
}

fn characters(operands: &[u64]) -> Result<impl Iterator<Item = u8>> {
    ensure(operands.iter().fold(0, |all, operand| all | operand) < 256, "a character is larger than a byte")?;
    Ok(operands.iter().map(|&operand| operand as u8))
}

pub fn string(operands: &[u64]) -> Result<Vec<u8>> {
    Ok(characters(operands)?.collect())
}

pub fn text(operands: &[u64], pool: &mut Pool) -> Result<Text> {
    Ok(pool.add_all(characters(operands)?))
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn take(&mut self) -> Result<u64> {
        self.optional().ok_or(Fault("a record is too short"))
    }

    /// An operand that older releases do not write.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline]
    pub fn flag(&mut self) -> Result<bool> {
        let flag = self.or_zero();
        ensure(flag < 2, "a record holds an unknown flag")?;
        Ok(flag == 1)
    }

    pub fn take_many(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..narrow::<usize>(count)?).ok_or(Fault("a record is too short"))
    }

    pub fn rest(&mut self) -> &'a [u64] {
        std::mem::take(&mut self.0)
    }

    pub fn wide(&mut self, words: u64, width: u32, is_signed: bool) -> Result<BigInt> {
        let words: Vec<u64> = self.take_many(words)?.iter().copied().map(signed).collect();
        Ok(wide_integer(&words, width, is_signed))
    }

    /// The two ends of a range of integers.
    pub fn range(&mut self, width: u32) -> Result<[BigInt; 2]> {
        let counts = if width > 64 { self.take()? } else { 1 << 32 | 1 };
        Ok([self.wide(counts & 0xFFFF_FFFF, width, true)?, self.wide(counts >> 32, width, true)?])
    }

    /// Nothing may be left: an operand from a later release could change the record's meaning.
    #[inline]
    pub fn finish(self) -> Result<()> {
        ensure(self.is_empty(), "a record has operands that are not known")
    }
}
