//! The bitstream container: blocks, abbreviations and records, whatever they mean.

use super::error::{Fault, Result, ensure};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const LONGEST_ABBREVIATION: u64 = 128;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Reads bits, and zeros past the end: callers check the position once for each record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl Bits<'_> {
    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => self.last_word(),
        };
        word >> (self.position % 8)
    }

    #[cold]
    fn last_word(&self) -> u64 {
        self.bytes.iter().skip(self.position / 8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    /// `width` is at most 32.
    #[inline(always)]
    pub fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += usize::from(width);
        value
    }

    /// `width` is from 2 to 32.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> Result<u64> {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
            ensure(shift < 64, "a number is longer than 64 bits")?;
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Operand {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
}

#[derive(Clone, Copy, Debug)]
enum Rest {
    Nothing,
    Array(Operand),
    Blob,
}

#[derive(Clone, Debug)]
struct Abbreviation {
    code: Operand,
    operands: Vec<Operand>,
    rest: Rest,
}

/// The abbreviations that each kind of block starts with.
#[derive(Debug, Default)]
pub struct BlockInfo(Vec<Vec<Abbreviation>>);

impl BlockInfo {
    pub const EMPTY: Self = Self(Vec::new());
    pub const ID: u64 = 0;
    const SET_BLOCK: u64 = 1;
    const HIGHEST_ID: u64 = 255;

    pub fn read(bytes: &[u8], header: BlockHeader) -> Result<Self> {
        let (mut info, empty) = (Self::default(), Self::default());
        let (mut block, mut record) = (Cursor::open(bytes, header, &empty), Record::default());
        let mut target: Option<usize> = None;
        loop {
            let entry = block.next(&mut record)?;
            if !block.own.is_empty() {
                info.0[target.ok_or(Fault("an abbreviation belongs to no block"))?].append(&mut block.own);
            }
            match (entry, record.code, &record.operands[..]) {
                (Entry::End, ..) => return Ok(info),
                (Entry::Record, Self::SET_BLOCK, &[id @ ..=Self::HIGHEST_ID]) => {
                    info.0.resize(info.0.len().max(id as usize + 1), Vec::new());
                    target = Some(id as usize);
                }
                _ => return Err(Fault("the block information holds an unknown record")),
            }
        }
    }
}

/// Where a block is, in bits from the magic number.
#[derive(Clone, Copy, Debug)]
pub struct BlockHeader {
    pub id: u64,
    width: u8,
    /// Where the header starts.
    pub entry: usize,
    pub start: usize,
    pub end: usize,
}

impl BlockHeader {
    /// The header of the top-level block at byte `offset`.
    pub fn at_top_level(bytes: &[u8], offset: usize) -> Result<Self> {
        let file = Self { id: u64::MAX, width: 2, entry: 0, start: offset * 8, end: bytes.len() * 8 };
        match Cursor::open(bytes, file, &BlockInfo::default()).next(&mut Record::default())? {
            Entry::Block(header) => Ok(header),
            _ => Err(Fault("a block was expected")),
        }
    }

    pub fn contents(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start / 8..self.end / 8]
    }
}

#[derive(Clone, Copy)]
pub enum Entry {
    End,
    Block(BlockHeader),
    Record,
}

#[derive(Default)]
pub struct Record<'a> {
    pub code: u64,
    pub operands: Vec<u64>,
    pub blob: &'a [u8],
}

/// Walks one block. It steps over the blocks inside, which are opened by their headers.
pub struct Cursor<'a> {
    bits: Bits<'a>,
    header: BlockHeader,
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
    /// Collects the padding bits, which are refused unless zero when this is `None`.
    pub padding: Option<u64>,
}

impl<'a> Cursor<'a> {
    pub fn open(bytes: &'a [u8], header: BlockHeader, info: &'a BlockInfo) -> Self {
        let inherited = usize::try_from(header.id).ok().and_then(|id| info.0.get(id)).map_or(&[][..], Vec::as_slice);
        Self { bits: Bits { bytes, position: header.start }, header, inherited, own: Vec::new(), padding: None }
    }

    pub fn position(&self) -> usize {
        self.bits.position
    }

    fn align(&mut self) -> Result<()> {
        let bits = self.bits.fixed((self.bits.position.wrapping_neg() % 32) as u8);
        match &mut self.padding {
            Some(padding) => *padding = padding.rotate_left(32) | bits,
            None => ensure(bits == 0, "padding bits are set")?,
        }
        Ok(())
    }

    /// A count of things that each take at least `unit` bits.
    #[inline]
    fn length(&mut self, unit: usize) -> Result<usize> {
        let length = self.bits.variable(6)?;
        let room = self.header.end.saturating_sub(self.bits.position) / unit;
        ensure(length <= room as u64, "a record is longer than its block")?;
        Ok(length as usize)
    }

