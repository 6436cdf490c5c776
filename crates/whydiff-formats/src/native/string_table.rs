//! The table that holds the names of a file's symbols.

use bytes::Bytes;

use crate::cursor::until_nul;
use crate::survey::Survey;
use crate::{Container, Error, Value};

/// Only the names that are asked for are accounted for, so the others are left over.
#[derive(Default)]
pub(super) struct StringTable {
    start: usize,
    bytes: Bytes,
    /// Where the names so far end within it, with their NULs.
    used: usize,
}

impl StringTable {
    /// The table of `size` bytes at `start`, whose first `header` bytes are no name.
    pub(super) fn new(survey: &mut Survey<'_>, start: usize, size: usize, header: usize) -> Result<Self, Error> {
        survey.take(start, header)?;
        Ok(Self { start, bytes: survey.peek(start, size)?, used: header })
    }

    pub(super) fn name(&mut self, survey: &mut Survey<'_>, offset: usize) -> Result<Bytes, Error> {
        let rest = self.bytes.get(offset..).ok_or(Error::malformed("a name is outside its table", self.start))?;
        let name = survey.take(self.start + offset, until_nul(rest).len())?;
        self.used = self.used.max(offset + name.len() + 1);
        Ok(name)
    }

    /// Where it ends in the file.
    pub(super) fn end(&self) -> usize {
        self.start + self.bytes.len()
    }

    /// Adds the stated size, unless the table ends with its last name, aligned, or where something else starts.
    pub(super) fn check_size(&self, is_boundary: impl Fn(usize) -> bool, file: &mut Container) {
        let is_tight = [1, 4, 8].iter().any(|&unit| self.bytes.len() == self.used.next_multiple_of(unit));
        if !is_tight && !is_boundary(self.end()) {
            file.add_derived("size of the string table", false, Value::Number(self.bytes.len() as u64));
        }
    }
}
