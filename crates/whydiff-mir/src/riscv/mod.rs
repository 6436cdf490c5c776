//! RISC-V's registers and calling convention, as frame lowering and its validator both need them.

mod vectors;

use std::sync::LazyLock;

pub use vectors::{Segments, TIMES_VECTOR_BYTES, VectorArea, vector_lengths};

use crate::ids::{PhysReg, Unit};
use crate::model::{Function, Operand};
use crate::target::Arch;

/// An integer register, 0 to 31, or a floating-point register of any width, 32 to 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(pub u8);

pub const STACK_ALIGNMENT: i64 = 16;

struct Names {
    /// Integer registers, then floating-point ones of 64, 32 and 16 bits.
    physical: Vec<PhysReg>,
    by_unit: foldhash::HashMap<Unit, Register>,
}

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let registers = &Arch::RiscV.target().registers;
    let names = [("x", ""), ("f", "_d"), ("f", "_f"), ("f", "_h")];
    let names = names.into_iter().flat_map(|(file, width)| (0..32).map(move |number| format!("{file}{number}{width}")));
    let physical: Vec<PhysReg> = names.filter_map(|name| registers.names.find(&name)).collect();
    let units = Register::all().flat_map(|each| registers.units(physical[each.index()]).map(move |unit| (unit, each)));
    Names { by_unit: units.collect(), physical }
});

impl Register {
    pub const ZERO: Self = Self(0);
    pub const RETURN_ADDRESS: Self = Self(1);
    pub const STACK: Self = Self(2);
    pub const FRAME: Self = Self(8);
    pub const BASE: Self = Self(9);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..64).map(Self)
    }

    /// The registers that `physical` is, or is a part or a pair of.
    pub fn within(physical: PhysReg) -> impl Iterator<Item = Self> {
        Arch::RiscV.target().registers.units(physical).filter_map(|unit| NAMES.by_unit.get(&unit).copied())
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_float(self) -> bool {
        self.0 >= 32
    }

    /// `bytes` chooses among a floating-point register's names.
    pub fn physical(self, bytes: i64) -> PhysReg {
        let narrower = if self.is_float() { usize::from(bytes < 8) + usize::from(bytes < 4) } else { 0 };
        NAMES.physical[self.index() + 32 * narrower]
    }
}

impl std::fmt::Display for Register {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "${}{}", if self.is_float() { 'f' } else { 'x' }, self.0 % 32)
    }
}

