//! The bitcode reader.
//!
//! A module's tables are read at once. A function's body is decoded when it is asked for, from tables that no longer
//! change, so any number of bodies can be decoded at the same time and none need be kept.

mod attributes;
mod constants;
mod decoder;
mod derived;
mod error;
mod flags;
mod function;
mod globals;
mod instructions;
mod locate;
mod metadata;
mod module;
mod operands;
mod records;
mod schema;
mod stream;
mod types;

use std::ops::Range;

pub use error::BitcodeError;
use error::{Fault, Result, ensure};
use locate::TopKind;
pub use locate::{find_modules, is_bitcode};
pub(crate) use records::file_lines;
pub(crate) use stream::BlockHeader;
use stream::{BlockInfo, Cursor, Record};

use crate::LARGEST_INPUT;
use crate::model::{Body, GlobalId, Module, Note, Topic};

mod block {
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const USE_LISTS: u64 = 18;
    pub const THIN_SUMMARY: u64 = 20;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const FULL_SUMMARY: u64 = 24;
    pub const SYNC_SCOPES: u64 = 26;
}

/// What a module keeps of its bitcode, to decode bodies and to account for the rest.
#[derive(Debug, Default)]
pub(crate) struct Encoding<'a> {
    /// From the magic number on.
    pub bytes: &'a [u8],
    info: BlockInfo,
    tables: decoder::Tables,
    numbered: decoder::Numbered,
    /// The parts of the string table that the module uses, in the order of their records.
    names: Vec<Range<usize>>,
    /// The module's hash, and the bytes that it covers.
    hash: Option<(Vec<u8>, Range<usize>)>,
    summaries: Vec<BlockHeader>,
}

impl Encoding<'_> {
    fn open(&self, header: BlockHeader) -> Cursor<'_> {
        Cursor::open(self.bytes, header, &self.info)
    }

    pub fn body(&self, module: &Module, id: GlobalId, header: BlockHeader) -> Result<Body, BitcodeError> {
        function::read(self, module, id, header).map_err(|fault| BitcodeError {
            function: Some(format!("@{}", module.name(id).escape_ascii())),
            ..fault.at_bit(header.entry)
        })
    }
}

/// A bitcode file: its modules, and the tables that they share.
#[derive(Default)]
pub(crate) struct File<'a> {
    pub modules: Vec<Module<'a>>,
    pub string_tables: Vec<&'a [u8]>,
    /// Each with the index of its string table.
    pub symbol_tables: Vec<(&'a [u8], usize)>,
    table_of_module: Vec<usize>,
    notes: Vec<Note>,
}

/// The blob that is the only record of a table's block.
fn blob(bytes: &[u8], header: BlockHeader) -> Result<&[u8]> {
    static NO_INFO: BlockInfo = BlockInfo::EMPTY;
    let (mut cursor, mut record) = (Cursor::open(bytes, header, &NO_INFO), Record::default());
    let (has_record, blob) = (cursor.next_record(&mut record)?, record.blob);
    let is_plain = has_record && record.code == 1 && record.operands.is_empty() && !cursor.next_record(&mut record)?;
    ensure(is_plain, "a string or symbol table is malformed")?;
    Ok(blob)
}

impl<'a> File<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self, BitcodeError> {
        ensure(file.len() <= LARGEST_INPUT, "the file is larger than 1 GiB").map_err(|fault| fault.at_bit(0))?;
        let magic = locate::magic_position(file).ok_or(Fault("it has no magic number").at_bit(0))?;
        let (wrapper, bytes) = file.split_at(magic);
        let (mut result, mut modules, mut identification, mut end) = (Self::default(), Vec::new(), None, 4);
        for top in locate::top_blocks(bytes, 0) {
            let locate = |fault: Fault| fault.at_bit(top.bytes.start * 8);
            let header = BlockHeader::at_top_level(bytes, top.bytes.start).map_err(locate)?;
            // A string table serves what comes before it.
            let table = result.string_tables.len();
            match top.kind {
                TopKind::Identification => {
                    ensure(identification.replace(header).is_none(), "a module is missing").map_err(locate)?;
                }
                TopKind::Module => modules.push((identification.take(), header, table)),
                TopKind::StringTable => result.string_tables.push(blob(bytes, header).map_err(locate)?),
                TopKind::SymbolTable => result.symbol_tables.push((blob(bytes, header).map_err(locate)?, table)),
            }
            end = top.bytes.end;
        }
        let is_whole = !modules.is_empty() && identification.is_none();
        ensure(is_whole, "the file is cut short, or holds no module").map_err(|fault| fault.at_bit(end * 8))?;
        for (identification, header, table) in modules {
            let strings = result.string_tables.get(table).copied().unwrap_or_default();
            result.modules.push(module::read(bytes, identification, header, strings)?);
            result.table_of_module.push(table);
        }
        result.note_surroundings(wrapper, end, &bytes[end..]);
        Ok(result)
    }

    /// Notes the wrapper, less a size that is right, and what follows the blocks, less a wrapped file's padding.
    fn note_surroundings(&mut self, wrapper: &[u8], size: usize, after: &[u8]) {
        if !wrapper.is_empty() {
            let mut wrapper = wrapper.to_vec();
            let is_right = |field: &&mut [u8]| **field == (size as u32).to_le_bytes();
            wrapper.get_mut(12..16).filter(is_right).into_iter().for_each(|field| field.copy_from_slice(b"size"));
            self.notes.push(Note::new(Topic::Wrapper, format!("wrapper \"{}\"", wrapper.escape_ascii())));
        }
        let padding = if wrapper.is_empty() { 0 } else { (wrapper.len() + size).wrapping_neg() % 16 };
        if after != &[0; 16][..padding] {
            let lines = after.chunks(32).map(|chunk| format!("after the last block \"{}\"", chunk.escape_ascii()));
            self.notes.extend(lines.map(|line| Note::new(Topic::Wrapper, line)));
        }
    }
}
