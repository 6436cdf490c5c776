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
    /// The lines whose words differ.
    pub(super) reworded: Vec<Hunk>,
    /// How many paired lines have an address or padding that does not follow.
    pub(super) misdirected: usize,
    /// Both of those.
    pub(super) hunks: Vec<Hunk>,
    /// Those and the lines in which something follows.
    pub(super) unfolded: Vec<Hunk>,
    /// Whether strings only changed places.
    pub(super) is_reordered: bool,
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
        return Verdict { reworded: all.clone(), hunks: all.clone(), unfolded: all, ..Verdict::default() };
    };
    let mut verdict = Verdict { reworded: aligned.hunks.clone(), is_reordered: lengths.is_same(), ..Verdict::default() };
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
        for old in hunk.old.clone() {
            let (words, new) = (&pair.old.words[old], aligned.partners[old]);
            let is_moved = new.is_some_and(|new| *words == pair.new.words[new]);
            verdict.is_reordered &= is_moved && words.starts_with(b"\"");
            // Only a line with a string may pass for noise or for moved, so there the rest must be checked too.
            if words.contains(&b'"') {
                match new {
                    Some(new) => _ = verdict.check(alignment, pair, Pair::new(old, new)),
                    None => verdict.misdirected += usize::from(!pair.old.targets_of(old).is_empty()),
                }
            }
        }
    }
    verdict.is_reordered &= verdict.misdirected == 0;
    verdict
}

impl Verdict {
    /// Whether the addresses and the padding of two paired lines follow.
    fn check(&mut self, alignment: &Alignment<'_>, pair: Pair<&Listing<'_>>, at: Pair<usize>) -> bool {
        let lines = pair.zip(at).map(|(listing, line)| &listing.layout.lines[line]);
        let references = lines.map(|line| line.references.clone());
        let mut moved = 0;
        let follows = |at: Pair<usize>| {
            let texts = pair.zip(at).map(|(of, at)| &of.view.text[of.layout.references[at].span.clone()]);
            moved += usize::from(!texts.is_same());
            match (pair.old.targets[at.old], pair.new.targets[at.new]) {
                (Some((old, offset)), Some(new)) => alignment.partner(old).map(|spot| (spot, offset)) == Some(new),
                (None, None) => texts.is_same(),
                _ => false,
            }
        };
        if references.old.len() != references.new.len() || !align::steps(&references).all(follows) || !is_padding(lines) {
            self.misdirected += 1;
            return false;
        }
        self.moved += moved;
        self.padded += usize::from(lines.old.padding != lines.new.padding);
        if pair.old.words[at.old] == pair.new.words[at.new] && !self.is_masked {
            let texts = pair.zip(lines).map(|(listing, line)| &listing.view.text[line.words.clone()]);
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
    let end = |line: &Line| line.place.as_ref().map_or(1, |place| place.end.wrapping_add(line.padding));
    let alignment = 1 << (end(lines.old) | end(lines.new) | WIDEST_ALIGNMENT).trailing_zeros();
    lines.old.padding.abs_diff(lines.new.padding) < alignment
}
