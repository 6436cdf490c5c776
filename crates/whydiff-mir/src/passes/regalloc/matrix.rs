//! Who occupies each register unit, and when.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::intervals::{Point, Span};
use crate::dataflow::each_cell;
use crate::ids::{MaskId, PhysReg, Unit, VirtReg};
use crate::target::Registers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The code names the register itself, or a call clobbers it.
    Fixed,
    Whole(VirtReg),
    /// By its position among the pieces.
    Piece(usize),
}

/// Up to this many points, looking at each is faster than a search.
const SHORT_SPAN: Point = 2048;

#[derive(Default)]
struct Timeline {
    /// By start: the end and the owner. They never overlap.
    owners: BTreeMap<Point, (Point, Owner)>,
    taken: FixedBitSet,
}

impl Timeline {
    fn insert(&mut self, start: Point, end: Point, owner: Owner) {
        self.owners.insert(start, (end, owner));
        if self.taken.len() < end as usize {
            self.taken.grow((end as usize).next_power_of_two());
        }
        self.taken.insert_range(start as usize..end as usize);
    }

    fn remove(&mut self, start: Point) {
        if let Some((end, _)) = self.owners.remove(&start) {
            self.taken.remove_range(start as usize..end as usize);
        }
    }

    fn collides(&self, span: &Span) -> bool {
        if span.end - span.start > SHORT_SPAN {
            return self.owners.range(..span.end).next_back().is_some_and(|(_, (end, _))| *end > span.start);
        }
        let end = self.taken.len().min(span.end as usize);
        (span.start as usize) < end && self.taken.contains_any_in_range(span.start as usize..end)
    }
}

pub struct Matrix {
    registers: &'static Registers,
    units: Vec<Timeline>,
    /// The calls with each mask, in order.
    calls: Vec<(MaskId, Vec<Point>)>,
}

impl Matrix {
    pub fn new(registers: &'static Registers) -> Self {
        Self { registers, units: Vec::new(), calls: Vec::new() }
    }

    pub fn add_call(&mut self, mask: MaskId, at: Point) {
        match self.calls.iter_mut().find(|(known, _)| *known == mask) {
            Some((_, calls)) => calls.push(at),
            None => self.calls.push((mask, vec![at])),
        }
    }

    fn unit_mut(&mut self, unit: Unit) -> &mut Timeline {
        if self.units.len() <= usize::from(unit) {
            self.units.resize_with(usize::from(unit) + 1, Timeline::default);
        }
        &mut self.units[unit]
    }

    pub fn fix(&mut self, unit: Unit, start: Point, end: Point) {
        self.unit_mut(unit).insert(start, end, Owner::Fixed);
    }

    fn cells(&self, register: PhysReg, spans: &[Span]) -> impl Iterator<Item = (Unit, Span)> {
        let registers = self.registers;
        let units = move |span: Span| {
            each_cell(span.cells).filter_map(move |cell| Some((registers.units(register).nth(cell)?, span)))
        };
        spans.iter().copied().flat_map(units)
    }

    pub fn insert(&mut self, register: PhysReg, spans: &[Span], owner: Owner) {
        for (unit, span) in self.cells(register, spans).collect::<Vec<_>>() {
            self.unit_mut(unit).insert(span.start, span.end, owner);
        }
    }

    pub fn remove(&mut self, register: PhysReg, spans: &[Span]) {
        for (unit, span) in self.cells(register, spans).collect::<Vec<_>>() {
            self.unit_mut(unit).remove(span.start);
        }
    }

    fn is_clobbered(&self, register: PhysReg, spans: &[Span]) -> bool {
        let crosses = |calls: &[Point], span: &Span| {
            calls.get(calls.partition_point(|&call| call <= span.start)).is_some_and(|&call| call < span.end)
        };
        self.calls.iter().any(|(mask, calls)| {
            !self.registers.preserved(*mask).contains(register) && spans.iter().any(|span| crosses(calls, span))
        })
    }

    /// Those in the way of `spans` in `register`, some more than once.
    pub fn occupants(&self, register: PhysReg, spans: &[Span]) -> impl Iterator<Item = Owner> {
        let others = self.cells(register, spans).flat_map(|(unit, span)| {
            let earlier =
                self.units.get(usize::from(unit)).into_iter().flat_map(move |unit| unit.owners.range(..span.end).rev());
            earlier.take_while(move |(_, (end, _))| *end > span.start).map(|(_, (_, owner))| *owner)
        });
        self.is_clobbered(register, spans).then_some(Owner::Fixed).into_iter().chain(others)
    }

    /// Whether `occupants` has none. The allocator spends most of its time here.
    pub fn is_free(&self, register: PhysReg, spans: &[Span]) -> bool {
        for (cell, unit) in self.registers.units(register).enumerate() {
            let Some(taken) = self.units.get(usize::from(unit)) else { continue };
            if spans.iter().any(|span| span.cells >> cell & 1 != 0 && taken.collides(span)) {
                return false;
            }
        }
        !self.is_clobbered(register, spans)
    }
}
