//! Steps that remove blocks, instructions and operands.

use super::{Picker, repair};
use crate::ids::BlockId;
use crate::model::{File, Function, Instruction, Operand, RegFlags};
use crate::target::{Role, Traits};

pub fn debug_information(file: &mut File, picker: &mut Picker) {
    for function in file.functions.iter_mut().filter(|_| picker.picks()) {
        for block in &mut function.blocks {
            block.instructions.retain(|instruction| instruction.role != Role::Debug);
        }
        function.instructions_mut().for_each(|instruction| instruction.annotations = "");
        function.slots.iter_mut().for_each(|slot| slot.other.retain(|entry| !entry.key.starts_with("debug-info")));
        function.fields.retain(|field| !matches!(field.key, "debugValueSubstitutions" | "entry_values" | "callSites"));
    }
}

/// Names of IR blocks and values, which keep an IR body alive.
pub fn links_to_ir(file: &mut File, picker: &mut Picker) {
    for function in file.functions.iter_mut().filter(|_| picker.picks()) {
        function.slots.iter_mut().for_each(|slot| slot.name = "");
        for block in &mut function.blocks {
            let attributes = block.label.find(" (").map_or("", |start| &block.label[start..]);
            block.label = if attributes.contains("%ir-block") && !attributes.contains(',') { "" } else { attributes };
        }
        for memory in function.instructions_mut().flat_map(|instruction| &mut instruction.memory) {
            let pointer = [" from %ir.", " into %ir.", " on %ir."].iter().find_map(|start| memory.head.find(start));
            let kept = |part: &&str| part.starts_with("align") || part.starts_with("addrspace");
            if let Some(end) = pointer.or_else(|| memory.head.find(", !")).filter(|_| memory.slot.is_none()) {
                let details = memory.head[end..].trim_end_matches(')').split(", ").filter(kept);
                let parts: Vec<&str> = std::iter::once(&memory.head[..end]).chain(details).collect();
                memory.head = format!("{})", parts.join(", ")).into();
            }
        }
    }
}

/// Removes the blocks that `goes` marks, and every mention of them.
fn remove_blocks(function: &mut Function, goes: &[bool]) {
    let mut kept = (0usize..).map(BlockId::from);
    let moved: Vec<Option<BlockId>> = goes.iter().map(|goes| if *goes { None } else { kept.next() }).collect();
    let relink = |block: &mut BlockId| moved[*block].map(|new| *block = new).is_some();
    let mut marks = goes.iter();
    function.blocks.retain(|_| marks.next() == Some(&false));
    let mut changed = Vec::new();
    for (id, block) in function.block_ids().zip(&mut function.blocks) {
        let before = block.successors.len();
        block.successors.retain_mut(|successor| relink(&mut successor.block));
        changed.extend((block.successors.len() < before).then_some(id));
        block.instructions.retain_mut(|instruction| {
            if instruction.role == Role::Phi && !instruction.operands.is_empty() {
                let inputs = instruction.operands.split_off(1);
                let stays = |[_, from]: &&[Operand; 2]| from.block().is_some_and(|from| moved[from].is_some());
                instruction.operands.extend(inputs.as_chunks().0.iter().filter(stays).flatten().cloned());
            }
            instruction
                .operands
                .iter_mut()
                .all(|operand| if let Operand::Block(to) = operand { relink(to) } else { true })
        });
    }
    function.jump_tables.iter_mut().for_each(|table| table.blocks.retain_mut(relink));
    repair::call_frames(function);
    repair::control_flow(function, changed.into_iter());
}

pub fn blocks(file: &mut File, picker: &mut Picker) {
    for function in file.functions.iter_mut().filter(|function| function.blocks.len() > 1) {
        let mut goes: Vec<bool> = function.blocks.iter().map(|_| picker.picks()).collect();
        goes[0] &= goes.contains(&false);
        if goes.contains(&true) {
            remove_blocks(function, &goes);
        }
    }
}

/// Appends a block to the one before it, whose own branches go.
pub fn boundaries(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let goes: Vec<bool> = function.block_ids().map(|id| id.0 > 0 && picker.picks()).collect();
        for index in (0..goes.len()).rev().filter(|&index| goes[index]) {
            let later = std::mem::take(&mut function.blocks[index]);
            let earlier = &mut function.blocks[index - 1];
            earlier.instructions.retain(|instruction| !instruction.is(Traits::TERMINATOR));
            earlier
                .instructions
                .extend(later.instructions.into_iter().filter(|instruction| instruction.role != Role::Phi));
            (earlier.successors, earlier.lists_successors) = (later.successors, later.lists_successors);
        }
        if goes.contains(&true) {
            remove_blocks(function, &goes);
        }
    }
}

pub fn instructions(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let (mut changed, mut is_touched) = (Vec::new(), false);
        for (id, block) in function.block_ids().zip(&mut function.blocks) {
            let mut goes = false;
            block.instructions.retain(|instruction| {
                goes = if instruction.bundled { goes } else { picker.picks() };
                is_touched |= goes;
                changed.extend((goes && instruction.is(Traits::TERMINATOR)).then_some(id));
                !goes
            });
        }
        if is_touched {
            repair::call_frames(function);
            repair::control_flow(function, changed.into_iter());
        }
    }
}

pub fn register_flags(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        for flag in [RegFlags::RENAMABLE, RegFlags::KILLED, RegFlags::DEAD].into_iter().filter(|_| picker.picks()) {
            function.instructions_mut().flat_map(Instruction::regs_mut).for_each(|operand| operand.flags -= flag);
        }
    }
}

/// Implicit operands that the opcode does not list, memory operands, and flags.
pub fn operands(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let opcodes = &function.target().opcodes;
        for instruction in function.instructions_mut() {
            let description = opcodes.describe(instruction.opcode);
            let mut listed =
                description.into_iter().flat_map(|known| known.implicit_defs().chain(known.implicit_uses()));
            instruction.operands.retain(|operand| !operand.is_implicit() || listed.next().is_some() || !picker.picks());
            instruction.memory.retain(|_| !picker.picks());
            for text in [&mut instruction.flags, &mut instruction.annotations] {
                *text = if !text.is_empty() && picker.picks() { "" } else { text };
            }
        }
    }
}

pub fn live_ins(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        function.live_ins.retain(|_| !picker.picks());
        function.blocks.iter_mut().for_each(|block| block.live_ins.retain(|_| !picker.picks()));
    }
}

/// Turns an instruction into an IMPLICIT_DEF of its result, which frees those that compute its inputs.
pub fn computations(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let blanks = ["IMPLICIT_DEF", "G_IMPLICIT_DEF"].map(|name| function.build(name, Vec::new()));
        for instruction in function.instructions_mut() {
            let has_result =
                instruction.reg(0).is_some_and(|result| result.is_def() && !result.has(RegFlags::IMPLICIT));
            let has_input = instruction.regs().any(|input| input.reads() && input.virtual_register().is_some());
            if has_result
                && has_input
                && instruction.role != Role::Phi
                && !instruction.is(Traits::TERMINATOR)
                && picker.picks()
            {
                let blank = blanks[usize::from(instruction.is(Traits::GENERIC))].clone();
                *instruction =
                    Instruction { operands: instruction.operands[..1].to_vec(), bundled: instruction.bundled, ..blank };
            }
        }
    }
}
