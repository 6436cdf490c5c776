//! Comparing text.

use std::borrow::Cow;

use bstr::ByteSlice;
use rayon::prelude::*;
use whydiff_formats::text::{Encoding, Text, printable};

use crate::align::{self, Hunk, slices};
use crate::finding::fingerprint;
use crate::recognise::Explanation;
use crate::words::counted;
use crate::{Evidence, Finding, Group, Kind, Node, Options, Pair, Side, unified, version};

/// Fewer lines than this are not worth a second thread.
const MANY: usize = 1 << 14;

/// Compares two text files. A change of encoding or of line ends is named once, and not shown on every line.
pub(crate) fn compare_files(options: &Options, texts: Pair<&Text<'_>>) -> Node {
    let mut node = Node::default();
    let encodings = texts.map(|text| text.encoding);
    // ASCII is a part of the others, so text that gains an accent has not changed its encoding.
    let extends_ascii =
        |&encoding: &Encoding| matches!(encoding, Encoding::Ascii | Encoding::Utf8 | Encoding::EightBit);
    if !(encodings.is_same() || encodings.any(|&encoding| encoding == Encoding::Ascii) && encodings.all(extends_ascii))
    {
        name_change(&mut node, "encoding", encodings.map(Encoding::name));
    }
    let mut contents = texts.map(|text| Cow::Borrowed(&text.utf8[..]));
    if let Some(ends) = contents.as_ref().map(|text| LineEnd::of(text)).transpose() {
        if !ends.is_same() {
            name_change(&mut node, "line end", ends.map(LineEnd::name));
        }
        contents = contents.zip(ends).map(|(text, end)| end.to_line_feeds(text));
    }
    let masked = contents.as_ref().map(|text| options.exclusions.masked(text));
    if options.exclusions.has_masks() && masked.is_same() && !contents.is_same() {
        node.findings.push(Finding::Accounted);
    }
    node.absorb(compare_showing(masked.as_ref().map(|text| &text[..]), None, options.context_lines));
    node
}

/// Text has no wrong form. But one that is the other's start, up to the middle of a line, was most likely cut.
pub(crate) fn note_cut(files: Pair<&[u8]>) -> Option<String> {
    let side = if files.old.len() < files.new.len() { Side::Old } else { Side::New };
    let (short, long) = (files[side], files[side.other()]);
    let (last, next) = (short.last()?, long.get(short.len())?);
    let is_within_line = ![last, next].iter().any(|byte| matches!(byte, b'\n' | b'\r'));
    // A file of one short value may well grow at its end.
    let is_one_value = || short.len() < 80 && !short.contains(&b'\n');
    (is_within_line && !is_one_value() && long.starts_with(short) && Text::new(long).is_some()).then(|| {
        let (which, length) = (side.ordinal(), counted(short.len(), "byte"));
        format!("The {which} breaks off within a line, after {length} that are the same in both")
    })
}

fn name_change(node: &mut Node, subject: &'static str, names: Pair<&'static str>) {
    node.comments.push(format!("The {subject} changed from {} to {}", names.old, names.new));
    node.blame(Evidence::changed(Kind::Content, subject, names.map(String::from)).in_group(Group::of(names)));
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Lf,
    CrLf,
    Cr,
}

impl LineEnd {
    /// The one way in which the lines of `text` end, if there is one.
    fn of(text: &[u8]) -> Option<Self> {
        let count = |byte| memchr::memchr_iter(byte, text).count();
        match (count(b'\r'), count(b'\n')) {
            (0, 0) => None,
            (0, _) => Some(Self::Lf),
            (_, 0) => Some(Self::Cr),
            (returns, feeds) => (returns == feeds && text.find_iter("\r\n").count() == feeds).then_some(Self::CrLf),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Lf => "LF",
            Self::CrLf => "CRLF",
            Self::Cr => "CR",
        }
    }

    fn to_line_feeds(self, text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
        match self {
            Self::Lf => text,
            Self::CrLf => text.replace("\r\n", "\n").into(),
            Self::Cr => text.replace("\r", "\n").into(),
        }
    }
}

/// Compares two texts line by line. Any change is of the `known` kind, if one is given.
pub(crate) fn compare(texts: Pair<&[u8]>, known: Option<Kind>) -> Node {
    compare_showing(texts, known, unified::CONTEXT)
}

/// Like [`compare`], for texts in which a line means something else in another place.
pub(crate) fn compare_fixed(texts: Pair<&[u8]>, known: Option<Kind>) -> Node {
    compare_with(texts, unified::CONTEXT, |lines, hunks| explain_edits(lines, hunks, known, "line"))
}

