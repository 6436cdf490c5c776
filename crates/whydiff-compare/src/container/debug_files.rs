//! Finding a stripped file's symbols and lines in the debug packages beside its own.

use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::HashMap;
use whydiff_formats::{Artifact, Budget, Input, Member, open};

use crate::{Pair, Side};

/// From a package down to a file: ar, compression, tar.
const PACKAGE_DEPTH: usize = 3;

type ByPath = HashMap<Bytes, Bytes>;

/// The debug packages of an upload. They are unpacked when a stripped file first needs them.
pub(crate) struct DebugFiles {
    packages: Pair<Vec<Member>>,
    unpacked: Pair<Mutex<Option<ByPath>>>,
}

/// Where the debug file of a build ID is, below `.build-id/`.
pub(crate) fn debug_file_path(build_id: &[u8]) -> String {
    let digits: Vec<_> = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at(digits.len().min(1));
    format!("{}/{}.debug", first.concat(), rest.concat())
}

impl DebugFiles {
    pub(crate) fn among(members: Pair<&[Member]>) -> Option<Self> {
        let is_debug_package = |member: &&Member| {
            member.name.ends_with(b"deb") && (member.name.contains_str("-dbgsym_") || member.name.contains_str("-dbg_"))
        };
        let packages = members.map(|members| members.iter().filter(is_debug_package).cloned().collect::<Vec<_>>());
        packages.all(|packages| !packages.is_empty()).then(|| Self { packages, unpacked: Pair::default() })
    }

    /// The debug file with this build ID.
    pub(crate) fn find(&self, side: Side, build_id: &[u8], budget: &Budget) -> Option<Bytes> {
        // Nothing under this lock waits for the thread pool, whose other jobs may be waiting for the lock.
        let mut unpacked = self.unpacked[side].lock().unwrap_or_else(PoisonError::into_inner);
        let files = unpacked.get_or_insert_with(|| {
            let mut files = ByPath::default();
            self.packages[side].iter().for_each(|package| _ = collect(package, PACKAGE_DEPTH, budget, &mut files));
            files
        });
        files.get(debug_file_path(build_id).as_bytes()).cloned()
    }
}

fn collect(member: &Member, depth: usize, budget: &Budget, files: &mut ByPath) -> Option<()> {
    let input = Input { bytes: member.content.load(budget).ok()?, name: member.name.clone(), folder: None };
    if let Some((_, path)) = member.name.split_once_str(".build-id/") {
        files.insert(member.name.slice_ref(path), input.bytes);
    } else if depth > 0
        && !input.bytes.starts_with(b"\x7fELF")
        && let Artifact::Container(container) = open(&input, budget).ok()?
    {
        container.members.iter().for_each(|member| _ = collect(member, depth - 1, budget, files));
    }
    Some(())
}
