//! Decompression, within limits on memory and on total size.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use liblzma::stream::{MtStreamBuilder, Stream};

use crate::{Budget, Error};

/// Content beyond this size moves to an anonymous temporary file.
const IN_MEMORY: usize = 256 << 20;
const CHUNK: usize = 4 << 20;
/// The largest dictionary that xz's presets and its manual's examples use is 1.5 GiB.
const DECODER_MEMORY: u64 = 2 << 30;
const ZSTD_WINDOW_LOG: u32 = 31;

/// Collects unpacked bytes: in memory while they are few, then in a temporary file with no name.
pub(crate) struct Sink {
    buffer: Vec<u8>,
    spill: Option<File>,
    spilled: u64,
    /// The buffer is written out once it holds this much.
    room: usize,
}

impl Sink {
    pub(crate) fn new(expected: u64) -> Self {
        // What is sure to end up in the file need not fill the memory first.
        let room = if expected / 16 > IN_MEMORY as u64 { CHUNK } else { IN_MEMORY };
        // Room that is never written costs no memory, and growing would copy.
        let capacity = usize::try_from(expected).unwrap_or(usize::MAX).min(room + CHUNK) + 1;
        Self { buffer: Vec::with_capacity(capacity), spill: None, spilled: 0, room }
    }

    pub(crate) fn drain(&mut self, mut reader: impl Read, budget: &Budget) -> Result<(), Error> {
        budget.has_room(0)?;
        loop {
            let read = reader.by_ref().take(CHUNK as u64).read_to_end(&mut self.buffer).map_err(Error::rejected)?;
            budget.spend(read as u64)?;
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
            if chunk.chunks(1 << 12).any(|page| page.iter().fold(0, |bits, byte| bits | byte) != 0) {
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

/// A way to compress bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the names of the formats")]
pub enum Codec {
    Stored,
    Deflate,
    Zlib,
    Gzip,
    Bzip2,
    Xz,
    Lzma,
    Zstd,
    Lz4,
}

impl Codec {
    /// Unpacks the one stream at the start of `stored`, and tells how many bytes it took.
    pub fn unpack(self, stored: &Bytes, expected: u64, budget: &Budget) -> Result<(Bytes, usize), Error> {
        if self == Self::Stored {
            return Ok((stored.clone(), stored.len()));
        }
        let mut sink = Sink::new(expected);
        let used = self.unpack_into(stored, &mut sink, budget)?;
        Ok((sink.finish()?, used))
    }

    pub(crate) fn unpack_into(self, stored: &[u8], sink: &mut Sink, budget: &Budget) -> Result<usize, Error> {
        let mut rest = stored;
        let input = &mut rest;
        match self {
            Self::Stored => sink.drain(input, budget),
            Self::Deflate => sink.drain(flate2::bufread::DeflateDecoder::new(input), budget),
            Self::Zlib => sink.drain(flate2::bufread::ZlibDecoder::new(input), budget),
            Self::Gzip => sink.drain(flate2::bufread::GzDecoder::new(input), budget),
            Self::Bzip2 => sink.drain(bzip2::bufread::BzDecoder::new(input), budget),
            Self::Lz4 => sink.drain(lz4_flex::frame::FrameDecoder::new(input), budget),
            Self::Xz | Self::Lzma => {
                let stream = self.lzma_stream(stored.len()).map_err(Error::rejected)?;
                sink.drain(OneLzmaStream { stream, input, ended: false }, budget)
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input).map_err(Error::rejected)?.single_frame();
                decoder.window_log_max(ZSTD_WINDOW_LOG).map_err(Error::rejected)?;
                sink.drain(decoder, budget)
            }
        }?;
        Ok(stored.len() - rest.len())
    }

    fn lzma_stream(self, stored_size: usize) -> Result<Stream, liblzma::stream::Error> {
        // The other side is being unpacked at the same time, and takes the other half of the cores.
        let threads = rayon::current_num_threads() as u32 / 2;
        if self == Self::Lzma {
            Stream::new_lzma_decoder(DECODER_MEMORY)
        } else if threads > 1 && stored_size > 1 << 20 {
            let mut builder = MtStreamBuilder::new();
            builder.threads(threads).memlimit_threading(IN_MEMORY as u64).memlimit_stop(DECODER_MEMORY).decoder()
        } else {
            Stream::new_stream_decoder(DECODER_MEMORY, 0)
        }
    }
}

/// Reads to the end of one stream and leaves what follows it in `input`.
struct OneLzmaStream<'a, 'b> {
    stream: Stream,
    input: &'a mut &'b [u8],
    ended: bool,
}

impl Read for OneLzmaStream<'_, '_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        use liblzma::stream::{Action, Status};
        let written_before = self.stream.total_out();
        while !self.ended && !output.is_empty() && self.stream.total_out() == written_before {
            let read_before = self.stream.total_in();
            let status = self.stream.process(self.input, output, Action::Run)?;
            *self.input = &self.input[(self.stream.total_in() - read_before) as usize..];
            self.ended = status == Status::StreamEnd;
            if status == Status::MemNeeded {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the stream is cut short"));
            }
        }
        Ok((self.stream.total_out() - written_before) as usize)
    }
}
