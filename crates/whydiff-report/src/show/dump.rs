//! Bytes, the strings in them, and text.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;
use whydiff_disasm::push_hex;
use whydiff_formats::View;
use whydiff_formats::text::{printable, write_hex_row};

use super::parallel::render_in_order;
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

pub(super) fn write_bytes<'a>(sink: &mut Sink<'_>, regions: impl IntoIterator<Item = Region<'a>>) -> io::Result<()> {
    for (section, start, bytes) in regions {
        sink.title(&section.as_ref().map_or("Bytes:".into(), |name| format!("Bytes of section {name}:")))?;
        if sink.json {
            let mut text = String::new();
            bytes.iter().for_each(|&byte| push_byte(byte, &mut text));
            sink.write("bytes", &format!(",{}", json!({"section": section, "address": start, "bytes": text})))?;
            continue;
        }
        let blocks: Vec<_> = bytes.chunks(BLOCK_SIZE).zip((0..).step_by(BLOCK_SIZE)).collect();
        let render = |&(block, offset): &(&[u8], u64)| {
            let mut text = String::with_capacity(5 * block.len());
            for (row, offset) in block.chunks(ROW_SIZE).zip((offset..).step_by(ROW_SIZE)) {
                push_address(start.wrapping_add(offset), 8, '0', &mut text);
                text.push(':');
                write_hex_row(row, &mut text);
                text.push('\n');
            }
            text
        };
        render_in_order(&blocks, || render, |_, text| sink.write("bytes", text))?;
    }
    Ok(())
}

/// The strings that start in the block at `first`.
fn strings_from(bytes: &[u8], first: usize) -> Vec<Range<usize>> {
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte) | (*byte == b'\t');
    let end = bytes.len().min(first + BLOCK_SIZE);
    let is_continued = first > 0 && is_printable(&bytes[first - 1]);
    let mut position = first + bytes[first..end].iter().take_while(|byte| is_continued && is_printable(byte)).count();
    let (mut strings, mut length) = (Vec::new(), 0);
    // The count takes no branch, as machine code is printable by chance all the time.
    while position < bytes.len() && position - length < end {
        length = (length + 1) * usize::from(is_printable(&bytes[position]));
        position += 1;
        if length == SHORTEST_STRING {
            let start = position - std::mem::take(&mut length);
            position += bytes[position..].iter().take_while(|byte| is_printable(byte)).count();
            strings.push(start..position);
        }
    }
    strings
}

pub(super) fn write_strings<'a>(sink: &mut Sink<'_>, regions: impl IntoIterator<Item = Region<'a>>) -> io::Result<()> {
    for (section, start, bytes) in regions {
        let blocks = (0..bytes.len()).into_par_iter().step_by(BLOCK_SIZE);
        let address = |string: &Range<usize>| start.wrapping_add(string.start as u64);
        sink.rows(
            "strings",
            &section.as_ref().map_or("Strings".into(), |name| format!("Strings of section {name}")),
            blocks.flat_map_iter(|first| strings_from(bytes, first)).collect::<Vec<_>>(),
            |string| {
                let mut line = String::with_capacity(string.len() + 40);
                push_address(address(string), 8, ' ', &mut line);
                line + "  " + &printable(&bytes[string.clone()])
            },
            |string| json!({"section": section, "address": address(string), "text": printable(&bytes[string.clone()])}),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_string_is_found_once_wherever_the_blocks_end() {
        for start in BLOCK_SIZE - 7..BLOCK_SIZE + 2 {
            for length in [3, 4, 5, BLOCK_SIZE + 9] {
                let mut bytes = vec![0; 3 * BLOCK_SIZE];
                bytes[start..start + length].fill(b'a');
                let found: Vec<_> = (0..3).flat_map(|block| strings_from(&bytes, block * BLOCK_SIZE)).collect();
                assert_eq!(found, Vec::from_iter((length > 3).then_some(start..start + length)));
            }
        }
    }
}
