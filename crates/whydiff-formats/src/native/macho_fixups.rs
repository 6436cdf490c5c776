//! dyld's tables: the pointers that it slides, the symbols that it binds, and the exports.

use bstr::ByteSlice;
use bytes::Bytes;

use super::program::{Note, Program};
use crate::cursor::Cursor;
use crate::record::{Record, is_zero};
use crate::survey::Allowance;
use crate::{Container, Error};

const CUT_SHORT: &str = "a table of dyld's is cut short";
const LONGEST_NAME: usize = 4096;

/// What a table says about one address.
#[derive(Hash)]
enum Fixup {
    /// The pointer that is stored there slides.
    Slide,
    /// The eight bytes there become a pointer.
    Chained(u64),
    /// The eight bytes there become the address of a symbol.
    ChainedImport(String),
    Bind(String),
}

pub(super) struct Fixups<'a> {
    pub(super) program: &'a mut Program,
    pub(super) file: &'a mut Container,
    /// The address of each segment.
    pub(super) segments: &'a [u64],
    /// Of an address.
    pub(super) width: u64,
    /// A table has no more entries than the sections have room for addresses.
    pub(super) most_entries: usize,
}

/// The entries of one table.
struct Found<'a> {
    entries: Vec<(u64, Fixup)>,
    most: usize,
    allowance: &'a mut Allowance,
}

impl Found<'_> {
    fn push(&mut self, address: u64, fixup: Fixup) -> Result<(), Error> {
        let words = if let Fixup::ChainedImport(words) | Fixup::Bind(words) = &fixup { words.len() } else { 0 };
        self.allowance.charge(size_of::<(u64, Fixup)>() + words)?;
        self.entries.push((address, fixup));
        (self.entries.len() <= self.most).then_some(()).ok_or(Error::malformed("it has too many entries", 0))
    }
}

