//! The links that a file's own tables declare: relocations, unwind records, Go's offsets, notes and stubs.

use foldhash::HashMap;
use whydiff_disasm::Arch;
use whydiff_formats::elf::{Elf, Function, Origin, Pointer, Relocation, RelocationClass, Section, Symbol, abi};

use super::links::{Digest, Link, LinkKind, Target, within};

pub(super) fn of_tables<'e>(elf: &'e Elf<'e>) -> Vec<Link<'e>> {
    let relocations: usize = elf.relocation_tables.iter().map(|table| table.entries.len()).sum();
    let mut links = Vec::with_capacity(2 * relocations + 4 * elf.unwind.len());
    for (table, entry, symbol) in elf.relocations().filter(|(_, entry, _)| !entry.does_nothing()) {
        if table.has(abi::SHF_ALLOC) {
            dynamic_relocation(elf, entry, symbol, &mut links);
        } else {
            links.push(static_relocation(elf, entry, symbol));
        }
    }
    links.sort_by_key(|link| link.place);
    unwind_pointers(elf, &mut links);
    links.extend(elf.stray_exception_table_pointers().iter().map(Link::of_pointer));
    links.extend(elf.go_tables().pointers.iter().map(Link::of_pointer));
    debugger_index(elf, &mut links);
    digests(elf, &mut links);
    links
}

/// `links` with those that can only be read once the functions are known, by place.
pub(super) fn with_those_of_code<'e>(
    elf: &Elf<'_>,
    functions: &[Function<'_>],
    mut links: Vec<Link<'e>>,
) -> Vec<Link<'e>> {
    if !elf.is_relocatable() {
        stub_indices(elf, functions, &mut links);
        unwind_index_pointers(elf, functions, &mut links);
        links.extend(resolver_offset(elf));
    }
    links.sort_by_key(|link| link.place);
    // Where a relocation already accounts for a pointer's bytes, it has the last word.
    links.dedup_by(|next, last| next.place == last.place && next.kind == LinkKind::Pointer && last.width > 0);
    links
}

fn dynamic_relocation<'e>(
    elf: &Elf<'_>,
    entry: &Relocation,
    symbol: Option<&'e Symbol<'e>>,
    links: &mut Vec<Link<'e>>,
) {
    let (place, word) = (entry.place, elf.word_size() as u8);
    let stored = elf.number_at(place, word.into());
    let addend = entry.addend.unwrap_or(0);
    let class = elf.relocation_class(entry.kind);
    let (target, width) = match (class, symbol, entry.addend) {
        (_, Some(symbol), _) => (Target::Symbol(symbol, addend), 0),
        (RelocationClass::Relative, None, None) => (Target::Place(stored.unwrap_or(0)), word),
        (RelocationClass::Relative, None, Some(_)) => {
            let address = addend as u64 & u64::MAX >> (64 - 8 * word);
            // Some linkers also store the addend in the word that it replaces.
            (Target::Place(address), if stored == Some(address) { word } else { 0 })
        }
        (RelocationClass::ThreadOffset, None, Some(_)) => {
            (elf.thread_local_place(addend as u64).map_or(Target::Number(addend), Target::Place), 0)
        }
        _ => (Target::Number(addend), 0),
    };
    links.push(Link { place, width, kind: LinkKind::Relocation(entry.kind), target });
    // Until it is bound, a slot may point into this file: at its stub, or at the symbol's own definition.
    if let Some(stored) = stored.filter(|&stored| stored != 0 && width == 0)
        && (class != RelocationClass::Other || symbol.is_some_and(|symbol| symbol.place == Some(stored)))
        && (entry.addend.is_some() || class == RelocationClass::JumpSlot)
        && elf.section_at(stored).is_some()
    {
        links.push(Link { place, width: word, kind: LinkKind::Pointer, target: Target::Place(stored) });
    }
}

fn static_relocation<'e>(elf: &Elf<'_>, entry: &Relocation, symbol: Option<&'e Symbol<'e>>) -> Link<'e> {
    // Where the addend is a whole word in place, it is a part of the target. Otherwise it is compared as bytes.
    let is_word = matches!((elf.header.machine, entry.kind.0), (abi::EM_386, 1..=4 | 9 | 10) | (abi::EM_ARM, 2 | 3));
    let stored = elf.number_at(entry.place, 4).filter(|_| is_word && entry.addend.is_none() && elf.is_relocatable());
    let addend = entry.addend.or(stored.map(|word| word as i32 as i64)).unwrap_or(0);
    let target = match symbol {
        Some(Symbol { binding: abi::STB_LOCAL, place: Some(place), .. }) => {
            Target::Place(place.wrapping_add_signed(addend))
        }
        Some(symbol) => Target::Symbol(symbol, addend),
        None => Target::Number(addend),
    };
    Link {
        place: entry.place,
        width: if stored.is_some() { 4 } else { 0 },
        kind: LinkKind::Relocation(entry.kind),
        target,
    }
}

