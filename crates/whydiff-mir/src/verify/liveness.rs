//! Uses of registers that hold nothing, and live-in lists.
//!
//! Physical registers are followed through each block from its live-in list. A virtual register that a block needs
//! on entry is followed back through the predecessors until each path meets a def.

use fixedbitset::FixedBitSet;

use super::Checker;
use crate::error::Rule;
use crate::ids::{BlockId, PhysReg, VirtReg};
use crate::model::{Function, Instruction, Operand, Reg, RegFlags, RegOperand, Symbolic};
use crate::target::{Registers, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// No def reaches the use on some path.
    Undefined,
    /// A `killed` flag in that block ended its life.
    Killed(BlockId),
}

#[derive(Clone, Copy, Debug)]
pub struct UndefinedUse {
    pub block: BlockId,
    pub instruction: usize,
    pub operand: usize,
    pub absence: Absence,
}

/// What a block last did to a virtual register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Read,
    Defined,
    Killed,
}

struct Walk<'f, 'a> {
    function: &'f Function<'a>,
    registers: &'static Registers,
    /// Reserved by this function, or callee-saved and untouched.
    always_live: FixedBitSet,
    live: FixedBitSet,
    /// For each virtual register, the blocks that mention it, in order.
    events: Vec<Vec<(BlockId, Event)>>,
    /// Uses whose value must come from another block, each with the predecessor if it is a PHI's.
    imports: Vec<(VirtReg, Option<BlockId>, UndefinedUse)>,
    /// Status registers that a block leaves dead, though a successor lists them.
    false_live_ins: Vec<(BlockId, BlockId, PhysReg)>,
    found: Vec<UndefinedUse>,
}

pub fn undefined_uses(function: &Function) -> Vec<UndefinedUse> {
    Walk::run(function).found
}

impl<'f, 'a> Walk<'f, 'a> {
    fn run(function: &'f Function<'a>) -> Self {
        let registers = &function.target().registers;
        let mut always_live = FixedBitSet::with_capacity(registers.names.count());
        let saved: Vec<PhysReg> = function.slots.iter().filter_map(|slot| slot.callee_saved).collect();
        let saves_are_known = function.frame_flag("isCalleeSavedInfoValid")
            || !saved.is_empty()
            || (function.is_from_older_llvm() && function.frame_number("stackSize").is_some_and(|size| size > 0));
        let untouched =
            function.subtarget.callee_saved().filter(|register| saves_are_known && !saved.contains(register));
        let live = function.possibly_reserved().into_iter().chain(untouched);
        always_live.extend(live.flat_map(|register| registers.with_parts(register)).map(usize::from));
        let mut walk = Self {
            function,
            registers,
            live: always_live.clone(),
            always_live,
            events: vec![Vec::new(); function.registers.len()],
            imports: Vec::new(),
            false_live_ins: Vec::new(),
            found: Vec::new(),
        };
        if function.tracks_liveness() {
            function.block_ids().for_each(|block| walk.block(block));
            walk.follow_imports();
        }
        walk
    }

    fn set(&mut self, register: PhysReg, is_live: bool) {
        // Names that the target lacks are past the end.
        if usize::from(register) < self.live.len() {
            self.registers.with_parts(register).for_each(|part| self.live.set(part.into(), is_live));
        }
    }

    fn block(&mut self, id: BlockId) {
        let function = self.function;
        let block = &function.blocks[id];
        self.live.clear();
        block.live_ins.iter().for_each(|live| self.set(live.register, true));
        let mut position = 0;
        for bundle in block.bundles() {
            for instruction in bundle {
                if instruction.role != Role::Debug {
                    self.uses(id, position, instruction);
                }
                position += 1;
            }
            if bundle[0].role != Role::Debug {
                self.effects(id, bundle);
            }
        }
        for successor in block.successor_ids() {
            for live in &function.blocks[successor].live_ins {
                if !function.target().classes.allocates(live.register) && !self.holds_value(live.register) {
                    self.false_live_ins.push((id, successor, live.register));
                }
            }
        }
    }

