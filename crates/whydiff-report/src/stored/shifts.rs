//! How far each range of addresses moved, as far as a stored report shows it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use whydiff_compare::{Pair, Side};

use super::diff::{Diff, hex};

/// A row of readelf's table of sections.
#[derive(Clone, PartialEq)]
pub(super) struct Section<'t> {
    pub(super) name: &'t str,
    pub(super) address: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) flags: &'t str,
    /// Its type, entry size, flags, link, info and alignment.
    pub(super) rest: Vec<&'t str>,
}

impl<'t> Section<'t> {
    pub(super) fn parse(line: &'t str) -> Option<Self> {
        let words: Vec<_> = line.trim_start().strip_prefix('[')?.split_once(']')?.1.split_whitespace().collect();
        let [name, kind, address, offset, size, rest @ ..] = &words[..] else { return None };
        let flags = if rest.len() == 5 { rest[1] } else { "" };
        let (address, offset, size) = (hex(address)?, hex(offset)?, hex(size)?);
        address.max(offset).checked_add(size)?;
        Some(Self { name, address, offset, size, flags, rest: [&[*kind], rest].concat() })
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// Thread-local sections overlap their neighbours, and have no addresses of their own.
    fn is_mapped(&self) -> bool {
        self.flags.contains('A') && !self.flags.contains('T') && self.address != 0
    }
}

/// A row of readelf's table of symbols.
#[derive(Clone)]
pub(super) struct Symbol<'t> {
    pub(super) value: u64,
    pub(super) size: u64,
    /// Its type, binding, visibility, section and name.
    pub(super) identity: Vec<&'t str>,
}

impl<'t> Symbol<'t> {
    pub(super) fn parse(line: &'t str) -> Option<Self> {
        let mut words = line.split_whitespace();
        words.next()?.strip_suffix(':')?;
        let (value, size) = (hex(words.next()?)?, words.next()?);
        let size = if size.starts_with("0x") { hex(size)? } else { size.parse().ok()? };
        Some(Self { value, size, identity: words.collect() })
    }
}

/// The rows that both sides of `diff` show under one key, with their positions.
pub(super) fn rows<'t, T, K: std::hash::Hash + Eq>(
    diff: &Diff<'t>,
    parse: impl Fn(&'t str) -> Option<T>,
    key: impl Fn(&T) -> K,
) -> Vec<Pair<(usize, T)>> {
    let parsed = |side| diff.side(side).filter_map(|(at, line)| Some((at, parse(line)?))).collect::<Vec<_>>();
    let mut partners: HashMap<K, Vec<(usize, T)>> = HashMap::new();
    parsed(Side::New).into_iter().rev().for_each(|row| partners.entry(key(&row.1)).or_default().push(row));
    let pair = |old: (usize, T)| partners.get_mut(&key(&old.1))?.pop().map(|new| Pair::new(old, new));
    parsed(Side::Old).into_iter().filter_map(pair).collect()
}

pub(super) fn distance(values: Pair<u64>) -> i64 {
    values.new.wrapping_sub(values.old) as i64
}

#[derive(Clone, Default)]
pub(super) struct Shifts<'t> {
    pub(super) sections: Vec<Pair<Section<'t>>>,
    /// The positions in `sections` of those with addresses, by their old address.
    mapped: BTreeMap<u64, usize>,
    /// Where sections start and end, in memory and in the file.
    edges: HashSet<Pair<u64>>,
    /// Old addresses whose shift is shown. Two neighbours with one shift show it for all between them.
    anchors: BTreeMap<u64, i64>,
    /// The base of 32-bit x86 code's references to data.
    pub(super) table_base: Option<Pair<u64>>,
}

impl<'t> Shifts<'t> {
    pub(super) fn new(sections: Vec<Pair<Section<'t>>>) -> Self {
        let mut shifts = Self::default();
        for (position, pair) in sections.iter().map(Pair::as_ref).enumerate() {
            let (starts, ends) = (pair.map(|section| section.address), pair.map(|section| section.range().end));
            shifts.edges.extend([starts, ends, pair.map(|s| s.offset), pair.map(|s| s.offset + s.size)]);
            if pair.all(|section| section.is_mapped() && section.size > 0) {
                shifts.mapped.insert(starts.old, position);
                shifts.anchors.extend([(starts.old, distance(starts)), (ends.old - 1, distance(ends))]);
            }
        }
        let named = |name| sections.iter().find(|pair| pair.old.name == name);
        shifts.table_base = named(".got.plt").or(named(".got")).map(|pair| pair.as_ref().map(|table| table.address));
        Self { sections, ..shifts }
    }

    fn section_at(&self, old: u64) -> Option<&Pair<Section<'t>>> {
        let (_, &position) = self.mapped.range(..=old).next_back()?;
        Some(&self.sections[position]).filter(|pair| old <= pair.old.range().end)
    }

    /// How far the start and the end of the section at `old` moved.
    pub(super) fn bounds(&self, old: u64) -> Option<[i64; 2]> {
        let pair = self.section_at(old)?.as_ref();
        Some([distance(pair.map(|section| section.address)), distance(pair.map(|section| section.range().end))])
    }

    /// Takes note that `size` bytes moved, if their section's own growth can have moved them so.
    pub(super) fn learn(&mut self, places: Pair<u64>, size: u64) -> bool {
        let shift = distance(places);
        let fits =
            self.bounds(places.old).is_some_and(|[start, end]| (start.min(end)..=start.max(end)).contains(&shift));
        if fits {
            self.anchors.extend([(places.old, shift), (places.old.saturating_add(size.max(1) - 1), shift)]);
        }
        fits
    }

    pub(super) fn at(&self, old: u64) -> Option<i64> {
        let (&start, &shift) = self.anchors.range(..=old).next_back()?;
        let is_shown = start == old || self.anchors.range(old..).next().is_some_and(|(_, &next)| next == shift);
        (is_shown && self.section_at(old).is_some()).then_some(shift)
    }

    pub(super) fn maps(&self, addresses: Pair<u64>) -> bool {
        self.at(addresses.old) == Some(distance(addresses))
    }

    /// Whether the value stayed, or is the start or end of one section on both sides.
    pub(super) fn is_edge(&self, values: Pair<u64>) -> bool {
        values.is_same() || self.edges.contains(&values)
    }

    /// The shifts that are shown within `range`; none if there are more than `most`.
    pub(super) fn within(&self, range: Range<u64>, most: usize) -> Option<BTreeSet<i64>> {
        let mut found: BTreeSet<i64> = self.at(range.start).into_iter().collect();
        for (_, &shift) in self.anchors.range(range.start..range.end.max(range.start)) {
            if found.insert(shift) && found.len() > most {
                return None;
            }
        }
        Some(found)
    }

    /// Drops the anchors that lie between two of the same shift, which keeps [`Self::within`] quick.
    pub(super) fn compact(&mut self) {
        let all: Vec<_> = self.anchors.iter().map(|(&at, &shift)| (at, shift)).collect();
        let runs = all.chunk_by(|a, b| a.1 == b.1);
        self.anchors = runs.flat_map(|run| [run[0], run[run.len() - 1]]).collect();
    }

    /// Where the code of section `name` lies. One that the report leaves out is before all that it shows to move.
    pub(super) fn code_range(&self, name: &str) -> Range<u64> {
        let first_changed =
            || self.sections.iter().filter(|pair| pair.old.is_mapped() && !pair.is_same()).map(|p| p.old.address).min();
        let shown = self.sections.iter().find(|pair| pair.old.name == name);
        shown.map_or_else(|| 0..first_changed().unwrap_or(0), |pair| pair.old.range())
    }
}
