//! The rules on which register an operand may have, whatever it holds.

use super::Place;
use super::merge::Merger;
use super::program::Pair;
use crate::model::{Instruction, Operand, RegFlags, RegOperand};
use crate::target::{Arch, Role};
use crate::validate::{Proof, refuted, undecided};

impl<'a> Merger<'_, '_, 'a> {
    pub fn check_choice(&self, [before, after]: [&RegOperand; 2], new: &Instruction<'a>) -> Proof<'a> {
        let functions = [self.old.function, self.new.function];
        let (wanted, chosen) = (|| functions[0].reg_text(before.reg), || functions[1].reg_text(after.reg));
        let is_fixed = before.physical().is_some()
            && (before.has(RegFlags::IMPLICIT)
                || (new.role == Role::InlineAsm && !before.has(RegFlags::RENAMABLE))
                || (before.is_def() && self.old.is_reserved(before)));
        if is_fixed && before.reg != after.reg {
            return refuted(new.source, format!("{}, which the code names itself", wanted()), chosen());
        }
        if before.is_def()
            && before.reg != after.reg
            && self.new.is_reserved(after)
            && !self.discards(before, after, new)
        {
            return refuted(
                new.source,
                format!("a free register for {}", wanted()),
                format!("{}, which is reserved", chosen()),
            );
        }
        if functions[0].cell_count(before) != functions[1].cell_count(after) {
            return refuted(new.source, format!("a register as wide as {}", wanted()), chosen());
        }
        let is_vector =
            |function, places: Vec<Place>| places.first().map(|&cell| self.old.vector_units.holds(function, cell));
        let changes_file =
            || is_vector(functions[0], self.old.places(before)) != is_vector(functions[1], self.new.places(after));
        if (functions[0].target().arch == Arch::Amdgpu && changes_file()) || !self.suits_assembly(before, after, new) {
            return undecided(format!(
                "`{}` has {} for {}, a register of another kind",
                new.source,
                chosen(),
                wanted()
            ));
        }
        Ok(())
    }

    /// Whether a result that nothing reads goes to a register that ignores it. An instruction reads back its scratch.
    fn discards(&self, before: &RegOperand, after: &RegOperand, new: &Instruction) -> bool {
        after.physical().is_some_and(|register| self.new.function.target().registers.is_constant(register))
            && before.has(RegFlags::DEAD)
            && !before.has(RegFlags::EARLY_CLOBBER)
            && new.role != Role::InlineAsm
    }

    /// No opcode gives the classes of inline assembly. The register must be in its old class, or in the one that the
    /// comment on its constraint names.
    fn suits_assembly(&self, before: &RegOperand, after: &RegOperand, new: &Instruction) -> bool {
        let registers = before.virtual_register().zip(after.physical());
        let Some((register, chosen)) = registers.filter(|_| new.role == Role::InlineAsm) else { return true };
        let target = self.old.function.target();
        let earlier =
            new.operands.iter().take_while(|operand| !operand.reg().is_some_and(|each| std::ptr::eq(each, after)));
        let comment =
            earlier.filter_map(|operand| if let Operand::Imm(_, comment) = operand { Some(comment) } else { None });
        let named = comment.last().and_then(|comment| {
            comment.split([':', ' ']).find_map(|word| target.classes.names.find(&word.to_lowercase()))
        });
        let part = |whole| target.registers.part_or_whole(whole, before.sub);
        let own = self.old.function.registers[register].class();
        own.is_some_and(|class| target.classes.members(class).iter().any(|whole| part(whole) == Some(chosen)))
            || named.is_some_and(|class| target.classes.members(class).contains(chosen))
    }

    pub fn check_results(&self, new: &Instruction<'a>, pair: &Pair) -> Proof<'a> {
        let mut writes = pair.writes.clone();
        writes.sort_unstable_by_key(|&[old, new]| (new, old));
        match writes.windows(2).any(|both| both[0][1] == both[1][1] && both[0][0] != both[1][0]) {
            true => refuted(new.source, "a register of its own for each result", "two results in one register"),
            false => Ok(()),
        }
    }

    /// An early-clobber result must not share a register with an input; tied operands must. A formula is its own `old`.
    /// A tuple may overlap in cells that hold nothing, so those are returned.
    pub fn check_overlaps(&self, old: &Instruction, new: &Instruction<'a>) -> Proof<'a, Vec<(RegOperand, Place)>> {
        let (function, mut overlaps) = (self.new.function, Vec::new());
        let rule = |position| function.target().opcodes.operand_rule(new.opcode, position);
        let is_early = |&(position, def): &(usize, &RegOperand)| {
            let is_marked = old.reg(position).is_some_and(|def| def.has(RegFlags::EARLY_CLOBBER));
            def.is_def() && (is_marked || rule(position).is_some_and(|rule| rule.early_clobber))
        };
        let early: Vec<(usize, &RegOperand)> = new.indexed_regs().filter(is_early).collect();
        let name = |operand: &RegOperand| function.reg_text(operand.reg);
        for (index, input) in new.indexed_regs().filter(|(_, input)| !input.is_def()) {
            let tie = function.tied_def(new, index).or_else(|| function.tied_def(old, index));
            if let Some(def) =
                tie.and_then(|tie| new.reg(tie)).filter(|def| input.physical().is_some() && input.reg != def.reg)
            {
                return refuted(new.source, format!("its tied input in {}", name(def)), name(input));
            }
            for &(position, def) in early.iter().filter(|(position, _)| tie != Some(*position)) {
                let Some(wanted) = old.reg(index) else { continue };
                // RISC-V traps on such vector operands, even if nothing depends on what they hold.
                let is_read = !wanted.has(RegFlags::UNDEF)
                    || (function.target().arch == Arch::RiscV && name(input).starts_with("$v"));
                let is_own = !std::ptr::eq(old, new) && old.reg(position).is_some_and(|def| wanted.reg == def.reg);
                let is_extra = std::ptr::eq(old, new) && input.has(RegFlags::IMPLICIT);
                let (inputs, results) = (self.new.places(input), self.new.places(def));
                let shared: Vec<Place> = inputs.iter().copied().filter(|cell| results.contains(cell)).collect();
                if !is_read || is_own || is_extra || shared.is_empty() {
                    continue;
                }
                if shared.len() == inputs.len() || function.target().arch == Arch::RiscV {
                    let expected = format!("{} to be written early, apart from its inputs", name(def));
                    return refuted(new.source, expected, format!("{} overlaps it", name(input)));
                }
                overlaps.extend(shared.into_iter().map(|cell| (*input, cell)));
            }
        }
        Ok(overlaps)
    }
}
