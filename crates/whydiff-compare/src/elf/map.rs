//! The map from the old file's places to the new file's, and the votes that it is built from.

use std::ops::Range;

use foldhash::HashMap;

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
        pieces.dedup_by(|next, last| {
            let continues = last.ranges().map(|range| range.end) == next.starts;
            last.length += if continues { next.length } else { 0 };
            continues
        });
    }

    pub(super) fn ranges(self) -> Pair<Range<u64>> {
        self.starts.map(|start| start..start + self.length)
    }
}

/// Each place has at most one counterpart.
#[derive(Default)]
pub(super) struct AddressMap {
    /// The same pieces, sorted for each side.
    pieces: Pair<Vec<Piece>>,
    /// Single places that outrank the pieces: the starts of things that changed.
    pins: Pair<HashMap<u64, u64>>,
    indices: Pair<Index>,
}

impl AddressMap {
    pub(super) fn add(&mut self, piece: Piece) {
        if piece.length > 0 {
            self.pieces.old.push(piece);
        }
    }

    /// Ties two places together unless either is tied already, and tells whether it did.
    pub(super) fn pin(&mut self, places: Pair<u64>) -> bool {
        let is_free = !self.pins.old.contains_key(&places.old) && !self.pins.new.contains_key(&places.new);
        if is_free {
            self.pins.old.insert(places.old, places.new);
            self.pins.new.insert(places.new, places.old);
        }
        is_free
    }

    /// Makes what was added visible to [`Self::get`].
    pub(super) fn seal(&mut self) {
        self.pieces.old.sort_by_key(|piece| piece.starts.old);
        Piece::join(&mut self.pieces.old);
        self.pieces.new.clone_from(&self.pieces.old);
        self.pieces.new.sort_by_key(|piece| piece.starts.new);
        self.indices = Pair::from_fn(|side| Index::new(&self.pieces[side], |piece| piece.starts[side]));
    }

    /// The counterpart of a place on `side`.
    pub(super) fn get(&self, side: Side, place: u64) -> Option<u64> {
        self.pins[side].get(&place).copied().or_else(|| self.by_piece(side, place))
    }

    /// The counterpart of the byte at `place`, whatever is pinned to it.
    pub(super) fn by_piece(&self, side: Side, place: u64) -> Option<u64> {
        let pieces = &self.pieces[side];
        let piece = pieces
            [..self.indices[side].count_before(pieces, |piece| piece.starts[side], place.saturating_add(1))]
            .last()?;
        let offset = place - piece.starts[side];
        (offset < piece.length).then(|| piece.starts[side.other()] + offset)
    }

    pub(super) fn is_pinned(&self, side: Side, place: u64) -> bool {
        self.pins[side].contains_key(&place)
    }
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
        self.uncounted.sort_unstable();
        let fresh = self.uncounted.chunk_by(|a, b| a == b).map(|run| Vote { places: run[0], count: run.len() });
        self.counted.extend(fresh);
        self.uncounted.clear();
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