impl Fixups<'_> {
    /// Adds the table that has this `name`. One that cannot be read is a part like any other.
    pub(super) fn read(&mut self, name: &'static str, table: Bytes, allowance: &mut Allowance) {
        let mut found = Found { entries: Vec::new(), most: self.most_entries, allowance };
        let read = match name {
            _ if table.is_empty() => return,
            "rebasing" => self.rebasing(&table, &mut found),
            "bindings" | "weak bindings" | "lazy bindings" => self.bindings(name, &table, &mut found),
            "chained fix-ups" => self.chains(&Record::little(table.clone()), &mut found),
            "exports" => match exports(&table, self.program.base, found.allowance) {
                Ok(rows) => {
                    self.file.add_encoding(name, &rows, &table);
                    return self.program.add_table(name, "export", rows);
                }
                Err(error) => Err(error),
            },
            _ => Err(Error::malformed("it is not decoded", 0)),
        };
        if read.is_err() {
            return self.file.add_part(name, table);
        }
        self.file.add_encoding(name, &found.entries, &table);
        for (address, fixup) in found.entries {
            match fixup {
                Fixup::Slide => match self.program.number(address, self.width) {
                    Some(target) => self.program.add_pointer(address, "pointer", self.width, target),
                    None => self.program.add_note(address, Note::new("slides")),
                },
                Fixup::Chained(target) => self.program.add_pointer(address, "chained pointer", 8, target),
                Fixup::ChainedImport(words) => {
                    self.program.show_elsewhere(address, 8);
                    self.program.add_note(address, Note::new(words));
                }
                Fixup::Bind(words) => self.program.add_note(address, Note::new(words)),
            }
        }
    }

    fn place(&self, segment: u8, cursor: &mut Cursor<'_>) -> Result<u64, Error> {
        Ok(self.segments.get(usize::from(segment)).ok_or(cursor.fault())?.wrapping_add(cursor.uleb()?))
    }

    fn rebasing(&self, table: &[u8], found: &mut Found<'_>) -> Result<(), Error> {
        let (mut cursor, mut address) = (Cursor::little(table, 0, CUT_SHORT), 0u64);
        while let Ok(opcode @ 1..) = cursor.u8() {
            let small = u64::from(opcode & 15);
            let (count, skip) = match opcode >> 4 {
                1 if small == 1 => continue,
                2 => {
                    address = self.place(opcode & 15, &mut cursor)?;
                    continue;
                }
                3 | 4 => {
                    address = address.wrapping_add(if opcode >> 4 == 3 { cursor.uleb()? } else { small * self.width });
                    continue;
                }
                5 => (small, 0),
                6 => (cursor.uleb()?, 0),
                7 => (1, cursor.uleb()?),
                8 => (cursor.uleb()?, cursor.uleb()?),
                _ => return Err(cursor.fault()),
            };
            for _ in 0..count {
                found.push(address, Fixup::Slide)?;
                address = address.wrapping_add(skip).wrapping_add(self.width);
            }
        }
        is_zero(cursor.rest()).then_some(()).ok_or(cursor.fault())
    }

    fn bindings(&self, name: &str, table: &[u8], found: &mut Found<'_>) -> Result<(), Error> {
        let mut cursor = Cursor::little(table, 0, CUT_SHORT);
        let (mut address, mut library, mut symbol, mut flags, mut sort, mut addend) = (0u64, 0, &[][..], 0, 1, 0);
        // A stub names its lazy binding by where that starts.
        let (is_lazy, mut start) = (name == "lazy bindings", 0);
        while let Ok(opcode) = cursor.u8() {
            let (small, mut repeats) = (opcode & 15, (0, 0));
            match opcode >> 4 {
                0 if is_lazy => start = cursor.position,
                0 if is_zero(cursor.rest()) => break,
                1 => library = i64::from(small),
                2 => library = cursor.uleb()? as i64,
                3 => library = if small == 0 { 0 } else { i64::from(small) - 16 },
                4 => {
                    (flags, symbol) = (
                        small,
                        Some(cursor.c_string()?).filter(|name| name.len() < LONGEST_NAME).ok_or(cursor.fault())?,
                    )
                }
                5 => sort = small,
                6 => addend = cursor.sleb()?,
                7 => address = self.place(small, &mut cursor)?,
                8 => address = address.wrapping_add(cursor.uleb()?),
                9 => repeats = (1, 0),
                10 => repeats = (1, cursor.uleb()?),
                11 => repeats = (1, u64::from(small) * self.width),
                12 => repeats = (cursor.uleb()?, cursor.uleb()?),
                _ => return Err(cursor.fault()),
            }
            const OVERRIDES_WEAK: u8 = 8;
            if opcode >> 4 == 4 && flags & OVERRIDES_WEAK != 0 {
                found.push(0, Fixup::Bind(format!("{name}: {:?} is strong, flags {flags}", symbol.as_bstr())))?;
            }
            for _ in 0..repeats.0 {
                let mut words = format!("{name}: {}, type {sort}", import(symbol, addend, library, flags.into()));
                if is_lazy {
                    words += &format!(", entry {start:#x}");
                }
                found.push(address, Fixup::Bind(words))?;
                address = address.wrapping_add(repeats.1).wrapping_add(self.width);
            }
        }
        Ok(())
    }

    /// The two forms of plain 64-bit pointers. Those of arm64e are signed, and are not read.
    fn chains(&self, table: &Record, found: &mut Found<'_>) -> Result<(), Error> {
        let fault = || Error::malformed(CUT_SHORT, 0);
        let [version, starts, imports, symbols, count, form, packing] =
            [0, 4, 8, 12, 16, 20, 24].map(|at| table.size(at, 4));
        (version == 0 && packing == 0 && (1..=2).contains(&form)).then_some(()).ok_or_else(fault)?;
        let imported = |index: usize, more: i64| {
            let at = imports + 4 * form * Some(index).filter(|&index| index < count)?;
            let (entry, addend) = (table.size(at, 4), if form == 2 { table.number(at + 4, 4) as i32 } else { 0 });
            let name = table.bytes.get(symbols + (entry >> 9)..)?;
            let name = &name[..name[..name.len().min(LONGEST_NAME)].find_byte(0)?];
            Some(import(name, i64::from(addend) + more, (entry as i8).into(), entry >> 8 & 1))
        };
        for index in 0..count {
            found.push(0, Fixup::Bind(format!("imports {}", imported(index, 0).ok_or_else(fault)?)))?;
        }
        for segment in 0..table.size(starts, 4).min(self.segments.len()) {
            let at = starts + table.size(starts + 4 + 4 * segment, 4);
            let (page_size, form, start) = (table.number(at + 4, 2), table.number(at + 6, 2), table.number(at + 8, 8));
            let pages = if at == starts { 0 } else { table.size(at + 20, 2) };
            for page in 0..pages {
                found.allowance.charge(2)?;
                let first = Some(table.number(at + 22 + 2 * page, 2)).filter(|&first| first != 0xffff);
                let mut next = first
                    .map(|first| self.program.base.wrapping_add(start).wrapping_add(page as u64 * page_size + first));
                while let Some(address) = next {
                    let stored =
                        self.program.number(address, 8).filter(|_| form == 2 || form == 6).ok_or_else(fault)?;
                    let bits = |low: u32, count: u32| stored >> low & ((1 << count) - 1);
                    let fixup = match stored >> 63 {
                        0 if bits(44, 7) == 0 => {
                            let origin = if form == 6 { self.program.base } else { 0 };
                            Fixup::Chained(origin.wrapping_add(bits(0, 36)) | bits(36, 8) << 56)
                        }
                        1 if bits(32, 19) == 0 => {
                            let words = imported(bits(0, 24) as usize, bits(24, 8) as i64).ok_or_else(fault)?;
                            Fixup::ChainedImport(format!("bound to {words}"))
                        }
                        _ => return Err(fault()),
                    };
                    found.push(address, fixup)?;
                    next = Some(address.wrapping_add(4 * bits(51, 12))).filter(|&next| next != address);
                }
            }
        }
        Ok(())
    }
}

