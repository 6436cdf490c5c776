//! The symbol versions that a file defines and needs.

use std::fmt::Write;

use foldhash::HashMap;

use super::{Elf, Section, SectionIndex, abi};
use crate::Error;
use crate::cursor::Cursor;
use crate::text::printable;

const HIDDEN: u16 = 0x8000;

/// The version tables.
#[derive(Default)]
pub struct Versions<'a> {
    /// One line for each version defined. Whatever is unusual about its record is on the line.
    pub defined: Vec<String>,
    /// One line for each version needed, likewise.
    pub needed: Vec<String>,
    names: HashMap<u16, &'a [u8]>,
    pub(super) string_offsets: Vec<u64>,
}

impl<'a> Versions<'a> {
    /// The name of the version that an entry of `.gnu.version` selects; nothing for local and global.
    pub fn name(&self, index: u16) -> &'a [u8] {
        self.names.get(&(index & !HIDDEN)).copied().unwrap_or_default()
    }
}

pub(super) fn read<'a>(elf: &Elf<'a>) -> Result<Versions<'a>, Error> {
    let mut versions = Versions::default();
    if let Some(section) = elf.section_of_kind(abi::SHT_GNU_VERDEF) {
        versions.defined = Reader { elf, section, versions: &mut versions, read: 0 }.definitions()?;
    }
    if let Some(section) = elf.section_of_kind(abi::SHT_GNU_VERNEED) {
        versions.needed = Reader { elf, section, versions: &mut versions, read: 0 }.needs()?;
    }
    Ok(versions)
}

struct Reader<'r, 'a> {
    elf: &'r Elf<'a>,
    section: &'r Section<'a>,
    versions: &'r mut Versions<'a>,
    read: usize,
}

impl<'a> Reader<'_, 'a> {
    /// Visits `count` records of `size` bytes, each of which ends with the distance to the next.
    fn chain(
        &mut self,
        mut position: usize,
        (count, size): (u32, usize),
        mut visit: impl FnMut(&mut Self, Cursor<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let data = self.elf.stored(self.section);
        for left in (0..count).rev() {
            let record = self.elf.cursor(data, position, "the version records do not fill their section");
            let next = self.elf.cursor(data, position + size - 4, "a version record is cut short").u32()?;
            self.read += size;
            if self.read > data.len() || (next == 0) != (left == 0) {
                return Err(record.fault());
            }
            visit(self, record)?;
            position += next as usize;
        }
        Ok(())
    }

    fn string(&mut self, record: &mut Cursor<'_>) -> Result<&'a [u8], Error> {
        let offset = record.u32()?.into();
        self.versions.string_offsets.push(offset);
        self.elf.string(SectionIndex(self.section.link), offset)
    }

    fn finish(self, lines: Vec<String>) -> Result<Vec<String>, Error> {
        if self.read == self.section.data.len() {
            return Ok(lines);
        }
        Err(Error::malformed("the version records do not fill their section", self.section.offset as usize))
    }

    fn definitions(mut self) -> Result<Vec<String>, Error> {
        let mut lines = Vec::new();
        self.chain(0, (self.section.info, 20), |reader, mut record| {
            let start = record.position;
            let (revision, flags, index, count) = (record.u16()?, record.u16()?, record.u16()?, record.u16()?);
            let (hash, first) = (record.u32()?, record.u32()?);
            let mut names = Vec::new();
            reader.chain(start + first as usize, (count.into(), 8), |reader, mut name| {
                names.push(reader.string(&mut name)?);
                Ok(())
            })?;
            let name = names.first().copied().unwrap_or_default();
            let mut line = describe("defines", name, (revision, flags, hash));
            names.iter().skip(1).for_each(|parent| _ = write!(line, ", after {}", printable(parent)));
            if index > 1 {
                reader.versions.names.insert(index, name);
            }
            lines.push(line);
            Ok(())
        })?;
        self.finish(lines)
    }

    fn needs(mut self) -> Result<Vec<String>, Error> {
        let mut lines = Vec::new();
        self.chain(0, (self.section.info, 16), |reader, mut record| {
            let start = record.position;
            let (revision, count) = (record.u16()?, record.u16()?);
            let file = printable(reader.string(&mut record)?);
            lines.push(format!("needs {file}"));
            reader.chain(start + record.u32()? as usize, (count.into(), 16), |reader, mut need| {
                let (hash, flags, index) = (need.u32()?, need.u16()?, need.u16()?);
                let name = reader.string(&mut need)?;
                reader.versions.names.insert(index, name);
                lines.push(format!("{} from {file}", describe("needs", name, (revision, flags, hash))));
                Ok(())
            })
        })?;
        self.finish(lines)
    }
}

fn describe(verb: &str, name: &[u8], (revision, flags, hash): (u16, u16, u32)) -> String {
    let mut line = format!("{verb} {}", printable(name));
    if flags != 0 {
        _ = write!(line, ", flags {flags:#x}");
    }
    if revision != 1 || hash != abi::hash(name) {
        _ = write!(line, ", revision {revision}, hash {hash:#x}");
    }
    line
}
