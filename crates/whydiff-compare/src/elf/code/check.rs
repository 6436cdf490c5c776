//! Checking every function against the finished map.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use whydiff_disasm::{Form, Reference, Role};
use whydiff_formats::elf::Origin;

use super::constants::{are_string_lengths, only_constants};
use super::listing::{Aligned, Strictness};
use super::render::{Renderer, length_of, lone_length};
use super::{Alignment, decoders, filler, paired_targets};
use crate::align::in_order;
use crate::elf::Files;
use crate::elf::binary::Binary;
use crate::elf::tally::{STRING_LENGTHS, Tally};
use crate::finding::fingerprint;
use crate::{Evidence, Group, Kind, Node, Pair, Side, hints};

/// The largest alignment that a compiler asks for within a function.
const LARGEST_ALIGNMENT: u64 = 64;
const FUNCTIONS_PER_JOB: usize = 128;
/// About how many changed instructions of one file are listed. Nobody reads more, and a browser has fifty million.
const MOST_LISTED: usize = 1_000_000;

/// What the other comparers need to know about the code.
pub(in crate::elf) struct CodeChanges {
    /// For each function, whether its instructions or their offsets changed, or it has no partner.
    is_changed: Pair<Vec<bool>>,
    /// The data and the functions that those refer to.
    pub(in crate::elf) targets: Pair<HashSet<u64>>,
    /// Whether there is a cause in the code.
    pub(in crate::elf) has_cause: bool,
    /// The same in every file that has just these changes, as programs linked with one static library do.
    pub(in crate::elf) fingerprint: u64,
}

impl CodeChanges {
    pub(in crate::elf) fn is_changed(&self, side: Side, function: usize) -> bool {
        self.is_changed[side][function]
    }
}

pub(in crate::elf) struct Checked {
    pub(in crate::elf) nodes: Vec<Node>,
    pub(in crate::elf) changes: CodeChanges,
}

/// The verdict on a function, or on a pair, that has something to show or has changed.
struct Verdict {
    functions: Pair<Option<usize>>,
    is_changed: bool,
    /// A hash of where it changed.
    change: u64,
}

impl<'b> Alignment<'b> {
    pub(in crate::elf) fn check(&self, files: &Files<'_>, tally: &mut Tally) -> Checked {
        let binaries = self.binaries;
        let all = self.functions.merged();
        let longest = if files.context.options.full { usize::MAX } else { self.longest_listed() };
        let check_some = |renderer: &mut Renderer<'_, 'b>, some: &[Pair<Option<usize>>]| {
            let mut tally = Tally::default();
            let shown: Vec<_> =
                some.iter().filter_map(|&functions| self.check_one(functions, renderer, &mut tally)).collect();
            let changed = || shown.iter().filter(|(verdict, _)| verdict.is_changed);
            let targets = Pair::from_fn(|side| {
                targets_of(binaries[side], changed().filter_map(|(verdict, _)| verdict.functions[side]))
            });
            (shown, targets, tally)
        };
        let renderer = || Renderer::new(files, decoders(binaries), longest);
        let checked: Vec<_> = all.par_chunks(FUNCTIONS_PER_JOB).map_init(renderer, check_some).collect();

        let is_changed = binaries.map(|binary| vec![false; binary.functions.len()]);
        let mut changes = CodeChanges { is_changed, targets: Pair::default(), has_cause: false, fingerprint: 0 };
        let mut sections = SectionNodes::default();
        for (shown, targets, counted) in checked {
            tally.add(counted);
            changes.targets.old.extend(targets.old);
            changes.targets.new.extend(targets.new);
            for (verdict, node) in shown {
                for (side, function) in Side::BOTH.into_iter().filter_map(|side| Some((side, verdict.functions[side]?)))
                {
                    changes.is_changed[side][function] = verdict.is_changed;
                }
                if node.is_explained() {
                    let shapes = binaries.zip(verdict.functions).map(|(binary, at)| Some(binary.bodies[at?].shape));
                    changes.fingerprint = changes.fingerprint.wrapping_add(fingerprint((shapes, verdict.change)));
                    changes.has_cause = true;
                }
                sections.of(files, verdict.functions).adopt(node);
            }
        }
        for (functions, node) in filler::check(files, &self.functions, tally) {
            sections.of(files, functions).adopt(node);
        }
        self.check_order(files, &changes, &mut sections, tally);
        if let Some(first) = sections.nodes.first_mut().filter(|_| binaries.old.elf.arch().is_none()) {
            first
                .comments
                .push("whydiff has no decoder for this machine, so each function is compared as bytes".into());
        }
        Checked { nodes: sections.nodes, changes }
    }

