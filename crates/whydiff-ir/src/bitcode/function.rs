//! Function blocks: everything in them but the instructions' own records.

use foldhash::HashMap;

use super::decoder::{Decoder, Numbered, Typed};
use super::error::{Fault, Result, ensure};
use super::operands::{Operands, entry, narrow, text};
use super::schema::LOCATION;
use super::stream::{BlockHeader, Cursor, Entry, Record};
use super::{Encoding, block};
use crate::model::{
    Block, Body, Bundle, FieldValue, GlobalId, Id, Instruction, Local, LocalId, Metadata, MetadataId, Module, Opcode,
    Pool, Text, TypeId, Types, Value,
};

/// Marks a bundle's operand as metadata.
const METADATA_OPERAND: u64 = 0x8000_0000;

mod code {
    pub const BLOCK_COUNT: u64 = 1;
    pub const SAME_LOCATION: u64 = 33;
    pub const LOCATION: u64 = 35;
    pub const BUNDLE: u64 = 55;
    pub const BLOCK_ADDRESS_USERS: u64 = 60;
    pub const DEBUG_VALUE: u64 = 61;
    pub const DEBUG_DECLARE: u64 = 62;
    pub const DEBUG_ASSIGN: u64 = 63;
    pub const DEBUG_SIMPLE_VALUE: u64 = 64;
    pub const DEBUG_LABEL: u64 = 65;
    pub const DEBUG_DECLARE_VALUE: u64 = 66;
}

/// A `DILocation` record, without its header.
type LocationKey = [u64; 7];

pub struct FunctionReader<'a> {
    pub decoder: Decoder<'a>,
    pub module: &'a Module<'a>,
    pub is_variadic: bool,
    pub block_count: usize,
    /// The types of the operands of the instruction that is being read.
    pub operand_types: Vec<TypeId>,
    /// The first of the bundles that wait for their call.
    pub next_bundle: Id<Bundle>,
    body: Body,
    /// Where each instruction is among the instructions and debug records.
    positions: Vec<u32>,
    locations: HashMap<LocationKey, MetadataId>,
    last_location: Option<MetadataId>,
}

pub fn read(encoding: &Encoding, module: &Module, id: GlobalId, header: BlockHeader) -> Result<Body> {
    // An instruction takes about six bytes.
    let expected = (header.end - header.start) / 48;
    let (mut pool, mut own) = (Pool::for_body(), Numbered::default());
    pool.values.reserve(expected * 2);
    own.values.reserve(expected);
    let signature = module.types.signature(module.global(id).value_type).unwrap_or_default();
    let next_bundle = pool.next_id();
    let decoder = Decoder {
        tables: &encoding.tables,
        types: &module.types,
        outer_pool: Some(&module.pool),
        outer: &encoding.numbered,
        pool: &mut pool,
        own: &mut own,
        next_local: 0,
        locals_needed: 0,
    };
    let mut reader = FunctionReader {
        decoder,
        module,
        is_variadic: signature.variadic,
        block_count: 0,
        operand_types: Vec::new(),
        next_bundle,
        body: Body {
            instructions: Vec::with_capacity(expected),
            locals: Vec::with_capacity(expected),
            ..Body::default()
        },
        positions: Vec::with_capacity(expected),
        locations: HashMap::default(),
        last_location: None,
    };
    for &ty in signature.parameters {
        reader.define(ty);
    }
    reader.body.argument_count = reader.body.locals.len();
    reader.read(encoding, header)?;
    let body = reader.body;
    Ok(Body { pool, ..body })
}

