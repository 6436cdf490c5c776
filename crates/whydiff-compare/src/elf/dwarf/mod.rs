//! Comparing debug information by meaning, unit by unit.

mod residue;
mod rows;

use std::ops::Range;

use rayon::prelude::*;
use rows::{Outcome, UnitComparer};
use whydiff_formats::elf::debug_info::{DebugInfo, Unit};
use whydiff_formats::text::printable;

use super::Files;
use super::code::CodeChanges;
use super::data::ChangedData;
use super::map::AddressMap;
use super::sections::Use;
use super::tally::Tally;
use crate::align::{Matching, count_moved};
use crate::{Evidence, Kind, Node, Pair, Side};

pub(super) fn check(files: &Files<'_>, code: &CodeChanges, data: &ChangedData) -> (Node, Tally) {
    let (mut node, mut tally) = (Node::named("debug information"), Tally::default());
    // Stripping is a cause among the section headers, and leaves nothing to compare with.
    if files.sections.used_as(Use::Debug).all(|entry| entry.sides.any(Option::is_none) || entry.data().is_same())
        && !has_units_on_both_sides(files)
    {
        return (node, tally);
    }
    let mut covered: Pair<Vec<Range<u64>>> = Pair::default();
    let mut state = residue::State { has_changed_units: false, may_be_encoded_anew: false };
    if let Some(infos) = files.binaries.map(|binary| binary.elf.debug_info()).transpose() {
        let comparer = UnitComparer { files, code, data };
        let outcomes = compare_units(&comparer, infos.as_ref(), &mut tally);
        let mut rows = AddressMap::default();
        rows.add(outcomes.iter().flat_map(|outcome| &outcome.pieces).copied());
        rows.seal();
        let has_reason =
            outcomes.iter().any(|outcome| outcome.is_changed || outcome.has_noise) || data.has_long_resized_string();
        for mut outcome in outcomes {
            let astray = outcome
                .foreign_rows
                .iter()
                .filter(|places| rows.get(Side::Old, places.old) != Some(places.new))
                .count();
            if astray > 0 && !code.has_cause {
                outcome
                    .node
                    .comments
                    .push(format!("{astray} of its references into other units lead to other entries"));
                outcome.node.blame(Evidence::counted(
                    Kind::Content,
                    astray,
                    "reference between debug units",
                    "changed",
                ));
            }
            state.has_changed_units |= outcome.is_changed;
            state.may_be_encoded_anew |= !outcome.is_encoded_alike && has_reason;
            if !outcome.is_encoded_alike && !has_reason && outcome.node.is_empty() {
                outcome.node.comments.push("The same meaning, encoded in another way".into());
                outcome.node.blame(Evidence::counted(Kind::Content, 1, "debug unit", "encoded in another way"));
            }
            Side::BOTH.into_iter().for_each(|side| covered[side].append(&mut outcome.covered[side]));
            tally.add(outcome.tally);
            node.adopt(outcome.node);
        }
        // Empty ranges set the tables apart, so that their order does not count.
        for side in Side::BOTH {
            covered[side].extend(infos[side].abbreviation_tables().into_iter().map(|start| start..start));
        }
    }
    for side in Side::BOTH.into_iter().filter(|&side| files.binaries[side].elf.debug_units_overlap()) {
        let which = side.ordinal();
        node.comments
            .push(format!("The units of the {which} share line tables out of all proportion, so bytes are compared"));
    }
    residue::check(files, covered, &state, &mut node, &mut tally);
    (node, tally)
}

pub(super) fn has_units_on_both_sides(files: &Files<'_>) -> bool {
    files.binaries.all(|binary| binary.elf.section_named(".debug_info").is_some())
}

fn compare_units(comparer: &UnitComparer<'_>, infos: Pair<&DebugInfo<'_>>, tally: &mut Tally) -> Vec<Outcome> {
    let names = infos.par_map(DebugInfo::unit_names);
    let mut matching = Matching::by_key(names.as_ref().map(Vec::as_slice), |side, unit| &names[side][unit]);
    // A name may hold the build's folder.
    matching.join_equal(|side, unit| names[side][unit].rsplit(|&byte| byte == b'/').next());
    matching.join_equal(|_, _| (!comparer.code.has_cause).then_some(()));
    tally.order(".debug_info", "debug unit", count_moved(matching.pairs().map(|pair| pair.new)));

    let compare = |positions: Pair<Option<usize>>| {
        let name = |side: Side| Some(printable(&names[side][positions[side]?]).into_owned());
        let read = |side: Side| positions[side].map_or(Ok(Unit::default()), |position| infos[side].unit(position));
        let mut outcome = match Pair::from_fn(read) {
            Pair { old: Ok(old), new: Ok(new) } => comparer.compare(Pair::new(old, new)),
            // What could not be read is not covered, and so is compared as bytes.
            Pair { old, new } => {
                let error = old.err().or(new.err()).map(|error| error.to_string()).unwrap_or_default();
                let mut outcome = Outcome::default();
                outcome.node.comments.push(format!("This unit cannot be read: {}", printable(error.as_bytes())));
                outcome
            }
        };
        outcome.node.names = Pair::from_fn(|side| name(side).or_else(|| name(side.other())).unwrap_or_default());
        outcome
    };
    let mut outcomes: Vec<_> = matching.merged().into_par_iter().with_max_len(1).map(compare).collect();
    let in_new_order = |place: u64| comparer.files.judge.map.get(Side::Old, place).unwrap_or(place);
    let frames = Pair::new(infos.old.rest(in_new_order), infos.new.rest(|place| place));
    for (name, units) in [(".debug_frame", frames), (".debug_macro", infos.par_map(DebugInfo::imported_macros))] {
        let mut outcome = comparer.compare(units);
        outcome.node.names = Pair::both(name.into());
        outcomes.push(outcome);
    }
    outcomes
}
