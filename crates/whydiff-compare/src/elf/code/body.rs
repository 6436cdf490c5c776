//! A function's code, split into what depends on the layout and what does not.

use std::sync::Arc;

use whydiff_disasm::{Arch, Decoder, Form, Image, Instruction, Reference, Role};
use whydiff_formats::elf::{Elf, Function, Origin};

use crate::elf::links::{self, Link, LinkKind, Target};
use crate::finding::fingerprint;

/// Bytes that no decoder reads are aligned in words of this size.
const UNDECODED_WORD: usize = 4;

#[derive(Clone)]
pub(in crate::elf) struct Body {
    /// The code with every bit that encodes an address set to zero.
    pub(in crate::elf) blanked: Arc<[u8]>,
    pub(in crate::elf) references: Arc<[Reference]>,
    /// A hash of `blanked`.
    pub(in crate::elf) shape: u64,
}

/// One thread's decoders and buffers.
pub(in crate::elf) struct Decoders<'i> {
    image: &'i Image,
    made: Vec<(Arch, Decoder)>,
    references: Vec<Reference>,
    blanked: Vec<u8>,
    instructions: Vec<Instruction>,
}

impl<'i> Decoders<'i> {
    pub(in crate::elf) fn new(image: &'i Image) -> Self {
        Self { image, made: Vec::new(), references: Vec::new(), blanked: Vec::new(), instructions: Vec::new() }
    }

    pub(super) fn get(&mut self, arch: Arch) -> &mut Decoder {
        let position = self.made.iter().position(|(made, _)| *made == arch).unwrap_or_else(|| {
            self.made.push((arch, Decoder::new(arch, self.image)));
            self.made.len() - 1
        });
        &mut self.made[position].1
    }

    pub(super) fn split(&mut self, function: &Function<'_>, code: &[u8]) -> Vec<Instruction> {
        let mut instructions = Vec::with_capacity(code.len() / 3);
        match function.arch {
            Some(arch) => self.get(arch).split(code, function.places.start, &mut instructions),
            None => instructions.extend(
                code.chunks(UNDECODED_WORD).zip((0..).step_by(UNDECODED_WORD)).map(|(word, offset)| Instruction {
                    offset,
                    length: word.len() as u8,
                    form: Form::Undecoded,
                }),
            ),
        }
        instructions
    }
}

