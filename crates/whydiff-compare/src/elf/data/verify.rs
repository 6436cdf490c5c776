//! Checking corresponding data, byte by byte and link by link.

use whydiff_formats::elf::Section;

use super::plan::Span;
use crate::align::diff_in_place;
use crate::elf::Files;
use crate::elf::links::{Link, LinkKind};
use crate::elf::map::Piece;
use crate::elf::tally::Tally;
use crate::unified::Rows;
use crate::{Pair, Side};

pub(super) struct Verifier<'v> {
    pub(super) files: &'v Files<'v>,
    pub(super) sections: Pair<&'v Section<'v>>,
    pub(super) tally: Tally,
    pub(super) changes: Vec<Span>,
    /// With `--full`, the links that follow.
    pub(super) unfolded: Rows,
}

/// The links of both sides of a piece, by their offset in it.
pub(super) fn side_by_side<'l>(
    mut links: Pair<&'l [Link<'l>]>,
    starts: Pair<u64>,
) -> impl Iterator<Item = (u64, Pair<&'l [Link<'l>]>)> {
    std::iter::from_fn(move || {
        let offset = Side::BOTH.iter().filter_map(|&side| Some(links[side].first()?.place - starts[side])).min()?;
        let here = Pair::from_fn(|side| {
            let count = links[side].iter().take_while(|link| link.place - starts[side] == offset).count();
            links[side].split_off(..count).unwrap_or_default()
        });
        Some((offset, here))
    })
}

impl Verifier<'_> {
    pub(super) fn piece(&mut self, piece: Piece) {
        let links = self.files.binaries.zip(piece.ranges()).map(|(binary, places)| binary.links_in(places));
        let span = |from: u64, to: u64| piece.starts.map(|start| start + from..start + to.min(piece.length));
        let mut checked = 0;
        for (offset, links) in side_by_side(links, piece.starts) {
            let width = links.old.iter().chain(links.new).map(|link| u64::from(link.width)).max().unwrap_or(0);
            if offset > checked {
                self.bytes(span(checked, offset));
            }
            if !self.links_follow(links, piece.starts.map(|start| start + offset..start + offset + width)) {
                self.changes.push(span(offset, offset + width.max(1)));
            }
            checked = checked.max(offset + width).min(piece.length);
        }
        self.bytes(span(checked, piece.length));
    }

    fn stored(&self, span: &Span) -> Pair<&[u8]> {
        Pair::from_fn(|side| self.sections[side].bytes(span[side].clone()))
    }

    fn bytes(&mut self, span: Span) {
        let bytes = self.stored(&span);
        if bytes.is_same() {
            return;
        }
        if bytes.old.len() != bytes.new.len() {
            return self.changes.push(span);
        }
        let mut hunks = Vec::new();
        diff_in_place(bytes, Pair::both(0), &mut hunks);
        let placed = |hunk: crate::align::Hunk| {
            hunk.zip(span.as_ref()).map(|(at, span)| span.start + at.start as u64..span.start + at.end as u64)
        };
        self.changes.extend(hunks.into_iter().map(placed));
    }

    fn links_follow(&mut self, links: Pair<&[Link<'_>]>, field: Span) -> bool {
        let is_unchanged = self.stored(&field).is_same();
        if links.old.len() != links.new.len() {
            return is_unchanged && links.all(|links| links.iter().all(|link| link.kind == LinkKind::Possible));
        }
        let pairs = || links.old.iter().zip(links.new).map(|(old, new)| Pair::new(old, new));
        if !pairs().all(|pair| self.files.judge.link_follows(pair, is_unchanged)) {
            return false;
        }
        for pair in pairs() {
            match (pair.old.kind, pair.map(Link::target_place).transpose()) {
                (LinkKind::Digest(digest), _) if !is_unchanged => {
                    let digits =
                        self.stored(&field).map(|bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect());
                    self.tally.digests.push((digest.name(), digits));
                }
                (LinkKind::Checked, _) if !is_unchanged => self.tally.count("recomputed fields", 1),
                (_, Some(targets)) if !is_unchanged || (pair.old.width == 0 && !targets.is_same()) => {
                    self.tally.address(targets);
                    if self.files.context.options.full {
                        self.unfolded.push(Pair::from_fn(|side| {
                            Some(format!("{:8x}:  {:#x}", pair[side].place, targets[side]))
                        }));
                    }
                }
                _ => {}
            }
        }
        true
    }
}
