//! Charging a compressed file's payload to the budget, in advance where the file can be seen to be a bomb.
//!
//! Few formats state their size, and a bomb need not state it truly. But compressed data that can itself be compressed
//! well only says the same thing again and again, and so goes on unpacking at the same rate.

use crate::{Budget, Error};

/// The rate is measured over this many unpacked bytes.
const STRETCH: u64 = 256 << 20;
/// At a lower rate the budget grows with the input as fast as it is spent.
const LEAST_RATE: u64 = 1000;
const PIECE: usize = 32 << 10;
/// A piece repeats itself if it shrinks by this factor. Sound compressed data does not shrink at all.
const SHRINKAGE: usize = 8;

pub(crate) struct Meter<'a> {
    budget: &'a Budget,
    /// What the current stretch has unpacked to so far.
    unpacked: u64,
    /// How many stored bytes were left at its start.
    stored: usize,
    /// Spent, and not yet unpacked.
    advance: u64,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(budget: &'a Budget, stored: usize) -> Self {
        Self { budget, unpacked: 0, stored, advance: 0 }
    }

    /// Counts `size` more unpacked bytes, after which `rest` is left of the stored ones.
    pub(crate) fn count(&mut self, size: u64, rest: &[u8]) -> Result<(), Error> {
        let covered = size.min(self.advance);
        self.advance -= covered;
        // Both sides' threads write to the count, so it is left alone where nothing is added.
        if size > covered { self.budget.spend(size - covered) } else { self.budget.has_room(0) }?;
        self.unpacked += size;
        if self.unpacked < STRETCH {
            return Ok(());
        }
        let rate = std::mem::take(&mut self.unpacked) / (self.stored - rest.len()).max(1) as u64;
        self.stored = rest.len();
        if rate < LEAST_RATE || self.advance > 0 {
            return Ok(());
        }
        // bzip2 reads a whole block at a time, which can make the rate look a sixth too high.
        self.advance = (repeating_length(rest) as u64).saturating_mul(rate) / 6 * 5;
        self.budget.spend(self.advance)
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        // A limit that was met stays met.
        if self.advance > 0 && self.budget.has_room(0).is_ok() {
            self.budget.refund(self.advance);
        }
    }
}

/// How far `stored` only repeats itself.
fn repeating_length(stored: &[u8]) -> usize {
    let repeats =
        |piece: &&[u8]| zstd::bulk::compress(piece, 1).is_ok_and(|less| less.len() * SHRINKAGE <= piece.len());
    stored.chunks(PIECE).take_while(repeats).map(<[u8]>::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome of a first stretch that takes 1,000 stored bytes, with `rest` still to come.
    fn after_one_stretch(budget: &Budget, rest: &[u8]) -> Result<(), Error> {
        Meter::new(budget, 1000 + rest.len()).count(STRETCH, rest)
    }

    #[test]
    fn more_of_the_same_is_refused_before_it_is_unpacked() {
        let budget = Budget::default();
        assert!(matches!(after_one_stretch(&budget, &b"block".repeat(20_000)), Err(Error::TooLarge(_))));
        assert!(budget.has_room(0).is_err());
    }

    #[test]
    fn a_run_of_zeros_before_real_data_is_no_bomb() {
        let mut random = fastrand::Rng::with_seed(1);
        let real: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(1 << 20).collect();
        assert!(after_one_stretch(&Budget::default(), &[b"block".repeat(200), real].concat()).is_ok());
    }

    #[test]
    fn only_what_was_unpacked_stays_spent() {
        let budget = Budget::fixed(8 * STRETCH);
        after_one_stretch(&budget, &b"block".repeat(1000)).unwrap();
        assert!(budget.has_room(7 * STRETCH).is_ok() && budget.has_room(7 * STRETCH + 1).is_err());
    }
}
