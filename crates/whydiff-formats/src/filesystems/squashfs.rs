//! squashfs 4.0 images.

use bytes::Bytes;
use foldhash::HashMap;
use rayon::prelude::*;

use super::squashfs_tables::{Block, Blocks, COMPRESSORS, Table};
use super::{check, join};
use crate::cursor::Cursor;
use crate::record::{Meaning, Record, Slot};
use crate::sink::Sink;
use crate::survey::Survey;
use crate::text::printable;
use crate::{
    Artifact, Budget, Container, Content, Error, Field, Format, Kind, Member, MemberType, Stat, Time, Value, ViewRole,
};

pub(crate) const FORMAT: Format = Format {
    name: "squashfs",
    recognises: |input| input.bytes.starts_with(b"hsqs") && input.bytes.get(28..32) == Some(&[4, 0, 0, 0]),
    read: |input, budget| read(&input.bytes, budget).map(Artifact::Container),
};

const SUPERBLOCK: &[Slot] = &[
    Slot(0, 8, Meaning::Own),
    Slot(8, 4, Meaning::Seconds("creation time")),
    Slot(12, 4, Meaning::Number("block size", Kind::Compression)),
    Slot(16, 8, Meaning::Own),
    Slot(24, 2, Meaning::Bits("flags", Kind::Compression)),
    Slot(26, 70, Meaning::Own),
];
const HAS_OPTIONS: u64 = 0x400;
const NONE: u32 = u32::MAX;
/// The type bits of a mode, by the type of an inode.
const TYPE_BITS: [u32; 7] = [0o04, 0o10, 0o12, 0o06, 0o02, 0o01, 0o14];

struct Image<'a> {
    blocks: Blocks<'a>,
    block_size: u64,
    inodes: (&'a Table, Survey<'a>),
    directories: (&'a Table, Survey<'a>),
    attributes: (&'a Table, Survey<'a>),
    attribute_sets: Record,
    ids: Record,
    is_id_used: Vec<bool>,
    exports: Record,
    fragments: Vec<Survey<'a>>,
    /// The first path to each inode.
    seen: HashMap<u64, Bytes>,
    pending: Vec<Entry>,
}

struct Entry {
    path: Bytes,
    inode: u64,
    /// The inode's type and number, and its parent's number, as its folder states them.
    stated: Option<(u16, u32, u32)>,
}

