//! Successors, terminators, bundles and PHIs.

use super::Checker;
use crate::error::Rule;
use crate::ids::BlockId;
use crate::model::{Block, Instruction};
use crate::target::{Arch, Role, Traits};

fn is_terminator(bundle: &[Instruction]) -> bool {
    bundle.iter().any(|instruction| instruction.is(Traits::TERMINATOR))
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn control_flow(&mut self) {
        let function = self.function;
        let predecessors = function.predecessors();
        let mut reachable = vec![false; function.blocks.len()];
        function.reverse_postorder().into_iter().for_each(|block| reachable[block] = true);
        for id in function.block_ids() {
            let block = &function.blocks[id];
            self.order(block);
            self.successors(id);
            for phi in block.instructions.iter().take_while(|instruction| instruction.role == Role::Phi) {
                self.phi(phi, &predecessors[id], reachable[id]);
            }
        }
    }

    fn order(&mut self, block: &Block<'a>) {
        let (mut past_phis, mut terminator) = (false, None);
        for bundle in block.bundles() {
            let first = &bundle[0];
            if first.role == Role::Phi && past_phis {
                self.report_instruction(first, Rule::Ssa, "must come before the block's other instructions");
            }
            past_phis |= first.role != Role::Phi;
            let is_known = self.target.opcodes.describe(first.opcode).is_some();
            match terminator {
                None if is_terminator(bundle) => terminator = Some(self.function.opcode_name(first.opcode)),
                Some(name) if !is_terminator(bundle) && is_known && name != "G_INVOKE_REGION_START" => {
                    self.report_instruction(first, Rule::ControlFlow, format!("follows the terminator {name}"));
                }
                _ => {}
            }
        }
    }

    fn successors(&mut self, id: BlockId) {
        let (function, arch) = (self.function, self.target.arch);
        let block = &function.blocks[id];
        let mut listed: Vec<BlockId> = block.successor_ids().collect();
        listed.sort_unstable();
        let name = |id: BlockId| format!("bb.{}", function.blocks[id].number);
        let mut problems: Vec<String> = Vec::new();
        problems.extend(
            listed.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| format!("lists {} twice", name(pair[0]))),
        );

        let terminators = block.instructions.iter().filter(|instruction| instruction.is(Traits::TERMINATOR));
        let mut exits = Vec::new();
        // A return from a catch funclet also names the block that its scope began in.
        for terminator in terminators.clone().filter(|terminator| !terminator.is(Traits::RETURN)) {
            for target in terminator.targets() {
                exits.push(target);
                if listed.binary_search(&target).is_err() {
                    let message = format!("goes to {}, which is not a successor of {}", name(target), name(id));
                    self.report_instruction(terminator, Rule::ControlFlow, message);
                }
            }
        }
        // Only direct branches show where control goes. AMDGPU's `_term` opcodes are moves that must stay last.
        let is_plain = |terminator: &Instruction| {
            (terminator.is(Traits::BRANCH)
                && !terminator.is(Traits::INDIRECT_BRANCH)
                && terminator.targets().count() == 1)
                || (arch == Arch::Amdgpu && function.opcode_name(terminator.opcode).ends_with("_term"))
        };
        let has_unknown = block.instructions.iter().any(|known| self.target.opcodes.describe(known.opcode).is_none());
        if terminators.clone().all(is_plain) && !has_unknown {
            let next = Some(BlockId(id.0 + 1)).filter(|&next| usize::from(next) < function.blocks.len());
            if !terminators.clone().any(|terminator| terminator.is(Traits::BARRIER)) {
                // Without a branch the block may end in a call that never returns, so it need not go on.
                match next {
                    _ if exits.is_empty() => {}
                    None => problems.push("can fall off the end of the function".to_owned()),
                    Some(next) if listed.binary_search(&next).is_ok() => {}
                    Some(next) => problems.push(format!("can fall into {}, which is not a successor", name(next))),
                }
                exits.extend(next);
            }
            let unused =
                listed.iter().filter(|&&other| !exits.contains(&other) && !function.blocks[other].is_side_entry());
            problems.extend(unused.map(|&other| format!("lists {} as a successor, but never goes there", name(other))));
        }
        for problem in problems {
            self.report(block.source, Rule::ControlFlow, format!("{} {problem}", name(id)));
        }
    }

    fn phi(&mut self, phi: &Instruction<'a>, predecessors: &[BlockId], is_reachable: bool) {
        let blocks = &self.function.blocks;
        let mut sources: Vec<BlockId> = phi.targets().collect();
        sources.sort_unstable();
        for &source in sources.iter().filter(|source| predecessors.binary_search(source).is_err()) {
            let message = format!("takes a value from bb.{}, which is not a predecessor", blocks[source].number);
            self.report_instruction(phi, Rule::Ssa, message);
        }
        for &missing in predecessors.iter().filter(|block| is_reachable && sources.binary_search(block).is_err()) {
            self.report_instruction(
                phi,
                Rule::Ssa,
                format!("has no value for the predecessor bb.{}", blocks[missing].number),
            );
        }
    }
}
