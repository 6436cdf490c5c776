//! Conversions of the numbers that constants hold.

use num_bigint::{BigInt, BigUint};

use crate::model::Primitive;

/// The integer in the low `width` bits of `words`, which has the lowest word first.
pub fn wide_integer(words: &[u64], width: u32, signed: bool) -> BigInt {
    let digits = words.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]).collect();
    let mut value = BigInt::from(BigUint::new(digits));
    if value.bits() >= u64::from(width) {
        let modulus = BigInt::from(1) << width;
        value %= &modulus;
        if signed && value.bit(u64::from(width) - 1) {
            value -= modulus;
        }
    }
    value
}

/// A `float` as the `double` that text writes. A NaN keeps its payload, which a cast might change.
pub fn widen_float(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if value.is_nan() {
        u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29
    } else {
        f64::from(value).to_bits()
    }
}

/// The bits of the `double` `bits` in `format`, if it fits without loss.
pub fn narrow_double(bits: u64, format: Primitive) -> Option<u64> {
    let value = f64::from_bits(bits);
    let (narrow, wide) = match format {
        Primitive::Double => (bits, bits),
        Primitive::Float => {
            let nan = (bits >> 63 << 31) as u32 | 0xFF << 23 | (bits >> 29) as u32 & 0x7F_FFFF;
            let narrow = if value.is_nan() { nan } else { (value as f32).to_bits() };
            (narrow.into(), widen_float(narrow))
        }
        Primitive::Half => {
            let narrow = half::f16::from_f64(value);
            (narrow.to_bits().into(), narrow.to_f64().to_bits())
        }
        Primitive::BFloat => {
            let narrow = half::bf16::from_f64(value);
            (narrow.to_bits().into(), narrow.to_f64().to_bits())
        }
        _ => return None,
    };
    (wide == bits).then_some(narrow)
}
