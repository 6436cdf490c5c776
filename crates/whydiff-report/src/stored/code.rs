//! Telling whether two lines of a listing differ only in addresses that moved.

use std::collections::BTreeSet;
use std::ops::Range;

use whydiff_compare::Pair;

use super::diff::{hex, pieces, push_outline};
use super::shifts::{Shifts, distance};

/// A smaller number is taken for an address only where the line says that it is one.
const LOWEST_BARE_ADDRESS: u64 = 0x10000;
/// A smaller offset from a register is far more often a field or a local.
const NEAREST_OFFSET: u64 = 0x1000;
/// diffoscope drops an instruction's own address. With more shifts in reach than this, a match would say too little.
const SHIFTS_IN_REACH: usize = 2;

pub(super) struct Checker<'s> {
    shifts: &'s Shifts<'s>,
    /// Where the listed code lies, and how far its parts moved.
    code: Option<(Range<u64>, BTreeSet<i64>)>,
}

/// A line before the `<name+offset>` that objdump gives an address, and that name.
fn without_label(line: &str) -> (&str, &str) {
    let bracket = memchr::memchr_iter(b'<', line.as_bytes()).find(|&at| line[..at].ends_with(' '));
    match bracket.map(|at| (&line[..at - 1], &line[at + 1..])) {
        Some((before, label)) if before.rsplit([' ', '\t', ',']).next().and_then(hex).is_some() => (before, label),
        _ => (line, ""),
    }
}

/// What two lines must share to be one instruction.
pub(super) fn push_instruction_outline(line: &str, outline: &mut Vec<u8>) {
    let line = without_label(line).0;
    // `add` is a hexadecimal number too.
    outline.extend(line.strip_prefix('\t').and_then(|line| line.split_ascii_whitespace().next()).unwrap_or("").bytes());
    push_outline(line, outline);
}

impl<'s> Checker<'s> {
    /// For the lines of a table or, given its `section`, of disassembly.
    pub(super) fn new(shifts: &'s Shifts<'s>, section: Option<&str>) -> Self {
        let code = section.map(|name| shifts.code_range(name)).and_then(|range| {
            let mut own = shifts.within(range.clone(), SHIFTS_IN_REACH)?;
            own.extend(own.is_empty().then_some(0));
            Some((range, own))
        });
        Self { shifts, code }
    }

    /// How far the addresses moved, if nothing else differs between the lines.
    pub(super) fn moved(&self, lines: Pair<&str>) -> Option<i64> {
        let parts = lines.map(without_label);
        let (texts, labels) = (parts.map(|(text, _)| text), parts.map(|(_, label)| label));
        let symbols = labels.map(|label| label.split(['+', '>']).next().unwrap_or_default());
        if !symbols.is_same() {
            return None;
        }
        let words = texts.map(|text| {
            let mut words = Vec::with_capacity(text.len());
            pieces(text).for_each(|piece| words.push(piece));
            words
        });
        if words.old.len() != words.new.len() {
            return None;
        }
        let mut moved = None;
        for at in (0..words.old.len()).filter(|&at| words.old[at].trim_ascii() != words.new[at].trim_ascii()) {
            let values = Pair::new(hex(words.old[at])?, hex(words.new[at])?);
            let before = at.checked_sub(1).map_or("", |before| words.old[before]);
            let signed = if before.ends_with('-') { values.map(u64::wrapping_neg) } else { values };
            let base = words.old.get(at + 1).filter(|next| **next == "(%").and(words.old.get(at + 2));
            let is_labelled = at + 1 == words.old.len() && !labels.old.is_empty();
            let follows = match base.copied() {
                Some("rip") => self.is_relative_to_code(signed),
                Some("esp") => false,
                // With no register, lea loads an offset from the table for later use.
                None if words.old.get(1) == Some(&"lea") && self.is_relative_to_table(signed) => true,
                None if words.old.get(1) == Some(&"add") && before.ends_with('$') && self.leads_to_table(values) => {
                    true
                }
                Some(register) if register.starts_with('e') => self.is_relative_to_table(signed),
                // An exact name with another address is the report's own word that the symbol moved.
                _ if is_labelled => self.shifts.maps(values) || (labels.is_same() && !labels.old.contains("+0x")),
                _ => {
                    (values.old >= LOWEST_BARE_ADDRESS
                        || words.old[at].len() >= 8
                        || self.is_branch(before, words.old[at]))
                        && self.shifts.maps(values)
                }
            };
            moved = Some(follows.then(|| distance(signed))?);
        }
        moved
    }

    /// objdump writes a branch's target, and no other operand, as bare digits.
    fn is_branch(&self, before: &str, word: &str) -> bool {
        self.code.is_some() && before.trim().is_empty() && !word.starts_with("0x")
    }

    fn is_relative_to_code(&self, offsets: Pair<u64>) -> bool {
        let Some((range, own)) = &self.code else { return false };
        let reach = |address: u64| address.saturating_add_signed(offsets.old as i64);
        let targets = self.shifts.within(reach(range.start)..reach(range.end), SHIFTS_IN_REACH).unwrap_or_default();
        targets.iter().any(|target| own.contains(&target.wrapping_sub(distance(offsets))))
    }

    /// Whether adding it to an address in the code gives the table's on both sides, as 32-bit x86 prologues do.
    fn leads_to_table(&self, offsets: Pair<u64>) -> bool {
        let (Some((range, own)), Some(base)) = (&self.code, self.shifts.table_base) else { return false };
        let places = base.zip(offsets).map(|(base, offset)| base.wrapping_sub(offset));
        offsets.old >= NEAREST_OFFSET && range.contains(&places.old) && own.contains(&distance(places))
    }

    fn is_relative_to_table(&self, offsets: Pair<u64>) -> bool {
        let is_far = (offsets.old as i64).unsigned_abs() >= NEAREST_OFFSET;
        let targets = self.shifts.table_base.map(|base| base.zip(offsets).map(|(base, by)| base.wrapping_add(by)));
        is_far && targets.is_some_and(|targets| self.shifts.maps(targets))
    }
}
