//! Who occupies each register unit, and when.

use std::collections::BTreeMap;

use foldhash::HashMap;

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

pub struct Matrix {
    registers: &'static Registers,
    /// For each unit, by start: the end and the owner. They never overlap.
    units: Vec<BTreeMap<Point, (Point, Owner)>>,
    /// The calls with each mask, in order.
    pub calls: HashMap<MaskId, Vec<Point>>,
}

impl Matrix {
    pub fn new(registers: &'static Registers) -> Self {
        Self { registers, units: Vec::new(), calls: HashMap::default() }
    }

    fn unit_mut(&mut self, unit: Unit) -> &mut BTreeMap<Point, (Point, Owner)> {
        if self.units.len() <= usize::from(unit) {
            self.units.resize_with(usize::from(unit) + 1, BTreeMap::new);
        }
        &mut self.units[unit]
    }

    pub fn fix(&mut self, unit: Unit, start: Point, end: Point) {
        self.unit_mut(unit).insert(start, (end, Owner::Fixed));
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
            self.unit_mut(unit).insert(span.start, (span.end, owner));
        }
    }

    pub fn remove(&mut self, register: PhysReg, spans: &[Span]) {
        for (unit, span) in self.cells(register, spans).collect::<Vec<_>>() {
            self.unit_mut(unit).remove(&span.start);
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
                self.units.get(usize::from(unit)).into_iter().flat_map(move |unit| unit.range(..span.end).rev());
            earlier.take_while(move |(_, (end, _))| *end > span.start).map(|(_, (_, owner))| *owner)
        });
        self.is_clobbered(register, spans).then_some(Owner::Fixed).into_iter().chain(others)
    }

    /// Whether `occupants` has none. The allocator spends most of its time here.
    pub fn is_free(&self, register: PhysReg, spans: &[Span]) -> bool {
        for (cell, unit) in self.registers.units(register).enumerate() {
            let Some(taken) = self.units.get(usize::from(unit)) else { continue };
            let collides =
                |span: &Span| taken.range(..span.end).next_back().is_some_and(|(_, (end, _))| *end > span.start);
            if spans.iter().any(|span| span.cells >> cell & 1 != 0 && collides(span)) {
                return false;
            }
        }
        !self.is_clobbered(register, spans)
    }
}
