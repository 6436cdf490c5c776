//! What operands name only by number: stack objects and constants. The old function's tables are the truth.

use foldhash::HashMap;

use super::{Proof, refuted, undecided};
use crate::ids::SlotId;
use crate::model::{Function, SlotKind, StackObject};
use crate::yaml::Node;

/// llc renumbers stack objects whenever it reads and writes a file, but keeps these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotKey {
    /// With its offset.
    Fixed(i64),
    /// With its position among the objects that both functions have.
    Kept(usize),
    /// It belongs to one function alone, so the proof follows what it holds.
    Own,
}

/// Which objects the pass must keep.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeps {
    All,
    AllButSpillSlots,
}

/// The stack objects of the old function and the new, paired.
pub struct Objects {
    pub keys: [Vec<SlotKey>; 2],
    pub kept: Vec<[SlotId; 2]>,
}

impl Objects {
    pub fn pair<'a>(old: &Function, new: &Function<'a>, keeps: Keeps) -> Proof<'a, Self> {
        let locals = |function: &Function| -> Vec<SlotId> {
            let is_kept = |slot: &StackObject| !slot.fixed && (keeps == Keeps::All || slot.kind != SlotKind::Spill);
            (0..function.slots.len()).map(SlotId::from).filter(|&id| is_kept(&function.slots[id])).collect()
        };
        let (before, after) = (locals(old), locals(new));
        if after.len() < before.len() {
            return undecided("the pass removed a stack object");
        }
        let key = |slot: &StackObject| if slot.fixed { SlotKey::Fixed(slot.offset) } else { SlotKey::Own };
        let mut keys = [old, new].map(|function| function.slots.iter().map(key).collect::<Vec<_>>());
        let kept: Vec<[SlotId; 2]> = before.into_iter().zip(after).map(Into::into).collect();
        for (position, &[before, after]) in kept.iter().enumerate() {
            (keys[0][before], keys[1][after]) = (SlotKey::Kept(position), SlotKey::Kept(position));
            same_object(&old.slots[before], &new.slots[after])?;
        }
        let fixed = new.slots.iter().filter(|slot| slot.fixed);
        let mut is_immutable: HashMap<(i64, u64), bool> = HashMap::default();
        fixed.for_each(|slot| *is_immutable.entry((slot.offset, slot.size)).or_insert(true) &= slot.is_immutable());
        let is_changed = |slot: &&StackObject| {
            slot.fixed && is_immutable.get(&(slot.offset, slot.size)).is_none_or(|&now| now && !slot.is_immutable())
        };
        match old.slots.iter().find(is_changed) {
            Some(slot) => undecided(format!("the pass changed {slot}")),
            None => Ok(Self { keys, kept }),
        }
    }
}

fn same_object<'a>(before: &StackObject, after: &StackObject<'a>) -> Proof<'a> {
    if after.size < before.size || after.alignment.unwrap_or(1) < before.alignment.unwrap_or(1) {
        let layout = |slot: &StackObject| format!("{} bytes, aligned to {}", slot.size, slot.alignment.unwrap_or(1));
        return refuted(after.source, format!("{before}, of {}", layout(before)), layout(after));
    }
    if before.kind != after.kind || ["stack-id", "local-offset"].iter().any(|key| before.field(key) != after.field(key))
    {
        return undecided(format!("the pass changed the kind of {before}"));
    }
    Ok(())
}

pub fn same_constants<'a>(old: &Function, new: &Function) -> Proof<'a> {
    let [before, after] = [old, new].map(|function| function.field("constants").map_or(&[][..], Node::children));
    // llc states the alignment where a file left it out.
    let is_same = |before: &Node, after: &Node| {
        let mut keys = ["id", "value", "alignment"].into_iter();
        keys.all(|key| before.get(key).is_none_or(|value| after.get(key).map(Node::text) == Some(value.text())))
    };
    match before.len() == after.len() && before.iter().zip(after).all(|(old, new)| is_same(&old.value, &new.value)) {
        true => Ok(()),
        false => undecided("its constant pool changed"),
    }
}
