//! Aligning two sequences: of lines, instructions or bytes.

mod bytes;
mod matching;
mod sketch;

use std::hash::Hash;
use std::ops::Range;

pub use bytes::diff_bytes;
pub(crate) use bytes::diff_in_place;
use foldhash::HashMap;
use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};
pub(crate) use matching::Matching;
use rayon::prelude::*;
pub(crate) use sketch::{Sketch, most_alike};

use crate::Pair;
use crate::finding::fingerprint;

/// Above this many items, unique ones are matched first. That bounds the time on shuffled input.
const ANCHOR_FROM: usize = 20_000;
/// Above this many items without any anchor, both sides are cut in half, as the search would take quadratic time.
const HALVE_FROM: usize = 100_000;

/// A way to look for anchors: runs of `width` items, of which one in `spacing` is tried.
struct Search {
    width: usize,
    spacing: u64,
}

/// A sample is mostly enough, and its table stays in the cache. Where no item is unique, a run of them may be.
const SEARCHES: [Search; 3] =
    [Search { width: 1, spacing: 32 }, Search { width: 1, spacing: 1 }, Search { width: 24, spacing: 8 }];

/// A stretch of the old sequence and what replaces it. Between hunks the sequences are equal.
pub type Hunk = Pair<Range<usize>>;

/// The hunks that turn one sequence into the other.
pub fn diff<T: Hash + Eq + Sync>(items: Pair<&[T]>) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    diff_within(items, items.map(|items| 0..items.len()), &SEARCHES, &mut hunks);
    hunks
}

fn diff_within<T: Hash + Eq + Sync>(all: Pair<&[T]>, within: Hunk, searches: &[Search], hunks: &mut Vec<Hunk>) {
    let within = trim(all, within);
    let items = slices(all, &within);
    if items.any(|items| items.is_empty()) || items.all(|items| items.len() == 1) {
        hunks.extend(Some(within).filter(|within| within.any(|range| !range.is_empty())));
    } else if let [Search { width, spacing }, later @ ..] = searches
        && items.old.len() + items.new.len() > ANCHOR_FROM
    {
        let sampled = within.clone().zip(all).par_map(|(range, all)| {
            let hashed = all[range.clone()].windows(*width).map(fingerprint).zip(range);
            hashed.filter(|(hash, _)| *hash <= u64::MAX / spacing).collect::<Vec<_>>()
        });
        let mut anchors = unique_in_order(sampled.map(Vec::into_iter));
        anchors.retain(|found| all.old[found.old..][..*width] == all.new[found.new..][..*width]);
        let diff_gap = |mut hunks: Vec<Hunk>, gap| {
            diff_within(all, gap, later, &mut hunks);
            hunks
        };
        hunks.par_extend(gaps(&within, anchors, *width).into_par_iter().fold(Vec::new, diff_gap).flatten_iter());
    } else if items.all(|items| items.len() > HALVE_FROM / 2) {
        let middles = within.as_ref().map(|range| range.start.midpoint(range.end));
        let halves = Pair::new(
            within.clone().zip(middles).map(|(range, middle)| range.start..middle),
            within.zip(middles).map(|(range, middle)| middle..range.end),
        );
        let found = halves.par_map(|half| {
            let mut hunks = Vec::new();
            diff_within(all, half, &[], &mut hunks);
            hunks
        });
        found.old.into_iter().chain(found.new).for_each(|hunk| push_joined(hunk, hunks));
    } else {
        let mut input =
            InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(items.old.len()) };
        input.update_before(items.old.iter());
        input.update_after(items.new.iter());
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_no_heuristic(&input);
        let shift = |range: Range<u32>, by: usize| range.start as usize + by..range.end as usize + by;
        let shifted = |found: gix_imara_diff::Hunk| {
            Pair::new(shift(found.before, within.old.start), shift(found.after, within.new.start))
        };
        hunks.extend(diff.hunks().map(shifted));
    }
}

/// The items that `hunk` covers.
pub fn slices<'a, T>(all: Pair<&'a [T]>, hunk: &Hunk) -> Pair<&'a [T]> {
    Pair::new(&all.old[hunk.old.clone()], &all.new[hunk.new.clone()])
}

