//! What a part of a module refers to.

use foldhash::HashSet;

use crate::model::{
    Attachment, Attribute, AttributeListId, ConstantId, ConstantKind, Detail, FieldValue, GlobalId, Metadata,
    MetadataId, Scope, StructId, Text, Type, TypeId, Value,
};

/// A set of indices that grows as needed.
#[derive(Clone, Default)]
pub struct Marks(Vec<u64>);

impl Marks {
    /// Returns whether the index is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        if self.0.len() <= index / 64 {
            self.0.resize(index / 64 + 1, 0);
        }
        let (word, bit) = (&mut self.0[index / 64], 1 << (index % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        words.flat_map(|(at, word)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| at * 64 + bit))
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

/// What is used of one pool.
#[derive(Clone, Default)]
pub struct PoolUses {
    pub constants: Marks,
    pub metadata: Marks,
    /// Where the strings in nodes' fields start.
    pub strings: Marks,
}

/// Everything that the visited parts use. It does not look into the globals that they name.
#[derive(Clone, Default)]
pub struct Uses {
    pub skip_debug: bool,
    pub globals: Marks,
    /// The globals in the order in which they were found.
    pub found: Vec<GlobalId>,
    /// The functions whose blocks have their addresses taken.
    pub labelled: Vec<GlobalId>,
    pub types: Marks,
    /// The structures in the order in which they were found.
    pub structs: Vec<StructId>,
    pub attribute_lists: Marks,
    pub module: PoolUses,
    /// Of the last body visited.
    pub body: PoolUses,
    /// Attachment kinds, bundle tags and synchronization scopes, when this is not `None`.
    pub names: Option<HashSet<Box<[u8]>>>,
}

impl Uses {
    pub fn merge(&mut self, other: &Self) {
        self.globals.merge(&other.globals);
        self.types.merge(&other.types);
        self.attribute_lists.merge(&other.attribute_lists);
        self.module.constants.merge(&other.module.constants);
        self.module.metadata.merge(&other.module.metadata);
        self.module.strings.merge(&other.module.strings);
        if let Some(names) = &other.names {
            self.names.get_or_insert_default().extend(names.iter().cloned());
        }
    }

    fn pool(&mut self, in_body: bool) -> &mut PoolUses {
        if in_body { &mut self.body } else { &mut self.module }
    }

    fn name(&mut self, scope: Scope, name: Text) {
        if let Some(names) = self.names.as_mut().filter(|names| !names.contains(scope.slice(name))) {
            names.insert(scope.slice(name).into());
        }
    }

    #[inline]
    pub fn ty(&mut self, scope: Scope, ty: TypeId) {
        if self.types.insert(ty.index()) {
            self.parts_of(scope, ty);
        }
    }

    fn parts_of(&mut self, scope: Scope, ty: TypeId) {
        let mut waiting = vec![ty];
        while let Some(ty) = waiting.pop() {
            let body = match scope.types().get(ty) {
                Type::Named(id) => {
                    self.structs.push(*id);
                    scope.types().structs[id.index()].body
                }
                _ => None,
            };
            waiting.extend(scope.types().get(ty).parts().chain(body).filter(|part| self.types.insert(part.index())));
        }
    }

    fn attributes(&mut self, scope: Scope, list: AttributeListId) {
        let attributes = &scope.module.attributes;
        if self.attribute_lists.insert(list.index()) {
            for attribute in attributes.list(list).sets().flat_map(|set| attributes.set(Some(set))) {
                if let Attribute::Typed { ty, .. } = attribute {
                    self.ty(scope, *ty);
                }
            }
        }
    }

    #[inline]
    pub fn value(&mut self, scope: Scope, value: Value) {
        match value {
            Value::Global(id) if self.globals.insert(id.index()) => self.found.push(id),
            Value::Constant(id) if self.pool(id.is_in_body()).constants.insert(id.index()) => self.constant(scope, id),
            Value::Metadata(id) => self.metadata(scope, id),
            _ => {}
        }
    }

    fn constant(&mut self, scope: Scope, id: ConstantId) {
        let constant = scope.get(id);
        self.ty(scope, constant.ty);
        match &constant.kind {
            ConstantKind::Expression(expression) => self.ty(scope, expression.ty),
            &ConstantKind::BlockAddress(function, _) => {
                self.value(scope, Value::Global(function));
                self.labelled.push(function);
            }
            _ => {}
        }
        constant.operands(scope.pools()).iter().for_each(|&operand| self.value(scope, operand));
    }

    pub fn metadata(&mut self, scope: Scope, root: MetadataId) {
        let (mut next, mut waiting) = (Some(root), Vec::new());
        while let Some(id) = next.take().or_else(|| waiting.pop()) {
            if self.skip_debug && scope.is_debug_node(id) || !self.pool(id.is_in_body()).metadata.insert(id.index()) {
                continue;
            }
            if let Metadata::Value(value) = scope.get(id) {
                self.value(scope, *value);
            }
            for field in scope.fields(id) {
                match field.value {
                    FieldValue::Reference(id) if !self.pool(id.is_in_body()).metadata.contains(id.index()) => {
                        waiting.push(id);
                    }
                    FieldValue::String(text) => _ = self.pool(text.is_in_body()).strings.insert(text.range().start),
                    _ => {}
                }
            }
        }
    }

    fn attachments<'a>(&mut self, scope: Scope, attachments: impl IntoIterator<Item = &'a Attachment>) {
        for attachment in attachments {
            if !(self.skip_debug && scope.is_debug_attachment(attachment)) {
                self.name(scope, attachment.kind);
                self.metadata(scope, attachment.node);
            }
        }
    }

    /// What a declaration of the global would use.
    pub fn declaration(&mut self, scope: Scope, id: GlobalId) {
        self.ty(scope, scope.global(id).value_type);
        self.attributes(scope, scope.global(id).attributes);
    }

    /// All that a global uses; the scope holds its body.
    pub fn global(&mut self, scope: Scope, id: GlobalId) {
        self.body = PoolUses::default();
        self.declaration(scope, id);
        scope.global(id).operands().for_each(|operand| self.value(scope, operand));
        self.attachments(scope, scope.attachments(id));
        for instruction in &scope.body.instructions {
            if self.skip_debug && scope.is_debug_instruction(instruction) {
                continue;
            }
            self.ty(scope, instruction.ty);
            scope.slice(instruction.operands).iter().for_each(|&operand| self.value(scope, operand));
            match instruction.detail {
                Detail::Call(call) => {
                    self.attributes(scope, call.attributes);
                    for bundle in scope.slice(call.bundles) {
                        self.name(scope, bundle.tag);
                        scope.slice(bundle.operands).iter().for_each(|&operand| self.value(scope, operand));
                    }
                }
                Detail::Access(access) if !access.scope.is_empty() => self.name(scope, access.scope),
                _ => {}
            }
            instruction.location.into_iter().for_each(|location| self.metadata(scope, location));
            self.attachments(scope, scope.slice(instruction.attachments));
        }
    }
}
