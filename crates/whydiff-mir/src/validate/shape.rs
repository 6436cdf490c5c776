//! What makes an instruction, a stack object or a block the same on both sides.

use super::{Proof, refuted, undecided};
use crate::ids::{BlockId, MaskId, Opcode, SlotId, SubIndex};
use crate::model::{Function, Instruction, Operand, Reg, StackObject, Symbolic};
use crate::yaml::Node;

/// llc renumbers stack objects whenever it reads and writes a file, but keeps these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotKey {
    /// With its offset.
    Fixed(i64),
    /// With its position among the objects that are not fixed.
    Local(usize),
}

pub fn slot_keys(function: &Function) -> Vec<SlotKey> {
    let mut positions = (0..).map(SlotKey::Local);
    let key = |slot: &StackObject| if slot.fixed { Some(SlotKey::Fixed(slot.offset)) } else { positions.next() };
    function.slots.iter().filter_map(key).collect()
}

pub fn locals<'f, 'a>(function: &'f Function<'a>) -> impl Iterator<Item = (SlotId, &'f StackObject<'a>)> {
    (0usize..).map(SlotId::from).zip(&function.slots).filter(|(_, slot)| !slot.fixed)
}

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

/// Constants and stack objects, which operands name only by number.
pub fn same_tables<'a>(old: &Function, new: &Function<'a>) -> Proof<'a> {
    fn constants<'f>(function: &'f Function) -> impl Iterator<Item = [Option<&'f str>; 2]> {
        let items = function.field("constants").map_or(&[][..], Node::children).iter();
        items.map(|item| ["id", "value"].map(|key| item.value.get(key).map(Node::text)))
    }
    if !constants(old).eq(constants(new)) {
        return undecided("its constant pool changed");
    }
    let mut kept = locals(new);
    for (_, before) in locals(old) {
        let Some((_, after)) = kept.next() else { return undecided(format!("{before} is gone")) };
        if after.size < before.size || after.alignment.unwrap_or(1) < before.alignment.unwrap_or(1) {
            let layout =
                |slot: &StackObject| format!("{} bytes, aligned to {}", slot.size, slot.alignment.unwrap_or(1));
            return refuted(after.source, format!("{before}, of {}", layout(before)), layout(after));
        }
    }
    Ok(())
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
