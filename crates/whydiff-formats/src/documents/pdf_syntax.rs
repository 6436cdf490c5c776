//! The tokens of PDF (ISO 32000, 7.2 and 7.3).

use std::iter::repeat_n;
use std::ops::Range;

use crate::cursor::parse_digits;

/// Yields where each token is, and skips white space and comments.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) position: usize,
}

fn is_space(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

impl Iterator for Lexer<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        loop {
            let rest = self.bytes.get(self.position..)?;
            let length = match rest {
                [] => return None,
                [b'%', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'<', b'<', ..] | [b'>', b'>', ..] => 2,
                [b'<', ..] => memchr::memchr(b'>', rest).map_or(rest.len(), |end| end + 1),
                [b'(', ..] => string_length(rest),
                [first, ..] if is_space(*first) || b"[]{}>)".contains(first) => 1,
                [_, more @ ..] => 1 + more.iter().take_while(|&&b| !is_space(b) && !b"()<>[]{}/%".contains(&b)).count(),
            };
            self.position += length;
            if rest[0] != b'%' && !is_space(rest[0]) {
                return Some(self.position - length..self.position);
            }
        }
    }
}

fn string_length(text: &[u8]) -> usize {
    let (mut depth, mut is_escaped) = (0usize, false);
    let is_last = |&byte: &u8| {
        match byte {
            _ if is_escaped => {}
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => {}
        }
        is_escaped = !is_escaped && byte == b'\\';
        depth == 0
    };
    text.iter().position(is_last).map_or(text.len(), |last| last + 1)
}

/// The bytes that ASCII base-85 `text` stands for (7.4.3), and how much of it they and the end mark take.
pub(super) fn from_ascii85(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let end = memchr::memmem::find(text, b"~>")?;
    let spell_out = |&digit: &u8| if digit == b'z' { repeat_n(b'!', 5) } else { repeat_n(digit, 1) };
    let digits: Vec<_> = text[..end].iter().filter(|&&byte| !is_space(byte)).flat_map(spell_out).collect();
    let mut bytes = Vec::with_capacity(digits.len());
    for group in digits.chunks(5) {
        let add = |word: u32, digit: &u8| {
            word.checked_mul(85)?.checked_add(digit.checked_sub(b'!').filter(|&value| value < 85)?.into())
        };
        let word = group.iter().chain(b"uuuu").take(5).try_fold(0, add)?;
        bytes.extend_from_slice(&word.to_be_bytes()[..group.len() - 1]);
    }
    Some((bytes, end + 2))
}

/// A stretch of source, as tokens.
pub(super) struct Tokens<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) spans: Vec<Range<usize>>,
}

impl<'a> Tokens<'a> {
    /// Empty past the last token.
    pub(super) fn text(&self, index: usize) -> &'a [u8] {
        self.spans.get(index).map_or(&[], |span| &self.bytes[span.clone()])
    }

    pub(super) fn number(&self, index: usize) -> Option<usize> {
        parse_digits(self.text(index), 10).and_then(|number| number.try_into().ok())
    }

    /// The index of the token after the first `key`.
    pub(super) fn after(&self, key: &str) -> Option<usize> {
        (1..self.spans.len()).find(|&index| self.text(index - 1) == key.as_bytes())
    }

    pub(super) fn number_after(&self, key: &str) -> Option<usize> {
        self.number(self.after(key)?)
    }

    /// The indices of the value of `key`: one token, or the items of an array.
    pub(super) fn values(&self, key: &str) -> Range<usize> {
        match self.after(key) {
            Some(at) if self.text(at) == b"[" => {
                at + 1..(at..self.spans.len()).find(|&i| self.text(i) == b"]").unwrap_or(at + 1)
            }
            Some(at) => at..at + 1,
            None => 0..0,
        }
    }

    pub(super) fn has(&self, key: &str, value: &str) -> bool {
        self.values(key).map(|index| self.text(index)).eq([value.as_bytes()])
    }
}
