//! Types, comdats, variables, aliases and functions.

use super::names::{Put, ellipsis};
use super::writer::Writer;
use crate::model::{
    Attribute, Comdat, ConstantKind, Function, Global, GlobalId, GlobalKind, Keyword, Linkage, LocalId, NamedStruct,
    Text, ThreadLocal, UseList, Value, Variable,
};

impl Writer<'_> {
    pub fn source_filename(&mut self) {
        let module = self.scope.module;
        if let Some(name) = module.source_filename {
            self.out.put("source_filename = ").quoted(module.pool.slice(name)).put("\n");
        }
    }

    pub fn target(&mut self) {
        let module = self.scope.module;
        for (word, text) in [("datalayout", module.data_layout), ("triple", module.triple)] {
            if !text.is_empty() {
                self.out.put("target ").put(word).put(" = ").quoted(module.pool.slice(text)).put("\n");
            }
        }
    }

    pub fn module_assembly(&mut self) {
        for line in self.scope.module.assembly.split_inclusive(|&byte| byte == b'\n') {
            self.out.put("module asm ").quoted(line.strip_suffix(b"\n").unwrap_or(line)).put("\n");
        }
    }

    pub fn struct_definition(&mut self, named: &NamedStruct) -> &mut Self {
        let body = named.body.map_or(&b"opaque"[..], |body| self.spellings.ty(body));
        self.ty(named.ty).put(" = type ").put(body)
    }

    pub fn comdat_definition(&mut self, comdat: &Comdat) -> &mut Self {
        self.out.put("$").name(self.scope.slice(comdat.name));
        self.put(" = comdat ").put(comdat.selection.text())
    }

    fn string(&mut self, before: &str, text: Text) -> &mut Self {
        if !text.is_empty() {
            self.out.put(before).quoted(self.scope.slice(text));
        }
        self
    }

    /// Linkage and the like, each after a space.
    fn binding(&mut self, global: &Global) -> &mut Self {
        let is_implied =
            global.linkage.is_local() || global.visibility.is_some() && global.linkage != Linkage::ExternWeak;
        let is_stated = global.linkage != Linkage::External || global.is_declaration() && global.function().is_none();
        let words = [
            is_stated.then_some(global.linkage.text()),
            (global.dso_local && !is_implied).then_some("dso_local"),
            global.visibility.map(Keyword::text),
            global.dll_storage.map(Keyword::text),
        ];
        words.into_iter().flatten().for_each(|word| _ = self.put(" ").put(word));
        self
    }

    fn comdat(&mut self, before: &str, global: &Global) -> &mut Self {
        if let Some(id) = global.comdat {
            let name = self.scope.slice(self.scope.module.comdats[id.index()].name);
            self.put(before);
            if name != self.scope.slice(global.name) {
                self.out.put("($").name(name).put(")");
            }
        }
        self
    }

    fn alignment(&mut self, before: &str, global: &Global) -> &mut Self {
        global.alignment.into_iter().for_each(|alignment| _ = self.put(before).number(alignment.bytes()));
        self
    }

    /// A global's first line: for a function, all before its body. `global` may be a stand-in for the one at `id`.
    pub fn global(&mut self, id: GlobalId, global: &Global) -> &mut Self {
        if let GlobalKind::Function(function) = &global.kind {
            return self.function_header(id, global, function);
        }
        self.value(Value::Global(id)).put(" =").binding(global).put(" ");
        match global.thread_local {
            None => &mut *self,
            Some(ThreadLocal::General) => self.put("thread_local "),
            Some(model) => self.put("thread_local(").put(model.text()).put(") "),
        };
        self.keyword(global.unnamed_address);
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(global, variable),
            GlobalKind::Alias(target) => self.alias("alias ", global, *target),
            GlobalKind::IFunc(target) => self.alias("ifunc ", global, *target),
            GlobalKind::Function(_) => self,
        };
        self.attachments(", ", self.scope.slice(global.attachments));
        self.attribute_group(self.scope.module.attributes.list(global.attributes).function)
    }

    fn variable(&mut self, global: &Global, variable: &Variable) -> &mut Self {
        if let Some(space @ 1..) = self.scope.types().space(global.ty) {
            self.put("addrspace(").number(space).put(") ");
        }
        self.put(if variable.externally_initialized { "externally_initialized " } else { "" });
        self.put(if variable.constant { "constant " } else { "global " }).ty(global.value_type);
        variable.initializer.into_iter().for_each(|value| _ = self.put(" ").value(value));
        self.string(", section ", global.section).string(", partition ", global.partition);
        variable.code_model.into_iter().for_each(|model| _ = self.put(", code_model \"").put(model.text()).put("\""));
        variable.sanitizers.iter().for_each(|sanitizer| _ = self.put(", ").put(sanitizer.text()));
        self.comdat(", comdat", global).alignment(", align ", global)
    }

    fn alias(&mut self, word: &str, global: &Global, target: Value) -> &mut Self {
        self.put(word).ty(global.value_type).put(", ");
        match target {
            Value::Constant(id) if matches!(self.scope.get(id).kind, ConstantKind::Expression(_)) => self.value(target),
            _ => self.typed(target),
        };
        self.string(", partition ", global.partition)
    }

    fn function_header(&mut self, id: GlobalId, global: &Global, function: &Function) -> &mut Self {
        let (scope, spellings, is_defined) = (self.scope, self.spellings, function.code.is_some());
        let attributes = scope.module.attributes.list(global.attributes);
        let signature = scope.types().signature(global.value_type).unwrap_or_default();
        let attachments = [scope.slice(global.attachments), scope.slice(scope.body.attachments)].concat();
        if is_defined {
            self.put("define")
        } else {
            self.put("declare").attachments(" ", &attachments)
        };
        self.binding(global).convention(function.convention).put(spellings.set(attributes.result));
        self.put(" ").ty(signature.result).put(" ").value(Value::Global(id)).put("(");
        let is_bare = scope.module.dialect.bare_arguments && !self.is_described();
        self.separated(signature.parameters.iter().enumerate(), |writer, (at, &ty)| {
            writer.ty(ty).put(spellings.set(attributes.parameter(at)));
            if is_defined && !(is_bare && scope.body.locals[at].name.is_empty()) {
                writer.put(" ").value(Value::Local(LocalId::new(at)));
            }
        });
        self.put(ellipsis(signature.variadic, signature.parameters.len())).put(")");
        global.unnamed_address.into_iter().for_each(|word| _ = self.put(" ").put(word.text()));
        self.code_space(Value::Global(id));
        if !self.is_described() {
            self.attribute_group(attributes.function);
        }
        self.string(" section ", global.section).string(" partition ", global.partition);
        self.comdat(" comdat", global).alignment(" align ", global).string(" gc ", function.collector);
        for (word, extra) in Function::EXTRAS.iter().zip(function.extras) {
            extra.into_iter().for_each(|value| _ = self.put(" ").put(word).put(" ").typed(value));
        }
        if is_defined {
            self.attachments(" ", &attachments);
        }
        if self.is_described() {
            self.attribute_lines(scope.module.attributes.set(attributes.function));
        }
        self.put(if is_defined { " {" } else { "" })
    }

    /// A function's attributes on lines of their own, so that a diff shows which have changed.
    fn attribute_lines(&mut self, attributes: &[Attribute]) {
        let is_keyword = |attribute: &Attribute| !matches!(attribute, Attribute::Pair { .. });
        for line in attributes.chunk_by(|a, b| is_keyword(a) && is_keyword(b)) {
            self.put("\n   ");
            line.iter().for_each(|attribute| self.spellings.attribute(attribute, false, self.out.put(" ")));
        }
    }

    /// A whole function, after an empty line and the comment that lists its attributes.
    pub(super) fn function(&mut self, id: GlobalId, global: &Global, with_use_lists: bool) {
        let attributes = &self.scope.module.attributes;
        let set = attributes.set(attributes.list(global.attributes).function);
        self.put("\n");
        let mut keywords = set.iter().filter(|attribute| !matches!(attribute, Attribute::Pair { .. })).peekable();
        if keywords.peek().is_some() {
            self.put("; Function Attrs:");
            keywords.for_each(|attribute| self.spellings.attribute(attribute, false, self.out.put(" ")));
            self.put("\n");
        }
        self.global(id, global).put("\n");
        if global.code().is_some() {
            self.blocks();
            if with_use_lists {
                self.scope.body.use_lists.iter().for_each(|list| _ = self.put("  ").use_list(list).put("\n"));
            }
            self.put("}\n");
        }
    }

    pub fn use_list(&mut self, list: &UseList) -> &mut Self {
        self.put("uselistorder ").typed(list.value).put(", { ");
        self.separated(self.scope.slice(list.order), |writer, &index| _ = writer.number(index)).put(" }")
    }
}
