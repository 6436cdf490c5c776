//! The manifest of a jar: its lines unfolded, its lists split, and its digests checked.

use bstr::ByteSlice;
use bytes::Bytes;

use crate::checksums::{Claim, Measure};
use crate::{Artifact, Container, Format, Kind, Shape, ViewRole};

pub(crate) const MANIFEST: Format = Format {
    name: "jar manifest",
    recognises: |input| {
        let is_plain = |line: &[u8]| line.ends_with(b"\r\n") && line.find_byteset(b"\r\t\0") == Some(line.len() - 2);
        input.bytes.starts_with(b"Manifest-Version: ") && input.bytes.lines_with_terminator().all(is_plain)
    },
    read: |input, _| Ok(Artifact::Container(read(&input.bytes))),
};

fn read(bytes: &Bytes) -> Container {
    // Only lines of the full width are unfolded, so that the width tells where they were folded.
    let width = bytes.lines().map(<[u8]>::len).max().unwrap_or(0);
    let (mut lines, mut is_full, mut has_folds) = (Vec::<Vec<u8>>::new(), false, false);
    for line in bytes.lines() {
        match (lines.last_mut(), line) {
            (Some(last), [b' ', rest @ ..]) if is_full && !rest.is_empty() => {
                last.extend_from_slice(rest);
                has_folds = true;
            }
            _ => lines.push(line.into()),
        }
        is_full = line.len() == width;
    }
    let split = |line: Vec<u8>| if line.len() > 72 { line.replace(",", ",\n\t") } else { line };
    let text = Bytes::from(bstr::join("\n", lines.into_iter().map(split).chain([Vec::new()])));
    let (mut claims, mut path) = (Vec::new(), Bytes::new());
    for (key, value) in text.lines().filter_map(|line| line.split_once_str(": ")) {
        match key {
            b"Name" => path = text.slice_ref(value),
            b"SHA-256-Digest" => claims.push(Claim::at(&text, value, path.clone(), Measure::Sha256PaddedBase64)),
            _ => {}
        }
    }
    let mut manifest = Container::new(Shape::Document);
    manifest.add_view("", ViewRole::Lines, None, text);
    manifest.views[0].claims = claims;
    if has_folds || width > 72 {
        manifest.add_view("folding", ViewRole::Values, Some(Kind::Content), format!("width\t{width}\n"));
    }
    manifest
}
