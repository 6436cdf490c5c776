//! Pairing the structures and globals of two modules.
//!
//! They are paired by name, except that a compiler numbers some names (`@.str.3`, `%struct.anon.7`, `@0`) in the order
//! in which it makes them. Those are paired by content and use first.

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::align::{key, one_to_one, pair_up};
use super::listing::View;
use crate::model::{GlobalId, GlobalKind, Module, Scope};
use crate::print::{NO_LABELS, Names, Put, Spellings, Table, printing_order};
use crate::uses::Uses;

/// The indices of something on each side.
pub type Partners = [Option<usize>; 2];

pub struct Pairing {
    pub structs: Vec<Partners>,
    /// In the order of the left text, then those that are only on the right.
    pub globals: Vec<Partners>,
    /// The names to write. What is paired has the left name on both sides.
    pub names: [Names; 2],
    /// The pairs whose own names differ.
    pub renamed: Vec<[Vec<u8>; 2]>,
}

/// A name without the numbers that make it unique.
fn stem(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().copied().filter(|byte| !byte.is_ascii_digit() && *byte != b'.')
}

fn is_number(name: &[u8]) -> bool {
    name.get(1).is_some_and(u8::is_ascii_digit)
}

fn stems(table: &Table) -> Table {
    let mut stems = table.clone();
    table
        .iter()
        .enumerate()
        .for_each(|(index, name)| stems.set(index, |text| text.put(stem(name).collect::<Vec<_>>())));
    stems
}

pub fn pair(modules: [&Module; 2]) -> Pairing {
    let orders = modules.map(printing_order);
    let [left, right] = [0, 1].map(|side| Names::new(modules[side], &orders[side], |_| true));
    let struct_orders = modules.map(|module| module.types.struct_order.iter().map(|id| id.index()).collect::<Vec<_>>());
    let orders = orders.map(|order| order.into_iter().map(GlobalId::index).collect::<Vec<_>>());
    let spellings: [_; 2] = std::array::from_fn(|side| {
        let names = [&left, &right][side];
        let module = modules[side];
        std::cell::LazyCell::new(move || {
            Spellings::new(module, Names { structs: stems(&names.structs), globals: stems(&names.globals) })
        })
    });
    let view = |side: usize| View { scope: modules[side].scope(), spellings: &spellings[side], labels: &NO_LABELS };
    let globals = by_content_and_name([&left.globals, &right.globals], &orders, |side, index| {
        let (id, global) = (GlobalId::new(index), &modules[side].globals[index]);
        let is_private =
            matches!(global.kind, GlobalKind::Variable(_)) && (global.linkage.is_local() || global.name.is_empty());
        is_private.then(|| key(view(side).text(|writer| writer.without_debug().global(id, global))))
    });
    let contents = [0, 1].map(|side| {
        let structs = modules[side].types.structs.iter();
        structs.map(|named| key(view(side).text(|writer| writer.struct_definition(named)))).collect::<Vec<_>>()
    });
    // With numbers in their names, structures that look alike can only be told apart by where they are used.
    let numbered = [0, 1].map(|side| {
        let structs = [&left, &right][side].structs.iter().zip(&contents[side]);
        structs.filter(|(name, _)| name.iter().any(u8::is_ascii_digit)).collect::<HashSet<_>>()
    });
    let has_numbers = numbered.iter().flatten().any(|(name, _)| is_number(name));
    let are_stable = !has_numbers && numbered[0] == numbered[1];
    let by_use = if are_stable { Vec::new() } else { structs_by_use(modules, &globals, &contents) };
    let rest = [0, 1].map(|side| {
        let paired: HashSet<_> = by_use.iter().map(|pair| pair[side]).collect();
        struct_orders[side].iter().copied().filter(|&index| !paired.contains(&Some(index))).collect()
    });
    let mut structs =
        by_content_and_name([&left.structs, &right.structs], &rest, |side, index| Some(contents[side][index]));
    structs.extend(by_use);
    drop((spellings, numbered));
    let mut renamed = Vec::new();
    let shared = Names {
        structs: shared_names([&left.structs, &right.structs], &structs, &mut renamed),
        globals: shared_names([&left.globals, &right.globals], &globals, &mut renamed),
    };
    Pairing { structs, globals, names: [left, shared], renamed }
}

