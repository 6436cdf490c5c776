//! Sections as parts, and machine code as a view for each named function, with references by name.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;
use rayon::prelude::*;
use whydiff_disasm::{Arch, Decoder, Image, Instruction, Reference, Role};

use crate::bytecode::{distinct, shortened};
use crate::record::hex;
use crate::{Container, Kind, ViewRole};

pub(super) struct Section {
    pub(super) name: String,
    pub(super) address: u64,
    /// In memory.
    pub(super) size: u64,
    /// What the file holds of it, with zeros for the tables that a view shows.
    pub(super) bytes: Vec<u8>,
    pub(super) is_code: bool,
}

/// What a file loads, and what it calls its addresses.
#[derive(Default)]
pub(super) struct Program {
    pub(super) sections: Vec<Section>,
    pub(super) names: BTreeMap<u64, String>,
    /// Where functions start, named or not.
    pub(super) starts: Vec<u64>,
}

struct Function<'a> {
    address: u64,
    code: &'a [u8],
    blanked: Vec<u8>,
    references: Vec<Reference>,
    instructions: Vec<Instruction>,
}

impl Program {
    pub(super) fn add_name(&mut self, address: u64, name: &[u8]) {
        self.names.entry(address).or_insert_with(|| shortened(crate::text::printable(name).into()));
    }

    pub(super) fn section_at(&self, address: u64) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| address.checked_sub(section.address).is_some_and(|at| at < section.size))
    }

    /// An address as the nearest name or section before it, and a distance.
    pub(super) fn describe(&self, address: u64) -> String {
        let Some(section) = self.section_at(address).map(|at| &self.sections[at]) else {
            return format!("{address:#x}");
        };
        match self.names.range(section.address..=address).next_back().unwrap_or((&section.address, &section.name)) {
            (&start, name) if start == address => name.clone(),
            (start, name) => format!("{name}+{:#x}", address - start),
        }
    }

    /// Adds the code and the other sections to `file`. Code that cannot be decoded is a part like any other.
    pub(super) fn finish(&mut self, arch: Option<Arch>, position_dependent: bool, file: &mut Container) {
        let labels = distinct(self.names.values().cloned());
        self.names.values_mut().zip(labels).for_each(|(name, label)| *name = label);
        let start = self.sections.iter().map(|section| section.address).min().unwrap_or(0);
        let end = self.sections.iter().map(|section| section.address.saturating_add(section.size)).max().unwrap_or(0);
        let image = Image { global_pointer: None, mapped: start..end, position_dependent };
        let contents: Vec<_> =
            self.sections.iter_mut().map(|section| Bytes::from(std::mem::take(&mut section.bytes))).collect();
        let mut pieces = Vec::new();
        for (section, bytes) in self.sections.iter().zip(&contents) {
            let end = section.address.checked_add(bytes.len() as u64).filter(|_| section.is_code && arch.is_some());
            let Some(end) = end else {
                file.add_part(format!("section {}", section.name), bytes.clone());
                continue;
            };
            let starts =
                self.starts.iter().chain(self.names.keys()).copied().filter(|at| (section.address..end).contains(at));
            let mut bounds: Vec<_> = starts.chain([section.address, end]).collect();
            bounds.sort_unstable();
            bounds.dedup();
            for pair in bounds.windows(2) {
                let code = &bytes[(pair[0] - section.address) as usize..(pair[1] - section.address) as usize];
                let title = self.names.get(&pair[0]).map(|name| format!("function {name}"));
                let title = title.or_else(|| (pair[0] == section.address).then(|| format!("code of {}", section.name)));
                pieces.push((title, pair[0], code));
            }
        }
        let Some(arch) = arch else { return };
        let decoder = || Decoder::new(arch, &image);
        let functions: Vec<_> =
            pieces.par_iter().map_init(decoder, |d, (_, at, code)| Function::new(d, *at, code)).collect();
        // A function with no name is called after its code, which does not change when it moves.
        let unnamed: Vec<_> = functions.iter().filter(|function| !self.names.contains_key(&function.address)).collect();
        let labels =
            distinct(unnamed.iter().map(|function| format!("code_{:08x}", crc32fast::hash(function.opening()))));
        self.names.extend(unnamed.iter().map(|function| function.address).zip(labels));
        let listings: Vec<_> =
            functions.par_iter().map_init(decoder, |d, function| function.listing(d, self)).collect();
        let mut views: Vec<(String, String)> = Vec::new();
        for ((title, ..), listing) in pieces.into_iter().zip(listings) {
            match (title, views.last_mut()) {
                (None, Some((_, text))) => text.push_str(&listing),
                (title, _) => views.push((title.unwrap_or_default(), listing)),
            }
        }
        views.into_iter().for_each(|(title, text)| file.add_view(title, ViewRole::Structure, Some(Kind::Code), text));
    }
}

impl<'a> Function<'a> {
    fn new(decoder: &mut Decoder, address: u64, code: &'a [u8]) -> Self {
        let (mut blanked, mut references, mut instructions) = (code.to_vec(), Vec::new(), Vec::new());
        decoder.scan_and_split(code, address, &mut blanked, &mut references, &mut instructions);
        Self { address, code, blanked, references, instructions }
    }

    /// Enough to tell most functions apart, and little enough that most edits leave the name alone.
    fn opening(&self) -> &[u8] {
        &self.blanked[..self.blanked.len().min(64)]
    }

    /// Each instruction with its bytes, in which the bits of references are zero.
    fn listing(&self, decoder: &mut Decoder, program: &Program) -> String {
        let mut text = format!("{}:\n", program.describe(self.address));
        let mut references = &self.references[..];
        for &instruction in &self.instructions {
            let own;
            (own, references) =
                references.split_at(references.partition_point(|r| (r.offset as usize) < instruction.range().end));
            let mut names = own.iter().map(|reference| match reference.target.wrapping_sub(self.address) {
                _ if reference.role == Role::HighPart => "(high part)".into(),
                offset if offset < self.code.len() as u64 => {
                    format!(".{:+}", offset as i64 - i64::from(instruction.offset))
                }
                _ => program.describe(reference.target),
            });
            text.push_str("  ");
            decoder.write(self.code, self.address, instruction, names.next().as_deref(), &mut text);
            names.for_each(|name| _ = write!(text, " and {name}"));
            _ = writeln!(text, "  ; {}", hex(&self.blanked[instruction.range()]));
        }
        text
    }
}
