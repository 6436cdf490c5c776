//! Deciding which addresses and which padding follow from an alignment.

use whydiff_formats::listing::Line;

use super::alignment::Alignment;
use super::space::{Listing, words};
use crate::Pair;
use crate::align::{self, Hunk};

/// No compiler aligns a function or a variable to more, unless the source says so.
const WIDEST_ALIGNMENT: u64 = 64;

#[derive(Default)]
pub(super) struct Verdict {
    /// The lines that differ in their words or in an address that does not follow, or that stand elsewhere.
    pub(super) hunks: Vec<Hunk>,
    /// The lines within those that replace one with a string, and in which all else follows.
    pub(super) restrung: Vec<Pair<usize>>,
    /// How many lines are the same and stand elsewhere.
    pub(super) displaced: usize,
    /// Whether those are all strings.
    pub(super) are_strings_displaced: bool,
    /// The hunks, and the lines in which something follows.
    pub(super) unfolded: Vec<Hunk>,
    /// Whether a mask of the user's hides a difference.
    pub(super) is_masked: bool,
    /// How many addresses follow.
    pub(super) moved: usize,
    /// How many stretches of padding follow.
    pub(super) padded: usize,
}

pub(super) fn judge(alignment: &Alignment<'_>, pair: Pair<Option<&Listing<'_>>>) -> Verdict {
    let lengths = pair.map(|listing| listing.map_or(0, |listing| listing.words.len()));
    let Some((pair, aligned)) = pair.transpose().and_then(|pair| Some((pair, alignment.of(pair.old.position)?))) else {
        let all = vec![lengths.map(|length| 0..length)];
        return Verdict { hunks: all.clone(), unfolded: all, ..Verdict::default() };
    };
    let mut verdict = Verdict { are_strings_displaced: true, ..Verdict::default() };
    let hunks = aligned.hunks.iter().map(Some).chain([None]);
    for (run, hunk) in align::equal_runs(&aligned.hunks, lengths).zip(hunks) {
        for step in align::steps(&run) {
            let (before, line) = (verdict.moved + verdict.padded, step.map(|line| line..line + 1));
            let follows = verdict.check(alignment, pair, step);
            if !follows {
                align::push_joined(line.clone(), &mut verdict.hunks);
            }
            if !follows || verdict.moved + verdict.padded > before {
                align::push_joined(line, &mut verdict.unfolded);
            }
        }
        let Some(hunk) = hunk else { break };
        align::push_joined(hunk.clone(), &mut verdict.hunks);
        align::push_joined(hunk.clone(), &mut verdict.unfolded);
        for step in hunk.old.clone().filter_map(|old| Some(Pair::new(old, aligned.partner(old)?))) {
            let words = pair.zip(step).map(|(listing, line)| &listing.words[line]);
            if words.is_same() && verdict.check(alignment, pair, step) {
                verdict.displaced += 1;
                verdict.are_strings_displaced &= words.old.starts_with(b"\"");
            } else if !words.is_same()
                && words.all(|words| words.contains(&b'"'))
                && verdict.check(alignment, pair, step)
            {
                verdict.restrung.push(step);
            }
        }
    }
    verdict
}

impl Verdict {
    /// Whether the addresses and the padding of two paired lines follow.
    fn check(&mut self, alignment: &Alignment<'_>, pair: Pair<&Listing<'_>>, at: Pair<usize>) -> bool {
        let lines = pair.zip(at).map(|(listing, line)| &listing.layout.lines[line]);
        let references = lines.map(|line| line.references());
        let mut moved = 0;
        let follows = |at: Pair<usize>| {
            let texts = pair.zip(at).map(|(of, at)| &of.view.text[of.layout.references[at].span()]);
            moved += usize::from(!texts.is_same());
            match (pair.old.targets[at.old], pair.new.targets[at.new]) {
                (Some((old, offset)), Some(new)) => alignment.partner(old).map(|spot| (spot, offset)) == Some(new),
                (None, None) => texts.is_same(),
                _ => false,
            }
        };
        if references.old.len() != references.new.len() || !align::steps(&references).all(follows) || !is_padding(lines)
        {
            return false;
        }
        self.moved += moved;
        self.padded += usize::from(lines.old.padding != lines.new.padding);
        if pair.old.words[at.old] == pair.new.words[at.new] && !self.is_masked {
            let texts = pair.zip(lines).map(|(listing, line)| &listing.view.text[line.words()]);
            let unmasked = || pair.zip(lines).map(|(listing, line)| words(listing.view, listing.layout, line));
            self.is_masked = !texts.is_same() && !unmasked().is_same();
        }
        true
    }
}

/// Whether the filler after two lines is the same, or differs only as much as aligning what comes next explains.
fn is_padding(lines: Pair<&Line>) -> bool {
    if lines.old.padding == lines.new.padding {
        return lines.old.filler == lines.new.filler;
    }
    let end = |line: &Line| line.place().map_or(1, |place| place.end.wrapping_add(line.padding));
    let alignment = 1 << (end(lines.old) | end(lines.new) | WIDEST_ALIGNMENT).trailing_zeros();
    lines.old.padding.abs_diff(lines.new.padding) < alignment
}
