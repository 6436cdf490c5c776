//! Constant blocks.

use super::decoder::{Decoder, Typed};
use super::error::{Fault, Result, ensure};
use super::flags::{binary_opcode, comparison, flags};
use super::operands::{Operands, integer_width, keyword, narrow, signed, text};
use super::stream::{Cursor, Record};
use crate::model::{
    Assembly, BlockId, Constant, ConstantId, ConstantKind, DEEPEST_NESTING, Detail, Instruction, Opcode, Primitive,
    Span, Type, TypeId, Types, Value,
};

/// How many constants the spelling of one may hold. Sharing could make that exponential.
const LARGEST_CONSTANT: u32 = 1 << 26;

mod code {
    pub const SET_TYPE: u64 = 1;
    pub const ZERO: u64 = 2;
    pub const UNDEF: u64 = 3;
    pub const INTEGER: u64 = 4;
    pub const WIDE_INTEGER: u64 = 5;
    pub const FLOAT: u64 = 6;
    pub const AGGREGATE: u64 = 7;
    pub const STRING: u64 = 8;
    pub const C_STRING: u64 = 9;
    pub const BINARY: u64 = 10;
    pub const CAST: u64 = 11;
    pub const GEP_PLAIN: u64 = 12;
    pub const SELECT: u64 = 13;
    pub const EXTRACT_ELEMENT: u64 = 14;
    pub const INSERT_ELEMENT: u64 = 15;
    pub const SHUFFLE: u64 = 16;
    pub const COMPARE: u64 = 17;
    pub const SHUFFLE_TYPED: u64 = 19;
    pub const GEP_INBOUNDS: u64 = 20;
    pub const BLOCK_ADDRESS: u64 = 21;
    pub const DATA: u64 = 22;
    pub const ASSEMBLY_DIALECT: u64 = 23;
    pub const GEP_INRANGE_INDEX: u64 = 24;
    pub const UNARY: u64 = 25;
    pub const POISON: u64 = 26;
    pub const DSO_LOCAL_EQUIVALENT: u64 = 27;
    pub const ASSEMBLY_UNWIND: u64 = 28;
    pub const NO_CFI: u64 = 29;
    pub const ASSEMBLY: u64 = 30;
    pub const GEP_INRANGE: u64 = 31;
    pub const GEP: u64 = 32;
    pub const POINTER_AUTH: u64 = 33;
    pub const POINTER_AUTH_SYMBOL: u64 = 34;
}

/// The depth and size of a constant's spelling; zero until they are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    depth: u32,
    size: u32,
}

