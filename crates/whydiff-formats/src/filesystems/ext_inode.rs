//! An inode of an ext image: its metadata, its extents or block map, and its extended attributes.

use std::ops::Range;

use bytes::Bytes;

use super::ext::{Image, checksum};
use super::{assemble, check};
use crate::record::Meaning::{Bits, Number, Own, Seconds};
use crate::record::{Record, Slot, is_zero};
use crate::text::printable;
use crate::{Error, Field, Kind, Member, Stat, Time, Value};

const BLOCK_MAP: Range<usize> = 0x28..0x64;
const HAS_EXTENTS: u64 = 0x8_0000;
const IS_INLINE: u64 = 0x1000_0000;
const ATTRIBUTES_MAGIC: u64 = 0xea02_0000;
const SLOTS: &[Slot] = &[
    Slot(0x00, 8, Own),
    Slot(0x08, 4, Seconds("access time")),
    Slot(0x0c, 4, Seconds("change time")),
    Slot(0x10, 4, Own),
    Slot(0x14, 4, Seconds("deletion time")),
    Slot(0x18, 8, Own),
    Slot(0x20, 4, Bits("flags", Kind::Content)),
    Slot(0x24, 4, Bits("version", Kind::Environment)),
    Slot(0x28, 60, Own),
    Slot(0x64, 4, Bits("generation", Kind::Environment)),
    Slot(0x68, 8, Own),
    Slot(0x78, 6, Own),
    Slot(0x82, 2, Own),
    Slot(0x84, 4, Bits("fraction of the change time", Kind::Timestamp)),
    Slot(0x88, 4, Bits("fraction of the modification time", Kind::Timestamp)),
    Slot(0x8c, 4, Bits("fraction of the access time", Kind::Timestamp)),
    Slot(0x90, 4, Seconds("creation time")),
    Slot(0x94, 4, Bits("fraction of the creation time", Kind::Timestamp)),
];

#[derive(Default)]
pub(super) struct Inode {
    pub(super) mode: u32,
    pub(super) links: u64,
    pub(super) is_blank: bool,
    /// What the checksums of its blocks start from.
    pub(super) seed: Option<u32>,
    pub(super) fields: Vec<Field>,
    /// Where a folder's entries are, block by block.
    pub(super) listing: Vec<Range<usize>>,
    stat: Stat,
    size: u64,
    /// The first block in the file, the first in the image, and how many there are.
    runs: Vec<[usize; 3]>,
    blocks: usize,
    pieces: Vec<(u64, Bytes)>,
}

impl Inode {
    pub(super) fn read(image: &mut Image<'_>, number: usize, has_content: bool) -> Result<Self, Error> {
        let (group, index) = ((number - 1) / image.inodes_per_group, (number - 1) % image.inodes_per_group);
        let table = image.groups.get(group).ok_or(Error::Rejected(format!("inode {number} is in no group")))?;
        let start = table.size(8, 4) * image.block_size + index * image.inode_size;
        let whole = Record::little(image.survey.peek(start, image.inode_size)?);
        let length = (128 + whole.size(0x80, 2)).min(image.inode_size);
        let record = Record::little(whole.bytes.slice(..length));
        image.survey.take(start, BLOCK_MAP.start)?;
        image.survey.take(start + BLOCK_MAP.end, length - BLOCK_MAP.end)?;
        let halves = |low, high, width| record.number(low, width) | record.number(high, width) << (8 * width);
        let modified = Some(Time::from_seconds(record.number(0x10, 4) as i64));
        let mut inode = Self {
            mode: record.number(0, 2) as u32,
            links: record.number(0x1a, 2),
            is_blank: is_zero(&whole.bytes),
            seed: image.seed.map(|seed| checksum(seed, &[&(number as u32).to_le_bytes(), &record.bytes[0x64..0x68]])),
            fields: record.fields("", SLOTS),
            stat: Stat { uid: Some(halves(2, 0x78, 2)), gid: Some(halves(0x18, 0x7a, 2)), modified, ..Stat::default() },
            size: halves(4, 0x6c, 4),
            ..Self::default()
        };
        let mut blanked = whole.bytes.to_vec();
        [0x7c, 0x82].into_iter().filter(|at| at + 2 <= length).for_each(|at| blanked[at..at + 2].fill(0));
        let right = inode.seed.map_or(0, |seed| checksum(seed, &[&blanked]));
        check(
            &mut inode.fields,
            "checksum",
            halves(0x7c, 0x82, 2),
            if length >= 0x84 { right } else { right & 0xffff }.into(),
        );

        let (map, flags) = (start + BLOCK_MAP.start, record.number(0x20, 4));
        let is_device = matches!(inode.mode >> 12, 0o02 | 0o06);
        if is_device {
            inode.fields.push(Field::new("device", Kind::Content, Value::Raw(image.survey.take(map, 8)?)));
        } else if flags & IS_INLINE != 0 && inode.is_folder() {
            inode.listing.push(map + 4..map + BLOCK_MAP.len());
        } else if flags & IS_INLINE != 0 || inode.mode >> 12 == 0o12 && inode.size < BLOCK_MAP.len() as u64 {
            inode.pieces.push((0, image.survey.take(map, BLOCK_MAP.len().min(inode.size as usize))?));
        } else if flags & HAS_EXTENTS != 0 {
            inode.extents(image, map..map + BLOCK_MAP.len(), None)?;
        } else {
            let (pointers, mut next) = (Record::little(image.survey.take(map, BLOCK_MAP.len())?), 0);
            for slot in 0..15usize {
                inode.mapped(image, pointers.size(4 * slot, 4), slot.saturating_sub(11) as u32, &mut next)?;
            }
        }
        if whole.number(length, 4) == ATTRIBUTES_MAGIC {
            image.survey.take(start + length, 4)?;
            inode.attributes(image, start + length + 4, start + length + 4..start + image.inode_size)?;
        }
        if let block @ 1.. = record.size(0x68, 4) {
            let start = image.claim(block, 1)?;
            inode.attribute_header(image, block)?;
            inode.attributes(image, start + 32, start..start + image.block_size)?;
            inode.blocks += 1;
        }
        check(&mut inode.fields, "sectors", record.number(0x1c, 4), (inode.blocks * image.block_size / 512) as u64);
        if has_content {
            inode.take_content(image)?;
        } else {
            inode.fields.push(Field::new(
                "size and blocks",
                Kind::Content,
                Value::text(format!("{} {:08x}", inode.size, crc32fast::hash(format!("{:?}", inode.runs).as_bytes()))),
            ));
            inode.size = 0;
        }
        Ok(inode)
    }

