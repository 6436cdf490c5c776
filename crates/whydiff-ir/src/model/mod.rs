//! The one model of a module that both readers build, and that the printer, the comparison and the runner read.

mod attributes;
mod global;
mod instruction;
mod keywords;
mod metadata;
mod pool;
mod scope;
mod types;
mod value;
mod vocabulary;

use std::borrow::Cow;

pub use attributes::*;
pub use global::*;
pub use instruction::*;
pub use keywords::*;
pub use metadata::*;
pub use pool::*;
pub use scope::*;
pub use types::*;
pub use value::*;
pub use vocabulary::*;

use crate::bitcode::{BitcodeError, Encoding};

/// The newest release whose spelling is known, which is assumed where a file does not say.
pub const NEWEST_RELEASE: u32 = 22;

/// How deeply types, constants and inline metadata may nest.
pub const DEEPEST_NESTING: usize = 200;

/// How a module is spelled, where releases differ.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub release: u32,
    /// Numbered blocks are introduced by a comment, not a label.
    pub label_comments: bool,
    /// Numbered arguments are not written in a definition.
    pub bare_arguments: bool,
    /// Uniform vectors are written with `splat`.
    pub splats: bool,
}

impl Dialect {
    pub fn of_release(release: u32) -> Self {
        Self { release, label_comments: release < 9, bare_arguments: release < 10, splats: release >= 20 }
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self::of_release(NEWEST_RELEASE)
    }
}

/// What a part of a file is about that is no part of the module's meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    Producer,
    ModuleName,
    Comments,
    Layout,
    Unused,
    UseLists,
    Wrapper,
    NameTables,
    Offsets,
    Hash,
    Summary,
    SymbolTable,
    StringTable,
    UnknownBlocks,
}

/// Such a part, as a line of text. Readers keep these so that a comparison can account for them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub topic: Topic,
    /// The name of what it is derived from, if anything.
    pub about: Box<[u8]>,
    pub text: String,
}

impl Note {
    // What a note may be about besides a global. No global's name holds a zero byte.
    pub const ALL_CODE: &'static [u8] = b"\0code";
    pub const ASSEMBLY: &'static [u8] = b"\0assembly";
    pub const TRIPLE: &'static [u8] = b"\0triple";
    pub const SOURCE: &'static [u8] = b"\0source";
    pub const LINKING: &'static [u8] = b"\0linking";

    /// The text of the note for a module hash that is what it should be.
    pub const RIGHT_HASH: &'static str = "module hash: right";

    pub fn new(topic: Topic, text: impl Into<String>) -> Self {
        Self { topic, about: Box::default(), text: text.into() }
    }
}

/// A module of LLVM IR. One that was read from bitcode borrows the bytes, and decodes a function when it is needed.
#[derive(Debug, Default)]
pub struct Module<'a> {
    pub(crate) pool: Pool,
    pub(crate) types: Types,
    pub(crate) attributes: Attributes,
    pub(crate) dialect: Dialect,
    pub(crate) source_filename: Option<Text>,
    pub(crate) data_layout: Text,
    pub(crate) triple: Text,
    pub(crate) assembly: Vec<u8>,
    pub(crate) comdats: Vec<Comdat>,
    pub(crate) globals: Vec<Global>,
    /// The globals in the order of their definitions.
    pub(crate) order: Vec<GlobalId>,
    pub(crate) named_metadata: Vec<NamedMetadata>,
    /// The numbers that a text gave its nodes, in ascending order.
    pub(crate) written_numbers: Vec<(u32, MetadataId)>,
    pub(crate) use_lists: Vec<UseList>,
    /// Lines of text that are kept as they are: summary entries and `uselistorder_bb`.
    pub(crate) verbatim: Vec<Text>,
    pub(crate) notes: Vec<Note>,
    pub(crate) encoding: Option<Box<Encoding<'a>>>,
}

impl Module<'_> {
    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope::new(self, None)
    }

    pub(crate) fn global(&self, id: GlobalId) -> &Global {
        &self.globals[id.index()]
    }

    pub(crate) fn name(&self, id: GlobalId) -> &[u8] {
        self.pool.slice(self.global(id).name)
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.order.iter().copied().find(|&id| self.name(id) == name)
    }

    /// The body of a function that has one.
    pub(crate) fn body(&self, id: GlobalId) -> Result<Option<Cow<'_, Body>>, BitcodeError> {
        Ok(match (self.global(id).code(), &self.encoding) {
            (Some(Code::Parsed(body, _)), _) => Some(Cow::Borrowed(body)),
            (Some(Code::Encoded(block)), Some(encoding)) => Some(Cow::Owned(encoding.body(self, id, *block)?)),
            _ => None,
        })
    }

    /// The address space that the data layout gives after `letter`: `P` for code, `A` for the stack.
    pub(crate) fn default_space(&self, letter: u8) -> u32 {
        let mut parts = self.pool.slice(self.data_layout).split(|&byte| byte == b'-');
        parts.find_map(|part| str::from_utf8(part.strip_prefix(&[letter])?).ok()?.parse().ok()).unwrap_or(0)
    }
}
