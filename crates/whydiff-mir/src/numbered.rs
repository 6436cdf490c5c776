//! Finding the numbered names in text, such as `%7`, `%bb.2` and `%stack.0`, for jobs that must keep all the rest.

use std::ops::Range;

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Register,
    Block,
    Stack,
    FixedStack,
    Constant,
    JumpTable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbered {
    pub space: Space,
    pub number: u32,
    /// Where its digits are.
    pub digits: Range<usize>,
}

const PREFIXES: [(&str, Space); 6] = [
    ("", Space::Register),
    ("bb.", Space::Block),
    ("stack.", Space::Stack),
    ("fixed-stack.", Space::FixedStack),
    ("const.", Space::Constant),
    ("jump-table.", Space::JumpTable),
];

/// The number at `start`, as a name in `space`.
pub fn number_at(text: &str, start: usize, space: Space) -> Option<Numbered> {
    let digits = start..start + text.as_bytes()[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some(Numbered { space, number: text[digits.clone()].parse().ok()?, digits })
}

/// The names in one line, outside quotes and before any `;` comment.
pub fn numbered(line: &str) -> impl Iterator<Item = Numbered> {
    let mut quote = None;
    let marks = line.bytes().enumerate().filter(move |&(_, byte)| match (quote, byte) {
        (None, b'%' | b';') => true,
        (None, b'"' | b'`') => quote.replace(byte).is_some(),
        (Some(open), _) if open == byte => quote.take().is_none(),
        _ => false,
    });
    marks.take_while(|&(_, byte)| byte == b'%').filter_map(|(at, _)| {
        let mut prefixes = PREFIXES.iter().filter(|(prefix, _)| line[at + 1..].starts_with(prefix));
        prefixes.find_map(|&(prefix, space)| number_at(line, at + 1 + prefix.len(), space))
    })
}
