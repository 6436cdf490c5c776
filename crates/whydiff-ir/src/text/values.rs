//! Operands and constants.

use num_bigint::BigInt;

use super::error::{Failure, Result};
use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::model::{
    Assembly, Constant, ConstantKind, Global, GlobalId, GlobalKind, Keyword, Opcode, Primitive, Type, TypeId, Types,
    Value, Variable, sign_extend,
};
use crate::numbers::narrow_double;

/// Converting decimal digits takes quadratic time.
const LONGEST_NUMBER: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Typed {
    pub value: Value,
    pub ty: TypeId,
}

/// Whether a value starts with this word.
pub fn is_value_word(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer" | "c" | "asm" | "splat")
        || matches!(word, "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth")
        || word.starts_with("u0x")
        || word.starts_with("s0x")
        || Opcode::from_text(word).is_some()
}

impl<'a> Parser<'a> {
    pub fn typed(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        self.value(ty)
    }

    pub fn value(&mut self, ty: TypeId) -> Result<Typed> {
        let value = match self.token.kind {
            _ if ty == Types::METADATA => Value::Metadata(self.metadata()?),
            Kind::Local | Kind::Global => {
                let name = self.advance();
                self.named_value(name, ty)?
            }
            _ if ty == Types::LABEL => return self.expected("a block"),
            _ => self.nested(|parser| parser.constant(ty))?,
        };
        Ok(Typed { value, ty })
    }

    pub fn named_value(&mut self, name: Token<'a>, ty: TypeId) -> Result<Value> {
        if name.kind == Kind::Local {
            return self.local(name, ty);
        }
        let id = self.global(name);
        self.global_types.entry((id, ty)).or_insert(name.start);
        Ok(Value::Global(id))
    }

    pub fn global(&mut self, name: Token<'a>) -> GlobalId {
        self.globals.mention(name.name(), name.start, || {
            self.module.globals.push(Global::new(GlobalKind::Variable(Variable::default())));
            GlobalId::new(self.module.globals.len() - 1)
        })
    }

    /// An operand of a constant.
    pub fn typed_constant(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        if self.token.kind == Kind::Local || ty == Types::METADATA {
            self.expected("a constant")
        } else {
            self.value(ty)
        }
    }

    pub fn add_constant(&mut self, ty: TypeId, kind: ConstantKind) -> Value {
        Value::Constant(self.module.pool.add(Constant { ty, kind }))
    }

    pub fn scalar(&mut self, ty: TypeId, bits: u64) -> Value {
        let add = || Value::Constant(self.module.pool.add(Constant { ty, kind: ConstantKind::Scalar(bits) }));
        *self.scalars.entry((ty, bits)).or_insert_with(add)
    }

    fn constant(&mut self, ty: TypeId) -> Result<Value> {
        let start = self.token.start;
        let (written, kind) = self.constant_kind(ty)?;
        if written != ty {
            return Err(Failure::new(start, "this constant is of another type"));
        }
        Ok(match kind {
            ConstantKind::Scalar(bits) => self.scalar(ty, bits),
            kind => self.add_constant(ty, kind),
        })
    }

    /// A constant, and its type if it has one of its own; `ty` is the one that is expected.
    pub fn constant_kind(&mut self, ty: TypeId) -> Result<(TypeId, ConstantKind)> {
        let word = self.token.word();
        if let Some(opcode) = Opcode::from_text(word) {
            return self.expression(opcode);
        }
        if self.token.kind == Kind::Number || word.starts_with("u0x") || word.starts_with("s0x") {
            let kind = self.literal(ty);
            let kind = kind.map_or_else(|| self.fail("this is not a number that its type can hold"), Ok)?;
            self.advance();
            return Ok((ty, kind));
        }
        if self.token.kind != Kind::Word {
            return Ok((ty, self.aggregate(ty)?));
        }
        if !is_value_word(word) {
            return self.expected("a value");
        }
        self.advance();
        let kind = match word {
            "true" => return Ok((Types::BOOL, ConstantKind::Scalar(u64::MAX))),
            "false" => return Ok((Types::BOOL, ConstantKind::Scalar(0))),
            "undef" => ConstantKind::Undef,
            "poison" => ConstantKind::Poison,
            "c" => {
                let (text, element) = (self.string()?, self.make_type(Type::Integer(8))?);
                return Ok((
                    self.make_type(Type::Array { length: text.len() as u64, element })?,
                    ConstantKind::Bytes(text),
                ));
            }
            "splat" => ConstantKind::Splat(self.parenthesized(Self::typed_constant)?.value),
            "asm" => {
                let flags =
                    Assembly::FLAGS.iter().zip(0..).map(|(flag, bit)| u8::from(self.eat_word(flag)) << bit).sum();
                let code = self.string()?;
                self.expect(b',')?;
                ConstantKind::Assembly(Box::new(Assembly { code, constraints: self.string()?, flags }))
            }
            "blockaddress" => self.parenthesized(|parser| {
                let function = parser.global_operand()?;
                parser.expect(b',')?;
                let block = parser.expect_kind(Kind::Local, "a block")?;
                parser.block_addresses.push((parser.module.pool.next_id(), function, block));
                Ok(ConstantKind::Undef)
            })?,
            "dso_local_equivalent" => ConstantKind::DsoLocalEquivalent(Value::Global(self.global_operand()?)),
            "no_cfi" => ConstantKind::NoCfi(Value::Global(self.global_operand()?)),
            "ptrauth" => {
                self.expect(b'(')?;
                let operands = self.list(b')', Self::typed_constant)?;
                ConstantKind::PointerAuth(self.module.pool.add_all(operands.iter().map(|operand| operand.value)))
            }
            _ => ConstantKind::Zero,
        };
        Ok((ty, kind))
    }

