//! Comparing two modules.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::HashSet;
use rayon::prelude::*;

use super::align::{hunks, text_hunks};
use super::attribution::Attribution;
use super::function::{self, Outcome};
use super::graph::{Difference, Settled, Walk};
use super::listing::Version;
use super::pairing::{self, Partners};
use super::residue::{Residue, Touched};
use super::{Change, Class, Comparison, Hunk, Line, Side, Subject};
use crate::bitcode::BitcodeError;
use crate::model::{Code, GlobalId, MetadataId, Module, Note};
use crate::print::{Spellings, is_debug_list, printing_order, section_of};

/// How many runs of globals each thread is given, to even out their sizes.
const RUNS_PER_THREAD: usize = 8;

/// The outcomes of the globals that have something to say, each with the index of its pair.
pub type Outcomes = Vec<(usize, Outcome)>;

/// The nodes of some named metadata, on each side that has it.
type Lists = [Option<Vec<MetadataId>>; 2];

struct ModuleComparison<'a> {
    versions: &'a [Version<'a>; 2],
    result: &'a mut Comparison,
    touched: &'a mut Touched,
    /// Which of its file's modules this is.
    index: usize,
}

/// Adds the changes between two modules to `result`, and returns their notes.
pub fn compare(
    modules: [&Module; 2],
    sources: [Option<&[u8]>; 2],
    index: usize,
    result: &mut Comparison,
    touched: &mut Touched,
) -> Result<[Vec<Note>; 2], BitcodeError> {
    let pairing::Pairing { structs, globals, names: [left, right], renamed } = pairing::pair(modules);
    let version = |side: usize, names| Version {
        module: modules[side],
        spellings: Spellings::new(modules[side], names),
        source: sources[side],
    };
    let versions = &rayon::join(|| version(0, left), || version(1, right)).into();
    let mut comparison = ModuleComparison { versions, result, touched, index };
    let (outcomes, residues) = comparison.globals(&globals)?;
    comparison.header();
    comparison.metadata(&outcomes);
    let mut attribution = Attribution::new(versions, &globals, outcomes)?;
    attribution.add_definitions(&structs);
    let is_reordered = comparison.order(&globals, &mut attribution);
    let has_code_change = attribution.finish(comparison.result, comparison.touched, &residues, index)?;
    comparison.renumbering(&renamed, &structs, has_code_change || is_reordered);
    comparison.positions(&globals);
    let [left, right] = residues;
    Ok([left.into_notes(&versions[0]), right.into_notes(&versions[1])])
}

pub fn global_ids(partners: Partners) -> [Option<GlobalId>; 2] {
    partners.map(|index| index.map(GlobalId::new))
}

