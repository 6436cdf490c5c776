//! Machine functions and their blocks.

use std::borrow::Cow;

use super::{Attributes, Instruction, Operand, Reg, StackObject};
use crate::ids::{BlockId, ClassId, FIRST_FOREIGN, Lanes, MaskId, Opcode, PhysReg, SubIndex, VirtReg};
use crate::target::{Role, Subtarget, Target, Traits};
use crate::yaml::{self, Entry, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterKind<'a> {
    /// The text never says.
    Unstated,
    /// A generic register with no bank: `_`.
    Generic,
    Bank(&'a str),
    Class(ClassId),
}

#[derive(Clone, Debug)]
pub struct VirtualRegister<'a> {
    /// Without the `%`: a number or a word.
    pub name: &'a str,
    pub kind: RegisterKind<'a>,
    /// A generic register's type, as in `s32` or `<4 x s16>`; else empty.
    pub low_level_type: &'a str,
    pub preferred: Reg,
    /// Whether the `registers:` table lists it.
    pub listed: bool,
    /// Its other fields in that table.
    pub other: Vec<Entry<'a>>,
}

impl VirtualRegister<'_> {
    pub fn class(&self) -> Option<ClassId> {
        if let RegisterKind::Class(class) = self.kind { Some(class) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    pub block: BlockId,
    pub probability: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    pub register: PhysReg,
    pub lanes: Option<Lanes>,
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    /// The N of `bb.N`.
    pub number: u32,
    /// What stands between the number and the colon: the IR block's name, and attributes.
    pub label: &'a str,
    /// Those that the text lists, or else those that its branches imply.
    pub successors: Vec<Successor>,
    pub lists_successors: bool,
    pub live_ins: Vec<LiveIn>,
    pub instructions: Vec<Instruction<'a>>,
    /// The comments above it, and those among its first lines.
    pub comments: Vec<&'a str>,
    pub source: &'a str,
}

impl<'a> Block<'a> {
    /// The text after `name`, if the label has that attribute.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        let list = self.label.split_once('(')?.1.trim_end().trim_end_matches(')');
        list.split(',').find_map(|attribute| attribute.trim().strip_prefix(name)).map(str::trim)
    }

    /// Whether control can arrive other than by a branch or by falling through.
    pub fn is_side_entry(&self) -> bool {
        self.attribute("landing-pad").is_some() || self.attribute("inlineasm-br-indirect-target").is_some()
    }

    pub fn successor_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.successors.iter().map(|successor| successor.block)
    }

    /// Each bundle; an instruction outside any is a bundle of one.
    pub fn bundles(&self) -> impl DoubleEndedIterator<Item = &[Instruction<'a>]> {
        self.instructions.chunk_by(|_, next| next.bundled)
    }

    /// Whether the last bundle, debug instructions aside, has any of `traits`.
    pub fn ends_with(&self, traits: Traits) -> bool {
        let last = self.bundles().rfind(|bundle| bundle[0].role != Role::Debug);
        last.is_some_and(|bundle| bundle.iter().any(|instruction| instruction.is(traits)))
    }
}

#[derive(Clone, Debug)]
pub struct JumpTable {
    pub number: u32,
    pub blocks: Vec<BlockId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameKind {
    Opcode,
    Register,
    Class,
    SubIndex,
    Mask,
}

/// A name that the target's tables lack, where it first appears.
#[derive(Clone, Copy, Debug)]
pub struct Foreign<'a> {
    pub kind: NameKind,
    pub name: &'a str,
}

#[derive(Clone)]
pub struct Function<'a> {
    pub name: &'a str,
    pub subtarget: Subtarget,
    pub attributes: Attributes<'a>,
    /// Comments, through the `---` line.
    pub opening: &'a str,
    /// Every top-level field, in order. Those that have a typed form below only mark their place.
    pub fields: Vec<Entry<'a>>,
    pub registers: Vec<VirtualRegister<'a>>,
    pub live_ins: Vec<(PhysReg, Option<VirtReg>)>,
    pub slots: Vec<StackObject<'a>>,
    pub jump_tables: Vec<JumpTable>,
    pub blocks: Vec<Block<'a>>,
    pub foreign: Vec<Foreign<'a>>,
    /// The comments after the last instruction.
    pub last_comments: &'a str,
    /// The comments after the last field.
    pub closing: &'a str,
}

