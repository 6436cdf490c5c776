//! Recognising the build's time, folder and environment in changed lines.
//!
//! A line is explained only if it is equal on both sides once the recognised parts are taken out.

mod environment;
mod path;
mod timestamp;

use std::ops::Range;

use whydiff_formats::text::printable;

use crate::align::{self, equal_runs};
use crate::{Evidence, Kind, Pair};

/// What explains the replacement of some lines by others.
#[derive(Debug, Default)]
pub struct Explanation {
    /// The recorded noise that was recognised.
    pub noise: Vec<Evidence>,
    /// How many lines of each side it does not wholly explain.
    pub unexplained: Pair<usize>,
}

#[derive(Clone, Debug)]
struct Span {
    kind: Kind,
    range: Range<usize>,
}

struct Line<'a> {
    text: &'a [u8],
    spans: Vec<Span>,
}

impl Explanation {
    /// Adds the explanation of one hunk.
    pub fn add(&mut self, mut hunk: Pair<&[&[u8]]>) {
        // Lines that are in step need no alignment, and no memory.
        while let Some(first) = hunk.map(|lines| Some(Line::new(lines.first()?))).transpose()
            && first.as_ref().map(Line::skeleton).is_same()
            && !first.old.spans.is_empty()
        {
            if !self.compare_spans(first.as_ref()) {
                self.leave(Pair::both(1));
            }
            hunk = hunk.map(|lines| &lines[1..]);
        }
        if hunk.any(|lines| lines.is_empty()) {
            return self.leave(hunk.map(<[_]>::len));
        }
        let lines = hunk.map(|lines| lines.iter().map(|text| Line::new(text)).collect::<Vec<_>>());
        if lines.any(|lines| lines.iter().all(|line| line.spans.is_empty())) {
            return self.leave(hunk.map(<[_]>::len));
        }
        let skeletons = lines.as_ref().map(|lines| lines.iter().map(Line::skeleton).collect::<Vec<_>>());
        let changed = align::diff(skeletons.as_ref().map(Vec::as_slice));
        let side_by_side = |run: &align::Hunk| {
            lines.old[run.old.clone()].iter().zip(&lines.new[run.new.clone()]).map(|(old, new)| Pair::new(old, new))
        };
        for run in equal_runs(&changed, hunk.map(<[_]>::len)) {
            for pair in side_by_side(&run) {
                if !self.compare_spans(pair) {
                    self.leave(Pair::both(1));
                }
            }
        }
        for hunk in &changed {
            self.leave(hunk.as_ref().map(ExactSizeIterator::len));
            // A line with a real edit may record noise as well.
            if hunk.old.len() == hunk.new.len() {
                side_by_side(hunk)
                    .filter(|pair| pair.old.is_like(pair.new))
                    .for_each(|pair| _ = self.compare_spans(pair));
            }
        }
    }

    /// The explanation of one string that became another.
    pub fn of_strings(strings: Pair<&[u8]>) -> Self {
        let mut explanation = Self::default();
        explanation.add(Pair::new(&[strings.old], &[strings.new]));
        explanation
    }

    /// Whether noise explains every line.
    pub fn is_complete(&self) -> bool {
        self.unexplained == Pair::both(0)
    }

    fn leave(&mut self, lines: Pair<usize>) {
        self.unexplained = self.unexplained.zip(lines).map(|(before, more)| before + more);
    }

    /// A summary quotes the first values and says whether others differ, so later sightings are only counted.
    fn record(&mut self, kind: Kind, values: Pair<&[u8]>) {
        const KEPT: usize = 64;
        match self.noise.iter_mut().skip(KEPT).find(|known| known.kind == kind) {
            Some(known) => known.count += 1,
            None => self.noise.push(evidence(kind, values)),
        }
    }

    /// Records the spans that differ, and tells whether each of them is noise.
    fn compare_spans(&mut self, lines: Pair<&Line<'_>>) -> bool {
        let mut is_noise = true;
        for (old, new) in lines.old.spans.iter().zip(&lines.new.spans) {
            let texts = Pair::new(&lines.old.text[old.range.clone()], &lines.new.text[new.range.clone()]);
            let recorded = match old.kind {
                _ if texts.is_same() => continue,
                Kind::BuildPath => path::build_folders(texts),
                _ => Some(texts),
            };
            match recorded {
                Some(values) => self.record(old.kind, values),
                None => is_noise = false,
            }
        }
        is_noise
    }
}

/// Evidence that the build recorded `values`.
pub fn evidence(kind: Kind, values: Pair<&[u8]>) -> Evidence {
    let subject = match kind {
        Kind::BuildPath => "recorded build folder",
        Kind::Timestamp => "recorded time",
        _ => "recorded build environment",
    };
    Evidence::changed(kind, subject, values.map(|value| printable(value).into_owned()))
}

