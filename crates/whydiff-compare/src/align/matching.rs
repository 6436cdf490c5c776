//! One-to-one matches between the items of two lists.

use std::hash::Hash;

use foldhash::HashMap;

use super::unique_matches;
use crate::{Pair, Side};

/// Which item of each side goes with which of the other.
#[derive(Clone, Debug)]
pub(crate) struct Matching {
    partners: Pair<Vec<Option<u32>>>,
}

impl Matching {
    pub(crate) fn new(lengths: Pair<usize>) -> Self {
        Self { partners: lengths.map(|length| vec![None; length]) }
    }

    /// Matches equal keys; those that repeat, in their order.
    pub(crate) fn by_key<T, K: Hash + Eq>(items: Pair<&[T]>, key: impl Fn(Side, usize) -> K) -> Self {
        let mut matching = Self::new(items.map(<[T]>::len));
        matching.join_equal(|side, position| Some(key(side, position)));
        matching
    }

    /// Matches the items still alone that have equal keys; those that repeat, in their order.
    pub(crate) fn join_equal<K: Hash + Eq>(&mut self, key: impl Fn(Side, usize) -> Option<K>) {
        // Each key leads to its first free item, and each item to the next with the same key.
        let mut first: HashMap<K, Option<usize>> = HashMap::default();
        let mut next = vec![None; self.partners.new.len()];
        for new in self.alone(Side::New).rev() {
            next[new] = key(Side::New, new).and_then(|key| first.insert(key, Some(new))).flatten();
        }
        for old in self.alone(Side::Old).collect::<Vec<_>>() {
            if let Some(free) = key(Side::Old, old).and_then(|key| first.get_mut(&key))
                && let Some(new) = *free
            {
                *free = next[new];
                self.join(Pair::new(old, new));
            }
        }
    }

    /// Matches the items still alone whose key occurs once on each side.
    pub(crate) fn join_unique<K: Hash + Eq>(&mut self, key: impl Fn(Side, usize) -> Option<K>) {
        let key = &key;
        let keys = Pair::from_fn(|side| self.alone(side).filter_map(move |item| Some((key(side, item)?, item))));
        for found in unique_matches(keys) {
            self.join(found);
        }
    }

    /// Whether both exist and are still alone.
    pub(crate) fn are_free(&self, items: Pair<usize>) -> bool {
        self.partners.old.get(items.old) == Some(&None) && self.partners.new.get(items.new) == Some(&None)
    }

    /// Matches the two if they are free, and tells whether they were.
    pub(crate) fn join(&mut self, items: Pair<usize>) -> bool {
        let are_free = self.are_free(items);
        if are_free {
            self.partners.old[items.old] = Some(items.new as u32);
            self.partners.new[items.new] = Some(items.old as u32);
        }
        are_free
    }

    pub(crate) fn partner(&self, side: Side, item: usize) -> Option<usize> {
        self.partners[side].get(item)?.map(|partner| partner as usize)
    }

    /// The matches, in the old order.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = Pair<usize>> {
        self.partners.old.iter().enumerate().filter_map(|(old, new)| Some(Pair::new(old, (*new)? as usize)))
    }

    pub(crate) fn alone(&self, side: Side) -> impl DoubleEndedIterator<Item = usize> {
        self.partners[side].iter().enumerate().filter_map(|(item, partner)| partner.is_none().then_some(item))
    }

    /// Every item once, with its partner: the old order, and each new item after what precedes it on its side.
    pub(crate) fn merged(&self) -> Vec<Pair<Option<usize>>> {
        let added_from = |start: usize| {
            let count = self.partners.new[start..].iter().take_while(|partner| partner.is_none()).count();
            (start..start + count).map(|new| Pair::new(None, Some(new)))
        };
        let mut merged = Vec::with_capacity(self.partners.old.len());
        let mut pending = added_from(0);
        for old in 0..self.partners.old.len() {
            let new = self.partner(Side::Old, old);
            if let Some(new) = new {
                merged.extend(std::mem::replace(&mut pending, added_from(new + 1)));
            }
            merged.push(Pair::new(Some(old), new));
        }
        merged.extend(pending);
        merged
    }
}
