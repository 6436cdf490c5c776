//! Folders on disk. Links are not followed, and only regular files are ever opened.

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use crate::{Container, Content, Describes, Error, Member, MemberType, Shape, Stat, Time};

/// The entries of a folder, sorted by name.
pub fn read(path: &Path) -> Result<Container, Error> {
    read_noting(path, |_, _| {})
}

/// [`read`], which also shows `note` all that the system says of each entry.
pub fn read_noting(path: &Path, mut note: impl FnMut(&Member, &Metadata)) -> Result<Container, Error> {
    let refuse = |cause| Error::Disk { path: path.into(), cause };
    let mut folder = Container::new(Shape::Folder);
    for entry in fs::read_dir(path).map_err(refuse)? {
        let entry = entry.map_err(refuse)?;
        let (member, metadata) = member(&entry).map_err(|cause| Error::Disk { path: entry.path(), cause })?;
        note(&member, &metadata);
        folder.members.push(member);
    }
    folder.members.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(folder)
}

fn member(entry: &DirEntry) -> io::Result<(Member, Metadata)> {
    let metadata = entry.metadata()?;
    let (kind, content) = match metadata.file_type() {
        found if found.is_file() => (MemberType::File, Content::File { path: entry.path(), size: metadata.len() }),
        found if found.is_dir() => (MemberType::Folder, Content::Folder(entry.path())),
        found if found.is_symlink() => {
            (MemberType::Symlink(fs::read_link(entry.path())?.into_os_string().into_vec().into()), Content::None)
        }
        found if found.is_char_device() => (MemberType::CharacterDevice(metadata.rdev()), Content::None),
        found if found.is_block_device() => (MemberType::BlockDevice(metadata.rdev()), Content::None),
        found if found.is_fifo() => (MemberType::Fifo, Content::None),
        _ => (MemberType::Socket, Content::None),
    };
    let stat = Stat {
        mode: Some(metadata.mode() & 0o7777),
        uid: Some(metadata.uid().into()),
        gid: Some(metadata.gid().into()),
        modified: Some(Time { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() as u32 }),
        ..Stat::default()
    };
    let name = entry.file_name().into_vec();
    let describes = crate::checksums::is_usual_name(&name).then_some(Describes::Siblings);
    Ok((Member { name: name.into(), kind, stat, extra: Vec::new(), content, describes }, metadata))
}
