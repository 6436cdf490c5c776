//! Addresses in the frame, and where the lowered function says that its objects are.

use std::cell::Cell;
use std::fmt::{self, Display};

use crate::ids::SlotId;
use crate::model::{Function, SlotKind, StackObject};
use crate::riscv::{Convention, STACK_ALIGNMENT, VectorArea};
use crate::validate::{Proof, refuted, undecided};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    /// sp on entry.
    Entry,
    /// The bottom of the frame, rounded down to the frame's alignment.
    Realigned,
    /// The value that the old function last gave sp. It is no higher than the bottom of the frame.
    Dynamic,
    /// The bottom of the frame, shifted right by the offset; half of a realignment.
    Shifted,
    /// An object of the old function.
    Object(SlotId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
}

impl Address {
    pub const ENTRY: Self = Self { base: Base::Entry, offset: 0 };

    pub fn constant(offset: i64) -> Self {
        Self { base: Base::Zero, offset }
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.base == Base::Zero).then_some(self.offset)
    }

    pub fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

impl Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let base = match self.base {
            Base::Zero => return write!(out, "the number {}", self.offset),
            Base::Entry => "entry sp",
            Base::Realigned => "realigned sp",
            Base::Dynamic => "sp after an alloca",
            Base::Shifted | Base::Object(_) => return out.write_str("an unfinished address"),
        };
        write!(out, "{base} {} {}", if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs())
    }
}

pub struct Object {
    pub address: Address,
    pub size: i64,
    pub name: String,
}

pub struct Layout {
    pub size: i64,
    /// The length of a vector register that this proof is for, if the frame depends on it.
    pub vector_bytes: Option<i64>,
    /// Where sp is in the body, before any dynamic allocation.
    pub bottom: Address,
    /// What realignment must at least round down to.
    pub alignment: i64,
    /// What it does round down to, once that has been seen.
    pub realignment: Cell<Option<i64>>,
    /// The old function's objects, by its ids.
    pub objects: Vec<Object>,
    /// The objects that take room, by address: those that are not fixed, which lie apart, and those that are.
    sorted: [Vec<usize>; 2],
    /// Whether the objects that LLVM may reach from one base register kept their distances.
    pub keeps_distances: bool,
}

