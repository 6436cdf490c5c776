//! Temporary folders that do not outlive the run, even one that is interrupted.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

/// Those that exist. An interrupt waits for this lock, and never gives it back.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A folder that is removed with all it holds.
pub struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        crate::signals::watch_interrupts()?;
        let mut folders = folders();
        let path = tempfile::Builder::new()
            .prefix(".whydiff-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?
            .keep();
        folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let mut folders = folders();
        remove(&self.0);
        folders.retain(|path| *path != self.0);
    }
}

/// Runs a short step that an interrupt must not cut in two.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _folders = folders();
    step()
}

/// Removes every folder and calls `end`, with no new one made in between.
pub fn remove_all(end: impl FnOnce()) {
    let folders = folders();
    folders.iter().for_each(|path| remove(path));
    end();
}

fn remove(folder: &Path) {
    // Another thread may still be adding files.
    while fs::remove_dir_all(folder).is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {}
}
