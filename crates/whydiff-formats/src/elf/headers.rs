//! The file header, the program headers and the section headers.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use object::Endianness;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use rayon::prelude::*;

use super::{Elf, Header, Section, SectionIndex, Segment, Table, abi};
use crate::cursor::Cursor;
use crate::sink::Sink;
use crate::survey::Allowance;
use crate::{Budget, Codec, Error};

/// Where the places of an object's loaded sections start. It is low, because 32-bit code wraps around.
const OBJECT_PLACES: u64 = 0x1_0000;
/// Where the places of sections that are never loaded start: above user space and below any kernel.
const UNLOADED_PLACES: u64 = 1 << 56;
const LARGEST_SECTION: u64 = 1 << 44;
/// Each section is looked for in each segment. A core file has many of the one, and an object many of the other.
const MOST_SECTIONS_BY_SEGMENTS: usize = 1 << 25;

pub(super) fn read<'a>(bytes: &'a [u8], budget: &Budget) -> Result<Elf<'a>, Error> {
    let mut elf = read_without_unpacking(bytes)?;
    let (endian, word) = (elf.header.endian, elf.word_size());
    let unpacked = AtomicU64::new(0);
    let compressed = elf.sections.par_iter_mut().filter(|section| section.has(abi::SHF_COMPRESSED));
    compressed.try_for_each(|section| decompress(section, (endian, word), budget, &unpacked))?;
    assign_places(&mut elf)?;
    Ok(elf)
}

/// The headers alone: no section is decompressed or has a place.
pub(super) fn read_without_unpacking(bytes: &[u8]) -> Result<Elf<'_>, Error> {
    if bytes.get(4) == Some(&abi::ELFCLASS64.0) {
        read_class::<abi::FileHeader64<Endianness>>(bytes)
    } else {
        read_class::<abi::FileHeader32<Endianness>>(bytes)
    }
}

fn read_class<H: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Elf<'_>, Error> {
    let raw = H::parse(bytes).map_err(Error::rejected)?;
    let endian = raw.endian().map_err(Error::rejected)?;
    let table = raw.sections(endian, bytes).map_err(Error::rejected)?;
    let header = Header {
        ident: bytes.first_chunk().copied().unwrap_or_default(),
        endian,
        is_64: raw.is_class_64(),
        file_type: raw.e_type(endian),
        machine: raw.e_machine(endian),
        version: raw.e_version(endian),
        entry: raw.e_entry(endian).into(),
        flags: raw.e_flags(endian),
        size: raw.e_ehsize(endian),
        segment_table: Table {
            offset: raw.e_phoff(endian).into(),
            entry_size: raw.e_phentsize(endian),
            stated_count: raw.e_phnum(endian),
        },
        section_table: Table {
            offset: raw.e_shoff(endian).into(),
            entry_size: raw.e_shentsize(endian),
            stated_count: raw.e_shnum(endian),
        },
        section_names: SectionIndex(raw.shstrndx(endian, bytes).unwrap_or(0)),
    };
    let segment = |raw: &H::ProgramHeader| Segment {
        kind: raw.p_type(endian),
        flags: raw.p_flags(endian),
        offset: raw.p_offset(endian).into(),
        address: raw.p_vaddr(endian).into(),
        physical_address: raw.p_paddr(endian).into(),
        file_size: raw.p_filesz(endian).into(),
        memory_size: raw.p_memsz(endian).into(),
        align: raw.p_align(endian).into(),
    };
    let section = |(raw, index): (&H::SectionHeader, u32)| {
        let kind = raw.sh_type(endian);
        Ok(Section {
            index: SectionIndex(index),
            name: table.section_name(endian, raw)?,
            name_offset: raw.sh_name(endian),
            kind,
            flags: raw.sh_flags(endian),
            address: raw.sh_addr(endian).into(),
            offset: raw.sh_offset(endian).into(),
            stated_size: raw.sh_size(endian).into(),
            link: raw.sh_link(endian),
            info: raw.sh_info(endian),
            align: raw.sh_addralign(endian).into(),
            entry_size: raw.sh_entsize(endian).into(),
            data: Cow::Borrowed(if kind == abi::SHT_NULL { &[] } else { raw.data(endian, bytes)? }),
            compression: None,
            place: 0,
        })
    };
    let segments = raw.program_headers(endian, bytes).map_err(Error::rejected)?;
    if segments.len().saturating_mul(table.len()) > MOST_SECTIONS_BY_SEGMENTS {
        return Err(Error::Rejected("it has thousands of both sections and segments".into()));
    }
    let mut allowance = Allowance::for_file(bytes.len());
    let within_allowance = |section: object::Result<_>| {
        let section: Section<'_> = section.map_err(Error::rejected)?;
        allowance.charge(section.name.len() + section.data.len()).map(|()| section)
    };
    Ok(Elf {
        bytes,
        header,
        segments: segments.iter().map(segment).collect(),
        sections: table.iter().zip(0..).map(section).map(within_allowance).collect::<Result<_, _>>()?,
        symbol_tables: Vec::new(),
        relocation_tables: Vec::new(),
        versions: super::Versions::default(),
        dynamic: Vec::new(),
        unwind: Vec::new(),
        by_place: Vec::new(),
        go_tables: Default::default(),
        debug_units_overlap: Default::default(),
    })
}

