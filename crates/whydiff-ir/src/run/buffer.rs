//! Arrays of numbers: what a kernel is given, and what it leaves.

use std::fmt;
use std::io::{self, Write};

use rayon::prelude::*;

use super::scalar::{Scalar, little_endian};

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub(super) scalar: Scalar,
    signed: bool,
}

impl Element {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let scalar = match (name, name.strip_prefix(['i', 'u'])) {
            ("f16" | "half", _) => Scalar::Half,
            ("bf16", _) => Scalar::BFloat,
            ("f32" | "float", _) => Scalar::Float,
            ("f64" | "double", _) => Scalar::Double,
            (_, Some(width @ ("1" | "8" | "16" | "32" | "64"))) => Scalar::Integer(width.parse().ok()?),
            _ => return None,
        };
        Some(Self { scalar, signed: !name.starts_with('u') && scalar != Scalar::BOOL })
    }

    pub(super) fn of(scalar: Scalar) -> Self {
        Self { scalar, signed: true }
    }

    pub(super) fn size(self) -> usize {
        self.scalar.size() as usize
    }

    /// The bits of a number. `0x` gives the bits themselves, of a float too.
    pub(super) fn bits(self, text: &str) -> Option<u64> {
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().filter(|&bits| u128::from(bits) <= self.scalar.mask());
        }
        match self.scalar {
            Scalar::Float => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
            Scalar::Integer(_) => {
                // LLVM's integers have no sign, so `i8` takes both -1 and 255.
                let value: i128 = text.parse().ok()?;
                let fits = [self.signed, false].iter().any(|&signed| self.scalar.saturate(value, signed) == value);
                fits.then_some((value as u128 & self.scalar.mask()) as u64)
            }
            _ => text.parse().ok().map(|value| self.scalar.bits_of(value, true) as u64),
        }
    }

    fn numbers(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = Number> {
        bytes.chunks_exact(self.size()).map(move |chunk| Number { element: self, bits: little_endian(chunk) })
    }

    pub(super) fn counting(self, number: u64) -> u64 {
        if self.scalar.is_float() { self.scalar.bits_of(number as f64, true) as u64 } else { number }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self.scalar {
            Scalar::BFloat => "bf",
            scalar if scalar.is_float() => "f",
            _ if self.signed || self.scalar == Scalar::BOOL => "i",
            _ => "u",
        };
        write!(f, "{prefix}{}", self.scalar.width())
    }
}

/// One element of a buffer. It is displayed with as few digits as say it exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    element: Element,
    /// Its bits.
    pub bits: u64,
}

impl Number {
    /// As JSON. A float has the digits of the same `double`. JSON has no NaN or infinity, so those are the strings
    /// `"NaN"`, `"inf"` and `"-inf"`.
    pub fn json(self) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.real() {
            Some(real) if real.is_finite() => write!(f, "{real:?}"),
            Some(real) => write!(f, "\"{real}\""),
            None => fmt::Display::fmt(&self, f),
        })
    }

    fn real(self) -> Option<f64> {
        self.element.scalar.is_float().then(|| self.element.scalar.real(self.bits))
    }

    fn integer(self) -> i128 {
        self.element.scalar.extend(self.bits.into(), self.element.signed)
    }

    /// How many values of the type lie between the two: units in the last place. `None` between a NaN and a number.
    fn distance(self, other: Self) -> Option<u64> {
        let sign = 1 << (self.element.scalar.width() - 1);
        let rank = |number: Self| match number.real() {
            Some(real) if real.is_nan() => None,
            Some(_) if number.bits & sign != 0 => Some(-i128::from(number.bits ^ sign)),
            Some(_) => Some(number.bits.into()),
            None => Some(number.integer()),
        };
        Some(rank(self)?.abs_diff(rank(other)?) as u64)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.real() {
            Some(real) if self.element.scalar == Scalar::Double => write!(f, "{real:?}"),
            Some(real) => write!(f, "{:?}", real as f32),
            None => f.write_str(itoa::Buffer::new().format(self.integer())),
        }
    }
}

/// An array of numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The type of its elements.
    pub element: Element,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

