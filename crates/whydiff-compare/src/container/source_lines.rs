//! Comparing the tables that tie bytecode to lines of its source.

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use whydiff_formats::text::printable;

use crate::{Evidence, Finding, Group, Kind, Node, Pair, Side, unified};

/// The table of a function whose code changed cannot be recomputed, and follows. The others follow if they only
/// moved, and each distance starts at a line of a function that changed. `file` holds those functions by now.
pub(super) fn compare(texts: Pair<&[u8]>, file: &Node, is_unfolded: bool) -> Node {
    let is_code = |finding: &Finding| matches!(finding, Finding::Cause(found) if found.kind == Kind::Code);
    let edited: HashSet<_> =
        file.children.iter().filter(|c| c.has_finding(&is_code)).map(|c| &c.names.old[..]).collect();
    let tables: Pair<Vec<_>> = texts.map(|text| text.lines().filter_map(|line| line.rsplit_once_str("\t")).collect());
    let is_edited = |name: &[u8]| edited.contains(&printable(name)[..]);
    let edits = tables.as_ref().map(|tables| {
        let entries = tables.iter().filter(|(name, _)| is_edited(name)).flat_map(|(_, table)| table.split_str("; "));
        let mut lines: Vec<_> = entries.filter_map(|entry| split(entry).0).collect();
        lines.sort_unstable();
        lines
    });
    let mut partners: HashMap<_, Vec<_>> = HashMap::default();
    tables.new.iter().rev().for_each(|&(name, table)| partners.entry(name).or_default().push(table));

    let mut node = Node::default();
    let (mut moves, mut differing, mut kept_shape) = (vec![Pair::both(0)], 0, true);
    let mut shown = Pair::<Vec<String>>::default();
    for &(name, old) in &tables.old {
        let Some(new) = partners.get_mut(name).and_then(Vec::pop) else { continue };
        let entries = Pair::new(old, new).map(|table| table.split_str("; ").collect::<Vec<_>>());
        if is_edited(name) {
            node.follows("line tables of changed functions", usize::from(old != new));
        } else {
            differing += usize::from(old != new);
            kept_shape &= entries.old.len() == entries.new.len();
            for (old, new) in entries.old.iter().zip(&entries.new).map(|(old, new)| (split(old), split(new))) {
                kept_shape &= old.1 == new.1 && old.0.is_some() == new.0.is_some();
                moves.extend(Pair::new(old.0, new.0).transpose());
            }
        }
        if old != new && (is_unfolded || !is_edited(name)) {
            for side in Side::BOTH {
                shown[side].push(printable(name).into());
                shown[side].extend(entries[side].iter().filter(|entry| **entry != b".").map(|entry| {
                    format!("  {}{}", if split(entry).0.is_some() { "line " } else { "" }, printable(entry))
                }));
            }
        }
    }
    moves.sort_unstable();
    let is_explained = |&[from, to]: &[Pair<i64>; 2]| {
        let has_edit = |side: Side| {
            let next = edits[side].partition_point(|&line| line < from[side]);
            edits[side].get(next).is_some_and(|&line| line <= to[side])
        };
        to.new - to.old == from.new - from.old || to.new >= from.new && Side::BOTH.into_iter().any(has_edit)
    };
    let follows = kept_shape && moves.array_windows().all(is_explained);
    if follows {
        node.follows("line tables of functions that moved", differing);
    } else {
        let evidence =
            Evidence::counted(Kind::Content, differing, "function", "with the same code, elsewhere in the source");
        node.blame(evidence.in_group(Group::of("source lines")));
    }
    if is_unfolded || !follows {
        node.diff = unified::of_lines(shown.as_ref().map(Vec::as_slice), 1);
    }
    node
}

/// An entry's line, and the rest of it.
fn split(entry: &[u8]) -> (Option<i64>, &[u8]) {
    let (first, rest) = entry.split_once_str(" ").unwrap_or((entry, b""));
    first.to_str().ok().and_then(|digits| digits.parse().ok()).map_or((None, entry), |line| (Some(line), rest))
}
