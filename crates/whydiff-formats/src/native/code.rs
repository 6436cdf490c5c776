//! Machine code as a listing for each function.

use std::ops::Range;

use bstr::ByteSlice;
use whydiff_disasm::{Decoder, Form, Instruction, Reference, Role};

use super::program::Program;
use crate::listing::{Listing, Unit};
use crate::{Kind, View};

/// Makes a decoder for each thread.
pub(super) type Maker = Box<dyn Fn() -> Decoder + Send + Sync>;

/// After these, the next instruction runs only if something jumps to it.
const STOPS: [&str; 9] = ["ret", "jmp", "int3", "ud2", "hlt", "b", "br", "brk", "udf"];

/// A stretch of instructions.
pub(super) struct Decoded<'a> {
    pub(super) address: u64,
    code: &'a [u8],
    blanked: Vec<u8>,
    pub(super) references: Vec<Reference>,
    instructions: Vec<Instruction>,
}

/// The extent of each function, with the padding after it.
pub(super) fn functions(program: &Program) -> Vec<Range<u64>> {
    let mut functions = Vec::new();
    for section in
        program.sections.iter().filter(|section| section.is_code && section.size == section.bytes.len() as u64)
    {
        let starts =
            program.starts.range(section.range()).chain(program.names.range(section.range()).map(|name| name.0));
        let mut bounds: Vec<_> = starts.copied().chain([section.address, section.range().end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        functions.extend(bounds.array_windows().map(|&[start, end]| start..end));
    }
    functions
}

/// The stretches of a function in order, each with whether it is data.
pub(super) fn stretches(program: &Program, function: Range<u64>) -> Vec<(Range<u64>, bool)> {
    let (mut stretches, mut position) = (Vec::new(), function.start);
    let before = program.data_in_code.range(..function.start).next_back();
    for (&start, &end) in before.into_iter().chain(program.data_in_code.range(function.clone())) {
        let (start, end) = (start.max(position), end.clamp(position, function.end));
        stretches.extend([(position..start, false), (start..end, true)]);
        position = end.max(start);
    }
    stretches.push((position..function.end, false));
    stretches.retain(|(range, _)| !range.is_empty());
    stretches
}

pub(super) fn list(program: &Program, decoder: &mut Decoder, function: Range<u64>) -> Option<View> {
    let name = program.names.get(&function.start);
    let mut listing = Listing::new(name.map_or(Unit::Unnamed, |_| Unit::Named("function")));
    listing.label(function.start, format_args!("{}:", name.map_or("function", |name| name)));
    for (range, is_data) in stretches(program, function.clone()) {
        if is_data {
            super::data::list(program, &mut listing, function.start, range);
        } else {
            Decoded::new(program, decoder, range).list(program, decoder, &function, &mut listing);
        }
    }
    let title = name.map_or_else(|| format!("function at {:#x}", function.start), |name| format!("function {name}"));
    listing.into_view(title, Some(Kind::Code))
}

impl<'a> Decoded<'a> {
    pub(super) fn new(program: &'a Program, decoder: &mut Decoder, range: Range<u64>) -> Self {
        let (address, code) =
            (range.start, program.section_at(range.start).map_or(&[][..], |section| section.stored(range)));
        let (mut blanked, mut references, mut instructions) = (code.to_vec(), Vec::new(), Vec::new());
        decoder.scan_and_split(code, address, &mut blanked, &mut references, &mut instructions);
        let mut decoded = Self { address, code, blanked, references, instructions };
        if program.indexes_from_base && decoded.references.iter().any(|reference| reference.target == program.base) {
            decoded.add_references_from_base(program, decoder);
        }
        decoded
    }

    /// Takes the displacement of an operand like `0x6c94(%rdx,%rax,4)` for an offset, if a section is there.
    fn add_references_from_base(&mut self, program: &Program, decoder: &mut Decoder) {
        let mut text = String::new();
        for &instruction in self.instructions.iter().filter(|instruction| instruction.length >= 7) {
            text.clear();
            decoder.write(self.code, self.address, instruction, None, &mut text);
            let operand = text.split_once("(%r").filter(|(_, rest)| {
                !rest.starts_with("sp") && rest.split(')').next().is_some_and(|registers| registers.contains(','))
            });
            let digits =
                operand.and_then(|(before, _)| before.rsplit_once("0x")).filter(|(before, _)| !before.ends_with('-'));
            let Some(offset) = digits.and_then(|(_, digits)| u32::from_str_radix(digits, 16).ok()) else { continue };
            let (target, bytes) = (program.base.wrapping_add(offset.into()), &mut self.blanked[instruction.range()]);
            if let Some(at) = bytes.find(offset.to_le_bytes()).filter(|_| program.section_at(target).is_some()) {
                bytes[at..at + 4].fill(0);
                self.references.push(Reference { offset: instruction.offset, role: Role::Address, target });
            }
        }
        self.references.sort_by_key(|reference| reference.offset);
    }

    /// Each instruction with its bytes, in which the bits of references are zero.
    fn list(&self, program: &Program, decoder: &mut Decoder, function: &Range<u64>, listing: &mut Listing) {
        let whole = self.address..self.address + self.code.len() as u64;
        listing.reserve(self.instructions.len());
        let mut notes = program.notes.range(whole.clone()).map(|note| *note.0).peekable();
        let mut pointers = program.pointers.range(whole).peekable();
        let (mut references, mut text) = (&self.references[..], String::new());
        for &instruction in &self.instructions {
            let (bytes, address) = (&self.code[instruction.range()], self.address + u64::from(instruction.offset));
            let end = address + bytes.len() as u64;
            let mut own;
            (own, references) = references
                .split_at(references.iter().take_while(|r| (r.offset as usize) < instruction.range().end).count());
            let has_notes = std::iter::from_fn(|| notes.next_if(|&note| note < end)).count() > 0;
            let relocated: Vec<_> = std::iter::from_fn(|| pointers.next_if(|pointer| *pointer.0 < end)).collect();
            // `text` is still that of the last instruction listed.
            let has_stopped = || text.split_whitespace().take(2).any(|word| STOPS.contains(&word));
            let is_trap = (bytes == [0xcc] || bytes.iter().all(|&byte| byte == 0)) && has_stopped();
            if (is_trap || instruction.form == Form::Padding)
                && instruction.offset > 0
                && !has_notes
                && relocated.is_empty()
            {
                listing.pad(bytes);
                continue;
            }
            if has_notes {
                program.write_notes(listing, address..end);
            }
            // Where a file lists its absolute addresses, any other number is only a number.
            let is_number = program.relocates_code && relocated.is_empty();
            let mut shown = &self.blanked[instruction.range()];
            if is_number && own.iter().all(|reference| reference.role == Role::Possible) {
                (own, shown) = (&[], bytes);
            }
            text.clear();
            decoder.write(self.code, self.address, instruction, own.first().map(|_| "\0"), &mut text);
            listing.line_at(function.start, address, bytes.len() as u64);
            let (before, after) = own.first().and_then(|_| text.split_once('\0')).unwrap_or((&text, ""));
            listing.add_text(before);
            for (position, &Reference { role, target, .. }) in own.iter().enumerate() {
                listing.add_text(if position == 0 { "" } else { " and " });
                match role {
                    Role::HighPart => listing.add("(high part)"),
                    _ if function.contains(&target) => {
                        listing.refer(target, format_args!("{:x}", target - function.start))
                    }
                    _ => program.refer(listing, target),
                }
            }
            [after, "  ; "].into_iter().for_each(|words| listing.add_text(words));
            listing.add_hex(shown);
            for (at, pointer) in relocated {
                listing.add(format_args!(", {} from byte {}", pointer.sort, at - address));
            }
        }
    }
}
