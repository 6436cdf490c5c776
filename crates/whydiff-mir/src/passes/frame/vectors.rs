//! Scalable vectors on the stack: their area, and addresses that depend on their length.

use super::emit::{Emitter, Item, def, imm, kill, read};
use super::layout::{Location, align_up};
use super::probes::Descent;
use crate::model::{Function, Instruction, RegFlags};
use crate::passes::{Refusal, physical};
use crate::riscv::{Register, STACK_ALIGNMENT, Segments, TIMES_VECTOR_BYTES, fits_immediate, vector_lengths};

/// Gives each scalable object its offset within their area. Returns whether there is one.
pub fn lay_out(function: &mut Function) -> Result<bool, Refusal> {
    if !function.slots.iter().any(|slot| slot.is_scalable()) {
        return Ok(false);
    }
    // An offset counts eighths of a register, which has at least `least` bytes.
    let (least, mut depth) = (1 << vector_lengths(function).start(), 0);
    for slot in function.slots.iter_mut().filter(|slot| slot.is_scalable()) {
        if slot.alignment.is_some_and(|alignment| alignment as i64 > least.min(STACK_ALIGNMENT)) {
            return Err("an over-aligned scalable vector".into());
        }
        depth = align_up(depth + slot.size.max(8) as i64, 8);
        slot.offset = -depth;
    }
    if depth > 1 << 20 {
        return Err("more than 131,072 vector registers on the stack".into());
    }
    let padding = if least < STACK_ALIGNMENT { depth % 16 } else { 0 };
    function.slots.iter_mut().filter(|slot| slot.is_scalable()).for_each(|slot| slot.offset -= padding);
    Ok(true)
}

impl<'a> Emitter<'_, 'a> {
    /// Moves sp over the vectors: down for -1, up for 1.
    pub fn pass_vectors(&mut self, direction: i64) {
        let (frame, to) = (self.frame, Register::STACK);
        let Some(area) = frame.vectors else { return };
        let from = Location { base: to, bytes: 0, vectors: direction * area.registers };
        if direction < 0 && frame.probe_size.is_some() {
            return self.items.push(Item::ProbeLoop(Descent::Vectors(from)));
        }
        self.items.push(Item::Add { to, from, flags: self.flags, annotations: "" });
        if direction < 0 {
            self.note_vectors(to);
        } else if !frame.convention.has_frame_pointer {
            self.cfi(format!("def_cfa {to}, {}", frame.size));
        }
    }

    /// Tells an unwinder that `base` is at the bottom of the frame.
    pub fn note_vectors(&mut self, base: Register) {
        let frame = self.frame;
        let Some(area) = frame.vectors.filter(|_| !frame.convention.has_frame_pointer) else { return };
        // `DW_OP_consts`, with a number that is not negative.
        let number = |value: i64| {
            let last = (1..).find(|groups| value >> (7 * groups - 1) == 0).unwrap_or(1) - 1;
            let groups = (0..=last).map(move |group| (value >> (7 * group) & 0x7f) as u8 | u8::from(group < last) << 7);
            std::iter::once(0x11).chain(groups)
        };
        let mut steps = vec![0x70 + base.0, 0];
        steps.extend(
            number(frame.size).chain([0x22]).chain(number(area.registers)).chain(TIMES_VECTOR_BYTES).chain([0x22]),
        );
        let bytes: Vec<String> =
            [0x0f, steps.len() as u8].iter().chain(&steps).map(|byte| format!("{byte:#04x}")).collect();
        self.cfi(format!("escape {}", bytes.join(", ")));
    }

    pub fn lower_segments(&mut self, segments: &Segments, whole: &Instruction<'a>) {
        let (function, registers) = (self.function, &self.function.target().registers);
        let mut address = self.frame.address(function, segments.slot);
        for part in function.register_name(segments.tuple).split('_').filter_map(|name| registers.names.find(name)) {
            let count = registers.units(part).count();
            let mut operands = vec![
                physical(part, if segments.loads { RegFlags::DEF } else { RegFlags::empty() }),
                read(address.base),
            ];
            // Some parts may hold nothing.
            operands.extend((!segments.loads).then(|| physical(segments.tuple, RegFlags::IMPLICIT)));
            let instruction =
                Instruction { annotations: whole.annotations, ..function.build(&segments.opcode(count), operands) };
            self.items.push(Item::Access { instruction, operand: 1, address });
            address.vectors += count as i64;
        }
    }

    /// Whether `load_distance` needs its second register.
    pub fn needs_helper(address: Location) -> bool {
        !address.vectors.unsigned_abs().is_power_of_two() || !fits_immediate(address.bytes.abs())
    }

    /// Puts in `to` how far `address` is from its base, in the direction of its vectors.
    pub fn load_distance(&mut self, to: Register, address: Location, helper: Register) {
        let (count, bytes) = (address.vectors.abs(), address.bytes * address.vectors.signum());
        self.emit("PseudoReadVLENB", vec![def(to)]);
        let shift = |emitter: &mut Self, by: u32| {
            (by > 0).then(|| emitter.emit("SLLI", vec![def(to), kill(to), imm(by.into())]))
        };
        let mut bit = count.ilog2();
        if count.count_ones() > 1 {
            self.emit("ADDI", vec![def(helper), read(to), imm(0)]);
        }
        for next in (0..bit).rev().filter(|next| count >> next & 1 != 0) {
            shift(self, std::mem::replace(&mut bit, next) - next);
            self.emit("ADD", vec![def(to), kill(to), read(helper)]);
        }
        shift(self, bit);
        if fits_immediate(bytes.abs()) {
            self.add_in_steps(to, to, bytes, 1);
        } else {
            self.add_with(to, to, bytes, helper);
        }
    }
}
