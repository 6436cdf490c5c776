//! What the lowered function tells later passes. They act on it, so it must be true.

use super::Prover;
use crate::model::{Instruction, LiveIn, RegFlags};
use crate::target::Role;
use crate::validate::MISLEADS;
use crate::validate::shape::new_promise;

impl Prover<'_, '_> {
    /// Later passes take a register that a block does not list to be free.
    pub(super) fn check_live_ins(&self) {
        let registers = &self.old.target().registers;
        for (after, position) in self.new.blocks.iter().zip(self.positions).filter(|_| self.new.tracks_liveness()) {
            let is_listed =
                |wanted: &&LiveIn| after.live_ins.iter().any(|live| registers.overlap(live.register, wanted.register));
            let mut wanted = position.iter().flat_map(|&position| &self.old.blocks[position].live_ins);
            if let Some(lost) = wanted.find(|wanted| !is_listed(wanted)) {
                let name = self.old.register_name(lost.register);
                self.doubt(|| format!("{MISLEADS}: ${name} is no longer live into bb.{}", after.number));
            }
        }
    }

    pub(super) fn check_claims(&self, old: &Instruction, new: &Instruction) {
        let claims = RegFlags::KILLED | RegFlags::DEAD | RegFlags::UNDEF;
        let operands =
            old.operands.iter().zip(&new.operands).filter_map(|(before, after)| before.reg().zip(after.reg()));
        if operands.into_iter().any(|(before, after)| !before.flags.contains(after.flags & claims)) {
            self.doubt(|| format!("{MISLEADS}: `{}` calls a register dead", new.source));
        }
        if let Some(promise) = new_promise([old, new], [&self.keys[0], &self.keys[1]]) {
            self.doubt(|| promise);
        }
    }

    /// `verify` knows nothing of extensions, and a flag can make LLVM drop a COPY.
    pub(super) fn check_form(&self, instruction: &Instruction) {
        let (has, is_wide) = (|extension| self.old.subtarget.has(extension), self.convention.word == 8);
        let exists = match self.new.opcode_name(instruction.opcode) {
            "SD" | "LD" | "ADDIW" => is_wide,
            "FMV_D_X" | "FMV_X_D" => is_wide && has("d"),
            "FMV_W_X" | "FMV_X_W" => has("f"),
            "SH1ADD" | "SH2ADD" | "SH3ADD" => has("zba"),
            "BSETI" => has("zbs"),
            "MUL" => has("zmmul"),
            "PseudoReadVLENB" => has("zve32x"),
            _ => true,
        };
        if !exists {
            self.doubt(|| {
                format!("the target lacks the instruction `{}`; --mattr adds extensions", instruction.source)
            });
        }
        let is_copy = instruction.role == Role::Copy;
        if instruction.regs().any(|operand| {
            operand.has(RegFlags::UNDEF | RegFlags::DEAD) && (is_copy || operand.has(RegFlags::IMPLICIT))
        }) {
            self.doubt(|| format!("{MISLEADS}: `{}` calls a register dead", instruction.source));
        }
    }
}
