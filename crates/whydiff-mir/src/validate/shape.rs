//! What makes an instruction or a block the same on both sides.

use super::tables::SlotKey;
use super::{MISLEADS, Proof, undecided};
use crate::ids::{BlockId, MaskId, Opcode, SubIndex};
use crate::model::{Block, Function, Instruction, Memory, Operand, Reg, Symbolic};
use crate::target::Traits;

/// An operand, less the choice of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'i> {
    Def,
    Use,
    NoRegister,
    Imm(i64),
    Block(BlockId),
    Slot(SlotKey),
    Mask(MaskId),
    SubIndex(SubIndex),
    Text(&'i str),
}

/// An instruction, less its implicit operands and its choice of registers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape<'i> {
    pub opcode: Opcode,
    pub operands: Vec<Key<'i>>,
    /// The labels on it, which other instructions may refer to.
    labels: Vec<&'i str>,
}

impl<'i> Shape<'i> {
    pub fn of(instruction: &'i Instruction, slots: &[SlotKey]) -> Self {
        let key = |operand: &'i Operand| match operand {
            Operand::Reg(operand) if operand.reg == Reg::None => Key::NoRegister,
            Operand::Reg(operand) if operand.is_def() => Key::Def,
            Operand::Reg(_) => Key::Use,
            Operand::Imm(value, _) => Key::Imm(*value),
            Operand::Block(block) => Key::Block(*block),
            Operand::Slot(slot) => Key::Slot(slots[*slot]),
            Operand::Mask(mask) => Key::Mask(*mask),
            Operand::SubIndex(index) => Key::SubIndex(*index),
            Operand::Symbolic(Symbolic::Metadata, _) => Key::Text("!"),
            Operand::Symbolic(_, text) => Key::Text(text),
        };
        Self {
            opcode: instruction.opcode,
            operands: instruction.operands.iter().filter(|operand| !operand.is_implicit()).map(key).collect(),
            labels: instruction.annotations.split(", ").filter(|part| part.contains("-symbol ")).collect(),
        }
    }

    pub fn has_labels(&self) -> bool {
        !self.labels.is_empty()
    }
}

/// What the second instruction tells later passes, and its counterpart did not: a flag, or a fact about memory.
pub fn new_promise([old, new]: [&Instruction; 2], keys: [&[SlotKey]; 2]) -> Option<String> {
    let has_flag = |flag: &str| old.flags.split_whitespace().any(|own| own == flag);
    // Metadata is left out, because llc renumbers it.
    fn facts<'m>(memory: &'m Memory, keys: &[SlotKey]) -> ([bool; 4], Option<SlotKey>, Option<&'m str>) {
        let value = memory.head.split([' ', ',', ')']).find(|word| word.starts_with("%ir.") || word.starts_with('@'));
        let words = ["load", "store", "volatile", "invariant"].map(|word| memory.says(word));
        (words, memory.slot.map(|slot| keys[slot]), value)
    }
    let memory = |side: usize| [old, new][side].memory.iter().map(move |memory| facts(memory, keys[side]));
    let what = match new.flags.split_whitespace().all(has_flag) {
        true if new.memory.is_empty() || memory(0).eq(memory(1)) => return None,
        true => "memory operands",
        false => "flags",
    };
    Some(format!("{MISLEADS}: the {what} of `{}` changed", new.source))
}

/// How many instructions of a landing pad stand before the label at which the unwinder enters it.
pub fn skipped_by_unwinder(function: &Function, block: &Block) -> usize {
    let mut code = block.attribute("landing-pad").into_iter().flat_map(|_| &block.instructions);
    code.position(|instruction| function.opcode_name(instruction.opcode) == "EH_LABEL").unwrap_or(0)
}

/// The position of the call from which an exception goes to the block's landing pads.
pub fn throwing_call(function: &Function, block: &Block) -> Option<usize> {
    block.successor_ids().find(|&successor| function.blocks[successor].attribute("landing-pad").is_some())?;
    let last_call = |end: usize| block.instructions[..end].iter().rposition(|instruction| instruction.is(Traits::CALL));
    let label = block.instructions.iter().rposition(|each| function.opcode_name(each.opcode) == "EH_LABEL");
    label.and_then(last_call).or_else(|| last_call(block.instructions.len()))
}

/// `position` gives the block of `old` that a block of `new` stands for, if it starts one; `ends` are the blocks of
/// `new` in which each block of `old` ends.
pub fn same_edges<'a>(
    old: &Function,
    new: &Function<'a>,
    ends: impl ExactSizeIterator<Item = BlockId>,
    position: impl Fn(BlockId) -> Option<BlockId>,
) -> Proof<'a> {
    if ends.len() != old.blocks.len() {
        return undecided("the pass added or removed blocks");
    }
    let sorted = |mut blocks: Vec<Option<BlockId>>| {
        blocks.sort_unstable();
        blocks
    };
    for (before, end) in old.blocks.iter().zip(ends) {
        if sorted(before.successor_ids().map(Some).collect())
            != sorted(new.blocks[end].successor_ids().map(&position).collect())
        {
            return undecided(format!("the successors of bb.{} changed", before.number));
        }
    }
    const WAYS_IN: [&str; 5] = [
        "landing-pad",
        "inlineasm-br-indirect-target",
        "address-taken",
        "machine-block-address-taken",
        "ir-block-address-taken",
    ];
    for (before, after) in new.block_ids().filter_map(|id| Some((&old.blocks[position(id)?], &new.blocks[id]))) {
        if let Some(way) = WAYS_IN.into_iter().find(|way| before.attribute(way) != after.attribute(way)) {
            return undecided(format!("`{way}` changed on bb.{}", before.number));
        }
    }
    let before =
        old.jump_tables.iter().map(|table| (table.number, table.blocks.iter().copied().map(Some).collect::<Vec<_>>()));
    if !before.eq(new
        .jump_tables
        .iter()
        .map(|table| (table.number, table.blocks.iter().map(|&block| position(block)).collect())))
    {
        return undecided("its jump tables changed");
    }
    Ok(())
}

/// Finds the state on entry to each block. `run` takes a block and its state, and gives its successors theirs;
/// `meet` weakens a state to what also holds of another, and says whether that changed it.
pub fn fixpoint<State, Error>(
    function: &Function,
    states: &mut [Option<State>],
    mut run: impl FnMut(BlockId, &State) -> Result<Vec<(BlockId, State)>, Error>,
    meet: impl Fn(&mut State, State) -> bool,
) -> Result<(), Error> {
    let order = function.reverse_postorder();
    let mut is_due: Vec<bool> = states.iter().map(Option::is_some).collect();
    while is_due.contains(&true) {
        for &block in &order {
            let Some(state) = states[block].as_ref().filter(|_| std::mem::take(&mut is_due[block])) else { continue };
            for (successor, state) in run(block, state)? {
                is_due[successor] |= match &mut states[successor] {
                    Some(known) => meet(known, state),
                    unknown => unknown.replace(state).is_none(),
                };
            }
        }
    }
    Ok(())
}
