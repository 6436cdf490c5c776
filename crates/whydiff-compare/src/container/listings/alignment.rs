//! Aligning the lines of paired listings. Many lines read alike, so what they refer to and what refers to them helps.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use whydiff_formats::listing::Unit;

use super::space::{Listing, Space, Spot};
use crate::align::{self, Hunk, Matching};
use crate::finding::fingerprint;
use crate::{Pair, Side};

/// Where the lines of one old listing went. No two go to the same line.
#[derive(Default)]
pub(super) struct Aligned {
    /// Between these, the lines have the same words.
    pub(super) hunks: Vec<Hunk>,
    /// `None` if each line stays where it is.
    lines: Option<Matching>,
}

impl Aligned {
    /// A line within a hunk has a partner if it moved, or if one line clearly replaced it.
    pub(super) fn partner(&self, old: usize) -> Option<usize> {
        self.lines.as_ref().map_or(Some(old), |lines| lines.partner(Side::Old, old))
    }
}

pub(super) struct Alignment<'a> {
    spaces: Pair<&'a Space<'a>>,
    matching: &'a Matching,
    by_old_view: HashMap<usize, Aligned>,
    /// For an old line, the new one that most of the references to it lead to.
    votes: HashMap<Spot, Spot>,
    elected: HashSet<Spot>,
}

impl<'a> Alignment<'a> {
    pub(super) fn new(spaces: Pair<&'a Space<'a>>, matching: &'a Matching) -> Self {
        let (by_old_view, votes, elected) = Default::default();
        let mut alignment = Self { spaces, matching, by_old_view, votes, elected };
        let pairs = matching.pairs().filter_map(|at| Pair::from_fn(|side| spaces[side].listing(at[side])).transpose());
        let (data, code): (Vec<_>, Vec<_>) = pairs.partition(|pair| matches!(pair.old.layout.unit, Unit::Lines(_)));
        alignment.add(&code);
        if !data.is_empty() {
            alignment.count_votes(&code);
            alignment.add(&data);
        }
        alignment
    }

    pub(super) fn of(&self, old_view: usize) -> Option<&Aligned> {
        self.by_old_view.get(&old_view)
    }

    pub(super) fn partner(&self, old: Spot) -> Option<Spot> {
        Some(Spot { view: self.matching.partner(Side::Old, old.view)?, line: self.of(old.view)?.partner(old.line)? })
    }

    fn add(&mut self, pairs: &[Pair<&Listing<'_>>]) {
        let aligned: Vec<_> =
            pairs.par_iter().with_min_len(64).map(|pair| (pair.old.position, self.align(*pair))).collect();
        self.by_old_view.extend(aligned);
    }

    fn count_votes(&mut self, code: &[Pair<&Listing<'_>>]) {
        let mut ballots: Vec<Pair<Spot>> = Vec::new();
        for pair in code {
            let aligned = &self.by_old_view[&pair.old.position];
            let referring = (0..pair.old.words.len()).filter(|&old| !pair.old.targets_of(old).is_empty());
            for (old, new) in referring.filter_map(|old| Some((old, aligned.partner(old)?))) {
                let targets = pair.old.targets_of(old).iter().zip(pair.new.targets_of(new));
                let spots = targets.filter_map(|(old, new)| Some(Pair::new(old.as_ref()?.0, new.as_ref()?.0)));
                ballots.extend(spots.filter(|spots| self.of(spots.old.view).is_none()));
            }
        }
        ballots.sort_unstable();
        let mut counts: Vec<_> = ballots.chunk_by(|a, b| a == b).map(|run| (usize::MAX - run.len(), run[0])).collect();
        counts.sort_unstable();
        for (_, Pair { old, new }) in counts {
            let is_possible = self.matching.partner(Side::Old, old.view) == Some(new.view);
            if is_possible && !self.votes.contains_key(&old) && self.elected.insert(new) {
                self.votes.insert(old, new);
            }
        }
    }

    /// Equal for two lines that read alike, refer to lines that read alike, and are referred to from paired lines.
    fn likeness(&self, side: Side, listing: &Listing<'_>, line: usize) -> u64 {
        let spot = Spot { view: listing.position, line };
        let vote = if side == Side::Old { self.votes.get(&spot) } else { self.elected.get(&spot) };
        listing.targets_of(line).iter().flatten().fold(
            fingerprint((&listing.words[line], vote)),
            |hash, (target, _)| {
                let view = if side == Side::Old { self.matching.partner(side, target.view) } else { Some(target.view) };
                fingerprint((hash, view, self.spaces[side].words(*target)))
            },
        )
    }

    fn align(&self, pair: Pair<&Listing<'_>>) -> Aligned {
        let words = pair.map(|listing| &listing.words[..]);
        let lengths = words.map(<[_]>::len);
        if words.is_same() {
            return Aligned::default();
        }
        let keys: Pair<Vec<_>> =
            Pair::from_fn(|side| (0..lengths[side]).map(|line| self.likeness(side, pair[side], line)).collect());
        let mut hunks = Vec::new();
        for rough in align::diff(keys.as_ref().map(Vec::as_slice)) {
            let shift = |hunk: Hunk| hunk.zip(rough.as_ref()).map(|(at, by)| at.start + by.start..at.end + by.start);
            hunks.extend(align::diff(align::slices(words, &rough)).into_iter().map(shift));
        }
        let mut lines = Matching::new(lengths);
        let mut steps = align::equal_runs(&hunks, lengths).flat_map(|run| align::steps(&run));
        if !steps.all(|step| lines.join(step) && words.old[step.old] == words.new[step.new]) {
            return Aligned { hunks: vec![lengths.map(|length| 0..length)], lines: Some(Matching::new(lengths)) };
        }
        drop(steps);
        if matches!(pair.old.layout.unit, Unit::Lines(_)) {
            lines.join_unique(|side, line| Some(keys[side][line]));
            lines.join_unique(|side, line| Some(&words[side][line]));
        }
        let replaced = || hunks.iter().filter(|hunk| hunk.all(|range| !range.is_empty()));
        for hunk in replaced().filter(|hunk| hunk.old.len() == hunk.new.len()) {
            align::steps(hunk).for_each(|step| _ = lines.join(step));
        }
        for old in hunks.iter().flat_map(|hunk| hunk.old.clone()) {
            if let Some(new) = self.votes.get(&Spot { view: pair.old.position, line: old }) {
                lines.join(Pair::new(old, new.line));
            }
        }
        replaced().for_each(|hunk| _ = lines.join(hunk.as_ref().map(|range| range.start)));
        Aligned { hunks, lines: Some(lines) }
    }
}
