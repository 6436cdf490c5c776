//! i386 and x86-64, on iced.

mod common;
mod got;
mod padding;
mod text;

use iced_x86::{ConstantOffsets, Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

use self::common::{Common, Distance};
pub(crate) use self::padding::filler_len;
use crate::machine::{Machine, Scan, Shape, little_endian, signed};
use crate::{Form, Image, Instruction, Role};

type Decoded = iced_x86::Instruction;

pub(crate) struct X86 {
    bitness: u32,
    image: Image,
    got: Option<got::Tracker>,
    /// Whether [`common`] tells all that a scan needs of the instructions that it knows.
    scans_common: bool,
}

enum Found<'d, 'code> {
    Common(Common),
    Decoded(&'d Decoded, &'d Decoder<'code>),
}

/// The mask of `size` bytes, `offset` bytes into an instruction.
fn byte_field(offset: usize, size: usize) -> u128 {
    ((1 << (8 * size)) - 1) << (8 * offset)
}

/// The bytes that a direct branch can start with, prefixes included. A table spares a chain of unpredictable tests.
static STARTS_BRANCH: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] =
            matches!(byte, 0x0f | 0x70..=0x7f | 0xc7 | 0xe0..=0xe3 | 0xe8..=0xeb) || is_prefix(byte as u8, true);
        byte += 1;
    }
    table
};

const fn is_prefix(byte: u8, is_64: bool) -> bool {
    matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf2 | 0xf3) || (is_64 && byte & 0xf0 == 0x40)
}

fn prefix_len(bytes: &[u8], is_64: bool) -> usize {
    bytes.iter().take_while(|&&byte| is_prefix(byte, is_64)).count()
}

/// A quick test that most instructions pass, and no branch or padding does.
#[inline]
fn is_ordinary(decoded: &Decoded) -> bool {
    let first = decoded.op0_register();
    let may_be_nop = (decoded.mnemonic() == Mnemonic::Nop)
        | (first != Register::None) & ((first == decoded.memory_base()) | (first == decoded.op1_register()));
    !(may_be_nop | matches!(decoded.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64))
}

/// The size of the distance that ends a direct jump or call.
fn distance_size(decoded: &Decoded) -> Option<usize> {
    let long = match decoded.op0_kind() {
        OpKind::NearBranch16 => 2,
        OpKind::NearBranch32 | OpKind::NearBranch64 => 4,
        _ => return None,
    };
    let is_short = decoded.is_jcc_short() || decoded.is_jmp_short() || decoded.is_jcx_short();
    Some(if is_short || decoded.is_loop() || decoded.is_loopcc() { 1 } else { long })
}

impl X86 {
    pub fn new(bitness: u32, image: Image) -> Self {
        let got = image.global_pointer.filter(|_| bitness == 32).map(got::Tracker::new);
        Self { bitness, scans_common: bitness == 64 && !image.position_dependent, image, got }
    }

    fn wrap(&self, address: u64) -> u64 {
        address & (u64::MAX >> (64 - self.bitness))
    }

