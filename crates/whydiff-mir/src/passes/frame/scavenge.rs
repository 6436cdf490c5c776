//! Finding scratch registers for large offsets. There is always a way:
//!
//! 1. a register that is dead there;
//! 2. a live one, kept in the emergency slot meanwhile. If that slot is itself far, a second register points at it
//!    while a free floating-point register holds that one's value;
//! 3. a live one, pushed below the frame. Changes of sp itself are made in small steps instead.

use super::emit::{Emitter, Item, def, kill, low_part, read};
use super::layout::{Frame, Location};
use crate::ids::{BlockId, PhysReg, SlotId};
use crate::model::{Function, Instruction, Operand, RegFlags};
use crate::passes::{Refusal, physical};
use crate::riscv::{Register, STACK_ALIGNMENT, fits_immediate};
use crate::target::{Role, Traits};

/// How far back one spill looks for other accesses that can share it.
const REACH: usize = 25;

#[derive(Clone, Copy, Default)]
pub struct Registers(u64);

impl Registers {
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }
}

impl Extend<Register> for Registers {
    fn extend<I: IntoIterator<Item = Register>>(&mut self, registers: I) {
        registers.into_iter().for_each(|register| self.0 |= 1 << register.0);
    }
}

/// What an item does to the registers.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: Registers,
    writes: Registers,
    /// Written before the inputs are read, or mentioned with `undef`.
    early: Registers,
    /// How many instructions it stands for.
    length: usize,
}

impl Effect {
    fn of(function: &Function, item: &Item) -> Self {
        let mut effect = Self { length: 1, ..Self::default() };
        let instruction = match item {
            Item::Add { to, from, .. } => {
                effect.reads.extend([from.base]);
                effect.writes.extend([*to]);
                return effect;
            }
            Item::ProbeLoop(_) => return effect,
            Item::Plain(instruction) if instruction.role == Role::Debug => return Self::default(),
            Item::Plain(instruction) | Item::Access { instruction, .. } => instruction,
        };
        for operand in &instruction.operands {
            match operand {
                Operand::Reg(operand) => {
                    let registers = || operand.physical().into_iter().flat_map(Register::within);
                    if operand.is_def() {
                        effect.writes.extend(registers());
                    } else if !operand.has(RegFlags::UNDEF) {
                        effect.reads.extend(registers());
                    }
                    effect.early.extend(registers().filter(|_| {
                        operand.has(RegFlags::EARLY_CLOBBER | RegFlags::UNDEF) || instruction.role == Role::InlineAsm
                    }));
                }
                Operand::Mask(mask) => {
                    let preserved = function.target().registers.preserved(*mask);
                    effect.writes.extend(Register::all().filter(|register| !preserved.contains(register.physical(4))));
                }
                _ => {}
            }
        }
        effect
    }

    fn mentions(self) -> u64 {
        self.reads.0 | self.writes.0 | self.early.0
    }
}

/// How an item gets its scratch register.
#[derive(Clone, Copy, Default)]
struct Plan {
    scratch: Option<Register>,
    /// A register to put in the emergency slot before the item, and one to fetch from it after.
    spill: Option<Register>,
    reload: Option<Register>,
    is_pushed: bool,
}

struct Scavenger<'s, 'a> {
    emitter: Emitter<'s, 'a>,
    effects: Vec<Effect>,
    /// What is live before each item, and at the end.
    live: Vec<Registers>,
    integers: Vec<Register>,
    floats: Vec<Register>,
}

pub fn resolve<'a>(
    function: &Function<'a>,
    frame: &Frame,
    id: BlockId,
    items: Vec<Item<'a>>,
) -> Result<Vec<Instruction<'a>>, Refusal> {
    let plain = |items: Vec<Item<'a>>| {
        items.into_iter().filter_map(|item| if let Item::Plain(done) = item { Some(done) } else { None }).collect()
    };
    if items.iter().all(|item| matches!(item, Item::Plain(_))) {
        return Ok(plain(items));
    }
    let mut live = frame.untouched;
    let live_ins = function.blocks[id].successor_ids().flat_map(|successor| &function.blocks[successor].live_ins);
    live.extend(live_ins.flat_map(|live| Register::within(live.register)));
    if matches!(items.last(), Some(Item::Plain(last)) if last.is(Traits::RETURN)) {
        live.extend(frame.saves.iter().map(|save| save.register));
    }
    let effects: Vec<Effect> = items.iter().map(|item| Effect::of(function, item)).collect();
    let mut live = vec![live; items.len() + 1];
    for (index, effect) in effects.iter().enumerate().rev() {
        live[index].0 = live[index + 1].0 & !effect.writes.0 | effect.reads.0 | frame.untouched.0;
    }
    let order = |class: &str| -> Vec<Register> {
        let classes = &function.target().classes;
        let members = classes.names.find(class).into_iter().flat_map(|class| classes.order(class));
        members
            .flat_map(|member: PhysReg| Register::within(member))
            .filter(|each| !frame.convention.reserved.contains(each))
            .collect()
    };
    let holds_word = function.subtarget.has(if frame.convention.word == 8 { "d" } else { "f" });
    let floats = if holds_word { order("fpr32") } else { Vec::new() };
    let mut scavenger =
        Scavenger { emitter: Emitter::new(function, frame), effects, live, integers: order("gpr"), floats };
    let plans = scavenger.plan(&items);
    for (index, (item, plan)) in items.into_iter().zip(plans).enumerate() {
        scavenger.emit(index, item, plan)?;
    }
    Ok(plain(scavenger.emitter.items))
}

