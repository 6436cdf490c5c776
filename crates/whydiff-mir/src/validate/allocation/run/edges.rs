//! A run's way through its block: from the state on entry to those of the successors.

use std::ops::Range;

use foldhash::HashMap;

use super::{Content, Mismatch, Run, Value, Wanted, WantedId};
use crate::ids::BlockId;
use crate::validate::allocation::program::{Event, Program};
use crate::validate::allocation::state::{Fact, State};
use crate::validate::allocation::steps::Step;
use crate::validate::allocation::{Bits, Hazards, Place, WHOLE};

impl<'p, 'f, 'a> Run<'p, 'f, 'a> {
    pub fn start(program: &'p Program<'f, 'a>, hazards: Hazards, block: BlockId, state: &State) -> Self {
        let (old, new, results, equal_to, registers, lane_holders, overwritten) = Default::default();
        let (wanted, values, is_absent) = (Vec::new(), 0, false);
        let mut run = Self {
            program,
            hazards,
            block,
            wanted,
            old,
            new,
            values,
            is_absent,
            results,
            equal_to,
            registers,
            lane_holders,
            overwritten,
        };
        for &(place, constant) in &state.constants {
            let content = run.content(constant);
            run.touch(place);
            run.new.insert(place, content);
        }
        let facts = || program.live[block].iter().zip(&state.facts);
        for (&place, fact) in facts() {
            let wanted = match fact {
                Fact::Undefined => Wanted { is_undefined: true, ..Wanted::default() },
                Fact::Held { holders, .. } => {
                    let equals = holders.iter().map(|&(holder, bits)| (run.content(holder).value, bits)).collect();
                    Wanted { equals, ..Wanted::default() }
                }
            };
            run.define(place, wanted);
        }
        for (&place, fact) in facts() {
            if let Fact::Held { recipe: Some(recipe), .. } = fact {
                let (id, inputs) =
                    (run.wanted_in(place), recipe.1.iter().map(|&(input, _)| run.wanted_in(input)).collect());
                run.add_recipe(id, recipe.clone(), inputs);
            }
        }
        // The unwinder sets these.
        let pad = &program.old.blocks[block];
        for live in pad.live_ins.iter().filter(|_| pad.is_side_entry()) {
            let units = program.old.target().registers.units(live.register);
            units.for_each(|unit| run.write_both([Place::Unit(unit); 2], program.new.blocks[block].source));
        }
        run
    }

    /// The states that the block hands to its successors, for a thread that sits out the events in `absence`.
    pub fn finish(mut self, absence: Range<usize>) -> Result<Vec<(BlockId, State)>, Mismatch<'a>> {
        let (program, block) = (self.program, self.block);
        let (mut pads, others): (Vec<BlockId>, _) = program.old.blocks[block]
            .successor_ids()
            .partition(|&successor| program.old.blocks[successor].is_side_entry());
        let mut states = Vec::new();
        for (index, event) in program.events[block].iter().enumerate() {
            self.is_absent = absence.contains(&index);
            let mismatch = |at, read| Mismatch { block, event: index, at, read };
            if let Event::Both(pair, at) = event
                && !self.is_absent
                && let Some(read) = pair.reads.iter().find(|read| !self.holds(read))
            {
                return Err(mismatch(at, Some(([read.old, read.new], read.operands))));
            }
            match (self.apply(event), event) {
                (false, Event::New(Step::Compute { may_fault: true, .. }, at)) if !self.is_absent => {
                    return Err(mismatch(at, None));
                }
                (_, Event::Both(pair, _)) if pair.unwinds => states.extend(self.hand_over(&std::mem::take(&mut pads))),
                _ => {}
            }
        }
        states.extend(self.hand_over(&pads));
        for (successor, mut state) in self.hand_over(&others) {
            if let Some(zero) = (others.len() == 2).then(|| program.zero_on_edge(block, successor)).flatten() {
                state.constants.retain(|(place, _)| *place != zero.0);
                state.constants.insert(state.constants.partition_point(|known| *known < zero), zero);
            }
            states.push((successor, state));
        }
        Ok(states)
    }

    fn hand_over(&mut self, successors: &[BlockId]) -> Vec<(BlockId, State)> {
        if successors.is_empty() {
            return Vec::new();
        }
        let mut holders: HashMap<Value, Vec<(Place, Content)>> = HashMap::default();
        self.new.iter().for_each(|(&place, &content)| holders.entry(content.value).or_default().push((place, content)));
        let mut constants = Vec::new();
        for places in holders.values() {
            if let Some(&(constant, _)) = places.iter().find(|(place, _)| matches!(place, Place::Constant(..))) {
                let copies = places.iter().filter(|(place, content)| *place != constant && content.bits == WHOLE);
                constants.extend(copies.map(|&(place, _)| (place, constant)));
            }
        }
        constants.sort_unstable();
        let program = self.program;
        let mut state = |live: &Vec<Place>| State {
            facts: live.iter().map(|&place| self.fact(place, live, &holders)).collect(),
            constants: constants.clone(),
        };
        successors.iter().map(|&successor| (successor, state(&program.live[successor]))).collect()
    }

    fn fact(&mut self, place: Place, live: &[Place], holders: &HashMap<Value, Vec<(Place, Content)>>) -> Fact {
        let (id, program) = (self.wanted_in(place), self.program);
        let wanted = &self.wanted[id];
        if wanted.is_undefined {
            return Fact::Undefined;
        }
        let threads = program.threads.as_ref().filter(|_| self.hazards >= Hazards::Threads);
        let may_lag = threads.is_some_and(|threads| threads.may_lag(self.block, place))
            && program.vector_units.holds(program.old, place);
        let stays = |function, other: Place| match other {
            _ if !may_lag => true,
            Place::Constant(..) | Place::Nowhere => true,
            Place::Unit(unit) if program.steady.contains(&unit) => true,
            _ => program.vector_units.holds(function, other),
        };
        let of_value = |&(value, right): &(Value, Bits)| {
            holders.get(&value).into_iter().flatten().map(move |&(place, content)| (place, content.right_bits(right)))
        };
        let mut holders: Vec<(Place, Bits)> = wanted.equals.iter().flat_map(of_value).collect();
        holders.retain(|&(holder, _)| stays(program.new, holder));
        holders.sort_unstable_by_key(|&(place, bits)| (place, WHOLE - bits));
        holders.dedup_by_key(|(place, _)| *place);
        let is_at_hand = |(&(input, _), value): (&(Place, Bits), &WantedId)| {
            self.old.get(&input) == Some(value)
                && (input == Place::Nowhere || self.is_shared(input) || live.binary_search(&input).is_ok())
                && stays(program.old, input)
        };
        let recipe = wanted.recipe.as_ref().filter(|(recipe, values)| recipe.1.iter().zip(values).all(is_at_hand));
        Fact::Held { holders, recipe: recipe.map(|(recipe, _)| recipe.clone()) }
    }
}
