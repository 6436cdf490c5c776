//! Everything in a file that holds an address, other than an instruction's own operands.

use whydiff_formats::elf::{Pointer, Symbol, abi};

use crate::Pair;

/// A stored value that depends on the layout.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link<'e> {
    pub(super) place: u64,
    /// How many bytes at `place` the target accounts for. The rest are compared as they are.
    pub(super) width: u8,
    pub(super) kind: LinkKind,
    pub(super) target: Target<'e>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum LinkKind {
    Relocation(abi::RelocationType),
    Pointer,
    /// A word that is an address, or a number that looks like one.
    Possible,
    /// An entry of a jump table.
    Case,
    /// A value that was recomputed from this file and is right.
    Checked,
    /// A hash that cannot be recomputed.
    Digest(Digest),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Digest {
    BuildId,
    DebugFile,
    SharedDebugFile,
}

impl Digest {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::BuildId => "build ID",
            Self::DebugFile => "checksum of the debug file",
            Self::SharedDebugFile => "build ID of the shared debug file",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Target<'e> {
    Place(u64),
    /// Bound by name, with an addend.
    Symbol(&'e Symbol<'e>, i64),
    Number(i64),
}

impl Link<'_> {
    pub(super) fn end(&self) -> u64 {
        self.place.saturating_add(self.width.into())
    }

    /// The places that two links suggest are counterparts. Equal values that may be numbers suggest nothing.
    pub(super) fn vote(links: Pair<&Self>) -> Option<Pair<u64>> {
        links
            .map(Self::target_place)
            .transpose()
            .filter(|places| links.old.kind != LinkKind::Possible || !places.is_same())
    }

    pub(super) fn target_place(&self) -> Option<u64> {
        if let Target::Place(place) = self.target { Some(place) } else { None }
    }

    pub(super) fn of_pointer(pointer: &Pointer) -> Self {
        Self {
            place: pointer.place,
            width: pointer.width,
            kind: LinkKind::Pointer,
            target: Target::Place(pointer.target),
        }
    }

    pub(super) fn opaque(place: u64, width: usize, kind: LinkKind) -> Option<Self> {
        Some(Self { place, width: width.try_into().ok()?, kind, target: Target::Number(0) })
    }
}

/// Those of `links`, which are sorted, that start within `places`.
pub(super) fn within<'l, 'e>(links: &'l [Link<'e>], places: std::ops::Range<u64>) -> &'l [Link<'e>] {
    let links = &links[links.partition_point(|link| link.place < places.start)..];
    &links[..links.partition_point(|link| link.place < places.end)]
}