fn import(symbol: &[u8], addend: i64, library: i64, flags: usize) -> String {
    let addend = if addend == 0 { String::new() } else { format!("{addend:+}") };
    format!("{:?}{addend} of library {library}, flags {flags}", symbol.as_bstr())
}

/// The entries of the trie of exports, by name.
fn exports(trie: &[u8], base: u64, allowance: &mut Allowance) -> Result<Vec<Note>, Error> {
    const IS_ABSOLUTE: u64 = 2;
    let (mut rows, mut pending, mut is_visited) = (Vec::new(), vec![(Vec::new(), 0)], vec![false; trie.len()]);
    while let Some((name, offset)) = pending.pop() {
        let mut cursor = Cursor::little(trie, offset, CUT_SHORT);
        let size = cursor.uleb()? as usize;
        if std::mem::replace(&mut is_visited[offset], true) || name.len() > LONGEST_NAME {
            return Err(cursor.fault());
        }
        let mut entry = Cursor::little(cursor.take(size)?, 0, CUT_SHORT);
        allowance.charge(size)?;
        if size > 0 {
            let (flags, value) = (entry.uleb()?, entry.uleb()?);
            let more = if entry.rest().is_empty() { String::new() } else { format!(", {:?}", entry.rest().as_bstr()) };
            let words = format!("{:?}, flags {flags:#x}{more}", name.as_bstr());
            rows.push(match flags & 3 == IS_ABSOLUTE || flags & 8 != 0 {
                true => Note::new(format!("{words}, {value:#x}")),
                false => Note::new(words).with(" is ", base.wrapping_add(value)),
            });
        }
        for _ in 0..cursor.u8()? {
            let longer = [&name, cursor.c_string()?].concat();
            allowance.charge(longer.len())?;
            pending.push((longer, cursor.uleb()? as usize));
        }
    }
    rows.sort_by(|a, b| a.words.cmp(&b.words));
    Ok(rows)
}
