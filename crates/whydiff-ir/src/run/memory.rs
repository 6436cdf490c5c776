//! A kernel's memory.
//!
//! An address is the number of a region, in its high bits, and an offset from the middle of that region's range. So a
//! pointer that strays stays with its own region, and every access is checked against that region alone. No address is
//! ever the host's.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::fault::Problem;
use super::scalar::little_endian;
use super::{Refusal, refuse};

pub const REGION_SHIFT: u32 = 40;
const MIDDLE: u64 = 1 << (REGION_SHIFT - 1);
/// How many bytes all buffers and variables may have, a work-group's local memory, and a work-item's private memory.
pub const MOST_GLOBAL: u64 = 1 << 31;
const MOST_LOCAL: u64 = 1 << 24;
const MOST_PRIVATE: usize = 1 << 20;
/// The room between regions, among narrow addresses, and where those of private memory start.
const GAP: u64 = 1 << 12;
const FIRST_PRIVATE: u64 = 0xE000_0000;
const PRIVATE_GAP: usize = 16;

/// Memory that work-groups share. Races on it are the kernel's business, so every access is atomic.
pub struct Words(Box<[AtomicU32]>);

impl Words {
    fn new(bytes: &[u8]) -> Self {
        Self(bytes.chunks(4).map(|chunk| AtomicU32::new(little_endian(chunk) as u32)).collect())
    }

    #[inline(always)]
    fn load(&self, at: usize, size: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[at / 4].load(Relaxed));
        match (size, at % 4) {
            (4, 0) => word(at),
            (8, 0) => word(at) | word(at + 4) << 32,
            _ => (at..at + size).rev().fold(0, |value, at| value << 8 | word(at) >> (at % 4 * 8) & 0xFF),
        }
    }

    #[inline(always)]
    fn store(&self, at: usize, size: usize, value: u64) {
        let word = |at: usize, value: u64| self.0[at / 4].store(value as u32, Relaxed);
        match (size, at % 4) {
            (4, 0) => word(at, value),
            (8, 0) => _ = (word(at, value), word(at + 4, value >> 32)),
            _ => (0..size).for_each(|byte| _ = self.update_within_word(at + byte, 1, |_| value >> (byte * 8))),
        }
    }

    fn update_within_word(&self, at: usize, size: usize, change: impl Fn(u64) -> u64) -> u64 {
        let (shift, mask) = (at % 4 * 8, u32::MAX >> (32 - size * 8));
        let part = |word: u32| u64::from(word >> shift & mask);
        part(
            self.0[at / 4]
                .update(SeqCst, SeqCst, |word| word & !(mask << shift) | (change(part(word)) as u32 & mask) << shift),
        )
    }
}

pub enum Storage {
    Shared {
        words: Words,
        writable: bool,
    },
    /// At this offset in each work-group's local memory.
    Local(usize),
}

pub struct Region {
    pub name: String,
    pub length: u64,
    pub storage: Storage,
    narrow_start: u64,
}

/// The regions that exist before a kernel starts. Region 0 is empty, and holds the null pointer.
pub struct Regions {
    pub all: Vec<Region>,
    pub local_size: usize,
    /// Held for an atomic operation on 64 bits.
    lock: Mutex<()>,
}

pub fn address_of(region: usize) -> u64 {
    (region as u64) << REGION_SHIFT | MIDDLE
}

/// A region's number, and an offset that has wrapped if it is negative.
#[inline(always)]
pub fn split(address: u64) -> (usize, u64) {
    ((address >> REGION_SHIFT) as usize, (address % (1 << REGION_SHIFT)).wrapping_sub(MIDDLE))
}

impl Regions {
    pub fn new() -> Self {
        let null = Region { name: String::new(), length: 0, storage: Storage::Local(0), narrow_start: 0 };
        Self { all: vec![null], local_size: 0, lock: Mutex::new(()) }
    }

    fn next_narrow(&self) -> u64 {
        self.all.last().map_or(0, |last| (last.narrow_start + last.length).next_multiple_of(GAP) + 2 * GAP)
    }

