//! Writing the instructions that are shown, with references by name.

use std::cell::OnceCell;
use std::fmt::Write;

use foldhash::HashSet;
use whydiff_disasm::Role;
use whydiff_formats::elf::SourceLines;
use whydiff_formats::text::printable;

use super::body::Decoders;
use super::listing::{Aligned, Listing, Strictness};
use crate::align::{Hunk, equal_runs, steps};
use crate::elf::Files;
use crate::elf::binary::Binary;
use crate::unified::{self, Lines, Rows};
use crate::words::counted;
use crate::{Node, Pair, Side};

/// The unchanged instructions shown around a change.
const CONTEXT: usize = 1;

/// What one thread needs to write functions.
pub(super) struct Renderer<'f, 'b> {
    pub(super) files: &'f Files<'f>,
    pub(super) decoders: Pair<Decoders<'b>>,
    source_lines: Pair<OnceCell<Option<SourceLines<'f>>>>,
    /// A change of this length or more is only measured.
    longest: usize,
}

/// How many instructions `hunks` remove and add.
pub(super) fn length_of(hunks: &[Hunk]) -> usize {
    hunks.iter().map(|hunk| hunk.old.len() + hunk.new.len()).sum()
}

/// About how many instructions a function has.
pub(super) fn lone_length(binary: &Binary<'_>, function: usize) -> usize {
    binary.code(function).len() / 4
}

fn not_listed(what: String) -> Vec<String> {
    vec![format!("{what}, which --full lists")]
}

impl<'f, 'b> Renderer<'f, 'b> {
    pub(super) fn new(files: &'f Files<'f>, decoders: Pair<Decoders<'b>>, longest: usize) -> Self {
        Self { files, decoders, longest, source_lines: Pair::default() }
    }

    pub(super) fn pair(&mut self, aligned: &Aligned<'_>, hunks: &[Hunk], is_brief: bool) -> Node {
        let listings = aligned.listings.as_ref();
        let names = Pair::from_fn(|side| self.files.namer.function(side, listings[side].position));
        if !hunks.is_empty() && length_of(hunks) >= self.longest {
            let comments = not_listed(format!("{} removed or added", counted(length_of(hunks), "instruction")));
            return Node { names, comments, ..Node::default() };
        }
        let mut node = Node { names, diff: self.diff(listings.map(Some), hunks, is_brief), ..Node::default() };
        if self.files.context.options.full {
            let moved = Node { diff: self.moved_addresses(aligned, hunks), ..Node::named("addresses that follow") };
            node.adopt(moved);
        }
        node
    }

    pub(super) fn lone(&mut self, side: Side, binary: &Binary<'_>, position: usize) -> Node {
        let node = Node::named(self.files.namer.function(side, position));
        if lone_length(binary, position) >= self.longest {
            let verb = if side == Side::Old { "removed" } else { "added" };
            let comments = not_listed(format!("{} of code {verb}", counted(binary.code(position).len(), "byte")));
            return Node { comments, ..node };
        }
        let listing = Listing::new(binary, position, Strictness::IgnoreLayout, &mut self.decoders[side]);
        let listings = Pair::from_fn(|own| Some(&listing).filter(|_| own == side));
        let whole = listings.map(|listing| 0..listing.map_or(0, |listing| listing.instructions.len()));
        Node { diff: self.diff(listings, &[whole], false), ..node }
    }

