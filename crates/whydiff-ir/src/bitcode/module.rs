//! The module block.

use std::ops::Range;

use bstr::ByteSlice;

use super::attributes::{self, Groups};
use super::decoder::{Decoder, Numbered};
use super::error::{BitcodeError, Fault, Result, ensure};
use super::operands::{Operands, entry, narrow, string, text};
use super::schema::Spellings;
use super::stream::{BlockHeader, BlockInfo, Cursor, Entry, Record};
use super::{Encoding, block, records, types};
use crate::model::{
    Code, Dialect, GlobalId, GlobalKind, Module, NEWEST_RELEASE, Note, Pool, Selection, Text, Topic, Value,
};

mod code {
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const DATA_LAYOUT: u64 = 3;
    pub const ASSEMBLY: u64 = 4;
    pub const SECTION: u64 = 5;
    pub const COLLECTOR: u64 = 11;
    pub const NAMES_OFFSET: u64 = 13;
    pub const SOURCE_FILENAME: u64 = 16;
    pub const HASH: u64 = 17;
}

pub struct ModuleReader<'a> {
    pub module: Module<'a>,
    pub encoding: Encoding<'a>,
    /// From version 2, names are in the string table.
    pub version: u64,
    pub strings: &'a [u8],
    pub sections: Vec<Text>,
    pub collectors: Vec<Text>,
    /// The value numbers of each global's operands, which come later.
    pub operands: Vec<[Option<u64>; 3]>,
    /// The functions that have bodies, which come in the same order.
    pub defined: Vec<GlobalId>,
    bodies: usize,
    groups: Groups,
    /// The bit that offsets count from.
    origin: usize,
    names_offset: Option<u64>,
}

pub fn read<'a>(
    bytes: &'a [u8],
    identification: Option<BlockHeader>,
    header: BlockHeader,
    strings: &'a [u8],
) -> Result<Module<'a>, BitcodeError> {
    let mut reader = ModuleReader {
        module: Module::default(),
        encoding: Encoding { bytes, ..Encoding::default() },
        version: 0,
        strings,
        sections: Vec::new(),
        collectors: Vec::new(),
        operands: Vec::new(),
        defined: Vec::new(),
        bodies: 0,
        groups: Groups::default(),
        origin: identification.unwrap_or(header).entry - 32,
        names_offset: None,
    };
    reader.identify(identification).map_err(|fault| fault.at_bit(reader.origin))?;
    let no_info = BlockInfo::default();
    let (mut cursor, mut record) = (Cursor::open(bytes, header, &no_info), Record::default());
    loop {
        let position = cursor.position();
        let step = cursor.next(&mut record).and_then(|entry| match entry {
            Entry::Record => reader.record(&record, header.start..position).map(|()| true),
            Entry::Block(inner) => reader.block(inner).map(|()| true),
            Entry::End => reader.finish().map(|()| false),
        });
        if !step.map_err(|fault| fault.at_bit(position))? {
            return Ok(Module { encoding: Some(Box::new(reader.encoding)), ..reader.module });
        }
    }
}

/// The major version in a producer such as `LLVM14.0.6` or `LLVM22.1.2-rust-1.95.0-stable`.
fn release_of(producer: &[u8]) -> Option<u32> {
    producer.strip_prefix(b"LLVM")?.split_str(".").next()?.to_str().ok()?.parse().ok()
}

