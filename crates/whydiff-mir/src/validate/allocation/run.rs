//! Running one block of both functions on symbolic values.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::program::{Event, Pair, Program};
use super::steps::Step;
use super::{Bits, Formula, Place, WHOLE};
use crate::ids::{BlockId, MaskId, PhysReg};
use crate::model::RegOperand;

/// A cell of a formula's result, and the places that hold its inputs.
type Recipe = ((Formula, u8), Vec<(Place, Bits)>);

/// What is known of one place of the old function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It holds nothing, so any value will do.
    Undefined,
    Held {
        /// The places of the new function that hold it, in order, each with how many bits are right.
        holders: Vec<(Place, Bits)>,
        recipe: Option<Recipe>,
    },
}

/// What holds on entry to a block.
#[derive(Clone)]
pub struct State {
    /// One for each of the block's live places.
    pub facts: Vec<Fact>,
    /// Places of the new function that hold a constant, which the old one may compute only later.
    constants: Vec<(Place, Place)>,
}

impl State {
    pub fn on_entry(program: &Program) -> Self {
        let fact = |&place: &Place| match place {
            Place::Unit(_) => Fact::Held { holders: vec![(place, WHOLE)], recipe: None },
            _ => Fact::Undefined,
        };
        Self { facts: program.live[0].iter().map(fact).collect(), constants: Vec::new() }
    }

    pub fn meet(&mut self, other: Self) -> bool {
        let constants = self.constants.len();
        self.constants.retain(|constant| other.constants.binary_search(constant).is_ok());
        let mut is_changed = self.constants.len() < constants;
        for (fact, other) in self.facts.iter_mut().zip(other.facts) {
            let met = match (&*fact, other) {
                (_, Fact::Undefined) => continue,
                (Fact::Undefined, other) => other,
                (Fact::Held { holders, recipe }, Fact::Held { holders: others, recipe: other_recipe }) => {
                    let in_both = |&(place, bits): &(Place, Bits)| {
                        others.iter().find(|other| other.0 == place).map(|other| (place, bits.min(other.1)))
                    };
                    let recipe = other_recipe.filter(|other| recipe.as_ref() == Some(other));
                    Fact::Held { holders: holders.iter().filter_map(in_both).collect(), recipe }
                }
            };
            is_changed |= *fact != met;
            *fact = met;
        }
        is_changed
    }
}

/// A value of the new function, by number.
type Value = usize;

/// What a place of the new function holds.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub value: Value,
    pub bits: Bits,
    /// The instruction in this block that put it there.
    pub writer: Option<&'a str>,
}

/// A value of the old function.
#[derive(Default)]
struct Wanted {
    is_undefined: bool,
    /// The values of the new function that equal it.
    equals: Vec<(Value, Bits)>,
    /// With the value that each input held.
    recipe: Option<(Recipe, Vec<usize>)>,
}

/// A read that finds another value than it should.
#[derive(Clone, Copy)]
pub struct Mismatch {
    pub block: BlockId,
    pub event: usize,
    pub places: [Place; 2],
    pub operands: [RegOperand; 2],
}

pub struct Run<'p, 'f, 'a> {
    program: &'p Program<'f, 'a>,
    wanted: Vec<Wanted>,
    pub old: HashMap<Place, usize>,
    pub new: HashMap<Place, Content<'a>>,
    values: usize,
    /// Whether the thread is masked off, so that its own places stay as they are.
    is_absent: bool,
    by_formula: HashMap<(Formula, u8), Vec<usize>>,
    /// The vector registers whose lanes hold scalar ones.
    lane_holders: HashSet<PhysReg>,
    /// For each value, the last instruction that overwrote a copy of it.
    pub overwritten: HashMap<Value, &'a str>,
}

