//! The headers and tables of an ELF file.

use std::io;

use serde_json::json;
use whydiff_disasm::Arch;
use whydiff_formats::elf::{Elf, Names, abi, demangle};
use whydiff_formats::text::printable;

use super::Options;
use super::members::embedded;
use super::sink::Sink;

pub(super) fn write_summary(sink: &mut Sink<'_>, elf: &Elf<'_>) -> io::Result<()> {
    sink.fields(elf.describe_header(&elf.header).into_iter())?;
    write_sections(sink, elf, &Options::default())?;
    write_notes(sink, elf)?;
    sink.rows(
        "embedded",
        "Embedded",
        embedded(elf),
        |(place, bytes)| format!("{place:<20} LLVM bitcode, {} bytes", bytes.len()),
        |(place, bytes)| json!({"name": place, "format": "LLVM bitcode", "size": bytes.len()}),
    )
}

pub(super) fn write_selected(sink: &mut Sink<'_>, elf: &Elf<'_>, options: &Options) -> io::Result<()> {
    if options.headers {
        write_headers(sink, elf, options)?;
    }
    if options.symbols {
        write_symbols(sink, elf, options)?;
    }
    if options.relocations {
        write_relocations(sink, elf, options)?;
    }
    if options.unwind {
        write_unwind(sink, elf)?;
    }
    Ok(())
}

fn write_headers(sink: &mut Sink<'_>, elf: &Elf<'_>, options: &Options) -> io::Result<()> {
    sink.fields(elf.describe_header(&elf.header).into_iter())?;
    sink.rows(
        "segments",
        "Segments",
        &elf.segments,
        |segment| elf.describe_segment(segment),
        |segment| {
            json!({
                "type": elf.segment_kind(segment), "flags": segment.flags.0, "offset": segment.offset,
                "address": segment.address, "file_size": segment.file_size, "memory_size": segment.memory_size,
            })
        },
    )?;
    write_sections(sink, elf, options)?;
    let dynamic = elf.dynamic.iter().take_while(|entry| entry.tag != abi::DT_NULL);
    sink.lines("dynamic", "Dynamic section", dynamic.map(|entry| elf.describe_dynamic(entry)))?;
    sink.lines("versions_defined", "Versions defined", elf.versions.defined.iter().cloned())?;
    sink.lines("versions_needed", "Versions needed", elf.versions.needed.iter().cloned())?;
    write_notes(sink, elf)
}

fn write_sections(sink: &mut Sink<'_>, elf: &Elf<'_>, options: &Options) -> io::Result<()> {
    sink.rows(
        "sections",
        "Sections",
        elf.sections.iter().skip(1).filter(|section| options.selects_section(section.name)),
        |section| format!("{:>2} {}", section.index.0, elf.describe_section(section)),
        |section| {
            json!({
                "index": section.index.0, "name": section.label(), "type": section.kind.0, "flags": section.flags.0,
                "address": section.address, "offset": section.offset, "size": section.stated_size,
            })
        },
    )
}

fn write_notes(sink: &mut Sink<'_>, elf: &Elf<'_>) -> io::Result<()> {
    sink.lines("notes", "Notes", elf.notes().iter().map(|note| elf.describe_note(note)))
}

fn write_symbols(sink: &mut Sink<'_>, elf: &Elf<'_>, options: &Options) -> io::Result<()> {
    for table in &elf.symbol_tables {
        let (home, symbols) = (&elf[table.section], table.symbols.iter().skip(1));
        let is_selected = |section| options.selects_section(elf[section].name);
        sink.rows(
            "symbols",
            &format!("Symbols of {}", home.label()),
            symbols.filter(|symbol| is_selected(table.section) || symbol.section.is_some_and(is_selected)),
            |symbol| elf.describe_symbol(symbol),
            |symbol| {
                json!({
                    "table": home.label(), "name": printable(symbol.name), "version": printable(symbol.version),
                    "value": symbol.value, "size": symbol.size, "type": symbol.kind.0, "binding": symbol.binding.0,
                    "section": symbol.section.map(|section| elf[section].label()),
                })
            },
        )?;
    }
    Ok(())
}

fn write_relocations(sink: &mut Sink<'_>, elf: &Elf<'_>, options: &Options) -> io::Result<()> {
    let selected = elf.relocations().filter(|(table, entry, _)| {
        options.selects_section(table.name)
            || elf.section_at(entry.place).is_some_and(|s| options.selects_section(s.name))
    });
    let selected: Vec<_> = selected.collect();
    for rows in selected.chunk_by(|a, b| a.0.index == b.0.index) {
        sink.rows(
            "relocations",
            &format!("Relocations of {}", rows[0].0.label()),
            rows,
            |(_, entry, symbol)| elf.describe_relocation(entry, *symbol),
            |(table, entry, symbol)| {
                json!({
                    "table": table.label(), "address": address_of(elf, entry.place), "addend": entry.addend,
                    "type": elf.relocation_name(entry.kind), "symbol": symbol.map(|symbol| elf.symbol_label(symbol)),
                })
            },
        )?;
    }
    Ok(())
}

fn address_of(elf: &Elf<'_>, place: u64) -> u64 {
    elf.section_at(place).map_or(place, |section| section.address + (place - section.place))
}

fn write_unwind(sink: &mut Sink<'_>, elf: &Elf<'_>) -> io::Result<()> {
    struct Row {
        start: u64,
        end: Option<u64>,
        place: u64,
        records: Vec<String>,
    }
    let names = Names::new(elf);
    let name = |place: u64| {
        let symbol = names.before(place).filter(|&(_, distance)| distance == 0);
        symbol.map(|(symbol, _)| demangle(symbol.name)).unwrap_or_default()
    };
    let row = |start: u64, end: Option<u64>, records| {
        let address = address_of(elf, start);
        let end = end.map(|end| address.wrapping_add(end.wrapping_sub(start)));
        Row { start: address, end, place: start, records }
    };
    let frames = elf.unwind.iter().filter_map(|record| record.frame.as_ref());
    let frames = frames.map(|frame| row(frame.code.start, Some(frame.code.end), Vec::new()));
    let indexed = elf.unwind_index().into_iter().map(|entry| {
        let description = entry.description.filter(|_| elf.arch() == Some(Arch::Ia64));
        let records = description.map(|description| elf.describe_ia64_unwind(description.target)).unwrap_or_default();
        row(entry.start.target, entry.end.map(|end| end.target), records)
    });
    sink.rows(
        "unwind",
        "Unwind entries",
        frames.chain(indexed),
        |Row { start, end, place, records }| {
            let end = end.map(|end| format!("{end:08x}")).unwrap_or_default();
            records.iter().fold(format!("{start:08x}..{end:8} {}", name(*place)), |text, record| text + "\n    " + record)
        },
        |Row { start, end, place, records }| json!({"start": start, "end": end, "name": name(*place), "records": records}),
    )
}
