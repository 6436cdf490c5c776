//! Portable executables: Windows programs and libraries, EFI programs and .NET assemblies.

use bstr::ByteSlice;
use bytes::Bytes;
use whydiff_disasm::Arch;

use super::pe_tables::Tables;
use super::program::{Note, Program, Section};
use super::string_table::StringTable;
use crate::bytecode::{distinct, shortened};
use crate::cursor::until_nul;
use crate::record::Meaning::{Bits, Number, Own, Raw, Seconds};
use crate::record::{Record, Slot, hex};
use crate::survey::Survey;
use crate::text::printable;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value};

pub(crate) const FORMAT: Format = Format {
    name: "PE",
    recognises: |input| {
        let start = || Record::little(input.bytes.clone()).size(0x3c, 4);
        input.bytes.starts_with(b"MZ")
            && input.bytes.get(start().max(0x40)..).is_some_and(|pe| pe.starts_with(b"PE\0\0"))
    },
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const FILE_HEADER: &[Slot] = &[
    Slot(4, 2, Bits("machine", Kind::Content)),
    Slot(6, 2, Own),
    Slot(8, 4, Seconds("link time")),
    Slot(12, 8, Own),
    Slot(22, 2, Bits("file characteristics", Kind::Content)),
];
const OPTIONAL_HEADER: &[Slot] = &[
    Slot(2, 2, Raw("linker version", Kind::Environment)),
    Slot(4, 12, Own),
    Slot(16, 4, Own),
    Slot(40, 12, Raw("system, image and subsystem versions", Kind::Content)),
    Slot(56, 4, Own),
    Slot(64, 4, Own),
    Slot(68, 2, Number("subsystem", Kind::Content)),
    Slot(70, 2, Bits("DLL characteristics", Kind::Content)),
];
const SECTION_HEADER: &[Slot] = &[Slot(8, 16, Own), Slot(36, 4, Bits("characteristics", Kind::Content))];
const DIRECTORIES: [&str; 16] = [
    "exports",
    "imports",
    "resources",
    "exception table",
    "certificates",
    "base relocations",
    "debug directory",
    "architecture data",
    "global pointer",
    "TLS table",
    "load configuration",
    "bound imports",
    "import addresses",
    "delayed imports",
    ".NET header",
    "reserved directory",
];
const CERTIFICATES: usize = 4;
const IMPORT_ADDRESSES: usize = 12;
const MANAGED_HEADER: usize = 14;
const HOLDS_CODE: u64 = 0x20;
const HOLDS_DATA: u64 = 0x40;
const HOLDS_ZEROS: u64 = 0x80;

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut survey = Survey::new(bytes);
    let mut file = Container::new(Shape::Document);
    let start = Record::little(bytes.clone()).size(0x3c, 4);
    let mut stub = survey.take(0, start)?.to_vec();
    stub[0x3c..0x40].fill(0);
    if stub.get(0x80..).is_some_and(|rest| rest.contains_str("Rich")) {
        file.add_field("record of the tools (Rich header)", Kind::Environment, Value::Raw(stub.split_off(0x80).into()));
    }
    file.add_slack("DOS program", stub.into());
    let header = Record::little(survey.take(start, 24)?);
    let optional = Record::little(survey.take(start + 24, header.size(20, 2))?);
    let width = if optional.number(0, 2) == 0x20b { 8 } else { 4 };
    let (base, directories_at) = (optional.number(32 - width, width), 80 + 4 * width);
    let count = (optional.bytes.len().saturating_sub(directories_at) / 8).min(DIRECTORIES.len());
    let directories: Vec<_> =
        (0..count).map(|at| [0, 4].map(|half| optional.size(directories_at + 8 * at + half, 4))).collect();
    file.fields.extend(header.fields("", FILE_HEADER));
    let own = [Slot(directories_at, 8 * count, Own), Slot(20, 12 - width, Own)];
    file.fields.extend(optional.fields("", OPTIONAL_HEADER.iter().chain(&own)));
    let stated = optional.number(64, 4);
    file.add_derived("checksum", stated == 0 || stated == checksum(bytes, start + 24 + 64), Value::Bits(stated));
    file.add_field("has a checksum", Kind::Content, Value::Number((stated != 0).into()));

    let (symbols_at, symbols_size) = (header.size(12, 4), 18 * header.size(16, 4));
    let (mut symbols, mut strings) = (Bytes::new(), StringTable::default());
    if symbols_at != 0 {
        symbols = survey.take(symbols_at, symbols_size)?;
        let strings_size = Record::little(survey.peek(symbols_at + symbols_size, 4)?).size(0, 4);
        strings = StringTable::new(&mut survey, symbols_at + symbols_size, strings_size, 4)?;
    } else {
        file.add_field("number of symbols", Kind::Content, Value::Number(header.number(16, 4)));
    }

    let table = survey.take(start + 24 + optional.bytes.len(), 40 * header.size(6, 2))?;
    let headers: Vec<_> = table.chunks(40).map(|entry| Record::little(table.slice_ref(entry))).collect();
    let mut names = Vec::new();
    for header in &headers {
        let name = until_nul(&header.bytes[..8]);
        let long = name.strip_prefix(b"/").and_then(|digits| crate::cursor::parse_digits(digits, 10));
        let name = long.map_or(Ok(header.bytes.slice_ref(name)), |at| strings.name(&mut survey, at as usize))?;
        // Each address in a section is told by this name.
        names.push(shortened(printable(&name).into_owned()));
    }
    let (alignment, file_alignment) = (optional.size(32, 4).max(1), optional.size(36, 4).max(1));
    let (mut next_address, mut next_offset) = (optional.size(60, 4).next_multiple_of(alignment), optional.size(60, 4));
    let (mut program, mut totals) = (Program::default(), [[0; 3]; 3]);
    let mut offsets = Vec::new();
    (program.base, program.indexes_from_base) = (base, header.number(4, 2) == 0x8664);
    let is_managed = directories.get(MANAGED_HEADER).is_some_and(|&[address, _]| address != 0);
    for (header, name) in headers.iter().zip(distinct(names.into_iter())) {
        let [size, address, stored, offset] = [8, 12, 16, 20].map(|at| header.size(at, 4));
        let own_name = Slot(0, until_nul(&header.bytes[..8]).len(), Own);
        file.fields.extend(header.fields(&format!("{name}: "), SECTION_HEADER.iter().chain([&own_name])));
        let used = if size == 0 { stored } else { size.min(stored) };
        let is_placed = address == next_address && offset == if stored == 0 { 0 } else { next_offset };
        file.add_derived(
            format!("{name}: section place"),
            is_placed,
            Value::text(format!("{address:#x}, from {offset:#x}")),
        );
        // The listing shows the zeros that are not stored.
        let is_sized = size > 0 && stored == used.next_multiple_of(file_alignment);
        file.add_derived(format!("{name}: section size"), is_sized, Value::text(format!("{size}, stored in {stored}")));
        (next_address, next_offset) = ((address + size).next_multiple_of(alignment), next_offset.max(offset + stored));
        // Linkers add up the stored sizes or those in memory, with debug information or without.
        for (total, flag) in totals.iter_mut().zip([HOLDS_CODE, HOLDS_DATA, HOLDS_ZEROS]) {
            if header.number(36, 4) & flag != 0 {
                let loaded = if name.starts_with(".debug") { 0 } else { stored };
                *total = [total[0] + stored, total[1] + size.next_multiple_of(file_alignment), total[2] + loaded];
            }
        }
        let is_code = header.number(36, 4) & HOLDS_CODE != 0 && !is_managed;
        let (address, bytes) = (base.wrapping_add(address as u64), survey.take(offset, used)?);
        program.add_section(Section { name, address, size: size.max(used) as u64, bytes, is_code }, &mut file);
        offsets.push(offset);
        // lld fills the rest of a code section with traps.
        if is_code && survey.peek(offset + used, stored - used).is_ok_and(|rest| rest.iter().all(|&byte| byte == 0xcc))
        {
            survey.take(offset + used, stored - used)?;
        }
    }
    let starts_section = |at: usize| headers.iter().any(|header| header.size(12, 4) == optional.size(at, 4));
    for (name, at, is_right) in [
        ("size of the code", 4, totals[0].contains(&optional.size(4, 4))),
        ("size of the data", 8, totals[1].contains(&optional.size(8, 4))),
        ("size of the uninitialised data", 12, totals[2].contains(&optional.size(12, 4))),
        ("start of the code", 20, starts_section(20)),
        ("size of the image", 56, optional.size(56, 4) == next_address),
    ]
    .into_iter()
    .chain((width == 4).then(|| ("start of the data", 24, starts_section(24))))
    {
        file.add_derived(name, is_right, Value::Number(optional.number(at, 4)));
    }

    let mut entries = symbols.chunks(18).map(|entry| Record::little(symbols.slice_ref(entry)));
    let mut rows = Vec::new();
    while let Some(symbol) = entries.next() {
        let name = match symbol.number(0, 4) {
            0 => strings.name(&mut survey, symbol.size(4, 4))?,
            _ => symbol.bytes.slice_ref(symbol.bytes[..8].trim_end_with(|c| c == '\0')),
        };
        let more: Vec<u8> = entries.by_ref().take(symbol.size(17, 1)).flat_map(|entry| entry.bytes).collect();
        rows.push(symbol_row(&name, &symbol, Record::little(more.into()), &mut program));
    }
    program.add_table("symbols", "symbol", rows);
    strings.check_size(|end| end == bytes.len(), &mut file);
    let machine = header.number(4, 2);
    read_directories(&directories, machine, width, &offsets, &mut program, &mut file);
    if let Some(&[offset, size @ 1..=usize::MAX]) = directories.get(CERTIFICATES) {
        file.add_part(DIRECTORIES[CERTIFICATES], survey.take(offset, size)?);
    }
    let entry = base.wrapping_add(optional.number(16, 4));
    program.starts.insert(entry);
    program.add_table("entry point", "address", vec![Note::new("starts").with(" at ", entry)]);
    if let Some(frames) =
        program.sections.iter().find(|section| section.name.starts_with(".eh_fram")).map(Section::range)
    {
        super::discover::call_frames(&mut program, frames, 4);
    }
    let arch = match machine {
        0x14c => Some(Arch::I386),
        0x8664 => Some(Arch::X86_64),
        0xaa64 => Some(Arch::Aarch64),
        _ => None,
    };
    program.finish(arch, width == 4, &mut file);
    survey.finish(next_offset.max(strings.end()), &mut file);
    Ok(file)
}