/// `unpacked` counts the bytes of all the file's sections, which stay in memory.
fn decompress(
    section: &mut Section<'_>,
    (endian, word): (Endianness, usize),
    budget: &Budget,
    unpacked: &AtomicU64,
) -> Result<(), Error> {
    if !section.is_stored() {
        return Ok(());
    }
    let mut header = Cursor::new(&section.data, 0, endian, "a compressed section is not valid");
    let kind = header.u32()?;
    let reserved = if word == 8 { header.u32()? } else { 0 };
    let (size, align) = (header.unsigned(word)?, header.unsigned(word)?);
    let codec = match abi::CompressionType(kind) {
        abi::ELFCOMPRESS_ZLIB => Codec::Zlib,
        abi::ELFCOMPRESS_ZSTD => Codec::Zstd,
        _ => return Err(header.fault()),
    };
    budget.can_hold(unpacked.fetch_add(size, Relaxed).saturating_add(size), 0)?;
    let mut sink = Sink::new(size);
    // A parallel linker writes one zstd frame for each share of the section.
    while !header.rest().is_empty() {
        header.position += codec.unpack_into(header.rest(), &mut sink, budget)?;
    }
    let data = sink.finish()?;
    if data.len() as u64 != size {
        return Err(header.fault());
    }
    section.compression = Some([kind.into(), reserved.into(), align]);
    section.data = Vec::from(data).into();
    Ok(())
}

fn assign_places(elf: &mut Elf<'_>) -> Result<(), Error> {
    let relocatable = elf.is_relocatable();
    let mut order: Vec<usize> = (0..elf.sections.len()).collect();
    order.sort_by_key(|&index| elf.sections[index].address);
    let (mut loaded_end, mut next_object, mut next_unloaded) = (0, OBJECT_PLACES, UNLOADED_PLACES);
    for index in order {
        let section = &mut elf.sections[index];
        let end = section.address.checked_add(section.size()).filter(|_| section.size() < LARGEST_SECTION);
        let too_large = Error::malformed("a section is too large", section.offset as usize);
        let Some(end) = end.filter(|_| next_unloaded < 2 * UNLOADED_PLACES && next_object < UNLOADED_PLACES / 2) else {
            return Err(too_large);
        };
        let is_loaded = section.has(abi::SHF_ALLOC);
        // Thread-local zeros take no room, and share their addresses with what comes next.
        let takes_room = is_loaded && (section.is_stored() || !section.has(abi::SHF_TLS));
        if takes_room && !relocatable && (section.address >= loaded_end || section.size() == 0) {
            section.place = section.address;
            loaded_end = end.max(loaded_end);
        } else {
            let next = if is_loaded && relocatable { &mut next_object } else { &mut next_unloaded };
            section.place = *next;
            // The gap keeps a section's end from being the next one's start.
            *next = (*next + section.size() + 64).next_multiple_of(4096);
        }
    }
    let mut by_place: Vec<_> = elf.sections.iter().filter(|s| s.size() > 0).map(|s| (s.place, s.index)).collect();
    by_place.sort_unstable();
    elf.by_place = by_place;
    Ok(())
}
