//! gettext's compiled message catalogues.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;
use object::Endianness;

use crate::record::Record;
use crate::survey::Survey;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "gettext catalogue",
    recognises: |input| matches!(input.bytes[..], [0xde, 0x12, 0x04, 0x95, ..] | [0x95, 0x04, 0x12, 0xde, ..]),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let endian = if bytes[0] == 0xde { Endianness::Little } else { Endianness::Big };
    let mut survey = Survey::new(bytes);
    let header = Record { bytes: survey.take(0, 28)?, endian };
    let mut catalogue = Container::new(Shape::Document);
    catalogue.add_field("byte order", Kind::Environment, Value::text(format!("{endian:?}").to_lowercase()));
    catalogue.add_field("revision", Kind::Content, Value::Bits(header.number(4, 4)));
    let count = header.size(8, 4);
    let mut strings = |table: usize| -> Result<Vec<Bytes>, Error> {
        let table = Record { bytes: survey.take(header.size(table, 4), 8 * count)?, endian };
        let string = |entry: usize| {
            let (length, start) = (table.size(8 * entry, 4), table.size(8 * entry + 4, 4));
            let string = survey.take(start, length + 1)?;
            if string[length] == 0 {
                Ok(string.slice(..length))
            } else {
                Err(Error::malformed("a string has no end", start))
            }
        };
        (0..count).map(string).collect()
    };
    let (originals, translations) = (strings(12)?, strings(16)?);
    let (mut about, mut messages) = (String::new(), String::new());
    for (original, translation) in originals.iter().zip(&translations) {
        let text = if original.is_empty() { &mut about } else { &mut messages };
        for (keyword, string) in [("msgid", original), ("msgstr", translation)] {
            _ = write!(text, "{keyword}");
            string.lines_with_terminator().for_each(|line| _ = writeln!(text, " {:?}", line.as_bstr()));
            if string.is_empty() {
                text.push_str(" \"\"\n");
            }
        }
    }
    catalogue.add_view("about the catalogue", ViewRole::Lines, None, about);
    catalogue.add_view("messages", ViewRole::Structure, None, messages);

    let (slots, start) = (header.size(20, 4), header.size(24, 4));
    let table = Record { bytes: survey.take(start, 4 * slots)?, endian };
    let stored: Vec<_> = (0..slots).map(|slot| table.size(4 * slot, 4)).collect();
    let follows_tables = start == header.size(16, 4) + 8 * count;
    let is_right = follows_tables && (slots == 0 || hash_table(&originals, slots).is_some_and(|table| table == stored));
    let summary = format!("{slots} slots at {start:#x}, CRC-32 {:08x}", crc32fast::hash(&table.bytes));
    catalogue.add_derived("hash table", is_right, Value::text(summary));
    survey.finish(0, &mut catalogue);
    Ok(catalogue)
}

/// The table that open addressing with double hashing builds.
fn hash_table(originals: &[Bytes], slots: usize) -> Option<Vec<usize>> {
    let mut table = vec![0; slots];
    let mut probes = 64 * slots;
    for (original, number) in originals.iter().zip(1..) {
        let hash = object::elf::hash(crate::cursor::until_nul(original)) as usize;
        let (mut slot, step) = (hash % slots, 1 + hash.checked_rem(slots.checked_sub(2)?)?);
        while table[slot] != 0 {
            probes = probes.checked_sub(1)?;
            slot = (slot + step) % slots;
        }
        table[slot] = number;
    }
    Some(table)
}
