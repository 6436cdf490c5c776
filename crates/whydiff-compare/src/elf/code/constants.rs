//! Changes in nothing but immediates.

use super::body::Decoders;
use super::listing::{Aligned, Listing};
use crate::align::{Hunk, steps};
use crate::elf::judge::Judge;
use crate::{Pair, Side};

/// How many instructions may lie between a string's address and its length.
const NEAR: usize = 6;

/// An instruction that differs from its partner only in immediates.
pub(super) struct ChangedConstant {
    steps: Pair<usize>,
    /// Their values, if one changed and it accounts for every changed bit.
    values: Option<Pair<u64>>,
}

/// Those in `hunks`, if the hunks hold nothing else, as when a source file passes its line numbers and gains a line.
pub(super) fn only_constants(
    aligned: &Aligned<'_>,
    hunks: &[Hunk],
    decoders: &mut Pair<Decoders<'_>>,
) -> Option<Vec<ChangedConstant>> {
    let listings = aligned.listings.as_ref();
    let compare = |steps: Pair<usize>| {
        let texts = Pair::from_fn(|side| text(listings[side], steps[side], &mut decoders[side])).transpose()?;
        let words = texts.as_ref().map(|text| text.split([' ', ',', '=']).filter(|word| !word.is_empty()));
        let (constants, others) = {
            let parts = words.map(|words| words.partition::<Vec<_>, _>(|word| is_constant(word)));
            (Pair::new(parts.old.0, parts.new.0), Pair::new(parts.old.1, parts.new.1))
        };
        let mut changed = constants.old.iter().zip(&constants.new).filter(|(old, new)| old != new);
        let sole = changed.next().filter(|_| changed.next().is_none());
        let bytes = listings.zip(steps).map(|(listing, step)| listing.bytes(step));
        let bits: u32 = bytes.old.iter().zip(bytes.new).map(|(old, new)| (old ^ new).count_ones()).sum();
        let values = sole.and_then(|(old, new)| Pair::new(value(old), value(new)).transpose());
        let is_whole =
            |values: &Pair<u64>| bytes.map(<[u8]>::len).is_same() && (values.old ^ values.new).count_ones() == bits;
        others.is_same().then(|| ChangedConstant { steps, values: values.filter(is_whole) })
    };
    let are_side_by_side = hunks.iter().all(|hunk| hunk.old.len() == hunk.new.len());
    are_side_by_side.then(|| hunks.iter().flat_map(steps).map(compare).collect())?
}

/// Whether each is the length of a resized string whose address an instruction near it takes, one for each address.
pub(super) fn are_string_lengths(aligned: &Aligned<'_>, constants: &[ChangedConstant], judge: &Judge<'_>) -> bool {
    let mut taken = Vec::new();
    let is_length = |constant: &ChangedConstant| {
        let Some(lengths) = constant.values else { return false };
        let target = |side: Side, step: usize| {
            let listing = Some(&aligned.listings[side]).filter(|listing| step < listing.instructions.len())?;
            listing
                .references(step)
                .first()
                .map(|found| found.target)
                .or_else(|| listing.links(step).first()?.target_place())
        };
        let mut near = (1..=NEAR as isize)
            .flat_map(|by| [-by, by])
            .map(|by| constant.steps.map(|step| step.wrapping_add_signed(by)));
        let found = near.find(|steps| {
            let starts = Pair::from_fn(|side| target(side, steps[side])).transpose();
            !taken.contains(steps) && starts.is_some_and(|starts| judge.measure_resized_string(starts, lengths))
        });
        taken.extend(found);
        found.is_some()
    };
    constants.iter().all(is_length)
}

fn text(listing: &Listing<'_>, step: usize, decoders: &mut Decoders<'_>) -> Option<String> {
    let arch = listing.function.arch.filter(|_| listing.is_plain(step))?;
    let mut text = String::new();
    decoders.get(arch).write(listing.code, listing.function.places.start, listing.instructions[step], None, &mut text);
    Some(text)
}

fn is_constant(word: &str) -> bool {
    word.trim_start_matches(['$', '#', '-']).starts_with(|c: char| c.is_ascii_digit()) && !word.contains('(')
}

fn value(word: &str) -> Option<u64> {
    let digits = word.trim_start_matches(['$', '#']);
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}
