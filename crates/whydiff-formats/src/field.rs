//! Named values in headers.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;

use crate::Kind;

/// One value of a header, and what a change in it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// What the value is, in words for the report.
    pub name: Cow<'static, str>,
    /// The value.
    pub value: Value,
    /// What a change in it means.
    pub role: Role,
}

/// What a change in a field means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A cause of this kind.
    Cause(Kind),
    /// The reader recomputed it from the rest of the file and found it right.
    Derived,
}

/// A moment, counted from 1970 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Time {
    /// Whole seconds.
    pub seconds: i64,
    /// The fraction of a second.
    pub nanoseconds: u32,
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Shown in decimal.
    Number(u64),
    /// Flags or a checksum, shown in hexadecimal.
    Bits(u64),
    /// A file mode, shown in octal.
    Mode(u32),
    /// A moment.
    Time(Time),
    /// Text in any encoding.
    Text(Bytes),
    /// Bytes, shown in hexadecimal.
    Raw(Bytes),
}

impl Field {
    /// A field whose change is a cause of `kind`.
    pub fn new(name: impl Into<Cow<'static, str>>, kind: Kind, value: Value) -> Self {
        Self { name: name.into(), value, role: Role::Cause(kind) }
    }

    /// A size, offset or checksum: a consequence where it is `right`, and content where it is not.
    pub fn derived(name: impl Into<Cow<'static, str>>, right: bool, value: Value) -> Self {
        Self { name: name.into(), value, role: if right { Role::Derived } else { Role::Cause(Kind::Content) } }
    }
}

impl Value {
    /// Text that the reader composed.
    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(Bytes::from(text.into()))
    }

    /// A time in whole seconds.
    pub fn seconds(seconds: i64) -> Self {
        Self::Time(Time::from_seconds(seconds))
    }
}

impl Time {
    /// A time in whole seconds.
    pub fn from_seconds(seconds: i64) -> Self {
        Self { seconds, nanoseconds: 0 }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_second(self.seconds) {
            Ok(time) => {
                let time = jiff::tz::Offset::UTC.to_datetime(time);
                write!(f, "{} {}", time.date(), time.time())?;
            }
            Err(_) => write!(f, "@{}", self.seconds)?,
        }
        if self.nanoseconds != 0 {
            write!(f, ".{:09}", self.nanoseconds)?;
        }
        Ok(())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Bits(bits) => write!(f, "{bits:#x}"),
            Self::Mode(mode) => write!(f, "{mode:04o}"),
            Self::Time(time) => write!(f, "{time}"),
            Self::Text(text) => f.write_str(&crate::text::printable(text)),
            Self::Raw(bytes) => write!(f, "{}", data_encoding::HEXLOWER.encode_display(bytes)),
        }
    }
}
