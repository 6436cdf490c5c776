//! The two functions, merged block by block into one list of events.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::steps::{Formulas, Side, Step};
use super::{Bits, Formula, Place};
use crate::dataflow::{Liveness, Variable, each_cell};
use crate::ids::{BlockId, MaskId, Unit};
use crate::model::{Function, Instruction, Operand, RegFlags, RegOperand, Symbolic};
use crate::target::{Arch, Role, Traits};
use crate::validate::shape::{Shape, locals, slot_keys};
use crate::validate::{Proof, refuted, undecided};

/// A cell that an instruction reads on both sides.
pub struct Read {
    pub old: Place,
    pub new: Place,
    pub bits: Bits,
    pub operands: [RegOperand; 2],
}

/// An instruction and its counterpart.
#[derive(Default)]
pub struct Pair {
    pub reads: Vec<Read>,
    /// Reads that leave the first two cells of the results alone: the high half of a 64-bit addend.
    pub high_reads: Vec<Read>,
    pub mask: Option<MaskId>,
    pub abandoned: [Vec<Place>; 2],
    pub writes: Vec<[Place; 2]>,
    pub is_call: bool,
    mask_change: Option<MaskChange>,
}

/// What an instruction does to the set of threads that run.
#[derive(Clone, Copy, PartialEq)]
enum MaskChange {
    Narrows,
    MayWiden,
}

pub enum Event<'a> {
    Old(Step),
    /// With the text of the instruction.
    New(Step, &'a str),
    Both(Pair, &'a str),
}

pub struct Program<'f, 'a> {
    pub old: &'f Function<'f>,
    pub new: &'f Function<'a>,
    pub events: Vec<Vec<Event<'a>>>,
    /// For each block, the places of the old function whose values matter on entry, in order.
    pub live: Vec<Vec<Place>>,
    /// Only paired instructions write these, so they are always equal.
    pub reserved: HashSet<Unit>,
    vector_units: HashSet<Unit>,
    /// For each call mask, how many bits of each unit it preserves.
    pub survivors: HashMap<MaskId, HashMap<Unit, Bits>>,
    /// Something that the new function computes in a way that the old one never does, and that may still be right.
    pub novelty: Option<&'a str>,
}

struct Merger<'s, 'f, 'a> {
    old: Side<'s, 'f>,
    new: Side<'s, 'a>,
    formulas: Formulas<'s>,
    novelty: Option<&'a str>,
}

