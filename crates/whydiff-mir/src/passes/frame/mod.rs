//! RISC-V frame lowering. The layout and the choice of scratch registers follow llc 22, so the outputs can be compared.

mod body;
mod debug;
mod emit;
mod layout;
mod probes;
mod prologue;
mod scavenge;
mod vectors;

use super::{Refusal, check_common};
use crate::ids::BlockId;
use crate::model::{Function, LiveIn};
use crate::numbered::{Space, numbered};
use crate::riscv::unusual_frame;
use crate::target::Traits;
use emit::Emitter;
use layout::Frame;

pub fn run(function: &mut Function) -> Result<(), Refusal> {
    check_common(function)?;
    if let Some(what) = unusual_frame(function) {
        return Err(what);
    }
    if function.has_lowered_frame() {
        return Err("a frame that is lowered already".into());
    }
    if function.has_virtual_registers() {
        return Err("virtual registers".into());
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
