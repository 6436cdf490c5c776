//! The executables of Windows and macOS. Each reader fills a `Program`, which lists its code and data.

mod code;
mod data;
mod discover;
pub(crate) mod macho;
mod macho_fixups;
mod macho_segments;
mod macho_signature;
mod macho_tables;
pub(crate) mod macho_universal;
mod macho_unwind;
pub(crate) mod pe;
mod pe_addresses;
mod pe_tables;
mod program;
mod string_table;
