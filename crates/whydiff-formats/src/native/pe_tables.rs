//! The tables within the sections of a PE file. What is shown of them elsewhere is left out of their section.

use bstr::ByteSlice;
use bytes::Bytes;

use super::program::{Note, Program};
use crate::cursor::until_nul;
use crate::record::{Record, hex};
use crate::{Container, Field, Kind, Role, Value, ViewRole};

const LONGEST_NAME: usize = 4096;
const HASH_FOR_TIMES: u64 = 16;

/// Reads tables. Its addresses are relative to the image's base.
pub(super) struct Tables<'a> {
    pub(super) program: &'a mut Program,
    pub(super) file: &'a mut Container,
    /// Of an address.
    pub(super) width: usize,
    /// Where each section is stored in the file.
    pub(super) offsets: &'a [usize],
    /// The address and size of each stretch that the current table has taken.
    pub(super) taken: Vec<(usize, usize)>,
    /// How many bytes may still be read. Tables that share their entries could otherwise be read without end.
    pub(super) allowance: usize,
}

impl Tables<'_> {
    /// Reads the table of a data directory, and tells whether that accounts for its stated address and size.
    pub(super) fn read(&mut self, directory: usize, [address, size]: [usize; 2], machine: u64) -> bool {
        let read = match directory {
            0 => self.exports(address, size),
            1 => self.imports(address).map(|length| length == size),
            2 => self.resources(address, 0, 0).map(|()| false),
            3 => self.unwinding(address, size, machine),
            5 => self.relocations(address, size),
            6 => self.debug_directory(address, size),
            10 => self.load_configuration(address).map(|()| false),
            13 => {
                self.add_offset_table(address);
                Some(false)
            }
            14 => self.managed(address).map(|()| false),
            _ => None,
        };
        // What cannot be read to its end stays in its section.
        for (address, length) in std::mem::take(&mut self.taken).into_iter().filter(|_| read.is_some()) {
            self.program.show_elsewhere(self.absolute(address), length as u64);
        }
        read == Some(true)
    }

    pub(super) fn absolute(&self, address: usize) -> u64 {
        self.program.base.wrapping_add(address as u64)
    }

    pub(super) fn rest(&self, address: usize) -> &[u8] {
        self.program.rest(self.absolute(address))
    }

    pub(super) fn peek(&mut self, address: usize, length: usize) -> Option<Record> {
        self.allowance = self.allowance.checked_sub(length.max(1))?;
        let section = self.program.section_at(self.absolute(address))?;
        Some(Record::little(section.bytes.slice_ref(self.rest(address).get(..length)?)))
    }

    pub(super) fn take(&mut self, address: usize, length: usize) -> Option<Record> {
        let record = self.peek(address, length)?;
        self.taken.push((address, length));
        Some(record)
    }

    fn take_string(&mut self, address: usize) -> Option<Bytes> {
        let rest = self.rest(address);
        let length = memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)])?;
        self.take(address, length + 1).map(|string| string.bytes.slice(..length))
    }

    fn exports(&mut self, address: usize, size: usize) -> Option<bool> {
        let header = self.take(address, 40)?;
        let (count, named) = (header.size(20, 4), header.size(24, 4));
        let mut table = |at, length| {
            if length == 0 { Some(Record::little(Bytes::new())) } else { self.take(header.size(at, 4), length) }
        };
        let (targets, names, ordinals) = (table(28, 4 * count)?, table(32, 4 * named)?, table(36, 2 * named)?);
        let (own_name, flags, version) =
            (self.take_string(header.size(12, 4))?, header.number(0, 4), header.number(8, 4));
        let first = header.size(16, 4);
        let mut rows = vec![Note::new(format!(
            "of {:?} from ordinal {first}, flags {flags}, version {version}",
            own_name.as_bstr()
        ))];
        let mut is_listed = vec![false; count];
        // An ordinal is stated only where it is not the next.
        let mut next = 0;
        for index in 0..named + count {
            let ordinal = if index < named { ordinals.size(2 * index, 2) } else { index - named };
            if std::mem::replace(is_listed.get_mut(ordinal)?, true) && index >= named {
                continue;
            }
            let name = if index < named { self.take_string(names.size(4 * index, 4))? } else { Bytes::new() };
            let mut words = format!("{:?}", name.as_bstr());
            if index >= named || ordinal != std::mem::replace(&mut next, ordinal + 1) {
                words += &format!(", ordinal {}", first + ordinal);
            }
            let target = targets.size(4 * ordinal, 4);
            rows.push(if (address..address + size).contains(&target) {
                Note::new(format!("{words} is {:?}", self.take_string(target)?.as_bstr()))
            } else {
                if index < named {
                    self.program.add_name(self.absolute(target), &name);
                }
                Note::new(words).with(" is ", self.absolute(target))
            });
        }
        self.file.add_field("time of the exports", Kind::Timestamp, Value::seconds(header.number(4, 4) as i64));
        self.program.add_table("exports", "export", rows);
        let end = self.taken.iter().map(|(start, length)| start + length).max()?;
        Some([end, end.next_multiple_of(4)].contains(&(address + size)))
    }

    fn imports(&mut self, start: usize) -> Option<usize> {
        let (mut rows, mut address, width) = (Vec::new(), start, self.width);
        while self.peek(address, 20)?.number(12, 4) != 0 {
            let entry = self.take(address, 20)?;
            let library = self.take_string(entry.size(12, 4))?;
            rows.push(Note::new(format!("{:?}, bound {}", library.as_bstr(), hex(&entry.bytes[4..12]))));
            let (slots, lookups) =
                (entry.size(16, 4), Some(entry.size(0, 4)).filter(|&at| at != 0).unwrap_or(entry.size(16, 4)));
            for offset in (0..).step_by(width) {
                let (lookup, slot) = (self.take(lookups + offset, width)?, self.take(slots + offset, width)?);
                if slot.bytes != lookup.bytes {
                    rows.push(Note::new(format!("  bound to {}", hex(&slot.bytes))));
                }
                let (name, hint) = match lookup.size(0, width) {
                    0 => break,
                    ordinal if ordinal >> (8 * width - 1) != 0 => (format!("ordinal {ordinal:#x}").into(), 0),
                    name => (self.take_string(name + 2)?, self.take(name, 2)?.number(0, 2)),
                };
                rows.push(Note::new(format!("  {:?}, hint {hint}", name.as_bstr())));
                self.program.add_name(self.absolute(slots + offset), &[&library[..], b"!", &name].concat());
            }
            address += 20;
        }
        self.program.add_table("imports", "import", rows);
        Some(address + 20 - start)
    }

    fn debug_directory(&mut self, address: usize, size: usize) -> Option<bool> {
        let (mut rows, mut has_hashes) = (Vec::new(), false);
        for at in (address..address + size).step_by(28) {
            let entry = self.take(at, 28)?;
            let [sort, length, data, offset] = [12, 16, 20, 24].map(|at| entry.size(at, 4));
            self.file.add_field(
                "time of the debug information",
                Kind::Timestamp,
                Value::seconds(entry.number(4, 4) as i64),
            );
            has_hashes |= sort as u64 == HASH_FOR_TIMES;
            let mut words = format!("type {sort}, flags {}, version {:#x}", entry.number(0, 4), entry.number(8, 4));
            if self.offset_of(data) != Some(offset) {
                words += &format!(", stored at {offset:#x}");
            }
            let is_read = match (sort, self.rest(data).get(..length)) {
                (2, Some([b'R', b'S', b'D', b'S', rest @ ..])) if rest.len() > 20 => {
                    let (id, path) = (self.take(data + 4, 16)?, self.take_string(data + 24)?);
                    self.add_identifier("ID of the PDB file", &id.bytes);
                    self.file.add_view("path of the PDB file", ViewRole::Structure, None, [&path[..], b"\n"].concat());
                    length == 25 + path.len()
                }
                (13, Some(_)) => self.subsections(data, length, &mut rows).is_some(),
                (16 | 19, Some([_, ..])) if length <= 64 => {
                    let hash = self.take(data, length)?;
                    self.add_identifier("hash of the build", &hash.bytes);
                    true
                }
                _ => false,
            };
            rows.push(match is_read {
                true if sort != 2 => Note::new(words),
                true => Note::new(words).with(", at ", self.absolute(data)),
                false => Note::new(format!("{words}, {length} bytes")).with(", at ", self.absolute(data)),
            });
        }
        self.program.add_table("debug directory", "debug record", rows);
        if has_hashes {
            let is_time = |field: &mut Field| field.role == Role::Cause(Kind::Timestamp);
            let hashes: String =
                self.file.fields.extract_if(.., is_time).map(|field| format!("{}\n", field.value)).collect();
            self.file.add_view(
                "hash in place of the times",
                ViewRole::EncodingOf("".into()),
                Some(Kind::Content),
                hashes,
            );
        }
        Some(size.is_multiple_of(28))
    }

    fn offset_of(&self, address: usize) -> Option<usize> {
        let address = self.absolute(address);
        let position = self.program.position_at(address)?;
        Some(self.offsets[position] + (address - self.program.sections[position].address) as usize)
    }

    /// The map of the linker's input sections, which nothing reads at run time. Their places follow from the layout.
    fn subsections(&mut self, address: usize, length: usize, rows: &mut Vec<Note>) -> Option<()> {
        // Each map is told with the layout of all the sections.
        self.allowance = self.allowance.checked_sub(self.program.sections.len())?;
        let table = self.peek(address, length)?;
        let (mut position, mut places, mut names) = (4, table.bytes.get(..4)?.to_vec(), Vec::new());
        while position < length {
            let name = table.bytes.get(position + 8..)?;
            let name = name.get(..(until_nul(name).len() + 1).next_multiple_of(4))?;
            names.push(Note::new(format!("  {:?}", name.trim_end_with(|c| c == '\0').as_bstr())));
            places.extend_from_slice(&table.bytes[position..position + 8]);
            position += 8 + name.len();
        }
        rows.extend(names);
        let layout: Vec<_> = self.program.sections.iter().map(|section| section.range()).collect();
        self.file.add_encoding("map of input sections", layout, &places);
        self.take(address, length).map(drop)
    }

    /// An ID that is random or a hash: it follows where anything else differs.
    fn add_identifier(&mut self, name: &'static str, id: &[u8]) {
        self.file.add_view(name, ViewRole::EncodingOf("".into()), Some(Kind::Content), format!("{}\n", hex(id)));
    }

    /// The names and the module ID of a .NET assembly (ECMA-335, II.24.2).
    fn managed(&mut self, address: usize) -> Option<()> {
        let root = self.peek(address, 16)?.size(8, 4);
        let mut position = root + 16 + self.peek(root, 16)?.size(12, 4) + 4;
        for _ in 0..self.peek(position - 2, 2)?.size(0, 2).min(16) {
            let (stream, name) = (self.peek(position, 8)?, until_nul(self.rest(position + 8)).to_vec());
            position += 8 + (name.len() + 1).next_multiple_of(4);
            let (start, size) = (root + stream.size(0, 4), stream.size(4, 4));
            if name == b"#Strings" {
                let heap = self.take(start, size)?.bytes;
                let names: String = heap.split_str("\0").map(|name| format!("{:?}\n", name.as_bstr())).collect();
                self.file.add_view(".NET names", ViewRole::Structure, None, names);
            } else if name == b"#GUID" {
                let id = self.take(start, 16.min(size))?;
                self.add_identifier(".NET module ID", &id.bytes);
            }
        }
        Some(())
    }
}
