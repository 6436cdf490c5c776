//! What a writer derives from its modules: the symbol table, the string table, summaries and hashes.
//!
//! Each becomes notes that hold no offsets or value numbers, so two files have the same notes except where the globals
//! that they are about differ.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashMap;
use sha1::{Digest, Sha1};

use super::error::{Fault, Result};
use super::operands::narrow;
use super::stream::Record;
use super::{Encoding, File};
use crate::model::{Global, GlobalKind, Linkage, Module, Note, Topic, Value, Visibility};

impl File<'_> {
    pub(crate) fn hashes(&self) -> impl Iterator<Item = &[u8]> {
        self.modules.iter().filter_map(|module| Some(&module.encoding.as_ref()?.hash.as_ref()?.0[..]))
    }

    pub(crate) fn derived_notes(&self) -> Vec<Note> {
        let mut notes = self.notes.clone();
        let mut named = vec![Vec::new(); self.string_tables.len()];
        for (module, &table) in self.modules.iter().zip(&self.table_of_module) {
            let Some(encoding) = &module.encoding else { continue };
            let (strings, mut own) =
                (self.string_tables.get(table).copied().unwrap_or_default(), encoding.names.clone());
            notes.extend(encoding.hash_note(strings));
            encoding.name_tables(module, &mut notes);
            if encoding.summary(module, strings, &mut own, &mut notes).is_err() {
                let blocks = encoding.summaries.iter().map(|header| header.contents(encoding.bytes).escape_ascii());
                notes.extend(blocks.map(|bytes| Note::new(Topic::Summary, format!("unreadable: {bytes}"))));
            }
            named.get_mut(table).into_iter().for_each(|named| named.append(&mut own));
        }
        for &(bytes, table) in &self.symbol_tables {
            let strings = self.string_tables.get(table).copied().unwrap_or_default();
            let mut reader = SymbolTable { bytes, strings, read: Vec::new(), named: Vec::new(), notes: Vec::new() };
            if reader.read(&self.modules).is_some() {
                notes.append(&mut reader.notes);
                named.get_mut(table).into_iter().for_each(|named| named.append(&mut reader.named));
            } else {
                reader.read.clear();
            }
            notes.extend(gaps(bytes, reader.read, Topic::SymbolTable));
        }
        for (strings, named) in self.string_tables.iter().zip(named) {
            notes.extend(gaps(strings, named, Topic::StringTable));
        }
        notes
    }
}

/// A note for each run of `bytes` that none of `covered` holds.
fn gaps(bytes: &[u8], mut covered: Vec<Range<usize>>, topic: Topic) -> Vec<Note> {
    covered.push(bytes.len()..bytes.len());
    covered.sort_unstable_by_key(|range| range.start);
    let (mut notes, mut end) = (Vec::new(), 0);
    for range in covered {
        if range.start > end {
            notes.push(Note::new(topic, format!("unused bytes \"{}\"", bytes[end..range.start].escape_ascii())));
        }
        end = end.max(range.end);
    }
    notes
}