fn unwind_pointers(elf: &Elf<'_>, links: &mut Vec<Link<'_>>) {
    // A linker may or may not merge equal common entries, so a pointer to one counts as a pointer to the first.
    let (mut firsts, mut twins) = (HashMap::default(), HashMap::default());
    for common in elf.unwind.iter().filter(|record| record.frame.is_none() && record.pointers.is_empty()) {
        let bytes = elf.section_at(common.places.start).map(|section| section.bytes(common.places.clone()));
        if within(links, common.places.clone()).is_empty() {
            twins.insert(common.places.start, *firsts.entry(bytes).or_insert(common.places.start));
        }
    }
    let of_pointer = |pointer: &Pointer| {
        Link::of_pointer(&Pointer { target: *twins.get(&pointer.target).unwrap_or(&pointer.target), ..*pointer })
    };
    for record in &elf.unwind {
        let frame = record.frame.as_ref();
        // The record was read to this length, and its content is compared less the no-ops that pad it. A length of
        // zero ends the section, and must not pass as such padding.
        let is_end = Target::Number((record.places.end == record.places.start + 4).into());
        links.push(Link { place: record.places.start, width: 4, kind: LinkKind::Checked, target: is_end });
        // The linker writes one record for all of a PLT, whichever entries that holds.
        let of_stubs = frame.filter(|frame| {
            elf.section_at(frame.code.start)
                .is_some_and(|section| section.holds_stubs() && section.places() == frame.code)
        });
        let field = of_stubs.map_or(0..0, |frame| frame.code_field.clone());
        links.extend(record.pointers.iter().filter(|pointer| !field.contains(&pointer.place)).map(of_pointer));
        links.extend(
            of_stubs.and_then(|_| Link::opaque(field.start, (field.end - field.start) as usize, LinkKind::Checked)),
        );
        if let Some(table) = frame.and_then(|frame| frame.exception_table) {
            links.extend(elf.exception_table_pointers(table).iter().map(Link::of_pointer));
        }
    }
}

/// The tables that Arm and IA-64 have in place of `.eh_frame`.
fn unwind_index_pointers(elf: &Elf<'_>, functions: &[Function<'_>], links: &mut Vec<Link<'_>>) {
    for entry in elf.unwind_index() {
        // The last Arm entry only marks the end of the code.
        let home = elf.section_at(entry.start.target.wrapping_sub(1)).filter(|home| home.is_code());
        let is_last =
            elf.section_at(entry.start.place).is_some_and(|table| table.places().end == entry.start.place + 8);
        if is_last && entry.description.is_none() && home.is_some_and(|home| home.places().end == entry.start.target) {
            links.extend(Link::opaque(entry.start.place, 4, LinkKind::Checked));
            continue;
        }
        let function = functions.binary_search_by_key(&entry.start.target, |function| function.places.start);
        let is_right = |end: &Pointer| function.is_ok_and(|function| functions[function].places.end == end.target);
        let checked_end = entry.end.filter(is_right);
        links.extend(checked_end.and_then(|end| Link::opaque(end.place, end.width.into(), LinkKind::Checked)));
        // An Arm description may start with a pointer, in 31 bits, to the routine that reads it.
        let routine = entry.description.filter(|_| entry.end.is_none()).and_then(|description| {
            let (place, word) =
                (description.target, elf.number_at(description.target, 4).filter(|word| word >> 31 == 0)?);
            Some(Pointer { place, width: 4, target: place.wrapping_add_signed(((word << 33) as i64) >> 33) })
        });
        let pointers = [Some(entry.start), entry.end.filter(|_| checked_end.is_none()), entry.description, routine];
        links.extend(pointers.iter().flatten().map(Link::of_pointer));
    }
}

