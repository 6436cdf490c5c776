//! The constant pool of a Java class (JVMS 4.4), as labels that stand for its indices.

use bstr::ByteSlice;

use super::{distinct, shortened};
use crate::Error;
use crate::cursor::Cursor;

/// A method handle holds a method, which holds a class, which holds a name.
const DEEPEST: usize = 3;

enum Entry {
    /// Index 0, and the second half of a long or a double.
    Gap,
    Text(String),
    Value(String),
    Composite {
        prefix: String,
        /// Of a call site or a computed constant.
        bootstrap: Option<u16>,
        first: u16,
        second: Option<(&'static str, u16)>,
    },
}

pub(super) struct Pool {
    entries: Vec<Entry>,
    labels: Vec<String>,
    is_used: Vec<bool>,
    /// Whether bytes that are not decoded may name constants by index.
    pub(super) is_indexed: bool,
}

impl Pool {
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self, Error> {
        let count = usize::from(cursor.u16()?);
        let (mut entries, mut levels) = (vec![Entry::Gap], vec![0]);
        while entries.len() < count {
            let tag = cursor.u8()?;
            entries.push(Entry::read(tag, cursor)?);
            if matches!(tag, 5 | 6) {
                entries.push(Entry::Gap);
            }
            let level = match tag {
                1..=6 => 0,
                9..=11 | 17 | 18 => 2,
                15 => DEEPEST,
                _ => 1,
            };
            levels.resize(entries.len(), level);
        }
        if entries.len() != count {
            return Err(Error::malformed("the constant pool is not of its stated size", cursor.position));
        }
        // Entries refer to each other by label too, so those that hold others are labelled after them.
        let mut labels: Vec<_> = (0..count).map(|index| format!("#{index}")).collect();
        for level in 0..=DEEPEST {
            let indices: Vec<_> = (1..count).filter(|&index| levels[index] == level).collect();
            let found = distinct(indices.iter().map(|&index| entries[index].label(index, &labels)));
            indices.into_iter().zip(found).for_each(|(index, label)| labels[index] = label);
        }
        Ok(Self { is_used: vec![false; count], entries, labels, is_indexed: false })
    }

    /// Labels call sites after the method and arguments of their bootstrap, whose number changes when one is added.
    pub(super) fn name_bootstraps(&mut self, bootstraps: &[(u16, Vec<u16>)]) {
        let describe = |(method, arguments): &(u16, Vec<u16>)| {
            let arguments: Vec<_> = arguments.iter().map(|&index| label_at(&self.labels, index)).collect();
            shortened(format!("[{}] by {}", arguments.join("; "), label_at(&self.labels, *method)))
        };
        let names = distinct(bootstraps.iter().map(describe));
        let label = |(index, entry): (usize, &Entry)| {
            let Entry::Composite { prefix, bootstrap: Some(number), first, .. } = entry else { return None };
            let name = names.get(usize::from(*number))?;
            Some((index, format!("{prefix} {} from {name}", label_at(&self.labels, *first))))
        };
        let (indices, labels): (Vec<_>, Vec<_>) = self.entries.iter().enumerate().filter_map(label).unzip();
        indices.into_iter().zip(distinct(labels.into_iter())).for_each(|(index, label)| self.labels[index] = label);
    }

    /// Whether the entry at `index` is this name.
    pub(super) fn is(&self, index: u16, name: &str) -> bool {
        self.labels.get(usize::from(index)).is_some_and(|label| label == name)
    }

    /// The label of an entry that the caller shows.
    pub(super) fn label(&mut self, index: u16) -> String {
        let (mut next, mut pending) = (Some(index), Vec::new());
        while let Some(index) = next.take().or_else(|| pending.pop()).map(usize::from) {
            if self.is_used.get_mut(index).is_some_and(|is_used| !std::mem::replace(is_used, true))
                && let Entry::Composite { first, second, .. } = self.entries[index]
            {
                next = Some(first);
                pending.extend(second.map(|(_, second)| second));
            }
        }
        label_at(&self.labels, index)
    }

    /// The entries that no label has shown in full.
    pub(super) fn unshown(&self) -> Vec<String> {
        let line = |(index, entry): (usize, &Entry)| match entry {
            Entry::Gap => None,
            Entry::Text(whole) if !self.labels[index].starts_with(whole) => Some(whole.clone()),
            _ if self.is_used[index] => None,
            _ if self.is_indexed => Some(format!("#{index} {}", self.labels[index])),
            _ => Some(self.labels[index].clone()),
        };
        let mut lines: Vec<_> = self.entries.iter().enumerate().filter_map(line).collect();
        lines.sort_unstable();
        lines
    }

    pub(super) fn in_stored_order(&self) -> String {
        self.labels.join("\n") + "\n"
    }
}

fn label_at(labels: &[String], index: u16) -> String {
    labels.get(usize::from(index)).cloned().unwrap_or_else(|| format!("#{index}"))
}

impl Entry {
    fn read(tag: u8, cursor: &mut Cursor<'_>) -> Result<Self, Error> {
        let (prefix, joint) = match tag {
            1 => {
                let length = cursor.u16()?;
                let quoted = format!("{:?}", cursor.take(length.into())?.as_bstr());
                // Names need no quotes, and cannot pass for any other label, since those hold a space or a `#`.
                let is_name = length > 0 && !quoted.contains([' ', '\\', '#']);
                return Ok(Self::Text(if is_name { quoted[1..quoted.len() - 1].into() } else { quoted }));
            }
            3 => return Ok(Self::Value(format!("int {}", cursor.signed(4)?))),
            4 => return cursor.u32().map(|bits| Self::Value(format!("float {} ({bits:#x})", f32::from_bits(bits)))),
            5 => return Ok(Self::Value(format!("long {}", cursor.signed(8)?))),
            6 => return cursor.u64().map(|bits| Self::Value(format!("double {:?} ({bits:#x})", f64::from_bits(bits)))),
            7 => ("class".into(), None),
            8 => ("string".into(), None),
            9 => ("field of".into(), Some(", ")),
            10 => ("method of".into(), Some(", ")),
            11 => ("interface method of".into(), Some(", ")),
            12 => (String::new(), Some(" : ")),
            15 => (format!("handle {} to", cursor.u8()?), None),
            16 => ("method type".into(), None),
            17 => ("computed constant".into(), None),
            18 => ("call site".into(), None),
            19 => ("module".into(), None),
            20 => ("package".into(), None),
            _ => return Err(Error::malformed("a constant is of no known type", cursor.position - 1)),
        };
        let bootstrap = matches!(tag, 17 | 18).then(|| cursor.u16()).transpose()?;
        let first = cursor.u16()?;
        let second = joint.map(|joint| cursor.u16().map(|second| (joint, second))).transpose()?;
        Ok(Self::Composite { prefix, bootstrap, first, second })
    }

    fn label(&self, index: usize, labels: &[String]) -> String {
        let of = |index: u16| label_at(labels, index);
        shortened(match self {
            Self::Gap => format!("#{index}"),
            Self::Text(text) | Self::Value(text) => text.clone(),
            Self::Composite { prefix, bootstrap: Some(number), first, .. } => {
                format!("{prefix} {} from bootstrap {number}", of(*first))
            }
            Self::Composite { prefix, first, .. } if prefix == "string" && !of(*first).starts_with('"') => {
                format!("string \"{}\"", of(*first))
            }
            Self::Composite { prefix, first, second, .. } => {
                let second = second.map(|(joint, second)| joint.to_owned() + &of(second)).unwrap_or_default();
                format!("{prefix} {}{second}", of(*first)).trim_start().into()
            }
        })
    }
}
