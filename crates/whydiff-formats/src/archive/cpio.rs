//! cpio archives: new ASCII (with or without sums), old ASCII and binary, and initramfs images that join several.

use bytes::Bytes;
use object::Endianness;

use crate::cursor::{Cursor, parse_digits};
use crate::record::is_zero;
use crate::text::printable;
use crate::{Artifact, Container, Content, Error, Field, Format, Kind, Member, Stat, Time, Value};

pub(crate) const FORMAT: Format = Format {
    name: "cpio",
    recognises: |input| Dialect::of(&input.bytes).is_some() && read_member(&input.bytes, 0).is_ok(),
    read: |input, _| Ok(Artifact::Container(read(&input.bytes))),
};

const BLOCK: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    New,
    NewWithSums,
    Old,
    Binary(Endianness),
}

impl Dialect {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'0', b'7', b'0', b'7', b'0', b'1', ..] => Some(Self::New),
            [b'0', b'7', b'0', b'7', b'0', b'2', ..] => Some(Self::NewWithSums),
            [b'0', b'7', b'0', b'7', b'0', b'7', ..] => Some(Self::Old),
            [0xc7, 0x71, ..] => Some(Self::Binary(Endianness::Little)),
            [0x71, 0xc7, ..] => Some(Self::Binary(Endianness::Big)),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Header {
    device: u64,
    inode: u64,
    mode: u64,
    uid: u64,
    gid: u64,
    links: u64,
    special_device: u64,
    modified: u64,
    name_size: u64,
    size: u64,
    sum: u64,
}

impl Header {
    fn read(dialect: Dialect, cursor: &mut Cursor<'_>) -> Result<Self, Error> {
        cursor.take(if matches!(dialect, Dialect::Binary(_)) { 2 } else { 6 })?;
        // Widths are in digits, or in 16-bit words.
        let mut number = |octal: usize, words: usize| {
            let (width, radix) = match dialect {
                Dialect::Binary(endian) => {
                    let mut stored = Cursor::new(cursor.take(2 * words)?, 0, endian, "");
                    return (0..words).try_fold(0, |value, _| Ok(value << 16 | u64::from(stored.u16()?)));
                }
                Dialect::Old => (octal, 8),
                _ => (8, 16),
            };
            parse_digits(cursor.take(width)?, radix).ok_or(cursor.fault())
        };
        let mut header = Self::default();
        let Self { device, inode, mode, uid, gid, links, special_device, modified, name_size, size, sum } = &mut header;
        if matches!(dialect, Dialect::New | Dialect::NewWithSums) {
            [inode, mode, uid, gid, links, modified, size]
                .into_iter()
                .try_for_each(|v| number(0, 0).map(|n| *v = n))?;
            for value in [device, special_device] {
                *value = number(0, 0)? << 32 | number(0, 0)?;
            }
            (*name_size, *sum) = (number(0, 0)?, number(0, 0)?);
        } else {
            for value in [device, inode, mode, uid, gid, links, special_device] {
                *value = number(6, 1)?;
            }
            (*modified, *name_size, *size) = (number(11, 2)?, number(6, 1)?, number(11, 2)?);
        }
        Ok(header)
    }
}

