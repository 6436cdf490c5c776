//! Instructions and blocks.

use super::names::Put;
use super::writer::{Style, Writer};
use crate::model::{
    Access, AttributeSetId, BlockId, Call, Convention, Detail, Instruction, Keyword, NEWEST_RELEASE, Opcode, Type,
    Types, Value,
};

const COMMENT_COLUMN: usize = 50;
const CONTINUATION: &str = "\n          ";

impl Writer<'_> {
    /// A calling convention, after a space, unless it is C's.
    pub(super) fn convention(&mut self, convention: Convention) -> &mut Self {
        let release = if self.is_described() { NEWEST_RELEASE } else { self.scope.module.dialect.release };
        match (convention.0, convention.text(release)) {
            (0, _) => self,
            (_, Some(text)) => self.put(" ").put(text),
            (number, None) => self.put(" cc").number(number),
        }
    }

    /// A function's attributes, after a space.
    pub(super) fn attribute_group(&mut self, set: Option<AttributeSetId>) -> &mut Self {
        match (set, self.style) {
            (Some(set), Style::Numbered(numbers)) => self.put(" #").number(numbers.group(set)),
            _ => self.put(self.spellings.set(set)),
        }
    }

    /// The address space of a function or callee, after a space, where it must be stated.
    pub(super) fn code_space(&mut self, function: Value) -> &mut Self {
        match self.scope.types().space(self.scope.type_of(function)) {
            Some(space) if space != 0 || self.spellings.code_space != 0 => {
                self.put(" addrspace(").number(space).put(")")
            }
            _ => self,
        }
    }

    /// All of a body's blocks.
    pub(super) fn blocks(&mut self) {
        let (scope, body) = (self.scope, self.scope.body);
        let mut edges: Vec<(BlockId, BlockId)> = Vec::new();
        for from in body.block_ids().rev() {
            let operands = body.block(from).last().map_or(&[][..], |last| scope.slice(last.operands));
            edges.extend(operands.iter().filter_map(|operand| operand.block()).map(|to| (to, from)));
        }
        edges.sort_by_key(|edge| edge.0);
        let mut edges = &edges[..];
        for id in body.block_ids() {
            let incoming;
            (incoming, edges) = edges.split_at(edges.partition_point(|edge| edge.0 == id));
            self.label(id, incoming);
            for instruction in body.block(id) {
                if !(self.strip_debug && scope.is_debug_instruction(instruction)) {
                    self.instruction(instruction).put("\n");
                }
            }
        }
    }

    fn label(&mut self, id: BlockId, incoming: &[(BlockId, BlockId)]) {
        let (is_named, label) = (!self.scope.body.blocks[id.index()].name.is_empty(), &self.labels.block(id)[1..]);
        if id.index() == 0 {
            if is_named {
                self.put(label).put(":\n");
            }
            return;
        }
        let start = self.put("\n").out.len();
        self.put(if !is_named && self.scope.module.dialect.label_comments { "; <label>:" } else { "" });
        let end = self.put(label).put(":").out.len();
        self.out.resize((start + COMMENT_COLUMN).max(end + 1), b' ');
        self.put(if incoming.is_empty() { "; No predecessors!" } else { "; preds = " });
        self.separated(incoming, |writer, edge| _ = writer.value(Value::Block(edge.1))).put("\n");
    }

    /// An indented instruction, which may take several lines, without the last line end.
    pub fn instruction(&mut self, instruction: &Instruction) -> &mut Self {
        self.put("  ");
        if let Some(result) = instruction.result {
            self.put(self.labels.value(result)).put(" = ");
        }
        self.operation(instruction, self.scope.slice(instruction.operands));
        if let Some(location) = instruction.location.filter(|_| !self.strip_debug) {
            self.put(", !dbg ").metadata(location);
        }
        if instruction.attachments.is_empty() {
            return self;
        }
        self.attachments(", ", self.scope.slice(instruction.attachments))
    }

    fn operation(&mut self, instruction: &Instruction, operands: &[Value]) -> &mut Self {
        use Opcode::*;
        let opcode = instruction.opcode;
        if let Detail::Call(call) = instruction.detail {
            return self.call(instruction, call, operands);
        }
        if opcode.is_debug_record() {
            return self.put("  ").put(opcode.text()).put("(").separated(operands, |w, &v| _ = w.value(v)).put(")");
        }
        self.opcode(instruction);
        if let Detail::Access(access) = instruction.detail {
            return self.access(instruction, access, operands);
        }
        match (opcode, operands) {
            (_, &[left, right]) if opcode.is_binary() || matches!(opcode, ICmp | FCmp) => {
                self.put(" ").typed(left).put(", ").value(right)
            }
            (Ret, []) => self.put(" void"),
            (Unreachable, _) => self,
            (GetElementPtr, _) => self.put(" ").ty(instruction.ty).put(", ").typed_list(operands),
            (VaArg, _) => self.put(" ").typed_list(operands).put(", ").ty(instruction.ty),
            (Phi, _) => {
                self.put(" ").ty(instruction.ty).put(" ").separated(operands.as_chunks().0, |w, &[value, from]| {
                    w.put("[ ").value(value).put(", ").value(from).put(" ]");
                })
            }
            (Switch, [_, _, cases @ ..]) => {
                self.put(" ").typed_list(&operands[..2]).put(" [");
                cases.chunks(2).for_each(|case| _ = self.put("\n    ").typed_list(case));
                self.put("\n  ]")
            }
            (IndirectBr, [address, targets @ ..]) => {
                self.put(" ").typed(*address).put(", [").typed_list(targets).put("]")
            }
            (LandingPad, _) => {
                self.put(" ").ty(instruction.ty);
                if let Detail::Cleanup = instruction.detail {
                    self.put(CONTINUATION).put("cleanup");
                }
                for &clause in operands {
                    let is_filter = matches!(self.scope.types().get(self.scope.type_of(clause)), Type::Array { .. });
                    self.put(CONTINUATION).put(if is_filter { "filter " } else { "catch " }).typed(clause);
                }
                self
            }
            (CatchPad | CleanupPad, [parent, arguments @ ..]) => {
                self.put(" within ").value(*parent).put(" [").typed_list(arguments).put("]")
            }
            (CatchSwitch, [parent, targets @ ..]) => {
                let unwinds = matches!(instruction.detail, Detail::Unwinds);
                let (handlers, unwind) = targets.split_at(targets.len() - usize::from(unwinds));
                self.put(" within ").value(*parent).put(" [").typed_list(handlers).put("]").unwind(unwind)
            }
            (CatchRet, [pad, target @ ..]) => self.put(" from ").value(*pad).put(" to ").typed_list(target),
            (CleanupRet, [pad, target @ ..]) => self.put(" from ").value(*pad).unwind(target),
            _ => self.put(" ").typed_list(operands).operation_end(instruction),
        }
    }

    fn unwind(&mut self, target: &[Value]) -> &mut Self {
        self.put(if target.is_empty() { " unwind to caller" } else { " unwind " }).typed_list(target)
    }

    fn access(&mut self, instruction: &Instruction, access: Access, operands: &[Value]) -> &mut Self {
        let scope = self.scope;
        let is_one = |count| scope.type_of(count) == Types::INT32 && scope.pools().scalar(count) == Some(1);
        match (instruction.opcode, operands) {
            (Opcode::Fence, _) => &mut *self,
            (Opcode::Alloca, &[count]) if is_one(count) => self.put(" ").ty(instruction.ty),
            (Opcode::Alloca | Opcode::Load, _) => self.put(" ").ty(instruction.ty).put(", ").typed_list(operands),
            _ => self.put(" ").keyword(access.operation).typed_list(operands),
        };
        if !access.scope.is_empty() {
            self.out.put(" syncscope(").quoted(scope.slice(access.scope)).put(")");
        }
        for ordering in [access.ordering, access.failure_ordering].into_iter().flatten() {
            self.put(" ").put(ordering.text());
        }
        if let Some(alignment) = access.alignment {
            self.put(", align ").number(alignment.bytes());
        }
        if access.space == 0 { self } else { self.put(", addrspace(").number(access.space).put(")") }
    }

    fn call(&mut self, instruction: &Instruction, call: Call, operands: &[Value]) -> &mut Self {
        let (scope, spellings) = (self.scope, self.spellings);
        let attributes = scope.module.attributes.list(call.attributes);
        let signature = scope.types().signature(instruction.ty).unwrap_or_default();
        let (callee, (arguments, targets)) = (operands[0], operands[1..].split_at(call.argument_count as usize));
        self.keyword(call.tail).opcode(instruction).convention(call.convention);
        self.put(spellings.set(attributes.result)).code_space(callee).put(" ");
        self.ty(if signature.variadic { instruction.ty } else { signature.result }).put(" ").value(callee).put("(");
        self.separated(arguments.iter().enumerate(), |writer, (at, &argument)| {
            writer.ty(scope.type_of(argument)).put(spellings.set(attributes.parameter(at))).put(" ").value(argument);
        });
        if call.forwards_rest {
            self.put(super::names::ellipsis(true, arguments.len()));
        }
        self.put(")").attribute_group(attributes.function);
        if !call.bundles.is_empty() {
            self.put(" [ ").separated(scope.slice(call.bundles), |writer, bundle| {
                writer.out.quoted(scope.slice(bundle.tag));
                writer.put("(").typed_list(scope.slice(bundle.operands)).put(")");
            });
            self.put(" ]");
        }
        match (instruction.opcode, targets) {
            (Opcode::Invoke, [normal, unwind @ ..]) => self.put(CONTINUATION).put("to ").typed(*normal).unwind(unwind),
            (_, [normal, others @ ..]) => {
                self.put(CONTINUATION).put("to ").typed(*normal).put(" [").typed_list(others).put("]")
            }
            _ => self,
        }
    }
}
