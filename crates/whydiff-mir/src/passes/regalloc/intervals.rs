//! Live intervals, cell by cell, and what each virtual register is worth.
//!
//! Instruction `n` owns four points from `4n`: reloads happen at the first, early-clobber results start at the second,
//! inputs end and results start at the third, and spills happen at the fourth. Each block's label and end count as
//! instructions too.

use foldhash::{HashMap, HashSet};

use super::matrix::Matrix;
use crate::dataflow::{Access, Cells, Liveness, Variable};
use crate::ids::{BlockId, SubIndex, Unit, VirtReg};
use crate::model::{Function, Instruction, Operand, RegFlags, RegOperand};
use crate::target::{Role, Traits};

pub type Point = u32;

/// How much more often a loop's body is taken to run than the code around it.
const LOOP_FACTOR: f32 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Point,
    pub end: Point,
    pub cells: Cells,
}

/// An instruction that mentions a virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence {
    /// The instruction's number.
    pub at: u32,
    pub block: BlockId,
    /// Whether it needs the earlier value, if only to keep some of its cells.
    pub reads: bool,
    pub writes: bool,
    pub is_early: bool,
}

/// A COPY to or from a virtual register.
pub struct Copy {
    pub at: u32,
    pub sub: Option<SubIndex>,
    pub other: RegOperand,
    pub weight: f32,
}

#[derive(Default)]
pub struct Interval {
    /// In order of their cells, and then of their start.
    pub spans: Vec<Span>,
    pub occurrences: Vec<Occurrence>,
    pub copies: Vec<Copy>,
    /// The blocks that it is live into, in order, with the cells.
    pub live_in: Vec<(BlockId, Cells)>,
    pub length: u32,
    /// The cost of spilling it, for each instruction that this frees a register at. Infinite if it cannot be spilled.
    pub weight: f32,
    /// The number of its only def, if running that again gives the same value anywhere.
    pub recipe: Option<u32>,
}

impl Interval {
    pub fn live_cells(&self, point: Point) -> Cells {
        let (mut live, mut rest) = (0, &self.spans[..]);
        while let Some(first) = rest.first() {
            let (alike, others) = rest.split_at(rest.partition_point(|span| span.cells == first.cells));
            let begun = &alike[..alike.partition_point(|span| span.start <= point)];
            if begun.last().is_some_and(|span| span.end > point) {
                live |= first.cells;
            }
            rest = others;
        }
        live
    }

    /// The copies of the instruction numbered `at`.
    pub fn copies_at(&self, at: u32) -> &[Copy] {
        let later = &self.copies[self.copies.partition_point(|copy| copy.at < at)..];
        &later[..later.partition_point(|copy| copy.at == at)]
    }
}

pub struct Intervals {
    pub of: Vec<Interval>,
    /// The number of each block's label; then the end.
    pub labels: Vec<u32>,
    pub frequencies: Vec<f32>,
    pub predecessors: Vec<Vec<BlockId>>,
    /// Each block's place in reverse postorder.
    pub ranks: Vec<u32>,
}

fn frequencies(function: &Function, predecessors: &[Vec<BlockId>], ranks: &[u32]) -> Vec<f32> {
    let (mut depths, mut seen) = (vec![0; ranks.len()], vec![None; ranks.len()]);
    for header in function.block_ids() {
        let is_inside = |block: &BlockId| ranks[*block] >= ranks[header];
        let mut pending: Vec<BlockId> = predecessors[header].iter().copied().filter(is_inside).collect();
        while let Some(block) = pending.pop() {
            if seen[block].replace(header) != Some(header) {
                depths[block] += 1;
                pending.extend(predecessors[block].iter().copied().filter(|other| block != header && is_inside(other)));
            }
        }
    }
    depths.into_iter().map(|depth: i32| LOOP_FACTOR.powi(depth.min(8))).collect()
}

