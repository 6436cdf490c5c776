//! Metadata. A specialised node is a name and a list of named fields, so a field that a later LLVM adds is kept.

use super::{MetadataId, Span, Text, Value, Vocabulary};

#[derive(Clone, Copy, Debug)]
pub enum Metadata {
    String(Text),
    Value(Value),
    Node(Node),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    /// Such as `DILocation`; empty for a tuple.
    pub kind: Text,
    pub fields: Span<Field>,
    pub distinct: bool,
    /// Written where it is used, without a number.
    pub inline: bool,
}

impl Node {
    pub fn is_tuple(&self) -> bool {
        self.kind.is_empty()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Empty in a tuple, in an expression, and for the operands that end a `GenericDINode`.
    pub name: Text,
    pub value: FieldValue,
}

#[derive(Clone, Copy, Debug)]
pub enum FieldValue {
    Null,
    Reference(MetadataId),
    String(Text),
    Signed(i64),
    Unsigned(u64),
    /// A number that is spelled by name.
    Term(Vocabulary, u64),
    /// Anything else, as it is spelled.
    Words(Text),
}

impl Field {
    pub fn unnamed(value: FieldValue) -> Self {
        Self { name: Text::default(), value }
    }

    pub fn reference(&self) -> Option<MetadataId> {
        match self.value {
            FieldValue::Reference(id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Attachment {
    pub kind: Text,
    pub node: MetadataId,
}

#[derive(Clone, Debug)]
pub struct NamedMetadata {
    pub name: Text,
    pub nodes: Vec<MetadataId>,
}
