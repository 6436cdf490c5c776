//! One interface over whydiff's machine-code decoders: where instructions are, what they refer to, and their text.
//!
//! Comparison rests on one invariant of [`Decoder::scan`]: flipping any bit of the code changes either the blanked
//! copy or the references, and a change to a [`Role::HighPart`] also changes a reference that it went into.

mod aarch64;
mod arch;
mod arm;
mod cache;
mod decoder;
mod flow;
mod ia64;
mod machine;
mod model;
mod powerpc;
mod riscv;
mod s390x;
mod text;
mod x86;

pub use arch::{Arch, UnknownArch};
pub use arm::guess_arm_state;
pub use decoder::Decoder;
pub use model::{Form, Image, Instruction, Reference, Role};
pub use text::push_hex;
