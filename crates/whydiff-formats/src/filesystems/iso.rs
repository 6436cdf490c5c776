//! ISO 9660 images (ECMA-119), with Rock Ridge and Joliet.

use bytes::Bytes;
use foldhash::HashMap;
use object::Endianness;

use super::rock_ridge::Extensions;
use super::{check, join};
use crate::cursor::Cursor;
use crate::record::Meaning::{Own, Text};
use crate::record::{Record, Slot, is_zero};
use crate::survey::Survey;
use crate::{Artifact, Container, Content, Error, Field, Format, Kind, Member, MemberType, Value};

pub(crate) const FORMAT: Format = Format {
    name: "ISO 9660",
    recognises: |input| input.bytes.get(FIRST_DESCRIPTOR + 1..FIRST_DESCRIPTOR + 6) == Some(b"CD001"),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const SECTOR: usize = 2048;
const FIRST_DESCRIPTOR: usize = 16 * SECTOR;
const IS_FOLDER: u64 = 2;
const VOLUME: &[Slot] = &[
    Slot(8, 32, Text("system", Kind::Environment)),
    Slot(40, 32, Text("volume name", Kind::Content)),
    Slot(80, 8, Own),
    Slot(132, 58, Own),
    Slot(190, 128, Text("volume set", Kind::Content)),
    Slot(318, 128, Text("publisher", Kind::Content)),
    Slot(446, 128, Text("preparer", Kind::Environment)),
    Slot(574, 128, Text("application", Kind::Content)),
    Slot(813, 68, Own),
    Slot(883, 512, Text("application data", Kind::Content)),
];

const VOLUME_TIMES: [&str; 4] = ["creation time", "modification time of the volume", "expiry time", "effective time"];

struct Image<'a> {
    survey: Survey<'a>,
    archive: Container,
    /// The path under which each extent and size was first met.
    files: HashMap<(usize, usize), Bytes>,
    /// The stored name and the parent's extent of each folder of the current tree, by its extent.
    folders: HashMap<usize, (Bytes, usize)>,
}

/// A directory record.
struct Entry {
    name: Bytes,
    extent: usize,
    size: usize,
    is_folder: bool,
    extensions: Extensions,
}

/// A number that is stored in both byte orders. Readers that trust different halves would see different files.
pub(super) fn both_endian(record: &Record, at: usize, width: usize, fields: &mut Vec<Field>) -> usize {
    let big = Record::big(record.bytes.clone()).number(at + width, width);
    check(fields, format_args!("big-endian half at {at}"), big, record.number(at, width));
    record.size(at, width)
}

pub(super) fn short_time([year, month, day, hour, minute, second, zone]: [u8; 7]) -> Value {
    let (year, zone) = (1900 + u16::from(year), zone_name(zone));
    Value::text(format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02} {zone}"))
}

/// Sixteen digits, down to hundredths of a second, and a zone.
fn long_time(stored: &[u8]) -> Value {
    let mut text = stored[..16].to_vec();
    for (at, mark) in [(14, b'.'), (12, b':'), (10, b':'), (8, b' '), (6, b'-'), (4, b'-')] {
        text.insert(at, mark);
    }
    Value::text([&text[..], b" ", zone_name(stored[16]).as_bytes()].concat())
}

