//! String tables.

use super::{DynamicMeaning, Elf, Section, SectionIndex, abi};
use crate::Error;
use crate::cursor::until_nul;

impl<'a> Elf<'a> {
    /// The string at `offset` of the string table at `table`.
    pub fn string(&self, table: SectionIndex, offset: u64) -> Result<&'a [u8], Error> {
        let strings = self.section(table).map(|table| self.stored(table)).unwrap_or_default();
        let rest = strings.get(offset as usize..);
        rest.map(until_nul).ok_or(Error::malformed("a name is outside its string table", offset as usize))
    }

    /// What a string table holds that no section, symbol, version or dynamic entry names, each with its NUL.
    /// A table that lacks its last NUL has its last byte listed.
    pub fn unused_strings(&self, table: &Section<'a>) -> Vec<&'a [u8]> {
        let linked = |kind| self.section_of_kind(kind).is_some_and(|user| user.link == table.index.0);
        let mut offsets: Vec<u64> = Vec::new();
        if self.header.section_names == table.index {
            offsets.extend(self.sections.iter().map(|section| u64::from(section.name_offset)));
        }
        for symbols in self.symbol_tables.iter().filter(|symbols| self[symbols.section].link == table.index.0) {
            offsets.extend(symbols.symbols.iter().map(|symbol| u64::from(symbol.name_offset)));
        }
        if linked(abi::SHT_DYNAMIC) {
            let strings = self.dynamic.iter().filter(|entry| entry.meaning() == DynamicMeaning::String);
            offsets.extend(strings.map(|entry| entry.value));
            offsets.extend(&self.versions.string_offsets);
        }
        offsets.sort_unstable();
        let strings = self.stored(table);
        let (mut unused, mut covered) = (Vec::new(), 0);
        for offset in offsets.into_iter().map(|offset| offset as usize).filter(|&offset| offset < strings.len()) {
            if offset >= covered {
                unused.push(&strings[covered..offset]);
                covered = (offset + until_nul(&strings[offset..]).len() + 1).min(strings.len());
            }
        }
        unused.push(&strings[covered..]);
        let unended = strings.last_chunk::<1>().filter(|last| **last != [0]).map(|last| &last[..]);
        unused.into_iter().flat_map(|gap| gap.split_inclusive(|&byte| byte == 0)).chain(unended).collect()
    }
}
