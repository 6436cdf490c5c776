//! Fixed-size records as fields, with nothing left out.

use bytes::Bytes;
use object::Endianness;

use crate::cursor::Cursor;
use crate::{Field, Kind, Value};

/// One value of a record: its offset, its width, and what it is.
pub(crate) struct Slot(pub(crate) usize, pub(crate) usize, pub(crate) Meaning);

/// What a slot holds.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    /// The reader accounts for it itself, as it does by following an offset.
    Own,
    Number(&'static str, Kind),
    Bits(&'static str, Kind),
    Seconds(&'static str),
    /// Padded with NULs or spaces.
    Text(&'static str, Kind),
    Raw(&'static str, Kind),
}

/// The bytes of a record. Reads past its end give zero, since later versions of a format add to their records.
#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) bytes: Bytes,
    pub(crate) endian: Endianness,
}

impl Record {
    pub(crate) fn little(bytes: Bytes) -> Self {
        Self { bytes, endian: Endianness::Little }
    }

    pub(crate) fn big(bytes: Bytes) -> Self {
        Self { bytes, endian: Endianness::Big }
    }

    /// The number of 1, 2, 4 or 8 bytes at `offset`.
    pub(crate) fn number(&self, offset: usize, width: usize) -> u64 {
        Cursor::new(&self.bytes, offset, self.endian, "").unsigned(width).unwrap_or(0)
    }

    /// [`Self::number`], as a size or an offset.
    pub(crate) fn size(&self, offset: usize, width: usize) -> usize {
        usize::try_from(self.number(offset, width)).unwrap_or(usize::MAX)
    }

    /// A field for each named slot, and one for each word outside the slots that is not zero.
    pub(crate) fn fields<'s>(&self, prefix: &str, slots: impl IntoIterator<Item = &'s Slot>) -> Vec<Field> {
        let mut rest = self.bytes.to_vec();
        let mut fields = Vec::new();
        for &Slot(offset, width, meaning) in slots {
            let Some(stored) = rest.get_mut(offset..offset + width) else { continue };
            stored.fill(0);
            let stored = self.bytes.slice(offset..offset + width);
            let (name, kind, value) = match meaning {
                Meaning::Own => continue,
                Meaning::Number(name, kind) => (name, kind, Value::Number(self.number(offset, width))),
                Meaning::Bits(name, kind) => (name, kind, Value::Bits(self.number(offset, width))),
                Meaning::Seconds(name) => (name, Kind::Timestamp, Value::seconds(self.number(offset, width) as i64)),
                Meaning::Text(name, kind) => (name, kind, Value::Text(without_padding(&stored))),
                Meaning::Raw(name, kind) => (name, kind, Value::Raw(stored)),
            };
            let name = if prefix.is_empty() { name.into() } else { std::borrow::Cow::from(format!("{prefix}{name}")) };
            fields.push(Field::new(name, kind, value));
        }
        for (word, offset) in rest.chunks(4).zip((0..).step_by(4)).filter(|(word, _)| !is_zero(word)) {
            let value = Value::Raw(Bytes::copy_from_slice(word));
            fields.push(Field::new(format!("{prefix}word at {offset:#x}"), Kind::Content, value));
        }
        fields
    }
}

/// Only the byte that the text ends with is taken off, so texts of one width stay distinct.
fn without_padding(text: &Bytes) -> Bytes {
    let padding = text.last().filter(|last| matches!(last, 0 | b' '));
    text.slice(..text.len() - text.iter().rev().take_while(|&byte| Some(byte) == padding).count())
}

pub(crate) fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(4096).all(|chunk| chunk.iter().fold(0, |bits, byte| bits | byte) == 0)
}

/// `bytes` in hexadecimal.
pub(crate) fn hex(bytes: &[u8]) -> impl std::fmt::Display {
    static DIGITS: data_encoding::Encoding = data_encoding::HEXLOWER;
    DIGITS.encode_display(bytes)
}
