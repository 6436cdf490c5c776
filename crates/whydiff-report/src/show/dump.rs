//! Bytes, the strings in them, and text.

use std::borrow::Cow;
use std::io;

use serde_json::json;
use whydiff_disasm::push_hex;
use whydiff_formats::View;
use whydiff_formats::text::printable;

use super::sink::Sink;

const ROW_SIZE: usize = 16;
const SHORTEST_STRING: usize = 4;
const BLOCK_SIZE: usize = 1 << 16;

/// Bytes with the name of their section, if any, and their address or offset.
pub(super) type Region<'a> = (Option<Cow<'a, str>>, u64, &'a [u8]);

pub(super) fn push_byte(byte: u8, out: &mut String) {
    push_hex((byte >> 4).into(), out);
    push_hex((byte & 15).into(), out);
}

/// Appends an address, right-aligned in `width` columns.
#[inline]
pub(super) fn push_address(address: u64, width: usize, fill: char, out: &mut String) {
    let digits = (address | 1).ilog2() as usize / 4 + 1;
    let end = out.len() + width.saturating_sub(digits);
    out.push_str(if fill == '0' { "00000000000000000000" } else { "                    " });
    out.truncate(end);
    push_hex(address, out);
}

fn is_printable(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte)
}

pub(super) fn write_bytes<'a>(sink: &mut Sink<'_>, regions: impl IntoIterator<Item = Region<'a>>) -> io::Result<()> {
    let mut text = String::new();
    for (section, start, bytes) in regions {
        sink.title(&section.as_ref().map_or("Bytes:".into(), |name| format!("Bytes of section {name}:")))?;
        if sink.json {
            text.clear();
            bytes.iter().for_each(|&byte| push_byte(byte, &mut text));
            sink.write("bytes", &format!(",{}", json!({"section": section, "address": start, "bytes": text})))?;
            continue;
        }
        let mut address = start;
        for block in bytes.chunks(BLOCK_SIZE) {
            text.clear();
            for row in block.chunks(ROW_SIZE) {
                push_row(address, row, &mut text);
                address = address.wrapping_add(ROW_SIZE as u64);
            }
            sink.write("bytes", &text)?;
        }
    }
    Ok(())
}

/// As `xxd` lays it out.
fn push_row(address: u64, row: &[u8], out: &mut String) {
    push_address(address, 8, '0', out);
    out.push(':');
    for column in 0..ROW_SIZE {
        out.extend((column % 2 == 0).then_some(' '));
        match row.get(column) {
            Some(&byte) => push_byte(byte, out),
            None => out.push_str("  "),
        }
    }
    out.push_str("  ");
    out.extend(row.iter().map(|&byte| if is_printable(byte) { byte.into() } else { '.' }));
    out.push('\n');
}

pub(super) fn write_strings<'a>(sink: &mut Sink<'_>, regions: impl IntoIterator<Item = Region<'a>>) -> io::Result<()> {
    for (section, start, bytes) in regions {
        let runs = bytes.split(|&byte| !is_printable(byte) && byte != b'\t').scan(start, |next, run| {
            let address = std::mem::replace(next, next.wrapping_add(run.len() as u64 + 1));
            Some((address, run))
        });
        sink.rows(
            "strings",
            &section.as_ref().map_or("Strings".into(), |name| format!("Strings of section {name}")),
            runs.filter(|(_, run)| run.len() >= SHORTEST_STRING),
            |(address, run)| format!("{address:8x}  {}", printable(run)),
            |(address, run)| json!({"section": section, "address": address, "text": printable(run)}),
        )?;
    }
    Ok(())
}

pub(super) fn write_views(sink: &mut Sink<'_>, views: &[View]) -> io::Result<()> {
    views
        .iter()
        .try_for_each(|view| write_text(sink, if view.name.is_empty() { "Text" } else { &view.name }, &view.text))
}

pub(super) fn write_text(sink: &mut Sink<'_>, name: &str, text: &[u8]) -> io::Result<()> {
    if sink.json {
        return sink.write("views", &format!(",{}", json!({"name": name, "text": String::from_utf8_lossy(text)})));
    }
    sink.title(&format!("{}:", printable(name.as_bytes())))?;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        sink.write("views", &printable(line))?;
        sink.write("views", "\n")?;
    }
    Ok(())
}

/// LLVM IR as text. Bitcode that cannot be read is shown as bytes.
pub(super) fn write_ir(sink: &mut Sink<'_>, bytes: &[u8]) -> io::Result<()> {
    if !whydiff_ir::bitcode::is_bitcode(bytes) {
        return write_text(sink, "UTF-8", bytes);
    }
    let mut text = Vec::new();
    let print =
        |modules: Vec<_>| whydiff_ir::print_all(&modules, &Default::default(), &mut text).map_err(|e| e.to_string());
    match whydiff_ir::read(bytes).map_err(|error| error.to_string()).and_then(print) {
        Ok(()) => write_text(sink, "ASCII", &text),
        Err(reason) => {
            sink.lines("comments", "Comments", std::iter::once(reason))?;
            write_bytes(sink, [(None, 0, bytes)])
        }
    }
}
