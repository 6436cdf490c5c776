//! Noticing inputs that change while they are being compared.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use whydiff_formats::{Artifact, Container, Content, Error, Input, Member, folder};

use crate::Exclusions;
use crate::finding::fingerprint;

/// What has been looked at, each with a digest of its metadata at that time.
#[derive(Default)]
pub(crate) struct Watch {
    files: Seen,
    folders: Seen,
}

#[derive(Default)]
struct Seen(Mutex<Vec<(PathBuf, u64)>>);

impl Watch {
    /// Call it before the file is read.
    pub(crate) fn add_file(&self, path: &Path) {
        file_digest(path).into_iter().for_each(|digest| self.files.add(path, digest));
    }

    /// Adds the files beside `input` that it lists.
    pub(crate) fn add_listed(&self, artifact: &Artifact<'_>, input: &Input) {
        let (Artifact::Container(list), Some(_)) = (artifact, &input.folder) else { return };
        for member in &list.members {
            if let Content::File { path, .. } = &member.content {
                self.add_file(path);
            }
        }
    }

    pub(crate) fn read_folder(&self, path: &Path, exclusions: &Exclusions) -> Result<Container, Error> {
        let (folder, digest) = read_with_digest(path, exclusions)?;
        self.folders.add(path, digest);
        Ok(folder)
    }

    pub(crate) fn check_files(&self) -> Result<(), Error> {
        self.files.check(file_digest)
    }

    /// This lists every folder again.
    pub(crate) fn check_folders(&self, exclusions: &Exclusions) -> Result<(), Error> {
        self.folders.check(|path| Some(read_with_digest(path, exclusions).ok()?.1))
    }
}

impl Seen {
    fn add(&self, path: &Path, digest: u64) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((path.into(), digest));
    }

    fn check(&self, digest: impl Fn(&Path) -> Option<u64> + Sync) -> Result<(), Error> {
        let seen = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        match seen.into_par_iter().with_min_len(2).find_first(|(path, before)| digest(path) != Some(*before)) {
            Some((path, _)) => Err(Error::Disk {
                path,
                cause: io::Error::other("it changed during the comparison; run it again once it stays as it is"),
            }),
            None => Ok(()),
        }
    }
}

fn file_digest(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(Metadata::is_file).map(|found| digest(b"", &found))
}

fn read_with_digest(path: &Path, exclusions: &Exclusions) -> Result<(Container, u64), Error> {
    let mut sum = 0_u64;
    let folder = folder::read_noting(path, |member: &Member, found| {
        if !exclusions.has_member(member) {
            sum = sum.wrapping_add(digest(&member.name, found));
        }
    })?;
    Ok((folder, sum))
}

/// The change time is there because builds set the modification time back. A folder's times follow from its entries,
/// and a pipe's from its use.
fn digest(name: &[u8], found: &Metadata) -> u64 {
    let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
    let content = (found.is_file() || found.is_symlink()).then_some((found.len(), times));
    fingerprint((name, found.mode(), found.uid(), found.gid(), content))
}
