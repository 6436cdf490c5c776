//! Choosing the registers to save, and the place of every stack object.

use super::scavenge::Registers;
use super::vectors;
use crate::ids::SlotId;
use crate::model::{Function, Operand, SlotKind};
use crate::passes::Refusal;
use crate::riscv::{Convention, Register, STACK_ALIGNMENT, VectorArea, fits_immediate};
use crate::target::Role;

/// Below this, LLVM never reaches one object from a base register that points at another.
const LEAST_SHARED_BASE_FRAME: i64 = 1500;

/// The probes for a call's arguments are written out, so there is a limit.
const MOST_ARGUMENT_BYTES: i64 = 1 << 24;

pub fn align_up(value: i64, alignment: i64) -> i64 {
    value.saturating_add(alignment - 1) / alignment * alignment
}

/// A register plus so many bytes and so many vector registers' worth.
#[derive(Clone, Copy)]
pub struct Location {
    pub base: Register,
    pub bytes: i64,
    pub vectors: i64,
}

pub struct Save {
    pub register: Register,
    pub bytes: i64,
    pub slot: SlotId,
}

pub struct Frame {
    pub convention: Convention,
    pub saves: Vec<Save>,
    /// The callee-saved registers that the function never writes, and so may not use as scratch.
    pub untouched: Registers,
    /// Where a register can be put while it serves as scratch.
    pub emergency: Option<SlotId>,
    pub vectors: Option<VectorArea>,
    /// The file's `stackSize`, from which the offsets of scalar objects count.
    locals_size: i64,
    /// All but the vectors.
    pub size: i64,
    /// How far sp drops before the registers are saved, so that their offsets stay small.
    pub first_step: i64,
    pub alignment: i64,
    /// Whether sp moves in the body. If so, each call makes its own room for arguments.
    pub is_dynamic: bool,
    pub has_unwind_info: bool,
    /// How far sp may drop between two stores, if the frame is large enough to need probes.
    pub probe_size: Option<i64>,
}

fn written_registers(function: &Function, convention: &Convention) -> Registers {
    let mut written = Registers::default();
    for operand in function.instructions().filter(|each| each.role != Role::Debug).flat_map(|each| &each.operands) {
        match operand {
            Operand::Reg(def) if def.is_def() => written.extend(def.physical().into_iter().flat_map(Register::within)),
            Operand::Mask(mask) => {
                let preserved = function.target().registers.preserved(*mask);
                let clobbered = convention
                    .callee_saved()
                    .filter(|&(register, bytes)| !preserved.contains(register.physical(bytes)));
                written.extend(clobbered.map(|(register, _)| register));
            }
            _ => {}
        }
    }
    written.extend(
        convention.has_frame_pointer.then_some([Register::RETURN_ADDRESS, Register::FRAME]).into_iter().flatten(),
    );
    written.extend(convention.has_base_pointer.then_some(Register::BASE));
    // Moving sp over vectors takes two scratch registers, so two are saved if all the others may be live.
    let has_vectors = function.slots.iter().any(|slot| slot.is_scalable());
    if has_vectors && function.blocks.iter().any(|block| block.live_ins.len() >= 14) {
        written.extend([Register(18), Register(19)]);
    }
    written
}

/// Puts each of `slots` below the `depth` bytes that are taken, and returns the new depth.
fn stack_up(function: &mut Function, slots: impl IntoIterator<Item = SlotId>, mut depth: i64) -> i64 {
    for slot in slots {
        let slot = &mut function.slots[slot];
        let size = if slot.kind == SlotKind::VariableSized { 0 } else { slot.size as i64 };
        depth = align_up(depth.saturating_add(size), slot.alignment.unwrap_or(1) as i64);
        slot.offset = -depth;
    }
    depth
}

/// Like `stack_up`, but keeps the distances that `local-offset` gives where code may rely on them.
fn place_locals(function: &mut Function, locals: &[SlotId], top: i64) -> i64 {
    let protector = function.frame_field("stackProtector").map_or("", |name| name.text());
    let is_protector = |&slot: &SlotId| function.slots[slot].to_string() == protector;
    let (guards, others): (Vec<SlotId>, Vec<SlotId>) = locals.iter().copied().partition(is_protector);
    let is_guarded = !guards.is_empty();
    let depth = stack_up(function, guards.into_iter().chain(others), top);

    let local_offset = |slot: SlotId| function.slots[slot].field("local-offset")?.parse::<i32>().ok().map(i64::from);
    let block: Vec<(SlotId, i64)> = locals.iter().filter_map(|&slot| Some((slot, local_offset(slot)?))).collect();
    let rest: Vec<SlotId> = locals.iter().copied().filter(|&slot| local_offset(slot).is_none()).collect();
    let block_size = block.iter().map(|(_, offset)| -offset).max().unwrap_or(0);
    let shifts: Vec<i64> = block.iter().map(|&(slot, offset)| function.slots[slot].offset - offset).collect();
    if shifts.windows(2).all(|pair| pair[0] == pair[1]) || (block_size < LEAST_SHARED_BASE_FRAME && !is_guarded) {
        return depth;
    }
    let alignment = block.iter().filter_map(|&(slot, _)| function.slots[slot].alignment).max().unwrap_or(1);
    let top = align_up(top, alignment as i64);
    block.into_iter().for_each(|(slot, offset)| function.slots[slot].offset = offset - top);
    stack_up(function, rest, top + block_size)
}

