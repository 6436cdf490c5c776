//! The 512-byte header block of a tar archive.

use std::ops::Range;

use crate::cursor::{parse_digits, until_nul};

pub(super) const BLOCK: usize = 512;

pub(super) const NAME: Range<usize> = 0..100;
pub(super) const MODE: Range<usize> = 100..108;
pub(super) const UID: Range<usize> = 108..116;
pub(super) const GID: Range<usize> = 116..124;
pub(super) const SIZE: Range<usize> = 124..136;
pub(super) const MODIFIED: Range<usize> = 136..148;
const CHECKSUM: Range<usize> = 148..156;
const TYPE: usize = 156;
pub(super) const LINK: Range<usize> = 157..257;
const MAGIC: Range<usize> = 257..265;
pub(super) const USER: Range<usize> = 265..297;
pub(super) const GROUP: Range<usize> = 297..329;
pub(super) const MAJOR: Range<usize> = 329..337;
pub(super) const MINOR: Range<usize> = 337..345;
pub(super) const PREFIX: Range<usize> = 345..500;
pub(super) const GNU_ACCESSED: Range<usize> = 345..357;
pub(super) const GNU_CHANGED: Range<usize> = 357..369;
pub(super) const GNU_REAL_SIZE: Range<usize> = 483..495;

/// A block that is read field by field, and remembers the bytes that no field explained.
#[derive(Clone)]
pub(super) struct Header {
    pub(super) block: [u8; BLOCK],
    unexplained: [u8; BLOCK],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    V7,
    Ustar,
    Gnu,
}

impl Header {
    /// The header at the start of `bytes`, if its checksum is right.
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let mut header = Self::unchecked(bytes)?;
        let stated = header.number(CHECKSUM)?;
        let sum = |value: fn(&u8) -> i64| {
            header.block.iter().map(value).sum::<i64>() - header.block[CHECKSUM].iter().map(value).sum::<i64>() + 256
        };
        // Some old archivers summed signed bytes.
        (stated == sum(|&byte| byte.into()) || stated == sum(|&byte| (byte as i8).into())).then_some(header)
    }

    pub(super) fn unchecked(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().map(|&block| Self { block, unexplained: block })
    }

    pub(super) fn dialect(&mut self) -> Dialect {
        let dialect = match &self.block[MAGIC] {
            b"ustar\x0000" => Dialect::Ustar,
            b"ustar  \0" => Dialect::Gnu,
            _ => return Dialect::V7,
        };
        self.unexplained[MAGIC].fill(0);
        dialect
    }

    pub(super) fn type_flag(&mut self) -> u8 {
        self.flag(TYPE)
    }

    pub(super) fn flag(&mut self, offset: usize) -> u8 {
        self.unexplained[offset] = 0;
        self.block[offset]
    }

    pub(super) fn text(&mut self, field: Range<usize>) -> &[u8] {
        let text = until_nul(&self.block[field.clone()]);
        self.unexplained[field][..text.len()].fill(0);
        text
    }

    /// Octal digits between spaces and NULs, or GNU's base 256. An empty field is zero.
    pub(super) fn number(&mut self, field: Range<usize>) -> Option<i64> {
        let stored = &self.block[field.clone()];
        let value = if let [first @ (0x80 | 0xff), rest @ ..] = stored {
            let sign = if *first == 0xff { -1 } else { 0 };
            rest.iter().try_fold(sign, |value: i64, &byte| value.checked_mul(256)?.checked_add(byte.into()))?
        } else {
            let is_digit = |byte: &u8| !matches!(byte, b' ' | 0);
            match (stored.iter().position(is_digit), stored.iter().rposition(is_digit)) {
                (Some(first), Some(last)) => parse_digits(&stored[first..=last], 8)? as i64,
                _ => 0,
            }
        };
        self.unexplained[field.clone()].fill(0);
        if stored[0] < 0x80 && stored.iter().any(|&byte| byte != 0) {
            self.note_spelling(field);
        }
        Some(value)
    }

    /// Leaves unexplained where a number departs from the usual digits and NUL, whatever its value.
    fn note_spelling(&mut self, field: Range<usize>) {
        let ending: &[u8] = if field == CHECKSUM { b"\0 " } else { b"\0" };
        let usual = std::iter::repeat_n(b'0', field.len() - ending.len()).chain(ending.iter().copied());
        for (offset, usual) in field.zip(usual) {
            let found = self.block[offset].min(b'0');
            if found != usual {
                self.unexplained[offset] = if found == 0 { 0xff } else { found };
            }
        }
    }

    /// The bytes that are not zero and that no field explained, as `OFFSET:HEX` words.
    pub(super) fn residue(&self) -> Option<String> {
        if self.unexplained == [0; BLOCK] {
            return None;
        }
        let left = self.unexplained.iter().enumerate().filter(|(_, byte)| **byte != 0);
        Some(left.map(|(offset, byte)| format!("{offset}:{byte:02x}")).collect::<Vec<_>>().join(" "))
    }
}
