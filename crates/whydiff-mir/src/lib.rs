//! LLVM's Machine IR, as LLVM 14 to 22 write it.

#![expect(dead_code, reason = "the model also serves the validator and the passes")]

mod compact;
mod compare;
mod error;
mod ids;
mod model;
mod numbered;
mod print;
mod read;
mod reduce;
mod target;
mod verify;
mod yaml;

pub use compact::{CompactOptions, compact};
pub use compare::{Change, CodeChange, Cosmetic, FirstPass, Hunk, Side, Totals, compare_files, compare_logs};
pub use error::{Fault, ReadError, Rule};
pub use model::File;
pub use reduce::{Progress, ReduceError, Reducer, Script, Test};
pub use target::TargetOptions;
pub use verify::verify;
