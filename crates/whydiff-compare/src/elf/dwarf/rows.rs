//! Comparing the rows of two units.

use std::fmt::Write;
use std::ops::Range;

use whydiff_formats::elf::debug_info::{Content, Name, Subject, Unit, Value};
use whydiff_formats::elf::{abi, dwarf_abi as dw};
use whydiff_formats::text::printable;

use crate::align::{self, Hunk, equal_runs, hunks_among, steps};
use crate::elf::Files;
use crate::elf::code::CodeChanges;
use crate::elf::data::ChangedData;
use crate::elf::map::{AddressMap, Piece};
use crate::elf::tally::Tally;
use crate::finding::fingerprint;
use crate::recognise::{self, Explanation};
use crate::{Evidence, Kind, Node, Pair, Side, unified};

const BUILD_FOLDER: Name = Name::Attribute(dw::DW_AT_comp_dir);
const PRODUCER: Name = Name::Attribute(dw::DW_AT_producer);

pub(super) struct UnitComparer<'c> {
    pub(super) files: &'c Files<'c>,
    pub(super) code: &'c CodeChanges,
    pub(super) data: &'c ChangedData,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) node: Node,
    pub(super) tally: Tally,
    pub(super) covered: Pair<Vec<Range<u64>>>,
    /// Where the rows went that others can refer to.
    pub(super) pieces: Vec<Piece>,
    /// References to rows of other units, to be checked once all are aligned.
    pub(super) foreign_rows: Vec<Pair<u64>>,
    /// Whether it differs in more than recorded noise.
    pub(super) is_changed: bool,
    pub(super) is_encoded_alike: bool,
    /// Whether it records another folder or producer, which may take other forms.
    pub(super) has_noise: bool,
}

/// The state of one unit's comparison.
struct Pass<'p> {
    comparer: &'p UnitComparer<'p>,
    units: Pair<&'p Unit<'p>>,
    folders: Pair<&'p [u8]>,
    rows: AddressMap,
    own_places: Range<u64>,
    noise: Vec<Evidence>,
    outcome: Outcome,
}

