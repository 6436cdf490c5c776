//! tar archives: V7, ustar, GNU and pax.

use bstr::ByteSlice;
use bytes::Bytes;

use super::tar_extensions::{Sparse, bad_sparse_map, pax_field, pax_records, pax_time};
use super::tar_header::{self as field, BLOCK, Dialect, Header};
use crate::cursor::parse_digits;
use crate::text::printable;
use crate::{Artifact, Container, Content, Error, Field, Format, Kind, Member, MemberType, Stat, Time, Value};

pub(crate) const FORMAT: Format = Format {
    name: "tar",
    recognises: |input| Header::new(&input.bytes).is_some(),
    read: |input, budget| Ok(Artifact::Container(crate::packages::annotate(read(&input.bytes), budget))),
};

/// tar pads its output to records of 20 blocks.
const RECORD: usize = 20 * BLOCK;
/// Each is checked against all the member's fields before it.
const MOST_EXTENSIONS: usize = 8;
const MOST_FIELDS: usize = 4096;
/// Reading one header may bring in megabytes around it. Memory is checked after each stretch of this size.
const LEAP: usize = 32 << 20;

/// The bytes of an archive, from its start.
pub(super) trait Source {
    /// How many have been taken.
    fn position(&self) -> usize;

    /// The next `size`, or all that are left if those are fewer.
    fn take_up_to(&mut self, size: usize) -> Result<Bytes, Error>;

    fn take(&mut self, size: usize) -> Result<Bytes, Error> {
        let start = self.position();
        whole(self.take_up_to(size)?, size, start)
    }

    /// The next `size`, which are the content of a member.
    fn take_content(&mut self, _name: &Bytes, size: usize) -> Result<Content, Error> {
        self.take(size).map(Content::Bytes)
    }
}

pub(super) fn whole(taken: Bytes, size: usize, start: usize) -> Result<Bytes, Error> {
    if taken.len() == size { Ok(taken) } else { Err(Error::malformed("a member is cut short", start)) }
}

struct AtHand<'a> {
    bytes: &'a Bytes,
    position: usize,
}

impl Source for AtHand<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn take_up_to(&mut self, size: usize) -> Result<Bytes, Error> {
        let start = self.position;
        self.position += size.min(self.bytes.len() - start);
        if self.position / LEAP > start / LEAP {
            crate::mapping::relieve();
        }
        Ok(self.bytes.slice(start..self.position))
    }
}

fn read(bytes: &Bytes) -> Container {
    let mut archive = Container::default();
    let (end, outcome) = read_members(&mut AtHand { bytes, position: 0 }, &mut archive);
    archive.comments.extend(outcome.err().map(|error| format!("The archive breaks off: {error}")));
    read_ending(end, 0, bytes.slice(end..), &mut archive);
    archive
}

/// Reads up to and with the first block of zeros, or up to a fault. Tells where the last sound member ends.
pub(super) fn read_members(source: &mut impl Source, archive: &mut Container) -> (usize, Result<(), Error>) {
    loop {
        let start = source.position();
        let mut reader = MemberReader { source, padding: Vec::new() };
        let (mut member, dialect) = match reader.read() {
            Ok(Some(read)) => read,
            end => return (start, end.map(drop)),
        };
        if archive.members.is_empty() {
            archive.fields.push(dialect_field(dialect));
        }
        if archive.fields[0] != dialect_field(dialect) {
            member.extra.push(dialect_field(dialect));
        }
        archive.add_slack(format_args!("padding after {}", printable(&member.name)), reader.padding.into());
        archive.members.push(member);
    }
}

/// Accounts for what follows the last member, which ends at `start`: so many `zeros`, and then `rest`.
pub(super) fn read_ending(start: usize, zeros: usize, rest: Bytes, archive: &mut Container) {
    let more_zeros = rest.iter().take_while(|&&byte| byte == 0).count();
    let zeros = zeros + more_zeros;
    let is_usual = zeros == 2 * BLOCK || start + zeros == (start + 2 * BLOCK).next_multiple_of(RECORD);
    archive.fields.push(Field::derived("padding at the end", is_usual, Value::Number(zeros as u64)));
    archive.add_slack("bytes after the end", rest.slice(more_zeros..));
}

