//! The type table.

use foldhash::HashMap;

use super::error::{Fault, Result, ensure};
use super::operands::{Operands, integer_width, keyword, narrow, string};
use super::stream::{Cursor, Record};
use crate::model::{StructId, Type, TypeId, Types};

const TOO_LARGE: Fault = Fault("a type is too large");

mod code {
    pub const COUNT: u64 = 1;
    pub const OPAQUE: u64 = 6;
    pub const INTEGER: u64 = 7;
    pub const POINTER: u64 = 8;
    pub const ARRAY: u64 = 11;
    pub const VECTOR: u64 = 12;
    pub const STRUCT: u64 = 18;
    pub const NAME: u64 = 19;
    pub const NAMED_STRUCT: u64 = 20;
    pub const FUNCTION: u64 = 21;
    pub const OPAQUE_POINTER: u64 = 25;
    pub const TARGET: u64 = 26;
}

struct TypeReader<'a> {
    types: &'a mut Types,
    table: Vec<TypeId>,
    /// Only a named structure may be used before its record.
    ahead: HashMap<u64, StructId>,
    name: Vec<u8>,
}

/// Reads a type block into `types`, and returns the type of each number.
pub fn read(mut block: Cursor, types: &mut Types) -> Result<Vec<TypeId>> {
    let mut reader = TypeReader { types, table: Vec::new(), ahead: HashMap::default(), name: Vec::new() };
    let mut record = Record::default();
    while block.next_record(&mut record)? {
        let mut operands = Operands(&record.operands);
        match record.code {
            code::COUNT => _ = operands.take()?,
            code::NAME => reader.name = string(operands.rest())?,
            code => {
                let ty = reader.record(code, &mut operands)?;
                reader.table.push(ty);
            }
        }
        operands.finish()?;
    }
    ensure(reader.ahead.is_empty(), "a type is used but not defined")?;
    Ok(reader.table)
}

impl TypeReader<'_> {
    fn declared(&mut self, number: u64) -> Result<StructId> {
        if let Some(&id) = self.ahead.get(&number) {
            return Ok(id);
        }
        let id = self.types.declare_struct().ok_or(TOO_LARGE)?;
        self.ahead.insert(number, id);
        Ok(id)
    }

    fn get(&mut self, number: u64) -> Result<TypeId> {
        match self.table.get(narrow::<usize>(number)?) {
            Some(&ty) => Ok(ty),
            None => self.declared(number).map(|id| self.types.structs[id.index()].ty),
        }
    }

    fn list(&mut self, numbers: &[u64]) -> Result<Box<[TypeId]>> {
        numbers.iter().map(|&number| self.get(number)).collect()
    }

    fn record(&mut self, code: u64, operands: &mut Operands) -> Result<TypeId> {
        let ty = match code {
            code::INTEGER => Type::Integer(integer_width(operands.take()?)?),
            code::POINTER | code::OPAQUE_POINTER => {
                self.types.opaque_pointers = code == code::OPAQUE_POINTER;
                let pointee = (code == code::POINTER).then(|| self.get(operands.take()?)).transpose()?;
                Type::Pointer { pointee, space: narrow(operands.or_zero())? }
            }
            code::ARRAY => Type::Array { length: operands.take()?, element: self.get(operands.take()?)? },
            code::VECTOR => {
                let (length, element) = (narrow(operands.take()?)?, self.get(operands.take()?)?);
                Type::Vector { length, element, scalable: operands.flag()? }
            }
            code::STRUCT => Type::Struct { packed: operands.flag()?, members: self.list(operands.rest())? },
            code::FUNCTION => {
                let (variadic, result) = (operands.flag()?, self.get(operands.take()?)?);
                Type::Function { variadic, result, parameters: self.list(operands.rest())? }
            }
            code::TARGET => {
                let count = operands.take()?;
                let types = self.list(operands.take_many(count)?)?;
                Type::Target { name: std::mem::take(&mut self.name).into(), types, numbers: operands.rest().into() }
            }
            code::OPAQUE | code::NAMED_STRUCT => {
                let members = self.record(code::STRUCT, operands)?;
                let number = self.table.len() as u64;
                let id = self.declared(number)?;
                self.ahead.remove(&number);
                let body = (code == code::NAMED_STRUCT).then_some(members);
                self.types.define_struct(id, &std::mem::take(&mut self.name), body);
                Type::Named(id)
            }
            _ => Type::Primitive(keyword(code).map_err(|_| Fault("a type is of an unknown kind"))?),
        };
        self.types.intern(ty).ok_or(TOO_LARGE)
    }
}
