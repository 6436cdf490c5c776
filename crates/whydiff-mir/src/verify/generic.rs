//! The types of GlobalISel's generic registers and opcodes.

use super::Checker;
use crate::error::Rule;
use crate::model::{Instruction, LowLevelType, Operand, RegFlags, RegOperand, RegisterKind, Symbolic, VirtualRegister};
use crate::target::{Description, OperandType, Role, Traits};

impl<'a> Checker<'_, 'a> {
    pub(super) fn generic_register_problem(
        &self,
        instruction: &Instruction,
        operand: &RegOperand,
        register: &VirtualRegister,
    ) -> Option<String> {
        let holds = |property| self.function.property(property) == Some(true);
        let problem = if instruction.role == Role::Debug {
            return None;
        } else if register.low_level_type.is_empty() {
            "has no type"
        } else if operand.has(RegFlags::UNDEF) {
            "cannot be `undef`"
        } else if operand.sub.is_some() {
            "cannot have a sub-register"
        } else if holds("selected") {
            "is in a function that says `selected: true`"
        } else if !matches!(register.kind, RegisterKind::Bank(_)) && holds("regBankSelected") {
            "has no bank, though the function says `regBankSelected: true`"
        } else {
            return None;
        };
        Some(format!("is the generic register %{}, which {problem}", register.name))
    }

    fn type_text(&self, instruction: &Instruction, index: usize) -> &'a str {
        let register = instruction.reg(index).and_then(RegOperand::virtual_register);
        register.map_or("", |register| self.function.registers[register].low_level_type)
    }

    pub(super) fn generic(&mut self, instruction: &Instruction<'a>, description: Description) {
        if instruction.role == Role::Copy {
            return self.generic_copy(instruction);
        }
        // Targets have generic opcodes too, after the last shared one, and are looser with their types.
        if !instruction.is(Traits::GENERIC) || Some(instruction.opcode) > self.target.opcodes.names.find("G_UBFX") {
            return;
        }
        let mut first_of_type = [None; 6];
        for (index, rule) in description.operands().enumerate() {
            let OperandType::Generic(group) = rule.kind else { continue };
            let first = *first_of_type[usize::from(group)].get_or_insert(index);
            let (found, expected) = (self.type_text(instruction, index), self.type_text(instruction, first));
            if found.is_empty() {
                self.report_operand(instruction, index, Rule::Type, "must be a virtual register with a type");
            } else if found != expected && !expected.is_empty() {
                let message = format!("is {found}, but must have the type of operand {first}, {expected}");
                self.report_operand(instruction, index, Rule::Type, message);
            }
        }
        if instruction.regs().any(|operand| operand.physical().is_some() && !operand.has(RegFlags::IMPLICIT)) {
            self.report_instruction(instruction, Rule::Type, "is generic, so it cannot take a physical register");
        }
        let types: Vec<_> = (0..instruction.operands.len())
            .filter_map(|index| LowLevelType::parse(self.type_text(instruction, index)))
            .collect();
        if let Some(need) = unmet_need(self.function.opcode_name(instruction.opcode), instruction, &types) {
            self.report_instruction(instruction, Rule::Type, format!("needs {need}"));
        }
    }

    fn generic_copy(&mut self, copy: &Instruction<'a>) {
        let (to, from) = (self.type_text(copy, 0), self.type_text(copy, 1));
        if !to.is_empty() && !from.is_empty() && to != from {
            self.report_instruction(copy, Rule::Type, format!("cannot turn {from} into {to}"));
        }
    }
}

/// What the opcode asks of the types of its registers, if they fail it.
fn unmet_need(opcode: &str, instruction: &Instruction, types: &[LowLevelType]) -> Option<&'static str> {
    let differ = |left: Option<u64>, right: Option<u64>| left.zip(right).is_some_and(|(left, right)| left != right);
    let total = |parts: &[LowLevelType]| parts.iter().map(|part| part.bits()).sum::<Option<u64>>();
    let alike = |parts: &[LowLevelType]| parts.windows(2).all(|pair| pair[0] == pair[1]);
    let grows = |from: &LowLevelType, to: &LowLevelType| {
        from.count == to.count && from.element_bits().zip(to.element_bits()).is_some_and(|(from, to)| from < to)
    };
    let has = |kind| {
        instruction.operands.iter().any(|operand| matches!(operand, Operand::Symbolic(found, _) if *found == kind))
    };
    Some(match (opcode, types) {
        ("G_SEXT" | "G_ZEXT" | "G_ANYEXT" | "G_FPEXT", [to, from]) if !grows(from, to) => "a wider result",
        ("G_TRUNC" | "G_FPTRUNC", [to, from]) if !grows(to, from) => "a narrower result",
        ("G_BITCAST", [to, from]) if to == from || differ(to.bits(), from.bits()) => "another type of the same width",
        ("G_INTTOPTR", [pointer, integer]) | ("G_PTRTOINT", [integer, pointer])
            if !pointer.is_pointer() || integer.is_pointer() =>
        {
            "a pointer and an integer"
        }
        ("G_PTR_ADD" | "G_PTRMASK", [pointer, _, integer]) if !pointer.is_pointer() || integer.is_pointer() => {
            "a pointer and an integer"
        }
        ("G_LOAD" | "G_STORE" | "G_SEXTLOAD" | "G_ZEXTLOAD", [_, address]) if !address.is_pointer() => "a pointer",
        ("G_LOAD" | "G_STORE" | "G_SEXTLOAD" | "G_ZEXTLOAD", _) if instruction.memory.len() != 1 => {
            "one memory operand"
        }
        ("G_CONSTANT", [result]) if result.count.is_some() || constant_bits(instruction).is_none() => "a typed integer",
        ("G_CONSTANT", [result]) if differ(result.bits(), constant_bits(instruction)) => "an integer of its width",
        ("G_FCONSTANT", _) if !has(Symbolic::Float) => "a floating-point constant",
        ("G_ICMP" | "G_FCMP", _) if !has(Symbolic::Predicate) => "a predicate",
        ("G_ICMP" | "G_FCMP", [result, input, _]) if result.count != input.count => "a result for each element",
        ("G_PHI", _) if !alike(types) => "one type throughout",
        ("G_MERGE_VALUES" | "G_BUILD_VECTOR" | "G_CONCAT_VECTORS", [whole, parts @ ..])
        | ("G_UNMERGE_VALUES", [parts @ .., whole])
            if !alike(parts) || differ(whole.bits(), total(parts)) =>
        {
            "parts of one type that add up to the whole"
        }
        _ if opcode.starts_with("G_INTRINSIC") && instruction.is(Traits::VARIADIC) && !has(Symbolic::Intrinsic) => {
            "an intrinsic"
        }
        _ => return None,
    })
}

fn constant_bits(instruction: &Instruction) -> Option<u64> {
    let Operand::Symbolic(Symbolic::Integer, text) = instruction.operands.get(1)? else { return None };
    text.strip_prefix('i')?.split(' ').next()?.parse().ok()
}
