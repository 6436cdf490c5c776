//! Stack objects.

use std::fmt::{self, Display};

use crate::ids::PhysReg;
use crate::yaml::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Default,
    Spill,
    VariableSized,
}

#[derive(Clone, Debug)]
pub struct StackObject<'a> {
    /// The N of `%stack.N` or `%fixed-stack.N`.
    pub number: u32,
    /// Whether the calling convention, not the frame layout, decides its offset.
    pub fixed: bool,
    /// The alloca's name, as YAML.
    pub name: &'a str,
    pub kind: SlotKind,
    /// From the stack pointer on entry.
    pub offset: i64,
    pub size: u64,
    pub alignment: Option<u64>,
    pub callee_saved: Option<PhysReg>,
    /// The other fields that do not have their default value.
    pub other: Vec<Entry<'a>>,
    pub source: &'a str,
}

impl StackObject<'_> {
    pub fn field(&self, key: &str) -> Option<&str> {
        self.other.iter().find(|entry| entry.key == key).map(|entry| entry.value.text())
    }

    /// Whether its size and offset count eighths of a RISC-V vector register.
    pub fn is_scalable(&self) -> bool {
        self.field("stack-id") == Some("scalable-vector")
    }

    pub fn is_immutable(&self) -> bool {
        self.field("isImmutable") == Some("true")
    }

    /// Whether it matters even if no instruction names it.
    pub fn has_side_role(&self) -> bool {
        self.callee_saved.is_some()
            || self.kind == SlotKind::VariableSized
            || self.field("debug-info-variable").is_some()
    }
}

/// As an operand.
impl Display for StackObject<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}stack.{}", if self.fixed { "fixed-" } else { "" }, self.number)?;
        if !self.name.is_empty() && self.name.bytes().all(crate::read::is_name_byte) {
            write!(out, ".{}", self.name)?;
        }
        Ok(())
    }
}
