//! Limits on a report's size. They cut details, and never causes.

use std::borrow::Cow;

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

/// At most `most` lines of `diff`, and how many that leaves out. A replacement that is cut keeps some of both sides.
pub(crate) fn cut(diff: &str, most: Option<usize>) -> (Cow<'_, str>, usize) {
    let Some(most) = most.filter(|&most| count_lines(diff) > most) else { return (diff.into(), 0) };
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let run = |lines: &mut dyn Iterator<Item = &&str>, mark| lines.take_while(|line| line.starts_with(mark)).count();
    let added_before = run(&mut lines[..most].iter().rev(), '+');
    let start = most - added_before - run(&mut lines[..most - added_before].iter().rev(), '-');
    let removed = run(&mut lines[start..].iter(), '-');
    let room = most - start;
    let added = run(&mut lines[start + removed..].iter(), '+').min((room / 2).max(room.saturating_sub(removed)));
    ([&lines[..most - added], &lines[start + removed..][..added]].concat().concat().into(), lines.len() - most)
}

pub(crate) fn count_lines(diff: &str) -> usize {
    memchr::memchr_iter(b'\n', diff.as_bytes()).count()
}

/// What a report says of the lines of a diff that it leaves out.
pub(crate) fn lines_cut(count: usize) -> String {
    format!("{} cut by a limit", counted(count, "more line"))
}

/// Keeps only `most` lines of each diff, for every report.
pub fn cut_diffs(node: &mut Node, most: usize) {
    if let (Cow::Owned(kept), rest) = cut(&node.diff, Some(most)) {
        node.comments.push(lines_cut(rest));
        node.diff = kept;
    }
    node.children.iter_mut().for_each(|child| cut_diffs(child, most));
}
