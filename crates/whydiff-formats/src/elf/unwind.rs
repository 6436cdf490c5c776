//! `.eh_frame`, its index, and the exception tables that it points at, as the LSB describes them.
//!
//! The comparison needs to know where each encoded pointer lies, which a general DWARF reader does not tell.

use std::ops::Range;

use foldhash::HashMap;

use super::{Elf, Section};
use crate::Error;
use crate::cursor::Cursor;

/// Far above what compilers write, so that tables that overlap cannot take long.
const LONGEST_ACTIONS: usize = 1 << 14;
const MOST_ALLOWED_TYPES: usize = 64;
const OMITTED: u8 = 0xff;

/// One record of `.eh_frame`: a common entry, or the frame description of one function.
#[derive(Clone, Debug)]
pub struct UnwindRecord {
    /// Where it lies.
    pub places: Range<u64>,
    /// The pointers in it that no relocation covers.
    pub pointers: Vec<Pointer>,
    /// What it describes, if it is not a common entry.
    pub frame: Option<Frame>,
}

/// What a frame description is about.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The code that it covers.
    pub code: Range<u64>,
    /// Where the start and the length of that code are stored.
    pub code_field: Range<u64>,
    /// The function's exception table.
    pub exception_table: Option<u64>,
}

/// An encoded pointer.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// Where it is stored.
    pub place: u64,
    /// How many bytes it takes.
    pub width: u8,
    /// What it points at.
    pub target: u64,
}

#[derive(Clone, Copy)]
struct Encodings {
    code: u8,
    exception_table: u8,
}

struct Reader<'r, 'a> {
    elf: &'r Elf<'a>,
    section: &'r Section<'a>,
    /// In an object, the targets that relocations give.
    relocated: HashMap<u64, u64>,
    common: HashMap<usize, Encodings>,
}

/// The records up to the first that cannot be read. What is left is compared as plain data.
pub(super) fn read(elf: &Elf<'_>) -> Vec<UnwindRecord> {
    let Some(section) = elf.section_named(".eh_frame") else { return Vec::new() };
    let mut reader = Reader::new(elf, section);
    if elf.is_relocatable() {
        for (_, entry, symbol) in elf.relocations().filter(|(_, entry, _)| section.places().contains(&entry.place)) {
            let addend = entry.addend.or_else(|| Some(elf.number_at(entry.place, 4)? as i32 as i64)).unwrap_or(0);
            let target = symbol.and_then(|symbol| symbol.place).map_or(0, |place| place.wrapping_add_signed(addend));
            reader.relocated.entry(entry.place).or_insert(target);
        }
    }
    let mut cursor = elf.cursor(&section.data, 0, "");
    // Few records are shorter than this, and room that is never written costs nothing.
    let mut records = Vec::with_capacity(section.data.len() / 24);
    records.extend(std::iter::from_fn(|| reader.record(&mut cursor).ok()));
    records
}

impl<'r, 'a> Reader<'r, 'a> {
    fn new(elf: &'r Elf<'a>, section: &'r Section<'a>) -> Self {
        Self { elf, section, relocated: HashMap::default(), common: HashMap::default() }
    }

    fn place(&self, cursor: &Cursor<'_>) -> u64 {
        self.section.place + cursor.position as u64
    }

    fn record(&mut self, outer: &mut Cursor<'_>) -> Result<UnwindRecord, Error> {
        let (start, first_place) = (outer.position, self.place(outer));
        let length = outer.u32()?;
        outer.take(length as usize)?;
        let mut record =
            UnwindRecord { places: first_place..self.place(outer), pointers: Vec::with_capacity(2), frame: None };
        if length == 0 {
            return Ok(record);
        }
        let mut cursor = self.elf.cursor(&self.section.data[..outer.position], start + 4, "");
        let distance = cursor.u32()? as usize;
        if distance == 0 {
            let encodings = self.common_entry(&mut cursor, &mut record.pointers)?;
            self.common.insert(start, encodings);
            return Ok(record);
        }
        let common = (start + 4).wrapping_sub(distance);
        let encodings = *self.common.get(&common).ok_or_else(|| cursor.fault())?;
        record.pointers.push(Pointer { place: first_place + 4, width: 4, target: self.section.place + common as u64 });
        let field_start = self.place(&cursor);
        let code = self.pointer(&mut cursor, encodings.code, &mut record.pointers)?;
        let length = self.number(&mut cursor, encodings.code)?;
        let code_field = field_start..self.place(&cursor);
        let mut exception_table = None;
        if encodings.exception_table != OMITTED {
            cursor.uleb()?;
            exception_table = Some(self.pointer(&mut cursor, encodings.exception_table, &mut record.pointers)?);
        }
        let exception_table = exception_table.filter(|&table| table != 0);
        record.frame = Some(Frame { code: code..code.saturating_add(length), code_field, exception_table });
        Ok(record)
    }

