//! A priority-based register allocator, driven by the target's tables.
//!
//! Long intervals are placed first, and may evict lighter ones. A virtual register that finds no place gets a home on
//! the stack, or is recomputed. Registers then serve it as caches: pieces, each grown over as many of its uses as one
//! register is free for. A use that no piece covers takes a register by force. No edge ever needs a move.

mod budget;
mod intervals;
mod matrix;
mod mfma;
mod rewrite;
mod spill_code;
mod split;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::HashMap;

use super::{Refusal, check_common};
use crate::ids::{ClassId, PhysReg, VirtReg};
use crate::model::{Function, Reg};
use intervals::{Intervals, Span};
use matrix::{Matrix, Owner};
use split::{Piece, Spilled};

struct Allocator<'f, 'a> {
    function: &'f Function<'a>,
    intervals: Intervals,
    matrix: Matrix,
    /// For each class, the registers that may be used, best first.
    orders: HashMap<ClassId, Vec<PhysReg>>,
    /// The register of each virtual register that has one for all its life.
    assigned: Vec<Option<PhysReg>>,
    /// Only a later generation may evict, so that no two evict each other for ever.
    generations: Vec<u32>,
    spilled: HashMap<VirtReg, Spilled>,
    pieces: Vec<Piece>,
    queue: BinaryHeap<(u64, Reverse<VirtReg>)>,
    /// Those with uses that still need a piece.
    homeless: VecDeque<VirtReg>,
}

pub fn run(function: &mut Function, rewrites_mfma: bool) -> Result<(), Refusal> {
    check_common(function)?;
    check_form(function)?;
    let reserved = function.reserved_units();
    let (intervals, matrix) = Intervals::of(function, &reserved);
    let mut allocator = Allocator {
        function,
        intervals,
        matrix,
        orders: budget::orders(function, &reserved),
        assigned: vec![None; function.registers.len()],
        generations: vec![0; function.registers.len()],
        spilled: HashMap::default(),
        pieces: Vec::new(),
        queue: BinaryHeap::new(),
        homeless: VecDeque::new(),
    };
    allocator.allocate()?;
    let opcodes = if rewrites_mfma { allocator.move_mfma_to_agprs() } else { Vec::new() };
    allocator.finish(opcodes)?.apply(function);
    Ok(())
}

fn check_form(function: &Function) -> Result<(), Refusal> {
    let has_virtual_registers = function.has_virtual_registers();
    for instruction in function.instructions() {
        let name = function.opcode_name(instruction.opcode);
        if ["WWM", "WQM", "WHOLE_WAVE", "SET_INACTIVE", "S32_TO_VGPR", "SUBREG_TO_REG"]
            .iter()
            .any(|word| name.contains(word))
            && has_virtual_registers
        {
            return Err(name.to_owned());
        }
        for (index, input) in instruction.indexed_regs() {
            let def = function.tied_def(instruction, index).and_then(|def| instruction.reg(def));
            if def.is_some_and(|def| (def.reg, def.sub) != (input.reg, input.sub)) && input.reg != Reg::None {
                return Err(format!("tied operands in different registers, in `{}`", instruction.source));
            }
        }
    }
    match function.registers.iter().find(|register| register.class().is_none()) {
        Some(generic) => Err(format!("the generic register %{}", generic.name)),
        None => Ok(()),
    }
}

impl Allocator<'_, '_> {
    fn order(&self, register: VirtReg) -> &[PhysReg] {
        self.function.registers[register].class().and_then(|class| self.orders.get(&class)).map_or(&[], Vec::as_slice)
    }

    /// Where `reg` is at the instruction numbered `at`, if that is settled.
    fn location(&self, reg: Reg, at: u32) -> Option<PhysReg> {
        let Reg::Virtual(register) = reg else {
            return if let Reg::Physical(fixed) = reg { Some(fixed) } else { None };
        };
        self.assigned[register].or_else(|| {
            let position = self.intervals.of[register].occurrences.binary_search_by_key(&at, |each| each.at).ok()?;
            self.spilled.get(&register)?.pieces[position].map(|piece| self.pieces[piece].register)
        })
    }

    /// The members of `order` that would make a copy vanish, the most valuable first.
    fn hints(&self, register: VirtReg, order: &[PhysReg]) -> Vec<PhysReg> {
        self.hints_from(&self.intervals.of[register].copies, register, order)
    }

