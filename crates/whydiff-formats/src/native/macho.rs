//! Mach-O files: the header, the load commands and the segments.

use std::fmt::Write;

use bytes::Bytes;
use foldhash::HashSet;
use object::Endianness;
use whydiff_disasm::Arch;

use super::macho_fixups::Fixups;
use super::macho_segments::Segments;
use super::macho_tables::{data_in_code, function_starts, symbols};
use super::program::{Note, Program, Section};
use super::{discover, macho_signature, macho_unwind};
use crate::cursor::until_nul;
use crate::record::Meaning::{Bits, Number, Own, Raw, Seconds, Text};
use crate::record::{Record, Slot, hex};
use crate::survey::{Allowance, Survey};
use crate::text::printable;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "Mach-O",
    recognises: |input| {
        matches!(input.bytes[..], [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..])
    },
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const HEADER: &[Slot] = &[
    Slot(4, 4, Bits("CPU type", Kind::Content)),
    Slot(8, 4, Bits("CPU subtype", Kind::Content)),
    Slot(12, 4, Number("file type", Kind::Content)),
    Slot(16, 8, Own),
    Slot(24, 4, Bits("flags", Kind::Content)),
];
const SIGNATURE: &str = "code signature";
const DATA_IN_CODE: &str = "data in code";
const SYMBOLS: u64 = 0x2;
const DYNAMIC_SYMBOLS: u64 = 0xb;
const FUNCTION_STARTS: u64 = 0x26;
const ENTRY_POINT: u64 = 0x8000_0028;
const IS_POSITION_INDEPENDENT: u64 = 0x20_0000;

pub(super) fn architecture(cpu: u64) -> (Option<Arch>, String) {
    let arch = match cpu {
        7 => Arch::I386,
        0x100_0007 => Arch::X86_64,
        0x100_000c => Arch::Aarch64,
        _ => return (None, format!("CPU type {cpu:#x}")),
    };
    (Some(arch), arch.to_string())
}

pub(super) fn endian_of(bytes: &[u8]) -> Endianness {
    if bytes.starts_with(b"\xfe") { Endianness::Big } else { Endianness::Little }
}

/// A table in the last segment.
struct Blob {
    name: &'static str,
    offset: usize,
    bytes: Bytes,
}

struct Reader<'a> {
    survey: Survey<'a>,
    file: Container,
    program: Program,
    /// Of an address.
    width: usize,
    segments: Segments,
    blobs: Vec<Blob>,
    /// The commands that are read once the sections are known.
    deferred: Vec<Record>,
    /// The names of the libraries in their order, each after a tab.
    libraries: String,
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let endian = endian_of(bytes);
    let width = if bytes[..4].contains(&0xcf) { 8 } else { 4 };
    let mut survey = Survey::new(bytes);
    let header = Record { bytes: survey.take(0, 24 + width)?, endian };
    let file = Container { fields: header.fields("", HEADER), ..Container::new(Shape::Document) };
    let mut reader = Reader {
        survey,
        file,
        program: Program::default(),
        width,
        segments: Segments::default(),
        blobs: Vec::new(),
        deferred: Vec::new(),
        libraries: String::new(),
    };
    let (mut position, mut order) = (24 + width, String::from("commands"));
    for _ in 0..header.number(16, 4) {
        let size = Record { bytes: reader.survey.peek(position, 8)?, endian }.size(4, 4);
        let stored =
            Some(size).filter(|&size| size >= 8).ok_or(Error::malformed("a load command is too short", position))?;
        let command = Record { bytes: reader.survey.take(position, stored)?, endian };
        _ = write!(order, "\t{:#x}", command.number(0, 4));
        reader.command(command)?;
        position += size;
    }
    let Reader { mut survey, mut file, mut program, segments, blobs, deferred, libraries, .. } = reader;
    file.add_derived(
        "size of the load commands",
        header.size(20, 4) + 24 + width == position,
        Value::Number(header.number(20, 4)),
    );
    let command = |sort: u64| deferred.iter().find(|command| command.number(0, 4) == sort);
    let starts = blobs.iter().filter(|blob| !blob.bytes.is_empty()).map(|blob| blob.offset);
    let starts: HashSet<_> =
        starts.chain(deferred.iter().map(|table| table.size(8, 4))).chain([0, bytes.len()]).collect();
    if let Some(table) = command(SYMBOLS) {
        let names =
            symbols(table, command(DYNAMIC_SYMBOLS), &segments.indirect, width, &mut survey, &mut program, &mut file)?;
        names.check_size(|end| starts.contains(&end), &mut file);
    } else if let Some(unread) = command(DYNAMIC_SYMBOLS) {
        file.add_field("dynamic symbols without a table", Kind::Content, Value::Raw(unread.bytes.clone()));
    }
    if let Some(command) = command(FUNCTION_STARTS) {
        function_starts(command, &mut survey, &mut program, &mut file)?;
    }
    if let Some(main) = command(ENTRY_POINT) {
        let entry = program.base.wrapping_add(main.number(8, 8));
        program.add_table("entry point", "address", vec![Note::new("starts").with(" at ", entry)]);
    }
    let arch = architecture(header.number(4, 4)).0;
    // Commands may repeat, and a few bytes of a table can stand for work in proportion to the whole file.
    let mut allowance = Allowance::for_file(bytes.len());
    let most_entries = program.sections.iter().map(|section| section.bytes.len() / 4).sum();
    for Blob { name, offset, bytes: table } in blobs {
        // An empty table is placed where the next one starts.
        if !starts.contains(&offset) {
            file.add_field(format!("place of the empty {name}"), Kind::Content, Value::Bits(offset as u64));
        }
        match name {
            SIGNATURE
                if macho_signature::read(&table, &bytes[..offset], &segments.code_sizes, &mut allowance, &mut file)
                    .is_ok() => {}
            _ if endian == Endianness::Big => file.add_part(name, table),
            DATA_IN_CODE if table.len() % 8 == 0 => data_in_code(&Record::little(table), &mut program),
            _ => Fixups {
                program: &mut program,
                file: &mut file,
                segments: &segments.addresses,
                width: width as u64,
                most_entries,
            }
            .read(name, table, &mut allowance),
        }
    }
    macho_unwind::read(&mut program, arch, &mut file);
    if let Some(frames) =
        program.sections.iter().find(|section| section.name == "__TEXT,__eh_frame").map(Section::range)
    {
        discover::call_frames(&mut program, frames, width as u64);
    }
    program.finish(arch, width == 4 && header.number(24, 4) & IS_POSITION_INDEPENDENT == 0, &mut file);
    file.add_view("order of the load commands", ViewRole::Order, None, format!("{order}\nlibraries{libraries}\n"));
    survey.finish(segments.end, &mut file);
    Ok(file)
}

