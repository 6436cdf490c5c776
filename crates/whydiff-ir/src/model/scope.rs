//! A module with one of its bodies: enough to follow any index.

use std::sync::LazyLock;

use super::{
    Attachment, Body, Field, FieldValue, Global, GlobalId, Id, Instruction, Metadata, MetadataId, Module, Node, Opcode,
    Pooled, Pools, Span, TypeId, Types, Value,
};

static NO_BODY: LazyLock<Body> = LazyLock::new(Body::default);

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub module: &'a Module<'a>,
    pub body: &'a Body,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module<'a>, body: Option<&'a Body>) -> Self {
        Self { module, body: body.unwrap_or(&NO_BODY) }
    }

    #[inline]
    pub fn pools(self) -> Pools<'a> {
        Pools { module: &self.module.pool, body: &self.body.pool }
    }

    #[inline]
    pub fn get<T: Pooled>(self, id: Id<T>) -> &'a T {
        self.pools().get(id)
    }

    #[inline]
    pub fn slice<T: Pooled>(self, span: Span<T>) -> &'a [T] {
        self.pools().slice(span)
    }

    #[inline]
    pub fn types(self) -> &'a Types {
        &self.module.types
    }

    #[inline]
    pub fn global(self, id: GlobalId) -> &'a Global {
        &self.module.globals[id.index()]
    }

    #[inline]
    pub fn type_of(self, value: Value) -> TypeId {
        match value {
            Value::Global(id) => self.global(id).ty,
            Value::Constant(id) => self.get(id).ty,
            Value::Local(id) => self.body.locals[id.index()].ty,
            Value::Block(_) => Types::LABEL,
            Value::Metadata(_) => Types::METADATA,
        }
    }

    #[inline]
    pub fn node(self, id: MetadataId) -> Option<&'a Node> {
        match self.get(id) {
            Metadata::Node(node) => Some(node),
            _ => None,
        }
    }

    /// The fields of a node; nothing for a string or a value.
    pub fn fields(self, id: MetadataId) -> &'a [Field] {
        self.node(id).map_or(&[], |node| self.slice(node.fields))
    }

    pub fn field(self, id: MetadataId, name: &str) -> Option<FieldValue> {
        self.fields(id).iter().find(|field| self.slice(field.name) == name.as_bytes()).map(|field| field.value)
    }

    /// The attachments of a global, whose body this scope must hold.
    pub fn attachments(self, global: GlobalId) -> impl Iterator<Item = &'a Attachment> {
        self.slice(self.global(global).attachments).iter().chain(self.slice(self.body.attachments))
    }

    /// An instruction's operands, with those of its bundles.
    pub fn all_operands(self, instruction: &Instruction) -> impl Iterator<Item = Value> + use<'a> {
        let bundles = match instruction.detail {
            super::Detail::Call(call) => self.slice(call.bundles),
            _ => &[],
        };
        self.slice(instruction.operands).iter().chain(bundles.iter().flat_map(move |b| self.slice(b.operands))).copied()
    }

    /// Whether metadata is one of the specialised nodes, which all describe the source.
    pub fn is_debug_node(self, id: MetadataId) -> bool {
        self.node(id).is_some_and(|node| !node.is_tuple())
    }

    pub fn is_debug_intrinsic(self, id: GlobalId) -> bool {
        let global = self.global(id);
        self.slice(global.name).starts_with(b"llvm.dbg.") && global.function().is_some_and(|f| f.code.is_none())
    }

    /// Whether an instruction only describes the source: a debug record, or a call of a debug intrinsic.
    #[inline]
    pub fn is_debug_instruction(self, instruction: &Instruction) -> bool {
        instruction.opcode.is_debug_record()
            || instruction.opcode == Opcode::Call
                && instruction.result.is_none()
                && matches!(self.slice(instruction.operands)[0], Value::Global(id) if self.is_debug_intrinsic(id))
    }

    /// Whether an attachment only describes the source. A loop's node does when it holds nothing but locations.
    pub fn is_debug_attachment(self, attachment: &Attachment) -> bool {
        let is_location = |field: &Field| field.reference().is_some_and(|id| self.is_debug_node(id));
        match self.slice(attachment.kind) {
            b"dbg" | b"DIAssignID" | b"heapallocsite" => true,
            b"llvm.loop" => {
                let rest = self.fields(attachment.node).get(1..).unwrap_or_default();
                !rest.is_empty() && rest.iter().all(is_location)
            }
            _ => false,
        }
    }

    /// Whether a node is a module flag that only debug information needs.
    pub fn is_debug_flag(self, id: MetadataId) -> bool {
        let [_, key, _] = self.fields(id) else { return false };
        let Some(Metadata::String(key)) = key.reference().map(|id| self.get(id)) else { return false };
        matches!(
            self.slice(*key),
            b"Debug Info Version" | b"Dwarf Version" | b"DWARF64" | b"CodeView" | b"debug-info-assignment-tracking"
        )
    }
}
