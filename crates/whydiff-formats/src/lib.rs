//! The readers of whydiff. [`open`] turns bytes into an [`Artifact`], by content and not by name.
//!
//! Most formats read as a [`Container`]: fields, members, text views and slack. A reader must account for every
//! byte in one of those four, since the comparison sees nothing else. To add a format, write one module and list
//! it in `registry.rs`.

mod archive;
mod artifact;
mod budget;
mod bytecode;
pub mod checksums;
mod content;
mod cursor;
mod debian;
mod documents;
pub mod elf;
mod error;
mod field;
mod filesystems;
pub mod folder;
mod ir;
mod kind;
pub mod listing;
pub mod machine_ir;
mod mapping;
mod meter;
mod native;
mod packages;
mod record;
mod registry;
mod sink;
mod stream;
mod survey;
pub mod text;
mod unpack;

pub use artifact::{Artifact, Container, Describes, Member, MemberType, Shape, Slack, Stat, View, ViewRole};
pub use budget::Budget;
pub use content::{Content, Input, Packed};
pub use error::Error;
pub use field::{Field, Role, Time, Value};
pub use kind::Kind;
pub use registry::{Format, identify, open, open_pair};
pub use unpack::Codec;
