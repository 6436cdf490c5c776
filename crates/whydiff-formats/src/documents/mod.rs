//! Documents and data files.

pub(crate) mod android_xml;
pub(crate) mod json;
pub(crate) mod json_tree;
pub(crate) mod markup;
pub(crate) mod mo;
pub(crate) mod pdf;
mod pdf_syntax;
pub(crate) mod png;
pub(crate) mod sqlite;
pub(crate) mod tzif;

use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::text::{Encoding, Text, without_mark};
use crate::{Container, Kind, Shape, ViewRole};

/// A document in a text format, decoded.
pub(crate) struct Source {
    /// In UTF-8, with line feeds.
    pub(crate) text: Bytes,
    /// How it is stored, as the lines of a [`ViewRole::Values`] view.
    pub(crate) style: String,
}

impl Source {
    pub(crate) fn new(bytes: &Bytes) -> Option<Self> {
        let Text { utf8, encoding } = Text::new(bytes)?;
        let mut text = match utf8 {
            std::borrow::Cow::Borrowed(text) => bytes.slice_ref(text),
            std::borrow::Cow::Owned(text) => text.into(),
        };
        let encoding = if encoding == Encoding::Ascii { Encoding::Utf8 } else { encoding };
        let mut style = format!("encoding\t{}\n", encoding.name());
        let feeds = memchr::memchr_iter(b'\n', &text).count();
        if feeds > 0 && text.find_iter("\r\n").count() == feeds {
            text = text.replace("\r\n", "\n").into();
            style += "line end\tCRLF\n";
        } else if feeds > 0 {
            style += "line end\tLF\n";
        }
        Some(Self { text, style })
    }

    pub(crate) fn into_document(self, role: ViewRole, text: Vec<u8>) -> Container {
        let mut document = Container::new(Shape::Document);
        document.add_view("", role, None, text);
        document.add_view("style", ViewRole::Values, Some(Kind::Content), self.style);
        document
    }
}

/// The part of `text` that is `within`, with words in place of some ranges. Of ranges that overlap, the first counts.
pub(crate) fn edited(text: &[u8], within: Range<usize>, mut edits: Vec<(Range<usize>, impl AsRef<str>)>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut copied) = (Vec::new(), within.start);
    for (range, words) in edits {
        if range.start >= copied {
            edited.extend_from_slice(&text[copied..range.start]);
            edited.extend_from_slice(words.as_ref().as_bytes());
            copied = range.end;
        }
    }
    edited.extend_from_slice(&text[copied..within.end]);
    edited
}

/// The first character of a text that is not white space, if it is ASCII.
fn first_mark(bytes: &[u8]) -> Option<u8> {
    let is_mark = |byte: &u8| !byte.is_ascii_whitespace();
    match bytes {
        [0xff, 0xfe, rest @ ..] => rest.iter().step_by(2).copied().find(is_mark),
        [0xfe, 0xff, _, rest @ ..] => rest.iter().step_by(2).copied().find(is_mark),
        _ => without_mark(bytes).iter().copied().find(is_mark),
    }
}
