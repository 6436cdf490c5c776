//! The number and the kinds of an instruction's operands, their flags and their ties.

use super::Checker;
use crate::error::Rule;
use crate::ids::PhysReg;
use crate::model::{Instruction, Operand, RegFlags, Symbolic};
use crate::target::{Arch, Description, OperandRule, OperandType, Role, Traits};

/// Whether it may follow the operands that an opcode lists.
fn may_be_extra(operand: &Operand) -> bool {
    match operand {
        Operand::Mask(_) | Operand::Symbolic(Symbolic::CustomMask | Symbolic::Metadata, _) => true,
        Operand::Symbolic(_, text) => text.starts_with("<mcsymbol") || text.starts_with("liveout"),
        _ => operand.is_implicit(),
    }
}

impl<'a> Checker<'_, 'a> {
    /// Returns whether the instruction has all the operands that its opcode lists.
    pub(super) fn operands(&mut self, instruction: &Instruction<'a>, description: Description) -> bool {
        let (listed, variadic) = (description.operands().len(), instruction.is(Traits::VARIADIC));
        let explicit = instruction.operands.iter().take_while(|operand| !operand.is_implicit()).count();
        // RISC-V's exact conversions once had no rounding mode.
        let is_older_form =
            || self.is_older && explicit == 2 && self.function.opcode_name(instruction.opcode).starts_with("FCVT_");
        let extra = instruction.operands.get(listed..).unwrap_or_default();
        if (explicit < listed && !is_older_form()) || (!variadic && !extra.iter().all(may_be_extra)) {
            let least = if variadic { "at least " } else { "" };
            let message = format!("takes {least}{listed} explicit operands, but has {explicit}");
            self.report_instruction(instruction, Rule::Operands, message);
        }
        // A patch point's result is optional, which shifts the rest.
        let is_patch_point = variadic && self.function.opcode_name(instruction.opcode) == "PATCHPOINT";
        for (index, rule) in description.operands().enumerate().take(if is_patch_point { 0 } else { explicit }) {
            if index < description.defs() {
                if !instruction.reg(index).is_some_and(|operand| operand.is_def() || rule.optional_def) {
                    self.report_operand(instruction, index, Rule::Operands, "must be a register that it defines");
                }
            } else if !(variadic && index + 1 == listed) {
                self.input(instruction, index, rule);
            }
        }
        self.implicit_operands(instruction, description);
        self.ties(instruction, description);
        self.memory_operands(instruction);
        if explicit >= listed {
            self.shared_opcodes(instruction, explicit);
            if self.target.arch == Arch::X86 {
                self.x86_address(instruction, description);
            }
        }
        explicit >= listed
    }

    fn input(&mut self, instruction: &Instruction<'a>, index: usize, rule: OperandRule) {
        let range = self.function.subtarget.immediate_range(rule);
        let problem = match (&instruction.operands[index], rule.kind, range) {
            (Operand::Reg(operand), ..)
                if operand.is_def() && !rule.optional_def && !instruction.is(Traits::VARIADIC_DEFS) =>
            {
                "is an input, but is marked as a def".into()
            }
            (Operand::Reg(_) | Operand::Slot(_), OperandType::Register, _) => return,
            (_, OperandType::Register, _) => "must be a register".into(),
            (Operand::Reg(_), OperandType::Immediate | OperandType::PcRelative, _) => "cannot be a register".into(),
            (Operand::Reg(_), _, Some(range)) if !range.takes_registers => "cannot be a register".into(),
            (Operand::Reg(_), ..) => return,
            (&Operand::Imm(value, _), _, Some(range)) if !range.contains(value) => {
                let step = if range.step > 1 { format!(" in steps of {}", range.step) } else { String::new() };
                let zero = if range.least < 0 && !range.takes_zero { ", and not 0" } else { "" };
                format!("is {value}, but must be from {} to {}{step}{zero}", range.least, range.greatest)
            }
            (Operand::Imm(..), ..) => return,
            (_, _, Some(range)) if !range.takes_symbols => "must be an immediate".into(),
            _ => return,
        };
        self.report_operand(instruction, index, Rule::Operands, problem);
    }

    fn implicit_operands(&mut self, instruction: &Instruction<'a>, description: Description) {
        // A call's mask may stand for what its opcode lists, and the lists have grown over the versions.
        if instruction.is(Traits::CALL) || self.is_older {
            return;
        }
        let (function, arch) = (self.function, self.target.arch);
        // With 32 lanes in a wave, AMDGPU uses the low half of the register that the opcode lists.
        let stands_for = |found: PhysReg, listed: PhysReg| {
            found == listed
                || (arch == Arch::Amdgpu
                    && (function.register_name(found), function.register_name(listed)) == ("vcc_lo", "vcc"))
        };
        let defs = description.implicit_defs().map(|register| (register, true));
        for (listed, is_def) in defs.chain(description.implicit_uses().map(|register| (register, false))) {
            let mut candidates = instruction.regs().filter(|operand| operand.is_def() == is_def);
            if !candidates.any(|operand| operand.physical().is_some_and(|found| stands_for(found, listed))) {
                // The x87 stack pass leaves this one out.
                if function.register_name(listed) == "st0" {
                    continue;
                }
                let flag = if is_def { "implicit-def" } else { "implicit" };
                let message = format!("lacks `{flag} ${}`", function.register_name(listed));
                self.report_instruction(instruction, Rule::Operands, message);
            }
        }
    }

    fn ties(&mut self, instruction: &Instruction<'a>, description: Description) {
        let mut rules = description.operands();
        for (index, operand) in instruction.operands.iter().enumerate() {
            let rule = rules.next().filter(|_| !operand.is_implicit());
            let required = rule.and_then(|rule| rule.tied_to);
            let written = operand.reg().and_then(|operand| operand.tied_def).map(usize::from);
            let Some(def) = written.or(required) else { continue };
            let problem = match (operand.reg(), instruction.reg(def).filter(|def| def.is_def())) {
                _ if rule.is_some() && required != Some(def) => format!("cannot be tied to operand {def}"),
                (Some(used), Some(defined)) if !used.is_def() => {
                    if used.physical().is_none() || used.reg == defined.reg {
                        continue;
                    }
                    let (used, defined) = (self.function.reg_text(used.reg), self.function.reg_text(defined.reg));
                    format!("is {used}, but is tied to operand {def}, which is {defined}")
                }
                _ => format!("is tied to operand {def}, so it must be a register use, and that a def"),
            };
            self.report_operand(instruction, index, Rule::Tie, problem);
        }
    }

    fn memory_operands(&mut self, instruction: &Instruction<'a>) {
        if matches!(instruction.role, Role::InlineAsm | Role::Bundle) {
            return;
        }
        for memory in &instruction.memory {
            if !instruction.is(Traits::MAY_LOAD) && memory.loads() {
                self.report_instruction(instruction, Rule::Memory, "cannot load, but a memory operand says it does");
            }
            if !instruction.is(Traits::MAY_STORE) && memory.stores() {
                self.report_instruction(instruction, Rule::Memory, "cannot store, but a memory operand says it does");
            }
        }
    }

    /// The opcodes of all targets whose operands follow a pattern.
    fn shared_opcodes(&mut self, instruction: &Instruction<'a>, explicit: usize) {
        let operands = &instruction.operands[..explicit];
        let is_reg = |operand: &Operand| operand.reg().is_some();
        let is_index = |operand: &Operand| matches!(operand, Operand::SubIndex(_) | Operand::Imm(1.., _));
        let pairs = |second: &dyn Fn(&Operand) -> bool| {
            let (pairs, odd) = operands[1..].as_chunks();
            odd.is_empty()
                && pairs.iter().all(|[first, other]| first.reg().is_some_and(|first| !first.is_def()) && second(other))
        };
        let pattern = match self.function.opcode_name(instruction.opcode) {
            "PHI" | "G_PHI" if !pairs(&|operand| operand.block().is_some()) => "pairs of a register and a block",
            "PHI" | "G_PHI" if instruction.regs().any(|operand| operand.virtual_register().is_none()) => {
                "only virtual registers"
            }
            "PHI" | "G_PHI" if explicit < instruction.operands.len() => "no implicit operands",
            "COPY" if !is_reg(&operands[1]) => "a register",
            "REG_SEQUENCE" if !pairs(&is_index) => "pairs of a register and a sub-register index",
            "REG_SEQUENCE" if instruction.reg(0).is_some_and(|def| def.physical().is_some() || def.sub.is_some()) => {
                "a whole virtual register as its result"
            }
            "INSERT_SUBREG" | "SUBREG_TO_REG" if !is_reg(&operands[2]) || !is_index(&operands[3]) => {
                "a register and a sub-register index last"
            }
            "DBG_VALUE" if explicit != 4 => "4 operands",
            "INLINEASM" | "INLINEASM_BR" if !Self::is_inline_assembly(instruction) => {
                "a string, flags, and then groups that each start with their count"
            }
            _ => return,
        };
        self.report_instruction(instruction, Rule::Operands, format!("takes {pattern}"));
    }

    fn is_inline_assembly(instruction: &Instruction) -> bool {
        let [Operand::Symbolic(Symbolic::ExternalSymbol, _), Operand::Imm(..), groups @ ..] = &instruction.operands[..]
        else {
            return false;
        };
        let mut rest = groups;
        while let [Operand::Imm(flags, _), after @ ..] = rest {
            let Some(after) = after.get((*flags as usize & 0xffff) >> 3..) else { return false };
            rest = after;
        }
        rest.iter().all(may_be_extra)
    }

    fn x86_address(&mut self, instruction: &Instruction<'a>, description: Description) {
        let in_address = |rule: &OperandRule| rule.kind == OperandType::Memory;
        let Some(base) = description.operands().position(|rule| in_address(&rule)) else { return };
        if description.operands().skip(base).take_while(in_address).count() < 5 {
            return;
        }
        let has_index = instruction.reg(base + 2).is_some_and(|index| index.reg != crate::model::Reg::None);
        if has_index && !matches!(instruction.imm(base + 1), Some(1 | 2 | 4 | 8)) {
            self.report_operand(instruction, base + 1, Rule::Operands, "is a scale, so it must be 1, 2, 4 or 8");
        }
        if instruction.imm(base + 3).is_some_and(|displacement| i32::try_from(displacement).is_err()) {
            self.report_operand(instruction, base + 3, Rule::Operands, "is a displacement, so it must fit 32 bits");
        }
    }

    pub(super) fn register_flags(&mut self, instruction: &Instruction<'a>, index: usize) {
        let Some(operand) = instruction.reg(index) else { return };
        let problem = if operand.has(if operand.is_def() { RegFlags::KILLED } else { RegFlags::DEAD }) {
            if operand.is_def() { "is a def, so it cannot be `killed`" } else { "is a use, so it cannot be `dead`" }
        } else if operand.is_def() && operand.has(RegFlags::UNDEF) && operand.sub.is_none() {
            if operand.virtual_register().is_none() {
                return;
            }
            "is an `undef` def, which needs a sub-register"
        } else if operand.has(RegFlags::RENAMABLE)
            && operand.physical().is_some_and(|register| self.is_reserved(register))
        {
            "is reserved, so it cannot be `renamable`"
        } else {
            return;
        };
        self.report_operand(instruction, index, Rule::Operands, problem);
    }

    /// Whether `register` is reserved whatever the function's register budget.
    fn is_reserved(&self, register: PhysReg) -> bool {
        self.function.subtarget.reserved().contains(register) && !self.function.is_in_budget(register)
    }
}