    pub(super) fn is_folder(&self) -> bool {
        self.mode >> 12 == 0o04
    }

    pub(super) fn into_member(mut self, path: Bytes) -> Member {
        check(&mut self.fields, "number of links", self.links, 0);
        if !matches!(self.mode >> 12, 0 | 0o04 | 0o10 | 0o12) {
            check(&mut self.fields, "size", self.size, 0);
        }
        let content = assemble(self.pieces, self.size);
        if self.mode >> 12 == 0o12 && content.at_hand().is_none() {
            check(&mut self.fields, "size", self.size, 0);
        }
        let mut member = Member::of_mode(path, self.mode, self.stat, 0, content);
        member.extra.extend(self.fields);
        member
    }

    fn add_run(&mut self, image: &mut Image<'_>, run: [usize; 3]) -> Result<(), Error> {
        image.claim(run[1], run[2])?;
        self.blocks += run[2];
        match self.runs.last_mut() {
            Some(last) if [last[0] + last[2], last[1] + last[2]] == run[..2] => last[2] += run[2],
            _ => self.runs.push(run),
        }
        Ok(())
    }

    fn take_content(&mut self, image: &mut Image<'_>) -> Result<(), Error> {
        let (block_size, mut end) = (image.block_size, 0);
        for [logical, physical, count] in std::mem::take(&mut self.runs) {
            let offset = (logical * block_size) as u64;
            end = offset + (count * block_size) as u64;
            if self.is_folder() {
                check(&mut self.fields, "place of a listing", logical as u64, self.listing.len() as u64);
                self.listing
                    .extend((physical..physical + count).map(|block| block * block_size..(block + 1) * block_size));
            } else if offset < self.size {
                self.pieces
                    .push((offset, image.survey.take(physical * block_size, (end.min(self.size) - offset) as usize)?));
            }
        }
        if self.is_folder() {
            check(&mut self.fields, "size", std::mem::take(&mut self.size), end);
        }
        Ok(())
    }

    /// Follows one pointer of a block map through `depth` indirect blocks. `next` is its first block in the file.
    fn mapped(&mut self, image: &mut Image<'_>, block: usize, depth: u32, next: &mut usize) -> Result<(), Error> {
        let end = *next + (image.block_size / 4).pow(depth);
        if block != 0 && depth == 0 {
            self.add_run(image, [*next, block, 1])?;
        } else if block != 0 {
            let start = image.claim(block, 1)?;
            self.blocks += 1;
            for pointer in image.survey.take(start, image.block_size)?.as_chunks().0 {
                self.mapped(image, u32::from_le_bytes(*pointer) as usize, depth - 1, next)?;
            }
        }
        *next = end;
        Ok(())
    }

