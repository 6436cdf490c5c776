//! The lengths and addresses of the commonest x86-64 instructions, from one table and almost without branches.
//!
//! iced finds all their operands, which takes longer and is not needed here. Anything else is left to it, and a test
//! holds every entry to its answer.

use crate::{Form, Role};

/// An instruction that the table knows.
#[derive(Clone, Copy)]
pub(super) struct Common {
    pub(super) length: usize,
    pub(super) form: Form,
    pub(super) distance: Option<Distance>,
}

/// A field that counts from the instruction's end.
#[derive(Clone, Copy)]
pub(super) struct Distance {
    pub(super) role: Role,
    pub(super) offset: usize,
    pub(super) size: usize,
}

#[derive(Clone, Copy)]
struct Opcode {
    /// The values of ModRM's middle field that the entry holds for, as bits. None if the opcode is not known.
    extensions: u8,
    has_modrm: bool,
    immediate: u8,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    /// `lea`, which takes no register for its address.
    MemoryOnly,
    /// A move whose immediate is as wide as its register.
    WideMove,
    Jump,
    Call,
}

/// Added to the second byte of an opcode that starts with `0f`.
const ESCAPED: usize = 0x100;

const fn opcode(number: usize) -> Opcode {
    const ALL: u8 = u8::MAX;
    let (extensions, has_modrm, immediate, kind) = match number {
        0x00..0x40 if number & 7 < 4 => (ALL, true, 0, Kind::Plain),
        0x00..0x40 if number & 7 == 4 => (ALL, false, 1, Kind::Plain),
        0x00..0x40 if number & 7 == 5 => (ALL, false, 4, Kind::Plain),
        0x50..0x60 | 0x98 | 0x99 | 0xc3 | 0xc9 | 0xcc | 0x10b => (ALL, false, 0, Kind::Plain),
        0x6a | 0xa8 | 0xb0..0xb8 => (ALL, false, 1, Kind::Plain),
        0x68 | 0xa9 => (ALL, false, 4, Kind::Plain),
        0xb8..0xc0 => (ALL, false, 4, Kind::WideMove),
        0x63 | 0x84..=0x8b | 0xd0..0xd4 => (ALL, true, 0, Kind::Plain),
        0x110 | 0x111 | 0x128 | 0x129 | 0x140..0x150 | 0x157 | 0x190..0x1a0 => (ALL, true, 0, Kind::Plain),
        0x1a3 | 0x1af | 0x1b6 | 0x1b7 | 0x1be | 0x1bf => (ALL, true, 0, Kind::Plain),
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 => (ALL, true, 1, Kind::Plain),
        0x69 | 0x81 => (ALL, true, 4, Kind::Plain),
        0x8d => (ALL, true, 0, Kind::MemoryOnly),
        0xc6 | 0xf6 => (0b1, true, 1, Kind::Plain),
        0xc7 => (0b1, true, 4, Kind::Plain),
        0xf7 => (0b1111_1100, true, 0, Kind::Plain),
        0xff => (0b101_0111, true, 0, Kind::Plain),
        0x70..0x80 | 0xeb => (ALL, false, 1, Kind::Jump),
        0x180..0x190 | 0xe9 => (ALL, false, 4, Kind::Jump),
        0xe8 => (ALL, false, 4, Kind::Call),
        _ => (0, false, 0, Kind::Plain),
    };
    Opcode { extensions, has_modrm, immediate, kind }
}

static OPCODES: [Opcode; 2 * ESCAPED] = {
    let (mut table, mut number) = ([opcode(0); 2 * ESCAPED], 0);
    while number < table.len() {
        table[number] = opcode(number);
        number += 1;
    }
    table
};

/// The instruction that `code` starts with. Near its end, where fewer than eight bytes are left, there is none.
#[inline(always)]
pub(super) fn decode(code: &[u8]) -> Option<Common> {
    let bytes = u64::from_le_bytes(*code.first_chunk()?);
    let first = bytes as u8;
    let has_rex = first & 0xf0 == 0x40;
    let is_escaped = (bytes >> (8 * u32::from(has_rex))) as u8 == 0x0f;
    let before = usize::from(has_rex) + usize::from(is_escaped);
    let [last, modrm, sib, ..] = (bytes >> (8 * before)).to_le_bytes();
    let Opcode { extensions, has_modrm, immediate, kind } =
        OPCODES[usize::from(is_escaped) * ESCAPED + usize::from(last)];

    let (mode, register) = (modrm >> 6, modrm & 7);
    let has_sib = (mode != 3) & (register == 4);
    let is_relative = has_modrm & (modrm & 0xc7 == 5);
    let has_no_base = is_relative | (has_sib & (mode == 0) & (sib & 7 == 5));
    let displacement = [0, 1, 4, 0][usize::from(mode)] + 4 * usize::from(has_no_base);
    let operand = usize::from(has_modrm) * (1 + usize::from(has_sib) + displacement);
    let size = usize::from(immediate) << u32::from((kind == Kind::WideMove) & (first & 0xf8 == 0x48));
    let length = before + 1 + operand + size;

    let is_branch = matches!(kind, Kind::Jump | Kind::Call);
    let is_known = extensions >> (modrm >> 3 & 7) & 1 == 1;
    if !is_known | (length > code.len()) | (kind == Kind::MemoryOnly) & (mode == 3) | is_branch & has_rex {
        return None;
    }
    let short_opcode = if last == 0xe9 { 0xeb } else { last.wrapping_sub(0x10 * u8::from(is_escaped)) };
    let form = if kind == Kind::Jump { Form::Branch(short_opcode.into()) } else { Form::Plain };
    let distance = (is_branch | is_relative).then(|| match kind {
        Kind::Jump => Distance { role: Role::Jump, offset: length - size, size },
        Kind::Call => Distance { role: Role::Call, offset: length - size, size },
        _ => Distance { role: Role::Address, offset: before + 2, size: 4 },
    });
    Some(Common { length, form, distance })
}