fn read(bytes: &Bytes, budget: &Budget) -> Result<Container, Error> {
    let mut survey = Survey::new(bytes);
    let header = Record::little(survey.take(0, 96)?);
    let mut archive = Container { fields: header.fields("", SUPERBLOCK), ..Container::default() };
    let (compressor, block_size, end) = (header.size(20, 2), header.number(12, 4).max(1), header.size(40, 8));
    archive.add_field("compressor", Kind::Compression, Value::text(*COMPRESSORS.get(compressor).unwrap_or(&"unknown")));
    check(&mut archive.fields, "logarithm of the block size", header.number(22, 2), block_size.ilog2().into());
    let mut blocks = Blocks { survey, compressor, budget, crc: crc32fast::Hasher::new(), first_indexed: end };
    if header.number(24, 2) & HAS_OPTIONS != 0 {
        archive.add_field("compressor options", Kind::Compression, Value::Raw(blocks.metadata(96)?.0));
    }
    let fragment_table = blocks.indexed(header.size(80, 8), 16 * header.size(16, 4))?;
    let export_size = if header.number(88, 8) == u64::MAX { 0 } else { 8 * header.size(4, 4) };
    let exports = blocks.indexed(header.size(88, 8), export_size)?;
    let ids = blocks.indexed(header.size(48, 8), 4 * header.size(26, 2))?;
    let directories_end = blocks.first_indexed;
    if fragment_table.bytes.is_empty() && header.number(80, 8) != u64::MAX {
        check(&mut archive.fields, "place of the fragment table", header.number(80, 8), directories_end as u64);
    }
    let (mut attribute_table, mut attribute_sets) = (Table::default(), Record::little(Bytes::new()));
    if header.number(56, 8) != u64::MAX {
        let index = Record::little(blocks.survey.take(header.size(56, 8), 12)?);
        blocks.first_indexed = end;
        attribute_sets = blocks.indexed(header.size(56, 8) + 16, 16 * index.size(8, 4))?;
        attribute_table = blocks.table(index.size(0, 8), blocks.first_indexed)?;
    }
    let inode_table = blocks.table(header.size(64, 8), header.size(72, 8))?;
    let directory_table = blocks.table(header.size(72, 8), directories_end)?;
    let mut fragments = Vec::new();
    for at in (0..fragment_table.bytes.len()).step_by(16) {
        fragments.push(blocks.data(fragment_table.size(at, 8), fragment_table.number(at + 8, 4) as u32)?);
        check(&mut archive.fields, "spare word of a fragment", fragment_table.number(at + 12, 4), 0);
    }
    let fragments: Vec<_> = fragments.par_iter().map(|block| block.unpack(budget)).collect::<Result<_, _>>()?;
    let [inodes, directories, attributes] =
        [&inode_table, &directory_table, &attribute_table].map(|t| (t, Survey::new(&t.bytes)));
    let mut image = Image {
        blocks,
        block_size,
        inodes,
        directories,
        attributes,
        attribute_sets,
        is_id_used: vec![false; header.size(26, 2)],
        ids,
        exports,
        fragments: fragments.iter().map(Survey::new).collect(),
        seen: HashMap::default(),
        pending: vec![Entry { path: ".".into(), inode: header.number(32, 8), stated: None }],
    };
    while let Some(entry) = image.pending.pop() {
        archive.members.push(image.member(entry)?);
    }
    check(&mut archive.fields, "number of inodes", header.number(4, 4), image.seen.len() as u64);
    for (index, _) in image.is_id_used.iter().enumerate().filter(|(_, is_used)| !**is_used) {
        archive.add_field("unused ID", Kind::Content, Value::Number(image.ids.number(4 * index, 4)));
    }
    let tables = [image.inodes.1, image.directories.1, image.attributes.1].into_iter().chain(image.fragments);
    let unused: Vec<u8> = tables.flat_map(Survey::left_over).collect();
    archive.add_slack("unused bytes in its tables and fragments", unused.into());
    let stored = format!("{end} bytes, CRC-32 {:08x}\n", image.blocks.crc.finalize());
    archive.add_view("stored blocks", ViewRole::EncodingOf("".into()), Some(Kind::Compression), stored);
    check(&mut archive.fields, "bytes used", end as u64, image.blocks.survey.end() as u64);
    image.blocks.survey.finish(end.checked_next_multiple_of(4096).unwrap_or(0), &mut archive);
    Ok(archive)
}

