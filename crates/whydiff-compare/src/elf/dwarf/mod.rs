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
    // A section on one side only is a cause among the section headers, and has nothing to be compared with.
    if !files.sections.used_as(Use::Debug).any(|entry| entry.sides.all(Option::is_some)) {
        return (node, tally);
    }
    let mut covered: Pair<Vec<Range<u64>>> = Pair::default();
    let mut state = residue::State { has_changed_units: false, is_encoded_alike: true };
    if let Some(infos) = files.binaries.map(|binary| binary.elf.debug_info()).transpose() {
        let comparer = UnitComparer { files, code, data };
        let outcomes = compare_units(&comparer, infos.as_ref(), &mut tally);
        let mut rows = AddressMap::default();
        outcomes.iter().flat_map(|outcome| &outcome.pieces).for_each(|&piece| rows.add(piece));
        rows.seal();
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
            state.is_encoded_alike &= outcome.is_encoded_alike;
            Side::BOTH.into_iter().for_each(|side| covered[side].append(&mut outcome.covered[side]));
            tally.add(outcome.tally);
            node.adopt(outcome.node);
        }
        // Empty ranges set the tables apart, so that their order does not count.
        for side in Side::BOTH {
            covered[side].extend(infos[side].abbreviation_tables().into_iter().map(|start| start..start));
        }
    }
    residue::check(files, covered, &state, &mut node, &mut tally);
    (node, tally)
}

fn compare_units(comparer: &UnitComparer<'_>, infos: Pair<&DebugInfo<'_>>, tally: &mut Tally) -> Vec<Outcome> {
    let names = infos.par_map(DebugInfo::unit_names);
    let mut matching = Matching::by_key(names.as_ref().map(Vec::as_slice), |side, unit| names[side][unit]);
    // A name may hold the build's folder.
    matching.join_equal(|side, unit| names[side][unit].rsplit(|&byte| byte == b'/').next());
    matching.join_equal(|_, _| (!comparer.code.has_cause).then_some(()));
    tally.order(".debug_info", "debug unit", count_moved(matching.pairs().map(|pair| pair.new)));

    let compare = |positions: Pair<Option<usize>>| {
        let name = |side: Side| Some(printable(names[side][positions[side]?]).into_owned());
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
    let mut rest = comparer.compare(infos.map(DebugInfo::rest));
    rest.node.names = Pair::both(".debug_frame".into());
    outcomes.push(rest);
    outcomes
}
