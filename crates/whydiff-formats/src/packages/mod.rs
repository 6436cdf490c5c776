//! Packages and images, and what the ones that are plain archives state about their own members.

pub(crate) mod image;
pub(crate) mod jar;
pub(crate) mod kernel;
pub(crate) mod rpm;
mod rpm_header;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::checksums::{self, Claim, Measure};
use crate::cursor::Cursor;
use crate::documents::json_tree::Tree;
use crate::{
    Artifact, Budget, Codec, Container, Content, Describes, Error, Format, Kind, Role, Shape, Value, ViewRole,
};

/// A gem's `checksums.yaml`.
pub(crate) const GEM_CHECKSUMS: Format = Format {
    name: "gem checksums",
    recognises: |input| input.base_name() == b"checksums.yaml" && input.bytes.starts_with(b"---\n"),
    read: |input, _| {
        Ok(checksums::document(&input.bytes, |line| {
            let (name, digest) = line.strip_prefix(b"  ")?.split_once_str(": ")?;
            Some((name, vec![(Measure::of_hex(digest)?, digest)]))
        }))
    },
};

/// The compressed bitcode in the rlibs of old Rust compilers.
pub(crate) const RUST_OBJECT: Format = Format {
    name: "Rust bitcode",
    recognises: |input| input.bytes.starts_with(RUST_MAGIC),
    read: |input, budget| rust_object(&input.bytes, budget).map(Artifact::Container),
};

const RUST_MAGIC: &[u8] = b"RUST_OBJECT\x01\0\0\0";

fn rust_object(bytes: &Bytes, budget: &Budget) -> Result<Container, Error> {
    let mut cursor = Cursor::little(bytes, RUST_MAGIC.len(), "the bitcode is cut short");
    let size = cursor.u64()?;
    let (bitcode, used) = Codec::Deflate.unpack(&bytes.slice(cursor.position..), 0, budget)?;
    let mut object = Container::new(Shape::Stream);
    object.add_derived("compressed size", size == used as u64, Value::Number(size));
    object.compressed.push(bytes.slice_ref(cursor.take(used)?));
    object.add_part("bitcode", bitcode);
    // The compiler pads it to an even length.
    let is_padding = cursor.rest() == b"\0" && cursor.position % 2 == 1;
    object.add_slack("bytes after the end", bytes.slice(cursor.position + usize::from(is_padding)..));
    Ok(object)
}

/// Adds to a tar or zip archive what its kind of package says about its members.
pub(crate) fn annotate(mut archive: Container, budget: &Budget) -> Container {
    let is_conda = archive.members.iter().any(|member| member.name == "metadata.json");
    let has_payload = archive.members.iter().any(|member| !member.name.starts_with(b"info"));
    for member in &mut archive.members {
        match &member.name[..] {
            b"checksums.yaml.gz" => member.describes = Some(Describes::Siblings),
            b"info/paths.json" if has_payload => member.describes = Some(Describes::Siblings),
            name if is_conda && name.starts_with(b"info-") && name.ends_with(b".tar.zst") => {
                member.describes = Some(Describes::MembersOfSiblings);
            }
            _ => {}
        }
        if let Some(field) = member.extra.iter_mut().find(|field| field.name == "APK-TOOLS.checksum.SHA1")
            && let Content::Bytes(bytes) = &member.content
            && field.value == Value::text(Measure::Sha1.of(bytes))
        {
            field.role = Role::Derived;
        }
    }
    if let Some(order) = image::resolve(&mut archive, budget) {
        archive.add_view("order of the entries", ViewRole::Order, Some(Kind::Order), order);
    }
    archive
}

/// The claims of a conda package's `info/paths.json`, in its view. That has a key on each line, `_path` first.
pub(crate) fn conda_claims(view: &Bytes) -> Vec<Claim> {
    let (mut claims, mut path) = (Vec::new(), Bytes::new());
    for (key, value) in view.lines().filter_map(|line| line.trim_ascii_start().split_once_str(": ")) {
        let value = value.trim_with(|c| c == '"');
        let measure = match key {
            b"\"sha256\"" => Measure::Sha256,
            b"\"size_in_bytes\"" => Measure::Size,
            b"\"_path\"" => {
                path = view.slice_ref(value);
                continue;
            }
            _ => continue,
        };
        claims.push(Claim::at(view, value, path.clone(), measure));
    }
    claims
}

/// Parses a member that is small enough to be a manifest.
fn manifest(bytes: &[u8]) -> Option<Tree<'_>> {
    Tree::new(Some(bytes).filter(|bytes| bytes.len() < 16 << 20)?)
}
