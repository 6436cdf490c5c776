//! Register classes and sub-registers.

use super::Checker;
use crate::error::Rule;
use crate::ids::{ClassId, PhysReg, SubIndex};
use crate::model::{Instruction, Operand, Reg, RegOperand, RegisterKind};
use crate::target::{Description, Traits};

impl<'a> Checker<'_, 'a> {
    pub(super) fn registers(&mut self, instruction: &Instruction<'a>, description: Description) {
        let mut rules = description.operands();
        for (index, operand) in instruction.operands.iter().enumerate() {
            let rule = rules.next().filter(|_| !operand.is_implicit());
            let Some(operand) = operand.reg() else { continue };
            self.register_flags(instruction, index);
            let needed = rule.and_then(|rule| self.function.subtarget.operand_class(rule));
            if let Some((rule, problem)) = self.class_problem(instruction, operand, needed) {
                self.report_operand(instruction, index, rule, problem);
            }
        }
        self.inserted_size(instruction);
    }

    fn class_problem(
        &mut self,
        instruction: &Instruction,
        operand: &RegOperand,
        needed: Option<ClassId>,
    ) -> Option<(Rule, String)> {
        let (function, classes) = (self.function, &self.target.classes);
        let misfit = |needed, found: String| {
            Some((
                Rule::RegisterClass,
                format!("needs a register of class {}, but {found}", function.class_name(needed)),
            ))
        };
        let register = match operand.reg {
            Reg::Virtual(register) => &function.registers[register],
            _ if operand.sub.is_some() => {
                return Some((Rule::SubRegister, "has a sub-register index, which needs a virtual register".into()));
            }
            Reg::Physical(register) => {
                let name = self.target.registers.names.get(register)?;
                let needed = needed.filter(|&needed| !classes.members(needed).contains(register))?;
                return misfit(needed, format!("${name} is not in it"));
            }
            Reg::None => return None,
        };
        let name = register.name;
        let Some(class) = register.class() else {
            return match needed {
                _ if register.kind == RegisterKind::Unstated && register.low_level_type.is_empty() => None,
                Some(needed) if !instruction.is(Traits::GENERIC) => misfit(needed, format!("%{name} is generic")),
                _ => self.generic_register_problem(instruction, operand, register).map(|problem| (Rule::Type, problem)),
            };
        };
        let class_name = classes.names.get(class)?;
        let Some(index) = operand.sub else {
            let needed = needed.filter(|&needed| !classes.includes(needed, class))?;
            return misfit(needed, format!("%{name} is {class_name}"));
        };
        let index_name = self.target.registers.index_names.get(index)?;
        if !classes.supports(class, index) {
            return Some((Rule::SubRegister, format!("is %{name}.{index_name}, a part that {class_name} lacks")));
        }
        let needed = needed.filter(|&needed| !self.part_fits(class, index, needed))?;
        misfit(needed, format!("%{name}.{index_name}, a part of {class_name}, need not be in it"))
    }

    fn part_fits(&mut self, class: ClassId, index: SubIndex, needed: ClassId) -> bool {
        let target = self.target;
        *self.parts_fit.entry((class, index, needed)).or_insert_with(|| {
            let fits = |part: PhysReg| target.classes.members(needed).contains(part);
            target.classes.members(class).iter().all(|member| target.registers.part(member, index).is_some_and(fits))
        })
    }

    /// The width of a register operand, if its class or its type tells it.
    pub(super) fn operand_bits(&self, operand: &RegOperand) -> Option<u32> {
        match operand.sub {
            Some(index) => self.target.registers.index_bits(index),
            None => self.function.subtarget.class_bits(self.function.registers[operand.virtual_register()?].class()?),
        }
    }

    fn inserted_size(&mut self, instruction: &Instruction<'a>) {
        if let [_, _, Operand::Reg(value), Operand::SubIndex(index)] = &instruction.operands[..]
            && self.function.opcode_name(instruction.opcode) == "INSERT_SUBREG"
            && let (Some(bits), Some(room)) = (self.operand_bits(value), self.target.registers.index_bits(*index))
            && bits > room
        {
            self.report_instruction(instruction, Rule::SubRegister, format!("puts {bits} bits into a part of {room}"));
        }
    }
}
