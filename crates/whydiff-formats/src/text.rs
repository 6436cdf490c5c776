//! Plain text, and making any bytes safe to print.

use std::borrow::Cow;
use std::fmt::Write;

use crate::{Artifact, Format};

pub(crate) const FORMAT: Format = Format {
    name: "text",
    recognises: |input| Encoding::of(&input.bytes).is_some(),
    read: |input, _| Ok(Text::new(&input.bytes).map_or(Artifact::Opaque, Artifact::Text)),
};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// A file of text.
pub struct Text<'a> {
    /// The text in UTF-8, without a byte-order mark. Line ends are as stored.
    pub utf8: Cow<'a, [u8]>,
    /// How it is stored.
    pub encoding: Encoding,
}

/// How text is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the names of the encodings")]
pub enum Encoding {
    Ascii,
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
    /// One byte for each character, which reads as Latin-1.
    EightBit,
}

impl Encoding {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xff, 0xfe, ..] => return Some(Self::Utf16Le),
            [0xfe, 0xff, ..] => return Some(Self::Utf16Be),
            _ => {}
        }
        let is_binary = |byte: &u8| (*byte < 7) | (14..26).contains(byte) | (28..32).contains(byte);
        if bytes.chunks(4096).any(|chunk| chunk.iter().fold(false, |found, byte| found | is_binary(byte))) {
            return None;
        }
        Some(match bytes {
            _ if bytes.is_ascii() => Self::Ascii,
            _ if str::from_utf8(bytes).is_err() => Self::EightBit,
            _ if bytes.starts_with(UTF8_MARK) => Self::Utf8WithMark,
            _ => Self::Utf8,
        })
    }

    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ascii => "ASCII",
            Self::Utf8 => "UTF-8",
            Self::Utf8WithMark => "UTF-8 with a byte-order mark",
            Self::Utf16Le => "UTF-16LE",
            Self::Utf16Be => "UTF-16BE",
            Self::EightBit => "an 8-bit encoding (read as Latin-1)",
        }
    }
}

impl<'a> Text<'a> {
    /// Decodes `bytes` if they are text. No two inputs of one encoding decode alike.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let encoding = Encoding::of(bytes)?;
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            let (units, []) = bytes[2..].as_chunks() else { return None };
            char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
        };
        let utf8 = match encoding {
            Encoding::Ascii | Encoding::Utf8 => bytes.into(),
            Encoding::Utf8WithMark => without_mark(bytes).into(),
            Encoding::Utf16Le => utf16(u16::from_le_bytes)?.into_bytes().into(),
            Encoding::Utf16Be => utf16(u16::from_be_bytes)?.into_bytes().into(),
            Encoding::EightBit => bytes.iter().copied().map(char::from).collect::<String>().into_bytes().into(),
        };
        Some(Self { utf8, encoding })
    }
}

/// `bytes` without a leading UTF-8 byte-order mark.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes)
}

/// `bytes` as one line that is safe on a terminal: controls other than tab, marks that reorder text, and invalid
/// UTF-8 are written as escapes.
pub fn printable(bytes: &[u8]) -> Cow<'_, str> {
    if bytes.iter().fold(true, |plain, &byte| plain & ((b' '..=b'~').contains(&byte) | (byte == b'\t')))
        && let Ok(plain) = str::from_utf8(bytes)
    {
        return plain.into();
    }
    let mut out = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\t' => out.push('\t'),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                _ if character.is_ascii_control() => _ = write!(out, "\\x{:02x}", u32::from(character)),
                _ if character.is_control() || misleads(character) => out.extend(character.escape_unicode()),
                _ => out.push(character),
            }
        }
        for byte in chunk.invalid() {
            _ = write!(out, "\\x{byte:02x}");
        }
    }
    out.into()
}

/// Appends up to 16 bytes as `xxd` shows them, after the offset.
pub fn write_hex_row(row: &[u8], out: &mut String) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut line = [b' '; 42 + 16];
    for (position, &byte) in row.iter().enumerate().take(16) {
        let column = 1 + position * 2 + position / 2;
        line[column] = DIGITS[usize::from(byte >> 4)];
        line[column + 1] = DIGITS[usize::from(byte & 15)];
        line[42 + position] = if matches!(byte, b' '..=b'~') { byte } else { b'.' };
    }
    out.push_str(str::from_utf8(&line[..42 + row.len().min(16)]).unwrap_or_default());
}

/// Characters that are invisible, break lines, or change the direction of the text around them.
fn misleads(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_cannot_reach_a_terminal() {
        let shown = printable("a\x1b[2J\u{9b}\u{202e}é\t\n".as_bytes());
        assert_eq!(shown, "a\\x1b[2J\\u{9b}\\u{202e}é\t\\n");
        assert_eq!(printable(b"\xff"), "\\xff");
    }

    #[test]
    fn every_encoding_decodes_to_utf8() {
        for stored in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9", b"\xe9"] {
            assert_eq!(Text::new(stored).unwrap().utf8, "é".as_bytes());
        }
        assert!(Text::new(b"a\0b").is_none());
    }
}
