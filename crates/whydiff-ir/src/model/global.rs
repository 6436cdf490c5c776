//! Functions, variables, aliases and comdats.

use std::ops::Range;

use super::{
    Alignment, Attachment, AttributeListId, Body, CodeModel, ComdatId, Convention, DllStorage, Linkage, Sanitizer,
    Selection, Span, Text, ThreadLocal, TypeId, Types, UnnamedAddress, Value, Visibility,
};
use crate::bitcode::BlockHeader;

#[derive(Clone, Debug)]
pub struct Global {
    /// Empty for a numbered global.
    pub name: Text,
    /// The type of its address.
    pub ty: TypeId,
    pub value_type: TypeId,
    pub linkage: Linkage,
    pub dso_local: bool,
    pub visibility: Option<Visibility>,
    pub dll_storage: Option<DllStorage>,
    pub thread_local: Option<ThreadLocal>,
    pub unnamed_address: Option<UnnamedAddress>,
    pub section: Text,
    pub partition: Text,
    pub comdat: Option<ComdatId>,
    pub alignment: Option<Alignment>,
    pub attributes: AttributeListId,
    /// A definition in bitcode has its attachments in its body.
    pub attachments: Span<Attachment>,
    pub kind: GlobalKind,
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Variable(Variable),
    Function(Function),
    Alias(Value),
    IFunc(Value),
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub initializer: Option<Value>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub code_model: Option<CodeModel>,
    pub sanitizers: Vec<Sanitizer>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub convention: Convention,
    pub collector: Text,
    /// The operands named by [`Function::EXTRAS`].
    pub extras: [Option<Value>; 3],
    pub code: Option<Code>,
}

impl Function {
    pub const EXTRAS: [&str; 3] = ["prefix", "prologue", "personality"];
}

#[derive(Clone, Debug)]
pub enum Code {
    /// A body, and where it stands in its text.
    Parsed(Box<Body>, Range<usize>),
    /// Bitcode, which is decoded each time that it is needed.
    Encoded(BlockHeader),
}

#[derive(Clone, Debug)]
pub struct Comdat {
    pub name: Text,
    pub selection: Selection,
}

impl Global {
    pub fn new(kind: GlobalKind) -> Self {
        Self {
            name: Text::default(),
            ty: Types::VOID,
            value_type: Types::VOID,
            linkage: Linkage::External,
            dso_local: false,
            visibility: None,
            dll_storage: None,
            thread_local: None,
            unnamed_address: None,
            section: Text::default(),
            partition: Text::default(),
            comdat: None,
            alignment: None,
            attributes: AttributeListId::default(),
            attachments: Span::default(),
            kind,
        }
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<&Code> {
        self.function()?.code.as_ref()
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => function.code.is_none(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// The constants that the global names outside of a body.
    pub fn operands(&self) -> impl Iterator<Item = Value> + use<> {
        let operands = match &self.kind {
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Function(function) => function.extras,
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
        };
        operands.into_iter().flatten()
    }
}
