//! Stores to spill slots and to the lanes of a VGPR, and loads from them.

use super::formulas::Formulas;
use super::steps::{Side, Step};
use super::{Bits, Place, WHOLE};
use crate::ids::SlotId;
use crate::model::{Function, Instruction, SlotKind};
use crate::riscv::word_bytes;
use crate::target::Role;
use crate::validate::tables::SlotKey;

/// A spill or a reload.
struct Access {
    slot: SlotId,
    /// How much of each cell it moves.
    bits: Bits,
    /// For a load that fills the rest of the register: whether with the sign.
    extension: Option<bool>,
}

impl Access {
    fn of(function: &Function, instruction: &Instruction) -> Option<Self> {
        let (register, slot) = (instruction.reg(0)?, instruction.operands.get(1)?.slot()?);
        let (object, name) = (&function.slots[slot], function.opcode_name(instruction.opcode));
        if object.kind != SlotKind::Spill || instruction.slots().any(|named| named != slot) {
            return None;
        }
        let (cells, stack) = (function.cell_count(register) as u64, object.field("stack-id"));
        let whole = Self { slot, bits: WHOLE, extension: None };
        if let Some(kind) = name.strip_prefix("SI_SPILL_").filter(|kind| !kind.starts_with("WWM")) {
            let pointer = function.target_field("stackPtrOffsetReg").map_or("$sp_reg", |register| register.text());
            let is_scalar = kind.starts_with('S');
            let is_plain =
                is_scalar || (instruction.imm(3)? == 0 && pointer == function.reg_text(instruction.reg(2)?.reg));
            return (is_plain && object.size >= 2 * cells && stack == is_scalar.then_some("sgpr-spill"))
                .then_some(whole);
        }
        const WHOLE_VECTORS: [&str; 10] =
            ["VS1R", "VS2R", "VS4R", "VS8R", "VL1RE8", "VL2RE8", "VL4RE8", "VL8RE8", "PseudoVSPILL", "PseudoVRELOAD"];
        if WHOLE_VECTORS.iter().any(|start| name.starts_with(start)) {
            return (object.is_scalable() && object.size >= 8 * cells).then_some(whole);
        }
        let word = 8 * word_bytes(function) as Bits;
        let (bits, extension) = match name {
            "SD" | "LD" if word == 64 => (64, None),
            "FSD" | "FLD" | "PseudoRV32ZdinxSD" | "PseudoRV32ZdinxLD" => (64, None),
            "SW" | "FSW" | "FLW" | "SW_INX" | "LW_INX" => (32, None),
            "SH" | "FSH" | "FLH" | "SH_INX" | "LH_INX" => (16, None),
            "SB" => (8, None),
            "LW" => (32, (word == 64).then_some(true)),
            "LWU" if word == 64 => (32, Some(false)),
            "LH" | "LHU" => (16, Some(name == "LH")),
            "LB" | "LBU" => (8, Some(name == "LB")),
            _ => return None,
        };
        let bytes = u64::from(bits / 8);
        let is_aligned = object.alignment.is_none_or(|alignment| alignment >= bytes / cells.max(1));
        let bits = if bits >= word && !name.starts_with('F') { WHOLE } else { bits };
        (instruction.imm(2)? == 0 && stack.is_none() && object.size >= bytes && is_aligned).then_some(Self {
            slot,
            bits,
            extension,
        })
    }
}

/// Whether only spills and reloads name its spill slots, so that the proof can follow what they hold.
pub fn has_plain_spills(function: &Function) -> bool {
    function.instructions().filter(|instruction| instruction.role != Role::Debug).all(|instruction| {
        instruction.slots().all(|slot| function.slots[slot].kind != SlotKind::Spill || function.slots[slot].fixed)
            || Access::of(function, instruction).is_some()
    })
}

impl Side<'_, '_> {
    pub fn lane_spill(&self, instruction: &Instruction) -> Option<Step> {
        let name = self.function.opcode_name(instruction.opcode);
        let saves = name == "SI_SPILL_S32_TO_VGPR";
        if !self.spills_to_lanes || !(saves || name == "SI_RESTORE_S32_FROM_VGPR") {
            return None;
        }
        let (vector, scalar) =
            (instruction.reg(usize::from(!saves))?.physical()?, self.places(instruction.reg(saves.into())?));
        let wave = if self.function.subtarget.is_wave32() { 32 } else { 64 };
        let lane = u8::try_from(instruction.imm(2)?).ok().filter(|&lane| lane < wave)?;
        let lane: Vec<Place> = (0..scalar.len() as u8).map(|cell| Place::Lane(vector, lane, cell)).collect();
        Some(if saves { Step::copy(lane, scalar) } else { Step::copy(scalar, lane) })
    }

    pub fn spill(&self, instruction: &Instruction, formulas: &mut Formulas) -> Option<Step> {
        let Access { slot, bits, extension } =
            Access::of(self.function, instruction).filter(|access| self.keys[access.slot] == SlotKey::Own)?;
        let register = instruction.reg(0)?;
        let memory: Vec<Place> =
            (0..self.function.cell_count(register) as u8).map(|cell| Place::Slot(slot, cell)).collect();
        Some(match extension {
            _ if !register.is_def() => {
                Step::Move { to: memory, from: self.sources(register, formulas), bits, boxed: 0 }
            }
            Some(signed) => {
                Step::compute(formulas.extension(bits, signed), self.places(register), vec![(memory[0], bits)])
            }
            None => Step::Move { to: self.places(register), from: memory, bits, boxed: self.box_width(register) },
        })
    }
}
