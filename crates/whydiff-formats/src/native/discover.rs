//! Finding where a program's functions and pieces of data start, and the addresses in it that no table lists.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;
use whydiff_disasm::{Decoder, Role};

use super::code::{Decoded, Maker, functions, stretches};
use super::program::{LAST_BYTE, Program};

/// A reference that leaves its function, or that is no jump.
struct Use {
    function: Range<u64>,
    role: Role,
    target: u64,
}

pub(super) fn discover(program: &mut Program, decoder: Option<&Maker>) {
    let mut uses = decoder.map(|decoder| uses(program, decoder)).unwrap_or_default();
    let notes = program.notes.values().flatten().chain(program.tables.iter().flat_map(|table| &table.rows));
    let stated = notes.flat_map(|note| &note.targets).filter(|target| target.0 != LAST_BYTE).map(|target| target.1);
    let pointed = program.pointers.values().map(|pointer| pointer.target);
    let known = stated.chain(pointed).chain(program.names.keys().copied()).chain(program.offset_tables.iter().copied());
    program.cuts = known.chain(uses.iter().map(|found| found.target)).collect();
    let called = uses.iter().filter(|found| found.role == Role::Call).map(|found| found.target);
    let is_after_gap = |&address: &u64| {
        address % 16 == 0 && matches!(program.number(address.wrapping_sub(1), 1), Some(0x90 | 0xc3 | 0xcc))
    };
    let pointed = program.pointers.values().map(|pointer| pointer.target).filter(is_after_gap);
    let starts: Vec<_> = called.chain(pointed).filter(|&start| program.is_code(start)).collect();
    program.starts.extend(starts);
    lone_pointers_in_code(program);
    uses.retain(|found| found.role != Role::Call);
    uses.sort_unstable_by_key(|found| (found.target, found.function.start));
    uses.dedup_by_key(|found| (found.target, found.function.start));
    for Use { function, target, .. } in uses {
        match program.is_code(target) {
            true if function.contains(&target) => table_in_code(program, target, &function),
            true => {}
            false if is_exception_type(program, target) => program.offset_tables.push(target),
            false => relative_jump_table(program, target, &function),
        }
    }
    // Many functions may share one table, and a second reading finds nothing new.
    let mut seen = HashSet::default();
    while let Some(table) = program.offset_tables.pop() {
        if seen.insert(table) {
            offset_table(program, table);
        }
    }
}

fn uses(program: &Program, decoder: &Maker) -> Vec<Use> {
    let of_function = |decoder: &mut Decoder, function: Range<u64>| {
        let mut uses = Vec::new();
        for (range, _) in stretches(program, function.clone()).into_iter().filter(|(_, is_data)| !is_data) {
            let decoded = Decoded::new(program, decoder, range);
            for reference in &decoded.references {
                let (role, target) = (reference.role, reference.target);
                // Code calls the next instruction to learn its own address.
                let is_own_address = role == Role::Call && target == decoded.address + u64::from(reference.offset) + 5;
                if !is_own_address && !matches!(role, Role::Jump | Role::HighPart | Role::LoneHighPart) {
                    uses.push(Use { function: function.clone(), role, target });
                }
            }
        }
        uses
    };
    functions(program).into_par_iter().map_init(decoder, of_function).flatten_iter().collect()
}

/// From `start` to the next thing that is referred to.
fn extent(program: &Program, start: u64) -> Range<u64> {
    let end = start + program.rest(start).len() as u64;
    start..program.cuts.range(start..end).find(|&&cut| cut > start).map_or(end, |&cut| cut)
}

fn words(program: &Program, start: u64) -> impl Iterator<Item = u64> + use<> {
    (start..extent(program, start).end.saturating_sub(3)).step_by(4)
}

/// Only `movabs` has room for an address of eight bytes.
fn lone_pointers_in_code(program: &mut Program) {
    let is_lone = |address: u64| {
        program.is_code(address)
            && !matches!(program.number(address.wrapping_sub(1), 1), Some(0xa0..=0xa3 | 0xb8..=0xbf))
    };
    let wide = program.pointers.iter().filter(|(address, pointer)| pointer.width == 8 && is_lone(**address));
    let ranges: Vec<_> = wide.map(|(&address, _)| (address, address + 8)).collect();
    program.data_in_code.extend(ranges);
}

