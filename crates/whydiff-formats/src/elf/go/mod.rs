//! The tables that Go's runtime reads, of Go 1.18 and later. They refer to code and to each other by 32-bit offsets.
//!
//! The layouts are those of the runtime's `moduledata`, `pcHeader` and `_func`, and of `internal/abi`.

mod functions;
mod types;

use std::ops::Range;

use super::{Elf, Pointer};
use crate::survey::Allowance;

/// What a Go program's own tables say.
#[derive(Default)]
pub struct GoTables {
    /// The tables of functions, from their header on. Only `pointers` lead into them.
    pub places: Range<u64>,
    /// In the order of their places.
    pub functions: Vec<GoFunction>,
    /// Each offset, with the place that it leads to. A length leads to the last byte that it covers.
    pub pointers: Vec<Pointer>,
    /// Where each record or table starts that describes a function, with the place of that function.
    pub descriptions: Vec<(u64, u64)>,
    /// Where each description of a type starts, in order.
    pub types: Vec<u64>,
    /// The index from addresses to functions, if it is right.
    pub index: Option<Range<u64>>,
}

/// A function that the runtime knows.
pub struct GoFunction {
    /// Its code.
    pub places: Range<u64>,
    /// Where its name is, without the zero after it.
    pub name: Range<u64>,
}

/// Positions among the words of the module's record.
mod word {
    pub(super) const NAMES: u64 = 1;
    pub(super) const UNITS: u64 = 4;
    pub(super) const FILES: u64 = 7;
    pub(super) const VALUES: u64 = 10;
    pub(super) const RECORDS: u64 = 13;
    pub(super) const ENTRIES: u64 = 16;
    pub(super) const INDEX: u64 = 19;
    pub(super) const TEXT: u64 = 22;
    /// Two more come before it from Go 1.20 on.
    pub(super) const TYPES: u64 = 35;
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Go118,
    Go120,
}

/// What offsets count from, beyond the tables of functions.
#[derive(Clone, Copy)]
struct Bases {
    types: u64,
    types_end: u64,
    constants: u64,
    function_data: u64,
    /// The position of three lists among the module's words: of code sections, of types and of interface tables.
    lists: u64,
}

struct Reader<'r, 'a> {
    elf: &'r Elf<'a>,
    module: u64,
    header: u64,
    word: u64,
    version: Version,
    allowance: Allowance,
    tables: GoTables,
}

impl Elf<'_> {
    /// Its Go tables. They are empty unless all of them can be read.
    pub fn go_tables(&self) -> &GoTables {
        self.go_tables.get_or_init(|| Reader::find(self).and_then(Reader::read).unwrap_or_default())
    }
}

impl<'r, 'a> Reader<'r, 'a> {
    /// The module's record starts with the address of a header, and then that of the names right after it.
    fn find(elf: &'r Elf<'a>) -> Option<Self> {
        elf.section_named(".go.buildinfo").filter(|_| !elf.is_relocatable())?;
        let (section, word) = (elf.section_named(".go.module").or(elf.section_named(".noptrdata"))?, elf.word_size());
        let stored = section.place..section.place + section.data.len() as u64;
        stored.step_by(word).find_map(|module| {
            let (header, names) = (elf.number_at(module, word)?, elf.number_at(module + word as u64, word)?);
            let version = match elf.number_at(header, 4).filter(|_| names.wrapping_sub(header) < 256)? {
                0xffff_fff0 => Version::Go118,
                0xffff_fff1 => Version::Go120,
                _ => return None,
            };
            let (allowance, tables) =
                (Allowance::for_file(elf.bytes.len() / size_of::<Pointer>()), GoTables::default());
            Some(Self { elf, module, header, word: word as u64, version, allowance, tables })
        })
    }

