//! Views whose lines have addresses and refer to each other, so that what only moved can be told from what changed.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use crate::{Kind, View, ViewRole};

/// What a listing's text means. All the listings of a file share one space of addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// What its changes are counted in.
    pub unit: Unit,
    /// One for each line of the text.
    pub lines: Vec<Line>,
    /// In the order of the text.
    pub references: Vec<Reference>,
}

/// What a listing is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// One thing of this sort.
    Named(&'static str),
    /// One function whose name says only where it is, so it pairs by its content.
    Unnamed,
    /// One thing of this sort on each line.
    Lines(&'static str),
}

/// One line of a listing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Where it starts in the text.
    pub start: usize,
    /// Its text without its own address and padding.
    pub words: Range<usize>,
    /// Which of the listing's references are in it.
    pub references: Range<usize>,
    /// What it shows, without the padding. A label's range is empty.
    pub place: Option<Range<u64>>,
    /// How many bytes of filler come after it.
    pub padding: u64,
    /// The CRC-32 of that filler, unless it is known to be zeros.
    pub filler: u32,
}

/// An address in a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The text that stands for it.
    pub span: Range<usize>,
    /// The address.
    pub target: u64,
}

/// Writes a listing. What is written goes on the line that was last started, and must hold no line end.
pub(crate) struct Listing {
    text: String,
    layout: Layout,
}

impl Listing {
    pub(crate) fn new(unit: Unit) -> Self {
        Self { text: String::new(), layout: Layout { unit, lines: Vec::new(), references: Vec::new() } }
    }

    /// Starts a line that nothing can refer to.
    pub(crate) fn line(&mut self, words: impl fmt::Display) {
        self.start(None, format_args!(""));
        self.add(words);
    }

    /// Adds a line that names `address`.
    pub(crate) fn label(&mut self, address: u64, words: impl fmt::Display) {
        self.start(Some(address..address), format_args!(""));
        self.add(words);
    }

    /// Starts the line for `size` bytes at `address`, which is shown as its distance from `origin`.
    pub(crate) fn line_at(&mut self, origin: u64, address: u64, size: u64) {
        self.start(Some(address..address.saturating_add(size)), format_args!("{:6x}:  ", address.wrapping_sub(origin)));
    }

    pub(crate) fn add(&mut self, words: impl fmt::Display) {
        _ = write!(self.text, "{words}");
    }

    /// Adds `words`, which stand for `target` and are not compared.
    pub(crate) fn refer(&mut self, target: u64, words: impl fmt::Display) {
        let start = self.text.len();
        self.add(words);
        self.layout.references.push(Reference { span: start..self.text.len(), target });
    }

    /// Counts `filler` as padding after the last line.
    pub(crate) fn pad(&mut self, filler: &[u8]) {
        self.pad_with_zeros(filler.len() as u64);
        if let Some(line) = self.layout.lines.last_mut() {
            let mut crc = crc32fast::Hasher::new_with_initial(line.filler);
            crc.update(filler);
            line.filler = crc.finalize();
        }
    }

    pub(crate) fn pad_with_zeros(&mut self, length: u64) {
        if let Some(line) = self.layout.lines.last_mut() {
            line.padding += length;
        }
    }

    /// The view, unless it has no lines. Without a `kind`, its changes are code if any code in its file changed.
    pub(crate) fn into_view(mut self, name: impl Into<Cow<'static, str>>, kind: Option<Kind>) -> Option<View> {
        self.end_line();
        let (text, role) = (self.text.into(), ViewRole::Listing(Arc::new(self.layout)));
        Some(View { name: name.into(), text, kind, claims: Vec::new(), role }).filter(|view| !view.text.is_empty())
    }

    fn start(&mut self, place: Option<Range<u64>>, margin: fmt::Arguments<'_>) {
        self.end_line();
        let start = self.text.len();
        self.add(margin);
        let (words, references) = (self.text.len()..0, self.layout.references.len()..0);
        self.layout.lines.push(Line { start, words, references, place, ..Line::default() });
    }

    fn end_line(&mut self) {
        let Some(line) = self.layout.lines.last_mut() else { return };
        (line.words.end, line.references.end) = (self.text.len(), self.layout.references.len());
        _ = match (line.padding, line.filler) {
            (0, _) => writeln!(self.text),
            (1, 0) => writeln!(self.text, "  (then a zero)"),
            (length, 0) => writeln!(self.text, "  (then {length} zeros)"),
            (length, crc) => writeln!(self.text, "  (then padding of {length}, CRC-32 {crc:08x})"),
        };
    }
}