/// `within` less the items that its two sides start and end with in common.
pub fn trim<T: Eq>(all: Pair<&[T]>, within: Hunk) -> Hunk {
    const BLOCK: usize = 256;
    let Pair { old, new } = slices(all, &within);
    let most = old.len().min(new.len());
    let blocks = old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let prefix = blocks + old[blocks..].iter().zip(&new[blocks..]).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[prefix..], &new[prefix..]);
    let blocks = old.rchunks_exact(BLOCK).zip(new.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let tails = old.iter().rev().skip(blocks).zip(new.iter().rev().skip(blocks));
    let suffix = (blocks + tails.take_while(|(a, b)| a == b).count()).min(most - prefix);
    within.map(|range| range.start + prefix..range.end - suffix)
}

/// The stretches between `hunks`, where sequences of these `lengths` are equal. Some may be empty.
pub fn equal_runs(hunks: &[Hunk], lengths: Pair<usize>) -> impl Iterator<Item = Hunk> {
    let starts = std::iter::once(Pair::both(0)).chain(hunks.iter().map(|hunk| hunk.as_ref().map(|range| range.end)));
    let ends = hunks.iter().map(|hunk| hunk.as_ref().map(|range| range.start)).chain([lengths]);
    starts.zip(ends).map(|(start, end)| start.zip(end).map(|(start, end)| start..end))
}

/// The positions that are side by side in `run`.
pub(crate) fn steps(run: &Hunk) -> impl Iterator<Item = Pair<usize>> + use<> {
    run.old.clone().zip(run.new.clone()).map(|(old, new)| Pair::new(old, new))
}

/// Appends hunks for those of `steps` that differ.
pub(crate) fn hunks_among(
    steps: impl Iterator<Item = Pair<usize>>,
    mut differs: impl FnMut(Pair<usize>) -> bool,
    hunks: &mut Vec<Hunk>,
) {
    steps.filter(|&steps| differs(steps)).for_each(|steps| push_joined(steps.map(|step| step..step + 1), hunks));
}

/// Appends `hunk`, as a part of the last one if they meet.
pub(crate) fn push_joined(hunk: Hunk, hunks: &mut Vec<Hunk>) {
    match hunks.last_mut() {
        Some(last) if last.old.end == hunk.old.start => (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end),
        _ => hunks.push(hunk),
    }
}

/// What is left of `within` around matches of `width` items. A match that overlaps the one before is passed over.
fn gaps(within: &Hunk, matches: Vec<Pair<usize>>, width: usize) -> Vec<Hunk> {
    let mut start = within.as_ref().map(|range| range.start);
    let mut gaps = Vec::new();
    for found in matches {
        if found.old >= start.old && found.new >= start.new {
            gaps.push(Pair::new(start.old..found.old, start.new..found.new));
            start = found.map(|position| position + width);
        }
    }
    gaps.push(Pair::new(start.old..within.old.end, start.new..within.new.end));
    gaps
}

/// The positions of the keys that occur exactly once on each side, in the old order.
pub(crate) fn unique_matches<K: Hash + Eq, P: Copy + Ord>(keys: Pair<impl Iterator<Item = (K, P)>>) -> Vec<Pair<P>> {
    #[derive(Clone, Copy)]
    enum Seen<P> {
        Old(P),
        Both(P, P),
        Often,
    }
    let mut seen = HashMap::with_capacity_and_hasher(keys.old.size_hint().0, Default::default());
    for (key, position) in keys.old {
        seen.entry(key).and_modify(|seen| *seen = Seen::Often).or_insert(Seen::Old(position));
    }
    for (key, position) in keys.new {
        if let Some(seen) = seen.get_mut(&key) {
            *seen = if let Seen::Old(old) = *seen { Seen::Both(old, position) } else { Seen::Often };
        }
    }
    let both = |seen| if let Seen::Both(old, new) = seen { Some(Pair::new(old, new)) } else { None };
    let mut matches: Vec<_> = seen.into_values().filter_map(both).collect();
    matches.sort_unstable();
    matches
}