impl<'a> Line<'a> {
    fn new(text: &'a [u8]) -> Self {
        let mut spans: Vec<Span> = Vec::new();
        // Where two overlap, the earlier recogniser wins: a folder may be named after a date.
        let found = [
            (Kind::BuildPath, path::find(text)),
            (Kind::Timestamp, timestamp::find(text)),
            (Kind::Environment, environment::find(text)),
        ];
        for (kind, ranges) in found {
            let taken = spans.len();
            for range in ranges {
                let next = spans[..taken].partition_point(|span| span.range.end <= range.start);
                if spans[..taken].get(next).is_none_or(|span| span.range.start >= range.end) {
                    spans.push(Span { kind, range });
                }
            }
            spans.sort_by_key(|span| span.range.start);
        }
        Self { text, spans }
    }

    /// The text between the spans, each piece with the kind of the span after it.
    fn skeleton(&self) -> Vec<(&'a [u8], Option<Kind>)> {
        let mut start = 0;
        let mut pieces = Vec::with_capacity(self.spans.len() + 1);
        for span in &self.spans {
            pieces.push((&self.text[start..span.range.start], Some(span.kind)));
            start = span.range.end;
        }
        pieces.push((&self.text[start..], None));
        pieces
    }

    /// Whether both have spans of the same kinds, with some of the same text around them.
    fn is_like(&self, other: &Self) -> bool {
        let (own, others) = (self.skeleton(), other.skeleton());
        own.iter().map(|piece| piece.1).eq(others.iter().map(|piece| piece.1))
            && own.iter().zip(&others).any(|(own, other)| own.0 == other.0 && own.0.len() > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(old: &str, new: &str) -> Vec<Kind> {
        let explanation = Explanation::of_strings(Pair::new(old.as_bytes(), new.as_bytes()));
        let content = (!explanation.is_complete()).then_some(Kind::Content);
        let mut kinds: Vec<_> = content.into_iter().chain(explanation.noise.iter().map(|found| found.kind)).collect();
        kinds.dedup();
        kinds
    }

    #[test]
    fn times_in_common_spellings() {
        for (old, new) in [
            ("built on Sep  3 2021 at 10:11:12", "built on Jan 14 2023 at 01:02:03"),
            ("Date: Tue, 23 Jun 2015 10:12:28 +0200", "Date: Wed, 1 Jul 2015 09:00:00 +0000"),
            ("# Mon Jan  2 15:04:05 UTC 2006", "# Fri Nov 13 01:00:00 CET 2020"),
            (".TH X 1 \"May 2020\"", ".TH X 1 \"February 2021\""),
            (".TH X 1 2020\\-05\\-01", ".TH X 1 2021\\-12\\-31"),
            ("\"at\": \"2020-05-01T10:00:00.123Z\"", "\"at\": \"2021-05-01T11:30:00Z\""),
            ("stamp=1600000002", "stamp=1700000000"),
            ("(D:20200501101112+02'00')", "(D:20210501101112Z)"),
        ] {
            assert_eq!(kinds(old, new), [Kind::Timestamp], "{old}");
        }
    }

    #[test]
    fn folders_and_environments() {
        assert_eq!(kinds("-I/build/1st/x-1.0/include", "-I/build/2/y/x-1.0/include"), [Kind::BuildPath]);
        assert_eq!(kinds("srcdir=/tmp/tmp.a8Xk", "srcdir=/home/b/src"), [Kind::BuildPath]);
        assert_eq!(kinds("Built-By: one\r\n", "Built-By: two\r\n"), [Kind::Environment]);
        assert_eq!(kinds("GCC: (Debian 12.2.0-14) 12.2.0", "GCC: (Debian 13.1.0-1) 13.1.0"), [Kind::Environment]);
    }

    #[test]
    fn real_changes_are_not_noise() {
        for (old, new) in [
            ("exec /usr/bin/sh", "exec /tmp/bin/sh"),
            ("source /build/x/good.sh", "source /build/x/evil.sh"),
            ("/build/x/src/a/main.c", "/build/x/src/b/main.c"),
            ("https://example.org/build/a/x", "https://example.org/build/b/x"),
            ("limit = 1342177280", "limit = 1610612736"),
            ("mac 00:11:22:33:44:55", "mac 00:11:23:33:44:55"),
            ("hostname = a.example", "hostname = b.example"),
            ("Built-By: one", "Built-By: one; rm -rf /"),
        ] {
            assert_eq!(kinds(old, new), [Kind::Content], "{old}");
        }
    }

    #[test]
    fn only_the_recognised_part_of_a_line_is_explained() {
        assert_eq!(kinds("made 2020-01-01 verify=yes", "made 2021-02-02 verify=no"), [Kind::Content, Kind::Timestamp]);
    }
}
