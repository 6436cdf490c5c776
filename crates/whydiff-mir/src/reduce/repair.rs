//! Making a function well formed again after parts of it were removed.

use foldhash::HashSet;

use crate::ids::{BlockId, PhysReg, VirtReg};
use crate::model::{Function, Instruction, LiveIn, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Role, Traits};
use crate::verify::{Absence, UndefinedUse, undefined_uses};

/// One repair can uncover the next use. A candidate that needs more rounds than this is given up.
const MAX_ROUNDS: usize = 32;

const ENDS_LIFE: RegFlags = RegFlags::KILLED.union(RegFlags::DEAD);

/// Gives each use a value again. Physical registers become live-in where they can, which keeps the pressure up.
pub fn liveness(function: &mut Function) {
    for _ in 0..MAX_ROUNDS {
        let uses = undefined_uses(function);
        if uses.is_empty() {
            return;
        }
        let defs = function.instructions().flat_map(Instruction::regs).filter(|operand| operand.is_def());
        let defined: HashSet<Reg> = defs.map(|operand| operand.reg).collect();
        let takes_live_ins = !function.may_have_phis();
        let (mut revived, mut lost, mut generic) = (HashSet::default(), HashSet::default(), Vec::new());
        for site in uses {
            let instruction = &function.blocks[site.block].instructions[site.instruction];
            let is_repaired = match instruction.reg(site.operand).map_or(Reg::None, |operand| operand.reg) {
                Reg::Physical(register) => physical(function, site, register, takes_live_ins || site.block.0 == 0),
                reg if site.absence != Absence::Undefined => {
                    revived.insert(reg);
                    true
                }
                Reg::Virtual(register) if !function.registers[register].low_level_type.is_empty() => {
                    generic.push(register);
                    true
                }
                reg if defined.contains(&reg) => false,
                reg => {
                    lost.insert(reg);
                    true
                }
            };
            let operands = &mut function.blocks[site.block].instructions[site.instruction].operands;
            if let Some(operand) = operands[site.operand].reg_mut().filter(|_| !is_repaired) {
                operand.flags = (operand.flags - RegFlags::KILLED) | RegFlags::UNDEF;
            }
        }
        for operand in function.instructions_mut().flat_map(Instruction::regs_mut) {
            if revived.contains(&operand.reg) {
                operand.flags -= ENDS_LIFE;
            } else if lost.contains(&operand.reg) {
                operand.flags = (operand.flags - RegFlags::KILLED) | RegFlags::UNDEF;
            }
        }
        generic.sort_unstable();
        generic.dedup();
        for register in generic.into_iter().filter(|&register| !defined.contains(&Reg::Virtual(register))) {
            let definition = implicit_def(function, register);
            function.blocks[0].instructions.insert(0, definition);
        }
    }
}

fn implicit_def<'a>(function: &Function<'a>, register: VirtReg) -> Instruction<'a> {
    let result = RegOperand::new(Reg::Virtual(register), RegFlags::DEF | RegFlags::SHOWS_CLASS | RegFlags::SHOWS_TYPE);
    function.build("G_IMPLICIT_DEF", vec![Operand::Reg(result)])
}

/// Lets an earlier value reach the use. Returns false if a call is in the way, or there can be none.
fn physical(function: &mut Function, site: UndefinedUse, register: PhysReg, takes_live_ins: bool) -> bool {
    let target = function.target();
    let block = &mut function.blocks[site.block];
    for earlier in block.instructions[..site.instruction].iter_mut().rev() {
        let mut is_defined = false;
        for operand in earlier.regs_mut().filter(|operand| operand.physical() == Some(register)) {
            is_defined |= operand.is_def();
            operand.flags -= ENDS_LIFE;
        }
        let overlaps =
            |operand: &RegOperand| operand.physical().is_some_and(|other| target.registers.overlap(other, register));
        let clobbers = |operand: &Operand| match operand {
            Operand::Mask(mask) => !target.registers.preserved(*mask).contains(register),
            Operand::Reg(operand) => operand.has(ENDS_LIFE) && overlaps(operand),
            _ => false,
        };
        if is_defined || earlier.operands.iter().any(clobbers) {
            return is_defined;
        }
    }
    let is_possible = takes_live_ins && target.classes.allocates(register);
    if is_possible && block.live_ins.iter().all(|live| live.register != register) {
        block.live_ins.push(LiveIn { register, lanes: None });
    }
    is_possible
}

/// Drops the half of a call frame whose other half is gone.
pub fn call_frames(function: &mut Function) {
    let opcodes = &function.target().opcodes;
    let (mut open, mut unmatched) = (None, HashSet::default());
    for (position, instruction) in function.instructions().enumerate() {
        if opcodes.opens_call_frame(instruction.opcode) {
            unmatched.extend(open.replace(position));
        } else if opcodes.closes_call_frame(instruction.opcode) && open.take().is_none() {
            unmatched.insert(position);
        }
    }
    unmatched.extend(open);
    let mut positions = 0..;
    for block in &mut function.blocks {
        block.instructions.retain(|_| positions.next().is_some_and(|position| !unmatched.contains(&position)));
    }
}

/// Makes the successors of each of `changed` agree with its branches, and every PHI with its predecessors.
pub fn control_flow(function: &mut Function, changed: impl Iterator<Item = BlockId>) {
    for id in changed {
        let is_last = usize::from(id) + 1 == function.blocks.len();
        let block = &mut function.blocks[id];
        if is_last && !block.ends_with(Traits::BARRIER) {
            block.instructions.retain(|instruction| !instruction.is(Traits::BRANCH));
        }
        if block.ends_with(Traits::INDIRECT_BRANCH) {
            continue;
        }
        let mut successors = function.implied_successors(id);
        let block = &function.blocks[id];
        let pads = block.successors.iter().filter(|old| function.blocks[old.block].is_side_entry());
        let pads: Vec<_> = pads.filter(|old| successors.iter().all(|new| new.block != old.block)).copied().collect();
        successors.extend(pads);
        let is_same = successors.len() == block.successors.len()
            && successors.iter().all(|new| block.successor_ids().any(|old| old == new.block));
        if !is_same {
            (function.blocks[id].successors, function.blocks[id].lists_successors) = (successors, false);
        }
    }
    for (predecessors, block) in function.predecessors().into_iter().zip(&mut function.blocks) {
        for phi in block.instructions.iter_mut().take_while(|instruction| instruction.role == Role::Phi) {
            let Some(&result) = phi.reg(0) else { continue };
            let inputs = phi.operands.split_off(1);
            for &from in &predecessors {
                let known = inputs.as_chunks().0.iter().find(|[_, source]| source.block() == Some(from));
                let unknown = || Operand::Reg(RegOperand::new(result.reg, RegFlags::UNDEF));
                phi.operands.extend([known.map_or_else(unknown, |[value, _]| value.clone()), Operand::Block(from)]);
            }
        }
    }
}
