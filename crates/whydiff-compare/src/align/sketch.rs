//! Finding which of many things are alike, without comparing each with each.

use rayon::prelude::*;

use crate::Pair;
use crate::finding::fingerprint;

const SIZE: usize = 64;
/// A feature that more things than this share says nothing about any of them.
const COMMON: usize = 32;

/// The smallest hashes of a thing's features. Two sketches overlap about as much as their things do.
pub(crate) struct Sketch(Vec<u64>);

impl Sketch {
    pub(crate) fn of_features(hashes: impl Iterator<Item = u64>) -> Self {
        let mut hashes: Vec<_> = hashes.collect();
        hashes.sort_unstable();
        hashes.dedup();
        hashes.truncate(SIZE);
        hashes.shrink_to_fit();
        Self(hashes)
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        if bytes.len() < super::bytes::WINDOW {
            return Self::of_features((!bytes.is_empty()).then(|| fingerprint(bytes)).into_iter());
        }
        let of_sample = |count: usize| {
            let highest = u64::MAX / (bytes.len() / count).max(1) as u64;
            Self::of_features(bytes.array_windows().map(super::bytes::hash).filter(|&hash| hash <= highest))
        };
        // The smallest hashes are the same in both samples. The smaller one is quicker to sort, and mostly enough.
        match of_sample(3 * SIZE / 2) {
            sketch if sketch.0.len() < SIZE && bytes.len() >= 3 * SIZE => of_sample(4 * SIZE),
            sketch => sketch,
        }
    }

    /// How much of the two things is shared, in percent.
    pub(crate) fn likeness(&self, other: &Self) -> usize {
        let (mut at, mut shared) = (Pair::both(0), 0);
        while let (Some(own), Some(other)) = (self.0.get(at.old), other.0.get(at.new)) {
            shared += usize::from(own == other);
            at = Pair::new(at.old + usize::from(own <= other), at.new + usize::from(other <= own));
        }
        200 * shared / (self.0.len() + other.0.len()).max(1)
    }
}

/// Which things have each feature, but for the common features.
struct Holders {
    /// Sorted. Each is a feature's key, with a thing's position in the low bits.
    entries: Vec<u64>,
    position_mask: u64,
    /// Where the entries start that have the same bits above `shift`.
    starts: Vec<u32>,
    shift: u32,
}

impl Holders {
    fn new(things: &[(usize, Sketch)]) -> Self {
        let position_mask = things.len().next_power_of_two() as u64 - 1;
        let mut entries = Vec::with_capacity(things.iter().map(|(_, sketch)| sketch.0.len()).sum());
        for ((_, sketch), position) in things.iter().zip(0..) {
            entries.extend(sketch.0.iter().map(|&hash| fingerprint(hash) & !position_mask | position));
        }
        entries.par_sort_unstable();
        let (mut kept, mut next) = (0, 0);
        while let Some(&first) = entries.get(next) {
            let count = entries[next..].iter().take_while(|&&entry| entry ^ first <= position_mask).count();
            entries.copy_within(next..next + count, kept);
            (kept, next) = (kept + if count <= COMMON { count } else { 0 }, next + count);
        }
        entries.truncate(kept);
        let bits = (kept / 4).max(2).ilog2();
        let (mut starts, shift) = (vec![0; (1 << bits) + 1], u64::BITS - bits);
        entries.iter().for_each(|entry| starts[(entry >> shift) as usize + 1] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        Self { entries, position_mask, starts, shift }
    }

    /// The position of each thing, once for each feature of `sketch` that it has.
    fn of(&self, sketch: &Sketch) -> Vec<usize> {
        // The look-ups of each pass do not wait for one another, so their cache misses overlap.
        let bucket = |&hash: &u64| {
            let key = fingerprint(hash);
            let number = (key >> self.shift) as usize;
            (key, &self.entries[self.starts[number] as usize..self.starts[number + 1] as usize])
        };
        let buckets: Vec<_> = sketch.0.iter().map(bucket).collect();
        buckets.iter().for_each(|(_, entries)| _ = std::hint::black_box(entries.first().copied()));
        let mut positions = Vec::new();
        for (key, entries) in buckets {
            let own = entries.iter().filter(|&&entry| entry ^ key <= self.position_mask);
            positions.extend(own.map(|entry| (entry & self.position_mask) as usize));
        }
        positions
    }
}

/// The pairs of items that are at least `least` percent alike, the most alike first. An item may be in several.
pub(crate) fn most_alike(items: Pair<&[(usize, Sketch)]>, least: usize) -> Vec<Pair<usize>> {
    let holders = Holders::new(items.new);
    let alike_to = |(old, sketch): &(usize, Sketch)| {
        let mut candidates = holders.of(sketch);
        candidates.sort_unstable();
        let likely = candidates.chunk_by(|a, b| a == b).filter(|run| 400 * run.len() >= least * sketch.0.len());
        let rate = |(new, other): &(usize, Sketch)| (std::cmp::Reverse(sketch.likeness(other)), Pair::new(*old, *new));
        likely.map(|run| rate(&items.new[run[0]])).filter(|(likeness, _)| likeness.0 >= least).collect::<Vec<_>>()
    };
    let mut alike: Vec<_> = items.old.par_iter().with_min_len(256).flat_map_iter(alike_to).collect();
    alike.sort_unstable();
    alike.into_iter().map(|(_, pair)| pair).collect()
}
