//! Debug values that point into the frame.

use super::layout::{Frame, Location};
use crate::model::{Function, Instruction, Operand, Reg, RegFlags, RegOperand, Symbolic};

/// Turns a stack object into its base register, and puts its offset in front of the expression.
pub fn lower(function: &Function, frame: &Frame, instruction: &mut Instruction) {
    if let [location, indirection, _, Operand::Symbolic(Symbolic::Metadata, expression)] = &mut instruction.operands[..]
        && let Some(slot) = location.slot()
        && let Some(steps) = expression.strip_prefix("!DIExpression(").and_then(|rest| rest.strip_suffix(')'))
        && !steps.contains("DW_OP_stack_value")
        && let Location { base, bytes: offset, vectors: 0 } = frame.address(function, slot)
    {
        let (steps, fragment) = steps.split_at(steps.find("DW_OP_LLVM_fragment").unwrap_or(steps.len()));
        let shift = match offset {
            0 => String::new(),
            1.. => format!("DW_OP_plus_uconst, {offset}"),
            _ => format!("DW_OP_constu, {}, DW_OP_minus", -offset),
        };
        // Without indirection the variable's value is the address itself.
        let is_value = indirection.imm().is_none() && steps.is_empty();
        let parts = [
            shift.as_str(),
            steps.trim_end_matches([',', ' ']),
            if is_value { "DW_OP_stack_value" } else { "" },
            fragment,
        ];
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        *expression = format!("!DIExpression({})", parts.join(", ")).into();
        *location = super::emit::read(base);
    }
    // In any other form the location is given up, which is never wrong.
    for operand in instruction.operands.iter_mut().filter(|operand| operand.slot().is_some()) {
        *operand = Operand::Reg(RegOperand::new(Reg::None, RegFlags::empty()));
    }
}
