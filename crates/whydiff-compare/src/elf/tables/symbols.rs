//! Comparing symbol tables.

use whydiff_formats::elf::{SectionIndex, Symbol, abi};

use crate::align::{Matching, count_moved};
use crate::elf::Files;
use crate::elf::code::CodeChanges;
use crate::elf::data::ChangedData;
use crate::elf::sections::{Entry, Use};
use crate::elf::tally::Tally;
use crate::recognise::Explanation;
use crate::unified::Rows;
use crate::{Evidence, Kind, Node, Pair, Side};

const HIDDEN_VERSION: u16 = 0x8000;

struct Checker<'c> {
    files: &'c Files<'c>,
    code: &'c CodeChanges,
    data: &'c ChangedData,
    /// If the string tables are equal, so must the offsets of the names be.
    has_same_strings: bool,
    changed_debug_sections: Vec<SectionIndex>,
}

pub(super) fn check(
    files: &Files<'_>,
    entry: &Entry<'_>,
    code: &CodeChanges,
    data: &ChangedData,
    tally: &mut Tally,
) -> Node {
    let elves = files.binaries.map(|binary| binary.elf);
    let tables = elves.zip(entry.sides).map(|(elf, section)| elf.symbol_table(section?.index));
    let symbols = tables.map(|table| table.map_or(&[][..], |table| &table.symbols));
    let strings = elves.zip(entry.sides).map(|(elf, section)| Some(&elf.section(SectionIndex(section?.link))?.data));
    let changed = files.sections.used_as(Use::Debug).filter(|entry| !entry.data().is_same());
    let changed_debug_sections = changed.filter_map(|entry| Some(entry.sides.old?.index)).collect();
    let checker = Checker { files, code, data, has_same_strings: strings.is_same(), changed_debug_sections };
    let matching = checker.pair(symbols);
    tally.order(entry.label(), "symbol", count_moved(matching.pairs().map(|pair| pair.new)));

    let (mut node, mut rows) = (Node::default(), Rows::default());
    let is_dynamic = entry.either().kind == abi::SHT_DYNSYM;
    for positions in matching.merged() {
        let pair = positions.zip(symbols).map(|(position, symbols)| Some(&symbols[position?]));
        let evidence = match pair.transpose() {
            Some(pair) => checker.compare(pair, tally),
            None => checker.lone(pair, is_dynamic, tally).into_iter().collect(),
        };
        let differs = || !pair.map(|symbol| symbol.map(|symbol| (symbol.value, symbol.size, symbol.name))).is_same();
        if !evidence.is_empty() || (files.context.options.full && differs()) {
            rows.push(elves.zip(pair).map(|(elf, symbol)| Some(elf.describe_symbol(symbol?))));
        }
        evidence.into_iter().for_each(|evidence| node.blame(evidence));
    }
    node.diff = rows.finish();
    node
}

