//! What an AMD GPU's runtime puts in memory for a kernel: the dispatch packet and the implicit arguments.

use std::str::FromStr;

use bstr::ByteSlice;

use super::Refusal;
use super::builder::Builder;
use super::scalar::Leaf;
use crate::model::{Metadata, Module};

/// The address space of a work-group's memory, on amdgcn and SPIR alike.
pub const LOCAL_SPACE: u32 = 3;

/// A layout of amdgcn's implicit arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Mesa's, which libclc reads: the number of dimensions and the offsets, in 32 bits each.
    Mesa,
    /// HSA's, up to code object version 4: the offsets, in 64 bits each.
    Hsa4,
    /// HSA's, from version 5: the group counts, sizes and remainders, then the offsets at byte 40.
    Hsa5,
}

impl FromStr for Abi {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "mesa" => Ok(Self::Mesa),
            "hsa4" => Ok(Self::Hsa4),
            "hsa5" => Ok(Self::Hsa5),
            _ => Err("use mesa, hsa4 or hsa5"),
        }
    }
}

impl Abi {
    /// By the triple and the code object version. Without that, version 5 is LLVM's default since about when pointers
    /// became opaque.
    fn of(module: &Module) -> Self {
        let scope = module.scope();
        let flags = module.named_metadata.iter().filter(|list| scope.slice(list.name) == b"llvm.module.flags");
        let version = flags.flat_map(|list| &list.nodes).find_map(|&id| {
            let [_, key, value] = scope.fields(id) else { return None };
            match (scope.get(key.reference()?), scope.get(value.reference()?)) {
                (Metadata::String(key), Metadata::Value(value))
                    if scope.slice(*key).ends_with(b"_code_object_version") =>
                {
                    scope.pools().scalar(*value)
                }
                _ => None,
            }
        });
        match version.map_or(module.types.opaque_pointers, |version| version >= 500) {
            _ if !module.triple().contains_str("amdhsa") => Self::Mesa,
            true => Self::Hsa5,
            false => Self::Hsa4,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Segment {
    DispatchPacket,
    ImplicitArguments,
    /// The kernel's own arguments, as they are laid out in memory.
    Arguments,
}

#[derive(Default)]
pub struct Segments {
    addresses: [Option<u64>; 3],
    /// Each scalar of the kernel's arguments, with its offset, and the offset of their end.
    pub arguments: Vec<(Leaf, u64)>,
    pub arguments_size: u64,
}

impl Builder<'_> {
    /// The address of a segment, which is filled in when it is first asked for.
    pub fn segment(&mut self, segment: Segment) -> Result<u64, Refusal> {
        if let Some(address) = self.segments.addresses[segment as usize] {
            return Ok(address);
        }
        let grid = &self.launch.grid;
        let dimensions = u64::from(grid.dimensions);
        // Each field is an offset, a size and a value.
        let each = |start: u64, size: u32, values: [u64; 3]| {
            (0..3).map(move |at| (start + at * u64::from(size), size, values[at as usize]))
        };
        let (name, length, fields): (_, _, Vec<_>) = match segment {
            Segment::DispatchPacket => {
                let (is_dispatch, sizes) = ((0, 2, 2), each(4, 2, grid.local).chain(each(12, 4, grid.global)));
                ("the dispatch packet", 64, [is_dispatch, (2, 2, dimensions)].into_iter().chain(sizes).collect())
            }
            Segment::ImplicitArguments => {
                let (length, fields) = match self.launch.abi.unwrap_or_else(|| Abi::of(self.module)) {
                    Abi::Mesa => (16, each(4, 4, grid.offset).chain([(0, 4, dimensions)]).collect()),
                    Abi::Hsa4 => (56, each(0, 8, grid.offset).collect()),
                    Abi::Hsa5 => {
                        let whole = each(0, 4, [0, 1, 2].map(|at| grid.global[at] / grid.local[at]));
                        let rest = each(18, 2, [0, 1, 2].map(|at| grid.global[at] % grid.local[at]));
                        let others =
                            each(12, 2, grid.local).chain(each(40, 8, grid.offset)).chain([(64, 2, dimensions)]);
                        (256, whole.chain(rest).chain(others).collect())
                    }
                };
                ("the implicit arguments", length, fields)
            }
            Segment::Arguments => {
                // Without an operating system, nine words about the grid come first.
                let has_system =
                    ["amdhsa", "mesa3d", "amdpal"].iter().any(|name| self.module.triple().contains_str(name));
                let header = each(0, 4, grid.groups()).chain(each(12, 4, grid.global)).chain(each(24, 4, grid.local));
                let start = if has_system { 0 } else { 36 };
                let own = self.segments.arguments.iter().map(|&(leaf, offset)| {
                    let bits = self.program.registers[leaf.register as usize];
                    let is_narrow = leaf.scalar.width() == 64 && leaf.scalar.size() == 4;
                    (
                        start + offset,
                        leaf.scalar.size().min(8),
                        if is_narrow { self.regions.narrow(bits, &[]) } else { bits },
                    )
                });
                let length = (start + self.segments.arguments_size).next_multiple_of(16);
                ("the kernel's arguments", length, header.filter(|_| !has_system).chain(own).collect())
            }
        };
        let address = self.regions.add_shared(name.into(), &vec![0; length as usize], false)?;
        fields.into_iter().for_each(|(offset, size, value)| self.regions.initialize(address + offset, size, value));
        self.segments.addresses[segment as usize] = Some(address);
        Ok(address)
    }
}
