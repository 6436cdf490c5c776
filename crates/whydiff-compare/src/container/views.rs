//! Comparing the views of two containers, each by its role.

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use whydiff_formats::text::printable;
use whydiff_formats::{View, ViewRole};

use super::listings::{Listings, is_listing};
use super::source_lines;
use crate::align::{self, Matching, count_moved};
use crate::engine::Context;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, Side, Statement, text, unified};

pub(super) fn compare(context: Context<'_>, views: Pair<&[View]>, node: &mut Node) {
    if views.all(|views| views.is_empty()) {
        return;
    }
    let listings = Listings::new(context, views);
    compare_order_of_views(views, &listings.matching, node);
    listings.compare(context, node);
    let mut compared = Vec::new();
    for_each_pair(views, &listings.matching, |known, pair| {
        let texts = pair.map(|view| &view.text[..]);
        let child = match (context.described.filter(|_| pair.any(|view| !view.claims.is_empty())), &known.role) {
            (Some(ledger), _) => ledger.compare_claims(context, pair),
            _ if is_listing(known) || texts.is_same() => return,
            (_, ViewRole::Lines | ViewRole::Structure) => compare_text(context, texts, known),
            (_, ViewRole::Values) => compare_values(context, texts, known),
            (_, ViewRole::Order) => compare_order(texts),
            (_, ViewRole::SourceLines) => source_lines::compare(texts, node, context.options.full),
            (_, ViewRole::EncodingOf(_) | ViewRole::Listing(_)) => return,
        };
        compared.push((known, child));
    });
    join_causes(&mut compared);
    compared.into_iter().for_each(|(view, child)| attach(node, view, child));
}

fn compare_order_of_views(views: Pair<&[View]>, matching: &Matching, node: &mut Node) {
    let mut pairs: Vec<_> = matching.pairs().collect();
    let moved = count_moved(pairs.iter().map(|pair| pair.new));
    if moved > 0 {
        let names = Pair::from_fn(|side| {
            pairs.sort_by_key(|pair| pair[side]);
            pairs.iter().map(|pair| printable(views.old[pair.old].name.as_bytes()).into()).collect::<Vec<_>>()
        });
        let mut order = Node::named("order of the parts");
        order.diff = unified::of_lines(names.as_ref().map(Vec::as_slice), 1);
        order.blame(Evidence::reordered(moved, "part"));
        node.adopt(order);
    }
}

/// Makes one cause of the edits to the parts of one file.
fn join_causes(compared: &mut [(&View, Node)]) {
    let is_part = |view: &View| matches!(view.role, ViewRole::Lines | ViewRole::Structure) && !view.name.is_empty();
    let parts = compared.iter_mut().filter(|(view, _)| is_part(view));
    let mut edits: Vec<_> = parts
        .filter_map(|(_, node)| match &mut node.findings[..] {
            // A stale checksum has a hint, and stays a cause of its own.
            [Finding::Cause(edit), ..] if edit.kind == Kind::Content && edit.hint.is_none() => Some(edit),
            _ => None,
        })
        .collect();
    if edits.len() > 1 {
        let group = Group::of(edits.iter().map(|edit| edit.group).collect::<Vec<_>>());
        edits
            .iter_mut()
            .for_each(|edit| **edit = Evidence::counted(Kind::Content, 1, "part", "changed").in_group(group));
    }
}

/// Compares the views that tell how other parts are stored. Those parts must be in `node` by now.
pub(super) fn compare_encodings(context: Context<'_>, views: Pair<&[View]>, node: &mut Node) {
    let is_encoding = |view: &View| matches!(view.role, ViewRole::EncodingOf(_));
    if !views.any(|views| views.iter().any(is_encoding)) {
        return;
    }
    let matching = Matching::by_key(views, |side, position| &views[side][position].name);
    let mut changed: Vec<_> = node.children.iter().filter(|c| c.is_explained()).map(|c| c.names.old.clone()).collect();
    changed.sort_unstable();
    for_each_pair(views, &matching, |known, pair| {
        let texts = pair.map(|view| &view.text[..]);
        let ViewRole::EncodingOf(start) = &known.role else { return };
        if texts.is_same() {
            return;
        }
        let first = changed.get(changed.partition_point(|name| name[..] < start[..]));
        if first.is_some_and(|name| name.starts_with(&start[..])) {
            node.follows(if known.kind == Some(Kind::Compression) { "compressed data" } else { &known.name }, 1);
            return;
        }
        let mut child = compare_text(context, texts, known);
        let words = format!("the {} changed", known.name);
        restate(&mut child, |edit| match edit.kind {
            Kind::Compression => Evidence::counted(Kind::Compression, 1, "payload", "compressed in another way"),
            kind => Evidence::plain(kind, words.clone()).in_group(Group::of(&known.name)),
        });
        attach(node, known, child);
    });
}