    /// The target of a branch that ends at `end` with a distance of `size` bytes.
    fn branch_target(&self, code: &[u8], address: u64, end: usize, size: usize) -> u64 {
        let distance = match code[..end].last_chunk() {
            Some(&word) => u32::from_le_bytes(word) >> (32 - 8 * size),
            None => code[end - size..end].iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)),
        };
        self.wrap(address.wrapping_add(end as u64).wrapping_add_signed(signed(distance, 8 * size as u32)))
    }

    fn form(&self, bytes: &[u8]) -> Form {
        match *bytes {
            [opcode @ (0x70..=0x7f | 0xeb), _] => Form::Branch(opcode.into()),
            [0x0f, opcode @ 0x80..=0x8f, _, _, _, _] => Form::Branch(u32::from(opcode) - 0x10),
            [0xe9, _, _, _, _] => Form::Branch(0xeb),
            _ if padding::nop_len(bytes, self.bitness == 64) == Some(bytes.len()) => Form::Padding,
            _ => Form::Plain,
        }
    }

    /// Decodes `code`, and calls `visit` with each instruction's offset. One that is invalid takes one byte.
    #[inline(always)]
    fn decode_all(&self, code: &[u8], address: u64, tries_common: bool, mut visit: impl FnMut(usize, Found<'_, '_>)) {
        let mut decoder = Decoder::new(self.bitness, code, DecoderOptions::NONE);
        let (mut decoded, mut offset) = (Decoded::default(), 0);
        while offset < code.len() {
            if tries_common && let Some(common) = common::decode(&code[offset..]) {
                visit(offset, Found::Common(common));
                offset += common.length;
                continue;
            }
            // This fails only past the end, and the byte at `offset` exists.
            let _ = decoder.set_position(offset);
            decoder.set_ip(address.wrapping_add(offset as u64));
            decoder.decode_out(&mut decoded);
            visit(offset, Found::Decoded(&decoded, &decoder));
            offset += if decoded.is_invalid() { 1 } else { decoded.len() };
        }
    }

    #[inline(always)]
    fn tile(&self, code: &[u8], offset: usize, found: &Found<'_, '_>) -> Instruction {
        let (length, form) = match *found {
            Found::Common(common) => (common.length, common.form),
            Found::Decoded(decoded, _) if decoded.is_invalid() => (1, Form::Undecoded),
            Found::Decoded(decoded, _) if is_ordinary(decoded) => (decoded.len(), Form::Plain),
            Found::Decoded(decoded, _) => (decoded.len(), self.form(&code[offset..offset + decoded.len()])),
        };
        Instruction { offset: offset as u32, length: length as u8, form }
    }

    fn scan_with(&mut self, scan: &mut Scan<'_>, mut each: impl FnMut(&Self, usize, &Found<'_, '_>)) {
        let mut got = self.got.take();
        if let Some(got) = &mut got {
            got.clear();
        }
        self.decode_all(
            scan.code,
            scan.address,
            self.scans_common,
            #[inline(always)]
            |offset, found| {
                each(self, offset, &found);
                match found {
                    Found::Common(Common { length, distance: Some(distance), .. }) => {
                        self.refer_distance(scan, offset, length, distance);
                    }
                    Found::Decoded(decoded, decoder) if !decoded.is_invalid() => {
                        self.scan_decoded(scan, offset, decoded, decoder, got.as_mut());
                    }
                    _ => {}
                }
            },
        );
        if let Some(got) = &mut got {
            got.refer(scan, &self.image);
        }
        self.got = got;
    }

    /// Records a `distance` in the instruction of `length` bytes at `offset`.
    fn refer_distance(&self, scan: &mut Scan<'_>, offset: usize, length: usize, distance: Distance) {
        let field_end = distance.offset + distance.size;
        let address = scan.address.wrapping_add((length - field_end) as u64);
        let target = self.branch_target(scan.code, address, offset + field_end, distance.size);
        scan.refer(offset as u32, distance.role, target, byte_field(distance.offset, distance.size));
    }

    fn scan_decoded(
        &self,
        scan: &mut Scan<'_>,
        offset: usize,
        decoded: &Decoded,
        decoder: &Decoder<'_>,
        got: Option<&mut got::Tracker>,
    ) {
        let mut is_absolute = false;
        if let Some(size) = distance_size(decoded) {
            let role = if decoded.flow_control() == FlowControl::Call { Role::Call } else { Role::Jump };
            self.refer_distance(scan, offset, decoded.len(), Distance { role, offset: decoded.len() - size, size });
        } else if decoded.is_ip_rel_memory_operand() || (self.image.position_dependent && decoded.len() >= 5) {
            is_absolute = self.refer_operands(scan, offset as u32, decoded, &decoder.get_constant_offsets(decoded));
        }
        if let Some(got) =
            got.filter(|_| is_ordinary(decoded) || padding::nop_len(&scan.code[offset..], false).is_none())
        {
            got.describe(scan, &self.image, offset as u32, decoded, (!is_absolute).then_some(decoder));
        }
    }

    /// The address in a displacement, other than one from the GOT.
    fn displacement(&self, decoded: &Decoded, constants: &ConstantOffsets) -> Option<(Role, u64)> {
        if decoded.is_ip_rel_memory_operand() {
            return Some((Role::Address, decoded.ip_rel_memory_address()));
        }
        let value = self.wrap(decoded.memory_displacement64());
        let is_thread_local = matches!(decoded.segment_prefix(), Register::FS | Register::GS);
        let is_on_stack = matches!(decoded.memory_base(), Register::RSP | Register::ESP);
        let is_alone = decoded.memory_base() == Register::None && decoded.memory_index() == Register::None;
        (constants.displacement_size() >= 4 && !is_thread_local && !is_on_stack && self.image.may_be_absolute(value))
            .then_some((if is_alone { Role::Address } else { Role::Possible }, value))
    }

    /// Records the addresses in a displacement and an immediate, and says whether there were any.
    fn refer_operands(&self, scan: &mut Scan<'_>, offset: u32, decoded: &Decoded, constants: &ConstantOffsets) -> bool {
        let before = scan.references.len();
        if let Some((role, target)) = self.displacement(decoded, constants) {
            let field = byte_field(constants.displacement_offset(), constants.displacement_size());
            scan.refer(offset, role, target, field);
        }
        if constants.immediate_size() >= 4 {
            let bytes = &scan.code[offset as usize + constants.immediate_offset()..][..constants.immediate_size()];
            let mut value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            if decoded.op_kinds().any(|kind| kind == OpKind::Immediate32to64) {
                value = signed(value, 32) as u64;
            }
            if self.image.may_be_absolute(value) {
                scan.refer(offset, Role::Possible, value, byte_field(constants.immediate_offset(), bytes.len()));
            }
        }
        scan.references.len() > before
    }
}

