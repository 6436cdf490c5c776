//! The interface over all architectures.

use std::ops::Range;

use foldhash::HashMap;

use crate::machine::{Machine, Scan, little_endian};
use crate::text::{push_data, push_hex};
use crate::{Arch, Form, Image, Instruction, Reference, aarch64, riscv, x86};

/// More texts than this would no longer fit the processor's caches.
const REMEMBERED_TEXTS: usize = 100_000;

/// Reads the machine code of one file. It is cheap to make; keep one for each thread, as it reuses its buffers.
pub struct Decoder {
    machine: Box<dyn Machine>,
    /// Most instructions of a file repeat, and looking their text up is many times faster than formatting it.
    remembered: HashMap<u128, Range<u32>>,
    texts: String,
}

impl Decoder {
    /// A decoder for code that is loaded in `image`.
    pub fn new(arch: Arch, image: &Image) -> Self {
        let image = image.clone();
        let machine: Box<dyn Machine> = match arch {
            Arch::I386 => Box::new(x86::X86::new(32, image)),
            Arch::X86_64 => Box::new(x86::X86::new(64, image)),
            Arch::Aarch64 => Box::new(aarch64::Aarch64::default()),
            Arch::Riscv32 => Box::new(riscv::Riscv::new(disc_v::Isa::Rv32, image)),
            Arch::Riscv64 => Box::new(riscv::Riscv::new(disc_v::Isa::Rv64, image)),
            _ => Box::new(Bytes),
        };
        Self { machine, remembered: HashMap::default(), texts: String::new() }
    }

    /// Appends the references of the function `code`, which lies at `address`, in the order of their offsets. Zeroes
    /// exactly the bits that encode them in `blanked`, which must hold a copy of `code`.
    pub fn scan(&mut self, code: &[u8], address: u64, blanked: &mut [u8], references: &mut Vec<Reference>) {
        let first = references.len();
        self.machine.scan(&mut Scan { code, address, blanked, references });
        references[first..].sort_by_key(|reference| reference.offset);
    }

    /// Appends instructions that tile `code` exactly.
    pub fn split(&mut self, code: &[u8], _address: u64, instructions: &mut Vec<Instruction>) {
        self.machine.split(code, instructions);
    }

    /// [`Self::scan`] and [`Self::split`], in one pass where that is faster.
    pub fn scan_and_split(
        &mut self,
        code: &[u8],
        address: u64,
        blanked: &mut [u8],
        references: &mut Vec<Reference>,
        instructions: &mut Vec<Instruction>,
    ) {
        let first = references.len();
        self.machine.scan_and_split(&mut Scan { code, address, blanked, references }, instructions);
        references[first..].sort_by_key(|reference| reference.offset);
    }

    /// The bits that belong to `instruction`: its bytes as a little-endian number, or an IA-64 slot and its template.
    pub fn bits(&self, code: &[u8], instruction: Instruction) -> u128 {
        self.machine.bits(code, instruction)
    }

    /// Appends the text of one instruction of `code`, which lies at `address`. With `name`, that stands for its
    /// address operand.
    pub fn write(&mut self, code: &[u8], address: u64, instruction: Instruction, name: Option<&str>, out: &mut String) {
        let Some(name) = name else {
            if let Some(target) = self.write_up_to_target(code, address, instruction, out) {
                push_hex(target, out);
            }
            return;
        };
        match instruction.form {
            Form::Undecoded if instruction.length == 4 => out.extend([".word  ", name]),
            Form::Undecoded => write_undecoded(code, instruction, out),
            _ => {
                let shape = self.machine.shape(code, address, instruction);
                if shape.target.is_some() {
                    self.write_remembered(shape.key, out);
                    out.push_str(name);
                } else {
                    self.machine.named_text(shape.key, name, out);
                }
            }
        }
    }

    /// Like [`Self::write`] without a name, but if the last operand is an absolute address, as a branch's is, returns
    /// it for the caller to write.
    pub fn write_up_to_target(
        &mut self,
        code: &[u8],
        address: u64,
        instruction: Instruction,
        out: &mut String,
    ) -> Option<u64> {
        if instruction.form == Form::Undecoded {
            write_undecoded(code, instruction, out);
            return None;
        }
        let shape = self.machine.shape(code, address, instruction);
        self.write_remembered(shape.key, out);
        shape.target
    }

    fn write_remembered(&mut self, key: u128, out: &mut String) {
        if let Some(range) = self.remembered.get(&key) {
            return out.push_str(&self.texts[range.start as usize..range.end as usize]);
        }
        if self.remembered.len() == REMEMBERED_TEXTS {
            self.remembered.clear();
            self.texts.clear();
        }
        let start = self.texts.len();
        self.machine.text(key, &mut self.texts);
        self.remembered.insert(key, start as u32..self.texts.len() as u32);
        out.push_str(&self.texts[start..]);
    }
}

fn write_undecoded(code: &[u8], instruction: Instruction, out: &mut String) {
    let directive = match instruction.length {
        1 => ".byte",
        2 => ".short",
        _ => ".word",
    };
    push_data(directive, little_endian(code, instruction) as u64, instruction.length.into(), out);
}

struct Bytes;

impl Machine for Bytes {
    fn scan(&mut self, _: &mut Scan<'_>) {}
    fn split(&mut self, code: &[u8], instructions: &mut Vec<Instruction>) {
        crate::machine::split_tail(code, 0, instructions);
    }
    fn shape(&self, _: &[u8], _: u64, _: Instruction) -> crate::machine::Shape {
        crate::machine::Shape { key: 0, target: None }
    }
    fn text(&self, _: u128, _: &mut String) {}
    fn named_text(&self, _: u128, _: &str, _: &mut String) {}
}
