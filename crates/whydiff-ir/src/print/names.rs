//! The spellings of types, globals, attributes and local values, each made once and then copied.

use std::ops::Range;

use crate::model::{
    Attribute, AttributeSetId, BlockId, GlobalId, GlobalKind, Keyword, LocalId, Module, Scope, Type, TypeId,
};

/// Appending to a buffer of text.
pub trait Put {
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    /// Keeps the bytes that `is_plain` accepts, and writes the others as `\` and two digits.
    fn escaped(&mut self, text: &[u8], is_plain: impl Fn(u8) -> bool) -> &mut Self;
    fn quoted(&mut self, text: &[u8]) -> &mut Self;
    /// A name, in quotes if it needs them.
    fn name(&mut self, name: &[u8]) -> &mut Self;
}

pub fn is_name_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_')
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    fn escaped(&mut self, text: &[u8], is_plain: impl Fn(u8) -> bool) -> &mut Self {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        if text.iter().all(|&byte| is_plain(byte)) {
            return self.put(text);
        }
        for &byte in text {
            if is_plain(byte) {
                self.push(byte);
            } else {
                self.put([b'\\', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]);
            }
        }
        self
    }

    fn quoted(&mut self, text: &[u8]) -> &mut Self {
        self.put("\"").escaped(text, |byte| (b' '..=b'~').contains(&byte) && byte != b'"' && byte != b'\\').put("\"")
    }

    fn name(&mut self, name: &[u8]) -> &mut Self {
        let is_bare = name.first().is_some_and(|first| !first.is_ascii_digit());
        if is_bare && name.iter().all(|&byte| is_name_character(byte)) { self.put(name) } else { self.quoted(name) }
    }
}

/// Strings by index, in one buffer.
#[derive(Clone, Default)]
pub struct Table {
    text: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl Table {
    const EMPTY: Self = Self { text: Vec::new(), ranges: Vec::new() };

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ranges.iter().map(|range| &self.text[range.clone()])
    }

    pub fn of_length(length: usize) -> Self {
        Self { text: Vec::with_capacity(length * 6), ranges: vec![0..0; length] }
    }

    /// A table whose entries are all the same.
    pub fn filled(length: usize, text: &str) -> Self {
        Self { text: text.into(), ranges: vec![0..text.len(); length] }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.text[self.ranges[index].clone()]
    }

    #[inline]
    pub fn set(&mut self, index: usize, write: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let start = self.text.len();
        write(&mut self.text);
        self.ranges[index] = start..self.text.len();
    }

    /// Spells a name, or the next number if it is empty.
    #[inline]
    fn set_name(&mut self, index: usize, sigil: &str, name: &[u8], next: &mut u32) {
        self.set(
            index,
            |text| if name.is_empty() { text.put(sigil).number(*next) } else { text.put(sigil).name(name) },
        );
        *next += u32::from(name.is_empty());
    }
}

/// The names of a module's structures and globals.
#[derive(Clone)]
pub struct Names {
    pub structs: Table,
    pub globals: Table,
}

impl Names {
    /// Numbers go only to the nameless things that will be printed, so that they have no gaps.
    pub fn new(module: &Module, globals: &[GlobalId], is_printed: impl Fn(TypeId) -> bool) -> Self {
        let types = &module.types;
        let (mut names, mut next) = (
            Self { structs: Table::of_length(types.structs.len()), globals: Table::of_length(module.globals.len()) },
            0,
        );
        for id in types.struct_order.iter().filter(|id| is_printed(types.structs[id.index()].ty)) {
            names.structs.set_name(id.index(), "%", &types.structs[id.index()].name, &mut next);
        }
        next = 0;
        for &id in globals {
            names.globals.set_name(id.index(), "@", module.name(id), &mut next);
        }
        names
    }
}

/// The section of the text that a global is printed in.
pub fn section_of(kind: &GlobalKind) -> u8 {
    match kind {
        GlobalKind::Variable(_) => 0,
        GlobalKind::Alias(_) => 1,
        GlobalKind::IFunc(_) => 2,
        GlobalKind::Function(_) => 3,
    }
}

/// A module's globals in the order of the text.
pub fn printing_order(module: &Module) -> Vec<GlobalId> {
    let mut order = module.order.clone();
    order.sort_by_key(|&id| section_of(&module.global(id).kind));
    order
}

pub struct Spellings {
    types: Table,
    globals: Table,
    sets: Table,
    /// The address space of code, which a function or call need not state if both are 0.
    pub code_space: u32,
}

impl Spellings {
    pub fn new(module: &Module, names: Names) -> Self {
        let (types, sets) = (module.types.all(), &module.attributes.sets);
        let mut spellings = Self {
            types: Table::of_length(types.len()),
            globals: names.globals,
            sets: Table::of_length(sets.len()),
            code_space: module.default_space(b'P'),
        };
        let mut text = Vec::new();
        for (index, ty) in types.iter().enumerate() {
            text.clear();
            spellings.spell_type(ty, &names.structs, &mut text);
            spellings.types.set(index, |out| out.put(&text));
        }
        for (index, set) in sets.iter().enumerate() {
            text.clear();
            set.iter().for_each(|attribute| spellings.attribute(attribute, false, text.put(" ")));
            spellings.sets.set(index, |out| out.put(&text));
        }
        spellings
    }

