//! ext2, ext3 and ext4 images: the superblock and the tree of files.

use bytes::Bytes;
use foldhash::HashMap;

use super::ext_inode::Inode;
use super::{check, join};
use crate::record::Meaning::{Bits, Number, Own, Raw, Seconds, Text};
use crate::record::{Record, Slot};
use crate::survey::Survey;
use crate::{Artifact, Container, Content, Error, Field, Format, Kind, Member, MemberType, Value};

pub(crate) const FORMAT: Format = Format {
    name: "ext file system",
    recognises: |input| {
        let at = |offset: usize, length| input.bytes.get(SUPERBLOCK_AT + offset..SUPERBLOCK_AT + offset + length);
        at(0x38, 2) == Some(b"\x53\xef") && matches!(at(0x18, 4), Some([0..=6, 0, 0, 0]))
    },
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

pub(super) const SUPERBLOCK_AT: usize = 1024;
pub(super) const SUPERBLOCK: &[Slot] = &[
    Slot(0x00, 4, Number("number of inodes", Kind::Content)),
    Slot(0x04, 4, Number("number of blocks", Kind::Content)),
    Slot(0x08, 4, Number("reserved blocks", Kind::Content)),
    Slot(0x0c, 8, Own),
    Slot(0x2c, 4, Seconds("last mount")),
    Slot(0x30, 4, Seconds("last write")),
    Slot(0x34, 2, Number("mount count", Kind::Environment)),
    Slot(0x3a, 2, Bits("state", Kind::Content)),
    Slot(0x40, 4, Seconds("last check")),
    Slot(0x5c, 12, Raw("features", Kind::Content)),
    Slot(0x68, 16, Raw("UUID", Kind::Environment)),
    Slot(0x78, 16, Text("volume name", Kind::Content)),
    Slot(0x88, 64, Text("last mount point", Kind::BuildPath)),
    Slot(0xec, 16, Raw("hash seed", Kind::Environment)),
    Slot(0x108, 4, Seconds("creation time")),
    Slot(0x178, 8, Number("kilobytes written", Kind::Environment)),
    Slot(0x270, 4, Bits("checksum seed", Kind::Environment)),
    Slot(0x3fc, 4, Own),
];
const ROOT: usize = 2;
const RESIZE: usize = 7;
const JOURNAL: usize = 8;
/// The type that a folder's entry states, by the type bits of the mode.
const ENTRY_TYPES: [u64; 16] = [0, 5, 3, 0, 2, 0, 4, 0, 1, 0, 7, 0, 6, 0, 0, 0];

pub(super) struct Image<'a> {
    pub(super) survey: Survey<'a>,
    pub(super) superblock: Record,
    pub(super) block_size: usize,
    pub(super) inode_size: usize,
    pub(super) inodes_per_group: usize,
    /// What checksums start from, where the image has them.
    pub(super) seed: Option<u32>,
    pub(super) groups: Vec<Record>,
    pub(super) is_block_used: Vec<bool>,
    /// The first path to each inode in use, and whether it is a folder.
    pub(super) inodes: HashMap<usize, (Bytes, bool)>,
    pub(super) archive: Container,
}

/// CRC-32C as ext4 chains it, with no inversion at either end.
pub(super) fn checksum(seed: u32, parts: &[&[u8]]) -> u32 {
    !parts.iter().fold(!seed, |crc, part| crc32c::crc32c_append(crc, part))
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut survey = Survey::new(bytes);
    let superblock = Record::little(survey.take(SUPERBLOCK_AT, 1024)?);
    let block_size = 1024 << superblock.size(0x18, 4);
    let inode_size = if superblock.number(0x4c, 4) == 0 { 128 } else { superblock.size(0x58, 2) };
    let (size, inodes_per_group) = (superblock.size(4, 4) * block_size, superblock.size(0x28, 4));
    let is_per_group = |count: usize| (8..=8 * block_size).contains(&count);
    if size > bytes.len()
        || inode_size < 128
        || !is_per_group(inodes_per_group)
        || !is_per_group(superblock.size(0x20, 4))
    {
        return Err(Error::malformed("the image is cut short or its geometry is not valid", SUPERBLOCK_AT));
    }
    let has_stored_seed = superblock.number(0x60, 4) & 0x2000 != 0;
    let seed = if has_stored_seed {
        superblock.number(0x270, 4) as u32
    } else {
        checksum(!0, &[&superblock.bytes[0x68..0x78]])
    };
    let mut image = Image {
        survey,
        block_size,
        inode_size,
        inodes_per_group,
        seed: (superblock.number(0x64, 4) & 0x400 != 0).then_some(seed),
        groups: Vec::new(),
        is_block_used: vec![false; size / block_size],
        inodes: HashMap::default(),
        archive: Container { fields: superblock.fields("", SUPERBLOCK), ..Container::default() },
        superblock,
    };
    image.read_groups()?;
    image.walk()?;
    let first_ordinary =
        if image.superblock.number(0x4c, 4) == 0 { 11 } else { image.superblock.size(0x54, 4).min(64) };
    let orphans = Some(image.superblock.size(0x280, 4)).filter(|&inode| inode != 0);
    for number in (1..first_ordinary).filter(|&number| number != ROOT).chain(orphans) {
        let name = if number == JOURNAL { "(journal)".into() } else { format!("(inode {number})") };
        // The resize inode's "content" is the reserved descriptor blocks, spread over gigabytes of holes.
        let inode = Inode::read(&mut image, number, number != RESIZE)?;
        image.inodes.insert(number, (Bytes::new(), false));
        image.archive.members.extend((!inode.is_blank).then(|| inode.into_member(name.into())));
    }
    image.check_groups()?;
    image.survey.finish(size, &mut image.archive);
    Ok(image.archive)
}

