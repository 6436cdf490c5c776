//! The parser's state, and the steps that all of its parts take.

use std::borrow::Cow;
use std::hash::Hash;
use std::str::FromStr;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::attributes::WrittenAttributes;
use super::error::{Failure, Result};
use super::function::FunctionState;
use super::lexer::{Kind, Lexer, Name, Token};
use crate::model::{
    Alignment, BlockId, ComdatId, ConstantId, DEEPEST_NESTING, GlobalId, Keyword, MetadataId, Module, StructId, Text,
    TypeId, Value,
};

/// Things that may be used before they are defined.
pub struct Forward<K, T> {
    /// Each with the offset of its first use, until it is defined.
    pub entries: HashMap<K, (T, Option<usize>)>,
}

impl<K, T> Default for Forward<K, T> {
    fn default() -> Self {
        Self { entries: HashMap::default() }
    }
}

impl<K: Hash + Eq, T: Copy> Forward<K, T> {
    pub fn mention(&mut self, key: K, offset: usize, create: impl FnOnce() -> T) -> T {
        self.entries.entry(key).or_insert_with(|| (create(), Some(offset))).0
    }

    pub fn define(&mut self, key: K, offset: usize, create: impl FnOnce() -> T) -> Result<T> {
        let (id, undefined) = self.entries.entry(key).or_insert_with(|| (create(), Some(offset)));
        undefined.take().map(|_| *id).ok_or_else(|| Failure::new(offset, "this is already defined"))
    }