/// Pairs the structures of the same content that paired globals use at the same places, by a vote.
fn structs_by_use(modules: [&Module; 2], globals: &[Partners], contents: &[Vec<u64>; 2]) -> Vec<Partners> {
    let used = |side: usize, index: Option<usize>| {
        let (id, mut uses) = (GlobalId::new(index?), Uses { skip_debug: true, ..Uses::default() });
        uses.global(Scope::new(modules[side], modules[side].body(id).ok()?.as_deref()), id);
        Some(
            uses.structs.into_iter().map(|id| (id.index(), contents[side][id.index()])).unzip::<_, _, Vec<_>, Vec<_>>(),
        )
    };
    let vote = |mut votes: HashMap<[usize; 2], usize>, pair: &Partners| {
        if let Some(((left, left_keys), (right, right_keys))) = used(0, pair[0]).zip(used(1, pair[1])) {
            let pairs = pair_up(&[[&left_keys, &right_keys]]);
            pairs.into_iter().for_each(|[a, b]| *votes.entry([left[a], right[b]]).or_default() += 1);
        }
        votes
    };
    let mut votes: HashMap<_, usize> = HashMap::default();
    for (pair, count) in globals.par_iter().fold(HashMap::default, vote).collect::<Vec<_>>().into_iter().flatten() {
        *votes.entry(pair).or_default() += count;
    }
    let mut votes: Vec<_> = votes.into_iter().map(|(pair, count)| (Reverse(count), pair)).collect();
    votes.sort_unstable();
    one_to_one(votes.into_iter().map(|(_, pair)| pair)).map(|pair| pair.map(Some)).collect()
}

/// `content` gives a key for what may be paired by content.
fn by_content_and_name(
    names: [&Table; 2],
    orders: &[Vec<usize>; 2],
    content: impl Fn(usize, usize) -> Option<u64>,
) -> Vec<Partners> {
    let name = |side: usize, at: usize| names[side].get(orders[side][at]);
    let [left_count, right_count] = [orders[0].len(), orders[1].len()];
    if left_count == right_count && (0..left_count).all(|at| name(0, at) == name(1, at) && !is_number(name(0, at))) {
        return orders[0].iter().zip(&orders[1]).map(|(&a, &b)| [Some(a), Some(b)]).collect();
    }
    let contents = [0, 1].map(|side| orders[side].iter().map(|&index| content(side, index)).collect::<Vec<_>>());
    let (mut partners, mut is_taken) = (vec![None; left_count], vec![false; right_count]);
    for (by_name, by_content) in [(true, true), (false, true), (true, false)] {
        let key = |side: usize, at: usize| {
            Some((by_name.then(|| name(side, at)), if by_content { contents[side][at]? } else { 0 }))
        };
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::default();
        for (at, key) in (0..right_count).filter(|&at| !is_taken[at]).filter_map(|at| Some((at, key(1, at)?))) {
            free.entry(key).or_default().push_back(at);
        }
        for (at, partner) in partners.iter_mut().enumerate().filter(|(_, partner)| partner.is_none()) {
            *partner = key(0, at).and_then(|key| free.get_mut(&key)?.pop_front());
            partner.iter().for_each(|&at| is_taken[at] = true);
        }
    }
    let paired = orders[0].iter().zip(partners).map(|(&left, right)| [Some(left), right.map(|at| orders[1][at])]);
    let added = orders[1].iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(&right, _)| [None, Some(right)]);
    paired.chain(added).collect()
}

/// The right names, with partners' in place of their own, and a prime on any other that the left side has too.
fn shared_names([left, right]: [&Table; 2], pairs: &[Partners], renamed: &mut Vec<[Vec<u8>; 2]>) -> Table {
    let mut shared = right.clone();
    let taken = std::cell::LazyCell::new(|| left.iter().collect::<HashSet<_>>());
    for pair in pairs {
        match *pair {
            [Some(a), Some(b)] if left.get(a) != right.get(b) => {
                // A bare number is a position, not a name.
                let names = [left.get(a), right.get(b)];
                renamed.extend((!names.into_iter().all(is_number)).then(|| names.map(<[u8]>::to_vec)));
                shared.set(b, |text| text.put(left.get(a)));
            }
            [None, Some(b)] if taken.contains(right.get(b)) => shared.set(b, |text| text.put(right.get(b)).put("'")),
            _ => {}
        }
    }
    shared
}
