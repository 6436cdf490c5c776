//! Compressed files: gzip, xz, lzma, zstd, bzip2 and lz4, of one stream or several.

use std::io::{self, Read};

use bytes::Bytes;

use crate::cursor::Cursor;
use crate::sink::Sink;
use crate::unpack::Unpacker;
use crate::{Artifact, Budget, Codec, Container, Content, Error, Field, Format, Input, Kind, Member, Shape, Value};

macro_rules! stream_format {
    ($name:literal, $codec:expr) => {
        Format {
            name: $name,
            recognises: |input| starts_file($codec, &input.bytes),
            read: |input, budget| read($codec, input, budget).map(Artifact::Container),
        }
    };
}

pub(crate) const GZIP: Format = stream_format!("gzip", Codec::Gzip);
pub(crate) const XZ: Format = stream_format!("xz", Codec::Xz);
pub(crate) const LZMA: Format = stream_format!("lzma", Codec::Lzma);
pub(crate) const ZSTD: Format = stream_format!("zstd", Codec::Zstd);
pub(crate) const BZIP2: Format = stream_format!("bzip2", Codec::Bzip2);
pub(crate) const LZ4: Format = stream_format!("lz4", Codec::Lz4);

/// Only room is reserved on this guess; a low one costs a copy.
const USUAL_RATIO: u64 = 12;

fn starts_file(codec: Codec, bytes: &[u8]) -> bool {
    starts_stream(codec, &bytes[filler_length(codec, bytes)..])
}

fn starts_stream(codec: Codec, bytes: &[u8]) -> bool {
    match codec {
        Codec::Gzip => bytes.starts_with(b"\x1f\x8b\x08"),
        Codec::Xz => bytes.starts_with(b"\xfd7zXZ\0"),
        Codec::Zstd => bytes.starts_with(b"\x28\xb5\x2f\xfd"),
        Codec::Lz4 => bytes.starts_with(b"\x04\x22\x4d\x18") || bytes.starts_with(b"\x02\x21\x4c\x18"),
        Codec::Bzip2 => matches!(bytes, [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..]),
        // No magic number: the usual properties, a round dictionary size, and a size that is unknown or sane.
        Codec::Lzma => matches!(bytes, [0x5d, 0, _, _, _, _, _, _, _, _, _, 0 | 0xff, 0 | 0xff, 0, ..]),
        Codec::Stored | Codec::Deflate | Codec::Zlib => false,
    }
}

/// How many leading bytes may stand between streams: zstd's and lz4's skippable frames.
fn filler_length(codec: Codec, bytes: &[u8]) -> usize {
    let mut length = 0;
    while matches!(codec, Codec::Zstd | Codec::Lz4)
        && let [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, rest @ ..] = &bytes[length..]
        && let size = u32::from_le_bytes([*a, *b, *c, *d]) as usize
        && size <= rest.len()
    {
        length += 8 + size;
    }
    length
}

fn read(codec: Codec, input: &Input, budget: &Budget) -> Result<Container, Error> {
    let mut streams = Streams::new(codec, input, budget);
    let payload = streams.read_all()?;
    Ok(streams.into_container(Content::Bytes(payload)))
}

/// The codec of the compressed file that `bytes` seem to start.
pub(crate) fn codec_of(bytes: &[u8]) -> Option<Codec> {
    let codecs = [Codec::Gzip, Codec::Xz, Codec::Lzma, Codec::Zstd, Codec::Bzip2, Codec::Lz4];
    codecs.into_iter().find(|&codec| starts_file(codec, bytes))
}

/// Reads the payload of a compressed file, and notes all else that the file holds.
pub(crate) struct Streams<'a> {
    codec: Codec,
    input: &'a Input,
    unpacker: Unpacker<'a>,
    /// Where the data of the stream that is being read starts.
    data_start: Option<usize>,
    /// The data of the streams that have ended.
    compressed: Vec<Bytes>,
    first_header: Vec<Field>,
    /// What the other headers say differently.
    other_headers: Vec<Field>,
    between: Vec<u8>,
}

impl<'a> Streams<'a> {
    pub(crate) fn new(codec: Codec, input: &'a Input, budget: &'a Budget) -> Self {
        Self {
            codec,
            input,
            unpacker: Unpacker::new(&input.bytes, budget),
            data_start: None,
            compressed: Vec::new(),
            first_header: Vec::new(),
            other_headers: Vec::new(),
            between: Vec::new(),
        }
    }

    pub(crate) fn read_all(&mut self) -> Result<Bytes, Error> {
        let mut sink = Sink::new(self.input.bytes.len() as u64 * USUAL_RATIO);
        sink.append(self)?;
        sink.finish()
    }

    fn position(&self) -> usize {
        self.input.bytes.len() - self.unpacker.rest().len()
    }

    /// Starts on the next stream, if there is one.
    fn start_next(&mut self) -> Result<bool, Error> {
        let (codec, rest) = (self.codec, self.unpacker.rest());
        let zeros = if codec == Codec::Xz { rest.iter().take_while(|&&byte| byte == 0).count() } else { 0 };
        let filler = zeros + filler_length(codec, rest);
        if !starts_stream(codec, &rest[filler..]) {
            return Ok(false);
        }
        self.between.extend_from_slice(&rest[..filler]);
        let (header, data_start) = header_fields(codec, &self.input.bytes, self.position() + filler)?;
        match self.compressed.len() + 1 {
            1 => self.first_header = header,
            number => {
                let own = header.into_iter().filter(|field| !self.first_header.contains(field));
                let named =
                    own.map(|field| Field { name: format!("{} of stream {number}", field.name).into(), ..field });
                self.other_headers.extend(named);
            }
        }
        self.data_start = Some(data_start);
        self.unpacker.start(codec, filler).map(|()| true)
    }

