//! Comparing the listings of two files: bytecode, and the code and data of PE and Mach-O files.
//!
//! Lines align by their words, without the addresses in them. That gives a map from old addresses to new ones, and an
//! address follows only if it is where the map sends it. `pairing` and `alignment` may guess; `judge` does not.

mod alignment;
mod judge;
mod pairing;
mod space;

use rayon::prelude::*;
use whydiff_formats::listing::Unit;
use whydiff_formats::text::printable;
use whydiff_formats::{View, ViewRole};

use self::alignment::Alignment;
use self::judge::Verdict;
use self::space::{Listing, Space};
use crate::align::{self, Matching};
use crate::engine::Context;
use crate::finding::fingerprint;
use crate::recognise::Explanation;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, Side, unified};

/// Fewer are not worth a second thread.
const MANY_VIEWS: usize = 256;

/// The listings of two files, with every view of either paired.
pub(super) struct Listings<'v> {
    spaces: Pair<Space<'v>>,
    pub(super) matching: Matching,
}

/// What differs between two listings.
struct Change {
    node: Node,
    /// The causes that are not recorded noise. Their kinds and groups are still open.
    real: Vec<Evidence>,
    kind: Option<Kind>,
    fingerprint: u64,
}

pub(super) fn is_listing(view: &View) -> bool {
    matches!(view.role, ViewRole::Listing(_))
}

impl<'v> Listings<'v> {
    pub(super) fn new(context: Context<'_>, views: Pair<&'v [View]>) -> Self {
        let space = |views| Space::new(views, &context.options.exclusions);
        let spaces = if views.old.len() < MANY_VIEWS { views.map(space) } else { views.par_map(space) };
        let matching = pairing::pair(views, spaces.as_ref());
        Self { spaces, matching }
    }

    /// Adds a child to `file` for each listing that changed. All of one kind are one cause.
    pub(super) fn compare(&self, context: Context<'_>, file: &mut Node) {
        let listings = |at: Pair<Option<usize>>| Pair::from_fn(|side| self.spaces[side].listing(at[side]?));
        let pairs: Vec<_> =
            self.matching.merged().into_iter().map(listings).filter(|p| p.any(Option::is_some)).collect();
        if pairs.is_empty() {
            return;
        }
        let alignment = Alignment::new(self.spaces.as_ref(), &self.matching);
        let compare = |pair: &Pair<Option<&Listing<'_>>>| {
            let verdict = judge::judge(&alignment, *pair);
            let change = describe(*pair, &verdict, context.options.full);
            (verdict.moved, verdict.padded, change)
        };
        let compared: Vec<_> = pairs.par_iter().with_min_len(64).map(compare).collect();
        file.follows("references to what moved", compared.iter().map(|found| found.0).sum());
        file.follows("alignment padding", compared.iter().map(|found| found.1).sum());

        let real = || compared.iter().map(|found| &found.2).filter(|change| !change.real.is_empty());
        let usual = if real().any(|change| change.kind == Some(Kind::Code)) { Kind::Code } else { Kind::Content };
        let groups = [Kind::Code, Kind::Content].map(|kind| {
            let of_kind = real().filter(|change| change.kind.unwrap_or(usual) == kind);
            Group::of(of_kind.map(|change| change.fingerprint).collect::<Vec<_>>())
        });
        let mut changes: Vec<_> = compared.into_iter().map(|found| found.2).collect();
        // A cause leads with its first place, which should be code.
        changes.sort_by_key(|change| change.kind != Some(Kind::Code));
        for Change { mut node, real, kind, .. } in changes {
            let kind = kind.unwrap_or(usual);
            let group = groups[usize::from(kind != Kind::Code)];
            real.into_iter().for_each(|evidence| node.blame(Evidence { kind, group, ..evidence }));
            file.adopt(node);
        }
    }
}

fn describe(pair: Pair<Option<&Listing<'_>>>, verdict: &Verdict, is_unfolded: bool) -> Change {
    let mut change = Change { node: Node::default(), real: Vec::new(), kind: None, fingerprint: 0 };
    if verdict.is_masked {
        change.node.findings.push(Finding::Accounted);
    }
    let shown = if is_unfolded { &verdict.unfolded } else { &verdict.hunks };
    let Some(known) = pair.old.or(pair.new).filter(|_| !shown.is_empty()) else { return change };
    change.kind = known.view.kind;
    change.node.names = pair.map(|listing| printable(listing.unwrap_or(known).view.name.as_bytes()).into());
    if pair.old.is_none() && known.layout.unit == Unit::Unnamed {
        change.node.names = change.node.names.map(|name| format!("new {name}"));
    }
    let words = pair.map(|listing| listing.map_or(&[][..], |listing| &listing.words[..]));
    let mut write =
        |side: Side, line: usize, out: &mut String| out.extend(pair[side].map(|of| printable(of.text(line))));
    change.node.diff = unified::render(shown, words.map(<[_]>::len), unified::CONTEXT, &mut write);
    let changed: Vec<_> = verdict.hunks.iter().map(|hunk| align::slices(words, hunk)).collect();
    change.fingerprint = fingerprint(((known.layout.unit != Unit::Unnamed).then_some(&known.view.name), &changed));

    let mut left =
        Pair::from_fn(|side| changed.iter().map(|lines| lines[side].len()).sum::<usize>() - verdict.displaced);
    for step in &verdict.restrung {
        let explanation = Explanation::of_strings(words.zip(*step).map(|(words, line)| &words[line][..]));
        left = left.map(|count| count - usize::from(explanation.is_complete()));
        explanation.noise.into_iter().for_each(|evidence| change.node.blame(evidence));
    }
    let Pair { old, new } = left;
    let fate = match pair {
        Pair { old: None, .. } => "added",
        Pair { new: None, .. } => "removed",
        _ => "changed",
    };
    let counted = |count, noun, fate| Evidence::counted(Kind::Content, count, noun, fate);
    match known.layout.unit {
        _ if old + new + verdict.displaced == 0 => {}
        Unit::Lines(noun) if old + new == 0 && verdict.are_strings_displaced => {
            change.node.blame(Evidence::reordered(verdict.displaced, noun));
        }
        Unit::Lines(noun) => {
            let (added, removed) = (new.saturating_sub(old), old.saturating_sub(new));
            let counts =
                [(old.min(new), "changed"), (added, "added"), (removed, "removed"), (verdict.displaced, "moved")];
            change
                .real
                .extend(counts.into_iter().filter(|found| found.0 > 0).map(|(count, fate)| counted(count, noun, fate)));
        }
        Unit::Named(noun) => change.real.push(counted(1, noun, fate)),
        Unit::Unnamed => change.real.push(counted(1, "function", fate)),
    }
    change
}
