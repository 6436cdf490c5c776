//! The tree of differences.

use crate::{Attachment, Consequence, Evidence, Finding, Pair};

/// Two things that differ. All its text is safe to print: controls from the inputs are escaped.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// What they are called.
    pub names: Pair<String>,
    /// Remarks, one line each.
    pub comments: Vec<String>,
    /// Their differences as unified hunks, or nothing.
    pub diff: String,
    /// Their parts that differ.
    pub children: Vec<Node>,
    /// What the comparer concluded here.
    pub findings: Vec<Finding>,
    /// Whether they are whole files or members, and not views or parts of one.
    pub is_file: bool,
    /// What a report may draw of them.
    pub attachment: Option<Box<Attachment>>,
}

impl Node {
    /// A view or part that has the same name on both sides.
    pub fn named(name: impl Into<String>) -> Self {
        Self { names: Pair::both(name.into()), ..Self::default() }
    }

    /// Records evidence of a cause.
    pub fn blame(&mut self, evidence: Evidence) {
        self.findings.push(Finding::Cause(evidence));
    }

    /// Records `count` checked consequences.
    pub fn follows(&mut self, what: impl Into<String>, count: usize) {
        if count > 0 {
            self.findings.push(Finding::Follows(Consequence { what: what.into(), count }));
        }
    }

    /// Adds `child` unless it has nothing to say.
    pub fn adopt(&mut self, child: Self) {
        if !child.is_empty() {
            self.children.push(child);
        }
    }

    /// Takes over what `other` says, under this node's names.
    pub fn absorb(&mut self, other: Self) {
        self.comments.extend(other.comments);
        self.diff += &other.diff;
        self.children.extend(other.children);
        self.findings.extend(other.findings);
        self.attachment = self.attachment.take().or(other.attachment);
    }

    /// Whether it has nothing to say.
    pub fn is_empty(&self) -> bool {
        self.comments.is_empty() && self.diff.is_empty() && self.children.is_empty() && self.findings.is_empty()
    }

    /// Whether `test` holds for a finding here or below.
    pub fn has_finding(&self, test: &impl Fn(&Finding) -> bool) -> bool {
        self.findings.iter().any(test) || self.children.iter().any(|child| child.has_finding(test))
    }

    /// Whether something here or below accounts for the two sides being different.
    pub fn is_explained(&self) -> bool {
        self.has_finding(&|finding| matches!(finding, Finding::Cause(_) | Finding::Accounted))
    }
}