impl<'f, 'a> Program<'f, 'a> {
    pub fn new(old: &'f Function<'f>, new: &'f Function<'a>) -> Proof<'a, Self> {
        let has = |function: &Function, word| {
            function.instructions().any(|each| function.opcode_name(each.opcode).contains(word))
        };
        if old.target().arch == Arch::Amdgpu
            && ["WWM", "WQM", "WHOLE_WAVE", "SET_INACTIVE"].into_iter().any(|word| has(new, word))
        {
            return undecided("code that runs in inactive lanes is not modelled");
        }
        let (reserved, read_only) = (old.reserved_units(), Side::read_only_slots(old));
        let (kept_slots, spills_to_lanes) = (locals(old).count(), !has(old, "S32_TO_VGPR"));
        let mut merger = Merger {
            old: Side {
                function: old,
                keys: slot_keys(old),
                kept_slots,
                reserved: &reserved,
                read_only: &read_only,
                spills_to_lanes,
            },
            new: Side {
                function: new,
                keys: slot_keys(new),
                kept_slots,
                reserved: &reserved,
                read_only: &read_only,
                spills_to_lanes,
            },
            formulas: Formulas::default(),
            novelty: None,
        };
        let old_steps: Vec<Vec<_>> = (old.blocks.iter())
            .map(|block| {
                block
                    .instructions
                    .iter()
                    .map(|each| (each, merger.old.steps(each, true, &mut merger.formulas)))
                    .collect()
            })
            .collect();
        let events = old.block_ids().zip(old_steps).map(|(id, steps)| merger.block(id, steps)).collect::<Proof<_>>()?;
        let novelty = merger.novelty;
        let mut survivors = HashMap::default();
        for operand in old.instructions().flat_map(|instruction| &instruction.operands) {
            if let Operand::Mask(mask) = *operand {
                survivors.entry(mask).or_insert_with(|| merger.old.survivors(mask));
            }
        }
        let places = |&(variable, cells): &(Variable, _)| {
            each_cell(cells).map(move |cell| match variable {
                Variable::Virtual(register) => Place::Virtual(register, cell as u8),
                Variable::Unit(unit) => Place::Unit(unit),
            })
        };
        let mut live: Vec<Vec<Place>> =
            Liveness::of(old, &reserved).live_in.iter().map(|live| live.iter().flat_map(places).collect()).collect();
        live.iter_mut().for_each(|places| places.sort_unstable());
        let (classes, registers) = (&old.target().classes, &old.target().registers);
        let vectors = classes.names.find("av_32").into_iter().flat_map(|class| classes.order(class));
        let vector_units = vectors.flat_map(|register| registers.units(register)).collect();
        Ok(Self { old, new, events, live, reserved, vector_units, survivors, novelty })
    }

    /// If a block's branch to `successor` shows that a place of the new function is zero: that place, and zero's.
    pub fn zero_on_edge(&self, block: BlockId, successor: BlockId) -> Option<(Place, Place)> {
        let code = &self.new.blocks[block];
        let branch = code.instructions.iter().find(|instruction| instruction.is(Traits::TERMINATOR))?;
        let is_taken = branch.targets().eq([successor]);
        let opcode = if is_taken { "BEQ" } else { "BNE" };
        if code.successors.len() != 2 || self.new.opcode_name(branch.opcode) != opcode {
            return None;
        }
        self.events[block].iter().find_map(|event| match event {
            Event::Both(pair, source) if source.as_ptr() == branch.source.as_ptr() => match pair.reads[..] {
                [Read { new: place @ Place::Unit(_), .. }, Read { new: zero @ Place::Constant(..), .. }] => {
                    Some((place, zero))
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// The runs of a block's events that some threads may sit out, before the exec mask takes them back in.
    pub fn absences(&self, block: BlockId) -> Vec<Range<usize>> {
        let (mut starts, mut absences) = (vec![0], Vec::new());
        for (index, event) in self.events[block].iter().enumerate() {
            let Event::Both(Pair { mask_change: Some(change), .. }, _) = event else { continue };
            if *change == MaskChange::MayWiden {
                absences.extend(starts.iter().map(|&start| start..index).filter(|absence| !absence.is_empty()));
            }
            starts.push(index + 1);
        }
        absences
    }

    /// Whether each thread has its own copy of a place of `function`.
    pub fn is_per_thread(&self, function: &Function, place: Place) -> bool {
        let registers = &function.target().registers;
        match place {
            Place::Unit(unit) => self.vector_units.contains(&unit),
            Place::Virtual(register, _) => function
                .model_of(register)
                .is_some_and(|model| registers.units(model).any(|unit| self.vector_units.contains(&unit))),
            Place::Slot(slot, _) => function.slots[slot].field("stack-id").is_none(),
            Place::Lane(..) | Place::Constant(..) | Place::Nowhere => false,
        }
    }
}

impl<'s, 'a> Merger<'s, '_, 'a> {
    fn block(&mut self, id: BlockId, old: Vec<(&'s Instruction, Option<Vec<Step>>)>) -> Proof<'a, Vec<Event<'a>>> {
        let (mut events, mut new) = (Vec::new(), self.new.function.blocks[id].instructions.iter().peekable());
        for (instruction, steps) in old {
            if let Some(steps) = steps {
                events.extend(steps.into_iter().map(Event::Old));
                continue;
            }
            while new.next_if(|next| self.interpret(next, &mut events)).is_some() {}
            let shape = Shape::of(instruction, &self.old.keys);
            match new.next_if(|next| Shape::of(next, &self.new.keys) == shape) {
                Some(counterpart) => events.push(Event::Both(self.pair(instruction, counterpart)?, counterpart.source)),
                None if is_dead(instruction) => {
                    let results = instruction.regs().filter(|def| def.is_def()).flat_map(|def| self.old.places(def));
                    events.push(Event::Old(Step::Compute {
                        formula: Formula::UNIQUE,
                        to: results.collect(),
                        inputs: Vec::new(),
                    }));
                }
                None => return undecided(format!("`{}` has no counterpart after the pass", instruction.source)),
            }
        }
        match new.find(|next| !self.interpret(next, &mut events)) {
            Some(extra) => undecided(format!("the pass added `{}`, which is no copy, spill or formula", extra.source)),
            None => Ok(events),
        }
    }

    /// Adds the events of an instruction of the new function, unless it needs a counterpart.
    fn interpret(&mut self, instruction: &'s Instruction<'a>, events: &mut Vec<Event<'a>>) -> bool {
        let known = self.formulas.count();
        let Some(steps) = self.new.steps(instruction, false, &mut self.formulas) else { return false };
        // AMDGPU repeats a wide load as a narrower one.
        if self.formulas.count() > known
            && instruction.is(Traits::MAY_LOAD)
            && self.new.function.target().arch == Arch::Amdgpu
        {
            self.novelty = Some(instruction.source);
        }
        events.extend(steps.into_iter().map(|step| Event::New(step, instruction.source)));
        true
    }

    fn mask_change(&self, instruction: &Instruction) -> Option<MaskChange> {
        let function = self.old.function;
        let is_mask = |operand: &RegOperand| function.reg_text(operand.reg).starts_with("$exec");
        if function.target().arch != Arch::Amdgpu || !instruction.regs().any(|def| def.is_def() && is_mask(def)) {
            return None;
        }
        let name = function.opcode_name(instruction.opcode);
        let narrows = name.starts_with("S_AND_SAVEEXEC")
            || name.starts_with("V_CMPX")
            || (name.starts_with("S_AND") && instruction.reg(1).is_some_and(is_mask));
        // What a terminator does shows in the edges that leave the block.
        (!instruction.is(Traits::TERMINATOR)).then_some(if narrows {
            MaskChange::Narrows
        } else {
            MaskChange::MayWiden
        })
    }

    fn pair(&mut self, old: &Instruction, new: &Instruction<'a>) -> Proof<'a, Pair> {
        let mut pair = Pair { is_call: old.is(Traits::CALL), mask_change: self.mask_change(old), ..Pair::default() };
        for operand in &old.operands {
            match operand {
                Operand::Mask(mask) => pair.mask = Some(*mask),
                Operand::Symbolic(Symbolic::CustomMask, _) => {
                    return undecided("custom register masks are not modelled");
                }
                _ => {}
            }
        }
        // An allocator may add implicit operands for wider registers, which the hardware does not touch.
        let operands = |implicit| {
            let of_kind = move |operand: &&RegOperand| operand.has(RegFlags::IMPLICIT) == implicit;
            old.regs().filter(of_kind).zip(new.regs().filter(of_kind).map(Some).chain(std::iter::repeat(None)))
        };
        for (before, after) in operands(false).chain(operands(true)) {
            let Some(after) = after.filter(|after| after.is_def() == before.is_def()) else {
                return undecided(format!("the implicit operands of `{}` changed", new.source));
            };
            self.check_choice(before, after, new)?;
            if before.is_def() {
                pair.writes
                    .extend(self.old.places(before).into_iter().zip(self.new.places(after)).map(<[Place; 2]>::from));
                pair.abandoned[0].extend(self.old.abandoned(before));
                pair.abandoned[1].extend(self.new.abandoned(after));
            } else {
                let sources = self.old.sources(before, true, &mut self.formulas);
                let sources = sources.into_iter().zip(self.new.sources(after, false, &mut self.formulas));
                let bits = self.old.bits(before);
                pair.reads.extend(sources.map(|(old, new)| Read { old, new, bits, operands: [*before, *after] }));
            }
        }
        // LLVM may know that only the low half of such a sum is used, and leave the addend's high half to chance.
        let name = self.old.function.opcode_name(old.opcode);
        if (name.starts_with("V_MAD_U64_U32") || name.starts_with("V_MAD_I64_I32"))
            && let Some(addend) = old.reg(4)
            && let Some(end) = pair
                .reads
                .iter()
                .rposition(|read| read.operands[0] == *addend)
                .filter(|_| self.old.places(addend).len() == 4)
        {
            pair.high_reads = pair.reads.drain(end - 1..=end).collect();
        }
        self.check_overlaps(old, new, &pair)?;
        Ok(pair)
    }

    fn check_choice(&self, before: &RegOperand, after: &RegOperand, new: &Instruction<'a>) -> Proof<'a> {
        let (wanted, chosen) = (self.old.function.reg_text(before.reg), self.new.function.reg_text(after.reg));
        let is_fixed = before.physical().is_some()
            && (before.has(RegFlags::IMPLICIT)
                || new.role == Role::InlineAsm
                || (before.is_def() && self.old.is_reserved(before)));
        if is_fixed && before.reg != after.reg {
            return refuted(new.source, format!("{wanted}, which the code names itself"), chosen);
        }
        let is_discarded =
            after.physical().is_some_and(|register| self.new.function.target().registers.is_constant(register));
        if before.is_def()
            && before.reg != after.reg
            && self.new.is_reserved(after)
            && !(is_discarded && before.has(RegFlags::DEAD))
        {
            return refuted(
                new.source,
                format!("a free register for {wanted}"),
                format!("{chosen}, which is reserved"),
            );
        }
        if self.old.places(before).len() != self.new.places(after).len() {
            return refuted(new.source, format!("a register as wide as {wanted}"), chosen);
        }
        Ok(())
    }

    /// Two results must not share a register, nor may an early-clobber result and an input; tied operands must.
    fn check_overlaps(&self, old: &Instruction, new: &Instruction<'a>, pair: &Pair) -> Proof<'a> {
        let function = self.new.function;
        if pair.writes.iter().any(|left| pair.writes.iter().any(|right| left[1] == right[1] && left[0] != right[0])) {
            return refuted(new.source, "a register of its own for each result", "two results in one register");
        }
        let rules = function.target().opcodes.describe(new.opcode).into_iter().flat_map(|known| known.operands());
        let listed: Vec<bool> = rules.map(|rule| rule.early_clobber).collect();
        for (index, input) in new.indexed_regs().filter(|(_, input)| !input.is_def()) {
            let tie = function.tied_def(new, index).or_else(|| self.old.function.tied_def(old, index));
            for (position, def) in new.indexed_regs().filter(|(_, def)| def.is_def()) {
                let is_early = listed.get(position) == Some(&true)
                    || old.reg(position).is_some_and(|def| def.has(RegFlags::EARLY_CLOBBER));
                let names = || [def, input].map(|operand| function.reg_text(operand.reg));
                if tie == Some(position) && input.physical().is_some() && input.reg != def.reg {
                    return refuted(new.source, format!("its tied input in {}", names()[0]), names()[1].clone());
                }
                let is_read = old.reg(index).is_some_and(|input| !input.has(RegFlags::UNDEF)) && tie != Some(position);
                let is_own = old.reg(index).zip(old.reg(position)).is_some_and(|(input, def)| input.reg == def.reg);
                if is_early
                    && is_read
                    && !is_own
                    && self.new.places(def).iter().any(|place| self.new.places(input).contains(place))
                {
                    return refuted(
                        new.source,
                        format!("{} to be written early, apart from its inputs", names()[0]),
                        format!("{} overlaps it", names()[1]),
                    );
                }
            }
        }
        Ok(())
    }
}

/// Whether nothing is lost with it.
fn is_dead(instruction: &Instruction) -> bool {
    let acts = Traits::MAY_LOAD
        | Traits::MAY_STORE
        | Traits::SIDE_EFFECTS
        | Traits::CALL
        | Traits::TERMINATOR
        | Traits::MAY_RAISE;
    let mut defs = instruction.regs().filter(|def| def.is_def()).peekable();
    instruction.role == Role::Other
        && !instruction.is(acts)
        && defs.peek().is_some_and(|first| first.virtual_register().is_some())
        && defs.all(|def| def.has(RegFlags::DEAD))
}
