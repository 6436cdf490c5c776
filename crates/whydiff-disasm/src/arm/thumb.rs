//! The Thumb encodings that bear on addresses. A 32-bit instruction has its first halfword in the low bits.

use super::{Meaning, PC, STACK_POINTER};
use crate::Role;
use crate::flow::{Action, Slot};
use crate::machine::{Relative, field, halfword_at, signed};

const ALWAYS: u32 = 14;
/// The most bytes from an `it` to the last instruction of its block.
const BLOCK_REACH: usize = 14;

pub(super) fn is_wide(first: u16) -> bool {
    first >> 11 >= 0b11101
}

/// The distances count from the instruction's own address.
pub(super) fn meaning(word: u32, address: u64) -> Meaning {
    let to_aligned_pc = 4 - (address & 2) as i64;
    if is_wide(word as u16) { wide(word & 0xffff, word >> 16, to_aligned_pc) } else { narrow(word, to_aligned_pc) }
}

fn jump(distance: i64, field: u32, conditional: bool, number: u32) -> Meaning {
    Meaning::Branch { operand: Relative { role: Role::Jump, distance: 4 + distance, field }, conditional, number }
}

fn narrow(half: u32, to_aligned_pc: i64) -> Meaning {
    let (upper, byte) = (field(half, 8, 3), field(half, 0, 8));
    let (any_result, any_source) = (field(half, 0, 3) | field(half, 7, 1) << 3, field(half, 3, 4));
    let slot = Slot::Stack(4 * byte as i32);
    let operand = Relative { role: Role::Address, distance: to_aligned_pc + 4 * i64::from(byte), field: 0xff };
    match half >> 8 {
        0x28..=0x2f => Meaning::Compare { limit: byte as usize },
        0x44 if any_source == PC => Meaning::AddPc { register: any_result, result: any_result },
        0x46 if any_result == PC => Meaning::Effect(Action::Dispatch),
        0x46 => Meaning::Effect(Action::Copy { to: any_result as u8, from: any_source as u8 }),
        0x47 if byte == 0x70 => Meaning::Effect(Action::Stop),
        0x47 => Meaning::Effect(if byte < 0x80 { Action::Dispatch } else { Action::Call }),
        0x48..=0x4f => Meaning::Literal { operand, size: 4, register: Some(upper) },
        0x58 | 0x59 => {
            let registers = 1 << field(half, 3, 3) | 1 << field(half, 6, 3);
            Meaning::Indexed { registers, result: field(half, 0, 3) }
        }
        0x90..=0x97 => Meaning::Effect(Action::Spill { from: upper as u8, slot }),
        0x98..=0x9f => Meaning::Effect(Action::Reload { to: upper as u8, slot }),
        0xa0..=0xa7 => Meaning::Literal { operand, size: 0, register: None },
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            jump((field(half, 3, 5) << 1 | field(half, 9, 1) << 6).into(), 0x2f8, true, half & !0x2f8)
        }
        0xbd => Meaning::Effect(Action::Stop),
        0xd0..=0xdd => jump(2 * signed(byte, 8), 0xff, true, field(half, 8, 4)),
        0xe0..=0xe7 => jump(2 * signed(half & 0x7ff, 11), 0x7ff, false, ALWAYS),
        0x00..=0x1f | 0x68..=0x6f | 0x78..=0x7f | 0x88..=0x8f => Meaning::Effect(Action::Write(1 << field(half, 0, 3))),
        0x20..=0x27 | 0x30..=0x3f | 0xa8..=0xaf => Meaning::Effect(Action::Write(1 << upper)),
        _ => Meaning::Other,
    }
}

