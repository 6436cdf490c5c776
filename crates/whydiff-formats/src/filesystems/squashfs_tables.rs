//! The compressed blocks of a squashfs image, and the tables that are stored in them.

use bytes::Bytes;
use foldhash::HashMap;

use crate::record::Record;
use crate::survey::Survey;
use crate::{Budget, Codec, Error};

const METADATA_BLOCK: usize = 8192;
const LARGEST_BLOCK: usize = 1 << 20;
pub(super) const COMPRESSORS: [&str; 7] = ["none", "gzip", "lzma", "lzo", "xz", "lz4", "zstd"];

/// A block of file data or of metadata, as stored.
#[derive(Clone)]
pub(super) struct Block {
    pub(super) stored: Bytes,
    /// An index into [`COMPRESSORS`].
    pub(super) compressor: usize,
}

impl Block {
    pub(super) fn unpack(&self, budget: &Budget) -> Result<Bytes, Error> {
        let codec = match COMPRESSORS.get(self.compressor).copied() {
            Some("none") => Codec::Stored,
            Some("gzip") => Codec::Zlib,
            Some("lzma") => Codec::Lzma,
            Some("xz") => Codec::Xz,
            Some("zstd") => Codec::Zstd,
            Some("lz4") => {
                let mut bytes = lz4_flex::block::decompress(&self.stored, LARGEST_BLOCK).map_err(Error::rejected)?;
                bytes.shrink_to_fit();
                return budget.spend(bytes.len() as u64).map(|()| bytes.into());
            }
            Some("lzo") => {
                let mut room = vec![0; LARGEST_BLOCK];
                let size = lzokay::decompress::decompress(&self.stored, &mut room);
                let size = size.map_err(|error| Error::Rejected(format!("a block is not valid LZO ({error:?})")))?;
                return budget.spend(size as u64).map(|()| Bytes::copy_from_slice(&room[..size]));
            }
            _ => return Err(Error::Rejected("its compressor is not known".into())),
        };
        match codec.unpack(&self.stored, 4 * self.stored.len() as u64, &Budget::fixed(LARGEST_BLOCK as u64)) {
            Ok((bytes, used)) if used == self.stored.len() && bytes.len() <= LARGEST_BLOCK => {
                budget.spend(bytes.len() as u64).map(|()| bytes)
            }
            Ok(_) | Err(Error::TooLarge(_)) => {
                Err(Error::Rejected("a block is too large, or bytes follow its compressed data".into()))
            }
            Err(error) => Err(error),
        }
    }
}

/// Metadata blocks, unpacked and joined.
#[derive(Default)]
pub(super) struct Table {
    pub(super) bytes: Bytes,
    /// Where in `bytes` each block starts, by its stored offset from the first.
    starts: HashMap<u64, usize>,
}

impl Table {
    pub(super) fn position(&self, block: u64, offset: u64) -> Result<usize, Error> {
        let start = self.starts.get(&block).ok_or(Error::Rejected("a reference leads outside its table".into()))?;
        Ok(start + offset as usize)
    }

    pub(super) fn resolve(&self, reference: u64) -> Result<usize, Error> {
        self.position(reference >> 16, reference & 0xffff)
    }
}

pub(super) struct Blocks<'a> {
    pub(super) survey: Survey<'a>,
    pub(super) compressor: usize,
    pub(super) budget: &'a Budget,
    /// Of all that was taken, in the order of reading.
    pub(super) crc: crc32fast::Hasher,
    /// The lowest offset of a table that is reached through an index. The directories end there.
    pub(super) first_indexed: usize,
}

impl Blocks<'_> {
    fn take(&mut self, start: usize, size: usize, is_plain: bool) -> Result<Block, Error> {
        let stored = self.survey.take(start, size)?;
        self.crc.update(&stored);
        Ok(Block { stored, compressor: if is_plain { 0 } else { self.compressor } })
    }

    /// The data block at `start`, whose size and flag are in `word`.
    pub(super) fn data(&mut self, start: usize, word: u32) -> Result<Block, Error> {
        const IS_PLAIN: u32 = 1 << 24;
        self.take(start, (word & !IS_PLAIN) as usize, word & IS_PLAIN != 0)
    }

    /// The metadata block at `start`, and its end.
    pub(super) fn metadata(&mut self, start: usize) -> Result<(Bytes, usize), Error> {
        let word = Record::little(self.survey.take(start, 2)?).size(0, 2);
        let block = self.take(start + 2, word & 0x7fff, word & 0x8000 != 0)?;
        Ok((block.unpack(self.budget)?, start + 2 + block.stored.len()))
    }

    pub(super) fn table(&mut self, start: usize, end: usize) -> Result<Table, Error> {
        let (mut bytes, mut starts, mut position) = (Vec::new(), HashMap::default(), start);
        while position < end {
            starts.insert((position - start) as u64, bytes.len());
            let (block, next) = self.metadata(position)?;
            bytes.extend_from_slice(&block);
            position = next;
        }
        starts.insert((position - start) as u64, bytes.len());
        Ok(Table { bytes: bytes.into(), starts })
    }

    /// The table of `size` bytes whose blocks are listed at `index`.
    pub(super) fn indexed(&mut self, index: usize, size: usize) -> Result<Record, Error> {
        let mut bytes = Vec::new();
        if size > 0 {
            for start in self.survey.take(index, 8 * size.div_ceil(METADATA_BLOCK))?.as_chunks().0 {
                let start = u64::from_le_bytes(*start) as usize;
                self.first_indexed = self.first_indexed.min(start);
                bytes.extend_from_slice(&self.metadata(start)?.0);
            }
        }
        if bytes.len() == size {
            Ok(Record::little(bytes.into()))
        } else {
            Err(Error::malformed("a table is not of its stated size", index))
        }
    }
}
