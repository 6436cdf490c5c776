//! Attributes. Any word that can be nothing else in its place is one.

use foldhash::HashMap;

use super::error::{Failure, Result};
use super::lexer::Kind;
use super::parser::Parser;
use super::types::is_type_word;
use super::values::is_value_word;
use crate::model::{
    Attribute, AttributeList, AttributeListId, AttributeSetId, Convention, Keyword, Note, Opcode, Tail, Topic,
};

/// A function's own attributes, and the groups that it names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct WrittenList {
    pub list: AttributeList,
    pub groups: Vec<u32>,
}

/// Groups are defined after their uses, so lists are completed at the end.
#[derive(Default)]
pub struct WrittenAttributes {
    lists: HashMap<WrittenList, AttributeListId>,
    /// Each with its source, until it is used.
    groups: HashMap<u32, (Vec<Attribute>, Option<String>)>,
}

impl Parser<'_> {
    /// Attributes up to the first word for which `ends` holds.
    fn attributes_until(&mut self, ends: impl Fn(&Self) -> bool, set: &mut Vec<Attribute>) -> Result<()> {
        while self.token.kind == Kind::String || self.token.kind == Kind::Word && !ends(self) {
            set.push(self.attribute()?);
        }
        Ok(())
    }

    fn attribute_set(&mut self, ends: impl Fn(&str) -> bool) -> Result<Option<AttributeSetId>> {
        let mut set = Vec::new();
        self.attributes_until(|parser| ends(parser.token.word()), &mut set)?;
        Ok(self.module.attributes.intern(&set))
    }

    /// The attributes before a type.
    pub fn result_attributes(&mut self) -> Result<Option<AttributeSetId>> {
        self.attribute_set(|word| is_type_word(word) || word == "addrspace")
    }

    /// The attributes between a type and a value.
    pub fn parameter_attributes(&mut self) -> Result<Option<AttributeSetId>> {
        self.attribute_set(|word| is_value_word(word) || is_type_word(word))
    }

    /// The attributes after a list of parameters or arguments.
    pub fn function_attributes(&mut self, written: &mut WrittenList) -> Result<()> {
        let ends = |parser: &Self| {
            let word = parser.token.word();
            Opcode::from_text(word).is_some()
                || Tail::from_text(word).is_some()
                || matches!(word, "section" | "partition" | "comdat" | "align" | "gc" | "prefix" | "prologue" | "to")
                || matches!(word, "personality" | "define" | "declare" | "attributes" | "target" | "module")
                || matches!(word, "source_filename" | "uselistorder" | "uselistorder_bb")
        };
        let mut set = self.module.attributes.set(written.list.function).to_vec();
        self.attributes_until(ends, &mut set)?;
        while let Some(number) = self.token.number().filter(|_| self.token.kind == Kind::Hash) {
            self.advance();
            written.groups.push(number);
            self.attributes_until(ends, &mut set)?;
        }
        written.list.function = self.module.attributes.intern(&set);
        Ok(())
    }

    fn attribute(&mut self) -> Result<Attribute> {
        if self.token.kind == Kind::String {
            let key = self.bytes()?.into();
            return Ok(Attribute::Pair {
                key,
                value: if self.eat(b'=') { self.bytes()?.into() } else { Box::default() },
            });
        }
        let name = self.advance().word();
        let is_typed = matches!(name, "byval" | "byref" | "sret" | "inalloca" | "preallocated" | "elementtype");
        let argument = if self.eat(b'=') || name == "align" && !self.is_at(b'(') {
            Some(self.number::<u64>()?.to_string().into())
        } else if !self.is_at(b'(') {
            None
        } else if is_typed {
            return Ok(Attribute::Typed { name: name.into(), ty: self.parenthesized(Self::ty)? });
        } else {
            let start = self.token.start + 1;
            self.skip_parentheses()?;
            let argument = String::from_utf8_lossy(&self.lexer.source[start..self.previous_end - 1]);
            if argument.contains(|character: char| character.is_control() && !character.is_ascii_whitespace()) {
                return Err(Failure::new(start, "this argument holds a control character"));
            }
            Some(argument.split_ascii_whitespace().collect::<Vec<_>>().join(" ").into())
        };
        Ok(Attribute::Keyword { name: name.into(), argument })
    }

    /// Steps from an opening parenthesis to after its match.
    pub fn skip_parentheses(&mut self) -> Result<()> {
        self.expect(b'(')?;
        let mut depth = 1;
        while depth > 0 {
            match self.token.kind {
                Kind::End | Kind::Unterminated => return self.expected("`)`"),
                Kind::Punctuation(b'(') => depth += 1,
                Kind::Punctuation(b')') => depth -= 1,
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    pub fn convention(&mut self) -> Result<Convention> {
        let word = self.token.word();
        if let Some(convention) =
            Convention::from_text(word).or_else(|| word.strip_prefix("cc")?.parse().ok().map(Convention))
        {
            self.advance();
            Ok(convention)
        } else if self.eat_word("cc") {
            self.number().map(Convention)
        } else if self.eat_word("riscv_vls_cc") {
            let text = format!("riscv_vls_cc({})", self.parenthesized(Self::number::<u32>)?);
            Convention::from_text(&text).map_or_else(|| self.fail("this vector length has no convention"), Ok)
        } else {
            Ok(Convention::default())
        }
    }

    pub fn attribute_list(&mut self, mut written: WrittenList) -> AttributeListId {
        while written.list.parameters.pop_if(|set| set.is_none()).is_some() {}
        if written == WrittenList::default() {
            return AttributeListId::default();
        }
        let lists = &mut self.module.attributes.lists;
        *self.attributes.lists.entry(written).or_insert_with_key(|written| {
            lists.push(written.list.clone());
            AttributeListId::new(lists.len() - 1)
        })
    }

    /// `attributes #0 = { ... }`
    pub fn attribute_group(&mut self) -> Result<()> {
        self.advance();
        let name = self.expect_kind(Kind::Hash, "a group such as `#0`")?;
        let (number, mut set) =
            (name.number().ok_or_else(|| Failure::new(name.start, "expected a number"))?, Vec::new());
        self.expect(b'=')?;
        let start = self.token.start;
        self.expect(b'{')?;
        self.attributes_until(|_| false, &mut set)?;
        self.expect(b'}')?;
        let source = format!("attributes {}", self.lexer.source[start..self.previous_end].escape_ascii());
        let group = self.attributes.groups.entry(number).or_default();
        group.0.extend(set);
        group.1 = Some(source);
        Ok(())
    }

    /// Adds the groups to the lists that name them. As in LLVM, a group that is not defined is empty.
    pub fn complete_attribute_lists(&mut self) {
        let attributes = &mut self.module.attributes;
        let mut lists: Vec<_> = self.attributes.lists.drain().collect();
        lists.sort_unstable_by_key(|(_, id)| *id);
        for (written, id) in lists {
            let mut set = attributes.set(written.list.function).to_vec();
            for number in &written.groups {
                if let Some((group, unused)) = self.attributes.groups.get_mut(number) {
                    set.extend_from_slice(group);
                    *unused = None;
                }
            }
            attributes.lists[id.index()].function = attributes.intern(&set);
        }
        let mut unused: Vec<_> = self.attributes.groups.drain().filter_map(|(_, group)| group.1).collect();
        unused.sort_unstable();
        self.module.notes.extend(unused.into_iter().map(|source| Note::new(Topic::Unused, source)));
    }
}
