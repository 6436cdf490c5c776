//! Decompression, within limits on memory and on total size.

use std::cell::Cell;
use std::io::{self, BufRead, Read};
use std::rc::Rc;

use bytes::Bytes;
use liblzma::stream::{MtStreamBuilder, Stream};

use crate::meter::Meter;
use crate::sink::{IN_MEMORY, Sink};
use crate::{Budget, Error};

/// The largest dictionary that xz's presets and its manual's examples use is 1.5 GiB.
const DECODER_MEMORY: u64 = 2 << 30;
const ZSTD_WINDOW_LOG: u32 = 31;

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
        let mut unpacker = Unpacker::new(stored, budget);
        unpacker.start(self, 0)?;
        sink.append(&mut unpacker)?;
        Ok(stored.len() - unpacker.rest().len())
    }

    fn decoder<'a>(self, input: Stored<'a>) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Stored => Box::new(input),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(input)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(input)),
            Self::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(input)),
            Self::Xz | Self::Lzma => {
                Box::new(OneLzmaStream { stream: self.lzma_stream(input.rest().len())?, input, ended: false })
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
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

/// Reads what compressed streams unpack to, one stream at a time, and charges it to the budget.
pub(crate) struct Unpacker<'a> {
    input: Stored<'a>,
    decoder: Box<dyn Read + 'a>,
    meter: Meter<'a>,
}

impl<'a> Unpacker<'a> {
    /// It reads nothing until a stream is started.
    pub(crate) fn new(stored: &'a [u8], budget: &'a Budget) -> Self {
        let input = Stored(Rc::new(Cell::new(stored)));
        Self { input, decoder: Box::new(io::empty()), meter: Meter::new(budget, stored.len()) }
    }

    /// The stored bytes that no stream has taken yet.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.input.rest()
    }

    /// Starts on the stream that follows the next `filler` bytes.
    pub(crate) fn start(&mut self, codec: Codec, filler: usize) -> Result<(), Error> {
        self.meter.count(0, self.rest())?;
        self.input.consume(filler);
        self.decoder = codec.decoder(self.input.clone()).map_err(Error::rejected)?;
        Ok(())
    }
}

impl Read for Unpacker<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let size = self.decoder.read(output)?;
        self.meter.count(size as u64, self.rest()).map_err(io::Error::other)?;
        Ok(size)
    }
}

/// A decoder's input, which its owner can watch.
#[derive(Clone)]
struct Stored<'a>(Rc<Cell<&'a [u8]>>);

impl<'a> Stored<'a> {
    fn rest(&self) -> &'a [u8] {
        self.0.get()
    }
}

impl Read for Stored<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.rest().read(output).inspect(|&size| self.consume(size))
    }
}

impl BufRead for Stored<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.rest())
    }

    fn consume(&mut self, size: usize) {
        self.0.set(&self.rest()[size..]);
    }
}

/// Reads to the end of one stream and leaves what follows it in `input`.
struct OneLzmaStream<'a> {
    stream: Stream,
    input: Stored<'a>,
    ended: bool,
}

impl Read for OneLzmaStream<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        use liblzma::stream::{Action, Status};
        let written_before = self.stream.total_out();
        while !self.ended && !output.is_empty() && self.stream.total_out() == written_before {
            let read_before = self.stream.total_in();
            let status = self.stream.process(self.input.rest(), output, Action::Run)?;
            self.input.consume((self.stream.total_in() - read_before) as usize);
            self.ended = status == Status::StreamEnd;
            if status == Status::MemNeeded {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the stream is cut short"));
            }
        }
        Ok((self.stream.total_out() - written_before) as usize)
    }
}
