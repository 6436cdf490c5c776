//! What other crates may ask of a module.

use bstr::{BStr, ByteSlice};

use crate::model::{Attribute, Global, GlobalKind, Module};

/// A function, variable, alias or ifunc of a module.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    module: &'a Module<'a>,
    global: &'a Global,
}

/// What a [`Symbol`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A function.
    Function,
    /// A variable or a constant.
    Variable,
    /// An alias or an ifunc.
    Alias,
}

impl Module<'_> {
    /// The target triple; empty if the module has none.
    pub fn triple(&self) -> &BStr {
        self.pool.slice(self.triple).as_bstr()
    }

    /// The data layout; empty if the module has none.
    pub fn data_layout(&self) -> &BStr {
        self.pool.slice(self.data_layout).as_bstr()
    }

    /// The globals, in the order of their definitions.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.order.iter().map(|&id| Symbol { module: self, global: self.global(id) })
    }

    /// The global of this name, which has no `@` or quotes.
    pub fn symbol(&self, name: impl AsRef<[u8]>) -> Option<Symbol<'_>> {
        self.find(name.as_ref()).map(|id| Symbol { module: self, global: self.global(id) })
    }
}

impl<'a> Symbol<'a> {
    /// Its name, without `@` or quotes; empty if it is numbered.
    pub fn name(self) -> &'a BStr {
        self.module.pool.slice(self.global.name).as_bstr()
    }

    /// What it is.
    pub fn kind(self) -> SymbolKind {
        match self.global.kind {
            GlobalKind::Function(_) => SymbolKind::Function,
            GlobalKind::Variable(_) => SymbolKind::Variable,
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => SymbolKind::Alias,
        }
    }

    /// Whether it has no body or initializer here.
    pub fn is_declaration(self) -> bool {
        self.global.is_declaration()
    }

    /// The value of a function attribute such as `target-cpu` or `alignstack`; empty for one such as `nounwind`.
    pub fn attribute(self, wanted: &str) -> Option<&'a BStr> {
        let attributes = &self.module.attributes;
        attributes.set(attributes.list(self.global.attributes).function).iter().find_map(|attribute| match attribute {
            Attribute::Pair { key, value } if **key == *wanted.as_bytes() => Some(value.as_bstr()),
            Attribute::Keyword { name, argument } if **name == *wanted => {
                Some(argument.as_deref().unwrap_or("").into())
            }
            _ => None,
        })
    }
}