impl UnitComparer<'_> {
    pub(super) fn compare(&self, units: Pair<Unit<'_>>) -> Outcome {
        let mut outcome = self.compare_rows(units.as_ref());
        outcome.is_encoded_alike = units.old.encoding == units.new.encoding;
        outcome.covered = units.map(|unit| merged(unit.covered));
        outcome
    }

    fn compare_rows(&self, units: Pair<&Unit<'_>>) -> Outcome {
        let lengths = units.map(|unit| unit.rows.len());
        let tokens = units.map(|unit| (0..unit.rows.len()).map(|row| token(unit, row)).collect::<Vec<_>>());
        let mut unaligned = align::diff(tokens.as_ref().map(Vec::as_slice));
        // Rows that replace each other one for one are compared value by value.
        unaligned.retain(|hunk| {
            !steps(hunk).all(|rows| Pair::from_fn(|side| units[side].rows[rows[side]].subject).is_same())
                || hunk.old.len() != hunk.new.len()
        });

        let mut pass = Pass::new(self, units, &unaligned);
        let (mut shown, mut changed): (Vec<Hunk>, Pair<usize>) = Default::default();
        for (position, run) in equal_runs(&unaligned, lengths).enumerate() {
            let differs = |rows| {
                let (known, agrees) = (pass.noise.len(), pass.rows_agree(rows));
                changed = changed.map(|count| count + usize::from(!agrees));
                !agrees || pass.noise.len() > known
            };
            hunks_among(steps(&run), differs, &mut shown);
            if let Some(hunk) = unaligned.get(position) {
                changed = changed.zip(hunk.as_ref()).map(|(count, range)| count + range.len());
                align::push_joined(hunk.clone(), &mut shown);
            }
        }
        let Pass { noise, mut outcome, .. } = pass;
        let changed = changed.old.max(changed.new);
        (outcome.is_changed, outcome.has_noise) = (changed > 0, !noise.is_empty());
        let is_of_code = changed > 0 && Side::BOTH.iter().any(|&side| self.describes_changed_code(side, units[side]));
        if is_of_code {
            outcome.tally.count("debug entries in the units of changed code", changed);
        } else if changed > 0 {
            outcome.node.blame(Evidence::counted(Kind::Content, changed, "debug entry", "changed"));
        }
        if !is_of_code || self.files.context.options.full {
            let mut write = |side, row, out: &mut String| self.write(side, units[side], row, out);
            outcome.node.diff = unified::render(&shown, lengths, 1, &mut write);
        }
        noise.into_iter().for_each(|evidence| outcome.node.blame(evidence));
        outcome
    }

    /// In a separate debug file the code itself is absent, and a function's change shows only in its size.
    fn describes_changed_code(&self, side: Side, unit: &Unit<'_>) -> bool {
        let binary = self.files.binaries[side];
        let is_changed = |place: u64| match binary.function_at(place) {
            Some(function) => self.code.is_changed(side, function) && self.code.has_cause,
            None => binary.names.holding(place).is_some_and(|(symbol, by)| {
                symbol.section.is_some_and(|home| binary.elf[home].has(abi::SHF_EXECINSTR))
                    && self.data.touches(side, place - by + 1..(place - by).saturating_add(symbol.size))
            }),
        };
        let starts_code = |row: &usize| {
            matches!(unit.rows[*row].subject, Subject::Entry(dw::DW_TAG_subprogram) | Subject::Frame | Subject::Line)
        };
        let address = |value: &Value<'_>| if let Content::Address(place) = value.content { Some(place) } else { None };
        let is_end = |row: &usize| {
            unit.rows[*row].subject == Subject::Line
                && unit.values(*row).iter().any(|value| {
                    value.name == Name::Column("flags")
                        && matches!(value.content, Content::Number(flags) if flags & 4 != 0)
                })
        };
        (0..unit.rows.len())
            .filter(starts_code)
            .filter(|row| !is_end(row))
            .filter_map(|row| unit.values(row).iter().find_map(address))
            .any(is_changed)
    }

    fn write(&self, side: Side, unit: &Unit<'_>, row: usize, out: &mut String) {
        _ = write!(out, "{:indent$}{}", "", unit.rows[row].subject, indent = usize::from(unit.rows[row].depth.min(40)));
        for values in unit.values(row).chunk_by(|a, b| a.name == b.name) {
            _ = write!(out, " {}=", values[0].name);
            for (position, value) in values.iter().filter(|value| value.content != Content::Bytes(&[])).enumerate() {
                out.extend((position > 0).then_some(','));
                _ = match value.content {
                    Content::Number(number @ ..0x1_0000) => write!(out, "{number}"),
                    Content::Number(number) | Content::Shared(number) => write!(out, "{number:#x}"),
                    Content::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")),
                    Content::String(string) => write!(out, "\"{}\"", printable(string)),
                    Content::Address(place) => write!(out, "{}", self.files.namer.target(side, place, None)),
                    Content::Row(place) => write!(out, "<{}>", self.files.namer.location(side, place)),
                };
            }
        }
    }
}

/// A hash of all in a row that does not depend on the layout.
fn token(unit: &Unit<'_>, row: usize) -> u64 {
    let start = fingerprint((unit.rows[row].subject, unit.rows[row].depth));
    unit.values(row).iter().fold(start, |hash, value| match value.content {
        Content::Number(number) => fingerprint((hash, number)),
        Content::Bytes(bytes) | Content::String(bytes) => fingerprint((hash, bytes)),
        Content::Address(_) | Content::Row(_) | Content::Shared(_) => hash.rotate_left(1),
    })
}

fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let meets = next.start <= last.end;
        last.end = if meets { last.end.max(next.end) } else { last.end };
        meets
    });
    ranges.shrink_to_fit();
    ranges
}

