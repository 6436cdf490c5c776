//! Explaining the strings that are on one side only.
//!
//! A linker may order strings by their hashes, and a compiler sorts them into sections by length, so the two versions
//! of one string can be far apart.

use std::collections::BTreeSet;

use super::describe::Strings;
use crate::recognise::Explanation;
use crate::{Evidence, Kind, Node, Pair, Side, version};

#[derive(Default)]
pub(super) struct LoneStrings<'f> {
    strings: Strings<'f>,
    /// For each kind, the first section that has any.
    homes: Vec<(Kind, usize)>,
}

impl<'f> LoneStrings<'f> {
    pub(super) fn add(&mut self, mut strings: Strings<'f>, section: usize) {
        for side in Side::BOTH {
            for &(_, kind) in &strings[side] {
                if !self.homes.iter().any(|(known, _)| *known == kind) {
                    self.homes.push((kind, section));
                }
            }
            self.strings[side].append(&mut strings[side]);
        }
    }

    /// A linker stores a string within another that ends alike, so one comes or goes with a string of changed code.
    fn join_tails_to_code(&mut self) {
        let reversed = |text: &[u8]| text.iter().rev().copied().collect::<Vec<_>>();
        let of_code = self.strings.as_ref().map(|strings| {
            strings
                .iter()
                .filter(|(_, kind)| *kind == Kind::Code)
                .map(|(text, _)| reversed(text))
                .collect::<BTreeSet<_>>()
        });
        for side in Side::BOTH {
            for (text, kind) in self.strings[side].iter_mut().filter(|(_, kind)| *kind == Kind::Content) {
                let tail = reversed(text);
                if of_code[side.other()].range(tail.clone()..).next().is_some_and(|whole| whole.starts_with(&tail)) {
                    *kind = Kind::Code;
                }
            }
        }
    }

    pub(super) fn blame(mut self, sections: &mut [Node]) {
        self.join_tails_to_code();
        for (kind, home) in self.homes {
            let strings = self.strings.as_ref().map(|strings| {
                let mut own: Vec<_> = strings.iter().filter(|(_, own)| *own == kind).map(|(text, _)| *text).collect();
                // Paths differ at their starts.
                own.sort_unstable_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
                own
            });
            if strings.is_same() && !strings.old.is_empty() {
                sections[home].blame(Evidence::reordered(strings.old.len(), "string"));
            } else {
                explain_strings(strings.as_ref().map(Vec::as_slice), kind)
                    .for_each(|found| sections[home].blame(found));
            }
        }
    }
}

/// The recorded noise in strings that replace others, and the rest as causes of `kind`.
pub(super) fn explain_strings(strings: Pair<&[&[u8]]>, kind: Kind) -> impl Iterator<Item = Evidence> {
    let mut explanation = Explanation::default();
    explanation.add(strings);
    let release = (kind == Kind::Content && explanation.noise.is_empty())
        .then(|| version::sole_change(strings, "string"))
        .flatten();
    let Pair { old, new } = if release.is_some() { Pair::both(0) } else { explanation.unexplained };
    let counts = [(old.min(new), "changed"), (new.saturating_sub(old), "added"), (old.saturating_sub(new), "removed")];
    let unexplained = counts.into_iter().filter(|(count, _)| *count > 0);
    let unexplained = unexplained.map(move |(count, verb)| Evidence::counted(kind, count, "string", verb));
    explanation.noise.into_iter().chain(release).chain(unexplained)
}
