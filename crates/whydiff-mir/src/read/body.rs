//! Reading a function's body, line by line.

use super::cursor::{Cursor, Result};
use super::names::Reader;
use crate::error::{Flaw, offset_in};
use crate::ids::BlockId;
use crate::model::{Block, LiveIn, Successor};

/// Where the last line left off.
#[derive(Default)]
struct Progress<'a> {
    block: Option<BlockId>,
    /// The `{` of the bundle that is open.
    bundle: Option<&'a str>,
    /// The comment lines since the last line of code.
    comments: &'a str,
}

impl<'a> Reader<'a> {
    /// Finds the blocks first, since branches name later ones.
    pub fn declare_blocks(&mut self, body: &'a str) {
        for at in memchr::memmem::find_iter(body.as_bytes(), "bb.") {
            let before = body[..at].trim_end_matches([' ', '\t']);
            if before.is_empty() || before.ends_with('\n') {
                let result = self.declare_block(super::lines(&body[at..]).next().unwrap_or_default());
                self.note(result);
            }
        }
    }

    fn declare_block(&mut self, line: &'a str) -> Result<'a, ()> {
        let id = BlockId::from(self.function.blocks.len());
        self.function.blocks.push(Block { source: line, ..Block::default() });
        let mut cursor = Cursor::new(line);
        cursor.take("bb.");
        let number = cursor.number()?;
        if self.blocks.insert(number, id).is_some() {
            return Err(Flaw::syntax(line, format!("bb.{number} is defined twice")));
        }
        let start = cursor;
        cursor.skip_operand()?;
        let block = &mut self.function.blocks[id];
        (block.number, block.label) = (number, cursor.since(start));
        cursor.expect(":")?;
        if !cursor.at_end() {
            return cursor.error("expected the end of the line");
        }
        block.comments.extend(Some(cursor.rest()).filter(|remark| !remark.is_empty()));
        Ok(())
    }

    pub fn body(&mut self, body: &'a str) {
        let mut progress = Progress::default();
        for line in super::lines(body) {
            let line = line.trim_ascii();
            if line.starts_with(';') {
                let start = offset_in(body, if progress.comments.is_empty() { line } else { progress.comments });
                let end = offset_in(body, line).map(|at| at + line.len());
                progress.comments = start.zip(end).map_or("", |(start, end)| &body[start..end]);
            } else if !line.is_empty() {
                let result = self.line(line, &mut progress);
                self.note(result);
            }
        }
        self.close_block(&mut progress);
        self.function.last_comments = progress.comments;
        for id in self.function.block_ids() {
            if !self.function.blocks[id].lists_successors {
                self.function.blocks[id].successors = self.function.implied_successors(id);
            }
        }
    }

    fn close_block(&mut self, progress: &mut Progress<'a>) {
        self.flaws.extend(progress.bundle.take().map(|brace| Flaw::syntax(brace, "this bundle is never closed")));
    }

    fn line(&mut self, line: &'a str, progress: &mut Progress<'a>) -> Result<'a, ()> {
        let mut cursor = Cursor::new(line);
        if line.starts_with("bb.") {
            self.close_block(progress);
            let id = progress.block.map_or(BlockId(0), |block| BlockId(block.0 + 1));
            progress.block = Some(id);
            if let Some(block) = self.function.blocks.get_mut(usize::from(id)) {
                block.comments.insert(0, std::mem::take(&mut progress.comments));
            }
            return Ok(());
        }
        let Some(id) = progress.block.filter(|&id| usize::from(id) < self.function.blocks.len()) else {
            return cursor.error("expected a block, as in `bb.0:`");
        };
        if cursor.take("successors:") {
            self.function.blocks[id].lists_successors = true;
            return self.list(id, cursor, progress, Self::successor);
        }
        if cursor.take("liveins:") {
            return self.list(id, cursor, progress, Self::live_in);
        }
        while !cursor.at_end() {
            let brace = cursor.rest();
            if cursor.take_spaced("}") {
                progress.bundle.take().ok_or_else(|| Flaw::syntax(brace, "no bundle is open here"))?;
                continue;
            }
            let mut instruction = self.instruction(&mut cursor).inspect_err(|_| {
                // Its `}` is no second fault.
                progress.bundle = progress.bundle.or(line.ends_with('{').then_some(line));
            })?;
            instruction.bundled = progress.bundle.is_some();
            instruction.comments = std::mem::take(&mut progress.comments);
            let brace = cursor.rest();
            if cursor.take_spaced("{") {
                if progress.bundle.replace(brace).is_some() {
                    return Err(Flaw::syntax(brace, "bundles cannot nest"));
                }
            } else if !cursor.at_end() && cursor.peek() != b'}' {
                return cursor.error("expected `,` or the end of the line");
            }
            instruction.remark = if cursor.at_end() { cursor.rest() } else { "" };
            self.function.blocks[id].instructions.push(instruction);
        }
        Ok(())
    }

    fn list(
        &mut self,
        id: BlockId,
        mut cursor: Cursor<'a>,
        progress: &mut Progress<'a>,
        item: fn(&mut Self, BlockId, &mut Cursor<'a>) -> Result<'a, ()>,
    ) -> Result<'a, ()> {
        if !self.function.blocks[id].instructions.is_empty() {
            return cursor.error("this list must come before the block's instructions");
        }
        cursor.skip_space();
        while !cursor.at_end() {
            item(self, id, &mut cursor)?;
            if !cursor.take_spaced(",") && !cursor.at_end() {
                return cursor.error("expected `,` or the end of the line");
            }
        }
        let comments = [std::mem::take(&mut progress.comments), cursor.rest()];
        self.function.blocks[id].comments.extend(comments.into_iter().filter(|comment| !comment.is_empty()));
        Ok(())
    }

    fn successor(&mut self, id: BlockId, cursor: &mut Cursor<'a>) -> Result<'a, ()> {
        let mut successor = Successor { block: self.block(cursor)?, probability: None };
        if cursor.take_spaced("(") {
            successor.probability = Some(cursor.number()?);
            cursor.expect(")")?;
        }
        self.function.blocks[id].successors.push(successor);
        Ok(())
    }

    fn live_in(&mut self, id: BlockId, cursor: &mut Cursor<'a>) -> Result<'a, ()> {
        let register = self.physical(cursor)?;
        let lanes = if cursor.take_spaced(":") { Some(cursor.number()?) } else { None };
        self.function.blocks[id].live_ins.push(LiveIn { register, lanes });
        Ok(())
    }
}