impl ModuleReader<'_> {
    fn note(&mut self, topic: Topic, text: String) {
        self.module.notes.push(Note::new(topic, text));
    }

    fn identify(&mut self, identification: Option<BlockHeader>) -> Result<()> {
        // The identification block came with LLVM 3.8.
        let mut release = 3;
        if let Some(header) = identification {
            let no_info = BlockInfo::default();
            let (mut cursor, mut record) = (Cursor::open(self.encoding.bytes, header, &no_info), Record::default());
            while cursor.next_record(&mut record)? {
                if record.code == 1 {
                    let producer = string(&record.operands)?;
                    release = release_of(&producer).unwrap_or(NEWEST_RELEASE);
                    self.note(Topic::Producer, format!("producer: {}", producer.escape_ascii()));
                } else {
                    ensure((record.code, &record.operands[..]) == (2, &[0]), "the bitcode is of an unknown epoch")?;
                }
            }
        }
        let (pool, tables) = (&mut self.module.pool, &mut self.encoding.tables);
        self.module.dialect = Dialect::of_release(release);
        self.module.types.opaque_pointers = release >= 15;
        tables.release = release;
        tables.spellings = Spellings::new(pool);
        tables.sync_scopes = vec![pool.add_slice(b"singlethread"), Text::default()];
        Ok(())
    }

    /// `before` is the bits of the block that come before the record.
    fn record(&mut self, record: &Record, before: Range<usize>) -> Result<()> {
        let (mut operands, pool) = (Operands(&record.operands), &mut self.module.pool);
        match record.code {
            code::VERSION => {
                self.version = operands.take()?;
                ensure(matches!(self.version, 1 | 2), "the module is of an unknown version")?;
            }
            code::TRIPLE => self.module.triple = text(operands.rest(), pool)?,
            code::DATA_LAYOUT => {
                self.module.data_layout = text(operands.rest(), pool)?;
                self.encoding.tables.stack_space = self.module.default_space(b'A');
            }
            code::SOURCE_FILENAME => self.module.source_filename = Some(text(operands.rest(), pool)?),
            code::ASSEMBLY => self.module.assembly.extend(string(operands.rest())?),
            code::SECTION => self.sections.push(text(operands.rest(), pool)?),
            code::COLLECTOR => self.collectors.push(text(operands.rest(), pool)?),
            code::NAMES_OFFSET => self.names_offset = Some(operands.take()?),
            code::HASH => {
                let hash = operands.rest().iter().flat_map(|&word| (word as u32).to_be_bytes()).collect();
                self.encoding.hash = Some((hash, before.start / 8..before.end / 32 * 4));
            }
            code => self.global_record(code, &mut operands)?,
        }
        operands.finish()
    }

    /// Runs `read` on a block, with the module's values and metadata.
    fn decode<T>(&mut self, header: BlockHeader, read: impl FnOnce(&mut Decoder, Cursor) -> Result<T>) -> Result<T> {
        let Encoding { bytes, info, tables, numbered, .. } = &mut self.encoding;
        let mut decoder = Decoder {
            tables,
            types: &self.module.types,
            outer_pool: None,
            outer: &Numbered::default(),
            pool: &mut self.module.pool,
            own: numbered,
            next_local: 0,
            locals_needed: 0,
        };
        let result = read(&mut decoder, Cursor::open(bytes, header, info))?;
        ensure(decoder.locals_needed == 0, "a value is not defined")?;
        Ok(result)
    }

    fn block(&mut self, header: BlockHeader) -> Result<()> {
        let (module, encoding) = (&mut self.module, &mut self.encoding);
        let cursor = Cursor::open(encoding.bytes, header, &encoding.info);
        let is_numbered = matches!(header.id, block::TYPES | block::CONSTANTS | block::METADATA | BlockInfo::ID);
        ensure(!is_numbered || self.bodies == 0, "a table follows the functions that use it")?;
        match header.id {
            BlockInfo::ID => encoding.info = BlockInfo::read(encoding.bytes, header)?,
            block::TYPES => encoding.tables.types = types::read(cursor, &mut module.types)?,
            block::ATTRIBUTE_GROUPS => {
                let tables = &encoding.tables;
                self.groups = attributes::read_groups(cursor, &tables.types, tables.release, &mut module.attributes)?;
            }
            block::ATTRIBUTE_LISTS => attributes::read_lists(cursor, &self.groups, &mut module.attributes)?,
            block::BUNDLE_TAGS => encoding.tables.bundle_tags = names(cursor, &mut module.pool)?,
            block::SYNC_SCOPES => encoding.tables.sync_scopes = names(cursor, &mut module.pool)?,
            block::CONSTANTS => self.decode(header, |decoder, cursor| decoder.constants(cursor))?,
            block::METADATA | block::METADATA_KINDS => {
                let extras = self.decode(header, |decoder, cursor| decoder.metadata_block(cursor))?;
                self.module.named_metadata.extend(extras.named);
                self.module.notes.extend(extras.notes);
                self.encoding.tables.attachment_kinds.extend(extras.kinds);
                for (global, attachments) in extras.attachments {
                    self.module.globals[global.index()].attachments = attachments;
                }
            }
            block::USE_LISTS => {
                let mut lists = Vec::new();
                self.decode(header, |decoder, cursor| decoder.use_lists(cursor, 0, &mut lists))?;
                self.module.use_lists.extend(lists);
            }
            block::FUNCTION => {
                let id = self.defined.get(self.bodies).ok_or(Fault("a body belongs to no function"))?;
                if let GlobalKind::Function(function) = &mut module.globals[id.index()].kind {
                    function.code = Some(Code::Encoded(header));
                }
                self.bodies += 1;
            }
            block::VALUE_NAMES => self.global_names(header)?,
            block::THIN_SUMMARY | block::FULL_SUMMARY => encoding.summaries.push(header),
            _ => {
                let lines = records::block_lines(encoding.bytes, header, &encoding.info);
                module.notes.extend(lines.into_iter().map(|line| Note::new(Topic::UnknownBlocks, line)));
            }
        }
        Ok(())
    }

    fn is_offset_of(&self, words: u64, header: BlockHeader) -> bool {
        (header.entry - self.origin) as u64 / 32 == words
    }

    /// The offsets of the bodies, and before version 2, the names of the globals.
    fn global_names(&mut self, header: BlockHeader) -> Result<()> {
        let mut wrong = Vec::new();
        if let Some(offset) = self.names_offset.filter(|&offset| !self.is_offset_of(offset, header)) {
            wrong.push(format!("wrong offset of the function index: {offset}"));
        }
        let (mut cursor, mut record) = (self.encoding.open(header), Record::default());
        while cursor.next_record(&mut record)? {
            let mut operands = Operands(&record.operands);
            let value = self.encoding.numbered.values.get(narrow::<usize>(operands.take()?)?).map(|typed| typed.value);
            let Some(Value::Global(id)) = value else { return Err(Fault("a name is for nothing that can have one")) };
            if record.code == 3 {
                let offset = operands.take()?;
                let code = self.module.global(id).code();
                if !matches!(code, Some(&Code::Encoded(body)) if self.is_offset_of(offset, body)) {
                    wrong.push(format!("wrong offset of {}: {offset}", self.module.name(id).escape_ascii()));
                }
            }
            if self.version < 2 {
                self.module.globals[id.index()].name = text(operands.rest(), &mut self.module.pool)?;
            }
            operands.finish()?;
        }
        self.module.notes.extend(wrong.into_iter().map(|text| Note::new(Topic::Offsets, text)));
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        ensure(self.bodies == self.defined.len(), "a function's body is missing")?;
        let values = &self.encoding.numbered.values;
        for (global, numbers) in self.module.globals.iter_mut().zip(&self.operands) {
            let mut operands = [None; 3];
            for (operand, number) in operands.iter_mut().zip(numbers) {
                let typed = number.map(|number| entry(values, number, "a value is not defined"));
                *operand = typed.transpose()?.map(|typed| typed.value);
            }
            match &mut global.kind {
                GlobalKind::Variable(variable) => variable.initializer = operands[0],
                GlobalKind::Function(function) => function.extras = operands,
                GlobalKind::Alias(target) | GlobalKind::IFunc(target) => *target = operands[0].unwrap_or(*target),
            }
        }
        self.module.order = (0..self.module.globals.len()).map(GlobalId::new).collect();
        if self.module.dialect.release < 13 {
            let renamed = self.module.comdats.iter_mut().filter(|comdat| comdat.selection == Selection::NoDeduplicate);
            renamed.for_each(|comdat| comdat.selection = Selection::NoDuplicates);
        }
        Ok(())
    }
}

fn names(mut cursor: Cursor, pool: &mut Pool) -> Result<Vec<Text>> {
    let (mut names, mut record) = (Vec::new(), Record::default());
    while cursor.next_record(&mut record)? {
        names.push(text(&record.operands, pool)?);
    }
    Ok(names)
}
