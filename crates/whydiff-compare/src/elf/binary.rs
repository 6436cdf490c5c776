//! One side of the comparison: its functions scanned, and its data cut where something points at it.

use std::ops::Range;

use rayon::prelude::*;
use whydiff_disasm::{Image, Role};
use whydiff_formats::elf::{Elf, Function, Names, Section, abi};

use super::code::{Body, Decoders};
use super::data::{Attachment, find_attachments, find_cuts, find_unlisted_links};
use super::links::{self, Link, LinkKind, Target};
use super::sections::{Use, use_of};
use crate::finding::fingerprint;
use crate::opaque::is_text;

pub(super) struct Binary<'e> {
    pub(super) elf: &'e Elf<'e>,
    pub(super) image: Image,
    pub(super) names: Names<'e, 'e>,
    pub(super) functions: Vec<Function<'e>>,
    /// One for each function.
    pub(super) bodies: Vec<Body>,
    /// By place.
    pub(super) links: Vec<Link<'e>>,
    /// Where things in data sections start, in order. What lies between two cuts moves as one.
    pub(super) cuts: Vec<u64>,
    /// Embedded bitcode, in order.
    pub(super) modules: Vec<Range<u64>>,
    /// By place.
    pub(super) attachments: Vec<Attachment>,
    /// The functions' starts, packed for searching.
    starts: Vec<u64>,
}

impl<'e> Binary<'e> {
    pub(super) fn new(elf: &'e Elf<'e>) -> Self {
        let (image, functions) = (elf.image(), elf.functions());
        let mut links = links::collect(elf, &functions);
        let scan = |decoders: &mut Decoders<'_>, function| Body::scan(elf, function, &links, decoders);
        let scanned: Vec<_> = functions.par_iter().map_init(|| Decoders::new(&image), scan).collect();
        let mut bodies = Vec::with_capacity(scanned.len());
        for (body, corrections) in scanned {
            corrections.into_iter().for_each(|(link, target)| links[link].target = target);
            bodies.push(body);
        }
        let starts = functions.iter().map(|function| function.places.start).collect();
        let names = Names::new(elf);
        let (cuts, modules, attachments) = (Vec::new(), Vec::new(), Vec::new());
        let mut binary = Self { elf, image, names, functions, bodies, links, cuts, modules, attachments, starts };
        for section in binary.data_sections().collect::<Vec<_>>() {
            let found = whydiff_ir::bitcode::find_modules(&section.data).into_iter();
            binary
                .modules
                .extend(found.map(|range| section.place + range.start as u64..section.place + range.end as u64));
        }
        binary.modules.sort_by_key(|module| module.start);
        let mut targets = binary.data_targets();
        let unlisted = find_unlisted_links(&binary, &targets);
        targets.extend(unlisted.iter().filter_map(Link::target_place));
        binary.links.extend(unlisted);
        binary.links.sort_by_key(|link| link.place);
        binary.cuts = find_cuts(&binary, targets);
        binary.attachments = find_attachments(&binary);
        binary
    }

    pub(super) fn data_sections(&self) -> impl Iterator<Item = &'e Section<'e>> {
        self.elf.sections.iter().filter(|section| section.size() > 0 && use_of(self.elf, section) == Use::Data)
    }

    /// The places that code and links point at, other than by calls and jumps, in order.
    fn data_targets(&self) -> Vec<u64> {
        let is_data = |role| role == Role::Address || role == Role::Possible;
        let references = self.bodies.iter().flat_map(|body| &body.references).filter(|found| is_data(found.role));
        let mut targets: Vec<u64> = references.map(|reference| reference.target).collect();
        targets.extend(self.links.iter().filter_map(Link::target_place));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// The position of the function that holds `place`.
    pub(super) fn function_at(&self, place: u64) -> Option<usize> {
        let position = self.starts.partition_point(|&start| start <= place).checked_sub(1)?;
        (place < self.functions[position].places.end).then_some(position)
    }

    pub(super) fn function_starting_at(&self, place: u64) -> Option<usize> {
        self.starts.binary_search(&place).ok()
    }

    /// A function's bytes.
    pub(super) fn code(&self, function: usize) -> &'e [u8] {
        let function = &self.functions[function];
        self.elf[function.section].bytes(function.places.clone())
    }

    pub(super) fn links_in(&self, places: Range<u64>) -> &[Link<'e>] {
        links::within(&self.links, places)
    }

    /// What lies between the cuts around `place`.
    pub(super) fn atom_at(&self, section: &Section<'_>, place: u64) -> Range<u64> {
        let (after, whole) = (self.cuts.partition_point(|&cut| cut <= place), section.places());
        let start = after.checked_sub(1).map_or(whole.start, |before| self.cuts[before].max(whole.start));
        start..self.cuts.get(after).map_or(whole.end, |&next| next.min(whole.end))
    }

    /// The constant string at `place`, if nothing but zeros lies between its end and the next cut.
    pub(super) fn string_at(&self, place: u64) -> Option<&'e [u8]> {
        let section =
            self.elf.section_at(place).filter(|section| !section.has(abi::SHF_WRITE) && !section.is_code())?;
        let atom = self.atom_at(section, place);
        let bytes = section.bytes(place..atom.end);
        let (text, rest) = bytes.split_at(bytes.iter().position(|&byte| !is_text(byte) && byte < 0x80)?);
        let is_string = rest.len() <= 64
            && rest.iter().all(|&byte| byte == 0)
            && (text.is_ascii() || str::from_utf8(text).is_ok())
            // Zeros alone are a string only as the end of one.
            && (!text.is_empty() || rest.len() == 1 || (place > atom.start && section.bytes(place - 1..place) != [0]))
            && self.links_in(atom).is_empty();
        is_string.then_some(text)
    }

    /// A hash of what is at `place` that does not depend on the layout. It only guides pairing.
    pub(super) fn key(&self, place: u64, function_key: &impl Fn(usize) -> u64) -> u64 {
        if let Some(function) = self.function_at(place) {
            return function_key(function);
        }
        match self.links_in(place..place.saturating_add(1)).first().map(|link| (link.kind, link.target)) {
            Some((_, Target::Symbol(symbol, _))) => fingerprint(symbol.name),
            Some((LinkKind::Relocation(_), Target::Place(target))) => self.function_at(target).map_or(0, function_key),
            _ => self.string_at(place).map_or(0, fingerprint),
        }
    }

    pub(super) fn link_key(&self, link: &Link<'_>, function_key: &impl Fn(usize) -> u64) -> u64 {
        let target = match link.target {
            Target::Place(place) => self.key(place, function_key),
            Target::Symbol(symbol, addend) => fingerprint((symbol.name, addend)),
            Target::Number(number) => number as u64,
        };
        fingerprint((link.kind, target))
    }
}
