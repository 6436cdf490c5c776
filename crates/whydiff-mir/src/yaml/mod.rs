//! The part of YAML that Machine IR uses. Entries keep their text, so that an edit changes nothing around it.

mod read;

use std::borrow::Cow;
use std::fmt::{self, Display};

pub use read::read_mapping;

#[derive(Clone, Debug)]
pub enum Node<'a> {
    /// As written, with its quotes.
    Scalar(Cow<'a, str>),
    /// The indented lines after `|`.
    Lines(&'a str),
    List(Vec<Entry<'a>>),
    Map(Vec<Entry<'a>>),
}

/// An entry of a map, or an item of a list.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// Comments and blank lines above it.
    pub leading: &'a str,
    /// Empty in a list.
    pub key: &'a str,
    pub value: Node<'a>,
    /// The whole lines that hold it. Empty inside braces or brackets, and after a change.
    pub source: &'a str,
}

impl<'a> Entry<'a> {
    pub fn new(key: &'a str, value: Node<'a>) -> Self {
        Self { leading: "", key, value, source: "" }
    }

    /// The value, for changing it.
    pub fn edit(&mut self) -> &mut Node<'a> {
        self.source = "";
        &mut self.value
    }

    /// Writes the entry as lines of a block map.
    pub fn write(&self, out: &mut fmt::Formatter, indent: usize) -> fmt::Result {
        out.write_str(self.leading)?;
        if !self.source.is_empty() {
            return write!(out, "{}{}", self.source, if self.source.ends_with('\n') { "" } else { "\n" });
        }
        write!(out, "{:indent$}{}:", "", self.key)?;
        match &self.value {
            Node::Map(entries) if !entries.is_empty() => {
                let kept = entries.iter().find(|entry| !entry.source.is_empty());
                let inner = kept.map_or(indent + 2, |entry| entry.source.len() - entry.source.trim_start().len());
                writeln!(out)?;
                entries.iter().try_for_each(|entry| entry.write(out, inner))
            }
            Node::List(items) if !items.is_empty() => {
                writeln!(out)?;
                items.iter().try_for_each(|item| writeln!(out, "{}{:indent$}  - {}", item.leading, "", item.value))
            }
            value => writeln!(out, " {value}"),
        }
    }
}

impl<'a> Node<'a> {
    pub fn scalar(value: impl ToString) -> Self {
        Self::Scalar(value.to_string().into())
    }

    pub fn children(&self) -> &[Entry<'a>] {
        match self {
            Self::List(children) | Self::Map(children) => children,
            Self::Scalar(_) | Self::Lines(_) => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.children().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// A scalar without its quotes; empty for anything else.
    pub fn text(&self) -> &str {
        if let Self::Scalar(text) = self { unquote(text) } else { "" }
    }

    /// Like `text`, as a slice of the file.
    pub fn source_text(&self) -> &'a str {
        if let Self::Scalar(Cow::Borrowed(text)) = self { unquote(text) } else { "" }
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty() && self.children().is_empty() && !matches!(self, Self::Lines(_))
    }

    /// Calls `visit` on each scalar that is a slice of the file, at any depth.
    pub fn each_scalar(&self, visit: &mut impl FnMut(&'a str)) {
        if let Self::Scalar(Cow::Borrowed(text)) = self {
            visit(unquote(text));
        }
        self.children().iter().for_each(|child| child.value.each_scalar(visit));
    }
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).unwrap_or(text)
}

/// Sets `key` in a map, adding it at the end if need be.
pub fn set<'a>(entries: &mut Vec<Entry<'a>>, key: &'a str, value: Node<'a>) {
    match entries.iter_mut().find(|entry| entry.key == key) {
        Some(entry) => *entry.edit() = value,
        None => entries.push(Entry::new(key, value)),
    }
}

/// On one line.
impl Display for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (open, close) = match self {
            Self::Scalar(text) if text.is_empty() => return out.write_str("''"),
            Self::Scalar(text) if !text.starts_with(['\'', '"']) && text.contains([',', '[', ']', '{', '}']) => {
                return write!(out, "'{}'", text.replace('\'', "''"));
            }
            Self::Scalar(text) => return out.write_str(text),
            Self::Lines(lines) => return write!(out, "{:?}", lines.trim()),
            Self::List(_) => ("[", "]"),
            Self::Map(_) => ("{", "}"),
        };
        out.write_str(open)?;
        for (index, Entry { key, value, .. }) in self.children().iter().enumerate() {
            write!(out, "{} {key}{}{value}", if index > 0 { "," } else { "" }, if key.is_empty() { "" } else { ": " })?;
        }
        write!(out, " {close}")
    }
}
