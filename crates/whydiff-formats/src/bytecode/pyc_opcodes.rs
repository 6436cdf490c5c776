//! CPython's instruction sets, from `pyc_opcodes.txt`, which `pyc_opcodes.py` prints.

use std::sync::OnceLock;

/// The first magic number of each version from 3.8 to 3.14, and that of the next.
const MAGIC_NUMBERS: [u16; 8] = [3400, 3420, 3430, 3450, 3500, 3550, 3600, 3650];
const OLDEST: u8 = 8;

/// A version of Python 3.
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) minor: u8,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Opcode {
    /// Empty if it is not defined.
    pub(super) name: &'static str,
    pub(super) operand: Operand,
    /// How many words after it are the interpreter's cache.
    pub(super) caches: usize,
}

/// The table that an instruction's argument indexes.
#[derive(Clone, Copy, Default)]
pub(super) enum Operand {
    #[default]
    Number,
    Constant,
    Name,
    Local,
    Free,
}

impl Version {
    pub(super) fn of(magic: u16) -> Option<Self> {
        let index = MAGIC_NUMBERS.windows(2).position(|range| (range[0]..range[1]).contains(&magic))?;
        Some(Self { minor: OLDEST + index as u8 })
    }

    /// Where a jump leads. `next` is the offset after it and its cache.
    pub(super) fn jump_target(self, name: &str, argument: u64, next: u64) -> Option<u64> {
        let distance = argument.checked_mul(if self.minor < 10 { 1 } else { 2 })?;
        match name {
            "JUMP_FORWARD" | "FOR_ITER" | "SEND" | "CALL_FINALLY" => next.checked_add(distance),
            "SETUP_FINALLY" | "SETUP_WITH" | "SETUP_ASYNC_WITH" => next.checked_add(distance),
            "END_ASYNC_FOR" if self.minor >= 14 => next.checked_sub(distance),
            _ if !name.contains("JUMP") => None,
            _ if self.minor < 11 => Some(distance),
            _ if name.contains("BACKWARD") => next.checked_sub(distance),
            _ => next.checked_add(distance),
        }
    }

    pub(super) fn opcodes(self) -> &'static [Opcode] {
        static TABLES: [OnceLock<Vec<Opcode>>; 7] = [const { OnceLock::new() }; 7];
        let index = usize::from(self.minor - OLDEST);
        TABLES[index].get_or_init(|| {
            let mut table = vec![Opcode::default(); 256];
            let section = include_str!("pyc_opcodes.txt").split('#').nth(index + 1).unwrap_or_default();
            for (number, opcode) in section.split_whitespace().filter_map(parse) {
                table[usize::from(number)] = opcode;
            }
            table
        })
    }
}

fn parse(entry: &'static str) -> Option<(u8, Opcode)> {
    let mut parts = entry.split(':');
    let (number, name) = (parts.next()?.parse().ok()?, parts.next()?);
    let operand = match parts.next() {
        Some("c") => Operand::Constant,
        Some("n") => Operand::Name,
        Some("l") => Operand::Local,
        Some("f") => Operand::Free,
        _ => Operand::Number,
    };
    Some((number, Opcode { name, operand, caches: parts.next().and_then(|count| count.parse().ok()).unwrap_or(0) }))
}