    /// Like `hints`, for only some of the register's copies.
    fn hints_from(&self, copies: &[intervals::Copy], register: VirtReg, order: &[PhysReg]) -> Vec<PhysReg> {
        let (registers, mut hints) = (&self.function.target().registers, Vec::<(PhysReg, f32)>::new());
        for copy in copies {
            let whole = self.location(copy.other.reg, copy.at);
            let Some(other) = whole.and_then(|whole| registers.part_or_whole(whole, copy.other.sub)) else {
                continue;
            };
            let fits = |&candidate: &PhysReg| registers.part_or_whole(candidate, copy.sub) == Some(other);
            let Some(hint) = order.iter().copied().find(fits) else { continue };
            match hints.iter_mut().find(|(known, _)| *known == hint) {
                Some((_, weight)) => *weight += copy.weight,
                None => hints.push((hint, copy.weight)),
            }
        }
        hints.sort_by(|left, right| right.1.total_cmp(&left.1));
        let preferred =
            order.iter().copied().filter(|&each| Reg::Physical(each) == self.function.registers[register].preferred);
        hints.into_iter().map(|(hint, _)| hint).chain(preferred).collect()
    }

    fn enqueue(&mut self, register: VirtReg) {
        let interval = &self.intervals.of[register];
        let cells = self.function.cells_of(register, None).count_ones();
        let is_hinted = interval.copies.iter().any(|copy| copy.other.physical().is_some());
        // Wide tuples go first, as they are the hardest to fit into what is left.
        let priority = u64::from(cells) << 40 | u64::from(is_hinted) << 36 | u64::from(interval.length);
        self.queue.push((priority, Reverse(register)));
    }

    fn assign(&mut self, register: VirtReg, to: PhysReg) {
        self.matrix.insert(to, &self.intervals.of[register].spans, Owner::Whole(register));
        self.assigned[register] = Some(to);
    }

    fn unassign(&mut self, register: VirtReg) {
        if let Some(from) = self.assigned[register].take() {
            self.matrix.remove(from, &self.intervals.of[register].spans);
        }
    }

    fn free_register(&self, register: VirtReg, order: &[PhysReg]) -> Option<PhysReg> {
        let spans = &self.intervals.of[register].spans;
        let mut candidates = self.hints(register, order).into_iter().chain(order.iter().copied());
        candidates.find(|&candidate| self.matrix.is_free(candidate, spans))
    }

    /// The register whose occupants are cheapest to evict, with them. `cost` is `None` for those that must stay.
    fn cheapest(
        &self,
        candidates: &[PhysReg],
        spans: &[Span],
        cost: impl Fn(Owner) -> Option<f32>,
    ) -> Option<(PhysReg, Vec<Owner>)> {
        let mut best: Option<(f32, PhysReg, Vec<Owner>)> = None;
        'candidates: for &candidate in candidates {
            let (mut total, mut owners) = (0.0, Vec::new());
            for owner in self.matrix.occupants(candidate, spans) {
                if !owners.contains(&owner) {
                    owners.push(owner);
                    match cost(owner).map(|cost| total + cost) {
                        Some(sum) if best.as_ref().is_none_or(|best| sum < best.0) => total = sum,
                        _ => continue 'candidates,
                    }
                }
            }
            best = Some((total, candidate, owners));
        }
        best.map(|(_, register, owners)| (register, owners))
    }

    fn place_whole(&mut self, register: VirtReg, generation: u32) {
        if let Some(free) = self.free_register(register, self.order(register)) {
            return self.assign(register, free);
        }
        let own = &self.intervals.of[register];
        let generation = Some(self.generations[register]).filter(|&known| known > 0).unwrap_or(generation);
        let cost = |owner| match owner {
            Owner::Whole(other) if self.generations[other] < generation || own.weight.is_infinite() => {
                Some(self.intervals.of[other].weight).filter(|&weight| weight < own.weight)
            }
            _ => None,
        };
        let Some((chosen, evicted)) = self.cheapest(self.order(register), &own.spans, cost) else {
            return self.homeless.push_back(register);
        };
        self.generations[register] = generation;
        for owner in evicted {
            if let Owner::Whole(other) = owner {
                self.unassign(other);
                self.generations[other] = generation.max(self.generations[other]);
                self.enqueue(other);
            }
        }
        self.assign(register, chosen);
    }

    fn allocate(&mut self) -> Result<(), Refusal> {
        let mentioned =
            (0..self.assigned.len()).map(VirtReg::from).filter(|&each| !self.intervals.of[each].occurrences.is_empty());
        mentioned.collect::<Vec<_>>().into_iter().for_each(|register| self.enqueue(register));
        let mut generation = 0;
        while let Some((_, Reverse(register))) = self.queue.pop() {
            generation += 1;
            self.place_whole(register, generation);
        }
        let intervals = &self.intervals.of;
        self.homeless
            .make_contiguous()
            .sort_by(|&left, &right| intervals[right].weight.total_cmp(&intervals[left].weight));
        while let Some(register) = self.homeless.pop_front() {
            let free =
                (!self.spilled.contains_key(&register)).then(|| self.free_register(register, self.order(register)));
            match free.flatten() {
                Some(free) => self.assign(register, free),
                None => self.split(register)?,
            }
        }
        Ok(())
    }
}
