//! AArch64: references by bit masks, text by Capstone.

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, arm64::ArchMode};

use crate::flow::{Action, Convention, Flow, High, Low, Slot};
use crate::machine::{Machine, Relative, Scan, Shape, field, little_endian, signed, split_tail, words};
use crate::text::{push_data, push_decoded, replace_last_number, replace_target};
use crate::{Form, Instruction, Role};

const NOP: u32 = 0xd503_201f;
const LOW_FIELD: u32 = 0xfff << 10;
/// The bit that tells `adrp` from `adr`.
const BY_PAGES: u32 = 1 << 31;
const PAGE: u64 = 0x1000;
const FRAME_POINTER: u32 = 29;
const STACK_POINTER: u32 = 31;
const CONVENTION: Convention = Convention { results: 0b11 | 1 << 30, preserved: 0x7ff << 19 };

thread_local! {
    static CAPSTONE: Option<Capstone> = Capstone::new().arm64().mode(ArchMode::Arm).build().ok();
}

#[derive(Default)]
pub(crate) struct Aarch64 {
    flow: Flow,
}

fn is_adrp(word: u32) -> bool {
    word & 0x9f00_0000 == 0x9000_0000
}

/// Cortex-A53 erratum 843419: where an `adrp` falls at the end of a page, GNU ld makes it an `adr` of the same value.
fn stands_for_adrp(word: u32, address: u64, target: u64) -> bool {
    word & 0x9f00_0000 == 0x1000_0000 && address % PAGE >= PAGE - 8 && target.is_multiple_of(PAGE)
}

fn relative(word: u32) -> Option<Relative> {
    let in_words = |role, low, count| {
        let distance = signed(field(word, low, count), count) * 4;
        Some(Relative { role, distance, field: ((1 << count) - 1) << low })
    };
    match word >> 24 {
        0x14..=0x17 => in_words(Role::Jump, 0, 26),
        0x94..=0x97 => in_words(Role::Call, 0, 26),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => in_words(Role::Jump, 5, 19),
        0x36 | 0x37 | 0xb6 | 0xb7 => in_words(Role::Jump, 5, 14),
        0x18 | 0x58 | 0x98 | 0xd8 | 0x1c | 0x5c | 0x9c => in_words(Role::Address, 5, 19),
        top if top & 0x1f == 0x10 => {
            let count = signed(field(word, 5, 19) << 2 | field(word, 29, 2), 21);
            let (role, unit) = if is_adrp(word) { (Role::HighPart, PAGE as i64) } else { (Role::Address, 1) };
            Some(Relative { role, distance: count * unit, field: 0x60ff_ffe0 })
        }
        _ => None,
    }
}

fn target(relative: Relative, address: u64) -> u64 {
    relative.target(if relative.role == Role::HighPart { address & !(PAGE - 1) } else { address })
}

/// What an `add`, a load or a store adds to its base, if it has the form that takes the low 12 bits of an address.
fn low_addend(word: u32) -> Option<u32> {
    let scale = match word {
        _ if word & 0xffc0_0000 == 0x9100_0000 => 0,
        _ if word & 0xff80_0000 == 0x3d80_0000 => 4,
        _ if word & 0x3b00_0000 == 0x3900_0000 => word >> 30,
        _ => return None,
    };
    Some(field(word, 10, 12) << scale)
}

fn slot(base: u32, offset: i64) -> Option<Slot> {
    match base {
        STACK_POINTER => Some(Slot::Stack(offset as i32)),
        FRAME_POINTER => Some(Slot::Frame(offset as i32)),
        _ => None,
    }
}

impl Aarch64 {
    /// Describes an instruction that has no operand relative to its address.
    fn describe(&mut self, offset: u32, word: u32) {
        let (first, base) = (field(word, 0, 5), field(word, 5, 5));
        if let Some(addend) = low_addend(word).filter(|_| base != STACK_POINTER) {
            self.flow
                .low(1 << base, Low { offset, role: Role::Address, addend: addend.into(), field: LOW_FIELD.into() });
        }
        match field(word, 25, 4) {
            0b0101 if word & 0xffe0_ffe0 == 0xaa00_03e0 => {
                self.flow.push(offset, Action::Copy { to: first as u8, from: field(word, 16, 5) as u8 });
            }
            // A conditional compare has flags where others have their destination.
            0b1101 if word & 0x1fe0_0000 == 0x1a40_0000 => {}
            0b1000 | 0b1001 | 0b0101 | 0b1101 => self.flow.write(offset, first),
            0b1011 if word >> 25 == 0b110_1011 => {
                let action = match field(word, 21, 3) {
                    0 => Action::Dispatch,
                    1 => Action::Call,
                    _ => Action::Stop,
                };
                self.flow.push(offset, action);
            }
            0b1010 if word & 0xffe0_0000 == 0xd420_0000 => self.flow.push(offset, Action::Stop),
            0b1010 if word & 0xffe0_0000 == 0xd400_0000 => self.flow.write(offset, 0),
            0b1010 if word & 0xffe0_0000 == 0xd520_0000 => self.flow.write(offset, first),
            0b0100 | 0b1100 | 0b0110 | 0b1110 => self.describe_access(offset, word),
            0b0111 | 0b1111 if writes_general_register(word) => self.flow.write(offset, first),
            _ => {}
        }
    }

