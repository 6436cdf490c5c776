//! The instruction sets.

use std::fmt;
use std::str::FromStr;

use crate::x86;

/// An instruction set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Arch {
    /// 32-bit x86.
    I386,
    /// 64-bit x86.
    X86_64,
    /// 64-bit Arm.
    Aarch64,
    /// 32-bit little-endian Arm, in the A32 state.
    Arm,
    /// 32-bit little-endian Arm, in the Thumb state.
    Thumb,
    /// 32-bit RISC-V.
    Riscv32,
    /// 64-bit RISC-V.
    Riscv64,
    /// Big-endian 64-bit PowerPC.
    PowerPc64Be,
    /// Little-endian 64-bit PowerPC.
    PowerPc64Le,
    /// IBM Z.
    S390x,
    /// Itanium.
    Ia64,
}

impl Arch {
    /// Every instruction set.
    pub const ALL: [Self; 11] = [
        Self::I386,
        Self::X86_64,
        Self::Aarch64,
        Self::Arm,
        Self::Thumb,
        Self::Riscv32,
        Self::Riscv64,
        Self::PowerPc64Be,
        Self::PowerPc64Le,
        Self::S390x,
        Self::Ia64,
    ];

    /// The name that we print, then the others that are in common use.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::I386 => &["i386", "i686", "x86"],
            Self::X86_64 => &["x86-64", "x86_64", "amd64"],
            Self::Aarch64 => &["aarch64", "arm64"],
            Self::Arm => &["arm"],
            Self::Thumb => &["thumb"],
            Self::Riscv32 => &["riscv32", "rv32"],
            Self::Riscv64 => &["riscv64", "rv64"],
            Self::PowerPc64Be => &["ppc64", "powerpc64"],
            Self::PowerPc64Le => &["ppc64le", "ppc64el", "powerpc64le"],
            Self::S390x => &["s390x"],
            Self::Ia64 => &["ia64", "ia-64"],
        }
    }

    /// How many leading bytes of `bytes` are canonical filler between functions.
    pub fn padding_len(self, bytes: &[u8]) -> usize {
        let mut length = 0;
        while let Some(filler) = self.filler_len(&bytes[length..]) {
            length += filler;
        }
        length
    }

    fn filler_len(self, bytes: &[u8]) -> Option<usize> {
        // The size of the shortest instruction; no-ops; then the traps that lld fills with.
        let (unit, fillers): (usize, &[&[u8]]) = match self {
            Self::I386 | Self::X86_64 => return x86::filler_len(bytes, self == Self::X86_64),
            Self::Aarch64 => (4, &[b"\x1f\x20\x03\xd5", b"\xd4\xd4\xd4\xd4"]),
            Self::Arm => (4, &[b"\0\xf0\x20\xe3", b"\0\0\xa0\xe1", b"\xaf\xf3\0\x80", b"\xd4\xd4\xd4\xd4"]),
            Self::Thumb => (2, &[b"\xaf\xf3\0\x80", b"\0\xbf", b"\xc0\x46", b"\0\xf0\x20\xe3", b"\xd4\xd4"]),
            Self::Riscv32 | Self::Riscv64 => (2, &[b"\x13\0\0\0", b"\x01\0"]),
            Self::PowerPc64Be => (4, &[b"\x60\0\0\0", b"\x60\x42\0\0", b"\x7f\xe0\0\x08"]),
            Self::PowerPc64Le => (4, &[b"\0\0\0\x60", b"\0\0\x42\x60", b"\x08\0\xe0\x7f"]),
            Self::S390x => (2, &[b"\x07\x07", b"\x07\0"]),
            Self::Ia64 => {
                (16, &[b"\x0c\0\0\0\x01\0\0\0\0\x02\0\0\0\0\x04\0", b"\0\0\0\0\x01\0\0\0\0\x02\0\0\0\0\x04\0"])
            }
        };
        // Zeros count only in whole units, since an instruction may start with some.
        let first = &bytes[..unit.min(bytes.len())];
        let zeros = (!first.is_empty() && first.iter().all(|&byte| byte == 0)).then_some(first.len());
        fillers.iter().find(|filler| bytes.starts_with(filler)).map(|filler| filler.len()).or(zeros)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.names()[0])
    }
}

/// A name that belongs to no [`Arch`].
#[derive(Debug, thiserror::Error)]
#[error("no architecture is called {0:?}; choose one of {names}", names = all_names())]
pub struct UnknownArch(String);

fn all_names() -> String {
    Arch::ALL.map(|arch| arch.names()[0]).join(", ")
}

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(name: &str) -> Result<Self, UnknownArch> {
        let is_named = |arch: &Self| arch.names().iter().any(|known| known.eq_ignore_ascii_case(name));
        Self::ALL.into_iter().find(is_named).ok_or_else(|| UnknownArch(name.to_owned()))
    }
}