fn dialect_field(dialect: Dialect) -> Field {
    let name = match dialect {
        Dialect::V7 => "V7",
        Dialect::Ustar => "POSIX",
        Dialect::Gnu => "GNU",
    };
    Field::new("tar format", Kind::Content, Value::Text(Bytes::from_static(name.as_bytes())))
}

/// Reads one member with the extension headers before it.
struct MemberReader<'a, S> {
    source: &'a mut S,
    /// What fills the last block of each piece of data, kept only if it is not zero.
    padding: Vec<u8>,
}

/// One header block, read.
struct Entry {
    header: Header,
    dialect: Dialect,
    type_flag: u8,
    member: Member,
    link: Bytes,
    size: u64,
}

impl<S: Source> MemberReader<'_, S> {
    /// `None` at the zeros that end the archive.
    fn read(&mut self) -> Result<Option<(Member, Dialect)>, Error> {
        let start = self.source.position();
        let first = self.source.take_up_to(BLOCK)?;
        if first.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        let mut extensions = Vec::new();
        let mut entry = Entry::read(&whole(first, BLOCK, start)?, start)?;
        while matches!(entry.type_flag, b'x' | b'X' | b'L' | b'K') {
            extensions.push((Bytes::copy_from_slice(&self.data(entry.size)?), entry));
            if extensions.len() > MOST_EXTENSIONS {
                return Err(Error::malformed("a member has more than 8 extension headers", start));
            }
            let position = self.source.position();
            entry = Entry::read(&self.source.take(BLOCK)?, position)?;
        }
        let mut sparse = Sparse::default();
        for (data, extension) in &extensions {
            entry.note_extension(extension);
            match extension.type_flag {
                b'L' => entry.rename(data.slice_ref(data.trim_end_with(|c| c == '\0'))),
                b'K' => entry.relink(data.slice_ref(data.trim_end_with(|c| c == '\0'))),
                _ => {
                    let records = pax_records(data).ok_or(Error::malformed("a pax record is not valid", start))?;
                    for (key, value) in records {
                        entry.apply_record(&key, value, &mut sparse);
                        if entry.member.extra.len() > MOST_FIELDS {
                            return Err(Error::malformed("a member has more than 4,096 pax records", start));
                        }
                    }
                }
            }
        }
        if entry.type_flag == b'S' {
            self.old_sparse_map(&mut entry, &mut sparse).ok_or(bad_sparse_map(start))?;
        }
        entry.read_type();
        let has_data = matches!(entry.member.kind, MemberType::File | MemberType::HardLink(_));
        if !has_data && entry.size != 0 {
            entry.member.extra.push(Field::new("stated size", Kind::Content, Value::Number(entry.size)));
        } else if entry.member.kind == MemberType::File || entry.size != 0 {
            if sparse.real_size.is_some() {
                let (content, map) = sparse.expand(self.data(entry.size)?).ok_or(bad_sparse_map(start))?;
                entry.member.content = content;
                entry.member.extra.push(map);
            } else {
                let name = &entry.member.name;
                entry.member.content = self.padded(entry.size, |source, size| source.take_content(name, size))?;
            }
        }
        entry.note_residue("other header bytes", entry.header.residue());
        Ok(Some((entry.member, entry.dialect)))
    }

    fn data(&mut self, size: u64) -> Result<Bytes, Error> {
        self.padded(size, S::take)
    }

    /// Takes `size` bytes, and then the rest of their last block.
    fn padded<T>(&mut self, size: u64, take: impl FnOnce(&mut S, usize) -> Result<T, Error>) -> Result<T, Error> {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        let taken = take(self.source, size)?;
        let padding = self.source.take(size.next_multiple_of(BLOCK) - size)?;
        if padding != [0; BLOCK][..padding.len()] {
            self.padding.extend_from_slice(&padding);
        }
        Ok(taken)
    }

    /// GNU's first sparse format: four pieces in the header, and 21 in each block that follows.
    fn old_sparse_map(&mut self, entry: &mut Entry, sparse: &mut Sparse) -> Option<()> {
        let mut read_pieces = |header: &mut Header, start: usize, count: usize| {
            let block = header.block;
            for piece in (start..).step_by(24).take(count).take_while(|&piece| block[piece] != 0) {
                for number in [piece..piece + 12, piece + 12..piece + 24] {
                    sparse.map.push(header.number(number)?.try_into().ok()?);
                }
            }
            Some(header.flag(start + 24 * count) != 0)
        };
        let mut continues = read_pieces(&mut entry.header, 386, 4)?;
        while continues {
            let mut block = Header::unchecked(&self.source.take(BLOCK).ok()?)?;
            continues = read_pieces(&mut block, 0, 21)?;
            entry.note_residue("other bytes of the sparse map", block.residue());
        }
        sparse.real_size = Some(entry.header.number(field::GNU_REAL_SIZE)?.try_into().ok()?);
        Some(())
    }
}

