//! LLVM's Machine IR, as LLVM 14 to 22 write it.
//!
//! [`File::read`] gives a model that borrows from the text, and `Display` prints it. On it sit [`verify`], [`compact`],
//! [`compare_files`], the [`Reducer`], [`validate`] and the passes of [`File::run`]. Functions are handled in parallel,
//! and a target's tables are unpacked when a file first needs them.

mod compact;
mod compare;
mod dataflow;
mod error;
mod ids;
mod model;
mod numbered;
mod passes;
mod print;
mod read;
mod reduce;
mod riscv;
mod target;
mod validate;
mod verify;
mod yaml;

pub use compact::{CompactOptions, compact};
pub use compare::{Change, CodeChange, Cosmetic, FirstPass, Hunk, Side, Totals, compare_files, compare_logs};
pub use error::{Fault, ReadError, Rule};
pub use model::File;
pub use passes::{Pass, PassError};
pub use reduce::{Progress, ReduceError, Reducer, Script, Test};
pub use target::TargetOptions;
pub use validate::{Outcome, Quote, Refutation, Verdict, validate};
pub use verify::verify;
