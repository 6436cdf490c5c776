//! The numbers of metadata nodes and attribute groups, given in the order of first use, as LLVM gives them.

use crate::model::{
    Attachment, AttributeListId, AttributeSetId, Detail, Field, Global, MetadataId, Module, Node, Scope, Value,
};

const UNNUMBERED: u32 = u32::MAX;

pub struct Numbering {
    nodes: Vec<u32>,
    next_node: u32,
    groups: Vec<u32>,
    pub group_order: Vec<AttributeSetId>,
    strip_debug: bool,
}

/// The numbers of one body's own nodes, and every node that was first reached from it.
#[derive(Default)]
pub struct Reached {
    numbers: Vec<u32>,
    pub nodes: Vec<MetadataId>,
}

/// What a writer looks numbers up in.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub &'a Numbering, pub &'a Reached);

impl Numbers<'_> {
    pub fn node(self, id: MetadataId) -> u32 {
        (if id.is_in_body() { &self.1.numbers } else { &self.0.nodes })[id.index()]
    }

    pub fn group(self, id: AttributeSetId) -> u32 {
        self.0.groups[id.index()]
    }
}

/// What a body asks numbers for, in order. Finding these is the part of numbering that can be done side by side.
#[derive(Default)]
pub struct Mentions {
    nodes: Vec<MetadataId>,
    lists: Vec<AttributeListId>,
}

impl Mentions {
    pub fn of(scope: Scope, global: &Global, strip_debug: bool) -> Self {
        let mut mentions = Self::default();
        let attach = |nodes: &mut Vec<MetadataId>, attachments: &[Attachment]| {
            let kept = attachments.iter().filter(|attachment| !(strip_debug && scope.is_debug_attachment(attachment)));
            nodes.extend(kept.map(|attachment| attachment.node));
        };
        attach(&mut mentions.nodes, scope.slice(global.attachments));
        attach(&mut mentions.nodes, scope.slice(scope.body.attachments));
        for instruction in &scope.body.instructions {
            if matches!(instruction.detail, Detail::Call(_)) || instruction.opcode.is_debug_record() {
                if strip_debug && scope.is_debug_instruction(instruction) {
                    continue;
                }
                for operand in scope.all_operands(instruction) {
                    if let Value::Metadata(id) = operand {
                        mentions.nodes.push(id);
                    }
                }
            }
            if let Detail::Call(call) = instruction.detail {
                mentions.lists.push(call.attributes);
            }
            mentions.nodes.extend(instruction.location.filter(|_| !strip_debug));
            attach(&mut mentions.nodes, scope.slice(instruction.attachments));
        }
        mentions
    }
}

impl Numbering {
    pub fn new(module: &Module, strip_debug: bool) -> Self {
        let (nodes, groups) =
            (vec![UNNUMBERED; module.pool.metadata.len()], vec![UNNUMBERED; module.attributes.sets.len()]);
        Self { nodes, next_node: 0, groups, group_order: Vec::new(), strip_debug }
    }

    /// Gives every node the number that the text gave it.
    pub fn keep_written(&mut self, module: &Module, reached: &mut Reached) {
        for &(number, id) in &module.written_numbers {
            self.nodes[id.index()] = number;
            reached.nodes.push(id);
        }
    }

    pub fn attributes(&mut self, module: &Module, list: AttributeListId) {
        if let Some(set) = module.attributes.list(list).function.filter(|set| self.groups[set.index()] == UNNUMBERED) {
            self.groups[set.index()] = self.group_order.len() as u32;
            self.group_order.push(set);
        }
    }

    pub fn mentions(&mut self, scope: Scope, mentions: &Mentions, reached: &mut Reached) {
        mentions.lists.iter().for_each(|&list| self.attributes(scope.module, list));
        self.nodes(scope, &mentions.nodes, reached);
    }

    pub fn nodes(&mut self, scope: Scope, roots: &[MetadataId], reached: &mut Reached) {
        reached.numbers.resize(scope.body.pool.metadata.len(), UNNUMBERED);
        let mut waiting: Vec<_> = roots.iter().rev().copied().collect();
        while let Some(id) = waiting.pop() {
            let number = &mut (if id.is_in_body() { &mut reached.numbers } else { &mut self.nodes })[id.index()];
            let Some(node) = scope.node(id).filter(|_| *number == UNNUMBERED) else { continue };
            if !node.inline {
                *number = self.next_node;
                self.next_node += 1;
                reached.nodes.push(id);
            }
            let fields = scope.slice(node.fields);
            for rank in if node.is_tuple() { 1..2 } else { 0..3 }.rev() {
                let fields = fields.iter().rev().filter(|f| f.reference().is_some() && rank_of(scope, node, f) == rank);
                let references = fields.filter_map(Field::reference);
                waiting.extend(references.filter(|&id| !(self.strip_debug && scope.is_debug_node(id))));
            }
        }
    }
}

/// LLVM visits a few fields earlier (0) or later (2) than it prints them.
fn rank_of(scope: Scope, node: &Node, field: &Field) -> u8 {
    match (scope.slice(field.name), scope.slice(node.kind)) {
        (b"file", b"DIGlobalVariable" | b"DILocalVariable" | b"DIImportedEntity" | b"DILabel") => 1,
        (b"file", _) => 0,
        (b"containingType" | b"templateParams" | b"thrownTypes" | b"annotations", b"DISubprogram") => 2,
        _ => 1,
    }
}
