//! What is left of relocation tables once each entry was compared at the place that it patches.

use whydiff_formats::elf::{Relocation, Symbol};

use super::of_lines;
use crate::align::count_moved;
use crate::elf::Files;
use crate::elf::code::CodeChanges;
use crate::elf::sections::{Entry, Use};
use crate::elf::tally::Tally;
use crate::{Kind, Node, Pair, Side, unified};

/// The order of the entries, and with `--full` the entries themselves.
pub(super) fn check_table(files: &Files<'_>, entry: &Entry<'_>, tally: &mut Tally) -> Node {
    let mut node = Node::default();
    if entry.data().is_same() {
        return node;
    }
    let elves = files.binaries.map(|binary| binary.elf);
    let tables = elves.zip(entry.sides).map(|(elf, section)| elf.relocation_table(section?.index));
    let entries = tables.map(|table| table.map_or(&[][..], |table| &table.entries));
    let mut positions: Vec<(u64, usize)> = entries.new.iter().map(|entry| entry.place).zip(0..).collect();
    positions.sort_unstable();
    let position = |old: &Relocation| {
        let place = files.judge.map.by_piece(Side::Old, old.place)?;
        positions
            .get(positions.partition_point(|&(new, _)| new < place))
            .filter(|(new, _)| *new == place)
            .map(|(_, position)| *position)
    };
    tally.order(entry.label(), "relocation", count_moved(entries.old.iter().filter_map(position)));
    tally.count("relocation table", 1);
    if files.context.options.full {
        let lines = Pair::from_fn(|side| {
            let own = elves[side]
                .relocations_of(tables[side]?)
                .map(|(entry, symbol)| elves[side].describe_relocation(entry, symbol));
            Some(own.collect::<Vec<_>>())
        });
        node.diff = unified::of_lines(lines.as_ref().map(|lines| lines.as_deref().unwrap_or_default()), 0);
    }
    node
}

/// The relocations that patch neither a function nor data, which no other comparer sees.
pub(super) fn check_strays(files: &Files<'_>, code: &CodeChanges) -> Node {
    let lines = Pair::from_fn(|side| {
        let binary = files.binaries[side];
        let is_stray = |entry: &Relocation| match binary.elf.section_at(entry.place) {
            // A linker leaves these behind where it drops a function.
            _ if entry.does_nothing() => !code.has_cause,
            Some(section) => match files.sections.uses[side][section.index.0 as usize] {
                Use::Data => false,
                Use::Code => binary.function_at(entry.place).is_none(),
                _ => true,
            },
            None => true,
        };
        // Without its place, a line stays the same while things move around it.
        let line = |(entry, symbol): (&Relocation, Option<&Symbol<'_>>)| {
            let home = binary
                .elf
                .section_at(entry.place)
                .map_or_else(|| format!("{:#x}", entry.place), |home| home.label().into());
            let described = binary.elf.describe_relocation(entry, symbol);
            let is_in_table =
                binary.elf.section_at(entry.place).is_some_and(|home| !home.is_code() && !home.is_debug())
                    && !entry.does_nothing();
            format!(
                "{home} {}",
                if is_in_table { &described } else { described.split_once(' ').map_or("", |(_, rest)| rest) }
            )
        };
        let strays = binary.elf.relocations().filter(|(_, entry, _)| is_stray(entry));
        strays.map(|(_, entry, symbol)| line((entry, symbol))).collect::<Vec<_>>()
    });
    let node = of_lines(lines.as_ref().map(Vec::as_slice), Some(Kind::Content), "relocation");
    Node { names: Pair::both("relocations outside code and data".into()), ..node }
}