fn compare_showing(texts: Pair<&[u8]>, known: Option<Kind>, context: usize) -> Node {
    compare_with(texts, context, |lines, hunks| explain(lines, hunks, known, "line"))
}

fn compare_with(
    texts: Pair<&[u8]>,
    context: usize,
    explain: impl Fn(Pair<&[&[u8]]>, &[Hunk]) -> Vec<Evidence>,
) -> Node {
    let lines = on_both(texts, texts.old.len() / 32, split_lines);
    let lines = lines.as_ref().map(Vec::as_slice);
    let hunks = align::diff(lines);
    let mut write = |side: Side, line: usize, out: &mut String| match lines[side][line].strip_suffix(b"\n") {
        Some(line) => out.push_str(&printable(line)),
        None => out.extend([&printable(lines[side][line]), "\n\\ No newline at end of file"]),
    };
    let diff = unified::render(&hunks, lines.map(<[_]>::len), context, &mut write);
    let mut node = Node { diff, ..Node::default() };
    explain(lines, &hunks).into_iter().for_each(|evidence| node.blame(evidence));
    node
}

/// The causes of `hunks` among lines, or among other things called `noun`.
pub fn explain(lines: Pair<&[&[u8]]>, hunks: &[Hunk], known: Option<Kind>, noun: &'static str) -> Vec<Evidence> {
    let changed = changed_lines(lines, hunks);
    if !changed.old.is_empty() && is_permutation(changed.as_ref().map(Vec::as_slice)) {
        return vec![Evidence::reordered(changed.old.len(), noun)];
    }
    explain_edits(lines, hunks, known, noun)
}

pub(crate) fn changed_lines<'t>(lines: Pair<&[&'t [u8]]>, hunks: &[Hunk]) -> Pair<Vec<&'t [u8]>> {
    Pair::from_fn(|side| hunks.iter().flat_map(|hunk| &lines[side][hunk[side].clone()]).copied().collect())
}

fn explain_edits(lines: Pair<&[&[u8]]>, hunks: &[Hunk], known: Option<Kind>, noun: &'static str) -> Vec<Evidence> {
    let changed = changed_lines(lines, hunks);
    let mut explanation = Explanation::default();
    match known {
        Some(_) => explanation.unexplained = changed.as_ref().map(Vec::len),
        None => hunks.iter().for_each(|hunk| explanation.add(slices(lines, hunk))),
    }
    let statement = match explanation.unexplained {
        Pair { old: 0, new: 0 } => return explanation.noise,
        Pair { old: 0, new } => format!("{} added", counted(new, noun)),
        Pair { old, new: 0 } => format!("{} removed", counted(old, noun)),
        _ if known.is_none()
            && explanation.noise.is_empty()
            && hunks.iter().all(|hunk| hunk.old.len() == hunk.new.len())
            && let Some(release) = version::sole_change(changed.as_ref().map(Vec::as_slice), noun) =>
        {
            return vec![release];
        }
        Pair { old, new } if old == new => format!("{} changed", counted(old, noun)),
        Pair { old, new } => format!("{} removed and {} added", counted(old, noun), crate::words::grouped(new as u64)),
    };
    let mut evidence = Evidence::plain(known.unwrap_or(Kind::Content), statement);
    if evidence.kind == Kind::Content {
        evidence.group = Group::of(&changed);
    }
    explanation.noise.insert(0, evidence);
    explanation.noise
}

/// Hashes only suggest the partners. Each pair is then compared.
fn is_permutation(lines: Pair<&[&[u8]]>) -> bool {
    lines.old.len() == lines.new.len() && {
        let sorted = on_both(lines, lines.old.len(), |lines| {
            let mut hashed: Vec<_> = lines.iter().map(fingerprint).zip(0_usize..).collect();
            hashed.sort_unstable();
            hashed
        });
        let is_equal =
            |(old, new): (&(u64, usize), &(u64, usize))| old.0 == new.0 && lines.old[old.1] == lines.new[new.1];
        sorted.old.par_iter().zip(&sorted.new).with_min_len(MANY).all(is_equal)
    }
}

/// Applies `work` to both sides: at once if `size` is worth waking a thread for.
fn on_both<T: Send, U: Send>(sides: Pair<T>, size: usize, work: impl Fn(T) -> U + Sync) -> Pair<U> {
    if size < MANY { sides.map(work) } else { sides.par_map(work) }
}

fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::with_capacity(memchr::memchr_iter(b'\n', text).count() + 1);
    lines.extend(text.lines_with_terminator());
    lines
}
