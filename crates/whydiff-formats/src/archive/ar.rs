//! `ar` archives: static libraries and Debian packages, with GNU or BSD long names.

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use object::Endianness;

use crate::cursor::{Cursor, parse_digits, until_nul};
use crate::text::printable;
use crate::{
    Artifact, Container, Content, Describes, Error, Field, Format, Kind, Member, Stat, Time, Value, View, elf,
};

pub(crate) const FORMAT: Format = Format {
    name: "ar",
    recognises: |input| input.bytes.starts_with(MAGIC),
    read: |input, _| Ok(Artifact::Container(read(&input.bytes))),
};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER: usize = 60;
/// Any number of members may share a name.
const LONGEST_NAME: usize = 4096;

fn read(bytes: &Bytes) -> Container {
    let mut archive = Container::default();
    let mut long_names = LongNames::default();
    let mut offsets = Vec::new();
    let mut position = MAGIC.len();
    while position < bytes.len() {
        let (member, end) = match read_member(bytes, position, &mut long_names) {
            Ok(found) => found,
            Err(error) => {
                archive.comments.push(format!("The archive breaks off: {error}"));
                break;
            }
        };
        offsets.push(position as u64);
        position = end.next_multiple_of(2).min(bytes.len());
        if !matches!(&bytes[end..position], b"\n" | b"") {
            archive.add_slack(format_args!("padding after {}", printable(&member.name)), bytes.slice(end..position));
        }
        archive.members.push(member);
    }
    archive.add_slack("bytes after the end", bytes.slice(position..));
    read_index(&mut archive, &offsets);
    // Of several tables, only the last was checked.
    if long_names.is_all_used()
        && let Some(table) = archive.members.iter().rposition(|member| member.name == "//")
        && archive.members[table].stat.mode.is_none()
    {
        let table = archive.members.remove(table);
        let is_plain = table.stat == Stat::default() && table.extra.is_empty();
        archive.fields.push(Field::derived("table of long names", is_plain, Value::text(table.listing())));
    }
    if archive.members.first().is_some_and(|first| first.name == "debian-binary") {
        for control in archive.members.iter_mut().filter(|member| member.name.starts_with(b"control.tar")) {
            control.describes = Some(Describes::MembersOfSiblings);
        }
    }
    archive
}

#[derive(Default)]
struct LongNames {
    table: Bytes,
    used: Vec<bool>,
}

impl LongNames {
    fn get(&mut self, offset: usize) -> Option<Bytes> {
        // Windows ends a name with a zero.
        let entry = self.table.get(offset..)?.split_inclusive(|byte| matches!(byte, b'\n' | 0)).next()?;
        let name = entry.strip_suffix(b"/\n").or(entry.strip_suffix(b"\0")).unwrap_or(entry);
        (name.len() <= LONGEST_NAME).then(|| {
            self.used[offset..][..entry.len()].fill(true);
            self.table.slice_ref(name)
        })
    }

    fn is_all_used(&self) -> bool {
        self.table.iter().zip(&self.used).all(|(&byte, &used)| used || byte == b'\n')
    }
}

