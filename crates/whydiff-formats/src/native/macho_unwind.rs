//! The compact unwinding table of a Mach-O file, as a note at the start of each function.

use whydiff_disasm::Arch;

use super::program::{Note, Program};
use crate::Container;
use crate::record::Record;

/// Reads the table, if there is one and it is in order. Otherwise it stays in its section.
pub(super) fn read(program: &mut Program, arch: Option<Arch>, file: &mut Container) -> Option<()> {
    let named = |name: &str| program.sections.iter().find(|section| section.name == name && section.size > 0);
    let (section, frames) = (named("__TEXT,__unwind_info")?, named("__TEXT,__eh_frame").map(|section| section.address));
    let (table, address) = (Record::little(section.bytes.clone()), section.address);
    let list = |start: usize, count: usize, stride: usize| {
        Some((start..start + count * stride).step_by(stride)).filter(|_| start + count * stride <= table.bytes.len())
    };
    let [version, common, common_count, personalities, personality_count, index, index_count] =
        [0, 4, 8, 12, 16, 20, 24].map(|at| table.size(at, 4));
    let pages: Vec<_> = list(index, index_count, 12).filter(|_| version == 1)?.collect();
    let (&last, pages) = pages.split_last()?;
    let mut entries = Vec::new();
    for &entry in pages {
        let (first, page) = (table.size(entry, 4), table.size(entry + 4, 4));
        let (start, count) = (page + table.size(page + 4, 2), table.size(page + 6, 2));
        let before = entries.len();
        match table.size(page, 4) {
            2 => entries.extend(list(start, count, 8)?.map(|at| (table.size(at, 4), table.size(at + 4, 4)))),
            3 => entries.extend(list(start, count, 4)?.map(|at| {
                let (offset, number) = (table.size(at, 4) & 0xff_ffff, table.size(at + 3, 1));
                let own = number.checked_sub(common_count).map(|own| page + table.size(page + 8, 2) + 4 * own);
                (first + offset, table.size(own.unwrap_or(common + 4 * number), 4))
            })),
            _ => return None,
        }
        (entries.get(before)?.0 == first && entries.len() <= table.bytes.len()).then_some(())?;
    }
    entries.is_sorted_by_key(|entry| entry.0).then_some(())?;

    let at = |offset: usize| program.base.wrapping_add(offset as u64);
    let uses_frames = if arch == Some(Arch::Aarch64) { 3 } else { 4 };
    let mut notes = Vec::new();
    // An entry holds until the next, so whether a function has its own depends on the function before it.
    let end = at(table.size(last, 4));
    let ends = entries.iter().skip(1).map(|entry| at(entry.0)).chain([end]);
    let functions = entries.iter().zip(ends).flat_map(|(&(first, rules), end)| {
        let later =
            program.starts.range(at(first)..end.max(at(first))).copied().filter(move |&start| start > at(first));
        std::iter::once(at(first)).chain(later).map(move |function| (function, rules))
    });
    for (function, rules) in functions {
        let frame =
            frames.filter(|_| rules >> 24 & 15 == uses_frames).map(|frames| frames + (rules as u64 & 0xff_ffff));
        let mut note =
            Note::new(format!("unwinding {:#010x}", if frame.is_some() { rules >> 24 << 24 } else { rules }));
        note.targets.extend(frame.map(|frame| (" by ", frame)));
        let personality = (rules >> 28 & 3).checked_sub(1).filter(|&number| number < personality_count);
        note.targets
            .extend(personality.map(|number| (", personality ", at(table.size(personalities + 4 * number, 4)))));
        notes.push((function, note));
    }
    let first_handlers = table.size(index + 8, 4);
    for entry in list(first_handlers, table.size(last + 8, 4).checked_sub(first_handlers)? / 8, 8)? {
        notes.push((at(table.size(entry, 4)), Note::new("handlers").with(" at ", at(table.size(entry + 4, 4)))));
    }
    // Linkers end the table at the end of the last function, or a byte after it.
    let last_byte = [1, 2].map(|back| end.wrapping_sub(back)).into_iter().find(|&byte| program.is_code(byte));
    notes.push((0, Note::new("unwinding ends").with(" after ", last_byte.unwrap_or(end))));
    file.add_encoding("unwinding table", &notes, &table.bytes);
    program.show_elsewhere(address, table.bytes.len() as u64);
    notes.into_iter().for_each(|(address, note)| program.add_note(address, note));
    Some(())
}
