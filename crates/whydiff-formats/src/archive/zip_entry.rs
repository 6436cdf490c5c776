//! One member of a zip archive: its central entry, its local header and its data descriptor (APPNOTE 4.3, 4.5).

use std::ops::Range;

use bytes::Bytes;

use crate::cursor::Cursor;
use crate::{Codec, Content, Describes, Error, Field, Kind, Member, MemberType, Packed, Time, Value};

pub(super) const LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
pub(super) const CENTRAL_SIGNATURE: &[u8] = b"PK\x01\x02";
const DESCRIPTOR_SIGNATURE: &[u8] = b"PK\x07\x08";

const ENCRYPTED: u16 = 1;
const LEVEL_BITS: u16 = 6;
const HAS_DESCRIPTOR: u16 = 8;
const IN_ZIP64: u64 = 0xffff_ffff;
const ZIP64: u16 = 1;

/// What the local header and the central entry both state.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shared {
    version_needed: u16,
    flags: u16,
    method: u16,
    dos_time: u32,
    sums: Sums,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Sums {
    crc32: u32,
    stored_size: u64,
    size: u64,
}

impl Sums {
    fn read(cursor: &mut Cursor<'_>, width: usize) -> Result<Self, Error> {
        Ok(Self { crc32: cursor.u32()?, stored_size: cursor.unsigned(width)?, size: cursor.unsigned(width)? })
    }
}

impl Shared {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, Error> {
        let (version_needed, flags, method, dos_time) = (cursor.u16()?, cursor.u16()?, cursor.u16()?, cursor.u32()?);
        Ok(Self { version_needed, flags, method, dos_time, sums: Sums::read(cursor, 4)? })
    }

    fn fields(&self) -> [Field; 4] {
        let storage = LEVEL_BITS | HAS_DESCRIPTOR;
        [
            Field::new("method", Kind::Compression, Value::Number(self.method.into())),
            Field::new("compression flags", Kind::Compression, Value::Bits((self.flags & storage).into())),
            Field::new("version needed", Kind::Compression, Value::Number(self.version_needed.into())),
            Field::new("flags", Kind::Content, Value::Bits((self.flags & !storage).into())),
        ]
    }

    fn codec(&self) -> Option<Codec> {
        let codec = match self.method {
            0 => Codec::Stored,
            8 => Codec::Deflate,
            12 => Codec::Bzip2,
            93 => Codec::Zstd,
            95 => Codec::Xz,
            _ => return None,
        };
        (self.flags & ENCRYPTED == 0).then_some(codec)
    }
}

/// Reads the central entry at `central`, and returns its member and the bytes that the member takes elsewhere.
pub(super) fn read(bytes: &Bytes, central: &mut Cursor<'_>, base: usize) -> Result<(Member, Range<usize>), Error> {
    central.take(CENTRAL_SIGNATURE.len())?;
    let made_by = central.u16()?;
    let mut shared = Shared::read(central)?;
    let (name_length, extra_length, comment_length) = (central.u16()?, central.u16()?, central.u16()?);
    let (disk, internal, external, mut offset) = (central.u16()?, central.u16()?, central.u32()?, central.unsigned(4)?);
    let mut take = |length: u16| central.take(length.into()).map(|taken| bytes.slice_ref(taken));
    let (name, extras, comment) = (take(name_length)?, take(extra_length)?, take(comment_length)?);

    let mut member = Member::file(name, Content::None);
    let wide = [&mut shared.sums.size, &mut shared.sums.stored_size, &mut offset];
    read_extras(&extras, "extra field", wide, &mut member.extra);
    member.extra.extend(shared.fields());
    member.extra.push(Field::new("made by", Kind::Environment, Value::Bits(made_by.into())));
    member.stat.mode = Some(external >> 16).filter(|&mode| mode != 0);
    member.stat.modified = dos_time(shared.dos_time);
    let unusual = [
        ("DOS attributes", Kind::Permissions, external & 0xffff),
        ("internal attributes", Kind::Content, internal.into()),
        ("disk number", Kind::Content, disk.into()),
        ("DOS time", Kind::Timestamp, if member.stat.modified.is_none() { shared.dos_time } else { 0 }),
    ];
    for (name, kind, bits) in unusual.into_iter().filter(|(.., bits)| *bits != 0) {
        member.extra.push(Field::new(name, kind, Value::Bits(bits.into())));
    }
    if !comment.is_empty() {
        member.extra.push(Field::new("comment", Kind::Content, Value::Text(comment)));
    }

    let start = usize::try_from(offset).unwrap_or(usize::MAX).saturating_add(base);
    let mut local = Cursor::little(bytes, start, "a member's local header or data is not where its entry says");
    let stored = read_local(bytes, &mut local, &shared, &mut member)?;
    let Sums { crc32, size, .. } = shared.sums;
    member.content = if let Some(codec) = shared.codec() {
        Content::Packed(Packed { stored, codec, size, crc32 })
    } else {
        member.extra.push(Field::new("unchecked sums", Kind::Content, Value::text(format!("{crc32:08x}, {size}"))));
        Content::Bytes(stored)
    };
    if member.name.ends_with(b"/") {
        member.kind = MemberType::Folder;
    }
    member.describes = crate::checksums::is_usual_name(&member.name).then_some(Describes::Siblings);
    Ok((member, start..local.position))
}

