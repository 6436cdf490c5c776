//! The interface over all architectures.

use capstone::Endian;

use crate::cache::TextCache;
use crate::machine::{Machine, Scan, Shape, TAG, TARGET, little_endian};
use crate::text::{push_data, push_hex};
use crate::{Arch, Form, Image, Instruction, Reference, aarch64, arm, ia64, powerpc, riscv, s390x, x86};

/// Reads the machine code of one file. It is cheap to make; keep one for each thread, as it reuses its buffers.
pub struct Decoder {
    machine: Box<dyn Machine>,
    texts: TextCache,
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
            Arch::Arm => Box::new(arm::Arm::new(false, image)),
            Arch::Thumb => Box::new(arm::Arm::new(true, image)),
            Arch::PowerPc64Be => Box::new(powerpc::PowerPc::new(Endian::Big, image)),
            Arch::PowerPc64Le => Box::new(powerpc::PowerPc::new(Endian::Little, image)),
            Arch::S390x => Box::new(s390x::S390x),
            Arch::Ia64 => Box::new(ia64::Ia64 { image }),
        };
        Self { machine, texts: TextCache::default() }
    }

    /// Appends the references of the function `code`, which lies at `address`, in the order of their offsets. Zeroes
    /// exactly the bits that encode them in `blanked`, which must hold a copy of `code`.
    pub fn scan(&mut self, code: &[u8], address: u64, blanked: &mut [u8], references: &mut Vec<Reference>) {
        let first = references.len();
        self.machine.scan(&mut Scan { code, address, blanked, references });
        references[first..].sort_by_key(|reference| reference.offset);
    }

    /// Appends instructions that tile `code` exactly.
    pub fn split(&mut self, code: &[u8], address: u64, instructions: &mut Vec<Instruction>) {
        self.machine.split(code, address, instructions);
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
        let Some(name) = name else { return self.write_with(code, address, instruction, out, push_hex) };
        match instruction.form {
            Form::Undecoded if instruction.length == 4 => out.extend([".word  ", name]),
            Form::Undecoded => write_undecoded(code, instruction, out),
            _ => match self.machine.shape(code, address, instruction) {
                Shape { key, target: None, .. } => self.machine.named_text(key, name, out),
                shape => {
                    let mut name = Some(name);
                    self.write_shape(shape, out, |target, out| match name.take() {
                        Some(name) => out.push_str(name),
                        None => push_hex(target, out),
                    });
                }
            },
        }
    }

    /// Like [`Self::write`] without a name, but leaves the operands that are printed as absolute addresses, as a
    /// branch's is, to `write_target`.
    pub fn write_with(
        &mut self,
        code: &[u8],
        address: u64,
        instruction: Instruction,
        out: &mut String,
        write_target: impl FnMut(u64, &mut String),
    ) {
        match instruction.form {
            Form::Undecoded => write_undecoded(code, instruction, out),
            _ => self.write_shape(self.machine.shape(code, address, instruction), out, write_target),
        }
    }

    /// Makes it faster to write all of `instructions` next.
    pub fn prepare(&self, code: &[u8], instructions: &[Instruction]) {
        // Most keys are an instruction's bytes. A wrong guess costs only a load.
        for &instruction in instructions.iter().filter(|instruction| !matches!(instruction.form, Form::Branch(_))) {
            self.texts.touch(little_endian(code, instruction));
        }
    }

    #[inline]
    fn write_shape(&mut self, shape: Shape, out: &mut String, mut write_target: impl FnMut(u64, &mut String)) {
        let start = out.len();
        self.texts.append(shape.key, out, |out| self.machine.text(shape.key, out));
        let Some(target) = shape.target else { return };
        if shape.tag.is_none() && out[start..].ends_with(TARGET) {
            out.pop();
            return write_target(target, out);
        }
        let whole = out.split_off(start);
        let mut text = &whole[..];
        for (target, mark) in [(shape.target, TARGET), (shape.tag, TAG)] {
            let Some(target) = target else { break };
            // Without its mark, the instruction is shown as data, less the bits of its target.
            let (before, between, after) =
                text.rsplit_once(mark).map_or((text, " + ", ""), |(before, after)| (before, "", after));
            out.extend([before, between]);
            write_target(target, out);
            text = after;
        }
        out.push_str(text);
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
