//! RISC-V frame lowering. The layout and the choice of scratch registers follow llc 22, so the outputs can be compared.

mod debug;
mod emit;
mod layout;
mod probes;
mod prologue;
mod scavenge;
mod vectors;

use super::{Refusal, check_common};
use crate::ids::BlockId;
use crate::model::{Function, Instruction, LiveIn, Operand};
use crate::numbered::{Space, numbered};
use crate::riscv::{Register, STACK_ALIGNMENT, Segments, fits_immediate, unusual_frame};
use crate::target::{Role, Traits};
use emit::{Emitter, Item};
use layout::{Frame, Location};

pub fn run(function: &mut Function) -> Result<(), Refusal> {
    check_common(function)?;
    if let Some(what) = unusual_frame(function) {
        return Err(what);
    }
    if function.has_virtual_registers() || function.has_lowered_frame() {
        return Err(
            if function.has_lowered_frame() { "a frame that is lowered already" } else { "virtual registers" }.into()
        );
    }
    if function.blocks.is_empty() {
        return Ok(());
    }
    let (save, restore) = (point(function, "savePoint")?, point(function, "restorePoint")?);
    let frame = Frame::lay_out(function)?;
    let mut blocks = Vec::new();
    for id in function.block_ids() {
        let instructions = std::mem::take(&mut function.blocks[id].instructions);
        let returns = instructions.last().is_some_and(|last| last.is(Traits::RETURN));
        let restores = if save.is_some() {
            restore == Some(id) && (returns || !function.blocks[id].successors.is_empty())
        } else {
            returns
        };
        let mut emitter = Emitter::new(function, &frame);
        if id == save.unwrap_or(BlockId(0)) {
            emitter.prologue();
        }
        let body = instructions
            .iter()
            .position(|instruction| instruction.is(Traits::TERMINATOR))
            .unwrap_or(instructions.len());
        let mut instructions = instructions.into_iter();
        instructions.by_ref().take(body).try_for_each(|instruction| emitter.lower(instruction))?;
        if restores {
            emitter.epilogue();
        }
        instructions.try_for_each(|instruction| emitter.lower(instruction))?;
        blocks.push(emitter.items);
    }
    keep_callee_saved_live(function, &frame, save.unwrap_or(BlockId(0)), restore.filter(|_| save.is_some()));
    for (id, items) in function.block_ids().zip(blocks) {
        function.blocks[id].instructions = scavenge::resolve(function, &frame, id, items)?;
    }
    probes::split_loops(function, save.unwrap_or(BlockId(0)));
    if let Some(info) = function.field("frameInfo") {
        let kept = info
            .children()
            .iter()
            .filter(|entry| !matches!(entry.key, "savePoint" | "restorePoint"))
            .cloned()
            .collect();
        *function.edit_field("frameInfo") = crate::yaml::Node::Map(kept);
    }
    Ok(())
}

/// The block that shrink-wrapping chose, if it ran.
fn point(function: &Function, key: &str) -> Result<Option<BlockId>, Refusal> {
    let mut numbers = Vec::new();
    if let Some(field) = function.frame_field(key) {
        field.each_scalar(&mut |text| {
            numbers.extend(numbered(text).filter(|name| name.space == Space::Block).map(|name| name.number))
        });
    }
    match numbers[..] {
        [] => Ok(None),
        [number] => Ok(function.block_ids().find(|&id| function.blocks[id].number == number)),
        _ => Err(format!("more than one `{key}`")),
    }
}

/// Until they are saved, and once they are restored, the callee-saved registers hold the caller's values.
fn keep_callee_saved_live(function: &mut Function, frame: &Frame, save: BlockId, restore: Option<BlockId>) {
    let mut is_outside = vec![false; function.blocks.len()];
    let mut pending = vec![BlockId(0), save];
    pending.extend(restore.into_iter().flat_map(|restore| function.blocks[restore].successor_ids()));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_outside[id], true) && id != save {
            pending.extend(function.blocks[id].successor_ids());
        }
    }
    let saved = frame.saves.iter().filter(|save| !frame.convention.reserved.contains(&save.register));
    for register in saved.map(|save| save.register.physical(save.bytes)) {
        for (block, _) in function.blocks.iter_mut().zip(&is_outside).filter(|(_, is_outside)| **is_outside) {
            if block.live_ins.iter().all(|live| live.register != register) {
                block.live_ins.push(LiveIn { register, lanes: None });
            }
        }
    }
}

impl<'a> Emitter<'_, 'a> {
    /// Emits an instruction of the body, without its call-frame markers and frame indices.
    fn lower(&mut self, mut instruction: Instruction<'a>) -> Result<(), Refusal> {
        let (function, frame) = (self.function, self.frame);
        let opcodes = &function.target().opcodes;
        let opens = opcodes.opens_call_frame(instruction.opcode);
        if opens || opcodes.closes_call_frame(instruction.opcode) {
            if frame.is_dynamic {
                let size = layout::align_up(instruction.imm(0).unwrap_or(0), STACK_ALIGNMENT);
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
        let mut slots =
            instruction.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.slot()?)));
        let (first, others): (_, Vec<_>) = (slots.next(), slots.collect());
        let name = function.opcode_name(instruction.opcode);
        let mut far = None;
        for (index, slot) in first.into_iter().chain(others) {
            let rule = opcodes.describe(instruction.opcode).and_then(|known| known.operands().nth(index + 1));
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
            let low = Some(total << 52 >> 52).filter(|&low| own.is_some() && takes(low)).unwrap_or(0);
            instruction.operands[index] = emit::read(base);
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
