//! Printing Machine IR. Instructions come out as LLVM writes them; comments and untouched fields as they were.

use std::fmt::{self, Display, Formatter, Result};

use crate::ids::{BlockId, VirtReg};
use crate::model::{
    Block, File, Function, Instruction, Operand, Reg, RegFlags, RegOperand, RegisterKind, SlotKind, StackObject,
};
use crate::read::lines;
use crate::yaml::{Entry, Node};

impl Display for File<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        out.write_str(self.preamble.trim_start_matches('\u{feff}'))?;
        if let Some(module) = &self.module {
            writeln!(out, "{}{}{}...", module.opening, module.text, newline_after(&module.text))?;
        }
        self.functions.iter().try_for_each(|function| function.fmt(out))?;
        out.write_str(self.trailing)
    }
}

fn newline_after(text: &str) -> &'static str {
    if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }
}

/// Writes `first` before the first item and a comma before each other.
fn separated<T>(
    out: &mut Formatter,
    first: &str,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Formatter, T) -> Result,
) -> Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        out.write_str(if index == 0 { first } else { ", " })?;
        write(out, item)
    })
}

fn comments(out: &mut Formatter, indent: &str, text: &str) -> Result {
    lines(text)
        .map(str::trim_ascii)
        .filter(|line| !line.is_empty())
        .try_for_each(|line| writeln!(out, "{indent}{line}"))
}

fn write_entries(out: &mut Formatter, entries: &[Entry]) -> Result {
    entries.iter().try_for_each(|entry| write!(out, ", {}: {}", entry.key, entry.value))
}

fn end_item(out: &mut Formatter, other: &[Entry]) -> Result {
    write_entries(out, other)?;
    out.write_str(" }\n")
}

const TABLES: [&str; 4] = ["registers", "liveins", "fixedStack", "stack"];

impl Display for Function<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let has_marker = lines(self.opening).any(|line| line.starts_with("---"));
        write!(out, "{}{}", self.opening, if has_marker { "" } else { "---\n" })?;
        let first = self.fields.iter().map(|field| field.source).find(|source| !source.is_empty()).unwrap_or_default();
        let indent = &first[..first.len() - first.trim_ascii_start().len()];
        for field in &self.fields {
            if TABLES.contains(&field.key) {
                out.write_str(field.leading)?;
                let remarks = lines(field.source).filter(|line| line.trim_ascii_start().starts_with('#'));
                remarks.into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
                self.write_table(out, indent, field.key)?;
            } else if field.key == "jumpTable" {
                Entry { leading: field.leading, ..Entry::new(field.key, self.jump_table_node(&field.value)) }
                    .write(out, indent.len())?;
            } else if field.key == "body" {
                let unplaced = TABLES.into_iter().filter(|key| self.field(key).is_none());
                unplaced.into_iter().try_for_each(|key| self.write_table(out, indent, key))?;
                writeln!(out, "{}{indent}body:             |", field.leading)?;
                self.write_body(out, &format!("{indent}  "))?;
            } else {
                field.write(out, indent.len())?;
            }
        }
        writeln!(out, "{}{}...", self.closing, newline_after(self.closing))
    }
}

impl<'a> Function<'a> {
    fn write_table(&self, out: &mut Formatter, indent: &str, key: &str) -> Result {
        let mut heading = Some(key);
        let mut item = |out: &mut Formatter| {
            heading.take().map_or(Ok(()), |key| writeln!(out, "{indent}{key}:"))?;
            write!(out, "{indent}  - {{ ")
        };
        match key {
            "registers" => self.registers.iter().filter(|register| register.listed).try_for_each(|register| {
                item(out)?;
                write!(out, "id: {}, class: {}", register.name, self.kind_name(register.kind))?;
                if register.preferred != Reg::None {
                    write!(out, ", preferred-register: '{}'", self.reg_text(register.preferred))?;
                }
                end_item(out, &register.other)
            }),
            "liveins" => self.live_ins.iter().try_for_each(|&(physical, copy)| {
                item(out)?;
                write!(out, "reg: '${}'", self.register_name(physical))?;
                copy.map_or(Ok(()), |copy| write!(out, ", virtual-reg: '%{}'", self.registers[copy].name))?;
                end_item(out, &[])
            }),
            _ => self.slots.iter().filter(|slot| slot.fixed == (key == "fixedStack")).try_for_each(|slot| {
                item(out)?;
                write!(out, "id: {}, {}", slot.number, self.show_slot(slot))?;
                end_item(out, &[])
            }),
        }
    }

