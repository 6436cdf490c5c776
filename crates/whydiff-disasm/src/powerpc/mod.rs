//! 64-bit PowerPC: references by bit masks.

mod text;

use capstone::Endian;

use crate::flow::{Action, Convention, Flow, High, Low, Slot};
use crate::machine::{Machine, Relative, Scan, Shape, field, signed, split_tail, word_at};
use crate::text::replace_last_number;
use crate::{Form, Image, Instruction, Role};

const PREFIX: u32 = 1;
const ADDI: u32 = 14;
const ADDIS: u32 = 15;
const NOP: u32 = 0x6000_0000;
const GROUP_ENDING_NOP: u32 = 0x6042_0000;
const STACK_POINTER: u32 = 1;
const TOC_POINTER: u32 = 2;
/// Holds a function's own address at its global entry point.
const ENTRY_ADDRESS: u32 = 12;
const CONVENTION: Convention = Convention { results: 0b11 << 3 | 1 << 12, preserved: !0 << 14 };

pub(crate) struct PowerPc {
    endian: Endian,
    image: Image,
    flow: Flow,
}

/// A word, and the one after it if it is a prefix.
type Words = (u32, Option<u32>);

fn branch(word: u32) -> Option<Relative> {
    let (field, width) = match (word >> 26, word & 2) {
        (18, 0) => (0x03ff_fffc, 26),
        (16, 0) => (0xfffc, 16),
        _ => return None,
    };
    let role = if word & 1 == 1 { Role::Call } else { Role::Jump };
    Some(Relative { role, distance: signed(word & field, width), field })
}

const PREFIX_FIELD: u32 = 0x3_ffff;

/// The distance of a prefixed load, store or addition that is relative to its own address.
fn prefixed_distance(prefix: u32, suffix: u32) -> Option<i64> {
    (prefix & 0xfdfc_0000 == 0x0410_0000)
        .then(|| signed(u64::from(prefix & PREFIX_FIELD) << 16 | u64::from(suffix & 0xffff), 34))
}

/// The displacement field of an instruction that can take the low half of an address.
fn low_field(word: u32) -> Option<u32> {
    match word >> 26 {
        ADDI | 32..=55 => Some(0xffff),
        61 if word & 3 == 1 => Some(0xfff0),
        57 | 58 | 61 | 62 => Some(0xfffc),
        _ => None,
    }
}

/// What an instruction other than a direct branch or `addis` does to the general registers and to control flow.
fn action(word: u32) -> Option<Action> {
    let (first, second) = (field(word, 21, 5), field(word, 16, 5));
    let slot = Slot::Stack(signed(word & 0xfffc, 16) as i32);
    let is_unconditional = first & 0x14 == 0x14;
    let written = match (word >> 26, field(word, 1, 10)) {
        (58, _) if second == STACK_POINTER && word & 3 == 0 => return Some(Action::Reload { to: first as u8, slot }),
        (62, _) if second == STACK_POINTER && word & 3 == 0 => return Some(Action::Spill { from: first as u8, slot }),
        (31, 444) if first == field(word, 11, 5) => return Some(Action::Copy { to: second as u8, from: first as u8 }),
        (19, 16 | 528) if word & 1 == 1 => return Some(Action::Call),
        (19, 16) if is_unconditional => return Some(Action::Stop),
        (19, 528) if is_unconditional => return Some(Action::Dispatch),
        (17, _) => 1 << 3,
        (33 | 35 | 41 | 43, _) | (31, 53 | 55 | 119 | 311 | 373 | 375) => 1 << first | 1 << second,
        (58, _) if word & 3 == 1 => 1 << first | 1 << second,
        (7 | 8 | 12..=ADDIS | 32 | 34 | 40 | 42 | 58, _) => 1 << first,
        (62, _) if word & 3 == 1 => 1 << second,
        (20 | 21 | 23..=30 | 37 | 39 | 45 | 49 | 51 | 53 | 55, _) => 1 << second,
        // Logic, shifts, counts and extensions; moves from vector registers; stores with update.
        (31, 24 | 26..=28 | 58 | 60 | 122 | 124 | 252 | 284 | 316 | 378 | 412 | 444 | 476 | 506 | 508 | 536)
        | (31, 538 | 539 | 570 | 792 | 794 | 824 | 826 | 827 | 890 | 891 | 922 | 954 | 986)
        | (31, 51 | 115 | 307 | 181 | 183 | 247 | 439) => 1 << second,
        // Indexed loads and moves from special registers; then arithmetic and `isel`.
        (31, 19..=21 | 23 | 52 | 84 | 87 | 116 | 279 | 339 | 341 | 343 | 532 | 534 | 790) => 1 << first,
        (31, extended) if matches!(extended & 31, 8..=11 | 15) => 1 << first,
        _ => return None,
    };
    Some(Action::Write(written))
}

impl PowerPc {
    pub fn new(endian: Endian, image: Image) -> Self {
        Self { endian, image, flow: Flow::default() }
    }