/// `.gdb_index` lists where each unit of debug information lies, and the code that it describes. It is little-endian.
fn debugger_index(elf: &Elf<'_>, links: &mut Vec<Link<'_>>) {
    const UNIT: usize = 16;
    const RANGE: usize = 20;
    let Some((index, info)) = elf.section_named(".gdb_index").zip(elf.section_named(".debug_info")) else { return };
    let number = |offset: usize, width: usize| {
        Some(index.data.get(offset..offset + width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    };
    let [units, types, ranges, end] =
        [4, 8, 12, 16].map(|field| (number(field, 4).unwrap_or(0) as usize).min(index.data.len()));
    let mut next = 0;
    for offset in (units..types).step_by(UNIT) {
        let Some(length) = elf.number_at(info.place + next, 4).map(|stated| stated + 4) else { break };
        if (number(offset, 8), number(offset + 8, 8)) == (Some(next), Some(length)) {
            links.extend(Link::opaque(index.place + offset as u64, UNIT, LinkKind::Checked));
        }
        next += length;
    }
    for offset in (ranges..end).step_by(RANGE) {
        // The last byte of a range stands for its end, which may be where something else starts.
        for (field, back) in [(offset, 0), (offset + 8, 1)] {
            let target = number(field, 8).and_then(|address| address.checked_sub(back));
            let pointer = |target| Pointer { place: index.place + field as u64, width: 8, target };
            links.extend(
                target
                    .filter(|&target| elf.section_at(target).is_some())
                    .map(|target| Link::of_pointer(&pointer(target))),
            );
        }
    }
}

fn digests(elf: &Elf<'_>, links: &mut Vec<Link<'_>>) {
    /// Longer than any hash in use, so that nothing else can pass as one.
    const LONGEST: usize = 96;
    let word = elf.word_size();
    for note in elf.notes() {
        if note.is_build_id() && note.content.len() <= LONGEST {
            links.extend(Link::opaque(note.place, note.content.len(), LinkKind::Digest(Digest::BuildId)));
        } else if note.owner == b"stapsdt" && note.content.len() >= 3 * word && !elf.is_relocatable() {
            for place in (note.place..).step_by(word).take(3) {
                let target = elf.number_at(place, word).filter(|&address| address != 0).map(Target::Place);
                links.extend(target.map(|target| Link { place, width: word as u8, kind: LinkKind::Pointer, target }));
            }
        }
    }
    let name_length = |section: &Section<'_>| section.data.iter().position(|&byte| byte == 0).unwrap_or(0);
    if let Some(link) = elf.section_named(".gnu_debuglink")
        && link.data.len() == (name_length(link) + 1).next_multiple_of(4) + 4
    {
        let own_name = elf.build_id().map(crate::container::debug_file_path);
        if own_name
            .is_some_and(|path| path.split('/').next_back().map(str::as_bytes) == Some(&link.data[..name_length(link)]))
        {
            links.extend(Link::opaque(link.place, name_length(link), LinkKind::Checked));
        }
        links.extend(Link::opaque(link.places().end - 4, 4, LinkKind::Digest(Digest::DebugFile)));
    }
    if let Some(link) = elf.section_named(".gnu_debugaltlink")
        && let Some(length @ ..=LONGEST) = link.data.len().checked_sub(name_length(link) + 1)
    {
        let kind = LinkKind::Digest(Digest::SharedDebugFile);
        links.extend(Link::opaque(link.places().end - length as u64, length, kind));
    }
}

/// A lazy stub names its own relocation by position, which amounts to pointing at that relocation's slot.
fn stub_indices(elf: &Elf<'_>, functions: &[Function<'_>], links: &mut Vec<Link<'_>>) {
    const PUSH: u8 = 0x68;
    let table = elf.section_named(".rela.plt").or_else(|| elf.section_named(".rel.plt"));
    let Some(table) = table.and_then(|table| elf.relocation_table(table.index)) else { return };
    for stub in functions.iter().filter(|function| function.origin == Origin::Stub) {
        let (offset, scale) = match (stub.arch, elf[stub.section].bytes(stub.places.clone())) {
            (Some(Arch::X86_64), [0xff, 0x25, _, _, _, _, PUSH, ..]) => (7, 1),
            (Some(Arch::X86_64), [0xf3, 0x0f, 0x1e, _, PUSH, ..]) => (5, 1),
            (Some(Arch::X86_64), [0xf3, 0x0f, 0x1e, _, 0x41, 0xbb, ..]) => (6, 1),
            (Some(Arch::X86_64), [0x41, 0xbb, ..]) => (2, 1),
            (Some(Arch::I386), [0xff, 0x25 | 0xa3, _, _, _, _, PUSH, ..]) => (7, 8),
            (Some(Arch::I386), [0xf3, 0x0f, 0x1e, _, PUSH, ..]) => (5, 8),
            (Some(Arch::S390x), [0xc0, 0x10, ..]) => (28, 24),
            _ => continue,
        };
        let place = stub.places.start + offset;
        let index = elf.number_at(place, 4).filter(|stored| stored % scale == 0 && place + 4 <= stub.places.end);
        if let Some(entry) = index.and_then(|stored| table.entries.get((stored / scale) as usize)) {
            links.push(Link { place, width: 4, kind: LinkKind::Pointer, target: Target::Place(entry.place) });
        }
    }
}

/// PowerPC's lazy resolver keeps the distance from its own code to the PLT in a word beside it.
fn resolver_offset<'e>(elf: &Elf<'_>) -> Option<Link<'e>> {
    let value = |tag| elf.dynamic.iter().find(|entry| entry.tag == tag).map(|entry| entry.value);
    let stubs = value(abi::DT_PPC64_GLINK).filter(|_| elf.header.machine == abi::EM_PPC64)?.checked_add(32)?;
    let (table, resolver) = (value(abi::DT_PLTGOT)?, stubs.checked_sub(96)?..stubs);
    let leads_to_table =
        |place: &u64| elf.number_at(*place, 8).is_some_and(|distance| resolver.contains(&table.wrapping_sub(distance)));
    let place = resolver.clone().step_by(4).find(leads_to_table)?;
    // The word is right for exactly one origin, which must keep its own distance from the word.
    let origin = table.wrapping_sub(elf.number_at(place, 8)?);
    Some(Link { place, width: 8, kind: LinkKind::Checked, target: Target::Number(origin.wrapping_sub(place) as i64) })
}
