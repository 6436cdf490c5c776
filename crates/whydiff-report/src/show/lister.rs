//! Writes instructions, one on each line, as objdump lays them out.

use std::fmt::Write;

use serde_json::json;
use whydiff_disasm::{Arch, Decoder, Form, Image, Instruction, Reference, Role, push_hex};
use whydiff_formats::elf::{Elf, Relocation, Section, SourceLines, Symbol};
use whydiff_formats::text::printable;

use super::Options;
use super::dump::{push_address, push_byte};
use super::labels::Labels;

/// About how many bytes of text a byte of code makes.
const TEXT_PER_BYTE: usize = 16;
const IA64_BUNDLE: u64 = 16;

type Patch<'e> = (&'e Relocation, Option<&'e Symbol<'e>>);

/// What all threads share.
pub(super) struct Program<'e> {
    pub elf: Option<&'e Elf<'e>>,
    pub options: &'e Options,
    pub image: Image,
    pub labels: Labels<'e>,
    /// Those of an object, by place.
    pub relocations: Vec<Patch<'e>>,
}

/// A function, a part of one, or the filler after one: bytes of one instruction set, or data if it has none.
pub(super) struct Run<'e> {
    pub code: &'e [u8],
    pub place: u64,
    pub address: u64,
    pub arch: Option<Arch>,
    pub section: Option<&'e Section<'e>>,
}

/// One thread's state.
pub(super) struct Lister<'p, 'e> {
    program: &'p Program<'e>,
    decoders: Vec<(Arch, Decoder)>,
    source: Option<SourceLines<'e>>,
    instructions: Vec<Instruction>,
    references: Vec<Reference>,
    blanked: Vec<u8>,
}

/// One instruction, and what is known about it.
struct Line<'l> {
    run: &'l Run<'l>,
    instruction: Instruction,
    /// The position of the label that it stands under, if that is not `usize::MAX`.
    label: usize,
    /// An address that it makes and its text does not show.
    reference: Option<u64>,
    patches: &'l [Patch<'l>],
}

impl<'p, 'e> Lister<'p, 'e> {
    pub fn new(program: &'p Program<'e>) -> Self {
        let source = program.elf.filter(|_| program.options.lines).and_then(Elf::source_lines);
        Self {
            program,
            decoders: Vec::new(),
            source,
            instructions: Vec::new(),
            references: Vec::new(),
            blanked: Vec::new(),
        }
    }

