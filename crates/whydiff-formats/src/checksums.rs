//! Files that state the checksums and sizes of other files: `md5sums`, `SHA256SUMS` and a wheel's `RECORD`.

use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use data_encoding::{BASE64, BASE64URL_NOPAD, HEXLOWER};
use sha2::Digest;

use crate::text::without_mark;
use crate::{Artifact, Container, Format, Input, Shape, View};

pub(crate) const DIGEST_LIST: Format = Format {
    name: "checksum list",
    recognises: |input| {
        let first = input.bytes.get(..input.bytes.len().min(4096)).and_then(|start| without_mark(start).lines().next());
        first.is_some_and(|line| digest_line(line).is_some()) && is_utf8(input)
    },
    read: |input, _| Ok(document(&input.bytes, digest_line)),
};

pub(crate) const WHEEL_RECORD: Format = Format {
    name: "wheel record",
    recognises: |input| input.base_name() == b"RECORD" && is_utf8(input),
    read: |input, _| Ok(document(&input.bytes, record_line)),
};

/// A statement about another file.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Where the stated value is in the view's text.
    pub span: Range<usize>,
    /// The file that it is about.
    pub path: Bytes,
    /// What it states.
    pub measure: Measure,
}

impl Claim {
    /// The claim that `value`, a slice of `text`, makes.
    pub(crate) fn at(text: &[u8], value: &[u8], path: Bytes, measure: Measure) -> Self {
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        Self { span: start..start + value.len(), path, measure }
    }
}

/// What can be stated about a file, and how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are the names of the measures")]
pub enum Measure {
    Size,
    Md5,
    Sha1,
    Sha256,
    Sha256Base64,
    Sha256PaddedBase64,
    Sha512,
}

impl Measure {
    /// The right value for `content`, as a claim would spell it.
    pub fn of(self, content: &[u8]) -> String {
        match self {
            Self::Size => content.len().to_string(),
            Self::Md5 => HEXLOWER.encode(&md5::Md5::digest(content)),
            Self::Sha1 => HEXLOWER.encode(&sha1::Sha1::digest(content)),
            Self::Sha256 => HEXLOWER.encode(&sha2::Sha256::digest(content)),
            Self::Sha256Base64 => BASE64URL_NOPAD.encode(&sha2::Sha256::digest(content)),
            Self::Sha256PaddedBase64 => BASE64.encode(&sha2::Sha256::digest(content)),
            Self::Sha512 => HEXLOWER.encode(&sha2::Sha512::digest(content)),
        }
    }

    /// The digest that `word` spells in hexadecimal, told by its length.
    pub(crate) fn of_hex(word: &[u8]) -> Option<Self> {
        let measure = match word.len() {
            32 => Self::Md5,
            40 => Self::Sha1,
            64 => Self::Sha256,
            128 => Self::Sha512,
            _ => return None,
        };
        word.iter().all(u8::is_ascii_hexdigit).then_some(measure)
    }
}

/// One line's path and stated values, as slices of the line.
pub(crate) type Statement<'a> = (&'a [u8], Vec<(Measure, &'a [u8])>);

/// The claims of every line of `text` that `parse` understands.
pub(crate) fn claims(text: &Bytes, parse: fn(&[u8]) -> Option<Statement<'_>>) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (path, values) in without_mark(text).lines().filter_map(parse) {
        for (measure, value) in values {
            claims.push(Claim::at(text, value, text.slice_ref(path), measure));
        }
    }
    claims
}

/// Whether a member of this name is likely to hold checksums of the files beside it.
pub(crate) fn is_usual_name(name: &[u8]) -> bool {
    let endings = [".changes", ".buildinfo", ".dsc", "SUMS", "sums", ".sha256", ".md5", ".dist-info/RECORD"];
    let in_packages = ["META-INF/MANIFEST.MF", "checksums.yaml.gz", "info/paths.json"];
    endings.iter().chain(&in_packages).any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_utf8(input: &Input) -> bool {
    !input.bytes.contains(&0) && input.bytes.is_utf8()
}

pub(crate) fn document(text: &Bytes, parse: fn(&[u8]) -> Option<Statement<'_>>) -> Artifact<'static> {
    let view = View { text: text.clone(), claims: claims(text, parse), ..View::default() };
    Artifact::Container(Container { views: vec![view], ..Container::new(Shape::Document) })
}

fn digest_line(line: &[u8]) -> Option<Statement<'_>> {
    let (digest, rest) = line.split_once_str(" ")?;
    let [b' ' | b'*', path @ ..] = rest else { return None };
    Some((path, vec![(Measure::of_hex(digest)?, digest)]))
}

fn record_line(line: &[u8]) -> Option<Statement<'_>> {
    let (rest, size) = line.rsplit_once_str(",")?;
    let (path, digest) = rest.rsplit_once_str(",sha256=")?;
    Some((path.trim_with(|c| c == '"'), vec![(Measure::Sha256Base64, digest), (Measure::Size, size)]))
}
