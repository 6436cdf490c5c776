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
        let mut places = Vec::new();
        for (view, layout) in views.iter().enumerate().filter_map(|(at, view)| Some((at, layout(view)?))) {
            for (line, Line { place, padding, .. }) in layout.lines.iter().enumerate() {
                places
                    .extend(place.as_ref().map(|at| (at.start, at.end.saturating_add(*padding), Spot { view, line })));
            }
        }
        places.sort_unstable();
        // A label has no size, so it comes first at its address.
        let find = |reference: &Reference| {
            let next = places.partition_point(|place| place.0 < reference.target);
            let exact = places.get(next).filter(|place| place.0 == reference.target);
            let (start, _, spot) =
                exact.or_else(|| places[..next].last().filter(|place| reference.target < place.1))?;
            Some((*spot, reference.target - start))
        };
        let listing = |(position, view): (usize, &'v View)| {
            let layout = layout(view)?;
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

/// A line without its addresses and padding.
pub(super) fn words<'v>(view: &'v View, layout: &Layout, line: &Line) -> Cow<'v, [u8]> {
    if line.references.is_empty() {
        return view.text[line.words.clone()].into();
    }
    let (mut words, mut copied) = (Vec::with_capacity(line.words.len()), line.words.start);
    for Reference { span, .. } in &layout.references[line.references.clone()] {
        words.extend_from_slice(&view.text[copied..span.start]);
        words.push(b'?');
        copied = span.end;
    }
    words.extend_from_slice(&view.text[copied..line.words.end]);
    words.into()
}

impl Listing<'_> {
    /// A line as it is shown.
    pub(super) fn text(&self, line: usize) -> &[u8] {
        self.view.text[self.layout.lines[line].start..].lines().next().unwrap_or_default()
    }

    pub(super) fn targets_of(&self, line: usize) -> &[Option<(Spot, u64)>] {
        &self.targets[self.layout.lines[line].references.clone()]
    }

    pub(super) fn signature(&self) -> u64 {
        fingerprint(&self.words)
    }
}
