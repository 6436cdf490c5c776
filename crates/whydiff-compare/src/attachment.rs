//! What a report may draw, beyond text.

use bytes::Bytes;

use crate::Pair;

/// A larger picture would slow a page down more than it tells.
const LARGEST_IMAGE: usize = 2 << 20;

/// Something to draw beside a node.
#[derive(Clone, Debug)]
pub enum Attachment {
    /// The sections of two executables, in the order of their tables.
    Layout(Vec<LayoutPart>),
    /// Two pictures.
    Images(Pair<Image>),
}

/// A section with its partner.
#[derive(Clone, Debug)]
pub struct LayoutPart {
    /// Its name, safe to print.
    pub name: String,
    /// Its size on each side that has it.
    pub sizes: Pair<Option<u64>>,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The same bytes in the same place.
    Same,
    /// It moved, or differs only in what follows from a cause elsewhere.
    Moved,
    /// It holds a cause.
    Changed,
}

/// A picture in a format that browsers show and that cannot hold a script.
#[derive(Clone, Debug)]
pub struct Image {
    /// Its media type.
    pub media_type: &'static str,
    /// The file.
    pub bytes: Bytes,
}

impl Attachment {
    /// Both files, if both are pictures.
    pub(crate) fn of_images(files: Pair<&Bytes>) -> Option<Box<Self>> {
        let image = |bytes: &Bytes| {
            let media_type = match bytes[..] {
                _ if bytes.len() > LARGEST_IMAGE => return None,
                [0x89, b'P', b'N', b'G', ..] => "image/png",
                [0xff, 0xd8, 0xff, ..] => "image/jpeg",
                [b'G', b'I', b'F', b'8', ..] => "image/gif",
                [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
                _ => return None,
            };
            // A copy, so that the archive around it can be freed.
            Some(Image { media_type, bytes: Bytes::copy_from_slice(bytes) })
        };
        Some(Box::new(Self::Images(files.map(image).transpose()?)))
    }
}