impl<'p, 'f, 'a> Run<'p, 'f, 'a> {
    pub fn start(program: &'p Program<'f, 'a>, block: BlockId, state: &State) -> Self {
        let mut run = Self {
            program,
            wanted: Vec::new(),
            old: HashMap::default(),
            new: HashMap::default(),
            values: 0,
            is_absent: false,
            by_formula: HashMap::default(),
            lane_holders: HashSet::default(),
            overwritten: HashMap::default(),
        };
        for &(place, constant) in &state.constants {
            let content = run.content(constant);
            run.note_lane(place);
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
                run.by_formula.entry(recipe.0).or_default().push(id);
                run.wanted[id].recipe = Some((recipe.clone(), inputs));
            }
        }
        let function = &program.old.blocks[block];
        for live in function.live_ins.iter().filter(|_| function.is_side_entry()) {
            program
                .old
                .target()
                .registers
                .units(live.register)
                .for_each(|unit| run.write_both([Place::Unit(unit); 2], program.new.blocks[block].source));
        }
        run
    }

    /// The states that the block hands to its successors, for a thread that sits out the events in `absence`.
    pub fn through(
        program: &'p Program<'f, 'a>,
        block: BlockId,
        state: &State,
        absence: Range<usize>,
    ) -> Result<Vec<(BlockId, State)>, Mismatch> {
        let (mut run, events) = (Self::start(program, block, state), &program.events[block]);
        let (pads, others): (Vec<BlockId>, _) = program.old.blocks[block]
            .successor_ids()
            .partition(|&successor| program.old.blocks[successor].is_side_entry());
        let last_call = events.iter().rposition(|event| matches!(event, Event::Both(pair, _) if pair.is_call));
        let mut states = Vec::new();
        for (index, event) in events.iter().enumerate() {
            run.is_absent = absence.contains(&index);
            if let Event::Both(pair, _) = event
                && !run.is_absent
                && let Some(read) = pair.reads.iter().find(|read| !run.holds([read.old, read.new], read.bits))
            {
                return Err(Mismatch { block, event: index, places: [read.old, read.new], operands: read.operands });
            }
            run.apply(event);
            // An exception leaves the block at its last call.
            if Some(index) == last_call {
                states.extend(run.hand_over(&pads));
            }
        }
        states.extend(run.hand_over(if last_call.is_none() { &pads } else { &[] }));
        for (successor, mut state) in run.hand_over(&others) {
            if let Some(zero) = program.zero_on_edge(block, successor) {
                state.constants.retain(|(place, _)| *place != zero.0);
                state.constants.insert(state.constants.partition_point(|known| *known < zero), zero);
            }
            states.push((successor, state));
        }
        Ok(states)
    }

    fn fresh(&mut self) -> Value {
        self.values += 1;
        self.values
    }

    fn note_lane(&mut self, place: Place) {
        if let Place::Lane(register, ..) = place {
            self.lane_holders.insert(register);
        }
    }

    pub fn content(&mut self, place: Place) -> Content<'a> {
        let unknown = Content { value: self.fresh(), bits: WHOLE, writer: None };
        self.note_lane(place);
        if place == Place::Nowhere { unknown } else { *self.new.entry(place).or_insert(unknown) }
    }

    fn define(&mut self, place: Place, wanted: Wanted) -> usize {
        self.wanted.push(wanted);
        self.assign(place, self.wanted.len() - 1);
        self.wanted.len() - 1
    }

    fn assign(&mut self, place: Place, wanted: usize) {
        if self.is_absent && self.program.is_per_thread(self.program.old, place) {
            let undefined = self.wanted_in(Place::Nowhere);
            self.old.entry(place).or_insert(undefined);
        } else {
            self.old.insert(place, wanted);
        }
    }

    fn is_shared(&self, place: Place) -> bool {
        matches!(place, Place::Constant(..))
            || matches!(place, Place::Unit(unit) if self.program.reserved.contains(&unit))
    }

    fn wanted_in(&mut self, place: Place) -> usize {
        if let Some(&known) = self.old.get(&place) {
            return known;
        }
        // Any other place that is read is live, so it has a fact.
        let equals = if self.is_shared(place) { vec![(self.content(place).value, WHOLE)] } else { Vec::new() };
        self.define(place, Wanted { is_undefined: place == Place::Nowhere, equals, recipe: None })
    }

    fn agrees(&self, wanted: usize, content: Content, bits: Bits) -> bool {
        let wanted = &self.wanted[wanted];
        wanted.is_undefined
            || wanted.equals.iter().any(|&(value, right)| value == content.value && right.min(content.bits) >= bits)
    }

    pub fn holds(&mut self, [old, new]: [Place; 2], bits: Bits) -> bool {
        let (wanted, content) = (self.wanted_in(old), self.content(new));
        self.agrees(wanted, content, bits)
    }

    pub fn values_equal_to(&mut self, old: Place) -> Vec<Value> {
        let wanted = self.wanted_in(old);
        self.wanted[wanted].equals.iter().map(|&(value, _)| value).collect()
    }

    fn write(&mut self, place: Place, content: Content<'a>, writer: &'a str) {
        if self.is_absent && self.program.is_per_thread(self.program.new, place) {
            return;
        }
        // A vector register holds either a value for each thread, or scalars in its lanes.
        let registers = &self.program.new.target().registers;
        let stale: Vec<Place> = match place {
            Place::Lane(register, ..) => registers.units(register).map(Place::Unit).collect(),
            Place::Unit(unit) => {
                let is_hit = |holder: &PhysReg| {
                    self.lane_holders.contains(holder) && registers.units(*holder).any(|own| own == unit)
                };
                let lanes = self.new.keys().take(if self.lane_holders.iter().any(is_hit) { usize::MAX } else { 0 });
                lanes.filter(|place| matches!(place, Place::Lane(holder, ..) if is_hit(holder))).copied().collect()
            }
            _ => Vec::new(),
        };
        self.note_lane(place);
        for place in stale.into_iter().chain([place]) {
            let junk = Content { value: self.fresh(), bits: WHOLE, writer: Some(writer) };
            self.overwritten.extend(self.new.insert(place, junk).map(|lost| (lost.value, writer)));
        }
        self.new.insert(place, Content { writer: Some(writer), ..content });
    }

    fn write_fresh(&mut self, place: Place, writer: &'a str) -> Value {
        let content = self.content(Place::Nowhere);
        self.write(place, content, writer);
        content.value
    }

    fn write_both(&mut self, [old, new]: [Place; 2], writer: &'a str) {
        let equals = vec![(self.write_fresh(new, writer), WHOLE)];
        self.define(old, Wanted { equals, ..Wanted::default() });
    }

    pub fn apply(&mut self, event: &Event<'a>) {
        match event {
            Event::Old(Step::Move { to, from, .. }) => {
                let moved: Vec<usize> = from.iter().map(|&place| self.wanted_in(place)).collect();
                to.iter().zip(moved).for_each(|(&place, wanted)| self.assign(place, wanted));
            }
            Event::Old(Step::Compute { formula, to, inputs }) => {
                let values: Vec<usize> = inputs.iter().map(|&(place, _)| self.wanted_in(place)).collect();
                for (&place, cell) in to.iter().zip(0..) {
                    let recipe = Some((((*formula, cell), inputs.clone()), values.clone()));
                    let id = self.define(place, Wanted { recipe, ..Wanted::default() });
                    self.by_formula.entry((*formula, cell)).or_default().push(id);
                }
            }
            Event::New(Step::Move { to, from, bits }, writer) => {
                let moved: Vec<Content> = from.iter().map(|&place| self.content(place)).collect();
                for (&place, content) in to.iter().zip(moved) {
                    self.write(place, Content { bits: content.bits.min(*bits), ..content }, writer);
                }
            }
            Event::New(Step::Compute { formula, to, inputs }, writer) => self.compute(*formula, to, inputs, writer),
            Event::Both(pair, writer) => self.execute(pair, writer),
        }
    }

    /// The result equals every value of the old function that the same formula gave from equal inputs.
    fn compute(&mut self, formula: Formula, to: &[Place], inputs: &[(Place, Bits)], writer: &'a str) {
        let contents: Vec<(Content, Bits)> = inputs.iter().map(|&(place, bits)| (self.content(place), bits)).collect();
        for (&place, cell) in to.iter().zip(0..) {
            let value = self.write_fresh(place, writer);
            for &id in self.by_formula.get(&(formula, cell)).into_iter().flatten() {
                let Some((_, wanted)) = &self.wanted[id].recipe else { continue };
                if wanted.len() == contents.len()
                    && wanted.iter().zip(&contents).all(|(&input, &(content, bits))| self.agrees(input, content, bits))
                {
                    self.wanted[id].equals.push((value, WHOLE));
                }
            }
        }
    }

    fn execute(&mut self, pair: &Pair, writer: &'a str) {
        let is_exact = pair.high_reads.iter().all(|read| self.holds([read.old, read.new], read.bits));
        if let Some(mask) = pair.mask {
            self.clobber(mask, writer);
        }
        let undefined = self.wanted_in(Place::Nowhere);
        self.old.extend(pair.abandoned[0].iter().map(|&place| (place, undefined)));
        for &place in &pair.abandoned[1] {
            self.write_fresh(place, writer);
        }
        pair.writes.iter().for_each(|&places| self.write_both(places, writer));
        for &[_, new] in pair.writes.iter().skip(2).filter(|_| !is_exact) {
            self.write_fresh(new, writer);
        }
    }

    fn clobber(&mut self, mask: MaskId, call: &'a str) {
        let survivors = &self.program.survivors[&mask];
        let bits = |place: Place| match place {
            Place::Unit(unit) if !self.program.reserved.contains(&unit) => survivors.get(&unit).copied().unwrap_or(0),
            // A callee saves only the lanes that are active, unless the register is callee-saved.
            Place::Lane(register, ..) if !self.program.new.target().registers.preserved(mask).contains(register) => 0,
            _ => WHOLE,
        };
        let lost: Vec<Place> = self.new.keys().copied().filter(|&place| bits(place) == 0).collect();
        self.new.iter_mut().for_each(|(&place, content)| content.bits = content.bits.min(bits(place)));
        let gone: Vec<Place> = self.old.keys().copied().filter(|&place| bits(place) == 0).collect();
        let undefined = self.wanted_in(Place::Nowhere);
        self.old.extend(gone.into_iter().map(|place| (place, undefined)));
        for place in lost {
            self.write_fresh(place, call);
        }
    }

    fn hand_over(&mut self, successors: &[BlockId]) -> Vec<(BlockId, State)> {
        if successors.is_empty() {
            return Vec::new();
        }
        let mut holders: HashMap<Value, Vec<(Place, Bits)>> = HashMap::default();
        self.new
            .iter()
            .for_each(|(&place, content)| holders.entry(content.value).or_default().push((place, content.bits)));
        let mut constants = Vec::new();
        for places in holders.values() {
            if let Some(&(constant, _)) = places.iter().find(|(place, _)| matches!(place, Place::Constant(..))) {
                constants.extend(
                    places
                        .iter()
                        .filter(|(place, bits)| *place != constant && *bits == WHOLE)
                        .map(|&(place, _)| (place, constant)),
                );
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

    fn fact(&mut self, place: Place, live: &[Place], holders: &HashMap<Value, Vec<(Place, Bits)>>) -> Fact {
        let id = self.wanted_in(place);
        let wanted = &self.wanted[id];
        if wanted.is_undefined {
            return Fact::Undefined;
        }
        let of_value = |&(value, right): &(Value, Bits)| {
            holders.get(&value).into_iter().flatten().map(move |&(place, bits)| (place, bits.min(right)))
        };
        let mut holders: Vec<(Place, Bits)> = wanted.equals.iter().flat_map(of_value).collect();
        holders.sort_unstable_by_key(|&(place, bits)| (place, WHOLE - bits));
        holders.dedup_by_key(|(place, _)| *place);
        let is_at_hand = |(&(input, _), value): (&(Place, Bits), &usize)| {
            self.old.get(&input) == Some(value)
                && (input == Place::Nowhere || self.is_shared(input) || live.binary_search(&input).is_ok())
        };
        let recipe = wanted.recipe.as_ref().filter(|(recipe, values)| recipe.1.iter().zip(values).all(is_at_hand));
        Fact::Held { holders, recipe: recipe.map(|(recipe, _)| recipe.clone()) }
    }
}
