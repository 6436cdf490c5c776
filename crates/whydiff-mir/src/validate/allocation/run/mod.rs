//! Running one block of both functions on symbolic values.

mod edges;

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::claims::Claim;
use super::program::{Event, Pair, Program, Read};
use super::state::{Cell, Recipe};
use super::steps::Step;
use super::{Bits, Formula, Hazards, Place, WHOLE};
use crate::ids::{BlockId, MaskId, PhysReg, Unit};
use crate::model::{RegFlags, RegOperand};

/// A value of the new function, by number.
type Value = usize;

/// A value of the old function, by its position in `Run::wanted`.
type WantedId = usize;

/// What a place of the new function holds.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub value: Value,
    bits: Bits,
    /// It is worth nothing unless so many bits are right.
    boxed: Bits,
    /// The instruction in this block that put it there.
    pub writer: Option<&'a str>,
}

impl Content<'_> {
    /// How many of its bits are right, if `right` bits of its value are.
    fn right_bits(self, right: Bits) -> Bits {
        Some(self.bits.min(right)).filter(|&bits| bits >= self.boxed).unwrap_or(0)
    }
}

/// A value of the old function.
#[derive(Default)]
struct Wanted {
    is_undefined: bool,
    /// The values of the new function that equal it.
    equals: Vec<(Value, Bits)>,
    /// With the value that each input held.
    recipe: Option<(Recipe, Vec<WantedId>)>,
}

/// A read that finds another value than it should.
#[derive(Clone, Copy)]
pub struct Mismatch<'a> {
    pub block: BlockId,
    pub event: usize,
    pub at: &'a str,
    /// `None` for a load from an address that the old function does not load from.
    pub read: Option<([Place; 2], [RegOperand; 2])>,
}

pub struct Run<'p, 'f, 'a> {
    program: &'p Program<'f, 'a>,
    hazards: Hazards,
    block: BlockId,
    wanted: Vec<Wanted>,
    pub old: HashMap<Place, WantedId>,
    pub new: HashMap<Place, Content<'a>>,
    values: usize,
    /// Whether the thread is masked off, so that its own places stay as they are.
    is_absent: bool,
    /// The results of each cell of each formula, by their first input unless that is undefined.
    results: HashMap<(Cell, Option<WantedId>), Vec<WantedId>>,
    /// The reverse of `Wanted::equals`.
    equal_to: HashMap<Value, Vec<WantedId>>,
    /// The registers and lanes that either side has touched: all that a call can change.
    registers: BTreeSet<Place>,
    /// The vector registers whose lanes hold scalar ones, by unit.
    lane_holders: HashMap<Unit, PhysReg>,
    /// For each value, the last instruction that overwrote a copy of it.
    pub overwritten: HashMap<Value, &'a str>,
}

impl<'a> Run<'_, '_, 'a> {
    fn unknown(&mut self, writer: Option<&'a str>) -> Content<'a> {
        self.values += 1;
        Content { value: self.values, bits: WHOLE, boxed: 0, writer }
    }

    fn touch(&mut self, place: Place) {
        if let Place::Lane(holder, ..) = place {
            self.lane_holders.extend(self.program.new.target().registers.units(holder).map(|unit| (unit, holder)));
        }
        self.registers.extend(matches!(place, Place::Unit(_) | Place::Lane(..)).then_some(place));
    }

    pub fn content(&mut self, place: Place) -> Content<'a> {
        if let Some(&known) = self.new.get(&place) {
            return known;
        }
        let unknown = self.unknown(None);
        self.touch(place);
        self.new.extend((place != Place::Nowhere).then_some((place, unknown)));
        unknown
    }

    fn define(&mut self, place: Place, wanted: Wanted) -> WantedId {
        let id = self.wanted.len();
        wanted.equals.iter().for_each(|&(value, _)| self.equal_to.entry(value).or_default().push(id));
        self.wanted.push(wanted);
        self.assign(place, id);
        id
    }

    fn add_recipe(&mut self, id: WantedId, recipe: Recipe, inputs: Vec<WantedId>) {
        let first = inputs.first().copied().filter(|&input| !self.wanted[input].is_undefined);
        self.results.entry((recipe.0, first)).or_default().push(id);
        self.wanted[id].recipe = Some((recipe, inputs));
    }

    fn assign(&mut self, place: Place, wanted: WantedId) {
        if self.is_absent && self.program.vector_units.holds(self.program.old, place) {
            let undefined = self.wanted_in(Place::Nowhere);
            self.old.entry(place).or_insert(undefined);
        } else if self.old.insert(place, wanted).is_none() {
            self.touch(place);
        }
    }

