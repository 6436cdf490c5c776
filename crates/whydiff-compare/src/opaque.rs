//! Comparing bytes in no known format: a hex dump that stays aligned, and the bitcode embedded in them.

use std::fmt::Write;
use std::ops::Range;

use bytes::Bytes;
use whydiff_formats::text::write_hex_row;
use whydiff_formats::{Error, Input};

use crate::align::{Hunk, diff_bytes, slices};
use crate::engine::Context;
use crate::recognise::Explanation;
use crate::words::{counted, grouped};
use crate::{Evidence, Group, Kind, Node, Pair, Side, unified};

const ROW: usize = 16;
/// Beyond this a dump tells nobody anything, and would be four times the size of its input.
const LONGEST_DUMP: usize = 16 << 20;
/// The shortest text around a change that is read as a string.
const SHORTEST_STRING: usize = 6;

/// Compares the bitcode modules in two files as members, and the rest as bytes.
pub(crate) fn compare_with_embedded(context: Context<'_>, bytes: Pair<&Bytes>) -> Result<Node, Error> {
    let modules = bytes.map(|bytes| whydiff_ir::bitcode::find_modules(bytes));
    let is_whole = modules.as_ref().zip(bytes).any(|(modules, bytes)| modules.first() == Some(&(0..bytes.len())));
    let mut node = Node::default();
    let mut hunks = Vec::new();
    let mut start = Pair::both(0);
    let mut compare_until = |end: Pair<usize>, next: Pair<usize>| {
        let between = diff_bytes(Pair::from_fn(|side| &bytes[side][start[side]..end[side]]));
        hunks.extend(
            between.into_iter().map(|hunk| hunk.zip(start).map(|(range, by)| range.start + by..range.end + by)),
        );
        start = next;
    };
    if modules.old.len() == modules.new.len() && !is_whole {
        for module in modules.old.into_iter().zip(modules.new).map(|(old, new)| Pair::new(old, new)) {
            compare_until(module.as_ref().map(|range| range.start), module.as_ref().map(|range| range.end));
            let names = module.as_ref().map(|range| format!("LLVM bitcode at {:#x}", range.start));
            node.adopt(compare_embedded(context, bytes.zip(module).map(|(bytes, range)| bytes.slice(range)), names)?);
        }
    }
    compare_until(bytes.map(Bytes::len), Pair::both(0));
    node.absorb(describe(context, bytes.map(|bytes| &bytes[..]), &hunks));
    Ok(node)
}

/// Compares two files that were found within others.
pub(crate) fn compare_embedded(context: Context<'_>, bytes: Pair<Bytes>, names: Pair<String>) -> Result<Node, Error> {
    let node = context.nested().compare_inputs(bytes.map(|bytes| Input { bytes, ..Input::default() }).as_ref())?;
    Ok(Node { names, is_file: true, ..node })
}

/// Compares bytes as bytes.
pub(crate) fn compare(context: Context<'_>, bytes: Pair<&[u8]>) -> Node {
    describe(context, bytes, &diff_bytes(bytes))
}

fn describe(context: Context<'_>, bytes: Pair<&[u8]>, hunks: &[Hunk]) -> Node {
    let mut node = Node::default();
    let mut unexplained = Vec::new();
    for (hunk, is_text) in widen_to_strings(bytes, hunks) {
        let explanation = is_text.then(|| Explanation::of_strings(slices(bytes, &hunk)));
        let (is_noise, noise) = explanation.map(|found| (found.is_complete(), found.noise)).unwrap_or_default();
        noise.into_iter().for_each(|evidence| node.blame(evidence));
        if !is_noise {
            unexplained.push(slices(bytes, &crate::align::trim(bytes, hunk)));
        }
    }
    if !unexplained.is_empty() {
        let sizes = Pair::from_fn(|side| unexplained.iter().map(|hunk| hunk[side].len()).sum());
        node.blame(Evidence::plain(Kind::Content, sizes_in_words(sizes)).in_group(Group::of(&unexplained)));
    }
    let longest = if context.options.full { usize::MAX } else { LONGEST_DUMP };
    let left_out = dump(bytes, hunks, longest, &mut node.diff);
    if left_out > 0 {
        node.comments.push(format!("The dump leaves out its last {}; --full shows all", counted(left_out, "row")));
    }
    node
}