    /// The file as a container, once all of `payload` has been read.
    pub(crate) fn into_container(self, payload: Content) -> Container {
        let (end, count) = (self.position(), self.compressed.len() as u64);
        let fields = [self.first_header, self.other_headers].concat();
        let mut container = Container { fields, compressed: self.compressed, ..Container::new(Shape::Stream) };
        if count > 1 {
            container.add_field("number of streams", Kind::Compression, Value::Number(count));
        }
        container.add_slack("bytes between streams", self.between.into());
        container.add_slack("bytes after the end", self.input.bytes.slice(end..));
        container.members.push(Member::file(payload_name(self.input.base_name()), payload));
        container
    }
}

impl Read for Streams<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !output.is_empty() && (self.data_start.is_some() || self.start_next().map_err(io::Error::other)?) {
            if let size @ 1.. = self.unpacker.read(output)? {
                return Ok(size);
            }
            let end = self.position();
            self.compressed.extend(self.data_start.take().map(|start| self.input.bytes.slice(start..end)));
        }
        Ok(0)
    }
}

/// The fields of a stream's header, and where they end.
fn header_fields(codec: Codec, bytes: &Bytes, position: usize) -> Result<(Vec<Field>, usize), Error> {
    let mut header = Cursor::little(bytes, position, "the stream's header is cut short");
    let setting = |name, value| Field::new(name, Kind::Compression, value);
    let mut fields = vec![setting("format", Value::text(format!("{codec:?}").to_lowercase()))];
    match codec {
        Codec::Gzip => gzip_fields(bytes, &mut header, &mut fields)?,
        Codec::Xz => {
            let check = match header.take(8)?[7] {
                0 => "none",
                1 => "CRC-32",
                4 => "CRC-64",
                10 => "SHA-256",
                _ => "unknown",
            };
            fields.push(setting("integrity check", Value::text(check)));
            fields.extend(xz_dictionary(header).map(|size| setting("dictionary size", Value::Number(size))));
        }
        Codec::Bzip2 => fields.push(setting("level", Value::Number((header.take(4)?[3] - b'0').into()))),
        Codec::Lzma => {
            header.u8()?;
            fields.push(setting("dictionary size", Value::Number(header.u32()?.into())));
        }
        _ => {}
    }
    Ok((fields, header.position))
}

/// What the first block states, if LZMA2 is its only filter. `header` is at the stream header's checksum.
fn xz_dictionary(mut header: Cursor<'_>) -> Option<u64> {
    let [.., 1..=u8::MAX, flags] = *header.take(6).ok()? else { return None };
    for _stated_size in 0..(flags >> 6).count_ones() {
        header.uleb().ok()?;
    }
    let [0x21, 1, size @ 0..40] = *header.take(3).ok()? else { return None };
    Some((2 | u64::from(size & 1)) << (size / 2 + 11))
}

/// RFC 1952, section 2.3.
fn gzip_fields(bytes: &Bytes, header: &mut Cursor<'_>, fields: &mut Vec<Field>) -> Result<(), Error> {
    const HAS_EXTRA: u8 = 4;
    const HAS_NAME: u8 = 8;
    const HAS_COMMENT: u8 = 16;
    let flags = header.take(4)?[3];
    let other_flags = flags & !(HAS_EXTRA | HAS_NAME | HAS_COMMENT);
    fields.push(Field::new("gzip flags", Kind::Compression, Value::Bits(other_flags.into())));
    fields.push(Field::new("gzip time", Kind::Timestamp, Value::seconds(header.u32()?.into())));
    let level = match header.u8()? {
        0 => Value::text("default"),
        2 => Value::text("best"),
        4 => Value::text("fastest"),
        other => Value::Bits(other.into()),
    };
    fields.push(Field::new("level", Kind::Compression, level));
    fields.push(Field::new("gzip operating system", Kind::Environment, Value::Number(header.u8()?.into())));
    if flags & HAS_EXTRA != 0 {
        let length = header.u16()?;
        let extra = bytes.slice_ref(header.take(length.into())?);
        fields.push(Field::new("gzip extra field", Kind::Content, Value::Raw(extra)));
    }
    for (flag, name) in [(HAS_NAME, "stored file name"), (HAS_COMMENT, "gzip comment")] {
        if flags & flag != 0 {
            fields.push(Field::new(name, Kind::Content, Value::Text(bytes.slice_ref(header.c_string()?))));
        }
    }
    Ok(())
}

fn payload_name(name: &[u8]) -> Bytes {
    let tar = [".tgz", ".txz", ".tbz", ".tbz2", ".tzst"].map(|ending| (ending, ".tar"));
    let plain = [".gz", ".xz", ".lzma", ".zst", ".bz2", ".lz4"].map(|ending| (ending, ""));
    let mut endings = tar.into_iter().chain(plain).chain([(".cpio", ".cpio")]);
    let known = endings.find_map(|(ending, left)| Some((name.strip_suffix(ending.as_bytes())?, left)));
    let (stem, ending) = known.unwrap_or((name, "-content"));
    [stem, ending.as_bytes()].concat().into()
}
