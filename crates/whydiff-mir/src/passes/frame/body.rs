//! Lowering the body: call-frame markers go, and frame indices become a register and an offset.

use super::debug;
use super::emit::{Emitter, Item, low_part, read};
use super::layout::{Location, align_up};
use crate::model::{Instruction, Operand};
use crate::passes::Refusal;
use crate::riscv::{Register, STACK_ALIGNMENT, Segments, fits_immediate};
use crate::target::Role;

impl<'a> Emitter<'_, 'a> {
    /// Emits an instruction of the body, without its call-frame markers and frame indices.
    pub fn lower(&mut self, mut instruction: Instruction<'a>) -> Result<(), Refusal> {
        let (function, frame) = (self.function, self.frame);
        let opcodes = &function.target().opcodes;
        let opens = opcodes.opens_call_frame(instruction.opcode);
        if opens || opcodes.closes_call_frame(instruction.opcode) {
            if frame.is_dynamic {
                let size = align_up(instruction.imm(0).unwrap_or(0), STACK_ALIGNMENT);
                match opens {
                    true => self.allocate(size, None),
                    false => self.add(Register::STACK, Register::STACK, size, STACK_ALIGNMENT),
                }
            }
            return Ok(());
        }
        if instruction.role == Role::Debug {
            debug::lower(function, frame, &mut instruction);
        }
        if let Some(segments) = Segments::of(function, &instruction) {
            self.lower_segments(&segments, &instruction);
            return Ok(());
        }
        let slots =
            instruction.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.slot()?)));
        let slots: Vec<_> = slots.collect();
        let name = function.opcode_name(instruction.opcode);
        let mut far = None;
        for (index, slot) in slots {
            let rule = opcodes.operand_rule(instruction.opcode, index + 1);
            let range =
                rule.and_then(|rule| function.subtarget.immediate_range(rule)).filter(|range| range.least == -2048);
            let own = instruction.imm(index + 1).filter(|_| range.is_some() || instruction.role == Role::InlineAsm);
            let Location { base, bytes: offset, vectors } = frame.address(function, slot);
            let total = offset.checked_add(own.unwrap_or(0)).filter(|total| i32::try_from(total.abs() + 4096).is_ok());
            let total = total.ok_or("a frame offset beyond 32 bits")?;
            let result = instruction.reg(0).and_then(|result| Register::within(result.physical()?).next());
            if let Some(to) = result.filter(|_| name == "ADDI") {
                let annotations = instruction.annotations;
                if vectors != 0 {
                    self.items.push(Item::Add {
                        to,
                        from: Location { base, bytes: total, vectors },
                        flags: "",
                        annotations,
                    });
                    return Ok(());
                } else if !fits_immediate(total) || (to, total) == (base, 0) {
                    self.annotations = annotations;
                    self.add(to, base, total, 1);
                    self.annotations = "";
                    return Ok(());
                }
            }
            // Accesses to a pair of words add 4 to their offset.
            let takes = |low: i64| {
                range.as_ref().is_none_or(|range| range.contains(low)) && (!name.contains("RV32") || low < 2044)
            };
            let low = Some(low_part(total)).filter(|&low| own.is_some() && takes(low)).unwrap_or(0);
            instruction.operands[index] = read(base);
            if own.is_some() {
                instruction.operands[index + 1] = Operand::Imm(low, "");
            }
            let address = Location { base, bytes: total - low, vectors };
            if (total != low || vectors != 0) && far.replace((index, address)).is_some() {
                return Err(format!("two distant stack objects in one {name}"));
            }
        }
        self.items.push(match far {
            Some((operand, address)) => Item::Access { instruction, operand, address },
            None => Item::Plain(instruction),
        });
        Ok(())
    }
}
