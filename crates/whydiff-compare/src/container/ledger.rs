//! Checking the checksums and sizes that one member states about others.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use whydiff_formats::checksums::Claim;
use whydiff_formats::text::printable;
use whydiff_formats::{Content, Describes, MemberType, View};

use super::Entry;
use crate::engine::Context;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, Side, hints, text};

/// The files that changed, for the lists of checksums beside them to be checked against.
pub(crate) struct Ledger {
    pub(super) scope: Describes,
    files: Mutex<Pair<HashMap<Bytes, Changed>>>,
}

#[derive(Clone)]
struct Changed {
    content: Content,
    /// Whether the other side has no file of this name.
    is_one_sided: bool,
    /// How many values that were stated about it are right.
    confirmed: usize,
}

fn plain_path(name: &Bytes) -> Bytes {
    name.slice(if name.starts_with(b"./") { 2 } else { 0 }..)
}

impl Ledger {
    pub(super) fn new(scope: Describes) -> Self {
        Self { scope, files: Mutex::default() }
    }

    fn files(&self) -> MutexGuard<'_, Pair<HashMap<Bytes, Changed>>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.files().any(|files| !files.is_empty())
    }

    /// Records the entries that were renamed, or whose contents are said to differ.
    pub(super) fn record<'m>(&self, entries: impl Iterator<Item = (&'m Entry<'m>, bool)>) {
        let mut files = self.files();
        let mut links = Vec::new();
        for (entry, differs) in entries {
            let is_one_sided = !entry.map(|member| member.map(|member| &member.name)).is_same();
            for (side, member) in Side::BOTH.into_iter().filter_map(|side| Some((side, entry[side]?))) {
                if let MemberType::HardLink(target) = &member.kind {
                    links.push((side, plain_path(&member.name), plain_path(target), is_one_sided));
                } else if (differs || is_one_sided) && member.content.size().is_some() {
                    let changed = Changed { content: member.content.clone(), is_one_sided, confirmed: 0 };
                    files[side].insert(plain_path(&member.name), changed);
                }
            }
        }
        for (side, name, target, is_one_sided) in links {
            if let Some(changed) = files[side].get(&target).cloned() {
                files[side].insert(name, Changed { is_one_sided, ..changed });
            }
        }
    }

    /// Compares two lists with the values left out that are right about a changed file.
    pub(super) fn compare_claims(&self, context: Context<'_>, views: Pair<&View>) -> Node {
        let checked = Pair::new(Side::Old, Side::New).par_map(|side| self.check(context, side, views[side]));
        let all = checked.old.iter().chain(&checked.new);
        let misstated: HashSet<_> =
            all.filter(|checked| !checked.is_right).map(|checked| &checked.claim.path).collect();
        let is_confirmed = |path: &Bytes| !misstated.contains(path);
        let masked = Pair::from_fn(|side| {
            mask(&views[side].text, checked[side].iter().filter(|checked| is_confirmed(&checked.claim.path)))
        });
        let mut node = text::compare(masked.as_ref().map(Vec::as_slice), None);
        let mut files = self.files();
        let mut confirmed = 0;
        for side in Side::BOTH {
            for Checked { claim, is_right, is_one_sided } in &checked[side] {
                if !is_right {
                    let (which, path) = (side.ordinal(), printable(&claim.path));
                    node.comments.push(format!("In the {which}, what is stated about {path} is wrong"));
                    let evidence = Evidence::plain(Kind::Content, format!("what is stated about {path} is wrong"));
                    node.blame(evidence.in_group(Group::of(&claim.path)).with_hint(hints::STALE_CHECKSUM));
                } else if is_confirmed(&claim.path) && (side == Side::Old || *is_one_sided) {
                    confirmed += 1;
                    files[side].entry(claim.path.clone()).and_modify(|changed| changed.confirmed += 1);
                }
            }
        }
        if confirmed > 0 && views.old.text != views.new.text {
            node.comments.push(format!(
                "{} recomputed from the changed files, and right",
                crate::words::counted(confirmed, "value")
            ));
            node.findings.push(Finding::Accounted);
        }
        if context.options.full {
            node.diff = text::compare(views.map(|view| &view.text[..]), Some(Kind::Content)).diff;
        }
        node
    }

    fn check<'v>(&self, context: Context<'_>, side: Side, view: &'v View) -> Vec<Checked<'v>> {
        let claims: Vec<_> = {
            let files = self.files();
            view.claims
                .iter()
                .filter_map(|claim| Some((claim, files[side].get(&plain_path(&claim.path))?.clone())))
                .collect()
        };
        let check = |(claim, changed): (&'v Claim, Changed)| {
            let stated = &view.text[claim.span.clone()];
            let is_right =
                changed.content.load(context.budget).is_ok_and(|bytes| claim.measure.of(&bytes).as_bytes() == stated);
            Checked { claim, is_right, is_one_sided: changed.is_one_sided }
        };
        claims.into_par_iter().with_max_len(1).map(check).collect()
    }

    /// Counts each confirmed value as a consequence at the file that it is about.
    pub(super) fn credit(self, container: &mut Node) {
        let files = self.files.into_inner().unwrap_or_else(PoisonError::into_inner);
        let all = files.new.into_iter().chain(files.old).filter(|(_, changed)| changed.confirmed > 0);
        credit_below(container, &mut all.map(|(path, changed)| (printable(&path).into(), changed.confirmed)).collect());
    }
}

fn credit_below(node: &mut Node, counts: &mut HashMap<String, usize>) {
    for child in node.children.iter_mut().filter(|child| child.is_file) {
        match counts.remove(child.names.old.trim_start_matches("./")) {
            Some(count) => child.follows("listed checksums and sizes", count),
            None => credit_below(child, counts),
        }
    }
}

struct Checked<'v> {
    claim: &'v Claim,
    is_right: bool,
    is_one_sided: bool,
}

/// `text` with each confirmed value replaced by a mark, and without the lines of files that only this side has.
fn mask<'v>(text: &[u8], confirmed: impl Iterator<Item = &'v Checked<'v>>) -> Vec<u8> {
    let (mut masked, mut copied) = (Vec::with_capacity(text.len()), 0);
    for Checked { claim, is_one_sided, .. } in confirmed {
        let span = &claim.span;
        if span.start < copied {
            continue;
        }
        if *is_one_sided {
            masked.extend_from_slice(
                &text[copied..text[..span.start].rfind_byte(b'\n').map_or(0, |end| end + 1).max(copied)],
            );
            copied = text[span.end..].find_byte(b'\n').map_or(text.len(), |end| span.end + end + 1);
        } else {
            masked.extend_from_slice(&text[copied..span.start]);
            masked.extend_from_slice(b"(right)");
            copied = span.end;
        }
    }
    masked.extend_from_slice(&text[copied..]);
    masked
}
