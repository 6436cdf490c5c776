//! Comparing the views of two containers, each by its role.

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use whydiff_formats::text::printable;
use whydiff_formats::{View, ViewRole};

use crate::align::{Matching, count_moved};
use crate::engine::Context;
use crate::{Evidence, Node, Pair, Side, text, unified};

pub(super) fn compare(context: Context<'_>, views: Pair<&[View]>, node: &mut Node) {
    let matching = Matching::by_key(views, |side, position| &views[side][position].name);
    let moved = count_moved(matching.pairs().map(|pair| pair.new));
    if moved > 0 {
        let names = views.map(|views| views.iter().map(|view| view.name.to_string()).collect::<Vec<_>>());
        let mut order = Node::named("order of the parts");
        order.diff = unified::of_lines(names.as_ref().map(Vec::as_slice), 1);
        order.blame(Evidence::reordered(moved, "part"));
        node.adopt(order);
    }
    for_each_pair(views, &matching, |known, pair| {
        let texts = pair.map(|view| &view.text[..]);
        let child = match (context.described.filter(|_| pair.any(|view| !view.claims.is_empty())), &known.role) {
            (Some(ledger), _) => ledger.compare_claims(context, pair),
            _ if texts.is_same() => return,
            (_, ViewRole::Lines | ViewRole::Structure) => compare_text(texts, known),
            (_, ViewRole::Values) => compare_text(shared_values(texts).as_ref().map(Vec::as_slice), known),
            (_, ViewRole::Order) => compare_order(texts),
            (_, ViewRole::EncodingOf(_)) => return,
        };
        attach(node, known, child);
    });
}

/// Compares the views that tell how other parts are stored. Those parts must be in `node` by now.
pub(super) fn compare_encodings(views: Pair<&[View]>, node: &mut Node) {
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
            node.follows("encoding of a changed part", 1);
        } else {
            attach(node, known, compare_text(texts, known));
        }
    });
}

/// Visits each view with its partner, which is empty if it has none.
fn for_each_pair(views: Pair<&[View]>, matching: &Matching, mut visit: impl FnMut(&View, Pair<&View>)) {
    let absent = View::default();
    for positions in matching.merged() {
        let pair = positions.zip(views).map(|(position, views)| position.map_or(&absent, |position| &views[position]));
        visit(if positions.old.is_some() { pair.old } else { pair.new }, pair);
    }
}

fn attach(node: &mut Node, view: &View, child: Node) {
    if view.name.is_empty() {
        node.absorb(child);
    } else {
        node.adopt(Node { names: Pair::both(printable(view.name.as_bytes()).into()), ..child });
    }
}

fn compare_text(texts: Pair<&[u8]>, view: &View) -> Node {
    if view.role == ViewRole::Lines { text::compare(texts, view.kind) } else { text::compare_fixed(texts, view.kind) }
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