impl FunctionReader<'_> {
    fn read(&mut self, encoding: &Encoding, header: BlockHeader) -> Result<()> {
        let (mut cursor, mut record) = (encoding.open(header), Record::default());
        loop {
            match cursor.next(&mut record)? {
                Entry::Record => {
                    let mut operands = Operands(&record.operands);
                    self.record(record.code, &mut operands)?;
                    operands.finish()?;
                }
                Entry::Block(inner) => self.block(inner.id, encoding.open(inner))?,
                Entry::End => break,
            }
        }
        let body = &self.body;
        let ended = body.blocks.last().is_some_and(|last| last.instructions.end == body.instructions.len());
        ensure(ended && body.blocks.len() == self.block_count, "a function's blocks are incomplete")?;
        ensure(self.next_bundle == self.decoder.pool.next_id(), "an operand bundle has no call")?;
        ensure(self.decoder.locals_needed <= body.locals.len(), "a value is not defined")
    }

    fn block(&mut self, id: u64, mut cursor: Cursor) -> Result<()> {
        let mut record = Record::default();
        match id {
            block::CONSTANTS => {
                ensure(self.positions.is_empty() && self.decoder.locals_needed == 0, "constants come too late")?;
                self.decoder.constants(cursor)?;
            }
            block::METADATA => {
                let extras = self.decoder.metadata_block(cursor)?;
                ensure(extras.named.is_empty() && extras.attachments.is_empty(), "a function has global metadata")?;
                self.remember_locations();
            }
            block::USE_LISTS => self.decoder.use_lists(cursor, self.block_count, &mut self.body.use_lists)?,
            block::VALUE_NAMES => {
                while cursor.next_record(&mut record)? {
                    let mut operands = Operands(&record.operands);
                    let (number, name) = (operands.take()?, text(operands.rest(), self.decoder.pool)?);
                    *self.name_of(record.code, number).ok_or(Fault("a name is for nothing that can have one"))? = name;
                }
            }
            block::ATTACHMENTS => {
                while cursor.next_record(&mut record)? {
                    let mut operands = Operands(&record.operands);
                    let place = if record.operands.len() % 2 == 1 {
                        let position = entry(&self.positions, operands.take()?, "an instruction is not defined")?;
                        &mut self.body.instructions[position as usize].attachments
                    } else {
                        &mut self.body.attachments
                    };
                    ensure(place.is_empty(), "metadata is attached twice")?;
                    *place = self.decoder.attachments(&mut operands)?;
                }
            }
            _ => return Err(Fault("a function holds a block of an unknown kind")),
        }
        Ok(())
    }

    fn name_of(&mut self, code: u64, number: u64) -> Option<&mut Text> {
        match (code, self.decoder.value(number)) {
            (1, Ok(Value::Local(id))) => Some(&mut self.body.locals[id.index()].name),
            (2, _) => Some(&mut self.body.blocks.get_mut(usize::try_from(number).ok()?)?.name),
            _ => None,
        }
    }

    #[inline]
    fn define(&mut self, ty: TypeId) -> LocalId {
        let id = LocalId::new(self.body.locals.len());
        self.body.locals.push(Local { ty, name: Text::default() });
        self.decoder.own.values.push(Typed { value: Value::Local(id), ty });
        self.decoder.next_local += 1;
        id
    }

    fn record(&mut self, code: u64, operands: &mut Operands) -> Result<()> {
        self.operand_types.clear();
        match code {
            code::BLOCK_COUNT if self.block_count == 0 => self.block_count = narrow(operands.take()?)?,
            code::LOCATION | code::SAME_LOCATION => {
                if code == code::LOCATION {
                    self.last_location = Some(self.location(operands)?);
                }
                let position = self.last_position()?;
                self.body.instructions[position].location = self.last_location;
            }
            code::BUNDLE => {
                let tag = entry(&self.decoder.tables.bundle_tags, operands.take()?, "a bundle tag is not defined")?;
                let start = self.decoder.pool.next_id();
                while let Some(&first) = operands.0.first() {
                    if first == METADATA_OPERAND {
                        operands.take()?;
                        self.operand(operands, Types::METADATA)?;
                    } else {
                        self.typed_operand(operands)?;
                    }
                }
                let operands = self.decoder.pool.since(start);
                self.decoder.pool.add(Bundle { tag, operands });
            }
            // Derived from the constants, for readers that load functions one by one.
            code::BLOCK_ADDRESS_USERS => _ = operands.rest(),
            code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE => self.debug_record(code, operands)?,
            _ => {
                let start = self.decoder.pool.next_id();
                let mut instruction = self.instruction(code, operands)?;
                instruction.operands = self.decoder.pool.since(start);
                self.append(instruction)?;
            }
        }
        Ok(())
    }

    fn append(&mut self, mut instruction: Instruction) -> Result<()> {
        let (pools, mut types) = (self.decoder.pools(), self.decoder.types);
        let index = |at: usize| pools.scalar(pools.slice(instruction.operands)[at]);
        let ty = instruction.result_type(&mut types, &self.operand_types, index, self.decoder.pool);
        let ty = ty.ok_or(Fault("an instruction's operands have the wrong types"))?;
        instruction.result = (ty != Types::VOID).then(|| self.define(ty));
        let end = self.body.instructions.len() + 1;
        if instruction.opcode.is_terminator() {
            let start = self.body.blocks.last().map_or(0, |block| block.instructions.end);
            self.body.blocks.push(Block { name: Text::default(), instructions: start..end });
        }
        self.positions.push(end as u32 - 1);
        self.body.instructions.push(instruction);
        Ok(())
    }

    fn last_position(&self) -> Result<usize> {
        Ok(*self.positions.last().ok_or(Fault("debug information comes before any instruction"))? as usize)
    }

    /// Lets an instruction's location be the node that a loop or a debug record has for the same place.
    fn remember_locations(&mut self) {
        let (kind, names) = self.decoder.tables.spellings.of(LOCATION);
        let pool = &*self.decoder.pool;
        for (index, metadata) in pool.metadata.iter().enumerate() {
            let Metadata::Node(node) = metadata else { continue };
            if node.distinct || node.kind.range() != kind.range() {
                continue;
            }
            let mut key = LocationKey::default();
            let is_known = pool.slice(node.fields).iter().all(|field| {
                let at = names.iter().position(|name| name.range() == field.name.range());
                let value = match field.value {
                    FieldValue::Unsigned(number) | FieldValue::Term(_, number) => number,
                    FieldValue::Reference(id) => {
                        (id.index() + 1 + if id.is_in_body() { self.decoder.outer.metadata_count } else { 0 }) as u64
                    }
                    _ => return false,
                };
                at.map(|at| key[at] = value).is_some()
            });
            if is_known {
                self.locations.insert(key, pool.id(index));
            }
        }
    }

    fn location(&mut self, operands: &mut Operands) -> Result<MetadataId> {
        let key: LocationKey = std::array::from_fn(|_| operands.or_zero());
        if let Some(&id) = self.locations.get(&key) {
            return Ok(id);
        }
        let [line, column, scope, inlined_at, implicit, group, rank] = key;
        let scope = scope.wrapping_sub(1);
        self.decoder.metadata(scope)?;
        self.decoder.metadata(inlined_at.saturating_sub(1))?;
        let node = self.decoder.specialised(LOCATION, &[0, line, column, scope, inlined_at, implicit, group, rank])?;
        let id = self.decoder.pool.add(Metadata::Node(node));
        self.locations.insert(key, id);
        Ok(id)
    }

    /// A debug record is written after the instruction that it stands before.
    fn debug_record(&mut self, code: u64, operands: &mut Operands) -> Result<()> {
        let (opcode, order): (_, &[usize]) = match code {
            code::DEBUG_VALUE => (Opcode::DbgValue, &[3, 1, 2, 0]),
            code::DEBUG_DECLARE => (Opcode::DbgDeclare, &[3, 1, 2, 0]),
            code::DEBUG_ASSIGN => (Opcode::DbgAssign, &[3, 1, 2, 4, 6, 5, 0]),
            code::DEBUG_SIMPLE_VALUE => (Opcode::DbgValue, &[1, 2, 0]),
            code::DEBUG_LABEL => (Opcode::DbgLabel, &[1, 0]),
            _ => (Opcode::DbgDeclareValue, &[3, 1, 2, 0]),
        };
        let numbers = operands.take_many(order.len() as u64)?;
        let start = self.decoder.pool.next_id();
        if code == code::DEBUG_SIMPLE_VALUE {
            let value = self.typed_value(operands)?.value;
            let wrapped = self.decoder.pool.add(Metadata::Value(value));
            self.decoder.pool.add(Value::Metadata(wrapped));
        }
        for &at in order {
            let id = self.decoder.metadata(numbers[at])?;
            self.decoder.pool.add(Value::Metadata(id));
        }
        let position = self.last_position()?;
        let record = Instruction { operands: self.decoder.pool.since(start), ..Instruction::new(opcode) };
        self.body.instructions.insert(position, record);
        self.positions.last_mut().into_iter().for_each(|last| *last += 1);
        if let Some(block) = self.body.blocks.last_mut().filter(|block| block.instructions.end > position) {
            block.instructions.end += 1;
        }
        Ok(())
    }
}
