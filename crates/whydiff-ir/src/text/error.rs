//! Why text could not be read.

use std::fmt;

/// How much of a long line is shown on each side of the error.
const SHOWN: usize = 80;

/// What is wrong, at a byte offset. Boxed, so that results stay small.
#[derive(Debug)]
pub struct Failure(pub Box<(usize, String)>);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    #[cold]
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self(Box::new((offset, message.into())))
    }
}

/// A mistake in IR text. It is displayed as `line:column: message`, then the line with a caret under the column.
#[derive(Clone, Debug, thiserror::Error)]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// The line, with control characters replaced.
    pub source_line: String,
}

impl SyntaxError {
    pub(super) fn new(source: &[u8], failure: Failure) -> Self {
        let (offset, message) = *failure.0;
        let start = memchr::memrchr(b'\n', &source[..offset]).map_or(0, |at| at + 1);
        let end = memchr::memchr(b'\n', &source[offset..]).map_or(source.len(), |at| offset + at);
        let visible = |text: &str| text.replace('\t', " ").replace(char::is_control, "\u{FFFD}");
        Self {
            line: memchr::memchr_iter(b'\n', &source[..start]).count() + 1,
            column: String::from_utf8_lossy(&source[start..offset]).chars().count() + 1,
            message: visible(&message),
            source_line: visible(String::from_utf8_lossy(&source[start..end]).trim_end()),
        }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let before = self.column.saturating_sub(1);
        let skipped = before.saturating_sub(SHOWN);
        let shown: String = self.source_line.chars().skip(skipped).take(2 * SHOWN).collect();
        write!(f, "{}:{}: {}\n{shown}\n{}^", self.line, self.column, self.message, " ".repeat(before - skipped))
    }
}
