//! Comparing two versions of a function, or of any other global.

use bstr::ByteSlice;

use super::align::{hunks, key, pair_up, text_hunks};
use super::graph::{Difference, Pair, Settled, Walk};
use super::listing::{Listing, Row, Version, View};
use super::residue::{Residue, unused};
use super::structure::{Correspondence, correspond};
use super::{Class, Hunk, Line, Side};
use crate::bitcode::BitcodeError;
use crate::model::{Attachment, Code, GlobalId, Instruction, Scope, Value};
use crate::print::Labels;
use crate::uses::Uses;

/// How two versions of a global differ.
#[derive(Default)]
pub struct Outcome {
    pub hunks: Vec<(Class, Hunk)>,
    /// What the walk over its metadata found.
    pub differences: Vec<Difference>,
    pub shared: Vec<Pair>,
}

impl Outcome {
    pub fn has(&self, class: Class) -> bool {
        self.hunks.iter().any(|(found, _)| *found == class)
    }

    fn add(&mut self, class: Class, hunks: Vec<Hunk>) {
        self.hunks.extend(hunks.into_iter().map(|hunk| (class, hunk)));
    }
}

/// Compares a global, which may be on one side only. What its body adds to the residue goes there.
pub fn compare(
    versions: &[Version; 2],
    ids: [Option<GlobalId>; 2],
    residues: &mut [Residue; 2],
    settled: &mut Settled,
) -> Result<Outcome, BitcodeError> {
    let body = |side: usize| ids[side].map(|id| versions[side].module.body(id)).transpose().map(Option::flatten);
    let bodies = [body(0)?, body(1)?];
    let scopes = [0, 1].map(|side| Scope::new(versions[side].module, bodies[side].as_deref()));
    let labels = scopes.map(Labels::new);
    let views =
        [0, 1].map(|side| View { scope: scopes[side], spellings: &versions[side].spellings, labels: &labels[side] });
    let listings = [0, 1].map(|side| ids[side].map(|id| Listing::new(views[side], id)).unwrap_or_default());
    for (side, residue) in residues.iter_mut().enumerate() {
        ids[side].into_iter().for_each(|id| residue.add_global(views[side], id));
    }
    let mut outcome = Outcome::default();
    let [Some(left), Some(right)] = ids else {
        let is_debug = (0..2).any(|side| ids[side].is_some_and(|id| scopes[side].is_debug_intrinsic(id)));
        outcome
            .add(if is_debug { Class::Debug } else { Class::Code }, text_hunks(&listings[0].text, &listings[1].text));
        return Ok(outcome);
    };
    let (ids, shared_labels);
    ids = [left, right];
    let (views, rows) = if listings[0].text == listings[1].text {
        (views, listings[0].rows.iter().zip(&listings[1].rows).map(|(&a, &b)| [a, b]).collect())
    } else {
        let correspondence = correspond(views, ids, [listings[0].rows.len(), listings[1].rows.len()]);
        shared_labels = correspondence.shared_labels([&labels[0], &labels[1]]);
        let renamed = View { labels: &shared_labels, ..views[1] };
        let class = match () {
            () if is_same_intrinsic(views, ids) => Class::Encoding,
            () if correspondence.is_exact => Class::Order,
            () => Class::Code,
        };
        outcome.add(class, text_hunks(&listings[0].text, &Listing::new(renamed, right).text));
        outcome.add(Class::Debug, renamings(views, &correspondence));
        ([views[0], renamed], correspondence.rows)
    };
    metadata(views, ids, &rows, settled, &mut outcome);
    if outcome.hunks.is_empty() {
        outcome.add(Class::Encoding, encoding(versions, views, ids, [&residues[0].uses, &residues[1].uses]));
    }
    Ok(outcome)
}

/// LLVM gives an intrinsic its own attributes whenever it reads one, so those in a file have no effect.
fn is_same_intrinsic(views: [View; 2], ids: [GlobalId; 2]) -> bool {
    let bare = [0, 1].map(|side| {
        let (scope, id) = (views[side].scope, ids[side]);
        let global = crate::model::Global { attributes: Default::default(), ..scope.global(id).clone() };
        let is_intrinsic = scope.slice(global.name).starts_with(b"llvm.") && global.function().is_some();
        (is_intrinsic && global.is_declaration()).then(|| views[side].text(|writer| writer.global(id, &global)))
    });
    bare[0].is_some() && bare[0] == bare[1]
}

