//! Comparing ELF files.
//!
//! The work has two halves. The first is heuristic and trusted with nothing: it pairs functions and data, and from
//! them builds a map of the old file's places to the new file's. The second walks every byte of both files and checks
//! it against that map. A poor map can therefore show too much, but cannot hide a change.

mod binary;
mod code;
mod data;
mod declared_links;
mod dwarf;
mod index;
mod judge;
mod kernel_module;
mod layout;
mod links;
mod map;
mod naming;
mod picture;
mod sections;
mod tables;
mod tally;

use binary::Binary;
use bytes::Bytes;
use judge::Judge;
use map::{AddressMap, Votes};
use naming::Namer;
use sections::Sections;
use tally::Tally;
use whydiff_formats::Error;
use whydiff_formats::elf::Elf;

use crate::engine::Context;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, Side, hints};

/// All that is known of the two files once they are aligned.
struct Files<'f> {
    context: Context<'f>,
    bytes: Pair<&'f Bytes>,
    binaries: Pair<&'f Binary<'f>>,
    sections: &'f Sections<'f>,
    judge: Judge<'f>,
    namer: Namer<'f>,
}

pub(crate) fn compare(context: Context<'_>, elves: Pair<&Elf<'_>>, bytes: Pair<&Bytes>) -> Result<Node, Error> {
    let mut node = Node::default();
    let machines = elves.map(|elf| (elf.header.machine, elf.header.is_64, elf.header.endian));
    if !machines.is_same() {
        node.comments.push("The files are for different machines, so their bytes are compared".into());
        return Ok(node);
    }
    let binaries = Binary::pair(elves);
    let binaries = binaries.as_ref();
    let sections = Sections::pair(elves);

    let (mut map, mut votes) = (AddressMap::default(), Votes::default());
    let mut code = code::Alignment::new(binaries, &mut map, &mut votes);
    let data = data::Alignment::new(binaries, &sections, &code, &mut votes);
    code.finish_map(&votes, &mut map);
    data.finish_map(&mut map);
    map.seal();
    data::pin_strings_across_sections(binaries, &votes, &mut map);
    drop(votes);

    let is_stripped = elves.all(|elf| elf.section_named(".debug_info").is_none());
    let debug_files = Pair::from_fn(|side| {
        let files = context.debug_files.filter(|_| is_stripped)?;
        files.find(side, elves[side].build_id()?, context.budget)
    });
    let debug_files = debug_files.as_ref().map(|bytes| Elf::read(bytes.as_ref()?, context.budget).ok());
    let namer = Namer::new(binaries, debug_files.as_ref().map(Option::as_ref), &map, &code.functions);
    let files =
        Files { context, bytes, binaries, sections: &sections, judge: Judge::new(binaries, &sections, &map), namer };

    let mut tally = Tally::default();
    let code = code.check(&files, &mut tally);
    let data = data.check(&files, &code.changes, &mut tally)?;
    let (tables, (debug, counted)) = rayon::join(
        || tables::check(&files, &code.changes, &data.changed, &mut tally),
        || dwarf::check(&files, &code.changes, &data.changed),
    );
    tally.add(counted);
    let headers = layout::check(&files, &code.changes, &mut tally);
    // What follows is credited to a file's first cause, and a module that changed is the likeliest to have moved things.
    let (with_modules, data_nodes) =
        data.nodes.into_iter().partition(|section| section.children.iter().any(|child| child.is_file));
    [with_modules, code.nodes, data_nodes, tables, vec![debug], headers]
        .into_iter()
        .flatten()
        .for_each(|child| node.adopt(child));
    settle(&files, tally, &mut node);
    if code.changes.has_cause {
        group_code_causes(&mut node, Group::Change(code.changes.fingerprint));
    }
    kernel_module::join_causes(bytes, &mut node);
    picture::attach(&sections, &mut node);
    Ok(node)
}

fn group_code_causes(node: &mut Node, group: Group) {
    for finding in &mut node.findings {
        if let Finding::Cause(evidence @ Evidence { kind: Kind::Code, .. }) = finding {
            evidence.group = group;
        }
    }
    node.children.iter_mut().filter(|child| !child.is_file).for_each(|child| group_code_causes(child, group));
}

/// Turns what was counted into consequences where the file has a cause that can explain it, and into causes otherwise.
fn settle(files: &Files<'_>, tally: Tally, node: &mut Node) {
    let has_cause_among = |node: &Node, kinds: &[Kind]| {
        node.has_finding(&|finding| matches!(finding, Finding::Cause(evidence) if kinds.contains(&evidence.kind)))
    };
    let explains_order = has_cause_among(node, &[Kind::Code, Kind::Content, Kind::Order]);
    let mut consequences = tally.consequences();
    for order in tally.orders {
        if explains_order || (order.is_explained_by_any_cause && node.is_explained()) {
            consequences.push((format!("order of {}", order.section), 1));
        } else {
            let mut section = Node::named(order.section);
            section.comments.push("The same entries, in another order".into());
            section.blame(Evidence::reordered(order.moved, order.noun));
            node.adopt(section);
        }
    }
    let is_explained = node.is_explained();
    for (name, values) in tally.digests {
        let mut digest = Node::named(name);
        digest.diff = crate::unified::of_lines(Pair::from_fn(|side: Side| std::slice::from_ref(&values[side])), 0);
        if is_explained {
            consequences.push((name.into(), 1));
        } else {
            let statement = format!("the {name} differs, though all that it covers here is the same");
            let evidence = Evidence::plain(Kind::Content, statement).in_group(Group::of(hints::LONE_BUILD_ID));
            digest.blame(evidence.with_hint(hints::LONE_BUILD_ID));
        }
        if !is_explained || files.context.options.full {
            node.adopt(digest);
        }
    }
    consequences.into_iter().for_each(|(what, count)| node.follows(what, count));
}
