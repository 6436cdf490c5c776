//! The JSON report: diffoscope's version 1 tree, with the causes under one more root key.

use std::io::{self, Write};

use serde::Serialize;
use whydiff_compare::{Cause, Comparison, Node};

pub(crate) const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    #[serde(rename = "diffoscope-json-version")]
    version: u32,
    causes: Vec<StoredCause<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    incomplete: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    gaps: &'a [Vec<String>],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inferred: bool,
    #[serde(flatten)]
    root: StoredNode<'a>,
}

#[derive(Serialize)]
struct StoredNode<'a> {
    source1: &'a str,
    source2: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    comments: &'a [String],
    unified_diff: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<StoredNode<'a>>,
}

#[derive(Serialize)]
struct StoredCause<'a> {
    kind: &'a str,
    summary: &'a str,
    hint: Option<&'a str>,
    places: &'a [Vec<String>],
    follows: Vec<StoredConsequence<'a>>,
}

#[derive(Serialize)]
struct StoredConsequence<'a> {
    what: &'a str,
    count: usize,
}

/// Writes the report on one line.
pub fn write(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let report = Report {
        version: FORMAT_VERSION,
        causes: comparison.causes.iter().map(stored_cause).collect(),
        incomplete: comparison.is_incomplete,
        gaps: &comparison.gaps,
        inferred: comparison.is_inferred,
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
        source1: &node.names.old,
        source2: &node.names.new,
        comments: &node.comments,
        unified_diff: (!node.diff.is_empty()).then_some(&node.diff),
        details: node.children.iter().map(stored_node).collect(),
    }
}

fn stored_cause(cause: &Cause) -> StoredCause<'_> {
    let follows = cause.follows.iter().map(|found| StoredConsequence { what: &found.what, count: found.count });
    StoredCause {
        kind: cause.kind.name(),
        summary: &cause.summary,
        hint: cause.hint.as_deref(),
        places: &cause.places,
        follows: follows.collect(),
    }
}