    fn holds_value(&self, register: PhysReg) -> bool {
        let is_live = |part: PhysReg| self.live.contains(part.into()) || self.always_live.contains(part.into());
        self.registers.with_parts(register).any(is_live)
            || self.function.subtarget.reserved().contains(register)
            || usize::from(register) >= self.live.len()
    }

    fn uses(&mut self, block: BlockId, position: usize, instruction: &Instruction) {
        for (index, operand) in instruction.indexed_regs().filter(|(_, operand)| operand.reads()) {
            let site = UndefinedUse { block, instruction: position, operand: index, absence: Absence::Undefined };
            match operand.reg {
                Reg::None => {}
                Reg::Physical(register) => {
                    // An implicit operand for a wider register answers for its parts.
                    let covers = |other: &RegOperand| {
                        let wider =
                            other.physical().filter(|&wider| wider != register && other.has(RegFlags::IMPLICIT));
                        wider.is_some_and(|wider| self.registers.parts(wider).any(|part| part == register))
                    };
                    if !self.holds_value(register) && !instruction.regs().any(covers) {
                        self.found.push(site);
                    }
                }
                Reg::Virtual(register) if instruction.role == Role::Phi => {
                    let source = instruction.operands.get(index + 1).and_then(Operand::block);
                    self.imports.extend(source.map(|source| (register, Some(source), site)));
                }
                Reg::Virtual(register) => match self.events[register].last().filter(|(last, _)| *last == block) {
                    Some((_, Event::Read | Event::Defined)) => {}
                    Some((_, Event::Killed)) => {
                        self.found.push(UndefinedUse { absence: Absence::Killed(block), ..site })
                    }
                    None => {
                        self.imports.push((register, None, site));
                        self.record(register, block, Event::Read);
                    }
                },
            }
        }
    }

    fn record(&mut self, register: VirtReg, block: BlockId, event: Event) {
        match self.events[register].last_mut() {
            Some(last) if last.0 == block => last.1 = event,
            _ => self.events[register].push((block, event)),
        }
    }

    fn effects(&mut self, block: BlockId, bundle: &[Instruction]) {
        let operands = || bundle.iter().flat_map(|instruction| &instruction.operands);
        for operand in operands() {
            match operand {
                Operand::Reg(operand)
                    if operand.has(RegFlags::DEAD) || (operand.has(RegFlags::KILLED) && operand.reads()) =>
                {
                    match operand.reg {
                        Reg::Physical(register) => self.set(register, false),
                        // A dead def of one part says nothing of the others.
                        Reg::Virtual(_) if operand.is_def() && operand.reads() => {}
                        Reg::Virtual(register) => self.record(register, block, Event::Killed),
                        Reg::None => {}
                    }
                }
                Operand::Mask(mask) if self.registers.mask_names.get(*mask).is_some() => {
                    let preserved = self.registers.preserved(*mask);
                    let clobbered: Vec<usize> = self.live.ones().filter(|&live| !preserved.contains(live)).collect();
                    clobbered.into_iter().for_each(|register| self.live.remove(register));
                }
                Operand::Symbolic(Symbolic::CustomMask, text) => {
                    let names = text.split(['(', ',', ')']).filter_map(|name| name.trim().strip_prefix('$'));
                    let preserved: FixedBitSet =
                        names.filter_map(|name| self.registers.names.find::<usize>(name)).collect();
                    self.live.intersect_with(&preserved);
                }
                _ => {}
            }
        }
        for def in
            operands().filter_map(Operand::reg).filter(|operand| operand.is_def() && !operand.has(RegFlags::DEAD))
        {
            match def.reg {
                Reg::Physical(register) => self.set(register, true),
                Reg::Virtual(register) => self.record(register, block, Event::Defined),
                Reg::None => {}
            }
        }
    }

