//! Where the parts of a type lie in memory.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::scalar::Scalar;
use super::{Refusal, refuse};
use crate::model::{DEEPEST_NESTING, Module, Primitive, Type, TypeId, Types};

/// How many scalars one value may have.
const LARGEST_VALUE: usize = 1 << 14;

#[derive(Default)]
pub struct Shape {
    /// With the padding that makes an array of them aligned.
    pub size: u64,
    pub alignment: u64,
    /// The offsets of a structure's members.
    members: Vec<u64>,
}

pub struct Layout<'a> {
    types: &'a Types,
    /// The size and alignment in bits of pointers by their address space (`p`), and the alignment of integers (`i`),
    /// floats (`f`) and vectors (`v`) by their size.
    rules: HashMap<(u8, u64), (u64, u64)>,
    shapes: RefCell<HashMap<TypeId, Rc<Shape>>>,
}

impl<'a> Layout<'a> {
    pub fn new(module: &'a Module) -> Result<Self, Refusal> {
        let mut rules = HashMap::default();
        let integers = [(1, 8), (8, 8), (16, 16), (32, 32), (64, 32)];
        rules.extend(integers.map(|(width, alignment)| ((b'i', width), (width, alignment))));
        rules.insert((b'p', 0), (64, 64));
        for part in module.data_layout().split_str("-") {
            let Some((&letter, rest)) = part.split_first() else { continue };
            let numbers: Vec<u32> = rest.split_str(":").map(|n| n.to_str_lossy().parse().unwrap_or(0)).collect();
            match (letter, &numbers[..]) {
                (b'E', _) => return refuse("a big-endian target"),
                (b'p', &[space, size, alignment, ..]) => {
                    rules.insert((letter, space.into()), (size.into(), alignment.into()))
                }
                (b'i' | b'f' | b'v', &[size, alignment, ..]) => {
                    rules.insert((letter, size.into()), (size.into(), alignment.into()))
                }
                _ => None,
            };
        }
        Ok(Self { types: &module.types, rules, shapes: RefCell::default() })
    }

    fn pointer(&self, space: u32) -> (u64, u64) {
        *self.rules.get(&(b'p', space.into())).unwrap_or(&self.rules[&(b'p', 0)])
    }

    pub fn scalar(&self, ty: TypeId) -> Result<Scalar, Refusal> {
        Ok(match *self.types.resolve(ty) {
            Type::Integer(width @ ..=128) => Scalar::Integer(width as u8),
            Type::Integer(_) => return refuse("an integer of more than 128 bits"),
            Type::Primitive(Primitive::Half) => Scalar::Half,
            Type::Primitive(Primitive::BFloat) => Scalar::BFloat,
            Type::Primitive(Primitive::Float) => Scalar::Float,
            Type::Primitive(Primitive::Double) => Scalar::Double,
            Type::Pointer { space, .. } if matches!(self.pointer(space).0, 32 | 64) => {
                Scalar::Pointer { narrow: self.pointer(space).0 == 32 }
            }
            _ => return refuse("a value of this type"),
        })
    }

    pub fn shape(&self, ty: TypeId) -> Result<Rc<Shape>, Refusal> {
        self.shape_within(ty, 0)
    }

    fn shape_within(&self, ty: TypeId, depth: usize) -> Result<Rc<Shape>, Refusal> {
        if let Some(shape) = self.shapes.borrow().get(&ty) {
            return Ok(shape.clone());
        }
        if depth > DEEPEST_NESTING {
            return refuse("a type that holds itself");
        }
        let rule =
            |letter, bits: u64| self.rules.get(&(letter, bits)).map_or(bits.next_power_of_two(), |rule| rule.1) / 8;
        let mut shape = Shape::default();
        (shape.size, shape.alignment) = match self.types.resolve(ty) {
            Type::Array { length, element } => {
                let element = self.shape_within(*element, depth + 1)?;
                (element.size.saturating_mul(*length), element.alignment)
            }
            Type::Vector { length, element, scalable: false } => {
                let size = u64::from(self.scalar(*element)?.size()) * u64::from(*length);
                (size, rule(b'v', size * 8))
            }
            Type::Struct { members, packed } => {
                let (mut size, mut alignment) = (0u64, 1);
                for &member in members {
                    let member = self.shape_within(member, depth + 1)?;
                    let own = if *packed { 1 } else { member.alignment };
                    shape.members.push(size.next_multiple_of(own));
                    (size, alignment) = (size.next_multiple_of(own) + member.size, alignment.max(own));
                }
                (size, alignment)
            }
            Type::Pointer { space, .. } => (self.scalar(ty)?.size().into(), self.pointer(*space).1 / 8),
            Type::Integer(width) => {
                // One without a rule is aligned as the next wider one that has one, or else as the widest.
                let rules = self.rules.iter().filter(|(key, _)| key.0 == b'i').map(|(_, rule)| *rule);
                let wider = rules.clone().filter(|rule| rule.0 >= u64::from(*width)).min();
                (width.div_ceil(8).into(), wider.or(rules.max()).map_or(1, |rule| rule.1 / 8))
            }
            _ => self.scalar(ty).map(|scalar| (scalar.size().into(), rule(b'f', scalar.width().into())))?,
        };
        if shape.size > 1 << 38 {
            return refuse("a type of this size");
        }
        shape.alignment = shape.alignment.max(1);
        shape.size = shape.size.next_multiple_of(shape.alignment);
        Ok(self.shapes.borrow_mut().entry(ty).or_insert(Rc::new(shape)).clone())
    }

    /// The distance between the elements of an array or vector.
    pub fn stride(&self, ty: TypeId) -> Result<Option<u64>, Refusal> {
        Ok(match self.types.resolve(ty) {
            Type::Array { element, .. } => Some(self.shape(*element)?.size),
            Type::Vector { element, .. } => Some(self.scalar(*element)?.size().into()),
            _ => None,
        })
    }

    /// The type and the offset of a member or an element.
    pub fn member(&self, ty: TypeId, index: u64) -> Result<(TypeId, u64), Refusal> {
        let Some(member) = self.types.member(ty, index) else { return refuse("an index into this type") };
        Ok(match self.stride(ty)? {
            Some(stride) => (member, stride.wrapping_mul(index)),
            None => (member, self.shape(ty)?.members[index as usize]),
        })
    }

    /// The scalars of a type, each with its offset.
    pub fn scalars(&self, ty: TypeId) -> Result<Vec<(Scalar, u64)>, Refusal> {
        let (mut scalars, mut waiting) = (Vec::new(), if ty == Types::VOID { vec![] } else { vec![(ty, 0)] });
        while let Some((ty, offset)) = waiting.pop() {
            match self.types.member_count(ty) {
                None => scalars.push((self.scalar(ty)?, offset)),
                Some(_) if self.shape(ty)?.size == 0 => {}
                Some(count) if count + (scalars.len() + waiting.len()) as u64 > LARGEST_VALUE as u64 => {
                    return refuse(format!("a value of more than {LARGEST_VALUE} numbers"));
                }
                Some(count) => {
                    for index in (0..count).rev() {
                        waiting.push(self.member(ty, index).map(|(member, at)| (member, offset + at))?);
                    }
                }
            }
        }
        Ok(scalars)
    }
}
