//! The numbering of values and metadata, which a module's blocks and a function's extend in the same way.

use foldhash::HashMap;

use super::constants::Weight;
use super::error::{Fault, Result};
use super::operands::{Operands, entry, narrow, optional_keyword};
use super::schema::Spellings;
use super::stream::{Cursor, Record};
use crate::model::{
    Attachment, BlockId, LocalId, MetadataId, Ordering, Pool, Pools, Span, Text, TypeId, Types, UseList, Value,
};

#[derive(Clone, Copy, Debug)]
pub struct Typed {
    pub value: Value,
    pub ty: TypeId,
}

/// What a module's records are numbered by.
#[derive(Debug, Default)]
pub struct Tables {
    pub release: u32,
    pub stack_space: u32,
    pub types: Vec<TypeId>,
    pub attachment_kinds: HashMap<u64, Text>,
    pub bundle_tags: Vec<Text>,
    pub sync_scopes: Vec<Text>,
    pub spellings: Spellings,
}

/// The values and metadata that a module or a function defines.
#[derive(Debug, Default)]
pub struct Numbered {
    pub values: Vec<Typed>,
    /// One for each constant.
    pub weights: Vec<Weight>,
    pub metadata_count: usize,
}

pub struct Decoder<'a> {
    pub tables: &'a Tables,
    pub types: &'a Types,
    /// The module's pool, while a function is read.
    pub outer_pool: Option<&'a Pool>,
    pub outer: &'a Numbered,
    pub pool: &'a mut Pool,
    pub own: &'a mut Numbered,
    /// The index of the next local value.
    pub next_local: usize,
    /// One more than the highest index of a local value that was used before its definition.
    pub locals_needed: usize,
}

impl Decoder<'_> {
    #[inline]
    pub fn pools(&self) -> Pools<'_> {
        Pools { module: self.outer_pool.unwrap_or(self.pool), body: self.pool }
    }

    #[inline]
    pub fn ty(&self, number: u64) -> Result<TypeId> {
        entry(&self.tables.types, number, "a type is not defined")
    }

    #[inline]
    pub fn value_count(&self) -> u64 {
        (self.outer.values.len() + self.own.values.len()) as u64
    }

    #[inline]
    pub fn defined(&self, number: u64) -> Option<Typed> {
        let (number, outer) = (usize::try_from(number).ok()?, &self.outer.values);
        outer.get(number).or_else(|| self.own.values.get(number - outer.len())).copied()
    }

    pub fn value(&self, number: u64) -> Result<Value> {
        Ok(self.defined(number).ok_or(Fault("a value is not defined"))?.value)
    }

    /// The result of an instruction that is yet to come.
    pub fn ahead(&mut self, number: u64) -> Result<Value> {
        let index = self.next_local + narrow::<i32>(number - self.value_count())? as usize;
        self.locals_needed = self.locals_needed.max(index + 1);
        Ok(Value::Local(LocalId::new(index)))
    }

    /// Metadata that may be yet to come.
    pub fn metadata_ahead(&self, number: u64) -> Result<MetadataId> {
        let number = narrow::<i32>(number)? as usize;
        Ok(number.checked_sub(self.outer.metadata_count).map_or(MetadataId::in_module(number), |at| self.pool.id(at)))
    }

    pub fn metadata(&self, number: u64) -> Result<MetadataId> {
        if number >= (self.outer.metadata_count + self.own.metadata_count) as u64 {
            return Err(Fault("metadata is not defined"));
        }
        self.metadata_ahead(number)
    }

    pub fn attachments(&mut self, operands: &mut Operands) -> Result<Span<Attachment>> {
        let start = self.pool.next_id();
        while let Some(kind) = operands.optional() {
            let kind = *self.tables.attachment_kinds.get(&kind).ok_or(Fault("a metadata kind is not defined"))?;
            let node = self.metadata(operands.take()?)?;
            self.pool.add(Attachment { kind, node });
        }
        Ok(self.pool.since(start))
    }

    /// An atomic ordering and its scope.
    pub fn ordering(&self, operands: &mut Operands) -> Result<(Option<Ordering>, Text)> {
        let ordering = optional_keyword(operands.take()?)?;
        Ok((ordering, entry(&self.tables.sync_scopes, operands.take()?, "a synchronization scope is not defined")?))
    }

    pub fn use_lists(&mut self, mut block: Cursor, block_count: usize, lists: &mut Vec<UseList>) -> Result<()> {
        let mut record = Record::default();
        while block.next_record(&mut record)? {
            let (value, order) = match (record.code, record.operands.split_last()) {
                (1, Some((&number, order))) => (self.value(number)?, order),
                (2, Some((&number, order))) if number < block_count as u64 => {
                    (Value::Block(BlockId::new(number as usize)), order)
                }
                _ => return Err(Fault("a use list is malformed")),
            };
            lists.push(UseList { value, order: self.pool.add_slice(order) });
        }
        Ok(())
    }
}
