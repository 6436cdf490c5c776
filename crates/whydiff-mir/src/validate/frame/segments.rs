//! Spills and reloads of tuples of vector registers, which lowering turns into several accesses.

use super::layout::{Address, Base};
use super::state::State;
use super::{Item, Prover};
use crate::ids::Unit;
use crate::model::Instruction;
use crate::riscv::Segments;
use crate::validate::{Proof, undecided};

impl<'a> Prover<'_, 'a> {
    /// Interprets lowered code until each register of the tuple has been moved, in order.
    pub(super) fn find_segments(
        &self,
        old: &Instruction,
        segments: &Segments,
        code: &mut std::slice::Iter<Item<'_, 'a>>,
        state: &mut State<'a>,
    ) -> Proof<'a> {
        let units = |register| self.old.target().registers.units(register).collect::<Vec<Unit>>();
        let (tuple, mut done) = (units(segments.tuple), 0);
        while done < tuple.len() {
            let (new, bytes) = match code.next().zip(self.layout.vector_bytes) {
                Some((Item::Instruction(new), bytes)) => (new, bytes),
                Some((Item::ProbeLoop(probes), _)) => {
                    self.probe(probes, state)?;
                    continue;
                }
                None => break,
            };
            let part = new.reg(0).and_then(|data| data.physical()).map(units).unwrap_or_default();
            if self.new.opcode_name(new.opcode) == segments.opcode(part.len()) && tuple[done..].starts_with(&part) {
                let wanted = Address { base: Base::Object(segments.slot), offset: done as i64 * bytes };
                self.check_address(wanted, new, (1, 0), state)?;
                (done, state.uses_objects) = (done + part.len(), true);
            } else if !self.inserted(new, state)? {
                break;
            }
        }
        if done == tuple.len() {
            Ok(())
        } else {
            undecided(format!("`{}` has no counterpart after the pass", old.source))
        }
    }
}