    fn common_entry(&self, cursor: &mut Cursor<'_>, pointers: &mut Vec<Pointer>) -> Result<Encodings, Error> {
        let mut encodings = Encodings { code: 0, exception_table: OMITTED };
        let version = cursor.u8()?;
        let Some(letters) = cursor.c_string()?.strip_prefix(b"z") else { return Ok(encodings) };
        cursor.uleb()?;
        cursor.sleb()?;
        if version == 1 { cursor.unsigned(1) } else { cursor.uleb() }?;
        cursor.uleb()?;
        for letter in letters {
            match letter {
                b'R' => encodings.code = cursor.u8()?,
                b'L' => encodings.exception_table = cursor.u8()?,
                b'P' => {
                    let encoding = cursor.u8()?;
                    self.pointer(cursor, encoding, pointers)?;
                }
                _ => {}
            }
        }
        Ok(encodings)
    }

    fn width(&self, encoding: u8) -> Option<usize> {
        [Some(self.elf.word_size()), None, Some(2), Some(4), Some(8)].get(usize::from(encoding & 7)).copied()?
    }

    fn number(&self, cursor: &mut Cursor<'_>, encoding: u8) -> Result<u64, Error> {
        match self.width(encoding) {
            Some(width) if encoding & 8 != 0 => Ok(cursor.signed(width)? as u64),
            Some(width) => cursor.unsigned(width),
            None => Err(cursor.fault()),
        }
    }

    /// Reads a pointer and adds it to `pointers`, unless it is null or a relocation covers it.
    fn pointer(&self, cursor: &mut Cursor<'_>, encoding: u8, pointers: &mut Vec<Pointer>) -> Result<u64, Error> {
        let place = self.place(cursor);
        let number = self.number(cursor, encoding)?;
        if self.elf.is_relocatable() || number == 0 {
            return Ok(self.relocated.get(&place).copied().unwrap_or(0));
        }
        let base = match encoding & 0x70 {
            0x00 => 0,
            0x10 => place,
            0x30 => self.section.place,
            _ => return Err(cursor.fault()),
        };
        let target = base.wrapping_add(number) & u64::MAX >> (64 - 8 * self.elf.word_size());
        pointers.push(Pointer { place, width: (self.place(cursor) - place) as u8, target });
        Ok(target)
    }

    fn check_index(&self) -> Result<Option<[u8; 4]>, Error> {
        let mut cursor = self.elf.cursor(&self.section.data, 0, "");
        let header = [cursor.u8()?, cursor.u8()?, cursor.u8()?, cursor.u8()?];
        let mut stated = Vec::new();
        let frames = self.pointer(&mut cursor, header[1], &mut stated)?;
        let count = self.number(&mut cursor, header[2])?;
        stated.clear();
        while !cursor.rest().is_empty() && stated.len() as u64 / 2 < count {
            self.pointer(&mut cursor, header[3], &mut stated)?;
            self.pointer(&mut cursor, header[3], &mut stated)?;
        }
        let entry = |record: &UnwindRecord| Some([record.frame.as_ref()?.code.start, record.places.start]);
        let mut right: Vec<_> = self.elf.unwind.iter().filter_map(entry).collect();
        right.sort_unstable();
        if right.len() as u64 != count {
            // lld lists one record for functions that it merged.
            right.dedup_by_key(|[code, _]| *code);
        }
        let is_right = self.elf.section_named(".eh_frame").is_some_and(|section| section.place == frames)
            && right.len() as u64 == count
            && stated.iter().map(|pointer| pointer.target).eq(right.into_iter().flatten())
            && cursor.rest().iter().all(|&byte| byte == 0);
        Ok(is_right.then_some(header))
    }

