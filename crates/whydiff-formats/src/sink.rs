//! Where unpacked bytes go: into memory while they are few, then into a temporary file with no name.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use crate::record::is_zero;
use crate::{Budget, Error};

/// Content beyond this size moves to the file.
pub(crate) const IN_MEMORY: usize = 256 << 20;
const CHUNK: usize = 4 << 20;

pub(crate) struct Sink {
    buffer: Vec<u8>,
    spill: Option<File>,
    spilled: u64,
    /// The buffer is written out once it holds this much.
    room: usize,
}

impl Sink {
    /// For a guess at the size.
    pub(crate) fn new(expected: u64) -> Self {
        // What is sure to end up in the file need not fill the memory first.
        Self::with_room(expected, if expected / 16 > IN_MEMORY as u64 { CHUNK } else { IN_MEMORY })
    }

    pub(crate) fn with_room(expected: u64, room: usize) -> Self {
        // Room that is never written costs no memory, and growing would copy.
        let capacity = usize::try_from(expected).unwrap_or(usize::MAX).min(room + CHUNK) + 1;
        Self { buffer: Vec::with_capacity(capacity), spill: None, spilled: 0, room }
    }

    pub(crate) fn len(&self) -> usize {
        self.spilled as usize + self.buffer.len()
    }

    /// Adds bytes that no budget has counted yet.
    pub(crate) fn drain(&mut self, reader: impl Read, budget: &Budget) -> Result<(), Error> {
        budget.has_room(0)?;
        self.append_chunks(reader, |size| budget.spend(size))
    }

    /// Adds bytes that are already counted.
    pub(crate) fn append(&mut self, reader: impl Read) -> Result<(), Error> {
        self.append_chunks(reader, |_| Ok(()))
    }

    fn append_chunks(&mut self, mut reader: impl Read, count: impl Fn(u64) -> Result<(), Error>) -> Result<(), Error> {
        loop {
            let read = reader.by_ref().take(CHUNK as u64).read_to_end(&mut self.buffer).map_err(Error::of_reader)?;
            count(read as u64)?;
            if self.buffer.len() >= self.room {
                self.flush().map_err(Error::Spill)?;
            }
            if read < CHUNK {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.spill {
            Some(file) => file,
            empty => empty.insert(tempfile::tempfile()?),
        };
        for chunk in self.buffer.chunks(CHUNK) {
            // Runs of zeros stay holes, so that disk images and bombs take no room.
            if !is_zero(chunk) {
                file.write_all_at(chunk, self.spilled)?;
            }
            self.spilled += chunk.len() as u64;
        }
        self.room = CHUNK;
        self.buffer.clear();
        self.buffer.shrink_to(2 * CHUNK);
        file.set_len(self.spilled)
    }

    pub(crate) fn finish(mut self) -> Result<Bytes, Error> {
        if self.spill.is_some() {
            self.flush().map_err(Error::Spill)?;
        }
        match self.spill {
            Some(file) => crate::mapping::map(&file).map_err(Error::Spill),
            None => Ok(self.buffer.into()),
        }
    }
}
