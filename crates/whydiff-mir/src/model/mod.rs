//! Machine IR in memory. It borrows from the text that it was read from.

mod defaults;
mod frame;
mod function;
mod instruction;
mod module;
mod reserved;
mod stage;
mod types;

pub use defaults::is_default;
pub use frame::{SlotKind, StackObject};
pub use function::{Block, Foreign, Function, JumpTable, LiveIn, NameKind, RegisterKind, Successor, VirtualRegister};
pub use instruction::{Instruction, Memory, Operand, Reg, RegFlags, RegOperand, Symbolic};
pub use module::{Attributes, Module, Outline};
pub use types::LowLevelType;

/// A Machine IR file: an optional IR module, then machine functions. `Display` prints it.
#[derive(Clone)]
pub struct File<'a> {
    /// The comments before the first document.
    pub(crate) preamble: std::borrow::Cow<'a, str>,
    pub(crate) module: Option<Module<'a>>,
    pub(crate) functions: Vec<Function<'a>>,
    /// The comments after the last document.
    pub(crate) trailing: &'a str,
}

impl File<'_> {
    /// Drops the comments outside functions. RUN lines stay: they say how to use the file, and may name its target.
    pub(crate) fn drop_comments(&mut self) {
        self.preamble = self.preamble.split_inclusive('\n').filter(|line| line.contains("RUN:")).collect();
        self.trailing = "";
    }
}
