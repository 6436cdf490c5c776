//! The manifest of a jar: its lines unfolded, its lists split, and its digests checked.

use bstr::ByteSlice;

use crate::checksums::{Claim, Measure};
use crate::documents::Source;
use crate::text::without_mark;
use crate::{Artifact, Container, Format, ViewRole};

pub(crate) const MANIFEST: Format = Format {
    name: "jar manifest",
    recognises: |input| without_mark(&input.bytes).starts_with(b"Manifest-Version: "),
    read: |input, budget| match Source::new(&input.bytes).filter(|source| source.text.find_byteset(b"\r\t").is_none()) {
        Some(source) => Ok(Artifact::Container(read(source))),
        None => crate::text::FORMAT.open(input, budget),
    },
};

fn read(mut source: Source) -> Container {
    let bytes = source.text.clone();
    // Only lines of the full width are unfolded, so that the width tells where they were folded.
    let width = bytes.lines().map(<[u8]>::len).max().unwrap_or(0);
    let (mut lines, mut is_full, mut has_folds) = (Vec::<Vec<u8>>::new(), false, false);
    for line in bytes.split_str("\n") {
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
    if has_folds || width > 72 {
        source.style += &format!("width of a line\t{width}\n");
    }
    let mut manifest = source.into_document(ViewRole::Lines, bstr::join("\n", lines.into_iter().map(split)));
    let text = manifest.views[0].text.clone();
    let (mut claims, mut path) = (Vec::new(), text.slice(..0));
    for (key, value) in text.lines().filter_map(|line| line.split_once_str(": ")) {
        match key {
            b"Name" => path = text.slice_ref(value),
            b"SHA-256-Digest" => claims.push(Claim::at(&text, value, path.clone(), Measure::Sha256PaddedBase64)),
            _ => {}
        }
    }
    manifest.views[0].claims = claims;
    manifest
}