impl Layout {
    pub fn new<'a>(
        old: &Function,
        new: &Function<'a>,
        kept: &[[SlotId; 2]],
        convention: &Convention,
        vector_bytes: Option<i64>,
    ) -> Proof<'a, Self> {
        let stated = new.frame_number("stackSize").unwrap_or(0);
        if !(0..1 << 48).contains(&stated) || crate::riscv::unusual_frame(new).is_some() {
            return undecided("the lowered frame is of a kind that is not modelled");
        }
        let area = VectorArea::of(new, convention, stated).zip(vector_bytes);
        let size = area.map_or(stated, |(area, bytes)| area.rest + area.registers * bytes);
        let scaled = |slot: &StackObject, amount: i64| match area {
            Some((_, bytes)) if slot.is_scalable() => amount * bytes / 8,
            _ => amount,
        };
        // From the entry sp, were there no realignment.
        let place = |slot: &StackObject| match area {
            Some((VectorArea { start: Some(start), rest, .. }, _)) if slot.is_scalable() => {
                start - rest + scaled(slot, slot.offset)
            }
            Some((VectorArea { start: Some(_), .. }, _)) => stated - size + slot.offset,
            _ if slot.is_scalable() => scaled(slot, slot.offset) - stated,
            _ => slot.offset,
        };
        let bottom =
            if convention.realigns { Address { base: Base::Realigned, offset: 0 } } else { Address::ENTRY.plus(-size) };
        let mut places: Vec<(i64, &str)> = old.slots.iter().map(|slot| (slot.offset, "")).collect();
        let mut shifts = Vec::new();
        for &[id, new_id] in kept.iter().filter(|&&[id, _]| old.slots[id].kind != SlotKind::VariableSized) {
            let (before, after) = (&old.slots[id], &new.slots[new_id]);
            let offset = place(after);
            places[id] = (offset, after.source);
            shifts
                .extend(before.field("local-offset").and_then(|offset| after.offset.checked_sub(offset.parse().ok()?)));
            let wanted = before.alignment.unwrap_or(1) as i64;
            let (from_base, wanted) =
                if convention.realigns { (offset + size, wanted) } else { (offset, wanted.min(STACK_ALIGNMENT)) };
            if from_base % wanted != 0 {
                return refuted(
                    after.source,
                    format!("{before} aligned to {wanted}"),
                    format!("offset {}", after.offset),
                );
            }
            if offset < -size || offset + scaled(before, before.size as i64) > 0 {
                return refuted(
                    after.source,
                    format!("{before} within the frame of {size} bytes"),
                    format!("offset {}", after.offset),
                );
            }
        }
        let objects = old.slots.iter().zip(&places).map(|(slot, &(offset, _))| Object {
            address: if slot.fixed { Address::ENTRY.plus(offset) } else { bottom.plus(size + offset) },
            size: if slot.kind == SlotKind::VariableSized { 0 } else { scaled(slot, slot.size as i64) },
            name: slot.to_string(),
        });
        let mut layout = Self {
            sorted: Default::default(),
            size,
            vector_bytes,
            bottom,
            alignment: old.max_alignment() as i64,
            realignment: Cell::new(None),
            objects: objects.collect(),
            keeps_distances: shifts.windows(2).all(|pair| pair[0] == pair[1]),
        };

        // Fixed objects may overlap one another.
        let mut order: Vec<usize> = (0..places.len()).filter(|&index| layout.objects[index].size > 0).collect();
        order.sort_by_key(|&index| places[index].0);
        layout.sorted =
            [false, true].map(|fixed| order.iter().copied().filter(|&index| old.slots[index].fixed == fixed).collect());
        let mut reach: [Option<usize>; 2] = [None, None];
        for index in order {
            let is_fixed = old.slots[index].fixed;
            let end = |index: usize| places[index].0 + layout.objects[index].size;
            let mut earlier = reach.iter().take(if is_fixed { 1 } else { 2 }).flatten();
            if let Some(&other) = earlier.find(|&&other| end(other) > places[index].0) {
                let at = places[if is_fixed { other } else { index }].1;
                let [this, other] = [index, other].map(|index| &layout.objects[index].name);
                return refuted(at, format!("{this} in bytes of its own"), format!("it overlaps {other}"));
            }
            let furthest = &mut reach[usize::from(is_fixed)];
            *furthest = [*furthest, Some(index)].into_iter().flatten().max_by_key(|&index| end(index));
        }
        Ok(layout)
    }

    /// An address that names an object, as one in the frame.
    pub fn resolve(&self, address: Address) -> Address {
        if let Base::Object(slot) = address.base { self.objects[slot].address.plus(address.offset) } else { address }
    }

    /// The least that `upper - lower` can be, if anything is known.
    pub fn gap(&self, upper: Address, lower: Address) -> Option<i64> {
        let difference = upper.offset.checked_sub(lower.offset)?;
        let rounding = self.realignment.get().unwrap_or(self.alignment).max(STACK_ALIGNMENT) - 1;
        match (upper.base, lower.base) {
            (Base::Entry, Base::Entry) | (Base::Realigned, Base::Realigned) | (Base::Dynamic, Base::Dynamic) => {
                Some(difference)
            }
            (Base::Entry, Base::Realigned) => difference.checked_add(self.size),
            (Base::Realigned, Base::Entry) => difference.checked_sub(self.size + rounding),
            // What lies between a lower sp and the bottom belongs to the allocations.
            (_, Base::Dynamic) => self.gap(upper, self.bottom.plus(lower.offset.max(0))),
            _ => None,
        }
    }

    pub fn is_at_least(&self, upper: Address, lower: Address) -> bool {
        self.gap(upper, lower).is_some_and(|gap| gap >= 0)
    }

    pub fn may_overlap(&self, left: (Address, i64), right: (Address, i64)) -> bool {
        let is_below = |(lower, size): (Address, i64), upper| self.is_at_least(upper, lower.plus(size));
        left.1 > 0 && right.1 > 0 && !is_below(left, right.0) && !is_below(right, left.0)
    }

    /// An object that reaches below `address`.
    pub fn object_below(&self, address: Address) -> Option<&Object> {
        let mut lowest = self.sorted.iter().filter_map(|sorted| Some(&self.objects[*sorted.first()?]));
        lowest.find(|object| !self.is_at_least(object.address, address))
    }

    /// An object that may overlap these bytes, which lie below the entry sp.
    pub fn object_within(&self, range: (Address, i64)) -> Option<&Object> {
        let [locals, fixed] = &self.sorted;
        let end = |index: usize| self.objects[index].address.plus(self.objects[index].size);
        let local = locals.get(locals.partition_point(|&index| self.is_at_least(range.0, end(index))));
        let own = fixed.iter().take_while(|&&index| self.objects[index].address.offset < 0);
        let mut near = local.into_iter().chain(own).map(|&index| &self.objects[index]);
        near.find(|object| self.may_overlap(range, (object.address, object.size)))
    }
}