    fn read(mut self) -> Option<GoTables> {
        let bases = self.bases();
        self.table_bounds()?;
        self.functions(bases)?;
        if let Some(bases) = bases {
            // A section of code is its start and its end as offsets, and then its address.
            for section in self.list(bases.lists, 3 * self.word)?.step_by(3 * self.word as usize) {
                let end = self.module_word(word::TEXT)? + self.word_at(section + self.word)?;
                self.point(section + self.word, self.word, end.checked_sub(1)?)?;
            }
            self.types(bases)?;
        }
        self.tables.pointers.sort_unstable_by_key(|pointer| pointer.place);
        self.tables.pointers.dedup_by_key(|pointer| pointer.place);
        Some(self.tables)
    }

    /// `None` for a release whose record is laid out in another way.
    fn bases(&self) -> Option<Bases> {
        let first = word::TYPES + if self.version == Version::Go120 { 2 } else { 0 };
        let is_place = |place: &u64| self.elf.section_at(*place).is_some();
        let [types, end, constants, function_data] = [0, 1, 2, 3].map(|at| self.module_word(first + at));
        let is_list = |at: u64| {
            let [start, length, room] = [0, 1, 2].map(|field| self.module_word(at + field));
            start.is_some_and(|start| is_place(&start)) && length == room && length < Some(1 << 24)
        };
        // Go 1.26 has one more word before the list of code sections.
        let lists = [first + 4, first + 5].into_iter().find(|&at| is_list(at) && is_list(at + 3))?;
        let (constants, function_data) = (constants.filter(is_place)?, function_data.filter(is_place)?);
        (types < end).then_some(Bases { types: types?, types_end: end?, constants, function_data, lists })
    }

    /// The header and the module's record both say where each table lies.
    fn table_bounds(&mut self) -> Option<()> {
        let tables = [word::NAMES, word::UNITS, word::FILES, word::VALUES, word::RECORDS];
        for (table, position) in tables.into_iter().zip(3..) {
            let (field, start) = (self.header + 8 + position * self.word, self.module_word(table)?);
            (self.header.wrapping_add(self.word_at(field)?) == start).then_some(())?;
            self.point(field, self.word, start)?;
            if table != word::UNITS {
                self.tables.places = self.header..self.list(table, 1)?.end;
            }
        }
        Some(())
    }

    /// A list in the module's record, of entries of `size` bytes.
    fn list(&mut self, position: u64, size: u64) -> Option<Range<u64>> {
        let start = self.module_word(position)?;
        let end_by = |reader: &Self, field| start.checked_add(reader.module_word(field)?.checked_mul(size)?);
        for field in [position + 1, position + 2] {
            if let Some(end) = end_by(self, field).filter(|&end| end > start) {
                self.point(self.module + field * self.word, self.word, end - 1)?;
            }
        }
        Some(start..end_by(self, position + 1)?)
    }

    fn module_word(&self, position: u64) -> Option<u64> {
        self.word_at(self.module + position * self.word)
    }

    /// No sound table has a word so large that adding an offset to it overflows.
    fn word_at(&self, place: u64) -> Option<u64> {
        self.elf.number_at(place, self.word as usize).filter(|&word| word < 1 << 62)
    }

    /// What the file holds from `place` to the end of its section.
    fn rest(&self, place: u64) -> Option<&'r [u8]> {
        Some(self.elf.section_at(place)?.bytes(place..u64::MAX))
    }

    fn point(&mut self, place: u64, width: u64, target: u64) -> Option<()> {
        self.allowance.charge(1).ok()?;
        self.tables.pointers.push(Pointer { place, width: width as u8, target });
        Some(())
    }

    /// Follows the offset from `base` at `place`. The inner `None` is for all ones, which stands for nothing.
    fn offset(&mut self, place: u64, base: u64) -> Option<Option<u64>> {
        self.allowance.charge(1).ok()?;
        match self.elf.number_at(place, 4)? {
            0xffff_ffff => Some(None),
            offset => self.point(place, 4, base + offset).map(|()| Some(base + offset)),
        }
    }

    /// The same, where zero stands for nothing too.
    fn offset_unless_zero(&mut self, place: u64, base: u64) -> Option<Option<u64>> {
        if self.elf.number_at(place, 4)? == 0 {
            self.allowance.charge(1).ok().map(|()| None)
        } else {
            self.offset(place, base)
        }
    }
}
