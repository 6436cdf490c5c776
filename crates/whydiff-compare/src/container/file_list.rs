//! Comparing the names, order and metadata of members.

use std::fmt::Write;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use whydiff_formats::text::printable;
use whydiff_formats::{Member, Role, Shape};

use super::fields::{self, Change};
use super::{Entry, is_excluded, name_after, renames};
use crate::align::{self, Matching, count_moved};
use crate::engine::Context;
use crate::unified::{self, Rows};
use crate::words::counted;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, hints};

/// A change that this many members share is told once.
const TOLD_ONCE_FROM: usize = 3;

/// The `file list` node. What belongs with one member goes to that member's node in `compared`.
pub(super) fn compare(
    context: Context<'_>,
    shape: Shape,
    members: Pair<&[Member]>,
    matching: &Matching,
    entries: &[Entry<'_>],
    compared: &mut [Node],
) -> Node {
    let mut list = Node::named("file list");
    let exclusions = &context.options.exclusions;
    let mut changes: Vec<Vec<Change>> =
        entries.iter().map(|entry| entry.transpose().map(changes).unwrap_or_default()).collect();
    for (entry, changes) in entries.iter().zip(&mut changes).filter(|(_, changes)| !changes.is_empty()) {
        let lines = || entry.map(|member| member.map(full_line).unwrap_or_default());
        let masks_line = |lines: Pair<String>| {
            !lines.is_same() && lines.as_ref().map(|line| exclusions.masked(line.as_bytes())).is_same()
        };
        let is_dropped = is_excluded(context, entry) || (exclusions.has_masks() && masks_line(lines()));
        let is_metadata =
            |change: &Change| matches!(change.role, Role::Cause(kind) if exclusions.has_metadata(shape, kind));
        let before = changes.len();
        changes.retain(|change| !is_dropped && !is_metadata(change));
        if changes.len() < before && list.findings.is_empty() {
            list.findings.push(Finding::Accounted);
        }
    }
    let mut counts: HashMap<&Change, usize> = HashMap::default();
    changes.iter().flatten().for_each(|change| *counts.entry(change).or_default() += 1);

    let mut rows = Rows::default();
    for ((entry, changes), node) in entries.iter().zip(&changes).zip(compared) {
        if is_excluded(context, entry) {
            continue;
        }
        let mut is_listed = entry.any(Option::is_none);
        for change in changes {
            let count = counts[change];
            if change.role == Role::Derived {
                list.follows(format!("{} of a member", change.name), 1);
            } else if count < TOLD_ONCE_FROM || change.role == Role::Cause(Kind::Content) {
                is_listed = true;
                let name = entry.old.map(|member| printable(&member.name)).unwrap_or_default();
                change.evidence(1).into_iter().for_each(|evidence| list.blame(evidence.within(name.clone())));
            } else if count != usize::MAX {
                counts.insert(change, usize::MAX);
                let Pair { old, new } = change.shown();
                list.comments.push(format!(
                    "The {} of {} changed from {old} to {new}",
                    change.name,
                    counted(count, "member")
                ));
                change.evidence(count).into_iter().for_each(|evidence| list.blame(evidence));
            }
            // Who may run a file as whom is never folded away.
            is_listed |= change.role == Role::Cause(Kind::Permissions) && entry.any(|member| is_privileged(*member));
        }
        if let Some(pair) = entry.transpose() {
            if pair.old.name != pair.new.name {
                is_listed |= note_rename(context, pair, node);
                name_after(node, entry);
            }
            if pair.old.content.size() != pair.new.content.size() && !node.is_empty() && shape == Shape::Archive {
                node.follows("stated size", 1);
            }
        }
        if is_listed {
            rows.push(Pair::from_fn(|side| entry[side].map(|member| line(member, changes, side))));
        }
    }
    list.diff = rows.finish();

    let kept_name = |pair: &Pair<usize>| members.old[pair.old].name == members.new[pair.new].name;
    let counts = |pair: &Pair<usize>| kept_name(pair) && !exclusions.has_member(&members.old[pair.old]);
    let moved = count_moved(matching.pairs().filter(counts).map(|pair| pair.new));
    if moved == 0 && !matching.pairs().filter(kept_name).is_sorted_by_key(|pair| pair.new) {
        list.findings.push(Finding::Accounted);
    }
    if moved > 0 && shape == Shape::Archive {
        let names = members.map(|members| members.iter().map(|m| printable(&m.name).into_owned()).collect::<Vec<_>>());
        let mut order = Node { diff: unified::of_lines(names.as_ref().map(Vec::as_slice), 1), ..Node::named("order") };
        order.blame(Evidence::reordered(moved, "member").with_hint(hints::MEMBER_ORDER));
        list.adopt(order);
    }
    if context.options.full {
        let lines = members.map(|members| members.iter().map(full_line).collect::<Vec<_>>());
        list.diff = unified::of_lines(lines.as_ref().map(Vec::as_slice), unified::CONTEXT);
    }
    list
}

fn changes(members: Pair<&Member>) -> Vec<Change> {
    let Pair { old, new } = members;
    if (&old.kind, &old.stat, &old.extra) == (&new.kind, &new.stat, &new.extra) {
        return Vec::new();
    }
    fields::changes(members.map(|member| member.fields().collect::<Vec<_>>()).as_ref().map(Vec::as_slice))
}

fn is_privileged(member: Option<&Member>) -> bool {
    member.and_then(|member| member.stat.mode).is_some_and(|mode| mode & 0o6000 != 0)
}

/// A member's line, with those of its format's own fields that changed.
fn line(member: &Member, changes: &[Change], side: crate::Side) -> String {
    let mut line = member.listing();
    let extra: HashSet<_> = member.extra.iter().map(|field| &field.name).collect();
    for change in changes.iter().filter(|change| change.role != Role::Derived) {
        if let Some(value) = change.values[side].as_ref().filter(|_| extra.contains(&change.name)) {
            _ = write!(line, " [{}: {value}]", change.name);
        }
    }
    line
}

fn full_line(member: &Member) -> String {
    member.extra.iter().fold(member.listing(), |line, field| format!("{line} [{}: {}]", field.name, field.value))
}

/// Notes a rename on the member's node, and tells whether it is a cause.
fn note_rename(context: Context<'_>, members: Pair<&Member>, node: &mut Node) -> bool {
    if members.all(|member| renames::is_named_after_build_id(context, member)) {
        node.follows("name made from the build ID", 1);
        return false;
    }
    // The part that changed, in whole words, so that a renamed folder is one cause for all that it holds.
    let names = members.map(|member| &member.name[..]);
    let words = names.map(|name| name.split_inclusive(|byte| b"/-_".contains(byte)).collect::<Vec<_>>());
    let words = words.as_ref().map(Vec::as_slice);
    let changed = align::slices(words, &align::trim(words, words.map(|words| 0..words.len())));
    let parts = changed.map(|words| format!("\"{}\"", printable(words.concat().trim_end_with(|c| c == '/'))));
    node.comments.push("Renamed".into());
    node.blame(Evidence::changed(Kind::Content, "name", parts.clone()).in_group(Group::of(parts)));
    true
}
