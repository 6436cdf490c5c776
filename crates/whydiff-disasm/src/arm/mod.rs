//! 32-bit Arm, in either state: references by bit masks, text by Capstone.
//!
//! Functions hold data: literal pools, and the tables of `switch` statements. Those that follow the instruction that
//! reads them are found without mapping symbols. A literal that makes an address is a reference, at its own offset.

mod a32;
mod pairs;
mod thumb;

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm::ArchExtraMode, arm::ArchMode};

use self::pairs::Pairs;
use crate::flow::{Action, Registers};
use crate::machine::{Machine, Relative, Scan, Shape, halfword_at, little_endian, split_tail, word_at, words};
use crate::text::{push_data, push_decoded, replace_last_number, replace_target};
use crate::{Arch, Form, Image, Instruction, Role};

const STACK_POINTER: u32 = 13;
const PC: u32 = 15;
const ADDRESS_MASK: u64 = u32::MAX as u64;
/// The most bytes from the comparison of a `switch` to its jump.
const SWITCH_REACH: usize = 8;
/// In a key, above the instruction: an `it` instruction that gives it its condition.
const IT_SHIFT: u32 = 32;

fn capstone(mode: ArchMode) -> Option<Capstone> {
    Capstone::new().arm().mode(mode).extra_mode([ArchExtraMode::V8].into_iter()).build().ok()
}

thread_local! {
    static A32: Option<Capstone> = capstone(ArchMode::Arm);
    static THUMB: Option<Capstone> = capstone(ArchMode::Thumb);
}

/// What an instruction has to do with addresses.
#[derive(Clone, Copy)]
enum Meaning {
    /// `number` is its [`Form::Branch`].
    Branch {
        operand: Relative,
        conditional: bool,
        number: u32,
    },
    /// Reads `size` bytes of the function, into a general `register` if there is one.
    Literal {
        operand: Relative,
        size: u32,
        register: Option<u32>,
    },
    /// Adds `register` to the program counter.
    AddPc {
        register: u32,
        result: u32,
    },
    /// Loads from the sum of two registers.
    Indexed {
        registers: Registers,
        result: u32,
    },
    /// `movw` or `movt`.
    Half {
        register: u32,
        value: u32,
        field: u32,
        is_top: bool,
    },
    /// Compares with a small number, as a `switch` does with its last case.
    Compare {
        limit: usize,
    },
    /// Jumps through the table that follows.
    Table {
        entry_size: usize,
    },
    Effect(Action),
    Data,
    Other,
}

pub(crate) struct Arm {
    is_thumb: bool,
    image: Image,
    /// For each halfword of the function.
    is_data: Vec<bool>,
    pairs: Pairs,
}

/// Which state the code of a function is in, for files without symbols that say so. Nearly all A32 instructions
/// are unconditional, which puts `e` in the top of their word; few Thumb instructions are like that. `None` if unclear.
pub fn guess_arm_state(code: &[u8], address: u64) -> Option<Arch> {
    let sample = &code[..code.len().min(1024)];
    let (count, unconditional) = (
        words(sample).filter(|&(_, word)| word != 0).count(),
        words(sample).filter(|(_, word)| word >> 28 == 14).count(),
    );
    if !address.is_multiple_of(4) || (count >= 4 && 5 * unconditional < count) {
        Some(Arch::Thumb)
    } else {
        (unconditional >= 2 && 2 * unconditional >= count).then_some(Arch::Arm)
    }
}

fn meaning(is_thumb: bool, word: u32, address: u64) -> Meaning {
    if is_thumb { thumb::meaning(word, address) } else { a32::meaning(word) }
}

/// The end of a table of forward distances at `start`, which is where its nearest case begins.
fn table_end(code: &[u8], start: usize, entry_size: usize) -> usize {
    let (mut at, mut end) = (start, code.len());
    while at + entry_size <= end {
        let entry = code[at..at + entry_size].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte));
        at += entry_size;
        if start + 2 * entry >= at {
            end = end.min(start + 2 * entry);
        }
    }
    end
}

