//! A stored unified diff, in which lines can be folded away.

use std::fmt::Write;
use std::hash::{BuildHasher, Hash};

use rayon::prelude::*;
use whydiff_compare::align::{self, Hunk};
use whydiff_compare::words::shortened;
use whydiff_compare::{Evidence, Kind, Pair, Side, explain_lines};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Header,
    Context,
    Changed(Side),
    /// A changed line that was found to follow from something else.
    Folded(Side),
    /// The mark of a place where diffoscope stopped.
    Cut,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'t> {
    pub(super) role: Role,
    pub(super) text: &'t str,
    /// Its number on each side, or that of the next line on a side that lacks it.
    numbers: Pair<usize>,
}

pub(super) struct Diff<'t> {
    pub(super) lines: Vec<Line<'t>>,
}

fn is_cut(text: &str) -> bool {
    text.starts_with("[ Too much input for diff")
        || text.starts_with("[ ") && (text.ends_with(" lines removed ]") || text.starts_with("[ truncated after"))
}

impl Line<'_> {
    pub(super) fn is_on(&self, side: Side) -> bool {
        [Role::Context, Role::Changed(side), Role::Folded(side)].contains(&self.role)
    }

    fn is_changed(&self) -> bool {
        matches!(self.role, Role::Changed(_))
    }
}

