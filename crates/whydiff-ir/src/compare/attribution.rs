//! Turning the outcomes of globals, types and comdats into changes.
//!
//! A declaration, a private variable, a type or a comdat is there because something uses it. When that user has
//! changed, it is shown as a part of the user's change.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::align::{key, pair_up, text_hunks};
use super::function::Outcome;
use super::listing::{Version, View};
use super::module::{Outcomes, global_ids};
use super::pairing::Partners;
use super::residue::{Residue, Touched};
use super::{Change, Class, Comparison, Hunk, Subject};
use crate::bitcode::BitcodeError;
use crate::model::{GlobalId, GlobalKind, Linkage, Note, Scope, Value};
use crate::print::NO_LABELS;
use crate::uses::{Marks, Uses};

/// The changed globals are inspected in this many runs, whatever the number of threads.
const RUNS: usize = 64;

/// Something on one side that a global may use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Used {
    Global(usize),
    Type(usize),
    Comdat(usize),
}

/// A type or a comdat, with its text, on each side that has it.
type Definitions = [Option<(Used, Vec<u8>)>; 2];

/// A global, type or comdat that differs.
struct Entry {
    subject: Subject,
    hunks: Vec<(Class, Hunk)>,
    /// What it is on each side, if it is there only to be used.
    serves_as: Vec<(usize, Used)>,
    uses: Vec<(usize, Used)>,
}

pub struct Attribution<'a> {
    versions: &'a [Version<'a>; 2],
    pairs: &'a [Partners],
    entries: Vec<Entry>,
    /// The pairs whose code has changed, and those that have moved.
    changed: Vec<usize>,
    moved: Vec<usize>,
    used_by_changed: HashSet<(usize, Used)>,
    words: HashSet<Box<[u8]>>,
}

/// Runs `look` on each side of a global, with all that it uses, but not through the metadata that was `seen` before.
fn inspect(
    versions: &[Version; 2],
    pair: Partners,
    seen: &mut [Marks; 2],
    mut look: impl FnMut(usize, View, GlobalId, Uses),
) -> Result<(), BitcodeError> {
    for (side, id) in global_ids(pair).into_iter().enumerate() {
        let (Some(id), Version { module, spellings, .. }) = (id, &versions[side]) else { continue };
        let body = module.body(id)?;
        let view = View { scope: Scope::new(module, body.as_deref()), spellings, labels: &NO_LABELS };
        let mut uses = Uses { skip_debug: true, names: Some(HashSet::default()), ..Uses::default() };
        uses.module.metadata = std::mem::take(&mut seen[side]);
        uses.global(view.scope, id);
        seen[side] = std::mem::take(&mut uses.module.metadata);
        look(side, view, id, uses);
    }
    Ok(())
}

