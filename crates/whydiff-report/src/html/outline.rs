//! The tree as a list, in which each node has a number.

use std::collections::HashMap;

use whydiff_compare::{Comparison, Kind, Node};

/// A set of kinds, one bit for each.
pub(super) type Kinds = u16;

pub(super) fn bit(kind: Kind) -> Kinds {
    1 << kind as u16
}

pub(super) struct Item<'c> {
    pub(super) node: &'c Node,
    pub(super) parent: Option<usize>,
    pub(super) depth: usize,
    /// The kinds of the causes at it, below it or, if there are none, above it.
    pub(super) kinds: Kinds,
}

/// All nodes, each before its children.
pub(super) struct Outline<'c> {
    pub(super) items: Vec<Item<'c>>,
    /// Members may share a name, and then the first stands for all. These are the first children of those first nodes.
    firsts: HashMap<(usize, &'c str), usize>,
}

impl<'c> Outline<'c> {
    pub(super) fn new(comparison: &'c Comparison) -> Self {
        let mut outline = Self { items: Vec::new(), firsts: HashMap::new() };
        let mut first_of = Vec::new();
        let mut waiting = vec![Item { node: &comparison.root, parent: None, depth: 0, kinds: 0 }];
        while let Some(item) = waiting.pop() {
            let number = outline.items.len();
            let child = |node| Item { node, parent: Some(number), depth: item.depth + 1, kinds: 0 };
            waiting.extend(item.node.children.iter().rev().map(child));
            let name = item.node.names.old.as_str();
            let first = item.parent.map(|parent| *outline.firsts.entry((first_of[parent], name)).or_insert(number));
            first_of.push(first.unwrap_or(0));
            outline.items.push(item);
        }
        let mut kinds = vec![0; first_of.len()];
        for cause in &comparison.causes {
            cause.places.iter().for_each(|place| kinds[outline.first_at(place)] |= bit(cause.kind));
        }
        let own: Vec<Kinds> = first_of.iter().map(|&first| kinds[first]).collect();
        outline.items.iter_mut().zip(&own).for_each(|(item, kinds)| item.kinds = *kinds);
        for number in (0..outline.items.len()).rev() {
            let Item { parent, kinds, .. } = outline.items[number];
            parent.into_iter().for_each(|parent| outline.items[parent].kinds |= kinds);
        }
        let mut inherited = own;
        for number in 0..outline.items.len() {
            if let Some(parent) = outline.items[number].parent.filter(|_| outline.items[number].kinds == 0) {
                inherited[number] = inherited[parent];
                outline.items[number].kinds = inherited[parent];
            }
        }
        outline
    }

    /// The last node that `place` names.
    fn first_at(&self, place: &[String]) -> usize {
        let step = |number: usize, name: &String| self.firsts.get(&(number, name.as_str())).copied().ok_or(number);
        let (Ok(number) | Err(number)) = place.iter().try_fold(0, step);
        number
    }

    /// The node that `place` names or, if that is not among the first `shown`, its nearest ancestor that is.
    pub(super) fn find(&self, place: &[String], shown: usize) -> usize {
        let line = std::iter::successors(Some(self.first_at(place)), |&number| self.items[number].parent);
        line.into_iter().find(|&number| number < shown).unwrap_or(0)
    }
}
