//! Function bodies: their values, blocks and use lists.

use super::error::{Failure, Result};
use super::lexer::{Kind, Name, Token};
use super::parser::{Forward, Parser};
use crate::model::{Block, BlockId, Body, GlobalId, Local, LocalId, Metadata, Text, TypeId, Types, UseList, Value};

/// The function that is being read.
#[derive(Default)]
pub struct FunctionState<'a> {
    /// `None` between functions.
    body: Option<Body>,
    values: Forward<Name<'a>, LocalId>,
    /// Blocks are numbered as they are mentioned, and put in order at the end.
    blocks: Forward<Name<'a>, BlockId>,
    mentioned_blocks: usize,
    next_number: u32,
}

impl<'a> FunctionState<'a> {
    /// The name of a definition. One without a name takes the next number.
    fn name(&mut self, written: Option<Token<'a>>) -> Name<'a> {
        let name = written.map_or(Name::Number(self.next_number), |token| token.name());
        if let Name::Number(number) = name {
            self.next_number = number + 1;
        }
        name
    }

    fn new_block(count: &mut usize) -> BlockId {
        *count += 1;
        BlockId::new(*count - 1)
    }
}

const OTHER_TYPE: &str = "this value is used with another type than it has";

impl<'a> Parser<'a> {
    pub fn local(&mut self, name: Token<'a>, ty: TypeId) -> Result<Value> {
        let state = &mut self.function;
        let body =
            state.body.as_mut().ok_or_else(|| Failure::new(name.start, "a local value is outside of a function"))?;
        if ty == Types::LABEL {
            let create = || FunctionState::new_block(&mut state.mentioned_blocks);
            return Ok(Value::Block(state.blocks.mention(name.name(), name.start, create)));
        }
        let id = state.values.mention(name.name(), name.start, || {
            body.locals.push(Local { ty, name: Text::default() });
            LocalId::new(body.locals.len() - 1)
        });
        if body.locals[id.index()].ty == ty { Ok(Value::Local(id)) } else { Err(Failure::new(name.start, OTHER_TYPE)) }
    }

    fn define_local(&mut self, written: Option<Token<'a>>, ty: TypeId, offset: usize) -> Result<LocalId> {
        let (name, state) = (self.function.name(written), &mut self.function);
        let (text, body) = (self.module.pool.add_slice(name.text()), state.body.get_or_insert_default());
        let id = state.values.define(name, offset, || {
            body.locals.push(Local { ty, name: text });
            LocalId::new(body.locals.len() - 1)
        })?;
        let local = &mut body.locals[id.index()];
        local.name = text;
        if local.ty == ty { Ok(id) } else { Err(Failure::new(offset, OTHER_TYPE)) }
    }

    /// From `{` to `}`.
    pub fn body(&mut self, id: GlobalId, parameters: &[(TypeId, Option<Token<'a>>)]) -> Result<Body> {
        self.function = FunctionState { body: Some(Body::default()), ..FunctionState::default() };
        for &(ty, name) in parameters {
            self.module.dialect.bare_arguments |= name.is_none();
            self.define_local(name, ty, name.unwrap_or(self.token).start)?;
        }
        self.expect(b'{')?;
        let (first_value, first_metadata) = (self.module.pool.values.len(), self.module.pool.metadata.len());
        let (mut body, mut order) = (Body { argument_count: parameters.len(), ..Body::default() }, Vec::new());
        while order.is_empty() || !(self.is_at(b'}') || self.token.word() == "uselistorder") {
            order.push(self.block(&mut body)?);
        }
        while self.token.word() == "uselistorder" {
            body.use_lists.push(self.use_list()?);
        }
        self.expect(b'}')?;
        let state = std::mem::take(&mut self.function);
        state.values.check("value")?;
        state.blocks.check("block")?;

        let mut positions = vec![BlockId::default(); order.len()];
        order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = BlockId::new(position));
        let pool = &mut self.module.pool;
        let wrapped = pool.metadata[first_metadata..].iter_mut().filter_map(|metadata| match metadata {
            Metadata::Value(value) => Some(value),
            _ => None,
        });
        let listed = body.use_lists.iter_mut().map(|list| &mut list.value);
        for value in pool.values[first_value..].iter_mut().chain(wrapped).chain(listed) {
            if let Value::Block(block) = value {
                *block = positions[block.index()];
            }
        }
        if let Some(blocks) = &mut self.blocks {
            blocks.extend(
                state.blocks.entries.into_iter().map(|(name, (block, _))| ((id, name), positions[block.index()])),
            );
        }
        body.instructions.shrink_to_fit();
        Ok(Body { locals: state.body.unwrap_or_default().locals, ..body })
    }

    fn block(&mut self, body: &mut Body) -> Result<BlockId> {
        let (offset, label) = (self.token.start, self.eat_kind(Kind::Label));
        let (name, state) = (self.function.name(label), &mut self.function);
        let text = self.module.pool.add_slice(name.text());
        let id = state.blocks.define(name, offset, || FunctionState::new_block(&mut state.mentioned_blocks))?;
        let start = body.instructions.len();
        loop {
            let (offset, result) = (self.token.start, self.eat_kind(Kind::Local));
            if result.is_some() {
                self.expect(b'=')?;
            }
            let (mut instruction, ty) = self.instruction()?;
            if ty != Types::VOID {
                instruction.result = Some(self.define_local(result, ty, offset)?);
            } else if result.is_some() {
                return Err(Failure::new(offset, "this instruction has no result to name"));
            }
            let is_last = instruction.opcode.is_terminator();
            body.lines.push(self.line_of(offset));
            body.instructions.push(instruction);
            if is_last {
                body.blocks.push(Block { name: text, instructions: start..body.instructions.len() });
                return Ok(id);
            }
        }
    }

    /// `uselistorder i32 %x, { 1, 0 }`
    pub fn use_list(&mut self) -> Result<UseList> {
        self.advance();
        let value = self.typed()?.value;
        self.expect(b',')?;
        self.expect(b'{')?;
        let order = self.list(b'}', Self::number)?;
        Ok(UseList { value, order: self.module.pool.add_slice(&order) })
    }
}
