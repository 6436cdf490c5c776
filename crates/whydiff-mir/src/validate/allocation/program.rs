//! The two functions, merged block by block into one list of events.

use foldhash::{HashMap, HashSet};

use super::claims::{Claim, barred_register};
use super::formulas::{Formulas, WrittenArguments};
use super::merge::Merger;
use super::spills::has_plain_spills;
use super::steps::{Side, Step};
use super::threads::{MaskChange, Threads, VectorUnits};
use super::{Bits, Place};
use crate::dataflow::{Access, Liveness, Variable, each_cell};
use crate::ids::{BlockId, MaskId, Unit};
use crate::model::{Function, Operand, RegOperand};
use crate::target::{Arch, Traits};
use crate::validate::tables::{Keeps, Objects};
use crate::validate::{Proof, undecided};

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
    /// Whether it may change reserved registers that it does not name, as a call may.
    pub is_opaque: bool,
    /// Whether an exception leaves the block from here.
    pub unwinds: bool,
    pub mask_change: Option<MaskChange>,
}

/// Those of the new function come with the text of their instruction.
pub enum Event<'a> {
    Old(Step),
    New(Step, &'a str),
    Both(Pair, &'a str),
    Claim(Claim, &'a str),
}

impl Event<'_> {
    pub fn old_results(&self) -> Vec<Place> {
        match self {
            Self::Old(step) => step.results().to_vec(),
            Self::Both(pair, _) => pair.writes.iter().map(|[old, _]| *old).collect(),
            Self::New(..) | Self::Claim(..) => Vec::new(),
        }
    }
}

pub struct Program<'f, 'a> {
    pub old: &'f Function<'f>,
    pub new: &'f Function<'a>,
    pub events: Vec<Vec<Event<'a>>>,
    /// For each block, the places of the old function whose values matter on entry, in order.
    pub live: Vec<Vec<Place>>,
    /// Only paired instructions write these, so they are always equal.
    pub reserved: HashSet<Unit>,
    /// The reserved units that not even a call changes.
    pub steady: HashSet<Unit>,
    pub vector_units: VectorUnits,
    pub threads: Option<Threads>,
    /// For each call mask, how many bits of each unit it preserves.
    pub survivors: HashMap<MaskId, HashMap<Unit, Bits>>,
    /// Something that the new function computes in a way that the old one never does, and that may still be right.
    pub novelty: Option<&'a str>,
    /// Why it is not proved, even if all its values are right.
    pub doubt: Option<String>,
}

impl<'f, 'a> Program<'f, 'a> {
    pub fn new(old: &'f Function<'f>, new: &'f Function<'a>) -> Proof<'a, Self> {
        let is_gpu = old.target().arch == Arch::Amdgpu;
        let has = |function: &Function, word| {
            is_gpu && function.instructions().any(|each| function.opcode_name(each.opcode).contains(word))
        };
        if ["WWM", "WQM", "WHOLE_WAVE", "SET_INACTIVE"].into_iter().any(|word| has(new, word)) {
            return undecided("code that runs in inactive lanes is not modelled");
        }
        if has(new, "SET_GPR_IDX") {
            return undecided("the mode that indexes registers is not modelled");
        }
        let keeps = if has_plain_spills(old) { Keeps::AllButSpillSlots } else { Keeps::All };
        let [old_keys, new_keys] = Objects::pair(old, new, keeps)?.keys;
        let (reserved, vector_units, written) = (old.reserved_units(), VectorUnits::of(old), WrittenArguments::of(old));
        let old_side = Side {
            function: old,
            is_old: true,
            keys: old_keys,
            reserved: &reserved,
            vector_units: &vector_units,
            written: &written,
            spills_to_lanes: !has(old, "S32_TO_VGPR"),
        };
        let new_side = Side { function: new, is_old: false, keys: new_keys, ..old_side };
        let mut survivors = HashMap::default();
        for operand in old.instructions().flat_map(|instruction| &instruction.operands) {
            if let Operand::Mask(mask) = *operand {
                survivors.entry(mask).or_insert_with(|| old_side.survivors(mask));
            }
        }
        let mut merger =
            Merger { old: old_side, new: new_side, formulas: Formulas::default(), novelty: None, doubt: None };
        let events = merger.events()?;
        let (novelty, doubt) = (merger.novelty, merger.doubt.or_else(|| barred_register(new, &reserved)));
        let registers = &old.target().registers;
        let steady = registers.names.find("mode").into_iter().flat_map(|mode| registers.units(mode)).collect();
        let threads = is_gpu.then(|| Threads::of(old, &events)).transpose()?;
        let live = live_places(old, &reserved, &events);
        Ok(Self { old, new, events, live, reserved, steady, vector_units, threads, survivors, novelty, doubt })
    }

    /// If a block's branch to `successor` shows that a place of the new function is zero: that place, and zero's.
    pub fn zero_on_edge(&self, block: BlockId, successor: BlockId) -> Option<(Place, Place)> {
        let code = &self.new.blocks[block];
        let branch = code.instructions.iter().find(|instruction| instruction.is(Traits::TERMINATOR))?;
        let is_taken = branch.targets().eq([successor]);
        let opcode = if is_taken { "BEQ" } else { "BNE" };
        let ways = code.successor_ids().filter(|&other| !self.new.blocks[other].is_side_entry()).count();
        if ways != 2 || self.new.opcode_name(branch.opcode) != opcode {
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
}

fn live_places(old: &Function, reserved: &HashSet<Unit>, events: &[Vec<Event>]) -> Vec<Vec<Place>> {
    let mut accesses = Vec::new();
    for (block, events) in old.block_ids().zip(events) {
        for event in events {
            let Event::Old(step) = event else { continue };
            let read = match step {
                Step::Move { from, .. } => from.clone(),
                Step::Compute { inputs, .. } => inputs.iter().map(|(place, _)| *place).collect(),
            };
            let places = read.into_iter().map(|place| (place, 1)).chain(step.results().iter().map(|&place| (place, 0)));
            let slots = places.filter(|(place, _)| matches!(place, Place::Slot(..)));
            accesses.extend(slots.map(|(variable, reads)| (block, Access { variable, reads, ends: 1 - reads })));
        }
    }
    let places = |(variable, cells)| {
        each_cell(cells).map(move |cell| match variable {
            Variable::Virtual(register) => Place::Virtual(register, cell as u8),
            Variable::Unit(unit) => Place::Unit(unit),
        })
    };
    let blocks = Liveness::of(old, reserved).live_in.into_iter().zip(Liveness::solve(old, accesses).live_in);
    let merge = |(registers, slots): (Vec<_>, Vec<(Place, _)>)| {
        let mut live: Vec<Place> =
            registers.into_iter().flat_map(places).chain(slots.into_iter().map(|(place, _)| place)).collect();
        live.sort_unstable();
        live
    };
    blocks.map(merge).collect()
}
