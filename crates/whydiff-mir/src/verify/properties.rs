//! What a function says of itself as a whole: its names, its registers and its properties.

use super::Checker;
use crate::error::Rule;
use crate::model::{NameKind, RegisterKind};
use crate::target::{Role, Traits};

impl Checker<'_, '_> {
    pub(super) fn names(&mut self) {
        for foreign in &self.function.foreign {
            let kind = match foreign.kind {
                NameKind::Opcode => "an opcode",
                NameKind::Register => "a register",
                NameKind::Class => "a register class or bank",
                NameKind::SubIndex => "a sub-register index",
                NameKind::Mask => "a register mask",
            };
            let triple = &self.function.subtarget.triple;
            self.report(foreign.name, Rule::Name, format!("`{}` is not {kind} of {triple} in LLVM 22", foreign.name));
        }
    }

    pub(super) fn properties(&mut self) {
        let function = self.function;
        let holds = |property| function.property(property) == Some(true);
        if holds("isSSA") {
            for (instruction, name) in function.breaches_of_ssa() {
                let message = format!("defines %{name} again or in part, but the function says `isSSA: true`");
                self.report_instruction(instruction, Rule::Ssa, message);
            }
        }
        if holds("noPhis") {
            for phi in function.instructions().filter(|instruction| instruction.role == Role::Phi) {
                self.report_instruction(phi, Rule::Ssa, "is in a function that says `noPhis: true`");
            }
        }
        if let Some(first) = function.registers.first().filter(|_| holds("noVRegs")) {
            self.report(first.name, Rule::Ssa, format!("%{} is in a function that says `noVRegs: true`", first.name));
        }
        if holds("selected") {
            for generic in function.instructions().filter(|instruction| instruction.is(Traits::GENERIC)) {
                self.report_instruction(generic, Rule::Ssa, "is generic, but the function says `selected: true`");
            }
        }
        for register in &function.registers {
            let classes = &self.target.classes;
            let problem = match register.kind {
                RegisterKind::Unstated if register.low_level_type.is_empty() => "has no class or bank",
                RegisterKind::Class(class) if classes.names.get(class).is_some() && !classes.is_allocatable(class) => {
                    "has a class that cannot be allocated"
                }
                _ => continue,
            };
            self.report(register.name, Rule::RegisterClass, format!("%{} {problem}", register.name));
        }
    }
}
