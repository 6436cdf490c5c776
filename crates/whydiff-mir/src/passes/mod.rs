//! Our own passes, which can stand in for LLVM's. What one does not handle, it refuses by name.

mod call_sites;
mod frame;
mod regalloc;

use std::str::FromStr;

use rayon::prelude::*;

use crate::error::{ReadError, locate, printable};
use crate::ids::{PhysReg, SlotId};
use crate::model::{File, Function, Memory, Operand, Reg, RegFlags, RegOperand, SlotKind, StackObject};
use crate::target::{Arch, TargetOptions, Traits};

/// A pass, by the name that llc has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// `regalloc`, or `greedy`: register allocation, for RISC-V and AMDGPU.
    Regalloc,
    /// `amdgpu-rewrite-agpr-copy-mfma`: it revises an allocation, so it must directly follow `Regalloc`.
    RewriteMfma,
    /// `prologepilog`: frame lowering, for RISC-V.
    LowerFrame,
}

/// Why passes could not be run.
#[derive(Debug, thiserror::Error)]
pub enum PassError {
    /// No pass has this name.
    #[error("there is no pass `{0}`; there are regalloc, amdgpu-rewrite-agpr-copy-mfma and prologepilog")]
    Unknown(String),
    /// The MFMA rewrite has no allocation to revise.
    #[error("amdgpu-rewrite-agpr-copy-mfma must directly follow regalloc")]
    Order,
    /// A function has something that a pass does not handle.
    #[error("{pass} cannot handle {}, in {}", printable(.what), printable(.function))]
    Refused {
        /// The pass.
        pass: &'static str,
        /// The function.
        function: String,
        /// What it has.
        what: String,
    },
}

impl FromStr for Pass {
    type Err = PassError;

    fn from_str(name: &str) -> Result<Self, PassError> {
        match name {
            "regalloc" | "greedy" => Ok(Self::Regalloc),
            "amdgpu-rewrite-agpr-copy-mfma" => Ok(Self::RewriteMfma),
            "prologepilog" => Ok(Self::LowerFrame),
            _ => Err(PassError::Unknown(name.to_owned())),
        }
    }
}

/// What a function has that a pass does not handle.
type Refusal = String;

impl<'a> File<'a> {
    /// Reads a file for `run`, which relies on its functions being well formed.
    pub fn read_valid(text: &'a str, options: &TargetOptions) -> Result<Self, ReadError> {
        let file = Self::read_for_target(text, options)?;
        let flaws = file.functions.par_iter().flat_map_iter(|function| {
            crate::verify::check_regardless(function).into_iter().map(|flaw| (Some(function.name), flaw))
        });
        let faults = locate(text, flaws.collect());
        if faults.is_empty() { Ok(file) } else { Err(ReadError::Malformed(faults)) }
    }

    /// Runs `passes` on each function of a file that `read_valid` gave.
    pub fn run(&mut self, passes: &[Pass]) -> Result<(), PassError> {
        let follows_regalloc = |index: usize| index > 0 && passes[index - 1] == Pass::Regalloc;
        if passes.iter().enumerate().any(|(index, pass)| *pass == Pass::RewriteMfma && !follows_regalloc(index)) {
            return Err(PassError::Order);
        }
        // As in llc's output: FileCheck would otherwise find its own CHECK lines.
        self.drop_comments();
        self.functions.iter_mut().for_each(Function::drop_comments);
        let results: Vec<_> = self.functions.par_iter_mut().map(|function| run_on(function, passes)).collect();
        results.into_iter().collect()
    }
}

fn run_on(function: &mut Function, passes: &[Pass]) -> Result<(), PassError> {
    let calls = call_sites::positions(function);
    for (index, pass) in passes.iter().enumerate() {
        let rewrites = passes.get(index + 1) == Some(&Pass::RewriteMfma);
        let (pass, result) = match (pass, function.target().arch) {
            (Pass::Regalloc, Arch::RiscV | Arch::Amdgpu) => ("regalloc", regalloc::run(function, rewrites)),
            (Pass::RewriteMfma, Arch::Amdgpu) => continue,
            (Pass::LowerFrame, Arch::RiscV) => ("prologepilog", frame::run(function)),
            (_, _) => ("this pass", Err(format!("the target {}", function.subtarget.triple))),
        };
        result.map_err(|what| PassError::Refused { pass, function: function.name.to_owned(), what })?;
    }
    call_sites::follow(function, &calls);
    Ok(())
}

/// What neither pass handles.
fn check_common(function: &Function) -> Result<(), Refusal> {
    const OPCODES: [&str; 6] =
        ["PHI", "BUNDLE", "REG_SEQUENCE", "INSERT_SUBREG", "STATEPOINT", "PROBED_STACKALLOC_DYN"];
    if !function.tracks_liveness() {
        return Err("a function without `tracksRegLiveness: true`".into());
    }
    for instruction in function.instructions() {
        let name = function.opcode_name(instruction.opcode);
        if instruction.bundled || instruction.is(Traits::GENERIC) || OPCODES.contains(&name) {
            return Err(if instruction.bundled { "a bundle".into() } else { name.to_owned() });
        }
        if instruction
            .operands
            .iter()
            .any(|operand| matches!(operand, Operand::Symbolic(crate::model::Symbolic::CustomMask, _)))
        {
            return Err("a custom register mask".into());
        }
    }
    Ok(())
}

fn physical<'a>(register: PhysReg, flags: RegFlags) -> Operand<'a> {
    Operand::Reg(RegOperand::new(Reg::Physical(register), flags))
}

/// The memory operand of a spill or a reload. `tail` closes it.
fn slot_access<'a>(slot: SlotId, bits: u64, loads: bool, tail: &'a str) -> Memory<'a> {
    let head = if loads { format!("(load (s{bits}) from ") } else { format!("(store (s{bits}) into ") };
    Memory { head: head.into(), slot: Some(slot), tail }
}

impl Function<'_> {
    fn add_spill_slot(&mut self, size: u64, alignment: u64) -> SlotId {
        self.add_numbered_spill_slot(self.next_slot_number(), size, alignment)
    }

    fn next_slot_number(&self) -> u32 {
        self.slots.iter().filter(|slot| !slot.fixed).map(|slot| slot.number + 1).max().unwrap_or(0)
    }

    fn add_numbered_spill_slot(&mut self, number: u32, size: u64, alignment: u64) -> SlotId {
        self.slots.push(StackObject {
            number,
            fixed: false,
            name: "",
            kind: SlotKind::Spill,
            offset: 0,
            size,
            alignment: Some(alignment),
            callee_saved: None,
            other: Vec::new(),
            source: "",
        });
        (self.slots.len() - 1).into()
    }
}
