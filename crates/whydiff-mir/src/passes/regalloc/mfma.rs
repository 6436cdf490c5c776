//! Moving chains of MFMAs from VGPRs to AGPRs, where that makes copies between the two files vanish.

use foldhash::{HashMap, HashSet};

use super::Allocator;
use crate::ids::{ClassId, Opcode, PhysReg, VirtReg};
use crate::model::{Function, Instruction, Reg};
use crate::target::Role;

/// The operands that must be in one file: the result, and the matrix that is added.
const CHAINED: [usize; 2] = [0, 3];

/// The AGPR class that is shaped like `class`.
pub fn agpr_class(function: &Function, class: ClassId) -> Option<ClassId> {
    let name = function.class_name(class);
    let shape = name.strip_prefix("vreg_").or_else(|| name.strip_prefix("av_"))?;
    function.target().classes.names.find(&format!("areg_{shape}"))
}

/// The opcode that does the same in AGPRs, if `instruction` is an MFMA in VGPR form.
fn agpr_form(function: &Function, instruction: &Instruction) -> Option<Opcode> {
    let (before, after) = function.opcode_name(instruction.opcode).split_once("_vgprcd")?;
    function.target().opcodes.names.find(&format!("{before}{after}"))
}

/// Virtual registers that MFMAs tie together, and those MFMAs by number.
#[derive(Default)]
struct Chain {
    registers: Vec<VirtReg>,
    mfmas: HashMap<u32, Opcode>,
    has_fixed_link: bool,
}

impl Allocator<'_, '_> {
    /// Returns the instructions that change their opcode.
    pub(super) fn move_mfma_to_agprs(&mut self) -> Vec<(u32, Opcode)> {
        let (mut seen, mut changes) = (HashSet::default(), Vec::new());
        for register in (0..self.assigned.len()).map(VirtReg::from) {
            let chain = self.chain(register, &mut seen);
            if !chain.mfmas.is_empty() && !chain.has_fixed_link && self.try_move(&chain) {
                changes.extend(chain.mfmas);
            }
        }
        changes
    }

    fn chain(&self, start: VirtReg, seen: &mut HashSet<VirtReg>) -> Chain {
        let (mut chain, mut pending) = (Chain::default(), vec![start]);
        while let Some(register) = pending.pop() {
            if !seen.insert(register) {
                continue;
            }
            chain.registers.push(register);
            for at in self.intervals.of[register].occurrences.iter().map(|each| each.at) {
                let instruction = self.intervals.instruction(self.function, at);
                let links = CHAINED.map(|index| instruction.reg(index).map(|link| link.reg));
                let Some(opcode) =
                    agpr_form(self.function, instruction).filter(|_| links.contains(&Some(Reg::Virtual(register))))
                else {
                    continue;
                };
                chain.mfmas.insert(at, opcode);
                for link in links.into_iter().flatten() {
                    match link {
                        Reg::Virtual(other) => pending.push(other),
                        _ => chain.has_fixed_link = true,
                    }
                }
            }
        }
        chain
    }

    /// The AGPRs that every operand that uses `register` allows. The scale operands of an MFMA allow none.
    fn agpr_order(&self, register: VirtReg, chain: &Chain) -> Option<Vec<PhysReg>> {
        let (function, target) = (self.function, self.function.target());
        let mut order = self.orders.get(&agpr_class(function, function.registers[register].class()?)?)?.clone();
        for at in self.intervals.of[register].occurrences.iter().map(|each| each.at) {
            let instruction = self.intervals.instruction(function, at);
            let description = target.opcodes.describe(chain.mfmas.get(&at).copied().unwrap_or(instruction.opcode))?;
            for (index, operand) in
                instruction.indexed_regs().filter(|(_, operand)| operand.reg == Reg::Virtual(register))
            {
                let class = description.operands().nth(index).and_then(|rule| function.subtarget.operand_class(rule));
                let part = |whole| target.registers.part_or_whole(whole, operand.sub);
                match class {
                    // Where several operands may be in either file, they often must agree.
                    Some(_) if !chain.mfmas.contains_key(&at) && self.has_other_open_operand(instruction, index) => {
                        return None;
                    }
                    Some(class) => order
                        .retain(|&whole| part(whole).is_some_and(|part| target.classes.members(class).contains(part))),
                    None if matches!(instruction.role, Role::Copy | Role::ImplicitDef | Role::Kill) => {}
                    None => return None,
                }
            }
        }
        Some(order)
    }

    fn has_other_open_operand(&self, instruction: &Instruction, index: usize) -> bool {
        let function = self.function;
        let rules =
            function.target().opcodes.describe(instruction.opcode).into_iter().flat_map(|known| known.operands());
        let classes = rules
            .enumerate()
            .filter(|(other, _)| *other != index)
            .filter_map(|(_, rule)| function.subtarget.operand_class(rule));
        !function.opcode_name(instruction.opcode).contains("MFMA")
            && classes.into_iter().any(|class| function.class_name(class).starts_with("av_"))
    }

    /// How many copies of the chain's registers still move something, and how many of those cross between the files.
    fn copies(&self, chain: &Chain) -> (usize, usize) {
        let (registers, mut counts) = (&self.function.target().registers, (0, 0));
        let part = |whole: Option<PhysReg>, sub| registers.part_or_whole(whole?, sub);
        let is_agpr = |register: Option<PhysReg>| {
            register.is_some_and(|each| self.function.register_name(each).starts_with("agpr"))
        };
        for &register in &chain.registers {
            for copy in &self.intervals.of[register].copies {
                let (own, other) = (
                    part(self.assigned[register], copy.sub),
                    part(self.location(copy.other.reg, copy.at), copy.other.sub),
                );
                counts = (counts.0 + usize::from(own != other), counts.1 + usize::from(is_agpr(own) != is_agpr(other)));
            }
        }
        counts
    }

    fn try_move(&mut self, chain: &Chain) -> bool {
        let plans = chain
            .registers
            .iter()
            .map(|&register| Some((register, self.assigned[register]?, self.agpr_order(register, chain)?)));
        let (Some(mut plans), before) = (plans.collect::<Option<Vec<_>>>(), self.copies(chain)) else { return false };
        // Those that a copy ties to an AGPR choose first.
        plans.sort_by_cached_key(|(register, _, order)| self.hints(*register, order).is_empty());
        plans.iter().for_each(|(register, ..)| self.unassign(*register));
        let is_placed = plans.iter().all(|(register, _, order)| {
            self.free_register(*register, order).map(|free| self.assign(*register, free)).is_some()
        });
        let after = self.copies(chain);
        if is_placed && after.0 <= before.0 && after.1 < before.1 {
            return true;
        }
        plans.iter().for_each(|(register, ..)| self.unassign(*register));
        plans.iter().for_each(|&(register, original, _)| self.assign(register, original));
        false
    }
}
