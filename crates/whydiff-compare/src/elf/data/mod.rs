//! Comparing data sections: bytes, with the pointers among them checked against the map.

mod anchors;
mod attachments;
mod cuts;
mod describe;
mod discover;
mod lone_strings;
mod plan;
mod region;
mod sizes;
mod verify;

use std::ops::Range;

use attachments::Owner;
pub(super) use attachments::{Attachment, find_attachments};
pub(super) use cuts::find_cuts;
use describe::{Describer, Strings};
pub(super) use discover::{find_unlisted_links, holds_slots};
use foldhash::HashSet;
use lone_strings::LoneStrings;
use plan::{Plan, Span};
use rayon::prelude::*;
use region::Region;
use verify::{Verifier, side_by_side};
use whydiff_formats::Error;

use super::binary::Binary;
use super::code::{self, CodeChanges, function_key};
use super::links::{Link, LinkKind};
use super::map::{AddressMap, Vote, Votes, without_rivals};
use super::sections::{Entry, Sections, Use};
use super::tally::STRING_LENGTHS;
use super::{Files, Tally};
use crate::{Evidence, Group, Node, Pair, Side, hints, opaque};

/// Pointers in aligned data vote for more data. Chains longer than this are left to content and position.
const ROUNDS: usize = 3;

/// The data sections of both files, aligned.
pub(super) struct Alignment<'b> {
    sections: Vec<Aligned<'b>>,
}

struct Aligned<'b> {
    entry: Entry<'b>,
    regions: Option<Pair<Region<'b>>>,
    plan: Option<Plan>,
}

struct CheckedSection<'f> {
    node: Node,
    changes: Vec<Span>,
    tally: Tally,
    /// Those on one side only, which are explained for the file as a whole.
    strings: Strings<'f>,
}

pub(super) struct Checked {
    pub(super) nodes: Vec<Node>,
    pub(super) changed: ChangedData,
}

/// The places of the data that is reported as changed.
#[derive(Default)]
pub(super) struct ChangedData {
    places: Pair<Vec<Range<u64>>>,
    /// The lengths of the changed strings.
    string_lengths: HashSet<Pair<u64>>,
}

impl ChangedData {
    /// Whether a string changed to or from a length that takes more than a byte to state.
    pub(super) fn has_long_resized_string(&self) -> bool {
        self.string_lengths.iter().any(|lengths| lengths.any(|&length| length >= u8::MAX.into()))
    }

    pub(super) fn has_resized_string(&self, lengths: Pair<u64>) -> bool {
        self.string_lengths.contains(&lengths)
    }

    /// Whether something within `places` or at its end changed.
    pub(super) fn touches(&self, side: Side, places: Range<u64>) -> bool {
        let changes = &self.places[side];
        changes
            .get(changes.partition_point(|change| change.end < places.start))
            .is_some_and(|change| change.start <= places.end)
    }
}

impl<'b> Alignment<'b> {
    pub(super) fn new(
        binaries: Pair<&'b Binary<'b>>,
        sections: &Sections<'b>,
        code: &code::Alignment<'_>,
        votes: &mut Votes,
    ) -> Self {
        let prepare = |&entry: &Entry<'b>| {
            let region = |side: Side| {
                Some(Region::new(binaries[side], entry.sides[side]?, &function_key(&code.functions, side)))
            };
            Aligned { entry, regions: Pair::new(Side::Old, Side::New).par_map(region).transpose(), plan: None }
        };
        let mut sections: Vec<_> =
            sections.used_as(Use::Data).collect::<Vec<_>>().into_par_iter().map(prepare).collect();
        for _ in 0..ROUNDS {
            let cast: Vec<_> = sections.par_iter_mut().map(|section| section.align(votes)).collect();
            if cast.iter().all(Vec::is_empty) {
                break;
            }
            votes.cast(cast.into_iter().flatten());
            votes.count();
        }
        Self { sections }
    }

    pub(super) fn finish_map(&self, map: &mut AddressMap) {
        self.sections.iter().filter_map(|section| section.plan.as_ref()).for_each(|plan| plan.add_to(map));
    }

    pub(super) fn check(&self, files: &Files<'_>, code: &CodeChanges, tally: &mut Tally) -> Result<Checked, Error> {
        let checked: Vec<_> =
            self.sections.par_iter().map(|section| section.check(files, code)).collect::<Result<_, _>>()?;
        let (mut nodes, mut changed) = (Vec::new(), ChangedData::default());
        let mut lone_strings = LoneStrings::default();
        for CheckedSection { node, changes, tally: counted, strings } in checked {
            lone_strings.add(strings, nodes.len());
            nodes.push(node);
            tally.add(counted);
            let length =
                |change: &Span, side: Side| Some(files.binaries[side].string_at(change[side].start)?.len() as u64);
            changed
                .string_lengths
                .extend(changes.iter().filter_map(|change| Pair::from_fn(|side| length(change, side)).transpose()));
            for side in Side::BOTH {
                changed.places[side].extend(changes.iter().map(|change| change[side].clone()));
            }
        }
        Side::BOTH.into_iter().for_each(|side| changed.places[side].sort_by_key(|change| change.end));
        lone_strings.blame(&mut nodes);
        Ok(Checked { nodes, changed })
    }
}

