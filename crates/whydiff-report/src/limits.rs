//! Limits on a report's size. They cut details, and never causes.

use whydiff_compare::Node;
use whydiff_compare::words::counted;

/// What a report says where its size limit ends it.
pub(crate) const SIZE_REACHED: &str =
    "The report's size limit cut the remaining details. The causes above are complete.";

/// How much detail a report may hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The bytes of the whole report, unless the causes alone take more.
    pub bytes: Option<usize>,
    /// The lines of one diff.
    pub diff_lines: Option<usize>,
}

/// The first `most` lines of `diff`, and the rest.
pub(crate) fn split_diff(diff: &str, most: Option<usize>) -> (&str, &str) {
    let end = |most: usize| match most.checked_sub(1) {
        Some(last) => memchr::memchr_iter(b'\n', diff.as_bytes()).nth(last).map(|end| end + 1),
        None => Some(0),
    };
    diff.split_at(most.and_then(end).unwrap_or(diff.len()))
}

/// What a report says of the `rest` of a diff that it leaves out.
pub(crate) fn lines_cut(rest: &str) -> String {
    format!("{} cut by a limit", counted(memchr::memchr_iter(b'\n', rest.as_bytes()).count(), "more line"))
}

/// Keeps only the first `most` lines of each diff, for every report.
pub fn cut_diffs(node: &mut Node, most: usize) {
    let (kept, rest) = split_diff(&node.diff, Some(most));
    if !rest.is_empty() {
        node.comments.push(lines_cut(rest));
        node.diff.truncate(kept.len());
    }
    node.children.iter_mut().for_each(|child| cut_diffs(child, most));
}
