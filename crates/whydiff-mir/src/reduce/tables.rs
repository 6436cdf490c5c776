//! Steps that remove comments, fields and stack objects.

use foldhash::HashSet;

use super::Picker;
use crate::ids::SlotId;
use crate::model::{File, Function, Instruction, Reg, RegFlags, StackObject, is_default};
use crate::numbered::numbered;
use crate::yaml::{Entry, Node};

pub fn comments(file: &mut File, picker: &mut Picker) {
    if picker.picks() {
        file.drop_comments();
    }
    file.functions.iter_mut().filter(|_| picker.picks()).for_each(Function::drop_comments);
}

/// Keeps the entries of the map in `field` that `stays` accepts.
fn retain_inner<'a>(field: &mut Entry<'a>, mut stays: impl FnMut(&Entry<'a>) -> bool) {
    if let Node::Map(entries) = &field.value {
        let kept: Vec<Entry> = entries.iter().filter(|entry| stays(entry)).cloned().collect();
        if kept.len() < entries.len() {
            *field.edit() = Node::Map(kept);
        }
    }
}

/// Whether the field only marks the place of something that has a typed form.
fn is_placeholder(field: &Entry) -> bool {
    matches!(field.key, "name" | "body" | "registers" | "liveins" | "stack" | "fixedStack")
}

pub fn default_fields(file: &mut File, picker: &mut Picker) {
    for function in file.functions.iter_mut().filter(|_| picker.picks()) {
        for field in &mut function.fields {
            let parent = field.key;
            retain_inner(field, |entry| !is_default(parent, entry));
        }
        function.fields.retain(|field| is_placeholder(field) || !is_default("", field));
    }
}

pub fn fields(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        // Without liveness our verifier would let nonsense through.
        function.fields.retain(|field| is_placeholder(field) || field.key == "tracksRegLiveness" || !picker.picks());
        if function.field("jumpTable").is_none() {
            function.jump_tables.clear();
        }
    }
}

pub fn inner_fields(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        for field in function.fields.iter_mut().filter(|field| field.key != "jumpTable") {
            retain_inner(field, |_| !picker.picks());
        }
        function.slots.iter_mut().for_each(|slot| slot.other.retain(|_| !picker.picks()));
    }
}

pub fn register_tables(file: &mut File, picker: &mut Picker) {
    for function in file.functions.iter_mut().filter(|_| picker.picks()) {
        function.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
        for register in &mut function.registers {
            (register.listed, register.preferred) = (false, Reg::None);
            register.other.clear();
        }
        let defs = function.instructions_mut().flat_map(Instruction::regs_mut).filter(|operand| operand.is_def());
        defs.for_each(|operand| operand.flags |= RegFlags::SHOWS_CLASS);
    }
}

/// Removes the stack objects that have an heir, which their mentions pass to. An unused object is its own heir.
fn remove_slots(function: &mut Function, heirs: &[Option<SlotId>]) {
    let mut kept = (0usize..).map(SlotId::from);
    let moved: Vec<Option<SlotId>> = heirs.iter().map(|heir| if heir.is_some() { None } else { kept.next() }).collect();
    for slot in function.instructions_mut().flat_map(Instruction::slots_mut) {
        *slot = moved[heirs[*slot].unwrap_or(*slot)].unwrap_or(*slot);
    }
    let mut marks = heirs.iter();
    function.slots.retain(|_| marks.next() == Some(&None));
}

pub fn unused_slots(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let used: HashSet<SlotId> = function.instructions().flat_map(Instruction::slots).collect();
        let slots = (0..function.slots.len()).map(SlotId::from);
        let heirs: Vec<_> = slots.map(|slot| (!used.contains(&slot) && picker.picks()).then_some(slot)).collect();
        remove_slots(function, &heirs);
    }
}

/// Joins a stack object to the one before it. The sizes add up, so the rest of the frame stays about where it was.
pub fn merged_slots(file: &mut File, picker: &mut Picker) {
    for function in &mut file.functions {
        let alike = |left: &StackObject, right: &StackObject| {
            left.fixed == right.fixed
                && left.field("stack-id") == right.field("stack-id")
                && !left.has_side_role()
                && !right.has_side_role()
        };
        let mut heirs: Vec<Option<SlotId>> = vec![None; function.slots.len()];
        let mut heir = 0;
        for (index, entry) in heirs.iter_mut().enumerate().skip(1) {
            if !alike(&function.slots[heir], &function.slots[index]) || !picker.picks() {
                heir = index;
                continue;
            }
            *entry = Some(heir.into());
            let StackObject { size, alignment, offset, .. } = function.slots[index];
            let joined = &mut function.slots[heir];
            joined.size = joined.size.saturating_add(size);
            (joined.alignment, joined.offset) = (joined.alignment.max(alignment), joined.offset.min(offset));
        }
        remove_slots(function, &heirs);
    }
}

/// Closes the gaps in the numbers of blocks and stack objects, unless a field relies on them.
pub fn close_gaps(function: &mut Function) {
    let mut is_relied_on = false;
    for field in function.fields.iter().filter(|field| field.key != "jumpTable") {
        field.value.each_scalar(&mut |text| is_relied_on |= numbered(text).next().is_some());
    }
    if !is_relied_on {
        function.blocks.iter_mut().zip(0..).for_each(|(block, number)| block.number = number);
        for fixed in [false, true] {
            let slots = function.slots.iter_mut().filter(|slot| slot.fixed == fixed);
            slots.zip(0..).for_each(|(slot, number)| slot.number = number);
        }
    }
}
