//! Counting what follows.

use std::collections::BTreeMap;

use crate::Pair;

/// With more distances than this, a list of them says less than their total.
const DISTANCES_NAMED: usize = 2;

pub(super) const STRING_LENGTHS: &str = "lengths of changed strings";

/// The consequences found in one pair of files.
#[derive(Default)]
pub(super) struct Tally {
    /// Addresses that are where the map sends them, by the distance that their targets moved.
    moved: BTreeMap<i64, usize>,
    /// Those counted once there were too many distances to name.
    moved_further: usize,
    others: BTreeMap<&'static str, usize>,
    /// Tables whose order a linker derives from the rest of the file.
    pub(super) orders: Vec<DerivedOrder>,
    /// Hashes that differ and cannot be recomputed.
    pub(super) digests: Vec<(&'static str, Pair<String>)>,
}

pub(super) struct DerivedOrder {
    pub(super) section: String,
    pub(super) noun: &'static str,
    pub(super) moved: usize,
    /// A pool of strings is ordered by their hashes, so even a changed date may shuffle it.
    pub(super) is_explained_by_any_cause: bool,
}

impl Tally {
    pub(super) fn address(&mut self, places: Pair<u64>) {
        self.addresses(places.new.wrapping_sub(places.old) as i64, 1);
    }

    fn addresses(&mut self, distance: i64, count: usize) {
        match self.moved.len() > DISTANCES_NAMED {
            true => self.moved_further += count,
            false => *self.moved.entry(distance).or_default() += count,
        }
    }

    pub(super) fn count(&mut self, what: &'static str, count: usize) {
        if count > 0 {
            *self.others.entry(what).or_default() += count;
        }
    }

    pub(super) fn order(&mut self, section: impl Into<String>, noun: &'static str, moved: usize) {
        if moved > 0 {
            let is_explained_by_any_cause = noun == "string";
            self.orders.push(DerivedOrder { section: section.into(), noun, moved, is_explained_by_any_cause });
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        other.moved.into_iter().for_each(|(distance, count)| self.addresses(distance, count));
        self.moved_further += other.moved_further;
        other.others.into_iter().for_each(|(what, count)| self.count(what, count));
        self.orders.extend(other.orders);
        self.digests.extend(other.digests);
    }

    pub(super) fn consequences(&self) -> Vec<(String, usize)> {
        let name = |(&distance, &count): (&i64, &usize)| match distance {
            0 => ("addresses relative to what moved".into(), count),
            _ => (format!("addresses moved by {distance}"), count),
        };
        let addresses = match self.moved.len() {
            ..=DISTANCES_NAMED => self.moved.iter().map(name).collect(),
            _ => vec![(
                "addresses moved with their targets".into(),
                self.moved.values().sum::<usize>() + self.moved_further,
            )],
        };
        [addresses, self.others.iter().map(|(&what, &count)| (what.into(), count)).collect()].concat()
    }
}