    /// The length from which changes are not listed, so that the shorter ones together stay within the limit.
    fn longest_listed(&self) -> usize {
        let lone = Side::BOTH
            .into_iter()
            .flat_map(|side| self.functions.alone(side).map(move |at| lone_length(self.binaries[side], at)));
        let mut lengths: Vec<_> =
            self.reshaped.iter().map(|known| length_of(&known.shelved.hunks())).chain(lone).collect();
        lengths.sort_unstable();
        let mut sum = 0;
        lengths.into_iter().find(|length| (sum += length, sum > MOST_LISTED).1).unwrap_or(usize::MAX)
    }

    fn check_one(
        &self,
        functions: Pair<Option<usize>>,
        renderer: &mut Renderer<'_, 'b>,
        tally: &mut Tally,
    ) -> Option<(Verdict, Node)> {
        let files = renderer.files;
        let Some(pair) = functions.transpose() else {
            let node = self.check_lone(functions, renderer, tally);
            return Some((Verdict { functions, is_changed: true, change: 0 }, node));
        };
        let known = self.reshaped.binary_search_by_key(&pair.old, |known| known.shelved.functions.old).ok();
        let is_unfolded =
            files.context.options.full && !self.binaries.zip(pair).map(|(binary, at)| binary.code(at)).is_same();
        if known.is_none() && !is_unfolded && self.follows_whole(files, pair, tally) {
            return None;
        }
        let mut align =
            |strictness| Aligned::new(self.binaries, &self.functions, pair, strictness, &mut renderer.decoders);
        let mut counted = Tally::default();
        let mut aligned = match known {
            Some(known) => self.reshaped[known].shelved.aligned(self.binaries),
            None => align(Strictness::Exact),
        };
        let mut hunks = aligned.checked_hunks(&files.judge, |found| counted.address(found));
        let is_padded_anew = hunks.is_empty() && known.is_some() && is_laid_out_anew(&aligned);
        if is_padded_anew {
            counted.count("functions with other alignment or branch sizes", 1);
        } else if hunks.is_empty() && known.is_some() {
            aligned = align(Strictness::Exact);
            hunks = aligned.checked_hunks(&files.judge, |_| {});
        }
        tally.add(counted);
        let aligned = &aligned;
        let constants = only_constants(aligned, &hunks, &mut renderer.decoders);
        let are_lengths =
            constants.as_ref().is_some_and(|constants| are_string_lengths(aligned, constants, &files.judge));
        let shown = if are_lengths && !files.context.options.full { &[][..] } else { &hunks };
        let mut node = renderer.pair(aligned, shown, constants.is_some());
        if are_lengths {
            tally.count(STRING_LENGTHS, constants.map_or(0, |constants| constants.len()));
        } else {
            let predicate = if constants.is_some() { "changed only in constants" } else { "changed" };
            node.blame(Evidence::counted(Kind::Code, 1, "function", predicate));
        }
        // No hunks at all count as lengths too.
        let is_changed = is_padded_anew || !are_lengths;
        Some((Verdict { functions, is_changed, change: fingerprint(hunks) }, node))
    }