    fn global_operand(&mut self) -> Result<GlobalId> {
        self.expect_kind(Kind::Global, "a global").map(|name| self.global(name))
    }

    fn aggregate(&mut self, ty: TypeId) -> Result<ConstantKind> {
        let start = self.token.start;
        let brackets: &[[u8; 2]] = match self.module.types.resolve(ty) {
            Type::Array { .. } => &[*b"[]"],
            Type::Vector { .. } => &[*b"<>"],
            Type::Struct { packed: true, .. } => &[*b"<>", *b"{}"],
            // A structure may be defined further on.
            Type::Named(_) if self.is_at(b'<') => &[*b"<>", *b"{}"],
            Type::Struct { .. } | Type::Named(_) => &[*b"{}"],
            _ => return self.expected("a value"),
        };
        brackets.iter().try_for_each(|[open, _]| self.expect(*open))?;
        let members = self.list(brackets[brackets.len() - 1][1], Self::typed_constant)?;
        brackets[..brackets.len() - 1].iter().try_for_each(|[_, close]| self.expect(*close))?;
        let types = &self.module.types;
        let fits = |count| {
            members.len() as u64 == count && members.iter().zip(0..).all(|(m, at)| types.member(ty, at) == Some(m.ty))
        };
        if !types.member_count(ty).is_none_or(fits) {
            return Err(Failure::new(start, "these members do not fit the type"));
        }
        Ok(ConstantKind::Aggregate(self.module.pool.add_all(members.iter().map(|member| member.value))))
    }

    fn literal(&mut self, ty: TypeId) -> Option<ConstantKind> {
        let text = self.token.ascii();
        match *self.module.types.get(ty) {
            Type::Integer(width) => match text.parse::<i64>() {
                Ok(number) => Some(ConstantKind::Scalar(sign_extend(number as u64, width) as u64)),
                Err(_) => self.large_integer(text, width),
            },
            Type::Primitive(format) => self.float(text, format),
            _ => None,
        }
    }

    fn large_integer(&mut self, text: &str, width: u32) -> Option<ConstantKind> {
        let mut number = match text.get(1..)?.strip_prefix("0x") {
            Some(digits) => BigInt::parse_bytes(digits.as_bytes(), 16)?,
            None => (text.len() <= LONGEST_NUMBER).then(|| text.parse().ok())??,
        };
        if text.starts_with('s') && number.bits() > 0 {
            number -= BigInt::from(1) << number.bits();
        }
        let words: Vec<u64> = (number & ((BigInt::from(1) << width) - 1u8)).iter_u64_digits().collect();
        Some(match width {
            ..=64 => ConstantKind::Scalar(sign_extend(words.first().copied().unwrap_or(0), width) as u64),
            _ => ConstantKind::Wide(self.module.pool.add_slice(&words)),
        })
    }

    fn float(&mut self, text: &str, format: Primitive) -> Option<ConstantKind> {
        let Some(digits) = text.strip_prefix("0x") else {
            let value: f64 = text.parse().ok().filter(|_| text.contains('.'))?;
            return narrow_double(value.to_bits(), format).map(ConstantKind::Scalar);
        };
        let bits = u128::from_str_radix(digits.get(1..)?, 16).ok();
        let words = match (digits.as_bytes()[0], format) {
            (b'H', Primitive::Half) | (b'R', Primitive::BFloat) => {
                return Some(ConstantKind::Scalar(u16::try_from(bits?).ok()?.into()));
            }
            (b'K', Primitive::X86Fp80) => [bits? as u64, (bits? >> 64) as u64],
            (b'L', Primitive::Fp128) | (b'M', Primitive::PpcFp128) => [(bits? >> 64) as u64, bits? as u64],
            _ => return narrow_double(u64::from_str_radix(digits, 16).ok()?, format).map(ConstantKind::Scalar),
        };
        Some(ConstantKind::Wide(self.module.pool.add_slice(&words)))
    }
}
