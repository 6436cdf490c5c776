//! Writing RISC-V instructions.

use super::layout::{Frame, Location};
use super::probes::Descent;
use crate::ids::SlotId;
use crate::model::{Function, Instruction, Operand, RegFlags, Symbolic};
use crate::passes::{physical, slot_access};
use crate::riscv::{Register, fits_immediate};

/// Code that may still need a scratch register.
pub enum Item<'a> {
    Plain(Instruction<'a>),
    /// Puts in `to` an address that is too far for two ADDIs.
    Add {
        to: Register,
        from: Location,
        flags: &'a str,
        annotations: &'a str,
    },
    /// An instruction that needs `address` as that operand.
    Access {
        instruction: Instruction<'a>,
        operand: usize,
        address: Location,
    },
    ProbeLoop(Descent),
}

pub fn read<'a>(register: Register) -> Operand<'a> {
    physical(register.physical(8), RegFlags::empty())
}

pub fn kill<'a>(register: Register) -> Operand<'a> {
    physical(register.physical(8), RegFlags::KILLED)
}

pub fn def<'a>(register: Register) -> Operand<'a> {
    physical(register.physical(8), RegFlags::DEF)
}

pub fn imm<'a>(value: i64) -> Operand<'a> {
    Operand::Imm(value, "")
}

/// The part of `number` that an immediate holds: its low 12 bits, with their sign. LUI can make the rest.
pub fn low_part(number: i64) -> i64 {
    number << 52 >> 52
}

pub struct Emitter<'e, 'a> {
    pub function: &'e Function<'a>,
    pub frame: &'e Frame,
    pub items: Vec<Item<'a>>,
    /// What each new instruction gets.
    pub flags: &'a str,
    pub annotations: &'a str,
}

impl<'e, 'a> Emitter<'e, 'a> {
    pub fn new(function: &'e Function<'a>, frame: &'e Frame) -> Self {
        Self { function, frame, items: Vec::new(), flags: "", annotations: "" }
    }

    pub fn emit(&mut self, opcode: &str, operands: Vec<Operand<'a>>) {
        let instruction = self.function.build(opcode, operands);
        self.items.push(Item::Plain(Instruction { flags: self.flags, annotations: self.annotations, ..instruction }));
    }

    pub fn cfi(&mut self, directive: String) {
        if self.frame.has_unwind_info {
            self.emit("CFI_INSTRUCTION", vec![Operand::Symbolic(Symbolic::Cfi, directive.into())]);
        }
    }

    /// A load if `data` is a def, else a store.
    pub fn access(
        &mut self,
        data: (Register, RegFlags),
        bytes: i64,
        base: Operand<'a>,
        offset: i64,
        slot: Option<SlotId>,
    ) {
        let (register, loads) = (data.0, data.1.contains(RegFlags::DEF));
        let opcode = [
            if register.is_float() { "F" } else { "" },
            if loads { "L" } else { "S" },
            if bytes == 8 { "D" } else { "W" },
        ];
        self.emit(&opcode.concat(), vec![physical(register.physical(bytes), data.1), base, imm(offset)]);
        if let (Some(Item::Plain(access)), Some(slot)) = (self.items.last_mut(), slot) {
            access.memory.push(slot_access(slot, 8 * bytes as u64, loads, ")"));
        }
    }

    /// Whether `add` manages without a scratch register.
    pub fn is_short(amount: i64, alignment: i64) -> bool {
        amount > -4096 && amount <= 2 * (2048 - alignment)
    }

    /// `to = from + amount`. In between, `to` stays a multiple of `alignment` away from `from`.
    pub fn add(&mut self, to: Register, from: Register, amount: i64, alignment: i64) {
        if Self::is_short(amount, alignment) {
            self.add_in_steps(to, from, amount, alignment);
        } else {
            let from = Location { base: from, bytes: amount, vectors: 0 };
            self.items.push(Item::Add { to, from, flags: self.flags, annotations: self.annotations });
        }
    }

    /// `add` as a run of ADDIs, however long.
    pub fn add_in_steps(&mut self, to: Register, from: Register, mut amount: i64, alignment: i64) {
        let mut source = read(from);
        let mut is_done = amount == 0 && to == from;
        while !is_done {
            let step = if fits_immediate(amount) { amount } else { amount.clamp(-2048, 2048 - alignment) };
            self.emit("ADDI", vec![def(to), std::mem::replace(&mut source, kill(to)), imm(step)]);
            amount -= step;
            is_done = amount == 0;
        }
    }

    /// `add` by way of `scratch`, which may be `to`.
    pub fn add_with(&mut self, to: Register, from: Register, amount: i64, scratch: Register) {
        if to == scratch && Self::is_short(amount, 1) {
            return self.add_in_steps(to, from, amount, 1);
        }
        let is_scaled =
            |shift: &i64| amount % (1 << shift) == 0 && fits_immediate(amount >> shift) && amount % 4096 != 0;
        if let Some(shift) = [3, 2].into_iter().filter(|_| self.function.subtarget.has("zba")).find(is_scaled) {
            self.emit("ADDI", vec![def(scratch), read(Register::ZERO), imm(amount >> shift)]);
            return self.emit(&format!("SH{shift}ADD"), vec![def(to), kill(scratch), read(from)]);
        }
        self.load_number(scratch, amount.abs());
        self.emit(if amount < 0 { "SUB" } else { "ADD" }, vec![def(to), read(from), kill(scratch)]);
    }

    pub fn load_number(&mut self, to: Register, number: i64) {
        let low = low_part(number);
        self.emit("LUI", vec![def(to), imm((number - low) >> 12)]);
        if low != 0 {
            self.emit("ADDI", vec![def(to), kill(to), imm(low)]);
        }
    }
}
