//! How to remove each cause from a build.

use crate::Kind;

pub(crate) const GZIP_HEADER: &str = "Run gzip with -n, so that it stores no time and no name.";
pub(crate) const ARCHIVE_TIMES: &str =
    "Clamp members' times to SOURCE_DATE_EPOCH (tar --mtime --clamp-mtime; ar D; touch before zip -X).";
pub(crate) const MEMBER_ORDER: &str = "Give the archiver a sorted file list (tar --sort=name; find | LC_ALL=C sort).";
pub(crate) const LINK_ORDER: &str = "Give the linker its objects in a fixed order; sort any wildcard that lists them.";
pub(crate) const LONE_BUILD_ID: &str = "The difference was in what stripping removed. Compare the unstripped files \
    or the debug packages; a recorded build folder is the usual reason.";
pub(crate) const BTF: &str =
    "A module's BTF counts on from the kernel's, so one changed type changes all. Compare the kernels' types first.";
pub(crate) const SYMBOL_CHECKSUMS: &str =
    "A type that exported symbols use has changed. Compare Module.symvers to see which symbols.";
pub(crate) const MODULE_SIGNATURE: &str =
    "A signature changes with its module and with the key. Build with a fixed key, or sign after comparing.";
pub(crate) const STALE_CHECKSUM: &str = "Find out what changed the file after its checksum was taken.";

/// The hint for a cause of `kind` that has no better one.
pub(crate) fn usual(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Timestamp => "Take the time from SOURCE_DATE_EPOCH, or leave it out.",
        Kind::BuildPath => "Compile with -ffile-prefix-map=$PWD=. and write relative paths into generated files.",
        Kind::Environment => "Leave the host, user and locale out of the output, and pin the toolchain.",
        Kind::Order => "Sort in the C locale before writing; the order of a folder or a hash table is not stable.",
        Kind::Ownership => "Store a fixed owner (tar --owner=0 --group=0 --numeric-owner).",
        Kind::Permissions => "Build under a fixed umask, or set the modes when packing.",
        Kind::Compression => "Pin the compressor's version, level and number of threads.",
        Kind::Code | Kind::Content | Kind::Added | Kind::Removed => return None,
    })
}