    pub fn render(&mut self, runs: &[Run<'_>]) -> String {
        let mut out = String::with_capacity(TEXT_PER_BYTE * runs.iter().map(|run| run.code.len()).sum::<usize>());
        runs.iter().for_each(|run| self.render_run(run, &mut out));
        out
    }

    /// Fills the instructions and the references, and returns the position of the run's decoder.
    fn decode(&mut self, run: &Run<'_>) -> Option<usize> {
        self.instructions.clear();
        self.references.clear();
        let Some(arch) = run.arch else {
            split_data(run, &mut self.instructions);
            return None;
        };
        let position = self.decoders.iter().position(|(known, _)| *known == arch).unwrap_or_else(|| {
            self.decoders.push((arch, Decoder::new(arch, &self.program.image)));
            self.decoders.len() - 1
        });
        let decoder = &mut self.decoders[position].1;
        // In an object, the operands are yet to be filled in.
        if self.program.elf.is_some_and(|elf| !elf.is_relocatable()) {
            run.code.clone_into(&mut self.blanked);
            decoder.scan_and_split(
                run.code,
                run.address,
                &mut self.blanked,
                &mut self.references,
                &mut self.instructions,
            );
            self.references.retain(|reference| matches!(reference.role, Role::Address | Role::Call | Role::Jump));
        } else {
            decoder.split(run.code, run.address, &mut self.instructions);
        }
        decoder.prepare(run.code, &self.instructions);
        Some(position)
    }

    fn render_run(&mut self, run: &Run<'_>, out: &mut String) {
        let (program, position) = (self.program, self.decode(run));
        let mut decoder = position.map(|position| &mut self.decoders[position].1);
        let (labels, is_json) = (&program.labels, program.options.json);
        let last = run.section.map_or(run.address.wrapping_add(run.code.len() as u64), |s| s.address + s.size());
        let width = ((last | 1).ilog2() as usize / 4 + 1) / 4 * 4 + 4;
        let mut next_label = labels.first_from(run.place);
        let mut references = &self.references[..];
        let mut patches =
            &program.relocations[program.relocations.partition_point(|(entry, _)| entry.place < run.place)..];
        let mut shown_source = None;
        for &instruction in &self.instructions {
            let (offset, end) = (u64::from(instruction.offset), instruction.range().end as u64);
            let (place, address) = (run.place.wrapping_add(offset), run.address.wrapping_add(offset));
            while let Some(start) = labels.place(next_label).filter(|&start| start <= place) {
                if !is_json {
                    out.push('\n');
                    push_address(address - (place - start), 2 * program.elf.map_or(8, Elf::word_size), '0', out);
                    out.extend([" <", labels.name(next_label), ">:\n"]);
                }
                next_label += 1;
            }
            let own_references = take(&mut references, |reference| reference.offset <= instruction.offset);
            let line = Line {
                run,
                instruction,
                label: next_label.wrapping_sub(1),
                reference: own_references.first().map(|reference| reference.target),
                patches: take(&mut patches, |(entry, _)| patched_offset(run, entry) < end),
            };
            let source = self.source.as_ref().and_then(|source| source.at(place));
            if is_json {
                program.push_json(&line, decoder.as_deref_mut(), source, out);
                continue;
            }
            if let Some((file, number)) = source.filter(|_| source != shown_source) {
                let _ = writeln!(out, "{}:{number}", printable(file.as_bytes()));
                shown_source = source;
            }
            push_address(address, width, ' ', out);
            out.push_str(":\t");
            if program.options.bytes {
                push_bytes(&line, out);
            }
            program.push_text(&line, decoder.as_deref_mut(), out);
            out.push('\n');
            for patch in line.patches {
                let _ = writeln!(out, "\t\t\t{}", program.describe(run, patch));
            }
        }
    }
}

/// Splits the items for which `is_due` holds off the front.
#[inline]
fn take<'s, T>(items: &mut &'s [T], is_due: impl Fn(&T) -> bool) -> &'s [T] {
    let due;
    (due, *items) = items.split_at(items.iter().take_while(|item| is_due(item)).count());
    due
}

/// The offset in a run that a relocation patches. On IA-64, its low bits number a slot.
fn patched_offset(run: &Run<'_>, entry: &Relocation) -> u64 {
    let offset = entry.place - run.place;
    if run.arch == Some(Arch::Ia64) { offset + (offset % IA64_BUNDLE).min(2) * 5 } else { offset }
}

fn split_data(run: &Run<'_>, pieces: &mut Vec<Instruction>) {
    let mut offset = 0;
    while offset < run.code.len() {
        let fits =
            |&size: &usize| offset + size <= run.code.len() && (run.address as usize + offset).is_multiple_of(size);
        let length = [4, 2].into_iter().find(fits).unwrap_or(1);
        pieces.push(Instruction { offset: offset as u32, length: length as u8, form: Form::Undecoded });
        offset += length;
    }
}

fn push_bytes(line: &Line<'_>, out: &mut String) {
    let usual = match line.run.arch {
        Some(Arch::I386 | Arch::X86_64) => 7,
        Some(Arch::S390x | Arch::Ia64) => 6,
        _ => 4,
    };
    let bytes = &line.run.code[line.instruction.range()];
    for &byte in bytes {
        push_byte(byte, out);
        out.push(' ');
    }
    (bytes.len()..usual).for_each(|_| out.push_str("   "));
    out.push('\t');
}