impl Encoding<'_> {
    /// The hash covers the module block up to its own record, after the names of its comdats and globals.
    fn hash_note(&self, strings: &[u8]) -> Option<Note> {
        let (hash, covered) = self.hash.as_ref()?;
        let mut hasher = Sha1::new();
        self.names.iter().filter_map(|name| strings.get(name.clone())).for_each(|name| hasher.update(name));
        hasher.update(&self.bytes[covered.clone()]);
        let text = if hasher.finalize()[..] == hash[..] {
            Note::RIGHT_HASH.into()
        } else {
            hash.iter().fold("module hash: ".to_owned(), |text, byte| text + &format!("{byte:02x}"))
        };
        Some(Note::new(Topic::Hash, text))
    }

    fn name_tables(&self, module: &Module, notes: &mut Vec<Note>) {
        let mut kinds: Vec<_> = self.tables.attachment_kinds.iter().collect();
        kinds.sort_unstable_by_key(|(number, _)| **number);
        let kinds = kinds.into_iter().map(|(_, name)| ("metadata kind", name));
        let tags = self.tables.bundle_tags.iter().map(|name| ("bundle tag", name));
        let scopes = self.tables.sync_scopes.iter().map(|name| ("synchronization scope", name));
        notes.extend(kinds.chain(tags).chain(scopes).map(|(what, &name)| {
            let name = module.pool.slice(name);
            Note { topic: Topic::NameTables, about: name.into(), text: format!("{what} \"{}\"", name.escape_ascii()) }
        }));
    }

    /// Adds the parts of the string table that it uses to `named`.
    fn summary(
        &self,
        module: &Module,
        strings: &[u8],
        named: &mut Vec<Range<usize>>,
        notes: &mut Vec<Note>,
    ) -> Result<()> {
        let name = |number: u64| match self.numbered.values.get(usize::try_from(number).ok()?)?.value {
            Value::Global(id) => Some(module.name(id)),
            _ => None,
        };
        for &header in &self.summaries {
            let (mut cursor, mut record) = (self.open(header), Record::default());
            // Records about type tests, parameters and call sites come before their function's.
            let mut waiting = notes.len();
            while cursor.next_record(&mut record)? {
                let operands = &record.operands;
                let references = operands.get(4).map_or(0, |&count| count.min(operands.len() as u64) as usize);
                let is_value = |at: usize| match record.code {
                    FUNCTION => at == 0 || at >= 7,
                    PROFILED | WEIGHTED => {
                        at == 0 || at >= 7 && (at < 7 + references || (at - 7 - references).is_multiple_of(2))
                    }
                    VARIABLE => at == 0 || at >= 3,
                    ALIAS => at != 1,
                    COMPATIBLE_TABLES => at >= 3 && at % 2 == 1,
                    VIRTUAL_TABLE => {
                        let count = operands.get(3).map_or(0, |&count| count.min(operands.len() as u64) as usize);
                        at == 0 || at >= 4 && (at < 4 + count || (at - 4 - count).is_multiple_of(2))
                    }
                    _ => false,
                };
                let mut text = format!("summary record {}:", record.code);
                let string_count = match record.code {
                    CHECKED_DEFINITIONS | CHECKED_DECLARATIONS => operands.len() / 2,
                    TYPE | COMPATIBLE_TABLES => 1,
                    _ => 0,
                };
                for &[start, length] in operands.as_chunks().0.iter().take(string_count) {
                    let range = narrow(start)?..narrow(start.saturating_add(length))?;
                    let string = strings.get(range.clone()).ok_or(Fault("a name is outside of the string table"))?;
                    _ = write!(text, " \"{}\"", string.escape_ascii());
                    named.push(range);
                }
                for (at, &operand) in operands.iter().enumerate().skip(2 * string_count) {
                    _ = match name(operand).filter(|_| is_value(at)) {
                        // The number that makes a name such as `.str.3` unique changes with other code.
                        Some(name) => {
                            write!(text, " @{}", name.trim_end_with(|c| c == '.' || c.is_ascii_digit()).escape_ascii())
                        }
                        None => write!(text, " {operand}"),
                    };
                }
                let is_of_all = record.code == BLOCK_COUNT || string_count > 0;
                let about = match record.code {
                    _ if is_of_all => Some(Note::ALL_CODE),
                    _ => operands.first().and_then(|&first| name(first)).filter(|_| is_value(0)),
                };
                notes.push(Note::new(Topic::Summary, text));
                if about.is_some() || matches!(record.code, VERSION | FLAGS) {
                    let from = if is_of_all { notes.len() - 1 } else { waiting };
                    notes[from..].iter_mut().for_each(|note| note.about = about.unwrap_or_default().into());
                    waiting = notes.len();
                }
            }
        }
        Ok(())
    }
}

const FUNCTION: u64 = 1;
const PROFILED: u64 = 2;
const VARIABLE: u64 = 3;
const ALIAS: u64 = 7;
const VERSION: u64 = 10;
const CHECKED_DEFINITIONS: u64 = 17;
const CHECKED_DECLARATIONS: u64 = 18;
const WEIGHTED: u64 = 19;
const FLAGS: u64 = 20;
const TYPE: u64 = 21;
const COMPATIBLE_TABLES: u64 = 22;
const VIRTUAL_TABLE: u64 = 23;
const BLOCK_COUNT: u64 = 24;

/// Whether a symbol's name and flags are what its global makes them, as far as the global alone decides that.
fn agrees(global: &Global, [name, in_ir]: [&[u8]; 2], flags: usize, has_comdat: bool) -> bool {
    use Linkage::{AvailableExternally, Common, ExternWeak, LinkOnce, LinkOnceOdr, Weak, WeakOdr};
    let linkage = global.linkage;
    let bits = [
        (0, global.visibility == Some(Visibility::Hidden)),
        (1, global.visibility == Some(Visibility::Protected)),
        (3, global.is_declaration() || linkage == AvailableExternally),
        (4, matches!(linkage, LinkOnce | LinkOnceOdr | Weak | WeakOdr | ExternWeak)),
        (5, linkage == Common),
        (8, global.thread_local.is_some()),
        (10, !linkage.is_local()),
    ];
    let is_alias = matches!(global.kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_));
    bits.iter().all(|&(bit, is_set)| (flags >> bit & 1 == 1) == is_set)
        && flags >> 14 == 0
        && (is_alias || has_comdat == global.comdat.is_some())
        && name.contains_str(in_ir.strip_prefix(b"\x01").unwrap_or(in_ir))
}

