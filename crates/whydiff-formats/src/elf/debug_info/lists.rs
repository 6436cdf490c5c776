//! Range lists and location lists. They are read here and not by `gimli`, which does not tell where a list ends.

use gimli::{AttributeValue, SectionId};

use super::{Content, Name, Reader};
use crate::Error;
use crate::cursor::Cursor;
use crate::elf::DwarfReader;

impl<'e> Reader<'_, 'e> {
    pub(super) fn list(&mut self, name: Name, value: AttributeValue<DwarfReader<'e>>) -> Result<(), Error> {
        let has_locations =
            matches!(value, AttributeValue::LocationListsRef(_) | AttributeValue::DebugLocListsIndex(_));
        let is_tagged = self.unit.header.version() >= 5;
        let (section, base) = match (has_locations, is_tagged) {
            (true, true) => (SectionId::DebugLocLists, self.unit.loclists_base.0),
            (true, false) => (SectionId::DebugLoc, 0),
            (false, true) => (SectionId::DebugRngLists, self.unit.rnglists_base.0),
            (false, false) => (SectionId::DebugRanges, 0),
        };
        let width = self.unit.header.format().word_size();
        let mut indexed =
            |index| Ok::<_, Error>(base.saturating_add(self.table_entry(section, base, index, width)? as usize));
        let offset = match value {
            AttributeValue::RangeListsRef(offset) => offset.0,
            AttributeValue::LocationListsRef(offset) => offset.0,
            AttributeValue::DebugRngListsIndex(index) => indexed(index.0)?,
            AttributeValue::DebugLocListsIndex(index) => indexed(index.0)?,
            _ => return Ok(()),
        };
        self.out.push(name, Content::Bytes(&[]));
        self.read(section, offset, |reader, cursor| {
            let read = if is_tagged { Self::tagged_list } else { Self::paired_list };
            read(reader, name, cursor, has_locations)
        })
    }

    /// Before DWARF 5: pairs of addresses.
    fn paired_list(&mut self, name: Name, cursor: &mut Cursor<'e>, has_locations: bool) -> Result<(), Error> {
        let width = usize::from(self.unit.header.address_size());
        let mut base = self.unit.low_pc;
        loop {
            match (cursor.unsigned(width)?, cursor.unsigned(width)?) {
                (0, 0) => return Ok(()),
                (start, address) if start == u64::MAX >> (64 - 8 * width) => base = address,
                (start, end) => {
                    self.out.range(name, base.wrapping_add(start), base.wrapping_add(end));
                    if has_locations {
                        let length = cursor.u16()?;
                        self.expression(name, cursor.take(length.into())?, 0)?;
                    }
                }
            }
        }
    }

    /// DWARF 5, sections 7.7.3 and 7.25.
    fn tagged_list(&mut self, name: Name, cursor: &mut Cursor<'e>, has_locations: bool) -> Result<(), Error> {
        let width = usize::from(self.unit.header.address_size());
        let mut base = self.unit.low_pc;
        let mut is_dropped = false;
        loop {
            // Range lists number their entries alike, but have no default entry.
            let kind =
                cursor.u8().map(|kind| if kind >= 5 && !has_locations { kind.saturating_add(1) } else { kind })?;
            let mut indexed = |cursor: &mut Cursor<'_>| self.address(cursor.uleb()? as usize);
            let with_length =
                |start: u64, cursor: &mut Cursor<'_>| Ok::<_, Error>((start, start.wrapping_add(cursor.uleb()?)));
            let (start, end) = match gimli::DwLle(kind) {
                gimli::DW_LLE_end_of_list => return Ok(()),
                gimli::DW_LLE_base_addressx | gimli::DW_LLE_base_address => {
                    base =
                        if kind == gimli::DW_LLE_base_address.0 { cursor.unsigned(width)? } else { indexed(cursor)? };
                    is_dropped = base == 0;
                    continue;
                }
                gimli::DW_LLE_startx_endx => (indexed(cursor)?, indexed(cursor)?),
                gimli::DW_LLE_startx_length => with_length(indexed(cursor)?, cursor)?,
                // The linker dropped the code that these offsets are in.
                gimli::DW_LLE_offset_pair if is_dropped => (0, cursor.uleb()?.wrapping_sub(cursor.uleb()?)),
                gimli::DW_LLE_offset_pair => (base.wrapping_add(cursor.uleb()?), base.wrapping_add(cursor.uleb()?)),
                gimli::DW_LLE_default_location => (0, 0),
                gimli::DW_LLE_start_end => (cursor.unsigned(width)?, cursor.unsigned(width)?),
                gimli::DW_LLE_start_length => with_length(cursor.unsigned(width)?, cursor)?,
                _ => return Err(Error::malformed("a list entry is of no known kind", cursor.position)),
            };
            self.out.range(name, start, end);
            if has_locations {
                let length = cursor.uleb()?;
                self.expression(name, cursor.take(length as usize)?, 0)?;
            }
        }
    }
}
