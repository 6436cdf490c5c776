//! Tokens.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a type such as `i32`, or a DWARF name.
    Word,
    /// A word, number or string before a colon.
    Label,
    /// Anything that starts as a number.
    Number,
    String,
    Local,
    Global,
    Comdat,
    /// `!name` or `!12`.
    Metadata,
    /// `#12` or `#dbg_value`.
    Hash,
    Ellipsis,
    Punctuation(u8),
    /// A string without its closing quote.
    Unterminated,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without the sigil, quotes or colon.
    pub text: &'a [u8],
    word: &'a str,
    pub quoted: bool,
    pub start: usize,
    pub starts_line: bool,
}

/// How a value, block or type is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    /// Empty for a number.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Number(_) => &[],
            Self::Text(text) => text,
        }
    }
}

impl<'a> Token<'a> {
    /// The text of a word; empty for any other token.
    #[inline]
    pub fn word(&self) -> &'a str {
        self.word
    }

    #[inline]
    pub fn ascii(&self) -> &'a str {
        str::from_utf8(self.text).unwrap_or_default()
    }

    /// The number that an unquoted token is.
    #[inline]
    pub fn number(&self) -> Option<u32> {
        let digit = |number: u32, byte: &u8| number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?);
        self.text.iter().try_fold(0, digit).filter(|&number| !self.quoted && !self.text.is_empty() && number < 1 << 31)
    }

    pub fn name(&self) -> Name<'a> {
        self.number().map_or_else(|| Name::Text(self.unescaped()), Name::Number)
    }

    pub fn unescaped(&self) -> Cow<'a, [u8]> {
        if !self.text.contains(&b'\\') {
            return Cow::Borrowed(self.text);
        }
        let (mut bytes, mut rest) = (Vec::with_capacity(self.text.len()), self.text);
        while let Some(&byte) = rest.split_off_first() {
            let digit = |at: usize| char::from(*rest.get(at)?).to_digit(16);
            let (byte, skipped) = match (byte, rest.first(), digit(0).zip(digit(1))) {
                (b'\\', Some(b'\\'), _) => (b'\\', 1),
                (b'\\', _, Some((high, low))) => ((high << 4 | low) as u8, 2),
                _ => (byte, 0),
            };
            bytes.push(byte);
            rest = &rest[skipped..];
        }
        Cow::Owned(bytes)
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    pub source: &'a [u8],
    /// The end of the last token.
    pub position: usize,
    /// The comments that were passed, other than those that a printer adds to blocks and functions.
    pub comments: Vec<&'a [u8]>,
    pub saw_label_comment: bool,
}

#[inline]
fn is_name_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Self { source, position: 0, comments: Vec::new(), saw_label_comment: false }
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.source.get(self.position).copied()
    }

    #[inline]
    fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.source[self.position..];
        let length = rest.iter().position(|&byte| !accepts(byte)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn comment(&mut self, length: usize) {
        let comment = self.source[self.position..][..length].trim_ascii_end();
        self.position += length;
        self.saw_label_comment |= comment.starts_with(b"; <label>:");
        let generated: [&[u8]; 5] =
            [b"; preds = ", b"; Function Attrs:", b"; <label>:", b"; No predecessors!", b"; guid = "];
        if !generated.iter().any(|prefix| comment.starts_with(prefix)) {
            self.comments.push(comment);
        }
    }

    /// Returns whether a line ended.
    #[inline]
    fn skip_space(&mut self) -> bool {
        let mut line_ended = self.position == 0;
        loop {
            match &self.source[self.position..] {
                [b' ' | b'\t', ..] => self.position += 1,
                [b'\n' | b'\r', ..] => (self.position, line_ended) = (self.position + 1, true),
                rest @ [b';', ..] => self.comment(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
                rest @ [b'/', b'*', inside @ ..] => {
                    self.comment(memchr::memmem::find(inside, b"*/").map_or(rest.len(), |at| at + 4));
                }
                _ => return line_ended,
            }
        }
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let rest = &self.source[self.position + 1..];
        let length = memchr::memchr(b'"', rest);
        self.position += length.map_or(rest.len() + 1, |length| length + 2);
        Some(&rest[..length?])
    }

    pub fn next(&mut self) -> Token<'a> {
        let starts_line = self.skip_space();
        let start = self.position;
        let token = |kind, text, quoted| {
            let word = if kind == Kind::Word { str::from_utf8(text).unwrap_or_default() } else { "" };
            Token { kind, text, word, quoted, start, starts_line }
        };
        let Some(first) = self.peek() else { return token(Kind::End, &[], false) };
        let sigil = match first {
            b'%' => Some(Kind::Local),
            b'@' => Some(Kind::Global),
            b'#' => Some(Kind::Hash),
            b'$' => Some(Kind::Comdat),
            b'!' => Some(Kind::Metadata),
            _ => None,
        };
        self.position += usize::from(sigil.is_some());
        let quoted = self.peek() == Some(b'"') && first != b'!';
        let mut text = match first {
            _ if quoted => match self.string() {
                Some(text) => text,
                None => return token(Kind::Unterminated, &[], false),
            },
            b'!' => self.take_while(|byte| is_name_byte(byte) || byte == b'\\'),
            b'0'..=b'9' | b'-' | b'+' => self.take_while(|byte| is_name_byte(byte) || byte == b'+'),
            _ => self.take_while(is_name_byte),
        };
        if text.is_empty() && !quoted {
            self.position = start + 1;
            return token(Kind::Punctuation(first), &self.source[start..start + 1], false);
        }
        let kind = match sigil {
            None | Some(Kind::Comdat) if self.peek() == Some(b':') => {
                text = if sigil.is_some() { &self.source[start..self.position] } else { text };
                self.position += 1;
                Kind::Label
            }
            Some(kind) => kind,
            None if quoted => Kind::String,
            None if text == b"..." => Kind::Ellipsis,
            None if matches!(first, b'0'..=b'9' | b'-' | b'+') => Kind::Number,
            None => Kind::Word,
        };
        token(kind, text, quoted)
    }
}
