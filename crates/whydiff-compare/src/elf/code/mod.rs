//! Comparing machine code, function by function.

mod body;
mod check;
mod constants;
mod filler;
mod listing;
mod packed;
mod pairing;
mod render;

use std::cmp::Reverse;

pub(super) use body::{Body, Decoders};
pub(super) use check::CodeChanges;
pub(super) use listing::function_key;
use listing::{Aligned, Shelved, Strictness};
use rayon::prelude::*;
use whydiff_disasm::{Reference, Role};

use super::binary::Binary;
use super::links::Link;
use super::map::{AddressMap, Piece, Votes, without_rivals};
use crate::align::Matching;
use crate::{Pair, Side};

/// What is found for more functions than this is not all held at once.
const FUNCTIONS_PER_ROUND: usize = 1 << 13;

/// The functions of both files, paired and aligned.
pub(super) struct Alignment<'b> {
    binaries: Pair<&'b Binary<'b>>,
    pub(super) functions: Matching,
    /// The pairs that differ in more than addresses, in the old order.
    reshaped: Vec<Reshaped>,
}

struct Reshaped {
    shelved: Shelved,
    /// What the function's own jumps say about its labels.
    labels: Votes,
}

/// The targets of references and links that are side by side.
fn paired_targets<'r>(
    references: Pair<&'r [Reference]>,
    links: Pair<&'r [Link<'r>]>,
) -> impl Iterator<Item = Pair<u64>> {
    let is_telling = |(old, new): &(&Reference, &Reference)| match old.role {
        Role::HighPart | Role::LoneHighPart => false,
        Role::Possible => old.target != new.target,
        _ => true,
    };
    let references = references.old.iter().zip(references.new).filter(is_telling);
    let links = links.old.iter().zip(links.new).filter_map(|(old, new)| Link::vote(Pair::new(old, new)));
    references.map(|(old, new)| Pair::new(old.target, new.target)).chain(links)
}

impl<'b> Alignment<'b> {
    /// Maps the functions that kept their shape, and casts the votes of all references to anything else.
    pub(super) fn new(binaries: Pair<&'b Binary<'b>>, map: &mut AddressMap, votes: &mut Votes) -> Self {
        let functions = pairing::pair_functions(binaries);
        let places = |pair: Pair<usize>| binaries.zip(pair).map(|(binary, at)| binary.functions[at].places.clone());
        let (kept, reshaped): (Vec<_>, Vec<_>) = functions.pairs().partition(|&pair| has_same_shape(binaries, pair));
        map.add(kept.iter().map(|&pair| Piece::over(places(pair))));
        map.seal();

        let is_open = |targets: &Pair<u64>| map.by_piece(Side::Old, targets.old).is_none();
        let targets_of_kept = |&pair: &Pair<usize>| {
            let references = binaries.zip(pair).map(|(binary, at)| &binary.bodies[at].references[..]);
            let places = places(pair);
            let links = binaries.zip(places.clone()).map(|(binary, places)| binary.links_in(places));
            paired_targets(references, links).filter(move |targets| !places.old.contains(&targets.old)).filter(is_open)
        };
        votes.cast(kept.par_iter().flat_map_iter(targets_of_kept).collect::<Vec<_>>());
        let align = |decoders: &mut _, pair| {
            let aligned = Aligned::new(binaries, &functions, pair, Strictness::IgnoreLayout, decoders);
            let (own, mut labels, mut outward) = (places(pair), Votes::default(), Vec::new());
            aligned.for_each_targets(|targets| {
                match own.old.contains(&targets.old) && own.new.contains(&targets.new) {
                    true => labels.cast([targets]),
                    false => outward.extend(Some(targets).filter(is_open)),
                }
            });
            labels.count();
            (Reshaped { shelved: Shelved::new(&aligned), labels }, outward)
        };
        let (reshaped, outward): (Vec<_>, Vec<_>) =
            reshaped.into_par_iter().map_init(|| decoders(binaries), align).unzip();
        votes.cast(outward.into_iter().flatten());
        votes.count();
        Self { binaries, functions, reshaped }
    }

    /// Maps the inside of the functions that changed: their instructions, and each label to where most jumps now go.
    pub(super) fn finish_map(&mut self, votes: &Votes, map: &mut AddressMap) {
        let binaries = self.binaries;
        let find = |own: &mut Reshaped| {
            let aligned = own.shelved.aligned(binaries);
            (aligned.pieces(), pins(&aligned, std::mem::take(&mut own.labels), votes))
        };
        for some in self.reshaped.chunks_mut(FUNCTIONS_PER_ROUND) {
            for (pieces, pins) in some.par_iter_mut().map(find).collect::<Vec<_>>() {
                map.add(pieces);
                map.pin(pins);
            }
        }
    }
}

/// Where the labels of a function went, by its `own` jumps and by the `votes` from elsewhere.
fn pins(aligned: &Aligned<'_>, mut own: Votes, votes: &Votes) -> Vec<Pair<u64>> {
    let listings = aligned.listings.as_ref();
    let places = listings.map(|listing| listing.function.places.clone());
    own.cast(votes.between(places.clone()).flat_map(|vote| std::iter::repeat_n(vote.places, vote.count)));
    own.count();
    let mut labels: Vec<_> = own.between(places.clone()).collect();
    labels.sort_by_key(|vote| Reverse(vote.count));
    let may_share = |places: &Pair<u64>| {
        let steps = listings.zip(*places).map(|(listing, place)| listing.step_at(place));
        steps.transpose().is_some_and(|steps| aligned.may_share_label(steps))
    };
    let labels = labels.into_iter().map(|vote| vote.places).filter(may_share);
    without_rivals(std::iter::once(places.map(|places| places.start)).chain(labels))
}

fn has_same_shape(binaries: Pair<&Binary<'_>>, pair: Pair<usize>) -> bool {
    binaries.zip(pair).map(|(binary, at)| (binary.functions[at].arch, &binary.bodies[at].blanked)).is_same()
}

fn decoders<'b>(binaries: Pair<&'b Binary<'b>>) -> Pair<Decoders<'b>> {
    binaries.map(|binary| Decoders::new(&binary.image))
}
