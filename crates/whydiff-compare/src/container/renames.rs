//! Pairing the members of two containers, renamed ones too.

use std::sync::LazyLock;

use bstr::ByteSlice;
use rayon::prelude::*;
use regex::bytes::Regex;
use whydiff_formats::elf::Elf;
use whydiff_formats::{Member, MemberType};

use crate::align::{Matching, Sketch, most_alike};
use crate::engine::Context;
use crate::{Pair, Side};

static VERSION_OR_HASH: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) \.build-id/[0-9a-f]{2}(?:/[0-9a-f]+)? | \b[0-9a-f]{8,}\b
        | (?:[-_.]v?\d+|\d+\.\d+) (?:[.+~-](?:[a-z]{1,5}\d+)+ | [.+~-]\d+ | [a-z]\d*\b)*";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn pair_members(context: Context<'_>, members: Pair<&[Member]>) -> Matching {
    let mut matching = Matching::by_key(members, |side, position| &members[side][position].name);
    let has_candidates = |matching: &Matching| Side::BOTH.iter().all(|&side| matching.alone(side).next().is_some());
    let Some(likeness) = context.options.rename_likeness.filter(|_| has_candidates(&matching)) else { return matching };
    // A folder at the top is renamed more often than anything below it, so fewer versions are taken out first.
    let outline = |side: Side, position: usize, versions: usize| {
        let member = &members[side][position];
        Some((VERSION_OR_HASH.replacen(&member.name, versions, &b"\0"[..]), member.kind.name()))
    };
    matching.join_unique(|side, position| outline(side, position, 1));
    matching.join_unique(|side, position| outline(side, position, 0));
    if !has_candidates(&matching) {
        return matching;
    }
    let sketches = Pair::from_fn(|side| {
        let sketch = |position: usize| {
            let member = &members[side][position];
            let bytes = member.content.load(context.budget).ok().filter(|_| member.kind == MemberType::File)?;
            Some((position, Sketch::of_bytes(&bytes)))
        };
        matching.alone(side).collect::<Vec<_>>().into_par_iter().filter_map(sketch).collect::<Vec<_>>()
    });
    let sketches = sketches.as_ref().map(Vec::as_slice);
    let is_one_family = |pair: &Pair<usize>| outline(Side::Old, pair.old, 0) == outline(Side::New, pair.new, 0);
    for pair in most_alike(sketches, 1).into_iter().filter(is_one_family).chain(most_alike(sketches, likeness)) {
        matching.join(pair);
    }
    follow_top_folder(members, &mut matching);
    // Compressed archives share no bytes to go by. A conda package has `info-NAME.tar.zst` and `pkg-NAME.tar.zst`.
    matching.join_unique(|side, position| {
        let (stem, compression) = members[side][position].name.rsplit_once_str(".tar.")?;
        Some((stem.split_once_str("-")?.0, compression))
    });
    let is_in_build_id_tree = |side: Side, position: usize| members[side][position].name.contains_str(".build-id/");
    matching.join_equal(|side, position| outline(side, position, 0).filter(|_| is_in_build_id_tree(side, position)));
    matching
}

/// Pairs folders and empty files, which have no content to go by, where other files show a top folder's new name.
fn follow_top_folder(members: Pair<&[Member]>, matching: &mut Matching) {
    let split = |side: Side, position: usize| {
        let name = &members[side][position].name[..];
        name.split_at(name.iter().skip(2).position(|&byte| byte == b'/').map_or(name.len(), |slash| slash + 2))
    };
    let pairs = matching.pairs().map(|pair| (split(Side::Old, pair.old), split(Side::New, pair.new)));
    let renamed = pairs.filter(|(old, new)| old.0 != new.0 && old.1 == new.1 && !old.1.is_empty());
    let new_names: foldhash::HashMap<_, _> = renamed.map(|(old, new)| (old.0, new.0)).collect();
    matching.join_unique(|side, position| {
        let (top, rest) = split(side, position);
        Some((if side == Side::Old { *new_names.get(top)? } else { top }, rest, members[side][position].kind.name()))
    });
}

/// Whether it is `.build-id/xx/` or a file there whose path spells its own build ID.
pub(super) fn is_named_after_build_id(context: Context<'_>, member: &Member) -> bool {
    let Some((_, path)) = member.name.split_once_str(".build-id/") else { return false };
    if member.kind == MemberType::Folder {
        return path.trim_end_with(|c| c == '/').len() == 2;
    }
    let Ok(bytes) = member.content.load(context.budget) else { return false };
    Elf::build_id_of(&bytes).is_some_and(|id| path == super::debug_file_path(id).as_bytes())
}
