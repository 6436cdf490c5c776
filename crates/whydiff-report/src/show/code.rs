//! Chooses the code to list, and cuts it into jobs.

use std::ops::Range;

use whydiff_disasm::{Arch, Image};
use whydiff_formats::Input;
use whydiff_formats::elf::{Elf, Function, Mapping, Names, Section, abi, demangle};
use whydiff_formats::text::printable;

use super::labels::{Labels, UNNAMED};
use super::lister::{Lister, Program, Run};
use super::parallel::render_in_order;
use super::sink::Sink;
use super::{Error, Options, Raw};

/// About this many bytes of code make a job: enough to pay for handing it over, and its text still fits a cache.
const JOB_SIZE: usize = 1 << 14;

struct Job<'r> {
    /// Set on the first job of a section.
    title: Option<String>,
    runs: &'r [Run<'r>],
}

pub(super) fn write_raw(sink: &mut Sink<'_>, input: &Input, raw: Raw, options: &Options) -> Result<(), Error> {
    let run = Run { code: &input.bytes, place: raw.address, address: raw.address, arch: Some(raw.arch), section: None };
    let (image, labels) = (Image::default(), Labels::default());
    write(sink, &Program { elf: None, options, image, labels, relocations: Vec::new() }, &[run], input)
}

pub(super) fn write_elf(
    sink: &mut Sink<'_>,
    elf: &Elf<'_>,
    input: &Input,
    options: &Options,
    found: &mut [bool],
) -> Result<(), Error> {
    let symbols = || (Names::new(elf), options.functions.iter().map(|wanted| places_named(elf, wanted)).collect());
    let (functions, (names, named)) = rayon::join(|| elf.functions(), symbols);
    let mappings = elf.mappings();
    let mut runs = Vec::new();
    if options.functions.is_empty() {
        for section in elf.sections.iter().filter(|section| section.is_code() && options.selects_section(section.name))
        {
            tile(elf, section, &functions, &mappings, &mut runs);
        }
    } else {
        for function in select(elf, &functions, options, named, found) {
            push_runs(&elf[function.section], function.places.clone(), function.arch, &mappings, &mut runs);
        }
    }
    if elf.arch().is_none() && !runs.is_empty() {
        sink.lines(
            "comments",
            "Comments",
            ["No decoder reads this machine's code, so it is shown as bytes.".into()].into_iter(),
        )?;
    }
    let is_static = |table: &Section<'_>| !table.has(abi::SHF_ALLOC) && elf.is_relocatable();
    let relocations = elf.relocations().filter(|(table, ..)| is_static(table));
    let mut relocations: Vec<_> = relocations.map(|(_, entry, symbol)| (entry, symbol)).collect();
    relocations.sort_by_key(|(entry, _)| entry.place);
    let labels = Labels::new(elf, &functions, &names, options.demangle);
    write(sink, &Program { elf: Some(elf), options, image: elf.image(), labels, relocations }, &runs, input)
}

/// Where the code is that has a symbol of this name, as stored or demangled.
fn places_named(elf: &Elf<'_>, wanted: &str) -> Vec<u64> {
    // Demangling is slow, and a mangled name holds the last identifier as it stands.
    let identifier =
        wanted.split(['(', '<']).next().unwrap_or_default().rsplit([':', '~', ' ']).next().unwrap_or_default();
    let finder = memchr::memmem::Finder::new(if identifier.starts_with("operator") { "" } else { identifier });
    let is_called = |name: &[u8]| {
        let is_spelled =
            |name: &str| name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('('));
        name == wanted.as_bytes() || (finder.find(name).is_some() && is_spelled(&demangle(name)))
    };
    let aliases = elf.symbols().filter(|symbol| is_called(symbol.name));
    aliases.filter_map(|symbol| elf.code_place(symbol)).collect()
}

