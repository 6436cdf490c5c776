//! Data as a listing of pointers, strings and rows of bytes, cut so that an insertion leaves the other lines alone.

use std::ops::Range;

use bstr::ByteSlice;

use super::program::{Note, Program};
use crate::listing::Listing;

const LONGEST_ROW: usize = 24;
const SHORTEST_ROW: usize = 8;
/// Shorter text is a string only where it fills a piece that is referred to.
const SHORTEST_STRING: usize = 5;
const LONGEST_STRING: usize = 400;

pub(super) fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

/// Lists `range`, which lies in one section. Addresses are shown as distances from `origin`.
pub(super) fn list(program: &Program, listing: &mut Listing, origin: u64, range: Range<u64>) {
    let Some(section) = program.section_at(range.start) else { return };
    let mut position = range.start;
    let mut shown_until = program.shown.range(..position).next_back().map_or(0, |shown| *shown.1);
    let mut follows_table = false;
    while position < range.end {
        let after = position + 1..range.end;
        let next_cut = program.cuts.range(after.clone()).next().copied();
        let next_table = program.shown.range(after.clone()).next().map(|shown| *shown.0);
        let next_pointer = program.pointers.range(after.clone()).next().map(|pointer| *pointer.0);
        let next_note = program.notes.range(after).next().map(|note| *note.0);
        let limit = [next_cut, next_table, next_pointer, next_note].into_iter().flatten().min().unwrap_or(range.end);
        if let Some(name) = program.names.get(&position).filter(|_| position != origin || !section.is_code) {
            listing.label(position, format_args!("{name}:"));
        }
        program.write_notes(listing, position..position + 1);
        shown_until = program.shown.get(&position).map_or(shown_until, |&end| end.max(shown_until));
        let is_cut = program.cuts.contains(&position);
        let mut lister = Lister { listing, origin, position, has_line: false };
        match program.pointers.get(&position) {
            Some(pointer)
                if position >= shown_until && position + pointer.width <= next_pointer.unwrap_or(range.end) =>
            {
                lister.line(pointer.width);
                lister.listing.add(format_args!("{} ", pointer.sort));
                program.refer(lister.listing, pointer.target);
                program.write_notes(lister.listing, position + 1..lister.position);
                follows_table = false;
                if lister.position >= limit {
                    position = lister.position;
                    continue;
                }
            }
            Some(pointer) => {
                lister.listing.line("         ; ");
                program.write_note(lister.listing, &Note::new(pointer.sort).with(" ", pointer.target));
            }
            None => {}
        }
        if position < shown_until {
            if is_cut {
                lister.line(0);
                lister.listing.add("(a table)");
            }
            (lister.position, follows_table) = (shown_until.min(limit), true);
        }
        let stored = section.stored(lister.position..limit);
        let length = stored.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let zeros = limit - lister.position - length as u64;
        // The tables that are left out end with zeros, and are aligned.
        let is_after_table = std::mem::take(&mut follows_table) && length == 0 && zeros < 64 && limit < range.end;
        if !is_after_table {
            let is_string = lister.bytes(&stored[..length], is_cut && zeros > 0);
            lister.zeros(zeros, is_string || [next_cut, next_table, Some(range.end)].contains(&Some(limit)));
        }
        position = limit;
    }
}

struct Lister<'l> {
    listing: &'l mut Listing,
    origin: u64,
    position: u64,
    has_line: bool,
}

impl Lister<'_> {
    fn line(&mut self, size: u64) {
        self.listing.line_at(self.origin, self.position, size);
        self.position += size;
        self.has_line = true;
    }

    fn zeros(&mut self, count: u64, may_be_padding: bool) {
        if may_be_padding && self.has_line {
            self.listing.pad_with_zeros(count);
            self.position += count;
        } else if may_be_padding && count > 0 {
            self.line(0);
            self.listing.add("zeros");
            self.zeros(count, true);
        } else if count > 0 {
            self.line(count);
            self.listing.add(format_args!("zeros: {count}"));
        }
    }

    /// Lists bytes that do not end with a zero, and tells whether they end with a string.
    fn bytes(&mut self, mut rest: &[u8], may_be_one_string: bool) -> bool {
        let (mut was_string, mut shortest) =
            (false, if may_be_one_string && rest.iter().all(|&b| is_text(b)) { 2 } else { SHORTEST_STRING });
        while !rest.is_empty() {
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
            if zeros >= SHORTEST_ROW || zeros > 0 && was_string {
                rest = &rest[zeros..];
                self.zeros(zeros as u64, was_string && string_length(rest, shortest).is_some());
                was_string = false;
                continue;
            }
            let string = string_length(rest, shortest);
            let (length, step) = string.unwrap_or_else(|| (row_length(rest), 0));
            self.line(length as u64);
            let line;
            (line, rest) = rest.split_at(length);
            match step {
                0 => self.listing.add(ROW.encode_display(line)),
                1 => self.listing.add(format_args!("{:?}", line.as_bstr())),
                _ => {
                    let text: Vec<_> = line.iter().copied().step_by(2).collect();
                    self.listing.add(format_args!("{:?} in UTF-16", text.as_bstr()));
                }
            }
            (was_string, shortest) = (string.is_some(), SHORTEST_STRING);
        }
        was_string
    }
}

/// Hexadecimal, in groups of four bytes.
static ROW: std::sync::LazyLock<data_encoding::Encoding> = std::sync::LazyLock::new(|| {
    let mut spelling = data_encoding::HEXLOWER.specification();
    (spelling.wrap.width, spelling.wrap.separator) = (8, " ".into());
    spelling.encoding().expect("the specification is valid")
});

/// The length of the line of text that `bytes` starts with, and the size of its characters.
fn string_length(bytes: &[u8], shortest: usize) -> Option<(usize, usize)> {
    let bytes = &bytes[..bytes.len().min(LONGEST_STRING)];
    let narrow = bytes.iter().take_while(|&&byte| is_text(byte)).count();
    if narrow >= shortest {
        let feed = bytes[shortest - 1..narrow].find_byte(b'\n');
        return Some((feed.map_or(narrow, |feed| shortest + feed), 1));
    }
    let wide = bytes.chunks(2).take_while(|unit| is_text(unit[0]) && unit.get(1).is_none_or(|&high| high == 0)).count();
    (wide >= SHORTEST_STRING).then(|| (2 * wide - 1, 2))
}

/// A row ends where its bytes say so, and so rows fall in step again after an insertion.
fn row_length(bytes: &[u8]) -> usize {
    let is_end = |&at: &usize| {
        let word = bytes[..at].last_chunk().map_or(0, |word| u32::from_le_bytes(*word));
        let is_marked = at >= SHORTEST_ROW && word != 0 && word.wrapping_mul(0x9e37_79b1) >> 29 == 0;
        is_marked
            || bytes[at..].starts_with(&[0; SHORTEST_ROW])
            || string_length(&bytes[at..], SHORTEST_STRING).is_some()
    };
    let most = bytes.len().min(LONGEST_ROW);
    (1..most).find(is_end).unwrap_or(most)
}
