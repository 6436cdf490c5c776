//! What pax and GNU add to a tar member: extended records and sparse files.

use std::io::{self, Read};

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::parse_digits;
use crate::sink::Sink;
use crate::text::printable;
use crate::{Content, Error, Field, Kind, Time, Value};

/// The `KEY=VALUE` records of a pax header.
pub(super) fn pax_records(data: &Bytes) -> Option<Vec<(Bytes, Bytes)>> {
    let mut records = Vec::new();
    let mut rest = &data[..];
    while !rest.is_empty() {
        let (digits, _) = rest.split_once_str(" ")?;
        let record;
        (record, rest) = rest.split_at_checked(parse_digits(digits, 10)?.try_into().ok()?)?;
        let (key, value) = record.get(digits.len() + 1..)?.strip_suffix(b"\n")?.split_once_str("=")?;
        records.push((data.slice_ref(key), data.slice_ref(value)));
    }
    Some(records)
}

/// Decimal seconds with an optional fraction.
pub(super) fn pax_time(value: &[u8]) -> Option<Time> {
    let (whole, fraction) = value.split_once_str(".").unwrap_or((value, b"0"));
    let scale = 10_u64.pow(9_u32.checked_sub(fraction.len() as u32)?);
    let nanoseconds = (parse_digits(fraction, 10)? * scale) as u32;
    Some(Time { seconds: whole.to_str().ok()?.parse().ok()?, nanoseconds })
}

/// A record that overrides no field of the header.
pub(super) fn pax_field(key: &[u8], value: Bytes) -> Field {
    let name = printable(key).into_owned();
    let is_number = parse_digits(&value, 10).is_some();
    match (key, pax_time(&value)) {
        (b"atime" | b"ctime" | b"mtime" | b"LIBARCHIVE.creationtime", Some(time)) => {
            Field::new(name, Kind::Timestamp, Value::Time(time))
        }
        (b"SCHILY.dev" | b"SCHILY.ino", _) if is_number => Field::new(name, Kind::Environment, Value::Text(value)),
        _ if key.starts_with(b"SCHILY.acl.") || key.ends_with(b".security.capability") => {
            Field::new(name, Kind::Permissions, Value::Text(value))
        }
        _ => Field::new(name, Kind::Content, Value::Text(value)),
    }
}

/// Where the stored bytes of a sparse file go.
#[derive(Default)]
pub(super) struct Sparse {
    pub(super) real_size: Option<u64>,
    /// Offsets and lengths, in turn.
    pub(super) map: Vec<u64>,
    map_leads_data: bool,
}

impl Sparse {
    /// Takes a `GNU.sparse.*` record of any of the three pax versions.
    pub(super) fn take_record(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        match key.strip_prefix(b"GNU.sparse.")? {
            b"size" | b"realsize" => self.real_size = Some(parse_digits(value, 10)?),
            b"offset" | b"numbytes" => self.map.push(parse_digits(value, 10)?),
            b"map" => self.map = value.split_str(",").map(|word| parse_digits(word, 10)).collect::<Option<_>>()?,
            b"major" if value == b"1" => self.map_leads_data = true,
            b"minor" | b"numblocks" => _ = parse_digits(value, 10)?,
            _ => return None,
        }
        Some(())
    }

    /// The whole file and a field for its map, if the map places exactly the stored bytes.
    pub(super) fn expand(mut self, mut stored: Bytes) -> Option<(Content, Field)> {
        let size = self.real_size?;
        if self.map_leads_data {
            let mut lines = stored.split_str("\n");
            let mut length = 0;
            let mut next = || lines.next().inspect(|line| length += line.len() + 1).and_then(|n| parse_digits(n, 10));
            self.map = (0..next()?.checked_mul(2)?).map(|_| next()).collect::<Option<_>>()?;
            let data_start = length.next_multiple_of(super::tar_header::BLOCK);
            stored.get(length..data_start).filter(|padding| padding.iter().all(|&byte| byte == 0))?;
            stored = stored.slice(data_start..);
        }
        let (mut end, mut pieces) = (0, Vec::new());
        for &[offset, length] in self.map.as_chunks().0 {
            let taken = usize::try_from(length).ok().filter(|&length| length <= stored.len())?;
            pieces.push((offset.checked_sub(end)?, stored.split_to(taken)));
            end = offset.checked_add(length)?;
        }
        pieces.push((size.checked_sub(end).filter(|_| stored.is_empty())?, Bytes::new()));
        let content = Content::lazy(size, move |budget| {
            let mut sink = Sink::new(size);
            for (hole, data) in &pieces {
                sink.drain(io::repeat(0).take(*hole).chain(&data[..]), budget)?;
            }
            sink.finish()
        });
        Some((content, Field::new("sparse map", Kind::Compression, Value::text(format!("{:?}", self.map)))))
    }
}

pub(super) fn bad_sparse_map(offset: usize) -> Error {
    Error::malformed("a sparse file's map does not fit its data", offset)
}
