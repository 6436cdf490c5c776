//! Writing the allocation into the function: registers, spills, reloads and live-in lists.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Allocator;
use super::intervals::Point;
use super::spill_code::SpillCode;
use crate::dataflow::Cells;
use crate::ids::{BlockId, Opcode, PhysReg, SlotId, VirtReg};
use crate::model::{Function, Instruction, LiveIn, Operand, Reg, RegFlags, RegOperand};
use crate::passes::{Refusal, physical};
use crate::target::{Arch, Role, Traits};
use crate::yaml::{Entry, Node};

/// How many of the newest slots a register may try to share, so that the search stays linear.
const SHARED_SLOTS: usize = 256;

/// The new code, which no longer borrows the old.
pub struct Rewritten<'a> {
    blocks: Vec<(Vec<Instruction<'a>>, Vec<LiveIn>)>,
    slots: Vec<SpillCode>,
}

struct Rewriter<'r, 'f, 'a> {
    allocator: &'r Allocator<'f, 'a>,
    homes: HashMap<VirtReg, (SlotId, SpillCode)>,
    /// By register and instruction number.
    stores: HashSet<(VirtReg, u32)>,
    fetches: HashSet<(VirtReg, u32)>,
    opcodes: HashMap<u32, Opcode>,
}

impl<'a> Allocator<'_, 'a> {
    /// The defs of a spilled register whose value some reload reads.
    fn needed_stores(&self, register: VirtReg, fetches: &HashSet<(VirtReg, u32)>) -> Vec<u32> {
        let occurrences = &self.intervals.of[register].occurrences;
        let reloads = occurrences.iter().filter(|each| fetches.contains(&(register, each.at)));
        let mut pending: Vec<(BlockId, u32)> = reloads.map(|reload| (reload.block, reload.at)).collect();
        let defs: Vec<_> = occurrences.iter().filter(|each| each.writes).collect();
        let (mut seen, mut stores) = (HashSet::default(), Vec::new());
        while let Some((block, before)) = pending.pop() {
            let earlier = &defs[..defs.partition_point(|def| (def.block, def.at) < (block, before))];
            match earlier.last().filter(|def| def.block == block) {
                Some(def) => stores.push(def.at),
                None => pending.extend(
                    self.intervals.predecessors[block]
                        .iter()
                        .filter(|&&from| seen.insert(from))
                        .map(|&from| (from, u32::MAX)),
                ),
            }
        }
        stores
    }

    pub(super) fn finish(&self, opcodes: Vec<(u32, Opcode)>) -> Result<Rewritten<'a>, Refusal> {
        let (function, intervals) = (self.function, &self.intervals.of);
        let (homes, stores, fetches) = Default::default();
        let mut rewriter = Rewriter { allocator: self, homes, stores, fetches, opcodes: opcodes.into_iter().collect() };
        for piece in &self.pieces {
            let fetched = piece.serves.iter().filter(|(_, fetches)| *fetches);
            rewriter
                .fetches
                .extend(fetched.map(|&(index, _)| (piece.owner, intervals[piece.owner].occurrences[index].at)));
        }
        let mut spilled: Vec<VirtReg> =
            self.spilled.keys().copied().filter(|&each| intervals[each].recipe.is_none()).collect();
        spilled.sort_unstable();
        // Slots are shared by registers that are never live together, unless control can come back a second time.
        let shares = function.property("exposesReturnsTwice") != Some(true);
        let mut slots: Vec<(SpillCode, BTreeMap<Point, Point>)> = Vec::new();
        for register in spilled {
            let folded = intervals[register].occurrences.iter().zip(&self.spilled[&register].is_folded);
            rewriter.fetches.extend(
                folded.filter(|(each, is_folded)| **is_folded && each.reads).map(|(each, _)| (register, each.at)),
            );
            let stores = self.needed_stores(register, &rewriter.fetches);
            rewriter.stores.extend(stores.into_iter().map(|at| (register, at)));

            let code = SpillCode::of(function, register)?;
            let mut spans: Vec<(Point, Point)> =
                intervals[register].spans.iter().map(|span| (span.start & !3, span.end.next_multiple_of(4))).collect();
            spans.sort_unstable();
            spans.dedup_by(|next, last| (next.0 <= last.1).then(|| last.1 = last.1.max(next.1)).is_some());
            let is_clear = |taken: &BTreeMap<Point, Point>| {
                spans
                    .iter()
                    .all(|&(start, end)| taken.range(..end).next_back().is_none_or(|(_, &until)| until <= start))
            };
            let index = (slots.len().saturating_sub(SHARED_SLOTS)..slots.len())
                .find(|&index| shares && slots[index].0 == code && is_clear(&slots[index].1))
                .unwrap_or_else(|| {
                    slots.push((code.clone(), BTreeMap::new()));
                    slots.len() - 1
                });
            slots[index].1.extend(spans);
            rewriter.homes.insert(register, (SlotId::from(function.slots.len() + index), code));
        }
        let mut blocks: Vec<_> =
            function.block_ids().map(|id| (rewriter.block(id), function.blocks[id].live_ins.clone())).collect();
        let mut add = |block: BlockId, live: LiveIn| {
            if !blocks[block].1.contains(&live) {
                blocks[block].1.push(live);
            }
        };
        for (interval, register) in
            intervals.iter().zip(&self.assigned).filter_map(|(interval, to)| Some((interval, (*to)?)))
        {
            interval.live_in.iter().for_each(|&(block, cells)| add(block, self.live_in(register, cells)));
        }
        for piece in &self.pieces {
            piece.live_in.iter().for_each(|&block| add(block, LiveIn { register: piece.register, lanes: None }));
        }
        Ok(Rewritten { blocks, slots: slots.into_iter().map(|(code, _)| code).collect() })
    }

    fn live_in(&self, register: PhysReg, cells: Cells) -> LiveIn {
        let units = self.function.target().registers.unit_lanes(register);
        let live = units.clone().enumerate().filter(|(cell, _)| cells >> cell & 1 != 0);
        let lanes = (live.clone().count() < units.count()).then(|| live.fold(0, |lanes, (_, (_, own))| lanes | own));
        LiveIn { register, lanes }
    }
}

