//! Finding which of many things are alike, without comparing each with each.

use foldhash::HashMap;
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
        Self::of_features(
            super::bytes::sample(bytes, (bytes.len() / (4 * SIZE)).max(1)).into_iter().map(|(hash, _)| hash),
        )
    }

    /// How much of the two things is shared, in percent.
    pub(crate) fn likeness(&self, other: &Self) -> usize {
        let shared = self.0.iter().filter(|hash| other.0.binary_search(hash).is_ok()).count();
        200 * shared / (self.0.len() + other.0.len()).max(1)
    }
}

/// The pairs of items that are at least `least` percent alike, the most alike first. An item may be in several.
pub(crate) fn most_alike(items: Pair<&[(usize, Sketch)]>, least: usize) -> Vec<Pair<usize>> {
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::default();
    for (position, (_, sketch)) in items.new.iter().enumerate() {
        sketch.0.iter().for_each(|&hash| holders.entry(hash).or_default().push(position));
    }
    let alike_to = |(old, sketch): &(usize, Sketch)| {
        let telling = sketch.0.iter().filter_map(|hash| holders.get(hash)).filter(|holders| holders.len() <= COMMON);
        let mut candidates = telling.map(Vec::as_slice).collect::<Vec<_>>().concat();
        candidates.sort_unstable();
        let likely = candidates.chunk_by(|a, b| a == b).filter(|run| 400 * run.len() >= least * sketch.0.len());
        let rate = |(new, other): &(usize, Sketch)| (std::cmp::Reverse(sketch.likeness(other)), Pair::new(*old, *new));
        likely.map(|run| rate(&items.new[run[0]])).filter(|(likeness, _)| likeness.0 >= least).collect::<Vec<_>>()
    };
    let mut alike: Vec<_> = items.old.par_iter().with_min_len(256).flat_map_iter(alike_to).collect();
    alike.sort_unstable();
    alike.into_iter().map(|(_, pair)| pair).collect()
}
