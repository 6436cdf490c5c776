//! Reading a YAML document that is a block map.

use super::{Entry, Node};
use crate::error::Flaw;

/// Machine IR nests five deep.
const MAX_DEPTH: usize = 32;

type Result<'a, T> = std::result::Result<T, Flaw<'a>>;

/// The entries of `text`, and the comments after them.
pub fn read_mapping(text: &str) -> Result<'_, (Vec<Entry<'_>>, &str)> {
    let mut reader = Reader { text, at: 0, depth: 0 };
    let indent = reader.next_line().map_or(0, |line| line.indent);
    let entries = reader.block(indent, false, None)?;
    match reader.next_line() {
        Some(line) => Err(Flaw::syntax(&text[line.start + line.indent..], "this line is indented wrongly")),
        None => Ok((entries, &text[reader.at..])),
    }
}

#[derive(Clone, Copy)]
struct Line {
    start: usize,
    indent: usize,
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[at..]).map_or(self.text.len(), |newline| at + newline + 1)
    }

    fn indent(&self, start: usize) -> usize {
        self.text.as_bytes()[start..].iter().take_while(|&&byte| byte == b' ').count()
    }

    fn error<T>(&self, message: &str) -> Result<'a, T> {
        Err(Flaw::syntax(&self.text[self.at..], message))
    }

    fn skip_spaces(&mut self) {
        while matches!(self.byte(self.at), b' ' | b'\t' | b'\r') {
            self.at += 1;
        }
    }

    /// The next line that is neither blank nor a comment.
    fn next_line(&self) -> Option<Line> {
        let mut start = self.at;
        while start < self.text.len() {
            let indent = self.indent(start);
            if !matches!(
                self.text[start + indent..].trim_start_matches(['\t', '\r', ' ']).as_bytes(),
                [b'#' | b'\n', ..] | []
            ) {
                return Some(Line { start, indent });
            }
            start = self.line_end(start);
        }
        None
    }

    fn starts_item(&self, at: usize) -> bool {
        self.byte(at) == b'-' && self.byte(at + 1).is_ascii_whitespace()
    }

    /// The position of the colon, if a key starts at `at`.
    fn key_end(&self, at: usize) -> Option<usize> {
        let is_key = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        let end = at + self.text.as_bytes()[at..].iter().take_while(is_key).count();
        let colon = end + self.indent(end);
        (end > at && self.byte(colon) == b':' && self.byte(colon + 1).is_ascii_whitespace()).then_some(colon)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<'a, T>) -> Result<'a, T> {
        if self.depth == MAX_DEPTH {
            return self.error("fields nest more than 32 deep");
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// The entries or items that start in column `indent`. `first` is a line that has been entered already.
    fn block(&mut self, indent: usize, is_list: bool, mut first: Option<Line>) -> Result<'a, Vec<Entry<'a>>> {
        let mut entries = Vec::new();
        loop {
            let (before, inline) = (self.at, first.is_some());
            let Some(line) = first.take().or_else(|| self.next_line()) else { break };
            if line.indent != indent || (is_list && !self.starts_item(line.start + indent)) {
                break;
            }
            self.at = line.start + indent;
            let mut key = "";
            if !is_list {
                let Some(colon) = self.key_end(self.at) else {
                    return match self.byte(self.at) {
                        b'\t' => self.error("a tab indents this line; YAML needs spaces"),
                        _ => self.error("expected a field, as in `name: value`"),
                    };
                };
                key = self.text[self.at..colon].trim_end();
                self.at = colon;
            }
            self.at += 1;
            let value = self.nested(|reader| reader.block_value(line, is_list))?;
            entries.push(match inline {
                true => Entry::new(key, value),
                false => Entry {
                    leading: &self.text[before..line.start],
                    key,
                    value,
                    source: &self.text[line.start..self.at],
                },
            });
        }
        Ok(entries)
    }

    /// The value after `key:` or `-`, through the end of its last line.
    fn block_value(&mut self, owner: Line, in_list: bool) -> Result<'a, Node<'a>> {
        self.skip_spaces();
        let value = match self.byte(self.at) {
            b'\n' | b'#' => return self.value_below(owner, in_list),
            b'|' => return Ok(self.lines(owner)),
            b'{' | b'[' | b'\'' | b'"' => self.flow_value()?,
            _ if in_list && self.key_end(self.at).is_some() => {
                let line = Line { start: owner.start, indent: self.at.saturating_sub(owner.start) };
                return self.block(line.indent, false, Some(line)).map(Node::Map);
            }
            _ => {
                let line = &self.text[self.at..self.line_end(self.at)];
                let end = line.match_indices('#').map(|(at, _)| at).find(|&at| line[..at].ends_with([' ', '\t']));
                let text = line[..end.unwrap_or(line.len())].trim_ascii_end();
                self.at += text.len();
                Node::Scalar(text.into())
            }
        };
        self.end_line(value)
    }

    fn end_line(&mut self, value: Node<'a>) -> Result<'a, Node<'a>> {
        self.skip_spaces();
        if !matches!(self.byte(self.at), b'\n' | b'#') {
            return self.error("expected the end of the line");
        }
        self.at = self.line_end(self.at);
        Ok(value)
    }

    fn value_below(&mut self, owner: Line, in_list: bool) -> Result<'a, Node<'a>> {
        let nothing = Node::Scalar(self.text[self.at..self.at].into());
        self.at = self.line_end(self.at);
        let Some(line) = self.next_line() else { return Ok(nothing) };
        let start = line.start + line.indent;
        if self.starts_item(start) && line.indent >= owner.indent + usize::from(in_list) {
            self.block(line.indent, true, None).map(Node::List)
        } else if line.indent <= owner.indent {
            Ok(nothing)
        } else if self.key_end(start).is_some() {
            self.block(line.indent, false, None).map(Node::Map)
        } else {
            self.at = start;
            let value = self.flow_value()?;
            self.end_line(value)
        }
    }

    fn lines(&mut self, owner: Line) -> Node<'a> {
        self.at = self.line_end(self.at);
        let start = self.at;
        while self.at < self.text.len() {
            let is_indented = (0..=owner.indent).all(|column| self.byte(self.at + column) == b' ');
            if !is_indented && !matches!(self.byte(self.at + self.indent(self.at)), b'\n' | b'\r') {
                break;
            }
            self.at = self.line_end(self.at);
        }
        Node::Lines(&self.text[start..self.at])
    }

    fn skip_flow_space(&mut self) {
        while self.at < self.text.len() {
            match self.byte(self.at) {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                b'#' => self.at = self.line_end(self.at),
                _ => break,
            }
        }
    }

    fn flow_value(&mut self) -> Result<'a, Node<'a>> {
        let start = self.at;
        match self.byte(start) {
            b'{' => return self.nested(|reader| reader.flow_entries(b'}')).map(Node::Map),
            b'[' => return self.nested(|reader| reader.flow_entries(b']')).map(Node::List),
            quote @ (b'\'' | b'"') => loop {
                self.at += 1;
                match self.text.as_bytes().get(self.at) {
                    None => return Err(Flaw::syntax(&self.text[start..], "this quote is never closed")),
                    Some(b'\\') if quote == b'"' => self.at += 1,
                    Some(b'\'') if quote == b'\'' && self.byte(self.at + 1) == b'\'' => self.at += 1,
                    Some(&byte) if byte == quote => break self.at += 1,
                    Some(_) => {}
                }
            },
            _ => {
                while !matches!(self.byte(self.at), b',' | b'}' | b']' | b'\n') {
                    self.at += 1;
                }
            }
        }
        Ok(Node::Scalar(self.text[start..self.at].trim_ascii_end().into()))
    }

    fn flow_entries(&mut self, close: u8) -> Result<'a, Vec<Entry<'a>>> {
        let mut entries = Vec::new();
        self.at += 1;
        loop {
            self.skip_flow_space();
            if self.byte(self.at) == close {
                self.at += 1;
                return Ok(entries);
            }
            let mut key = "";
            if close == b'}' {
                let Some(colon) = self.key_end(self.at) else { return self.error("expected `key: value` or `}`") };
                key = self.text[self.at..colon].trim_ascii_end();
                self.at = colon + 1;
                self.skip_flow_space();
            }
            entries.push(Entry::new(key, self.flow_value()?));
            self.skip_flow_space();
            match self.byte(self.at) {
                b',' => self.at += 1,
                byte if byte == close => {}
                _ => return self.error(&format!("expected `,` or `{}`", char::from(close))),
            }
        }
    }
}
