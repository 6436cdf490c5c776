//! Reading folders, and what only some options ask of files on disk.

mod watch;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(crate) use watch::Watch;
use whydiff_formats::text::printable;
use whydiff_formats::{Container, Error, Field, Time, Value, folder};

use crate::Kind;
use crate::engine::Context;

/// The entries of a folder, with their extended attributes if those are wanted.
pub(crate) fn read_folder(path: &Path, context: Context<'_>) -> Result<Container, Error> {
    let mut folder = context.watch.read_folder(path, &context.options.exclusions)?;
    for member in folder.members.iter_mut().filter(|_| context.options.extended_attributes) {
        let path = path.join(OsStr::from_bytes(&member.name));
        let refuse = |cause| Error::Disk { path: path.clone(), cause };
        let mut names: Vec<_> = xattr::list(&path).map_err(refuse)?.collect();
        names.sort();
        for name in names {
            let value = xattr::get(&path, &name).map_err(refuse)?.unwrap_or_default();
            let name = format!("attribute {}", printable(name.as_bytes()));
            member.extra.push(Field::new(name, Kind::Permissions, Value::Text(value.into())));
        }
    }
    Ok(folder)
}

/// The mode, owner and time of an input.
pub(crate) fn metadata(path: &Path) -> Vec<Field> {
    let Ok(found) = path.metadata() else { return Vec::new() };
    let modified = Time { seconds: found.mtime(), nanoseconds: found.mtime_nsec() as u32 };
    vec![
        Field::new("mode", Kind::Permissions, Value::Mode(found.mode() & 0o7777)),
        Field::new("user ID", Kind::Ownership, Value::Number(found.uid().into())),
        Field::new("group ID", Kind::Ownership, Value::Number(found.gid().into())),
        Field::new("modification time", Kind::Timestamp, Value::Time(modified)),
    ]
}

/// The entries of the folder that holds an input; none if it cannot be listed.
pub(crate) fn beside(path: &Path) -> Container {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    folder::read(parent.unwrap_or(Path::new("."))).unwrap_or_default()
}
