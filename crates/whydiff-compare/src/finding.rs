//! What a comparer concludes, before it is grouped into causes.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, Hash};

use crate::words::grouped;
use crate::{Kind, Pair};

/// One conclusion about a node.
#[derive(Clone, Debug)]
pub enum Finding {
    /// A difference that nothing else explains.
    Cause(Evidence),
    /// A difference that was checked to follow from the causes in this node's file.
    Follows(Consequence),
    /// This node's differences are accounted for outside it: by the files that it describes, or by the user's options.
    Accounted,
    /// A limit stopped the comparison here, so no option may turn the verdict into "same".
    Incomplete,
}

/// One sighting of a cause.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// What sort of change it is.
    pub kind: Kind,
    /// Which other sightings are the same cause.
    pub group: Group,
    /// What happened.
    pub statement: Statement,
    /// How many times it happened here.
    pub count: usize,
    /// The thing within the node that it is about, where that has no node of its own.
    pub within: Option<String>,
    /// How to fix it, where that is more than the kind's usual hint.
    pub hint: Option<&'static str>,
}

/// Which sightings of one kind make one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// All of them: one build has one time, one folder and one owner.
    Kind,
    /// Those in one file.
    File,
    /// Those with this fingerprint, in whatever file.
    Change(u64),
}

/// What happened, in a form that adds up over many sightings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// `the mode changed 30 times from 0644 to 0664`
    Changed {
        /// What changed.
        subject: Cow<'static, str>,
        /// Its values at this sighting.
        values: Pair<String>,
    },
    /// `3 functions changed`
    Counted {
        /// What is counted, in the singular.
        noun: &'static str,
        /// What is said of it.
        predicate: Cow<'static, str>,
    },
    /// Anything else, with no capital and no full stop.
    Plain(String),
}

/// Differences that follow from a cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consequence {
    /// What they are.
    pub what: String,
    /// How many there are.
    pub count: usize,
}

impl Group {
    /// The group of all sightings with an equal `change`.
    pub fn of(change: impl Hash) -> Self {
        Self::Change(fingerprint(change))
    }
}

/// A hash that is the same in every run. It guides pairing and grouping, and never decides that bytes are equal.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

impl Evidence {
    /// One sighting, in the usual group of its kind.
    pub fn new(kind: Kind, statement: Statement) -> Self {
        let group = if matches!(kind, Kind::Code | Kind::Content) { Group::File } else { Group::Kind };
        Self { kind, group, statement, count: 1, within: None, hint: None }
    }

    /// A sighting in free words.
    pub fn plain(kind: Kind, statement: impl Into<String>) -> Self {
        Self::new(kind, Statement::Plain(statement.into()))
    }

    /// A value that changed.
    pub fn changed(kind: Kind, subject: impl Into<Cow<'static, str>>, values: Pair<String>) -> Self {
        Self::new(kind, Statement::Changed { subject: subject.into(), values })
    }

    /// `count` things of which the same is said.
    pub fn counted(kind: Kind, count: usize, noun: &'static str, predicate: impl Into<Cow<'static, str>>) -> Self {
        Self { count, ..Self::new(kind, Statement::Counted { noun, predicate: predicate.into() }) }
    }

    /// `count` things that are the same on both sides but for their order.
    pub fn reordered(count: usize, noun: &'static str) -> Self {
        Self::counted(Kind::Order, count, noun, "in another order").in_group(Group::of(noun))
    }

    /// The same sighting, in another group.
    pub fn in_group(self, group: Group) -> Self {
        Self { group, ..self }
    }

    /// The same sighting, about a thing within its node.
    pub fn within(self, name: impl Into<String>) -> Self {
        Self { within: Some(name.into()), ..self }
    }

    /// The same sighting, with a hint of its own.
    pub fn with_hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

impl Consequence {
    /// Adds these to the consequences of the same sort in `all`.
    pub fn add_to(&self, all: &mut Vec<Self>) {
        match all.iter_mut().find(|other| other.what == self.what) {
            Some(other) => other.count += self.count,
            None => all.push(self.clone()),
        }
    }
}

impl fmt::Display for Consequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plural = self.what.split(' ').take(2).any(|word| word.ends_with('s'));
        match self.count {
            ..=1 => f.write_str(&self.what),
            count if is_plural => write!(f, "{} {}", grouped(count as u64), self.what),
            count => write!(f, "{} ({})", self.what, grouped(count as u64)),
        }
    }
}
