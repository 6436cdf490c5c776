//! Which parts of which registers are live at the edges of blocks, worked out from the code alone.
//!
//! A register is made of cells: its units, in the order of their lanes. Bit `n` of a mask stands for cell `n`.

use foldhash::HashSet;

use crate::ids::{BlockId, PhysReg, Unit, VirtReg};
use crate::model::{Function, Reg, RegFlags, RegOperand};
use crate::target::Role;

pub type Cells = u64;

/// The positions of the bits that are set.
pub fn each_cell(mut cells: Cells) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (cells != 0).then_some(cells.trailing_zeros() as usize);
        cells &= cells.wrapping_sub(1);
        next
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Virtual(VirtReg),
    Unit(Unit),
}

/// What one operand does to one variable.
#[derive(Clone, Copy, Debug)]
pub struct Access<V = Variable> {
    pub variable: V,
    pub reads: Cells,
    /// A def with `undef` also ends the values of the cells that it leaves out.
    pub ends: Cells,
}

impl Function<'_> {
    /// A physical register that is shaped like `register`.
    pub fn model_of(&self, register: VirtReg) -> Option<PhysReg> {
        self.target().classes.order(self.registers[register].class()?).next()
    }

    /// The cells of a virtual register that an operand with this sub-register index touches.
    pub fn cells_of(&self, register: VirtReg, sub: Option<crate::ids::SubIndex>) -> Cells {
        let registers = &self.target().registers;
        if sub.is_none() {
            let count = self.model_of(register).map_or(0, |model| registers.units(model).count());
            return Cells::MAX.unbounded_shr(64 - count.min(64) as u32);
        }
        let lanes = registers.index_lanes(sub);
        let units = self.model_of(register).into_iter().flat_map(|model| registers.unit_lanes(model)).take(64);
        units.enumerate().fold(0, |cells, (cell, (_, own))| cells | Cells::from(own & lanes != 0) << cell)
    }

    pub fn cell_count(&self, operand: &RegOperand) -> usize {
        match operand.reg {
            Reg::None => 0,
            Reg::Physical(register) => self.target().registers.units(register).count(),
            Reg::Virtual(register) => self.cells_of(register, operand.sub).count_ones() as usize,
        }
    }

    pub fn each_access(&self, operand: &RegOperand, mut visit: impl FnMut(Access)) {
        let (is_def, is_undef) = (operand.is_def(), operand.has(RegFlags::UNDEF));
        let mut access = |variable, cells, all| {
            let reads = if is_def || is_undef { 0 } else { cells };
            visit(Access {
                variable,
                reads,
                ends: if !is_def {
                    0
                } else if is_undef {
                    all
                } else {
                    cells
                },
            });
        };
        match operand.reg {
            Reg::Virtual(register) => {
                let all = self.cells_of(register, None);
                access(
                    Variable::Virtual(register),
                    operand.sub.map_or(all, |_| self.cells_of(register, operand.sub)),
                    all,
                );
            }
            Reg::Physical(register) => {
                self.target().registers.units(register).for_each(|unit| access(Variable::Unit(unit), 1, 1));
            }
            Reg::None => {}
        }
    }
}

/// For each block, the live cells of each variable, in order.
pub struct Liveness<V = Variable> {
    pub live_in: Vec<Vec<(V, Cells)>>,
    pub live_out: Vec<Vec<(V, Cells)>>,
}

#[derive(Clone, Copy, Default)]
struct InBlock {
    exposed: Cells,
    ended: Cells,
    live_in: Cells,
    live_out: Cells,
}

impl Liveness {
    pub fn of(function: &Function, ignored: &HashSet<Unit>) -> Self {
        let mut accesses = Vec::new();
        for (id, block) in function.block_ids().zip(&function.blocks) {
            // The unwinder sets a landing pad's live-ins.
            let set_on_entry = block.live_ins.iter().filter(|_| block.attribute("landing-pad").is_some());
            let set_on_entry: Vec<_> =
                set_on_entry.map(|live| RegOperand::new(Reg::Physical(live.register), RegFlags::DEF)).collect();
            let code = block.instructions.iter().filter(|instruction| instruction.role != Role::Debug);
            let operands = code.flat_map(|each| {
                each.regs().filter(|used| !used.is_def()).chain(each.regs().filter(|def| def.is_def()))
            });
            for operand in set_on_entry.iter().chain(operands) {
                function.each_access(operand, |access| accesses.push((id, access)));
            }
        }
        accesses.retain(|(_, access)| !matches!(access.variable, Variable::Unit(unit) if ignored.contains(&unit)));
        Self::solve(function, accesses)
    }
}

impl<V: Copy + Ord> Liveness<V> {
    /// `accesses` are in the order of the code.
    pub fn solve(function: &Function, mut accesses: Vec<(BlockId, Access<V>)>) -> Self {
        accesses.sort_by_key(|(_, access)| access.variable);
        let predecessors = function.predecessors();
        let count = function.blocks.len();
        let mut result = Self { live_in: vec![Vec::new(); count], live_out: vec![Vec::new(); count] };
        let (mut blocks, mut touched, mut pending) =
            (vec![InBlock::default(); count], Vec::new(), Vec::<BlockId>::new());
        for accesses in accesses.chunk_by(|left, right| left.1.variable == right.1.variable) {
            for &(id, access) in accesses {
                let block = &mut blocks[id];
                block.exposed |= access.reads & !block.ended;
                block.ended |= access.ends;
                pending.push(id);
            }
            while let Some(id) = pending.pop() {
                touched.push(id);
                let block = &mut blocks[id];
                let live_in = block.exposed | (block.live_out & !block.ended);
                if std::mem::replace(&mut block.live_in, live_in) != live_in {
                    predecessors[id].iter().for_each(|&predecessor| blocks[predecessor].live_out |= live_in);
                    pending.extend(&predecessors[id]);
                }
            }
            let variable = accesses[0].1.variable;
            for id in touched.drain(..) {
                let InBlock { live_in, live_out, .. } = std::mem::take(&mut blocks[id]);
                result.live_in[id].extend((live_in != 0).then_some((variable, live_in)));
                result.live_out[id].extend((live_out != 0).then_some((variable, live_out)));
            }
        }
        result
    }
}
