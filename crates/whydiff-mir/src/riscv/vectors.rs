//! Scalable vectors on the stack. A file gives their offsets only within their area, so llc's rules must place that.

use std::ops::RangeInclusive;

use super::{Convention, STACK_ALIGNMENT};
use crate::ids::{PhysReg, SlotId};
use crate::model::{Function, Instruction};

/// In a DWARF expression: `DW_OP_bregx vlenb 0, DW_OP_mul`.
pub const TIMES_VECTOR_BYTES: [u8; 5] = [0x92, 0xa2, 0x38, 0x00, 0x1e];

/// The powers of two that the bytes in a vector register can be, as exponents.
pub fn vector_lengths(function: &Function) -> RangeInclusive<u32> {
    let least = (3..=13).rfind(|exponent| function.subtarget.has(&format!("zvl{}b", 8 << exponent))).unwrap_or(3);
    let scales = function.attributes.argument("vscale_range").unwrap_or_default().split(',');
    let mut stated = scales.map(|scale| Some(scale.trim().parse::<u16>().ok()?.checked_ilog2()? + 3));
    let lowest = stated.next().flatten();
    let (least, most) = (lowest.map_or(least, |lowest| lowest.max(least)), stated.next().unwrap_or(lowest));
    least..=most.unwrap_or(13).max(least)
}

/// Where the objects of a lowered frame are, given that some are scalable.
#[derive(Clone, Copy)]
pub struct VectorArea {
    /// How many vector registers it would hold.
    pub registers: i64,
    /// The bytes in the rest of the frame. Padding may make that more than `stackSize`.
    pub rest: i64,
    /// How far above the bottom of the frame it starts. `None` if it lies below all else, which needs a frame pointer.
    pub start: Option<i64>,
}

impl VectorArea {
    /// `stack_size` leaves out the area and its padding.
    pub fn of(lowered: &Function, convention: &Convention, stack_size: i64) -> Option<Self> {
        let vectors = lowered.slots.iter().filter(|slot| slot.is_scalable());
        let registers = vectors.clone().map(|slot| (7 - slot.offset) / 8).max()?;
        if convention.has_frame_pointer && !convention.realigns {
            return Some(Self { registers, rest: stack_size, start: None });
        }
        let saves = lowered.slots.iter().filter(|slot| slot.callee_saved.is_some()).map(|slot| slot.size as i64);
        let alignment =
            vectors.filter_map(|slot| slot.alignment).fold(STACK_ALIGNMENT, |most, own| most.max(own as i64));
        let locals = stack_size - saves.sum::<i64>() - convention.varargs;
        let padding = (-locals).rem_euclid(alignment);
        let rest = stack_size + padding + (-stack_size - padding).rem_euclid(STACK_ALIGNMENT);
        Some(Self { registers, rest, start: Some(locals + padding) })
    }
}

/// A spill or a reload of a tuple of vector registers, which frame lowering takes apart.
pub struct Segments {
    pub tuple: PhysReg,
    pub slot: SlotId,
    pub loads: bool,
}

impl Segments {
    pub fn of(function: &Function, instruction: &Instruction) -> Option<Self> {
        let name = function.opcode_name(instruction.opcode);
        let (loads, slot) = (name.starts_with("PseudoVRELOAD"), instruction.operands.get(1)?.slot()?);
        let tuple = instruction.reg(0)?.physical()?;
        (loads || name.starts_with("PseudoVSPILL")).then_some(Self { tuple, slot, loads })
    }

    /// The opcode that moves so many registers.
    pub fn opcode(&self, registers: usize) -> String {
        if self.loads { format!("VL{registers}RE8_V") } else { format!("VS{registers}R_V") }
    }
}
