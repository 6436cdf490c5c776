//! Bundles, their templates, and the fields of their slots.

use crate::machine::signed;

pub(super) const BUNDLE_SIZE: usize = 16;
pub(super) const SLOT_WIDTH: u32 = 41;
const SLOT_MASK: u128 = (1 << SLOT_WIDTH) - 1;
const TEMPLATE_WIDTH: u32 = 5;

/// The kinds of slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Memory,
    Integer,
    Float,
    Branch,
    /// The last two slots together.
    Long,
}

/// The five low bits of a bundle.
#[derive(Clone, Copy)]
pub(super) struct Template(pub u8);

impl Template {
    pub fn of(bundle: u128) -> Self {
        Self(bundle as u8 & 0x1f)
    }

    pub fn name(self) -> &'static str {
        ["MII", "MII", "MLX", "-3-", "MMI", "MMI", "MFI", "MMF", "MIB", "MBB", "-a-", "BBB", "MMB", "-d-", "MFB", "-f-"]
            [usize::from(self.0 >> 1)]
    }

    /// `None` if the template is reserved.
    pub fn unit(self, slot: usize) -> Option<Unit> {
        match self.name().as_bytes()[slot] {
            b'M' => Some(Unit::Memory),
            b'I' => Some(Unit::Integer),
            b'F' => Some(Unit::Float),
            b'B' => Some(Unit::Branch),
            b'L' | b'X' => Some(Unit::Long),
            _ => None,
        }
    }

    pub fn is_long(self) -> bool {
        self.0 >> 1 == 2
    }

    pub fn stops_after(self, slot: usize) -> bool {
        match (self.0 >> 1, slot) {
            (1, 1) | (5, 0) => true,
            (2, 1) | (_, 2) => self.0 & 1 == 1,
            _ => false,
        }
    }
}

/// The 41 bits of a slot. For a long instruction, those of the last slot, and above them those of the middle one.
#[derive(Clone, Copy)]
pub(super) struct Operation(pub u128);

impl Operation {
    pub fn in_bundle(bundle: u128, slot: usize) -> Self {
        let bits = |slot: usize| bundle >> (TEMPLATE_WIDTH + SLOT_WIDTH * slot as u32) & SLOT_MASK;
        Self(if slot > 0 && Template::of(bundle).is_long() { bits(2) | bits(1) << SLOT_WIDTH } else { bits(slot) })
    }

    /// The inverse of [`Self::in_bundle`].
    pub fn placed(self, template: Template, slot: usize) -> u128 {
        let place = |bits: u128, slot: usize| bits << (TEMPLATE_WIDTH + SLOT_WIDTH * slot as u32);
        match slot > 0 && template.is_long() {
            true => place(self.0 & SLOT_MASK, 2) | place(self.0 >> SLOT_WIDTH, 1),
            false => place(self.0, slot),
        }
    }

    pub fn field(self, low: u32, width: u32) -> u64 {
        (self.0 >> low) as u64 & ((1 << width) - 1)
    }

    pub fn opcode(self) -> usize {
        self.field(37, 4) as usize
    }
}

/// A number scattered over an operation: the lowest bit and the width of each part, the least significant first.
#[derive(Clone, Copy)]
pub(super) struct Bits([(u8, u8); 6]);

impl Bits {
    pub const fn new(parts: &[(u8, u8)]) -> Self {
        let mut all = [(0, 0); 6];
        all.split_at_mut(parts.len()).0.copy_from_slice(parts);
        Self(all)
    }

    fn parts(self) -> impl DoubleEndedIterator<Item = (u32, u32)> {
        self.0.into_iter().map(|(low, width)| (low.into(), width.into()))
    }

    pub fn of(self, operation: Operation) -> u64 {
        self.parts().rev().fold(0, |value, (low, width)| value << width | operation.field(low, width))
    }

    pub fn signed(self, operation: Operation) -> i64 {
        signed(self.of(operation), self.parts().map(|(_, width)| width).sum())
    }

    pub fn mask(self) -> u128 {
        self.parts().fold(0, |mask, (low, width)| mask | ((1 << width) - 1) << low)
    }
}