    fn extents(&mut self, image: &mut Image<'_>, node: Range<usize>, expected: Option<usize>) -> Result<(), Error> {
        const UNWRITTEN: usize = 0x8000;
        let header = Record::little(image.survey.take(node.start, 8)?);
        let (count, room, depth) = (header.size(2, 2), header.size(4, 2), header.size(6, 2));
        if header.number(0, 2) != 0xf30a
            || room != node.len() / 12 - 1
            || count > room
            || depth > 5
            || expected.is_some_and(|d| d != depth)
        {
            return Err(Error::malformed("an extent tree is not valid", node.start));
        }
        if let Some(seed) = self.seed.filter(|_| expected.is_some()) {
            let tail = node.start + 12 * (room + 1);
            let stated = Record::little(image.survey.take(tail, 4)?).number(0, 4);
            let right = checksum(seed, &[&image.survey.bytes[node.start..tail]]);
            check(&mut self.fields, "checksum of extents", stated, right.into());
        }
        for start in (1..=count).map(|index| node.start + 12 * index) {
            let entry = Record::little(image.survey.take(start, if depth > 0 { 10 } else { 12 })?);
            if depth > 0 {
                let (start, first) = (image.claim(entry.size(4, 4) | entry.size(8, 2) << 32, 1)?, entry.number(0, 4));
                self.blocks += 1;
                self.extents(image, start..start + image.block_size, Some(depth - 1))?;
                check(
                    &mut self.fields,
                    "first block of an index",
                    first,
                    Record::little(image.survey.peek(start + 12, 4)?).number(0, 4),
                );
                continue;
            }
            let run = [entry.size(0, 4), entry.size(8, 4) | entry.size(6, 2) << 32, entry.size(4, 2)];
            if run[2] > UNWRITTEN || (run[0] * image.block_size) as u64 >= self.size {
                let count = if run[2] > UNWRITTEN { run[2] - UNWRITTEN } else { run[2] };
                image.claim(run[1], count)?;
                self.blocks += count;
                self.fields.push(Field::new(
                    "reserved blocks",
                    Kind::Content,
                    Value::text(format!("{} from {}", run[2], run[0])),
                ));
            } else {
                self.add_run(image, run)?;
            }
        }
        Ok(())
    }

    fn attribute_header(&mut self, image: &mut Image<'_>, block: usize) -> Result<(), Error> {
        const HEADER: &[Slot] = &[Slot(4, 4, Number("number of files", Kind::Content)), Slot(16, 4, Own)];
        let start = block * image.block_size;
        let (header, whole) =
            (Record::little(image.survey.take(start, 32)?), image.survey.peek(start, image.block_size)?);
        self.fields.extend(header.fields("attribute block: ", HEADER));
        let parts: [&[u8]; 4] = [&(block as u64).to_le_bytes(), &whole[..16], &[0; 4], &whole[20..]];
        let right = image.seed.map_or(0, |seed| checksum(seed, &parts));
        check(&mut self.fields, "checksum of the attributes", header.number(16, 4), right.into());
        Ok(())
    }

    /// Reads the attributes at `position`, whose values are placed from the start of `area`.
    fn attributes(&mut self, image: &mut Image<'_>, mut position: usize, area: Range<usize>) -> Result<(), Error> {
        const PREFIXES: [&str; 8] =
            ["", "user.", "access ACL", "default ACL", "trusted.", "lustre.", "security.", "system."];
        while position + 16 <= area.end && !is_zero(&image.survey.peek(position, 4)?) {
            let entry = Record::little(image.survey.take(position, 16)?);
            let name = image.survey.take(position + 16, entry.size(0, 1))?;
            let value_at = area.start + entry.size(2, 2);
            let value = image.survey.take(value_at, entry.size(8, 4).min(area.len()))?;
            position += (16 + name.len()).next_multiple_of(4);
            let (space, kind) = match entry.size(1, 1) {
                space @ (2 | 3 | 6) => (space, Kind::Permissions),
                space => (space, Kind::Content),
            };
            let prefix = PREFIXES.get(space).map_or(format!("{space}."), |prefix| (*prefix).into());
            let name_hash = name.iter().fold(0u32, |hash, &byte| hash.rotate_left(5) ^ u32::from(byte));
            let words = (0..value.len())
                .step_by(4)
                .map(|at| value[at..].iter().take(4).rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
            let (stated, right) =
                (entry.number(12, 4), words.fold(name_hash, |hash, word| hash.rotate_left(16) ^ word));
            let name = format!("attribute {prefix}{}", printable(&name));
            check(&mut self.fields, format_args!("inode of the {name}"), entry.number(4, 4), 0);
            // Within an inode the hash may be left out.
            if stated != 0 {
                self.fields.push(Field::derived(
                    format!("{name}: hash"),
                    stated == u64::from(right),
                    Value::Bits(stated),
                ));
            }
            match &name[..] {
                "attribute system.data" if self.is_folder() => self.listing.push(value_at..value_at + value.len()),
                "attribute system.data" if !value.is_empty() => self.pieces.push((BLOCK_MAP.len() as u64, value)),
                _ => self.fields.push(Field::new(name, kind, Value::Text(value))),
            }
        }
        Ok(())
    }
}
