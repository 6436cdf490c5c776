//! Where commands write.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::temporary::{TemporaryFolder, uninterrupted};

const BUFFER_SIZE: usize = 1 << 16;
/// Linux follows no more.
const MOST_LINKS: usize = 40;

/// Buffered standard output. Once its reader has gone it discards, so the exit status stays the command's own.
pub fn stdout() -> impl Write {
    BufWriter::with_capacity(BUFFER_SIZE, UntilClosed(io::stdout().lock()))
}

struct UntilClosed<W>(W);

fn unless_closed<T>(result: io::Result<T>, closed: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(closed),
        other => other,
    }
}

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

/// A report's file, or standard output for `-`.
#[derive(Clone, Copy)]
pub struct Destination<'p>(pub &'p Path);

impl Destination<'_> {
    fn is_stdout(self) -> bool {
        self.0 == Path::new("-")
    }

    /// Whether colour is wanted here, by the convention of no-color.org.
    pub fn takes_colour(self) -> bool {
        self.is_stdout() && io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
    }

    /// The file to replace, at the end of any links. A device, a pipe or a descriptor has none, and is written through.
    fn replaced(self) -> Option<PathBuf> {
        let mut path = self.0.to_owned();
        for _ in 0..MOST_LINKS {
            let is_descriptor = |folder: PathBuf| folder.starts_with("/proc") || folder.starts_with("/dev/fd");
            match path.symlink_metadata() {
                _ if folder_of(&path).canonicalize().is_ok_and(is_descriptor) => return None,
                Ok(found) if found.is_symlink() => path = folder_of(&path).join(path.read_link().ok()?),
                Ok(found) if !found.is_file() => return None,
                _ => return Some(path),
            }
        }
        None
    }

    /// Fails now, and not after the work, if this cannot or must not be written.
    pub fn check(self, inputs: &[&Path]) -> anyhow::Result<()> {
        if self.is_stdout() {
            return Ok(());
        }
        refuse_input(self.0, inputs)?;
        ensure!(!self.0.is_dir(), "cannot write {}: it is a folder", self.0.display());
        if let Some(path) = self.replaced() {
            tempfile::tempfile_in(folder_of(&path)).with_context(|| format!("cannot write {}", self.0.display()))?;
        }
        Ok(())
    }

    /// Writes a whole report. A file gets its name only once it is complete.
    pub fn write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let name = if self.is_stdout() { Path::new("to standard output") } else { self.0 };
        self.try_write(report).with_context(|| format!("cannot write {}", name.display()))
    }

    /// [`Self::write`], with the system's own error.
    pub fn try_write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        if self.is_stdout() {
            finish(&mut stdout(), report)
        } else if let Some(path) = self.replaced() {
            TemporaryFolder::new_in(folder_of(&path)).and_then(|drafts| {
                let draft = drafts.path().join("draft");
                write_draft(&draft, &path, report).and_then(|()| uninterrupted(|| fs::rename(draft, path)))
            })
        } else {
            File::create(self.0).and_then(|file| finish(&mut UntilClosed(file), report))
        }
    }
}

/// Writes files that belong together into `folder`. None gets its name until all are complete, and the first is last.
pub fn write_together(folder: &Path, files: &[(&str, &[u8])], inputs: &[&Path]) -> anyhow::Result<()> {
    files.iter().try_for_each(|(name, _)| refuse_input(&folder.join(name), inputs))?;
    let write = || {
        let drafts = TemporaryFolder::new_in(folder.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new(".")))?;
        for (name, bytes) in files {
            write_draft(&drafts.path().join(name), &folder.join(name), |out| out.write_all(bytes))?;
        }
        uninterrupted(|| {
            fs::create_dir_all(folder)?;
            files.iter().rev().try_for_each(|(name, _)| fs::rename(drafts.path().join(name), folder.join(name)))
        })
    };
    write().with_context(|| format!("cannot write into {}", folder.display()))
}

/// Fails if writing `output` would replace one of `inputs`, or a file below one.
pub fn refuse_input(output: &Path, inputs: &[&Path]) -> anyhow::Result<()> {
    let Some(output_path) = output.canonicalize().ok().filter(|path| path.is_file()) else { return Ok(()) };
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let around: Vec<_> = output_path.ancestors().map(identity).collect();
    for &input in inputs {
        let own = identity(if input == "-" { Path::new("/dev/stdin") } else { input });
        match around.iter().position(|other| own.is_some() && *other == own) {
            Some(0) => bail!("{} is also an input; write the result elsewhere", output.display()),
            Some(_) => {
                bail!("{} is a file of the input {}; write the result elsewhere", output.display(), input.display())
            }
            None => {}
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn finish(out: &mut dyn Write, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    report(out).and_then(|()| out.flush())
}

/// A draft has the permissions of the file that it is to replace, so that a private report stays private.
fn write_draft(draft: &Path, replaced: &Path, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let file = File::create_new(draft)?;
    // Some file systems keep no permissions, and refuse.
    _ = replaced.metadata().and_then(|old| file.set_permissions(old.permissions()));
    finish(&mut BufWriter::with_capacity(BUFFER_SIZE, file), report)
}
