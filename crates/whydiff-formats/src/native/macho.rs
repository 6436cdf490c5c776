//! Mach-O files: the header, the load commands and the segments.

use std::fmt::Write;

use bytes::Bytes;
use foldhash::HashSet;
use object::Endianness;
use whydiff_disasm::Arch;

use super::macho_fixups::Fixups;
use super::macho_tables::{Indirect, data_in_code, function_starts, symbols};
use super::program::{Note, Program, Section};
use super::{discover, macho_signature, macho_unwind};
use crate::cursor::until_nul;
use crate::record::Meaning::{Bits, Number, Own, Raw, Seconds, Text};
use crate::record::{Record, Slot, hex};
use crate::survey::Survey;
use crate::text::printable;
use crate::{Artifact, Container, Error, Field, Format, Kind, Shape, Value, ViewRole};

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
/// The sizes of a page.
const PAGES: [u64; 2] = [0x1000, 0x4000];
const HOLDS_INSTRUCTIONS: u64 = 0x8000_0400;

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

struct Reader<'a> {
    survey: Survey<'a>,
    file: Container,
    program: Program,
    /// Of an address.
    width: usize,
    /// The address of each segment.
    segments: Vec<u64>,
    /// Where the last segment ends in memory.
    next_address: u64,
    /// The sizes of the first segment and section that hold code.
    code_sizes: Vec<u64>,
    /// The tables in the last segment, by name and offset.
    blobs: Vec<(&'static str, usize, Bytes)>,
    /// Where the segments end in the file.
    end: usize,
    indirect: Vec<Indirect>,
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
    let (program, segments, next_address, code_sizes, blobs, end, indirect, deferred, libraries) = Default::default();
    let mut reader = Reader {
        survey,
        file,
        program,
        width,
        segments,
        next_address,
        code_sizes,
        blobs,
        end,
        indirect,
        deferred,
        libraries,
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
    let Reader {
        mut survey,
        mut file,
        mut program,
        segments,
        code_sizes,
        blobs,
        end,
        indirect,
        deferred,
        libraries,
        ..
    } = reader;
    file.add_derived(
        "size of the load commands",
        header.size(20, 4) + 24 + width == position,
        Value::Number(header.number(20, 4)),
    );
    let command = |sort: u64| deferred.iter().find(|command| command.number(0, 4) == sort);
    if let Some(table) = command(0x2) {
        symbols(table, command(0xb), &indirect, width, &mut survey, &mut program, &mut file)?;
    }
    if let Some(command) = command(0x26) {
        function_starts(command, &mut survey, &mut program, &mut file)?;
    }
    if let Some(main) = command(0x8000_0028) {
        let entry = program.base.wrapping_add(main.number(8, 8));
        program.add_table("entry point", "address", vec![Note::new("starts").with(" at ", entry)]);
    }
    let arch = architecture(header.number(4, 4)).0;
    let starts = blobs.iter().filter(|blob| !blob.2.is_empty()).map(|blob| blob.1);
    let starts: HashSet<_> =
        starts.chain(deferred.iter().map(|table| table.size(8, 4))).chain([0, bytes.len()]).collect();
    for (name, offset, table) in blobs {
        // An empty table is placed where the next one starts.
        if !starts.contains(&offset) {
            file.add_field(format!("place of the empty {name}"), Kind::Content, Value::Bits(offset as u64));
        }
        match name {
            SIGNATURE if macho_signature::read(&table, &bytes[..offset], &code_sizes, &mut file).is_ok() => {}
            _ if endian == Endianness::Big => file.add_part(name, table),
            DATA_IN_CODE if table.len() % 8 == 0 => data_in_code(&Record::little(table), &mut program),
            _ => Fixups { program: &mut program, file: &mut file, segments: &segments, width: width as u64 }
                .read(name, table),
        }
    }
    macho_unwind::read(&mut program, arch, &mut file);
    if let Some(frames) =
        program.sections.iter().find(|section| section.name == "__TEXT,__eh_frame").map(Section::range)
    {
        discover::call_frames(&mut program, frames, width as u64);
    }
    program.finish(arch, width == 4 && header.number(24, 4) & 0x20_0000 == 0, &mut file);
    file.add_view("order of the load commands", ViewRole::Order, None, format!("{order}\nlibraries{libraries}\n"));
    survey.finish(end, &mut file);
    Ok(file)
}

impl Reader<'_> {
    fn command(&mut self, command: Record) -> Result<(), Error> {
        let (sort, size) = (command.number(0, 4), command.bytes.len());
        let is_first = self.deferred.iter().all(|earlier| earlier.number(0, 4) != sort);
        let text = |start: usize, name| Slot(start, size.saturating_sub(start), Text(name, Kind::Content));
        let (name, slots) = match sort {
            0x1 | 0x19 => return self.segment(&command),
            0x2 | 0x26 | 0x8000_0028 if is_first => {
                self.deferred.push(command.clone());
                (format!("load command {sort:#x}"), vec![Slot(8, if sort == 2 { 16 } else { 8 }, Own)])
            }
            0xb if is_first => {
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
            self.blobs.push((name, offset, self.survey.take(offset, command.size(at + 4, 4))?));
        }
        Ok(())
    }

    fn segment(&mut self, command: &Record) -> Result<(), Error> {
        let width = self.width;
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
        self.file
            .fields
            .extend(head.fields(&prefix, own.iter().chain([&Slot(length - 16, 8, Raw("protection", Kind::Content))])));
        let runs_to_end = offset.saturating_add(stored) == self.survey.bytes.len() as u64 && count == 0;
        let is_placed = address == self.next_address && offset == if stored == 0 { 0 } else { self.end as u64 };
        self.file.add_derived(
            format!("{prefix}segment place"),
            is_placed,
            Value::text(format!("{address:#x}, from {offset:#x}")),
        );
        if offset == 0 && stored != 0 {
            self.program.base = address;
            self.code_sizes.push(stored);
        }
        self.segments.push(address);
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
            self.file.fields.extend(entry.fields(&format!("{name}: "), names.iter().chain(&slots)));
            let is_blank = matches!(flags & 0xff, 1 | 12 | 18);
            let aligned =
                next.and_then(|next: u64| next.checked_next_multiple_of(1 << entry.number(rest + 4, 4).min(32)));
            let is_mapped =
                stored_at as u64 == if is_blank { 0 } else { start.wrapping_sub(address).wrapping_add(offset) };
            let place = Value::text(format!("{start:#x}, from {stored_at:#x}"));
            self.file.fields.push(Field::derived(
                format!("{name}: section place"),
                is_mapped && aligned.map_or(start == address || offset == 0, |aligned| aligned == start),
                place,
            ));
            self.file.add_derived(format!("{name}: section size"), true, Value::Number(size));
            // Apple's linker fills the gaps between code with no-ops.
            let gap = next.filter(|_| aligned == Some(start) && is_mapped).map_or(0, |next| (start - next) as usize);
            if let Some(at) = stored_at.checked_sub(gap).filter(|_| gap < 64)
                && self.survey.peek(at, gap).is_ok_and(|filler| filler.iter().all(|&byte| byte == 0x90))
            {
                self.survey.take(at, gap)?;
            }
            next = start.checked_add(size);
            reach[..if is_blank { 1 } else { 2 }].fill(start.wrapping_add(size).wrapping_sub(address));
            let bytes = if is_blank { Bytes::new() } else { self.survey.take(stored_at, size as usize)? };
            let stride = match flags & 0xff {
                6 | 7 => width as u64,
                8 => entry.number(rest + 24, 4),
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
            self.program.add_section(Section { name, address: start, size, bytes, is_code }, &mut self.file);
        }
        for (name, stated, reach) in [("segment size", size, reach[0]), ("stored segment size", stored, reach[1])] {
            let is_right =
                stated == reach || PAGES.iter().any(|&page| reach.checked_next_multiple_of(page) == Some(stated));
            self.file.add_derived(format!("{prefix}{name}"), is_right, Value::Number(stated));
        }
        Ok(())
    }
}
