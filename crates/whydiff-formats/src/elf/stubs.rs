//! The call stubs of Arm, PowerPC and IA-64, which lie in no table of equal entries.

use std::ops::Range;

use foldhash::HashMap;
use whydiff_disasm::{Arch, Decoder, Role};

use super::{Elf, RelocationClass, Section};

const MOVE_TO_COUNTER: u64 = 0x7d89_03a6;
const BRANCH_TO_COUNTER: u64 = 0x4e80_0420;
/// `std r2`, to the TOC's slot in the frame under either ABI.
const SAVE_TOC: [u64; 2] = [0xf841_0018, 0xf841_0028];
/// `bx pc`, by which Thumb code enters an A32 stub.
const LEAVE_THUMB: u64 = 0x4778;

/// Code that jumps through a slot of the PLT.
pub(super) struct Stub<'a> {
    pub places: Range<u64>,
    /// Of the symbol that the slot is bound to.
    pub name: &'a [u8],
}

impl<'a> Elf<'a> {
    /// In the order of their places.
    pub(super) fn scattered_stubs(&self) -> Vec<Stub<'a>> {
        let Some(arch @ (Arch::Arm | Arch::PowerPc64Be | Arch::PowerPc64Le | Arch::Ia64)) = self.arch() else {
            return Vec::new();
        };
        let slots =
            self.relocations().filter(|(_, entry, _)| self.relocation_class(entry.kind) == RelocationClass::JumpSlot);
        let slots: HashMap<u64, &[u8]> =
            slots.filter_map(|(_, entry, symbol)| Some((entry.place, symbol?.name))).collect();
        let (mut decoder, mut references) = (Decoder::new(arch, &self.image()), Vec::new());
        let mut stubs = Vec::new();
        for section in self.sections.iter().filter(|section| section.is_code() && !slots.is_empty()) {
            for places in self.stub_candidates(arch, section) {
                let code = section.bytes(places.clone());
                references.clear();
                decoder.scan(code, places.start, &mut code.to_vec(), &mut references);
                let first = references.iter().find(|reference| reference.role == Role::Address);
                // An IA-64 stub starts with its reference; any other window over it is misplaced.
                let first = first.filter(|reference| arch != Arch::Ia64 || reference.offset == 0);
                if let Some(&name) = first.and_then(|reference| slots.get(&reference.target)) {
                    let from_thumb =
                        arch == Arch::Arm && self.number_at(places.start.wrapping_sub(4), 2) == Some(LEAVE_THUMB);
                    stubs.push(Stub { places: places.start - if from_thumb { 4 } else { 0 }..places.end, name });
                }
            }
        }
        stubs.sort_by_key(|stub| stub.places.start);
        stubs
    }

    fn stub_candidates(&self, arch: Arch, section: &Section<'_>) -> Vec<Range<u64>> {
        let windows =
            |step, size: u64| section.places().step_by(step).map(move |start| start..start.saturating_add(size));
        match arch {
            Arch::Arm if section.holds_stubs() => windows(4, 12).collect(),
            Arch::Ia64 if section.holds_stubs() => windows(16, 32).collect(),
            Arch::PowerPc64Be | Arch::PowerPc64Le => {
                let word = MOVE_TO_COUNTER as u32;
                let bytes = if arch == Arch::PowerPc64Be { word.to_be_bytes() } else { word.to_le_bytes() };
                let moves = memchr::memmem::find_iter(&section.data, &bytes).filter(|offset| offset % 4 == 0);
                moves.filter_map(|offset| self.powerpc_stub_around(section.place + offset as u64)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The bounds of `[std r2] [addis] ld r12; mtctr r12; ... bctr`, given the place of the `mtctr`.
    fn powerpc_stub_around(&self, place: u64) -> Option<Range<u64>> {
        let word = |place: u64| self.number_at(place, 4).unwrap_or(0);
        let mut start = place.checked_sub(4).filter(|&load| word(load) >> 21 == 58 << 5 | 12)?;
        if word(start.checked_sub(4)?) >> 16 & 0xfc1f == 15 << 10 | 2 {
            start -= 4;
        }
        if SAVE_TOC.contains(&word(start.checked_sub(4)?)) {
            start -= 4;
        }
        let is_last = |&place: &u64| word(place) == BRANCH_TO_COUNTER || word(place) & 0xfc00_0003 == 18 << 26;
        let last = (1..8).map(|words| place.saturating_add(4 * words)).find(is_last)?;
        Some(start..last + 4)
    }
}
