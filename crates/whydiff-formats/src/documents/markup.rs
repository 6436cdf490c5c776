//! XML and HTML, well-formed or not: the text with a line break between tags that touch, and with sorted attributes.

use std::io::Write;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::{Source, first_mark};
use crate::{Artifact, Container, Format, ViewRole, text};

pub(crate) const FORMAT: Format = Format {
    name: "XML or HTML",
    recognises: |input| first_mark(&input.bytes) == Some(b'<'),
    read: |input, budget| match Source::new(&input.bytes) {
        Some(source) => Ok(Artifact::Container(read(source))),
        None => text::FORMAT.open(input, budget),
    },
};

/// Ends a line that the file does not end.
const JOIN: &[u8] = b" \\\n";

/// What holds text and no tags, by its start and end.
const VERBATIM: [(&str, &str); 3] = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];

struct Attribute<'a> {
    space: &'a [u8],
    name: &'a [u8],
    whole: &'a [u8],
}

fn read(source: Source) -> Container {
    let mut rest = &source.text[..];
    let (mut lines, mut order) = (Vec::with_capacity(rest.len() + rest.len() / 4), Vec::new());
    let (mut attributes, mut root) = (Vec::new(), None);
    let mut seen: HashMap<Vec<u8>, usize> = HashMap::default();
    while let Some(start) = rest.find_byte(b'<') {
        copy(&rest[..start], &mut lines);
        rest = &rest[start..];
        if lines.ends_with(b">") {
            lines.extend_from_slice(JOIN);
        }
        if let Some((_, end)) = VERBATIM.iter().find(|(start, _)| rest.starts_with(start.as_bytes())) {
            let length = rest.find(end).unwrap_or(rest.len());
            copy(&rest[..length], &mut lines);
            rest = &rest[length..];
            continue;
        }
        let name = &rest[..1 + name_length(&rest[1..])];
        root = root.or(Some(&name[1..]).filter(|name| !name.is_empty()));
        lines.extend_from_slice(name);
        rest = &rest[name.len()..];
        attributes.clear();
        while let Some(attribute) = Attribute::at(rest).filter(|_| name.len() > 1) {
            rest = &rest[attribute.space.len() + attribute.whole.len()..];
            attributes.push(attribute);
        }
        let mut sorted: Vec<_> = attributes.iter().collect();
        sorted.sort_by_key(|attribute| attribute.name);
        for (stored, sorted) in attributes.iter().zip(&sorted) {
            copy(stored.space, &mut lines);
            copy(sorted.whole, &mut lines);
        }
        if attributes.len() > 1 {
            let key = bstr::join(" ", std::iter::once(name).chain(sorted.iter().map(|attribute| attribute.name)));
            order.extend_from_slice(&key);
            let count = seen.entry(key).or_default();
            *count += 1;
            _ = writeln!(order, "> {count}\t{}", bstr::join("\t", attributes.iter().map(|a| a.name)).as_bstr());
        }
        if name.eq_ignore_ascii_case(b"<script") && rest.starts_with(b">") {
            let length = rest.find("</script").unwrap_or(rest.len());
            copy(&rest[..length], &mut lines);
            rest = &rest[length..];
        }
    }
    copy(rest, &mut lines);
    let cut = where_cut(&source.text, root);
    let mut document = source.into_document(ViewRole::Lines, lines);
    document.comments.extend(cut.map(|place| format!("The document breaks off {place}")));
    document.add_view("order of the attributes", ViewRole::Order, None, order);
    document
}

/// HTML may leave any element open, so only a document that declares itself XML must close its `root`.
fn where_cut(text: &[u8], root: Option<&[u8]>) -> Option<String> {
    let last = &text[text.rfind_byte(b'<')?..];
    if !last.contains(&b'>') && last.get(1).is_none_or(|next| next.is_ascii_alphabetic() || b"/!?".contains(next)) {
        return Some("within a tag".into());
    }
    let root = root.filter(|_| text.starts_with(b"<?xml"))?;
    let opening = &text[text.find([b"<", root].concat())?..];
    let is_closed = opening[..opening.find_byte(b'>')?].ends_with(b"/") || text.rfind([b"</", root].concat()).is_some();
    (!is_closed).then(|| format!("before </{}>", text::printable(root)))
}

/// Appends `text`. A line of its own that ends in a backslash gets another, so that it cannot pass for a [`JOIN`].
fn copy(text: &[u8], lines: &mut Vec<u8>) {
    for line in text.lines_with_terminator() {
        lines.extend_from_slice(line.strip_suffix(b"\\\n").unwrap_or(line));
        if line.ends_with(b"\\\n") {
            lines.extend_from_slice(b"\\\\\n");
        }
    }
}

fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b":-_.".contains(&byte) || byte >= 0x80).count()
}

impl<'a> Attribute<'a> {
    /// White space, a name, and perhaps a quoted value.
    fn at(text: &'a [u8]) -> Option<Self> {
        let (space, text) = text.split_at(text.len() - text.trim_ascii_start().len());
        let name = &text[..name_length(text)];
        let length = match &text[name.len()..] {
            _ if space.is_empty() || name.is_empty() => return None,
            [b'=', quote @ (b'"' | b'\''), value @ ..] => {
                let end = memchr::memchr2(*quote, b'<', value).filter(|&end| value[end] == *quote)?;
                name.len() + end + 3
            }
            [b'>' | b'/', ..] => name.len(),
            [b' ', next, ..] if next.is_ascii_alphabetic() => name.len(),
            _ => return None,
        };
        Some(Self { space, name, whole: &text[..length] })
    }
}