/// Whether running `def` again gives the same value, wherever that is done.
fn is_recipe(function: &Function, def: &Instruction) -> bool {
    let is_constant = |operand: &RegOperand| {
        operand.physical().is_some_and(|register| {
            function.target().registers.is_constant(register) || function.register_name(register) == "exec"
        })
    };
    let acts = Traits::MAY_LOAD | Traits::MAY_STORE | Traits::SIDE_EFFECTS | Traits::MAY_RAISE | Traits::CONVERGENT;
    let mut operands = def.regs();
    (def.is(Traits::REMATERIALIZABLE) || def.role == Role::Copy)
        && !def.is(acts)
        && !def.annotations.contains("instr-")
        && operands.next().is_some_and(|result| result.is_def() && result.sub.is_none())
        && operands.all(|input| {
            !input.is_def()
                && is_constant(input)
                && (def.role != Role::Copy || !function.reg_text(input.reg).contains("exec"))
        })
}

impl Intervals {
    pub fn instruction<'f, 'a>(&self, function: &'f Function<'a>, at: u32) -> &'f Instruction<'a> {
        let block = self.labels.partition_point(|&label| label < at) - 1;
        &function.blocks[block].instructions[(at - self.labels[block] - 1) as usize]
    }

    /// The first point of a block, and the one after its last.
    pub fn bounds(&self, block: BlockId) -> (Point, Point) {
        (4 * self.labels[block], 4 * self.labels[usize::from(block) + 1])
    }

    pub fn of(function: &Function, reserved: &HashSet<Unit>) -> (Self, Matrix) {
        let (predecessors, mut ranks) = (function.predecessors(), vec![u32::MAX; function.blocks.len()]);
        function.reverse_postorder().into_iter().zip(0..).for_each(|(block, rank)| ranks[block] = rank);
        let mut labels = vec![0];
        function
            .blocks
            .iter()
            .for_each(|block| labels.push(labels[labels.len() - 1] + block.instructions.len() as u32 + 2));
        let of = function.registers.iter().map(|_| Interval::default()).collect();
        let mut intervals =
            Self { of, labels, frequencies: frequencies(function, &predecessors, &ranks), predecessors, ranks };
        let (liveness, mut matrix) = (Liveness::of(function, reserved), Matrix::new(&function.target().registers));
        for block in function.block_ids() {
            intervals.add_occurrences(function, block, &mut matrix);
            intervals.add_spans(function, block, &liveness, reserved, &mut matrix);
            for &(variable, cells) in &liveness.live_in[block] {
                if let Variable::Virtual(register) = variable {
                    intervals.of[register].live_in.push((block, cells));
                }
            }
        }
        (0..function.registers.len()).for_each(|register| intervals.weigh(function, register.into()));
        (intervals, matrix)
    }

    fn add_occurrences(&mut self, function: &Function, block: BlockId, matrix: &mut Matrix) {
        let code = function.blocks[block].instructions.iter().zip(self.labels[block] + 1..);
        for (instruction, at) in code.filter(|(instruction, _)| instruction.role != Role::Debug) {
            for (index, operand) in instruction.operands.iter().enumerate() {
                if let Operand::Mask(mask) = operand {
                    matrix.add_call(*mask, 4 * at + 2);
                }
                let Some((operand, register)) =
                    operand.reg().and_then(|operand| Some((operand, operand.virtual_register()?)))
                else {
                    continue;
                };
                let interval = &mut self.of[register];
                if interval.occurrences.last().is_none_or(|last| last.at != at) {
                    interval.occurrences.push(Occurrence { at, block, reads: false, writes: false, is_early: false });
                }
                let last = interval.occurrences.len() - 1;
                interval.occurrences[last].reads |= operand.reads();
                interval.occurrences[last].writes |= operand.is_def();
                interval.occurrences[last].is_early |= is_early(function, instruction, index);
                if let Some(&other) =
                    instruction.reg(1 - index.min(1)).filter(|_| instruction.role == Role::Copy && index < 2)
                {
                    interval.copies.push(Copy { at, sub: operand.sub, other, weight: self.frequencies[block] });
                }
            }
        }
    }

