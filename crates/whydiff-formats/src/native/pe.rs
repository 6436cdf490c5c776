//! Portable executables: Windows programs and libraries, EFI programs and .NET assemblies.

use bstr::ByteSlice;
use bytes::Bytes;
use whydiff_disasm::Arch;

use super::code::{Program, Section};
use super::pe_tables::Tables;
use crate::bytecode::distinct;
use crate::cursor::until_nul;
use crate::record::Meaning::{Bits, Number, Own, Raw, Seconds};
use crate::record::{Record, Slot};
use crate::survey::Survey;
use crate::text::printable;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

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
    Slot(22, 2, Bits("characteristics", Kind::Content)),
];
const OPTIONAL_HEADER: &[Slot] = &[
    Slot(2, 2, Raw("linker version", Kind::Environment)),
    Slot(4, 8, Own),
    Slot(12, 4, Number("size of the uninitialised data", Kind::Content)),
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
const HOLDS_CODE: u64 = 0x20;
const HOLDS_DATA: u64 = 0x40;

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
    file.fields.extend(header.fields("file header: ", FILE_HEADER));
    file.fields.extend(optional.fields("", OPTIONAL_HEADER.iter().chain([&Slot(directories_at, 8 * count, Own)])));
    let stated = optional.number(64, 4);
    file.add_derived("checksum", stated == 0 || stated == checksum(bytes, start + 24 + 64), Value::Bits(stated));
    file.add_field("has a checksum", Kind::Content, Value::Number((stated != 0).into()));

    let (symbols_at, symbols_size) = (header.size(8 + 4, 4), 18 * header.size(16, 4));
    let (mut symbols, mut strings) = (Bytes::new(), Bytes::new());
    if symbols_at != 0 {
        symbols = survey.take(symbols_at, symbols_size)?;
        let strings_size = Record::little(survey.take(symbols_at + symbols_size, 4)?).size(0, 4);
        strings = survey.peek(symbols_at + symbols_size, strings_size)?;
    } else {
        file.add_field("number of symbols", Kind::Content, Value::Number(header.number(16, 4)));
    }
    let string = |survey: &mut Survey<'_>, offset: usize| {
        let name = until_nul(strings.get(offset..).ok_or(Error::malformed("a name is outside its table", symbols_at))?);
        survey.take(symbols_at + symbols_size + offset, name.len())
    };

    let table = survey.take(start + 24 + optional.bytes.len(), 40 * header.size(6, 2))?;
    let headers: Vec<_> = table.chunks(40).map(|entry| Record::little(table.slice_ref(entry))).collect();
    let mut names = Vec::new();
    for header in &headers {
        let name = until_nul(&header.bytes[..8]);
        let long = name.strip_prefix(b"/").and_then(|digits| crate::cursor::parse_digits(digits, 10));
        names.push(
            printable(&long.map_or(Ok(header.bytes.slice_ref(name)), |at| string(&mut survey, at as usize))?)
                .into_owned(),
        );
    }
    let (alignment, file_alignment) = (optional.size(32, 4).max(1), optional.size(36, 4).max(1));
    let (mut next_address, mut next_offset) = (optional.size(60, 4).next_multiple_of(alignment), optional.size(60, 4));
    let (mut program, mut totals) = (Program::default(), [0, 0]);
    let is_managed = directories.get(14).is_some_and(|&[address, _]| address != 0);
    for (header, name) in headers.iter().zip(distinct(names.into_iter())) {
        let [size, address, stored, offset] = [8, 12, 16, 20].map(|at| header.size(at, 4));
        let own_name = Slot(0, until_nul(&header.bytes[..8]).len(), Own);
        file.fields.extend(header.fields(&format!("{name}: "), SECTION_HEADER.iter().chain([&own_name])));
        let used = if size == 0 { stored } else { size.min(stored) };
        let is_placed = address == next_address && offset == if stored == 0 { 0 } else { next_offset };
        file.add_derived(format!("place of {name}"), is_placed, Value::text(format!("{address:#x}, from {offset:#x}")));
        let is_sized = size == used && stored == used.next_multiple_of(file_alignment);
        file.add_derived(format!("size of {name}"), is_sized, Value::text(format!("{size}, stored in {stored}")));
        (next_address, next_offset) = ((address + size).next_multiple_of(alignment), next_offset.max(offset + stored));
        for (total, flag) in totals.iter_mut().zip([HOLDS_CODE, HOLDS_DATA]) {
            *total += if header.number(36, 4) & flag != 0 { stored } else { 0 };
        }
        let is_code = header.number(36, 4) & HOLDS_CODE != 0 && !is_managed;
        let (address, bytes) = (base.wrapping_add(address as u64), survey.take(offset, used)?.into());
        program.sections.push(Section { name, address, size: size.max(used) as u64, bytes, is_code });
    }
    for (name, at, right) in [
        ("size of the code", 4, totals[0]),
        ("size of the data", 8, totals[1]),
        ("size of the image", 56, next_address),
    ] {
        file.add_derived(name, optional.size(at, 4) == right, Value::Number(optional.number(at, 4)));
    }

    let mut listing = Vec::new();
    let mut entries = symbols.chunks(18).map(|entry| Record::little(symbols.slice_ref(entry)));
    while let Some(symbol) = entries.next() {
        let name = match symbol.number(0, 4) {
            0 => string(&mut survey, symbol.size(4, 4))?,
            _ => symbol.bytes.slice_ref(symbol.bytes[..8].trim_end_with(|c| c == '\0')),
        };
        let section = program.sections.get(symbol.size(12, 2).wrapping_sub(1));
        let address = section.map(|section| section.address.wrapping_add(symbol.number(8, 4)));
        let more: Vec<u8> = entries.by_ref().take(symbol.size(17, 1)).flat_map(|entry| entry.bytes).collect();
        listing.push((name.clone(), address, symbol.bytes.slice(if address.is_some() { 14 } else { 8 }..), more));
        if let Some(address) = address.filter(|_| !name.starts_with(b".")) {
            program.add_name(address, &name);
        }
    }
    let machine = header.number(4, 2);
    let mut tables =
        Tables { program: &mut program, file: &mut file, base, width, shown: Vec::new(), placed: Vec::new() };
    tables.read(&directories, machine);
    let placed = tables.finish();
    let entry = base.wrapping_add(optional.number(16, 4));
    program.starts.push(entry);
    let arch = match machine {
        0x14c => Some(Arch::I386),
        0x8664 => Some(Arch::X86_64),
        0xaa64 => Some(Arch::Aarch64),
        _ => None,
    };
    program.finish(arch, width == 4, &mut file);
    file.add_field("entry point", Kind::Content, Value::text(program.describe(entry)));
    for (index, (&[address, size], name)) in directories.iter().zip(DIRECTORIES).enumerate() {
        if index == CERTIFICATES && size > 0 {
            file.add_part(name, survey.take(address, size)?);
        } else if address != 0 || size != 0 {
            let start = base.wrapping_add(address as u64);
            let fills_section =
                program.sections.iter().any(|section| (section.address, section.size) == (start, size as u64));
            let place = Value::text(format!("{size} bytes at {}", program.describe(start)));
            file.add_derived(format!("place of the {name}"), fills_section || placed.contains(&index), place);
        }
    }
    let line = |(name, address, rest, more): (Bytes, Option<u64>, Bytes, Vec<u8>)| {
        let place = address.map(|address| program.describe(address)).unwrap_or_default();
        format!("{:?} {place} {} {}\n", name.as_bstr(), Value::Raw(rest), Value::Raw(more.into()))
    };
    file.add_view("symbols", ViewRole::Lines, None, listing.into_iter().map(line).collect::<String>());
    survey.finish(next_offset.max(symbols_at + symbols_size + strings.len()), &mut file);
    Ok(file)
}

/// The sum of the file's 16-bit words with carries folded in, less the checksum's own, and its length.
fn checksum(bytes: &[u8], own: usize) -> u64 {
    let words = bytes.chunks(2).enumerate().filter(|(index, _)| !(own..own + 4).contains(&(2 * index)));
    let sum: u64 = words.map(|(_, word)| u64::from(word[0]) | u64::from(*word.get(1).unwrap_or(&0)) << 8).sum();
    sum.checked_sub(1).map_or(0, |sum| sum % 0xffff + 1) + bytes.len() as u64
}