    fn is_shared(&self, place: Place) -> bool {
        matches!(place, Place::Constant(..))
            || matches!(place, Place::Unit(unit) if self.program.reserved.contains(&unit))
    }

    fn wanted_in(&mut self, place: Place) -> WantedId {
        if let Some(&known) = self.old.get(&place) {
            return known;
        }
        // Any other place that is read is live, so it has a fact.
        let equals = if self.is_shared(place) { vec![(self.content(place).value, WHOLE)] } else { Vec::new() };
        self.define(place, Wanted { is_undefined: place == Place::Nowhere, equals, recipe: None })
    }

    fn agrees(&self, wanted: WantedId, content: Content, bits: Bits) -> bool {
        let wanted = &self.wanted[wanted];
        let mut newest_first = wanted.equals.iter().rev();
        wanted.is_undefined
            || newest_first.any(|&(value, right)| value == content.value && content.right_bits(right) >= bits)
    }

    fn holds(&mut self, read: &Read) -> bool {
        let is_disowned =
            self.hazards >= Hazards::Claims && read.operands[1].has(RegFlags::UNDEF) && !self.is_shared(read.new);
        let (wanted, content) =
            (self.wanted_in(read.old), self.content(if is_disowned { Place::Nowhere } else { read.new }));
        self.agrees(wanted, content, read.bits)
    }

    pub fn values_equal_to(&mut self, old: Place) -> Vec<Value> {
        let wanted = self.wanted_in(old);
        self.wanted[wanted].equals.iter().map(|&(value, _)| value).collect()
    }

    fn is_masked(&self, place: Place) -> bool {
        self.is_absent && self.program.vector_units.holds(self.program.new, place)
    }

    fn write(&mut self, place: Place, content: Content<'a>, writer: &'a str) {
        // A vector register holds either a value for each thread, or scalars in its lanes.
        let stale: Vec<Place> = match place {
            Place::Lane(holder, ..) => self.program.new.target().registers.units(holder).map(Place::Unit).collect(),
            Place::Unit(unit) => {
                let lanes = |&holder| self.registers.range(Place::Lane(holder, 0, 0)..Place::Lane(holder, u8::MAX, 0));
                self.lane_holders.get(&unit).into_iter().flat_map(lanes).copied().collect()
            }
            _ => Vec::new(),
        };
        let stale: Vec<_> = stale.into_iter().map(|place| (place, self.unknown(Some(writer)))).collect();
        let own = (!self.is_masked(place)).then_some((place, Content { writer: Some(writer), ..content }));
        for (place, content) in stale.into_iter().chain(own) {
            match self.new.insert(place, content) {
                Some(lost) if self.hazards == Hazards::Instructions => _ = self.overwritten.insert(lost.value, writer),
                Some(_) => {}
                None => self.touch(place),
            }
        }
    }

    fn write_fresh(&mut self, place: Place, writer: &'a str) -> Value {
        let content = self.unknown(None);
        self.write(place, content, writer);
        content.value
    }

    fn write_both(&mut self, [old, new]: [Place; 2], writer: &'a str) {
        let equals = vec![(self.write_fresh(new, writer), WHOLE)];
        self.define(old, Wanted { equals, ..Wanted::default() });
    }

    /// Returns false for a formula of the new function whose result the old one is not known to have computed.
    pub fn apply(&mut self, event: &Event<'a>) -> bool {
        match event {
            Event::Old(Step::Move { to, from, .. }) => {
                let moved: Vec<WantedId> = from.iter().map(|&place| self.wanted_in(place)).collect();
                to.iter().zip(moved).for_each(|(&place, wanted)| self.assign(place, wanted));
            }
            Event::Old(Step::Compute { formula, to, inputs, .. }) => {
                let values: Vec<WantedId> = inputs.iter().map(|&(place, _)| self.wanted_in(place)).collect();
                for (&place, cell) in to.iter().zip(0..) {
                    let id = self.define(place, Wanted::default());
                    self.add_recipe(id, ((*formula, cell), inputs.clone()), values.clone());
                }
            }
            Event::New(Step::Move { to, from, bits, boxed }, writer) => {
                let moved: Vec<Content> = from.iter().map(|&place| self.content(place)).collect();
                for (&place, content) in to.iter().zip(moved) {
                    let (bits, boxed) = (content.bits.min(*bits), content.boxed.max(*boxed));
                    self.write(place, Content { bits, boxed, ..content }, writer);
                }
            }
            Event::New(Step::Compute { formula, to, inputs, disowned, .. }, writer) => {
                let mut inputs = inputs.clone();
                let believed = disowned.iter().filter(|_| self.hazards >= Hazards::Claims);
                believed.for_each(|&position| inputs[position].0 = Place::Nowhere);
                return self.compute(*formula, to, &inputs, writer);
            }
            Event::Both(pair, writer) => self.execute(pair, writer),
            Event::Claim(claim, writer) if self.hazards >= Hazards::Claims => self.believe(claim, writer),
            Event::Claim(..) => {}
        }
        true
    }