    /// The quick check of two functions of one shape, which decodes nothing.
    fn follows_whole(&self, files: &Files<'_>, pair: Pair<usize>, tally: &mut Tally) -> bool {
        let places = self.binaries.zip(pair).map(|(binary, at)| &binary.functions[at].places);
        let references = self.binaries.zip(pair).map(|(binary, at)| &binary.bodies[at].references[..]);
        let links = self.binaries.zip(places).map(|(binary, places)| binary.links_in(places.clone()));
        let is_unchanged = self.binaries.zip(pair).map(|(binary, at)| binary.code(at)).is_same();
        let moved = places.new.start.wrapping_sub(places.old.start);
        let reference_follows = |(old, new): (&Reference, &Reference)| {
            let is_internal = old.role == Role::Jump && new.role == Role::Jump && places.old.contains(&old.target);
            old.offset == new.offset
                && if is_internal {
                    old.target.wrapping_add(moved) == new.target
                } else {
                    files.judge.reference_follows(Pair::new(old, new), is_unchanged)
                }
        };
        let follows = references.map(<[_]>::len).is_same()
            && links.map(<[_]>::len).is_same()
            && references.old.iter().zip(references.new).all(reference_follows)
            && links.old.iter().zip(links.new).all(|(old, new)| {
                old.place.wrapping_add(moved) == new.place
                    && files.judge.link_follows(Pair::new(old, new), is_unchanged)
            });
        if follows && !is_unchanged {
            let differs = |targets: &Pair<u64>| targets.old.wrapping_add(moved) != targets.new;
            paired_targets(references, links).filter(differs).for_each(|targets| tally.address(targets));
        }
        follows
    }

    fn check_lone(&self, functions: Pair<Option<usize>>, renderer: &mut Renderer<'_, 'b>, tally: &mut Tally) -> Node {
        let (side, position, predicate) = match functions {
            Pair { old: Some(old), .. } => (Side::Old, old, "removed"),
            Pair { new, .. } => (Side::New, new.unwrap_or_default(), "added"),
        };
        let is_stub = self.is_usual_stub(side, position);
        if is_stub {
            tally.count("PLT entries of added or removed imports", 1);
            if !renderer.files.context.options.full {
                return Node::default();
            }
        }
        let mut node = renderer.lone(side, self.binaries[side], position);
        if !is_stub {
            node.blame(Evidence::counted(Kind::Code, 1, "function", predicate));
        }
        node
    }

    /// A stub that is built like one on both sides, and does no more than lead to its slot and the PLT's head.
    fn is_usual_stub(&self, side: Side, position: usize) -> bool {
        let binary = self.binaries[side];
        let (stub, body) = (&binary.functions[position], &binary.bodies[position]);
        let is_stub = |at: &usize| binary.functions.get(*at).is_some_and(|other| other.origin == Origin::Stub);
        let is_like =
            |at: usize| self.functions.partner(side, at).is_some() && binary.bodies[at].blanked == body.blanked;
        let leads_to_slot = |reference: &Reference| match reference.role {
            Role::Call | Role::Jump => reference.target == binary.elf[stub.section].place,
            _ => true,
        };
        stub.origin == Origin::Stub
            && body.references.iter().all(leads_to_slot)
            && ((0..position).rev().take_while(is_stub).any(is_like) || (position..).take_while(is_stub).any(is_like))
    }

