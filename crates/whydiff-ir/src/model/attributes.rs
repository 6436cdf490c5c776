//! Attributes. They are kept by spelling, so one that a later LLVM adds is kept.

use foldhash::HashMap;

use super::{AttributeListId, AttributeSetId, TypeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    /// `nounwind`, `align 4` or `memory(read)`.
    Keyword { name: Box<str>, argument: Option<Box<str>> },
    /// `byval(%struct.s)`.
    Typed { name: Box<str>, ty: TypeId },
    /// `"target-cpu"="gfx900"`.
    Pair { key: Box<[u8]>, value: Box<[u8]> },
}

/// The attributes of a function or a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttributeList {
    pub function: Option<AttributeSetId>,
    pub result: Option<AttributeSetId>,
    pub parameters: Vec<Option<AttributeSetId>>,
}

impl AttributeList {
    #[inline]
    pub fn parameter(&self, index: usize) -> Option<AttributeSetId> {
        self.parameters.get(index).copied().flatten()
    }

    pub fn sets(&self) -> impl Iterator<Item = AttributeSetId> {
        [self.function, self.result].into_iter().chain(self.parameters.iter().copied()).flatten()
    }
}

#[derive(Clone, Debug)]
pub struct Attributes {
    pub sets: Vec<Box<[Attribute]>>,
    index: HashMap<Box<[Attribute]>, AttributeSetId>,
    pub lists: Vec<AttributeList>,
}

impl Default for Attributes {
    fn default() -> Self {
        Self { sets: Vec::new(), index: HashMap::default(), lists: vec![AttributeList::default()] }
    }
}

impl Attributes {
    /// `None` for the empty set.
    pub fn intern(&mut self, set: &[Attribute]) -> Option<AttributeSetId> {
        if set.is_empty() {
            return None;
        }
        Some(self.index.get(set).copied().unwrap_or_else(|| {
            let id = AttributeSetId::new(self.sets.len());
            self.sets.push(set.into());
            self.index.insert(set.into(), id);
            id
        }))
    }

    pub fn set(&self, id: Option<AttributeSetId>) -> &[Attribute] {
        id.map_or(&[], |id| &self.sets[id.index()])
    }

    #[inline]
    pub fn list(&self, id: AttributeListId) -> &AttributeList {
        &self.lists[id.index()]
    }
}
