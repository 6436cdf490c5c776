//! One side of the comparison: its functions scanned, and its data cut where something points at it.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;
use whydiff_disasm::{Image, Role};
use whydiff_formats::elf::{Elf, Function, Names, Section};

use super::code::{Body, Decoders};
use super::data::{Attachment, find_attachments, find_cuts, find_unlisted_links};
use super::declared_links;
use super::index::Index;
use super::links::{Link, LinkKind, Target};
use super::sections::{Use, use_of};
use crate::Pair;
use crate::finding::fingerprint;
use crate::opaque::is_text;

/// The most zeros between a string's last letter and what comes next.
const LONGEST_PADDING: usize = 64;
/// Each reference reads the string that it leads to. Longer text is plain data, and follows only by the map.
const LONGEST_STRING: usize = 1 << 16;
/// The same for the end of another string. Rust runs megabytes of strings together, and refers to each.
const LONGEST_TAIL: usize = 1 << 10;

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
    start_index: Index,
    link_index: Index,
    cut_index: Index,
}

impl<'e> Binary<'e> {
    pub(super) fn pair(elves: Pair<&'e Elf<'e>>) -> Pair<Self> {
        let Pair { mut old, mut new } = elves.par_map(Self::unscanned);
        old.scan(None);
        new.scan(Some(&old));
        Pair::new(old, new).par_map(Self::with_data_cut)
    }

    fn unscanned(elf: &'e Elf<'e>) -> Self {
        let (functions, links) = rayon::join(|| elf.functions(), || declared_links::of_tables(elf));
        let links = declared_links::with_those_of_code(elf, &functions, links);
        let starts: Vec<_> = functions.iter().map(|function| function.places.start).collect();
        Self {
            names: Names::new(elf),
            start_index: Index::new(&starts, |&start| start),
            link_index: Index::new(&links, |link| link.place),
            cut_index: Index::default(),
            cuts: Vec::new(),
            modules: Vec::new(),
            attachments: Vec::new(),
            elf,
            image: elf.image(),
            functions,
            bodies: Vec::new(),
            links,
            starts,
        }
    }

