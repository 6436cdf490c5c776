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

/// One line of a listing. A large program has tens of millions, so it is packed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    words: Range<u32>,
    references: Range<u32>,
    /// How much text comes before its words.
    margin: u8,
    has_place: bool,
    place: Range<u64>,
    /// How many bytes of filler come after it.
    pub padding: u64,
    /// The CRC-32 of that filler, unless it is known to be zeros.
    pub filler: u32,
}

fn widened(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Line {
    /// Where it starts in the text.
    pub fn start(&self) -> usize {
        self.words().start - usize::from(self.margin)
    }

    /// Its text without its own address and padding.
    pub fn words(&self) -> Range<usize> {
        widened(&self.words)
    }

    /// Which of the listing's references are in it.
    pub fn references(&self) -> Range<usize> {
        widened(&self.references)
    }

    /// What it shows, without the padding. A label's range is empty.
    pub fn place(&self) -> Option<Range<u64>> {
        self.has_place.then(|| self.place.clone())
    }
}

/// An address in a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    span: Range<u32>,
    /// The address.
    pub target: u64,
}

impl Reference {
    /// The text that stands for it.
    pub fn span(&self) -> Range<usize> {
        widened(&self.span)
    }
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

    /// Makes room for about this many more lines of code.
    pub(crate) fn reserve(&mut self, lines: usize) {
        self.layout.lines.reserve(lines);
        self.text.reserve(lines * 48);
    }

    /// Starts a line that nothing can refer to.
    pub(crate) fn line(&mut self, words: impl fmt::Display) {
        self.start(None, None);
        self.add(words);
    }

    /// Adds a line that names `address`.
    pub(crate) fn label(&mut self, address: u64, words: impl fmt::Display) {
        self.start(Some(address..address), None);
        self.add(words);
    }

    /// Starts the line for `size` bytes at `address`, which is shown as its distance from `origin`.
    pub(crate) fn line_at(&mut self, origin: u64, address: u64, size: u64) {
        self.start(Some(address..address.saturating_add(size)), Some(address.wrapping_sub(origin)));
    }

    pub(crate) fn add(&mut self, words: impl fmt::Display) {
        _ = write!(self.text, "{words}");
    }

    /// [`Self::add`], several times as fast.
    pub(crate) fn add_text(&mut self, words: &str) {
        self.text.push_str(words);
    }

    pub(crate) fn add_hex(&mut self, bytes: &[u8]) {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        digits.for_each(|digit| self.text.push(char::from(DIGITS[usize::from(digit)] & 0x7f)));
    }

    /// Adds `words`, which stand for `target` and are not compared.
    pub(crate) fn refer(&mut self, target: u64, words: impl fmt::Display) {
        let start = self.text.len();
        self.add(words);
        self.layout.references.push(Reference { span: start as u32..self.text.len() as u32, target });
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
        self.text.shrink_to_fit();
        self.layout.lines.shrink_to_fit();
        // Past what its offsets can hold, it is compared as plain lines and nothing in it is folded.
        let fits = u32::try_from(self.text.len()).is_ok();
        let role = if fits { ViewRole::Listing(Arc::new(self.layout)) } else { ViewRole::Structure };
        let text = self.text.into();
        Some(View { name: name.into(), text, kind, claims: Vec::new(), role }).filter(|view| !view.text.is_empty())
    }

    fn start(&mut self, place: Option<Range<u64>>, offset: Option<u64>) {
        self.end_line();
        let start = self.text.len();
        if let Some(offset) = offset {
            let digits = offset.max(1).ilog2() as usize / 4 + 1;
            self.text.push_str(&"      "[digits.min(6)..]);
            whydiff_disasm::push_hex(offset, &mut self.text);
            self.text.push_str(":  ");
        }
        self.layout.lines.push(Line {
            words: self.text.len() as u32..0,
            references: self.layout.references.len() as u32..0,
            margin: (self.text.len() - start) as u8,
            has_place: place.is_some(),
            place: place.unwrap_or_default(),
            ..Line::default()
        });
    }

    fn end_line(&mut self) {
        let Some(line) = self.layout.lines.last_mut() else { return };
        (line.words.end, line.references.end) = (self.text.len() as u32, self.layout.references.len() as u32);
        _ = match (line.padding, line.filler) {
            (0, _) => self.text.write_char('\n'),
            (1, 0) => writeln!(self.text, "  (then a zero)"),
            (length, 0) => writeln!(self.text, "  (then {length} zeros)"),
            (length, crc) => writeln!(self.text, "  (then padding of {length}, CRC-32 {crc:08x})"),
        };
    }
}
