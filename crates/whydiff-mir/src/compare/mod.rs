//! Comparing two files, or two logs of `llc -print-after-all`, blind to how registers, blocks and slots are numbered.

mod align;
mod file;
mod listing;
mod log;

use std::fmt::{self, Display};

pub use file::compare_files;
pub use log::compare_logs;

/// One difference. Texts that differ in any byte give at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// A function's code or fields differ.
    Code(CodeChange<'a>),
    /// A function is only in the new text.
    Added(&'a str),
    /// A function is only in the old text.
    Removed(&'a str),
    /// The functions that both have come in another order.
    Order,
    /// The embedded IR modules differ. Each is given without its indentation, and is empty if there is none.
    Module([String; 2]),
    /// Texts that differ, but mean the same.
    Cosmetic {
        /// How they differ.
        kind: Cosmetic,
        /// The function that they belong to.
        function: Option<&'a str>,
        /// The old text and the new.
        texts: [String; 2],
    },
}

/// A way to differ that does not change the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cosmetic {
    /// Registers, blocks, stack objects, constants or jump tables have other numbers.
    Numbering,
    /// Comments, RUN and CHECK lines included. In a log, also the lines outside any dump.
    Comments,
    /// Spaces, line ends, fields with default values and redundant table entries. In a log, also passes that one
    /// side lacks and that changed nothing.
    Layout,
}

/// How one function differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeChange<'a> {
    /// Its name.
    pub function: &'a str,
    /// In logs, the first pass after which it differs.
    pub pass: Option<FirstPass<'a>>,
    /// The old totals and the new.
    pub totals: [Totals; 2],
    /// The lines that differ.
    pub hunks: Vec<Hunk>,
}

/// The pass at which two logs part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FirstPass<'a> {
    /// As the log says it, as in `After Greedy Register Allocator (greedy)`.
    pub title: &'a str,
    /// The side that ran it, if only one did.
    pub only_in: Option<Side>,
    /// Whether the last dumps of the function agree again.
    pub converges: bool,
}

/// One of the two texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first.
    Old,
    /// The second.
    New,
}

/// A run of lines that differ, with some around them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The block that the first difference is in, as in `bb.3`; `None` for the function's fields.
    pub block: Option<String>,
    /// How many lines of the old listing and of the new come before it.
    pub starts: [usize; 2],
    /// Each line, with its side unless both have it. Shared lines have the new numbers.
    pub lines: Vec<(Option<Side>, String)>,
}

/// The measures by which register allocation and frame lowering are judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Instructions, those for debuggers aside.
    pub instructions: u64,
    /// Stores to spill slots. Saves of callee-saved registers do not count.
    pub spills: u64,
    /// Loads from spill slots.
    pub reloads: u64,
    /// COPY instructions.
    pub copies: u64,
    /// The frame's size; before it is laid out, the sum of its objects.
    pub frame_bytes: u64,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |sum, next| Self {
            instructions: sum.instructions + next.instructions,
            spills: sum.spills + next.spills,
            reloads: sum.reloads + next.reloads,
            copies: sum.copies + next.copies,
            frame_bytes: sum.frame_bytes.saturating_add(next.frame_bytes),
        })
    }
}

impl Totals {
    /// The measures that differ in `new`, as in `spills 2 -> 5, frame bytes 16 -> 48`. Empty if none does.
    pub fn changes(self, new: Self) -> impl Display {
        let measures = [
            ("instructions", self.instructions, new.instructions),
            ("spills", self.spills, new.spills),
            ("reloads", self.reloads, new.reloads),
            ("copies", self.copies, new.copies),
            ("frame bytes", self.frame_bytes, new.frame_bytes),
        ];
        fmt::from_fn(move |out| {
            let mut changed = measures.iter().filter(|(_, old, new)| old != new).enumerate();
            changed.try_for_each(|(index, (name, old, new))| {
                write!(out, "{}{name} {old} -> {new}", if index == 0 { "" } else { ", " })
            })
        })
    }
}
