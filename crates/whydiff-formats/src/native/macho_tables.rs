//! The symbols, function starts and data among the code of a Mach-O file.

use bstr::ByteSlice;
use bytes::Bytes;

use super::program::{LAST_BYTE, Note, Program};
use super::string_table::StringTable;
use crate::cursor::Cursor;
use crate::record::Record;
use crate::survey::Survey;
use crate::{Container, Error, Time, Value};

/// The debugging symbol that names an object file, with its modification time for a value.
const OBJECT_FILE: u64 = 0x66;
/// The debugging symbols that start a function and, with no section, state its size.
const FUNCTION: u64 = 0x24;
const IN_SECTION: u64 = 0x0e;

/// A section of stubs or pointers, each for a symbol.
pub(super) struct Indirect {
    pub(super) start: u64,
    pub(super) stride: u64,
    pub(super) count: u64,
    /// Its first entry in the table of indirect symbols.
    pub(super) first: usize,
}

/// Reads the symbols, and returns the table of their names.
pub(super) fn symbols(
    command: &Record,
    dynamic: Option<&Record>,
    sections: &[Indirect],
    width: usize,
    survey: &mut Survey<'_>,
    program: &mut Program,
    file: &mut Container,
) -> Result<StringTable, Error> {
    let table = survey.take(command.size(8, 4), (8 + width) * command.size(12, 4))?;
    let (strings_at, strings_size) = (command.size(16, 4), command.size(20, 4));
    // Apple's linker starts the table with a space.
    let space = usize::from(survey.peek(strings_at, strings_size)?.starts_with(b" \0"));
    let mut strings = StringTable::new(survey, strings_at, strings_size, space)?;
    let mut entries = Vec::new();
    for entry in table.chunks(8 + width) {
        let entry = Record { bytes: table.slice_ref(entry), ..command.clone() };
        let name = strings.name(survey, entry.size(0, 4))?;
        if entry.number(4, 1) & 0xee == IN_SECTION && !name.is_empty() {
            program.add_name(entry.number(8, width), &name);
        }
        entries.push((name, entry));
    }
    program.add_table("symbols", "symbol", rows(&entries, width));
    if let Some(dynamic) = dynamic {
        let table = Record { bytes: survey.take(dynamic.size(56, 4), 4 * dynamic.size(60, 4))?, ..command.clone() };
        let name =
            |at: usize| entries.get(table.size(4 * at, 4)).map(|entry| &entry.0).filter(|_| 4 * at < table.bytes.len());
        // Any number of entries may name one symbol, and each spells it out.
        (0..table.bytes.len() / 4).filter_map(name).try_for_each(|name| survey.charge(name.len()))?;
        let row = |at| {
            Note::new(
                name(at)
                    .map_or_else(|| format!("{:#x}", table.number(4 * at, 4)), |name| format!("{:?}", name.as_bstr())),
            )
        };
        program.add_table("indirect symbols", "indirect symbol", (0..table.bytes.len() / 4).map(row).collect());
        let group = |(_, entry): &(Bytes, Record)| match entry.number(4, 1) {
            sort if sort & 0xe1 != 1 => 0,
            sort => 1 + usize::from(sort & IN_SECTION == 0),
        };
        let [defined, undefined] = [1, 2].map(|first| entries.partition_point(|entry| group(entry) < first));
        let right = [0, defined, defined, undefined.saturating_sub(defined), undefined, entries.len() - undefined];
        let stated = [8, 12, 16, 20, 24, 28].map(|at| dynamic.size(at, 4));
        let is_right = entries.is_sorted_by_key(group) && stated == right;
        file.add_derived("ranges of the sorts of symbols", is_right, Value::text(format!("{stated:?}")));
        for section in sections {
            survey.charge(section.count as usize)?;
            for (index, name) in
                (0..section.count).filter_map(|index| Some((index, name(section.first + index as usize)?)))
            {
                survey.charge(name.len())?;
                let role = if section.stride == width as u64 { "pointer to " } else { "stub for " };
                program.add_name(section.start.wrapping_add(index * section.stride), &[role.as_bytes(), name].concat());
            }
        }
    }
    Ok(strings)
}

fn rows(entries: &[(Bytes, Record)], width: usize) -> Vec<Note> {
    let mut function = None;
    let row = |(name, entry): &(Bytes, Record)| {
        let (sort, section, flags, value) =
            (entry.number(4, 1), entry.number(5, 1), entry.number(6, 2), entry.number(8, width));
        let words = format!("{:?} type {sort:#x}, section {section}, flags {flags:#x}", name.as_bstr());
        match (sort, section, function.take()) {
            (OBJECT_FILE, ..) => Note::new(format!("{words}: {}", Time::from_seconds(value as i64))),
            (FUNCTION, 0, Some(start)) => Note::new(words).with(LAST_BYTE, value.wrapping_add(start).wrapping_sub(1)),
            (_, 0, _) => Note::new(format!("{words}: {value:#x}")),
            _ => {
                function = (sort == FUNCTION).then_some(value);
                Note::new(words).with(": ", value)
            }
        }
    };
    entries.iter().map(row).collect()
}

/// Reads the starts. The table is left over if it has any outside code.
pub(super) fn function_starts(
    command: &Record,
    survey: &mut Survey<'_>,
    program: &mut Program,
    file: &mut Container,
) -> Result<(), Error> {
    let table = survey.peek(command.size(8, 4), command.size(12, 4))?;
    let (mut cursor, mut address, mut end) = (Cursor::little(&table, 0, ""), program.base, 0);
    while let Ok(distance @ 1..) = cursor.uleb() {
        address = address.wrapping_add(distance);
        if !program.is_code(address) {
            file.add_derived("size of the function starts", false, Value::Number(table.len() as u64));
            return Ok(());
        }
        program.starts.insert(address);
        program.add_note(address, Note::new("listed as a function"));
        end = cursor.position;
    }
    let is_right = [4, 8].iter().any(|&unit| table.len() == (end + 1).next_multiple_of(unit)) || table.len() <= end + 1;
    file.add_derived("size of the function starts", is_right, Value::Number(table.len() as u64));
    survey.take(command.size(8, 4), end).map(drop)
}

pub(super) fn data_in_code(table: &Record, program: &mut Program) {
    for at in (0..table.bytes.len()).step_by(8) {
        let (start, length) = (program.base.wrapping_add(table.number(at, 4)), table.number(at + 4, 2));
        program.data_in_code.insert(start, start.saturating_add(length));
        program.add_note(start, Note::new(format!("{length} bytes of data of kind {}", table.number(at + 6, 2))));
    }
}