fn unique_in_order<K: Hash + Eq>(keys: Pair<impl Iterator<Item = (K, usize)>>) -> Vec<Pair<usize>> {
    let matches = unique_matches(keys);
    let kept = in_order(&matches.iter().map(|found| found.new).collect::<Vec<_>>());
    matches.into_iter().zip(kept).filter_map(|(found, kept)| kept.then_some(found)).collect()
}

/// For each value, whether it is in a longest rising subsequence. The others are the fewest that moved.
pub(crate) fn in_order<T: Ord>(values: &[T]) -> Vec<bool> {
    if values.is_sorted() {
        return vec![true; values.len()];
    }
    let (mut tails, mut before) = (Vec::<usize>::new(), Vec::with_capacity(values.len()));
    for (position, value) in values.iter().enumerate() {
        let length = tails.partition_point(|&tail| values[tail] <= *value);
        before.push(length.checked_sub(1).map(|shorter| tails[shorter]));
        match tails.get_mut(length) {
            Some(tail) => *tail = position,
            None => tails.push(position),
        }
    }
    let mut kept = vec![false; values.len()];
    for position in std::iter::successors(tails.last().copied(), |&position| before[position]) {
        kept[position] = true;
    }
    kept
}

/// How many of `values` must move for them to rise.
pub fn count_moved<T: Ord>(values: impl IntoIterator<Item = T>) -> usize {
    in_order(&values.into_iter().collect::<Vec<_>>()).into_iter().filter(|kept| !kept).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply<T: Clone>(items: Pair<&[T]>, hunks: &[Hunk]) -> Vec<T> {
        let mut runs = equal_runs(hunks, items.map(<[T]>::len));
        let mut rebuilt = items.old[runs.next().unwrap().old].to_vec();
        for (hunk, run) in hunks.iter().zip(runs) {
            assert_eq!(run.old.len(), run.new.len());
            rebuilt.extend_from_slice(&items.new[hunk.new.clone()]);
            rebuilt.extend_from_slice(&items.old[run.old]);
        }
        rebuilt
    }

    #[test]
    fn hunks_rebuild_the_new_side() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let (length, alphabet) = (if round % 40 == 0 { 30_000 } else { random.usize(..900) }, random.u8(1..));
            let old: Vec<u8> = (0..length).map(|_| random.u8(..alphabet)).collect();
            let mut new = old.clone();
            for _ in 0..random.usize(..12) {
                let start = random.usize(..=new.len());
                let end = (start + random.usize(..40)).min(new.len());
                new.splice(start..end, (0..random.usize(..40)).map(|_| random.u8(..)).collect::<Vec<_>>());
            }
            let items = Pair::new(&old[..], &new[..]);
            assert_eq!(apply(items, &diff(items)), new);
            assert_eq!(apply(items, &diff_bytes(items)), new);
        }
    }

    #[test]
    fn long_sequences_of_few_values_align() {
        let mut random = fastrand::Rng::with_seed(8);
        let [old, unrelated] = [0, 1].map(|_| (0..120_000).map(|_| random.u8(..3)).collect::<Vec<_>>());
        let edited = [&[9], &old[..70_000], &old[70_500..], &[9]].concat();
        let removed: usize = diff(Pair::new(&old[..], &edited[..])).iter().map(|hunk| hunk.old.len()).sum();
        assert_eq!(removed, 500);
        let items = Pair::new(&old[..], &unrelated[..]);
        assert_eq!(apply(items, &diff(items)), unrelated);
    }

    #[test]
    fn bytes_stay_aligned_after_an_insertion() {
        let mut random = fastrand::Rng::with_seed(2);
        let old: Vec<u8> = (0..100_000).map(|_| random.u8(1..)).collect();
        let mut new = [&old[..500], &[0; 7], &old[500..]].concat();
        new[90_007] = 0;
        let expected = [Pair::new(500..500, 500..507), Pair::new(90_000..90_001, 90_007..90_008)];
        assert_eq!(diff_bytes(Pair::new(&old, &new)), expected);
    }

    #[test]
    fn one_item_moved_far_counts_once() {
        assert_eq!(count_moved([9, 0, 1, 2, 3]), 1);
    }
}