impl<'a> Rewriter<'_, '_, 'a> {
    fn block(&self, id: BlockId) -> Vec<Instruction<'a>> {
        let (allocator, mut code) = (self.allocator, Vec::<Instruction>::new());
        let function = allocator.function;
        for (old, at) in function.blocks[id].instructions.iter().zip(allocator.intervals.labels[id] + 1..) {
            if old.role == Role::Debug {
                code.push(self.debug_value(old, at));
                continue;
            }
            let mut spilled: Vec<VirtReg> = old
                .regs()
                .filter_map(RegOperand::virtual_register)
                .filter(|each| allocator.spilled.contains_key(each))
                .collect();
            spilled.sort_unstable();
            spilled.dedup();
            let place = |register| allocator.location(Reg::Virtual(register), at);
            let mut after = Vec::new();
            for (register, to) in spilled.iter().filter_map(|&register| Some((register, place(register)?))) {
                if self.fetches.contains(&(register, at)) {
                    let position =
                        code.len() - code.iter().rev().take_while(|each| each.is(Traits::TERMINATOR)).count();
                    code.insert(position, self.fetch(register, physical(to, RegFlags::DEF | RegFlags::RENAMABLE)));
                }
                after.extend(self.store(register, at, physical(to, RegFlags::RENAMABLE)));
            }
            let new = self.with_registers(old, at, !after.is_empty());
            match spilled.into_iter().find(|&register| place(register).is_none()) {
                None => code.extend(self.unless_idle(new)),
                Some(folded) if allocator.intervals.of[folded].recipe == Some(at) => {}
                Some(folded) if old.reg(0).is_some_and(|def| def.reg == Reg::Virtual(folded)) => {
                    code.extend(self.store(folded, at, new.operands[1].clone()));
                }
                Some(folded) => code.push(self.fetch(folded, new.operands[0].clone())),
            }
            code.extend(after);
        }
        code
    }

    fn fetch(&self, register: VirtReg, into: Operand<'a>) -> Instruction<'a> {
        let Allocator { function, intervals, .. } = self.allocator;
        let Some(def) = intervals.of[register].recipe else {
            let (slot, code) = &self.homes[&register];
            return code.access(function, into, *slot);
        };
        let mut again = Instruction { comments: "", remark: "", ..intervals.instruction(function, def).clone() };
        again.operands[0] = into;
        again
    }

    fn store(&self, register: VirtReg, at: u32, from: Operand<'a>) -> Option<Instruction<'a>> {
        let (slot, code) = self.homes.get(&register).filter(|_| self.stores.contains(&(register, at)))?;
        Some(code.access(self.allocator.function, from, *slot))
    }

    fn with_registers(&self, old: &Instruction<'a>, at: u32, is_stored: bool) -> Instruction<'a> {
        let (registers, mut new, mut wider) = (&self.allocator.function.target().registers, old.clone(), Vec::new());
        new.opcode = self.opcodes.get(&at).copied().unwrap_or(old.opcode);
        for operand in new.regs_mut() {
            // With copies gone, a register may outlive the use that was its last.
            operand.flags -= RegFlags::KILLED;
            let Some(whole) = operand.virtual_register().and_then(|_| self.allocator.location(operand.reg, at)) else {
                continue;
            };
            let part = operand.sub.take().and_then(|index| registers.part(whole, index));
            if operand.is_def() && operand.has(RegFlags::UNDEF) {
                operand.flags -= RegFlags::UNDEF;
                wider.extend(part.map(|_| physical(whole, RegFlags::DEF | RegFlags::IMPLICIT)));
            }
            if is_stored || part.is_some() {
                operand.flags -= RegFlags::DEAD;
            }
            operand.reg = Reg::Physical(part.unwrap_or(whole));
            operand.flags = (operand.flags - RegFlags::SHOWS_CLASS - RegFlags::SHOWS_TYPE) | RegFlags::RENAMABLE;
        }
        new.operands.extend(wider);
        new
    }

    /// A copy of a register to itself goes, unless it tells that a register is now defined.
    fn unless_idle(&self, copy: Instruction<'a>) -> Option<Instruction<'a>> {
        match (copy.reg(0), copy.reg(1)) {
            (Some(to), Some(from)) if copy.role == Role::Copy && to.reg == from.reg => {
                let says_more = from.has(RegFlags::UNDEF) || copy.operands.len() > 2;
                says_more.then(|| Instruction {
                    comments: copy.comments,
                    ..self.allocator.function.build("KILL", copy.operands)
                })
            }
            _ => Some(copy),
        }
    }

    /// A variable keeps its location only while one register holds it.
    fn debug_value(&self, old: &Instruction<'a>, at: u32) -> Instruction<'a> {
        let (allocator, mut new) = (self.allocator, old.clone());
        for operand in new.regs_mut() {
            let Some(register) = operand.virtual_register() else { continue };
            let cells = allocator.function.cells_of(register, operand.sub);
            let live = allocator.intervals.of[register].live_cells(4 * at);
            let whole = allocator.assigned[register].filter(|_| live & cells == cells);
            let part = whole.and_then(|whole| allocator.function.target().registers.part_or_whole(whole, operand.sub));
            *operand = RegOperand::new(part.map_or(Reg::None, Reg::Physical), RegFlags::empty());
        }
        new
    }
}

impl<'a> Rewritten<'a> {
    pub fn apply(self, function: &mut Function<'a>) {
        for (block, (instructions, live_ins)) in function.blocks.iter_mut().zip(self.blocks) {
            (block.instructions, block.live_ins) = (instructions, live_ins);
        }
        for (code, number) in self.slots.into_iter().zip(function.next_slot_number()..) {
            let slot = function.add_numbered_spill_slot(number, code.bytes, code.alignment());
            function.slots[slot]
                .other
                .extend(code.is_scalar.then(|| Entry::new("stack-id", Node::Scalar("sgpr-spill".into()))));
            if function.target().arch == Arch::Amdgpu {
                function.set_target_field(if code.is_scalar { "hasSpilledSGPRs" } else { "hasSpilledVGPRs" }, true);
            }
        }
        function.registers.clear();
        function.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
        for (property, value) in [("noVRegs", true), ("noPhis", true), ("isSSA", false)] {
            *function.edit_field(property) = Node::scalar(value);
        }
        let opcodes = &function.target().opcodes;
        if function.instructions().any(|instruction| opcodes.opens_call_frame(instruction.opcode)) {
            function.set_frame_field("adjustsStack", true);
        }
    }
}
