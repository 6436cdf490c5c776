//! Pairing functions: by name, by content, by their neighbours, and by their place in the call graph.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use whydiff_disasm::Role;
use whydiff_formats::elf::Origin;

use crate::align::{Matching, Sketch, in_order, most_alike, unique_matches};
use crate::elf::binary::Binary;
use crate::finding::fingerprint;
use crate::{Pair, Side};

/// How alike, in percent, two changed functions must be: anywhere in the file, and between the same neighbours.
const ALIKE_ANYWHERE: usize = 30;
const ALIKE_IN_PLACE: usize = 5;
const SMALL: usize = 256;

struct Pairer<'b> {
    binaries: Pair<&'b Binary<'b>>,
    matching: Matching,
}

pub(super) fn pair_functions(binaries: Pair<&Binary<'_>>) -> Matching {
    let mut pairer = Pairer { binaries, matching: Matching::new(binaries.map(|binary| binary.functions.len())) };
    let name = |side: Side, function: usize| binaries[side].functions[function].name.as_deref();
    let shape = |side: Side, function: usize| binaries[side].bodies[function].shape;
    let is_in_step = binaries.map(|binary| binary.functions.len()).is_same()
        && (0..binaries.old.functions.len())
            .all(|at| Pair::from_fn(|side| (shape(side, at), name(side, at))).is_same());
    if is_in_step {
        (0..binaries.old.functions.len()).for_each(|position| _ = pairer.matching.join(Pair::both(position)));
        return pairer.matching;
    }
    // A compiler numbers its clones (`parse.part.3`), and the numbers shift.
    let is_numbered = |name: &[u8]| name.contains(&b'.') && name.last().is_some_and(u8::is_ascii_digit);
    pairer.matching.join_unique(|side, function| name(side, function).filter(|name| !is_numbered(name)));
    let twins = pairer.shapes_with_twins();
    let identities = Pair::from_fn(|side| pairer.identities(side, &twins));
    let identity = |side: Side, function: usize| identities[side][function];
    pairer.join_unique_in_order(identity);
    pairer.join_callees(true);
    pairer.join_neighbours(identity);
    pairer.matching.join_unique(name);
    pairer.join_neighbours(shape);
    pairer.join_neighbours(|side, function| binaries[side].bodies[function].blanked.len() as u64);
    pairer.matching.join_unique(|side, function| Some(identity(side, function)));
    pairer.join_alike();
    pairer.join_callees(false);
    pairer.matching.join_equal(name);
    pairer.matching.join_equal(|side, function| Some(identity(side, function)));
    pairer.join_between_neighbours();
    pairer.matching
}

