//! The map from the old file's places to the new file's, and the votes that it is built from.

use std::ops::Range;

use foldhash::{HashSet, HashSetExt};
use rayon::prelude::*;

use super::index::Index;
use crate::{Pair, Side};

/// A stretch of places that moved as one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) starts: Pair<u64>,
    pub(super) length: u64,
}

impl Piece {
    /// As much of the two ranges as both have.
    pub(super) fn over(ranges: Pair<Range<u64>>) -> Self {
        let length = (ranges.old.end - ranges.old.start).min(ranges.new.end - ranges.new.start);
        Self { starts: ranges.map(|range| range.start), length }
    }

    /// Makes one of each run of pieces that continue one another.
    pub(super) fn join(pieces: &mut Vec<Self>) {
        pieces.dedup_by(|next, last| last.absorb(*next));
    }

    /// Takes in `next` if it continues this one, and tells whether it did.
    pub(super) fn absorb(&mut self, next: Self) -> bool {
        let continues = self.ranges().map(|range| range.end) == next.starts;
        self.length += if continues { next.length } else { 0 };
        continues
    }

    pub(super) fn ranges(self) -> Pair<Range<u64>> {
        self.starts.map(|start| start..start + self.length)
    }
}

/// Each place has at most one counterpart.
#[derive(Default)]
pub(super) struct AddressMap {
    pieces: Pieces,
    /// Single places that outrank the pieces: the starts of things that changed.
    pins: Pieces,
}

#[derive(Default)]
struct Pieces {
    /// The same pieces, sorted for each side.
    sorted: Pair<Vec<Piece>>,
    indices: Pair<Index>,
}

impl Pieces {
    /// `tidy` is given the pieces in the old order.
    fn seal(&mut self, tidy: fn(&mut Vec<Piece>)) {
        if self.sorted.old.len() == self.sorted.new.len() {
            return;
        }
        self.sorted.old.par_sort_by_key(|piece| piece.starts.old);
        tidy(&mut self.sorted.old);
        self.sorted.new.clone_from(&self.sorted.old);
        self.sorted.new.par_sort_by_key(|piece| piece.starts.new);
        self.indices = Pair::from_fn(|side| Index::new(&self.sorted[side], |piece| piece.starts[side]));
    }

    fn get(&self, side: Side, place: u64) -> Option<u64> {
        let pieces = &self.sorted[side];
        let before = self.indices[side].count_before(pieces, |piece| piece.starts[side], place.saturating_add(1));
        let piece = pieces[..before].last()?;
        let offset = place - piece.starts[side];
        (offset < piece.length).then(|| piece.starts[side.other()] + offset)
    }
}

impl AddressMap {
    pub(super) fn add(&mut self, pieces: impl IntoIterator<Item = Piece>) {
        self.pieces.sorted.old.extend(pieces.into_iter().filter(|piece| piece.length > 0));
    }

    /// Ties places together. None may be tied twice; [`without_rivals`] sees to that.
    pub(super) fn pin(&mut self, pins: impl IntoIterator<Item = Pair<u64>>) {
        self.pins.sorted.old.extend(pins.into_iter().map(|starts| Piece { starts, length: 1 }));
    }

    /// Makes what was added visible to [`Self::get`].
    pub(super) fn seal(&mut self) {
        self.pieces.seal(Piece::join);
        self.pins.seal(|pins| pins.dedup_by_key(|pin| pin.starts.old));
    }

    /// The counterpart of a place on `side`.
    pub(super) fn get(&self, side: Side, place: u64) -> Option<u64> {
        self.pins.get(side, place).or_else(|| self.by_piece(side, place))
    }

    /// The counterpart of the byte at `place`, whatever is pinned to it.
    pub(super) fn by_piece(&self, side: Side, place: u64) -> Option<u64> {
        self.pieces.get(side, place)
    }

    pub(super) fn is_pinned(&self, side: Side, place: u64) -> bool {
        self.pins.get(side, place).is_some()
    }
}

/// Those of `pins` that share neither place with an earlier one that was kept.
pub(super) fn without_rivals(pins: impl Iterator<Item = Pair<u64>>) -> Vec<Pair<u64>> {
    let room = pins.size_hint().1.unwrap_or(0).min(1 << 10);
    let mut taken = Pair::from_fn(|_| HashSet::with_capacity(room));
    let take = |places: &Pair<u64>| {
        !taken.old.contains(&places.old) && taken.new.insert(places.new) && taken.old.insert(places.old)
    };
    pins.filter(take).collect()
}

/// Pairs of places that paired references point at. They suggest a map, and prove nothing.
#[derive(Default)]
pub(super) struct Votes {
    counted: Vec<Vote>,
    uncounted: Vec<Pair<u64>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Vote {
    pub(super) places: Pair<u64>,
    pub(super) count: usize,
}

impl Votes {
    pub(super) fn cast(&mut self, votes: impl IntoIterator<Item = Pair<u64>>) {
        self.uncounted.extend(votes);
    }

    /// Makes what was cast visible to [`Self::between`].
    pub(super) fn count(&mut self) {
        if self.uncounted.is_empty() {
            return;
        }
        let mut fresh = std::mem::take(&mut self.uncounted);
        fresh.par_sort_unstable();
        self.counted.extend(fresh.chunk_by(|a, b| a == b).map(|run| Vote { places: run[0], count: run.len() }));
        self.counted.sort_by_key(|vote| vote.places);
        self.counted.dedup_by(|next, last| {
            last.count += if last.places == next.places { next.count } else { 0 };
            last.places == next.places
        });
    }

    /// The votes that lead from the one range into the other.
    pub(super) fn between(&self, ranges: Pair<Range<u64>>) -> impl Iterator<Item = Vote> {
        let from = |place: u64| self.counted.partition_point(|vote| vote.places.old < place);
        let votes = &self.counted[from(ranges.old.start)..from(ranges.old.end)];
        votes.iter().copied().filter(move |vote| ranges.new.contains(&vote.places.new))
    }
}
