//! LLVM IR, as text or bitcode.

use whydiff_ir::bitcode::{find_modules, is_bitcode};

use crate::{Artifact, Format};

/// Bitcode files that are stored one after another are each found as a member of the whole.
pub(crate) const BITCODE: Format = Format {
    name: "LLVM bitcode",
    recognises: |input| is_bitcode(&input.bytes) && find_modules(&input.bytes).len() <= 1,
    read: |input, _| Ok(Artifact::Ir(&input.bytes)),
};

pub(crate) const TEXT: Format = Format {
    name: "LLVM IR",
    recognises: |input| whydiff_ir::text::looks_like_ir(&input.bytes),
    read: |input, _| Ok(Artifact::Ir(&input.bytes)),
};
