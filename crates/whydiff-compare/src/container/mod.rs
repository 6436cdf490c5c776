//! Comparing containers: their fields, file lists, members, views and slack.

mod debug_files;
mod fields;
mod file_list;
mod ledger;
mod listings;
mod renames;
mod source_lines;
mod views;

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
pub(crate) use debug_files::{DebugFiles, debug_file_path};
pub(crate) use fields::compare as compare_fields;
pub(crate) use ledger::Ledger;
use rayon::prelude::*;
use whydiff_formats::text::printable;
use whydiff_formats::{Container, Content, Describes, Error, Member, Shape};

use crate::align::Matching;
use crate::engine::Context;
use crate::words::grouped;
use crate::{DebugPackages, Evidence, Finding, Kind, Node, Pair, Side, opaque};

/// A member with its partner, if it has one.
type Entry<'m> = Pair<Option<&'m Member>>;

/// Compares two containers of one shape.
pub(crate) fn compare(context: Context<'_>, containers: Pair<&Container>) -> Result<Node, Error> {
    let shape = containers.old.shape;
    let members = containers.map(|container| &container.members[..]);
    let matching = match shape {
        Shape::Stream => Matching::by_key(members, |_, position| position),
        _ => renames::pair_members(context, members),
    };
    let entry = |positions: Pair<Option<usize>>| positions.zip(members).map(|(at, members)| Some(&members[at?]));
    let entries: Vec<Entry<'_>> = matching.merged().into_iter().map(entry).collect();

    let mut node = Node::default();
    Side::BOTH.into_iter().for_each(|side| pass_on_comments(side, containers[side], &mut node));
    fields::compare(context, containers.map(|container| &container.fields[..]), &mut node);

    let describes = |entry: &Entry<'_>| entry.old.or(entry.new).and_then(|member| member.describes);
    let has_claims = || containers.old.views.iter().any(|view| !view.claims.is_empty()) && !members.old.is_empty();
    let scope = entries.iter().find_map(describes).or(containers.old.describes);
    let scope = scope.or_else(|| has_claims().then_some(Describes::Siblings));
    let ledger = scope.map(Ledger::new);
    let debug_files = DebugFiles::among(members).filter(|_| context.options.debug_packages != DebugPackages::Unused);
    let context = Context { debug_files: debug_files.as_ref().or(context.debug_files), ..context };
    let mut compared = compare_members(context, shape, &entries, ledger.as_ref())?;

    if shape == Shape::Stream {
        let streams = containers.map(|container| &container.compressed);
        if !streams.is_same() {
            let is_same_payload = members.old.iter().zip(members.new).all(|(old, new)| {
                let bytes = Pair::new(old, new).map(|payload| payload.content.at_hand()).transpose();
                bytes.map_or_else(|| old.content.has_same_source(&new.content), |bytes| bytes.is_same())
            });
            let sizes = streams.map(|streams| streams.iter().map(Bytes::len).sum());
            note_recompression(&mut node, sizes, is_same_payload);
        }
    } else {
        let list = file_list::compare(context, shape, members, &matching, &entries, &mut compared);
        node.adopt(list);
    }
    let described = Context { described: ledger.as_ref().or(context.described), ..context };
    let views = containers.map(|container| &container.views[..]);
    views::compare(described, views, &mut node);
    compared.into_iter().for_each(|child| node.adopt(child));
    views::compare_encodings(context, views, &mut node);
    compare_slack(context, containers, &mut node);
    if let Some(ledger) = ledger {
        ledger.credit(&mut node);
    }
    Ok(node)
}

/// Adds what the reader of one side had to say.
pub(crate) fn pass_on_comments(side: Side, container: &Container, node: &mut Node) {
    node.comments.extend(container.comments.iter().map(|comment| format!("In the {}: {comment}", side.ordinal())));
}

/// Notes that compressed bytes differ: a cause if their payload is the same, and a consequence if it is not.
pub(crate) fn note_recompression(node: &mut Node, sizes: Pair<usize>, is_same_payload: bool) {
    if is_same_payload {
        let sizes = sizes.map(|size| grouped(size as u64));
        node.comments.push(format!("The same payload, compressed to {} and to {} bytes", sizes.old, sizes.new));
        node.blame(Evidence::counted(Kind::Compression, 1, "payload", "compressed in another way"));
    } else {
        node.follows("compressed data", 1);
    }
}

