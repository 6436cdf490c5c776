//! Variables, aliases, functions and comdats.

use std::borrow::Cow;

use super::attributes::WrittenList;
use super::error::Result;
use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::model::{
    Code, CodeModel, Comdat, ComdatId, Function, Global, GlobalId, GlobalKind, Keyword, Linkage, Opcode, Selection,
    ThreadLocal, Type, Types, Variable,
};

impl<'a> Parser<'a> {
    fn comdat(&mut self, name: Cow<'a, [u8]>, offset: usize) -> ComdatId {
        let (pool, comdats) = (&mut self.module.pool, &mut self.module.comdats);
        self.comdats.mention(name.clone(), offset, || {
            comdats.push(Comdat { name: pool.add_slice(&name), selection: Selection::Any });
            ComdatId::new(comdats.len() - 1)
        })
    }

    /// `$name = comdat any`
    pub fn comdat_definition(&mut self) -> Result<()> {
        let name = self.advance();
        let id = self.comdat(name.unescaped(), name.start);
        self.comdats.define(name.unescaped(), name.start, || id)?;
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        self.module.comdats[id.index()].selection = self.expect_keyword("a selection kind")?;
        Ok(())
    }

    fn define_global(&mut self, name: Token<'a>, global: &mut Global) -> Result<GlobalId> {
        let id = self.global(name);
        self.globals.define(name.name(), name.start, || id)?;
        global.name = self.module.pool.add_slice(name.name().text());
        self.module.order.push(id);
        Ok(id)
    }

    /// Reads linkage and the like, and returns the linkage if it is written.
    fn binding(&mut self, global: &mut Global) -> Option<Linkage> {
        let linkage = self.keyword();
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        (global.visibility, global.dll_storage) = (self.keyword(), self.keyword());
        linkage
    }

    /// Reads a property that functions and variables share, if there is one.
    fn property(&mut self, name: Token<'a>, global: &mut Global) -> Result<bool> {
        if self.eat_word("section") {
            global.section = self.string()?;
        } else if self.eat_word("partition") {
            global.partition = self.string()?;
        } else if self.eat_word("align") {
            global.alignment = self.alignment()?;
        } else if self.eat_word("comdat") {
            let own = |parser: &mut Self| parser.expect_kind(Kind::Comdat, "a comdat");
            let name = if self.is_at(b'(') { self.parenthesized(own)? } else { name };
            global.comdat = Some(self.comdat(name.unescaped(), name.start));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// `@name = ...`
    pub fn global_definition(&mut self) -> Result<()> {
        let (name, mut global) = (self.advance(), Global::new(GlobalKind::Variable(Variable::default())));
        let id = self.define_global(name, &mut global)?;
        self.expect(b'=')?;
        let is_external = matches!(self.binding(&mut global), Some(Linkage::External | Linkage::ExternWeak));
        if self.eat_word("thread_local") {
            let model = self.is_at(b'(').then(|| self.parenthesized(|parser| parser.expect_keyword("a storage model")));
            global.thread_local = Some(model.transpose()?.unwrap_or(ThreadLocal::General));
        }
        global.unnamed_address = self.keyword();
        let mut space = self.address_space()?.unwrap_or(0);
        let mut variable =
            Variable { externally_initialized: self.eat_word("externally_initialized"), ..Variable::default() };
        let word = self.token.word();
        if !matches!(word, "global" | "constant" | "alias" | "ifunc") {
            return self.expected("`global`, `constant`, `alias` or `ifunc`");
        }
        self.advance();
        global.value_type = self.ty()?;
        if matches!(word, "alias" | "ifunc") {
            self.expect(b',')?;
            let (ty, target) = match Opcode::from_text(self.token.word()) {
                Some(opcode) => self.expression(opcode).map(|(ty, kind)| (ty, self.add_constant(ty, kind)))?,
                None => self.typed_constant().map(|typed| (typed.ty, typed.value))?,
            };
            space = self.module.types.space(ty).unwrap_or(0);
            global.kind = if word == "alias" { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) };
        } else if !is_external {
            if global.value_type == Types::METADATA {
                return self.expected("a constant");
            }
            variable.initializer = Some(self.value(global.value_type)?.value);
        }
        global.ty = self.pointer_to(global.value_type, space)?;
        self.variable_properties(name, &mut global, &mut variable)?;
        if let GlobalKind::Variable(place) = &mut global.kind {
            *place = Variable { constant: word == "constant", ..variable };
        }
        self.module.globals[id.index()] = global;
        Ok(())
    }

    fn variable_properties(&mut self, name: Token<'a>, global: &mut Global, variable: &mut Variable) -> Result<()> {
        let (mut attachments, mut written) = (Vec::new(), WrittenList::default());
        while self.eat(b',') {
            if let Some(sanitizer) = self.keyword() {
                variable.sanitizers.push(sanitizer);
            } else if self.eat_word("code_model") {
                let model = CodeModel::from_text(self.token.ascii());
                variable.code_model = Some(model.map_or_else(|| self.expected("a code model"), Ok)?);
                self.advance();
            } else if !self.property(name, global)? {
                attachments.push(self.attachment()?);
            }
        }
        if matches!(self.token.kind, Kind::Hash | Kind::String) {
            self.function_attributes(&mut written)?;
        }
        (global.attachments, global.attributes) =
            (self.module.pool.add_slice(&attachments), self.attribute_list(written));
        Ok(())
    }

    /// `declare ...` or `define ...`
    pub fn function_definition(&mut self) -> Result<()> {
        let first = self.advance();
        let is_defined = first.text == b"define";
        let (mut function, mut written, mut attachments) = (Function::default(), WrittenList::default(), Vec::new());
        let mut global = Global::new(GlobalKind::Function(Function::default()));
        while self.token.kind == Kind::Metadata {
            attachments.push(self.attachment()?);
        }
        self.binding(&mut global);
        function.convention = self.convention()?;
        written.list.result = self.result_attributes()?;
        let (result, name) = (self.ty()?, self.expect_kind(Kind::Global, "the function's name")?);
        let id = self.define_global(name, &mut global)?;
        let (mut parameters, mut variadic) = (Vec::new(), false);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            variadic = parser.ellipsis()?;
            if !variadic {
                let ty = parser.ty()?;
                written.list.parameters.push(parser.parameter_attributes()?);
                parameters.push((ty, parser.eat_kind(Kind::Local)));
            }
            Ok(())
        })?;
        let types = parameters.iter().map(|parameter| parameter.0).collect();
        global.value_type = self.make_type(Type::Function { result, parameters: types, variadic })?;
        global.unnamed_address = self.keyword();
        let space = self.address_space()?.unwrap_or(self.code_space);
        global.ty = self.pointer_to(global.value_type, space)?;
        loop {
            self.function_attributes(&mut written)?;
            if let Some(at) = Function::EXTRAS.iter().position(|word| self.eat_word(word)) {
                function.extras[at] = Some(self.typed_constant()?.value);
            } else if self.eat_word("gc") {
                function.collector = self.string()?;
            } else if !self.property(name, &mut global)? {
                break;
            }
        }
        while is_defined && self.token.kind == Kind::Metadata {
            attachments.push(self.attachment()?);
        }
        (global.attachments, global.attributes) =
            (self.module.pool.add_slice(&attachments), self.attribute_list(written));
        if is_defined {
            let body = Box::new(self.body(id, &parameters)?);
            function.code = Some(Code::Parsed(body, first.start..self.previous_end));
        }
        self.module.globals[id.index()] = Global { kind: GlobalKind::Function(function), ..global };
        Ok(())
    }
}
