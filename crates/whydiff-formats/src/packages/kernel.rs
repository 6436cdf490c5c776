//! Linux's boot image for x86: a compressed ELF file within the code that unpacks it.
//!
//! The header is that of the kernel's boot protocol, 2.08 and later.

use std::ops::Range;

use crate::record::Record;
use crate::stream::{Streams, codec_of};
use crate::{Artifact, Budget, Codec, Container, Content, Error, Format, Input, Value};

pub(crate) const FORMAT: Format = Format {
    name: "Linux boot image",
    recognises: |input| payload(input).is_some(),
    read: |input, budget| read(input, budget).map(Artifact::Container),
};

const SECTOR: usize = 512;

/// Where the compressed kernel is said to be, and how it is compressed.
fn payload(input: &Input) -> Option<(Range<usize>, Codec)> {
    input.bytes.get(0x202..).filter(|rest| rest.starts_with(b"HdrS"))?;
    let header = Some(Record::little(input.bytes.clone())).filter(|header| header.number(0x206, 2) >= 0x208)?;
    let setup_sectors = Some(header.size(0x1f1, 1)).filter(|&count| count > 0).unwrap_or(4);
    let start = (1 + setup_sectors) * SECTOR + header.size(0x248, 4);
    Some((start..start + header.size(0x24c, 4), codec_of(input.bytes.get(start..)?)?))
}

fn read(input: &Input, budget: &Budget) -> Result<Container, Error> {
    let bytes = &input.bytes;
    let is_whole = |(range, _): &(Range<usize>, _)| range.len() > 4 && range.end <= bytes.len();
    let (range, codec) = payload(input).filter(is_whole).ok_or(Error::malformed("the kernel is cut short", 0x24c))?;
    // The unpacked size comes last. gzip has it there anyway.
    let end = if codec == Codec::Gzip { range.end } else { range.end - 4 };
    let stored = Input { bytes: bytes.slice(range.start..end), ..Input::default() };
    let mut streams = Streams::new(codec, &stored, budget);
    let kernel = streams.read_all()?;
    let size = Record::little(bytes.clone()).number(range.end - 4, 4);
    let is_right = size == kernel.len() as u64;
    let mut image = streams.into_container(Content::Bytes(kernel));
    image.members[0].name = "vmlinux".into();
    image.add_derived("unpacked size", is_right, Value::Number(size));
    image.add_slack("bytes before the kernel", bytes.slice(..range.start));
    image.add_slack("bytes after the kernel", bytes.slice(range.end..));
    Ok(image)
}
