//! The kinds of cause.

use std::fmt;
use std::str::FromStr;

/// What sort of change a difference is. Real changes sort before recorded noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Machine code, bytecode or IR changed.
    Code,
    /// Data, text, or bytes that no format accounts for.
    Content,
    /// A member on the second side only.
    Added,
    /// A member on the first side only.
    Removed,
    /// Mode bits or attributes.
    Permissions,
    /// The same things in another order.
    Order,
    /// The build's folder was recorded.
    BuildPath,
    /// The build's host, user, locale or toolchain version was recorded.
    Environment,
    /// The build's time was recorded.
    Timestamp,
    /// A member's user or group.
    Ownership,
    /// The same payload, compressed in another way.
    Compression,
}

impl Kind {
    /// Every kind, in report order.
    pub const ALL: [Self; 11] = [
        Self::Code,
        Self::Content,
        Self::Added,
        Self::Removed,
        Self::Permissions,
        Self::Order,
        Self::BuildPath,
        Self::Environment,
        Self::Timestamp,
        Self::Ownership,
        Self::Compression,
    ];

    /// The name in reports and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Content => "content",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Permissions => "permissions",
            Self::Order => "order",
            Self::BuildPath => "build-path",
            Self::Environment => "environment",
            Self::Timestamp => "timestamp",
            Self::Ownership => "ownership",
            Self::Compression => "compression",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = crate::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| crate::Error::UnknownKind(name.into()))
    }
}
