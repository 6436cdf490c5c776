//! The symbols, function starts and signature of a Mach-O file.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;
use sha2::Digest;

use super::code::Program;
use crate::cursor::{Cursor, until_nul};
use crate::record::Record;
use crate::survey::Survey;
use crate::{Container, Error, Kind, Time, ViewRole};

/// The debugging symbol that names an object file, with its modification time for a value.
const OBJECT_FILE: u64 = 0x66;
const IN_SECTION: u64 = 0x0e;

/// A section of stubs or pointers, each for a symbol.
pub(super) struct Indirect {
    pub(super) start: u64,
    pub(super) stride: u64,
    pub(super) count: u64,
    /// Its first entry in the table of indirect symbols.
    pub(super) first: usize,
}

pub(super) struct Symbols {
    entries: Vec<(Bytes, Record)>,
    width: usize,
    indirect: String,
}

pub(super) fn symbols(
    command: &Record,
    dynamic: Option<&Record>,
    sections: &[Indirect],
    width: usize,
    survey: &mut Survey<'_>,
    program: &mut Program,
) -> Result<Symbols, Error> {
    let table = survey.take(command.size(8, 4), (8 + width) * command.size(12, 4))?;
    let (strings_at, mut entries) = (command.size(16, 4), Vec::new());
    let strings = survey.peek(strings_at, command.size(20, 4))?;
    for entry in table.chunks(8 + width) {
        let entry = Record { bytes: table.slice_ref(entry), ..command.clone() };
        let name =
            strings.get(entry.size(0, 4)..).ok_or(Error::malformed("a name is outside its table", strings_at))?;
        let name = survey.take(strings_at + entry.size(0, 4), until_nul(name).len())?;
        if entry.number(4, 1) & 0xee == IN_SECTION && !name.is_empty() {
            program.add_name(entry.number(8, width), &name);
        }
        entries.push((name, entry));
    }
    let mut indirect = String::new();
    if let Some(dynamic) = dynamic {
        let table = Record { bytes: survey.take(dynamic.size(56, 4), 4 * dynamic.size(60, 4))?, ..command.clone() };
        let name =
            |at: usize| entries.get(table.size(4 * at, 4)).map(|entry| &entry.0).filter(|_| 4 * at < table.bytes.len());
        for at in 0..table.bytes.len() / 4 {
            _ = match name(at) {
                Some(name) => writeln!(indirect, "{:?}", name.as_bstr()),
                None => writeln!(indirect, "{:#x}", table.number(4 * at, 4)),
            };
        }
        for section in sections {
            survey.charge(section.count as usize)?;
            for (index, name) in
                (0..section.count).filter_map(|index| Some((index, name(section.first + index as usize)?)))
            {
                let role = if section.stride == width as u64 { "pointer to " } else { "stub for " };
                program.add_name(section.start.wrapping_add(index * section.stride), &[role.as_bytes(), name].concat());
            }
        }
    }
    Ok(Symbols { entries, width, indirect })
}

impl Symbols {
    pub(super) fn add_views(self, program: &Program, file: &mut Container) {
        let mut text = String::new();
        for (name, entry) in &self.entries {
            let (sort, value) = (entry.number(4, 1), entry.number(8, self.width));
            let value = match (sort, entry.number(5, 1)) {
                (OBJECT_FILE, _) => Time::from_seconds(value as i64).to_string(),
                (_, 0) => format!("{value:#x}"),
                _ => program.describe(value),
            };
            let (section, flags) = (entry.number(5, 1), entry.number(6, 2));
            _ = writeln!(text, "{:?} type {sort:#x}, section {section}, flags {flags:#x}: {value}", name.as_bstr());
        }
        file.add_view("symbols", ViewRole::Lines, None, text);
        file.add_view("indirect symbols", ViewRole::Structure, Some(Kind::Content), self.indirect);
    }
}

/// Reads the starts. The listing shows those within code that no symbol names; the table is left over if it has more.
pub(super) fn function_starts(
    command: &Record,
    base: u64,
    survey: &mut Survey<'_>,
    program: &mut Program,
) -> Result<(), Error> {
    let table = survey.peek(command.size(8, 4), command.size(12, 4))?;
    let (mut cursor, mut address, mut end) = (Cursor::little(&table, 0, ""), base, 0);
    while let Ok(distance @ 1..) = cursor.uleb() {
        address = address.wrapping_add(distance);
        if program.section_at(address).is_none_or(|at| !program.sections[at].is_code) {
            return Ok(());
        }
        program.starts.push(address);
        end = cursor.position;
    }
    survey.take(command.size(8, 4), end).map(drop)
}

/// A signature in which each page hash is how it departs from the right one: zeros where it is right.
pub(super) fn without_right_hashes(signature: Bytes, signed: &[u8]) -> Bytes {
    const DIRECTORY: u64 = 0xfade_0c02;
    let (blob, mut blanked) = (Record::big(signature.clone()), signature.to_vec());
    for start in (0..blob.size(8, 4).min(16)).map(|index| blob.size(16 + 8 * index, 4)) {
        let (hash_size, hash_type, page_log) =
            (blob.size(start + 36, 1), blob.size(start + 37, 1), blob.size(start + 39, 1));
        let Some(hashes) = blanked.get_mut(start + blob.size(start + 16, 4)..) else { continue };
        if blob.number(start, 4) == DIRECTORY && (hash_size, hash_type) == (32, 2) && (9..=16).contains(&page_log) {
            for (stated, page) in
                hashes.chunks_exact_mut(32).zip(signed.chunks(1 << page_log)).take(blob.size(start + 28, 4))
            {
                stated.iter_mut().zip(sha2::Sha256::digest(page)).for_each(|(stated, right)| *stated ^= right);
            }
        }
    }
    blanked.into()
}