impl Image<'_> {
    fn member(&mut self, Entry { path, inode, stated }: Entry) -> Result<Member, Error> {
        let (table, mut extra) = (self.inodes.0, Vec::new());
        let start = table.resolve(inode)?;
        let mut cursor = Cursor::little(&table.bytes, start, "an inode is cut short or of no known type");
        let (sort, permissions, uid, gid) = (cursor.u16()?, cursor.u16()?, cursor.u16()?, cursor.u16()?);
        let (modified, number) = (cursor.u32()?, cursor.u32()?);
        let (basic, is_extended) = (Some(sort).filter(|sort| (1..=14).contains(sort)).ok_or(cursor.fault())?, sort > 7);
        let basic = (basic - 1) % 7 + 1;
        if let Some((stated_sort, stated_number, _)) = stated {
            check(&mut extra, "listed type", stated_sort.into(), basic.into());
            check(&mut extra, "listed inode number", stated_number.into(), number.into());
        }
        if !self.exports.bytes.is_empty() {
            check(&mut extra, "exported inode", self.exports.number(8 * number.wrapping_sub(1) as usize, 8), inode);
        }
        if let Some(first) = self.seen.get(&inode).cloned() {
            return Ok(Member { kind: MemberType::HardLink(first), extra, ..Member::file(path, Content::None) });
        }
        self.seen.insert(inode, path.clone());
        let (mut content, mut device, mut links, mut attributes) = (Content::None, 0, 1, NONE);
        match (basic, is_extended) {
            (1, _) => {
                let (block, size, offset, parent);
                if is_extended {
                    (links, size, block, parent) = (cursor.u32()?, cursor.u32()?, cursor.u32()?, cursor.u32()?);
                    let shortcuts = cursor.u16()?;
                    (offset, attributes) = (cursor.u16()?, cursor.u32()?);
                    self.check_shortcuts(shortcuts, &mut cursor, (block, offset), &mut extra)?;
                } else {
                    (block, links, size) = (cursor.u32()?, cursor.u32()?, cursor.u16()?.into());
                    (offset, parent) = (cursor.u16()?, cursor.u32()?);
                }
                let right_parent = stated.map_or(number.wrapping_add(1), |(.., parent)| parent);
                if stated.is_some()
                    || !self.exports.bytes.is_empty() && parent as usize != self.exports.bytes.len() / 8 + 1
                {
                    check(&mut extra, "parent", parent.into(), right_parent.into());
                }
                let start = self.directories.0.position(block.into(), offset.into())?;
                let folders = self.list(&path, number, start, size.saturating_sub(3) as usize)?;
                check(&mut extra, "number of links", std::mem::replace(&mut links, 1).into(), 2 + folders);
            }
            (2, false) => {
                let (start, fragment, offset, size) = (cursor.u32()?, cursor.u32()?, cursor.u32()?, cursor.u32()?);
                content = self.file(&mut cursor, start.into(), size.into(), (fragment, offset), &mut extra)?;
            }
            (2, true) => {
                let (start, size, sparse) = (cursor.u64()?, cursor.u64()?, cursor.u64()?);
                extra.extend(
                    (sparse != 0).then(|| Field::new("bytes in holes", Kind::Compression, Value::Number(sparse))),
                );
                links = cursor.u32()?;
                let fragment = (cursor.u32()?, cursor.u32()?);
                attributes = cursor.u32()?;
                content = self.file(&mut cursor, start, size, fragment, &mut extra)?;
            }
            _ => {
                links = cursor.u32()?;
                if basic == 3 {
                    let length = cursor.u32()?;
                    content = Content::Bytes(table.bytes.slice_ref(cursor.take(length as usize)?));
                } else if basic < 6 {
                    device = cursor.u32()?.into();
                }
                attributes = if is_extended { cursor.u32()? } else { NONE };
            }
        }
        self.inodes.1.take(start, cursor.position - start)?;
        check(&mut extra, "number of links", links.into(), 1);
        check(&mut extra, "spare mode bits", u64::from(permissions) >> 12, 0);
        if attributes != NONE {
            self.read_attributes(attributes as usize, &mut extra)?;
        }
        let mut id = |index: u16| {
            *self.is_id_used.get_mut(usize::from(index)).ok_or(cursor.fault())? = true;
            Ok::<_, Error>(Some(self.ids.number(4 * usize::from(index), 4)))
        };
        let stat = Stat {
            uid: id(uid)?,
            gid: id(gid)?,
            modified: Some(Time::from_seconds(modified.into())),
            ..Stat::default()
        };
        let mode = TYPE_BITS[usize::from(basic - 1)] << 12 | u32::from(permissions & 0o7777);
        Ok(Member { extra, ..Member::of_mode(path, mode, stat, device, content) })
    }

    /// Steps over a large folder's index, and notes the shortcuts that do not lead to the name that they state.
    fn check_shortcuts(
        &self,
        count: u16,
        cursor: &mut Cursor<'_>,
        (block, offset): (u32, u16),
        extra: &mut Vec<Field>,
    ) -> Result<(), Error> {
        let table = self.directories.0;
        for _ in 0..count {
            let (distance, target_block, length) = (cursor.u32()?, cursor.u32()?, cursor.u32()? as usize + 1);
            let (name, header) =
                (cursor.take(length)?, table.position(block.into(), offset.into())? + distance as usize);
            if table.bytes.get(header + 20..header + 20 + length) != Some(name)
                || table.position(target_block.into(), header as u64 % 8192)? != header
            {
                let shortcut = format!("{} at {distance} in {target_block}", printable(name));
                extra.push(Field::derived("shortcut", false, Value::text(shortcut)));
            }
        }
        Ok(())
    }

    /// Queues the entries of a folder, and counts the folders among them.
    fn list(&mut self, folder: &[u8], parent: u32, start: usize, size: usize) -> Result<u64, Error> {
        let listing = self.directories.1.take(start, size)?;
        let mut cursor = Cursor::little(&listing, 0, "a folder's listing is cut short");
        let (first, mut folders) = (self.pending.len(), 0);
        while !cursor.rest().is_empty() {
            let (count, block, base) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
            for _ in 0..=count {
                let (offset, distance, sort, length) = (cursor.u16()?, cursor.u16()?, cursor.u16()?, cursor.u16()?);
                let path = join(folder, cursor.take(usize::from(length) + 1)?)?;
                let stated = Some((sort, base.wrapping_add_signed((distance as i16).into()), parent));
                self.pending.push(Entry { path, inode: u64::from(block) << 16 | u64::from(offset), stated });
                folders += u64::from(sort == 1);
            }
        }
        self.pending[first..].reverse();
        Ok(folders)
    }

    fn file(
        &mut self,
        sizes: &mut Cursor<'_>,
        start: u64,
        size: u64,
        (fragment, offset): (u32, u32),
        extra: &mut Vec<Field>,
    ) -> Result<Content, Error> {
        let block_size = self.block_size;
        let count = if fragment == NONE { size.div_ceil(block_size) } else { size / block_size };
        let (mut blocks, mut position) = (Vec::new(), start as usize);
        for _ in 0..count {
            let block = self.blocks.data(position, sizes.u32()?)?;
            position += block.stored.len();
            blocks.push(block);
        }
        if count == 0 && start != 0 {
            extra.push(Field::new("start of no blocks", Kind::Compression, Value::Number(start)));
        }
        let mut tail = Bytes::new();
        if fragment == NONE {
            check(extra, "offset in no fragment", offset.into(), 0);
        } else {
            let fragment = self.fragments.get_mut(fragment as usize).ok_or(sizes.fault())?;
            tail = fragment.take(offset as usize, (size % block_size) as usize)?;
        }
        if blocks.is_empty() {
            return Ok(Content::Bytes(tail));
        }
        Ok(Content::lazy(size, move |budget| {
            let mut sink = Sink::new(size);
            for (block, index) in blocks.iter().zip(0..) {
                let expected = block_size.min(size - index * block_size);
                match block {
                    Block { stored, .. } if stored.is_empty() => {
                        sink.drain(std::io::Read::take(std::io::repeat(0), expected), budget)?
                    }
                    _ => match block.unpack(&Budget::default())? {
                        bytes if bytes.len() as u64 == expected => sink.drain(&bytes[..], budget)?,
                        _ => return Err(Error::Rejected("a block is not of its stated size".into())),
                    },
                }
            }
            sink.drain(&tail[..], budget)?;
            sink.finish()
        }))
    }

    fn read_attributes(&mut self, set: usize, extra: &mut Vec<Field>) -> Result<(), Error> {
        const IS_SHARED: u16 = 0x100;
        let table = self.attributes.0;
        let start = table.resolve(self.attribute_sets.number(16 * set, 8))?;
        let mut cursor = Cursor::little(&table.bytes, start, "an extended attribute is cut short");
        let value_at = |cursor: &mut Cursor<'_>| {
            cursor.u32().and_then(|size| Ok(table.bytes.slice_ref(cursor.take(size as usize)?)))
        };
        for _ in 0..self.attribute_sets.number(16 * set + 8, 4) {
            let (sort, length) = (cursor.u16()?, cursor.u16()?);
            let prefix = ["user", "trusted", "security"].get(usize::from(sort & !IS_SHARED)).ok_or(cursor.fault())?;
            let name = format!("attribute {prefix}.{}", printable(cursor.take(length.into())?));
            // Any number of files may share a set, so it is the size of their inodes that bounds the fields.
            self.inodes.1.charge(name.len())?;
            let mut value = value_at(&mut cursor)?;
            if sort & IS_SHARED != 0 {
                let start = table.resolve(Record::little(value).number(0, 8))?;
                value = value_at(&mut Cursor::little(&table.bytes, start, "an extended attribute is cut short"))?;
            }
            let kind = if *prefix == "security" { Kind::Permissions } else { Kind::Content };
            extra.push(Field::new(name, kind, Value::Text(value)));
        }
        extra.push(Field::new(
            "size of the attributes",
            Kind::Content,
            Value::Number(self.attribute_sets.number(16 * set + 12, 4)),
        ));
        self.attributes.1.share(start, cursor.position - start).map(drop)
    }
}
