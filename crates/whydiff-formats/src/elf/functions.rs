//! Cutting code into functions, with or without symbols.

use std::borrow::Cow;
use std::hint::black_box;
use std::ops::Range;

use foldhash::HashMap;
use whydiff_disasm::{Arch, Decoder, Image, Role, guess_arm_state};

use super::first_reading::FirstReading;
use super::names::rank;
use super::stubs::Stub;
use super::{Elf, Mapping, Section, SectionIndex, Symbol, abi};

const FETCHED: usize = 32;

/// A stretch of code. All that lies between functions is filler.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    /// The section that holds it.
    pub section: SectionIndex,
    /// Where it lies.
    pub places: Range<u64>,
    /// Its symbol, not demangled; `NAME@plt` for a stub.
    pub name: Option<Cow<'a, [u8]>>,
    /// How its bounds are known.
    pub origin: Origin,
    /// Its decoder.
    pub arch: Option<Arch>,
}

/// How a function's bounds are known, the most trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// An entry of the procedure linkage table.
    Stub,
    /// A frame description.
    Unwind,
    /// A symbol with a size.
    Symbol,
    /// What the others leave over. It may be data.
    Gap,
}

impl Section<'_> {
    /// Whether it is a procedure linkage table.
    pub fn holds_stubs(&self) -> bool {
        self.is_code() && (self.name.starts_with(b".plt") || self.name == b".iplt")
    }
}

impl<'a> Elf<'a> {
    /// Where the code that a symbol names is. Under the first PowerPC ABI, the symbol is at a descriptor of that code.
    pub fn code_place(&self, symbol: &Symbol<'_>) -> Option<u64> {
        match &self[symbol.section?] {
            section if section.is_code() => symbol.place,
            section if section.name == b".opd" && symbol.is_function() && self.header.machine == abi::EM_PPC64 => {
                let place = self.number_at(symbol.place?, 8)?;
                self.section_at(place)?.is_code().then_some(place)
            }
            _ => None,
        }
    }

    /// Every function of every code section, in the order of their places. They do not overlap.
    pub fn functions(&self) -> Vec<Function<'a>> {
        let image = self.image();
        let mut symbols: Vec<(u64, &Symbol<'a>)> =
            self.symbols().filter_map(|s| Some((self.code_place(s)?, s))).collect();
        symbols.retain(|(_, symbol)| !symbol.is_marker());
        symbols.sort_by(|(a_place, a), (b_place, b)| a_place.cmp(b_place).then_with(|| rank(a).cmp(&rank(b))));

        let frames = self.unwind.iter().filter_map(|record| record.frame.as_ref());
        let mut known = Vec::with_capacity(self.unwind.len() + symbols.len());
        known.extend(frames.map(|frame| (frame.code.clone(), Origin::Unwind)));
        known.extend(symbols.iter().map(|&(place, symbol)| (place..place.saturating_add(symbol.size), Origin::Symbol)));
        known.extend(self.go_tables().functions.iter().map(|function| (function.places.clone(), Origin::Unwind)));
        let (index, stubs, mappings) = (self.unwind_index(), self.scattered_stubs(), self.mappings());
        known.extend(index.iter().filter_map(|entry| Some((entry.start.target..entry.end?.target, Origin::Unwind))));
        known.extend(stubs.iter().map(|stub| (stub.places.clone(), Origin::Stub)));
        let mut entries: Vec<u64> = index.iter().map(|entry| entry.start.target).collect();
        entries.sort_unstable();
        known.retain(|(places, _)| !places.is_empty());
        known.sort_by_key(|(places, origin)| (places.start, *origin));
        known.dedup_by_key(|(places, _)| places.start);

        let mut functions = Vec::with_capacity(known.len());
        for section in self.by_place.iter().map(|&(_, index)| &self[index]).filter(|section| section.is_code()) {
            let (image, symbols, entries, stubs, mappings) = (&image, &symbols, &entries, &stubs, &mappings);
            let ahead = &symbols[symbols.partition_point(|(place, _)| *place < section.place)..];
            let functions = &mut functions;
            let mut cutter = Cutter { elf: self, section, image, symbols, ahead, entries, stubs, mappings, functions };
            if !cutter.stubs() {
                let first = known.partition_point(|(places, _)| places.start < section.place);
                let count = known[first..].partition_point(|(places, _)| places.start < section.places().end);
                cutter.around(&known[first..][..count]);
            }
        }
        functions
    }
}

