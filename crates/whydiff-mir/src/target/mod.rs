//! Target descriptions, unpacked from the committed tables on first use.

mod columns;
mod opcodes;
mod registers;
mod select;
mod subtarget;

use std::sync::OnceLock;

pub use columns::Set;
use columns::{Columns, Names, Rows, Sets};
pub use opcodes::{Description, Opcodes, OperandRule, OperandType, Role, Traits};
pub use registers::{Classes, Registers};
pub use select::TargetOptions;
pub use subtarget::Subtarget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    RiscV,
    Amdgpu,
    X86,
    AArch64,
    /// A target without tables. Its files can be read and printed, since unknown names are kept.
    Other,
}

impl Arch {
    pub fn of(triple: &str) -> Self {
        match triple.split('-').next().unwrap_or_default() {
            "riscv32" | "riscv64" | "riscv32be" | "riscv64be" => Self::RiscV,
            "amdgcn" => Self::Amdgpu,
            "x86_64" | "x86_64h" | "amd64" | "x86" | "i386" | "i486" | "i586" | "i686" => Self::X86,
            name if name.starts_with("aarch64") || name.starts_with("arm64") => Self::AArch64,
            _ => Self::Other,
        }
    }

    pub fn target(self) -> &'static Target {
        static TARGETS: [OnceLock<Target>; 5] = [const { OnceLock::new() }; 5];
        TARGETS[self as usize].get_or_init(|| {
            let packed: &[u8] = match self {
                Self::RiscV => include_bytes!("../../tables/riscv.zst"),
                Self::Amdgpu => include_bytes!("../../tables/amdgpu.zst"),
                Self::X86 => include_bytes!("../../tables/x86.zst"),
                Self::AArch64 => include_bytes!("../../tables/aarch64.zst"),
                Self::Other => &[],
            };
            let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
            let bytes = zstd::bulk::decompress(packed, size as usize).expect("the committed tables unpack");
            Target::load(self, &mut Columns(&bytes))
        })
    }
}

pub struct Target {
    pub arch: Arch,
    pub registers: Registers,
    pub classes: Classes,
    pub opcodes: Opcodes,
    feature_names: Names,
    feature_implies: Rows<u16>,
    processor_names: Names,
    processor_features: Rows<u16>,
    mode_names: Names,
    mode_classes: Rows<u16>,
    mode_class_bits: Rows<u16>,
    mode_reserved: Sets,
    mode_callee_saved: Rows<u16>,
    mode_immediates: Rows<i64>,
}

impl Target {
    fn load(arch: Arch, columns: &mut Columns) -> Self {
        Self {
            arch,
            registers: Registers::load(columns),
            classes: Classes::load(columns),
            opcodes: Opcodes::load(columns),
            feature_names: columns.names(),
            feature_implies: columns.rows(),
            processor_names: columns.names(),
            processor_features: columns.rows(),
            mode_names: columns.names(),
            mode_classes: columns.rows(),
            mode_class_bits: columns.rows(),
            mode_reserved: columns.sets(),
            mode_callee_saved: columns.rows(),
            mode_immediates: columns.rows(),
        }
    }

    pub fn knows_processor(&self, name: &str) -> bool {
        self.processor_names.find::<usize>(name).is_some()
    }
}