    /// Refuses a length that there is no room for.
    pub fn check_room(&self, length: u64) -> Result<(), Refusal> {
        if self.next_narrow().saturating_add(length) > MOST_GLOBAL {
            refuse("more than 2 GiB of memory")
        } else {
            Ok(())
        }
    }

    fn add(&mut self, name: String, length: u64, storage: Storage) -> Result<u64, Refusal> {
        self.check_room(length)?;
        self.all.push(Region { name, length, storage, narrow_start: self.next_narrow() });
        Ok(address_of(self.all.len() - 1))
    }

    pub fn add_shared(&mut self, name: String, bytes: &[u8], writable: bool) -> Result<u64, Refusal> {
        self.add(name, bytes.len() as u64, Storage::Shared { words: Words::new(bytes), writable })
    }

    pub fn add_local(&mut self, name: String, length: u64) -> Result<u64, Refusal> {
        if length.saturating_add(self.local_size as u64) > MOST_LOCAL {
            return refuse("more than 16 MiB of local memory");
        }
        let start = self.local_size;
        self.local_size += length as usize;
        self.add(name, length, Storage::Local(start))
    }

    /// Sets bytes of a shared region before the run, even of a constant one.
    pub fn initialize(&self, address: u64, size: u32, value: u64) {
        let (region, offset) = split(address);
        if let Region { storage: Storage::Shared { words, .. }, length, .. } = &self.all[region]
            && offset.saturating_add(size.into()) <= *length
        {
            words.store(offset as usize, size as usize, value);
        }
    }

    pub fn bytes(&self, address: u64) -> Vec<u8> {
        let region = &self.all[split(address).0];
        let Storage::Shared { words, .. } = &region.storage else { return Vec::new() };
        let mut bytes: Vec<_> = words.0.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect();
        bytes.truncate(region.length as usize);
        bytes
    }

    /// The 32-bit form of an address.
    pub fn narrow(&self, address: u64, private: &[Range<usize>]) -> u64 {
        let (region, offset) = split(address);
        let start = match self.all.get(region) {
            _ if region == 0 => return address & 0xFFFF_FFFF,
            Some(region) => region.narrow_start,
            None => private.get(region - self.all.len()).map_or(0, |range| FIRST_PRIVATE + range.start as u64),
        };
        start.wrapping_add(offset) & 0xFFFF_FFFF
    }

    /// The address that a 32-bit one stands for: it belongs to the nearest region.
    pub fn widen(&self, narrow: u64, private: &[Range<usize>]) -> u64 {
        let (region, start) = match (narrow + PRIVATE_GAP as u64 / 2).checked_sub(FIRST_PRIVATE) {
            Some(offset) => match private.partition_point(|range| range.start as u64 <= offset).checked_sub(1) {
                Some(at) if offset < 2 * MOST_PRIVATE as u64 => {
                    (self.all.len() + at, FIRST_PRIVATE + private[at].start as u64)
                }
                _ => return narrow,
            },
            None => match self.all.partition_point(|region| region.narrow_start <= narrow + GAP) - 1 {
                0 => return narrow,
                at => (at, self.all[at].narrow_start),
            },
        };
        address_of(region).wrapping_add(narrow.wrapping_sub(start))
    }
}

/// A work-item's stack. Each allocation is a region, numbered after the others.
#[derive(Clone, Default)]
pub struct Private {
    bytes: Vec<u8>,
    pub allocations: Vec<Range<usize>>,
}

impl Private {
    pub fn release(&mut self, kept: usize) {
        self.allocations.truncate(kept);
        self.bytes.truncate(self.allocations.last().map_or(0, |last| last.end));
    }
}

/// All that one work-item can reach.
pub struct Memory<'a> {
    pub regions: &'a Regions,
    pub local: &'a mut [u8],
    pub private: &'a mut Private,
}

/// What memory is filled from. It may overlap its source.
pub enum Source {
    Address(u64),
    Byte(u8),
}