/// The paired values whose names differ. When the code has changed, the numbers that make names unique do not count.
fn renamings(views: [View; 2], correspondence: &Correspondence) -> Vec<Hunk> {
    let name = |side: usize, value: Value| {
        let scope = views[side].scope;
        let name = match value {
            Value::Local(id) => scope.slice(scope.body.locals[id.index()].name),
            _ => value.block().map_or(&[][..], |id| scope.slice(scope.body.blocks[id.index()].name)),
        };
        name.iter().filter(|byte| correspondence.is_exact || !byte.is_ascii_digit())
    };
    let renamed = correspondence.values.iter().filter(|pair| !name(0, pair[0]).eq(name(1, pair[1])));
    let lines = renamed.flat_map(|pair| {
        [(0, Side::Left), (1, Side::Right)]
            .map(|(at, side)| Line::new(side, views[at].text(|w| w.put("name ").value(pair[at]))))
    });
    Some(Hunk::loose(lines.collect())).into_iter().filter(|hunk| !hunk.lines.is_empty()).collect()
}

/// Compares the metadata and the debug records of paired rows.
fn metadata(views: [View; 2], ids: [GlobalId; 2], rows: &[[Row; 2]], settled: &mut Settled, outcome: &mut Outcome) {
    let scopes = views.map(|view| view.scope);
    let mut walk = Walk::new(views, Some(Vec::new()));
    walk.settled = std::mem::take(settled);
    for &rows in rows {
        let instructions = rows[0].instruction(scopes[0]).zip(rows[1].instruction(scopes[1]));
        if let [Row::Instruction(left), Row::Instruction(right)] = rows {
            debug_records(views, [left, right], &mut walk);
        }
        match instructions {
            Some((left, right)) => instruction_metadata(views, [left, right], Class::Code, &mut walk),
            None if rows[0] == Row::Header => {
                let [left, right] = [0, 1].map(|side| scopes[side].attachments(ids[side]).copied().collect::<Vec<_>>());
                attachments(views, [&left, &right], &mut walk);
            }
            None => {}
        }
        if walk.found.is_empty() {
            continue;
        }
        let mut writer = views[0].writer();
        writer.strip_debug = true;
        match instructions {
            Some((left, _)) => writer.instruction(left),
            None => writer.global(ids[0], scopes[0].global(ids[0])),
        };
        let context = Line::new(Side::Both, writer.out.lines().next().unwrap_or_default());
        for class in [Class::Code, Class::Debug] {
            let lines = walk.found.iter().filter(|found| found.class == class).flat_map(|found| found.lines.clone());
            let lines: Vec<_> = [context.clone()].into_iter().chain(lines).collect();
            outcome.hunks.extend((lines.len() > 1).then(|| (class, Hunk::loose(lines))));
        }
        outcome.differences.append(&mut walk.found);
    }
    *settled = walk.settled;
    outcome.shared = walk.shared.unwrap_or_default();
}

fn instruction_metadata(views: [View; 2], pair: [&Instruction; 2], class: Class, walk: &mut Walk) {
    let scopes = views.map(|view| view.scope);
    for operands in scopes[0].all_operands(pair[0]).zip(scopes[1].all_operands(pair[1])) {
        if let (Value::Metadata(left), Value::Metadata(right)) = operands
            && scopes[0].node(left).is_some()
        {
            walk.nodes([left, right], class);
        }
    }
    match pair.map(|instruction| instruction.location) {
        [None, None] => {}
        [Some(left), Some(right)] => walk.nodes([left, right], Class::Debug),
        locations => {
            let [left, right] =
                [0, 1].map(|side| locations[side].map(|id| views[side].text(|w| w.put("!dbg ").metadata(id))));
            walk.report(Class::Debug, left, right);
        }
    }
    attachments(views, [0, 1].map(|side| scopes[side].slice(pair[side].attachments)), walk);
}