impl Checker<'_> {
    fn pair(&self, symbols: Pair<&[Symbol<'_>]>) -> Matching {
        let mut matching = Matching::new(symbols.map(<[_]>::len));
        let name = |side: Side, position: usize| (symbols[side][position].name, symbols[side][position].version);
        let is_marker = |side: Side, position: usize| symbols[side][position].is_marker();
        let new_place = |side: Side, position: usize| {
            let symbol = &symbols[side][position];
            match (side, symbol.place, symbol.section) {
                (Side::Old, _, Some(section)) if symbol.kind == abi::STT_SECTION => {
                    self.files.sections.partner(side, section).map(|new| self.files.binaries.new.elf[new].place)
                }
                (Side::Old, Some(place), _) => self.files.judge.map.get(side, place),
                (_, place, _) => place,
            }
        };
        if self.has_same_strings && symbols.old.len() == symbols.new.len() {
            let is_in_step = |position: usize| {
                let pair = symbols.map(|symbols| &symbols[position]);
                let sections = pair.map(|symbol| symbol.section.map(|section| section.0)).transpose();
                pair.old.name_offset == pair.new.name_offset
                    && sections.is_none_or(|sections| self.files.sections.correspond(sections))
            };
            if (0..symbols.old.len()).all(is_in_step) {
                (0..symbols.old.len()).for_each(|position| _ = matching.join(Pair::both(position)));
                return matching;
            }
        }
        matching.join_equal(|side, position| {
            let (symbol, place) = (&symbols[side][position], new_place(side, position));
            (place.is_some() || symbol.section.is_none()).then(|| (name(side, position), symbol.kind, place))
        });
        matching.join_equal(|side, position| (!is_marker(side, position)).then(|| name(side, position)));
        matching.join_equal(|side, position| {
            let symbol = &symbols[side][position];
            self.marks_changed_debug_section(side, symbol).map(|section| (symbol.name, section))
        });
        // A renamed thing, and the name of a source file.
        matching.join_equal(|side, position| {
            let symbol = &symbols[side][position];
            let place = new_place(side, position);
            ((place.is_some() && symbol.kind != abi::STT_SECTION) || symbol.kind == abi::STT_FILE).then_some((
                symbol.kind,
                is_marker(side, position),
                place,
            ))
        });
        matching.join_equal(|side, position| {
            (!self.code.has_cause && symbols[side][position].kind != abi::STT_SECTION).then(|| name(side, position))
        });
        matching
    }

    /// The old index of the debug section that `symbol` is a marker in, if that changed. Such a section is compared
    /// by meaning, and its markers mean nothing.
    fn marks_changed_debug_section(&self, side: Side, symbol: &Symbol<'_>) -> Option<SectionIndex> {
        let own = &self.files.binaries[side].elf[symbol.section.filter(|_| symbol.is_marker())?];
        let other = self.files.sections.partner(side, own.index)?;
        let old = if side == Side::Old { own.index } else { other };
        (symbol.value <= own.size() && self.changed_debug_sections.contains(&old)).then_some(old)
    }

    fn kind(&self, symbol: &Symbol<'_>) -> Kind {
        let is_of_code = symbol.is_function() || symbol.stated_section == 0 || symbol.binding == abi::STB_LOCAL;
        if self.code.has_cause && is_of_code { Kind::Code } else { Kind::Content }
    }

    fn compare(&self, pair: Pair<&Symbol<'_>>, tally: &mut Tally) -> Vec<Evidence> {
        let mut evidence = Vec::new();
        let mut is_changed = !self.attributes_agree(pair) || !self.value_follows(pair) || !self.size_follows(pair);
        if pair.old.name != pair.new.name {
            if self.code.has_cause && pair.map(unnumbered).is_same() {
                tally.count("numbers in the names of local symbols", 1);
            } else {
                let explanation = Explanation::of_strings(pair.map(|symbol| symbol.name));
                is_changed |= !explanation.is_complete();
                evidence = explanation.noise;
            }
        } else if self.has_same_strings {
            is_changed |= pair.old.name_offset != pair.new.name_offset;
        }
        if is_changed {
            evidence.push(Evidence::counted(self.kind(pair.old), 1, "symbol", "changed"));
        } else if (pair.old.value, pair.old.size) != (pair.new.value, pair.new.size) {
            tally.count("symbol values and sizes", 1);
        }
        evidence
    }

    fn attributes_agree(&self, pair: Pair<&Symbol<'_>>) -> bool {
        let attributes = pair.map(|symbol| {
            let version =
                if symbol.version.is_empty() { symbol.version_index } else { symbol.version_index & HIDDEN_VERSION };
            (symbol.kind, symbol.binding, symbol.other, symbol.version, version)
        });
        attributes.is_same()
            && match pair.map(|symbol| symbol.section).transpose() {
                // A label goes wherever its constant does, which its value is checked for.
                Some(_)
                    if pair.all(|symbol| symbol.name.starts_with(b".L"))
                        && self.files.binaries.old.elf.is_relocatable() =>
                {
                    true
                }
                Some(sections) => self.files.sections.correspond(sections.map(|section| section.0)),
                None => pair.map(|symbol| (symbol.section, symbol.stated_section)).is_same(),
            }
    }

    fn value_follows(&self, pair: Pair<&Symbol<'_>>) -> bool {
        let (judge, values) = (&self.files.judge, pair.map(|symbol| symbol.value));
        let Some(places) = pair.map(|symbol| symbol.place).transpose() else {
            // An executable gives an imported function the address of its stub.
            let is_stub = pair.old.stated_section == 0 && values.old != 0;
            let is_base =
                self.files.binaries.zip(values).all(|(binary, value)| binary.image.global_pointer == Some(*value));
            return if is_stub || is_base { judge.follows(values) } else { values.is_same() };
        };
        let homes = Pair::from_fn(|side| pair[side].section.map(|index| self.files.binaries[side].elf[index].places()));
        let from = |bound: fn(&std::ops::Range<u64>) -> u64| {
            Pair::from_fn(|side| homes[side].as_ref().map(|home| places[side].wrapping_sub(bound(home))))
        };
        // A symbol with no size may mark a bound of its section, or the end of what is before it.
        let is_bound = pair.all(|symbol| symbol.size == 0 && !symbol.is_function())
            && (from(|home| home.start) == Pair::both(Some(0))
                || from(|home| home.end).is_same() && homes.old.as_ref().is_some_and(|home| places.old >= home.end)
                || judge.is_end(places));
        let has_same_mode =
            self.files.binaries.old.elf.header.machine != abi::EM_ARM || values.map(|value| value & 1).is_same();
        (has_same_mode || !pair.old.is_function())
            && (is_bound
                || judge.follows(places)
                || Side::BOTH.iter().all(|&side| self.marks_changed_debug_section(side, pair[side]).is_some()))
    }

    /// A size follows from a change in the thing that it measures.
    fn size_follows(&self, pair: Pair<&Symbol<'_>>) -> bool {
        let Some(places) = pair.map(|symbol| symbol.place).transpose().filter(|_| pair.old.size != pair.new.size)
        else {
            return pair.old.size == pair.new.size;
        };
        let extents = pair.zip(places).map(|(symbol, place)| place..place.saturating_add(symbol.size));
        let is_changed_function = |side: Side| {
            let binary = self.files.binaries[side];
            binary.function_starting_at(places[side]).is_some_and(|function| {
                // A function's symbol may cover a literal pool or filler after its frame, but not the next function.
                let next = binary.functions.get(function + 1).map_or(u64::MAX, |next| next.places.start);
                self.code.is_changed(side, function)
                    && (binary.functions[function].places.end..=next).contains(&extents[side].end)
            })
        };
        let ends = extents.as_ref().map(|extent| extent.end);
        // Zeros at the end of an object cannot be told from the padding after it.
        let near_end = |side: Side| {
            let (binary, extent) = (self.files.binaries[side], &extents[side]);
            let bytes = binary.elf.section_at(extent.start).map(|home| home.bytes(extent.clone())).unwrap_or_default();
            extent.start + bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0) as u64..extent.end.saturating_add(64)
        };
        let is_within_room = |side: Side| {
            let binary = self.files.binaries[side];
            let home = binary.elf.section_at(places[side]).filter(|home| !home.is_code());
            home.is_some_and(|home| extents[side].end <= home.places().end)
                && binary
                    .names
                    .before(extents[side].end.saturating_sub(1))
                    .is_some_and(|(_, by)| by == pair[side].size.saturating_sub(1))
        };
        Side::BOTH.into_iter().all(is_changed_function)
            || (Side::BOTH.into_iter().all(is_within_room)
                && Side::BOTH.iter().any(|&side| self.data.touches(side, extents[side].clone()))
                && (self.files.judge.is_end(ends)
                    || Side::BOTH.iter().any(|&side| self.data.touches(side, near_end(side)))))
    }

    fn lone(&self, pair: Pair<Option<&Symbol<'_>>>, is_dynamic: bool, tally: &mut Tally) -> Option<Evidence> {
        let (side, verb) = if pair.old.is_some() { (Side::Old, "removed") } else { (Side::New, "added") };
        let (symbol, binary) = (pair[side]?, self.files.binaries[side]);
        let function = symbol.place.and_then(|place| binary.function_at(place));
        let is_in_changed_code = function.is_some_and(|function| self.code.is_changed(side, function));
        let is_in_changed_data = symbol.place.is_some_and(|place| self.data.touches(side, place..place))
            || self.marks_changed_debug_section(side, symbol).is_some()
            || symbol
                .section
                .is_some_and(|home| symbol.is_marker() && self.files.sections.partner(side, home).is_none());
        if symbol.binding == abi::STB_LOCAL
            && (is_in_changed_code || is_in_changed_data || (symbol.is_marker() && self.code.has_cause))
        {
            tally.count("local symbols of what changed", 1);
            return None;
        }
        let noun = match symbol.stated_section {
            0 if symbol.binding != abi::STB_LOCAL => "import",
            _ if is_dynamic => "export",
            _ => "symbol",
        };
        Some(Evidence::counted(self.kind(symbol), 1, noun, verb))
    }
}

/// A local symbol's name without the number that the compiler gave it.
fn unnumbered<'a>(symbol: &Symbol<'a>) -> &'a [u8] {
    let is_numbered =
        symbol.binding == abi::STB_LOCAL && (symbol.name.contains(&b'.') || symbol.name.starts_with(b"GCC_except"));
    let digits = symbol.name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    &symbol.name[..symbol.name.len() - if is_numbered { digits } else { 0 }]
}
