//! Compiled Python modules, 3.8 to 3.14.

use std::fmt::Write;

use bytes::Bytes;

use super::marshal::{Code, Object, Reader};
use super::pyc_opcodes::{Operand, Version};
use super::{distinct, shortened};
use crate::cursor::Cursor;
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
    if flags & 1 == 0 {
        module.add_field("time of the source", Kind::Timestamp, Value::seconds(cursor.u32()?.into()));
        module.add_field("size of the source", Kind::Content, Value::Number(cursor.u32()?.into()));
    } else {
        module.add_field("hash of the source", Kind::Content, Value::Bits(cursor.u64()?));
    }
    let mut reader = Reader::new(cursor, version);
    let Object::Code(top) = reader.object(0)? else { return Err(Error::malformed("it holds no code", 16)) };
    let file_of = |code: &Code<'_>| code.part("file").map(|file| reader.show(file)).unwrap_or_default();
    let file = file_of(&reader.codes[top]);
    let mut lines = String::new();
    for code in &reader.codes {
        let mut text = listing(&reader, code, version);
        if file_of(code) != file {
            _ = writeln!(text, "file: {}", file_of(code));
        }
        module.add_view(format!("code {}", code.label), ViewRole::Structure, Some(Kind::Code), text);
        let table = code.part("lines").map(|table| table.bytes().map_or(reader.show(table), |b| hex(b).to_string()));
        _ = writeln!(lines, "{}\tfrom line {}, table {}", code.label, code.first_line, table.unwrap_or_default());
    }
    module.add_view("source file", ViewRole::Structure, None, file + "\n");
    module.add_view("line numbers", ViewRole::Values, Some(Kind::Content), lines);
    // The order of a set's items changes which of them are references.
    let encoding = if reader.set_orders.is_empty() { "code " } else { "co" };
    module.add_view("constant sets", ViewRole::Order, None, reader.set_orders);
    module.add_view("marshal encoding", ViewRole::EncodingOf(encoding.into()), Some(Kind::Content), reader.encoding);
    module.add_slack("bytes after the end", bytes.slice(reader.cursor.position..));
    Ok(module)
}

fn listing(reader: &Reader<'_>, code: &Code<'_>, version: Version) -> String {
    let numbers: Vec<_> = code.numbers.iter().map(|(name, number)| format!("{name} {number}")).collect();
    let mut text = numbers.join(", ") + "\n";
    let table = |names: &[&str]| {
        let items = names.iter().filter_map(|name| code.part(name)).flat_map(Object::items);
        distinct(items.map(|item| shortened(reader.show(item))))
    };
    let (constants, names, locals) = (table(&["constants"]), table(&["names"]), table(&["variables"]));
    let free = if version.minor < 11 { table(&["cell variables", "free variables"]) } else { locals.clone() };
    let mut words = code.part("code").and_then(Object::bytes).unwrap_or_default();
    let mut extension = 0u64;
    while let [number, low, rest @ ..] = words {
        let opcode = version.opcodes()[usize::from(*number)];
        let argument = extension << 8 | u64::from(*low);
        extension = if opcode.name == "EXTENDED_ARG" { argument } else { 0 };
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
        _ = match (opcode.name, operand) {
            ("", _) => writeln!(text, "  opcode {number} {argument}"),
            (name, Some(operand)) => writeln!(text, "  {name} {operand}"),
            (name, None) if table.is_empty() => writeln!(text, "  {name} {argument}"),
            (name, None) => writeln!(text, "  {name} entry {argument}"),
        };
        words =
            rest.split_at_checked(2 * opcode.caches).filter(|(cache, _)| is_zero(cache)).map_or(rest, |rest| rest.1);
    }
    if !words.is_empty() {
        _ = writeln!(text, "  byte {}", hex(words));
    }
    for (name, part) in &code.parts {
        match (*name, part) {
            ("code", Object::Bytes(_)) | ("file" | "lines", _) => {}
            (_, Object::Tuple(items)) => {
                items.iter().for_each(|item| _ = writeln!(text, "{name}: {}", reader.show(item)))
            }
            _ => _ = writeln!(text, "{name} = {}", reader.show(part)),
        }
    }
    text
}