/// A compiler picks a string's section by its length, so a changed one may have moved to another.
pub(super) fn pin_strings_across_sections(binaries: Pair<&Binary<'_>>, votes: &Votes, map: &mut AddressMap) {
    let is_lone_string = |side: Side, place: u64| {
        let binary = binaries[side];
        map.get(side, place).is_none() && binary.is_cut(place) && binary.string_at(place).is_some()
    };
    let voted = votes.between(Pair::both(0..u64::MAX)).map(|vote| vote.places);
    let pins = without_rivals(voted.filter(|places| Side::BOTH.iter().all(|&side| is_lone_string(side, places[side]))));
    map.pin(pins);
    map.seal();
}

impl Aligned<'_> {
    /// Aligns the section unless its plan already satisfies every vote, and returns the votes of its own links.
    fn align(&mut self, votes: &Votes) -> Vec<Pair<u64>> {
        let Some(regions) = self.regions.as_ref().map(Pair::as_ref) else { return Vec::new() };
        let votes: Vec<Vote> = votes.between(regions.map(|region| region.section.places())).collect();
        let before = self.plan.as_ref().map(|plan| {
            let mut map = AddressMap::default();
            plan.add_to(&mut map);
            map.seal();
            map
        });
        let is_met = |map: &AddressMap, places: Pair<u64>| map.get(Side::Old, places.old) == Some(places.new);
        if before.as_ref().is_some_and(|map| votes.iter().all(|vote| is_met(map, vote.places))) {
            return Vec::new();
        }
        let plan = self.plan.insert(Plan::new(regions, &votes));
        let mut cast = Vec::new();
        for piece in &plan.pieces {
            let links = regions.zip(piece.ranges()).map(|(region, places)| region.binary.links_in(places));
            for (offset, links) in side_by_side(links, piece.starts) {
                if before.as_ref().is_none_or(|map| !is_met(map, piece.starts.map(|start| start + offset))) {
                    let targets = |(old, new)| Link::vote(Pair::new(old, new));
                    cast.extend(links.old.iter().zip(links.new).filter_map(targets));
                }
            }
        }
        cast
    }

    fn check<'f>(&'f self, files: &'f Files<'f>, code: &'f CodeChanges) -> Result<CheckedSection<'f>, Error> {
        let mut node = Node::named(self.entry.label());
        let describer = Describer { files, sections: self.entry.sides, code };
        let Some((plan, sections)) = self.plan.as_ref().zip(self.entry.sides.transpose()) else {
            let whole = self.entry.sides.map(|section| section.map_or(0..0, |section| section.places()));
            let changes: Vec<_> =
                Some(whole).into_iter().filter(|whole| whole.any(|range| !range.is_empty())).collect();
            let (folded, changes) = self.fold(files, code, changes);
            let strings = describer.describe(&changes, true, &mut node);
            let mut tally = Tally::default();
            tally.count(ATTACHMENTS, folded.len());
            return Ok(CheckedSection { node, changes, tally, strings });
        };
        let mut verifier = Verifier {
            files,
            sections,
            tally: Tally::default(),
            changes: plan.changes.clone(),
            unfolded: Default::default(),
        };
        plan.pieces.iter().for_each(|&piece| verifier.piece(piece));
        let Verifier { mut tally, mut changes, unfolded, .. } = verifier;
        changes.extend(self.links_left_out(files, plan));
        let mut sizes: Vec<_> = changes.extract_if(.., |change| sizes::is_of_module(files, plan, change)).collect();
        tally.count("sizes of embedded modules", sizes.len());
        let lengths: Vec<_> = changes.extract_if(.., |change| sizes::is_of_string(files, change)).collect();
        tally.count(STRING_LENGTHS, lengths.len());
        sizes.extend(lengths);

        let (folded, changes) = self.fold(files, code, changes);
        let mut changes = describer.widen(changes);
        let strings = describer.describe(&changes, true, &mut node);
        tally.count(if holds_slots(sections.old) { "GOT entries for changed code" } else { ATTACHMENTS }, folded.len());
        tally.count("padding", plan.paddings);
        tally.order(self.entry.label(), "string", plan.moved_strings);
        tally.order(self.entry.label(), "entry", plan.moved_entries);
        if files.context.options.full {
            node.adopt(Node { diff: unfolded.finish(), ..Node::named("addresses that follow") });
            let mut rest = Node::named("changed with the code");
            describer.describe(&describer.widen(folded), false, &mut rest);
            node.adopt(rest);
            let mut stated = Node::named("sizes that follow");
            describer.describe(&describer.widen(sizes), false, &mut stated);
            node.adopt(stated);
        }
        for module in &plan.modules {
            let names =
                Pair::from_fn(|side| format!("LLVM bitcode at {}", files.namer.location(side, module[side].start)));
            let bytes = Pair::from_fn(|side| {
                let bytes = sections[side].bytes(module[side].clone());
                if sections[side].compression.is_some() {
                    bytes.to_vec().into()
                } else {
                    files.bytes[side].slice_ref(bytes)
                }
            });
            node.adopt(opaque::compare_embedded(files.context, bytes, names)?);
        }
        node.adopt(order(files, &plan.moved_objects));
        changes.extend(plan.modules.iter().cloned());
        Ok(CheckedSection { node, changes, tally, strings })
    }

    /// Links in what the plan took for padding or for a module.
    fn links_left_out(&self, files: &Files<'_>, plan: &Plan) -> Vec<Span> {
        let mut left_out = Vec::new();
        for (side, section) in Side::BOTH.into_iter().filter_map(|side| Some((side, self.entry.sides[side]?))) {
            let pieces = plan.pieces.iter().map(|piece| piece.ranges());
            let mut covered: Vec<_> =
                pieces.chain(plan.changes.iter().cloned()).map(|span| span[side].clone()).collect();
            covered.sort_by_key(|range| range.start);
            let mut next = section.place;
            let elsewhere = self.entry.sides[side.other()].map_or(0, |other| other.place);
            for range in covered.into_iter().chain(Some(section.places().end..section.places().end)) {
                for link in files.binaries[side].links_in(next..range.start.max(next)) {
                    let field = link.place..link.end().max(link.place + 1);
                    left_out.push(Pair::from_fn(|own| if own == side { field.clone() } else { elsewhere..elsewhere }));
                }
                next = next.max(range.end);
            }
        }
        left_out
    }

    /// Splits `changes` into those that are a part of a change in the code, and the others.
    fn fold(&self, files: &Files<'_>, code: &CodeChanges, changes: Vec<Span>) -> (Vec<Span>, Vec<Span>) {
        let describes_changed_code = |side: Side, places: &Range<u64>| {
            let attachments = &files.binaries[side].attachments;
            let from = attachments.partition_point(|attachment| attachment.places.end <= places.start);
            let mut next = places.start;
            for Attachment { places: own, owner } in
                attachments[from..].iter().take_while(|found| found.places.start < places.end)
            {
                let has_reason = match *owner {
                    Owner::Function(function) => code.is_changed(side, function),
                    Owner::Shared => code.has_cause && places.start <= own.start && own.end <= places.end,
                    Owner::Index => true,
                };
                if own.start > next || !has_reason {
                    return false;
                }
                next = own.end;
            }
            next >= places.end
        };
        // Any use of a new slot is a changed instruction, which names it.
        let is_unused_slot = |side: Side, places: &Range<u64>| {
            let binary = files.binaries[side];
            let is_relocated = |place: u64| {
                binary
                    .links_in(place..place + 1)
                    .first()
                    .is_some_and(|link| matches!(link.kind, LinkKind::Relocation(_)))
            };
            places.clone().step_by(binary.elf.word_size()).all(is_relocated)
        };
        let are_slots = holds_slots(self.entry.either()) && code.has_cause;
        changes.into_iter().partition(|change| {
            let test: &dyn Fn(Side, &Range<u64>) -> bool =
                if are_slots && change.any(Range::is_empty) { &is_unused_slot } else { &describes_changed_code };
            Side::BOTH.iter().all(|&side| change[side].is_empty() || test(side, &change[side]))
        })
    }
}

const ATTACHMENTS: &str = "unwind data of changed functions";

fn order(files: &Files<'_>, moved: &[Pair<u64>]) -> Node {
    let mut node = Node::named("order");
    for places in moved {
        let Pair { old, new } = Pair::from_fn(|side| files.namer.location(side, places[side]));
        node.comments.push(if old == new { format!("Moved {old}") } else { format!("Moved {old} to {new}") });
    }
    if !moved.is_empty() {
        node.blame(
            Evidence::reordered(moved.len(), "data object")
                .in_group(Group::of(hints::LINK_ORDER))
                .with_hint(hints::LINK_ORDER),
        );
    }
    node
}