impl<'a> Attribution<'a> {
    pub fn new(
        versions: &'a [Version<'a>; 2],
        pairs: &'a [Partners],
        mut outcomes: Outcomes,
    ) -> Result<Self, BitcodeError> {
        outcomes.retain(|(_, outcome)| !outcome.hunks.is_empty());
        let is_changed = |outcome: &Outcome| outcome.has(Class::Code) || outcome.has(Class::Order);
        let entry = |seen: &mut [Marks; 2], (at, outcome): (usize, Outcome)| {
            let is_changed = is_changed(&outcome);
            let mut entry =
                Entry { subject: Subject::Part(""), hunks: outcome.hunks, serves_as: Vec::new(), uses: Vec::new() };
            let (mut words, mut serves) = (HashSet::default(), true);
            for (side, id) in
                global_ids(pairs[at]).into_iter().enumerate().filter_map(|(side, id)| Some((side, id?))).rev()
            {
                let (version, global) = (&versions[side], versions[side].module.global(id));
                let name = if global.name.is_empty() { version.spellings.global(id) } else { version.module.name(id) };
                let name = name.to_str_lossy().into_owned();
                entry.subject =
                    if global.function().is_some() { Subject::Function(name) } else { Subject::Global(name) };
                serves &= global.is_declaration() && pairs[at].contains(&None)
                    || matches!(global.kind, GlobalKind::Variable(_)) && global.linkage == Linkage::Private;
                entry.serves_as.push((side, Used::Global(id.index())));
            }
            entry.serves_as.retain(|_| serves);
            if is_changed {
                inspect(versions, pairs[at], seen, |side, view, id, uses| {
                    let comdat = view.scope.global(id).comdat.map(|comdat| Used::Comdat(comdat.index()));
                    let used =
                        uses.globals.iter().map(Used::Global).chain(uses.types.iter().map(Used::Type)).chain(comdat);
                    entry.uses.extend(used.map(|used| (side, used)));
                    words.extend(uses.names.unwrap_or_default());
                })?;
            }
            Ok((at, is_changed, entry, words))
        };
        let run = |outcomes: Outcomes| {
            let mut seen = Default::default();
            outcomes.into_iter().map(move |outcome| entry(&mut seen, outcome))
        };
        let length = outcomes.len().div_ceil(RUNS).max(1);
        let entries: Vec<_> =
            outcomes.into_par_iter().chunks(length).flat_map_iter(run).collect::<Result<_, BitcodeError>>()?;
        let (changed, moved, used_by_changed, words) = Default::default();
        let mut result = Self { versions, pairs, entries: Vec::new(), changed, moved, used_by_changed, words };
        for (at, is_changed, entry, words) in entries {
            result.changed.extend(is_changed.then_some(at));
            result.used_by_changed.extend(&entry.uses);
            result.words.extend(words);
            result.entries.push(entry);
        }
        Ok(result)
    }

    fn add_definition(&mut self, subject: Subject, sides: Definitions) {
        let [left, right] = sides.each_ref().map(|side| side.as_ref().map_or(&[][..], |(_, text)| text));
        if left != right {
            let hunks = text_hunks(left, right).into_iter().map(|hunk| (Class::Code, hunk)).collect();
            let is_one_sided = sides.contains(&None);
            let serves_as = sides.iter().enumerate().filter_map(|(side, found)| Some((side, found.as_ref()?.0)));
            self.entries.push(Entry {
                subject,
                hunks,
                serves_as: serves_as.filter(|_| is_one_sided).collect(),
                uses: Vec::new(),
            });
        }
    }

    /// Compares the structures and the comdats.
    pub fn add_definitions(&mut self, structs: &[Partners]) {
        let versions = self.versions;
        for pair in structs {
            let named = [0, 1].map(|side| pair[side].map(|index| &versions[side].module.types.structs[index]));
            let name = (0..2).find_map(|side| Some(versions[side].spellings.ty(named[side]?.ty))).unwrap_or_default();
            let sides = [0, 1].map(|side| {
                named[side].map(|named| {
                    (Used::Type(named.ty.index()), versions[side].view().text(|w| w.struct_definition(named)))
                })
            });
            self.add_definition(Subject::Type(name.to_str_lossy().into()), sides);
        }
        let mut comdats: BTreeMap<&[u8], Definitions> = BTreeMap::new();
        for (side, version) in versions.iter().enumerate() {
            for (index, comdat) in version.module.comdats.iter().enumerate() {
                let text = version.view().text(|writer| writer.comdat_definition(comdat));
                comdats.entry(version.module.pool.slice(comdat.name)).or_default()[side] =
                    Some((Used::Comdat(index), text));
            }
        }
        comdats
            .into_iter()
            .for_each(|(name, sides)| self.add_definition(Subject::Comdat(name.to_str_lossy().into()), sides));
    }

    /// Takes the two orders of the pairs, and returns how many pairs have moved.
    pub fn note_moved(&mut self, orders: &[Vec<(usize, GlobalId)>; 2]) -> usize {
        let [left, right] = orders.each_ref().map(|order| order.iter().map(key).collect::<Vec<_>>());
        let staying: HashSet<_> = pair_up(&[[&left, &right]]).into_iter().map(|[at, _]| at).collect();
        self.moved =
            orders[0].iter().enumerate().filter(|(at, _)| !staying.contains(at)).map(|(_, pair)| pair.0).collect();
        self.moved.len()
    }

    /// Whether a pair is of those that a compiler emits where they are first used, and changed code uses it.
    pub fn moves_with_use(&self, pair: usize) -> bool {
        self.pairs[pair].iter().enumerate().filter_map(|(side, index)| Some((side, (*index)?))).any(|(side, index)| {
            let global = &self.versions[side].module.globals[index];
            (global.is_declaration() || global.linkage != Linkage::External)
                && self.used_by_changed.contains(&(side, Used::Global(index)))
        })
    }

    fn touch(&mut self, touched: &mut Touched, has_use_lists: bool) -> Result<(), BitcodeError> {
        touched.words.extend(self.words.drain());
        for &at in &self.changed {
            touched.names.extend([Note::ALL_CODE.into(), Note::LINKING.into()]);
            for (version, id) in self.versions.iter().zip(global_ids(self.pairs[at])) {
                let Some((id, module)) = id.map(|id| (id, version.module)) else { continue };
                touched.names.insert(module.name(id).into());
                // The lists of globals that must be kept set a flag on each.
                if module.name(id).starts_with(b"llvm.") && module.global(id).function().is_none() {
                    let mut uses = Uses::default();
                    uses.global(module.scope(), id);
                    touched.names.extend(uses.found.iter().map(|&id| module.name(id).into()));
                }
            }
        }
        let mut seen = Default::default();
        for &at in self.changed.iter().chain(&self.moved).filter(|_| has_use_lists) {
            inspect(self.versions, self.pairs[at], &mut seen, |_, view, id, uses| {
                // A null pointer fills the unused places of a function's personality, prefix and prologue.
                if view.scope.global(id).function().is_some_and(|function| function.extras != [None; 3]) {
                    touched.values.extend(["ptr null", "i1* null"].map(|text| text.as_bytes().into()));
                }
                let pools = view.scope.pools();
                let own = uses.body.constants.iter().map(|index| pools.body.id(index));
                let constants = own.chain(uses.module.constants.iter().map(|index| pools.module.id(index)));
                let values = constants.map(Value::Constant).chain(uses.found.iter().copied().map(Value::Global));
                touched.values.extend(values.map(|value| view.text(|writer| writer.typed(value)).into()));
            })?;
        }
        Ok(())
    }

    /// Adds the changes, and returns whether any is to code.
    pub fn finish(
        mut self,
        result: &mut Comparison,
        touched: &mut Touched,
        residues: &[Residue; 2],
        module: usize,
    ) -> Result<bool, BitcodeError> {
        let has_use_lists =
            (0..2).any(|side| !residues[side].notes.is_empty() || !self.versions[side].module.use_lists.is_empty());
        self.touch(touched, has_use_lists)?;
        let mut entries = self.entries;
        let has_code = |entry: &Entry| entry.hunks.iter().any(|(class, _)| *class == Class::Code);
        let has_code_change = entries.iter().any(has_code);
        let serving = entries.iter().enumerate().filter(|(_, entry)| has_code(entry));
        let mut servers: HashMap<_, _> =
            serving.flat_map(|(at, e)| e.serves_as.iter().map(move |&used| (used, at))).collect();
        // Functions and what stands on its own claim first.
        let mut users: Vec<_> = (0..entries.len()).collect();
        users.sort_by_key(|&at| !entries[at].serves_as.is_empty());
        for user in users {
            if !has_code(&entries[user]) {
                continue;
            }
            let mut waiting = std::mem::take(&mut entries[user].uses);
            entries[user].serves_as.iter().for_each(|used| _ = servers.remove(used));
            while let Some(used) = waiting.pop() {
                let Some(server) = servers.remove(&used) else { continue };
                let (mut hunks, mut uses) =
                    (std::mem::take(&mut entries[server].hunks), std::mem::take(&mut entries[server].uses));
                entries[user].hunks.append(&mut hunks);
                waiting.append(&mut uses);
            }
        }
        for mut entry in entries {
            // New code brings its own debug information.
            let has_code = has_code(&entry);
            entry.hunks.sort_by_key(|(class, _)| *class);
            let mut classes: BTreeMap<Class, Vec<Hunk>> = BTreeMap::new();
            for (class, hunk) in entry.hunks {
                classes
                    .entry(if has_code && class == Class::Debug { Class::Code } else { class })
                    .or_default()
                    .push(hunk);
            }
            for (class, hunks) in classes {
                result.add(Change { class, subject: entry.subject.clone(), hunks, module });
            }
        }
        Ok(has_code_change)
    }
}