/// With compressed instructions a smaller first step lets the saves be compressed, where it costs no more steps.
fn first_step(function: &Function, size: i64, word: i64) -> i64 {
    let costs_nothing = |step: &i64| size <= 2047 + step || (4081..=4094 + step).contains(&size) || size > 6128;
    let compressible = [496, word * 64].into_iter().skip(usize::from(word == 4));
    compressible.filter(|_| function.subtarget.has("zca")).find(costs_nothing).unwrap_or(2048 - STACK_ALIGNMENT)
}

impl Frame {
    pub fn lay_out(function: &mut Function) -> Result<Self, Refusal> {
        let (opcodes, convention) = (&function.target().opcodes, Convention::of(function));
        if !convention.realigns && function.max_alignment() > STACK_ALIGNMENT as u64 {
            return Err("an over-aligned object with `no-realign-stack`".into());
        }
        let markers = function.instructions().filter(|instruction| opcodes.opens_call_frame(instruction.opcode));
        let sizes = markers.filter_map(|marker| marker.imm(0));
        if let Some(size) = sizes.clone().find(|size| !(0..=MOST_ARGUMENT_BYTES).contains(size)) {
            return Err(format!("a call with {size} bytes of arguments"));
        }
        let arguments = sizes.max().unwrap_or(0);
        let has_vectors = vectors::lay_out(function)?;
        // Vectors at the bottom of the frame leave no place there for arguments.
        let is_dynamic = function.has_variable_sized_objects()
            || (has_vectors && convention.has_frame_pointer && !convention.realigns);
        let is_local = |&slot: &SlotId| !function.slots[slot].fixed && !function.slots[slot].is_scalable();
        let locals: Vec<SlotId> = (0..function.slots.len()).map(SlotId::from).filter(is_local).collect();

        let (written, mut untouched, mut saves) =
            (written_registers(function, &convention), Registers::default(), Vec::new());
        for (register, bytes) in convention.callee_saved() {
            if written.contains(register) {
                let slot = function.add_spill_slot(bytes as u64, bytes as u64);
                function.slots[slot].callee_saved = Some(register.physical(bytes));
                saves.push(Save { register, bytes, slot });
            } else {
                untouched.extend([register]);
            }
        }
        let fixed = function.slots.iter().filter(|slot| slot.fixed).map(|slot| -slot.offset).max().unwrap_or(0).max(0);
        let finish = |function: &Function, depth: i64| {
            let depth = depth.saturating_add(if is_dynamic { 0 } else { arguments });
            align_up(depth, STACK_ALIGNMENT.max(function.max_alignment() as i64))
        };
        let save_slots = || saves.iter().map(|save| save.slot);
        let estimate = stack_up(function, locals.iter().copied().chain(save_slots()), fixed);
        let word = convention.word as u64;
        let emergency =
            (finish(function, estimate) >= 1024 || has_vectors).then(|| function.add_spill_slot(word, word));

        // The emergency slot goes next to whichever register it is reached from.
        let is_near_top = convention.has_frame_pointer && !convention.realigns;
        let depth = stack_up(function, save_slots().chain(emergency.filter(|_| is_near_top)), fixed);
        let depth = place_locals(function, &locals, depth);
        let depth = stack_up(function, emergency.filter(|_| !is_near_top), depth);
        let (size, alignment) = (finish(function, depth), function.max_alignment() as i64);
        if let Some(slot) = emergency.filter(|_| !is_near_top) {
            function.slots[slot].offset = if is_dynamic { -size } else { arguments - size };
        }
        if size > i64::from(i32::MAX) - 8192 {
            return Err("a frame beyond 2 GiB".into());
        }
        function.set_frame_field("stackSize", size);
        function.set_frame_field("maxAlignment", alignment);
        function.set_frame_field("maxCallFrameSize", arguments);
        function.set_frame_field("isCalleeSavedInfoValid", true);
        let (attributes, vectors) = (&function.attributes, VectorArea::of(function, &convention, size));
        let (locals_size, size) = (size, vectors.map_or(size, |area| area.rest));
        Ok(Self {
            first_step: if fits_immediate(size) || saves.is_empty() {
                size
            } else {
                first_step(function, size, convention.word)
            },
            has_unwind_info: !attributes.has("nounwind")
                || ["uwtable", "personality", "!dbg"].iter().any(|word| attributes.has(word)),
            probe_size: convention
                .probe_size
                .filter(|&page| is_dynamic || has_vectors || size + alignment - STACK_ALIGNMENT.min(alignment) > page),
            convention,
            saves,
            untouched,
            emergency,
            vectors,
            locals_size,
            size,
            alignment,
            is_dynamic,
        })
    }

    /// How the body reaches an object.
    pub fn address(&self, function: &Function, slot: SlotId) -> Location {
        let (slot, convention) = (&function.slots[slot], &self.convention);
        let (registers, start) = self.vectors.map_or((0, 0), |area| (area.registers, area.start.unwrap_or(0)));
        let is_from_top = convention.has_frame_pointer && (slot.fixed || !convention.realigns);
        let (bytes, vectors) = match (is_from_top, slot.is_scalable()) {
            (true, true) => (convention.varargs - self.size, slot.offset / 8),
            (true, false) => (convention.varargs + slot.offset, 0),
            (false, true) => (start, registers + slot.offset / 8),
            (false, false) if slot.fixed => (self.size + slot.offset, registers),
            (false, false) => (self.locals_size + slot.offset, 0),
        };
        let bottom = if convention.has_base_pointer { Register::BASE } else { Register::STACK };
        Location { base: if is_from_top { Register::FRAME } else { bottom }, bytes, vectors }
    }
}
