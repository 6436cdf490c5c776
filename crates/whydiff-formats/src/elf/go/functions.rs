//! Each function's record, the tables that it leads to, and the index from addresses to functions.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::{Bases, GoFunction, Reader, Version, word};
use crate::cursor::Cursor;

/// Among a function's tables of values by address.
const INLINED_CALL_TABLE: u64 = 2;
/// Among its other data.
const STACK_OBJECTS: u64 = 2;
const INLINED_CALLS: u64 = 3;
const WRAPPED_FUNCTION: u64 = 7;
/// The index has a byte for each so many bytes of code, and before each 16 of those a number that they add to.
const INDEX_STEP: u64 = 256;
const INDEX_ROW: usize = 16;

/// What a table of values by address comes to.
#[derive(Clone, Copy, Default)]
struct Extent {
    /// In the smallest steps that instructions take.
    steps: u64,
    /// One more than the highest value.
    count: u64,
}

/// Functions share equal tables, and each is read once.
#[derive(Default)]
struct Seen {
    extents: HashMap<u64, Extent>,
    data: HashSet<(u64, u64)>,
}

impl Reader<'_, '_> {
    pub(super) fn functions(&mut self, bases: Option<Bases>) -> Option<()> {
        let (text, records) = (self.module_word(word::TEXT)?, self.module_word(word::RECORDS)?);
        // The last entry only marks the end of the code.
        let last = self.list(word::ENTRIES, 8)?.end.checked_sub(8)?;
        let first = self.module_word(word::ENTRIES)?;
        (self.word_at(self.header + 8)? == last.checked_sub(first)? / 8).then_some(())?;
        self.point(self.header + 8, self.word, last)?;
        let mut seen = Seen::default();
        for entry in (first..last).step_by(8) {
            let (start, record) = (self.offset(entry, text)??, self.offset(entry + 4, records)??);
            self.tables.descriptions.extend([(entry, start), (record, start)]);
            self.function(record, start, bases, &mut seen)?;
        }
        let end = self.offset(last, text)??;
        self.tables.index = self.index_if_right(end);

        let (units, files) = (self.module_word(word::UNITS)?, self.module_word(word::FILES)?);
        // Older linkers give this length in bytes, and not in entries.
        let is_in_entries = self.module_word(word::UNITS + 1)? <= files.checked_sub(units)? / 4;
        let mut entries = self.list(word::UNITS, if is_in_entries { 4 } else { 1 })?.step_by(4);
        entries.try_for_each(|entry| self.offset(entry, files).map(drop))
    }

    fn function(&mut self, record: u64, start: u64, bases: Option<Bases>, seen: &mut Seen) -> Option<()> {
        (self.offset(record, self.module_word(word::TEXT)?)? == Some(start)).then_some(())?;
        let name = self.offset(record + 4, self.module_word(word::NAMES)?)??;
        let length = memchr::memchr(0, self.rest(name)?)?;
        self.allowance.charge(length / 16).ok()?;
        if let unit @ ..0xffff_ffff = self.elf.number_at(record + 32, 4)? {
            self.point(record + 32, 4, self.module_word(word::UNITS)? + 4 * unit)?;
        }

        let lists = record + if self.version == Version::Go120 { 44 } else { 40 };
        let (table_count, data_count) = (self.elf.number_at(record + 28, 4)?, self.elf.number_at(lists - 1, 1)?);
        let (values, mut extents) = (self.module_word(word::VALUES)?, [Extent::default(); 2]);
        let (stack_sizes, inlined) = (record + 16, lists + 4 * INLINED_CALL_TABLE);
        for field in
            [stack_sizes, record + 20, record + 24].into_iter().chain((0..table_count).map(|at| lists + 4 * at))
        {
            let Some(table) = self.offset_unless_zero(field, values)? else { continue };
            self.tables.descriptions.push((table, start));
            if let Some(which) = [stack_sizes, inlined].iter().position(|&known| known == field) {
                extents[which] = self.extent(table, seen)?;
            }
        }
        let step = self.elf.number_at(self.header + 6, 1)?;
        let places = start..start.checked_add(extents[0].steps.max(1).checked_mul(step)?)?;
        self.tables.functions.push(GoFunction { places, name: name..name + length as u64 });

        let Some(bases) = bases else { return Some(()) };
        for sort in 0..data_count {
            let Some(data) = self.offset(lists + 4 * (table_count + sort), bases.function_data)? else { continue };
            self.tables.descriptions.push((data, start));
            if seen.data.insert((data, sort)) {
                self.function_data(sort, data, extents[1].count, bases)?;
            }
        }
        Some(())
    }

    fn function_data(&mut self, sort: u64, data: u64, inlined_calls: u64, bases: Bases) -> Option<()> {
        let (first, size, count, base) = match (sort, self.version) {
            (STACK_OBJECTS, _) => (self.word + 12, 16, self.word_at(data)?, bases.constants),
            (INLINED_CALLS, Version::Go118) => (12, 20, inlined_calls, self.module_word(word::NAMES)?),
            (INLINED_CALLS, Version::Go120) => (4, 16, inlined_calls, self.module_word(word::NAMES)?),
            (WRAPPED_FUNCTION, _) => (0, 4, 1, self.module_word(word::TEXT)?),
            _ => return Some(()),
        };
        (0..count).try_for_each(|entry| self.offset(data + first + entry * size, base).map(drop))
    }

    /// A table is pairs of a change of value, with its sign in the lowest bit, and of the steps that it holds for.
    fn extent(&mut self, table: u64, seen: &mut Seen) -> Option<Extent> {
        if let Some(&known) = seen.extents.get(&table) {
            return Some(known);
        }
        let (mut cursor, mut value, mut extent) = (Cursor::little(self.rest(table)?, 0, ""), -1_i32, Extent::default());
        loop {
            let (is_first, change) = (cursor.position == 0, cursor.uleb().ok()? as u32);
            if change == 0 && !is_first {
                seen.extents.insert(table, extent);
                return Some(extent);
            }
            self.allowance.charge(1).ok()?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            extent.steps = extent.steps.checked_add(cursor.uleb().ok()?)?;
            extent.count = extent.count.max(u64::try_from(value).map_or(0, |value| value + 1));
        }
    }

    /// For each step of the code up to `end`, the index gives the function that the step starts in.
    fn index_if_right(&self, end: u64) -> Option<Range<u64>> {
        let (functions, place) = (&self.tables.functions, self.module_word(word::INDEX)?);
        let (mut cursor, mut function, mut base) = (self.elf.cursor(self.rest(place)?, 0, ""), 0, 0);
        for (step, address) in (functions.first()?.places.start..end).step_by(INDEX_STEP as usize).enumerate() {
            function += functions[function + 1..].iter().take_while(|next| next.places.start <= address).count();
            if step % INDEX_ROW == 0 {
                base = Some(cursor.u32().ok()? as usize).filter(|&base| base == function)?;
            }
            (base + usize::from(cursor.u8().ok()?) == function).then_some(())?;
        }
        Some(place..place + cursor.position as u64)
    }
}
