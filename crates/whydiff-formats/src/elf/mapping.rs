//! Mapping symbols, which say where code of each instruction set and data lie within a code section.

use whydiff_disasm::Arch;

use super::{Elf, abi};

/// What a code section holds from one place on.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// Where it starts.
    pub place: u64,
    /// The instruction set, or `None` for data.
    pub arch: Option<Arch>,
}

impl Elf<'_> {
    /// The mapping symbols of an Arm, AArch64 or RISC-V file, in the order of their places.
    pub fn mappings(&self) -> Vec<Mapping> {
        let Some(own @ (Arch::Arm | Arch::Aarch64 | Arch::Riscv32 | Arch::Riscv64)) = self.arch() else {
            return Vec::new();
        };
        let local = self.symbols().filter(|symbol| symbol.binding == abi::STB_LOCAL);
        let mut mappings: Vec<Mapping> = local
            .filter_map(|symbol| {
                let arch = match (symbol.name, own) {
                    ([b'$', b'd'] | [b'$', b'd', b'.', ..], _) => None,
                    ([b'$', b't'] | [b'$', b't', b'.', ..], Arch::Arm) => Some(Arch::Thumb),
                    ([b'$', b'a'] | [b'$', b'a', b'.', ..], Arch::Arm) | ([b'$', b'x', ..], _) => Some(own),
                    _ => return None,
                };
                Some(Mapping { place: symbol.place?, arch })
            })
            .collect();
        // Where data is empty, the code that follows it shares its place and must win.
        mappings.sort_by_key(|mapping| (mapping.place, mapping.arch.is_some()));
        mappings
    }
}
