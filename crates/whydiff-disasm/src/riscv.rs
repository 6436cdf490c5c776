//! RISC-V: references by bit masks, text by disc-v.

use std::fmt::Write;

use disc_v::Isa;

use crate::flow::{Action, Convention, Flow, High, Low, Slot};
use crate::machine::{Machine, Relative, Scan, Shape, field, halfword_at, little_endian, signed, split_tail, word_at};
use crate::text::{push_mnemonic, replace_last_number, replace_target};
use crate::{Form, Image, Instruction, Role};

const LOAD: u32 = 0x03;
const LOAD_FLOAT: u32 = 0x07;
const IMMEDIATE: u32 = 0x13;
const AUIPC: u32 = 0x17;
const STORE: u32 = 0x23;
const STORE_FLOAT: u32 = 0x27;
const LUI: u32 = 0x37;
const FLOAT: u32 = 0x53;
const VECTOR: u32 = 0x57;
const BRANCH: u32 = 0x63;
const JALR: u32 = 0x67;
const JAL: u32 = 0x6f;

const UPPER_FIELD: u32 = 0xffff_f000;
const COMPRESSED_UPPER_FIELD: u32 = 0x107c;
const RETURN_ADDRESS: u32 = 1;
const STACK_POINTER: u32 = 2;
const GLOBAL_POINTER: u32 = 3;
const FRAME_POINTER: u32 = 8;
const CONVENTION: Convention = Convention { results: 1 << 1 | 0b11 << 10, preserved: 0b11 << 8 | 0x3ff << 18 };

pub(crate) struct Riscv {
    isa: Isa,
    image: Image,
    flow: Flow,
}

fn is_compressed(word: u32) -> bool {
    word & 3 != 3
}

/// The whole instructions of `code`, each with its offset. Longer encodings than 32 bits have no ratified use.
fn instructions(code: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let offset = next;
        let first = halfword_at(code, offset)?.into();
        let word = if is_compressed(first) { first } else { word_at(code, offset)? };
        next += if is_compressed(word) { 2 } else { 4 };
        Some((offset as u32, word))
    })
}

/// Gathers an immediate from pieces of `word`: the lowest bit of each, its width, and where it goes.
fn gather<const N: usize>(word: u32, pieces: [(u32, u32, u32); N]) -> u32 {
    pieces.into_iter().fold(0, |value, (low, count, to)| value | field(word, low, count) << to)
}

/// The offset and its field, of an instruction that can take the low 12 bits of an address.
fn low_part(word: u32) -> Option<(i64, u32)> {
    match (word & 0x7f, field(word, 12, 3)) {
        (LOAD, _) | (LOAD_FLOAT, 1..=4) | (IMMEDIATE | JALR, 0) => Some((signed(word >> 20, 12), 0xfff0_0000)),
        (STORE, _) | (STORE_FLOAT, 1..=4) => Some((signed(gather(word, [(7, 5, 0), (25, 7, 5)]), 12), 0xfe00_0f80)),
        _ => None,
    }
}

fn is_compressed_lui(word: u32) -> bool {
    word & 0xe003 == 0x6001 && field(word, 7, 5) != STACK_POINTER
}

/// What a jump through `base` that links `link` means for control flow.
fn indirect(link: u32, base: u32) -> Action {
    match (link, base) {
        (0, RETURN_ADDRESS) => Action::Stop,
        (0, _) => Action::Dispatch,
        _ => Action::Call,
    }
}

impl Riscv {
    pub fn new(isa: Isa, image: Image) -> Self {
        Self { isa, image, flow: Flow::default() }
    }

    fn address_mask(&self) -> u64 {
        if self.isa == Isa::Rv32 { u32::MAX.into() } else { u64::MAX }
    }

