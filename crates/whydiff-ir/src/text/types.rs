//! Types.

use super::error::{Failure, Result};
use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::model::{Keyword, Primitive, StructId, Type, TypeId, TypeSource};

const WIDEST_INTEGER: u32 = 1 << 23;
const TOO_LARGE: &str = "this type is too large";

fn integer_width(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok()
}

/// Whether a type starts with this word.
pub fn is_type_word(word: &str) -> bool {
    matches!(word, "ptr" | "target") || integer_width(word).is_some() || Primitive::from_text(word).is_some()
}

impl<'a> Parser<'a> {
    pub fn make_type(&mut self, ty: Type) -> Result<TypeId> {
        self.module.types.intern(ty).map_or_else(|| self.fail(TOO_LARGE), Ok)
    }

    pub fn pointer_to(&mut self, pointee: TypeId, space: u32) -> Result<TypeId> {
        self.module.types.pointer_to(pointee, space).map_or_else(|| self.fail(TOO_LARGE), Ok)
    }

    fn named_struct(&mut self, name: Token<'a>) -> Result<StructId> {
        if let Some(&(id, _)) = self.structs.entries.get(&name.name()) {
            return Ok(id);
        }
        let id = self.module.types.declare_struct().ok_or_else(|| Failure::new(name.start, TOO_LARGE))?;
        Ok(self.structs.mention(name.name(), name.start, || id))
    }

    /// `%name = type ...`
    pub fn struct_definition(&mut self) -> Result<()> {
        let name = self.advance();
        let id = self.named_struct(name)?;
        self.structs.define(name.name(), name.start, || id)?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let body = (!self.eat_word("opaque")).then(|| self.ty()).transpose()?;
        self.module.types.define_struct(id, name.name().text(), body);
        Ok(())
    }

    pub fn ty(&mut self) -> Result<TypeId> {
        let mut ty = self.simple_type()?;
        loop {
            ty = if self.eat(b'*') {
                self.pointer_to(ty, 0)?
            } else if let Some(space) = self.address_space()? {
                self.expect(b'*')?;
                self.pointer_to(ty, space)?
            } else if self.eat(b'(') {
                let mut variadic = false;
                let parameters = self.list(b')', |parser| {
                    variadic = parser.ellipsis()?;
                    (!variadic).then(|| parser.nested(Self::ty)).transpose()
                })?;
                self.make_type(Type::Function {
                    result: ty,
                    parameters: parameters.into_iter().flatten().collect(),
                    variadic,
                })?
            } else {
                return Ok(ty);
            };
        }
    }

    /// Whether `...` ends a list of parameters here.
    pub fn ellipsis(&mut self) -> Result<bool> {
        match self.eat_kind(Kind::Ellipsis) {
            Some(_) if !self.is_at(b')') => self.expected("`)`"),
            found => Ok(found.is_some()),
        }
    }

    fn simple_type(&mut self) -> Result<TypeId> {
        let word = self.token.word();
        let ty = match self.token.kind {
            Kind::Word if word == "ptr" => {
                if !self.module.types.opaque_pointers {
                    self.needs_opaque_pointers = true;
                    return self.fail("pointers are opaque");
                }
                self.advance();
                Type::Pointer { pointee: None, space: self.address_space()?.unwrap_or(0) }
            }
            Kind::Word if word == "target" => self.nested(Self::target_type)?,
            Kind::Word => match integer_width(word) {
                Some(width @ 1..=WIDEST_INTEGER) => {
                    self.advance();
                    Type::Integer(width)
                }
                _ => Type::Primitive(self.expect_keyword("a type")?),
            },
            Kind::Local => {
                let name = self.advance();
                Type::Named(self.named_struct(name)?)
            }
            _ => self.nested(Self::aggregate_type)?,
        };
        self.make_type(ty)
    }

    fn aggregate_type(&mut self) -> Result<Type> {
        let is_angled = self.eat(b'<');
        let ty = if self.eat(b'{') {
            Type::Struct { members: self.list(b'}', Self::ty)?.into(), packed: is_angled }
        } else if is_angled {
            let scalable = self.eat_word("vscale");
            if scalable {
                self.expect_word("x")?;
            }
            let length = self.number()?;
            self.expect_word("x")?;
            Type::Vector { length, element: self.ty()?, scalable }
        } else if self.eat(b'[') {
            let length = self.number()?;
            self.expect_word("x")?;
            let element = self.ty()?;
            self.expect(b']')?;
            Type::Array { length, element }
        } else {
            return self.expected("a type");
        };
        if is_angled {
            self.expect(b'>')?;
        }
        Ok(ty)
    }

    fn target_type(&mut self) -> Result<Type> {
        self.advance();
        self.parenthesized(|parser| {
            let (name, mut types, mut numbers) = (parser.bytes()?.into(), Vec::new(), Vec::new());
            while parser.eat(b',') {
                if parser.token.kind == Kind::Number {
                    numbers.push(parser.number()?)
                } else {
                    types.push(parser.ty()?)
                }
            }
            Ok(Type::Target { name, types: types.into(), numbers: numbers.into() })
        })
    }
}