impl Machine for X86 {
    fn scan(&mut self, scan: &mut Scan<'_>) {
        self.scan_with(scan, |_, _, _| {});
    }

    fn split(&mut self, code: &[u8], _: u64, instructions: &mut Vec<Instruction>) {
        self.decode_all(
            code,
            0,
            self.bitness == 64,
            #[inline(always)]
            |offset, found| instructions.push(self.tile(code, offset, &found)),
        );
    }

    fn scan_and_split(&mut self, scan: &mut Scan<'_>, instructions: &mut Vec<Instruction>) {
        let code = scan.code;
        self.scan_with(scan, |this, offset, found| instructions.push(this.tile(code, offset, found)));
    }

    fn shape(&self, code: &[u8], address: u64, instruction: Instruction) -> Shape {
        // No instruction is the start of another, so the bytes need no length to be a key.
        let (key, bytes) = (little_endian(code, instruction), &code[instruction.range()]);
        if !STARTS_BRANCH[usize::from(key as u8)] {
            return Shape::fixed(key);
        }
        let size = match bytes[prefix_len(bytes, self.bitness == 64)..] {
            [0x70..=0x7f | 0xe0..=0xe3 | 0xe8 | 0xe9 | 0xeb, ref distance @ ..]
            | [0x0f, 0x80..=0x8f, ref distance @ ..]
            | [0xc7, 0xf8, ref distance @ ..] => distance.len(),
            _ => return Shape::fixed(key),
        };
        let target = self.branch_target(code, address, instruction.range().end, size);
        Shape::relative(key & !byte_field(bytes.len() - size, size), target)
    }

    fn text(&self, key: u128, out: &mut String) {
        let bytes = key.to_le_bytes();
        text::write(&bytes, &Decoder::new(self.bitness, &bytes, DecoderOptions::NONE).decode(), out);
    }

    fn named_text(&self, key: u128, name: &str, out: &mut String) {
        let (bytes, start) = (key.to_le_bytes(), out.len());
        let mut decoder = Decoder::new(self.bitness, &bytes, DecoderOptions::NONE);
        let decoded = decoder.decode();
        let constants = decoder.get_constant_offsets(&decoded);
        text::write(&bytes, &decoded, out);
        let has_immediate = constants.immediate_size() >= 4;
        let has_displacement = constants.displacement_size() >= 4;
        if self.displacement(&decoded, &constants).is_some() {
            text::replace_displacement(start, name, out);
        } else if has_displacement && !(has_immediate && self.image.position_dependent) {
            let suffix = if self.got.is_some() { "@GOTOFF" } else { "" };
            text::replace_displacement(start, &format!("{name}{suffix}"), out);
        } else if has_immediate {
            text::replace_immediate(start, name, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_common_instructions_agrees_with_iced() {
        let scan = |code: &[u8], scans_common| {
            let (mut blanked, mut references, mut instructions) = (code.to_vec(), Vec::new(), Vec::new());
            let mut scan = Scan { code, address: 0x7000, blanked: &mut blanked, references: &mut references };
            X86 { scans_common, ..X86::new(64, Image::default()) }.scan_and_split(&mut scan, &mut instructions);
            (blanked, references, instructions)
        };
        let mut known = 0;
        for rex in std::iter::once(None).chain((0x40..0x50).map(Some)) {
            for (escape, opcode) in
                [None, Some(0x0f)].into_iter().flat_map(|escape| (0..=255).map(move |at| (escape, at)))
            {
                for (modrm, sib) in (0..=255).flat_map(|modrm| [(modrm, 0x24), (modrm, 0xe5)]) {
                    let tail = [opcode, modrm, sib, 1, 0x82, 3, 0xf4, 5, 0x86, 7, 0x88];
                    let code: Vec<u8> = rex.into_iter().chain(escape).chain(tail).collect();
                    let Some(Common { length, .. }) = common::decode(&code) else { continue };
                    known += 1;
                    for code in [&code[..], &code[..length], &code[..length - 1]] {
                        assert_eq!(scan(code, true), scan(code, false), "{code:02x?}");
                    }
                }
            }
        }
        assert!(known > 1_000_000);
    }
}