impl Buffer {
    pub(super) fn new(element: Element, bits: impl Iterator<Item = u64>) -> Self {
        let mut bytes = Vec::with_capacity(bits.size_hint().0 * element.size() + 8);
        for bits in bits {
            bytes.extend_from_slice(&bits.to_le_bytes());
            bytes.truncate(bytes.len() - 8 + element.size());
        }
        Self { element, bytes }
    }

    /// Its elements.
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> {
        self.element.numbers(&self.bytes)
    }

    /// Writes it as it would be given as an argument: `f32[]=0.5,1.0`.
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{}[]=", self.element)?;
        self.write_list(b",", |number| number, out)
    }

    /// Writes it as a JSON array.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(b"[")?;
        self.write_list(b", ", Number::json, out)?;
        out.write_all(b"]")
    }

    /// Spelling numbers can take longer than computing them, so runs of them are spelled side by side.
    fn write_list<T: fmt::Display>(
        &self,
        separator: &[u8],
        spell: fn(Number) -> T,
        out: &mut impl Write,
    ) -> io::Result<()> {
        const RUN: usize = 1 << 14;
        let text = |bytes: &[u8]| {
            let (mut text, mut digits) = (Vec::with_capacity(bytes.len() * 3), itoa::Buffer::new());
            for number in self.element.numbers(bytes) {
                text.extend_from_slice(separator);
                match i64::try_from(number.integer()).ok().filter(|_| !self.element.scalar.is_float()) {
                    Some(integer) => text.extend_from_slice(digits.format(integer).as_bytes()),
                    None => _ = write!(text, "{}", spell(number)),
                }
            }
            text
        };
        let mut skipped = separator.len();
        for batch in self.bytes.chunks(RUN * 8 * rayon::current_num_threads()) {
            for text in batch.par_chunks(RUN).map(text).collect::<Vec<_>>() {
                out.write_all(text.get(std::mem::take(&mut skipped)..).unwrap_or_default())?;
            }
        }
        Ok(())
    }
}

/// An element that two runs leave with different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Which of the buffers it is in, from 0.
    pub buffer: usize,
    /// Its index there.
    pub index: usize,
    /// What each run left.
    pub values: [Number; 2],
    /// How far apart they are, in units in the last place; `None` if only one is a NaN.
    pub ulps: Option<u64>,
}

/// How the buffers of two runs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Disagreement {
    /// How many elements differ.
    pub count: usize,
    /// The first of them.
    pub first: Mismatch,
    /// The first of those that are furthest apart.
    pub largest: Mismatch,
}

impl Disagreement {
    /// Compares the results of two runs with the same arguments. Any NaN is the same as any other; the zeros are not.
    pub fn between(left: &[Buffer], right: &[Buffer]) -> Option<Self> {
        let is_nan = |number: &Number| number.real().is_some_and(f64::is_nan);
        let mut mismatches = left.iter().zip(right).enumerate().flat_map(|(buffer, (left, right))| {
            let pairs = left.numbers().zip(right.numbers()).map(<[Number; 2]>::from).enumerate();
            let differing = pairs.filter(|(_, values)| values[0] != values[1] && !values.iter().all(is_nan));
            differing.map(move |(index, values)| Mismatch {
                buffer,
                index,
                values,
                ulps: values[0].distance(values[1]),
            })
        });
        let first = mismatches.next()?;
        let size = |mismatch: Mismatch| mismatch.ulps.map_or(u128::MAX, u128::from);
        Some(mismatches.fold(Self { count: 1, first, largest: first }, |all, next| Self {
            count: all.count + 1,
            largest: if size(next) > size(all.largest) { next } else { all.largest },
            first,
        }))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { buffer, index, values: [left, right], ulps } = *self;
        write!(f, "buffer {buffer}, element {index}: {left} against {right}")?;
        match (ulps, left.real()) {
            (Some(ulps), Some(_)) => write!(f, " ({})", super::counted(ulps, "ulp")),
            (Some(distance), None) => write!(f, " ({distance} apart)"),
            (None, _) => f.write_str(" (only one is a number)"),
        }
    }
}