/// Visits each view with its partner, which is empty if it has none.
fn for_each_pair<'v>(views: Pair<&'v [View]>, matching: &Matching, mut visit: impl FnMut(&'v View, Pair<&View>)) {
    let absent = View::default();
    for positions in matching.merged() {
        let pair = positions.zip(views).map(|(position, views)| Some(&views[position?]));
        pair.old.or(pair.new).into_iter().for_each(|known| visit(known, pair.map(|view| view.unwrap_or(&absent))));
    }
}

fn attach(node: &mut Node, view: &View, child: Node) {
    if view.name.is_empty() {
        node.absorb(child);
    } else {
        node.adopt(Node { names: Pair::both(printable(view.name.as_bytes()).into()), ..child });
    }
}

fn restate(node: &mut Node, words: impl Fn(&Evidence) -> Evidence) {
    for finding in &mut node.findings {
        if let Finding::Cause(evidence @ Evidence { statement: Statement::Plain(_), .. }) = finding {
            *evidence = words(evidence);
        }
    }
}

fn compare_text(context: Context<'_>, texts: Pair<&[u8]>, view: &View) -> Node {
    let masked = texts.map(|text| context.options.exclusions.masked(text));
    let compare = if view.role == ViewRole::Lines { text::compare } else { text::compare_fixed };
    let mut node = compare(masked.as_ref().map(|text| &text[..]), view.kind);
    if node.is_empty() && !texts.is_same() {
        node.findings.push(Finding::Accounted);
    }
    node
}

fn compare_values(context: Context<'_>, texts: Pair<&[u8]>, view: &View) -> Node {
    let values = shared_values(texts);
    let mut node = compare_text(context, values.as_ref().map(Vec::as_slice), view);
    let name = printable(view.name.as_bytes());
    let values = values.as_ref().map(|text| context.options.exclusions.masked(text));
    let rows = values.as_ref().map(|text| text.lines().collect::<Vec<_>>());
    let rows = rows.as_ref().map(Vec::as_slice);
    let changed = text::changed_lines(rows, &align::diff(rows));
    let value = |row: &[u8]| printable(row.get(key(row).len() + 1..).unwrap_or_default()).into_owned();
    let evidence = match (changed.old.first(), &changed.new[..]) {
        (Some(old), [new]) => {
            let subject = format!("{name} ({})", printable(key(old)));
            Evidence::changed(Kind::Content, subject, Pair::new(value(old), value(new)))
        }
        (_, all) => Evidence::counted(Kind::Content, all.len(), "value", format!("changed in the {name}")),
    };
    restate(&mut node, |edit| Evidence { kind: edit.kind, group: edit.group, ..evidence.clone() });
    node
}

fn key(line: &[u8]) -> &[u8] {
    line.split_once_str("\t").map_or(line, |(key, _)| key)
}

/// The lines whose keys both sides have, in the order of the keys.
fn shared_values(texts: Pair<&[u8]>) -> Pair<Vec<u8>> {
    let keys = texts.map(|text| text.lines().map(key).collect::<HashSet<_>>());
    Pair::from_fn(|side| {
        let is_shared = |line: &&[u8]| keys[side.other()].contains(key(line));
        let mut lines: Vec<_> = texts[side].lines_with_terminator().filter(is_shared).collect();
        lines.sort_by_key(|line| key(line));
        lines.concat()
    })
}

fn compare_order(texts: Pair<&[u8]>) -> Node {
    // Most lines stand at the same position on both sides, and need no look-up.
    let mut differing = Pair::<Vec<&[u8]>>::default();
    let mut lines = texts.map(|text| text.lines());
    loop {
        let next = Pair::new(lines.old.next(), lines.new.next());
        if next.all(Option::is_none) {
            break;
        } else if !next.is_same() {
            Side::BOTH.into_iter().for_each(|side| differing[side].extend(next[side]));
        }
    }
    let partners: HashMap<_, _> = differing.new.iter().map(|line| (key(line), *line)).collect();
    let (mut moved, mut shown) = (0, Pair::<Vec<String>>::default());
    for &old in &differing.old {
        let Some(&new) = partners.get(key(old)).filter(|new| **new != old) else { continue };
        let items = Pair::new(old, new).map(|line| line.split_str("\t").skip(1).collect::<Vec<_>>());
        let items = items.as_ref().map(Vec::as_slice);
        let matching = Matching::by_key(items, |side, position| items[side][position]);
        let count = count_moved(matching.pairs().map(|pair| pair.new));
        if count > 0 {
            moved += count;
            for side in Side::BOTH {
                shown[side].push(printable(key(old)).into());
                shown[side].extend(items[side].iter().map(|item| format!("  {}", printable(item))));
            }
        }
    }
    let mut node = Node::default();
    if moved > 0 {
        node.diff = unified::of_lines(shown.as_ref().map(Vec::as_slice), unified::CONTEXT);
        node.blame(Evidence::reordered(moved, "item"));
    }
    node
}
