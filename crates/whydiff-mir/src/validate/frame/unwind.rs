//! Following the CFI directives. An exception that leaves a call must find the caller's frame and registers.

use super::Prover;
use super::layout::Address;
use super::state::{Saved, State};
use crate::model::{Instruction, Operand};
use crate::riscv::{Register, TIMES_VECTOR_BYTES};

/// What the directives so far tell an unwinder.
#[derive(Clone)]
pub struct Rules {
    /// The register and the offset that give sp on entry. `None` if the paths disagree, or a directive is not modelled.
    frame: Option<(Register, i64)>,
    /// Where registers are saved, from there.
    saves: Vec<(Register, i64)>,
    /// Whether the paths disagree on those.
    is_ambiguous: bool,
}

impl Rules {
    pub const ON_ENTRY: Self = Self { frame: Some((Register::STACK, 0)), saves: Vec::new(), is_ambiguous: false };

    pub fn meet(&mut self, other: &Self) -> bool {
        let is_ambiguous = other.is_ambiguous || self.saves != other.saves;
        (is_ambiguous && !std::mem::replace(&mut self.is_ambiguous, true))
            | self.frame.take_if(|&mut own| Some(own) != other.frame).is_some()
    }
}

/// The rule for the frame that a DWARF expression gives, if that is sp plus numbers and multiples of `vector_bytes`.
fn scalable_frame(words: &[&str], vector_bytes: i64) -> Option<(Register, i64)> {
    let bytes: Vec<u8> =
        words.iter().map(|word| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect::<Option<_>>()?;
    let (mut rest, mut offset) =
        (bytes.get(2..).filter(|rest| bytes[..2] == [0x0f, rest.len() as u8])?.strip_prefix(&[0x72, 0])?, 0);
    while let [0x11, number @ ..] = rest {
        let length = number.iter().take(5).position(|byte| byte & 0x80 == 0).filter(|&last| number[last] < 0x40)? + 1;
        let value = number[..length].iter().rfold(0, |value, byte| value << 7 | i64::from(byte & 0x7f));
        let scaled = number[length..].strip_prefix(&TIMES_VECTOR_BYTES);
        offset += value * scaled.map_or(1, |_| vector_bytes);
        rest = scaled.unwrap_or(&number[length..]).strip_prefix(&[0x22])?;
    }
    rest.is_empty().then_some((Register::STACK, offset))
}

impl<'a> Prover<'_, 'a> {
    pub(super) fn follow_directive(&self, directive: &Instruction, rules: &mut Rules) {
        let Some(Operand::Symbolic(_, text)) = directive.operands.first() else { return };
        let words: Vec<&str> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let named =
            |word: &str| Register::within(self.new.target().registers.names.find(word.strip_prefix('$')?)?).next();
        let number = |word: &str| word.parse::<i32>().ok().map(i64::from);
        let (base, offset) = rules.frame.unzip();
        rules.frame = match words[..] {
            ["def_cfa", register, offset] => named(register).zip(number(offset)),
            ["def_cfa_register", register] => named(register).zip(offset),
            ["def_cfa_offset", offset] => base.zip(number(offset)),
            ["adjust_cfa_offset", more] => base.zip(offset.zip(number(more)).map(|(offset, more)| offset + more)),
            ["offset" | "restore", register, ref offset @ ..] => {
                rules.saves.retain(|&(saved, _)| Some(saved) != named(register));
                rules.saves.extend(named(register).zip(offset.first().and_then(|offset| number(offset))));
                rules.frame
            }
            ["escape", ref bytes @ ..] => self.layout.vector_bytes.and_then(|length| scalable_frame(bytes, length)),
            _ => None,
        };
    }

    /// `state` is that after the call.
    pub(super) fn check_unwinding(&self, call: &str, state: &State) {
        let Rules { frame, saves, is_ambiguous } = &state.rules;
        let frame = frame.filter(|_| !is_ambiguous);
        let holds = |(register, bytes): (Register, i64)| {
            let at = |&(_, offset): &(Register, i64)| {
                state
                    .saved
                    .iter()
                    .find(|saved: &&Saved| saved.address == Address::ENTRY.plus(offset))
                    .map(|saved| saved.value)
            };
            let value = saves.iter().find(|(saved, _)| *saved == register).map_or(Some(state.get(register)), at);
            value.is_some_and(|value| value.initial == Some(register) && value.bytes >= bytes)
        };
        let lost =
            match frame.is_some_and(|(base, offset)| state.get(base).address == Some(Address::ENTRY.plus(-offset))) {
                true => self.convention.callee_saved().find(|&saved| !holds(saved)).map(|(register, _)| register),
                false => Some(Register::STACK),
            };
        if let Some(register) = lost {
            self.doubt(|| {
                format!("its code is right, but by its CFI an exception from `{call}` would lose {register}")
            });
        }
    }
}