pub fn fits_immediate(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

/// The bytes in an integer register.
pub fn word_bytes(function: &Function) -> i64 {
    if function.subtarget.triple.starts_with("riscv32") { 4 } else { 8 }
}

/// How many bytes of a floating-point register the ABI keeps across calls. A file need not name its ABI, but the mask
/// of a call shows it, and otherwise it is the default for the extensions.
fn saved_float_bytes(function: &Function) -> i64 {
    let masks =
        function.instructions().flat_map(|instruction| &instruction.operands).filter_map(|operand| match operand {
            Operand::Mask(mask) => Some(function.mask_name(*mask)).filter(|name| name.starts_with("csr_ilp32")),
            _ => None,
        });
    let abi = masks.chain(function.subtarget.abi.as_deref()).next().map(|abi| abi.trim_end_matches("_v"));
    let has = |extension| abi.map_or_else(|| function.subtarget.has(extension), |abi| abi.ends_with(extension));
    [("d", 8), ("f", 4)].into_iter().find(|(extension, _)| has(extension)).map_or(0, |(_, bytes)| bytes)
}

/// What one function's frame must be like.
#[derive(Clone, Debug)]
pub struct Convention {
    /// The bytes in an integer register.
    pub word: i64,
    /// How many bytes of a callee-saved floating-point register must survive; 0 with a soft-float ABI.
    pub float: i64,
    pub realigns: bool,
    pub has_frame_pointer: bool,
    pub has_base_pointer: bool,
    /// The bytes at the top of the frame that hold variadic arguments. The frame pointer points below them.
    pub varargs: i64,
    /// How far sp may drop between two stores, if the function asks for probes.
    pub probe_size: Option<i64>,
    /// The registers that belong to the whole program, or do not exist.
    pub foreign: Vec<Register>,
    /// Those, and the ones that point into the frame.
    pub reserved: Vec<Register>,
}

impl Convention {
    pub fn of(function: &Function) -> Self {
        let (subtarget, attributes) = (&function.subtarget, &function.attributes);
        let (realigns, has_frame_pointer) = (function.realigns_stack(), function.asks_for_frame_pointer());
        let has_base_pointer = realigns && function.has_variable_sized_objects();
        let is_foreign = |&Register(number): &Register| {
            matches!(number, 3 | 4)
                || (number >= 16 && subtarget.has("e"))
                || subtarget.has(&format!("reserve-x{number}"))
        };
        let foreign: Vec<Register> = Register::all().take(32).filter(is_foreign).collect();
        let pointers = [
            Some(Register::ZERO),
            Some(Register::STACK),
            has_frame_pointer.then_some(Register::FRAME),
            // With vectors, llc decides only when it lowers the frame.
            (has_base_pointer || (realigns && subtarget.has("zve32x"))).then_some(Register::BASE),
        ];
        let probe_size =
            attributes.value("stack-probe-size").and_then(|size| size.parse::<u32>().ok()).map_or(4096, i64::from);
        Self {
            word: word_bytes(function),
            float: saved_float_bytes(function),
            realigns,
            has_frame_pointer,
            has_base_pointer,
            varargs: function
                .target_field("varArgsSaveSize")
                .and_then(|size| size.text().parse::<i32>().ok())
                .unwrap_or(0)
                .into(),
            probe_size: (attributes.value("probe-stack") == Some("inline-asm"))
                .then(|| (probe_size / STACK_ALIGNMENT).max(1) * STACK_ALIGNMENT),
            reserved: foreign.iter().copied().chain(pointers.into_iter().flatten()).collect(),
            foreign,
        }
    }

    /// The registers that must hold on return what they held on entry, each with its width, in LLVM's order.
    pub fn callee_saved(&self) -> impl Iterator<Item = (Register, i64)> {
        let saved = || [8, 9].into_iter().chain(18..28);
        let integers = std::iter::once(1).chain(saved()).map(|number| (Register(number), self.word));
        let floats = saved().map(|number| (Register(32 + number), self.float));
        integers.chain(floats).filter(|(register, bytes)| *bytes > 0 && !self.foreign.contains(register))
    }
}

/// The first thing in `function` that gives it a frame of another kind than `Convention` describes.
pub fn unusual_frame(function: &Function) -> Option<String> {
    const ATTRIBUTES: [&str; 6] =
        ["interrupt", "split-stack", "zero-call-used-regs", "naked", "shadowcallstack", "hw-shadow-stack"];
    const LIMIT: u64 = 1 << 40;
    let attributes = &function.attributes;
    let mut words = attributes.definition.split('@').next().unwrap_or_default().split(' ');
    let is_convention =
        |word: &str| !word.starts_with('%') && (word.ends_with("cc") || word.starts_with("cc") || word.contains("_cc"));
    let convention = words.find(|word| is_convention(word) && !matches!(*word, "ccc" | "fastcc" | "coldcc"));
    let attribute = ATTRIBUTES.into_iter().find(|name| attributes.has(name) || attributes.value(name).is_some());
    let stack =
        function.slots.iter().filter(|slot| slot.fixed || !slot.is_scalable()).find_map(|slot| slot.field("stack-id"));
    let is_huge = function.max_alignment() > LIMIT
        || function.slots.iter().any(|slot| slot.size > LIMIT || slot.offset.unsigned_abs() > LIMIT);
    let is_embedded =
        function.subtarget.has("e") || function.subtarget.abi.as_ref().is_some_and(|abi| abi.ends_with('e'));
    let flag =
        ["hasStackMap", "hasPatchPoint", "hasOpaqueSPAdjustment"].into_iter().find(|key| function.frame_flag(key));
    let property = ["callsEHReturn", "callsUnwindInit"].into_iter().find(|key| function.property(key) == Some(true));
    (convention.map(|name| format!("the calling convention `{name}`")))
        .or(attribute.map(|name| format!("the attribute `{name}`")))
        .or(stack.map(|id| format!("a stack object of the kind `{id}`")))
        .or(is_embedded.then(|| "the RVE calling convention".to_owned()))
        .or(is_huge.then(|| "a stack object beyond 1 TiB".to_owned()))
        .or(flag
            .or(property)
            .or(function.field("calleeSavedRegisters").map(|_| "calleeSavedRegisters"))
            .map(|key| format!("`{key}`")))
}
