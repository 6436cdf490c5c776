//! Comparing machine code, function by function.

mod body;
mod check;
mod filler;
mod listing;
mod pairing;
mod render;

use std::cmp::Reverse;

pub(super) use body::{Body, Decoders};
pub(super) use check::CodeChanges;
pub(super) use listing::function_key;
use listing::{Aligned, Strictness};
use rayon::prelude::*;
use whydiff_disasm::{Reference, Role};

use super::binary::Binary;
use super::links::Link;
use super::map::{AddressMap, Piece, Votes};
use crate::align::Matching;
use crate::{Pair, Side};

/// The functions of both files, paired and aligned.
pub(super) struct Alignment<'b> {
    binaries: Pair<&'b Binary<'b>>,
    pub(super) functions: Matching,
    /// The pairs that differ in more than addresses, in the old order.
    reshaped: Vec<Aligned<'b>>,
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
        kept.iter().for_each(|&pair| map.add(Piece::over(places(pair))));
        map.seal();

        let align =
            |decoders: &mut _, pair| Aligned::new(binaries, &functions, pair, Strictness::IgnoreLayout, decoders);
        let reshaped: Vec<_> = reshaped.into_par_iter().map_init(|| decoders(binaries), align).collect();
        let is_open = |targets: &Pair<u64>| map.by_piece(Side::Old, targets.old).is_none();
        let targets_of_kept = |&pair: &Pair<usize>| {
            let references = binaries.zip(pair).map(|(binary, at)| &binary.bodies[at].references[..]);
            let places = places(pair);
            let links = binaries.zip(places.clone()).map(|(binary, places)| binary.links_in(places));
            paired_targets(references, links).filter(move |targets| !places.old.contains(&targets.old)).filter(is_open)
        };
        votes.cast(kept.par_iter().flat_map_iter(targets_of_kept).collect::<Vec<_>>());
        votes.cast(
            reshaped
                .par_iter()
                .flat_map_iter(|aligned| aligned.targets().into_iter().filter(is_open))
                .collect::<Vec<_>>(),
        );
        votes.count();
        Self { binaries, functions, reshaped }
    }

    /// Maps the inside of the functions that changed: their instructions, and each label to where most jumps now go.
    pub(super) fn finish_map(&self, votes: &mut Votes, map: &mut AddressMap) {
        votes.count();
        for aligned in &self.reshaped {
            let places = aligned.listings.as_ref().map(|listing| listing.function.places.clone());
            map.pin(places.as_ref().map(|places| places.start));
            aligned.pieces().for_each(|piece| map.add(piece));
            let mut labels: Vec<_> = votes.between(places).collect();
            labels.sort_by_key(|vote| Reverse(vote.count));
            for vote in labels {
                let steps = aligned.listings.as_ref().zip(vote.places).map(|(listing, place)| listing.step_at(place));
                if steps.transpose().is_some_and(|steps| aligned.may_share_label(steps)) {
                    map.pin(vote.places);
                }
            }
        }
    }
}

fn has_same_shape(binaries: Pair<&Binary<'_>>, pair: Pair<usize>) -> bool {
    binaries.zip(pair).map(|(binary, at)| (binary.functions[at].arch, &binary.bodies[at].blanked)).is_same()
}

fn decoders<'b>(binaries: Pair<&'b Binary<'b>>) -> Pair<Decoders<'b>> {
    binaries.map(|binary| Decoders::new(&binary.image))
}