impl Pairer<'_> {
    /// The shapes that several functions of one side have, among those still alone.
    fn shapes_with_twins(&self) -> HashSet<u64> {
        let mut twins = HashSet::default();
        for side in Side::BOTH {
            let mut seen = HashSet::default();
            let shapes = self.matching.alone(side).map(|function| self.binaries[side].bodies[function].shape);
            twins.extend(shapes.filter(|&shape| !seen.insert(shape)));
        }
        twins
    }

    /// For each function, a hash of its shape and, among `twins`, of the strings and imports that it refers to.
    fn identities(&self, side: Side, twins: &HashSet<u64>) -> Vec<u64> {
        let binary = self.binaries[side];
        let stub_name = |function: usize| match &binary.functions[function] {
            stub if stub.origin == Origin::Stub => fingerprint(&stub.name),
            _ => 0,
        };
        let identity = |position: usize| {
            let (function, body) = (&binary.functions[position], &binary.bodies[position]);
            if self.matching.partner(side, position).is_some() || !twins.contains(&body.shape) {
                return body.shape;
            }
            let outward = body.references.iter().filter(|reference| {
                matches!(reference.role, Role::Call | Role::Jump | Role::Address)
                    && !function.places.contains(&reference.target)
            });
            let keys = outward.map(|reference| binary.key(reference.target, &stub_name));
            let keys = keys
                .chain(binary.links_in(function.places.clone()).iter().map(|link| binary.link_key(link, &stub_name)));
            keys.fold(body.shape, |hash, key| fingerprint((hash, key)))
        };
        (0..binary.functions.len()).into_par_iter().map(identity).collect()
    }

    /// A stub stands for its import, so two that are named are never each other's new version.
    fn join(&mut self, pair: Pair<usize>) -> bool {
        self.matching.are_free(pair) && {
            let functions = self.binaries.zip(pair).map(|(binary, position)| &binary.functions[position]);
            let is_import = functions.any(|function| function.origin == Origin::Stub && function.name.is_some());
            (!is_import || functions.map(|function| &function.name).is_same()) && self.matching.join(pair)
        }
    }

    /// Pairs functions whose key is unique. A small one that would leave its order waits for better evidence, since
    /// a changed line number can turn it into its neighbour's twin.
    fn join_unique_in_order(&mut self, key: impl Fn(Side, usize) -> u64) {
        let key = &key;
        let mut found =
            unique_matches(Pair::from_fn(|side| self.matching.alone(side).map(move |at| (key(side, at), at))));
        found.extend(self.matching.pairs());
        found.sort_unstable();
        let kept = in_order(&found.iter().map(|pair| pair.new).collect::<Vec<_>>());
        for (pair, is_in_order) in found.into_iter().zip(kept) {
            if is_in_order || self.binaries.old.bodies[pair.old].blanked.len() >= SMALL {
                self.join(pair);
            }
        }
    }

    /// Extends each pair forwards and backwards over functions with equal keys.
    fn join_neighbours(&mut self, key: impl Fn(Side, usize) -> u64) {
        let ends = [Pair::both(usize::MAX), self.binaries.map(|binary| binary.functions.len())];
        for (start, step) in
            self.matching.pairs().chain(ends).flat_map(|pair| [(pair, 1), (pair, -1)]).collect::<Vec<_>>()
        {
            let mut next = start.map(|position| position.wrapping_add_signed(step));
            while self.matching.are_free(next)
                && key(Side::Old, next.old) == key(Side::New, next.new)
                && self.join(next)
            {
                next = next.map(|position| position.wrapping_add_signed(step));
            }
        }
    }

    /// Pairs the functions that paired functions of one shape refer to from the same instruction.
    fn join_callees(&mut self, only_same_shape: bool) {
        let binaries = self.binaries;
        let bodies = |pair: Pair<usize>| binaries.zip(pair).map(|(binary, position)| &binary.bodies[position]);
        let mut callers: Vec<_> = self.matching.pairs().collect();
        while !callers.is_empty() && Side::BOTH.iter().all(|&side| self.matching.alone(side).next().is_some()) {
            let free: HashMap<u64, usize> =
                self.matching.alone(Side::Old).map(|at| (binaries.old.functions[at].places.start, at)).collect();
            let mut callees = Vec::new();
            for pair in callers.iter().map(|&pair| bodies(pair)).filter(|pair| pair.old.shape == pair.new.shape) {
                let targets =
                    pair.old.references.iter().zip(&*pair.new.references).map(|(old, new)| (old.target, new.target));
                let starts = |(old, new)| Some(Pair::new(*free.get(&old)?, binaries.new.function_starting_at(new)?));
                callees.extend(targets.filter_map(starts));
            }
            callees.sort_unstable();
            let mut ranked: Vec<_> =
                callees.chunk_by(|a, b| a == b).map(|run| (std::cmp::Reverse(run.len()), run[0])).collect();
            ranked.sort_unstable();
            let is_allowed = |pair: &Pair<usize>| !only_same_shape || bodies(*pair).map(|body| body.shape).is_same();
            callers =
                ranked.into_iter().map(|(_, pair)| pair).filter(is_allowed).filter(|&pair| self.join(pair)).collect();
        }
    }

    fn sketch(&self, side: Side, function: usize) -> Sketch {
        Sketch::of_bytes(&self.binaries[side].bodies[function].blanked)
    }

    fn join_alike(&mut self) {
        let sketches = Pair::from_fn(|side| {
            let alone: Vec<_> = self.matching.alone(side).collect();
            alone.into_par_iter().map(|function| (function, self.sketch(side, function))).collect::<Vec<_>>()
        });
        let alike = most_alike(sketches.as_ref().map(Vec::as_slice), ALIKE_ANYWHERE);
        // Small functions are alike by chance, so those that also keep their place go first.
        let (in_place, elsewhere): (Vec<_>, Vec<_>) = alike.into_iter().partition(|&pair| self.is_in_place(pair));
        in_place.into_iter().chain(elsewhere).for_each(|pair| _ = self.join(pair));
    }

    /// Whether the nearest paired functions before the two are each other's partners.
    fn is_in_place(&self, pair: Pair<usize>) -> bool {
        let before = |side: Side| (0..pair[side]).rev().take(64).find(|&at| self.matching.partner(side, at).is_some());
        before(Side::Old).and_then(|old| self.matching.partner(Side::Old, old)) == before(Side::New)
    }

    /// Pairs what is left right after or before a pair, if it is at all alike or has no rival.
    fn join_between_neighbours(&mut self) {
        let first = Pair::both(usize::MAX);
        for (start, step) in
            self.matching.pairs().chain([first]).flat_map(|pair| [(pair, 1), (pair, -1)]).collect::<Vec<_>>()
        {
            let advance = |pair: Pair<usize>| pair.map(|position| position.wrapping_add_signed(step));
            let mut next = advance(start);
            while self.matching.are_free(next) {
                let beyond = advance(next);
                let is_free = |side: Side, at: &usize| {
                    *at < self.binaries[side].functions.len() && self.matching.partner(side, *at).is_none()
                };
                let onward = |side: Side| {
                    std::iter::successors(Some(next[side]), |at| Some(at.wrapping_add_signed(step))).take(32)
                };
                let sizes = self.binaries.zip(next).map(|(binary, position)| binary.bodies[position].blanked.len());
                let run = Pair::from_fn(|side| onward(side).take_while(|at| is_free(side, at)).count());
                let has_no_rival = (run.is_same() && run.old == 1)
                    || (sizes.old.abs_diff(sizes.new) <= sizes.old / 4 && (run.is_same() || sizes.old >= SMALL));
                let is_named =
                    self.binaries.zip(next).all(|(binary, position)| binary.functions[*position].name.is_some());
                let is_alike =
                    || self.sketch(Side::Old, next.old).likeness(&self.sketch(Side::New, next.new)) >= ALIKE_IN_PLACE;
                if !(((has_no_rival && !is_named) || is_alike()) && self.join(next)) {
                    break;
                }
                next = beyond;
            }
        }
    }
}