    /// Walks the block backwards. `open` has, for each variable, the runs of cells that are live and where each ends.
    fn add_spans(
        &mut self,
        function: &Function,
        block: BlockId,
        liveness: &Liveness,
        reserved: &HashSet<Unit>,
        matrix: &mut Matrix,
    ) {
        let (start, end) = self.bounds(block);
        let mut open: HashMap<Variable, Vec<(Cells, Point)>> =
            liveness.live_out[block].iter().map(|&(variable, cells)| (variable, vec![(cells, end)])).collect();
        let code = function.blocks[block].instructions.iter().enumerate().rev();
        let first = self.labels[block] + 1;
        let mut close = |variable, span: Span| match variable {
            _ if span.cells == 0 || span.start >= span.end => {}
            Variable::Unit(unit) if reserved.contains(&unit) => {}
            Variable::Unit(unit) => matrix.fix(unit, span.start, span.end),
            Variable::Virtual(register) => match self.of[register].spans.last_mut() {
                Some(last) if last.end == span.start && last.cells == span.cells => last.end = span.end,
                _ => self.of[register].spans.push(span),
            },
        };
        for (instruction, at) in
            code.filter(|(_, each)| each.role != Role::Debug).map(|(offset, each)| (each, first + offset as u32))
        {
            let mut accesses: Vec<(Access, bool)> = Vec::new();
            for (index, operand) in instruction.indexed_regs() {
                function.each_access(operand, |access| {
                    match accesses.iter_mut().find(|(known, _)| known.variable == access.variable) {
                        Some((known, early)) => {
                            (known.reads, known.ends) = (known.reads | access.reads, known.ends | access.ends);
                            *early |= is_early(function, instruction, index);
                        }
                        None => accesses.push((access, is_early(function, instruction, index))),
                    }
                });
            }
            for (Access { variable, reads, ends }, is_early) in accesses {
                let (runs, written) = (open.entry(variable).or_default(), 4 * at + 2 - u32::from(is_early));
                let mut dead = ends;
                for (cells, end) in runs.iter_mut() {
                    close(variable, Span { start: written, end: *end, cells: *cells & ends });
                    dead &= !*cells;
                    *cells &= !ends;
                }
                close(variable, Span { start: written, end: 4 * at + 3, cells: dead });
                let newly_live = runs.iter().fold(reads, |fresh, (cells, _)| fresh & !cells);
                runs.extend([(newly_live & ends, written), (newly_live & !ends, 4 * at + 2)]);
                runs.retain(|(cells, _)| *cells != 0);
            }
        }
        for (variable, runs) in open {
            runs.into_iter().for_each(|(cells, end)| close(variable, Span { start, end, cells }));
        }
    }

    fn weigh(&mut self, function: &Function, register: VirtReg) {
        let mut spans = std::mem::take(&mut self.of[register].spans);
        spans.sort_unstable_by_key(|span| (span.cells, span.start));
        spans.dedup_by(|next, last| {
            (last.end == next.start && last.cells == next.cells).then(|| last.end = next.end).is_some()
        });
        let occurrences = &self.of[register].occurrences;
        let mut defs =
            occurrences.iter().filter(|each| each.writes).map(|def| (def.at, self.instruction(function, def.at)));
        // Nothing can be put between a terminator, or an `asm goto`, and the blocks that it leads to.
        let is_pinned = defs.clone().any(|(_, def)| def.is(Traits::TERMINATOR) || def.targets().next().is_some());
        let recipe = defs.next().filter(|(_, def)| defs.next().is_none() && is_recipe(function, def)).map(|(at, _)| at);
        let width = function.cells_of(register, None).count_ones().max(1);
        let length =
            spans.iter().map(|span| u64::from(span.end - span.start) * u64::from(span.cells.count_ones())).sum::<u64>()
                / u64::from(width);
        let traffic: f32 = occurrences
            .iter()
            .map(|each| self.frequencies[each.block] * (f32::from(each.reads) + f32::from(each.writes)))
            .sum();
        let weight = traffic / (length as f32 / 4.0 + 25.0) * if recipe.is_some() { 0.1 } else { 1.0 };
        let interval = &mut self.of[register];
        (interval.spans, interval.length, interval.recipe) = (spans, length as u32, recipe);
        interval.weight = if is_pinned { f32::INFINITY } else { weight };
    }
}

fn is_early(function: &Function, instruction: &Instruction, index: usize) -> bool {
    let by_opcode = || function.target().opcodes.operand_rule(instruction.opcode, index);
    let def = instruction.reg(index).filter(|def| def.is_def());
    def.is_some_and(|def| def.has(RegFlags::EARLY_CLOBBER) || by_opcode().is_some_and(|rule| rule.early_clobber))
}