impl<'p> Pass<'p> {
    fn new(comparer: &'p UnitComparer<'p>, units: Pair<&'p Unit<'p>>, unaligned: &[Hunk]) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        for rows in equal_runs(unaligned, units.map(|unit| unit.rows.len())).flat_map(|run| steps(&run)) {
            let Some(starts) = Pair::from_fn(|side| units[side].rows[rows[side]].place).transpose() else { continue };
            match pieces.last_mut() {
                Some(last) if starts.old.wrapping_sub(last.starts.old) == starts.new.wrapping_sub(last.starts.new) => {
                    last.length = starts.old - last.starts.old + 1;
                }
                _ => pieces.push(Piece { starts, length: 1 }),
            }
        }
        let mut rows = AddressMap::default();
        rows.add(pieces.iter().copied());
        rows.seal();
        let mut places = units.old.rows.iter().filter_map(|row| row.place);
        let own_places = places.next().map_or(0..0, |first| first..places.next_back().unwrap_or(first) + 1);
        let folder = |unit: &'p Unit<'p>| {
            let values = if unit.rows.len() > 1 { unit.values(1) } else { &[] };
            let string =
                |value: &Value<'p>| if let Content::String(string) = value.content { Some(string) } else { None };
            values.iter().find(|value| value.name == BUILD_FOLDER).and_then(string).unwrap_or_default()
        };
        let outcome = Outcome { pieces, ..Outcome::default() };
        Self { comparer, units, folders: units.map(folder), rows, own_places, noise: Vec::new(), outcome }
    }

    /// Whether two rows say the same, apart from recorded noise, which is noted.
    fn rows_agree(&mut self, rows: Pair<usize>) -> bool {
        let values = self.units.zip(rows).map(|(unit, row)| unit.values(row));
        let heads = self
            .units
            .zip(rows)
            .map(|(unit, row)| (unit.rows[row].subject, unit.rows[row].depth, unit.values(row).len()));
        let disagrees = |(old, new): &(&Value<'_>, &Value<'_>)| {
            old.name != new.name || !self.values_agree(old.name, Pair::new(old.content, new.content))
        };
        heads.is_same() && values.old.iter().zip(values.new).filter(disagrees).count() == 0
    }

    fn values_agree(&mut self, name: Name, contents: Pair<Content<'_>>) -> bool {
        let UnitComparer { files, data, .. } = self.comparer;
        match (contents.old, contents.new) {
            (Content::Address(old), Content::Address(new)) => {
                let (places, judge) = (Pair::new(old, new), &files.judge);
                let follows = judge.map.by_piece(Side::Old, old) == Some(new)
                    || judge.is_end(places)
                    || judge.follows(places)
                    || (old == new
                        && [old, old.wrapping_sub(1)].iter().all(|&place| judge.map.get(Side::Old, place).is_none()));
                if follows && old != new {
                    self.outcome.tally.address(places);
                }
                follows
            }
            (Content::Row(old), Content::Row(new)) if self.own_places.contains(&old) => {
                self.rows.get(Side::Old, old) == Some(new)
            }
            (Content::Row(old), Content::Row(new)) => {
                self.outcome.foreign_rows.push(Pair::new(old, new));
                true
            }
            _ if contents.is_same() => true,
            (Content::Shared(_), Content::Shared(_)) => {
                self.outcome.tally.count("offsets into the shared debug file", 1);
                !files
                    .binaries
                    .map(|binary| binary.elf.section_named(".gnu_debugaltlink").map(|link| &link.data))
                    .is_same()
            }
            // The type of a string constant holds its length.
            (Content::Number(old), Content::Number(new)) => match name {
                Name::Attribute(dw::DW_AT_count) => {
                    data.has_resized_string(Pair::new(old, new).map(|count| count.wrapping_sub(1)))
                }
                Name::Attribute(dw::DW_AT_upper_bound) => data.has_resized_string(Pair::new(old, new)),
                _ => false,
            },
            (Content::String(old), Content::String(new)) => self.is_noise(name, Pair::new(old, new)),
            _ => false,
        }
    }

    fn is_noise(&mut self, name: Name, strings: Pair<&[u8]>) -> bool {
        let within_folder = strings.zip(self.folders).map(|(string, folder)| string.strip_prefix(folder));
        if within_folder.old.is_some() && within_folder.is_same() {
            self.noise.push(recognise::evidence(Kind::BuildPath, self.folders));
            return true;
        }
        let mut explanation = Explanation::of_strings(strings);
        let is_noise = explanation.is_complete() || name == PRODUCER;
        if !explanation.is_complete() && name == PRODUCER {
            explanation.noise = vec![recognise::evidence(Kind::Environment, strings)];
        }
        self.noise.append(&mut explanation.noise);
        is_noise
    }
}