impl<'a> Scavenger<'_, 'a> {
    fn first_outside(&self, taken: u64) -> Option<Register> {
        self.integers.iter().copied().find(|&register| !Registers(taken).contains(register))
    }

    fn free_float(&self, position: usize) -> Option<Register> {
        self.floats.iter().copied().find(|&register| !self.live[position].contains(register))
    }

    /// The emergency slot and its address, if it can be reached before the item at `position`.
    fn emergency(&self, position: usize) -> Option<(SlotId, Register, i64)> {
        let slot = self.emitter.frame.emergency?;
        let Location { base, bytes: offset, .. } = self.emitter.frame.address(self.emitter.function, slot);
        (fits_immediate(offset) || self.free_float(position).is_some()).then_some((slot, base, offset))
    }

    fn plan(&mut self, items: &[Item]) -> Vec<Plan> {
        let mut plans = vec![Plan::default(); items.len()];
        // The emergency slot is in use from this item on.
        let mut busy_from = items.len();
        for (index, item) in items.iter().enumerate().rev().filter(|(_, item)| !matches!(item, Item::Plain(_))) {
            let effect = self.effects[index];
            let Item::Access { .. } = item else {
                let result = matches!(item, Item::Add { to, .. } if *to != Register::STACK).then_some(effect.writes.0);
                let free = self.first_outside(self.live[index].0 | effect.reads.0);
                plans[index].scratch = free.or_else(|| self.first_outside(!result? | effect.reads.0));
                continue;
            };
            plans[index].scratch = self.first_outside(self.live[index].0 | effect.early.0);
            if plans[index].scratch.is_some() {
                continue;
            }
            let (victim, start) = self.victim(items, index);
            plans[index].scratch = victim;
            if index >= busy_from || self.emergency(start).is_none() || self.emergency(index + 1).is_none() {
                plans[index].is_pushed = true;
                continue;
            }
            (plans[start].spill, plans[index].reload, busy_from) = (victim, victim, start);
            let freed = victim.map_or(0, |victim| 1 << victim.0);
            self.live[start..=index].iter_mut().for_each(|live| live.0 &= !freed);
        }
        plans
    }

    /// The register that goes unmentioned for longest before the access at `index`, and the earliest access that can
    /// share its spill.
    fn victim(&self, items: &[Item], index: usize) -> (Option<Register>, usize) {
        let (mut mentioned, mut victim, mut start, mut budget) = (0, None, index, REACH);
        for position in (0..=index).rev() {
            let is_frame_code = match &items[position] {
                Item::Plain(instruction) => instruction.flags.contains("frame-"),
                Item::Add { flags, .. } => !flags.is_empty(),
                Item::Access { .. } => false,
                Item::ProbeLoop(_) => true,
            };
            mentioned |= self.effects[position].mentions();
            let kept = victim.filter(|&victim| !Registers(mentioned).contains(victim));
            let Some(next) = kept.or_else(|| self.first_outside(mentioned)).filter(|_| !is_frame_code) else { break };
            victim = Some(next);
            if matches!(items[position], Item::Plain(_)) {
                budget -= self.effects[position].length;
            } else {
                (start, budget) = (position, REACH);
            }
            if budget == 0 {
                break;
            }
        }
        (victim, start)
    }

    /// Stores `register` in the emergency slot, or loads it, before the item at `position`.
    fn move_victim(&mut self, register: Register, flags: RegFlags, position: usize) {
        let Some((slot, base, offset)) = self.emergency(position) else { return };
        let word = self.emitter.frame.convention.word;
        let parking = self.free_float(position).zip(self.first_outside(1 << register.0));
        let Some((float, pointer)) = parking.filter(|_| !fits_immediate(offset)) else {
            return self.emitter.access((register, flags), word, read(base), offset, Some(slot));
        };
        let [park, unpark] = if word == 8 { ["FMV_D_X", "FMV_X_D"] } else { ["FMV_W_X", "FMV_X_W"] };
        let low = low_part(offset);
        let is_live = self.live[position].contains(pointer);
        if is_live {
            self.emitter.emit(park, vec![physical(float.physical(word), RegFlags::DEF), read(pointer)]);
        }
        self.emitter.add_with(pointer, base, offset - low, pointer);
        self.emitter.access((register, flags), word, kill(pointer), low, Some(slot));
        if is_live {
            self.emitter.emit(unpark, vec![def(pointer), physical(float.physical(word), RegFlags::KILLED)]);
        }
    }

    fn move_stack(&mut self, amount: i64) {
        self.emitter.add(Register::STACK, Register::STACK, amount, STACK_ALIGNMENT);
        if !self.emitter.frame.convention.has_frame_pointer && self.emitter.frame.vectors.is_none() {
            self.emitter.cfi(format!("adjust_cfa_offset {}", -amount));
        }
    }

    fn push(&mut self, register: Register) {
        self.move_stack(-STACK_ALIGNMENT);
        self.emitter.access(
            (register, RegFlags::KILLED),
            self.emitter.frame.convention.word,
            read(Register::STACK),
            0,
            None,
        );
    }

    fn pop(&mut self, register: Register) {
        self.emitter.access(
            (register, RegFlags::DEF),
            self.emitter.frame.convention.word,
            read(Register::STACK),
            0,
            None,
        );
        self.move_stack(STACK_ALIGNMENT);
    }

    /// Puts `address` in `to`, by way of `scratch`, before the item at `position`.
    fn reach(&mut self, to: Register, address: Location, scratch: Register, position: usize) {
        if address.vectors == 0 {
            return self.emitter.add_with(to, address.base, address.bytes, scratch);
        }
        let free = self.first_outside(self.live[position].0 | 1 << scratch.0);
        let helper = free.or(self.first_outside(1 << scratch.0)).unwrap_or(scratch);
        let is_pushed = free.is_none() && Emitter::needs_helper(address);
        is_pushed.then(|| self.push(helper));
        self.emitter.load_distance(scratch, address, helper);
        is_pushed.then(|| self.pop(helper));
        self.emitter
            .emit(if address.vectors < 0 { "SUB" } else { "ADD" }, vec![def(to), read(address.base), kill(scratch)]);
    }

    fn emit(&mut self, index: usize, item: Item<'a>, plan: Plan) -> Result<(), Refusal> {
        if let Some(victim) = plan.spill {
            self.move_victim(victim, RegFlags::KILLED, index);
        }
        match (item, plan.scratch) {
            (Item::Plain(instruction), _) => self.emitter.items.push(Item::Plain(instruction)),
            (Item::ProbeLoop(descent), _) => {
                // llc takes these two, even where they are live.
                let mut free: Vec<Register> =
                    self.integers.iter().copied().filter(|&each| !self.live[index].contains(each)).collect();
                free.sort_by_key(|register| !matches!(register.0, 6 | 7));
                self.emitter.probe_in_loop(descent, free.first_chunk().copied())?;
            }
            (Item::Add { to, from, flags, annotations }, scratch) => {
                (self.emitter.flags, self.emitter.annotations) = (flags, annotations);
                match scratch {
                    Some(scratch) => self.reach(to, from, scratch, index),
                    None if from.vectors != 0 => return Err("scalable vectors with no register to spare".into()),
                    None => self.emitter.add_in_steps(to, from.base, from.bytes, STACK_ALIGNMENT),
                }
                (self.emitter.flags, self.emitter.annotations) = ("", "");
            }
            (Item::Access { mut instruction, operand, mut address }, scratch) => {
                instruction.operands[operand] = scratch.map(kill).ok_or("an instruction that names every register")?;
                let (scratch, word) = (scratch.unwrap_or(address.base), self.emitter.frame.convention.word);
                let reads_stack =
                    instruction.regs().any(|operand| operand.physical() == Some(Register::STACK.physical(word)));
                if (plan.is_pushed && reads_stack)
                    || (instruction.is(Traits::TERMINATOR | Traits::CALL) && (plan.is_pushed || plan.reload.is_some()))
                {
                    return Err(format!("`{}` with no register to spare", instruction.source));
                }
                if plan.is_pushed {
                    self.push(scratch);
                    address.bytes += if address.base == Register::STACK { STACK_ALIGNMENT } else { 0 };
                }
                self.reach(scratch, address, scratch, index);
                self.emitter.items.push(Item::Plain(instruction));
                if plan.is_pushed {
                    self.pop(scratch);
                }
            }
        }
        if let Some(victim) = plan.reload {
            self.move_victim(victim, RegFlags::DEF, index + 1);
        }
        Ok(())
    }
}
