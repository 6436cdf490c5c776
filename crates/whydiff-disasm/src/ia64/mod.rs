//! IA-64, from our own tables. Slots are numbered as objdump numbers them: 0, 6 and 12 bytes into their bundle.

mod bundle;
mod operand;
mod table;

use std::fmt::Write;

use self::bundle::{BUNDLE_SIZE, Bits, Operation, SLOT_WIDTH, Template, Unit};
use self::operand::{IMM22, IMM64};
use crate::machine::{Machine, Scan, Shape, little_endian, split_tail};
use crate::text::replace_last_number;
use crate::{Form, Image, Instruction, Reference, Role};

const SLOT_STRIDE: usize = 6;
const GLOBAL_POINTER: u64 = 1;

const BRANCH: Bits = Bits::new(&[(13, 20), (36, 1)]);
const LONG_BRANCH: Bits = Bits::new(&[(13, 20), (43, 39), (36, 1)]);
const CHECK: Bits = Bits::new(&[(6, 7), (20, 13), (36, 1)]);
const FLOAT_CHECK: Bits = Bits::new(&[(6, 20), (36, 1)]);
const PREDICTION_TAG: Bits = Bits::new(&[(6, 7), (33, 2)]);
const MOVE_TAG: Bits = Bits::new(&[(24, 9)]);

/// A key holds an operation, and above it the template and the slot's number.
const TEMPLATE_SHIFT: u32 = 2 * SLOT_WIDTH;
const SLOT_SHIFT: u32 = TEMPLATE_SHIFT + 5;

pub(crate) struct Ia64 {
    pub image: Image,
}

/// One instruction of a bundle.
#[derive(Clone, Copy)]
struct Slot {
    template: Template,
    number: usize,
    operation: Operation,
}

impl Slot {
    fn all(bundle: u128) -> impl Iterator<Item = Self> {
        (0..if Template::of(bundle).is_long() { 2 } else { 3 }).map(move |number| Self::in_bundle(bundle, number))
    }

    fn in_bundle(bundle: u128, number: usize) -> Self {
        Self { template: Template::of(bundle), number, operation: Operation::in_bundle(bundle, number) }
    }

    fn at(code: &[u8], offset: u32) -> Self {
        let (start, within) = (offset as usize / BUNDLE_SIZE * BUNDLE_SIZE, offset as usize % BUNDLE_SIZE);
        let bundle = code[start..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes));
        Self::in_bundle(bundle, within / SLOT_STRIDE)
    }

    fn key(self) -> u128 {
        self.operation.0 | u128::from(self.template.0) << TEMPLATE_SHIFT | (self.number as u128) << SLOT_SHIFT
    }

    fn from_key(key: u128) -> Self {
        let operation = Operation(key & ((1 << TEMPLATE_SHIFT) - 1));
        Self { template: Template::of(key >> TEMPLATE_SHIFT), number: (key >> SLOT_SHIFT) as usize, operation }
    }

    fn unit(self) -> Option<Unit> {
        self.template.unit(self.number)
    }

    /// The operand that counts bundles from this one.
    fn relative(self) -> Option<(Role, Bits)> {
        let field = |low, width| self.operation.field(low, width);
        Some(match (self.unit()?, self.operation.opcode()) {
            (Unit::Branch, 4) if !matches!(field(6, 3), 1 | 4) => (Role::Jump, BRANCH),
            (Unit::Branch, 5) => (Role::Call, BRANCH),
            (Unit::Branch, 7) => (Role::Address, BRANCH),
            (Unit::Branch, 2) if field(28, 5) == 8 && field(3, 1) == 0 => (Role::Address, PREDICTION_TAG),
            (Unit::Long, 12) if field(6, 3) == 0 => (Role::Jump, LONG_BRANCH),
            (Unit::Long, 13) => (Role::Call, LONG_BRANCH),
            (Unit::Memory, 0) if field(35, 1) == 1 => (Role::Jump, BRANCH),
            (Unit::Memory, 1) if matches!(field(33, 3), 1 | 3) => (Role::Jump, CHECK),
            (Unit::Integer, 0) if field(33, 3) == 1 => (Role::Jump, CHECK),
            (Unit::Integer, 0) if field(33, 3) == 7 && field(20, 4) != 1 && field(20, 2) != 3 => {
                (Role::Address, MOVE_TAG)
            }
            (Unit::Float, 0) if field(27, 7) == 8 => (Role::Jump, FLOAT_CHECK),
            _ => return None,
        })
    }

    /// A predicted branch names both its target and the branch.
    fn tag(self) -> Option<Bits> {
        (self.unit() == Some(Unit::Branch) && self.operation.opcode() == 7).then_some(PREDICTION_TAG)
    }

    fn target(self, bits: Bits, bundle_address: u64) -> u64 {
        bundle_address.wrapping_add_signed(bits.signed(self.operation).wrapping_mul(BUNDLE_SIZE as i64))
    }
}