/// Calls `visit` with each instruction or piece of data and its bits, and returns where the last one ends.
fn sweep(
    is_thumb: bool,
    is_data: &mut Vec<bool>,
    code: &[u8],
    address: u64,
    mut visit: impl FnMut(Instruction, u32, Meaning),
) -> usize {
    is_data.clear();
    is_data.resize(code.len() / 2 + 1, false);
    let (mut offset, mut comparison) = (0, None);
    while let Some(first) = halfword_at(code, offset) {
        let here = address.wrapping_add(offset as u64);
        let is_wide = match (is_thumb, is_data[offset / 2]) {
            (false, _) => true,
            (true, true) => here.is_multiple_of(4) && is_data[offset / 2 + 1],
            (true, false) => thumb::is_wide(first) && !is_data[offset / 2 + 1],
        };
        let Some(word) = (if is_wide { word_at(code, offset) } else { Some(first.into()) }) else { break };
        let is_cut_short = !is_wide && thumb::is_wide(first);
        let meaning = if is_data[offset / 2] || is_cut_short { Meaning::Data } else { meaning(is_thumb, word, here) };
        let length = if is_wide { 4 } else { 2 };
        let cases =
            comparison.filter(|&(at, _)| offset - at <= SWITCH_REACH).map(|(_, limit): (usize, usize)| limit + 1);
        let data = match meaning {
            Meaning::Compare { limit } => {
                comparison = Some((offset, limit));
                0..0
            }
            // GCC's table of words: `adr`, `ldr`, `add`, `bx`.
            Meaning::Literal { operand: Relative { distance: distance @ 10..=12, .. }, size: 0, .. }
                if halfword_at(code, offset + 8).is_some_and(|half| half & 0xff87 == 0x4700) =>
            {
                let start = offset + distance as usize;
                start..start + 4 * cases.unwrap_or(0)
            }
            Meaning::Literal { operand, size, .. } if operand.distance >= length as i64 => {
                let start = offset + operand.distance as usize;
                start..start + size as usize
            }
            Meaning::Table { entry_size } => {
                let start = offset + 4;
                let limit =
                    cases.map_or(code.len(), |cases| (start + cases * entry_size).next_multiple_of(2).min(code.len()));
                start..table_end(&code[..limit], start, entry_size)
            }
            _ => 0..0,
        };
        if data.end <= code.len() {
            is_data[data.start / 2..data.end / 2].fill(true);
        }
        let form = match (meaning, is_thumb, word) {
            (Meaning::Data, ..) => Form::Undecoded,
            (Meaning::Branch { operand: Relative { role: Role::Jump, .. }, number, .. }, ..) => Form::Branch(number),
            (_, true, 0xbf00 | 0x46c0 | 0x8000_f3af) | (_, false, 0xe320_f000 | 0xe1a0_0000) => Form::Padding,
            _ => Form::Plain,
        };
        visit(Instruction { offset: offset as u32, length: length as u8, form }, word, meaning);
        offset += length;
    }
    offset
}

impl Arm {
    pub fn new(is_thumb: bool, image: Image) -> Self {
        Self { is_thumb, image, is_data: Vec::new(), pairs: Pairs::default() }
    }
}

impl Machine for Arm {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        let (code, is_thumb, pairs) = (scan.code, self.is_thumb, &mut self.pairs);
        pairs.clear();
        sweep(is_thumb, &mut self.is_data, code, scan.address, |Instruction { offset, .. }, word, meaning| {
            if let Meaning::Branch { operand, .. } | Meaning::Literal { operand, .. } = meaning {
                let target = operand.target(scan.address_of(offset)) & ADDRESS_MASK;
                scan.refer(offset, operand.role, target, operand.field.into());
            } else if !is_thumb
                && let (Some(second), Some(third)) =
                    (word_at(code, offset as usize + 4), word_at(code, offset as usize + 8))
                && let Some(parts) = a32::plt_entry([word, second, third], scan.address_of(offset))
            {
                for (offset, (role, target, field)) in (offset..).step_by(4).zip(parts) {
                    scan.refer(offset, role, target, field.into());
                }
            }
            pairs.describe(scan, is_thumb, offset, meaning);
        });
        pairs.refer(scan, &self.image);
    }

    fn split(&mut self, code: &[u8], address: u64, instructions: &mut Vec<Instruction>) {
        let end =
            sweep(self.is_thumb, &mut self.is_data, code, address, |instruction, _, _| instructions.push(instruction));
        split_tail(code, end, instructions);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let (word, here) = (little_endian(code, instruction) as u32, address.wrapping_add(instruction.offset.into()));
        let condition = self.is_thumb.then(|| thumb::condition(code, instruction.offset as usize)).flatten();
        let it = condition.map_or(0, |condition| 0xbf08 | u128::from(condition) << 4) << IT_SHIFT;
        match meaning(self.is_thumb, word, here) {
            Meaning::Branch { operand, .. } => {
                Shape::relative(it | u128::from(word & !operand.field), operand.target(here) & ADDRESS_MASK)
            }
            _ => Shape::fixed(it | u128::from(word)),
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        let (word, it, start) = (key as u32, (key >> IT_SHIFT) as u16, out.len());
        let length = if self.is_thumb && !thumb::is_wide(word as u16) { 2 } else { 4 };
        let bytes = (u64::from(word) << 16 | u64::from(it)).to_le_bytes();
        let bytes = &bytes[if it == 0 { 2 } else { 0 }..2 + length];
        let capstone = if self.is_thumb { &THUMB } else { &A32 };
        if !capstone.with(|capstone| push_decoded(capstone.as_ref(), bytes, out)) {
            let value = if self.is_thumb && length == 4 { word.rotate_left(16) } else { word };
            push_data(".inst", value.into(), length, out);
        } else if matches!(meaning(self.is_thumb, word, 0), Meaning::Branch { .. }) {
            replace_target(start, out);
        }
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let start = out.len();
        self.text(key, out);
        match (meaning(self.is_thumb, key as u32, 0), out[start..].find("[pc")) {
            (Meaning::Literal { .. }, Some(operand)) => out.replace_range(start + operand.., name),
            (Meaning::Half { is_top: false, .. }, _) => replace_last_number(start, &format!("#:lower16:{name}"), out),
            (Meaning::Half { is_top: true, .. }, _) => replace_last_number(start, &format!("#:upper16:{name}"), out),
            _ => replace_last_number(start, name, out),
        }
    }
}