impl<'a> Function<'a> {
    pub fn target(&self) -> &'static Target {
        self.subtarget.target
    }

    pub fn field(&self, key: &str) -> Option<&Node<'a>> {
        self.fields.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// A top-level `true` or `false`, if it is stated.
    pub fn property(&self, key: &str) -> Option<bool> {
        self.field(key).map(|value| value.text() == "true")
    }

    /// Whether LLVM 19 or earlier wrote it: they write every field, but have no `noPhis`.
    pub fn is_from_older_llvm(&self) -> bool {
        self.field("hasWinCFI").is_some() && self.field("noPhis").is_none()
    }

    pub fn tracks_liveness(&self) -> bool {
        self.property("tracksRegLiveness") == Some(true)
    }

    pub fn frame_field(&self, key: &str) -> Option<&Node<'a>> {
        self.field("frameInfo")?.get(key)
    }

    pub fn frame_flag(&self, key: &str) -> bool {
        self.frame_field(key).is_some_and(|value| value.text() == "true")
    }

    pub fn frame_number(&self, key: &str) -> Option<i64> {
        self.frame_field(key)?.text().parse().ok()
    }

    /// A field of `machineFunctionInfo`, which is the target's own.
    pub fn target_field(&self, key: &str) -> Option<&Node<'a>> {
        self.field("machineFunctionInfo")?.get(key)
    }

    /// A top-level field, for changing it. One that is missing is added, empty, before the body.
    pub fn edit_field(&mut self, key: &'a str) -> &mut Node<'a> {
        let position = |key| self.fields.iter().position(|entry| entry.key == key);
        let index = position(key).ok_or(position("body").unwrap_or(self.fields.len())).unwrap_or_else(|index| {
            self.fields.insert(index, Entry::new(key, Node::Map(Vec::new())));
            index
        });
        self.fields[index].edit()
    }

    pub fn set_frame_field(&mut self, key: &'a str, value: impl ToString) {
        self.set_inner_field("frameInfo", key, value);
    }

    pub fn set_target_field(&mut self, key: &'a str, value: impl ToString) {
        self.set_inner_field("machineFunctionInfo", key, value);
    }

    fn set_inner_field(&mut self, parent: &'a str, key: &'a str, value: impl ToString) {
        let field = self.edit_field(parent);
        let mut entries = field.children().to_vec();
        yaml::set(&mut entries, key, Node::scalar(value));
        *field = Node::Map(entries);
    }

    pub fn drop_comments(&mut self) {
        (self.opening, self.closing, self.last_comments) = ("", "", "");
        self.fields.iter_mut().for_each(|field| field.leading = "");
        self.blocks.iter_mut().for_each(|block| block.comments.clear());
        self.instructions_mut().for_each(|instruction| (instruction.comments, instruction.remark) = ("", ""));
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::from)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> + Clone {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction<'a>> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for id in self.block_ids() {
            self.blocks[id].successor_ids().for_each(|successor| predecessors[successor].push(id));
        }
        predecessors
    }

    /// The blocks that the entry reaches, each before its successors unless a loop is in the way.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        let mut path: Vec<_> =
            self.block_ids().take(1).map(|entry| (entry, self.blocks[entry].successor_ids())).collect();
        while let Some((block, successors)) = path.last_mut() {
            seen[*block] = true;
            match successors.rfind(|&successor| !seen[successor]) {
                Some(next) => path.push((next, self.blocks[next].successor_ids())),
                None => order.extend(path.pop().map(|(block, _)| block)),
            }
        }
        order.reverse();
        order
    }

    /// The successors that a block has when the text lists none.
    pub fn implied_successors(&self, id: BlockId) -> Vec<Successor> {
        let block = &self.blocks[id];
        let branches = block.instructions.iter().filter(|instruction| instruction.role != Role::Phi);
        let next = usize::from(id) + 1;
        let next = (next < self.blocks.len() && !block.ends_with(Traits::BARRIER)).then(|| BlockId::from(next));
        let mut successors: Vec<Successor> = Vec::new();
        for block in branches.flat_map(Instruction::targets).chain(next) {
            if successors.iter().all(|known| known.block != block) {
                successors.push(Successor { block, probability: None });
            }
        }
        successors
    }

    fn name_or_foreign<'s>(&'s self, known: Option<&'s str>, id: u16) -> &'s str {
        known.unwrap_or_else(|| self.foreign[usize::from(id - FIRST_FOREIGN)].name)
    }

    pub fn opcode_name(&self, opcode: Opcode) -> &str {
        self.name_or_foreign(self.target().opcodes.names.get(opcode), opcode.0)
    }

    pub fn register_name(&self, register: PhysReg) -> &str {
        self.name_or_foreign(self.target().registers.names.get(register), register.0)
    }

    pub fn class_name(&self, class: ClassId) -> &str {
        self.name_or_foreign(self.target().classes.names.get(class), class.0)
    }

    pub fn kind_name(&self, kind: RegisterKind<'a>) -> &str {
        match kind {
            RegisterKind::Unstated | RegisterKind::Generic => "_",
            RegisterKind::Bank(name) => name,
            RegisterKind::Class(class) => self.class_name(class),
        }
    }

    pub fn index_name(&self, index: SubIndex) -> &str {
        self.name_or_foreign(self.target().registers.index_names.get(index), index.0)
    }

    pub fn mask_name(&self, mask: MaskId) -> &str {
        self.name_or_foreign(self.target().registers.mask_names.get(mask), mask.0)
    }

    /// With its sigil.
    pub fn reg_text(&self, reg: Reg) -> Cow<'static, str> {
        match reg {
            Reg::None => "$noreg".into(),
            Reg::Physical(register) => format!("${}", self.register_name(register)).into(),
            Reg::Virtual(register) => format!("%{}", self.registers[register].name).into(),
        }
    }

    /// A new instruction. `name` must be one of the target's opcodes.
    pub fn build(&self, name: &str, operands: Vec<Operand<'a>>) -> Instruction<'a> {
        let opcodes = &self.target().opcodes;
        let opcode = opcodes.names.find(name).unwrap_or_else(|| panic!("the target has no opcode {name}"));
        Instruction {
            opcode,
            role: Role::of(name),
            traits: opcodes.traits(opcode),
            bundled: false,
            flags: "",
            operands,
            annotations: "",
            memory: Vec::new(),
            comments: "",
            remark: "",
            source: "",
        }
    }

    /// The position of the def that the use at `index` must share a register with.
    pub fn tied_def(&self, instruction: &Instruction, index: usize) -> Option<usize> {
        let operand = instruction.reg(index).filter(|operand| !operand.is_def())?;
        let by_opcode = || self.target().opcodes.operand_rule(instruction.opcode, index)?.tied_to;
        operand.tied_def.map(usize::from).or_else(by_opcode)
    }
}
