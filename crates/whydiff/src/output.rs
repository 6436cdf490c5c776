//! Where commands write.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, bail};

const BUFFER_SIZE: usize = 1 << 16;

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

    /// A device, a pipe or a link is written through. Replacing it would destroy it.
    fn is_replaceable(self) -> bool {
        self.0.symlink_metadata().ok().is_none_or(|found| found.is_file())
    }

    fn folder(&self) -> &Path {
        self.0.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Fails now, and not after the work, if this cannot or must not be written.
    pub fn check(self, inputs: &[&Path]) -> anyhow::Result<()> {
        if self.is_stdout() {
            return Ok(());
        }
        let identity = |path: &Path| path.metadata().ok().filter(|found| found.is_file()).map(|f| (f.dev(), f.ino()));
        if identity(self.0).is_some_and(|own| inputs.iter().any(|input| identity(input) == Some(own))) {
            bail!("{} is also an input; write the report elsewhere", self.0.display());
        }
        if self.is_replaceable() {
            tempfile::tempfile_in(self.folder()).with_context(|| format!("cannot write {}", self.0.display()))?;
        }
        Ok(())
    }

    /// Writes a whole report. A file gets its name only once it is complete.
    pub fn write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let finish = |out: &mut dyn Write| report(out).and_then(|()| out.flush());
        let written = if self.is_stdout() {
            finish(&mut stdout())
        } else if self.is_replaceable() {
            let temporary =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(self.folder());
            temporary.and_then(|mut file| finish(file.as_file_mut()).and_then(|()| Ok(_ = file.persist(self.0)?)))
        } else {
            File::create(self.0).and_then(|file| finish(&mut UntilClosed(file)))
        };
        written.with_context(|| format!("cannot write {}", self.0.display()))
    }
}
