//! Metadata nodes and attachments.

use super::names::{Put, is_name_character};
use super::writer::{Style, Writer};
use crate::model::{Attachment, Field, FieldValue, Metadata, MetadataId, Node};

impl Writer<'_> {
    /// The name of an attachment or of named metadata.
    pub fn metadata_name(&mut self, name: &[u8]) -> &mut Self {
        let is_plain = |byte| is_name_character(byte) || byte == b'$';
        let (first, rest) = name.split_at(name.len().min(1));
        self.out.put("!").escaped(first, |byte| is_plain(byte) && !byte.is_ascii_digit()).escaped(rest, is_plain);
        self
    }

    /// Each attachment, after `separator`.
    pub(super) fn attachments(&mut self, separator: &str, attachments: &[Attachment]) -> &mut Self {
        let (scope, mut sorted) = (self.scope, Vec::new());
        // Their order is that of the kinds' numbers, which a module does not keep.
        let is_sorted = !self.is_described() || attachments.is_sorted_by_key(|a| scope.slice(a.kind));
        if !is_sorted {
            sorted.extend_from_slice(attachments);
            sorted.sort_by_key(|attachment| scope.slice(attachment.kind));
        }
        for attachment in if is_sorted { attachments } else { &sorted } {
            if !(self.strip_debug && scope.is_debug_attachment(attachment)) {
                self.put(separator).metadata_name(scope.slice(attachment.kind)).put(" ").metadata(attachment.node);
            }
        }
        self
    }

    /// Metadata as an operand.
    pub fn metadata(&mut self, id: MetadataId) -> &mut Self {
        match (self.scope.get(id), self.style) {
            (Metadata::String(text), _) => {
                self.out.put("!").quoted(self.scope.slice(*text));
                self
            }
            (Metadata::Value(value), _) => self.typed(*value),
            (Metadata::Node(node), Style::Numbered(_)) if node.inline => self.node(node),
            (Metadata::Node(_), Style::Numbered(numbers)) => self.put("!").number(numbers.node(id)),
            (Metadata::Node(node), Style::Described) if self.in_node && !self.is_expression(node) => {
                self.outline(id, node)
            }
            (Metadata::Node(node), Style::Described) => self.node(node),
        }
    }

    /// Whether a node is only numbers, or only values, that mean nothing apart from their user.
    fn is_expression(&self, node: &Node) -> bool {
        let is_leaf = |field: &Field| field.reference().is_none_or(|id| self.scope.node(id).is_none());
        matches!(self.scope.slice(node.kind), b"DIExpression" | b"DIArgList")
            && self.scope.slice(node.fields).iter().all(is_leaf)
    }

    /// A node by its kind and name alone; a tuple by its first member.
    pub fn outline(&mut self, id: MetadataId, node: &Node) -> &mut Self {
        let kind = self.scope.slice(node.kind);
        match self.scope.field(id, "name") {
            _ if node.is_tuple() => match self.scope.slice(node.fields) {
                [] => self.put("!{}"),
                [first, rest @ ..] => match first.reference().filter(|&id| self.scope.node(id).is_none()) {
                    Some(leaf) => self.put("!{").metadata(leaf).put(if rest.is_empty() { "}" } else { ", ...}" }),
                    None => self.put("!{...}"),
                },
            },
            Some(name @ FieldValue::String(_)) => self.put("!").put(kind).put("(").field_value(name).put(")"),
            _ => self.put("!").put(kind).put("(...)"),
        }
    }

    /// A node's definition.
    pub fn node(&mut self, node: &Node) -> &mut Self {
        let (scope, strip_debug) = (self.scope, self.strip_debug);
        let was_in_node = std::mem::replace(&mut self.in_node, true);
        let is_kept = |field: &&Field| !(strip_debug && field.reference().is_some_and(|id| scope.is_debug_node(id)));
        let fields = scope.slice(node.fields);
        // The operands of a `GenericDINode` follow its named fields.
        let named = fields.iter().take_while(|field| !field.name.is_empty()).count();
        let (own, operands) = fields.split_at(if named == 0 { fields.len() } else { named });
        self.put(if node.distinct { "distinct !" } else { "!" }).put(scope.slice(node.kind));
        self.put(if node.is_tuple() { "{" } else { "(" }).separated(own.iter().filter(is_kept), Self::field);
        if !operands.is_empty() {
            self.put(", operands: {").separated(operands, Self::field).put("}");
        }
        self.in_node = was_in_node;
        self.put(if node.is_tuple() { "}" } else { ")" })
    }

    /// One field of a node, as it would be written inside.
    pub fn member(&mut self, field: &Field) -> &mut Self {
        let was_in_node = std::mem::replace(&mut self.in_node, true);
        self.field(field);
        self.in_node = was_in_node;
        self
    }

    fn field(&mut self, field: &Field) {
        if !field.name.is_empty() {
            self.put(self.scope.slice(field.name)).put(": ");
        }
        self.field_value(field.value);
    }

    fn field_value(&mut self, value: FieldValue) -> &mut Self {
        match value {
            FieldValue::Null => self.put("null"),
            FieldValue::Reference(id) => self.metadata(id),
            FieldValue::Signed(number) => self.number(number),
            FieldValue::Unsigned(number) => self.number(number),
            FieldValue::Words(text) => self.put(self.scope.slice(text)),
            FieldValue::String(text) => {
                self.out.quoted(self.scope.slice(text));
                self
            }
            FieldValue::Term(vocabulary, number) => {
                vocabulary.spell(number, self.scope.module.dialect.release, &mut self.out);
                self
            }
        }
    }
}
