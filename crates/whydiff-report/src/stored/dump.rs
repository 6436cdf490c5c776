//! Hex dumps, readelf's and xxd's.

use std::collections::BTreeMap;

use foldhash::HashSet;
use whydiff_compare::{Evidence, Kind, Pair, Side, align, explain_lines};

use super::diff::{Diff, Role, hex};
use super::shifts::Shifts;

const ROW: usize = 16;
const WORD: usize = 4;

/// A row's address and bytes.
fn row(line: &str) -> Option<(u64, Vec<u8>)> {
    let (address, rest) = line.trim_start().split_once(' ')?;
    let (address, width) = match address.strip_suffix(':') {
        Some(address) if address.len() >= 8 => (address, 39),
        _ => (address.strip_prefix("0x")?, 35),
    };
    let mut digits = rest.get(..width)?.chars().filter(|&digit| digit != ' ').map(|digit| digit.to_digit(16));
    let mut bytes = Vec::with_capacity(ROW);
    while let Some(high) = digits.next() {
        bytes.push((high? << 4 | digits.next()??) as u8);
    }
    Some((hex(address).filter(|&address| address < u64::MAX / 2)?, bytes)).filter(|(_, bytes)| bytes.len() <= ROW)
}

pub(super) fn is_dump(diff: &Diff<'_>) -> bool {
    let mut changed = Side::BOTH.into_iter().flat_map(|side| diff.changed(side)).peekable();
    changed.peek().is_some() && changed.all(|(_, line)| row(line).is_some())
}

/// Folds the rows whose words are where the shifts send them, equal or as addresses that moved. Counts them.
pub(super) fn fold(diff: &mut Diff<'_>, shifts: &Shifts<'_>) -> usize {
    let rows =
        Pair::from_fn(|side| diff.side(side).filter_map(|(at, line)| Some((at, row(line)?))).collect::<Vec<_>>());
    let new: BTreeMap<u64, &[u8]> = rows.new.iter().map(|(_, (address, bytes))| (*address, &bytes[..])).collect();
    let byte_at = |address: u64| {
        let (start, bytes) = new.range(..=address).next_back()?;
        bytes.get(usize::try_from(address - start).ok()?).copied()
    };
    let mut matched = HashSet::default();
    let mut count = 0;
    for (position, (address, bytes)) in &rows.old {
        let mut check = |(word, at): (&[u8], u64)| {
            let start = at.checked_add_signed(shifts.at(at)?)?;
            let places = start..start.checked_add(word.len() as u64)?;
            let found: Vec<u8> = places.clone().map(byte_at).collect::<Option<_>>()?;
            let value = |word: &[u8]| Some(u64::from(u32::from_le_bytes(word.try_into().ok()?)));
            let is_address = Pair::new(word, &found).map(value).transpose().is_some_and(|values| shifts.maps(values));
            (word == found || is_address).then(|| matched.extend(places))
        };
        let missed = bytes.chunks(WORD).zip((*address..).step_by(WORD)).filter(|&word| check(word).is_none()).count();
        if missed == 0 && diff.lines[*position].role != Role::Context {
            diff.fold(*position);
            count += 1;
        }
    }
    for (position, (address, bytes)) in &rows.new {
        if (*address..address + bytes.len() as u64).all(|at| matched.contains(&at)) {
            diff.fold(*position);
        }
    }
    count
}

/// The causes of the rows that are left: recorded noise where only strings that hold it differ, and otherwise content.
pub(super) fn explain(diff: &Diff<'_>) -> Vec<Evidence> {
    let left = Pair::from_fn(|side| diff.changed(side).count());
    if left == Pair::both(0) {
        return Vec::new();
    }
    let bytes = Pair::from_fn(|side| {
        diff.side(side).filter_map(|(_, line)| row(line)).flat_map(|row| row.1).collect::<Vec<_>>()
    });
    let strings = bytes.as_ref().map(|bytes| bytes.split(|&byte| byte == 0).collect::<Vec<_>>());
    let strings = strings.as_ref().map(Vec::as_slice);
    let mut found = explain_lines(strings, &align::diff(strings), None, "string");
    let is_noise = |evidence: &Evidence| !matches!(evidence.kind, Kind::Content | Kind::Order);
    if found.is_empty() || !found.iter().all(is_noise) {
        found.retain(is_noise);
        found.insert(0, Evidence::counted(Kind::Content, left.old.max(left.new), "row", "of bytes changed"));
    }
    found
}