/// A symbol, and the records that go with it. Those of a section symbol start with the size of its part.
fn symbol_row(name: &[u8], symbol: &Record, more: Record, program: &mut Program) -> Note {
    let section = program.sections.get(symbol.size(12, 2).wrapping_sub(1));
    let Some(address) = section.map(|section| section.address.wrapping_add(symbol.number(8, 4))) else {
        return Note::new(format!(
            "{:?} {} {:?}",
            name.as_bstr(),
            hex(&symbol.bytes[8..]),
            more.bytes.trim_end_with(|c| c == '\0').as_bstr()
        ));
    };
    let size = if name.starts_with(b".") { more.number(0, 4) } else { 0 };
    let rest = &more.bytes[if size > 0 { 4 } else { 0 }..];
    let mut row =
        Note::new(format!("{:?} {} {}", name.as_bstr(), hex(&symbol.bytes[14..]), hex(rest))).with(" at ", address);
    if size > 0 {
        row = row.with(super::program::LAST_BYTE, address.wrapping_add(size - 1));
    } else if !name.starts_with(b".") {
        program.add_name(address, name);
    }
    row
}

fn read_directories(
    directories: &[[usize; 2]],
    machine: u64,
    width: usize,
    offsets: &[usize],
    program: &mut Program,
    file: &mut Container,
) {
    let allowance = 16 * program.sections.iter().map(|section| section.bytes.len()).sum::<usize>();
    let mut tables = Tables { program, file, width, offsets, taken: Vec::new(), allowance };
    let mut rows = Vec::new();
    for (index, (&[address, size], name)) in directories.iter().zip(DIRECTORIES).enumerate() {
        if size == 0 && address == 0 || index == CERTIFICATES && size > 0 {
            continue;
        }
        let is_read = address != 0 && tables.read(index, [address, size], machine);
        let (start, program) = (tables.absolute(address), &*tables.program);
        let range = start..start.wrapping_add(size as u64);
        // The slots of the imports, and the zero after each library's, and no others.
        let is_slot = |at: u64| program.names.contains_key(&at) && program.shown.get(&at) == Some(&(at + width as u64));
        let holds_slots = || {
            let ends_with = |at: u64| is_slot(at) || is_slot(at.wrapping_sub(width as u64));
            size % width == 0
                && is_slot(start)
                && range.clone().step_by(width).all(ends_with)
                && !ends_with(range.end)
                && !is_slot(start.wrapping_sub(width as u64))
                && !is_slot(start.wrapping_sub(2 * width as u64))
        };
        let fills_section = program.section_at(start).is_some_and(|section| section.range() == range);
        let is_derived = is_read || fills_section || index == IMPORT_ADDRESSES && holds_slots();
        if is_derived {
            tables.file.add_derived(format!("{name}: table place"), true, Value::text(format!("{range:x?}")));
        }
        rows.push(match is_derived {
            true if is_read || !fills_section => Note::new(name),
            true => Note::new(name).with(" fill ", start),
            false => Note::new(format!("{name}, {size} bytes")).with(" at ", start),
        });
    }
    program.add_table("data directories", "directory", rows);
}

/// The sum of the file's 16-bit words with carries folded in, less the checksum's own, and its length.
fn checksum(bytes: &[u8], own: usize) -> u64 {
    let words = bytes.chunks(2).enumerate().filter(|(index, _)| !(own..own + 4).contains(&(2 * index)));
    let sum: u64 = words.map(|(_, word)| u64::from(word[0]) | u64::from(*word.get(1).unwrap_or(&0)) << 8).sum();
    sum.checked_sub(1).map_or(0, |sum| sum % 0xffff + 1) + bytes.len() as u64
}