    /// A direct jump or call, and its 32-bit encoding without the distance.
    fn relative(&self, word: u32) -> Option<(Relative, u32)> {
        let (role, distance, field, canonical) = if is_compressed(word) {
            match (word & 3, word >> 13) {
                (1, kind @ (1 | 5)) if kind == 5 || self.isa == Isa::Rv32 => {
                    let pieces =
                        [(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)];
                    let (role, link) = if kind == 5 { (Role::Jump, 0) } else { (Role::Call, RETURN_ADDRESS) };
                    (role, signed(gather(word, pieces), 12), 0x1ffc, JAL | link << 7)
                }
                (1, kind @ (6 | 7)) => {
                    let distance = signed(gather(word, [(3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)]), 9);
                    (Role::Jump, distance, 0x1c7c, BRANCH | (kind - 6) << 12 | (8 + field(word, 7, 3)) << 15)
                }
                _ => return None,
            }
        } else if word & 0x7f == JAL {
            let distance = signed(gather(word, [(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)]), 21);
            (if field(word, 7, 5) == 0 { Role::Jump } else { Role::Call }, distance, UPPER_FIELD, word & !UPPER_FIELD)
        } else if word & 0x7f == BRANCH && field(word, 13, 2) != 1 {
            let distance = signed(gather(word, [(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)]), 13);
            (Role::Jump, distance, 0xfe00_0f80, word & !0xfe00_0f80)
        } else {
            return None;
        };
        Some((Relative { role, distance, field }, canonical))
    }

    /// The slot that a load or a store of a whole register addresses.
    fn slot(&self, word: u32) -> Option<Slot> {
        let (offset, _) = low_part(word).filter(|_| field(word, 12, 3) == if self.isa == Isa::Rv32 { 2 } else { 3 })?;
        match field(word, 15, 5) {
            STACK_POINTER => Some(Slot::Stack(offset as i32)),
            FRAME_POINTER => Some(Slot::Frame(offset as i32)),
            _ => None,
        }
    }

    fn load_upper(&mut self, offset: u32, register: u32, value: i64, field: u32) {
        let value = value as u64 & self.address_mask();
        // The low part reaches 2 KiB either way.
        if [value.wrapping_sub(0x800), value.wrapping_add(0x7ff)].iter().any(|&end| self.image.may_be_absolute(end)) {
            self.flow.high(High { offset, register: register as u8, value, field, absolute: true });
        } else {
            self.flow.write(offset, register);
        }
    }

    fn describe(&mut self, scan: &mut Scan<'_>, offset: u32, word: u32) {
        let (opcode, result, base) = (word & 0x7f, field(word, 7, 5), field(word, 15, 5));
        if let Some((addend, field)) = low_part(word) {
            let role = match (opcode, result) {
                (JALR, 0) => Role::Jump,
                (JALR, _) => Role::Call,
                _ => Role::Address,
            };
            let sets_global_pointer = opcode == IMMEDIATE && result == GLOBAL_POINTER;
            match self.image.global_pointer {
                Some(pointer) if base == GLOBAL_POINTER && !sets_global_pointer => {
                    scan.refer(offset, role, pointer.wrapping_add_signed(addend) & self.address_mask(), field.into());
                }
                _ if base == 0 || base == STACK_POINTER => {}
                _ => self.flow.low(1 << base, Low { offset, role, addend, field: field.into() }),
            }
        }
        let upper = signed(word & UPPER_FIELD, 32);
        let action = match (opcode, field(word, 12, 3)) {
            (AUIPC, _) => {
                let value = scan.address_of(offset).wrapping_add_signed(upper) & self.address_mask();
                let register = result as u8;
                return self.flow.high(High { offset, register, value, field: UPPER_FIELD, absolute: false });
            }
            (LUI, _) => return self.load_upper(offset, result, upper, UPPER_FIELD),
            (JALR, _) => indirect(result, base),
            (LOAD, _) if let Some(slot) = self.slot(word) => Action::Reload { to: result as u8, slot },
            (STORE, _) if let Some(slot) = self.slot(word) => Action::Spill { from: field(word, 20, 5) as u8, slot },
            // Comparisons, conversions and moves to an integer; `vsetvl`, and the moves from a vector.
            (FLOAT, _) if matches!(word >> 27, 0x14 | 0x18 | 0x1c) => Action::Write(1 << result),
            (VECTOR, kind) if kind == 7 || (kind == 2 && word >> 26 == 0x10) => Action::Write(1 << result),
            (STORE | STORE_FLOAT | LOAD_FLOAT | 0x43..=VECTOR | BRANCH, _) => return,
            _ if result == 0 => return,
            _ => Action::Write(1 << result),
        };
        self.flow.push(offset, action);
    }

