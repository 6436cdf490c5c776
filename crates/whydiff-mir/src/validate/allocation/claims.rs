//! What the new function tells later passes about its registers. They act on it, so it must be true.

use foldhash::HashSet;

use super::Place;
use super::steps::Side;
use crate::ids::Unit;
use crate::model::{Block, Function, Instruction, RegFlags, RegOperand};
use crate::target::{Arch, Role};

pub enum Claim {
    /// These hold nothing from here on.
    Dead(Vec<Place>),
    /// Only these, and the reserved ones, hold anything.
    LiveIn(HashSet<Unit>),
}

impl Side<'_, '_> {
    pub fn live_in_claim(&self, block: &Block) -> Option<Claim> {
        let units = block.live_ins.iter().flat_map(|live| {
            let units = self.function.target().registers.unit_lanes(live.register);
            units.filter(|(_, own)| live.lanes.is_none_or(|lanes| lanes & own != 0)).map(|(unit, _)| unit)
        });
        self.function.tracks_liveness().then(|| Claim::LiveIn(units.collect()))
    }

    /// What `instruction` marks as killed or dead, and what it says that it writes but does not. It really writes
    /// `results`.
    pub fn claim_after(&self, instruction: &Instruction, results: &[Place]) -> Option<Claim> {
        let places = |is_wanted: &dyn Fn(&RegOperand) -> bool| -> Vec<Place> {
            let operands = instruction.regs().filter(|operand| operand.physical().is_some() && is_wanted(operand));
            operands.flat_map(|operand| self.places(operand)).collect()
        };
        let defined = places(&|def| def.is_def() && !def.has(RegFlags::DEAD));
        let mut dead = places(&|operand| operand.has(RegFlags::KILLED | RegFlags::DEAD));
        dead.retain(|place| !defined.contains(place));
        let mut unwritten = defined.into_iter().filter(|place| !results.contains(place)).peekable();
        if unwritten.peek().is_some() {
            let read = places(&|input| !input.is_def() && !input.has(RegFlags::UNDEF));
            dead.extend(unwritten.filter(|place| !read.contains(place)));
        }
        dead.retain(|place| !matches!(place, Place::Unit(unit) if self.reserved.contains(unit)));
        (!dead.is_empty() && instruction.role != Role::Debug).then_some(Claim::Dead(dead))
    }
}

/// Why a register that the new function uses is not its to use, though the old function did not reserve it.
pub fn barred_register(new: &Function, reserved: &HashSet<Unit>) -> Option<String> {
    let registers = &new.target().registers;
    let mut barred = &new.reserved_units() - reserved;
    let is_lane_move = |instruction: &Instruction| new.opcode_name(instruction.opcode).ends_with("_VGPR");
    if new.target().arch == Arch::Amdgpu {
        // A write to a lane ignores the exec mask, so it could hit the value of a thread that waits elsewhere.
        let saves = new.instructions().filter(|each| new.opcode_name(each.opcode) == "SI_SPILL_S32_TO_VGPR");
        for holder in saves.filter_map(|save| save.reg(0)?.physical()) {
            let is_listed = registers.units(holder).all(|unit| barred.contains(&unit) || reserved.contains(&unit));
            if !is_listed && !new.is_from_older_llvm() {
                return Some(format!("`wwmReservedRegs` lacks ${}, which holds scalars", new.register_name(holder)));
            }
            barred.extend(registers.units(holder));
        }
        let has = |feature| new.subtarget.has(feature);
        let limits =
            [("sgpr", if has("gfx10-insts") { 106 } else { 102 }), ("agpr", 256 * u32::from(has("mai-insts")))];
        // Without a processor, nothing is known of what it lacks.
        for (file, limit) in limits.into_iter().filter(|_| has("gfx8-insts")) {
            barred.extend(registers.numbered_from(file, limit).flat_map(|register| registers.units(register)));
        }
    }
    let code = new.instructions().filter(|each| matches!(each.role, Role::Copy | Role::InlineAsm | Role::Other));
    code.take(if barred.is_empty() { 0 } else { usize::MAX }).find_map(|instruction| {
        let named = instruction.regs().filter(|operand| operand.is_def() || !operand.has(RegFlags::IMPLICIT));
        let is_barred = |&register: &_| {
            registers.units(register).any(|unit| barred.contains(&unit))
                && !(is_lane_move(instruction) && new.register_name(register).starts_with("vgpr"))
        };
        let register = named.filter_map(RegOperand::physical).find(is_barred)?;
        Some(format!("`{}` uses ${}, which is not there to be used", instruction.source, new.register_name(register)))
    })
}