/// `3 bytes changed`, `2 bytes added`.
pub(crate) fn sizes_in_words(sizes: Pair<usize>) -> String {
    match sizes {
        Pair { old: 0, new } => format!("{} added", counted(new, "byte")),
        Pair { old, new: 0 } => format!("{} removed", counted(old, "byte")),
        Pair { old, new } if old == new => format!("{} changed", counted(old, "byte")),
        Pair { old, new } => format!("{} replaced by {}", counted(old, "byte"), grouped(new as u64)),
    }
}

/// Whether `byte` can be in a string of ASCII text.
#[inline]
pub(crate) fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

/// How many of the first `bytes` are text.
pub(crate) fn text_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| is_text(byte)).count()
}

/// Grows each hunk of text over the text around it, and joins those that meet. Each tells whether it is a string.
fn widen_to_strings(bytes: Pair<&[u8]>, hunks: &[Hunk]) -> Vec<(Hunk, bool)> {
    let mut widened: Vec<(Hunk, bool)> = Vec::new();
    for (position, hunk) in hunks.iter().enumerate() {
        if !slices(bytes, hunk).all(|bytes| bytes.iter().copied().all(is_text)) {
            widened.push((hunk.clone(), false));
            continue;
        }
        let floor = widened.last().map_or(0, |(last, _)| last.old.end);
        let ceiling = hunks.get(position + 1).map_or(bytes.old.len(), |next| next.old.start);
        let before = bytes.old[floor..hunk.old.start].iter().rev().take_while(|&&byte| is_text(byte)).count();
        let after = text_length(&bytes.old[hunk.old.end..ceiling]);
        let wide = hunk.clone().map(|range| range.start - before..range.end + after);
        match widened.last_mut() {
            Some((last, true)) if last.old.end == wide.old.start => {
                (last.old.end, last.new.end) = (wide.old.end, wide.new.end)
            }
            _ => widened.push((wide, true)),
        }
    }
    widened.iter_mut().for_each(|(hunk, is_text)| *is_text &= hunk.all(|range| range.len() >= SHORTEST_STRING));
    widened
}

/// Appends a dump whose rows hold the same bytes on both sides, and returns how many rows did not fit.
fn dump(bytes: Pair<&[u8]>, hunks: &[Hunk], longest: usize, out: &mut String) -> usize {
    let mut blocks: Vec<Hunk> = Vec::new();
    for (position, hunk) in hunks.iter().enumerate() {
        let ceiling = hunks.get(position + 1).map_or(bytes.old.len(), |next| next.old.start);
        let floor = blocks.last().map_or(0, |last| last.old.end);
        let before = (hunk.old.start % ROW).min(hunk.old.start - floor);
        let after = hunk.old.end.next_multiple_of(ROW).min(ceiling) - hunk.old.end;
        let block = hunk.clone().map(|range| range.start - before..range.end + after);
        match blocks.last_mut() {
            Some(last) if last.old.end == block.old.start => {
                (last.old.end, last.new.end) = (block.old.end, block.new.end)
            }
            _ => blocks.push(block),
        }
    }
    let mut left_out = 0;
    for (position, block) in blocks.iter().enumerate() {
        let room = longest.saturating_sub(out.len()) / (2 * 70);
        let rows = block.as_ref().map(|range| range.len().div_ceil(ROW));
        let shown = rows.map(|rows| rows.min(room));
        left_out += rows.old + rows.new - shown.old - shown.new;
        if room == 0 {
            continue;
        }
        let floor = position.checked_sub(1).map_or(0, |before| blocks[before].old.end);
        let context = usize::from(block.old.start >= floor + ROW);
        let lines =
            block.as_ref().zip(shown).map(|(range, rows)| range.start / ROW - context..range.start / ROW + rows);
        unified::header(&lines, out);
        out.push('\n');
        write_rows(' ', bytes.old, block.old.start - context * ROW..block.old.start, out);
        for (mark, side) in [('-', Side::Old), ('+', Side::New)] {
            let Range { start, end } = block[side];
            write_rows(mark, bytes[side], start..end.min(start + shown[side] * ROW), out);
        }
    }
    left_out
}

fn write_rows(mark: char, bytes: &[u8], range: Range<usize>, out: &mut String) {
    for (row, offset) in bytes[range.clone()].chunks(ROW).zip(range.step_by(ROW)) {
        _ = write!(out, "{mark}{offset:08x}:");
        write_hex_row(row, out);
        out.push('\n');
    }
}
