//! Metadata blocks.

use num_bigint::BigInt;

use super::decoder::Decoder;
use super::error::{Fault, Result, ensure};
use super::operands::{Operands, integer_width, narrow, text};
use super::schema::{ARGUMENT_LIST, EXPRESSION, GENERIC_NODE, How, SCHEMAS};
use super::stream::{Bits, Cursor, Record};
use crate::model::{
    Attachment, Constant, ConstantKind, Field, FieldValue, GlobalId, Metadata, MetadataId, NamedMetadata, Node, Note,
    Span, Text, Topic, Type, Value, Vocabulary, operation_arity, sign_extend,
};

const CONVERT_OPERATION: u64 = 0x1001;

mod code {
    pub const STRING: u64 = 1;
    pub const VALUE: u64 = 2;
    pub const TUPLE: u64 = 3;
    pub const NAME: u64 = 4;
    pub const DISTINCT_TUPLE: u64 = 5;
    pub const KIND: u64 = 6;
    pub const NAMED_LIST: u64 = 10;
    pub const STRINGS: u64 = 35;
    pub const GLOBAL_ATTACHMENTS: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
}

/// What a module's metadata block holds besides numbered metadata.
#[derive(Default)]
pub struct Extras {
    pub named: Vec<NamedMetadata>,
    pub attachments: Vec<(GlobalId, Span<Attachment>)>,
    pub kinds: Vec<(u64, Text)>,
    pub notes: Vec<Note>,
}

