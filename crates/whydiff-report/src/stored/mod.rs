//! Reading stored JSON reports: ours as they were written, and diffoscope's with inferred causes.

mod code;
mod diff;
mod dump;
mod elf;
mod infer;
mod listing;
mod shifts;

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};
use whydiff_compare::{Cause, Comparison, Consequence, Kind, Node, Pair};
use whydiff_formats::text::{Text, printable};

use crate::json::FORMAT_VERSION;

/// Two levels of JSON for each folder of the longest path that Linux takes, and room for archives below them.
const DEEPEST_NESTING: usize = 5000;

/// Why a stored report cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is empty, or something else.
    #[error("it is not a JSON report; write one with --json")]
    NotJson,
    /// It is damaged, or other JSON.
    #[error("it is not a whole JSON report: {0}")]
    Json(#[from] serde_json::Error),
    /// It is nested past the limit.
    #[error("it is nested more than {DEEPEST_NESTING} levels deep")]
    TooDeep,
    /// It does not say its version.
    #[error("it is JSON, but not a report: it has no \"diffoscope-json-version\"")]
    NoVersion,
    /// It is of a later version.
    #[error("it is a report of version {0}, and this whydiff reads version {FORMAT_VERSION}; upgrade whydiff")]
    Version(u32),
    /// It names a kind of cause that this release lacks.
    #[error(transparent)]
    Kind(#[from] whydiff_compare::Error),
}

/// Reads a report. With `full`, the diffs of diffoscope's are kept whole.
///
/// The deepest report needs some megabytes of stack.
///
/// # Errors
///
/// If it is not a report of a known version.
pub fn read(bytes: &[u8], full: bool) -> Result<Comparison, Error> {
    let text = Text::new(bytes).filter(|text| text.utf8.trim_ascii_start().starts_with(b"{")).ok_or(Error::NotJson)?;
    check_nesting(&text.utf8)?;
    let mut json = serde_json::Deserializer::from_slice(&text.utf8);
    json.disable_recursion_limit();
    let mut report = Entry::deserialize(&mut json)?;
    json.end()?;
    match report.version.ok_or(Error::NoVersion)? {
        FORMAT_VERSION => {}
        other => return Err(Error::Version(other)),
    }
    let Some(causes) = report.causes.take() else { return Ok(infer::explain(report.into_node(), full)) };
    Ok(Comparison {
        causes: causes.into_iter().map(StoredCause::into_cause).collect::<Result<_, _>>()?,
        is_incomplete: report.incomplete,
        gaps: places(std::mem::take(&mut report.gaps)),
        is_inferred: report.inferred,
        root: report.into_node(),
    })
}

fn check_nesting(json: &[u8]) -> Result<(), Error> {
    let (mut depth, mut position) = (0_usize, 0);
    while let Some(&byte) = json.get(position) {
        position += 1;
        match byte {
            b'{' | b'[' if depth == DEEPEST_NESTING => return Err(Error::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => {
                let string = &json[position..];
                let is_end =
                    |&at: &usize| string[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
                position += memchr::memchr_iter(b'"', string).find(is_end).map_or(string.len(), |end| end + 1);
            }
            _ => {}
        }
    }
    Ok(())
}

/// A node; the root has the first five keys too.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "diffoscope-json-version")]
    version: Option<u32>,
    causes: Option<Vec<StoredCause>>,
    #[serde(default)]
    incomplete: bool,
    #[serde(default)]
    gaps: Vec<Vec<Untrusted>>,
    #[serde(default)]
    inferred: bool,
    source1: Untrusted,
    source2: Untrusted,
    #[serde(default)]
    comments: Vec<Untrusted>,
    unified_diff: Option<Untrusted>,
    #[serde(default)]
    details: Vec<Entry>,
}

#[derive(Deserialize)]
struct StoredCause {
    kind: Untrusted,
    summary: Untrusted,
    hint: Option<Untrusted>,
    places: Vec<Vec<Untrusted>>,
    follows: Vec<StoredConsequence>,
}

#[derive(Deserialize)]
struct StoredConsequence {
    what: Untrusted,
    count: usize,
}

impl Entry {
    fn into_node(self) -> Node {
        Node {
            names: Pair::new(self.source1.line(), self.source2.line()),
            comments: self.comments.iter().flat_map(Untrusted::lines).map(String::from).collect(),
            diff: self.unified_diff.map(Untrusted::text).unwrap_or_default(),
            children: self.details.into_iter().map(Self::into_node).collect(),
            ..Node::default()
        }
    }
}

impl StoredCause {
    fn into_cause(self) -> Result<Cause, Error> {
        let consequence = |stored: &StoredConsequence| Consequence { what: stored.what.line(), count: stored.count };
        Ok(Cause {
            kind: self.kind.line().parse::<Kind>()?,
            summary: self.summary.line(),
            hint: self.hint.as_ref().map(Untrusted::line),
            places: places(self.places),
            follows: self.follows.iter().map(consequence).collect(),
        })
    }
}

fn places(stored: Vec<Vec<Untrusted>>) -> Vec<Vec<String>> {
    stored.iter().map(|place| place.iter().map(Untrusted::line).collect()).collect()
}

/// A string that can only be had escaped. It is bytes, as Python writes names that are not UTF-8 as lone surrogates.
struct Untrusted(Vec<u8>);

impl Untrusted {
    fn line(&self) -> String {
        printable(&self.0).into()
    }

    /// Whole lines, each with its end.
    fn text(self) -> String {
        let is_plain = |&byte: &u8| (b' '..=b'~').contains(&byte) | (byte == b'\t') | (byte == b'\n');
        if self.0.ends_with(b"\n") && self.0.iter().fold(true, |all, byte| all & is_plain(byte)) {
            return String::from_utf8(self.0).unwrap_or_default();
        }
        self.lines().fold(String::with_capacity(self.0.len()), |all, line| all + &line + "\n")
    }

    fn lines(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.0.split_inclusive(|&byte| byte == b'\n').map(|line| printable(line.strip_suffix(b"\n").unwrap_or(line)))
    }
}

impl<'de> Deserialize<'de> for Untrusted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AsBytes;
        impl Visitor<'_> for AsBytes {
            type Value = Untrusted;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Untrusted, E> {
                Ok(Untrusted(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(AsBytes)
    }
}