/// Returns the stored data, and notes wherever the local header departs from the central entry.
fn read_local(bytes: &Bytes, cursor: &mut Cursor<'_>, central: &Shared, member: &mut Member) -> Result<Bytes, Error> {
    if cursor.take(LOCAL_SIGNATURE.len())? != LOCAL_SIGNATURE {
        return Err(cursor.fault());
    }
    let mut local = Shared::read(cursor)?;
    let (name_length, extra_length) = (cursor.u16()?, cursor.u16()?);
    let name = bytes.slice_ref(cursor.take(name_length.into())?);
    let extras = bytes.slice_ref(cursor.take(extra_length.into())?);
    let fields = &mut member.extra;
    read_extras(&extras, "local extra field", [&mut local.sums.size, &mut local.sums.stored_size], fields);
    if name != member.name {
        fields.push(Field::new("local name", Kind::Content, Value::Text(name)));
    }
    if local.dos_time != central.dos_time {
        fields.push(Field::new("local DOS time", Kind::Timestamp, Value::Bits(local.dos_time.into())));
    }
    for (own, _) in local.fields().into_iter().zip(central.fields()).filter(|(own, stated)| own != stated) {
        // Readers that trust different headers would see different files.
        fields.push(Field::new(format!("local {}", own.name), Kind::Content, own.value));
    }
    let has_descriptor = local.flags & HAS_DESCRIPTOR != 0;
    let agrees = |own: u64, stated: u64| own == stated || (has_descriptor && own == 0);
    let (own, stated) = (local.sums, central.sums);
    if !(agrees(own.crc32.into(), stated.crc32.into())
        && agrees(own.size, stated.size)
        && agrees(own.stored_size, stated.stored_size))
    {
        fields.push(Field::new("local sums", Kind::Content, Value::text(format!("{own:x?}"))));
    }
    let stored = cursor.take(usize::try_from(stated.stored_size).unwrap_or(usize::MAX))?;
    if has_descriptor {
        skip_descriptor(cursor, stated);
    }
    Ok(bytes.slice_ref(stored))
}

/// Steps over a data descriptor that is right. A wrong one stays behind as slack.
fn skip_descriptor(cursor: &mut Cursor<'_>, stated: Sums) {
    for width in [8, 4] {
        let mut descriptor = *cursor;
        if descriptor.rest().starts_with(DESCRIPTOR_SIGNATURE) {
            descriptor.position += DESCRIPTOR_SIGNATURE.len();
        }
        if Sums::read(&mut descriptor, width).is_ok_and(|sums| sums == stated) {
            *cursor = descriptor;
            return;
        }
    }
}

/// Turns extra fields into `fields`, and fills those of `wide` that defer to zip64.
fn read_extras<const N: usize>(extras: &Bytes, label: &str, mut wide: [&mut u64; N], fields: &mut Vec<Field>) {
    const ANDROID_ALIGNMENT: u16 = 0xd935;
    let mut cursor = Cursor::little(extras, 0, "");
    let mut rest = cursor.rest();
    while rest.iter().any(|&byte| byte != 0)
        && let (Ok(id), Ok(length)) = (cursor.u16(), cursor.u16())
        && let Ok(data) = cursor.take(length.into())
    {
        rest = cursor.rest();
        let name = format!("{label} {id:#06x}");
        let raw = Value::Raw(extras.slice_ref(data));
        // The lengths keep other bytes from passing as a time or an owner.
        fields.push(match (id, data) {
            (ZIP64, _) => Field::derived(name, widen(data, &mut wide), raw),
            (ANDROID_ALIGNMENT, [_, _, padding @ ..]) => Field::derived(name, padding.iter().all(|&b| b == 0), raw),
            (0x5455, [flags, times @ ..])
                if let (times @ [_, ..], []) = times.as_chunks()
                    && times.len() <= 3 =>
            {
                let time = |stored: &[u8; 4]| Time::from_seconds(i32::from_le_bytes(*stored).into()).to_string();
                let times = times.iter().map(time).collect::<Vec<_>>().join(", ");
                let flags = if *flags == 1 { String::new() } else { format!(" (flags {flags})") };
                Field::new(format!("time in {name}"), Kind::Timestamp, Value::text(times + &flags))
            }
            (0x5455, _) if length <= 13 => Field::new(name, Kind::Timestamp, raw),
            (0x000a, _) if length == 32 => Field::new(name, Kind::Timestamp, raw),
            (0x5855, _) if length <= 12 => Field::new(name, Kind::Timestamp, raw),
            (0x7855 | 0x7875, _) if length <= 19 => Field::new(name, Kind::Ownership, raw),
            _ => Field::new(name, Kind::Content, raw),
        });
    }
    if !rest.is_empty() {
        let is_padding = rest.iter().all(|&byte| byte == 0);
        fields.push(Field::derived(format!("padding of the {label}s"), is_padding, Value::Raw(extras.slice_ref(rest))));
    }
}

/// Applies a zip64 field, and tells whether it holds nothing but those values.
fn widen(data: &[u8], wide: &mut [&mut u64]) -> bool {
    let (stated, left) = data.as_chunks();
    let mut stated = stated.iter().copied().map(u64::from_le_bytes);
    for value in wide.iter_mut().filter(|value| ***value == IN_ZIP64) {
        **value = stated.next().unwrap_or(IN_ZIP64);
    }
    left.is_empty() && stated.all(|spare| spare == 0 || wide.iter().any(|value| **value == spare))
}

/// An MS-DOS date and time, which has no zone, read as UTC.
fn dos_time(stored: u32) -> Option<Time> {
    let part = |shift: u32, bits: u32| (stored >> shift & ((1 << bits) - 1)) as i8;
    let year = 1980 + i16::from(part(25, 7));
    let time = jiff::civil::DateTime::new(year, part(21, 4), part(16, 5), part(11, 5), part(5, 6), part(0, 5) * 2, 0);
    Some(Time::from_seconds(jiff::tz::Offset::UTC.to_timestamp(time.ok()?).ok()?.as_second()))
}
