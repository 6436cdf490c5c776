//! The bitcode reader.

mod locate;

pub use locate::find_modules;