/// A zone is stored in quarters of an hour.
fn zone_name(stored: u8) -> String {
    let (sign, quarters) = (if (stored as i8) < 0 { '-' } else { '+' }, (stored as i8).unsigned_abs());
    format!("{sign}{:02}{:02}", quarters / 4, quarters % 4 * 15)
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let (files, folders) = Default::default();
    let mut image = Image { survey: Survey::new(bytes), archive: Container::default(), files, folders };
    let mut end = 0;
    for index in 0.. {
        let descriptor = Record::little(image.survey.take(FIRST_DESCRIPTOR + index * SECTOR, SECTOR)?);
        let prefix = if index == 0 { String::new() } else { format!("descriptor {}: ", index + 1) };
        if &descriptor.bytes[1..6] != b"CD001" || index > 64 {
            return Err(Error::malformed("the volume descriptors have no end", FIRST_DESCRIPTOR + index * SECTOR));
        }
        let is_volume = matches!(descriptor.bytes[0], 1 | 2);
        image.archive.fields.extend(descriptor.fields(&prefix, if is_volume { VOLUME } else { &[] }));
        if is_volume {
            for (name, stored) in VOLUME_TIMES.iter().zip(descriptor.bytes[813..].chunks(17)) {
                image.archive.add_field(format!("{prefix}{name}"), Kind::Timestamp, long_time(stored));
            }
            end = SECTOR * both_endian(&descriptor, 80, 4, &mut image.archive.fields);
            check(
                &mut image.archive.fields,
                format_args!("{prefix}size of the volume"),
                end as u64,
                bytes.len() as u64,
            );
            let is_joliet = descriptor.bytes[88..].starts_with(b"%/");
            let root =
                if index == 0 { ".".into() } else { format!("({} tree)", if is_joliet { "Joliet" } else { "second" }) };
            image.tree(root.into(), descriptor.bytes.slice(156..190), is_joliet)?;
            image.path_tables(&descriptor)?;
        } else if descriptor.bytes[0] == 255 {
            break;
        }
    }
    image.survey.finish(end, &mut image.archive);
    Ok(image.archive)
}

