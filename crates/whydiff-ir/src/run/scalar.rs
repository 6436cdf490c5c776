//! The values that registers hold. A vector or an aggregate is a list of these.

use half::{bf16, f16};

/// A register holds the bits of a number, zero-extended. An integer of more than 64 bits takes two.
pub type Register = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Integer(u8),
    Half,
    BFloat,
    Float,
    Double,
    /// In a register, a pointer always has 64 bits; a narrow one has 32 in memory and as an integer.
    Pointer {
        narrow: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub register: Register,
    pub scalar: Scalar,
}

impl Scalar {
    pub const BOOL: Self = Self::Integer(1);
    pub const WORD: Self = Self::Integer(64);

    /// How many bits it has in a register.
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::Integer(width) => width.into(),
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double | Self::Pointer { .. } => 64,
        }
    }

    /// How many bytes it has in memory.
    #[inline]
    pub fn size(self) -> u32 {
        if self == (Self::Pointer { narrow: true }) { 4 } else { self.width().div_ceil(8) }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.width() > 64
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::BFloat | Self::Float | Self::Double)
    }

    #[inline]
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.width())
    }

    #[inline]
    pub fn extend(self, bits: u128, signed: bool) -> i128 {
        let unused = 128 - self.width();
        if signed { (bits << unused) as i128 >> unused } else { bits as i128 }
    }

    pub fn saturate(self, value: i128, signed: bool) -> i128 {
        let highest = (self.mask() >> u32::from(signed)).min(i128::MAX as u128) as i128;
        value.clamp(if signed { -highest - 1 } else { 0 }, highest)
    }

    /// The number that the bits are. An integer is taken as signed.
    #[inline]
    pub fn real(self, bits: u64) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).to_f64(),
            Self::BFloat => bf16::from_bits(bits as u16).to_f64(),
            Self::Float => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
            _ => self.extend(bits.into(), true) as f64,
        }
    }

    /// The bits of the nearest float; an integer is rounded toward zero, and saturated.
    pub fn bits_of(self, value: f64, signed: bool) -> u128 {
        match self {
            Self::Half => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BFloat => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::Float => (value as f32).to_bits().into(),
            Self::Double => value.to_bits().into(),
            _ => self.saturate(value as i128, signed) as u128 & self.mask(),
        }
    }
}

/// The number in up to eight bytes.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

/// A `float` from which rounding to a narrower format gives what rounding `value` itself would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

impl Leaf {
    /// Register 0 is always zero.
    pub const ZERO: Self = Self { register: 0, scalar: Scalar::WORD };

    pub fn registers(self) -> std::ops::Range<Register> {
        self.register..self.register + 1 + u32::from(self.scalar.is_wide())
    }

    #[inline]
    pub fn read(self, registers: &[u64]) -> u128 {
        let at = self.register as usize;
        u128::from(registers[at]) | if self.scalar.is_wide() { u128::from(registers[at + 1]) << 64 } else { 0 }
    }

    #[inline]
    pub fn write(self, registers: &mut [u64], bits: u128) {
        let (at, bits) = (self.register as usize, bits & self.scalar.mask());
        registers[at] = bits as u64;
        if self.scalar.is_wide() {
            registers[at + 1] = (bits >> 64) as u64;
        }
    }
}