impl Reader<'_> {
    fn command(&mut self, command: Record) -> Result<(), Error> {
        let (sort, size) = (command.number(0, 4), command.bytes.len());
        let is_first = self.deferred.iter().all(|earlier| earlier.number(0, 4) != sort);
        let text = |start: usize, name| Slot(start, size.saturating_sub(start), Text(name, Kind::Content));
        let (name, slots) = match sort {
            0x1 | 0x19 => {
                return self.segments.add(&command, self.width, &mut self.survey, &mut self.program, &mut self.file);
            }
            SYMBOLS | FUNCTION_STARTS | ENTRY_POINT if is_first => {
                self.deferred.push(command.clone());
                (format!("load command {sort:#x}"), vec![Slot(8, if sort == SYMBOLS { 16 } else { 8 }, Own)])
            }
            DYNAMIC_SYMBOLS if is_first => {
                self.deferred.push(command.clone());
                ("dynamic symbols".into(), vec![Slot(8, 24, Own), Slot(56, 8, Own)])
            }
            0xc | 0xd | 0x8000_0018 | 0x8000_001f => {
                // Linkers write 0, 1 or 2 for the time.
                let time = if command.number(12, 4) <= 2 { Number("time", Kind::Content) } else { Seconds("time") };
                let path = until_nul(command.bytes.get(24..).unwrap_or_default());
                let name = printable(path.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
                _ = write!(self.libraries, "\t{name}");
                let versions = Slot(16, 8, Raw("versions", Kind::Content));
                (format!("library {name}"), vec![text(24, "path"), versions, Slot(12, 4, time)])
            }
            0xe => ("dynamic linker".into(), vec![text(12, "path")]),
            0x8000_001c => ("search path".into(), vec![text(12, "path")]),
            0x1b if size == 24 => {
                let id = format!("{}\n", hex(&command.bytes[8..]));
                self.file.add_view("UUID", ViewRole::EncodingOf("".into()), Some(Kind::Content), id);
                return Ok(());
            }
            0x24 | 0x25 | 0x32 => {
                let sdk = if sort == 0x32 { 16 } else { 12 };
                let tools =
                    Slot(sdk, size.saturating_sub(sdk), Raw("versions of the SDK and tools", Kind::Environment));
                ("platform".into(), vec![Slot(sdk - 4, 4, Bits("minimum version", Kind::Content)), tools])
            }
            0x1d => return self.blobs(&command, &[SIGNATURE]),
            0x29 => return self.blobs(&command, &[DATA_IN_CODE]),
            0x1e | 0x2b | 0x2e => return self.blobs(&command, &["linker data"]),
            0x8000_0033 => return self.blobs(&command, &["exports"]),
            0x8000_0034 => return self.blobs(&command, &["chained fix-ups"]),
            0x22 | 0x8000_0022 => {
                return self.blobs(&command, &["rebasing", "bindings", "weak bindings", "lazy bindings", "exports"]);
            }
            _ => (format!("load command {sort:#x}"), Vec::new()),
        };
        let size_is_own = Slot(4, 4, Own);
        self.file.fields.extend(command.fields(&format!("{name}: "), slots.iter().chain([&size_is_own])));
        Ok(())
    }

    /// Adds a command that holds an offset and a size for each of `names`.
    fn blobs(&mut self, command: &Record, names: &[&'static str]) -> Result<(), Error> {
        self.file.fields.extend(command.fields(&format!("{}: ", names[0]), &[Slot(8, 8 * names.len(), Own)]));
        for (name, at) in names.iter().zip((8..).step_by(8)) {
            let offset = command.size(at, 4);
            self.blobs.push(Blob { name, offset, bytes: self.survey.take(offset, command.size(at + 4, 4))? });
        }
        Ok(())
    }
}
