//! Pairing the atoms of two data sections.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::discover::{describes_functions, holds_slots};
use super::region::Region;
use crate::align::{self, Hunk, Matching, equal_runs};
use crate::elf::links::Target;
use crate::elf::map::Vote;
use crate::{Pair, Side};

/// Shorter contents are equal by chance.
const SHORTEST_TELLING: usize = 8;

/// Whether nothing moved within the section. A reference that says otherwise, alone, is a change.
pub(super) fn is_unmoved(regions: Pair<&Region<'_>>, votes: &[Vote]) -> bool {
    let sections = regions.map(|region| region.section);
    let stays = |vote: &&Vote| vote.places.old - sections.old.place == vote.places.new - sections.new.place;
    let is_equal = sections.map(|section| section.size()).is_same()
        && regions.map(|region| region.keyed(region.section.places())).is_same();
    is_equal && {
        let staying =
            Pair::from_fn(|side| votes.iter().filter(stays).map(|vote| vote.places[side]).collect::<HashSet<_>>());
        let is_uncontested = |vote: &&Vote| Side::BOTH.iter().all(|&side| !staying[side].contains(&vote.places[side]));
        votes.iter().filter(is_uncontested).count() < 2
            && named(regions)
                .iter()
                .all(|atoms| Pair::from_fn(|side| regions[side].start(atoms[side]) - sections[side].place).is_same())
    }
}

/// The atoms that start with symbols of one name.
fn named(regions: Pair<&Region<'_>>) -> Vec<Pair<usize>> {
    align::unique_matches(regions.map(|region| {
        (0..region.cuts.len()).filter_map(move |atom| {
            let (symbol, _) = region.binary.names.before(region.start(atom)).filter(|(_, by)| *by == 0)?;
            // A compiler numbers the statics of functions (`count.3`), and the numbers shift.
            (!symbol.name.contains(&b'.') && symbol.size > 0).then_some((symbol.name, atom))
        })
    }))
}

pub(super) fn pair_atoms(regions: Pair<&Region<'_>>, votes: &[Vote]) -> Matching {
    let mut matching = Matching::new(regions.map(|region| region.cuts.len()));
    let of_one_function = align::unique_matches(regions.map(|region| region.owners.iter().copied()));
    named(regions).into_iter().chain(of_one_function).for_each(|atoms| _ = matching.join(atoms));
    let is_equal = |atoms: Pair<usize>| regions.old.content(atoms.old) == regions.new.content(atoms.new);
    let (equal, unequal): (Vec<_>, Vec<_>) = ranked(regions, votes).into_iter().partition(|&atoms| is_equal(atoms));
    equal.into_iter().for_each(|atoms| _ = matching.join(atoms));
    let are_slots = holds_slots(regions.old.section);
    matching.join_unique(|side, atom| {
        let content = regions[side].content(atom);
        let is_telling =
            content.len() >= SHORTEST_TELLING || (!content.is_empty() && (are_slots || regions[side].is_string(atom)));
        is_telling.then_some(content)
    });
    // A slot stands for its symbol, so code that now uses another one has changed.
    let is_import =
        |side: Side, atom| regions[side].first_link(atom).is_some_and(|link| matches!(link.target, Target::Symbol(..)));
    let may_join = |atoms: &Pair<usize>| !are_slots || Side::BOTH.iter().all(|&side| !is_import(side, atoms[side]));
    unequal.into_iter().filter(may_join).for_each(|atoms| _ = matching.join(atoms));
    matching.join_equal(|side, atom| regions[side].module(atom).map(|_| ()));
    if describes_functions(regions.old.section) {
        matching.join_equal(|side, atom| Some(regions[side].content(atom)));
    }
    // What ends a section, such as a terminator, stays there whatever comes before it.
    let last = regions.map(|region| region.cuts.len().wrapping_sub(1));
    if matching.are_free(last) && is_equal(last) {
        matching.join(last);
    }

    for (head, rest) in
        segments(regions, &matching).filter(|(_, rest)| rest.all(|rest| !rest.is_empty())).collect::<Vec<_>>()
    {
        let whole = head.map_or(rest.clone(), |head| head.zip(rest.clone()).map(|(head, rest)| head..rest.end));
        if head.is_some() && regions.zip(whole).map(|(region, atoms)| region.trimmed(region.places(atoms))).is_same() {
            continue;
        }
        let contents =
            regions.zip(rest.clone()).map(|(region, atoms)| atoms.map(|atom| region.content(atom)).collect::<Vec<_>>());
        let hunks = align::diff(contents.as_ref().map(Vec::as_slice));
        let are_strings = |hunk: &&Hunk| {
            Side::BOTH
                .iter()
                .all(|&side| hunk[side].clone().all(|atom| regions[side].is_string(rest[side].start + atom)))
        };
        let replaced = hunks.iter().filter(|hunk| hunk.old.len() == hunk.new.len()).filter(are_strings).cloned();
        for run in equal_runs(&hunks, contents.as_ref().map(Vec::len)).chain(replaced) {
            run.old
                .zip(run.new)
                .for_each(|(old, new)| _ = matching.join(Pair::new(rest.old.start + old, rest.new.start + new)));
        }
    }
    matching
}

/// The pairs of atoms that references vote for. A distance that many atoms moved by outranks one atom's count.
fn ranked(regions: Pair<&Region<'_>>, votes: &[Vote]) -> Vec<Pair<usize>> {
    let distance = |vote: &Vote| vote.places.new.wrapping_sub(vote.places.old);
    let mut popularity: HashMap<u64, usize> = HashMap::default();
    votes.iter().for_each(|vote| *popularity.entry(distance(vote)).or_default() += 1);
    let rank = |vote: &Vote| {
        let found = regions.zip(vote.places).map(|(region, place)| region.atom_at(place)).transpose()?;
        let is_start = found.old.1 == 0;
        (found.old.1 == found.new.1).then(|| {
            (
                Reverse((is_start, popularity[&distance(vote)].min(3), vote.count, popularity[&distance(vote)])),
                found.map(|(atom, _)| atom),
            )
        })
    };
    let mut ranked: Vec<_> = votes.iter().filter_map(rank).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, atoms)| atoms).collect()
}

/// Each pair of atoms with the unpaired ones after it. Those at the start of the section have no pair before them.
pub(super) fn segments<'m>(
    regions: Pair<&Region<'_>>,
    matching: &'m Matching,
) -> impl Iterator<Item = (Option<Pair<usize>>, Hunk)> + use<'m> {
    let counts = regions.map(|region| region.cuts.len());
    let alone_from = move |starts: Pair<usize>| {
        Pair::from_fn(|side| {
            let end = (starts[side]..counts[side]).find(|&atom| matching.partner(side, atom).is_some());
            starts[side]..end.unwrap_or(counts[side])
        })
    };
    let paired = matching.pairs().map(move |head| (Some(head), alone_from(head.map(|atom| atom + 1))));
    std::iter::once((None, alone_from(Pair::both(0)))).chain(paired)
}