    /// The next record of a block that holds no blocks; false at its end.
    #[inline]
    pub fn next_record(&mut self, record: &mut Record<'a>) -> Result<bool> {
        match self.next(record)? {
            Entry::End => Ok(false),
            Entry::Record => Ok(true),
            Entry::Block(_) => Err(Fault("a block stands where only records may")),
        }
    }

    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Entry> {
        record.operands.clear();
        record.blob = &[];
        loop {
            match self.bits.fixed(self.header.width) {
                END_BLOCK => {
                    self.align()?;
                    ensure(self.bits.position == self.header.end, "a block does not end where its length says")?;
                    return Ok(Entry::End);
                }
                ENTER_BLOCK => return self.step_over_block().map(Entry::Block),
                DEFINE_ABBREVIATION => {
                    self.define_abbreviation()?;
                    continue;
                }
                UNABBREVIATED => {
                    record.code = self.bits.variable(6)?;
                    let length = self.length(6)?;
                    let mut bits = self.bits;
                    for _ in 0..length {
                        record.operands.push(bits.variable(6)?);
                    }
                    self.bits = bits;
                }
                id => self.abbreviated(id as usize - 4, record)?,
            }
            ensure(self.bits.position <= self.header.end, "a record is longer than its block")?;
            return Ok(Entry::Record);
        }
    }

    fn step_over_block(&mut self) -> Result<BlockHeader> {
        let entry = self.bits.position - usize::from(self.header.width);
        let (id, width) = (self.bits.variable(8)?, self.bits.variable(4)?);
        ensure((2..=32).contains(&width), "a block has an impossible abbreviation width")?;
        self.align()?;
        let length = self.bits.fixed(32) * 32;
        let start = self.bits.position;
        ensure(start as u64 + length <= self.header.end as u64, "a block is longer than the one around it")?;
        self.bits.position += length as usize;
        Ok(BlockHeader { id, width: width as u8, entry, start, end: self.bits.position })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let count = self.bits.variable(5)?;
        ensure(count <= LONGEST_ABBREVIATION, "an abbreviation has too many operands")?;
        let (mut operands, mut rest, mut in_array) = (Vec::new(), Rest::Nothing, false);
        for left in (0..count).rev() {
            let operand = match if self.bits.fixed(1) == 1 { 0 } else { self.bits.fixed(3) + 1 } {
                0 => Operand::Literal(self.bits.variable(8)?),
                kind @ (2 | 3) => match (kind, self.bits.variable(5)?) {
                    (_, 0) => Operand::Literal(0),
                    (2, width @ ..=32) => Operand::Fixed(width as u8),
                    (3, width @ 2..=32) => Operand::Variable(width as u8),
                    _ => return Err(Fault("an abbreviation has an impossible width")),
                },
                4 if left == 1 => {
                    in_array = true;
                    continue;
                }
                5 => Operand::Char6,
                6 if left == 0 && !in_array => {
                    rest = Rest::Blob;
                    continue;
                }
                _ => return Err(Fault("an abbreviation is malformed")),
            };
            if in_array { rest = Rest::Array(operand) } else { operands.push(operand) }
        }
        ensure(!operands.is_empty(), "an abbreviation has no record code")?;
        self.own.push(Abbreviation { code: operands.remove(0), operands, rest });
        Ok(())
    }

    fn abbreviated(&mut self, index: usize, record: &mut Record<'a>) -> Result<()> {
        let abbreviation = self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len()));
        let abbreviation = abbreviation.ok_or(Fault("a record uses an undefined abbreviation"))?;
        let mut bits = self.bits;
        record.code = abbreviation.code.read(&mut bits)?;
        for operand in &abbreviation.operands {
            record.operands.push(operand.read(&mut bits)?);
        }
        self.bits = bits;
        match abbreviation.rest {
            Rest::Nothing => {}
            Rest::Array(element) => {
                let length = self.length(1)?;
                let mut bits = self.bits;
                for _ in 0..length {
                    record.operands.push(element.read(&mut bits)?);
                }
                self.bits = bits;
            }
            Rest::Blob => {
                let length = self.length(8)?;
                self.align()?;
                let blob = self.bits.bytes.get(self.bits.position / 8..).and_then(|rest| rest.get(..length));
                record.blob = blob.ok_or(Fault("a record is longer than its block"))?;
                self.bits.position += length * 8;
                self.align()?;
            }
        }
        Ok(())
    }
}

impl Operand {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> Result<u64> {
        match self {
            Self::Literal(value) => Ok(value),
            Self::Fixed(width) => Ok(bits.fixed(width)),
            Self::Variable(width) => bits.variable(width),
            Self::Char6 => Ok(CHAR6[bits.fixed(6) as usize].into()),
        }
    }
}
