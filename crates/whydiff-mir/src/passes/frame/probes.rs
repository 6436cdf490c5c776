//! Lowering sp in steps, with a store after each, so that it cannot jump over the guard page.

use super::emit::{Emitter, Item, def, read};
use super::layout::Location;
use crate::ids::BlockId;
use crate::model::{Block, Function, LiveIn, Operand, RegFlags, Successor};
use crate::passes::Refusal;
use crate::riscv::{Register, STACK_ALIGNMENT};
use crate::target::Traits;

const SP: Register = Register::STACK;

/// As in llc, a prologue with more steps has a loop.
const MOST_UNROLLED: i64 = 4;

/// How far a loop lowers sp.
#[derive(Clone, Copy)]
pub enum Descent {
    Pages(Pages),
    Vectors(Location),
}

#[derive(Clone, Copy)]
pub struct Pages {
    count: i64,
    size: i64,
    /// How far sp is below its value on entry beforehand, if the directives rest on sp.
    depth: Option<i64>,
}

impl Emitter<'_, '_> {
    /// Lowers sp by `amount`, from `depth` below its value on entry. Without that, no directives are needed.
    pub fn allocate(&mut self, amount: i64, depth: Option<i64>) {
        let mut rest = amount;
        if let Some(size) = self.frame.probe_size {
            let pages = Pages { count: amount / size, size, depth };
            match pages.count > MOST_UNROLLED && !self.flags.is_empty() {
                true => self.items.push(Item::ProbeLoop(Descent::Pages(pages))),
                false => self.probe_in_line(pages, |emitter| emitter.add(SP, SP, -size, STACK_ALIGNMENT)),
            }
            rest %= size;
        }
        if rest > 0 {
            self.add(SP, SP, -rest, STACK_ALIGNMENT);
            self.note_depth(depth.map(|depth| depth + amount));
            self.probe();
        }
    }

    pub fn probe(&mut self) {
        if self.frame.probe_size.is_some() {
            self.access((Register::ZERO, RegFlags::empty()), self.frame.convention.word, read(SP), 0, None);
        }
    }

    fn note_depth(&mut self, depth: Option<i64>) {
        depth.into_iter().for_each(|depth| self.cfi(format!("def_cfa_offset {depth}")));
    }

    fn probe_in_line(&mut self, pages: Pages, lower: impl Fn(&mut Self)) {
        for page in 1..=pages.count {
            lower(self);
            self.note_depth(pages.depth.map(|depth| depth + page * pages.size));
            self.probe();
        }
    }

    /// The loop stays inside its block until `split_loops`. Without two scratch registers it is written out.
    pub fn probe_in_loop(&mut self, descent: Descent, scratch: Option<[Register; 2]>) -> Result<(), Refusal> {
        self.flags = "frame-setup";
        let note = |emitter: &mut Self, base| match descent {
            Descent::Pages(Pages { count, size, depth: Some(depth) }) => {
                emitter.cfi(format!("def_cfa {base}, {}", depth + count * size))
            }
            Descent::Pages(_) => {}
            Descent::Vectors(_) => emitter.note_vectors(base),
        };
        match (descent, scratch) {
            (Descent::Pages(pages), Some([end, step])) => {
                self.add_with(end, SP, -pages.count * pages.size, end);
                self.load_number(step, pages.size);
            }
            // Their area is known only to be a multiple of the stack's alignment.
            (Descent::Vectors(bottom), Some([end, step])) => {
                self.load_distance(end, bottom, step);
                self.emit("SUB", vec![def(end), read(SP), read(end)]);
                self.add(step, Register::ZERO, STACK_ALIGNMENT, 1);
            }
            (Descent::Pages(pages), None) => {
                self.probe_in_line(pages, |emitter| emitter.add_in_steps(SP, SP, -pages.size, STACK_ALIGNMENT))
            }
            (Descent::Vectors(_), None) => return Err("scalable vectors with no register to spare".into()),
        }
        if let Some([end, step]) = scratch {
            note(self, end);
            self.emit("SUB", vec![def(SP), read(SP), read(step)]);
            self.probe();
            self.emit("BNE", vec![read(SP), read(end), Operand::Block(BlockId(0))]);
            note(self, SP);
        }
        self.flags = "";
        Ok(())
    }
}

/// Gives each probe loop in the block `id` a block of its own, and what follows it another.
pub fn split_loops(function: &mut Function, id: BlockId) {
    let is_branch = |each: &crate::model::Instruction| {
        each.is(Traits::BRANCH) && each.source.is_empty() && each.flags == "frame-setup"
    };
    while let Some(end) = function.blocks[id].instructions.iter().rposition(is_branch) {
        let shift = |block: &mut BlockId| block.0 += if *block > id { 2 } else { 0 };
        function.jump_tables.iter_mut().flat_map(|table| &mut table.blocks).for_each(shift);
        function
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.successors)
            .for_each(|successor| shift(&mut successor.block));
        for operand in function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
            if let Operand::Block(block) = operand {
                shift(block);
            }
        }
        let number = function.blocks.iter().map(|block| block.number).max().unwrap_or(0);
        let [in_loop, after] = [1, 2].map(|distance| Successor { block: BlockId(id.0 + distance), probability: None });
        let first = &mut function.blocks[id];
        let rest = Block {
            number: number + 2,
            successors: std::mem::replace(&mut first.successors, vec![in_loop]),
            lists_successors: std::mem::replace(&mut first.lists_successors, true),
            live_ins: first.live_ins.clone(),
            instructions: first.instructions.split_off(end + 1),
            ..Block::default()
        };
        let mut instructions = first.instructions.split_off(end - 2);
        instructions[2].operands[2] = Operand::Block(in_loop.block);
        let scratch =
            [instructions[0].reg(2), instructions[2].reg(1)].into_iter().flatten().filter_map(|each| each.physical());
        let mut live_ins = first.live_ins.clone();
        live_ins.extend(
            scratch.map(|register| LiveIn { register, lanes: None }).filter(|live| !first.live_ins.contains(live)),
        );
        let successors = vec![after, in_loop];
        let body = Block {
            number: number + 1,
            successors,
            lists_successors: true,
            live_ins,
            instructions,
            ..Block::default()
        };
        function.blocks.splice(usize::from(id) + 1..usize::from(id) + 1, [body, rest]);
    }
}
