//! What each architecture implements, and the bit handling that they share.

use crate::{Form, Instruction, Reference, Role};

/// Marks where a text takes [`Shape::target`].
pub(crate) const TARGET: &str = "\0";
/// Marks where a text takes [`Shape::tag`], which is after the target.
pub(crate) const TAG: &str = "\x01";

/// One architecture's decoder. Text is a function of a [`Shape`]'s key alone, so that it can be remembered.
pub(crate) trait Machine: Send {
    fn scan(&mut self, scan: &mut Scan<'_>);

    fn split(&mut self, code: &[u8], address: u64, instructions: &mut Vec<Instruction>);

    fn scan_and_split(&mut self, scan: &mut Scan<'_>, instructions: &mut Vec<Instruction>) {
        self.scan(scan);
        self.split(scan.code, scan.address, instructions);
    }

    /// `address` is that of `code`.
    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape;

    /// Appends the text for a shape's key. [`TARGET`] and [`TAG`] stand in for the shape's addresses.
    fn text(&self, key: u128, out: &mut String);

    /// Appends the text for the key of a shape without a target, with `name` for its address operand.
    fn named_text(&self, key: u128, name: &str, out: &mut String);

    fn bits(&self, code: &[u8], instruction: Instruction) -> u128 {
        little_endian(code, instruction)
    }
}

/// An instruction, parted into what depends on its address and what does not.
pub(crate) struct Shape {
    pub key: u128,
    /// An operand that is printed as an absolute address.
    pub target: Option<u64>,
    /// A second one, which only IA-64 has.
    pub tag: Option<u64>,
}

impl Shape {
    pub fn fixed(key: u128) -> Self {
        Self { key, target: None, tag: None }
    }

    pub fn relative(key: u128, target: u64) -> Self {
        Self { key, target: Some(target), tag: None }
    }
}

/// The input and the output of one scan.
pub(crate) struct Scan<'a> {
    pub code: &'a [u8],
    pub address: u64,
    pub blanked: &'a mut [u8],
    pub references: &'a mut Vec<Reference>,
}

impl Scan<'_> {
    pub fn address_of(&self, offset: u32) -> u64 {
        self.address.wrapping_add(offset.into())
    }

    /// The offset in the code of an address that lies in it.
    pub fn offset_of(&self, address: u64) -> Option<u32> {
        let offset = address.wrapping_sub(self.address);
        (offset < self.code.len() as u64).then_some(offset as u32)
    }

    /// Records a reference. `field` masks its bits, as a little-endian number that starts at `offset`.
    pub fn refer(&mut self, offset: u32, role: Role, target: u64, field: u128) {
        self.references.push(Reference { offset, role, target });
        self.blank(offset, field);
    }

    pub fn blank(&mut self, offset: u32, field: u128) {
        let bytes = &mut self.blanked[offset as usize..];
        match bytes.first_chunk_mut() {
            Some(chunk) => *chunk = (u128::from_le_bytes(*chunk) & !field).to_le_bytes(),
            None => bytes.iter_mut().zip(field.to_le_bytes()).for_each(|(byte, mask)| *byte &= !mask),
        }
    }
}

/// An operand that is relative to the instruction's address, in an instruction of up to four bytes.
#[derive(Clone, Copy)]
pub(crate) struct Relative {
    pub role: Role,
    pub distance: i64,
    pub field: u32,
}

impl Relative {
    pub fn target(self, from: u64) -> u64 {
        from.wrapping_add_signed(self.distance)
    }
}

/// `count` bits of `word`, from bit `low` up.
#[inline]
pub(crate) const fn field(word: u32, low: u32, count: u32) -> u32 {
    (word >> low) & ((1 << count) - 1)
}

/// The value of a two's-complement number of `width` bits.
#[inline]
pub(crate) fn signed(value: impl Into<u64>, width: u32) -> i64 {
    ((value.into() << (64 - width)) as i64) >> (64 - width)
}

/// An instruction's bytes as one number.
#[inline]
pub(crate) fn little_endian(code: &[u8], instruction: Instruction) -> u128 {
    match code[instruction.offset as usize..].first_chunk() {
        Some(chunk) => u128::from_le_bytes(*chunk) & (u128::MAX >> (128 - 8 * u32::from(instruction.length))),
        None => code[instruction.range()].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
    }
}

/// The little-endian words of `code`, each with its offset.
pub(crate) fn words(code: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    (0..).step_by(4).zip(code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)))
}

#[inline]
pub(crate) fn halfword_at(code: &[u8], offset: usize) -> Option<u16> {
    code.get(offset..)?.first_chunk().map(|bytes| u16::from_le_bytes(*bytes))
}

#[inline]
pub(crate) fn word_at(code: &[u8], offset: usize) -> Option<u32> {
    code.get(offset..)?.first_chunk().map(|bytes| u32::from_le_bytes(*bytes))
}

/// Covers what is left of `code` after its last whole instruction.
pub(crate) fn split_tail(code: &[u8], from: usize, instructions: &mut Vec<Instruction>) {
    let byte = |offset| Instruction { offset: offset as u32, length: 1, form: Form::Undecoded };
    instructions.extend((from..code.len()).map(byte));
}