fn wide(first: u32, second: u32, to_aligned_pc: i64) -> Meaning {
    let (base, register) = (field(first, 0, 4), second >> 12);
    let literal = |distance: u32, field: u32, size, register| {
        let distance = if first & 0x80 == 0 { -i64::from(distance) } else { distance.into() };
        let operand = Relative { role: Role::Address, distance: to_aligned_pc + distance, field: field << 16 };
        Meaning::Literal { operand, size, register }
    };
    let slot = Slot::Stack(field(second, 0, 12) as i32);
    match first {
        0xf000..=0xf7ff if second >= 0x8000 => wide_branch(first, second, to_aligned_pc),
        0xf85f | 0xf8df => literal(second & 0xfff, 0xfff, 4, Some(register)),
        0xe95f | 0xe9df => literal((second & 0xff) * 4, 0xff, 8, None),
        _ if first & 0xff3f == 0xed1f && second & 0xe00 == 0xa00 => {
            literal((second & 0xff) * 4, 0xff, 4 << field(second, 8, 1), None)
        }
        0xf1b0..=0xf1be if second >> 8 == 0x0f => Meaning::Compare { limit: (second & 0xff) as usize },
        0xe8df if second & 0xffe0 == 0xf000 => Meaning::Table { entry_size: 1 << field(second, 4, 1) },
        0xf850..=0xf85e if second & 0xff0 == 0 => {
            Meaning::Indexed { registers: 1 << base | 1 << field(second, 0, 4), result: register }
        }
        _ if first & 0xfb70 == 0xf240 => {
            let value = base << 12 | field(first, 10, 1) << 11 | field(second, 12, 3) << 8 | field(second, 0, 8);
            Meaning::Half { register: field(second, 8, 4), value, field: 0x70ff_040f, is_top: first & 0x80 != 0 }
        }
        0xe8bd | 0xf85d if second >= 0x8000 && (first == 0xe8bd || register == PC) => Meaning::Effect(Action::Stop),
        _ if first == 0xf8c0 | STACK_POINTER => Meaning::Effect(Action::Spill { from: register as u8, slot }),
        _ if first == 0xf8d0 | STACK_POINTER => Meaning::Effect(Action::Reload { to: register as u8, slot }),
        _ => Meaning::Other,
    }
}

fn wide_branch(first: u32, second: u32, to_aligned_pc: i64) -> Meaning {
    const FIELD: u32 = 0x2fff_07ff;
    let (sign, j1, j2) = (field(first, 10, 1), field(second, 13, 1), field(second, 11, 1));
    let low = field(second, 0, 11) << 1;
    let far = signed(sign << 24 | (1 ^ j1 ^ sign) << 23 | (1 ^ j2 ^ sign) << 22 | field(first, 0, 10) << 12 | low, 25);
    let call = |distance| Meaning::Branch {
        operand: Relative { role: Role::Call, distance, field: FIELD },
        conditional: false,
        number: 0,
    };
    match (second & 0x5000, field(first, 6, 4)) {
        (0, condition @ ..ALWAYS) => {
            let distance = signed(sign << 20 | j2 << 19 | j1 << 18 | field(first, 0, 6) << 12 | low, 21);
            jump(distance, 0x2fff_043f, true, condition)
        }
        (0x1000, _) => jump(far, FIELD, false, ALWAYS),
        (0x4000, _) if second & 1 == 0 => call(to_aligned_pc + far),
        (0x5000, _) => call(4 + far),
        _ => Meaning::Other,
    }
}

/// The condition that an `it` puts on the instruction at `offset`.
pub(super) fn condition(code: &[u8], offset: usize) -> Option<u8> {
    let is_it = |half: u16| half >> 8 == 0xbf && half & 15 != 0;
    // A halfword starts an instruction if an even number of those right before it could start a wide one.
    let starts_instruction = |at: usize| {
        let before = code[..at].rchunks_exact(2).take(64);
        before.take_while(|half| is_wide(u16::from_le_bytes([half[0], half[1]]))).count() % 2 == 0
    };
    let candidates = (2..=BLOCK_REACH.min(offset)).step_by(2).map(|back| offset - back);
    let it = candidates.filter(|&at| halfword_at(code, at).is_some_and(is_it)).find(|&at| starts_instruction(at))?;
    let (mut at, mut state) = (it + 2, code[it]);
    while at < offset && state & 15 != 0 {
        at += if is_wide(halfword_at(code, at)?) { 4 } else { 2 };
        state = state & 0xe0 | state << 1 & 0x1f;
    }
    (at == offset && state & 15 != 0).then_some(state >> 4)
}
