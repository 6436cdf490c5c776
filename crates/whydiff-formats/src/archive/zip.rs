//! zip archives and what is built on them (jar, wheel, apk), with zip64 and with bytes before or between members.

use std::ops::Range;

use bytes::Bytes;

use super::zip_entry::{self, CENTRAL_SIGNATURE};
use crate::cursor::Cursor;
use crate::text::printable;
use crate::{Artifact, Container, Error, Field, Format, Kind, Value};

pub(crate) const FORMAT: Format = Format {
    name: "zip",
    recognises: |input| {
        input.bytes.starts_with(zip_entry::LOCAL_SIGNATURE) || Directory::find(&input.bytes).is_some_and(|d| d.size > 0)
    },
    read: |input, budget| Ok(Artifact::Container(crate::packages::annotate(read(&input.bytes)?, budget))),
};

const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const END_LENGTH: usize = 22;
const LOCATOR_LENGTH: usize = 20;
const END64_LENGTH: usize = 56;

/// What the records at the end say about the central directory.
struct Directory {
    start: usize,
    size: usize,
    /// What to add to stored offsets: the length of what was put before the archive without adjusting them.
    base: usize,
    counts: Vec<u64>,
    disks: Vec<u64>,
    /// Whether the plain record, the zip64 record and its locator say the same.
    is_consistent: bool,
    zip64_versions: Option<u32>,
    comment: Range<usize>,
    records: Range<usize>,
}

impl Directory {
    fn find(bytes: &[u8]) -> Option<Self> {
        let tail = bytes.len().saturating_sub(END_LENGTH + usize::from(u16::MAX));
        memchr::memmem::rfind_iter(&bytes[tail..], END_SIGNATURE).find_map(|end| Self::read(bytes, tail + end).ok())
    }

    fn read(bytes: &[u8], end: usize) -> Result<Self, Error> {
        let mut record = Cursor::little(bytes, end + END_SIGNATURE.len(), "the end record is not valid");
        let mut disks = vec![record.unsigned(2)?, record.unsigned(2)?];
        let mut counts = vec![record.unsigned(2)?, record.unsigned(2)?];
        let (mut size, mut offset) = (record.unsigned(4)?, record.unsigned(4)?);
        let comment_length = record.u16()?;
        let comment = record.position..record.position + record.take(comment_length.into())?.len();
        let (mut records, mut is_consistent, mut zip64_versions, mut located) = (end..comment.end, true, None, None);
        if let Some(start) = end.checked_sub(LOCATOR_LENGTH + END64_LENGTH)
            && bytes[start..].starts_with(b"PK\x06\x06")
            && bytes[start + END64_LENGTH..].starts_with(b"PK\x06\x07")
        {
            let mut wide = Cursor::little(bytes, start + 4, "the zip64 end record is not valid");
            is_consistent = wide.u64()? == END64_LENGTH as u64 - 12;
            zip64_versions = Some(wide.u32()?);
            let narrow = disks.iter_mut().map(|disk| (disk, 4, 0xffff));
            let narrow = narrow.chain(counts.iter_mut().map(|count| (count, 8, 0xffff)));
            for (value, width, full) in narrow.chain([(&mut size, 8, 0xffff_ffff), (&mut offset, 8, 0xffff_ffff)]) {
                let old = std::mem::replace(value, wide.unsigned(width)?);
                is_consistent &= old == *value || old == full;
            }
            wide.u32()?;
            disks.push(wide.unsigned(4)?);
            located = Some(wide.u64()?);
            is_consistent &= wide.u32()? <= 1;
            records.start = start;
        }
        let (size, offset) = (size as usize, offset as usize);
        let is_directory = |start: &usize| {
            bytes
                .get(*start..)
                .is_some_and(|rest| size <= rest.len() && (size == 0 || rest.starts_with(CENTRAL_SIGNATURE)))
        };
        let shifted = records.start.checked_sub(size).filter(|start| *start >= offset);
        let start = shifted.filter(is_directory).or(Some(offset).filter(is_directory)).ok_or(record.fault())?;
        let base = start - offset;
        is_consistent &= located.is_none_or(|located| located.wrapping_add(base as u64) == records.start as u64);
        Ok(Self { start, size, base, counts, disks, is_consistent, zip64_versions, comment, records })
    }
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let directory = Directory::find(bytes).ok_or(Error::malformed("the central directory is missing", bytes.len()))?;
    let mut archive = Container::default();
    let directory_end = directory.start + directory.size;
    let mut cursor = Cursor::little(&bytes[..directory_end], directory.start, "a directory entry is cut short");
    let mut spans = Vec::new();
    // Deflate multiplies what members share by a thousand, so they may share far less than in other formats.
    let mut unshared = 2 * bytes.len();
    while cursor.rest().starts_with(CENTRAL_SIGNATURE) {
        let (member, span) = zip_entry::read(bytes, &mut cursor, directory.base)?;
        unshared = unshared.checked_sub(span.len()).ok_or(Error::malformed("its members overlap", span.start))?;
        spans.push((span, Part::Member(archive.members.len())));
        archive.members.push(member);
    }
    if !spans.is_sorted_by_key(|(span, _)| span.start) {
        spans.sort_by_key(|(span, _)| span.start);
        let names: Vec<_> = spans.iter().map(|(_, part)| part.name(&archive)).collect();
        archive.fields.push(Field::new("order of the stored data", Kind::Order, Value::text(names.join(", "))));
    }
    spans.push((directory.start..cursor.position, Part::Directory));
    spans.push((directory.records.clone(), Part::End));
    spans.sort_by_key(|(span, _)| span.start);
    let mut covered = 0;
    for (span, part) in spans {
        if span.start > covered {
            let place = if covered == 0 { "the start".into() } else { part.name(&archive) };
            archive.add_slack(format_args!("bytes before {place}"), bytes.slice(covered..span.start));
        }
        covered = covered.max(span.end);
    }
    archive.add_slack("bytes after the end", bytes.slice(covered..));

    let count = archive.members.len() as u64;
    // Archivers without zip64 let the count wrap around.
    let counts_right = directory.counts.iter().all(|&stated| stated == count || stated == count & 0xffff);
    let is_right = counts_right && directory.is_consistent && directory.disks.iter().all(|&disk| disk == 0);
    let records = bytes.slice(directory.records.start..directory.comment.start);
    archive.fields.push(Field::derived("end record", is_right, Value::Raw(records)));
    archive.fields.push(Field::new("comment", Kind::Content, Value::Text(bytes.slice(directory.comment))));
    let versions = directory.zip64_versions.map(|versions| Value::Bits(versions.into()));
    archive.fields.extend(versions.map(|versions| Field::new("zip64 versions", Kind::Compression, versions)));
    Ok(archive)
}

enum Part {
    Member(usize),
    Directory,
    End,
}

impl Part {
    fn name(&self, archive: &Container) -> String {
        match *self {
            Self::Member(index) => printable(&archive.members[index].name).into(),
            Self::Directory => "the central directory".into(),
            Self::End => "the end record".into(),
        }
    }
}
