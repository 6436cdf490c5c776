//! Aligning two listings whatever their numbering.
//!
//! Lines are first aligned with their numbers left out. Each aligned pair votes for which old number is which new one,
//! and the votes give a one-to-one renaming. The lines that still differ under that renaming are the change. So two
//! listings have no hunks exactly when one is the other renumbered.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use gix_imara_diff::{Algorithm, Diff, InternedInput};

use super::listing::{Line, Listing};
use super::{Hunk, Side};
use crate::numbered::Space;

const CONTEXT: usize = 2;
/// The histogram algorithm aligns code best, but its time can grow with the square of the length.
const LONGEST_FOR_HISTOGRAM: usize = 2000;

/// The two sequences as one: each item is a position in the old, in the new, or in both.
pub fn merge<T: Eq + Hash + Default>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> Vec<[Option<usize>; 2]> {
    let mut input = InternedInput::default();
    input.update_before(old);
    input.update_after(new);
    let is_short = input.before.len().min(input.after.len()) <= LONGEST_FOR_HISTOGRAM;
    let mut diff = Diff::compute(if is_short { Algorithm::Histogram } else { Algorithm::Myers }, &input);
    diff.postprocess_no_heuristic(&input);
    let (mut old, mut new, mut merged) = (0, 0, Vec::new());
    while old < input.before.len() || new < input.after.len() {
        let is_removed = old < input.before.len() && diff.is_removed(old as u32);
        let is_added = !is_removed && diff.is_added(new as u32);
        merged.push([(!is_added).then_some(old), (!is_removed).then_some(new)]);
        old += usize::from(!is_added);
        new += usize::from(!is_removed);
    }
    merged
}

fn renaming(old: &[Line], new: &[Line]) -> HashMap<(Space, u32), u32> {
    fn shape(line: &Line) -> Vec<&str> {
        line.pieces().collect()
    }
    let mut votes: HashMap<(Space, u32, u32), u32> = HashMap::default();
    for pair in merge(old.iter().map(shape), new.iter().map(shape)) {
        let [Some(left), Some(right)] = pair else { continue };
        for (position, (from, to)) in old[left].names.iter().zip(&new[right].names).enumerate() {
            // The first name is mostly the one that the line defines, which should win a tie.
            *votes.entry((from.space, from.number, to.number)).or_default() += 2 + u32::from(position == 0);
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_unstable_by_key(|&(pair, count)| (Reverse(count), pair));
    let (mut renaming, mut taken) = (HashMap::default(), HashSet::default());
    for ((space, from, to), _) in votes {
        if !renaming.contains_key(&(space, from)) && taken.insert((space, to)) {
            renaming.insert((space, from), to);
        }
    }
    renaming
}

pub fn hunks(old: &Listing, new: &Listing) -> Vec<Hunk> {
    let (old, new) = (&old.lines, &new.lines);
    let renaming = renaming(old, new);
    let renamed = old.iter().map(|line| {
        let numbers = line.names.iter().map(|name| renaming.get(&(name.space, name.number)).copied());
        (line.pieces().collect::<Vec<_>>(), numbers.collect::<Vec<_>>())
    });
    let plain =
        new.iter().map(|line| (line.pieces().collect(), line.names.iter().map(|name| Some(name.number)).collect()));
    let merged = merge(renamed, plain);

    let differs = |pair: &[Option<usize>; 2]| pair.contains(&None);
    let (mut hunks, mut starts, mut is_open, mut block) = (Vec::<Hunk>::new(), [0, 0], false, None);
    let mut is_placed = false;
    for (position, pair) in merged.iter().enumerate() {
        let (side, line) = match *pair {
            [Some(_), Some(right)] => (None, &new[right]),
            [Some(left), None] => (Some(Side::Old), &old[left]),
            [None, right] => (Some(Side::New), &new[right.unwrap_or_default()]),
        };
        block = line.block().or(block);
        let is_shown =
            merged[position.saturating_sub(CONTEXT)..].iter().take(CONTEXT.min(position) + CONTEXT + 1).any(differs);
        if is_shown && !is_open {
            hunks.push(Hunk { block: None, starts, lines: Vec::new() });
            is_placed = false;
        }
        is_open = is_shown;
        if let Some(hunk) = hunks.last_mut().filter(|_| is_shown) {
            if side.is_some() && !std::mem::replace(&mut is_placed, true) {
                hunk.block = block.map(str::to_owned);
            }
            hunk.lines.push((side, line.text.clone()));
        }
        starts = [0, 1].map(|index| starts[index] + usize::from(pair[index].is_some()));
    }
    hunks
}

/// Whether two listings without hunks also agree in their numbers.
pub fn are_numbered_alike(old: &Listing, new: &Listing) -> bool {
    old.lines.iter().map(|line| &line.text).eq(new.lines.iter().map(|line| &line.text))
}
