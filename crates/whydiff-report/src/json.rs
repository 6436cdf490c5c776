//! The JSON report: diffoscope's version 1 tree, with the causes under one more root key.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use whydiff_compare::{Cause, Comparison, Node};

pub(crate) const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Report<'a> {
    #[serde(rename = "diffoscope-json-version")]
    pub(crate) version: u32,
    /// Absent from diffoscope's own reports.
    pub(crate) causes: Option<Vec<StoredCause<'a>>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) incomplete: bool,
    #[serde(flatten)]
    pub(crate) root: StoredNode<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredNode<'a> {
    pub(crate) source1: Cow<'a, str>,
    pub(crate) source2: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) comments: Cow<'a, [String]>,
    pub(crate) unified_diff: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) details: Vec<StoredNode<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredCause<'a> {
    pub(crate) kind: Cow<'a, str>,
    pub(crate) summary: Cow<'a, str>,
    pub(crate) hint: Option<Cow<'a, str>>,
    pub(crate) places: Cow<'a, [Vec<String>]>,
    pub(crate) follows: Vec<StoredConsequence<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredConsequence<'a> {
    pub(crate) what: Cow<'a, str>,
    pub(crate) count: usize,
}

/// Writes the report on one line.
pub fn write(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let report = Report {
        version: FORMAT_VERSION,
        causes: Some(comparison.causes.iter().map(stored_cause).collect()),
        incomplete: comparison.is_incomplete,
        root: stored_node(&comparison.root),
    };
    // The serialiser writes a few bytes at a time, which is slow through `dyn`.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &report)?;
    writeln!(out)?;
    out.flush()
}

fn stored_node(node: &Node) -> StoredNode<'_> {
    StoredNode {
        source1: node.names.old.as_str().into(),
        source2: node.names.new.as_str().into(),
        comments: node.comments.as_slice().into(),
        unified_diff: (!node.diff.is_empty()).then(|| node.diff.as_str().into()),
        details: node.children.iter().map(stored_node).collect(),
    }
}

fn stored_cause(cause: &Cause) -> StoredCause<'_> {
    let follows =
        cause.follows.iter().map(|found| StoredConsequence { what: found.what.as_str().into(), count: found.count });
    StoredCause {
        kind: cause.kind.name().into(),
        summary: cause.summary.as_str().into(),
        hint: cause.hint.as_deref().map(Cow::from),
        places: cause.places.as_slice().into(),
        follows: follows.collect(),
    }
}
