//! The addresses that Arm code makes from a literal, or from `movw` and `movt`.

use super::{ADDRESS_MASK, Meaning, thumb};
use crate::flow::{Action, Convention, Flow, High, Low};
use crate::machine::{Scan, word_at};
use crate::{Image, Role};

const CONVENTION: Convention = Convention { results: 0b11 | 1 << 14, preserved: 0xff << 4 };

/// What completes an address.
#[derive(Clone, Copy)]
enum Completion {
    ProgramCounter,
    GlobalOffsetTable,
    TopHalf,
}

#[derive(Default)]
pub(super) struct Pairs {
    flow: Flow,
    /// For each high part, the offset of its literal. A `movw` has none.
    literals: Vec<Option<u32>>,
    /// For each low part.
    completions: Vec<Completion>,
    found: Vec<(u32, u64, Role)>,
}

impl Pairs {
    pub fn clear(&mut self) {
        self.flow.clear();
        self.literals.clear();
        self.completions.clear();
        self.found.clear();
    }

    fn begin(&mut self, offset: u32, register: u32, value: u32, field: u32, literal: Option<u32>) {
        self.flow.high(High { offset, register: register as u8, value: value.into(), field, absolute: true });
        self.literals.push(literal);
    }

    fn complete(&mut self, low: Low, bases: u32, result: u32, completion: Completion) {
        self.flow.low(bases, low);
        self.flow.write(low.offset, result);
        self.completions.push(completion);
    }

    pub fn describe(&mut self, scan: &Scan<'_>, is_thumb: bool, offset: u32, meaning: Meaning) {
        let here = scan.address_of(offset);
        let low =
            |addend: u64, field: u32| Low { offset, role: Role::Address, addend: addend as i64, field: field.into() };
        let is_in_block = || is_thumb && thumb::condition(scan.code, offset as usize).is_some();
        match meaning {
            Meaning::Branch { operand, .. } if operand.role == Role::Call => self.flow.push(offset, Action::Call),
            Meaning::Branch { operand, conditional, .. } => {
                self.flow.jump(offset, scan.offset_of(operand.target(here)), conditional || is_in_block());
            }
            Meaning::Literal { operand, register: Some(register), .. } => {
                // Only a literal that lies ahead is known to be data.
                let literal = scan.offset_of(operand.target(here)).filter(|&at| at > offset + 1);
                match literal
                    .filter(|&at| scan.address_of(at).is_multiple_of(4))
                    .and_then(|at| word_at(scan.code, at as usize))
                {
                    Some(value) => self.begin(offset, register, value, 0, literal),
                    None => self.flow.write(offset, register),
                }
            }
            Meaning::AddPc { register, result } => {
                let counter = here.wrapping_add(if is_thumb { 4 } else { 8 });
                self.complete(low(counter, 0), 1 << register, result, Completion::ProgramCounter);
            }
            Meaning::Indexed { registers, result } => {
                self.complete(low(0, 0), registers, result, Completion::GlobalOffsetTable);
            }
            Meaning::Half { register, value, field, is_top: false } => self.begin(offset, register, value, field, None),
            Meaning::Half { register, value, field, is_top: true } => {
                self.complete(low(u64::from(value) << 16, field), 1 << register, register, Completion::TopHalf);
            }
            Meaning::Table { .. } => self.flow.push(offset, Action::Dispatch),
            Meaning::Effect(Action::Stop | Action::Dispatch) if is_in_block() => {}
            Meaning::Effect(action) => self.flow.push(offset, action),
            Meaning::Literal { .. } | Meaning::Compare { .. } | Meaning::Data | Meaning::Other => {}
        }
    }

    pub fn refer(&mut self, scan: &mut Scan<'_>, image: &Image) {
        self.flow.solve(CONVENTION);
        let flow = &self.flow;
        let sum = |high: usize, addend: i64| flow.highs[high].value.wrapping_add_signed(addend) & ADDRESS_MASK;
        let got = image
            .global_pointer
            .filter(|&got| flow.pairs.iter().any(|pair| sum(pair.high, flow.lows[pair.low].addend) == got));
        for pair in &flow.pairs {
            let (high, low) = (flow.highs[pair.high], flow.lows[pair.low]);
            let target = sum(pair.high, low.addend);
            match (self.literals[pair.high], self.completions[pair.low], got) {
                (Some(literal), Completion::ProgramCounter, _) => {
                    self.found.push((literal, target, if pair.certain { Role::Address } else { Role::Possible }));
                }
                (Some(literal), Completion::GlobalOffsetTable, Some(got))
                    if image.spans(sum(pair.high, got as i64)) =>
                {
                    self.found.push((literal, sum(pair.high, got as i64), Role::Possible));
                }
                (None, Completion::TopHalf, _) if image.may_be_absolute(target) => {
                    scan.refer(high.offset, Role::Possible, target, high.field.into());
                    scan.refer(low.offset, Role::Possible, target, low.field);
                }
                _ => {}
            }
        }
        let absolute = flow.highs.iter().zip(&self.literals).filter(|(high, _)| image.may_be_absolute(high.value));
        self.found.extend(absolute.filter_map(|(high, literal)| Some(((*literal)?, high.value, Role::Possible))));
        // One reading of each literal: the surest, and of those the first.
        self.found.sort_by_key(|&(literal, _, role)| (literal, role != Role::Address));
        self.found.dedup_by_key(|&mut (literal, ..)| literal);
        for &(literal, target, role) in &self.found {
            scan.refer(literal, role, target, u32::MAX.into());
        }
    }
}