    fn describe_access(&mut self, offset: u32, word: u32) {
        let (first, base, second) = (field(word, 0, 5), field(word, 5, 5), field(word, 10, 5));
        let is_general = field(word, 26, 1) == 0;
        let writes_back = match field(word, 28, 2) {
            0b11 => {
                let is_atomic = word & 0x0120_0c00 == 0x0020_0000;
                let place = match word & 0xffa0_0c00 {
                    0xf800_0000 => slot(base, signed(field(word, 12, 9), 9)),
                    _ if word & 0xff80_0000 == 0xf900_0000 => slot(base, i64::from(field(word, 10, 12)) * 8),
                    _ => None,
                };
                let is_prefetch = word & 0xc0c0_0000 == 0xc080_0000;
                if is_general && (is_atomic || !is_prefetch) {
                    self.transfer(offset, first, is_atomic || field(word, 22, 2) != 0, place);
                }
                word & 0x0120_0400 == 0x0000_0400
            }
            0b10 => {
                let is_plain = word & 0xff80_0000 == 0xa900_0000;
                let distance = signed(field(word, 15, 7), 7) * 8;
                for (register, distance) in
                    [(first, distance), (second, distance + 8)].into_iter().filter(|_| is_general)
                {
                    self.transfer(offset, register, field(word, 22, 1) == 1, slot(base, distance).filter(|_| is_plain));
                }
                field(word, 23, 1) == 1
            }
            _ if is_general => {
                // Exclusive and ordered accesses write a status or the old value to a further register.
                let loaded = if field(word, 22, 1) == 1 { 1 << first | 1 << second } else { 0 };
                self.flow.push(offset, Action::Write(loaded | 1 << field(word, 16, 5)));
                false
            }
            _ => field(word, 23, 1) == 1,
        };
        if writes_back {
            self.flow.write(offset, base);
        }
    }

    fn transfer(&mut self, offset: u32, register: u32, is_load: bool, slot: Option<Slot>) {
        match (is_load, slot) {
            (true, Some(slot)) => self.flow.push(offset, Action::Reload { to: register as u8, slot }),
            (false, Some(slot)) => self.flow.push(offset, Action::Spill { from: register as u8, slot }),
            (true, None) => self.flow.write(offset, register),
            (false, None) => {}
        }
    }
}

/// Among floating-point and vector instructions: conversions to integers, `fmov`, `smov` and `umov`.
fn writes_general_register(word: u32) -> bool {
    let is_conversion = word & 0x5f20_fc00 == 0x1e20_0000 && !matches!(field(word, 16, 3), 2 | 3 | 7);
    is_conversion || word & 0x5f3e_0000 == 0x1e18_0000 || word & 0xbfe0_ec00 == 0x0e00_2c00
}

impl Machine for Aarch64 {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        self.flow.clear();
        let has_pairs = words(scan.code).any(|(_, word)| is_adrp(word | BY_PAGES));
        for (offset, word) in words(scan.code) {
            let Some(relative) = relative(word) else {
                if has_pairs {
                    self.describe(offset, word);
                }
                continue;
            };
            let (target, register) = (target(relative, scan.address_of(offset)), field(word, 0, 5));
            match if stands_for_adrp(word, scan.address_of(offset), target) { Role::HighPart } else { relative.role } {
                Role::HighPart => {
                    let (register, field) = (register as u8, relative.field | BY_PAGES);
                    self.flow.high(High { offset, register, value: target, field, absolute: false });
                    continue;
                }
                Role::Call => self.flow.push(offset, Action::Call),
                Role::Jump => self.flow.jump(offset, scan.offset_of(target), word >> 26 != 0b101),
                _ if field(word, 26, 1) == 0 => self.flow.write(offset, register),
                _ => {}
            }
            scan.refer(offset, relative.role, target, relative.field.into());
        }
        self.flow.refer(CONVENTION, u64::MAX, scan);
    }

    fn split(&mut self, code: &[u8], _: u64, instructions: &mut Vec<Instruction>) {
        instructions.extend(words(code).map(|(offset, word)| {
            let form = match relative(word) {
                Some(Relative { role: Role::Jump, field, .. }) => Form::Branch(word & !field),
                _ if word == NOP => Form::Padding,
                _ => Form::Plain,
            };
            Instruction { offset, length: 4, form }
        }));
        split_tail(code, code.len() & !3, instructions);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let word = little_endian(code, instruction) as u32;
        let here = address.wrapping_add(instruction.offset.into());
        match relative(word) {
            Some(relative) => Shape::relative((word & !relative.field).into(), target(relative, here)),
            None => Shape::fixed(word.into()),
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        let (word, start) = (key as u32, out.len());
        if !CAPSTONE.with(|capstone| push_decoded(capstone.as_ref(), &word.to_le_bytes(), out)) {
            push_data(".inst", word.into(), 4, out);
        } else if relative(word).is_some() {
            replace_target(start, out);
        }
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let start = out.len();
        if low_addend(key as u32).is_none() {
            return self.text(key, out);
        }
        // An offset of zero would not be printed.
        self.text(key | u128::from(LOW_FIELD), out);
        replace_last_number(start, &format!(":lo12:{name}"), out);
    }
}
