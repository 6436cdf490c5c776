//! Pairing views: by name, and functions that have none by their code, their callees and their neighbours.

use rayon::prelude::*;
use whydiff_formats::View;
use whydiff_formats::listing::Unit;

use super::space::Space;
use crate::align::{self, Matching, Sketch, most_alike};
use crate::finding::fingerprint;
use crate::{Pair, Side};

/// In percent.
const LEAST_LIKENESS: usize = 40;

pub(super) fn pair(views: Pair<&[View]>, spaces: Pair<&Space<'_>>) -> Matching {
    let unnamed = |side: Side, at: usize| spaces[side].listing(at).filter(|found| found.layout.unit == Unit::Unnamed);
    let mut matching = Matching::new(views.map(<[View]>::len));
    matching.join_equal(|side, at| {
        unnamed(side, at).is_none().then(|| (&views[side][at].name, spaces[side].listing(at).is_some()))
    });
    let signatures: Pair<Vec<_>> = Pair::from_fn(|side| {
        (0..views[side].len())
            .into_par_iter()
            .with_min_len(256)
            .map(|at| Some(unnamed(side, at)?.signature()))
            .collect()
    });
    if signatures.any(|signatures| signatures.iter().all(Option::is_none)) {
        return matching;
    }
    let with_targets = |side: Side, at: usize| {
        let targets = unnamed(side, at)?.targets.iter().flatten();
        let targets: Vec<_> =
            targets.map(|(spot, _)| (signatures[side][spot.view], spaces[side].words(*spot))).collect();
        Some(fingerprint((signatures[side][at], targets)))
    };
    matching.join_unique(|side, at| signatures[side][at]);
    matching.join_unique(with_targets);
    let free = |side: Side, at: usize| signatures[side][at].is_some();
    for gap in gaps(&matching, views.map(<[View]>::len), free) {
        let items = Pair::from_fn(|side| gap[side].iter().map(|&at| signatures[side][at]).collect::<Vec<_>>());
        let hunks = align::diff(items.as_ref().map(Vec::as_slice));
        for step in align::equal_runs(&hunks, gap.as_ref().map(Vec::len)).flat_map(|run| align::steps(&run)) {
            matching.join(Pair::from_fn(|side| gap[side][step[side]]));
        }
    }
    matching.join_equal(with_targets);
    let sketches: Pair<Vec<_>> = Pair::from_fn(|side| {
        let sketch = |at| Some((at, Sketch::of_features(unnamed(side, at)?.words.iter().map(fingerprint))));
        matching.alone(side).filter_map(sketch).collect()
    });
    for found in most_alike(sketches.as_ref().map(Vec::as_slice), LEAST_LIKENESS) {
        matching.join(found);
    }
    for gap in gaps(&matching, views.map(<[View]>::len), free).iter().filter(|gap| gap.old.len() == gap.new.len()) {
        gap.old.iter().zip(&gap.new).for_each(|(&old, &new)| _ = matching.join(Pair::new(old, new)));
    }
    matching
}

/// The `eligible` views that are still alone, between each two pairs that kept their order.
fn gaps(matching: &Matching, lengths: Pair<usize>, eligible: impl Fn(Side, usize) -> bool) -> Vec<Pair<Vec<usize>>> {
    let pairs: Vec<_> = matching.pairs().collect();
    let kept = align::in_order(&pairs.iter().map(|pair| pair.new).collect::<Vec<_>>());
    let ends = pairs.into_iter().zip(kept).filter_map(|(pair, is_kept)| is_kept.then_some(pair)).chain([lengths]);
    let mut start = Pair::both(0);
    let gap = |end: Pair<usize>| {
        let start = std::mem::replace(&mut start, end);
        let is_free = |side: Side, at: usize| matching.partner(side, at).is_none() && eligible(side, at);
        Pair::from_fn(|side| (start[side]..end[side]).filter(|&at| is_free(side, at)).collect::<Vec<_>>())
    };
    ends.map(gap).filter(|gap| gap.all(|views| !views.is_empty())).collect()
}
