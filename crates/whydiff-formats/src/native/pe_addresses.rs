//! The tables of a PE file that say where addresses are: relocations, unwinding, guards and resources.

use foldhash::HashSet;

use super::pe_tables::Tables;
use super::program::{LAST_BYTE, Note};
use crate::record::hex;

/// Type, name and language.
const RESOURCE_LEVELS: usize = 3;
const IS_CHAINED: usize = 0x20;

impl Tables<'_> {
    pub(super) fn add_offset_table(&mut self, address: usize) {
        self.program.offset_tables.push(self.absolute(address));
    }

    pub(super) fn relocations(&mut self, address: usize, size: usize) -> Option<bool> {
        let table = self.take(address, size)?;
        let (mut position, mut entries) = (0, Vec::new());
        while position < size {
            let (page, length) = (table.size(position, 4), table.size(position + 4, 4));
            (length >= 8 && length % 2 == 0 && position + length <= size).then_some(())?;
            let block = (position + 8..position + length).step_by(2).map(|at| table.size(at, 2));
            entries.extend(
                block.filter(|&entry| entry != 0).map(|entry| (self.absolute(page + entry % 4096), entry >> 12)),
            );
            position += length;
        }
        for &(place, sort) in &entries {
            let width = if sort == 10 { 8 } else { 4 };
            match self
                .program
                .number(place, width)
                .filter(|_| (sort, self.width) == (10, 8) || (sort, self.width) == (3, 4))
            {
                Some(target) => {
                    self.program.add_pointer(place, "pointer", width, target);
                    // The run-time type of a C++ class is found through a record that holds its own offset.
                    if self.program.number(target.wrapping_add(20), 4) == Some(target.wrapping_sub(self.program.base)) {
                        self.program.offset_tables.push(target);
                    }
                }
                None => self.program.add_note(place, Note::new(format!("relocation of type {sort}"))),
            }
        }
        self.program.relocates_code = self.width == 4;
        entries.sort_unstable();
        self.file.add_encoding("base relocations", entries, &table.bytes);
        Some(true)
    }

    /// Tells each function's entry at its start. The loader searches the table, so it must be in order.
    pub(super) fn unwinding(&mut self, address: usize, size: usize, machine: u64) -> Option<bool> {
        let stride = match machine {
            0x8664 => 12,
            0xaa64 => 8,
            _ => return None,
        };
        let table = self.take(address, size).filter(|_| size.is_multiple_of(stride))?;
        let entries = || (0..size).step_by(stride);
        entries().map(|at| table.size(at, 4)).is_sorted().then_some(())?;
        let own: HashSet<_> = table.bytes.chunks(stride).collect();
        for at in entries() {
            let (start, second) = (self.absolute(table.size(at, 4)), table.size(at + 4, 4));
            let note = match stride {
                12 => self
                    .x64_unwinding(table.size(at + 8, 4), &own)?
                    .with(LAST_BYTE, self.absolute(second).wrapping_sub(1)),
                _ if second % 4 != 0 => Note::new(format!("unwinding {second:#x}")),
                _ => self.arm64_unwinding(second)?,
            };
            // A chained entry is for a later part of a function.
            if stride != 12 || self.peek(table.size(at + 8, 4), 1)?.size(0, 1) & IS_CHAINED == 0 {
                self.program.starts.insert(start);
            }
            self.program.add_note(start, note);
        }
        Some(true)
    }

    fn x64_unwinding(&mut self, address: usize, entries: &HashSet<&[u8]>) -> Option<Note> {
        const HAS_HANDLER: usize = 0x18;
        let head = self.peek(address, 4)?;
        let length = 4 + 2 * head.size(2, 1).next_multiple_of(2);
        let note = Note::new(format!("unwinding {}", hex(&self.take(address, length)?.bytes)));
        if head.size(0, 1) & IS_CHAINED != 0 {
            let parent = self.take(address + length, 12)?;
            let [start, end, rules] = [0, 4, 8].map(|at| self.absolute(parent.size(at, 4)));
            let (note, is_entry) = (note.with(", then as at ", start), entries.contains(&parent.bytes[..]));
            return Some(if is_entry { note } else { note.with(LAST_BYTE, end.wrapping_sub(1)).with(" by ", rules) });
        }
        if head.size(0, 1) & HAS_HANDLER == 0 { Some(note) } else { self.with_handler(note, address + length) }
    }

    fn arm64_unwinding(&mut self, address: usize) -> Option<Note> {
        let head = self.peek(address, 4)?.size(0, 4);
        let (epilogues, codes, head_length) = match head >> 22 {
            0 => self.peek(address + 4, 4).map(|more| (more.size(0, 2), more.size(2, 1), 8))?,
            counts => (counts & 31, counts >> 5, 4),
        };
        let length = head_length + 4 * codes + if head >> 21 & 1 == 0 { 4 * epilogues } else { 0 };
        let note = Note::new(format!("unwinding {}", hex(&self.take(address, length)?.bytes)));
        if head >> 20 & 1 == 0 { Some(note) } else { self.with_handler(note, address + length) }
    }

    /// What comes after a handler's address is that handler's own business.
    fn with_handler(&mut self, note: Note, address: usize) -> Option<Note> {
        let handler = self.take(address, 4)?.size(0, 4);
        self.add_offset_table(address + 4);
        Some(note.with(", handler ", self.absolute(handler)).with(" with ", self.absolute(address + 4)))
    }

    /// Its pointers lead to lists of offsets: of safe handlers, of the targets of indirect calls, and so on.
    pub(super) fn load_configuration(&mut self, address: usize) -> Option<()> {
        let (width, size) = (self.width, self.peek(address, 4)?.size(0, 4));
        let record = self.peek(address, size)?;
        let [handlers, calls, volatile] = if width == 8 { [0x60, 0x80, 0x100] } else { [0x40, 0x50, 0xa0] };
        let stride = 4 + (record.size(calls + 2 * width, 4) >> 28);
        let base = self.program.base;
        let relative = |at: usize| record.number(at, width).checked_sub(base).map(|address| address as usize);
        for (at, stride) in [(handlers, 4), (calls, stride)] {
            let Some(start) = relative(at).filter(|&start| start > 0) else { continue };
            let list = self.peek(start, record.size(at + width, width).checked_mul(stride)?)?;
            for entry in (0..list.bytes.len()).step_by(stride) {
                self.program.add_pointer(
                    self.absolute(start + entry),
                    "offset of",
                    4,
                    self.absolute(list.size(entry, 4)),
                );
            }
        }
        relative(volatile).filter(|&start| start > 0).into_iter().for_each(|start| self.add_offset_table(start));
        Some(())
    }

    pub(super) fn resources(&mut self, root: usize, offset: usize, level: usize) -> Option<()> {
        const IS_FOLDER: usize = 1 << 31;
        let folder = self.peek(root + offset, 16).filter(|_| level < RESOURCE_LEVELS)?;
        for index in 0..folder.size(12, 2) + folder.size(14, 2) {
            let child = self.peek(root + offset + 16 + 8 * index, 8)?.size(4, 4);
            if child & IS_FOLDER != 0 {
                self.resources(root, child - IS_FOLDER, level + 1)?;
            } else {
                let data = self.peek(root + child, 4)?.size(0, 4);
                self.program.add_pointer(self.absolute(root + child), "offset of", 4, self.absolute(data));
            }
        }
        Some(())
    }
}
