//! The block groups of an ext image: descriptors, bitmaps and backups, checked against the files that were found.

use std::ops::Range;

use super::check;
use super::ext::{Image, SUPERBLOCK, checksum};
use crate::record::Meaning::{Bits, Own};
use crate::record::{Record, Slot};
use crate::{Error, Field, Kind, Value};

const DESCRIPTOR: &[Slot] =
    &[Slot(0, 0x12, Own), Slot(0x12, 2, Bits("flags", Kind::Content)), Slot(0x18, 8, Own), Slot(0x38, 4, Own)];
const INODES_ARE_UNSET: u64 = 1;
const BLOCKS_ARE_UNSET: u64 = 2;

impl Image<'_> {
    fn descriptor_size(&self) -> usize {
        if self.superblock.number(0x60, 4) & 0x80 != 0 { self.superblock.size(0xfe, 2).max(32) } else { 32 }
    }

    fn first_block(&self, group: usize) -> usize {
        self.superblock.size(0x14, 4) + group * self.superblock.size(0x20, 4)
    }

    fn has_backup(&self, group: usize) -> bool {
        let is_power = |base: usize| group > 0 && base.pow(group.ilog(base)) == group;
        group == 0 || self.superblock.number(0x64, 4) & 1 == 0 || [3, 5, 7].into_iter().any(is_power)
    }

    /// Which groups' descriptors a group stores, and in which block. With `meta_bg`, a run of groups stores its own.
    fn descriptors_in(&self, group: usize, count: usize) -> (Range<usize>, usize) {
        let per_block = (self.block_size / self.descriptor_size()).max(1);
        let has_runs = self.superblock.number(0x60, 4) & 0x10 != 0;
        let together = if has_runs { count.min(self.superblock.size(0x104, 4) * per_block) } else { count };
        let stored = match group % per_block {
            _ if group < together => 0..if self.has_backup(group) { together } else { 0 },
            place if place <= 1 || place == per_block - 1 => group - place..count.min(group - place + per_block),
            _ => 0..0,
        };
        (stored, self.first_block(group) + usize::from(self.has_backup(group)))
    }

    pub(super) fn read_groups(&mut self) -> Result<(), Error> {
        if self.superblock.number(0x64, 4) & 0x200 != 0 {
            return Err(Error::Rejected("the bigalloc feature is not read".into()));
        }
        let (size, blocks) = (self.descriptor_size(), self.is_block_used.len());
        let count = blocks.saturating_sub(self.first_block(0)).div_ceil(self.superblock.size(0x20, 4));
        for group in 0..count {
            let (stored, block) = self.descriptors_in(group, count);
            if stored.start == group {
                let table = self.survey.take(block * self.block_size, stored.len() * size)?;
                self.groups.extend(table.chunks(size).map(|descriptor| Record::little(table.slice_ref(descriptor))));
            }
            let own = if self.has_backup(group) { 1 + self.superblock.size(0xce, 2) } else { 0 };
            self.claim(self.first_block(group), own + (stored.len() * size).div_ceil(self.block_size))?;
            let table_blocks = (self.inodes_per_group * self.inode_size).div_ceil(self.block_size);
            for (at, blocks) in [(0, 1), (4, 1), (8, table_blocks)] {
                self.claim(self.groups[group].size(at, 4), blocks)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_groups(&mut self) -> Result<(), Error> {
        let mut fields = Vec::new();
        let mut free = [0, 0];
        for (group, descriptor) in self.groups.clone().iter().enumerate() {
            let prefix = format!("group {group}: ");
            let blocks =
                (0..self.superblock.size(0x20, 4)).map(|at| self.is_block_used.get(self.first_block(group) + at));
            let blocks: Vec<_> = blocks.map(|is_used| is_used.is_none_or(|is_used| *is_used)).collect();
            let found: Vec<_> =
                (1..=self.inodes_per_group).map(|at| self.inodes.get(&(group * self.inodes_per_group + at))).collect();
            let folders = found.iter().flatten().filter(|(_, is_folder)| *is_folder).count();
            let inodes: Vec<_> = found.iter().map(Option::is_some).collect();
            check(&mut fields, format_args!("{prefix}folders"), descriptor.number(0x10, 2), folders as u64);
            if descriptor.number(0x1c, 2) != 0 {
                let never_used = inodes.iter().rev().take_while(|is_used| !**is_used).count();
                check(
                    &mut fields,
                    format_args!("{prefix}unused inodes"),
                    descriptor.number(0x1c, 2),
                    never_used as u64,
                );
            }
            for (index, (noun, used, unset)) in
                [("block", blocks, BLOCKS_ARE_UNSET), ("inode", inodes, INODES_ARE_UNSET)].into_iter().enumerate()
            {
                let count = used.iter().filter(|is_used| !**is_used).count() as u64;
                check(&mut fields, format_args!("{prefix}free {noun}s"), descriptor.number(0x0c + 2 * index, 2), count);
                free[index] += count;
                let mut right = 0;
                if descriptor.number(0x12, 2) & unset == 0 {
                    let bitmap = self.survey.take(descriptor.size(4 * index, 4) * self.block_size, self.block_size)?;
                    let is_wrong =
                        |&bit: &usize| (bitmap[bit / 8] >> (bit % 8) & 1 == 1) != *used.get(bit).unwrap_or(&true);
                    let wrong: Vec<_> = (0..8 * bitmap.len()).filter(is_wrong).flat_map(usize::to_le_bytes).collect();
                    if !wrong.is_empty() {
                        let summary = format!("{} bits, CRC-32 {:08x}", wrong.len() / 8, crc32fast::hash(&wrong));
                        fields.push(Field::derived(
                            format!("{prefix}wrong in the {noun} bitmap"),
                            false,
                            Value::text(summary),
                        ));
                    }
                    right = self.seed.map_or(0, |seed| checksum(seed, &[&bitmap[..used.len() / 8]]));
                }
                let stated = descriptor.number(0x18 + 2 * index, 2) | descriptor.number(0x38 + 2 * index, 2) << 16;
                let right = if descriptor.bytes.len() > 32 { right } else { right & 0xffff };
                check(&mut fields, format_args!("{prefix}checksum of the {noun} bitmap"), stated, right.into());
            }
            fields.extend(self.descriptor_fields(&prefix, group, descriptor));
            if group > 0 && self.has_backup(group) {
                self.check_backup(group, &mut fields)?;
            }
            self.check_copied_descriptors(group, &mut fields)?;
        }
        check(&mut fields, "free blocks", self.superblock.number(0x0c, 4), free[0]);
        check(&mut fields, "free inodes", self.superblock.number(0x10, 4), free[1]);
        self.check_superblock("", &self.superblock, &mut fields);
        self.archive.fields.extend(fields);
        Ok(())
    }

    fn descriptor_fields(&self, prefix: &str, group: usize, descriptor: &Record) -> Vec<Field> {
        let mut fields = descriptor.fields(prefix, DESCRIPTOR);
        let (number, before, after) =
            ((group as u32).to_le_bytes(), &descriptor.bytes[..0x1e], &descriptor.bytes[0x20..]);
        let right = match self.seed {
            Some(seed) => checksum(seed, &[&number, before, &[0, 0], after]) as u16,
            None if self.superblock.number(0x64, 4) & 0x10 == 0 => 0,
            None => crc16(&[&self.superblock.bytes[0x68..0x78], &number, before, after].concat()),
        };
        check(&mut fields, format_args!("{prefix}checksum"), descriptor.number(0x1e, 2), right.into());
        fields
    }

    fn check_superblock(&self, prefix: &str, superblock: &Record, fields: &mut Vec<Field>) {
        let right = self.seed.map_or(0, |_| checksum(!0, &[&superblock.bytes[..0x3fc]]));
        check(fields, format_args!("{prefix}checksum of the superblock"), superblock.number(0x3fc, 4), right.into());
    }

    /// Adds what a group's copy of the superblock states otherwise than the original.
    fn check_backup(&mut self, group: usize, fields: &mut Vec<Field>) -> Result<(), Error> {
        let (prefix, start) = (format!("backup in group {group}: "), self.first_block(group) * self.block_size);
        let copy = Record::little(self.survey.take(start, 1024)?);
        let originals = self.superblock.fields(&prefix, SUPERBLOCK);
        let own = copy.fields(&prefix, SUPERBLOCK);
        fields.extend(own.iter().filter(|field| !originals.contains(field)).cloned());
        let lacking = originals.iter().filter(|original| own.iter().all(|field| field.name != original.name));
        fields.extend(lacking.map(|original| Field { value: Value::Number(0), ..original.clone() }));
        check(fields, format_args!("{prefix}free counts"), copy.number(0x0c, 8), self.superblock.number(0x0c, 8));
        self.check_superblock(&prefix, &copy, fields);
        Ok(())
    }

    fn check_copied_descriptors(&mut self, group: usize, fields: &mut Vec<Field>) -> Result<(), Error> {
        let (size, (stored, block)) = (self.descriptor_size(), self.descriptors_in(group, self.groups.len()));
        for (position, index) in stored.clone().enumerate().filter(|_| stored.start != group) {
            let copy = Record::little(self.survey.take(block * self.block_size + position * size, size)?);
            if copy.bytes != self.groups[index].bytes {
                let prefix = format!("backup in group {group}: group {index}: ");
                fields.extend(self.descriptor_fields(&prefix, index, &copy));
                let counts =
                    [&copy.bytes[..0x12], &copy.bytes[0x18..0x1e], copy.bytes.get(0x38..0x3c).unwrap_or_default()];
                fields.push(Field::new(
                    prefix + "places and counts",
                    Kind::Content,
                    Value::Raw(counts.concat().into()),
                ));
            }
        }
        Ok(())
    }
}

fn crc16(bytes: &[u8]) -> u16 {
    let step = |crc: u16, _| crc >> 1 ^ if crc & 1 == 1 { 0xa001 } else { 0 };
    bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u16::from(byte), step))
}