fn read_member(bytes: &Bytes, position: usize, long_names: &mut LongNames) -> Result<(Member, usize), Error> {
    let mut cursor = Cursor::little(bytes, position, "a member is cut short");
    let header = cursor.take(HEADER)?;
    let size = parse_digits(header[48..58].trim_ascii(), 10).filter(|_| header.ends_with(b"`\n"));
    let size = size.ok_or(Error::malformed("a member's header is not valid", position))?;
    let mut data = cursor.take(usize::try_from(size).unwrap_or(usize::MAX))?;

    let mut extra = Vec::new();
    let mut number = |name: &'static str, stored: &[u8], radix| {
        let digits = stored.trim_end_with(|c| c == ' ');
        let value = parse_digits(digits, radix);
        if !digits.is_empty() && (value.is_none() || (digits.len() > 1 && digits[0] == b'0')) {
            extra.push(Field::new(name, Kind::Content, Value::Text(bytes.slice_ref(stored))));
        }
        value
    };
    let stat = Stat {
        modified: number("spelling of the time", &header[16..28], 10).map(|time| Time::from_seconds(time as i64)),
        uid: number("spelling of the user ID", &header[28..34], 10),
        gid: number("spelling of the group ID", &header[34..40], 10),
        mode: number("spelling of the mode", &header[40..48], 8).map(|mode| mode as u32),
        ..Stat::default()
    };
    number("spelling of the size", &header[48..58], 10);

    let stored_name = header[..16].trim_end_with(|c| c == ' ');
    let after = |prefix: &[u8]| parse_digits(stored_name.strip_prefix(prefix)?, 10).map(|number| number as usize);
    let name = if let Some(offset) = after(b"/") {
        number("spelling of the name's place", &header[1..16], 10);
        let name = long_names.get(offset);
        name.ok_or(Error::malformed("a long name is not in the table, or is over 4,096 bytes long", position))?
    } else if let Some((name, rest)) = after(b"#1/").and_then(|length| data.split_at_checked(length)) {
        data = rest;
        let unpadded = name.trim_end_with(|c| c == '\0');
        // Writers fill the name up to a whole word, or so far that the data is aligned.
        if let padding @ 1.. = name.len() - unpadded.len() {
            let is_aligned = (position + HEADER + name.len()).is_multiple_of(8);
            let is_usual = (is_aligned && padding < 12) || (name.len().is_multiple_of(4) && padding < 4);
            extra.push(Field::derived("padding of the name", is_usual, Value::Number(padding as u64)));
        }
        bytes.slice_ref(unpadded)
    } else if stored_name.starts_with(b"/") {
        bytes.slice_ref(stored_name)
    } else {
        if !stored_name.ends_with(b"/") {
            extra.push(Field::new("name style", Kind::Content, Value::text("no closing slash")));
        }
        bytes.slice_ref(stored_name.strip_suffix(b"/").unwrap_or(stored_name))
    };
    let data = bytes.slice_ref(data);
    if name == "//" {
        *long_names = LongNames { used: vec![false; data.len()], table: data.clone() };
    }
    Ok((Member { stat, extra, ..Member::file(name, Content::Bytes(data)) }, cursor.position))
}

/// Replaces the symbol index by a derived field where it lists what the members define, and by a view otherwise.
fn read_index(archive: &mut Container, offsets: &[u64]) {
    let Some(Member { name, content: Content::Bytes(index), .. }) = archive.members.first() else { return };
    let width = match &name[..] {
        b"/" => 4,
        b"/SYM64/" => 8,
        _ => return,
    };
    let position_of: HashMap<u64, usize> = offsets.iter().copied().zip(0..).collect();
    let Some(entries) = index_entries(index, width, &position_of) else { return };
    let mut defined = Vec::new();
    for (position, member) in archive.members.iter().enumerate() {
        if let Content::Bytes(bytes) = &member.content {
            defined.extend(elf::defined_globals(bytes).into_iter().map(|symbol| (position, symbol)));
        }
    }
    if entries == defined {
        archive.fields.push(Field::derived("symbol index", true, Value::Bits(crc32fast::hash(index).into())));
    } else {
        // It is shown as it departs from what the members define, since the other side's may be right and so unshown.
        let line = |words: &str, &(member, symbol): &(usize, &[u8])| {
            [words.as_bytes(), symbol, b" in ", &archive.members[member].name, b"\n"].concat()
        };
        let (listed, right): (HashSet<_>, HashSet<_>) = (entries.iter().collect(), defined.iter().collect());
        let is_in_order = entries
            .iter()
            .filter(|entry| right.contains(entry))
            .eq(defined.iter().filter(|entry| listed.contains(entry)));
        let stated = entries
            .iter()
            .filter(|entry| !is_in_order || !right.contains(entry))
            .flat_map(|entry| line("lists ", entry));
        let lacking = defined.iter().filter(|entry| !listed.contains(entry)).flat_map(|entry| line("lacks ", entry));
        let text = stated.chain(lacking).collect();
        archive.views.push(View { name: "symbol index".into(), text, ..View::default() });
    }
    archive.members[0].content = Content::None;
}

/// Each symbol with the position of its member, if the index holds nothing else.
fn index_entries<'a>(
    index: &'a [u8],
    width: usize,
    position_of: &HashMap<u64, usize>,
) -> Option<Vec<(usize, &'a [u8])>> {
    let mut offsets = Cursor::new(index, 0, Endianness::Big, "");
    let count = usize::try_from(offsets.unsigned(width).ok()?).ok()?;
    let mut names = index.get(count.checked_add(1)?.checked_mul(width)?..)?;
    let mut entries = Vec::with_capacity(count);
    for _ in 0..count {
        let name = until_nul(names);
        names = names.get(name.len() + 1..)?;
        entries.push((*position_of.get(&offsets.unsigned(width).ok()?)?, name));
    }
    (names.len() < 8 && names.iter().all(|&byte| byte == 0)).then_some(entries)
}