/// A jump table of addresses or offsets at the end of a function, or the table of bytes after one.
fn table_in_code(program: &mut Program, start: u64, function: &Range<u64>) {
    let mut end = start;
    for address in words(program, start) {
        let target = program.base.wrapping_add(program.number(address, 4).unwrap_or(0));
        if program.indexes_from_base
            && (function.start..start).contains(&target)
            && !program.pointers.contains_key(&address)
        {
            program.add_pointer(address, "offset of", 4, target);
        } else if !program.pointers.contains_key(&address) {
            break;
        }
        end = address + 4;
    }
    let before = program.data_in_code.range(function.start..start).next_back();
    if end == start && before.is_some_and(|(_, &end)| end == start) {
        let room = (extent(program, start).end.min(function.end) - start) as usize;
        end += program.rest(start)[..room].iter().take_while(|&&byte| byte != 0xcc).count() as u64;
    }
    if end > start {
        program.data_in_code.entry(start).or_insert(end);
    }
}

/// What a C++ `throw` passes on 64-bit Windows: flags, a destructor, a zero, and a list of types.
fn is_exception_type(program: &Program, address: u64) -> bool {
    let words = [0, 4, 8, 12].map(|offset| program.number(address.wrapping_add(offset), 4));
    let [Some(0..32), Some(destructor), Some(0), Some(types)] = words else { return false };
    let count = program.number(program.base.wrapping_add(types), 4);
    program.indexes_from_base
        && (destructor == 0 || program.is_code(program.base.wrapping_add(destructor)))
        && matches!(count, Some(1..64))
}

/// Distances from the table to places in the one function that uses it.
fn relative_jump_table(program: &mut Program, start: u64, function: &Range<u64>) {
    for address in words(program, start) {
        let target = program.number(address, 4).map(|distance| start.wrapping_add_signed((distance as i32).into()));
        match target.filter(|target| function.contains(target) && !program.pointers.contains_key(&address)) {
            Some(target) => program.add_pointer(address, "case at", 4, target),
            None => break,
        }
    }
}

/// Tables for C++ exceptions are packed, so an offset may be anywhere. There it must lead to a function or nearby.
fn offset_table(program: &mut Program, start: u64) {
    let (mut address, end) = (start, extent(program, start).end);
    while address + 4 <= end && !program.is_shown(address) && !program.is_shown(address + 3) {
        let target = program.base.wrapping_add(program.number(address, 4).unwrap_or(0));
        let is_taken = program
            .pointers
            .range(address.saturating_sub(7)..address + 4)
            .any(|(at, found)| at + found.width > address);
        let is_near = target > start && target - start < 256 && !program.is_shown(target);
        let is_likely = (address | start).is_multiple_of(4) || is_near || program.starts.contains(&target);
        if is_taken || !is_likely || program.section_at(target).is_none() {
            address += 1;
            continue;
        }
        program.add_pointer(address, "offset of", 4, target);
        if program.cuts.insert(target) && !program.is_code(target) {
            program.offset_tables.push(target);
        }
        address += 4;
    }
}

/// Adds the addresses in the call frame tables in `range`, in which an address is `width` bytes relative to itself.
pub(super) fn call_frames(program: &mut Program, range: Range<u64>, width: u64) {
    let relative = |program: &Program, address: u64, width: u64| {
        let unused = 64 - 8 * width;
        program
            .number(address, width)
            .map(|distance| address.wrapping_add_signed((distance << unused) as i64 >> unused))
    };
    let mut start = range.start;
    while range.end - start >= 8
        && let Some((length @ 4.., parent)) = program.number(start, 4).zip(program.number(start + 4, 4))
        && 4 + length <= range.end - start
    {
        let mut found = Vec::new();
        if parent == 0 {
            // The personality routine comes after the version, these letters, and five numbers of one byte.
            if program.rest(start + 9).starts_with(b"zPLR\0") && program.number(start + 18, 1) == Some(0x9b) {
                found.extend(relative(program, start + 19, 4).map(|target| (start + 19, "distance to", 4, target)));
            }
        } else if let Some(code) = relative(program, start + 8, width).filter(|&code| program.is_code(code)) {
            let last = program.number(start + 8 + width, width).map(|size| code.wrapping_add(size).wrapping_sub(1));
            found.push((start + 4, "distance back to", 4, (start + 4).wrapping_sub(parent)));
            found.push((start + 8, "distance to", width, code));
            found.extend(last.map(|last| (start + 8 + width, "length up to", width, last)));
            let handlers = start + 9 + 2 * width;
            if program.number(handlers - 1, 1) == Some(width) && program.number(handlers, width) != Some(0) {
                found.extend(relative(program, handlers, width).map(|target| (handlers, "distance to", width, target)));
            }
            program.starts.insert(code);
        }
        found.into_iter().for_each(|(address, sort, width, target)| program.add_pointer(address, sort, width, target));
        start += 4 + length;
    }
}
