//! Finding the bytes that no structure covers, in formats whose parts are reached through offsets.

use std::ops::Range;

use bytes::Bytes;

use crate::record::is_zero;
use crate::{Container, Error};

/// Free space is told in pieces of this size, and those that are all zero are left out.
const PIECE: usize = 512;
/// Parts may share bytes, but a file that is read this many times over is built to exhaust its reader.
const MOST_READINGS: usize = 64;

/// The work that a file's size still bounds.
pub(crate) struct Allowance(usize);

impl Allowance {
    pub(crate) fn for_file(size: usize) -> Self {
        Self(size.saturating_mul(MOST_READINGS))
    }

    pub(crate) fn charge(&mut self, amount: usize) -> Result<(), Error> {
        self.0 =
            self.0.checked_sub(amount).ok_or_else(|| Error::Rejected("its parts overlap or form a loop".into()))?;
        Ok(())
    }
}

/// Lends out parts of a file, and remembers which.
pub(crate) struct Survey<'a> {
    pub(crate) bytes: &'a Bytes,
    covered: Vec<Range<usize>>,
    allowance: Allowance,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(bytes: &'a Bytes) -> Self {
        Self { bytes, covered: Vec::new(), allowance: Allowance::for_file(bytes.len()) }
    }

    /// The `length` bytes at `start`, which stay unaccounted for.
    pub(crate) fn peek(&self, start: usize, length: usize) -> Result<Bytes, Error> {
        let end = start.checked_add(length).filter(|&end| end <= self.bytes.len());
        Ok(self.bytes.slice(start..end.ok_or(Error::malformed("a part reaches past the end of the file", start))?))
    }

    /// The `length` bytes at `start`, which the caller now accounts for.
    pub(crate) fn take(&mut self, start: usize, length: usize) -> Result<Bytes, Error> {
        self.peek(start, length)?;
        self.charge(length.max(1))?;
        self.share(start, length)
    }

    /// Counts work that the file's size should bound.
    pub(crate) fn charge(&mut self, amount: usize) -> Result<(), Error> {
        self.allowance.charge(amount)
    }

    /// Like [`Self::take`], for a small part that any number of others may share.
    pub(crate) fn share(&mut self, start: usize, length: usize) -> Result<Bytes, Error> {
        let taken = self.peek(start, length)?;
        match self.covered.last_mut() {
            Some(last) if last.end == start => last.end += length,
            _ if length == 0 => {}
            _ => self.covered.push(start..start + length),
        }
        Ok(taken)
    }

    /// Where the last part that was taken ends.
    pub(crate) fn end(&self) -> usize {
        self.covered.iter().map(|range| range.end).max().unwrap_or(0)
    }

    /// What was not taken, less its zeros.
    pub(crate) fn left_over(self) -> Vec<u8> {
        let end = self.bytes.len();
        self.gaps(end)
    }

    /// Adds what was not taken as slack. Zeros before `end`, the size that the file states, are padding.
    pub(crate) fn finish(self, end: usize, container: &mut Container) {
        let (bytes, end) = (self.bytes, end.min(self.bytes.len()).max(self.end()));
        container.add_slack("bytes outside its structures", self.gaps(end).into());
        container.add_slack("bytes after the end", bytes.slice(end..));
    }

    fn gaps(mut self, end: usize) -> Vec<u8> {
        self.covered.push(end..end);
        self.covered.sort_unstable_by_key(|range| range.start);
        let (mut unused, mut position) = (Vec::new(), 0);
        for range in self.covered {
            let gap = self.bytes.get(position..range.start).unwrap_or_default();
            gap.chunks(PIECE).filter(|piece| !is_zero(piece)).for_each(|piece| unused.extend_from_slice(piece));
            position = position.max(range.end);
        }
        unused
    }
}