impl<'t> Diff<'t> {
    /// Every line of `text` has its end.
    pub(super) fn parse(text: &'t str) -> Self {
        let mut next = Pair::both(1_usize);
        let mut parse = |whole: &'t str| {
            let (role, text) = match whole.split_at_checked(1) {
                Some((_, text)) if is_cut(text) => (Role::Cut, text),
                Some(("-", text)) => (Role::Changed(Side::Old), text),
                Some(("+", text)) => (Role::Changed(Side::New), text),
                Some((" ", text)) => (Role::Context, text),
                Some(("@", _)) => {
                    let start = |mark| whole.split_once(mark)?.1.split([',', ' ']).next()?.parse::<u32>().ok();
                    next = Pair::new('-', '+').map(|mark| start(mark).unwrap_or(1) as usize);
                    (Role::Header, whole)
                }
                _ => (Role::Header, whole),
            };
            let line = Line { role, text, numbers: next };
            Side::BOTH.into_iter().for_each(|side| next[side] += usize::from(line.is_on(side)));
            line
        };
        let mut lines = Vec::with_capacity(memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            lines.push(parse(&text[start..end]));
            start = end + 1;
        }
        Self { lines }
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.lines.iter().any(|line| line.role == Role::Cut || line.text.ends_with(" ... ]"))
    }

    /// All that is shown of one side, with each line's position.
    pub(super) fn side(&self, side: Side) -> impl Iterator<Item = (usize, &'t str)> {
        self.lines.iter().enumerate().filter(move |(_, line)| line.is_on(side)).map(|(at, line)| (at, line.text))
    }

    /// The changed lines of one side that are not folded.
    pub(super) fn changed(&self, side: Side) -> impl Iterator<Item = (usize, &'t str)> {
        self.side(side).filter(|&(at, _)| self.lines[at].is_changed())
    }

    pub(super) fn fold(&mut self, position: usize) {
        if let Role::Changed(side) = self.lines[position].role {
            self.lines[position].role = Role::Folded(side);
        }
    }

    /// The positions of the changed lines, run by run.
    fn runs(&self) -> Vec<Pair<Vec<usize>>> {
        let positions: Vec<usize> = (0..self.lines.len()).collect();
        let is_shared =
            |at: usize| matches!(self.lines[at].role, Role::Context) || self.lines[at].text.starts_with("@@ ");
        let runs = positions.split(|&at| is_shared(at)).filter(|run| !run.is_empty());
        let of_side = |run: &[usize], side| {
            run.iter().copied().filter(|&at| self.lines[at].role == Role::Changed(side)).collect()
        };
        runs.map(|run| Pair::from_fn(|side| of_side(run, side))).collect()
    }

    /// Lines up each run's lines by their `outline`, folds the pairs that `follows` accepts, and counts them.
    pub(super) fn fold_pairs<O: Hash + Eq + Sync>(
        &mut self,
        outline: impl Fn(&'t str) -> O,
        follows: impl FnMut(Pair<&'t str>) -> bool,
    ) -> usize {
        self.fold_outlined(|_, text| outline(text), follows)
    }

    fn fold_outlined<O: Hash + Eq + Sync>(
        &mut self,
        outline: impl Fn(usize, &'t str) -> O,
        mut follows: impl FnMut(Pair<&'t str>) -> bool,
    ) -> usize {
        let mut count = 0;
        for run in self.runs().into_iter().filter(|run| run.all(|run| !run.is_empty())) {
            let outlines =
                run.as_ref().map(|run| run.iter().map(|&at| outline(at, self.lines[at].text)).collect::<Vec<_>>());
            let hunks = align::diff(outlines.as_ref().map(Vec::as_slice));
            for equal in align::equal_runs(&hunks, run.as_ref().map(Vec::len)) {
                for (&old, &new) in run.old[equal.old].iter().zip(&run.new[equal.new]) {
                    if follows(Pair::new(self.lines[old].text, self.lines[new].text)) {
                        self.fold(old);
                        self.fold(new);
                        count += 1;
                    }
                }
            }
        }
        count
    }

    /// Folds as [`Self::fold_pairs`] does, and returns what `follows` said of each pair.
    ///
    /// diff(1) may take a line that moved for another that had its address before. So where a hunk has lines left, it
    /// is lined up afresh, and the better of the two is kept.
    pub(super) fn realign<T: Send>(
        &mut self,
        outline: impl Fn(&str, &mut Vec<u8>) + Sync,
        follows: impl Fn(Pair<&'t str>) -> Option<T> + Sync,
    ) -> Vec<T> {
        let left = |lines: &[Line<'_>]| lines.iter().filter(|line| line.is_changed()).count();
        let is_in_hunk = |line: &Line<'_>| !matches!(line.role, Role::Header | Role::Cut);
        let fold = |hunk: &[Line<'t>]| {
            let (mut best, mut found) = (Self { lines: hunk.to_vec() }, Vec::new());
            if left(hunk) == 0 {
                return (best.lines, found);
            }
            let (mut text, hasher) = (Vec::new(), foldhash::quality::FixedState::default());
            let mut hash = |line: &Line<'_>| {
                text.clear();
                outline(line.text, &mut text);
                hasher.hash_one(&text)
            };
            // Outlines only suggest the partners, so their hashes will do.
            let outlines: Vec<_> = hunk.iter().map(&mut hash).collect();
            best.fold_outlined(|at, _| outlines[at], |lines| follows(lines).map(|said| found.push(said)).is_some());
            if left(&best.lines) > 0 && !hunk.iter().any(|line| matches!(line.role, Role::Folded(_))) {
                let (lines, found_afresh) = line_up(hunk, &outlines, &follows);
                if left(&lines) < left(&best.lines) {
                    (best.lines, found) = (lines, found_afresh);
                }
            }
            (best.lines, found)
        };
        let hunks = self.lines.par_chunk_by(|a, b| is_in_hunk(a) && is_in_hunk(b));
        let (lines, found): (Vec<_>, Vec<_>) = hunks.map(fold).unzip();
        self.lines = lines.concat();
        found.into_iter().flatten().collect()
    }

    /// The causes of the lines that are left, as if they were lines of text.
    pub(super) fn explain(&self, known: Option<Kind>, noun: &'static str) -> Vec<Evidence> {
        self.explain_parts(known, noun, |_| {})
    }

    /// The same, after `narrow` has had the chance to shorten the lines of each run.
    pub(super) fn explain_parts(
        &self,
        known: Option<Kind>,
        noun: &'static str,
        narrow: impl Fn(&mut Pair<Vec<&'t str>>),
    ) -> Vec<Evidence> {
        let mut lines: Pair<Vec<&[u8]>> = Pair::default();
        let mut hunks: Vec<Hunk> = Vec::new();
        for run in self.runs() {
            let mut texts = run.map(|run| run.into_iter().map(|at| self.lines[at].text).collect());
            narrow(&mut texts);
            hunks.push(Pair::from_fn(|side| {
                let start = lines[side].len();
                lines[side].extend(texts[side].iter().map(|text| text.as_bytes()));
                start..lines[side].len()
            }));
        }
        explain_lines(lines.as_ref().map(Vec::as_slice), &hunks, known, noun)
    }

    /// The changed lines that are left, each run under the nearest line above it that `is_heading`.
    pub(super) fn render(&self, is_heading: impl Fn(&str) -> bool) -> String {
        let (mut out, mut heading) = (String::new(), "");
        let is_in_run = |line: &Line<'_>| matches!(line.role, Role::Changed(_) | Role::Folded(_));
        for run in self.lines.chunk_by(|a, b| is_in_run(a) && is_in_run(b)) {
            match run[0].role {
                Role::Header => heading = "",
                Role::Context if is_heading(run[0].text) => heading = run[0].text,
                _ if run.iter().any(Line::is_changed) => {
                    let left = |side| run.iter().filter(move |line| line.role == Role::Changed(side));
                    out += "@@";
                    for (side, mark) in [(Side::Old, '-'), (Side::New, '+')] {
                        let start =
                            left(side).next().map_or(run[0].numbers[side].max(1) - 1, |line| line.numbers[side]);
                        _ = write!(out, " {mark}{start},{}", left(side).count());
                    }
                    out += format!(" @@ {}", shortened(heading, 100)).trim_end();
                    out += "\n";
                    for (side, mark) in [(Side::Old, "-"), (Side::New, "+")] {
                        left(side).for_each(|line| out.extend([mark, line.text, "\n"]));
                    }
                }
                _ => {}
            }
        }
        out
    }
}

/// Pairs all lines of a hunk's two sides by their `outlines`, whatever diff(1) made of them.
fn line_up<'t, T>(
    hunk: &[Line<'t>],
    outlines: &[u64],
    follows: impl Fn(Pair<&'t str>) -> Option<T>,
) -> (Vec<Line<'t>>, Vec<T>) {
    let sides = Pair::from_fn(|side| hunk.iter().filter(|line| line.is_on(side)).copied().collect::<Vec<_>>());
    let outlines = Pair::from_fn(|side| {
        hunk.iter().zip(outlines).filter(|(line, _)| line.is_on(side)).map(|(_, &hash)| hash).collect::<Vec<_>>()
    });
    let ends = sides.as_ref().map(|lines| lines.len()..lines.len());
    let (mut lines, mut found, mut next) = (Vec::new(), Vec::new(), Pair::both(0));
    for changed in align::diff(outlines.as_ref().map(Vec::as_slice)).into_iter().chain([ends]) {
        for (old, new) in sides.old[next.old..changed.old.start].iter().zip(&sides.new[next.new..]) {
            let numbers = Pair::new(old.numbers.old, new.numbers.new);
            if old.text == new.text {
                lines.push(Line { role: Role::Context, text: old.text, numbers });
                continue;
            }
            let said = follows(Pair::new(old.text, new.text));
            let role = if said.is_some() { Role::Folded } else { Role::Changed };
            found.extend(said);
            lines.push(Line { role: role(Side::Old), text: old.text, numbers });
            lines.push(Line { role: role(Side::New), text: new.text, numbers });
        }
        for side in Side::BOTH {
            lines.extend(
                sides[side][changed[side].clone()].iter().map(|&line| Line { role: Role::Changed(side), ..line }),
            );
        }
        next = changed.map(|range| range.end);
    }
    (lines, found)
}

/// A word of hexadecimal digits, with or without `0x`.
pub(super) fn hex(word: &str) -> Option<u64> {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

fn is_word(byte: u8) -> bool {
    // Digits and letters take turns in an address, and a table spares guessing which comes next.
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// The words of a line and what stands between them.
pub(super) fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    line.as_bytes().chunk_by(|&a, &b| is_word(a) == is_word(b)).map(move |piece| {
        start += piece.len();
        &line[start - piece.len()..start]
    })
}

/// A line without its numbers and its blanks.
pub(super) fn outline(line: &str) -> Vec<u8> {
    let mut outline = Vec::with_capacity(line.len());
    push_outline(line, &mut outline);
    outline
}

pub(super) fn push_outline(line: &str, outline: &mut Vec<u8>) {
    let mut rest = line.as_bytes();
    while let [first, after @ ..] = rest {
        let word = rest.iter().take_while(|&&byte| is_word(byte)).count();
        match rest[..word].strip_prefix(b"0x").unwrap_or(&rest[..word]) {
            _ if word == 0 => outline.extend(Some(first).filter(|byte| !byte.is_ascii_whitespace())),
            digits
                if (1..=16).contains(&digits.len())
                    && digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit()) =>
            {
                outline.push(b'#')
            }
            _ => outline.extend_from_slice(&rest[..word]),
        }
        rest = if word == 0 { after } else { &rest[word..] };
    }
}
