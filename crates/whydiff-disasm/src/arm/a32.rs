//! The A32 encodings that bear on addresses.

use super::{Meaning, PC, STACK_POINTER};
use crate::Role;
use crate::flow::{Action, Slot};
use crate::machine::{Relative, field, signed};

const ALWAYS: u32 = 14;

/// The distances count from the instruction's own address.
pub(super) fn meaning(word: u32) -> Meaning {
    let (condition, first, base, last) = (word >> 28, field(word, 12, 4), field(word, 16, 4), field(word, 0, 4));
    let directed = |distance: u32| 8 + if field(word, 23, 1) == 1 { i64::from(distance) } else { -i64::from(distance) };
    let literal = |distance, field, size, register| Meaning::Literal {
        operand: Relative { role: Role::Address, distance: directed(distance), field },
        size,
        register,
    };
    let slot = Slot::Stack(field(word, 0, 12) as i32);
    let exit = |action| if condition == ALWAYS { Meaning::Effect(action) } else { Meaning::Other };
    match word & 0x0fff_ffff {
        rest if rest >> 25 == 0b101 => {
            let distance = 8 + signed(word << 2 & 0x03ff_ffff, 26);
            let link = field(word, 24, 1);
            let operand = match condition {
                15 => Relative { role: Role::Call, distance: distance + i64::from(link) * 2, field: 0x01ff_ffff },
                _ => Relative { role: if link == 1 { Role::Call } else { Role::Jump }, distance, field: 0x00ff_ffff },
            };
            Meaning::Branch { operand, conditional: condition < ALWAYS, number: word & !operand.field }
        }
        _ if condition == 15 => Meaning::Other,
        rest if rest & 0x0f7f_0000 == 0x051f_0000 => literal(field(word, 0, 12), 0xfff, 4, Some(first)),
        rest if rest & 0x0f3f_0e00 == 0x0d1f_0a00 => literal(field(word, 0, 8) * 4, 0xff, 4 << field(word, 8, 1), None),
        rest if rest & 0x0f7f_00f0 == 0x014f_00d0 => literal(field(word, 8, 4) << 4 | last, 0xf0f, 8, None),
        rest if rest & 0x0ff0_0ff0 == 0x0080_0000 && (base == PC || last == PC) => {
            Meaning::AddPc { register: if base == PC { last } else { base }, result: first }
        }
        rest if rest & 0x0faf_0ff0 == 0x078f_0000 => Meaning::AddPc { register: last, result: first },
        rest if rest & 0x0ff0_0ff0 == 0x0790_0000 => {
            Meaning::Indexed { registers: 1 << base | 1 << last, result: first }
        }
        rest if rest & 0x0fb0_0000 == 0x0300_0000 => {
            let (value, is_top) = (base << 12 | field(word, 0, 12), field(word, 22, 1) == 1);
            Meaning::Half { register: first, value, field: 0x000f_0fff, is_top }
        }
        rest if rest & 0x0fff_0ff0 == 0x01a0_0000 && first != PC => {
            Meaning::Effect(Action::Copy { to: first as u8, from: last as u8 })
        }
        rest if rest >> 16 == 0x0580 | STACK_POINTER => Meaning::Effect(Action::Spill { from: first as u8, slot }),
        rest if rest >> 16 == 0x0590 | STACK_POINTER => Meaning::Effect(Action::Reload { to: first as u8, slot }),
        0x012f_ff1e | 0x049d_f004 => exit(Action::Stop),
        rest if rest & 0x0e10_8000 == 0x0810_8000 => exit(Action::Stop),
        rest if rest >> 4 == 0x0012_fff1 => exit(Action::Dispatch),
        rest if rest >> 4 == 0x0012_fff3 => Meaning::Effect(Action::Call),
        _ => Meaning::Other,
    }
}

/// The GOT slot of the PLT entry that these words at `address` are, with the partial sums before it and the field
/// of each word.
pub(super) fn plt_entry(words: [u32; 3], address: u64) -> Option<[(Role, u64, u32); 3]> {
    let [high, middle, low] = words;
    (high >> 8 == 0x00e2_8fc6 && middle >> 8 == 0x00e2_8cca && low >> 12 == 0x000e_5bcf).then(|| {
        let first = (address as u32).wrapping_add(8 + ((high & 0xff) << 20));
        let second = first.wrapping_add((middle & 0xff) << 12);
        let slot = second.wrapping_add(low & 0xfff);
        [
            (Role::HighPart, first.into(), 0xff),
            (Role::HighPart, second.into(), 0xff),
            (Role::Address, slot.into(), 0xfff),
        ]
    })
}
