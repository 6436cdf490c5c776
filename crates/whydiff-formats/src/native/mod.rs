//! The executables of Windows and macOS.

mod code;
pub(crate) mod macho;
mod macho_tables;
pub(crate) mod pe;
mod pe_tables;
