//! Limits of AMD GPUs that operand classes do not express.

use super::Checker;
use crate::error::Rule;
use crate::model::{Instruction, Operand, Reg, RegOperand};
use crate::target::{Description, OperandType, Role};

// Bits of an opcode's target flags, and ranges of operand types, in the LLVM 22 tables.
const SCALAR_TWO_INPUTS: u64 = 1 << 3 | 1 << 4;
const VOP3: u64 = 1 << 10;
const VECTOR_ALU_ENCODINGS: u64 = 1 << 7 | 1 << 8 | 1 << 9 | VOP3 | 1 << 14;
const TAKES_LITERAL: std::ops::RangeInclusive<u8> = 13..=26;
const LITERAL_ONLY: std::ops::RangeInclusive<u8> = 38..=40;
const MODIFIERS: u8 = 45;

fn takes_inline_only(kind: u8) -> bool {
    matches!(kind, 27..=36 | 41..=43)
}

/// Whether `value` can be an inline constant of some width: a small integer, or one of nine floats.
fn is_inline_constant(value: i64) -> bool {
    const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.159_154_943_091_895_32];
    const HALVES: [u16; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
    let single = (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(value as u32);
    let half = (i64::from(i16::MIN)..=u16::MAX.into()).contains(&value).then_some(value as u16);
    let integers = [Some(value), single.map(|bits| (bits as i32).into()), half.map(|bits| (bits as i16).into())];
    let is_float = |float: f64| {
        let bits = (float as f32).to_bits();
        float.to_bits() == value as u64 || single == Some(bits) || half == Some((bits >> 16) as u16)
    };
    integers.into_iter().flatten().any(|integer| (-16..=64).contains(&integer))
        || FLOATS.into_iter().any(is_float)
        || half.is_some_and(|bits| HALVES.contains(&bits))
}

impl<'a> Checker<'_, 'a> {
    /// Whether it is in a vector or a scalar register file; `None` if that is open.
    fn is_vector(&self, operand: &RegOperand) -> Option<bool> {
        let name = match operand.reg {
            Reg::Physical(register) => self.function.register_name(register),
            Reg::Virtual(register) => self.function.class_name(self.function.registers[register].class()?),
            Reg::None => return None,
        };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if name == "vreg_1" || starts(&["vs_", "sgpr_null"]) {
            return None;
        }
        Some(starts(&["vgpr", "agpr", "vreg_", "areg_", "av_"]))
    }

    pub(super) fn amdgpu(&mut self, instruction: &Instruction<'a>, description: Description) {
        if instruction.role == Role::Copy && !self.is_ssa {
            let file = |index| instruction.reg(index).and_then(|operand| self.is_vector(operand));
            if (file(0), file(1)) == (Some(false), Some(true)) {
                self.report_instruction(instruction, Rule::Hardware, "cannot go from a vector to a scalar register");
            }
        }
        let (mut scalars, mut literals) = (Vec::new(), Vec::new());
        let flags = description.target_flags();
        let uses_bus = flags & VECTOR_ALU_ENCODINGS != 0;
        for ((index, rule), operand) in description.operands().enumerate().zip(&instruction.operands) {
            let kind = if let OperandType::Target(kind) = rule.kind { kind } else { 0 };
            match operand {
                Operand::Reg(_) if kind == MODIFIERS || LITERAL_ONLY.contains(&kind) => {
                    self.report_operand(instruction, index, Rule::Operands, "cannot be a register");
                }
                Operand::Reg(source) if uses_bus && !source.is_def() && self.is_vector(source) == Some(false) => {
                    scalars.push(source.reg);
                }
                Operand::Reg(_) => {}
                &Operand::Imm(value, _) if is_inline_constant(value) && !LITERAL_ONLY.contains(&kind) => {}
                _ if takes_inline_only(kind) => {
                    self.report_operand(instruction, index, Rule::Hardware, "must be a register or an inline constant");
                }
                Operand::Slot(_) => {}
                _ if TAKES_LITERAL.contains(&kind) || LITERAL_ONLY.contains(&kind) => literals.push(operand),
                _ => {}
            }
        }
        literals.dedup();
        if literals.len() > 1 && (uses_bus || flags & SCALAR_TWO_INPUTS != 0) {
            self.report_instruction(instruction, Rule::Hardware, "has room for only one literal");
        } else if uses_bus {
            if !literals.is_empty() && flags & VOP3 != 0 && !self.function.subtarget.has("vop3-literal") {
                self.report_instruction(instruction, Rule::Hardware, "cannot take a literal on this processor");
            }
            self.constant_bus(instruction, scalars, literals.len());
        }
    }

    fn constant_bus(&mut self, instruction: &Instruction<'a>, mut scalars: Vec<Reg>, literals: usize) {
        let function = self.function;
        let implicit = instruction.operands.iter().filter(|operand| operand.is_implicit()).filter_map(Operand::reg);
        let mut read = implicit.filter(|operand| !operand.is_def()).filter_map(RegOperand::physical);
        let registers = &self.target.registers;
        let overlaps = |known: &Reg, other| matches!(*known, Reg::Physical(known) if registers.overlap(known, other));
        let shared =
            read.find(|&register| matches!(function.register_name(register), "vcc" | "vcc_lo" | "vcc_hi" | "m0"));
        if let Some(register) = shared.filter(|&register| !scalars.iter().any(|known| overlaps(known, register))) {
            scalars.push(Reg::Physical(register));
        }
        scalars.sort_unstable();
        scalars.dedup();
        let (count, opcode) = (scalars.len() + literals, function.opcode_name(instruction.opcode));
        if count < 2 || opcode.starts_with("V_WRITELANE") {
            return;
        }
        let is_wide_shift =
            ["V_LSHLREV_B64", "V_LSHRREV_B64", "V_ASHRREV_I64"].iter().any(|name| opcode.starts_with(name));
        let limit = if function.subtarget.has("gfx10-insts") && !is_wide_shift { 2 } else { 1 };
        if count > limit {
            let message = format!("reads {count} scalar registers or literals, but the constant bus carries {limit}");
            self.report_instruction(instruction, Rule::Hardware, message);
        }
    }
}
