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
    children: HashMap<(usize, &'c str), Vec<usize>>,
}

impl<'c> Outline<'c> {
    pub(super) fn new(comparison: &'c Comparison) -> Self {
        let mut outline = Self { items: Vec::new(), children: HashMap::new() };
        let mut waiting = vec![Item { node: &comparison.root, parent: None, depth: 0, kinds: 0 }];
        while let Some(item) = waiting.pop() {
            let number = outline.items.len();
            let child = |node| Item { node, parent: Some(number), depth: item.depth + 1, kinds: 0 };
            waiting.extend(item.node.children.iter().rev().map(child));
            if let Some(parent) = item.parent {
                outline.children.entry((parent, &item.node.names.old)).or_default().push(number);
            }
            outline.items.push(item);
        }
        for cause in &comparison.causes {
            for place in &cause.places {
                // Members may share a name, and a filter must not hide any of them.
                let numbers = outline.find_all(place);
                numbers.into_iter().for_each(|number| outline.items[number].kinds |= bit(cause.kind));
            }
        }
        let own: Vec<Kinds> = outline.items.iter().map(|item| item.kinds).collect();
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

    /// The last nodes that `place` names.
    fn find_all(&self, place: &[String]) -> Vec<usize> {
        let mut numbers = vec![0];
        for name in place {
            let below = numbers.iter().filter_map(|&number| self.children.get(&(number, name.as_str())));
            let below: Vec<usize> = below.flatten().copied().collect();
            if below.is_empty() {
                break;
            }
            numbers = below;
        }
        numbers
    }

    /// The node that `place` names or, if that is not among the first `shown`, its nearest ancestor that is.
    pub(super) fn find(&self, place: &[String], shown: usize) -> usize {
        let line = std::iter::successors(self.find_all(place).first().copied(), |&number| self.items[number].parent);
        line.into_iter().find(|&number| number < shown).unwrap_or(0)
    }
}
