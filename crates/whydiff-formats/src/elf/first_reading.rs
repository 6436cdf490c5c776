//! A first reading of code whose functions have no stated bounds.

use rayon::prelude::*;
use whydiff_disasm::{Arch, Decoder, Image, Role};

/// A part may start within an instruction. The decoder is in step again a few bytes later, which is good enough here.
const PART: usize = 1 << 20;
const TRAP: u8 = 0xcc;
const FUNCTION_ALIGNMENT: u64 = 16;

#[derive(Default)]
pub(super) struct FirstReading {
    /// For each byte, whether an instruction starts there.
    boundaries: Vec<bool>,
    /// The addresses where a function seems to start.
    pub(super) entries: Vec<u64>,
}

impl FirstReading {
    pub(super) fn of(code: &[u8], address: u64, arch: Arch, image: &Image) -> Self {
        let mut boundaries = vec![false; code.len()];
        let read = |(number, (code, boundaries)): (usize, (&[u8], &mut [bool]))| {
            let (start, mut instructions, mut references) = (address + (number * PART) as u64, Vec::new(), Vec::new());
            Decoder::new(arch, image).scan_and_split(
                code,
                start,
                &mut code.to_vec(),
                &mut references,
                &mut instructions,
            );
            instructions.iter().for_each(|instruction| boundaries[instruction.offset as usize] = true);
            // A call to the next instruction only asks where it is.
            references
                .retain(|call| call.role == Role::Call && call.target.abs_diff(start + u64::from(call.offset)) > 5);
            // Functions that are called only through pointers still have traps before them, where lld linked them.
            let traps = instructions
                .iter()
                .filter(|found| matches!(arch, Arch::I386 | Arch::X86_64) && code[found.offset as usize] == TRAP);
            let after_traps = traps.map(|trap| trap.range().end).filter(|&end| code.get(end) != Some(&TRAP));
            let aligned =
                after_traps.map(|end| start + end as u64).filter(|end| end.is_multiple_of(FUNCTION_ALIGNMENT));
            references.iter().map(|call| call.target).chain(aligned).collect::<Vec<_>>()
        };
        let entries =
            code.par_chunks(PART).zip(boundaries.par_chunks_mut(PART)).enumerate().flat_map_iter(read).collect();
        Self { boundaries, entries }
    }

    pub(super) fn is_boundary(&self, offset: u64) -> bool {
        usize::try_from(offset).ok().and_then(|offset| self.boundaries.get(offset)) == Some(&true)
    }
}