impl Entry {
    fn read(block: &[u8], position: usize) -> Result<Self, Error> {
        let invalid = Error::malformed("a header's checksum or size is wrong", position);
        let Some(mut header) = Header::new(block) else { return Err(invalid) };
        let Some(size) = header.number(field::SIZE).and_then(|size| size.try_into().ok()) else { return Err(invalid) };
        let dialect = header.dialect();
        // Copies, so that going through the names does not bring the whole archive into memory.
        let mut text = |field| Bytes::copy_from_slice(header.text(field));
        let (mut name, link, user, group) =
            (text(field::NAME), text(field::LINK), text(field::USER), text(field::GROUP));
        let mut extra = Vec::new();
        if dialect == Dialect::Ustar {
            let prefix = text(field::PREFIX);
            if !prefix.is_empty() {
                name = [&prefix[..], b"/", &name].concat().into();
            }
        } else if dialect == Dialect::Gnu {
            for (name, field) in [("atime", field::GNU_ACCESSED), ("ctime", field::GNU_CHANGED)] {
                let time = header.number(field).filter(|&time| time != 0);
                extra.extend(time.map(|time| Field::new(name, Kind::Timestamp, Value::seconds(time))));
            }
        }
        let stat = Stat {
            mode: header.number(field::MODE).map(|mode| mode as u32),
            uid: header.number(field::UID).map(|uid| uid as u64),
            gid: header.number(field::GID).map(|gid| gid as u64),
            user: Some(user),
            group: Some(group),
            modified: header.number(field::MODIFIED).map(Time::from_seconds),
        };
        let member = Member { stat, extra, ..Member::file(name, Content::None) };
        Ok(Entry { type_flag: header.type_flag(), header, dialect, member, link, size })
    }

    fn read_type(&mut self) {
        let (major, minor) = (self.header.number(field::MAJOR), self.header.number(field::MINOR));
        let mut device = (major.unwrap_or(0) as u64).rotate_left(32) ^ minor.unwrap_or(0) as u64;
        self.member.kind = match self.type_flag {
            b'1' => MemberType::HardLink(std::mem::take(&mut self.link)),
            b'2' => MemberType::Symlink(std::mem::take(&mut self.link)),
            b'3' => MemberType::CharacterDevice(std::mem::take(&mut device)),
            b'4' => MemberType::BlockDevice(std::mem::take(&mut device)),
            b'5' => MemberType::Folder,
            b'6' => MemberType::Fifo,
            b'0' | b'S' => MemberType::File,
            other => {
                self.member.extra.push(Field::new("type flag", Kind::Content, Value::text([other])));
                MemberType::File
            }
        };
        if !self.link.is_empty() {
            self.member.extra.push(Field::new("unused link name", Kind::Content, Value::Text(self.link.clone())));
        }
        if device != 0 {
            self.member.extra.push(Field::new("unused device number", Kind::Content, Value::Bits(device)));
        }
    }

    fn note_residue(&mut self, name: &'static str, residue: Option<String>) {
        self.member.extra.extend(residue.map(|residue| Field::new(name, Kind::Content, Value::text(residue))));
    }