    fn diff(&mut self, listings: Pair<Option<&Listing<'_>>>, hunks: &[Hunk], is_brief: bool) -> String {
        if hunks.is_empty() {
            return String::new();
        }
        let targets = |listing: &Listing<'_>| {
            let references = listing.binary.bodies[listing.position].references.iter();
            references
                .map(|reference| reference.target)
                .filter(|target| listing.function.places.contains(target))
                .collect()
        };
        let labels = listings.map(|listing| listing.map(targets).unwrap_or_default());
        let lengths = listings.map(|listing| listing.map_or(0, |listing| listing.instructions.len()));
        let context = if self.files.context.options.full {
            unified::CONTEXT
        } else if is_brief {
            0
        } else {
            CONTEXT
        };
        unified::render(hunks, lengths, context, &mut Page { renderer: self, listings, labels })
    }

    /// The instructions outside `hunks` whose bytes differ, with their real addresses.
    fn moved_addresses(&mut self, aligned: &Aligned<'_>, hunks: &[Hunk]) -> String {
        let listings = aligned.listings.as_ref();
        let runs = equal_runs(hunks, listings.map(|listing| listing.instructions.len()));
        let mut rows = Rows::default();
        for steps in runs.flat_map(|run| steps(&run)) {
            if !Pair::from_fn(|side| listings[side].bytes(steps[side])).is_same() {
                rows.push(Pair::from_fn(|side| {
                    let mut line = format!("{:8x}:  ", listings[side].places(steps[side]).start);
                    self.instruction(side, listings[side], steps[side], None, &mut line);
                    Some(line)
                }));
            }
        }
        rows.finish()
    }

    fn instruction(&mut self, side: Side, listing: &Listing<'_>, step: usize, name: Option<&str>, out: &mut String) {
        match listing.function.arch {
            Some(arch) => {
                let decoder = self.decoders[side].get(arch);
                decoder.write(listing.code, listing.function.places.start, listing.instructions[step], name, out);
            }
            None => listing.bytes(step).iter().for_each(|byte| _ = write!(out, "{byte:02x} ")),
        }
    }

    fn source_line(&self, side: Side, place: u64) -> Option<(&str, u32)> {
        let elf = self.files.namer.debug_files[side].unwrap_or(self.files.binaries[side].elf);
        self.source_lines[side].get_or_init(|| elf.source_lines()).as_ref()?.at(place)
    }
}

/// The lines of one function's diff.
struct Page<'p, 'f, 'b> {
    renderer: &'p mut Renderer<'f, 'b>,
    listings: Pair<Option<&'p Listing<'p>>>,
    labels: Pair<HashSet<u64>>,
}

impl Lines for Page<'_, '_, '_> {
    fn write(&mut self, side: Side, step: usize, out: &mut String) {
        let Some(listing) = self.listings[side] else { return };
        let (files, place, from) = (self.renderer.files, listing.places(step).start, listing.position);
        let is_label = step > 0 && (self.labels[side].contains(&place) || files.judge.map.is_pinned(side, place));
        match is_label {
            true => _ = write!(out, "{:<8} ", files.namer.label(side, from, place) + ":"),
            false => out.push_str("         "),
        }

        let references = listing.references(step);
        let whole = |reference: &whydiff_disasm::Reference| match reference.role {
            // The upper half of an address is named after the whole, which the nearest reference within reach has.
            Role::HighPart => (step..listing.instructions.len())
                .take(32)
                .flat_map(|later| listing.references(later))
                .find(|later| later.role != Role::HighPart && later.target.abs_diff(reference.target) < 1 << 12)
                .map(|later| later.target),
            Role::LoneHighPart => None,
            Role::Possible if !listing.binary.image.position_dependent => None,
            _ => Some(reference.target),
        };
        let name = references.first().and_then(whole).map(|target| files.namer.target(side, target, Some(from)));
        self.renderer.instruction(side, listing, step, name.as_deref(), out);
        for link in listing.links(step) {
            _ = write!(out, "  # {}", files.namer.link(side, link, Some(from)));
        }
    }

    fn heading(&mut self, steps: Pair<usize>, out: &mut String) {
        let side =
            if self.listings.new.is_some_and(|new| !new.instructions.is_empty()) { Side::New } else { Side::Old };
        let Some(listing) = self.listings[side].filter(|listing| !listing.instructions.is_empty()) else { return };
        let place = listing.places(steps[side].min(listing.instructions.len() - 1)).start;
        let section = &listing.binary.elf[listing.function.section];
        _ = write!(out, " {:#x}", place - section.place + section.address);
        if let Some((file, line)) = self.renderer.source_line(side, place) {
            _ = write!(out, " {}:{line}", printable(file.as_bytes()));
        }
    }
}
