//! A function as lines that hold only what matters, for comparing.

use foldhash::HashMap;

use super::Totals;
use crate::ids::SlotId;
use crate::model::{Function, Instruction, Operand, Reg, RegFlags, SlotKind, is_default};
use crate::numbered::{Numbered, Space, number_at, numbered};
use crate::target::{Role, Traits};
use crate::yaml::{Entry, Node};

pub struct Line {
    pub text: String,
    /// In the order that they appear.
    pub names: Vec<Numbered>,
}

impl Line {
    pub fn new(text: String) -> Self {
        let label = match text.starts_with("bb.") {
            true => number_at(&text, "bb.".len(), Space::Block),
            // An IR block's number counts with the values.
            false => number_at(&text, 0, Space::Register).filter(|label| text[label.digits.end..].starts_with(':')),
        };
        Self { names: label.into_iter().chain(numbered(&text)).collect(), text }
    }

    /// The text between the numbers.
    pub fn pieces(&self) -> impl Iterator<Item = &str> {
        let starts = std::iter::once(0).chain(self.names.iter().map(|name| name.digits.end));
        let ends = self.names.iter().map(|name| name.digits.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    /// The block that it starts, as in `bb.3`.
    pub fn block(&self) -> Option<&str> {
        self.names.first().filter(|_| self.text.starts_with("bb.")).map(|label| &self.text[..label.digits.end])
    }
}

#[derive(Default)]
pub struct Listing {
    pub lines: Vec<Line>,
    pub totals: Totals,
}

impl Listing {
    /// Each of `declarations` starts with the name that it describes. They are put in the order in which the code
    /// first uses them, which does not depend on their numbers.
    pub fn new(mut lines: Vec<Line>, mut declarations: Vec<Line>, code: Vec<Line>, totals: Totals) -> Self {
        let mut first_use = HashMap::default();
        for (position, name) in code.iter().flat_map(|line| &line.names).enumerate() {
            first_use.entry((name.space, name.number)).or_insert(position);
        }
        declarations.sort_by_cached_key(|line| {
            line.names
                .first()
                .map(|name| (name.space, first_use.get(&(name.space, name.number)).map_or(usize::MAX, |at| *at)))
        });
        lines.extend(declarations.into_iter().chain(code));
        Self { lines, totals }
    }

    pub fn of(function: &Function) -> Self {
        let (mut fields, mut declarations) = (Vec::new(), Vec::new());
        for field in function.fields.iter().filter(|field| !is_default("", field)) {
            match field.key {
                "name" | "body" => {}
                "constants" => declarations.extend(field.value.children().iter().map(constant)),
                "jumpTable" => fields.extend(field.value.get("kind").map(|kind| format!("jumpTable.kind: {kind}"))),
                key => flatten(key, key, &field.value, &mut fields),
            }
        }
        fields.extend(function.live_ins.iter().map(|&(physical, copy)| {
            let copy = copy.map(|copy| format!(" in {}", function.reg_text(Reg::Virtual(copy))));
            format!("liveins: ${}{}", function.register_name(physical), copy.unwrap_or_default())
        }));
        fields.sort_by(|left, right| left.split(':').next().cmp(&right.split(':').next()));

        declarations.extend(function.slots.iter().map(|slot| format!("{slot}: {}", function.show_slot(slot))));
        declarations.extend(function.jump_tables.iter().map(|table| {
            let targets = table.blocks.iter().map(|&block| format!(" %bb.{}", function.blocks[block].number));
            format!("%jump-table.{}:{}", table.number, targets.collect::<String>())
        }));
        declarations.extend(registers(function));
        let lines = |texts: Vec<String>| texts.into_iter().map(Line::new).collect();
        Self::new(lines(fields), lines(declarations), lines(code(function)), function.totals())
    }
}

fn flatten(parent: &str, path: &str, value: &Node, lines: &mut Vec<String>) {
    match value {
        Node::Map(entries) => {
            for entry in entries.iter().filter(|entry| parent != path || !is_default(parent, entry)) {
                flatten(parent, &format!("{path}.{}", entry.key), &entry.value, lines);
            }
        }
        Node::List(items) if !items.is_empty() => {
            lines.extend(items.iter().map(|item| format!("{path}: {}", item.value)))
        }
        Node::Scalar(_) => lines.push(format!("{path}: {}", value.text())),
        _ => lines.push(format!("{path}: {value}")),
    }
}

fn constant(item: &Entry) -> String {
    let details = item.value.children().iter().filter(|entry| entry.key != "id" && !is_default("constants", entry));
    format!("%const.{}: {}", item.value.get("id").map_or("", Node::text), Node::Map(details.cloned().collect()))
}

/// What the `registers:` table adds to the code.
fn registers(function: &Function) -> Vec<String> {
    let mut is_used = vec![false; function.registers.len()];
    let used = function.instructions().flat_map(Instruction::regs).filter_map(|operand| operand.virtual_register());
    used.for_each(|register| is_used[register] = true);
    let noted = function
        .registers
        .iter()
        .zip(is_used)
        .filter(|(register, is_used)| *is_used && (register.preferred != Reg::None || !register.other.is_empty()));
    noted
        .map(|(register, _)| {
            format!(
                "%{}: prefers {} {}",
                register.name,
                function.reg_text(register.preferred),
                Node::Map(register.other.clone())
            )
        })
        .collect()
}

fn code(function: &Function) -> Vec<String> {
    let mut is_defined = vec![false; function.registers.len()];
    let defs = function.instructions().flat_map(Instruction::regs).filter(|operand| operand.is_def());
    defs.filter_map(|operand| operand.virtual_register()).for_each(|register| is_defined[register] = true);
    let mut lines = Vec::new();
    for block in &function.blocks {
        lines.push(format!("bb.{}{}:", block.number, block.label));
        lines.extend((!block.successors.is_empty()).then(|| format!("  {}", function.show_successors(block))));
        lines.extend((!block.live_ins.is_empty()).then(|| format!("  {}", function.show_live_ins(block))));
        for instruction in &block.instructions {
            // Classes and types go where LLVM puts them, wherever the text has them.
            let mut plain = instruction.clone();
            for operand in plain.regs_mut() {
                let Some(register) = operand.virtual_register() else { continue };
                let shows = operand.is_def() || !is_defined[register];
                operand.flags.set(RegFlags::SHOWS_CLASS, shows);
                operand
                    .flags
                    .set(RegFlags::SHOWS_TYPE, shows && !function.registers[register].low_level_type.is_empty());
            }
            for operand in &mut plain.operands {
                if let Operand::Imm(_, comment) = operand {
                    *comment = "";
                }
            }
            lines.push(format!("{}{}", if instruction.bundled { "    " } else { "  " }, function.show(&plain)));
        }
    }
    lines
}

impl Function<'_> {
    pub fn totals(&self) -> Totals {
        let is_spill_slot =
            |slot: SlotId| self.slots[slot].kind == SlotKind::Spill && self.slots[slot].callee_saved.is_none();
        let count =
            |counts: &dyn Fn(&Instruction) -> bool| self.instructions().filter(|each| counts(each)).count() as u64;
        // Memory operands still name the slot once the frame is laid out; tests written by hand have none.
        let moves = |instruction: &Instruction, direction: Traits| match &instruction.memory[..] {
            [] => instruction.is(direction) && instruction.slots().any(is_spill_slot),
            accesses => accesses.iter().any(|access| {
                access.slot.is_some_and(is_spill_slot)
                    && if direction == Traits::MAY_LOAD { access.loads() } else { access.stores() }
            }),
        };
        let objects =
            self.slots.iter().filter(|slot| !slot.fixed).fold(0u64, |sum, slot| sum.saturating_add(slot.size));
        Totals {
            instructions: count(&|instruction| instruction.role != Role::Debug),
            spills: count(&|instruction| moves(instruction, Traits::MAY_STORE)),
            reloads: count(&|instruction| moves(instruction, Traits::MAY_LOAD)),
            copies: count(&|instruction| instruction.role == Role::Copy),
            frame_bytes: self.frame_number("stackSize").filter(|&size| size > 0).map_or(objects, i64::unsigned_abs),
        }
    }
}
