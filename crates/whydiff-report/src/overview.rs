//! What every report says above the tree: the headline, and each cause in brief.

use std::collections::HashMap;

use whydiff_compare::words::{counted, shortened};
use whydiff_compare::{Cause, Comparison, Node, Pair};

const GAPS_NAMED: usize = 4;
const EXCERPT_LINES: usize = 6;
const EXCERPT_WIDTH: usize = 110;

pub(crate) fn headline(comparison: &Comparison) -> String {
    let causes = counted(comparison.causes.len(), "cause");
    match (comparison.causes.len(), comparison.is_incomplete) {
        (0, false) => "No differences".into(),
        (0, true) => "No cause found, but some parts were not compared".into(),
        (_, true) => format!("{causes} found; some parts were not compared in full"),
        _ if comparison.is_inferred => format!("{causes} inferred"),
        (1, false) => format!("{causes} explains every difference"),
        (_, false) => format!("{causes} explain every difference"),
    }
}

/// What a reader must know to trust the causes.
pub(crate) fn caveats(comparison: &Comparison) -> Vec<String> {
    let (mut caveats, gaps) = (Vec::new(), &comparison.gaps);
    if comparison.is_inferred {
        caveats.push(
            "The causes are inferred from the text of diffoscope's report, not checked against the files.".into(),
        );
    }
    let lead = if comparison.is_inferred { "The stored report was cut short at" } else { "Not compared in full:" };
    caveats.extend(gaps.iter().take(GAPS_NAMED).map(|gap| format!("{lead} {}", short_place(&comparison.root, gap))));
    if gaps.len() > GAPS_NAMED {
        caveats.push(format!("{lead} {}, marked in the tree", counted(gaps.len() - GAPS_NAMED, "more place")));
    }
    caveats
}

/// A place on one line, without the layers of compression and packaging that lead to a package's files.
pub(crate) fn short_place(root: &Node, place: &[String]) -> String {
    let is_wrapping = |position: usize| {
        let (name, next) = (&place[position], place.get(position + 1));
        let holds_its_payload =
            next.is_some_and(|next| name.strip_prefix(next.as_str()).is_some_and(|e| e.starts_with('.')));
        holds_its_payload || (name == "data.tar" && next.is_some_and(|next| next.starts_with("./")))
    };
    let parts: Vec<_> = (0..place.len()).filter(|&at| !is_wrapping(at)).map(|at| shortened(&place[at], 80)).collect();
    if parts.is_empty() { root.names.new.rsplit('/').next().unwrap_or_default().into() } else { parts.join(" > ") }
}

/// The versions of a cause that is only a new release; otherwise empty. A stored report keeps them only in these words.
fn versions_in(summary: &str) -> Pair<&str> {
    let versions = || {
        let (old, rest) = summary.split_once(" changed only from ")?.1.split_once(" to ")?;
        Some(Pair::new(old, rest.split(';').next()?.trim_end_matches('.')))
    };
    versions().unwrap_or_default()
}

/// Finds the first lines of causes.
pub(crate) struct Excerpts<'c> {
    root: &'c Node,
    /// The children by name of each node that a place has led through.
    children: HashMap<*const Node, HashMap<&'c str, &'c Node>>,
}

impl<'c> Excerpts<'c> {
    pub(crate) fn new(root: &'c Node) -> Self {
        Self { root, children: HashMap::new() }
    }

    /// The last node that `place` names, and the row within it if it names one.
    fn find<'p>(&mut self, place: &'p [String]) -> (&'c Node, &'p str) {
        let mut node = self.root;
        for name in place {
            let index = || node.children.iter().rev().map(|child| (child.names.old.as_str(), child)).collect();
            match self.children.entry(node).or_insert_with(index).get(name.as_str()) {
                Some(child) => node = child,
                None => return (node, name),
            }
        }
        (node, "")
    }

    /// The first changed lines at a cause's first place.
    pub(crate) fn of(&mut self, cause: &Cause) -> Vec<String> {
        // A summary that gives the old and the new value needs no lines, and those at its place may be another cause's.
        let gives_values =
            cause.summary.starts_with("The ") && cause.summary.contains(" from ") && !cause.summary.contains('…');
        let Some(place) = cause.places.first().filter(|_| !gives_values) else { return Vec::new() };
        let (node, row) = self.find(place);
        let versions = versions_in(&cause.summary);
        let is_about = |line: &str| match line.split_at_checked(1) {
            Some(("-", line)) => line.contains(row) && line.contains(versions.old),
            Some(("+", line)) => line.contains(row) && line.contains(versions.new),
            _ => false,
        };
        let changed = || node.diff.lines().filter(|line| is_about(line));
        let first: Vec<_> = changed().take(EXCERPT_LINES + 1).collect();
        let mut lines: Vec<_> = first.iter().take(EXCERPT_LINES).copied().collect();
        if first.len() > EXCERPT_LINES {
            if lines.iter().all(|line| line.starts_with('-')) {
                let added: Vec<_> = changed().filter(|line| line.starts_with('+')).take(EXCERPT_LINES / 2).collect();
                lines.splice(EXCERPT_LINES - added.len().., added);
            }
            lines.push("...");
        }
        lines.into_iter().map(|line| shortened(line, EXCERPT_WIDTH)).collect()
    }
}
