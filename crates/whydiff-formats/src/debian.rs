//! Debian's `.changes`, `.buildinfo` and `.dsc` files, signed or not.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::HashSet;

use crate::checksums::{self, Measure, Statement};
use crate::text::{printable, without_mark};
use crate::{Artifact, Container, Content, Describes, Format, Input, Kind, Member, Shape, View};

pub(crate) const MANIFEST: Format =
    Format { name: "Debian manifest", recognises, read: |input, _| Ok(Artifact::Container(read(input))) };

const SIGNED: &[u8] = b"-----BEGIN PGP SIGNED MESSAGE-----";
const SIGNATURE: &[u8] = b"-----BEGIN PGP SIGNATURE-----";

fn recognises(input: &Input) -> bool {
    let text = without_mark(&input.bytes).trim_ascii_start();
    let has_field = |name: &str| {
        text.lines().any(|line| field_name(line).is_some_and(|found| found.eq_ignore_ascii_case(name.as_bytes())))
    };
    let starts_well = text.starts_with(SIGNED) || field_name(&text[..text.len().min(64)]).is_some();
    starts_well && !text.contains(&0) && has_field("Format") && {
        (has_field("Source") || has_field("Build-Architecture"))
            && (has_field("Files") || has_field("Checksums-Sha256"))
    }
}

fn field_name(line: &[u8]) -> Option<&[u8]> {
    let (name, _) = line.split_once_str(":")?;
    let is_name = name.first()?.is_ascii_alphabetic() && name.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'-');
    is_name.then_some(name)
}

/// Cuts the text into one view for each field, and one each for the two ends of the signature's wrapping.
fn read(input: &Input) -> Container {
    let text = &input.bytes;
    let mut offset = text.len() - without_mark(text).len();
    let mut starts = vec![(0, "before the fields".to_owned())];
    let mut in_armour = false;
    for line in without_mark(text).lines_with_terminator() {
        if line.starts_with(SIGNATURE) {
            starts.push((offset, "signature".into()));
            break;
        }
        in_armour = line.starts_with(SIGNED) || (in_armour && !line.trim_ascii().is_empty());
        if !in_armour && let Some(name) = field_name(line) {
            starts.push((offset, printable(name).into()));
        }
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let mut manifest = Container::new(Shape::Document);
    for ((start, name), end) in starts.iter().zip(ends).filter(|((start, _), end)| start < end) {
        let text = text.slice(*start..end);
        let claims = if lists_files(name) { checksums::claims(&text, file_line) } else { Vec::new() };
        manifest.views.push(View {
            name: name.clone().into(),
            text,
            kind: kind_of(&name.to_ascii_lowercase()),
            claims,
            ..View::default()
        });
    }
    manifest.comments.extend(where_cut(text, &manifest.views).map(|place| format!("The file breaks off {place}")));
    if let Some(folder) = &input.folder {
        let mut seen = HashSet::default();
        let listed = manifest.views.iter().flat_map(|view| &view.claims).map(|claim| &claim.path);
        manifest.members = listed.filter(|name| seen.insert(*name)).map(|name| listed_file(folder, name)).collect();
    }
    manifest
}

fn where_cut(text: &[u8], fields: &[View]) -> Option<&'static str> {
    let is_signed = without_mark(text).trim_ascii_start().starts_with(SIGNED);
    if is_signed && !text.contains_str("-----END PGP SIGNATURE-----") {
        return Some("before the end of its signature");
    }
    // Every list names the same files.
    let (last, most) = (fields.last()?, fields.iter().map(|field| field.claims.len()).max()?);
    (lists_files(&last.name) && last.claims.len() < most).then_some("within its last list of files")
}

fn lists_files(field: &str) -> bool {
    let field = field.to_ascii_lowercase();
    field == "files" || field.starts_with("checksums-")
}

fn kind_of(field: &str) -> Option<Kind> {
    match field {
        "build-path" => Some(Kind::BuildPath),
        "build-origin" | "build-architecture" | "build-kernel-version" | "build-tainted-by" => Some(Kind::Environment),
        "installed-build-depends" | "environment" | "build-environment" => Some(Kind::Environment),
        _ => None,
    }
}

/// `DIGEST SIZE [SECTION PRIORITY] NAME`
fn file_line(line: &[u8]) -> Option<Statement<'_>> {
    let mut words = line.fields();
    let (digest, size, name) = (words.next()?, words.next()?, words.last()?);
    Some((name, vec![(Measure::of_hex(digest)?, digest), (Measure::Size, size)]))
}

fn listed_file(folder: &Path, name: &Bytes) -> Member {
    // A manifest names files beside it. One that names a path may not make us read elsewhere.
    let path = Some(folder.join(OsStr::from_bytes(name))).filter(|_| !name.contains(&b'/'));
    let found = path.and_then(|path| Some((path.metadata().ok().filter(|found| found.is_file())?.len(), path)));
    let content = found.map_or(Content::Missing, |(size, path)| Content::File { path, size });
    let describes = checksums::is_usual_name(name).then_some(Describes::Siblings);
    Member { describes, ..Member::file(name.clone(), content) }
}