impl Program<'_> {
    /// Appends an instruction's text, and returns the address that it names.
    fn push_text(&self, line: &Line<'_>, decoder: Option<&mut Decoder>, out: &mut String) -> Option<u64> {
        let Some(decoder) = decoder else {
            self.push_data(line, out);
            return None;
        };
        let mut shown = None;
        decoder.write_with(line.run.code, line.run.address, line.instruction, out, |target, out| {
            shown = shown.or(Some(target));
            self.push_target(line, target, out);
        });
        if let Some(target) = line.reference.filter(|_| shown.is_none()) {
            out.push_str(match line.run.arch {
                Some(Arch::Aarch64 | Arch::Ia64) => "        // ",
                Some(Arch::Arm | Arch::Thumb) => "        @ ",
                _ => "        # ",
            });
            self.push_target(line, target, out);
        }
        shown.or(line.reference)
    }

    fn push_data(&self, line: &Line<'_>, out: &mut String) {
        let bytes = &line.run.code[line.instruction.range()];
        let place = line.run.place + u64::from(line.instruction.offset);
        let value = self.elf.and_then(|elf| elf.number_at(place, bytes.len())).unwrap_or(0);
        let directive = [".byte", ".short", ".word"][bytes.len() / 2];
        let _ = write!(out, "{directive:6} 0x{value:0digits$x}", digits = 2 * bytes.len());
    }

    fn push_target(&self, line: &Line<'_>, target: u64, out: &mut String) {
        if !self.labels.has_symbols {
            out.push_str("0x");
            return push_hex(target, out);
        }
        push_hex(target, out);
        // Until it is linked, an operand's number says nothing. A local label's is already right.
        match (line.patches.iter().find_map(|(_, symbol)| *symbol), self.elf) {
            (Some(symbol), Some(elf)) if symbol.name.is_empty() => out.extend([" <", &elf.symbol_label(symbol), ">"]),
            (Some(symbol), _) if !symbol.is_marker() => out.extend([" <", &self.labels.spell(symbol.name), ">"]),
            _ => self.labels.push_name(
                target.wrapping_add(line.run.place.wrapping_sub(line.run.address)),
                line.label,
                out,
            ),
        }
    }

    fn describe(&self, run: &Run<'_>, &(entry, symbol): &Patch<'_>) -> String {
        let Some(elf) = self.elf else { return String::new() };
        let name = match symbol {
            Some(symbol) if symbol.name.is_empty() => elf.symbol_label(symbol).into(),
            Some(symbol) => self.labels.spell(symbol.name),
            None => "".into(),
        };
        let addend = match entry.addend.unwrap_or(0) {
            0 => String::new(),
            addend => format!("{}{:#x}", if addend < 0 { '-' } else { '+' }, addend.unsigned_abs()),
        };
        format!("{:x}: {}\t{name}{addend}", run.address + (entry.place - run.place), elf.relocation_name(entry.kind))
    }

    fn push_json(&self, line: &Line<'_>, decoder: Option<&mut Decoder>, source: Option<(&str, u32)>, out: &mut String) {
        let (mut text, mut bytes) = (String::new(), String::new());
        let target = self.push_text(line, decoder, &mut text);
        line.run.code[line.instruction.range()].iter().for_each(|&byte| push_byte(byte, &mut bytes));
        let address = line.run.address.wrapping_add(line.instruction.offset.into());
        let _ = write!(out, r#",{{"address":{address},"bytes":"{bytes}","text":{}"#, json!(text.trim_start()));
        let relocations: Vec<String> = line.patches.iter().map(|patch| self.describe(line.run, patch)).collect();
        let optional = [
            ("section", line.run.section.map(|section| json!(section.label()))),
            ("function", self.labels.place(line.label).map(|_| json!(self.labels.name(line.label)))),
            ("target", target.map(|target| json!(target))),
            ("source", source.map(|(file, number)| json!({"file": file, "line": number}))),
            ("relocations", (!relocations.is_empty()).then(|| json!(relocations))),
        ];
        for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            let _ = write!(out, r#","{key}":{value}"#);
        }
        out.push('}');
    }
}
