//! The one place that decides whether an address follows.

use whydiff_disasm::{Arch, Reference, Role};
use whydiff_formats::elf::Section;

use super::binary::Binary;
use super::links::{Link, LinkKind, Target};
use super::map::AddressMap;
use super::sections::{Sections, Use};
use crate::opaque::is_text;
use crate::{Pair, Side};

/// Smaller numbers equal a string's length by chance.
const SHORTEST_MEASURED: u64 = 8;

pub(super) struct Judge<'j> {
    binaries: Pair<&'j Binary<'j>>,
    sections: &'j Sections<'j>,
    pub(super) map: &'j AddressMap,
}

impl<'j> Judge<'j> {
    pub(super) fn new(binaries: Pair<&'j Binary<'j>>, sections: &'j Sections<'j>, map: &'j AddressMap) -> Self {
        Self { binaries, sections, map }
    }

    /// Whether the new place is exactly where the old one went.
    pub(super) fn follows(&self, places: Pair<u64>) -> bool {
        let mapped = self.map.get(Side::Old, places.old);
        let pointers = self.binaries.map(|binary| binary.image.global_pointer);
        if pointers.old == Some(places.old) && (mapped.is_none() || pointers.new == Some(places.new)) {
            return pointers.new == Some(places.new);
        }
        mapped == Some(places.new)
            || self.is_same_string(places)
            || self.is_same_bound(places, |section| section.places().end)
            || (mapped.is_none() && self.follows_unmapped(places))
    }

    /// A linker merges equal constant strings, and strings that end alike, so one may have several homes.
    fn is_same_string(&self, places: Pair<u64>) -> bool {
        let strings = self.binaries.zip(places).map(|(binary, place)| binary.string_at(place));
        strings.old.is_some() && strings.is_same()
    }

    /// Whether `lengths` differ, and are right for the text at `starts` on both sides. Compilers store a string's
    /// length beside its address, so a longer build folder changes both.
    pub(super) fn measure_resized_string(&self, starts: Pair<u64>, lengths: Pair<u64>) -> bool {
        let ends = starts.zip(lengths).map(|(start, length)| start.saturating_add(length));
        let beyond_text =
            Pair::from_fn(|side| lengths[side].checked_sub(self.binaries[side].string_at(starts[side])?.len() as u64));
        let is_all_text = |side: Side| {
            let home = self.binaries[side].elf.section_at(starts[side]).filter(|home| home.is_constant());
            let bytes = home.map(|home| home.bytes(starts[side]..ends[side])).unwrap_or_default();
            bytes.len() as u64 == lengths[side] && bytes.iter().copied().all(is_text)
        };
        !lengths.is_same()
            && lengths.all(|&length| length >= SHORTEST_MEASURED)
            && self.follows(starts)
            && ((beyond_text.is_same() && matches!(beyond_text.old, Some(0 | 1)))
                || (self.map.by_piece(Side::Old, ends.old) == Some(ends.new)
                    && Side::BOTH.into_iter().all(is_all_text)))
    }

    /// Whether both are the same bound of paired sections that hold no code.
    fn is_same_bound(&self, places: Pair<u64>, bound: fn(&Section<'_>) -> u64) -> bool {
        let elves = self.binaries.map(|binary| binary.elf);
        let near = [places.old.wrapping_sub(1), places.old].into_iter().filter_map(|place| elves.old.section_at(place));
        near.filter(|old| bound(old) == places.old && !old.is_code()).any(|old| {
            self.sections.partner(Side::Old, old.index).is_some_and(|new| bound(&elves.new[new]) == places.new)
        })
    }

    /// A place that holds nothing of its own: the end of a thing, a table's start, or a gap between sections.
    fn follows_unmapped(&self, places: Pair<u64>) -> bool {
        let is_taken =
            self.map.get(Side::New, places.new).is_some() || self.binaries.new.function_at(places.new).is_some();
        if self.is_end(places) && !(is_taken && self.binaries.old.function_at(places.old).is_some()) {
            return true;
        }
        let elves = self.binaries.map(|binary| binary.elf);
        if let Some(old) = elves.old.section_at(places.old) {
            return match self.sections.uses.old[old.index.0 as usize] {
                Use::Code => self.is_same_filler(places) || self.is_same_last_filler(old, places),
                Use::Data => self.is_same_bound(places, |section| section.place),
                _ => self.sections.partner(Side::Old, old.index).map(|new| &elves.new[new]).is_some_and(|new| {
                    (old.place == places.old || old.size() == new.size())
                        && places.old - old.place + new.place == places.new
                }),
            };
        }
        let is_outside = self.binaries.zip(places).all(|(binary, place)| !binary.image.mapped.contains(place));
        let keeps_distance = |Pair { old, new }: Pair<&Section<'_>>| {
            let is_near = |bound: u64| bound.abs_diff(places.old) <= 64;
            let agrees = |bounds: Pair<u64>| places.old.wrapping_sub(bounds.old) == places.new.wrapping_sub(bounds.new);
            [Pair::new(old.place, new.place), Pair::new(old.places().end, new.places().end)]
                .into_iter()
                .any(|bounds| is_near(bounds.old) && agrees(bounds))
        };
        (is_outside && places.is_same())
            || self.sections.entries.iter().filter_map(|entry| entry.sides.transpose()).any(keeps_distance)
    }

