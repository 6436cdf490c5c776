//! Stack objects, call frames, and references to the function's other tables.

use foldhash::HashSet;

use super::Checker;
use crate::error::Rule;
use crate::model::{Block, Instruction, Operand, SlotKind, Symbolic};
use crate::numbered::{Space, numbered};
use crate::target::Traits;
use crate::yaml::Node;

impl<'a> Checker<'_, 'a> {
    pub(super) fn frame(&mut self) {
        for slot in &self.function.slots {
            if slot.alignment.is_some_and(|alignment| !alignment.is_power_of_two()) {
                self.report(slot.source, Rule::Frame, format!("the alignment of {slot} is not a power of two"));
            }
            if slot.fixed && slot.kind == SlotKind::VariableSized {
                self.report(slot.source, Rule::Frame, format!("{slot} is fixed, so its size cannot vary"));
            }
        }
        self.table_references();
        self.field_references();
        self.call_sites();
        self.call_frames();
    }

    fn table_references(&mut self) {
        let function = self.function;
        let constants = function.field("constants").map_or(&[][..], Node::children);
        let constants: HashSet<u32> =
            constants.iter().filter_map(|item| item.value.get("id")?.text().parse().ok()).collect();
        let jump_tables: HashSet<u32> = function.jump_tables.iter().map(|table| table.number).collect();
        for instruction in function.instructions() {
            for operand in &instruction.operands {
                let missing = match *operand {
                    Operand::Symbolic(Symbolic::Constant(number), _) if !constants.contains(&number) => {
                        format!("%const.{number}")
                    }
                    Operand::Symbolic(Symbolic::JumpTable(number), _) if !jump_tables.contains(&number) => {
                        format!("%jump-table.{number}")
                    }
                    _ => continue,
                };
                self.report(instruction.source, Rule::Name, format!("there is no {missing}"));
            }
        }
    }

    /// Blocks and stack objects that fields name, such as `savePoint` and `stackProtector`.
    fn field_references(&mut self) {
        let function = self.function;
        for field in function.fields.iter().filter(|field| matches!(field.key, "frameInfo" | "machineFunctionInfo")) {
            field.value.each_scalar(&mut |text| {
                for name in numbered(text) {
                    let has_slot =
                        |fixed| function.slots.iter().any(|slot| (slot.fixed, slot.number) == (fixed, name.number));
                    let exists = match name.space {
                        Space::Block => function.blocks.iter().any(|block| block.number == name.number),
                        Space::Stack => has_slot(false),
                        Space::FixedStack => has_slot(true),
                        _ => true,
                    };
                    if !exists {
                        self.report(text, Rule::Frame, format!("there is no {text}"));
                    }
                }
            });
        }
    }

    fn call_sites(&mut self) {
        let function = self.function;
        for site in ["callSites", "calledGlobals"].iter().filter_map(|key| function.field(key)).flat_map(Node::children)
        {
            let number = |key| site.value.get(key)?.text().parse::<usize>().ok();
            let call = number("bb")
                .zip(number("offset"))
                .and_then(|(block, at)| function.blocks.get(block)?.instructions.get(at));
            if !call.is_some_and(|call| call.is(Traits::CALL)) {
                self.report(
                    site.source.trim_ascii_start(),
                    Rule::Frame,
                    "this entry does not point at a call".to_owned(),
                );
            }
        }
    }

    /// The size that a call-frame instruction opens or closes.
    fn call_frame_size(&self, instruction: &Instruction) -> i64 {
        let opens = self.target.opcodes.opens_call_frame(instruction.opcode);
        let pushed = instruction.imm(1).filter(|_| opens);
        instruction.imm(0).unwrap_or(0).wrapping_add(pushed.unwrap_or(0))
    }

    fn call_frames(&mut self) {
        let function = self.function;
        let opcodes = &self.target.opcodes;
        let Some(first) = function.instructions().find(|instruction| {
            opcodes.opens_call_frame(instruction.opcode) || opcodes.closes_call_frame(instruction.opcode)
        }) else {
            return;
        };
        // Older versions work these out later.
        let is_older = self.is_older;
        if !is_older && !self.is_ssa && !function.frame_flag("adjustsStack") {
            self.report_instruction(first, Rule::Frame, "needs `adjustsStack: true` under `frameInfo`");
        }
        // For each block, the size of the call frame that is open on entry, if any.
        let mut on_entry: Vec<Option<Option<i64>>> = vec![None; function.blocks.len()];
        for id in function.reverse_postorder() {
            let block = &function.blocks[id];
            let open = *on_entry[id].get_or_insert(None);
            let stated = block.attribute("call-frame-size").and_then(|size| size.parse().ok());
            if !is_older && stated.unwrap_or(0) != open.unwrap_or(0) {
                let message = format!("bb.{} needs `call-frame-size {}`", block.number, open.unwrap_or(0));
                self.report(block.source, Rule::Frame, message);
            }
            let open = self.call_frames_in(block, open);
            for successor in block.successor_ids() {
                if *on_entry[successor].get_or_insert(open) != open {
                    let successor = &function.blocks[successor];
                    let message = format!("the paths into bb.{} disagree on the open call frame", successor.number);
                    self.report(successor.source, Rule::Frame, message);
                }
            }
        }
    }

    fn call_frames_in(&mut self, block: &Block<'a>, mut open: Option<i64>) -> Option<i64> {
        for instruction in &block.instructions {
            let problem = if self.target.opcodes.opens_call_frame(instruction.opcode) {
                open.replace(self.call_frame_size(instruction)).map(|_| "opens a call frame inside another".to_owned())
            } else if self.target.opcodes.closes_call_frame(instruction.opcode) {
                match (open.take(), self.call_frame_size(instruction)) {
                    (None, _) => Some("closes a call frame, but none is open".to_owned()),
                    (Some(opened), size) => (opened != size).then(|| format!("closes {size} bytes of {opened}")),
                }
            } else {
                open.filter(|_| instruction.is(Traits::RETURN)).map(|_| "returns with a call frame open".to_owned())
            };
            if let Some(problem) = problem {
                self.report_instruction(instruction, Rule::Frame, problem);
            }
        }
        open
    }
}
