//! The tables within the sections of a PE file. What a view shows of them is zeroed in its section.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use super::code::Program;
use crate::cursor::until_nul;
use crate::record::{Record, hex};
use crate::{Container, Kind, Value, ViewRole};

const LONGEST_NAME: usize = 4096;

pub(super) struct Tables<'a> {
    pub(super) program: &'a mut Program,
    pub(super) file: &'a mut Container,
    pub(super) base: u64,
    /// Of an address.
    pub(super) width: usize,
    /// The relative address and size of each stretch that a view or a field shows.
    pub(super) shown: Vec<(usize, usize)>,
    /// The directories whose stated size is that of the table that was read.
    pub(super) placed: Vec<usize>,
}

impl Tables<'_> {
    pub(super) fn read(&mut self, directories: &[[usize; 2]], machine: u64) {
        for (index, &[address, size]) in directories.iter().enumerate().filter(|(_, entry)| entry[0] != 0) {
            let before = self.shown.len();
            let read = match index {
                0 => self.exports(address).map(|()| None),
                1 => self.imports(address).map(Some),
                3 => self.function_starts(address, size, if machine == 0x8664 { 12 } else { 8 }).map(|()| None),
                6 => self.debug_directory(address, size).map(Some),
                14 => self.managed(address).map(|()| None),
                _ => continue,
            };
            match read {
                Some(length) => self.placed.extend((length == Some(size)).then_some(index)),
                // What cannot be read to its end stays in its section.
                None => self.shown.truncate(before),
            }
        }
    }

    pub(super) fn finish(self) -> Vec<usize> {
        for &(address, length) in &self.shown {
            if let Some((section, offset)) = self.locate(address) {
                self.program.sections[section].bytes[offset..offset + length].fill(0);
            }
        }
        self.placed
    }

    fn locate(&self, address: usize) -> Option<(usize, usize)> {
        let address = self.base.wrapping_add(address as u64);
        self.program.section_at(address).map(|at| (at, (address - self.program.sections[at].address) as usize))
    }

    fn rest(&self, address: usize) -> Option<&[u8]> {
        self.locate(address).and_then(|(section, offset)| self.program.sections[section].bytes.get(offset..))
    }

    fn peek(&self, address: usize, length: usize) -> Option<Record> {
        Some(Record::little(Bytes::copy_from_slice(self.rest(address)?.get(..length)?)))
    }

    fn take(&mut self, address: usize, length: usize) -> Option<Record> {
        // Tables that share their entries could otherwise be read without end.
        let most: usize = self.program.sections.iter().map(|section| section.bytes.len()).sum();
        let record = self.peek(address, length).filter(|_| self.shown.len() < most / 2)?;
        self.shown.push((address, length));
        Some(record)
    }

    fn take_string(&mut self, address: usize) -> Option<Bytes> {
        let rest = self.rest(address)?;
        self.take(address, memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)])?).map(|string| string.bytes)
    }

    fn exports(&mut self, address: usize) -> Option<()> {
        let header = self.peek(address, 40)?;
        let (targets, names) = (self.peek(header.size(28, 4), 4 * header.size(20, 4))?, header.size(24, 4));
        let mut text = String::new();
        for index in 0..names {
            let name = self.peek(header.size(32, 4) + 4 * index, 4)?.size(0, 4);
            let ordinal = self.peek(header.size(36, 4) + 2 * index, 2)?.size(0, 2);
            let name = self.take_string(name)?;
            self.program.add_name(self.base.wrapping_add(targets.number(4 * ordinal, 4)), &name);
            _ = writeln!(text, "{:?}", name.as_bstr());
        }
        let time = self.take(address + 4, 4)?.number(0, 4);
        self.file.add_field("time of the exports", Kind::Timestamp, Value::seconds(time as i64));
        self.file.add_view("exports", ViewRole::Structure, Some(Kind::Content), text);
        Some(())
    }

    fn imports(&mut self, start: usize) -> Option<usize> {
        let (mut text, mut address, width) = (String::new(), start, self.width);
        while self.peek(address, 20)?.number(12, 4) != 0 {
            let entry = self.take(address, 20)?;
            let library = self.take_string(entry.size(12, 4))?;
            _ = writeln!(text, "{:?}, bound {}", library.as_bstr(), hex(&entry.bytes[4..12]));
            let (slots, lookups) =
                (entry.size(16, 4), Some(entry.size(0, 4)).filter(|&at| at != 0).unwrap_or(entry.size(16, 4)));
            for offset in (0..).step_by(width) {
                let (lookup, slot) = (self.take(lookups + offset, width)?, self.take(slots + offset, width)?);
                if slot.bytes != lookup.bytes {
                    _ = writeln!(text, "  bound to {}", hex(&slot.bytes));
                }
                let name = match lookup.size(0, width) {
                    0 => break,
                    ordinal if ordinal >> (8 * width - 1) != 0 => format!("ordinal {ordinal:#x}").into(),
                    name => {
                        _ = write!(text, "  hint {},", self.take(name, 2)?.number(0, 2));
                        self.take_string(name + 2)?
                    }
                };
                _ = writeln!(text, "  {:?}", name.as_bstr());
                self.program
                    .add_name(self.base.wrapping_add((slots + offset) as u64), &[&library[..], b"!", &name].concat());
            }
            address += 20;
        }
        self.file.add_view("imports", ViewRole::Structure, Some(Kind::Content), text);
        Some(address + 20 - start)
    }

    fn function_starts(&mut self, address: usize, size: usize, stride: usize) -> Option<()> {
        let (table, base) = (self.peek(address, size)?, self.base);
        self.program.starts.extend((0..size).step_by(stride).map(|at| base.wrapping_add(table.number(at, 4))));
        Some(())
    }

    fn debug_directory(&mut self, address: usize, size: usize) -> Option<usize> {
        for at in (address..address + size).step_by(28) {
            let (entry, time) = (self.peek(at, 28)?, self.take(at + 4, 4)?.number(0, 4));
            self.file.add_field("time of the debug information", Kind::Timestamp, Value::seconds(time as i64));
            let data = entry.size(20, 4);
            if entry.number(12, 4) == 2 && self.rest(data).is_some_and(|data| data.starts_with(b"RSDS")) {
                let (id, path) = (self.take(data + 4, 16)?, self.take_string(data + 24)?);
                self.add_identifier("ID of the PDB file", &id.bytes);
                self.file.add_view("path of the PDB file", ViewRole::Structure, None, [&path[..], b"\n"].concat());
            }
        }
        Some(size / 28 * 28)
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
            let (stream, name) = (self.peek(position, 8)?, until_nul(self.rest(position + 8)?).to_vec());
            position += 8 + (name.len() + 1).next_multiple_of(4);
            let (start, size) = (root + stream.size(0, 4), stream.size(4, 4));
            if name == b"#Strings" {
                let names: String =
                    self.take(start, size)?.bytes.split_str("\0").map(|n| format!("{:?}\n", n.as_bstr())).collect();
                self.file.add_view(".NET names", ViewRole::Structure, None, names);
            } else if name == b"#GUID" {
                let id = self.take(start, 16.min(size))?;
                self.add_identifier(".NET module ID", &id.bytes);
            }
        }
        Some(())
    }
}