enum Place<'a> {
    Shared(&'a Words, usize),
    Own(&'a mut [u8]),
}

impl Memory<'_> {
    pub fn allocate(&mut self, size: u64) -> Result<u64, Problem> {
        let Private { bytes, allocations } = self.private;
        let start = bytes.len().next_multiple_of(PRIVATE_GAP) + PRIVATE_GAP;
        let end = usize::try_from(size).ok().and_then(|size| start.checked_add(size));
        bytes.resize(end.filter(|&end| end <= MOST_PRIVATE).ok_or(Problem::StackFull)?, 0);
        allocations.push(start..bytes.len());
        Ok(address_of(self.regions.all.len() + allocations.len() - 1))
    }

    #[inline(always)]
    fn place(&mut self, address: u64, size: u64, writes: bool) -> Result<Place<'_>, Problem> {
        let (number, offset) = split(address);
        let stray = Problem::Access { address, size, writes };
        let fits = |length: u64| offset <= length && size <= length - offset;
        match self.regions.all.get(number) {
            Some(region) if fits(region.length) => match &region.storage {
                Storage::Shared { words, writable } if *writable || !writes => {
                    Ok(Place::Shared(words, offset as usize))
                }
                Storage::Shared { .. } => Err(Problem::ReadOnly { address }),
                Storage::Local(start) => Ok(Place::Own(&mut self.local[start + offset as usize..][..size as usize])),
            },
            Some(_) => Err(stray),
            None => match self.private.allocations.get(number - self.regions.all.len()) {
                Some(range) if fits(range.len() as u64) => {
                    Ok(Place::Own(&mut self.private.bytes[range.start + offset as usize..][..size as usize]))
                }
                _ => Err(stray),
            },
        }
    }

    /// `size` is at most 8.
    #[inline(always)]
    pub fn load(&mut self, address: u64, size: usize) -> Result<u64, Problem> {
        Ok(match self.place(address, size as u64, false)? {
            Place::Shared(words, at) => words.load(at, size),
            Place::Own(bytes) => little_endian(bytes),
        })
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, size: usize, value: u64) -> Result<(), Problem> {
        match self.place(address, size as u64, true)? {
            Place::Shared(words, at) => words.store(at, size, value),
            Place::Own(bytes) => bytes.copy_from_slice(&value.to_le_bytes()[..size]),
        }
        Ok(())
    }

    /// Changes a value in one step, and returns the old one.
    pub fn update(
        &mut self,
        address: u64,
        size: usize,
        writes: bool,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Problem> {
        let regions = self.regions;
        let place = self.place(address, size as u64, writes)?;
        if address & (size.next_power_of_two() as u64 - 1) != 0 {
            return Err(Problem::Misaligned { address });
        }
        let _guard = match place {
            Place::Shared(words, at) if size <= 4 => return Ok(words.update_within_word(at, size, change)),
            Place::Shared(..) => regions.lock.lock(),
            Place::Own(bytes) => {
                let old = little_endian(bytes);
                bytes.iter_mut().zip(change(old).to_le_bytes()).for_each(|(byte, new)| *byte = new);
                return Ok(old);
            }
        };
        let old = self.load(address, size)?;
        if writes {
            self.store(address, size, change(old))?;
        }
        Ok(old)
    }

    pub fn fill(&mut self, target: u64, source: Source, length: u64) -> Result<(), Problem> {
        if length == 0 {
            return Ok(());
        }
        self.place(target, length, true)?;
        let bytes: Vec<u8> = match source {
            Source::Address(address) => match self.place(address, length, false)? {
                Place::Shared(words, at) => (at..at + length as usize).map(|at| words.load(at, 1) as u8).collect(),
                Place::Own(bytes) => bytes.to_vec(),
            },
            Source::Byte(byte) => vec![byte; length as usize],
        };
        match self.place(target, length, true)? {
            Place::Own(place) => place.copy_from_slice(&bytes),
            Place::Shared(words, start) => {
                for (chunk, at) in bytes.chunks(4).zip((start..).step_by(4)) {
                    words.store(at, chunk.len(), little_endian(chunk));
                }
            }
        }
        Ok(())
    }
}