struct Cutter<'c, 'a> {
    elf: &'c Elf<'a>,
    section: &'c Section<'a>,
    image: &'c Image,
    symbols: &'c [(u64, &'c Symbol<'a>)],
    /// Those of `symbols` that no function has passed yet.
    ahead: &'c [(u64, &'c Symbol<'a>)],
    /// Where an unwind table says that a function starts.
    entries: &'c [u64],
    stubs: &'c [Stub<'a>],
    mappings: &'c [Mapping],
    functions: &'c mut Vec<Function<'a>>,
}

impl<'a> Cutter<'_, 'a> {
    fn push(&mut self, places: Range<u64>, origin: Origin) {
        self.ahead = &self.ahead[self.ahead.iter().take_while(|(place, _)| *place < places.start).count()..];
        let symbol = self.ahead.first().filter(|(place, _)| *place == places.start).map(|(_, symbol)| symbol);
        let arch = self.arch_of(places.clone());
        let stub = self.stubs.binary_search_by_key(&places.start, |stub| stub.places.start).ok();
        let name =
            stub.map(|at| [self.stubs[at].name, b"@plt"].concat().into()).or(symbol.map(|symbol| symbol.name.into()));
        let name = name.or_else(|| self.go_name(places.start));
        self.functions.push(Function { section: self.section.index, places, name, origin, arch });
    }

    fn go_name(&self, start: u64) -> Option<Cow<'a, [u8]>> {
        let functions = &self.elf.go_tables().functions;
        let name = &functions[functions.binary_search_by_key(&start, |function| function.places.start).ok()?].name;
        Some(self.elf.section_at(name.start)?.bytes(name.clone()).to_vec().into())
    }

    /// On Arm, a mapping symbol or the function's own symbol gives the state. Failing those, the code suggests it.
    fn arch_of(&self, places: Range<u64>) -> Option<Arch> {
        if self.elf.arch() != Some(Arch::Arm) || self.section.holds_stubs() {
            return self.elf.arch();
        }
        let mappings = &self.mappings[..self.mappings.partition_point(|mapping| mapping.place <= places.start)];
        let mapped = mappings.last().filter(|mapping| mapping.place >= self.section.place).and_then(|m| m.arch);
        let before = self.symbols[..self.symbols.partition_point(|(start, _)| *start <= places.start)].last();
        let state = |(_, symbol): &(u64, &Symbol<'_>)| if symbol.value & 1 == 1 { Arch::Thumb } else { Arch::Arm };
        let stated = before.filter(|(start, symbol)| *start == places.start && symbol.is_function()).map(state);
        let guessed = || guess_arm_state(self.section.bytes(places.clone()), places.start);
        let previous = self.functions.last().filter(|function| function.origin != Origin::Stub).and_then(|f| f.arch);
        mapped.or(stated).or_else(guessed).or(previous).or(Some(Arch::Arm))
    }

    fn around(&mut self, known: &[(Range<u64>, Origin)]) {
        let mut covered = self.section.place;
        for (position, (places, origin)) in known.iter().enumerate() {
            // Each gap is in another line of the cache. Fetching many at once lets the misses overlap.
            if position % FETCHED == 0 {
                let ends = known[position..].iter().take(FETCHED).map(|(places, _)| places.end);
                black_box(
                    ends.filter_map(|end| self.section.bytes(end..u64::MAX).first()).fold(0, |all, byte| all | byte),
                );
            }
            self.gap(covered..places.start);
            let limit = known.get(position + 1).map_or(self.section.places().end, |(next, _)| next.start);
            covered = places.end.min(limit);
            self.push(places.start..covered, *origin);
        }
        self.gap(covered..self.section.places().end);
    }

    /// Cuts code that has no bounds at its labels and at the targets of its own calls, and leaves out the filler.
    fn gap(&mut self, places: Range<u64>) {
        let arch = self.arch_of(places.clone());
        let filler = |bytes: &[u8]| match arch {
            Some(arch) => arch.padding_len(bytes),
            None if bytes.iter().all(|&byte| byte == 0) => bytes.len(),
            None => 0,
        };
        let start = places.start + filler(self.section.bytes(places.clone())) as u64;
        let code = self.section.bytes(start..places.end);
        if code.is_empty() {
            return;
        }
        let labels = self.symbols[self.symbols.partition_point(|(place, _)| *place < start)..].iter();
        let mut starts: Vec<u64> = labels.map(|(place, _)| *place).take_while(|place| *place < places.end).collect();
        let entries = &self.entries[self.entries.partition_point(|&entry| entry < start)..];
        starts.extend(entries.iter().take_while(|&&entry| entry < places.end));
        let reading = arch.map(|arch| FirstReading::of(code, start, arch, self.image)).unwrap_or_default();
        if !self.elf.is_relocatable() {
            starts.extend(reading.entries.iter().filter(|&&entry| reading.is_boundary(entry.wrapping_sub(start))));
        }
        starts.push(start);
        starts.sort_unstable();
        starts.dedup();
        for (position, &first) in starts.iter().enumerate() {
            let limit = starts.get(position + 1).copied().unwrap_or(places.end);
            let boundaries = (first..limit).rev().filter(|place| reading.is_boundary(place - start));
            let is_filler =
                |&from: &u64| from > first && filler(self.section.bytes(from..limit)) as u64 == limit - from;
            let end = boundaries.take(256).take_while(is_filler).last().unwrap_or(limit);
            self.push(first..end, Origin::Gap);
        }
    }

    /// Cuts a procedure linkage table into entries, each named after the slot that it jumps through.
    fn stubs(&mut self) -> bool {
        let Some(arch) = self.elf.arch().filter(|_| self.section.holds_stubs()) else { return false };
        let has_header = self.section.name == b".plt";
        let (header, entry) = match arch {
            Arch::I386 | Arch::X86_64 if self.section.entry_size == 8 => (8, 8),
            // mold's header has `endbr64; push %r11`.
            Arch::X86_64 if self.section.data.starts_with(b"\xf3\x0f\x1e\xfa\x41\x53") => (32, 16),
            Arch::I386 | Arch::X86_64 => (16, 16),
            Arch::Aarch64 | Arch::Riscv32 | Arch::Riscv64 if has_header => (32, 16),
            Arch::Aarch64 | Arch::Riscv32 | Arch::Riscv64 => (16, 16),
            Arch::S390x => (32, 32),
            _ => return false,
        };
        let slots = self.elf.relocations().filter(|(table, ..)| table.has(abi::SHF_ALLOC));
        let slots: HashMap<u64, &[u8]> = slots.filter_map(|(_, entry, s)| Some((entry.place, s?.name))).collect();
        let (mut decoder, mut references) = (Decoder::new(arch, self.image), Vec::new());
        let (mut start, mut size) = (self.section.place, header);
        while start < self.section.places().end {
            let places = start..(start + size).min(self.section.places().end);
            let code = self.section.bytes(places.clone());
            references.clear();
            decoder.scan(code, start, &mut code.to_vec(), &mut references);
            // A page address may happen to be another slot.
            references.retain(|reference| !matches!(reference.role, Role::HighPart | Role::LoneHighPart));
            let slot = references.iter().find_map(|reference| slots.get(&reference.target));
            let name = slot.map(|name| [name, &b"@plt"[..]].concat().into());
            (start, size) = (places.end, entry);
            let section = self.section.index;
            self.functions.push(Function { section, places, name, origin: Origin::Stub, arch: Some(arch) });
        }
        true
    }
}
