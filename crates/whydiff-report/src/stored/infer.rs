//! Inferring causes from the text of diffoscope's report.

use std::collections::HashSet;

use whydiff_compare::words::counted;
use whydiff_compare::{Cause, Comparison, Evidence, Finding, Group, Kind, Node};

use super::diff::{Diff, Role};
use super::elf::View;
use super::{dump, elf, listing};

pub(super) struct Inference {
    is_full: bool,
    groups: u64,
}

/// What a node's siblings show.
struct Around {
    differing: HashSet<String>,
    /// Whether it is within a package whose files differ.
    has_changed_payload: bool,
}

pub(super) fn explain(mut root: Node, is_full: bool) -> Comparison {
    Inference { is_full, groups: 0 }
        .visit(&mut root, &Around { differing: HashSet::new(), has_changed_payload: false });
    let mut comparison = Comparison::explain(root);
    lead_with_growth(&mut comparison.causes);
    Comparison { is_inferred: true, ..comparison }
}

/// Text cannot say what in a grown section changed, so the strings of its file are the best evidence and come next.
fn lead_with_growth(causes: &mut [Cause]) {
    let moved = |cause: &Cause| {
        cause.follows.iter().filter(|found| found.what.starts_with("addresses")).map(|found| found.count).sum::<usize>()
    };
    let Some(leader) = causes.iter().filter(|cause| moved(cause) > 0).max_by_key(|cause| moved(cause)).cloned() else {
        return;
    };
    let Some((_, file)) =
        leader.places.first().and_then(|place| place.split_last()).filter(|_| leader.kind != Kind::Code)
    else {
        return;
    };
    let is_in_strings = |place: &Vec<String>| {
        place.split_last().is_some_and(|(view, of)| of == file && View::of(view) == Some(View::Strings))
    };
    causes.sort_by_cached_key(|cause| (*cause != leader, !cause.places.iter().any(is_in_strings)));
}

fn is_view(name: &str) -> bool {
    name.contains("{}")
        || ["file list", "filetype from file(1)", "Files"].contains(&name)
        || name.starts_with("Checksums-")
}

fn says_stopped(comment: &str) -> bool {
    comment.starts_with("Timeout exceeded") || comment.starts_with("Reached max container depth")
}

impl Inference {
    pub(super) fn new_group(&mut self) -> Group {
        self.groups += 1;
        Group::of(("inferred", self.groups))
    }

    fn visit(&mut self, node: &mut Node, around: &Around) {
        node.is_file = !is_view(&node.names.old);
        let has_findings = |node: &Node| node.has_finding(&|_| true);
        // In folders diffoscope names a member by its whole path, and lists it by the last part.
        let names = node.children.iter().map(|child| child.names.old.as_str());
        let differing: HashSet<_> =
            names.flat_map(|name| [name, name.rsplit('/').next().unwrap_or(name)]).map(String::from).collect();
        let has_changed_payload =
            around.has_changed_payload || differing.iter().any(|name| name.starts_with("data.tar"));
        let within = Around { differing, has_changed_payload };

        self.explain_diff(node, around);
        elf::explain(self, node);
        let is_stat = |child: &Node| child.names.old == "stat {}";
        for child in node.children.iter_mut().filter(|child| View::of(&child.names.old).is_none() && !is_stat(child)) {
            self.visit(child, &within);
        }
        let is_content_explained = node.is_explained();
        for child in node.children.iter_mut().filter(|child| is_stat(child)) {
            let text = std::mem::take(&mut child.diff);
            let mut diff = Diff::parse(&text);
            listing::stat(&mut diff, is_content_explained, child);
            diff.explain(None, "line").into_iter().for_each(|evidence| child.blame(evidence));
            self.finish(child, &text, &diff, |_| false);
        }

        if node.comments.iter().any(|comment| says_stopped(comment)) {
            node.findings.push(Finding::Incomplete);
        }
        let is_cut_short = node.has_finding(&|finding| matches!(finding, Finding::Incomplete));
        if node.names.old.ends_with("md5sums") && around.has_changed_payload && !has_findings(node) {
            node.follows("list of checksums", 1);
            node.findings.push(Finding::Accounted);
        } else if node.is_file && !node.is_explained() && !is_cut_short && !node.is_empty() {
            node.blame(Evidence::plain(Kind::Content, "the files differ, and the stored report does not show how"));
        }
    }

    fn explain_diff(&self, node: &mut Node, around: &Around) {
        let text = std::mem::take(&mut node.diff);
        let mut diff = Diff::parse(&text);
        let name = node.names.old.clone();
        let found = match name.as_str() {
            _ if name == "file list" || name.starts_with("zipinfo ") && !name.contains(" -v") => {
                listing::members(&mut diff, &around.differing, node);
                Vec::new()
            }
            "filetype from file(1)" => listing::file_type(&diff),
            _ if dump::is_dump(&diff) => dump::explain(&diff),
            _ if name.starts_with("zipdetails ") => listing::zip_details(&mut diff, node),
            _ => {
                if name == "Files" || name.starts_with("Checksums-") {
                    listing::checksums(&mut diff, &around.differing, node);
                }
                diff.explain(None, "line")
            }
        };
        found.into_iter().for_each(|evidence| node.blame(evidence));
        if diff.lines.iter().any(|line| matches!(line.role, Role::Folded(_))) {
            self.finish(node, &text, &diff, |_| false);
        } else {
            note_cut(node, &diff);
            node.diff = text;
        }
    }

    /// Gives `node` what is left of its diff, and says how much is not.
    pub(super) fn finish(&self, node: &mut Node, text: &str, diff: &Diff<'_>, is_heading: impl Fn(&str) -> bool) {
        note_cut(node, diff);
        let folded = diff.lines.iter().filter(|line| matches!(line.role, Role::Folded(_))).count();
        node.diff = if self.is_full { text.into() } else { diff.render(is_heading) };
        if folded > 0 && !self.is_full && node.comments.iter().all(|comment| !comment.starts_with("The ")) {
            node.comments.push(format!("{} folded", counted(folded, "changed line")));
        }
    }
}

fn note_cut(node: &mut Node, diff: &Diff<'_>) {
    if diff.is_cut_short() {
        node.comments.push("diffoscope cut this diff short".into());
        node.findings.push(Finding::Incomplete);
    }
}