/// Pairs attachments by kind. One that is no debug information and has no partner shows in its row.
fn attachments(views: [View; 2], lists: [&[Attachment]; 2], walk: &mut Walk) {
    let scopes = views.map(|view| view.scope);
    let report = |side: usize, attachment: &Attachment, walk: &mut Walk| {
        if scopes[side].is_debug_attachment(attachment) {
            let kind = scopes[side].slice(attachment.kind);
            let text = views[side].text(|writer| writer.metadata_name(kind).put(" ").metadata(attachment.node));
            if side == 0 {
                walk.report(Class::Debug, Some(text), None)
            } else {
                walk.report(Class::Debug, None, Some(text))
            }
        }
    };
    let mut unpaired: Vec<_> = lists[1].iter().collect();
    for left in lists[0] {
        match unpaired.iter().position(|right| scopes[1].slice(right.kind) == scopes[0].slice(left.kind)) {
            Some(at) => {
                let right = unpaired.remove(at);
                let is_debug = scopes[0].is_debug_attachment(left) && scopes[1].is_debug_attachment(right);
                walk.nodes([left.node, right.node], if is_debug { Class::Debug } else { Class::Code });
            }
            None => report(0, left, walk),
        }
    }
    unpaired.into_iter().for_each(|right| report(1, right, walk));
}

/// Compares the debug records, or calls of debug intrinsics, that stand right before two instructions.
fn debug_records(views: [View; 2], indices: [usize; 2], walk: &mut Walk) {
    let runs = [0, 1].map(|side| {
        let (scope, before) = (views[side].scope, &views[side].scope.body.instructions[..indices[side]]);
        &before[before.len() - before.iter().rev().take_while(|i| scope.is_debug_instruction(i)).count()..]
    });
    if runs.iter().all(|run| run.is_empty()) {
        return;
    }
    let texts = [0, 1].map(|side| {
        runs[side]
            .iter()
            .map(|record| views[side].text(|writer| writer.in_outline().instruction(record)))
            .collect::<Vec<_>>()
    });
    let pairs = if texts[0] == texts[1] {
        (0..texts[0].len()).map(|at| [at, at]).collect()
    } else {
        let lines = hunks(&texts[0], &texts[1]).into_iter().flat_map(|hunk| hunk.lines);
        walk.found
            .push(Difference { class: Class::Debug, lines: lines.filter(|line| line.side != Side::Both).collect() });
        let [left, right] = texts.map(|texts| texts.iter().map(key).collect::<Vec<_>>());
        pair_up(&[[&left, &right]])
    };
    pairs.into_iter().for_each(|[a, b]| instruction_metadata(views, [&runs[0][a], &runs[1][b]], Class::Debug, walk));
}

/// How two bodies that mean the same are written differently, in the same form.
fn encoding(versions: &[Version; 2], views: [View; 2], ids: [GlobalId; 2], uses: [&Uses; 2]) -> Vec<Hunk> {
    if versions[0].source.is_some() != versions[1].source.is_some() {
        return Vec::new();
    }
    let [left, right] = [0, 1].map(|side| {
        let (view, body) = (views[side], views[side].scope.body);
        let own = body.use_lists.iter().filter(|list| matches!(list.value, Value::Local(_) | Value::Block(_)));
        let mut lines: Vec<_> = own.map(|list| view.text(|writer| writer.use_list(list))).collect();
        lines.extend(unused(view, &body.pool, &uses[side].body));
        lines
    });
    let mut found = if left == right { Vec::new() } else { hunks(&left, &right) };
    let sources = [0, 1].map(|side| match (versions[side].source, views[side].scope.global(ids[side]).code()) {
        (Some(source), Some(Code::Parsed(_, range))) => &source[range.clone()],
        _ => &[],
    });
    if sources[0] != sources[1] && !layout(sources[0]).eq(layout(sources[1])) {
        found.extend(text_hunks(sources[0], sources[1]));
    }
    found
}

/// A function's text without what is compared elsewhere or changes with the rest: numbers, comments and line ends.
fn layout(source: &[u8]) -> impl Iterator<Item = &u8> {
    let code = source.lines().map(|line| line.split_str(";").next().unwrap_or(line).trim_ascii_end());
    code.flat_map(|line| line.iter().chain(b"\n")).filter(|byte| !byte.is_ascii_digit() && **byte != b'.')
}