    fn type_pointers(&self, mut cursor: Cursor<'_>) -> Result<Vec<Pointer>, Error> {
        let mut pointers = Vec::new();
        let landing_encoding = cursor.u8()?;
        if landing_encoding != OMITTED {
            self.pointer(&mut cursor, landing_encoding, &mut pointers)?;
        }
        let type_encoding = cursor.u8()?;
        let Some(width) = self.width(type_encoding) else { return Ok(pointers) };
        let types_end = (cursor.uleb()? as usize).saturating_add(cursor.position);
        let _site_encoding = cursor.u8()?;
        let actions = (cursor.uleb()? as usize).saturating_add(cursor.position);
        // An action's filter counts types back from the end of their table, which starts where the actions end.
        cursor.position = actions;
        let mut types = 0;
        if types_end.saturating_sub(actions) > LONGEST_ACTIONS {
            return Err(cursor.fault());
        }
        while cursor.position.saturating_add(2 + types as usize * width) <= types_end {
            let mut action = cursor;
            let (mut filter, _) = (action.sleb()?, action.sleb()?);
            if filter < 0 {
                // It leads to the types that a function may throw, listed after their table.
                let mut allowed = cursor;
                allowed.position = types_end.saturating_add(!filter as usize);
                let listed = std::iter::from_fn(|| allowed.uleb().ok().filter(|&index| index > 0));
                filter = listed.take(MOST_ALLOWED_TYPES).max().unwrap_or(0).try_into().unwrap_or(i64::MAX);
            }
            if (filter.max(types) as usize).saturating_mul(width).saturating_add(action.position) > types_end {
                break;
            }
            (cursor, types) = (action, filter.max(types));
        }
        let first = (types as usize).checked_mul(width).and_then(|size| types_end.checked_sub(size));
        cursor.position = first.filter(|&first| first >= cursor.position).ok_or_else(|| cursor.fault())?;
        while cursor.position < types_end {
            self.pointer(&mut cursor, type_encoding, &mut pointers)?;
        }
        Ok(pointers)
    }
}

impl Elf<'_> {
    /// The encodings of `.eh_frame_hdr`, if its table lists exactly the frame descriptions.
    pub fn checked_unwind_index(&self, section: &Section<'_>) -> Option<[u8; 4]> {
        Reader::new(self, section).check_index().ok().flatten()
    }

    /// The pointers in every exception table that has any. No frame description leads to the tables of Arm, or to
    /// those that a linker left behind when it dropped their functions, so these are found by how they start.
    pub fn stray_exception_table_pointers(&self) -> Vec<Pointer> {
        let holds_tables = |section: &&Section<'_>| matches!(section.name, b".gcc_except_table" | b".ARM.extab");
        let mut pointers = Vec::new();
        for section in self.sections.iter().filter(holds_tables).filter(|_| !self.is_relocatable()) {
            let mut end = section.place;
            for (place, word) in section.places().step_by(4).zip(section.data.as_chunks::<4>().0) {
                if place >= end && matches!(word, [OMITTED, 0x03 | 0x90 | 0x9b | 0x9c, ..]) {
                    let found = self.exception_table_pointers(place);
                    let is_sound = |pointer: &Pointer| {
                        pointer.place.is_multiple_of(4) && self.section_at(pointer.target).is_some()
                    };
                    if let Some(last) = found.last().filter(|_| found.iter().all(is_sound)) {
                        end = last.place + 1;
                        pointers.extend(found);
                    }
                }
            }
        }
        pointers
    }

    /// The pointers in the exception table at `place`: those to the types that it catches.
    pub fn exception_table_pointers(&self, place: u64) -> Vec<Pointer> {
        let Some(section) = self.section_at(place) else { return Vec::new() };
        let cursor = self.cursor(&section.data, (place - section.place) as usize, "");
        Reader::new(self, section).type_pointers(cursor).unwrap_or_default()
    }
}
