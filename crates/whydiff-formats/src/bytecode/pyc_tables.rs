//! The tables of a Python code object: where its instructions stand in the source, and its exception handlers.

use std::fmt::Write;

use super::pyc_opcodes::Version;
use crate::Error;
use crate::cursor::Cursor;

const HAS_MORE: u8 = 0x40;
const STARTS_ENTRY: u8 = 0x80;

/// A line table as the entries of a [`crate::ViewRole::SourceLines`] view, each with the offset of its code.
pub(super) fn source_lines(version: Version, first_line: u32, table: &[u8]) -> Result<String, Error> {
    let mut cursor = Cursor::little(table, 0, "a line table is cut short");
    let (mut text, mut offset, mut line) = (String::new(), 0, i64::from(first_line));
    if version.minor < 10 && table.first() != Some(&0) {
        _ = write!(text, "{line} at 0; ");
    }
    while !cursor.rest().is_empty() {
        let (length, step, columns) = match version.minor {
            ..10 => {
                offset += u64::from(cursor.u8()?);
                (0, Some(cursor.signed(1)?), String::new())
            }
            10 => (cursor.u8()?.into(), Some(cursor.signed(1)?).filter(|&step| step != -128), String::new()),
            _ => location(&mut cursor, line)?,
        };
        line += step.unwrap_or(0);
        _ = match step {
            // Before 3.11, a long step is made in several entries.
            Some(-128 | -127 | 127) if length == 0 && cursor.rest().first() == Some(&0) => Ok(()),
            Some(-127 | 127) if length == 0 && version.minor == 10 => Ok(()),
            Some(_) => write!(text, "{line} at {offset:x}{columns}; "),
            None => write!(text, "none at {offset:x}; "),
        };
        offset += length;
    }
    Ok(format!("{text}end at {offset:x}"))
}

/// One entry since 3.11: the length of its code, the step from the last line, and its columns and last line.
fn location(cursor: &mut Cursor<'_>, line: i64) -> Result<(u64, Option<i64>, String), Error> {
    let head = cursor.u8()?;
    let (form, length) = (head >> 3 & 15, 2 * (u64::from(head & 7) + 1));
    let signed = |number: i64| if number & 1 == 1 { -(number >> 1) } else { number >> 1 };
    let (step, columns) = match form {
        _ if head & STARTS_ENTRY == 0 => return Err(cursor.fault()),
        0..=9 => {
            let rest = cursor.u8()?;
            let column = form << 3 | rest >> 4 & 7;
            (0, format!(" ({column}-{})", column + (rest & 15)))
        }
        10..=12 => (i64::from(form) - 10, format!(" ({}-{})", cursor.u8()?, cursor.u8()?)),
        13 => (signed(low_first(cursor)?), String::new()),
        14 => {
            let (step, more_lines) = (signed(low_first(cursor)?), low_first(cursor)?);
            let more =
                if more_lines == 0 { String::new() } else { format!("; {} ends that", line + step + more_lines) };
            (step, format!(" ({}-{}){more}", low_first(cursor)? - 1, low_first(cursor)? - 1))
        }
        _ => return Ok((length, None, String::new())),
    };
    Ok((length, Some(step), columns))
}

fn low_first(cursor: &mut Cursor<'_>) -> Result<i64, Error> {
    let mut number = 0;
    for shift in (0..36).step_by(6) {
        let byte = cursor.u8()?;
        number |= i64::from(byte & 63) << shift;
        if byte & HAS_MORE == 0 {
            return Ok(number);
        }
    }
    Err(cursor.fault())
}

/// The start, length, target and depth of each handler, if the table is written as CPython writes it.
pub(super) fn handlers(table: &[u8]) -> Option<Vec<[u64; 4]>> {
    let number = |(position, digits): (usize, &[u8])| {
        let is_marked = |(at, digit): (usize, &u8)| (digit & STARTS_ENTRY != 0) == (at == 0 && position % 4 == 0);
        let is_shortest = digits.len() <= 5 && digits[0] & !STARTS_ENTRY != HAS_MORE;
        let is_plain = is_shortest && digits.last()? & HAS_MORE == 0 && digits.iter().enumerate().all(is_marked);
        is_plain.then(|| digits.iter().fold(0, |number, digit| number << 6 | u64::from(digit & 63)))
    };
    let numbers: Vec<_> =
        table.split_inclusive(|byte| byte & HAS_MORE == 0).enumerate().map(number).collect::<Option<_>>()?;
    let (entries, []) = numbers.as_chunks() else { return None };
    Some(entries.to_vec())
}
