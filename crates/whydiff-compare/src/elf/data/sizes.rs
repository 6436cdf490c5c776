//! Changed words that state the size of something else that changed, and are right on both sides.

use super::plan::{Plan, Span};
use crate::Pair;
use crate::elf::Files;

/// The places of the aligned words of `width` bytes that hold all of `change`, and their values.
fn words(files: &Files<'_>, change: &Span, width: u64) -> Option<Pair<(u64, u64)>> {
    let word = |side| {
        let (range, binary) = (&change[side], files.binaries[side]);
        let start = range.start & !(width - 1);
        let is_number =
            !range.is_empty() && range.end - start <= width && binary.links_in(start..start + width).is_empty();
        Some((start, binary.elf.number_at(start, width as usize).filter(|_| is_number)?))
    };
    Pair::from_fn(word).transpose()
}

pub(super) fn is_of_module(files: &Files<'_>, plan: &Plan, change: &Span) -> bool {
    let mut sizes = plan.modules.iter().map(|module| module.as_ref().map(|module| module.end - module.start));
    words(files, change, 4).is_some_and(|words| sizes.any(|sizes| sizes == words.map(|(_, value)| value)))
}

/// Whether it is the length after a pointer to a string, as in a slice of Rust's or a `string_view`.
pub(super) fn is_of_string(files: &Files<'_>, change: &Span) -> bool {
    let width = files.binaries.old.elf.word_size() as u64;
    words(files, change, width).is_some_and(|words| {
        let starts = files.binaries.zip(words).map(|(binary, (place, _))| {
            let pointer = place.checked_sub(width)?;
            binary.links_in(pointer..pointer + 1).first()?.target_place()
        });
        starts
            .transpose()
            .is_some_and(|starts| files.judge.measure_resized_string(starts, words.map(|(_, value)| value)))
    })
}