impl ModuleComparison<'_> {
    /// Returns whether there is anything to add.
    fn add(&mut self, class: Class, subject: Subject, hunks: Vec<Hunk>) -> bool {
        let is_change = !hunks.is_empty();
        self.result.add(Change { class, subject, hunks, module: self.index });
        is_change
    }

    fn globals(&self, pairs: &[Partners]) -> Result<(Outcomes, [Residue; 2]), BitcodeError> {
        let length = pairs.len().div_ceil(rayon::current_num_threads() * RUNS_PER_THREAD).max(16);
        let run = |(number, pairs): (usize, &[Partners])| {
            let (mut outcomes, mut residues) = (Vec::new(), <[Residue; 2]>::default());
            let mut settled = Settled::default();
            for (at, &pair) in pairs.iter().enumerate() {
                let outcome = function::compare(self.versions, global_ids(pair), &mut residues, &mut settled)?;
                if !(outcome.hunks.is_empty() && outcome.differences.is_empty() && outcome.shared.is_empty()) {
                    outcomes.push((number * length + at, outcome));
                }
            }
            Ok((outcomes, residues))
        };
        let runs: Vec<Result<_, BitcodeError>> =
            pairs.par_chunks(length).with_max_len(1).enumerate().map(run).collect();
        let (mut all, mut residues) = (Vec::new(), <[Residue; 2]>::default());
        for run in runs {
            let (outcomes, parts) = run?;
            all.extend(outcomes);
            residues.iter_mut().zip(parts).for_each(|(residue, part)| residue.merge(part));
        }
        Ok((all, residues))
    }

    fn header(&mut self) {
        type Write = fn(&mut crate::print::Writer);
        let parts: [(Write, _, _, _); 3] = [
            (|writer| writer.source_filename(), Class::SourcePath, "source_filename", Note::SOURCE),
            (|writer| writer.target(), Class::Code, "the target", Note::TRIPLE),
            (|writer| writer.module_assembly(), Class::Code, "module-level assembly", Note::ASSEMBLY),
        ];
        for (write, class, what, about) in parts {
            let mut writers = self.versions.each_ref().map(|version| version.view().writer());
            writers.iter_mut().for_each(write);
            let hunks = text_hunks(&writers[0].out, &writers[1].out);
            if self.add(class, Subject::Part(what), hunks) {
                self.touched.names.insert(about.into());
            }
        }
    }

    /// Named metadata, and the debug information that functions share.
    fn metadata(&mut self, outcomes: &[(usize, Outcome)]) {
        let views = self.versions.each_ref().map(Version::view);
        let mut walk = Walk::new(views, None);
        let mut lists: BTreeMap<(&[u8], Class), Lists> = BTreeMap::new();
        for (side, view) in views.iter().enumerate() {
            for list in &view.scope.module.named_metadata {
                let name = view.scope.slice(list.name);
                let class_of = |node: Option<MetadataId>| match name {
                    b"llvm.ident" | b"llvm.commandline" => Class::Producer,
                    b"llvm.module.flags" if node.is_some_and(|id| view.scope.is_debug_flag(id)) => Class::Debug,
                    _ if is_debug_list(name) => Class::Debug,
                    _ => Class::Code,
                };
                let nodes = list.nodes.iter().copied().map(Some).chain(list.nodes.is_empty().then_some(None));
                nodes.for_each(|node| {
                    lists.entry((name, class_of(node))).or_default()[side].get_or_insert_default().extend(node)
                });
            }
        }
        let mut found: Vec<(Subject, Difference)> = Vec::new();
        let subject_of = |difference: &Difference, list: Option<(&[u8], Class)>| match (difference.class, list) {
            (class, Some((name, own))) if class == own && class != Class::Debug => {
                Subject::Metadata(name.to_str_lossy().into())
            }
            _ => Subject::Part("debug information"),
        };
        for (&(name, class), nodes) in &lists {
            walk.lists(
                &views[0].text(|writer| writer.metadata_name(name)),
                nodes.each_ref().map(Option::as_deref),
                class,
            );
            found.extend(
                walk.found.drain(..).map(|difference| (subject_of(&difference, Some((name, class))), difference)),
            );
        }
        outcomes.iter().flat_map(|(_, outcome)| &outcome.shared).for_each(|&pair| walk.nodes(pair, Class::Debug));
        let of_functions = outcomes.iter().flat_map(|(_, outcome)| &outcome.differences);
        let (shown, elsewhere): (Vec<_>, Vec<_>) =
            of_functions.partition(|found| matches!(found.class, Class::Code | Class::Debug));
        let rest = walk.found.into_iter().chain(elsewhere.into_iter().cloned());
        found.extend(rest.map(|difference| (subject_of(&difference, None), difference)));

        let mut seen: HashSet<_> = shown.into_iter().collect();
        let mut changes: BTreeMap<(Class, &Subject), Vec<Hunk>> = BTreeMap::new();
        for (subject, difference) in &found {
            if matches!(subject, Subject::Metadata(_)) || seen.insert(difference) {
                changes.entry((difference.class, subject)).or_default().push(Hunk::loose(difference.lines.clone()));
            }
        }
        for ((class, subject), hunks) in changes {
            self.touched.names.extend((class == Class::Code).then(|| Note::LINKING.into()));
            self.add(class, subject.clone(), hunks);
        }
    }

    /// Returns whether globals stand in another order.
    fn order(&mut self, pairs: &[Partners], attribution: &mut Attribution) -> bool {
        let modules = self.versions.each_ref().map(|version| version.module);
        let mut pair_of = modules.map(|module| vec![None; module.globals.len()]);
        for (at, pair) in pairs.iter().enumerate() {
            if let [Some(a), Some(b)] = *pair
                && section_of(&modules[0].globals[a].kind) == section_of(&modules[1].globals[b].kind)
            {
                (pair_of[0][a], pair_of[1][b]) = (Some((at, GlobalId::new(a))), Some((at, GlobalId::new(a))));
            }
        }
        let orders = [0, 1].map(|side| {
            printing_order(modules[side]).into_iter().filter_map(|id| pair_of[side][id.index()]).collect::<Vec<_>>()
        });
        if orders[0] == orders[1] {
            return false;
        }
        self.touched.order = true;
        let moved = attribution.note_moved(&orders);
        let [left, right] =
            orders.each_ref().map(|order| order.iter().filter(|(at, _)| !attribution.moves_with_use(*at)));
        if left.eq(right) {
            self.result.follow("globals that moved with their first use", moved);
        } else {
            let spellings = &self.versions[0].spellings;
            let [left, right] =
                orders.map(|order| order.into_iter().map(|(_, id)| spellings.global(id)).collect::<Vec<_>>());
            let hunks = hunks(&left, &right);
            self.add(Class::Order, Subject::Part("functions and variables"), hunks);
        }
        true
    }

    /// Numbers in names, and the order of types, are given by first use: they follow from a change in the code.
    fn renumbering(&mut self, renamed: &[[Vec<u8>; 2]], structs: &[Partners], follows: bool) {
        let raw = |name: &[u8]| name.get(1..).unwrap_or_default().into();
        self.touched.names.extend(renamed.iter().flatten().map(|name| raw(name)));
        if follows {
            return self.result.follow("renumbered names", renamed.len());
        }
        let lines =
            renamed.iter().flat_map(|[left, right]| [Line::new(Side::Left, left), Line::new(Side::Right, right)]);
        let renamings = if renamed.is_empty() { Vec::new() } else { vec![Hunk::loose(lines.collect())] };
        self.add(Class::Debug, Subject::Part("the names of types and private variables"), renamings);
        if !structs.is_empty() && self.versions[0].source.is_some() == self.versions[1].source.is_some() {
            let [left, right] = self.versions.each_ref().map(|Version { module, spellings, .. }| {
                module
                    .types
                    .struct_order
                    .iter()
                    .map(|id| spellings.ty(module.types.structs[id.index()].ty))
                    .collect::<Vec<_>>()
            });
            let hunks = if left.len() == structs.len() && right.len() == structs.len() {
                hunks(&left, &right)
            } else {
                Vec::new()
            };
            self.add(Class::Order, Subject::Part("types"), hunks);
        }
    }

    /// Counts the functions, and the bodies that have moved. The readers have checked that their offsets are right.
    fn positions(&mut self, pairs: &[Partners]) {
        let code = |pair: &Partners| [0, 1].map(|side| self.versions[side].module.globals[pair[side]?].code());
        let has_moved = |pair: &&Partners| match code(pair) {
            [Some(Code::Encoded(a)), Some(Code::Encoded(b))] => a.start != b.start,
            _ => false,
        };
        let moved = pairs.iter().filter(has_moved).count();
        self.result.function_count += pairs.iter().filter(|pair| code(pair).iter().any(Option::is_some)).count();
        self.result.follow("function offsets", moved);
    }
}