impl Decoder<'_> {
    pub fn metadata_block(&mut self, mut block: Cursor) -> Result<Extras> {
        ensure(self.pool.metadata.len() == self.own.metadata_count, "a metadata block follows instructions")?;
        let (mut extras, mut record, mut name) = (Extras::default(), Record::default(), Text::default());
        let first_field = self.pool.fields.len();
        // Where the index claims to be, and where the records that it may point to are.
        let (mut index_position, mut starts) = (None, Vec::new());
        loop {
            let start = block.position() as u64;
            if !block.next_record(&mut record)? {
                break;
            }
            starts.extend(index_position.map(|_| start));
            let mut operands = Operands(&record.operands);
            match record.code {
                code::STRINGS => self.strings(operands.take()?, operands.take()?, record.blob)?,
                code::NAME => name = text(operands.rest(), self.pool)?,
                code::NAMED_LIST => {
                    let nodes = operands.rest().iter().map(|&number| self.metadata(number)).collect::<Result<_>>()?;
                    extras.named.push(NamedMetadata { name, nodes });
                }
                code::KIND => extras.kinds.push((operands.take()?, text(operands.rest(), self.pool)?)),
                code::GLOBAL_ATTACHMENTS => match self.value(operands.take()?)? {
                    Value::Global(global) => extras.attachments.push((global, self.attachments(&mut operands)?)),
                    _ => return Err(Fault("metadata is attached to a constant")),
                },
                code::INDEX_OFFSET => {
                    let offset = operands.take()? | operands.take()? << 32;
                    index_position = Some(offset.wrapping_add(block.position() as u64));
                }
                code::INDEX => {
                    let mut position = starts.first().copied().unwrap_or(0);
                    let is_right = operands.rest().iter().all(|&step| {
                        position = position.wrapping_add(step);
                        starts.binary_search(&position).is_ok()
                    });
                    if !is_right || index_position != Some(start) {
                        let text = format!("wrong metadata index at {index_position:?}: {:?}", record.operands);
                        extras.notes.push(Note::new(Topic::Offsets, text));
                    }
                }
                code => {
                    let metadata = self.definition(code, &mut operands)?;
                    self.pool.add(metadata);
                }
            }
            self.own.metadata_count = self.pool.metadata.len();
            operands.finish()?;
        }
        let mut references = self.pool.fields[first_field..].iter().filter_map(Field::reference);
        ensure(references.all(|id| self.pools().try_get(id).is_some()), "metadata is not defined")?;
        Ok(extras)
    }

    fn strings(&mut self, count: u64, offset: u64, blob: &[u8]) -> Result<()> {
        const MALFORMED: &str = "the metadata strings are malformed";
        let (lengths, characters) = blob.split_at_checked(narrow(offset)?).ok_or(Fault(MALFORMED))?;
        ensure(count <= lengths.len() as u64 * 8 / 6, MALFORMED)?;
        let (mut lengths, mut start) = (Bits { bytes: lengths, position: 0 }, 0);
        let all = self.pool.add_slice(characters);
        for _ in 0..count {
            let length = narrow::<usize>(lengths.variable(6)?)?;
            ensure(length <= characters.len() - start, MALFORMED)?;
            self.pool.add(Metadata::String(all.part(start..start + length)));
            start += length;
        }
        ensure(start == characters.len(), MALFORMED)
    }

    fn definition(&mut self, code: u64, operands: &mut Operands) -> Result<Metadata> {
        let start = self.pool.next_id();
        Ok(match code {
            code::STRING => Metadata::String(text(operands.rest(), self.pool)?),
            code::VALUE => {
                let number = operands.take_many(2)?[1];
                Metadata::Value(self.value(number).or_else(|_| self.ahead(number))?)
            }
            code::TUPLE | code::DISTINCT_TUPLE => {
                self.unnamed_references(operands.rest())?;
                let distinct = code == code::DISTINCT_TUPLE;
                Metadata::Node(Node { fields: self.pool.since(start), distinct, ..Node::default() })
            }
            _ => {
                let record = operands.rest();
                ensure(code == ARGUMENT_LIST || !record.is_empty(), "a record is too short")?;
                let schema = SCHEMAS.iter().position(|s| s.code == code && (s.applies)(record, self.tables.release));
                Metadata::Node(self.specialised(schema.ok_or(Fault("metadata is of an unknown kind"))?, record)?)
            }
        })
    }

    fn reference(&self, number: u64) -> Result<FieldValue> {
        number.checked_sub(1).map_or(Ok(FieldValue::Null), |at| self.metadata_ahead(at).map(FieldValue::Reference))
    }

    fn unnamed_references(&mut self, numbers: &[u64]) -> Result<()> {
        for &number in numbers {
            let value = self.reference(number)?;
            self.pool.add(Field::unnamed(value));
        }
        Ok(())
    }

    pub fn specialised(&mut self, index: usize, record: &[u64]) -> Result<Node> {
        let (schema, (kind, names)) = (&SCHEMAS[index], self.tables.spellings.of(index));
        let start = self.pool.next_id();
        let mut node = Node { kind, distinct: record.first().is_some_and(|header| header & 1 == 1), ..Node::default() };
        // How many operands have a known meaning.
        let mut known = 1;
        for (&(_, at, how), &name) in schema.fields.iter().zip(names) {
            let takes_rest = matches!(how, How::Ratio(_)) || matches!(how, How::EnumeratorValue) && record[0] & 4 != 0;
            known = known.max(if takes_rest { record.len() } else { at + 1 });
            if let Some(value) = record.get(at).map(|&operand| self.field(how, operand, record)).transpose()?.flatten()
            {
                self.pool.add(Field { name, value });
            }
        }
        let rest = record.get(known..).unwrap_or_default();
        match schema.code {
            GENERIC_NODE => self.unnamed_references(rest)?,
            EXPRESSION => {
                node.inline = self.tables.release >= 6 && !node.distinct;
                self.operations(rest);
            }
            ARGUMENT_LIST => {
                (node.inline, node.distinct) = (true, false);
                for &number in record {
                    let id = self.metadata(number)?;
                    ensure(matches!(self.pools().get(id), Metadata::Value(_)), "an argument list holds a node")?;
                    self.pool.add(Field::unnamed(FieldValue::Reference(id)));
                }
            }
            _ => {
                for (at, &operand) in rest.iter().enumerate().filter(|(_, operand)| **operand != 0) {
                    let name = self.pool.add_slice(format!("operand{}", known + at).as_bytes());
                    self.pool.add(Field { name, value: FieldValue::Unsigned(operand) });
                }
            }
        }
        Ok(Node { fields: self.pool.since(start), ..node })
    }

    fn operations(&mut self, mut rest: &[u64]) {
        while let Some(&operation) = rest.split_off_first() {
            self.pool.add(Field::unnamed(FieldValue::Term(Vocabulary::Operation, operation)));
            for at in 0..operation_arity(operation) {
                let Some(&operand) = rest.split_off_first() else { return };
                self.pool.add(Field::unnamed(match (operation, at) {
                    (CONVERT_OPERATION, 1) => FieldValue::Term(Vocabulary::Encoding, operand),
                    _ => FieldValue::Unsigned(operand),
                }));
            }
        }
    }

    /// The constant integer that metadata holds, and its width. Values come before the nodes that use them.
    fn integer(&self, id: MetadataId) -> Option<(u64, u32)> {
        let Metadata::Value(Value::Constant(constant)) = *self.pools().try_get(id)? else { return None };
        let Constant { ty, kind } = self.pools().get(constant);
        match (kind, self.types.get(*ty)) {
            (ConstantKind::Zero, &Type::Integer(width)) => Some((0, width)),
            (&ConstantKind::Scalar(bits), &Type::Integer(width)) => Some((bits, width)),
            _ => None,
        }
    }

    fn wide_field(&mut self, value: &BigInt) -> FieldValue {
        FieldValue::Words(self.pool.add_slice(value.to_string().as_bytes()))
    }

    fn field(&mut self, how: How, operand: u64, record: &[u64]) -> Result<Option<FieldValue>> {
        let unrotated = if operand & 1 == 1 { !(operand >> 1) } else { operand >> 1 };
        Ok(Some(match how {
            How::Reference
            | How::String
            | How::Number
            | How::Signed
            | How::Rotated
            | How::Bound
            | How::Size(_)
            | How::Part(..)
                if operand == 0 =>
            {
                return Ok(None);
            }
            How::Term(_, absent) | How::Optional(absent, _) | How::Implied(absent) if operand == absent => {
                return Ok(None);
            }
            How::HeaderFlag(bit) if operand & bit == 0 => return Ok(None),
            How::VirtualIndex(at) if operand == 0 && record[at] & 3 == 0 => return Ok(None),
            How::Reference | How::RequiredReference => self.reference(operand)?,
            How::Direct => FieldValue::Reference(self.metadata_ahead(operand)?),
            How::RequiredString if operand == 0 => FieldValue::String(Text::default()),
            How::String | How::RequiredString => match self.pools().try_get(self.metadata_ahead(operand - 1)?) {
                Some(&Metadata::String(text)) => FieldValue::String(text),
                _ => return Err(Fault("a metadata field is not a string")),
            },
            How::Size(bit) if record[0] & bit == 0 => FieldValue::Unsigned(operand),
            How::Size(_) | How::Bound => match (how, self.integer(self.metadata_ahead(operand - 1)?)) {
                (How::Size(_), Some((0, _))) => return Ok(None),
                (How::Size(_), Some((bits, _))) => FieldValue::Unsigned(bits),
                (_, Some((bits, width))) => FieldValue::Signed(sign_extend(bits, width)),
                (_, None) => self.reference(operand)?,
            },
            How::Number | How::RequiredNumber | How::VirtualIndex(_) | How::Implied(_) => FieldValue::Unsigned(operand),
            How::Signed => FieldValue::Signed(operand as i64),
            How::Rotated => FieldValue::Signed(unrotated as i64),
            How::Optional(_, added) => FieldValue::Signed(operand.wrapping_sub(added) as i64),
            How::RequiredTerm(Vocabulary::LanguageName) => {
                FieldValue::Term(Vocabulary::LanguageName, operand << 1 >> 1)
            }
            How::Term(vocabulary, _) | How::RequiredTerm(vocabulary) => FieldValue::Term(vocabulary, operand),
            How::HeaderFlag(_) => FieldValue::Term(Vocabulary::Boolean, 1),
            How::Part(from, 1) => FieldValue::Term(Vocabulary::Boolean, operand >> from & 1),
            How::Part(from, width) => match operand >> from & ((1 << width) - 1) {
                0 => return Ok(None),
                part => FieldValue::Unsigned(part),
            },
            How::EnumeratorValue => match (record[0] & 4 != 0, record[0] & 2 == 0) {
                (false, true) => FieldValue::Signed(unrotated as i64),
                (false, false) => FieldValue::Unsigned(unrotated),
                (true, is_signed) => {
                    let words = record.get(3..).unwrap_or_default();
                    let value = Operands(words).wide(words.len() as u64, integer_width(operand)?, is_signed)?;
                    i64::try_from(&value).map_or_else(|_| self.wide_field(&value), FieldValue::Signed)
                }
            },
            How::Ratio(skipped) => {
                let (mut operands, mut value) = (Operands(&record[9..]), BigInt::ZERO);
                for _ in 0..=skipped {
                    let shape = operands.take()?;
                    value = operands.wide(shape >> 32, integer_width(shape & 0xFFFF_FFFF)?, true)?;
                }
                if value == BigInt::ZERO {
                    return Ok(None);
                }
                self.wide_field(&value)
            }
        }))
    }
}
