//! Bitcode as lines of blocks and records, for what cannot be mapped to IR.

use std::fmt::Write;

use super::error::{Result, ensure};
use super::locate::{magic_position, top_blocks};
use super::stream::{BlockHeader, BlockInfo, Cursor, Entry, Record};

const DEEPEST_BLOCK: usize = 16;
const BYTES_PER_LINE: usize = 32;

#[rustfmt::skip]
const BLOCK_NAMES: [&str; 19] = [
    "module", "attribute lists", "attribute groups", "constants", "function", "identification", "value names",
    "metadata", "metadata attachments", "types", "use lists", "module paths", "ThinLTO summary", "bundle tags",
    "metadata kinds", "string table", "LTO summary", "symbol table", "synchronization scopes",
];

fn byte_lines(bytes: &[u8], indent: &str, lines: &mut Vec<String>) {
    lines.extend(bytes.chunks(BYTES_PER_LINE).map(|chunk| format!("{indent}bytes \"{}\"", chunk.escape_ascii())));
}

/// A whole file. Bytes that are not a well-formed block are given as they are.
pub fn file_lines(file: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    let (before, bytes) = file.split_at(magic_position(file).unwrap_or(file.len()));
    byte_lines(before, "", &mut lines);
    let mut end = bytes.len().min(4);
    for top in top_blocks(bytes, 0) {
        let Ok(header) = BlockHeader::at_top_level(bytes, top.bytes.start) else { break };
        list(bytes, header, &BlockInfo::default(), 0, &mut lines);
        end = top.bytes.end;
    }
    byte_lines(&bytes[end..], "", &mut lines);
    lines
}

pub fn block_lines(bytes: &[u8], header: BlockHeader, info: &BlockInfo) -> Vec<String> {
    let mut lines = Vec::new();
    list(bytes, header, info, 0, &mut lines);
    lines
}

fn list(bytes: &[u8], header: BlockHeader, info: &BlockInfo, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    let name = header.id.checked_sub(8).and_then(|at| BLOCK_NAMES.get(usize::try_from(at).ok()?));
    lines.push(format!("{indent}block {}{}", header.id, name.map_or(String::new(), |name| format!(" ({name})"))));
    let start = lines.len();
    if header.id == BlockInfo::ID || list_entries(bytes, header, info, depth + 1, lines).is_err() {
        lines.truncate(start);
        byte_lines(header.contents(bytes), &"  ".repeat(depth + 1), lines);
    }
}

fn list_entries(
    bytes: &[u8],
    header: BlockHeader,
    info: &BlockInfo,
    depth: usize,
    lines: &mut Vec<String>,
) -> Result<()> {
    ensure(depth < DEEPEST_BLOCK, "blocks nest too deeply")?;
    let indent = "  ".repeat(depth);
    let (mut cursor, mut record, mut inner_info) = (Cursor::open(bytes, header, info), Record::default(), None);
    loop {
        cursor.padding = Some(0);
        let entry = cursor.next(&mut record)?;
        lines.extend(cursor.padding.filter(|&bits| bits != 0).map(|bits| format!("{indent}padding {bits:#x}")));
        match entry {
            Entry::End => return Ok(()),
            Entry::Block(inner) => {
                list(bytes, inner, inner_info.as_ref().unwrap_or(info), depth, lines);
                if inner.id == BlockInfo::ID {
                    inner_info = BlockInfo::read(bytes, inner).ok();
                }
            }
            Entry::Record => {
                let mut line = format!("{indent}record {}:", record.code);
                match super::operands::string(&record.operands) {
                    Ok(text) if text.len() > 3 && text.iter().all(|byte| (b' '..=b'~').contains(byte)) => {
                        _ = write!(line, " \"{}\"", text.escape_ascii());
                    }
                    _ => record.operands.iter().for_each(|operand| _ = write!(line, " {operand}")),
                }
                lines.push(line);
                byte_lines(record.blob, &format!("{indent}  "), lines);
            }
        }
    }
}
