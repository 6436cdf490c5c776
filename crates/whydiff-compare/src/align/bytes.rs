//! Aligning bytes in near-linear time, on short windows that occur once on each side.

use rayon::prelude::*;

use super::{Hunk, gaps, slices, trim, unique_in_order};
use crate::Pair;

pub(super) const WINDOW: usize = 8;
/// About how many windows are sampled from a stretch. What lies between matches is sampled again, more densely.
const SAMPLES: usize = 2048;
const SPARSEST: usize = 1024;
const DEEPEST: usize = 6;
const BYTES_PER_JOB: usize = 1 << 20;

/// The hunks that turn one run of bytes into the other.
pub fn diff_bytes(bytes: Pair<&[u8]>) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    diff_within(bytes, bytes.map(|bytes| 0..bytes.len()), 0, &mut hunks);
    hunks
}

/// A bijection, so equal hashes are equal bytes.
pub(super) fn hash(window: &[u8; WINDOW]) -> u64 {
    (u64::from_le_bytes(*window) ^ 0x5555_5555_5555_5555).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The hash and position of about one window in `spacing`, chosen by content so that both sides choose alike.
fn sample(bytes: &[u8], spacing: usize) -> Vec<(u64, usize)> {
    let highest = u64::MAX / spacing as u64;
    let sample_from = |start: usize| {
        let (part, mut samples) = (&bytes[start..bytes.len().min(start + BYTES_PER_JOB + WINDOW - 1)], Vec::new());
        for (offset, window) in part.array_windows::<WINDOW>().enumerate() {
            let hash = hash(window);
            if hash <= highest {
                samples.push((hash, start + offset));
            }
        }
        samples
    };
    match bytes.len().div_ceil(BYTES_PER_JOB) {
        ..=1 => sample_from(0),
        jobs => (0..jobs).into_par_iter().flat_map_iter(|job| sample_from(job * BYTES_PER_JOB)).collect(),
    }
}

fn count_differing(bytes: Pair<&[u8]>) -> usize {
    // Sums of single bytes fill a whole vector register.
    let count = |(old, new): (&[u8], &[u8])| old.iter().zip(new).map(|(old, new)| u8::from(old != new)).sum::<u8>();
    bytes.old.chunks(128).zip(bytes.new.chunks(128)).map(|chunks| usize::from(count(chunks))).sum()
}

fn diff_within(all: Pair<&[u8]>, within: Hunk, depth: usize, hunks: &mut Vec<Hunk>) {
    let within = trim(all, within);
    let bytes = slices(all, &within);
    let lengths = bytes.map(<[u8]>::len);
    if lengths == Pair::both(0) {
        return;
    }
    let differing = if lengths.is_same() { count_differing(bytes) } else { usize::MAX };
    let is_edited_in_place = differing <= lengths.old / 64;
    if !is_edited_in_place && depth < DEEPEST && lengths.all(|&length| length >= WINDOW) {
        let spacing = (lengths.old.min(lengths.new) / SAMPLES).clamp(1, SPARSEST);
        let windows = bytes.zip(within.clone()).map(|(bytes, range)| {
            sample(bytes, spacing).into_iter().map(move |(hash, position)| (hash, range.start + position))
        });
        let matches = unique_in_order(windows);
        if !matches.is_empty() {
            return gaps(&within, matches, WINDOW).into_iter().for_each(|gap| diff_within(all, gap, depth + 1, hunks));
        }
    }
    if differing <= lengths.old / 4 * 3 {
        diff_in_place(bytes, within.map(|range| range.start), hunks);
    } else {
        hunks.push(within);
    }
}

/// Appends the hunks of two runs of one length, compared position by position.
pub(crate) fn diff_in_place(bytes: Pair<&[u8]>, starts: Pair<usize>, hunks: &mut Vec<Hunk>) {
    let first = hunks.len();
    const BLOCK: usize = 64;
    let blocks = bytes.old.chunks(BLOCK).zip(bytes.new.chunks(BLOCK)).zip((0..).step_by(BLOCK));
    let suspects = blocks.filter(|((old, new), _)| old != new).flat_map(|((old, _), start)| start..start + old.len());
    for position in suspects.filter(|&position| bytes.old[position] != bytes.new[position]) {
        let here = starts.map(|start| start + position..start + position + 1);
        match hunks[first..].last_mut() {
            Some(last) if here.old.start - last.old.end < 4 => {
                (last.old.end, last.new.end) = (here.old.end, here.new.end)
            }
            _ => hunks.push(here),
        }
    }
}
