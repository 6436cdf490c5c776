//! The text reader, for every dialect from LLVM 5 on.
//!
//! It checks syntax, that every name is defined, and that every value has the type that it is written with. It is not
//! a verifier.

mod attributes;
mod error;
mod function;
mod globals;
mod instructions;
mod lexer;
mod metadata;
mod parser;
mod types;
mod values;

pub use error::SyntaxError;
use error::{Failure, Result};
use lexer::Kind;
use parser::Parser;

use crate::LARGEST_INPUT;
use crate::model::{ConstantKind, Module, Note, Topic};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Reads a module from its text.
pub fn parse(source: &[u8]) -> Result<Module<'static>, SyntaxError> {
    let text = without_mark(source);
    let refuse = |message| Err(SyntaxError::new(b"", Failure::new(0, message)));
    if text.len() > LARGEST_INPUT {
        return refuse("the text is larger than 1 GiB");
    }
    if text.starts_with(b"\xFF\xFE") || text.starts_with(b"\xFE\xFF") {
        return refuse("the text is UTF-16; save it as UTF-8");
    }
    let mut parser = Parser::new(text, false);
    let mut result = parser.module();
    if parser.needs_opaque_pointers {
        parser = Parser::new(text, true);
        result = parser.module();
    }
    result.map_err(|failure| SyntaxError::new(text, failure))?;
    if text.len() < source.len() {
        parser.module.notes.push(Note::new(Topic::Layout, "starts with a byte-order mark"));
    }
    if memchr::memchr(b'\r', text).is_some() {
        parser.module.notes.push(Note::new(Topic::Layout, "lines end with a carriage return"));
    }
    Ok(parser.module)
}

/// The text that a module's offsets count in.
pub(crate) fn without_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source)
}

/// Whether `bytes` start as IR text does. Only the first tokens are looked at.
pub fn looks_like_ir(bytes: &[u8]) -> bool {
    let mut lexer = lexer::Lexer::new(without_mark(&bytes[..bytes.len().min(1 << 16)]));
    let [first, second, third] = [lexer.next(), lexer.next(), lexer.next()];
    let assigns = second.kind == Kind::Punctuation(b'=');
    match (first.kind, first.word()) {
        (_, "source_filename") => assigns && third.kind == Kind::String,
        (_, "target") => matches!(second.word(), "datalayout" | "triple") && third.kind == Kind::Punctuation(b'='),
        (_, "module") => second.word() == "asm" && third.kind == Kind::String,
        (_, "define" | "declare") => {
            let tokens = [second, third].into_iter().chain(std::iter::repeat_with(|| lexer.next()).take(64));
            let mut from_name =
                tokens.take_while(|token| !token.starts_line).skip_while(|token| token.kind != Kind::Global);
            from_name.nth(1).is_some_and(|token| token.kind == Kind::Punctuation(b'('))
        }
        (Kind::Local, _) => assigns && third.word() == "type",
        (Kind::Comdat, _) => assigns && third.word() == "comdat",
        (Kind::Global, _) => assigns && third.kind == Kind::Word,
        _ => false,
    }
}

impl Parser<'_> {
    fn module(&mut self) -> Result<()> {
        while self.token.kind != Kind::End {
            match (self.token.kind, self.token.word()) {
                (Kind::Metadata, _) => self.metadata_definition()?,
                (Kind::Global, _) => self.global_definition()?,
                (Kind::Local, _) => self.struct_definition()?,
                (Kind::Comdat, _) => self.comdat_definition()?,
                (_, "define" | "declare") => self.function_definition()?,
                (_, "attributes") => self.attribute_group()?,
                (_, "source_filename" | "target" | "module") => self.header()?,
                (_, "uselistorder") => self.use_list().map(|list| self.module.use_lists.push(list))?,
                (Kind::Punctuation(b'^'), _) | (_, "uselistorder_bb") => self.verbatim()?,
                _ => return self.expected("a function, a global, a type or metadata"),
            }
        }
        self.finish()
    }

    fn header(&mut self) -> Result<()> {
        let word = self.advance().word();
        if word == "module" {
            self.expect_word("asm")?;
            let line = self.bytes()?;
            self.module.assembly.extend(line.iter().chain(if line.ends_with(b"\n") { &b""[..] } else { b"\n" }));
            return Ok(());
        }
        let is_triple = word == "target" && self.eat_word("triple");
        if word == "target" && !is_triple && !self.eat_word("datalayout") {
            return self.expected("`datalayout` or `triple`");
        }
        self.expect(b'=')?;
        let text = self.string()?;
        match word {
            "source_filename" => self.module.source_filename = Some(text),
            _ if is_triple => self.module.triple = text,
            _ => self.module.data_layout = text,
        }
        self.code_space = self.module.default_space(b'P');
        Ok(())
    }

    /// Keeps the rest of a line as it is.
    fn verbatim(&mut self) -> Result<()> {
        let start = self.advance().start;
        while !self.token.starts_line && self.token.kind != Kind::End {
            if self.is_at(b'(') { self.skip_parentheses()? } else { _ = self.advance() }
        }
        let line = self.module.pool.add_slice(&self.lexer.source[start..self.previous_end]);
        self.module.verbatim.push(line);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.structs.check("type")?;
        self.globals.check("global")?;
        self.comdats.check("comdat")?;
        self.nodes.check("metadata")?;
        let mistyped = self.global_types.iter().filter(|((id, ty), _)| self.module.global(*id).ty != *ty);
        if let Some(&offset) = mistyped.map(|(_, offset)| offset).min() {
            return Err(Failure::new(offset, "this global is used with another type than it has"));
        }
        for (constant, function, label) in &self.block_addresses {
            let block = self.blocks.as_ref().and_then(|blocks| blocks.get(&(*function, label.name())));
            let block = block.ok_or_else(|| Failure::new(label.start, "this block is not defined"))?;
            self.module.pool.constants[constant.index()].kind = ConstantKind::BlockAddress(*function, *block);
        }
        self.complete_attribute_lists();
        self.module.written_numbers.sort_unstable_by_key(|&(number, _)| number);
        self.module.dialect.label_comments = self.lexer.saw_label_comment;
        let comments = self.lexer.comments.iter().map(|comment| {
            let topic = if comment.starts_with(b"; ModuleID = ") { Topic::ModuleName } else { Topic::Comments };
            Note::new(topic, String::from_utf8(comment.to_vec()).unwrap_or_else(|_| comment.escape_ascii().to_string()))
        });
        self.module.notes.extend(comments);
        Ok(())
    }
}