fn read(bytes: &Bytes) -> Container {
    let mut archive = Container::default();
    let (mut position, mut first_dialect) = (0, None);
    let mut letter_case = None;
    let has_trailer = loop {
        let (mut member, spelling, end) = match read_member(bytes, position) {
            Ok(found) => found,
            Err(error) => {
                archive.comments.push(format!("The archive breaks off: {error}"));
                break false;
            }
        };
        position = end;
        let dialect = Field::new("cpio format", Kind::Content, Value::text(format!("{:?}", spelling.dialect)));
        if first_dialect.is_none() {
            archive.fields.push(dialect.clone());
        }
        if *first_dialect.get_or_insert(spelling.dialect) != spelling.dialect {
            member.extra.push(dialect);
        }
        if let Some(letter) = spelling.letters.first().filter(|_| letter_case.is_none()) {
            letter_case = Some(letter.is_ascii_uppercase());
        }
        if spelling.letters.iter().any(|letter| Some(letter.is_ascii_uppercase()) != letter_case) {
            member.extra.push(Field::new("letters in the header", Kind::Content, Value::text(spelling.letters)));
        }
        if !is_zero(&spelling.padding) {
            archive.add_slack(format_args!("padding of {}", printable(&member.name)), spelling.padding.into());
        }
        if member.name == "TRAILER!!!" && member.content.size().is_none_or(|size| size == 0) {
            let rename = |field: Field| Field { name: format!("{} of the trailer", field.name).into(), ..field };
            archive.fields.extend(member.fields().map(rename));
            break true;
        }
        archive.members.push(member);
    };
    let letters = if letter_case == Some(false) { "lower case" } else { "upper case" };
    archive.add_field("hexadecimal digits", Kind::Content, Value::text(letters));
    if !has_trailer {
        archive.add_slack("bytes after the end", bytes.slice(position..));
        return archive;
    }
    let zeros = bytes[position..].iter().take_while(|&&byte| byte == 0).count();
    let is_usual = zeros == 0 || position + zeros == position.next_multiple_of(BLOCK);
    archive.add_derived("padding at the end", is_usual, Value::Number(zeros as u64));
    if position + zeros < bytes.len() {
        archive.add_part("(after the trailer)", bytes.slice(position + zeros..));
    }
    archive
}

/// What a member's values do not tell of its bytes.
struct Spelling {
    dialect: Dialect,
    letters: Vec<u8>,
    padding: Vec<u8>,
}

fn read_member(bytes: &Bytes, start: usize) -> Result<(Member, Spelling, usize), Error> {
    let mut cursor = Cursor::little(bytes, start, "a member is cut short or its header is not valid");
    let dialect = Dialect::of(cursor.rest()).ok_or(cursor.fault())?;
    let header = Header::read(dialect, &mut cursor)?;
    let (alignment, digits) = match dialect {
        Dialect::Old => (1, &[][..]),
        Dialect::Binary(_) => (2, &[][..]),
        _ => (4, &bytes[start..cursor.position]),
    };
    let letters = digits.iter().copied().filter(u8::is_ascii_alphabetic).collect();
    let mut padding = Vec::new();
    let mut padded = |size: u64| -> Result<Bytes, Error> {
        let taken = bytes.slice_ref(cursor.take(size as usize)?);
        padding.extend_from_slice(cursor.take(cursor.position.next_multiple_of(alignment) - cursor.position)?);
        Ok(taken)
    };
    let (name, data) = (padded(header.name_size)?, padded(header.size)?);
    let name = name.slice_ref(name.strip_suffix(b"\0").ok_or(Error::malformed("a name has no end", start))?);
    let stat = Stat {
        uid: Some(header.uid),
        gid: Some(header.gid),
        modified: Some(Time::from_seconds(header.modified as i64)),
        ..Stat::default()
    };
    let sum = if dialect == Dialect::NewWithSums { data.iter().map(|&byte| u64::from(byte)).sum() } else { 0u64 };
    let mut member =
        Member::of_mode(name, header.mode as u32, stat, header.special_device, Content::Bytes(data.clone()));
    if member.content.size().is_none() && !data.is_empty() && !matches!(member.kind, crate::MemberType::Symlink(_)) {
        member.content = Content::Bytes(data);
    }
    member.extra.extend([
        Field::new("inode number", Kind::Environment, Value::Number(header.inode)),
        Field::new("device of the file system", Kind::Environment, Value::Bits(header.device)),
        Field::new("number of links", Kind::Content, Value::Number(header.links)),
        Field::derived("checksum", header.sum == sum & 0xffff_ffff, Value::Bits(header.sum)),
    ]);
    Ok((member, Spelling { dialect, letters, padding }, cursor.position))
}