    fn write_slot(&self, out: &mut Formatter, slot: &StackObject) -> Result {
        if !slot.name.is_empty() {
            write!(out, "name: {}, ", Node::Scalar(slot.name.into()))?;
        }
        if slot.kind == SlotKind::Spill {
            out.write_str("type: spill-slot, ")?;
        }
        if slot.offset != 0 {
            write!(out, "offset: {}, ", slot.offset)?;
        }
        match slot.kind {
            SlotKind::VariableSized => out.write_str("type: variable-sized")?,
            _ => write!(out, "size: {}", slot.size)?,
        }
        slot.alignment.map_or(Ok(()), |alignment| write!(out, ", alignment: {alignment}"))?;
        if let Some(register) = slot.callee_saved {
            write!(out, ", callee-saved-register: '${}'", self.register_name(register))?;
        }
        write_entries(out, &slot.other)
    }

    fn jump_table_node(&self, original: &Node<'a>) -> Node<'a> {
        let target = |&block: &BlockId| Entry::new("", Node::scalar(format!("'%bb.{}'", self.blocks[block].number)));
        let tables = self.jump_tables.iter().map(|table| {
            let blocks = Node::List(table.blocks.iter().map(target).collect());
            Entry::new("", Node::Map(vec![Entry::new("id", Node::scalar(table.number)), Entry::new("blocks", blocks)]))
        });
        let mut entries = original.children().to_vec();
        crate::yaml::set(&mut entries, "entries", Node::List(tables.collect()));
        Node::Map(entries)
    }

    /// For each virtual register, what no operand states, though it must be stated somewhere.
    fn unstated(&self) -> Vec<RegFlags> {
        let mut unstated = vec![RegFlags::SHOWS_CLASS | RegFlags::SHOWS_TYPE; self.registers.len()];
        for (register, flags) in self.registers.iter().zip(&mut unstated) {
            flags.set(RegFlags::SHOWS_CLASS, !register.listed && register.kind != RegisterKind::Unstated);
            flags.set(RegFlags::SHOWS_TYPE, !register.low_level_type.is_empty());
        }
        for operand in self.instructions().flat_map(Instruction::regs) {
            if let Some(register) = operand.virtual_register() {
                unstated[register] -= operand.flags;
            }
        }
        unstated
    }

    fn write_body(&self, out: &mut Formatter, indent: &str) -> Result {
        let (inner, bundled) = (format!("{indent}  "), format!("{indent}    "));
        let mut unstated = self.unstated();
        let mut state = |register: VirtReg| std::mem::replace(&mut unstated[register], RegFlags::empty());
        for id in self.block_ids() {
            let block = &self.blocks[id];
            out.write_str(if id.0 == 0 { "" } else { "\n" })?;
            comments(out, indent, block.comments.first().unwrap_or(&""))?;
            writeln!(out, "{indent}bb.{}{}:", block.number, block.label)?;
            block.comments.iter().skip(1).try_for_each(|text| comments(out, &inner, text))?;
            if block.lists_successors || block.successors != self.implied_successors(id) {
                writeln!(out, "{inner}{}", self.show_successors(block))?;
            }
            if !block.live_ins.is_empty() {
                writeln!(out, "{inner}{}", self.show_live_ins(block))?;
            }
            for bundle in block.bundles() {
                for (index, instruction) in bundle.iter().enumerate() {
                    let indent = if index == 0 { &inner } else { &bundled };
                    comments(out, indent, instruction.comments)?;
                    out.write_str(indent)?;
                    self.write_instruction(out, instruction, &mut state)?;
                    out.write_str(if index == 0 && bundle.len() > 1 { " {" } else { "" })?;
                    writeln!(out, "{}{}", if instruction.remark.is_empty() { "" } else { " " }, instruction.remark)?;
                }
                if bundle.len() > 1 {
                    writeln!(out, "{inner}}}")?;
                }
            }
        }
        comments(out, indent, self.last_comments)
    }

    pub fn show_successors<'s>(&'s self, block: &'s Block) -> impl Display + 's {
        fmt::from_fn(|out| {
            out.write_str("successors:")?;
            separated(out, " ", &block.successors, |out, successor| {
                write!(out, "%bb.{}", self.blocks[successor.block].number)?;
                successor.probability.map_or(Ok(()), |probability| write!(out, "({probability:#010x})"))
            })
        })
    }

    pub fn show_live_ins<'s>(&'s self, block: &'s Block) -> impl Display + 's {
        fmt::from_fn(|out| {
            separated(out, "liveins: ", &block.live_ins, |out, live| {
                write!(out, "${}", self.register_name(live.register))?;
                live.lanes.map_or(Ok(()), |lanes| write!(out, ":0x{lanes:016X}"))
            })
        })
    }

    /// A stack object's fields after its id.
    pub fn show_slot<'s>(&'s self, slot: &'s StackObject) -> impl Display + 's {
        fmt::from_fn(|out| self.write_slot(out, slot))
    }

    /// One instruction, without its comments.
    pub fn show<'s>(&'s self, instruction: &'s Instruction) -> impl Display + 's {
        fmt::from_fn(|out| self.write_instruction(out, instruction, &mut |_| RegFlags::empty()))
    }

    /// `state` says what else must be shown of a virtual register.
    fn write_instruction(
        &self,
        out: &mut Formatter,
        instruction: &Instruction,
        state: &mut dyn FnMut(VirtReg) -> RegFlags,
    ) -> Result {
        let is_result = |operand: &&Operand| operand.reg().is_some_and(RegOperand::is_def) && !operand.is_implicit();
        let (results, operands) =
            instruction.operands.split_at(instruction.operands.iter().take_while(is_result).count());
        let results = results.iter().filter_map(Operand::reg);
        separated(out, "", results.clone(), |out, result| self.write_register(out, result, true, state))?;
        out.write_str(if results.count() > 0 { " = " } else { "" })?;
        if !instruction.flags.is_empty() {
            write!(out, "{} ", instruction.flags)?;
        }
        out.write_str(self.opcode_name(instruction.opcode))?;
        separated(out, " ", operands, |out, operand| match operand {
            Operand::Reg(operand) => self.write_register(out, operand, false, state),
            Operand::Imm(value, "") => value.fmt(out),
            Operand::Imm(value, comment) => write!(out, "{value} {comment}"),
            Operand::Block(block) => write!(out, "%bb.{}", self.blocks[*block].number),
            Operand::Slot(slot) => self.slots[*slot].fmt(out),
            Operand::Mask(mask) => out.write_str(self.mask_name(*mask)),
            Operand::SubIndex(index) => write!(out, "%subreg.{}", self.index_name(*index)),
            Operand::Symbolic(_, text) => out.write_str(text),
        })?;
        if !instruction.annotations.is_empty() {
            write!(out, "{} {}", if operands.is_empty() { "" } else { "," }, instruction.annotations)?;
        }
        separated(out, " :: ", &instruction.memory, |out, memory| {
            out.write_str(&memory.head)?;
            memory.slot.map_or(Ok(()), |slot| self.slots[slot].fmt(out))?;
            out.write_str(memory.tail)
        })
    }

    fn write_register(
        &self,
        out: &mut Formatter,
        operand: &RegOperand,
        is_result: bool,
        state: &mut dyn FnMut(VirtReg) -> RegFlags,
    ) -> Result {
        const WORDS: [(RegFlags, &str); 7] = [
            (RegFlags::INTERNAL, "internal "),
            (RegFlags::DEAD, "dead "),
            (RegFlags::KILLED, "killed "),
            (RegFlags::UNDEF, "undef "),
            (RegFlags::EARLY_CLOBBER, "early-clobber "),
            (RegFlags::RENAMABLE, "renamable "),
            (RegFlags::DEBUG, "debug-use "),
        ];
        match (operand.has(RegFlags::IMPLICIT), operand.is_def()) {
            (true, true) => out.write_str("implicit-def ")?,
            (true, false) => out.write_str("implicit ")?,
            (false, true) if !is_result => out.write_str("def ")?,
            (false, _) => {}
        }
        WORDS.iter().filter(|(flag, _)| operand.has(*flag)).try_for_each(|(_, word)| out.write_str(word))?;
        let (sigil, name) = match operand.reg {
            Reg::None => ("$", "noreg"),
            Reg::Physical(register) => ("$", self.register_name(register)),
            Reg::Virtual(register) => ("%", self.registers[register].name),
        };
        out.write_str(sigil)?;
        out.write_str(name)?;
        operand.sub.map_or(Ok(()), |index| write!(out, ".{}", self.index_name(index)))?;
        let described = operand.virtual_register().map(|id| (&self.registers[id], operand.flags | state(id)));
        if let Some((register, _)) = described.filter(|(_, shown)| shown.contains(RegFlags::SHOWS_CLASS)) {
            write!(out, ":{}", self.kind_name(register.kind))?;
        }
        operand.tied_def.map_or(Ok(()), |def| write!(out, "(tied-def {def})"))?;
        if let Some((register, _)) = described.filter(|(_, shown)| shown.contains(RegFlags::SHOWS_TYPE)) {
            write!(out, "({})", register.low_level_type)?;
        }
        Ok(())
    }
}
