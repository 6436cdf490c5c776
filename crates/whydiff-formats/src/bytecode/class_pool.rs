//! The constant pool of a Java class (JVMS 4.4), as labels that stand for its indices.

use std::fmt::Write;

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
        first: u16,
        second: Option<(&'static str, u16)>,
    },
}

pub(super) struct Pool {
    entries: Vec<Entry>,
    labels: Vec<String>,
    is_used: Vec<bool>,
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
        Ok(Self { is_used: vec![false; count], entries, labels })
    }

    /// The label of an entry that the caller shows.
    pub(super) fn label(&mut self, index: u16) -> String {
        let mut pending = vec![index];
        while let Some(index) = pending.pop().map(usize::from) {
            if self.is_used.get_mut(index).is_some_and(|is_used| !std::mem::replace(is_used, true))
                && let Entry::Composite { first, second, .. } = self.entries[index]
            {
                pending.push(first);
                pending.extend(second.map(|(_, second)| second));
            }
        }
        self.labels.get(usize::from(index)).cloned().unwrap_or_else(|| format!("#{index}"))
    }

    /// The entries that no label has shown in full. An attribute that is not decoded may name them by index.
    pub(super) fn unshown(&self) -> String {
        let mut text = String::new();
        for (index, entry) in self.entries.iter().enumerate() {
            match entry {
                Entry::Gap => {}
                Entry::Text(whole) if !self.labels[index].starts_with(whole) => _ = writeln!(text, "{whole}"),
                _ if !self.is_used[index] => _ = writeln!(text, "#{index} {}", self.labels[index]),
                _ => {}
            }
        }
        text
    }

    pub(super) fn in_stored_order(&self) -> String {
        self.labels.join("\n") + "\n"
    }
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
            17 => (format!("constant from bootstrap {},", cursor.u16()?), None),
            18 => (format!("call site from bootstrap {},", cursor.u16()?), None),
            19 => ("module".into(), None),
            20 => ("package".into(), None),
            _ => return Err(Error::malformed("a constant is of no known type", cursor.position - 1)),
        };
        let first = cursor.u16()?;
        let second = joint.map(|joint| cursor.u16().map(|second| (joint, second))).transpose()?;
        Ok(Self::Composite { prefix, first, second })
    }

    fn label(&self, index: usize, labels: &[String]) -> String {
        let of = |index: u16| labels.get(usize::from(index)).cloned().unwrap_or_else(|| format!("#{index}"));
        shortened(match self {
            Self::Gap => format!("#{index}"),
            Self::Text(text) | Self::Value(text) => text.clone(),
            Self::Composite { prefix, first, second } => {
                let second = second.map(|(joint, second)| joint.to_owned() + &of(second)).unwrap_or_default();
                format!("{prefix} {}{second}", of(*first)).trim_start().into()
            }
        })
    }
}
