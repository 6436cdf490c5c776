//! The tables beside the units: address ranges, frames, and the headers of the indexed tables.

use std::ops::Range;

use foldhash::HashMap;
use gimli::SectionId;

use super::{Content, DebugInfo, Name, Reader, Subject, Unit};
use crate::Error;
use crate::elf::{Elf, Section};

/// The offsets of the records of a section in which each starts with its length in 32 bits, as far as they fit.
fn records<'s>(elf: &Elf<'_>, section: &'s Section<'_>) -> impl Iterator<Item = Range<usize>> + 's {
    let mut cursor = elf.cursor(&section.data, 0, "");
    std::iter::from_fn(move || {
        let (start, length) = (cursor.position, cursor.u32().ok()?);
        cursor.take(length as usize).ok().map(|_| start..cursor.position)
    })
}

pub(super) fn address_sets(elf: &Elf<'_>) -> HashMap<u64, Vec<Range<usize>>> {
    let mut sets: HashMap<u64, Vec<Range<usize>>> = HashMap::default();
    if let Some(section) = elf.section_named(".debug_aranges") {
        for set in records(elf, section) {
            if let Ok(unit) = elf.cursor(&section.data[..set.end], set.start + 6, "").unsigned(4) {
                sets.entry(unit).or_default().push(set);
            }
        }
    }
    sets
}

impl Reader<'_, '_> {
    /// The addresses that a skeleton unit keeps for its entries, which are in another file.
    pub(super) fn lent_addresses(&mut self) -> Result<(), Error> {
        const HEADER: usize = 8;
        let is_skeleton = matches!(self.unit.header.type_(), gimli::UnitType::Skeleton(_));
        let Some(start) = self.unit.addr_base.0.checked_sub(HEADER).filter(|_| is_skeleton) else { return Ok(()) };
        let width = usize::from(self.unit.header.address_size());
        self.read(SectionId::DebugAddr, start, |reader, cursor| {
            let end = start + 4 + cursor.u32()? as usize;
            reader.out.row(Subject::AddressRange, 0, None);
            reader.out.column("sizes", Content::Bytes(cursor.take(4)?));
            while cursor.position < end {
                reader.out.row(Subject::AddressRange, 1, None);
                reader.out.column("at", Content::Address(cursor.unsigned(width)?));
            }
            Ok(())
        })
    }

    pub(super) fn address_ranges(&mut self) -> Result<(), Error> {
        let width = usize::from(self.unit.header.address_size());
        for set in self.info.address_sets.get(&(self.unit.header.offset().0 as u64)).into_iter().flatten() {
            self.read(SectionId::DebugAranges, set.start, |reader, cursor| {
                let header = cursor.take(12_usize.next_multiple_of(2 * width))?;
                reader.out.row(Subject::AddressRange, 0, None);
                reader.out.column("version", Content::Bytes(&header[4..6]));
                reader.out.column("sizes", Content::Bytes(&header[10..]));
                while cursor.position + 2 * width <= set.end {
                    let (start, length) = (cursor.unsigned(width)?, cursor.unsigned(width)?);
                    reader.out.row(Subject::AddressRange, 1, None);
                    reader.out.range(Name::Column("at"), start, start.wrapping_add(length));
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl<'e> DebugInfo<'e> {
    /// What belongs to no unit: the records of `.debug_frame`, and the lengths of the tables that units index.
    /// The frames are sorted by what `order` gives for the start of their code.
    pub fn rest(&self, order: impl Fn(u64) -> u64) -> Unit<'e> {
        let mut rest = Unit::default();
        for name in [".debug_str_offsets", ".debug_addr", ".debug_rnglists", ".debug_loclists"] {
            let Some(section) = self.elf.section_named(name) else { continue };
            let is_version_5 =
                |table: &Range<usize>| self.elf.number_at(section.place + table.start as u64 + 4, 2) == Some(5);
            let tables: Vec<_> = records(self.elf, section).take_while(is_version_5).collect();
            // The lengths are right only if they lead to the section's very end.
            if tables.last().is_some_and(|last| last.end == section.data.len()) {
                tables.iter().for_each(|table| rest.cover(section, table.start..table.start + 4));
            }
        }
        if let Some(section) = self.elf.section_named(".debug_frame") {
            let records: Vec<_> = records(self.elf, section).collect();
            let mut frames: Vec<_> =
                records.iter().filter_map(|record| self.frame(section, record, &records)).collect();
            frames.sort_by_cached_key(|frame| order(frame.code.start));
            for frame in frames {
                rest.row(Subject::Frame, 0, None);
                rest.range(Name::Column("at"), frame.code.start, frame.code.end);
                for (name, rules, record) in frame.parts {
                    // No-ops pad each record.
                    let length = rules.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                    rest.column(name, Content::Bytes(&rules[..length]));
                    rest.cover(section, record);
                }
            }
        }
        rest
    }

    fn frame(&self, section: &'e Section<'e>, record: &Range<usize>, records: &[Range<usize>]) -> Option<Frame<'e>> {
        let mut cursor = self.elf.cursor(&section.data[..record.end], record.start + 4, "");
        let (offset, word) = (cursor.u32().ok()? as usize, self.elf.word_size());
        let common = &records[records.binary_search_by_key(&offset, |record| record.start).ok()?];
        let (start, length) = (cursor.unsigned(word).ok()?, cursor.unsigned(word).ok()?);
        let shared = &section.data[common.start + 4..common.end];
        let parts = [("common", shared, common.clone()), ("rules", cursor.rest(), record.clone())];
        Some(Frame { code: start..start.wrapping_add(length), parts })
    }
}

/// A frame description with its common entry: for each, its name, its content and the offsets of its record.
struct Frame<'e> {
    code: Range<u64>,
    parts: [(&'static str, &'e [u8], Range<usize>); 2],
}
