//! Which parts of a module are printed.

use std::borrow::Cow;

use super::names::printing_order;
use super::{PrintError, PrintOptions};
use crate::model::{
    Function, Global, GlobalId, GlobalKind, Linkage, MetadataId, Module, NamedMetadata, Scope, Span, TypeId, Variable,
};
use crate::uses::{Marks, Uses};

pub struct Selection {
    /// In the order of the text.
    pub globals: Vec<GlobalId>,
    /// Those of them that are only declared, whatever they are in the module.
    declared: Marks,
    /// `None` for all.
    types: Option<Marks>,
    pub named_metadata: Vec<NamedMetadata>,
}

/// Whether named metadata is nothing but debug information.
pub fn is_debug_list(name: &[u8]) -> bool {
    name.starts_with(b"llvm.dbg.") || name == b"llvm.gcov"
}

impl Selection {
    pub fn new(module: &Module, options: &PrintOptions) -> Result<Self, PrintError> {
        let scope = module.scope();
        let (mut globals, mut named_metadata) = (printing_order(module), module.named_metadata.clone());
        if options.is_whole() {
            return Ok(Self { globals, declared: Marks::default(), types: None, named_metadata });
        }
        if options.strip_debug {
            globals.retain(|&id| !scope.is_debug_intrinsic(id));
            named_metadata.retain_mut(|list| {
                let (name, length) = (scope.slice(list.name), list.nodes.len());
                let is_flag = |id| name == b"llvm.module.flags" && scope.is_debug_flag(id);
                list.nodes.retain(|&id| !scope.is_debug_node(id) && !is_flag(id));
                !is_debug_list(name) && (length == 0 || !list.nodes.is_empty())
            });
        }
        let roots = match &options.function {
            Some(name) => vec![find_function(module, name)?],
            None => globals.clone(),
        };
        let mut closure =
            Closure { module, uses: Uses::default(), with_debug: None, defined: Marks::default(), visited: 0 };
        closure.uses.skip_debug = options.strip_debug;
        closure.with_debug = options.function.is_none().then(Uses::default);
        closure.extend(roots)?;
        if options.function.is_some() {
            for list in &mut named_metadata {
                let is_debug = is_debug_list(scope.slice(list.name));
                list.nodes.retain(|&id| closure.needs(id, is_debug));
            }
            named_metadata.retain(|list| !list.nodes.is_empty());
        }
        named_metadata.iter().flat_map(|list| &list.nodes).for_each(|&id| closure.uses.metadata(scope, id));
        closure.extend(Vec::new())?;
        if let Some(all) = &mut closure.with_debug {
            module.named_metadata.iter().flat_map(|list| &list.nodes).for_each(|&id| all.metadata(scope, id));
        }
        globals.retain(|&id| closure.keeps(id));
        let mut declared = Marks::default();
        globals
            .iter()
            .filter(|id| !closure.defined.contains(id.index()))
            .for_each(|id| _ = declared.insert(id.index()));
        Ok(Self { globals, declared, types: Some(closure.uses.types), named_metadata })
    }

    pub fn has_type(&self, ty: TypeId) -> bool {
        self.types.as_ref().is_none_or(|types| types.contains(ty.index()))
    }

    /// A global as it is printed.
    pub fn global<'a>(&self, module: &'a Module, id: GlobalId) -> Cow<'a, Global> {
        let global = module.global(id);
        if !self.declared.contains(id.index()) {
            return Cow::Borrowed(global);
        }
        let convention = global.function().map(|function| function.convention).unwrap_or_default();
        let kind = match module.types.signature(global.value_type) {
            Some(_) => GlobalKind::Function(Function { convention, ..Function::default() }),
            None => GlobalKind::Variable(Variable::default()),
        };
        let attachments = Span::default();
        Cow::Owned(Global {
            kind,
            linkage: Linkage::External,
            comdat: None,
            dll_storage: None,
            attachments,
            ..global.clone()
        })
    }
}

pub fn find_function(module: &Module, name: &str) -> Result<GlobalId, PrintError> {
    let found = module.find(name.as_bytes()).or_else(|| module.find(name.strip_prefix('@')?.as_bytes()));
    found.filter(|&id| module.global(id).function().is_some()).ok_or_else(|| PrintError::NoSuchFunction(name.into()))
}

/// The globals that some roots need: variables with their initializers, and other functions as declarations.
struct Closure<'a> {
    module: &'a Module<'a>,
    uses: Uses,
    /// What the roots use when debug information counts, if that is needed.
    with_debug: Option<Uses>,
    defined: Marks,
    /// How many of the globals that were found have been looked at.
    visited: usize,
}

impl Closure<'_> {
    fn extend(&mut self, mut roots: Vec<GlobalId>) -> Result<(), PrintError> {
        let module = self.module;
        loop {
            if let Some(id) = roots.pop().or_else(|| self.uses.labelled.pop()) {
                if self.defined.insert(id.index()) {
                    let body = module.body(id)?;
                    let scope = Scope::new(module, body.as_deref());
                    self.with_debug.iter_mut().chain([&mut self.uses]).for_each(|uses| uses.global(scope, id));
                }
            } else if let Some(&id) = self.uses.found.get(self.visited) {
                self.visited += 1;
                self.uses.declaration(module.scope(), id);
                let global = module.global(id);
                roots.extend((matches!(global.kind, GlobalKind::Variable(_)) || global.is_declaration()).then_some(id));
            } else {
                return Ok(());
            }
        }
    }

    /// A root goes if only debug information names it, unless other modules can.
    fn keeps(&self, id: GlobalId) -> bool {
        let global = self.module.global(id);
        let is_only_described = self.with_debug.as_ref().is_some_and(|all| all.globals.contains(id.index()))
            && (global.is_declaration() || global.linkage.is_local() && global.comdat.is_none());
        self.uses.globals.contains(id.index()) || self.defined.contains(id.index()) && !is_only_described
    }

    /// Whether an entry of named metadata is a compile unit that is in use, or names no global that is not.
    fn needs(&self, id: MetadataId, is_debug: bool) -> bool {
        if is_debug {
            return self.uses.module.metadata.contains(id.index());
        }
        let mut entry = Uses { skip_debug: true, ..Uses::default() };
        entry.metadata(self.module.scope(), id);
        entry.found.iter().all(|id| self.defined.contains(id.index()))
    }
}