/// The functions that the options name: by an address, or by a symbol, whose places are in `named`.
fn select<'f, 'a>(
    elf: &Elf<'_>,
    functions: &'f [Function<'a>],
    options: &Options,
    named: Vec<Vec<u64>>,
    found: &mut [bool],
) -> Vec<&'f Function<'a>> {
    let mut selected = Vec::new();
    for ((wanted, places), found) in options.functions.iter().zip(named).zip(found) {
        let digits = wanted.strip_prefix("0x").or(wanted.strip_prefix(UNNAMED));
        let address = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let matches = |function: &&Function<'_>| {
            let section = &elf[function.section];
            let addressed = address.map(|address| section.place.wrapping_add(address.wrapping_sub(section.address)));
            let holds = places.iter().chain(&addressed).any(|place| function.places.contains(place));
            (holds || function.name.as_deref() == Some(wanted.as_bytes())) && options.selects_section(section.name)
        };
        let before = selected.len();
        selected.extend(functions.iter().filter(matches));
        *found |= selected.len() > before;
    }
    selected.sort_by_key(|function| function.places.start);
    selected.dedup_by_key(|function| function.places.start);
    selected
}

/// Covers a section with its functions and the filler between them.
fn tile<'r>(
    elf: &Elf<'_>,
    section: &'r Section<'_>,
    functions: &[Function<'_>],
    mappings: &[Mapping],
    runs: &mut Vec<Run<'r>>,
) {
    let first = functions.partition_point(|function| function.places.start < section.place);
    let (mut covered, mut arch) = (section.place, elf.arch());
    for function in functions[first..].iter().take_while(|function| function.section == section.index) {
        push_runs(section, covered..function.places.start, arch, mappings, runs);
        push_runs(section, function.places.clone(), function.arch, mappings, runs);
        (covered, arch) = (function.places.end, function.arch);
    }
    push_runs(section, covered..section.places().end, arch, mappings, runs);
}

/// Cuts `places` at the mapping symbols, which overrule `arch`.
fn push_runs<'r>(
    section: &'r Section<'_>,
    places: Range<u64>,
    mut arch: Option<Arch>,
    mappings: &[Mapping],
    runs: &mut Vec<Run<'r>>,
) {
    let (before, after) = mappings.split_at(mappings.partition_point(|mapping| mapping.place <= places.start));
    if let Some(mapping) = before.last().filter(|mapping| mapping.place >= section.place) {
        arch = mapping.arch;
    }
    let mut place = places.start;
    let changes = after.iter().copied().take_while(|mapping| mapping.place < places.end);
    for next in changes.chain([Mapping { place: places.end, arch: None }]) {
        if next.place > place {
            let address = section.address + (place - section.place);
            runs.push(Run { code: section.bytes(place..next.place), place, address, arch, section: Some(section) });
        }
        (place, arch) = (next.place, next.arch);
    }
}

fn write(sink: &mut Sink<'_>, program: &Program<'_>, runs: &[Run<'_>], input: &Input) -> Result<(), Error> {
    if runs.iter().any(|run| run.code.len() > i32::MAX as usize) {
        return Err(Error::TooLarge(printable(&input.name).into()));
    }
    let mut jobs = Vec::new();
    for mut rest in runs.chunk_by(|a, b| a.section.map(|s| s.index) == b.section.map(|s| s.index)) {
        let mut title = rest[0].section.map(|section| format!("Disassembly of section {}:", section.label()));
        while !rest.is_empty() {
            let mut size = 0;
            let has_room = |run: &&Run<'_>| {
                size += run.code.len();
                size - run.code.len() < JOB_SIZE
            };
            let runs;
            (runs, rest) = rest.split_at(rest.iter().take_while(has_room).count());
            jobs.push(Job { title: title.take(), runs });
        }
    }
    let renderer = || {
        let mut lister = Lister::new(program);
        move |job: &Job<'_>| lister.render(job.runs)
    };
    Ok(render_in_order(&jobs, renderer, |job, text| {
        job.title.iter().try_for_each(|title| sink.title(title))?;
        sink.write("instructions", text)
    })?)
}
