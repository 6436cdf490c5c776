//! The system use area of an ISO 9660 directory record, where Rock Ridge keeps what Unix needs.

use bytes::Bytes;

use super::iso::{both_endian, short_time};
use crate::record::{Record, is_zero};
use crate::survey::Survey;
use crate::{Error, Field, Kind, Stat, Value};

const MOST_CONTINUATIONS: usize = 32;
const TIMES: [&str; 7] = ["creation", "modification", "access", "change", "backup", "expiry", "effective"];

#[derive(Default)]
pub(super) struct Extensions {
    pub(super) name: Vec<u8>,
    pub(super) target: Vec<u8>,
    pub(super) stat: Stat,
    pub(super) fields: Vec<Field>,
    /// Whether the last component of the target is unfinished, or is the root.
    is_joined: bool,
}

impl Extensions {
    pub(super) fn read(mut area: Bytes, survey: &mut Survey<'_>, sector: usize) -> Result<Self, Error> {
        let mut found = Self { is_joined: true, ..Self::default() };
        for _ in 0..MOST_CONTINUATIONS {
            let mut next = None;
            while let [_, _, length @ 4..=255, 1] = area[..].first_chunk::<4>().copied().unwrap_or_default()
                && usize::from(length) <= area.len()
            {
                let entry = Record::little(area.split_to(length.into()));
                match (&entry.bytes[..2], length) {
                    (b"CE", 28) if next.is_none() => {
                        let [block, offset, size] = [4, 12, 20].map(|at| both_endian(&entry, at, 4, &mut found.fields));
                        next = Some(survey.take(block * sector + offset, size)?);
                    }
                    _ => found.add(&entry),
                }
            }
            if !is_zero(&area) {
                found.fields.push(Field::new("system use bytes", Kind::Content, Value::Raw(area)));
            }
            let Some(next) = next else { return Ok(found) };
            area = next;
        }
        Err(Error::Rejected("a record is continued more than 32 times".into()))
    }

    fn add(&mut self, entry: &Record) {
        let (signature, data) = (&entry.bytes[..2], &entry.bytes[4..]);
        let mut number = |at| both_endian(entry, at, 4, &mut self.fields) as u64;
        match (signature, data) {
            (b"PX", _) if matches!(data.len(), 32 | 40) && self.stat.mode.is_none() => {
                let [mode, links, uid, gid, inode] = [4, 12, 20, 28, 36].map(&mut number);
                self.stat = Stat { mode: Some(mode as u32), uid: Some(uid), gid: Some(gid), ..Stat::default() };
                self.fields.push(Field::new("number of links", Kind::Content, Value::Number(links)));
                self.fields.push(Field::new("inode number", Kind::Order, Value::Number(inode)));
            }
            (b"NM", [flags @ (0 | 1), name @ ..]) => {
                self.name.extend_from_slice(name);
                self.fields.extend(
                    (*flags == 1).then(|| Field::new("split name", Kind::Content, Value::Number(name.len() as u64))),
                );
            }
            (b"SL", [0, components @ ..]) if self.add_components(components).is_some() => {}
            (b"TF", [flags @ 0..=0x7f, times @ ..]) if times.len() == 7 * flags.count_ones() as usize => {
                let names = TIMES.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
                for ((_, name), time) in names.zip(times.as_chunks().0) {
                    self.fields.push(Field::new(
                        format!("{name} time (Rock Ridge)"),
                        Kind::Timestamp,
                        short_time(*time),
                    ));
                }
            }
            _ => {
                let name = format!("{} entry", signature.escape_ascii());
                self.fields.push(Field::new(name, Kind::Content, Value::Raw(entry.bytes.slice(4..))));
            }
        }
    }

    fn add_components(&mut self, mut components: &[u8]) -> Option<()> {
        while let [flags, length, rest @ ..] = components {
            let (name, rest) = rest.split_at_checked((*length).into())?;
            let name = match (flags, name) {
                (0 | 1, _) => name,
                (2, []) => b".",
                (4, []) => b"..",
                (8, []) => b"/",
                _ => return None,
            };
            if !std::mem::replace(&mut self.is_joined, matches!(flags, 1 | 8)) {
                self.target.push(b'/');
            }
            self.target.extend_from_slice(name);
            components = rest;
            (*flags != 1 || !rest.is_empty()).then_some(())?;
        }
        components.is_empty().then_some(())
    }
}