    /// Keeps whatever an extension's own header says beyond the usual placeholders and copies.
    fn note_extension(&mut self, extension: &Entry) {
        let own: Vec<_> = self.member.fields().collect();
        for field in extension.member.fields() {
            let is_usual = match &field.value {
                Value::Number(0) | Value::Mode(0 | 0o644) | Value::Time(Time { seconds: 0, .. }) => true,
                Value::Text(text) => matches!(&text[..], b"" | b"root" | b"file"),
                _ => false,
            };
            if !is_usual && !own.contains(&field) {
                self.member.extra.push(Field { name: format!("{} of the extension", field.name).into(), ..field });
            }
        }
        let mut parts = extension.member.name.split_str("/").filter(|part| !self.member.name.contains_str(part));
        if let Some(part) = parts.find(|part| !matches!(*part, b"." | b"@LongLink" | b"@PaxHeader" | b"PaxHeaders")) {
            // GNU tar used to put its process ID here.
            let is_process = part.strip_prefix(b"PaxHeaders.").is_some_and(|id| parse_digits(id, 10).is_some());
            let kind = if is_process && parts.next().is_none() { Kind::Environment } else { Kind::Content };
            self.member.extra.push(Field::new("extension's name", kind, Value::Text(extension.member.name.clone())));
        }
        let mut header = extension.header.clone();
        for device in [field::MAJOR, field::MINOR] {
            if header.block[device.clone()].iter().all(|byte| matches!(byte, 0 | b'0' | b' ')) {
                header.number(device);
            }
        }
        self.note_residue("other bytes of the extension", header.residue());
        self.note_shadowed("extension's link name", extension.link.clone(), b"");
    }

    /// A header's value that an extension replaces is usually a part of the new one. Anything else is kept.
    fn note_shadowed(&mut self, name: &'static str, old: Bytes, new: &[u8]) {
        // GNU tar files a sparse member under a folder named after its process.
        let is_process =
            |part: &[u8]| part.strip_prefix(b"GNUSparseFile.").is_some_and(|id| parse_digits(id, 10).is_some());
        let is_stand_in = || {
            old.split_str("/").any(is_process)
                && old.split_str("/").all(|part| is_process(part) || part == b"." || new.contains_str(part))
        };
        if !new.contains_str(&old) && !is_stand_in() {
            self.member.extra.push(Field::new(name, Kind::Content, Value::Text(old)));
        }
    }

    fn rename(&mut self, name: Bytes) {
        let short = std::mem::replace(&mut self.member.name, name.clone());
        self.note_shadowed("short name", short, &name);
    }

    fn relink(&mut self, link: Bytes) {
        let short = std::mem::replace(&mut self.link, link.clone());
        self.note_shadowed("short link name", short, &link);
    }

    fn apply_record(&mut self, key: &[u8], value: Bytes, sparse: &mut Sparse) {
        let number = parse_digits(&value, 10);
        let before = self.member.stat.clone();
        let stat = &mut self.member.stat;
        match (key, number, pax_time(&value)) {
            (b"path" | b"GNU.sparse.name", ..) => self.rename(value),
            (b"linkpath", ..) => self.relink(value),
            (b"size", Some(size), _) => {
                if self.size != 0 && self.size != size {
                    self.member.extra.push(Field::new("short size", Kind::Content, Value::Number(self.size)));
                }
                self.size = size;
            }
            (b"uid", Some(_), _) => stat.uid = number,
            (b"gid", Some(_), _) => stat.gid = number,
            (b"uname", ..) => stat.user = Some(value),
            (b"gname", ..) => stat.group = Some(value),
            (b"mtime", _, Some(time)) => stat.modified = Some(time),
            _ if sparse.take_record(key, &value).is_some() => {}
            _ => self.member.extra.push(pax_field(key, value)),
        }
        if before != self.member.stat {
            let now: Vec<_> = self.member.fields().collect();
            let old = Member { stat: before, ..Member::file(Bytes::new(), Content::None) };
            let replaced = old.fields().filter(|field| field.name != "type" && !now.contains(field));
            self.member.extra.extend(replaced.map(|f| Field { name: format!("short {}", f.name).into(), ..f }));
        }
    }
}
