//! A global's code as text that does not depend on the rest of its module.

use crate::model::{BlockId, GlobalId, Instruction, Module, Scope};
use crate::print::{Labels, NO_LABELS, Spellings, Style, Writer};

/// One of the two modules.
pub struct Version<'a> {
    pub module: &'a Module<'a>,
    /// Paired types and globals have the left one's name on both sides.
    pub spellings: Spellings,
    /// The file, if it is text.
    pub source: Option<&'a [u8]>,
}

/// A module or one of its functions, with all that is needed to write any part of it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub scope: Scope<'a>,
    pub spellings: &'a Spellings,
    pub labels: &'a Labels,
}

impl<'a> View<'a> {
    pub fn writer(self) -> Writer<'a> {
        Writer::new(self.scope, self.spellings, self.labels, Style::Described)
    }

    pub fn text(self, write: impl for<'w> FnOnce(&'w mut Writer<'a>) -> &'w mut Writer<'a>) -> Vec<u8> {
        let mut writer = self.writer();
        write(&mut writer);
        writer.out
    }
}

impl Version<'_> {
    pub fn view(&self) -> View<'_> {
        View { scope: self.module.scope(), spellings: &self.spellings, labels: &NO_LABELS }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    Header,
    Label(BlockId),
    /// By its index in the body.
    Instruction(usize),
}

impl Row {
    pub fn instruction<'a>(self, scope: Scope<'a>) -> Option<&'a Instruction> {
        match self {
            Self::Instruction(index) => Some(&scope.body.instructions[index]),
            _ => None,
        }
    }
}

/// A global without its debug information, a row at a time.
#[derive(Default)]
pub struct Listing {
    pub text: Vec<u8>,
    pub rows: Vec<Row>,
    ends: Vec<usize>,
}

impl Listing {
    pub fn new(view: View, id: GlobalId) -> Self {
        Self::in_order(view, id, view.scope.body.block_ids())
    }

    pub fn in_order(view: View, id: GlobalId, blocks: impl Iterator<Item = BlockId>) -> Self {
        let (scope, mut writer) = (view.scope, view.writer());
        let count = 1 + scope.body.blocks.len() + scope.body.instructions.len();
        let (mut rows, mut ends) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut end_row = |row, writer: &mut Writer| {
            ends.push(writer.put("\n").out.len());
            rows.push(row);
        };
        writer.strip_debug = true;
        writer.out.reserve(count * 64);
        end_row(Row::Header, writer.global(id, scope.global(id)));
        for block in blocks {
            end_row(Row::Label(block), writer.put(&view.labels.block(block)[1..]).put(":"));
            for (instruction, index) in
                scope.body.block(block).iter().zip(scope.body.blocks[block.index()].instructions.clone())
            {
                if !scope.is_debug_instruction(instruction) {
                    end_row(Row::Instruction(index), writer.instruction(instruction));
                }
            }
        }
        writer.put(if scope.body.blocks.is_empty() { "" } else { "}\n" });
        Self { text: writer.out, rows, ends }
    }

    /// The text of a row, without its last line end.
    pub fn row(&self, index: usize) -> &[u8] {
        &self.text[index.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[index] - 1]
    }
}
