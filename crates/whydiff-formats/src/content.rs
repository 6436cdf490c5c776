//! Where a member's bytes come from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::mapping::map;
use crate::sink::Sink;
use crate::{Budget, Codec, Container, Error};

/// Files below this size are read; mapping them would cost more than it saves.
const MAP_FROM: u64 = 1 << 20;

/// Bytes to open, with what is known of their origin.
#[derive(Clone, Default)]
pub struct Input {
    /// The content.
    pub bytes: Bytes,
    /// The file's or member's name. It names a stream's payload and never outranks the content.
    pub name: Bytes,
    /// Where the files that it lists are, if the user named this file.
    pub folder: Option<PathBuf>,
}

impl Input {
    /// The last component of the name.
    pub fn base_name(&self) -> &[u8] {
        self.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }
}

type Loader = dyn Fn(&Budget) -> Result<Bytes, Error> + Send + Sync;

/// A member's bytes, or the way to get them.
#[derive(Clone)]
pub enum Content {
    /// A link, device or folder entry, which has none.
    None,
    /// At hand.
    Bytes(Bytes),
    /// Stored with a checksum, and perhaps compressed.
    Packed(Packed),
    /// Put together on demand.
    Lazy {
        /// The size that the container states.
        size: u64,
        /// Makes the bytes.
        load: Arc<Loader>,
        /// What the bytes read as, where that is known without them.
        opened: Option<Arc<Container>>,
    },
    /// A regular file on disk.
    File {
        /// Where it is.
        path: PathBuf,
        /// Its size when it was listed.
        size: u64,
    },
    /// A folder on disk.
    Folder(PathBuf),
    /// Listed, but not there.
    Missing,
}

/// A member as an archive stores it. Two equal ones have equal content.
#[derive(Clone, PartialEq, Eq)]
pub struct Packed {
    /// The stored bytes.
    pub stored: Bytes,
    /// How they are compressed.
    pub codec: Codec,
    /// The stated size of the content.
    pub size: u64,
    /// The stated CRC-32 of the content.
    pub crc32: u32,
}

impl Content {
    /// Content that `load` puts together on demand.
    pub fn lazy(size: u64, load: impl Fn(&Budget) -> Result<Bytes, Error> + Send + Sync + 'static) -> Self {
        Self::Lazy { size, load: Arc::new(load), opened: None }
    }

    /// What the user named: a folder, or anything else that can be read. Links are followed here and nowhere else.
    pub fn of_operand(path: &Path) -> Result<Self, Error> {
        use std::os::unix::fs::FileTypeExt;
        let refuse = |cause| Error::Disk { path: path.into(), cause };
        let metadata = path.metadata().map_err(refuse)?;
        if metadata.is_dir() {
            Ok(Self::Folder(path.into()))
        } else if metadata.is_file() {
            Ok(Self::File { path: path.into(), size: metadata.len() })
        } else if metadata.file_type().is_fifo() {
            // A shell's `<(command)`: it can be read only once.
            let mut sink = Sink::new(0);
            sink.drain(File::open(path).map_err(refuse)?, &Budget::default())?;
            Ok(Self::Bytes(sink.finish()?))
        } else if path == Path::new("/dev/null") {
            Ok(Self::Bytes(Bytes::new()))
        } else {
            Err(refuse(io::Error::other("it is a device or a socket; copy it to a file first")))
        }
    }

    /// The bytes, if they need no loading.
    pub fn at_hand(&self) -> Option<&Bytes> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// What the bytes read as, where that is known without loading them.
    pub fn opened(&self) -> Option<&Container> {
        if let Self::Lazy { opened, .. } = self { opened.as_deref() } else { None }
    }

    /// Whether the two are stored alike or loaded by the same means, and so are sure to have equal bytes.
    pub fn has_same_source(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Packed(own), Self::Packed(other)) => own == other,
            (Self::Lazy { load: own, .. }, Self::Lazy { load: other, .. }) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }

    /// The size of the content, as stated.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::None | Self::Folder(_) | Self::Missing => None,
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Packed(Packed { size, .. }) | Self::Lazy { size, .. } | Self::File { size, .. } => Some(*size),
        }
    }

    /// The bytes; empty for what has none.
    pub fn load(&self, budget: &Budget) -> Result<Bytes, Error> {
        match self {
            Self::None | Self::Folder(_) | Self::Missing => Ok(Bytes::new()),
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::Packed(packed) => packed.unpack(budget),
            Self::Lazy { size, load, .. } => budget.has_room(*size).and_then(|()| load(budget)),
            Self::File { path, size } => {
                budget.grant_for_input(*size);
                read_file(path, *size).map_err(|cause| Error::Disk { path: path.clone(), cause })
            }
        }
    }
}

impl Packed {
    fn unpack(&self, budget: &Budget) -> Result<Bytes, Error> {
        if self.codec != Codec::Stored {
            budget.has_room(self.size)?;
        }
        let (bytes, used) = self.codec.unpack(&self.stored, self.size, budget)?;
        if used != self.stored.len() {
            return Err(Error::malformed("bytes follow the end of the compressed data", used));
        }
        if bytes.len() as u64 != self.size {
            return Err(Error::Rejected(format!("its size is {}, not the stated {}", bytes.len(), self.size)));
        }
        match crc32fast::hash(&bytes) {
            crc if crc == self.crc32 => Ok(bytes),
            crc => Err(Error::Rejected(format!("its CRC-32 is {crc:08x}, not the stated {:08x}", self.crc32))),
        }
    }
}

fn read_file(path: &Path, size: u64) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    if size >= MAP_FROM {
        return map(&file);
    }
    // A read that has room for more and gives the listed size is at the end, and asking again would cost as much.
    let mut bytes = vec![0; size as usize + 1];
    let length = file.read(&mut bytes)?;
    bytes.truncate(length);
    if length as u64 != size {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes.into())
}
