//! Checking what lies between functions. It is known to be filler; its length and spelling remain.

use std::ops::Range;

use crate::align::Matching;
use crate::elf::Files;
use crate::elf::binary::Binary;
use crate::elf::sections::Use;
use crate::elf::tally::Tally;
use crate::{Node, Pair, Side, opaque};

/// Some assemblers align functions without raising their section's alignment.
const USUAL_ALIGNMENT: u64 = 64;

/// A node for each stretch of filler that alignment does not explain, with the functions next to it.
pub(super) fn check(files: &Files<'_>, functions: &Matching, tally: &mut Tally) -> Vec<(Pair<Option<usize>>, Node)> {
    let mut nodes = Vec::new();
    let mut compare = |fillers: Pair<Filler<'_>>, beside: Pair<Option<usize>>, name: &dyn Fn() -> String| {
        let bytes = fillers.as_ref().map(|filler| filler.bytes);
        if bytes.is_same() {
            return;
        }
        // Filler of one length has no reason to change, unless the functions around it did.
        let is_respelled = bytes.old.len() == bytes.new.len()
            && fillers
                .as_ref()
                .map(|filler| filler.before)
                .transpose()
                .is_none_or(|before| functions.partner(Side::Old, before.old) == Some(before.new));
        if fillers.all(|filler| filler.is_short) && !is_respelled {
            tally.count("padding", 1);
        } else {
            nodes.push((beside, Node { names: Pair::both(name()), ..opaque::compare(files.context, bytes) }));
        }
    };
    for pair in functions.merged() {
        let name = || {
            let side = if pair.old.is_some() { Side::Old } else { Side::New };
            format!("padding before {}", files.namer.function(side, pair[side].unwrap_or_default()))
        };
        compare(
            files
                .binaries
                .zip(pair)
                .map(|(binary, function)| function.map(|at| before(binary, at)).unwrap_or_default()),
            pair,
            &name,
        );
    }
    for entry in files.sections.used_as(Use::Code) {
        let tails = files.binaries.zip(entry.sides).map(|(binary, section)| {
            let Some(section) = section else { return Filler::default() };
            let last =
                binary.functions[..binary.functions.partition_point(|f| f.places.start < section.places().end)].last();
            let start = last.map_or(section.place, |last| last.places.end.max(section.place));
            let filler = Filler::new(section, start..section.places().end, None);
            let is_aligned = filler.bytes.is_empty() || section.size().is_multiple_of(4);
            Filler { is_short: filler.is_short && is_aligned, ..filler }
        });
        compare(tails, Pair::both(None), &|| format!("padding at the end of {}", entry.label()));
    }
    nodes
}

struct Filler<'b> {
    bytes: &'b [u8],
    is_short: bool,
    /// The function before it.
    before: Option<usize>,
}

impl Default for Filler<'_> {
    fn default() -> Self {
        Self { bytes: &[], is_short: true, before: None }
    }
}

impl<'b> Filler<'b> {
    fn new(section: &'b whydiff_formats::elf::Section<'b>, places: Range<u64>, before: Option<usize>) -> Self {
        let bytes = section.bytes(places);
        Self { bytes, is_short: (bytes.len() as u64) < section.align.max(USUAL_ALIGNMENT), before }
    }
}

fn before<'b>(binary: &'b Binary<'b>, position: usize) -> Filler<'b> {
    let function = &binary.functions[position];
    let section = &binary.elf[function.section];
    let before = position.checked_sub(1).filter(|&before| binary.functions[before].section == function.section);
    let start = before.map_or(section.place, |before| binary.functions[before].places.end);
    Filler::new(section, start..function.places.start, before)
}