    fn describe_compressed(&mut self, offset: u32, word: u32) {
        let (full, source, is_64) = (field(word, 7, 5), field(word, 2, 5), self.isa != Isa::Rv32);
        let stack = |offset: u32| Slot::Stack(offset as i32);
        let (to, from) = (full as u8, source as u8);
        let action = match (word & 3, word >> 13) {
            _ if word == 1 => return,
            _ if is_compressed_lui(word) => {
                let value = signed(gather(word, [(2, 5, 12), (12, 1, 17)]), 18);
                return self.load_upper(offset, full, value, COMPRESSED_UPPER_FIELD);
            }
            (0, kind) if kind == 0 || kind == 2 || (kind == 3 && is_64) || word >> 11 == 0b10000 => {
                Action::Write(1 << (8 + field(word, 2, 3)))
            }
            (1, 4) => Action::Write(1 << (8 + field(word, 7, 3))),
            (2, 2) if !is_64 => Action::Reload { to, slot: stack(gather(word, [(4, 3, 2), (12, 1, 5), (2, 2, 6)])) },
            (2, 3) if is_64 => Action::Reload { to, slot: stack(gather(word, [(5, 2, 3), (12, 1, 5), (2, 3, 6)])) },
            (2, 6) if !is_64 => Action::Spill { from, slot: stack(gather(word, [(9, 4, 2), (7, 2, 6)])) },
            (2, 7) if is_64 => Action::Spill { from, slot: stack(gather(word, [(10, 3, 3), (7, 3, 6)])) },
            (2, 4) if source == 0 => indirect(field(word, 12, 1), full),
            (2, 4) if field(word, 12, 1) == 0 => Action::Copy { to, from },
            (1, 0..=3) | (2, 0 | 2 | 4) => Action::Write(1 << full),
            _ => return,
        };
        self.flow.push(offset, action);
    }
}

impl Machine for Riscv {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        self.flow.clear();
        for (offset, word) in instructions(scan.code) {
            if let Some((relative, canonical)) = self.relative(word) {
                let target = relative.target(scan.address_of(offset)) & self.address_mask();
                scan.refer(offset, relative.role, target, relative.field.into());
                match relative.role {
                    Role::Call => self.flow.push(offset, Action::Call),
                    _ => self.flow.jump(offset, scan.offset_of(target), canonical != JAL),
                }
            } else if is_compressed(word) {
                self.describe_compressed(offset, word);
            } else {
                self.describe(scan, offset, word);
            }
        }
        self.flow.refer(CONVENTION, self.address_mask(), scan);
    }

    fn split(&mut self, code: &[u8], _: u64, tiles: &mut Vec<Instruction>) {
        let mut end = 0;
        for (offset, word) in instructions(code) {
            let form = match self.relative(word) {
                Some((_, canonical)) => Form::Branch(canonical),
                _ if word == 1 || word == IMMEDIATE => Form::Padding,
                _ => Form::Plain,
            };
            let instruction = Instruction { offset, length: if is_compressed(word) { 2 } else { 4 }, form };
            end = instruction.range().end;
            tiles.push(instruction);
        }
        split_tail(code, end, tiles);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let word = little_endian(code, instruction) as u32;
        match self.relative(word) {
            Some((relative, _)) => {
                let target = relative.target(address.wrapping_add(instruction.offset.into())) & self.address_mask();
                Shape::relative((word & !relative.field).into(), target)
            }
            None => Shape::fixed(word.into()),
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        let start = out.len();
        let decoded = disc_v::decode(self.isa, 0, key as u64);
        push_mnemonic(decoded.mnemonic(), out);
        let _ = write!(out, "{}", decoded.operands());
        out.truncate(start + out[start..].trim_end().len());
        if self.relative(key as u32).is_some() {
            replace_target(start, out);
        }
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let (word, start) = (key as u32, out.len());
        let (operator, field) = match low_part(word) {
            Some((_, field)) => ("%lo", field),
            None if word & 0x7f == AUIPC => ("%pcrel_hi", UPPER_FIELD),
            None if word & 0x7f == LUI => ("%hi", UPPER_FIELD),
            None if is_compressed_lui(word) => ("%hi", COMPRESSED_UPPER_FIELD),
            None => return self.text(key, out),
        };
        // An offset of zero would be printed as an alias.
        self.text((word | field).into(), out);
        replace_last_number(start, &format!("{operator}({name})"), out);
    }
}
