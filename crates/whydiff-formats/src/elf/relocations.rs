//! Relocation tables: REL, RELA and RELR.

use super::{Elf, Section, SectionIndex, Symbol, abi};
use crate::Error;

/// The entries of one table.
pub struct RelocationTable {
    /// The section that holds it.
    pub section: SectionIndex,
    /// Its entries, in stored order.
    pub entries: Vec<Relocation>,
}

/// One relocation.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// The place that it patches.
    pub place: u64,
    /// Its type, by the machine's numbering.
    pub kind: abi::RelocationType,
    /// Its symbol's position in the table's symbol table, or 0.
    pub symbol: u32,
    /// Its addend, if the entry has one. Otherwise the patched bytes hold it.
    pub addend: Option<i64>,
}

impl Relocation {
    /// Whether it is of type `NONE`, which is 0 on every machine.
    pub fn does_nothing(&self) -> bool {
        self.kind.0 == 0
    }
}

/// What a dynamic relocation's addend and patched word mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationClass {
    /// The addend is an address in this file.
    Relative,
    /// A slot of the PLT. Until it is bound, the word is an address in this file.
    JumpSlot,
    /// Without a symbol, the addend is an offset among this file's thread-local variables.
    ThreadOffset,
    /// Anything else.
    Other,
}

/// The numbers of one machine's dynamic relocations: RELATIVE, IRELATIVE, JUMP_SLOT and the thread offsets.
struct Numbers(u32, u32, u32, &'static [u32]);

fn numbers(machine: abi::Machine) -> Option<Numbers> {
    Some(match machine {
        abi::EM_386 => Numbers(8, 42, 7, &[14, 36]),
        abi::EM_X86_64 => Numbers(8, 37, 7, &[17, 18, 36]),
        abi::EM_AARCH64 => Numbers(1027, 1032, 1026, &[1029, 1030, 1031]),
        abi::EM_ARM => Numbers(23, 160, 22, &[18, 19]),
        abi::EM_RISCV => Numbers(3, 58, 5, &[8, 9, 10, 11, 12]),
        abi::EM_LOONGARCH => Numbers(3, 12, 5, &[8, 9, 10, 11]),
        abi::EM_PPC | abi::EM_PPC64 => Numbers(22, 248, 21, &[73, 78]),
        abi::EM_S390 => Numbers(12, 61, 11, &[55, 56]),
        abi::EM_IA_64 => Numbers(0x6f, 0x6f, 0x81, &[0x97, 0xb7]),
        _ => return None,
    })
}

impl<'a> Elf<'a> {
    /// What a dynamic relocation of this type means.
    pub fn relocation_class(&self, kind: abi::RelocationType) -> RelocationClass {
        match numbers(self.header.machine) {
            Some(Numbers(relative, indirect, ..)) if kind.0 == relative || kind.0 == indirect => {
                RelocationClass::Relative
            }
            Some(Numbers(_, _, slot, _)) if kind.0 == slot => RelocationClass::JumpSlot,
            Some(Numbers(.., offsets)) if offsets.contains(&kind.0) => RelocationClass::ThreadOffset,
            _ => RelocationClass::Other,
        }
    }

    /// The relocation table that the section at `index` holds.
    pub fn relocation_table(&self, index: SectionIndex) -> Option<&RelocationTable> {
        let position = self.relocation_tables.binary_search_by_key(&index, |table| table.section).ok()?;
        Some(&self.relocation_tables[position])
    }

    /// The entries of one table, each with its symbol.
    pub fn relocations_of<'s>(
        &'s self,
        table: &'s RelocationTable,
    ) -> impl Iterator<Item = (&'s Relocation, Option<&'s Symbol<'a>>)> {
        let symbols = self.symbol_table(SectionIndex(self[table.section].link)).map_or(&[][..], |table| &table.symbols);
        table.entries.iter().map(|entry| (entry, symbols.get(entry.symbol as usize).filter(|_| entry.symbol != 0)))
    }

    /// Every relocation, with its table's section and its symbol.
    pub fn relocations(&self) -> impl Iterator<Item = (&Section<'a>, &Relocation, Option<&Symbol<'a>>)> {
        self.relocation_tables.iter().flat_map(move |table| {
            self.relocations_of(table).map(move |(entry, symbol)| (&self[table.section], entry, symbol))
        })
    }
}

pub(super) fn read(elf: &Elf<'_>) -> Result<Vec<RelocationTable>, Error> {
    let mut tables = Vec::new();
    for section in &elf.sections {
        let entries = match (section.kind, numbers(elf.header.machine)) {
            (abi::SHT_REL | abi::SHT_RELA, _) => read_explicit(elf, section)?,
            (abi::SHT_RELR, Some(Numbers(relative, ..))) => read_packed(elf, section, abi::RelocationType(relative))?,
            _ => continue,
        };
        tables.push(RelocationTable { section: section.index, entries });
    }
    Ok(tables)
}

fn read_explicit(elf: &Elf<'_>, section: &Section<'_>) -> Result<Vec<Relocation>, Error> {
    let word = elf.word_size();
    let patched = elf.section(SectionIndex(section.info)).filter(|_| !section.has(abi::SHF_ALLOC));
    let bias = patched.map_or(0, |patched| patched.place.wrapping_sub(patched.address));
    let symbols = elf.symbol_table(SectionIndex(section.link)).map_or(0, |table| table.symbols.len());
    // MIPS64 stores a 32-bit symbol and then four one-byte types, whatever the byte order.
    let is_mips64_little = elf.header.machine == abi::EM_MIPS && elf.header.endian == object::Endianness::Little;
    let mut cursor = elf.cursor(&section.data, 0, "a relocation is cut short or names no symbol");
    let mut entries = Vec::with_capacity(section.data.len() / (2 * word));
    while !cursor.rest().is_empty() {
        let (offset, info) = (cursor.unsigned(word)?, cursor.unsigned(word)?);
        let addend = if section.kind == abi::SHT_RELA { Some(cursor.signed(word)?) } else { None };
        let (symbol, kind) = match word {
            4 => ((info >> 8) as u32, info as u32 & 0xff),
            _ if is_mips64_little => (info as u32, ((info >> 32) as u32).swap_bytes()),
            _ => ((info >> 32) as u32, info as u32),
        };
        if symbol != 0 && symbol as usize >= symbols {
            return Err(cursor.fault());
        }
        entries.push(Relocation { place: offset.wrapping_add(bias), kind: abi::RelocationType(kind), symbol, addend });
    }
    Ok(entries)
}

/// An even word is a place. An odd word is a bitmap of the words that come after the last place.
fn read_packed(elf: &Elf<'_>, section: &Section<'_>, kind: abi::RelocationType) -> Result<Vec<Relocation>, Error> {
    let word = elf.word_size() as u64;
    let mut cursor = elf.cursor(&section.data, 0, "a packed relocation is cut short");
    let (mut places, mut next) = (Vec::new(), 0_u64);
    while !cursor.rest().is_empty() {
        let entry = cursor.unsigned(word as usize)?;
        if entry & 1 == 0 {
            places.push(entry);
            next = entry.wrapping_add(word);
        } else {
            let set = (1..8 * word).filter(|bit| entry >> bit & 1 == 1);
            places.extend(set.map(|bit| next.wrapping_add((bit - 1) * word)));
            next = next.wrapping_add((8 * word - 1) * word);
        }
    }
    Ok(places.into_iter().map(|place| Relocation { place, kind, symbol: 0, addend: None }).collect())
}
