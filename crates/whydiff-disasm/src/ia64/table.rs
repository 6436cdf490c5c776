//! Reads `opcodes.txt`, and writes instructions by it.

use std::fmt::Write;
use std::sync::LazyLock;

use super::bundle::{Bits, Operation, Unit};
use super::operand::Piece;

#[derive(Clone)]
struct Row {
    mask: u64,
    value: u64,
    takes_predicate: bool,
    pieces: Vec<Piece>,
}

/// The rows for each unit and major opcode.
type Table = [[Vec<Row>; 16]; 5];

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for line in include_str!("opcodes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        assert!(add_row(&mut table, line).is_some(), "opcodes.txt has a malformed row: {line}");
    }
    table
});

fn add_row(table: &mut Table, line: &'static str) -> Option<()> {
    let (pattern, text) = line.split_once(" ; ")?;
    let mut words = pattern.split(' ');
    let units: &[Unit] = match words.next()? {
        "A" => &[Unit::Memory, Unit::Integer],
        "M" => &[Unit::Memory],
        "I" => &[Unit::Integer],
        "F" => &[Unit::Float],
        "B" => &[Unit::Branch],
        "X" => &[Unit::Long],
        _ => return None,
    };
    let opcodes = words.next()?;
    let pieces = pieces(text.trim_start_matches('!'))?;
    let mut row = Row { mask: 0, value: 0, takes_predicate: !text.starts_with('!'), pieces };
    for (bit, digit) in (27..37).rev().zip(words.next().filter(|bits| bits.len() == 10)?.bytes()) {
        row.mask |= u64::from(digit != b'.') << bit;
        row.value |= u64::from(digit == b'1') << bit;
    }
    for constraint in words {
        let (place, value) = constraint.split_once('=')?;
        let mask = bits(place)?.mask() as u64;
        row.mask |= mask;
        row.value |= value.parse::<u64>().ok()? << mask.trailing_zeros();
    }
    for &unit in units {
        for opcode in opcodes.chars() {
            table[unit as usize][opcode.to_digit(16)? as usize].push(row.clone());
        }
    }
    Some(())
}

fn bits(place: &str) -> Option<Bits> {
    let (low, width) = place.split_once(':')?;
    Some(Bits::new(&[(low.parse().ok()?, width.parse().ok()?)]))
}

fn pieces(text: &'static str) -> Option<Vec<Piece>> {
    let piece = |(index, part): (usize, &'static str)| match part.split_once('|') {
        _ if index % 2 == 0 => Some(Piece::Literal(part)),
        Some((place, words)) => Some(Piece::Choice(bits(place)?, words)),
        None => Piece::named(part),
    };
    text.split(['{', '}']).enumerate().filter(|(_, part)| !part.is_empty()).map(piece).collect()
}

/// Appends an operation with its predicate, and says whether it is an instruction.
pub(super) fn write(unit: Unit, operation: Operation, out: &mut String) -> bool {
    let start = out.len();
    let rows = TABLE[unit as usize][operation.opcode()].iter();
    rows.filter(|row| operation.0 as u64 & row.mask == row.value).any(|row| {
        let _ = match operation.field(0, 6) {
            predicate @ 1.. if row.takes_predicate => write!(out, "(p{predicate:02}) "),
            _ => out.write_str("      "),
        };
        let fits = row.pieces.iter().all(|piece| piece.write(operation, out).is_some());
        if !fits {
            out.truncate(start);
        }
        fits
    })
}
