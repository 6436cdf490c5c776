//! Writing hunks in the unified format.

use std::fmt::Write;

use crate::align::{self, Hunk};
use crate::{Pair, Side};

/// The unchanged lines shown around a change in text.
pub(crate) const CONTEXT: usize = 3;

/// Lines that are written only if a hunk shows them.
pub(crate) trait Lines {
    /// Appends one line, without its end.
    fn write(&mut self, side: Side, line: usize, out: &mut String);

    /// Appends what follows the second `@@` of a hunk whose first change is at `lines`.
    fn heading(&mut self, _lines: Pair<usize>, _out: &mut String) {}
}

impl<F: FnMut(Side, usize, &mut String)> Lines for F {
    fn write(&mut self, side: Side, line: usize, out: &mut String) {
        self(side, line, out);
    }
}

/// The text of `hunks` over sequences of these `lengths`. Unchanged lines are taken from the new side.
pub(crate) fn render(hunks: &[Hunk], lengths: Pair<usize>, context: usize, lines: &mut impl Lines) -> String {
    let mut out = String::new();
    for group in hunks.chunk_by(|before, after| after.new.start - before.new.end <= 2 * context) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let before = context.min(first.old.start).min(first.new.start);
        let after = context.min(lengths.old - last.old.end).min(lengths.new - last.new.end);
        let shown = Pair::from_fn(|side| first[side].start - before..last[side].end + after);
        header(&shown, &mut out);
        lines.heading(first.as_ref().map(|range| range.start), &mut out);
        out.push('\n');
        let mut write = |mark, side, range: std::ops::Range<usize>| {
            for line in range {
                out.push(mark);
                lines.write(side, line, &mut out);
                out.push('\n');
            }
        };
        let mut next = shown.new.start;
        for hunk in group {
            write(' ', Side::New, next..hunk.new.start);
            write('-', Side::Old, hunk.old.clone());
            write('+', Side::New, hunk.new.clone());
            next = hunk.new.end;
        }
        write(' ', Side::New, next..shown.new.end);
    }
    out
}

/// Appends `@@ -1,2 +1,3 @@` for these lines, counted from 0.
pub(crate) fn header(shown: &Hunk, out: &mut String) {
    out.push_str("@@");
    for (mark, range) in [('-', &shown.old), ('+', &shown.new)] {
        _ = match range.len() {
            0 => write!(out, " {mark}{},0", range.start),
            1 => write!(out, " {mark}{}", range.start + 1),
            length => write!(out, " {mark}{},{length}", range.start + 1),
        };
    }
    out.push_str(" @@");
}

/// The diff of two lists of lines that are safe to print.
pub(crate) fn of_lines(lines: Pair<&[String]>, context: usize) -> String {
    let mut write = |side: Side, line: usize, out: &mut String| out.push_str(&lines[side][line]);
    render(&align::diff(lines), lines.map(<[String]>::len), context, &mut write)
}

/// A diff of selected rows of a table: each row's old line, then its new one.
#[derive(Default)]
pub(crate) struct Rows {
    text: String,
    counts: Pair<usize>,
}

impl Rows {
    pub(crate) fn push(&mut self, row: Pair<Option<String>>) {
        for (side, mark) in [(Side::Old, '-'), (Side::New, '+')] {
            if let Some(line) = &row[side] {
                self.counts[side] += 1;
                _ = writeln!(self.text, "{mark}{line}");
            }
        }
    }

    pub(crate) fn finish(self) -> String {
        let mut out = String::new();
        if !self.text.is_empty() {
            header(&self.counts.map(|count| 0..count), &mut out);
            out.push('\n');
        }
        out + &self.text
    }
}
