//! The names that a listing gives to places.

use std::borrow::Cow;
use std::sync::OnceLock;

use whydiff_disasm::push_hex;
use whydiff_formats::elf::{Elf, Function, Names, abi, demangle};
use whydiff_formats::text::printable;

/// What a function without a symbol is called, before its address.
pub(super) const UNNAMED: &str = "sub_";

enum Name<'e> {
    Symbol(&'e [u8]),
    /// A slot of the GOT that the loader fills with this symbol's address.
    Slot(&'e [u8]),
    /// A function at this address.
    Unnamed(u64),
    Section(&'e [u8]),
}

struct Label<'e> {
    end: u64,
    name: Name<'e>,
    /// The name, ready to print. Most are needed many times, and some never.
    text: OnceLock<Cow<'e, str>>,
}

#[derive(Default)]
pub(super) struct Labels<'e> {
    /// The place of each label, apart so that a search reads little memory.
    places: Vec<u64>,
    labels: Vec<Label<'e>>,
    sections: Vec<(u64, Label<'e>)>,
    demangle: bool,
    /// Without any symbol, addresses are written as bare numbers.
    pub has_symbols: bool,
}

impl<'e> Labels<'e> {
    pub fn new(elf: &'e Elf<'_>, functions: &'e [Function<'_>], names: &Names<'e, '_>, demangle: bool) -> Self {
        let label = |place: u64, size: u64, name| {
            (place, Label { end: place.saturating_add(size), name, text: OnceLock::new() })
        };
        let of_function = |function: &'e Function<'_>| {
            let (section, places) = (&elf[function.section], &function.places);
            let unnamed = Name::Unnamed(section.address + (places.start - section.place));
            label(places.start, places.end - places.start, function.name.as_deref().map_or(unnamed, Name::Symbol))
        };
        let is_slot = |place| elf.section_at(place).is_some_and(|s| s.name.starts_with(b".got") || s.name == b".plt");
        let slots = elf
            .relocations()
            .filter(|(table, entry, _)| entry.symbol != 0 && table.has(abi::SHF_ALLOC) && is_slot(entry.place));
        let slots = slots.filter_map(|(_, entry, symbol)| Some(label(entry.place, 1, Name::Slot(symbol?.name))));
        let mut starts = functions.iter().map(|function| function.places.start).peekable();
        let starts_no_function = |&(place, _): &(u64, _)| {
            while starts.next_if(|&start| start < place).is_some() {}
            starts.peek() != Some(&place)
        };
        let symbols = names.iter().filter(starts_no_function);
        let symbols = symbols.map(|(place, symbol)| label(place, symbol.size.max(1), Name::Symbol(symbol.name)));
        let mut others: Vec<_> = symbols.chain(slots).collect();
        others.sort_by_key(|(place, _)| *place);

        // The functions are in order already, and far the most.
        let count = functions.len() + others.len();
        let (mut places, mut labels) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut push = |(place, label)| {
            if places.last() != Some(&place) {
                places.push(place);
                labels.push(label);
            }
        };
        let mut others = others.into_iter().peekable();
        for function in functions {
            std::iter::from_fn(|| others.next_if(|(place, _)| *place < function.places.start)).for_each(&mut push);
            push(of_function(function));
        }
        others.for_each(push);

        let sections = elf.sections.iter().filter(|section| section.has(abi::SHF_ALLOC) && section.size() > 0);
        let mut sections: Vec<_> = sections.map(|s| label(s.place, s.size(), Name::Section(s.name))).collect();
        sections.sort_by_key(|(place, _)| *place);
        Self { places, labels, sections, demangle, has_symbols: elf.symbols().any(|symbol| !symbol.name.is_empty()) }
    }

    pub fn spell<'n>(&self, symbol: &'n [u8]) -> Cow<'n, str> {
        if self.demangle { demangle(symbol) } else { printable(symbol) }
    }

    fn text<'l>(&self, label: &'l Label<'e>) -> &'l str {
        label.text.get_or_init(|| match label.name {
            Name::Symbol(name) => self.spell(name),
            Name::Slot(name) => format!("{}@got", self.spell(name)).into(),
            Name::Unnamed(address) => format!("{UNNAMED}{address:x}").into(),
            Name::Section(name) => printable(name),
        })
    }

    /// The position of the first label at or after `place`.
    pub fn first_from(&self, place: u64) -> usize {
        self.places.partition_point(|&start| start < place)
    }

    pub fn place(&self, position: usize) -> Option<u64> {
        self.places.get(position).copied()
    }

    pub fn name(&self, position: usize) -> &str {
        self.text(&self.labels[position])
    }

    /// Appends ` <name+0x10>` for the label that holds `place`, or else from the section before it. Most places
    /// that code names lie in its own function, so the label at `likely` is tried first.
    pub fn push_name(&self, place: u64, likely: usize, out: &mut String) {
        let holds = |&at: &usize| self.place(at).is_some_and(|start| start <= place && place < self.labels[at].end);
        let is_last = |&at: &usize| self.place(at + 1).is_none_or(|next| place < next);
        let searched = || self.places.partition_point(|&start| start <= place).checked_sub(1).filter(holds);
        let label =
            Some(likely).filter(holds).filter(is_last).or_else(searched).map(|at| (self.places[at], &self.labels[at]));
        let section = || {
            let (start, label) = self.sections[..self.sections.partition_point(|(start, _)| *start <= place)].last()?;
            Some((*start, label))
        };
        if let Some((start, label)) = label.or_else(section) {
            out.push_str(" <");
            out.push_str(self.text(label));
            if place > start {
                out.push_str("+0x");
                push_hex(place - start, out);
            }
            out.push('>');
        }
    }
}
