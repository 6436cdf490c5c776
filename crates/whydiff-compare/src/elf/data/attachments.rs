//! Finding the data that describes functions: how to unwind them, what they catch, and what Go knows of them.

use std::ops::Range;

use super::discover::describes_functions;
use crate::elf::binary::Binary;

/// Data that describes code, and changes when that does.
pub(in crate::elf) struct Attachment {
    pub(super) places: Range<u64>,
    pub(super) owner: Owner,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Function(usize),
    /// What many functions share. It may only come or go as a whole.
    Shared,
    /// An index of all functions, which was recomputed and is right.
    Index,
}

pub(in crate::elf) fn find_attachments(binary: &Binary<'_>) -> Vec<Attachment> {
    let mut attachments = Vec::new();
    for record in &binary.elf.unwind {
        let Some(frame) = &record.frame else {
            attachments.push(Attachment { places: record.places.clone(), owner: Owner::Shared });
            continue;
        };
        let Some(function) = binary.function_at(frame.code.start) else { continue };
        attachments.push(Attachment { places: record.places.clone(), owner: Owner::Function(function) });
        if let Some(table) = frame.exception_table
            && let Some(section) = binary.elf.section_at(table).filter(|home| describes_functions(home))
        {
            attachments.push(Attachment {
                places: table..binary.atom_at(section, table).end,
                owner: Owner::Function(function),
            });
        }
    }
    for entry in binary.elf.unwind_index() {
        let Some(owner) = binary.function_at(entry.start.target).map(Owner::Function) else { continue };
        for start in
            [Some(entry.start.place), entry.description.map(|description| description.target)].into_iter().flatten()
        {
            let section = binary.elf.section_at(start).filter(|home| describes_functions(home));
            attachments
                .extend(section.map(|section| Attachment { places: start..binary.atom_at(section, start).end, owner }));
        }
    }
    let go = binary.elf.go_tables();
    let of_go = |&(start, function): &(u64, u64)| {
        let places = start..binary.atom_at(binary.elf.section_at(start)?, start).end;
        Some(Attachment { places, owner: Owner::Function(binary.function_at(function)?) })
    };
    attachments.extend(go.descriptions.iter().filter_map(of_go));
    attachments.extend(go.index.clone().map(|places| Attachment { places, owner: Owner::Index }));
    attachments.sort_by_key(|attachment| attachment.places.start);
    attachments
}
