//! The listings of one file, and the line at each address.

use std::borrow::Cow;

use bstr::ByteSlice;
use rayon::prelude::*;
use whydiff_formats::listing::{Layout, Line, Reference};
use whydiff_formats::{View, ViewRole};

use crate::Exclusions;
use crate::finding::fingerprint;

/// A line among all of a file's views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Spot {
    pub(super) view: usize,
    pub(super) line: usize,
}

pub(super) struct Listing<'v> {
    pub(super) view: &'v View,
    /// Among the views of its file.
    pub(super) position: usize,
    pub(super) layout: &'v Layout,
    /// What is compared of each line.
    pub(super) words: Vec<Cow<'v, [u8]>>,
    /// The line that each reference leads into, and how far.
    pub(super) targets: Vec<Option<(Spot, u64)>>,
}

pub(super) struct Space<'v> {
    /// One for each view.
    listings: Vec<Option<Listing<'v>>>,
}

impl<'v> Space<'v> {
    pub(super) fn new(views: &'v [View], exclusions: &Exclusions) -> Self {
        let layout = |view: &'v View| if let ViewRole::Listing(layout) = &view.role { Some(&**layout) } else { None };
        let layouts: Vec<_> = views.iter().map(layout).collect();
        let places = Places::new(&layouts);
        let find = |reference: &Reference| places.find(reference.target);
        let listing = |(position, view): (usize, &'v View)| {
            let layout = layouts[position]?;
            let masked = |line| match words(view, layout, line) {
                words if exclusions.has_masks() => exclusions.masked(&words).into_owned().into(),
                words => words,
            };
            let (words, targets) =
                (layout.lines.iter().map(masked).collect(), layout.references.iter().map(find).collect());
            Some(Listing { view, position, layout, words, targets })
        };
        Self { listings: views.par_iter().with_min_len(64).enumerate().map(listing).collect() }
    }

    pub(super) fn listing(&self, view: usize) -> Option<&Listing<'v>> {
        self.listings[view].as_ref()
    }

    pub(super) fn words(&self, spot: Spot) -> &[u8] {
        self.listing(spot.view).map_or(&[], |listing| &listing.words[spot.line])
    }
}

/// The lines that have a place, in the order of their places. A label has no size, so it comes first at its address.
struct Places<'p> {
    layouts: &'p [Option<&'p Layout>],
    /// The start, the view and the line.
    lines: Vec<(u64, u32, u32)>,
}

impl<'p> Places<'p> {
    fn new(layouts: &'p [Option<&'p Layout>]) -> Self {
        let mut lines = Vec::with_capacity(layouts.iter().flatten().map(|layout| layout.lines.len()).sum());
        for (layout, view) in layouts.iter().zip(0..).filter_map(|(layout, view)| Some(((*layout)?, view))) {
            lines.extend(layout.lines.iter().zip(0..).filter_map(|(line, at)| Some((line.place()?.start, view, at))));
        }
        let places = Self { layouts, lines: Vec::new() };
        // Each view is in order already, and this sort merges such runs.
        lines.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| places.end(a).cmp(&places.end(b))));
        Self { lines, ..places }
    }

    fn end(&self, &(start, view, line): &(u64, u32, u32)) -> u64 {
        let line = self.layouts[view as usize].map(|layout| &layout.lines[line as usize]);
        line.and_then(|line| Some(line.place()?.end.saturating_add(line.padding))).unwrap_or(start)
    }

    /// The line that `address` leads into, and how far.
    fn find(&self, address: u64) -> Option<(Spot, u64)> {
        let next = self.lines.partition_point(|line| line.0 < address);
        let exact = self.lines.get(next).filter(|line| line.0 == address);
        let &(start, view, line) =
            exact.or_else(|| self.lines[..next].last().filter(|line| address < self.end(line)))?;
        Some((Spot { view: view as usize, line: line as usize }, address - start))
    }
}

/// A line without its addresses and padding.
pub(super) fn words<'v>(view: &'v View, layout: &Layout, line: &Line) -> Cow<'v, [u8]> {
    if line.references().is_empty() {
        return view.text[line.words()].into();
    }
    let (mut words, mut copied) = (Vec::with_capacity(line.words().len()), line.words().start);
    for span in layout.references[line.references()].iter().map(Reference::span) {
        words.extend_from_slice(&view.text[copied..span.start]);
        words.push(b'?');
        copied = span.end;
    }
    words.extend_from_slice(&view.text[copied..line.words().end]);
    words.into()
}

impl Listing<'_> {
    /// A line as it is shown.
    pub(super) fn text(&self, line: usize) -> &[u8] {
        self.view.text[self.layout.lines[line].start()..].lines().next().unwrap_or_default()
    }

    pub(super) fn targets_of(&self, line: usize) -> &[Option<(Spot, u64)>] {
        &self.targets[self.layout.lines[line].references()]
    }

    pub(super) fn signature(&self) -> u64 {
        fingerprint(&self.words)
    }
}