    /// Whether both lie in filler, equally far before paired functions. A table among code may start with zeros.
    fn is_same_filler(&self, places: Pair<u64>) -> bool {
        let next = self.binaries.zip(places).map(|(binary, place)| {
            let functions =
                &binary.functions[binary.functions.partition_point(|function| function.places.end <= place)..];
            functions.first().map(|function| function.places.start).filter(|&start| start > place)
        });
        next.transpose().is_some_and(|next| {
            next.old - places.old == next.new - places.new && self.map.get(Side::Old, next.old) == Some(next.new)
        })
    }

    /// Whether both lie after the last function of paired sections, equally far before their ends. Go ends its code there.
    fn is_same_last_filler(&self, old: &Section<'_>, places: Pair<u64>) -> bool {
        let Some(new) = self.sections.partner(Side::Old, old.index) else { return false };
        let ends = Pair::new(old, &self.binaries.new.elf[new]).map(|section| section.places().end);
        let is_last = |side: Side| {
            let functions = &self.binaries[side].functions;
            let before = &functions[..functions.partition_point(|function| function.places.start < ends[side])];
            before.last().is_some_and(|last| last.places.end <= places[side])
        };
        ends.old - places.old == ends.new.wrapping_sub(places.new) && Side::BOTH.into_iter().all(is_last)
    }

    /// Whether both lie just past bytes that correspond.
    pub(super) fn is_end(&self, places: Pair<u64>) -> bool {
        self.map.by_piece(Side::Old, places.old.wrapping_sub(1)) == Some(places.new.wrapping_sub(1))
    }

    /// Whether two instructions' references agree. `is_unchanged` tells whether the instructions' bytes are equal.
    pub(super) fn reference_follows(&self, references: Pair<&Reference>, is_unchanged: bool) -> bool {
        let targets = references.map(|reference| reference.target);
        match (references.old.role, references.new.role) {
            // The reference that it went into has the whole address, and is checked.
            (Role::HighPart, Role::HighPart) => true,
            (Role::HighPart | Role::LoneHighPart, Role::HighPart | Role::LoneHighPart) => {
                self.high_part_follows(targets)
            }
            (Role::Possible, Role::Possible) if is_unchanged => self.may_be_number(targets),
            (Role::Possible | Role::Address, Role::Possible | Role::Address) => self.follows(targets),
            (old, new) => old == new && self.follows(targets),
        }
    }

    /// An unchanged value may be a number, unless it is exactly where something starts that has since moved.
    fn may_be_number(&self, targets: Pair<u64>) -> bool {
        let old = self.binaries.old;
        let is_start = || {
            old.function_starting_at(targets.old).is_some()
                || old.names.before(targets.old).is_some_and(|(_, by)| by == 0)
                || old.elf.go_tables().types.binary_search(&targets.old).is_ok()
        };
        // A number with many zero bits is a mask or a size, and starts are round too.
        !(old.image.position_dependent && targets.old.trailing_zeros() < 12 && is_start()) || self.follows(targets)
    }

    /// The upper bits of an address whose lower bits were not found: some place within their reach must lead there.
    fn high_part_follows(&self, targets: Pair<u64>) -> bool {
        let is_power_pc = matches!(self.binaries.old.elf.arch(), Some(Arch::PowerPc64Be | Arch::PowerPc64Le));
        let reach: i64 = if is_power_pc { 1 << 16 } else { 1 << 12 };
        let mut probes = (-8..16).map(|step| targets.old.wrapping_add_signed(step * reach / 16));
        let leads_there = |probe: u64| {
            let moved = self.map.by_piece(Side::Old, probe).map(|new| new.wrapping_sub(probe));
            moved.is_some_and(|moved| targets.old.wrapping_add(moved).abs_diff(targets.new) < reach as u64)
        };
        probes.any(leads_there) || self.follows(targets)
    }

    /// Whether two links at corresponding places agree. `is_unchanged` tells whether their stored bytes are equal.
    pub(super) fn link_follows(&self, links: Pair<&Link<'_>>, is_unchanged: bool) -> bool {
        if links.old.kind != links.new.kind || links.old.width != links.new.width {
            return false;
        }
        match (links.old.target, links.new.target) {
            (Target::Place(old), Target::Place(new)) if links.old.kind == LinkKind::Possible && is_unchanged => {
                self.may_be_number(Pair::new(old, new))
            }
            (Target::Place(old), Target::Place(new)) => self.follows(Pair::new(old, new)),
            (Target::Symbol(old, old_addend), Target::Symbol(new, new_addend)) => {
                (old.name, old.version, old_addend) == (new.name, new.version, new_addend)
            }
            (Target::Number(old), Target::Number(new)) => old == new,
            _ => false,
        }
    }
}
