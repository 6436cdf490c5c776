//! A target's registers, sub-register indices, call masks and classes.

use super::columns::{Columns, Names, Rows, Set, Sets};
use crate::ids::{ClassId, Lanes, MaskId, PhysReg, SubIndex, Unit};

pub struct Registers {
    pub names: Names,
    first_units: Vec<u16>,
    unit_steps: Rows<u16>,
    unit_lanes: Rows<u64>,
    part_indices: Rows<u16>,
    part_distances: Rows<u16>,
    constant: Sets,
    pub index_names: Names,
    index_lanes: Vec<u64>,
    index_bits: Vec<u16>,
    pub mask_names: Names,
    preserved: Sets,
}

impl Registers {
    pub(super) fn load(columns: &mut Columns) -> Self {
        Self {
            names: columns.names(),
            first_units: columns.column(),
            unit_steps: columns.rows(),
            unit_lanes: columns.rows(),
            part_indices: columns.rows(),
            part_distances: columns.rows(),
            constant: columns.sets(),
            index_names: columns.names(),
            index_lanes: columns.column(),
            index_bits: columns.column(),
            mask_names: columns.names(),
            preserved: columns.sets(),
        }
    }

    pub fn units(&self, register: PhysReg) -> impl Iterator<Item = Unit> + Clone {
        self.unit_steps.get(register).iter().map(move |&step| Unit(self.first_units[register].wrapping_add(step)))
    }

    /// Each unit with the lanes of `register` that it holds.
    pub fn unit_lanes(&self, register: PhysReg) -> impl Iterator<Item = (Unit, Lanes)> + Clone {
        self.units(register).zip(self.unit_lanes.get(register).iter().copied())
    }

    pub fn overlap(&self, left: PhysReg, right: PhysReg) -> bool {
        left == right || self.units(left).any(|unit| self.units(right).any(|other| other == unit))
    }

    /// Every sub-register, at any depth.
    pub fn parts(&self, register: PhysReg) -> impl Iterator<Item = PhysReg> {
        self.part_distances.get(register).iter().map(move |&distance| PhysReg(register.0.wrapping_sub(distance)))
    }

    pub fn with_parts(&self, register: PhysReg) -> impl Iterator<Item = PhysReg> {
        std::iter::once(register).chain(self.parts(register))
    }

    pub fn part(&self, register: PhysReg, index: SubIndex) -> Option<PhysReg> {
        let position = self.part_indices.get(register).iter().position(|&other| other == index.0)?;
        self.parts(register).nth(position)
    }

    /// What an operand with this sub-register index, if any, names of `register`.
    pub fn part_or_whole(&self, register: PhysReg, index: Option<SubIndex>) -> Option<PhysReg> {
        index.map_or(Some(register), |index| self.part(register, index))
    }

    /// The registers of a file such as `sgpr`, from the number `first` on.
    pub fn numbered_from(&self, file: &str, first: u32) -> impl Iterator<Item = PhysReg> {
        (first..).map_while(move |number| self.names.find(&format!("{file}{number}")))
    }

    /// Whether the register reads the same whatever is written to it.
    pub fn is_constant(&self, register: PhysReg) -> bool {
        self.constant.get(0usize).contains(register)
    }

    pub fn index_lanes(&self, index: Option<SubIndex>) -> Lanes {
        index.and_then(|index| self.index_lanes.get(usize::from(index)).copied()).unwrap_or(Lanes::MAX)
    }

    pub fn index_bits(&self, index: SubIndex) -> Option<u32> {
        self.index_bits.get(usize::from(index)).filter(|&&bits| bits != u16::MAX).map(|&bits| bits.into())
    }

    pub fn preserved(&self, mask: MaskId) -> Set<'_> {
        self.preserved.get(mask)
    }
}

pub struct Classes {
    pub names: Names,
    members: Sets,
    subclasses: Sets,
    indices: Sets,
    order_steps: Rows<u16>,
    /// The allocatable classes, then their registers.
    allocatable: Sets,
    pub bank_names: Names,
}

impl Classes {
    pub(super) fn load(columns: &mut Columns) -> Self {
        Self {
            names: columns.names(),
            members: columns.sets(),
            subclasses: columns.sets(),
            indices: columns.sets(),
            order_steps: columns.rows(),
            allocatable: columns.sets(),
            bank_names: columns.names(),
        }
    }

    pub fn members(&self, class: ClassId) -> Set<'_> {
        self.members.get(class)
    }

    /// Whether `inner` is `outer` or one of its subclasses.
    pub fn includes(&self, outer: ClassId, inner: ClassId) -> bool {
        self.subclasses.get(outer).contains(inner)
    }

    /// Whether every member has the sub-register.
    pub fn supports(&self, class: ClassId, index: SubIndex) -> bool {
        self.indices.get(class).contains(index)
    }

    /// The members, in the order that LLVM prefers to allocate them.
    pub fn order(&self, class: ClassId) -> impl Iterator<Item = PhysReg> {
        self.order_steps.get(class).iter().scan(0u16, |register, &step| {
            *register = register.wrapping_add(step);
            Some(PhysReg(*register))
        })
    }

    pub fn is_allocatable(&self, class: ClassId) -> bool {
        self.allocatable.get(0usize).contains(class)
    }

    pub fn allocates(&self, register: PhysReg) -> bool {
        self.allocatable.get(1usize).contains(register)
    }
}
