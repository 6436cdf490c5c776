//! Aligning two sequences, and showing how they differ.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::HashSet;
use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};

use super::{Hunk, Line, Side};

const CONTEXT: usize = 3;
/// A changed line that is longer than this is compared in pieces.
const LONGEST_LINE: usize = 1000;

/// A stand-in for a value in an alignment. Equal keys suggest a pair; they never decide that two things are equal.
pub fn key(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// The ranges that differ.
fn edits<T: Hash + Eq>([left, right]: [&[T]; 2]) -> Vec<[Range<usize>; 2]> {
    let mut input =
        InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(left.len() + right.len()) };
    input.update_before(left.iter());
    input.update_after(right.iter());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().map(|hunk| [hunk.before, hunk.after].map(|range| range.start as usize..range.end as usize)).collect()
}

/// Pairs items by their first keys, those left between pairs by their second keys, and so on.
pub fn pair_up(levels: &[[&[u64]; 2]]) -> Vec<[usize; 2]> {
    fn refine(levels: &[[&[u64]; 2]], [left, right]: [Range<usize>; 2], pairs: &mut Vec<[usize; 2]>) {
        let Some((keys, finer)) = levels.split_first().filter(|_| !left.is_empty() && !right.is_empty()) else {
            return;
        };
        let mut next = [left.start, right.start];
        for [before, after] in edits([&keys[0][left.clone()], &keys[1][right.clone()]]) {
            let gap = [
                before.start + left.start..before.end + left.start,
                after.start + right.start..after.end + right.start,
            ];
            pairs.extend((next[0]..gap[0].start).zip(next[1]..).map(<[usize; 2]>::from));
            next = [gap[0].end, gap[1].end];
            refine(finer, gap, pairs);
        }
        pairs.extend((next[0]..left.end).zip(next[1]..).map(<[usize; 2]>::from));
    }
    let mut pairs = Vec::new();
    refine(levels, levels[0].map(|keys| 0..keys.len()), &mut pairs);
    pairs
}

/// Keeps each pair of which neither side is in an earlier one.
pub fn one_to_one<T: Copy + Hash + Eq>(pairs: impl Iterator<Item = [T; 2]>) -> impl Iterator<Item = [T; 2]> {
    let (mut left, mut right) = (HashSet::default(), HashSet::default());
    pairs.filter(move |&[a, b]| !left.contains(&a) && right.insert(b) && left.insert(a))
}

impl Line {
    pub(super) fn new(side: Side, text: impl AsRef<[u8]>) -> Self {
        Self { side, text: String::from_utf8_lossy(text.as_ref()).into_owned() }
    }
}

impl Hunk {
    /// Lines that have no place in a listing.
    pub(super) fn loose(lines: Vec<Line>) -> Self {
        Self { start: [1, 1], lines }
    }
}

/// The hunks of a unified diff of two lists of lines.
pub fn hunks<T: AsRef<[u8]>>(left: &[T], right: &[T]) -> Vec<Hunk> {
    let [left, right] = [left, right].map(|lines| lines.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    let edits = edits([&left, &right]);
    let groups = edits.chunk_by(|earlier, later| later[0].start - earlier[0].end <= 2 * CONTEXT);
    let hunk = |group: &[[Range<usize>; 2]]| {
        let lead = group[0][0].start.min(CONTEXT);
        let (mut next, mut lines) = (group[0][0].start - lead, Vec::new());
        for [before, after] in group {
            lines.extend(left[next..before.start].iter().map(|text| Line::new(Side::Both, text)));
            lines.extend(left[before.clone()].iter().map(|text| Line::new(Side::Left, text)));
            lines.extend(right[after.clone()].iter().map(|text| Line::new(Side::Right, text)));
            next = before.end;
        }
        lines.extend(left[next..].iter().take(CONTEXT).map(|text| Line::new(Side::Both, text)));
        Hunk { start: [0, 1].map(|side| group[0][side].start - lead + 1), lines }
    };
    groups.map(hunk).collect()
}

/// The same for two texts. A very long line, such as a table's, is cut after each element.
pub fn text_hunks(left: &[u8], right: &[u8]) -> Vec<Hunk> {
    let [left, right] = [left, right].map(|text| {
        let mut lines: Vec<&[u8]> = Vec::new();
        for line in text.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)) {
            if line.len() > LONGEST_LINE && line.starts_with(b"@") {
                lines.extend(line.split_inclusive(|&byte| byte == b',').flat_map(pieces));
            } else {
                lines.push(line);
            }
        }
        lines
    });
    hunks(&left, &right)
}

/// Cuts a long string where its content says, so that an insertion changes only the piece that it is in.
fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut recent, mut length) = (0u32, 0);
    text.split_inclusive(move |&byte| {
        (recent, length) = (recent << 8 | u32::from(byte), length + 1);
        let cuts = length >= 120 || length >= 60 && recent.wrapping_mul(0x9E37_79B1) >> 28 == 0;
        length = if cuts { 0 } else { length };
        cuts
    })
}