    pub fn check(&self, what: &str) -> Result<()> {
        match self.entries.values().filter_map(|entry| entry.1).min() {
            Some(offset) => Err(Failure::new(offset, format!("this {what} is not defined"))),
            None => Ok(()),
        }
    }
}

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub token: Token<'a>,
    /// The end of the token before this one.
    pub previous_end: usize,
    pub module: Module<'static>,
    /// Set when `ptr` is found while pointers are taken to be typed; the text is then read again.
    pub needs_opaque_pointers: bool,
    /// The address space of code, from the data layout.
    pub code_space: u32,
    depth: usize,
    /// An offset, and the number of its line.
    counted: (usize, u32),
    words: HashMap<Cow<'a, [u8]>, Text>,
    pub scalars: HashMap<(TypeId, u64), Value>,
    pub structs: Forward<Name<'a>, StructId>,
    pub globals: Forward<Name<'a>, GlobalId>,
    /// Each global's types as they were written, with where.
    pub global_types: HashMap<(GlobalId, TypeId), usize>,
    pub comdats: Forward<Cow<'a, [u8]>, ComdatId>,
    pub nodes: Forward<u32, MetadataId>,
    pub attributes: WrittenAttributes,
    pub function: FunctionState<'a>,
    /// The block addresses, and the blocks of each function if there are any.
    pub block_addresses: Vec<(ConstantId, GlobalId, Token<'a>)>,
    pub blocks: Option<HashMap<(GlobalId, Name<'a>), BlockId>>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a [u8], opaque_pointers: bool) -> Self {
        let (mut lexer, mut module) = (Lexer::new(source), Module::default());
        module.types.opaque_pointers = opaque_pointers;
        module.dialect.splats = false;
        Self {
            token: lexer.next(),
            lexer,
            previous_end: 0,
            module,
            needs_opaque_pointers: false,
            code_space: 0,
            depth: 0,
            counted: (0, 1),
            words: HashMap::default(),
            scalars: HashMap::default(),
            structs: Forward::default(),
            globals: Forward::default(),
            global_types: HashMap::default(),
            comdats: Forward::default(),
            nodes: Forward::default(),
            attributes: WrittenAttributes::default(),
            function: FunctionState::default(),
            block_addresses: Vec::new(),
            blocks: memchr::memmem::find(source, b"blockaddress").map(|_| HashMap::default()),
        }
    }

    #[inline]
    pub fn advance(&mut self) -> Token<'a> {
        self.previous_end = self.lexer.position;
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    /// The number of the line at `offset`, which may not be before the last one that was asked about.
    pub fn line_of(&mut self, offset: usize) -> u32 {
        let ends = memchr::memchr_iter(b'\n', &self.lexer.source[self.counted.0..offset]).count();
        self.counted = (offset, self.counted.1 + ends as u32);
        self.counted.1
    }

    /// The token after this one.
    pub fn peek(&self) -> Token<'a> {
        Lexer { position: self.lexer.position, ..Lexer::new(self.lexer.source) }.next()
    }

    #[cold]
    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Failure::new(self.token.start, message))
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        match self.token.kind {
            Kind::Unterminated => self.fail("this string has no closing quote"),
            Kind::Punctuation(byte) if !byte.is_ascii_graphic() => {
                let character = self.lexer.source[self.token.start..].chars().next().unwrap_or_default();
                self.fail(format!(
                    "the character U+{:04X} may only stand in a string or a comment",
                    u32::from(character)
                ))
            }
            Kind::End => Err(Failure::new(self.previous_end, format!("expected {what}, but the text ends"))),
            _ => self.fail(format!("expected {what}")),
        }
    }

    /// Runs a step that may call itself.
    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST_NESTING {
            return self.fail(format!("this is nested more than {DEEPEST_NESTING} levels deep"));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    #[inline]
    pub fn is_at(&self, punctuation: u8) -> bool {
        self.token.kind == Kind::Punctuation(punctuation)
    }

    #[inline]
    fn advance_if(&mut self, matches: bool) -> bool {
        if matches {
            self.advance();
        }
        matches
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        self.advance_if(self.is_at(punctuation))
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.advance_if(self.token.word() == word)
    }

    #[inline]
    pub fn eat_kind(&mut self, kind: Kind) -> Option<Token<'a>> {
        (self.token.kind == kind).then(|| self.advance())
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{}`", char::from(punctuation))) }
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        self.eat_kind(kind).map_or_else(|| self.expected(what), Ok)
    }

    #[inline]
    pub fn keyword<K: Keyword>(&mut self) -> Option<K> {
        K::from_text(self.token.word()).inspect(|_| _ = self.advance())
    }

    pub fn expect_keyword<K: Keyword>(&mut self, what: &str) -> Result<K> {
        self.keyword().map_or_else(|| self.expected(what), Ok)
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let number = self.token.ascii().parse().ok().filter(|_| self.token.kind == Kind::Number);
        number.inspect(|_| _ = self.advance()).map_or_else(|| self.expected("a number that is in range"), Ok)
    }

    pub fn bytes(&mut self) -> Result<Cow<'a, [u8]>> {
        Ok(self.expect_kind(Kind::String, "a string")?.unescaped())
    }

    pub fn string(&mut self) -> Result<Text> {
        self.bytes().map(|bytes| self.module.pool.add_slice(&bytes))
    }

    /// Stores a string that is likely to come again.
    pub fn intern(&mut self, word: Cow<'a, [u8]>) -> Text {
        *self.words.entry(word).or_insert_with_key(|word| self.module.pool.add_slice(word))
    }

    /// Reads items, separated by commas, up to and including `close`.
    pub fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.eat(close) {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if self.eat(close) {
                return Ok(items);
            }
            if !self.eat(b',') {
                return self.expected(&format!("`,` or `{}`", char::from(close)));
            }
        }
    }

    pub fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let result = inside(self)?;
        self.expect(b')').map(|()| result)
    }

    pub fn address_space(&mut self) -> Result<Option<u32>> {
        let space = |parser: &mut Self| match (parser.token.kind, parser.token.text) {
            (Kind::String, &[letter @ (b'A' | b'G' | b'P')]) => {
                parser.bytes().map(|_| parser.module.default_space(letter))
            }
            _ => parser.number(),
        };
        self.eat_word("addrspace").then(|| self.parenthesized(space)).transpose()
    }

    /// The number after `align`.
    pub fn alignment(&mut self) -> Result<Option<Alignment>> {
        let start = self.token.start;
        match self.number::<u64>()? {
            0 => Ok(None),
            bytes if bytes.is_power_of_two() => Ok(Some(Alignment(bytes.trailing_zeros() as u8))),
            _ => Err(Failure::new(start, "an alignment must be a power of two")),
        }
    }
}