    fn check_order(&self, files: &Files<'_>, changes: &CodeChanges, sections: &mut SectionNodes, tally: &mut Tally) {
        let is_stub = |pair: &Pair<usize>| self.binaries.old.functions[pair.old].origin == Origin::Stub;
        // In an object, a function with a section of its own moves with that section.
        let has_own_section = |pair: &Pair<usize>| {
            let (elf, function) = (self.binaries.old.elf, &self.binaries.old.functions[pair.old]);
            elf.is_relocatable() && changes.has_cause && elf[function.section].places() == function.places
        };
        let (stubs, others): (Vec<_>, Vec<_>) = self
            .functions
            .pairs()
            .filter(|pair| !changes.is_changed(Side::Old, pair.old) && !has_own_section(pair))
            .partition(is_stub);
        tally.order(".plt", "entry", crate::align::count_moved(stubs.iter().map(|pair| pair.new)));
        let kept = in_order(&others.iter().map(|pair| pair.new).collect::<Vec<_>>());
        let mut moved: Vec<_> = others.iter().zip(kept).filter_map(|(pair, kept)| (!kept).then_some(*pair)).collect();
        // A linker keeps the first copy of an inline function, so one moves when it gains or loses an earlier user.
        let is_used =
            |side: Side, at: usize| changes.targets[side].contains(&self.binaries[side].functions[at].places.start);
        let has_other_users =
            |pair: &mut Pair<usize>| changes.has_cause && is_used(Side::Old, pair.old) != is_used(Side::New, pair.new);
        tally.count("functions placed with their first user", moved.extract_if(.., has_other_users).count());
        let Some(first) = moved.first() else { return };
        let mut node = Node::named("order");
        // Functions that moved together are one line.
        for run in moved.chunk_by(|a, b| b.old == a.old + 1 && b.new == a.new + 1) {
            let others = if run.len() > 1 { format!(" and the {} after it", run.len() - 1) } else { String::new() };
            let after =
                run[0].new.checked_sub(1).map(|before| format!("after {}", files.namer.function(Side::New, before)));
            let name = files.namer.function(Side::Old, run[0].old);
            node.comments.push(format!("Moved {name}{others} to {}", after.unwrap_or("the start".into())));
        }
        node.blame(
            Evidence::reordered(moved.len(), "function")
                .in_group(Group::of(hints::LINK_ORDER))
                .with_hint(hints::LINK_ORDER),
        );
        sections.of(files, first.map(Some)).adopt(node);
    }
}

/// The data and the starts of functions that `functions` refer to.
fn targets_of(binary: &Binary<'_>, functions: impl Iterator<Item = usize>) -> HashSet<u64> {
    let mut targets = HashSet::default();
    for function in functions {
        let places = &binary.functions[function].places;
        let referred = binary.bodies[function].references.iter().map(|found| found.target);
        let outward = referred.filter(|&at| at <= places.start || at >= places.end);
        targets.extend(outward.filter(|&at| binary.function_starting_at(at).is_some() || binary.is_cut(at)));
        targets.extend(binary.links_in(places.clone()).iter().filter_map(|link| link.target_place()));
    }
    targets
}

/// Whether filler or branch sizes had a reason to change: the function's alignment, or the distance to a target.
fn is_laid_out_anew(aligned: &Aligned<'_>) -> bool {
    let listings = aligned.listings.as_ref();
    let lengths = |steps: Pair<usize>| Pair::from_fn(|side| listings[side].instructions[steps[side]]);
    let leaves_function = |steps: Pair<usize>| {
        listings
            .old
            .references(steps.old)
            .iter()
            .any(|reference| !listings.old.function.places.contains(&reference.target))
    };
    let has_other_reach = |steps: Pair<usize>| {
        let pair = lengths(steps);
        matches!(pair.old.form, Form::Branch(_)) && pair.old.length != pair.new.length && leaves_function(steps)
    };
    !listings.map(|listing| listing.function.places.start % LARGEST_ALIGNMENT).is_same()
        || aligned.matched().any(has_other_reach)
}

/// One node for each code section that has something to show, in the order met.
#[derive(Default)]
struct SectionNodes {
    nodes: Vec<Node>,
    positions: HashMap<String, usize>,
}

impl SectionNodes {
    fn of(&mut self, files: &Files<'_>, functions: Pair<Option<usize>>) -> &mut Node {
        let label = |side: Side| {
            Some(files.binaries[side].elf[files.binaries[side].functions[functions[side]?].section].label())
        };
        let name = label(Side::Old).or_else(|| label(Side::New)).map_or(".text".into(), String::from);
        let position = *self.positions.entry(name.clone()).or_insert(self.nodes.len());
        if position == self.nodes.len() {
            self.nodes.push(Node::named(name));
        }
        &mut self.nodes[position]
    }
}
