//! Compiled Python modules, 3.8 to 3.14.

use std::fmt::Write;

use bytes::Bytes;

use super::marshal::{Code, Object, Reader};
use super::pyc_opcodes::{Operand, Version};
use super::pyc_tables::{handlers, source_lines};
use super::{distinct, shortened};
use crate::cursor::Cursor;
use crate::listing::{Listing, Unit};
use crate::record::{hex, is_zero};
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "Python bytecode",
    recognises: |input| version(&input.bytes).is_some(),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

fn version(bytes: &[u8]) -> Option<Version> {
    let [low, high, b'\r', b'\n', _, 0, 0, 0, ..] = *bytes else { return None };
    Version::of(u16::from_le_bytes([low, high]))
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut cursor = Cursor::little(bytes, 0, "the module is cut short");
    let version = version(bytes).ok_or(cursor.fault())?;
    let mut module = Container::new(Shape::Document);
    let python = format!("3.{} (magic number {})", version.minor, cursor.u32()? & 0xffff);
    module.add_field("Python version", Kind::Environment, Value::text(python));
    let flags = cursor.u32()?;
    module.add_field("invalidation flags", Kind::Content, Value::Bits(flags.into()));
    let (measure, stated) = if flags & 1 == 0 {
        module.add_field("time of the source", Kind::Timestamp, Value::seconds(cursor.u32()?.into()));
        ("size of the source", Value::Number(cursor.u32()?.into()))
    } else {
        ("hash of the source", Value::Bits(cursor.u64()?))
    };
    module.add_view(measure, ViewRole::EncodingOf("code ".into()), Some(Kind::Content), format!("{stated}\n"));
    let mut reader = Reader::new(cursor, version);
    let Object::Code(top) = reader.object(0)? else { return Err(Error::malformed("it holds no code", 16)) };
    let file_of = |code: &Code<'_>| code.part("file").map(|file| reader.show(file)).unwrap_or_default();
    let file = file_of(&reader.codes[top]);
    let (mut lines, mut tables) = (String::new(), Vec::new());
    for (code, origin) in reader.codes.iter().zip((0..).step_by(1 << 34)) {
        let mut listing = listing(&reader, code, version, origin);
        if file_of(code) != file {
            listing.line(format_args!("file: {}", file_of(code)));
        }
        let table = code.part("lines").and_then(Object::bytes).unwrap_or_default();
        let entries = source_lines(version, code.first_line, table).unwrap_or_else(|_| format!("bytes {}", hex(table)));
        _ = writeln!(lines, "code {}\t{} starts it; {entries}", code.label, code.first_line);
        tables.extend_from_slice(table);
        module.views.extend(listing.into_view(format!("code {}", code.label), Some(Kind::Code)));
    }
    module.add_view("source file", ViewRole::Structure, None, file + "\n");
    module.add_encoding("line tables", &lines, &tables);
    module.add_view("code positions in the source", ViewRole::SourceLines, None, lines);
    // The order of a set's items changes which of them are references. "co" starts both "code" and "constant sets".
    let encoding = if reader.set_orders.is_empty() { "code " } else { "co" };
    module.add_view("constant sets", ViewRole::Order, None, reader.set_orders);
    module.add_view("marshal encoding", ViewRole::EncodingOf(encoding.into()), Some(Kind::Content), reader.encoding);
    module.add_slack("bytes after the end", bytes.slice(reader.cursor.position..));
    Ok(module)
}

fn listing(reader: &Reader<'_>, code: &Code<'_>, version: Version, origin: u64) -> Listing {
    let numbers: Vec<_> = code.numbers.iter().map(|(name, number)| format!("{name} {number}")).collect();
    let mut listing = Listing::new(Unit::Named("function"));
    listing.line(numbers.join(", "));
    let refer = |listing: &mut Listing, offset: u64| listing.refer(origin + offset, format_args!("{offset:x}"));
    let table = |names: &[&str]| {
        let items = names.iter().filter_map(|name| code.part(name)).flat_map(Object::items);
        distinct(items.map(|item| shortened(reader.show(item))))
    };
    let (constants, names, locals) = (table(&["constants"]), table(&["names"]), table(&["variables"]));
    let free = if version.minor < 11 { table(&["cell variables", "free variables"]) } else { locals.clone() };
    let mut words = code.part("code").and_then(Object::bytes).unwrap_or_default();
    let (length, mut extension, mut start) = (words.len() as u64, 0u64, 0);
    while let [number, low, rest @ ..] = words {
        let opcode = version.opcodes()[usize::from(*number)];
        let argument = extension << 8 | u64::from(*low);
        words =
            rest.split_at_checked(2 * opcode.caches).filter(|(cache, _)| is_zero(cache)).map_or(rest, |rest| rest.1);
        // A prefix that is needed is a part of its instruction.
        if opcode.name == "EXTENDED_ARG" && (1..1 << 24).contains(&argument) && words.len() >= 2 {
            extension = argument;
            continue;
        }
        let next = length - words.len() as u64;
        listing.line_at(origin, origin + start, next - start);
        (extension, start) = (0, next);
        let (table, flag_bits) = match (opcode.operand, opcode.name, version.minor) {
            (Operand::Name, "LOAD_GLOBAL", 11..) | (Operand::Name, "LOAD_ATTR", 12..) => (&names[..], 1),
            (Operand::Name, "LOAD_SUPER_ATTR", _) => (&names[..], 2),
            (Operand::Name, ..) => (&names[..], 0),
            (Operand::Constant, ..) => (&constants[..], 0),
            (Operand::Local, ..) => (&locals[..], 0),
            (Operand::Free, ..) => (&free[..], 0),
            (Operand::Number, ..) => (&[][..], 0),
        };
        let entry = |index: u64| table.get(index as usize);
        let operand = match (opcode.name.matches("_FAST").count(), argument & ((1 << flag_bits) - 1)) {
            (2, _) => {
                entry(argument >> 4).zip(entry(argument & 15)).map(|(first, second)| format!("{first}, {second}"))
            }
            (_, 0) => entry(argument >> flag_bits).cloned(),
            (_, flags) => entry(argument >> flag_bits).map(|name| format!("{name} with flags {flags}")),
        };
        match (opcode.name, operand) {
            ("", _) => listing.add(format_args!("opcode {number} {argument}")),
            (name, Some(operand)) => listing.add(format_args!("{name} {operand}")),
            (name, None) if let Some(target) = version.jump_target(name, argument, next) => {
                listing.add(format_args!("{name} to "));
                refer(&mut listing, target);
            }
            (name, None) if table.is_empty() => listing.add(format_args!("{name} {argument}")),
            (name, None) => listing.add(format_args!("{name} entry {argument}")),
        }
    }
    listing.label(origin + start, format_args!("end {}", hex(words)));
    for (name, part) in &code.parts {
        match (*name, part) {
            ("code" | "lines", Object::Bytes(_)) | ("file", _) => {}
            ("handlers", Object::Bytes(table)) if let Some(entries) = handlers(table) => {
                for [start, length, target, depth] in entries {
                    listing.line(format_args!("handler of depth {}, flag {}", depth >> 1, depth & 1));
                    for (word, offset) in [(", from ", start), (" until ", start + length), (", at ", target)] {
                        listing.add(word);
                        refer(&mut listing, 2 * offset);
                    }
                }
            }
            (_, Object::Tuple(items)) => {
                items.iter().for_each(|item| listing.line(format_args!("{name}: {}", reader.show(item))));
            }
            _ => listing.line(format_args!("{name} = {}", reader.show(part))),
        }
    }
    listing
}
