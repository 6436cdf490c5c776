//! IBM Z: references by opcode, text by Capstone.

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, sysz::ArchMode};

use crate::machine::{Machine, Scan, Shape, little_endian, split_tail};
use crate::text::{push_data, push_decoded, replace_target};
use crate::{Form, Instruction, Role};

thread_local! {
    static CAPSTONE: Option<Capstone> = Capstone::new().sysz().mode(ArchMode::Default).build().ok();
}

pub(crate) struct S390x;

fn length(first: u8) -> usize {
    [2, 4, 4, 6][usize::from(first >> 6)]
}

/// The whole instructions of `code`, each with its offset.
fn instructions(code: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (offset, bytes) = (next, code.get(next..next + length(*code.get(next)?))?);
        next += bytes.len();
        Some((offset as u32, bytes))
    })
}

/// The role, the distance in bytes and the field of an operand that is relative to the instruction.
fn relative(bytes: &[u8]) -> Option<(Role, i64, u128)> {
    let (role, is_long) = match (bytes[0], bytes[1] & 15) {
        (0xa7, 4 | 6 | 7) | (0x84 | 0x85, _) => (Role::Jump, false),
        (0xa7, 5) => (Role::Call, false),
        (0xec, _) if matches!(bytes[5], 0x44 | 0x45 | 0x64 | 0x65 | 0x76 | 0x77 | 0x7c..=0x7f) => (Role::Jump, false),
        (0xc0, 4) | (0xcc, 6) => (Role::Jump, true),
        (0xc0, 5) => (Role::Call, true),
        (0xc0, 0) | (0xc4, 2 | 4..=8 | 11..) | (0xc6, 0 | 2 | 4..=8 | 10 | 12..) => (Role::Address, true),
        _ => return None,
    };
    Some(match is_long {
        true => (role, 2 * i64::from(i32::from_be_bytes(*bytes[2..].first_chunk()?)), 0xffff_ffff_0000),
        false => (role, 2 * i64::from(i16::from_be_bytes(*bytes[2..].first_chunk()?)), 0xffff_0000),
    })
}

fn form(bytes: &[u8]) -> Form {
    match (relative(bytes), bytes) {
        (None, [0x07, 0x07 | 0x00] | [0x47, 0, 0, 0]) => Form::Padding,
        // The long form of a branch on condition gets the short form's number.
        (Some((Role::Jump, ..)), &[0xc0, mask, ..]) => Form::Branch(u32::from_le_bytes([0xa7, mask, 0, 0])),
        (Some((Role::Jump, ..)), &[0xec, registers, _, _, mask, opcode]) => {
            Form::Branch(u32::from_le_bytes([0xec, registers, mask, opcode]))
        }
        (Some((Role::Jump, ..)), &[opcode, registers, ..]) => {
            Form::Branch(u32::from_le_bytes([opcode, registers, 0, 0]))
        }
        _ => Form::Plain,
    }
}

impl Machine for S390x {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        for (offset, bytes) in instructions(scan.code) {
            if let Some((role, distance, field)) = relative(bytes) {
                scan.refer(offset, role, scan.address_of(offset).wrapping_add_signed(distance), field);
            }
        }
    }

    fn split(&mut self, code: &[u8], _: u64, tiles: &mut Vec<Instruction>) {
        let mut end = 0;
        for (offset, bytes) in instructions(code) {
            tiles.push(Instruction { offset, length: bytes.len() as u8, form: form(bytes) });
            end += bytes.len();
        }
        split_tail(code, end, tiles);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let (key, here) = (little_endian(code, instruction), address.wrapping_add(instruction.offset.into()));
        match relative(&code[instruction.range()]) {
            Some((_, distance, field)) => Shape::relative(key & !field, here.wrapping_add_signed(distance)),
            None => Shape::fixed(key),
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        let (bytes, start) = (key.to_le_bytes(), out.len());
        let bytes = &bytes[..length(bytes[0])];
        if !CAPSTONE.with(|capstone| push_decoded(capstone.as_ref(), bytes, out)) {
            push_data(".insn", (key as u64).swap_bytes() >> (64 - 8 * bytes.len()), bytes.len(), out);
        } else if relative(bytes).is_some() {
            replace_target(start, out);
        }
    }

    fn named_text(&self, key: u128, _: &str, out: &mut String) {
        self.text(key, out);
    }
}