    /// What `other` has already found is shared, and where it has the same code at the same place, not sought again.
    fn scan(&mut self, other: Option<&Self>) {
        let shapes: HashMap<u64, &Body> =
            other.iter().flat_map(|other| &other.bodies).map(|body| (body.shape, body)).collect();
        let reads_alike = |other: &&Self| {
            let is_plain = !self.image.position_dependent && self.image.global_pointer.is_none();
            let facts = |image: &Image| {
                (image.global_pointer, image.position_dependent, (!is_plain).then(|| image.mapped.clone()))
            };
            facts(&self.image) == facts(&other.image) && !self.elf.is_relocatable()
        };
        let known = |position: usize| {
            let (other, own) = (other.filter(reads_alike)?, &self.functions[position]);
            let twin = other.function_starting_at(own.places.start)?;
            let is_same = (other.functions[twin].arch, other.code(twin)) == (own.arch, self.code(position))
                && [self, other].iter().all(|binary| binary.links_in(own.places.clone()).is_empty());
            is_same.then(|| (other.bodies[twin].clone(), Vec::new()))
        };
        let scan = |decoders: &mut Decoders<'_>, position: usize| {
            known(position).unwrap_or_else(|| {
                let (mut body, corrections) = Body::scan(self.elf, &self.functions[position], &self.links, decoders);
                if let Some(twin) = shapes.get(&body.shape).filter(|twin| twin.blanked == body.blanked) {
                    body.blanked = twin.blanked.clone();
                }
                (body, corrections)
            })
        };
        let scanned: Vec<_> =
            (0..self.functions.len()).into_par_iter().map_init(|| Decoders::new(&self.image), scan).collect();
        for (body, corrections) in scanned {
            corrections.into_iter().for_each(|(link, target)| self.links[link].target = target);
            self.bodies.push(body);
        }
    }

    fn with_data_cut(self) -> Self {
        let mut binary = self;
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
        binary.links.reserve_exact(unlisted.len());
        binary.links.extend(unlisted);
        binary.links.sort_by_key(|link| link.place);
        binary.link_index = Index::new(&binary.links, |link| link.place);
        binary.cuts = find_cuts(&binary, targets);
        binary.cut_index = Index::new(&binary.cuts, |&cut| cut);
        binary.attachments = find_attachments(&binary);
        binary
    }

    pub(super) fn data_sections(&self) -> impl Iterator<Item = &'e Section<'e>> {
        self.elf.sections.iter().filter(|section| section.size() > 0 && use_of(self.elf, section) == Use::Data)
    }

    /// The places that code and links point at, other than by calls and jumps, in order.
    fn data_targets(&self) -> Vec<u64> {
        let is_data = |role| role == Role::Address || role == Role::Possible;
        let references = self.bodies.iter().flat_map(|body| &*body.references).filter(|found| is_data(found.role));
        let mut targets: Vec<u64> = references.map(|reference| reference.target).collect();
        targets.extend(self.links.iter().filter_map(Link::target_place));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// The position of the function that holds `place`.
    pub(super) fn function_at(&self, place: u64) -> Option<usize> {
        let position =
            self.start_index.count_before(&self.starts, |&start| start, place.saturating_add(1)).checked_sub(1)?;
        (place < self.functions[position].places.end).then_some(position)
    }

    pub(super) fn function_starting_at(&self, place: u64) -> Option<usize> {
        self.function_at(place).filter(|&position| self.starts[position] == place)
    }

    /// A function's bytes.
    pub(super) fn code(&self, function: usize) -> &'e [u8] {
        let function = &self.functions[function];
        self.elf[function.section].bytes(function.places.clone())
    }

    pub(super) fn links_in(&self, places: Range<u64>) -> &[Link<'e>] {
        let before = |limit| self.link_index.count_before(&self.links, |link| link.place, limit);
        self.links.get(before(places.start)..before(places.end)).unwrap_or_default()
    }

    pub(super) fn cuts_before(&self, limit: u64) -> usize {
        self.cut_index.count_before(&self.cuts, |&cut| cut, limit)
    }

    pub(super) fn is_cut(&self, place: u64) -> bool {
        self.cuts.get(self.cuts_before(place)) == Some(&place)
    }

    /// What lies between the cuts around `place`.
    pub(super) fn atom_at(&self, section: &Section<'_>, place: u64) -> Range<u64> {
        let (after, whole) = (self.cuts_before(place.saturating_add(1)), section.places());
        let start = after.checked_sub(1).map_or(whole.start, |before| self.cuts[before].max(whole.start));
        start..self.cuts.get(after).map_or(whole.end, |&next| next.min(whole.end))
    }

    /// The constant string at `place`, if nothing but zeros lies between its end and the next cut.
    pub(super) fn string_at(&self, place: u64) -> Option<&'e [u8]> {
        let section = self.elf.section_at(place).filter(|section| section.is_constant())?;
        let atom = self.atom_at(section, place);
        let longest = if place == atom.start { LONGEST_STRING } else { LONGEST_TAIL };
        let bytes = Some(section.bytes(place..atom.end)).filter(|bytes| bytes.len() <= longest)?;
        // The end comes first, since it rules most data out without reading the rest.
        let zeros = bytes.iter().rev().take(LONGEST_PADDING + 1).take_while(|&&byte| byte == 0).count();
        let (text, rest) = bytes.split_at(bytes.len() - zeros);
        let is_readable = |chunk: &[u8]| chunk.iter().fold(true, |all, &byte| all & (is_text(byte) | (byte >= 0x80)));
        let is_string = (1..=LONGEST_PADDING).contains(&zeros)
            && text.chunks(32).all(is_readable)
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