/// One node for each entry; an empty one where the contents are the same.
fn compare_members(
    context: Context<'_>,
    shape: Shape,
    entries: &[Entry<'_>],
    own: Option<&Ledger>,
) -> Result<Vec<Node>, Error> {
    let size = |entry: &Entry<'_>| entry.new.or(entry.old).and_then(|member| member.content.size()).unwrap_or(0);
    let progress = &context.options.progress;
    progress.found.fetch_add(entries.iter().map(size).fold(0, u64::saturating_add), Relaxed);
    let inherited = context.records.filter(|_| shape != Shape::Stream);
    let records_here = [inherited, own.filter(|ledger| ledger.scope == Describes::Siblings)];
    let records = match shape {
        Shape::Stream => context.records,
        _ => own.filter(|ledger| ledger.scope == Describes::MembersOfSiblings),
    };
    let inner = if shape == Shape::Folder { context } else { context.nested() };

    // Checksums wait for the files that they describe. Within each round the largest go first.
    let is_describer = |position: usize| entries[position].any(|member| member.is_some_and(|m| m.describes.is_some()));
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_cached_key(|&position| (is_describer(position), Reverse(size(&entries[position]))));
    let (plain, describers) = order.split_at(order.partition_point(|&position| !is_describer(position)));
    let mut nodes = vec![Node::default(); entries.len()];
    for (round, inner) in
        [(plain, Context { records, ..inner }), (describers, Context { records: None, described: own, ..inner })]
    {
        let compare = |&position: &usize| {
            let entry = &entries[position];
            // Of a package's control files only the checksums can be stale, and opening the others is no use.
            let holds_checksums = || shape == Shape::Stream || entry.old.is_some_and(Member::may_hold_checksums);
            let inner = Context { described: inner.described.filter(|_| holds_checksums()), ..inner };
            let node = match is_excluded(context, entry) {
                // With no bytes or checksums around it to account for, it need not even be read.
                true if shape == Shape::Folder && own.is_none() => Ok(Node::default()),
                true => Ok(pass_over(context, shape, entry)),
                false => inner.in_time(|| names(entry), |inner| compare_entry(inner, entry)),
            };
            progress.done.fetch_add(size(entry), Relaxed);
            node
        };
        let compared: Vec<Node> =
            round.par_iter().with_max_len(1.max(round.len() / 512)).map(compare).collect::<Result<_, _>>()?;
        for (&position, node) in round.iter().zip(compared) {
            nodes[position] = node;
        }
        for ledger in records_here.into_iter().flatten() {
            ledger.record(round.iter().map(|&position| (&entries[position], !nodes[position].is_empty())));
        }
    }
    Ok(nodes)
}

fn compare_entry(context: Context<'_>, entry: &Entry<'_>) -> Result<Node, Error> {
    let is_missing = |member: &Option<&Member>| member.is_some_and(|member| matches!(member.content, Content::Missing));
    let present = entry.map(|member| member.filter(|_| !is_missing(&member)));
    let mut node = Node::default();
    match (present.old, present.new) {
        (Some(old), Some(new)) if std::mem::discriminant(&old.kind) == std::mem::discriminant(&new.kind) => {
            let members = Pair::new(old, new);
            let (contents, names) = (members.map(|member| &member.content), members.map(|member| &member.name));
            node = context.compare_contents(contents, names, Pair::both(None))?;
        }
        (Some(old), Some(new)) => node.comments.push(format!("A {} became a {}", old.kind.name(), new.kind.name())),
        (None, None) => node.comments.push("Listed, but missing".into()),
        (Some(only), None) | (None, Some(only)) => {
            let side = if present.old.is_some() { Side::Old } else { Side::New };
            node = context.compare_lone(side, &only.content, &only.name)?;
            if entry.any(is_missing) {
                node.comments[0] += "; the other lists it, but it is missing";
            }
        }
    }
    if !node.is_empty() {
        name_after(&mut node, entry);
    }
    Ok(node)
}

fn is_excluded(context: Context<'_>, entry: &Entry<'_>) -> bool {
    let matches = |member: &Member| context.options.exclusions.has_member(member);
    match entry.transpose() {
        // A file must not get out of sight by looking like an excluded one.
        Some(members) if members.old.name != members.new.name => members.all(|member| matches(member)),
        _ => entry.any(|member| member.is_some_and(matches)),
    }
}

/// An excluded member accounts for its archive's bytes and for checksums of it, but only if it differs.
fn pass_over(context: Context<'_>, shape: Shape, entry: &Entry<'_>) -> Node {
    let has_bytes = |member: &&Member| member.content.size().is_some();
    let load = |member: Option<&Member>| member.filter(has_bytes)?.content.load(context.budget).ok();
    let has_same_source = entry.transpose().is_some_and(|pair| pair.old.content.has_same_source(&pair.new.content));
    let fields = entry.map(|member| member.map(|member| member.fields().collect::<Vec<_>>()));
    let mut node = Node::default();
    if !(has_same_source || entry.map(load).is_same()) || (shape != Shape::Folder && !fields.is_same()) {
        node.findings.push(Finding::Accounted);
        name_after(&mut node, entry);
    }
    node
}

fn names(entry: &Entry<'_>) -> Pair<String> {
    let name = |side: Side| entry[side].or(entry[side.other()]).map(|member| printable(&member.name).into_owned());
    Pair::from_fn(|side| name(side).unwrap_or_default())
}

fn name_after(node: &mut Node, entry: &Entry<'_>) {
    node.names = names(entry);
    node.is_file = true;
}

fn compare_slack(context: Context<'_>, containers: Pair<&Container>, node: &mut Node) {
    let slack = containers.map(|container| &container.slack[..]);
    for positions in Matching::by_key(slack, |side, position| &slack[side][position].name).merged() {
        let pair = positions.zip(slack).map(|(position, slack)| Some(&slack[position?]));
        let bytes = pair.map(|slack| slack.map_or(&[][..], |slack| &slack.bytes));
        let names = Pair::both(pair.old.or(pair.new).map(|slack| slack.name.clone()).unwrap_or_default());
        node.adopt(Node { names, ..opaque::compare(context, bytes) });
    }
}
