//! Each target's instructions for spilling and reloading.

use crate::ids::{PhysReg, SlotId, VirtReg};
use crate::model::{Function, Instruction, Operand, RegFlags};
use crate::passes::{Refusal, physical, slot_access};
use crate::target::Arch;

/// The store, the load and the bytes for a RISC-V register like `model`.
pub fn riscv_access(function: &Function, model: PhysReg) -> Option<(&'static str, &'static str, u64)> {
    let name = Some(function.register_name(model)).filter(|_| function.target().arch == Arch::RiscV)?;
    match (name.as_bytes()[0], name.split_once('_').map(|(_, width)| width)) {
        (b'x', None) if crate::riscv::word_bytes(function) == 4 => Some(("SW", "LW", 4)),
        (b'x', None) => Some(("SD", "LD", 8)),
        (b'x', Some("w")) => Some(("SW_INX", "LW_INX", 4)),
        (b'x', Some("h")) => Some(("SH_INX", "LH_INX", 2)),
        (b'x', Some(_)) if crate::riscv::word_bytes(function) == 4 => {
            Some(("PseudoRV32ZdinxSD", "PseudoRV32ZdinxLD", 8))
        }
        (b'f', Some("d")) => Some(("FSD", "FLD", 8)),
        (b'f', Some("f")) => Some(("FSW", "FLW", 4)),
        (b'f', Some("h")) => Some(("FSH", "FLH", 2)),
        _ => None,
    }
}

/// How to spill the registers of one class.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SpillCode {
    store: String,
    load: String,
    pub bytes: u64,
    /// AMDGPU keeps scalar registers in lanes of vector ones, not in memory.
    pub is_scalar: bool,
    /// AMDGPU's stack pointer and exec mask.
    context: Option<[PhysReg; 2]>,
}

impl SpillCode {
    pub fn of(function: &Function, register: VirtReg) -> Result<Self, Refusal> {
        let (target, kind) = (function.target(), function.registers[register].kind);
        let refusal = || format!("a spill of the class {}", function.kind_name(kind));
        let model = function.model_of(register).ok_or_else(refusal)?;
        if target.arch == Arch::RiscV {
            let (store, load, bytes) = riscv_access(function, model).ok_or_else(refusal)?;
            return Ok(Self { store: store.into(), load: load.into(), bytes, is_scalar: false, context: None });
        }
        let file = match function.register_name(model).get(..4) {
            _ if function.kind_name(kind).starts_with("av_") => "AV",
            Some("vgpr") => "V",
            Some("agpr") => "A",
            _ => "S",
        };
        let bits = 16 * target.registers.units(model).count() as u64;
        let [store, load] = ["SAVE", "RESTORE"].map(|action| format!("SI_SPILL_{file}{bits}_{action}"));
        let stack =
            function.target_field("stackPtrOffsetReg").map_or("sp_reg", |name| name.text().trim_start_matches('$'));
        let context = target.registers.names.find(stack).zip(target.registers.names.find("exec"));
        let context = context
            .filter(|_| bits >= 32 && target.opcodes.names.find::<usize>(&store).is_some())
            .ok_or_else(refusal)?;
        Ok(Self { store, load, bytes: bits / 8, is_scalar: file == "S", context: Some(context.into()) })
    }

    pub fn alignment(&self) -> u64 {
        if self.context.is_some() { 4 } else { self.bytes }
    }

    /// A reload if `data` is a def, else a spill.
    pub fn access<'a>(&self, function: &Function<'a>, data: Operand<'a>, slot: SlotId) -> Instruction<'a> {
        let loads = data.reg().is_some_and(|data| data.is_def());
        let mut operands = vec![data, Operand::Slot(slot)];
        operands.extend(match self.context {
            None => vec![Operand::Imm(0, "")],
            Some([stack, exec]) if self.is_scalar => {
                vec![physical(exec, RegFlags::IMPLICIT), physical(stack, RegFlags::IMPLICIT)]
            }
            Some([stack, exec]) => {
                vec![physical(stack, RegFlags::empty()), Operand::Imm(0, ""), physical(exec, RegFlags::IMPLICIT)]
            }
        });
        let mut access = function.build(if loads { &self.load } else { &self.store }, operands);
        let tail = if self.context.is_some() { ", align 4, addrspace 5)" } else { ")" };
        access.memory.push(slot_access(slot, 8 * self.bytes, loads, tail));
        access
    }
}
