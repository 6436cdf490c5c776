//! Where commands write.

use std::io::{self, BufWriter, Write};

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
