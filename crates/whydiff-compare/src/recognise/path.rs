//! Paths within a build folder.

use std::ops::Range;

use bstr::ByteSlice;

use crate::Pair;

/// Where builds run. A path elsewhere counts only if one of its folders is named after building.
const ROOTS: &[&str] = &[
    "/tmp/",
    "/home/",
    "/root/",
    "/srv/",
    "/work/",
    "/workspace/",
    "/src/",
    "/mnt/",
    "/scratch/",
    "/Users/",
    "/__w/",
    "/private/",
    "/usr/src/",
    "/var/tmp/",
    "/var/folders/",
    "/var/lib/jenkins/",
    "/var/lib/mock/",
    "/dev/shm/",
];
/// Folders within a source tree. A difference below one of them is not in the path to the tree.
const TREE_FOLDERS: &[&str] = &["src", "include", "lib", "bin", "sbin", "etc"];

fn is_in_path(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._+~@%-".contains(&byte) || byte >= 0x80
}

pub(super) fn find(line: &[u8]) -> Vec<Range<usize>> {
    let (mut paths, mut end) = (Vec::new(), 0);
    while let Some(start) = line[end..].find_byte(b'/').map(|slash| end + slash) {
        let word_start = start - line[end..start].iter().rev().take_while(|&&byte| is_in_path(byte)).count();
        end = start + line[start..].iter().take_while(|&&byte| is_in_path(byte)).count();
        let is_absolute = matches!(&line[word_start..start], b"" | b"-I" | b"-L" | b"-B" | b"-isystem");
        let start =
            if line[..start].ends_with(b"file:") && line[start..].starts_with(b"///") { start + 2 } else { start };
        if is_absolute && is_in_build_folder(&line[start..end]) {
            paths.push(start..end);
        }
    }
    paths
}

fn is_in_build_folder(path: &[u8]) -> bool {
    let is_installed = ["//", "/usr/", "/etc/", "/lib/", "/bin/"].iter().any(|root| path.starts_with(root.as_bytes()));
    ROOTS.iter().any(|root| path.starts_with(root.as_bytes())) || (!is_installed && path.contains_str("build"))
}

/// The two folders that differ, if the paths lead to the same place within them.
pub(super) fn build_folders(paths: Pair<&[u8]>) -> Option<Pair<&[u8]>> {
    let shared = |(old, new): &(&[u8], &[u8])| old == new;
    let tails = paths.old.rsplit_str("/").zip(paths.new.rsplit_str("/")).take_while(shared);
    let tail: usize = tails.map(|(name, _)| name.len() + 1).sum();
    let folders = paths.map(|path| &path[..path.len().saturating_sub(tail)]);
    let heads = folders.old.split_str("/").zip(folders.new.split_str("/")).take_while(shared);
    // `/usr/src` and `/home/user/src` hold trees, and are not within one.
    let is_home = |name: &[u8]| name == b"home" || name == b"Users";
    let top = if folders.old.split_str("/").nth(1).is_some_and(is_home) { 4 } else { 3 };
    let differs_within_tree =
        heads.skip(top).any(|(name, _)| TREE_FOLDERS.iter().any(|known| name == known.as_bytes()));
    let names_file = |path: &&[u8]| {
        let name = path.rsplit_str("/").next().unwrap_or_default();
        name.rsplit_once_str(".")
            .is_some_and(|(_, ending)| ending.len() <= 4 && ending.iter().all(u8::is_ascii_lowercase))
    };
    (!differs_within_tree && (tail > 0 || !paths.any(names_file))).then_some(folders)
}
