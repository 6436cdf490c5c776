//! A position in one line of a function's body.

use crate::error::Flaw;

pub type Result<'a, T> = std::result::Result<T, Flaw<'a>>;

const fn byte_set(extra: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < 256 {
        set[index] = (index as u8).is_ascii_alphanumeric();
        index += 1;
    }
    index = 0;
    while index < extra.len() {
        set[extra[index] as usize] = true;
        index += 1;
    }
    set
}

static NAME: [bool; 256] = byte_set(b"_-.$");
static WORD: [bool; 256] = byte_set(b"_-$");
/// The bytes at which `Cursor::skip_operand` has nothing to decide.
static PLAIN: [bool; 256] = byte_set(b"_-.$ !@%&+<>");

/// Whether `byte` may be in a name without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    NAME[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    line: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { line, at: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    /// The text from `start` to here, without spaces at its end.
    pub fn since(&self, start: Self) -> &'a str {
        self.line[start.at..self.at].trim_ascii_end()
    }

    /// The next byte; a newline at the end.
    pub fn peek(&self) -> u8 {
        self.line.as_bytes().get(self.at).copied().unwrap_or(b'\n')
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<'a, T> {
        Err(Flaw::syntax(self.rest(), message))
    }

    /// Skips spaces and `/* */` comments.
    pub fn skip_space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'/' if !self.block_comment().is_empty() => {}
                _ => return,
            }
        }
    }

    /// Takes the `/* */` comment after any spaces.
    pub fn block_comment(&mut self) -> &'a str {
        let rest = self.rest().trim_ascii_start();
        let Some(end) = rest.starts_with("/*").then(|| rest.find("*/")).flatten() else { return "" };
        self.at = self.line.len() - rest.len() + end + 2;
        &rest[..end + 2]
    }

    /// Takes `text` if it is next.
    #[inline]
    pub fn take(&mut self, text: &str) -> bool {
        let found = self.line.as_bytes()[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Takes `text`, if it is next, and the spaces around it.
    #[inline]
    pub fn take_spaced(&mut self, text: &str) -> bool {
        self.skip_space();
        let found = self.take(text);
        self.skip_space();
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<'a, ()> {
        if self.take_spaced(text) { Ok(()) } else { self.error(format!("expected `{text}`")) }
    }

    #[inline]
    fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.line.as_bytes()[start..].iter().take_while(|&&byte| accepts(byte)).count();
        &self.line[start..self.at]
    }

    /// A keyword or a register's name: no dots.
    pub fn word(&mut self) -> &'a str {
        self.take_while(|byte| WORD[usize::from(byte)])
    }

    pub fn name(&mut self) -> &'a str {
        self.take_while(is_name_byte)
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// A decimal or hexadecimal number.
    pub fn number<T: TryFrom<i128>>(&mut self) -> Result<'a, T> {
        let start = *self;
        let sign = if self.take("-") { -1 } else { 1 };
        let radix = if self.take("0x") { 16 } else { 10 };
        let digits = self.take_while(|byte| char::from(byte).is_digit(radix));
        match u64::from_str_radix(digits, radix).ok().and_then(|value| T::try_from(sign * i128::from(value)).ok()) {
            Some(value) => Ok(value),
            None if digits.is_empty() => start.error("expected a number"),
            None => start.error("this number is out of range"),
        }
    }

    /// Whether only a comment, if anything, is left.
    pub fn at_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b';')
    }

    /// Whether the operands end here.
    pub fn at_operands_end(&self) -> bool {
        self.at_end() || matches!(self.peek(), b'{' | b'}') || self.rest().starts_with("::")
    }

    /// Moves to the `,`, `)` or `:` that ends an operand, past brackets and quotes.
    pub fn skip_operand(&mut self) -> Result<'a, ()> {
        let (start, mut depth) = (*self, 0);
        loop {
            self.take_while(|byte| PLAIN[usize::from(byte)]);
            match self.peek() {
                b'\n' if depth > 0 => return start.error("a bracket here is never closed"),
                b'\n' | b',' | b';' | b':' | b')' | b'{' | b'}' if depth == 0 => return Ok(()),
                b'(' | b'{' => depth += 1,
                b')' | b'}' => depth -= 1,
                quote @ (b'"' | b'`') => match memchr::memchr(quote, &self.line.as_bytes()[self.at + 1..]) {
                    Some(length) => self.at += length + 1,
                    None => return self.error("this quote is never closed"),
                },
                _ => {}
            }
            self.at += self.rest().chars().next().map_or(0, char::len_utf8);
        }
    }

    /// Moves past the `)` that closes the `(` just taken.
    pub fn skip_parenthesised(&mut self) -> Result<'a, ()> {
        loop {
            self.skip_operand()?;
            if self.take(")") {
                return Ok(());
            }
            if !self.take(",") && !self.take(":") {
                return self.error("expected `)`");
            }
        }
    }
}