/// The linker's table of a file's symbols: little-endian words, with strings and arrays as an offset and a length.
struct SymbolTable<'a> {
    bytes: &'a [u8],
    strings: &'a [u8],
    read: Vec<Range<usize>>,
    named: Vec<Range<usize>>,
    notes: Vec<Note>,
}

impl<'a> SymbolTable<'a> {
    const HAS_MORE: usize = 1 << 2;

    fn word(&mut self, at: usize) -> Option<usize> {
        let word = u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?);
        self.read.push(at..at + 4);
        Some(word as usize)
    }

    fn string(&mut self, at: usize) -> Option<&'a [u8]> {
        let (start, length) = (self.word(at)?, self.word(at + 4)?);
        let string = self.strings.get(start..)?.get(..length)?;
        self.named.push(start..start + length);
        Some(string)
    }

    /// Where each element of an array is.
    fn array(&mut self, at: usize, size: usize) -> Option<Vec<usize>> {
        let (start, count) = (self.word(at)?, self.word(at + 4)?);
        self.bytes.get(start..)?.get(..count.checked_mul(size)?)?;
        Some((0..count).map(|index| start + index * size).collect())
    }

    fn note(&mut self, topic: Topic, about: &[u8], text: String) {
        self.notes.push(Note { topic, about: about.into(), text });
    }

    fn read<'m>(&mut self, in_file: &'m [Module]) -> Option<()> {
        let (version, producer) = (self.word(0)?, self.string(4)?);
        self.note(Topic::Producer, b"", format!("symbol table {version} by {}", producer.escape_ascii()));
        let (modules, symbols) = (self.array(12, 12)?, self.array(28, 24)?);
        let comdats = self.array(20, if version >= 3 { 12 } else { 8 })?;
        let mut more = self.array(36, if version >= 1 { 24 } else { 16 })?.into_iter();
        let mut next = 0;
        let mut owners = Vec::new();
        for (index, at) in modules.into_iter().enumerate() {
            (self.word(at)? == next).then_some(())?;
            next = self.word(at + 4).filter(|&end| end <= symbols.len())?;
            let first_more = self.word(at + 8)?;
            (index > 0 || first_more == 0).then_some(())?;
            owners.resize(next, index);
        }
        (next == symbols.len()).then_some(())?;
        let by_name =
            |module: &'m Module| module.order.iter().map(|&id| (module.name(id), module.global(id))).collect();
        let globals: Vec<HashMap<_, _>> = in_file.iter().map(by_name).collect();
        for (at, owner) in symbols.into_iter().zip(owners) {
            let (name, in_ir) = (self.string(at)?, self.string(at + 8)?);
            let (comdat, flags) = (self.word(at + 16)?, self.word(at + 20)?);
            let mut text = format!("symbol {} for {}, flags {flags:#x}", name.escape_ascii(), in_ir.escape_ascii());
            if comdat != u32::MAX as usize {
                let at = *comdats.get(comdat)?;
                let selection = if version >= 3 { self.word(at + 8)? } else { 0 };
                _ = write!(text, ", comdat {} ({selection})", self.string(at)?.escape_ascii());
            }
            if flags & Self::HAS_MORE != 0 {
                let at = more.next()?;
                let (size, alignment, fallback) = (self.word(at)?, self.word(at + 4)?, self.string(at + 8)?);
                let section = if version >= 1 { self.string(at + 16)? } else { b"" };
                let (fallback, section) = (fallback.escape_ascii(), section.escape_ascii());
                _ = write!(text, ", size {size}, align {alignment}, fallback \"{fallback}\", section \"{section}\"");
            }
            // An entry that contradicts its global follows from nothing.
            let about = match globals.get(owner)?.get(in_ir) {
                _ if in_ir.is_empty() => Note::ASSEMBLY,
                Some(global) if agrees(global, [name, in_ir], flags, comdat != u32::MAX as usize) => in_ir,
                _ => b"",
            };
            self.note(Topic::SymbolTable, about, text);
        }
        for (at, what, about) in
            [(44, "triple", Note::TRIPLE), (52, "source", Note::SOURCE), (60, "options", Note::LINKING)]
        {
            let text = format!("{what} \"{}\"", self.string(at)?.escape_ascii());
            self.note(Topic::SymbolTable, about, text);
        }
        for at in if version >= 2 { self.array(68, 8)? } else { Vec::new() } {
            let text = format!("library \"{}\"", self.string(at)?.escape_ascii());
            self.note(Topic::SymbolTable, Note::LINKING, text);
        }
        Some(())
    }
}