fn bundles(code: &[u8]) -> impl Iterator<Item = (u32, u128)> {
    (0..).step_by(BUNDLE_SIZE).zip(code.as_chunks().0.iter().map(|bytes| u128::from_le_bytes(*bytes)))
}

impl Ia64 {
    /// The address that an `addl` from `gp` or a `movl` makes.
    fn immediate_address(&self, slot: Slot) -> Option<(Role, u64, Bits)> {
        match (slot.unit()?, slot.operation.opcode()) {
            (Unit::Memory | Unit::Integer, 9) if slot.operation.field(20, 2) == GLOBAL_POINTER => {
                let target = self.image.global_pointer?.wrapping_add_signed(IMM22.signed(slot.operation));
                Some((Role::Address, target, IMM22))
            }
            (Unit::Long, 6) if slot.operation.field(20, 1) == 0 => {
                let value = IMM64.of(slot.operation);
                self.image.may_be_absolute(value).then_some((Role::Possible, value, IMM64))
            }
            _ => None,
        }
    }
}

impl Machine for Ia64 {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        for (start, bundle) in bundles(scan.code) {
            let address = scan.address_of(start);
            for slot in Slot::all(bundle) {
                let offset = start + (slot.number * SLOT_STRIDE) as u32;
                let mut refer = |role, target, bits: Bits| {
                    scan.references.push(Reference { offset, role, target });
                    scan.blank(start, Operation(bits.mask()).placed(slot.template, slot.number));
                };
                if let Some((role, bits)) = slot.relative() {
                    refer(role, slot.target(bits, address), bits);
                    if let Some(tag) = slot.tag() {
                        refer(Role::Address, slot.target(tag, address), tag);
                    }
                } else if let Some((role, target, bits)) = self.immediate_address(slot) {
                    refer(role, target, bits);
                }
            }
        }
    }

    fn split(&mut self, code: &[u8], _: u64, instructions: &mut Vec<Instruction>) {
        for (start, bundle) in bundles(code) {
            let places: &[(u32, u8)] =
                if Template::of(bundle).is_long() { &[(0, 6), (6, 10)] } else { &[(0, 6), (6, 6), (12, 4)] };
            let instruction = |&(offset, length)| Instruction { offset: start + offset, length, form: Form::Plain };
            instructions.extend(places.iter().map(instruction));
        }
        split_tail(code, code.len() / BUNDLE_SIZE * BUNDLE_SIZE, instructions);
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        let slot = Slot::at(code, instruction.offset);
        let Some((_, bits)) = slot.relative() else { return Shape::fixed(slot.key()) };
        let address = address.wrapping_add(u64::from(instruction.offset) & !(BUNDLE_SIZE as u64 - 1));
        Shape {
            key: slot.key() & !bits.mask(),
            target: Some(slot.target(bits, address)),
            tag: slot.tag().map(|tag| slot.target(tag, address)),
        }
    }

    fn text(&self, key: u128, out: &mut String) {
        let slot = Slot::from_key(key);
        match slot.number {
            0 => out.extend(["[", slot.template.name(), "] "]),
            _ => out.push_str("      "),
        }
        if !slot.unit().is_some_and(|unit| table::write(unit, slot.operation, out)) {
            let _ = match slot.operation.field(0, SLOT_WIDTH) {
                0 => write!(out, "      data8 {:011}", 0),
                bits => write!(out, "      data8 {bits:#011x}"),
            };
        } else if slot.template.stops_after(slot.number) {
            out.push_str(";;");
        }
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let start = out.len();
        self.text(key, out);
        match Slot::from_key(key) {
            slot if slot.unit() == Some(Unit::Long) => replace_last_number(start, name, out),
            slot if slot.operation.opcode() == 9 => replace_last_number(start, &format!("@gprel({name})"), out),
            _ => {}
        }
    }

    fn bits(&self, code: &[u8], instruction: Instruction) -> u128 {
        match instruction.form {
            Form::Undecoded => little_endian(code, instruction),
            _ => Slot::at(code, instruction.offset).key(),
        }
    }
}