    fn follow_imports(&mut self) {
        let predecessors = self.function.predecessors();
        let mut imports = std::mem::take(&mut self.imports);
        imports.sort_by_key(|&(register, ..)| register);
        // For each block, the last register whose value was sought at its end, and why it is absent there, if it is.
        let mut sought: Vec<Option<(VirtReg, Option<Absence>)>> = vec![None; predecessors.len()];
        // `path` leads from the use to the block at hand. Each pending block has the length of its own path.
        let (mut pending, mut visited, mut path) = (Vec::new(), Vec::new(), Vec::new());
        let is_defined: Vec<bool> =
            self.events.iter().map(|events| events.iter().any(|(_, event)| *event != Event::Read)).collect();
        for (register, phi_source, site) in imports {
            let events = &self.events[register];
            let mut absence =
                (!is_defined[register] || (phi_source.is_none() && site.block.0 == 0)).then_some(Absence::Undefined);
            pending.clear();
            visited.clear();
            path.clear();
            let sources = phi_source.as_ref().map_or(&predecessors[site.block][..], std::slice::from_ref);
            pending.extend(sources.iter().map(|&source| (source, 0)));
            while let Some((block, depth)) = pending.pop().filter(|_| absence.is_none()) {
                path.truncate(depth);
                if let Some((_, known)) = sought[block].filter(|&(other, _)| other == register) {
                    absence = known;
                    continue;
                }
                sought[block] = Some((register, None));
                visited.push(block);
                path.push(block);
                match events.binary_search_by_key(&block, |&(block, _)| block).map(|index| events[index].1) {
                    // A block that reads the register first answers for it there.
                    Ok(Event::Defined | Event::Read) => {}
                    Ok(Event::Killed) => absence = Some(Absence::Killed(block)),
                    Err(_) if block.0 == 0 => absence = Some(Absence::Undefined),
                    Err(_) => pending.extend(predecessors[block].iter().map(|&source| (source, depth + 1))),
                }
            }
            if let Some(absence) = absence {
                // The search broke off, so only the blocks on its path are settled. Other uses stop at those.
                visited.iter().for_each(|&block| sought[block] = None);
                path.iter().for_each(|&block| sought[block] = Some((register, Some(absence))));
                self.found.push(UndefinedUse { absence, ..site });
            }
        }
    }
}

impl Checker<'_, '_> {
    pub(super) fn liveness(&mut self) {
        let function = self.function;
        let walk = Walk::run(function);
        for found in walk.found {
            let instruction = &function.blocks[found.block].instructions[found.instruction];
            let reg = instruction.reg(found.operand).map_or(Reg::None, |operand| operand.reg);
            let why = match (found.absence, reg) {
                (Absence::Killed(block), _) => {
                    format!("bb.{} marks it killed or dead before", function.blocks[block].number)
                }
                (_, Reg::Virtual(_)) => "a path reaches here without defining it".to_owned(),
                _ => "it is not live here: not live-in, not defined, or killed or clobbered since".to_owned(),
            };
            self.report_instruction(
                instruction,
                Rule::Liveness,
                format!("reads {}, but {why}", function.reg_text(reg)),
            );
        }
        for (from, to, register) in walk.false_live_ins {
            let (name, block) = (function.register_name(register), &function.blocks[to]);
            // Registers that others overlap may be live only in part.
            if self.target.registers.parts(register).next().is_none() {
                let message = format!(
                    "${name} is live into bb.{}, but not out of bb.{}",
                    block.number, function.blocks[from].number
                );
                self.report(block.source, Rule::LiveIn, message);
            }
        }
        if function.tracks_liveness() && function.may_have_phis() {
            let reserved = function.possibly_reserved();
            for block in function.blocks.iter().skip(1).filter(|block| !block.is_side_entry()) {
                let mut registers = block.live_ins.iter().map(|live| live.register);
                let is_free = |register: &PhysReg| {
                    self.target.classes.allocates(*register)
                        && !function.subtarget.reserved().contains(*register)
                        && !reserved.contains(register)
                };
                if let Some(register) = registers.find(is_free) {
                    let name = function.register_name(register);
                    let message = format!("${name} cannot be live into bb.{} while PHIs may exist", block.number);
                    self.report(block.source, Rule::LiveIn, message);
                }
            }
        }
    }
}