    #[inline]
    pub fn ty(&self, id: TypeId) -> &[u8] {
        self.types.get(id.index())
    }

    #[inline]
    pub fn global(&self, id: GlobalId) -> &[u8] {
        self.globals.get(id.index())
    }

    /// Attributes, each after a space.
    #[inline]
    pub fn set(&self, id: Option<AttributeSetId>) -> &[u8] {
        id.map_or(&[], |id| self.sets.get(id.index()))
    }

    pub fn attribute(&self, attribute: &Attribute, in_group: bool, out: &mut Vec<u8>) {
        match attribute {
            Attribute::Keyword { name, argument: None } => out.put(&**name),
            Attribute::Keyword { name, argument: Some(argument) } => match (&**name, in_group) {
                ("align" | "alignstack", true) => out.put(&**name).put("=").put(&**argument),
                ("align", false) => out.put("align ").put(&**argument),
                _ => out.put(&**name).put("(").put(&**argument).put(")"),
            },
            Attribute::Typed { name, ty } => out.put(&**name).put("(").put(self.ty(*ty)).put(")"),
            Attribute::Pair { key, value } if value.is_empty() => out.quoted(key),
            Attribute::Pair { key, value } => out.quoted(key).put("=").quoted(value),
        };
    }

    fn list<'a>(&self, types: &[TypeId], out: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
        for (at, &ty) in types.iter().enumerate() {
            out.put(if at == 0 { "" } else { ", " }).put(self.ty(ty));
        }
        out
    }

    fn spell_type(&self, ty: &Type, structs: &Table, out: &mut Vec<u8>) {
        match ty {
            Type::Primitive(primitive) => out.put(primitive.text()),
            Type::Integer(width) => out.put("i").number(*width),
            Type::Pointer { pointee, space } => {
                out.put(pointee.map_or(&b"ptr"[..], |pointee| self.ty(pointee)));
                if *space != 0 {
                    out.put(" addrspace(").number(*space).put(")");
                }
                out.put(if pointee.is_some() { "*" } else { "" })
            }
            Type::Array { length, element } => out.put("[").number(*length).put(" x ").put(self.ty(*element)).put("]"),
            Type::Vector { length, element, scalable } => {
                out.put(if *scalable { "<vscale x " } else { "<" }).number(*length);
                out.put(" x ").put(self.ty(*element)).put(">")
            }
            Type::Struct { members, packed } => {
                let space = if members.is_empty() { "" } else { " " };
                out.put(if *packed { "<{" } else { "{" }).put(space);
                self.list(members, out).put(space).put(if *packed { "}>" } else { "}" })
            }
            Type::Named(id) => out.put(structs.get(id.index())),
            Type::Function { result, parameters, variadic } => {
                self.list(parameters, out.put(self.ty(*result)).put(" ("));
                out.put(ellipsis(*variadic, parameters.len())).put(")")
            }
            Type::Target { name, types, numbers } => {
                out.put("target(").quoted(name);
                types.iter().for_each(|&ty| _ = out.put(", ").put(self.ty(ty)));
                numbers.iter().for_each(|&number| _ = out.put(", ").number(number));
                out.put(")")
            }
        };
    }
}

pub fn ellipsis(variadic: bool, parameters: usize) -> &'static str {
    match (variadic, parameters) {
        (false, _) => "",
        (true, 0) => "...",
        (true, _) => ", ...",
    }
}

/// The names of a body's values and blocks, with their `%`.
#[derive(Clone, Default)]
pub struct Labels {
    pub values: Table,
    pub blocks: Table,
}

/// For what is outside of any function.
pub static NO_LABELS: Labels = Labels { values: Table::EMPTY, blocks: Table::EMPTY };

impl Labels {
    /// As LLVM spells them.
    pub fn new(scope: Scope) -> Self {
        let body = scope.body;
        let (mut values, mut blocks) = (Table::of_length(body.locals.len()), Table::of_length(body.blocks.len()));
        let mut next = 0;
        let mut define = |id: LocalId, next: &mut u32| {
            values.set_name(id.index(), "%", scope.slice(body.locals[id.index()].name), next);
        };
        (0..body.argument_count).for_each(|index| define(LocalId::new(index), &mut next));
        for id in body.block_ids() {
            blocks.set_name(id.index(), "%", scope.slice(body.blocks[id.index()].name), &mut next);
            body.block(id).iter().filter_map(|instruction| instruction.result).for_each(|id| define(id, &mut next));
        }
        Self { values, blocks }
    }

    #[inline]
    pub fn value(&self, id: LocalId) -> &[u8] {
        self.values.get(id.index())
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &[u8] {
        self.blocks.get(id.index())
    }
}