impl Decoder<'_> {
    pub fn constants(&mut self, mut block: Cursor) -> Result<()> {
        let first = self.pool.constants.len();
        let (mut ty, mut record) = (Types::INT32, Record::default());
        while block.next_record(&mut record)? {
            let mut operands = Operands(&record.operands);
            if record.code == code::SET_TYPE {
                ty = self.ty(operands.take()?)?;
            } else {
                let kind = self.constant(record.code, ty, &mut operands)?;
                let value = Value::Constant(self.pool.add(Constant { ty, kind }));
                self.own.values.push(Typed { value, ty });
            }
            operands.finish()?;
        }
        let mut weights = std::mem::take(&mut self.own.weights);
        weights.resize(self.pool.constants.len(), Weight::default());
        for index in first..weights.len() {
            self.weigh(self.pool.id(index), 0, &mut weights)?;
        }
        self.own.weights = weights;
        Ok(())
    }

    /// Checks that a constant's operands exist, and that it is finite.
    fn weigh(&self, id: ConstantId, depth: usize, weights: &mut [Weight]) -> Result<Weight> {
        const TOO_DEEP: &str = "constants nest too deeply";
        if !id.is_in_body() && self.outer_pool.is_some() {
            return Ok(self.outer.weights[id.index()]);
        }
        let known = *weights.get(id.index()).ok_or(Fault("a constant is not defined"))?;
        if known.size != 0 {
            return Ok(known);
        }
        ensure(depth < DEEPEST_NESTING, TOO_DEEP)?;
        let mut weight = Weight { depth: 1, size: 1 };
        for operand in self.pools().get(id).operands(self.pools()) {
            if let Value::Constant(operand) = *operand {
                let part = self.weigh(operand, depth + 1, weights)?;
                weight = Weight { depth: weight.depth.max(part.depth + 1), size: weight.size + part.size };
                ensure(weight.size <= LARGEST_CONSTANT, "a constant is too large")?;
            }
        }
        ensure(weight.depth as usize <= DEEPEST_NESTING, TOO_DEEP)?;
        weights[id.index()] = weight;
        Ok(weight)
    }

    /// An operand of a constant, which may come later in the same block.
    fn part(&self, number: u64) -> Result<Value> {
        match self.defined(number).map(|typed| typed.value) {
            Some(Value::Local(_)) => Err(Fault("a constant uses a local value")),
            Some(value) => Ok(value),
            None => {
                let index = self.pool.constants.len() as u64 + (number - self.value_count()).min(1 << 32);
                Ok(Value::Constant(self.pool.id(narrow::<i32>(index)? as usize)))
            }
        }
    }

    fn parts(&mut self, numbers: &[u64]) -> Result<Span<Value>> {
        let start = self.pool.next_id();
        for &number in numbers {
            let part = self.part(number)?;
            self.pool.add(part);
        }
        Ok(self.pool.since(start))
    }

    fn constant(&mut self, code: u64, ty: TypeId, operands: &mut Operands) -> Result<ConstantKind> {
        let scalar = self.types.get(self.types.scalar(ty));
        Ok(match (code, scalar) {
            (code::ZERO, _) => ConstantKind::Zero,
            (code::UNDEF, _) => ConstantKind::Undef,
            (code::POISON, _) => ConstantKind::Poison,
            (code::INTEGER, Type::Integer(_)) => ConstantKind::Scalar(signed(operands.take()?)),
            (code::WIDE_INTEGER, Type::Integer(_)) => {
                ConstantKind::Wide(self.pool.add_all(operands.rest().iter().copied().map(signed)))
            }
            (code::FLOAT, Type::Primitive(Primitive::X86Fp80)) => {
                let (high, low) = (operands.take()?, operands.take()?);
                ConstantKind::Wide(self.pool.add_slice(&[high << 16 | low & 0xFFFF, high >> 48]))
            }
            (code::FLOAT, Type::Primitive(Primitive::Fp128 | Primitive::PpcFp128)) => {
                ConstantKind::Wide(self.pool.add_slice(operands.take_many(2)?))
            }
            (code::FLOAT, Type::Primitive(_)) => ConstantKind::Scalar(operands.take()?),
            (code::AGGREGATE, _) => ConstantKind::Aggregate(self.parts(operands.rest())?),
            (code::DATA, _) => ConstantKind::Data(self.pool.add_slice(operands.rest())),
            (code::STRING | code::C_STRING, _) => {
                let start = self.pool.next_id();
                text(operands.rest(), self.pool)?;
                self.pool.text.extend((code == code::C_STRING).then_some(0));
                ConstantKind::Bytes(self.pool.since(start))
            }
            (code::BLOCK_ADDRESS, _) => match (operands.take()?, self.part(operands.take()?)?) {
                (_, Value::Global(function)) => {
                    ConstantKind::BlockAddress(function, BlockId::new(narrow::<u32>(operands.take()?)? as usize))
                }
                _ => return Err(Fault("a block address names no function")),
            },
            (code::DSO_LOCAL_EQUIVALENT, _) => ConstantKind::DsoLocalEquivalent(self.part(operands.take_many(2)?[1])?),
            (code::NO_CFI, _) => ConstantKind::NoCfi(self.part(operands.take_many(2)?[1])?),
            (code::POINTER_AUTH, _) => ConstantKind::PointerAuth(self.parts(operands.take_many(4)?)?),
            (code::POINTER_AUTH_SYMBOL, _) => ConstantKind::PointerAuth(self.parts(operands.take_many(5)?)?),
            (code::ASSEMBLY | code::ASSEMBLY_UNWIND | code::ASSEMBLY_DIALECT, _) => {
                // The call has the same function type.
                operands.take_many((code == code::ASSEMBLY).into())?;
                let flags = operands.take()?;
                ensure(flags >> Assembly::FLAGS.len() == 0, "inline assembly has an unknown flag")?;
                let mut counted = || {
                    let length = operands.take()?;
                    text(operands.take_many(length)?, self.pool)
                };
                ConstantKind::Assembly(Box::new(Assembly {
                    flags: flags as u8,
                    code: counted()?,
                    constraints: counted()?,
                }))
            }
            _ => ConstantKind::Expression(Box::new(self.expression(code, ty, operands)?)),
        })
    }

    fn expression(&mut self, code: u64, ty: TypeId, operands: &mut Operands) -> Result<Instruction> {
        let mut expression = Instruction { ty, ..Instruction::new(Opcode::GetElementPtr) };
        let (opcode, parts): (_, &[u64]) = match (code, operands.0) {
            (code::BINARY, &[code, left, right, ref rest @ ..]) if rest.len() < 2 => {
                let opcode = binary_opcode(code, self.types.is_float(self.types.scalar(ty)))?;
                expression.flags = flags(opcode, Operands(rest).or_zero())?;
                (opcode, &[left, right])
            }
            (code::UNARY, &[0, value]) => (Opcode::FNeg, &[value]),
            (code::CAST, &[code, _, value]) => (keyword(code)?, &[value]),
            (code::SELECT, &[condition, then, otherwise]) => (Opcode::Select, &[condition, then, otherwise]),
            (code::EXTRACT_ELEMENT, &[_, vector, _, index]) => (Opcode::ExtractElement, &[vector, index]),
            (code::INSERT_ELEMENT, &[vector, element, _, index]) => (Opcode::InsertElement, &[vector, element, index]),
            (code::SHUFFLE, &[left, right, mask]) | (code::SHUFFLE_TYPED, &[_, left, right, mask]) => {
                (Opcode::ShuffleVector, &[left, right, mask])
            }
            (code::COMPARE, &[_, left, right, predicate]) => {
                (expression.opcode, expression.detail) = comparison(predicate)?;
                (expression.opcode, &[left, right])
            }
            (code::GEP | code::GEP_PLAIN | code::GEP_INBOUNDS | code::GEP_INRANGE | code::GEP_INRANGE_INDEX, _) => {
                return self.address(code, operands);
            }
            _ => return Err(Fault("a constant is of an unknown kind")),
        };
        operands.rest();
        Ok(Instruction { opcode, operands: self.parts(parts)?, ..expression })
    }

    fn address(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        let mut address = Instruction { ty: self.ty(operands.take()?)?, ..Instruction::new(Opcode::GetElementPtr) };
        let bits = match code {
            code::GEP_PLAIN => 0,
            code::GEP_INBOUNDS => 1,
            code::GEP_INRANGE_INDEX => {
                let packed = operands.take()?;
                address.detail = Detail::InRangeOperand(narrow((packed >> 1) + 1)?);
                packed & 1
            }
            _ => operands.take()?,
        };
        address.flags = flags(address.opcode, bits)?;
        if code == code::GEP_INRANGE {
            ensure(integer_width(operands.take()?)? <= 64, "an inrange bound is wider than 64 bits")?;
            address.detail = Detail::InRange(self.pool.add_all(operands.take_many(2)?.iter().copied().map(signed)));
        }
        let (pairs, rest) = operands.rest().as_chunks::<2>();
        ensure(rest.is_empty() && !pairs.is_empty(), "a constant address is malformed")?;
        address.operands = self.parts(&pairs.iter().map(|[_, value]| *value).collect::<Vec<_>>())?;
        Ok(address)
    }
}
