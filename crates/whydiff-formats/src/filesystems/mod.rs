//! Images of file systems. They are read here and not by a library, because free space must be accounted for.

pub(crate) mod ext;
mod ext_groups;
mod ext_inode;
pub(crate) mod iso;
mod rock_ridge;
pub(crate) mod squashfs;
mod squashfs_tables;

use std::io::{self, Read};

use bytes::Bytes;

use crate::sink::Sink;
use crate::{Content, Error, Field, Value};

/// Linux takes no longer path.
const LONGEST_PATH: usize = 4096;

/// The path of `name` in `folder`. A name with a slash in it could pass for a deeper one, and is refused.
fn join(folder: &[u8], name: &[u8]) -> Result<Bytes, Error> {
    if folder.len() + name.len() >= LONGEST_PATH || name.contains(&b'/') {
        return Err(Error::Rejected("a path is over 4,096 bytes long, or a name has a slash in it".into()));
    }
    Ok([folder, b"/", name].concat().into())
}

/// A file of `size` bytes from pieces in order, each at its offset, with zeros between them.
fn assemble(mut pieces: Vec<(u64, Bytes)>, size: u64) -> Content {
    match &pieces[..] {
        [] if size == 0 => Content::Bytes(Bytes::new()),
        [(0, whole)] if whole.len() as u64 == size => Content::Bytes(whole.clone()),
        _ => {
            pieces.push((size, Bytes::new()));
            Content::lazy(size, move |budget| {
                let (mut sink, mut written) = (Sink::new(size), 0);
                for (offset, piece) in &pieces {
                    let hole = offset.checked_sub(written).ok_or(Error::Rejected("its extents overlap".into()))?;
                    sink.drain(io::repeat(0).take(hole).chain(&piece[..]), budget)?;
                    written = offset + piece.len() as u64;
                }
                sink.finish()
            })
        }
    }
}

/// Adds a field for a value that can be worked out from others, if it is not what they give.
fn check(fields: &mut Vec<Field>, name: impl std::fmt::Display, stated: u64, right: u64) {
    if stated != right {
        fields.push(Field::derived(name.to_string(), false, Value::Number(stated)));
    }
}