impl Image<'_> {
    fn walk(&mut self) -> Result<(), Error> {
        let has_types = self.superblock.number(0x60, 4) & 2 != 0;
        let mut pending = vec![(Bytes::from("."), ROOT, ROOT, 2 * u64::from(has_types))];
        while let Some((path, number, parent, listed_type)) = pending.pop() {
            if let Some((first, _)) = self.inodes.get(&number) {
                let extra = vec![Field::new("listed type", Kind::Content, Value::Number(listed_type))];
                let kind = MemberType::HardLink(first.clone());
                self.archive.members.push(Member { kind, extra, ..Member::file(path, Content::None) });
                continue;
            }
            let mut inode = Inode::read(self, number, true)?;
            self.inodes.insert(number, (path.clone(), inode.is_folder()));
            let right_type = ENTRY_TYPES[inode.mode as usize >> 12] * u64::from(has_types);
            check(&mut inode.fields, "listed type", listed_type, right_type);
            let (first, mut links) = (pending.len(), if inode.is_folder() { 2 } else { 1 });
            for (name, child, listed_type) in self.entries(&mut inode)? {
                match &name[..] {
                    b"." => check(
                        &mut inode.fields,
                        "own entry",
                        (child as u64) << 8 | listed_type,
                        (number as u64) << 8 | right_type,
                    ),
                    b".." => check(
                        &mut inode.fields,
                        "parent",
                        (child as u64) << 8 | listed_type,
                        (parent as u64) << 8 | right_type,
                    ),
                    _ => {
                        links += u64::from(listed_type == 2);
                        pending.push((join(&path, &name)?, child, number, listed_type));
                    }
                }
            }
            pending[first..].reverse();
            check(&mut inode.fields, "number of links", std::mem::take(&mut inode.links), links);
            inode.fields.push(Field::new("inode number", Kind::Order, Value::Number(number as u64)));
            self.archive.members.push(inode.into_member(path));
        }
        Ok(())
    }

    /// The name, inode and type of each entry of a folder. Deleted entries and hash indexes are left over.
    fn entries(&mut self, folder: &mut Inode) -> Result<Vec<(Bytes, usize, u64)>, Error> {
        const TAIL: &[u8] = b"\0\0\0\0\x0c\0\0\xde";
        let mut entries = Vec::new();
        for std::ops::Range { start, end } in std::mem::take(&mut folder.listing) {
            let mut position = start;
            while position < end {
                let head = Record::little(self.survey.take(position, 8)?);
                let (length, name_length) = (head.size(4, 2), head.size(6, 1));
                if length < 8 + name_length || length % 4 != 0 || position + length > end {
                    return Err(Error::malformed("a folder's entry is not valid", position));
                }
                if head.number(0, 4) != 0 {
                    entries.push((self.survey.take(position + 8, name_length)?, head.size(0, 4), head.number(7, 1)));
                } else if let Some(seed) = folder.seed.filter(|_| head.bytes == TAIL) {
                    let stated = Record::little(self.survey.take(position + 8, 4)?).number(0, 4);
                    let right = checksum(seed, &[&self.survey.bytes[start..position]]);
                    check(&mut folder.fields, "checksum of a listing", stated, right.into());
                } else {
                    check(&mut folder.fields, "name and type of an empty entry", head.number(6, 2), 0);
                }
                position += length;
            }
        }
        Ok(entries)
    }

    /// Marks blocks as in use, and returns their offset.
    pub(super) fn claim(&mut self, first: usize, count: usize) -> Result<usize, Error> {
        let blocks = self.is_block_used.get_mut(first..first.saturating_add(count));
        blocks.ok_or(Error::Rejected(format!("block {first} is outside the image")))?.fill(true);
        self.survey.charge(count)?;
        Ok(first * self.block_size)
    }
}
