//! The unwind tables that IA-64 and Arm have in place of `.eh_frame`.

use foldhash::HashMap;

use super::{Elf, Pointer, Section, abi};

const ARM_CANNOT_UNWIND: u64 = 1;

/// One entry of `.IA_64.unwind` or `.ARM.exidx`.
#[derive(Clone, Copy, Debug)]
pub struct UnwindIndexEntry {
    /// To the first instruction that it covers.
    pub start: Pointer,
    /// To the end of that code. An Arm entry has none: it holds until the next one.
    pub end: Option<Pointer>,
    /// To the description, unless the entry itself holds it.
    pub description: Option<Pointer>,
}

impl Elf<'_> {
    /// The entries of every such table, in stored order.
    pub fn unwind_index(&self) -> Vec<UnwindIndexEntry> {
        let kind = match self.header.machine {
            abi::EM_IA_64 => abi::SHT_IA_64_UNWIND,
            abi::EM_ARM => abi::SHT_ARM_EXIDX,
            _ => return Vec::new(),
        };
        // In an object, relocations say where the fields point. Arm also has empty ones, which name a routine.
        let relocations = self.relocations().filter(|(_, entry, _)| self.is_relocatable() && entry.kind.0 != 0);
        let relocated: HashMap<u64, u64> = relocations
            .filter_map(|(_, entry, to)| Some((entry.place, to?.place?.wrapping_add_signed(entry.addend.unwrap_or(0)))))
            .collect();
        let mut entries = Vec::new();
        for section in self.sections.iter().filter(|section| section.kind == kind) {
            match self.header.machine {
                abi::EM_IA_64 => entries.extend(self.ia64_entries(section, &relocated)),
                _ => entries.extend(self.arm_entries(section, &relocated)),
            }
        }
        entries
    }

    /// Three words each, which count from the start of the segment.
    fn ia64_entries(&self, table: &Section<'_>, relocated: &HashMap<u64, u64>) -> Vec<UnwindIndexEntry> {
        let loaded = self.segments.iter().filter(|segment| segment.kind == abi::PT_LOAD);
        let base = loaded.map(|segment| segment.address).filter(|&start| start <= table.address).max().unwrap_or(0);
        let width = self.word_size();
        let pointer = |place: u64| {
            let target = relocated.get(&place).copied().unwrap_or(base.wrapping_add(self.number_at(place, width)?));
            Some(Pointer { place, width: width as u8, target })
        };
        let entry = |place: u64| {
            let [start, end, description] = [0, 1, 2].map(|field| pointer(place + field * width as u64));
            Some(UnwindIndexEntry { start: start?, end: Some(end?), description: Some(description?) })
        };
        table.places().step_by(3 * width).filter_map(entry).collect()
    }

    /// Two words each, which count from themselves in 31 bits.
    fn arm_entries(&self, table: &Section<'_>, relocated: &HashMap<u64, u64>) -> Vec<UnwindIndexEntry> {
        let pointer = |place: u64| {
            let word = self.number_at(place, 4).filter(|&word| word >> 31 == 0 && word != ARM_CANNOT_UNWIND)?;
            let origin = relocated.get(&place).copied().unwrap_or(place);
            Some(Pointer { place, width: 4, target: origin.wrapping_add_signed(((word << 33) as i64) >> 33) })
        };
        let entry =
            |place| Some(UnwindIndexEntry { start: pointer(place)?, end: None, description: pointer(place + 4) });
        table.places().step_by(8).filter_map(entry).collect()
    }
}