impl Body {
    /// Also returns better targets for some of `all_links`, by position.
    pub(in crate::elf) fn scan<'e>(
        elf: &Elf<'_>,
        function: &Function<'_>,
        all_links: &[Link<'e>],
        decoders: &mut Decoders<'_>,
    ) -> (Self, Vec<(usize, Target<'e>)>) {
        let (code, start) = (elf[function.section].bytes(function.places.clone()), function.places.start);
        let mut blanked = std::mem::take(&mut decoders.blanked);
        code.clone_into(&mut blanked);
        let mut references = std::mem::take(&mut decoders.references);
        references.clear();
        let mut instructions = std::mem::take(&mut decoders.instructions);
        instructions.clear();
        match function.arch.map(|arch| decoders.get(arch)) {
            Some(decoder) if function.origin == Origin::Gap => {
                decoder.scan_and_split(code, start, &mut blanked, &mut references, &mut instructions);
            }
            Some(decoder) => decoder.scan(code, start, &mut blanked, &mut references),
            None => {}
        }
        let links = links::within(all_links, function.places.clone());
        let mut corrections = Vec::new();
        if elf.is_relocatable() && !links.is_empty() {
            let first = all_links.partition_point(|link| link.place < start);
            let relocated = Relocated { code, start, instructions: decoders.split(function, code) };
            corrections = relocated.apply(function.arch, links.iter().zip(first..), &mut blanked, &mut references);
        }
        for link in links {
            let offset = (link.place - start) as usize;
            blanked[offset..(offset + usize::from(link.width)).min(code.len())].fill(0);
        }
        if function.origin != Origin::Unwind
            && function.origin != Origin::Stub
            && looks_like_data(elf, function, &references, &instructions)
        {
            references.iter_mut().for_each(|reference| reference.role = Role::Possible);
        }
        let body = Self {
            shape: fingerprint(&blanked),
            blanked: blanked.as_slice().into(),
            references: references.as_slice().into(),
        };
        (decoders.references, decoders.blanked, decoders.instructions) = (references, blanked, instructions);
        (body, corrections)
    }
}

/// Hand-written assembly keeps tables among its code, and these decode to references that lead nowhere.
fn looks_like_data(
    elf: &Elf<'_>,
    function: &Function<'_>,
    references: &[Reference],
    instructions_of_gap: &[Instruction],
) -> bool {
    let code = elf[function.section].bytes(function.places.clone());
    let leads_nowhere = |reference: &Reference| match reference.role {
        _ if elf.is_relocatable() || reference.target == 0 || function.places.contains(&reference.target) => false,
        Role::Call | Role::Jump => elf.section_at(reference.target).is_none_or(|home| !home.is_code()),
        Role::Address => function.origin == Origin::Gap && reference.target.abs_diff(function.places.start) > 1 << 28,
        _ => false,
    };
    let is_text = || code.len() >= 8 && code.iter().all(|&byte| crate::opaque::is_text(byte) || byte == 0);
    let has_undecoded = || instructions_of_gap.iter().any(|instruction| instruction.form == Form::Undecoded);
    // Arm keeps constants after each function, and its decoder knows them.
    let keeps_constants = matches!(function.arch, Some(Arch::Arm | Arch::Thumb));
    references.iter().any(leads_nowhere)
        || (function.origin == Origin::Gap
            && !references.is_empty()
            && (is_text() || (!keeps_constants && has_undecoded())))
}

/// A function of an object, where relocations say what the operands will be.
struct Relocated<'c> {
    code: &'c [u8],
    start: u64,
    instructions: Vec<Instruction>,
}

impl Relocated<'_> {
    /// Drops the references of relocated instructions, which are placeholders, and restores their bytes.
    fn apply<'l, 'e: 'l>(
        &self,
        arch: Option<Arch>,
        links: impl Iterator<Item = (&'l Link<'e>, usize)>,
        blanked: &mut [u8],
        references: &mut Vec<Reference>,
    ) -> Vec<(usize, Target<'e>)> {
        let (mut corrections, mut dropped) = (Vec::new(), Vec::new());
        for (link, position) in links {
            let offset = (link.place - self.start) as usize;
            let span = match arch {
                Some(Arch::Ia64) => offset & !15..(offset | 15) + 1,
                _ => self.instructions[self.instructions.partition_point(|i| i.offset as usize <= offset) - 1].range(),
            };
            let span = span.start..span.end.min(self.code.len());
            let own = references.partition_point(|reference| (reference.offset as usize) < span.start);
            let own = references[own..].iter().take_while(|reference| (reference.offset as usize) < span.end);
            // On RISC-V a branch within the function has a relocation, and is filled in as well.
            let is_filled_in =
                own.clone().any(|found| Some(found.target) == link.target_place() && found.role == Role::Jump);
            if is_filled_in {
                continue;
            }
            // x86 counts from the end of the instruction, so the addend alone falls short of the target.
            let is_relative = own.clone().any(|reference| reference.role != Role::Possible);
            if matches!((arch, link.kind), (Some(Arch::I386 | Arch::X86_64), LinkKind::Relocation(_))) && is_relative {
                let short = (span.end - offset) as i64;
                corrections.push((
                    position,
                    match link.target {
                        Target::Place(place) => Target::Place(place.wrapping_add_signed(short)),
                        Target::Symbol(symbol, addend) => Target::Symbol(symbol, addend.wrapping_add(short)),
                        number => number,
                    },
                ));
            }
            dropped.extend(own.map(|reference| reference.offset));
            blanked[span.clone()].copy_from_slice(&self.code[span]);
        }
        dropped.sort_unstable();
        references.retain(|reference| dropped.binary_search(&reference.offset).is_err());
        corrections
    }
}
