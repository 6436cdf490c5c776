//! Why an input could not be read.

use std::io;
use std::path::PathBuf;

use crate::Kind;

/// Why an input, or a part of one, could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused a file or a folder.
    #[error("cannot read {}: {cause}", path.display())]
    Disk {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A large member could not be kept in a temporary file.
    #[error("cannot write a temporary file: {0}; point TMPDIR at a folder with more room")]
    Spill(io::Error),
    /// The run has unpacked as much as it may.
    #[error("more than {0} bytes would be unpacked in all; raise --max-unpacked-size to go on")]
    TooLarge(u64),
    /// The run has opened as many members as it may.
    #[error("more than {0} members were found in all; raise --max-unpacked-size to go on")]
    TooMany(u64),
    /// A part is out of all proportion to the inputs.
    #[error("it unpacks to the size of more than {0} lines; raise --max-unpacked-size to go on")]
    TooLong(u64),
    /// The bytes break their format's rules.
    #[error("{what} at offset {offset:#x}")]
    Malformed {
        /// The rule that is broken.
        what: &'static str,
        /// Where, from the start of the file or section.
        offset: usize,
    },
    /// A library's reader rejected the bytes.
    #[error("{0}")]
    Rejected(String),
    /// Not the name of a [`Kind`].
    #[error("'{0}' is not a kind of cause; use one of: {kinds}", kinds = Kind::ALL.map(Kind::name).join(", "))]
    UnknownKind(String),
}

impl Error {
    pub(crate) fn malformed(what: &'static str, offset: usize) -> Self {
        Self::Malformed { what, offset }
    }

    pub(crate) fn rejected(error: impl std::fmt::Display) -> Self {
        Self::Rejected(error.to_string())
    }

    /// The error that one of our readers wrapped, or a library's own.
    pub(crate) fn of_reader(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::rejected)
    }

    /// Whether the input may be sound, and only asks for more than the run's budget.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TooLarge(_) | Self::TooMany(_) | Self::TooLong(_))
    }

    /// Whether the fault lies with this machine and not with the input, so that no verdict can be given.
    pub fn is_trouble(&self) -> bool {
        matches!(self, Self::Disk { .. } | Self::Spill(_))
    }
}
