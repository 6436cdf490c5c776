//! The segments of a Mach-O file and their sections, whose places and sizes are recomputed.

use bytes::Bytes;

use super::macho_tables::Indirect;
use super::program::{Program, Section};
use crate::cursor::until_nul;
use crate::record::Meaning::{Bits, Number, Own, Raw, Text};
use crate::record::{Record, Slot};
use crate::survey::Survey;
use crate::text::printable;
use crate::{Container, Error, Field, Kind, Value};

/// The sizes of a page.
const PAGES: [u64; 2] = [0x1000, 0x4000];
const HOLDS_INSTRUCTIONS: u64 = 0x8000_0400;
/// The types of section that the file stores no bytes of.
const ZERO_FILLED: [u64; 3] = [1, 12, 18];
const SYMBOL_POINTERS: u64 = 6;
const LAZY_SYMBOL_POINTERS: u64 = 7;
const SYMBOL_STUBS: u64 = 8;

/// What the segments so far tell the readers of other commands.
#[derive(Default)]
pub(super) struct Segments {
    pub(super) addresses: Vec<u64>,
    /// The sizes of the first segment and section that hold code.
    pub(super) code_sizes: Vec<u64>,
    pub(super) indirect: Vec<Indirect>,
    /// Where they end in the file.
    pub(super) end: usize,
    /// Where the last one ends in memory.
    next_address: u64,
}

impl Segments {
    /// Reads a segment's command, in which an address is `width` bytes.
    pub(super) fn add(
        &mut self,
        command: &Record,
        width: usize,
        survey: &mut Survey<'_>,
        program: &mut Program,
        file: &mut Container,
    ) -> Result<(), Error> {
        let (length, section_length) = (40 + 4 * width, 56 + 3 * width);
        let name = |record: &Record, at: usize| {
            printable(until_nul(record.bytes.get(at..at + 16).unwrap_or_default())).into_owned()
        };
        let head = Record { bytes: command.bytes.slice(..length.min(command.bytes.len())), ..command.clone() };
        let [address, size, offset, stored] = [0, 1, 2, 3].map(|index| head.number(24 + index * width, width));
        let (prefix, count) = (format!("segment {}: ", name(&head, 8)), head.size(length - 8, 4));
        if length + count * section_length != command.bytes.len() {
            return Err(Error::Rejected("a segment's command is not of the size of its sections".into()));
        }
        let own = [
            Slot(4, 4, Own),
            Slot(8, 16, Text("name", Kind::Content)),
            Slot(24, 4 * width, Own),
            Slot(length - 8, 4, Own),
        ];
        file.fields
            .extend(head.fields(&prefix, own.iter().chain([&Slot(length - 16, 8, Raw("protection", Kind::Content))])));
        let runs_to_end = offset.saturating_add(stored) == survey.bytes.len() as u64 && count == 0;
        let is_placed = address == self.next_address && offset == if stored == 0 { 0 } else { self.end as u64 };
        file.add_derived(
            format!("{prefix}segment place"),
            is_placed,
            Value::text(format!("{address:#x}, from {offset:#x}")),
        );
        if offset == 0 && stored != 0 {
            program.base = address;
            self.code_sizes.push(stored);
        }
        self.addresses.push(address);
        self.next_address = address.wrapping_add(size);
        // How far its sections reach in memory and in the file.
        let mut reach = if runs_to_end { [stored; 2] } else { [0; 2] };
        self.end = self.end.max(offset.saturating_add(stored) as usize);
        let mut next = None;
        for entry in command.bytes[length..].chunks(section_length) {
            let entry = Record { bytes: command.bytes.slice_ref(entry), ..command.clone() };
            let name = format!("{},{}", name(&entry, 16), name(&entry, 0));
            let (start, size, rest) = (entry.number(32, width), entry.number(32 + width, width), 32 + 2 * width);
            let (stored_at, flags) = (entry.size(rest, 4), entry.number(rest + 16, 4));
            let names = [Slot(0, 16, Text("name", Kind::Content)), Slot(16, 16, Text("segment", Kind::Content))];
            let alignment = Slot(rest + 4, 4, Number("alignment", Kind::Content));
            let slots = [Slot(32, 2 * width + 4, Own), alignment, Slot(rest + 16, 4, Bits("flags", Kind::Content))];
            file.fields.extend(entry.fields(&format!("{name}: "), names.iter().chain(&slots)));
            let is_blank = ZERO_FILLED.contains(&(flags & 0xff));
            let aligned =
                next.and_then(|next: u64| next.checked_next_multiple_of(1 << entry.number(rest + 4, 4).min(32)));
            let is_mapped =
                stored_at as u64 == if is_blank { 0 } else { start.wrapping_sub(address).wrapping_add(offset) };
            let place = Value::text(format!("{start:#x}, from {stored_at:#x}"));
            file.fields.push(Field::derived(
                format!("{name}: section place"),
                is_mapped && aligned.map_or(start == address || offset == 0, |aligned| aligned == start),
                place,
            ));
            file.add_derived(format!("{name}: section size"), true, Value::Number(size));
            // Apple's linker fills the gaps between code with no-ops.
            let gap = next.filter(|_| aligned == Some(start) && is_mapped).map_or(0, |next| (start - next) as usize);
            if let Some(at) = stored_at.checked_sub(gap).filter(|_| gap < 64)
                && survey.peek(at, gap).is_ok_and(|filler| filler.iter().all(|&byte| byte == 0x90))
            {
                survey.take(at, gap)?;
            }
            next = start.checked_add(size);
            reach[..if is_blank { 1 } else { 2 }].fill(start.wrapping_add(size).wrapping_sub(address));
            let bytes = if is_blank { Bytes::new() } else { survey.take(stored_at, size as usize)? };
            let stride = match flags & 0xff {
                SYMBOL_POINTERS | LAZY_SYMBOL_POINTERS => width as u64,
                SYMBOL_STUBS => entry.number(rest + 24, 4),
                _ => 0,
            };
            self.indirect.extend(size.checked_div(stride).map(|count| Indirect {
                start,
                stride,
                count,
                first: entry.size(rest + 20, 4),
            }));
            let is_code = flags & HOLDS_INSTRUCTIONS != 0;
            self.code_sizes.extend((is_code && self.code_sizes.len() == 1).then_some(size));
            program.add_section(Section { name, address: start, size, bytes, is_code }, file);
        }
        for (name, stated, reach) in [("segment size", size, reach[0]), ("stored segment size", stored, reach[1])] {
            let is_right =
                stated == reach || PAGES.iter().any(|&page| reach.checked_next_multiple_of(page) == Some(stated));
            file.add_derived(format!("{prefix}{name}"), is_right, Value::Number(stated));
        }
        Ok(())
    }
}