    /// Converts between a word's value and its bytes read as a little-endian number.
    fn order(&self, word: u32) -> u32 {
        if self.endian == Endian::Big { word.swap_bytes() } else { word }
    }

    fn words_at(&self, code: &[u8], offset: u32) -> Option<Words> {
        let word = |offset| word_at(code, offset).map(|word| self.order(word));
        let first = word(offset as usize)?;
        Some((first, word(offset as usize + 4).filter(|_| first >> 26 == PREFIX)))
    }

    fn describe(&mut self, scan: &mut Scan<'_>, offset: u32, word: u32) {
        let (result, base) = (field(word, 21, 5), field(word, 16, 5));
        if let Some(field) = low_field(word).filter(|_| base > STACK_POINTER) {
            let (addend, field) = (signed(word & field, 16), self.order(field).into());
            match self.image.global_pointer {
                Some(toc) if base == TOC_POINTER && !(word >> 26 == ADDI && result == TOC_POINTER) => {
                    scan.refer(offset, Role::Address, toc.wrapping_add_signed(addend), field);
                }
                _ => self.flow.low(1 << base, Low { offset, role: Role::Address, addend, field }),
            }
        } else if word >> 26 == ADDIS {
            let upper = signed(word << 16, 32);
            let origin = match base {
                TOC_POINTER => self.image.global_pointer,
                ENTRY_ADDRESS if result == TOC_POINTER => Some(scan.address_of(offset)),
                0 => [-0x8000, 0x7fff].iter().any(|low| self.image.may_be_absolute((upper + low) as u64)).then_some(0),
                _ => None,
            };
            if let Some(origin) = origin {
                let (value, field) = (origin.wrapping_add_signed(upper), self.order(0xffff));
                return self.flow.high(High { offset, register: result as u8, value, field, absolute: base == 0 });
            }
        }
        if let Some(action) = action(word) {
            self.flow.push(offset, action);
        }
    }
}

impl Machine for PowerPc {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        self.flow.clear();
        let mut offset = 0;
        while let Some((word, suffix)) = self.words_at(scan.code, offset) {
            let here = scan.address_of(offset);
            if let Some(suffix) = suffix {
                if let Some(distance) = prefixed_distance(word, suffix) {
                    let field = u128::from(self.order(PREFIX_FIELD)) | u128::from(self.order(0xffff)) << 32;
                    scan.refer(offset, Role::Address, here.wrapping_add_signed(distance), field);
                }
                offset += 4;
            } else if let Some(branch) = branch(word) {
                scan.refer(offset, branch.role, branch.target(here), self.order(branch.field).into());
                match branch.role {
                    Role::Call => self.flow.push(offset, Action::Call),
                    _ => self.flow.jump(offset, scan.offset_of(branch.target(here)), word >> 26 == 16),
                }
            } else if word != NOP && word != GROUP_ENDING_NOP {
                self.describe(scan, offset, word);
            }
            offset += 4;
        }
        self.flow.refer(CONVENTION, u64::MAX, scan);
    }

    fn split(&mut self, code: &[u8], _: u64, instructions: &mut Vec<Instruction>) {
        let mut offset = 0;
        while let Some((word, suffix)) = self.words_at(code, offset) {
            let form = match branch(word) {
                Some(Relative { role: Role::Jump, field, .. }) => Form::Branch(word & !field),
                _ if word == NOP || word == GROUP_ENDING_NOP => Form::Padding,
                _ => Form::Plain,
            };
            let length = if suffix.is_some() { 8 } else { 4 };
            instructions.push(Instruction { offset, length, form });
            offset += u32::from(length);
        }
        split_tail(code, offset as usize, instructions);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let here = address.wrapping_add(instruction.offset.into());
        let key = |word: u32, suffix: u32| u128::from(word) | u128::from(suffix) << 32;
        match self.words_at(code, instruction.offset).unwrap_or_default() {
            (word, Some(suffix)) => match prefixed_distance(word, suffix) {
                Some(distance) => {
                    Shape::relative(key(word & !PREFIX_FIELD, suffix & !0xffff), here.wrapping_add_signed(distance))
                }
                None => Shape::fixed(key(word, suffix)),
            },
            (word, None) => match branch(word) {
                Some(branch) => Shape::relative(key(word & !branch.field, 0), branch.target(here)),
                None => Shape::fixed(key(word, 0)),
            },
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        text::write(key as u32, (key >> 32) as u32, out);
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let (word, start) = (key as u32, out.len());
        self.text(key, out);
        let modifier = match (word >> 26, field(word, 16, 5)) {
            (ADDIS, TOC_POINTER) => "@toc@ha",
            (ADDIS, _) => "@ha",
            _ if low_field(word).is_none() => return,
            (ADDI, TOC_POINTER) if field(word, 21, 5) == TOC_POINTER => "@l",
            (_, TOC_POINTER) => "@toc",
            _ => "@l",
        };
        replace_last_number(start, &format!("{name}{modifier}"), out);
    }
}
