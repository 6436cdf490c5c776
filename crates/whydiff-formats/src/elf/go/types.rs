//! The descriptions of types. No list has them all, so they are found by their form.

use super::{Bases, Reader, word};
use crate::cursor::Cursor;

mod kind {
    pub(super) const ARRAY: u64 = 17;
    pub(super) const CHANNEL: u64 = 18;
    pub(super) const FUNCTION: u64 = 19;
    pub(super) const INTERFACE: u64 = 20;
    pub(super) const MAP: u64 = 21;
    pub(super) const POINTER: u64 = 22;
    pub(super) const SLICE: u64 = 23;
    pub(super) const STRUCTURE: u64 = 25;
    pub(super) const LAST: u64 = 26;
}

/// A type with this flag is followed by a record of its package and its methods.
const HAS_METHODS: u8 = 1;
const METHODS_RECORD: u64 = 16;
const NAME_HAS_TAG: u8 = 2;
const NAME_HAS_PACKAGE: u8 = 4;

impl Reader<'_, '_> {
    pub(super) fn types(&mut self, bases: Bases) -> Option<()> {
        self.list(bases.lists + 3, 4)?.step_by(4).try_for_each(|entry| self.offset(entry, bases.types).map(drop))?;
        self.list(bases.lists + 6, self.word)?;
        let stored = self.rest(bases.types)?;
        let stored = &stored[..stored.len().min((bases.types_end - bases.types) as usize)];
        for offset in (0..stored.len()).step_by(self.word as usize) {
            let Some((kind, has_methods)) = self.kind_at(stored, offset) else { continue };
            let (place, before) = (bases.types + offset as u64, self.tables.pointers.len());
            match self.one_type(place, kind, has_methods, bases.types) {
                Some(()) => self.tables.types.push(place),
                None => self.tables.pointers.truncate(before),
            }
        }
        Some(())
    }

    /// A type starts with two sizes, a hash, flags, two alignments, its kind, two pointers and the offset of its name.
    fn kind_at(&self, types: &[u8], offset: usize) -> Option<(u64, bool)> {
        let word = self.word as usize;
        let [flags, alignment, field_alignment, kind] = *types.get(offset + 2 * word + 4..)?.first_chunk()?;
        let kind = Some(u64::from(kind & 31)).filter(|kind| (1..=kind::LAST).contains(kind))?;
        (flags < 64 && matches!(alignment, 1 | 2 | 4 | 8) && field_alignment == alignment).then_some(())?;
        let number = |at: usize, width: usize| self.elf.cursor(types, offset + at, "").unsigned(width).ok();
        let mut name = Cursor::little(types, number(4 * word + 8, 4)? as usize, "");
        let (name_flags, length) = (name.u8().ok()?, name.uleb().ok()?);
        let start = name.take(length.min(16) as usize).ok()?;
        let is_name = name_flags < 2 && length > 1 && !start.iter().any(u8::is_ascii_control);
        (is_name && number(word, word)? <= number(0, word)?).then_some((kind, flags & HAS_METHODS != 0))
    }

    fn one_type(&mut self, place: u64, kind: u64, has_methods: bool, base: u64) -> Option<()> {
        let (word, own) = (self.word, place + 4 * self.word + 16);
        self.name_offset(own - 8, base)?;
        self.offset_unless_zero(own - 4, base)?;
        let size = match kind {
            kind::ARRAY => 3 * word,
            kind::CHANNEL => 2 * word,
            kind::POINTER | kind::SLICE | kind::FUNCTION => word,
            kind::MAP if self.elf.number_at(own + 4 * word + 16, 4) == Some(METHODS_RECORD) => 4 * word + 8,
            // From Go 1.24 on.
            kind::MAP => 8 * word,
            kind::INTERFACE => {
                for method in self.parts(own + word, 8)? {
                    self.name_offset(method, base)?;
                    self.offset_unless_zero(method + 4, base)?;
                }
                4 * word
            }
            kind::STRUCTURE => {
                // These are whole addresses, but nothing else says where a field's name starts.
                self.parts(own + word, 3 * word)?
                    .try_for_each(|field| self.point(field, word, self.word_at(field)?))?;
                4 * word
            }
            _ => 0,
        };
        if has_methods { self.methods(own + size, base) } else { Some(()) }
    }

    /// The places of the entries of the slice at `place`.
    fn parts(&self, place: u64, size: u64) -> Option<impl Iterator<Item = u64> + use<>> {
        let (start, count) = (self.word_at(place)?, self.word_at(place + self.word)?);
        Some((start..start.checked_add(count.checked_mul(size)?)?).step_by(size as usize))
    }

    fn methods(&mut self, record: u64, base: u64) -> Option<()> {
        self.name_offset(record, base)?;
        let (count, first) = (self.elf.number_at(record + 4, 2)?, record + self.elf.number_at(record + 8, 4)?);
        let text = self.module_word(word::TEXT)?;
        for method in (0..count).map(|at| first + 16 * at) {
            self.name_offset(method, base)?;
            self.offset_unless_zero(method + 4, base)?;
            self.offset_unless_zero(method + 8, text)?;
            self.offset_unless_zero(method + 12, text)?;
        }
        Some(())
    }

    /// A name is flags, its text, perhaps a tag, and perhaps the offset of its package's name.
    fn name_offset(&mut self, place: u64, base: u64) -> Option<()> {
        let Some(name) = self.offset_unless_zero(place, base)? else { return Some(()) };
        let mut cursor = Cursor::little(self.rest(name)?, 0, "");
        let flags = cursor.u8().ok()?;
        if flags & NAME_HAS_PACKAGE != 0 {
            for _ in 0..1 + u8::from(flags & NAME_HAS_TAG != 0) {
                let length = cursor.uleb().ok()?;
                cursor.take(usize::try_from(length).ok()?).ok()?;
            }
            self.offset_unless_zero(name + cursor.position as u64, base)?;
        }
        Some(())
    }
}
