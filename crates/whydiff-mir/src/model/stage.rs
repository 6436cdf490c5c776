//! How far through code generation a function is, as its fields and its code show.

use super::{Function, Instruction, Operand};
use crate::target::{Arch, Role};

impl<'a> Function<'a> {
    /// The instructions that define a register again, or only in part, each with the register's name.
    pub fn breaches_of_ssa(&self) -> impl Iterator<Item = (&Instruction<'a>, &'a str)> {
        let mut defined = vec![false; self.registers.len()];
        let defs = self.instructions().flat_map(|instruction| {
            instruction.regs().filter(|operand| operand.is_def()).map(move |operand| (instruction, operand))
        });
        defs.filter_map(move |(instruction, operand)| {
            let register = operand.virtual_register()?;
            let again = std::mem::replace(&mut defined[register], true);
            (again || operand.sub.is_some()).then_some((instruction, self.registers[register].name))
        })
    }

    pub fn is_ssa(&self) -> bool {
        self.property("isSSA").unwrap_or_else(|| self.breaches_of_ssa().next().is_none())
    }

    pub fn may_have_phis(&self) -> bool {
        let has_phis = || self.instructions().any(|instruction| instruction.role == Role::Phi);
        self.property("noPhis").map_or_else(has_phis, |none| !none)
    }

    pub fn has_virtual_registers(&self) -> bool {
        let code = self.instructions().filter(|instruction| instruction.role != Role::Debug);
        code.flat_map(|instruction| instruction.regs()).any(|operand| operand.virtual_register().is_some())
    }

    /// AMDGPU saves scalar registers before it lowers the frame, so only the frame's size tells there.
    pub fn has_lowered_frame(&self) -> bool {
        self.frame_number("stackSize").is_some_and(|size| size != 0)
            || (self.target().arch != Arch::Amdgpu && self.frame_flag("isCalleeSavedInfoValid"))
    }

    pub fn awaits_frame_lowering(&self) -> bool {
        let mut operands = self.instructions().flat_map(|instruction| &instruction.operands);
        let says_so = self.frame_field("isCalleeSavedInfoValid").is_some();
        !self.has_lowered_frame() && (says_so || operands.any(|operand| matches!(operand, Operand::Slot(_))))
    }
}