impl Image<'_> {
    fn entry(&mut self, stored: Bytes) -> Result<Entry, Error> {
        let record = Record::little(stored);
        let name_end = 33 + record.size(32, 1);
        let area = name_end.next_multiple_of(2);
        let time = record.bytes.get(18..25).and_then(|time| time.try_into().ok());
        let time =
            time.filter(|_| area <= record.bytes.len()).ok_or(Error::Rejected("a record is cut short".into()))?;
        let mut extensions = Extensions::read(record.bytes.slice(area..), &mut self.survey, SECTOR)?;
        let fields = &mut extensions.fields;
        let (extent, size) = (both_endian(&record, 2, 4, fields), both_endian(&record, 10, 4, fields));
        fields.push(Field::new("recording time", Kind::Timestamp, short_time(time)));
        let others = [&record.bytes[1..2], &record.bytes[25..32], &record.bytes[name_end..area]].concat();
        fields.push(Field::new("flags and volume", Kind::Content, Value::Raw(others.into())));
        check(fields, "length of the record", record.number(0, 1), record.bytes.len() as u64);
        let is_folder = record.number(25, 1) & IS_FOLDER != 0;
        Ok(Entry { name: record.bytes.slice(33..name_end), extent, size, is_folder, extensions })
    }

    fn tree(&mut self, root: Bytes, record: Bytes, is_joliet: bool) -> Result<(), Error> {
        self.folders.clear();
        let entry = self.entry(record)?;
        let mut pending = vec![(root, (entry.extent, entry.size), entry)];
        while let Some((path, parent, entry)) = pending.pop() {
            let Entry { name, extent, size, is_folder, extensions: Extensions { target, stat, mut fields, .. } } =
                entry;
            let mut content = Content::None;
            if is_folder && self.folders.insert(extent, (name.clone(), parent.0)).is_none() {
                let first = pending.len();
                for (child, index) in self.listing(extent, size)?.into_iter().zip(0..) {
                    if index > 1 {
                        pending.push((join(&path, &child.shown_name(is_joliet))?, (extent, size), child));
                        continue;
                    }
                    let (label, expected) = [(".", (extent, size)), ("..", parent)][index];
                    let is_right = (child.extent, child.size) == expected && child.name[..] == [index as u8];
                    let place = Value::text(format!("{:?} {} {}", child.name, child.extent, child.size));
                    let Extensions { name, target, stat, fields: mut own, .. } = child.extensions;
                    own.extend((!is_right).then(|| Field::derived("place", false, place)));
                    own.extend(Member { stat, ..Member::file(Bytes::new(), Content::None) }.fields().skip(1));
                    own.push(Field::new("name and target", Kind::Content, Value::text([name, target].concat())));
                    fields
                        .extend(own.into_iter().map(|f| Field { name: format!("{} of {label}", f.name).into(), ..f }));
                }
                pending[first..].reverse();
            } else if let Some(first) = self.files.get(&(extent, size)).filter(|_| size > 0) {
                fields.push(Field::new("same data as", Kind::Content, Value::Text(first.clone())));
            } else if size > 0 {
                self.files.insert((extent, size), path.clone());
                content = Content::Bytes(self.survey.take(extent * SECTOR, size)?);
            }
            let mode = stat.mode.unwrap_or(if is_folder { 0o040555 } else { 0o100444 });
            let mut member = Member::of_mode(path, mode, stat, 0, Content::Bytes(target.clone().into()));
            member.content = content;
            if !target.is_empty() && !matches!(member.kind, MemberType::Symlink(_)) {
                fields.push(Field::new("link target", Kind::Content, Value::text(target)));
            }
            member.extra.extend(fields.into_iter().chain([Field::new("ISO name", Kind::Content, Value::Text(name))]));
            self.archive.members.push(member);
        }
        Ok(())
    }

    fn listing(&mut self, extent: usize, size: usize) -> Result<Vec<Entry>, Error> {
        let (mut entries, mut position) = (Vec::new(), extent * SECTOR);
        let end = position + self.survey.peek(position, size)?.len();
        // Empty sectors are stepped over and not taken, so folders that share them are counted here.
        self.survey.charge(size)?;
        while position < end {
            match usize::from(self.survey.bytes[position]) {
                0 => position = (position + 1).next_multiple_of(SECTOR),
                length => {
                    let record = self.survey.take(position, length)?;
                    entries.push(self.entry(record)?);
                    position += length;
                }
            }
        }
        Ok(entries)
    }

    /// Accounts for the path tables that list exactly the folders of the tree. Others are left over.
    fn path_tables(&mut self, descriptor: &Record) -> Result<(), Error> {
        let size = both_endian(descriptor, 132, 4, &mut self.archive.fields);
        for (at, endian) in
            [(140, Endianness::Little), (144, Endianness::Little), (148, Endianness::Big), (152, Endianness::Big)]
        {
            let start = SECTOR * Record { endian, ..descriptor.clone() }.size(at, 4);
            if start > 0
                && self.survey.peek(start, size).is_ok_and(|table| self.lists_folders(&table, endian).unwrap_or(false))
            {
                self.survey.take(start, size)?;
            } else {
                check(&mut self.archive.fields, format_args!("path table at {at}"), start as u64, 0);
            }
        }
        Ok(())
    }

    fn lists_folders(&self, table: &[u8], endian: Endianness) -> Result<bool, Error> {
        let (mut cursor, mut extents) = (Cursor::new(table, 0, endian, ""), Vec::new());
        while !cursor.rest().is_empty() {
            let (length, attributes, extent, parent) = (cursor.u8()?, cursor.u8()?, cursor.u32()?, cursor.u16()?);
            let (name, padding) = (cursor.take(length.into())?, cursor.take(usize::from(length) % 2)?);
            extents.push(extent as usize);
            let parent = extents.get(usize::from(parent).wrapping_sub(1));
            let is_listed =
                self.folders.get(&(extent as usize)).is_some_and(|own| own.0 == name && Some(&own.1) == parent);
            if !is_listed || attributes != 0 || !is_zero(padding) {
                return Ok(false);
            }
        }
        Ok(extents.len() == self.folders.len())
    }
}

impl Entry {
    fn shown_name(&self, is_joliet: bool) -> Vec<u8> {
        let marked = [b"\xfe\xff", &self.name[..]].concat();
        let name = match crate::text::Text::new(&marked).filter(|_| is_joliet) {
            _ if !self.extensions.name.is_empty() => return self.extensions.name.clone(),
            Some(text) => text.utf8.into_owned(),
            None => self.name.to_vec(),
        };
        name.strip_suffix(b";1").unwrap_or(&name).into()
    }
}