    fn believe(&mut self, claim: &Claim, writer: &'a str) {
        let dead = match claim {
            Claim::Dead(places) => places.clone(),
            Claim::LiveIn(live) => {
                let is_dead = |place: &Place| match place {
                    Place::Unit(unit) => !live.contains(unit) && !self.lane_holders.contains_key(unit),
                    _ => false,
                };
                self.registers.iter().copied().filter(|place| is_dead(place) && !self.is_shared(*place)).collect()
            }
        };
        dead.into_iter().for_each(|place| _ = self.write_fresh(place, writer));
    }

    /// The result equals every value of the old function that the same formula gave from equal inputs.
    fn compute(&mut self, formula: Formula, to: &[Place], inputs: &[(Place, Bits)], writer: &'a str) -> bool {
        let contents: Vec<(Content, Bits)> = inputs.iter().map(|&(place, bits)| (self.content(place), bits)).collect();
        let firsts = contents.first().and_then(|(content, _)| self.equal_to.get(&content.value));
        let firsts: Vec<Option<WantedId>> = firsts.into_iter().flatten().copied().map(Some).chain([None]).collect();
        let mut is_known = false;
        for (&place, cell) in to.iter().zip(0..) {
            let value = self.write_fresh(place, writer);
            let is_equal = |&id: &WantedId| {
                let inputs = self.wanted[id].recipe.as_ref().map_or(&[][..], |(_, inputs)| inputs);
                inputs.len() == contents.len()
                    && inputs.iter().zip(&contents).all(|(&input, &(content, bits))| self.agrees(input, content, bits))
            };
            let results = firsts.iter().filter_map(|&first| self.results.get(&((formula, cell), first)));
            let equal: Vec<WantedId> = results.flatten().copied().filter(is_equal).collect();
            equal.iter().for_each(|&id| self.wanted[id].equals.push((value, WHOLE)));
            is_known |= !equal.is_empty();
            self.equal_to.insert(value, equal);
        }
        is_known
    }

    fn execute(&mut self, pair: &Pair, writer: &'a str) {
        let is_exact = pair.high_reads.iter().all(|read| self.holds(read));
        if let Some(mask) = pair.mask {
            self.clobber(mask, writer);
        }
        if pair.is_opaque {
            let may_change = |place: &Place| {
                matches!(place, Place::Unit(unit) if !self.program.steady.contains(unit)) && self.is_shared(*place)
            };
            let changed: Vec<Place> = self.registers.iter().copied().filter(may_change).collect();
            changed.into_iter().for_each(|place| self.write_both([place; 2], writer));
        }
        let undefined = self.wanted_in(Place::Nowhere);
        pair.abandoned[0].iter().for_each(|&place| self.assign(place, undefined));
        for &place in &pair.abandoned[1] {
            self.write_fresh(place, writer);
        }
        pair.writes.iter().for_each(|&places| self.write_both(places, writer));
        for &[_, new] in pair.writes.iter().skip(2).filter(|_| !is_exact) {
            self.write_fresh(new, writer);
        }
    }

    fn clobber(&mut self, mask: MaskId, call: &'a str) {
        let (program, undefined) = (self.program, self.wanted_in(Place::Nowhere));
        let survivors = &program.survivors[&mask];
        for place in Vec::from_iter(self.registers.iter().copied()) {
            let bits = match place {
                Place::Unit(_) if self.is_shared(place) || self.is_masked(place) => WHOLE,
                Place::Unit(unit) => survivors.get(&unit).copied().unwrap_or(0),
                // A callee saves only the lanes that are active, unless the register is callee-saved.
                Place::Lane(holder, ..) if !program.new.target().registers.preserved(mask).contains(holder) => 0,
                _ => WHOLE,
            };
            if bits == 0 {
                self.old.entry(place).and_modify(|wanted| *wanted = undefined);
                self.write_fresh(place, call);
            } else if let Some(content) = self.new.get_mut(&place) {
                content.bits = content.bits.min(bits);
            }
        }
    }
}
