//! Metadata.

use std::borrow::Cow;

use super::error::{Failure, Result};
use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::types::is_type_word;
use crate::model::{Attachment, Field, FieldValue, Metadata, MetadataId, NamedMetadata, Node, Text, Types};

impl<'a> Parser<'a> {
    fn numbered_node(&mut self, name: Token, number: u32) -> MetadataId {
        self.nodes.mention(number, name.start, || self.module.pool.add(Metadata::Node(Node::default())))
    }

    /// `!0 = ...` or `!name = !{...}`
    pub fn metadata_definition(&mut self) -> Result<()> {
        let name = self.advance();
        self.expect(b'=')?;
        if let Some(number) = name.number() {
            let id = self.numbered_node(name, number);
            self.nodes.define(number, name.start, || id)?;
            let node = self.node()?;
            self.module.pool.metadata[id.index()] = Metadata::Node(node);
            self.module.written_numbers.push((number, id));
        } else {
            self.expect(b'!')?;
            self.expect(b'{')?;
            let (nodes, name) = (self.list(b'}', Self::metadata)?, self.intern(name.unescaped()));
            self.module.named_metadata.push(NamedMetadata { name, nodes });
        }
        Ok(())
    }

    /// `!kind !0`
    pub fn attachment(&mut self) -> Result<Attachment> {
        let kind = self.expect_kind(Kind::Metadata, "metadata such as `!dbg !0`")?;
        Ok(Attachment { kind: self.intern(kind.unescaped()), node: self.metadata()? })
    }

    /// Metadata as an operand.
    pub fn metadata(&mut self) -> Result<MetadataId> {
        let token = self.token;
        let metadata = match (token.kind, token.number()) {
            (Kind::Metadata, Some(number)) => {
                self.advance();
                return Ok(self.numbered_node(token, number));
            }
            (Kind::Punctuation(b'!'), _) if self.peek().kind == Kind::String => {
                self.advance();
                Metadata::String(self.string()?)
            }
            (kind, _) if matches!(kind, Kind::Metadata | Kind::Punctuation(b'!')) || token.word() == "distinct" => {
                Metadata::Node(Node { inline: true, ..self.nested(Self::node)? })
            }
            _ => match self.ty()? {
                Types::METADATA => return Err(Failure::new(token.start, "metadata cannot wrap metadata")),
                ty => Metadata::Value(self.value(ty)?.value),
            },
        };
        Ok(self.module.pool.add(metadata))
    }

    fn node(&mut self) -> Result<Node> {
        let distinct = self.eat_word("distinct");
        let (kind, fields) = if let Some(kind) = self.eat_kind(Kind::Metadata) {
            let (mut fields, kind) = (Vec::new(), self.intern(Cow::Borrowed(kind.text)));
            self.expect(b'(')?;
            self.list(b')', |parser| parser.field(&mut fields))?;
            (kind, fields)
        } else {
            self.expect(b'!')?;
            (Text::default(), self.tuple()?)
        };
        Ok(Node { kind, fields: self.module.pool.add_slice(&fields), distinct, inline: false })
    }

    fn tuple(&mut self) -> Result<Vec<Field>> {
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            Ok(Field::unnamed(if parser.eat_word("null") {
                FieldValue::Null
            } else {
                FieldValue::Reference(parser.metadata()?)
            }))
        })
    }

    fn field(&mut self, fields: &mut Vec<Field>) -> Result<()> {
        let label = self.eat_kind(Kind::Label);
        if let Some(label) = label.filter(|label| label.quoted) {
            return Err(Failure::new(label.start, "expected the name of a field"));
        }
        if label.is_some_and(|label| label.text == b"operands") && self.is_at(b'{') {
            fields.extend(self.tuple()?);
            return Ok(());
        }
        let name = label.map_or(Text::default(), |label| self.intern(Cow::Borrowed(label.text)));
        let word = self.token.word();
        let kind = self.token.kind;
        let value = match kind {
            Kind::String => FieldValue::String(self.string()?),
            _ if self.eat_word("null") => FieldValue::Null,
            Kind::Number | Kind::Word if !is_type_word(word) && word != "distinct" => self.words()?,
            _ => FieldValue::Reference(self.metadata()?),
        };
        // Named fields come first.
        let at = if name.is_empty() { fields.len() } else { fields.partition_point(|field| !field.name.is_empty()) };
        fields.insert(at, Field { name, value });
        Ok(())
    }

    /// A number, or names and numbers joined by `|`.
    fn words(&mut self) -> Result<FieldValue> {
        let first = self.advance();
        if let Some(number) = first.ascii().parse().ok().filter(|_| !self.is_at(b'|')) {
            return Ok(FieldValue::Unsigned(number));
        }
        let mut words = Cow::Borrowed(first.text);
        while self.eat(b'|') {
            if !matches!(self.token.kind, Kind::Word | Kind::Number) {
                return self.expected("a flag");
            }
            words.to_mut().extend(b" | ".iter().chain(self.advance().text));
        }
        Ok(FieldValue::Words(self.intern(words)))
    }
}
