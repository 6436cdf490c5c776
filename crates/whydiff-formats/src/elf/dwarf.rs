//! DWARF, as `gimli` reads it, and source lines.

use std::borrow::Cow;

use foldhash::HashMap;
use gimli::{EndianSlice, RunTimeEndian};
use object::Endian;

use super::{Elf, Section, SectionIndex, abi};
use crate::survey::Allowance;

/// What `gimli` reads a debug section through.
pub type DwarfReader<'a> = EndianSlice<'a, RunTimeEndian>;

/// The file and line of each instruction.
pub struct SourceLines<'e>(addr2line::Context<DwarfReader<'e>>);

impl Elf<'_> {
    /// Its debug sections, unless [its units overlap](Self::debug_units_overlap).
    pub fn dwarf(&self) -> Option<gimli::Dwarf<DwarfReader<'_>>> {
        if self.debug_units_overlap() { None } else { self.load_dwarf() }
    }

    fn load_dwarf(&self) -> Option<gimli::Dwarf<DwarfReader<'_>>> {
        self.section_named(".debug_info")?;
        let endian = if self.header.endian.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let data = |id: gimli::SectionId| self.section_named(id.name()).map_or(&[][..], |section| &section.data);
        let mut dwarf = gimli::Dwarf::load(|id| Ok::<_, ()>(EndianSlice::new(data(id), endian))).ok()?;
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        Some(dwarf)
    }

    /// Whether its debug units share line tables so often that reading each unit's would take too long.
    pub fn debug_units_overlap(&self) -> bool {
        *self.debug_units_overlap.get_or_init(|| {
            let Some(dwarf) = self.load_dwarf() else { return false };
            let mut allowance = Allowance::for_file(self.sections.iter().map(|section| section.data.len()).sum());
            let cost = |header: gimli::UnitHeader<_>| {
                let program = dwarf.unit(header).ok()?.line_program?;
                // A type only borrows the names of the files.
                let is_type = matches!(header.type_(), gimli::UnitType::Type { .. });
                Some(if is_type { program.header().file_names().len() } else { program.header().unit_length() })
            };
            unit_headers(&dwarf).filter_map(cost).any(|cost| allowance.charge(cost).is_err())
        })
    }

    /// Its line tables, if it has any. They are read as they are needed.
    pub fn source_lines(&self) -> Option<SourceLines<'_>> {
        addr2line::Context::from_dwarf(self.dwarf()?).ok().map(SourceLines)
    }

    /// Applies an object's relocations to its debug sections, so that they read like a linked file's, with places
    /// for addresses. What is applied leaves its table; what is not understood stays.
    pub(super) fn relocate_debug_sections(&mut self) {
        let mut patches: HashMap<SectionIndex, Vec<(usize, usize, Patch, u64)>> = HashMap::default();
        let mut applied = Vec::new();
        for (_, entry, symbol) in self.relocations() {
            let patched = self.section_at(entry.place).filter(|section| section.is_debug());
            let found = patched.zip(patch(self.header.machine, entry.kind)).and_then(|(patched, (width, how))| {
                let (symbol, offset) = (symbol?, (entry.place - patched.place) as usize);
                let home = self.section(symbol.section?)?;
                let is_address = home.has(abi::SHF_ALLOC) && !home.has(abi::SHF_TLS);
                let value = if is_address { symbol.place? } else { symbol.value };
                patched.data.get(offset..offset + width)?;
                let how = if entry.addend.is_none() { Patch::Add } else { how };
                Some((patched.index, (offset, width, how, value.wrapping_add_signed(entry.addend.unwrap_or(0)))))
            });
            applied.push(found.is_some());
            if let Some((section, patch)) = found {
                patches.entry(section).or_default().push(patch);
            }
        }
        let mut applied = applied.into_iter();
        for table in &mut self.relocation_tables {
            table.entries.retain(|_| applied.next() != Some(true));
        }
        let is_big = self.header.endian.is_big_endian();
        for (section, patches) in patches {
            let data = Cow::to_mut(&mut self.sections[section.0 as usize].data);
            for (offset, width, how, value) in patches {
                how.apply(&mut data[offset..offset + width], value, is_big);
            }
        }
    }
}

/// The units up to the first that cannot be read, and then the type units likewise.
pub(super) fn unit_headers<'e>(
    dwarf: &gimli::Dwarf<DwarfReader<'e>>,
) -> impl Iterator<Item = gimli::UnitHeader<DwarfReader<'e>>> {
    let (mut units, mut types) = (dwarf.units(), dwarf.type_units());
    std::iter::from_fn(move || units.next().ok()?).chain(std::iter::from_fn(move || types.next().ok()?))
}

impl Section<'_> {
    /// Whether it holds DWARF.
    pub fn is_debug(&self) -> bool {
        self.name.starts_with(b".debug_") && !self.has(abi::SHF_ALLOC)
    }
}

#[derive(Clone, Copy)]
enum Patch {
    Set,
    Add,
    Subtract,
}

impl Patch {
    fn apply(self, field: &mut [u8], value: u64, is_big: bool) {
        if is_big {
            field.reverse();
        }
        let old = field.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        let new = match self {
            Self::Set => value,
            Self::Add => old.wrapping_add(value),
            Self::Subtract => old.wrapping_sub(value),
        };
        field.copy_from_slice(&new.to_le_bytes()[..field.len()]);
        if is_big {
            field.reverse();
        }
    }
}

/// The width and effect of the relocations that compilers put in debug sections.
fn patch(machine: abi::Machine, kind: abi::RelocationType) -> Option<(usize, Patch)> {
    Some(match (machine, kind.0) {
        (abi::EM_X86_64, 10) | (abi::EM_AARCH64, 258) | (abi::EM_ARM, 2) | (abi::EM_S390, 4) => (4, Patch::Set),
        (abi::EM_386 | abi::EM_RISCV | abi::EM_PPC64, 1) | (abi::EM_IA_64, 0x25 | 0x65) => (4, Patch::Set),
        (abi::EM_X86_64, 1) | (abi::EM_AARCH64, 257) | (abi::EM_RISCV, 2) | (abi::EM_PPC64, 38) => (8, Patch::Set),
        (abi::EM_S390, 22) | (abi::EM_IA_64, 0x27) => (8, Patch::Set),
        (abi::EM_RISCV, kind @ 33..=36) => (1 << (kind - 33), Patch::Add),
        (abi::EM_RISCV, kind @ 37..=40) => (1 << (kind - 37), Patch::Subtract),
        _ => return None,
    })
}

impl SourceLines<'_> {
    /// The file and line of the instruction at `place`.
    pub fn at(&self, place: u64) -> Option<(&str, u32)> {
        let location = self.0.find_location(place).ok()??;
        location.file.zip(location.line)
    }
}
