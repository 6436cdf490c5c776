//! Splitting a file into its YAML documents.

use memchr::memmem;

use crate::error::{Flaw, ReadError};

pub struct Document<'a> {
    /// What follows the document before, through this one's `---` line.
    pub opening: &'a str,
    pub content: &'a str,
    is_literal: bool,
}

pub struct Documents<'a> {
    pub preamble: &'a str,
    pub module: Option<Document<'a>>,
    pub functions: Vec<Document<'a>>,
    pub trailing: &'a str,
}

fn is_comment(line: &str) -> bool {
    line.trim_ascii().is_empty() || line.trim_ascii_start().starts_with('#')
}

fn leading_comments(text: &str) -> &str {
    &text[..text.split_inclusive('\n').take_while(|line| is_comment(line)).map(str::len).sum()]
}

impl<'a> Documents<'a> {
    pub fn split(text: &'a str) -> Result<Self, ReadError> {
        let bytes = text.as_bytes();
        if !text.contains('\n') && text.contains('\r') {
            return Err(ReadError::CarriageReturns);
        }
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let line_end = |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |newline| at + newline + 1);
        let is_marker = |&at: &usize| {
            matches!(&bytes[at..], [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..]
                if rest.first().is_none_or(u8::is_ascii_whitespace))
        };
        let after_newlines =
            memmem::find_iter(bytes, "\n---").chain(memmem::find_iter(bytes, "\n...")).map(|at| at + 1);
        let mut markers: Vec<usize> = after_newlines.chain([first]).filter(is_marker).collect();
        markers.sort_unstable();

        let mut documents = Vec::new();
        let (mut preamble, mut taken) = (None, 0);
        // YAML lets a document start without a marker: at the top, or after `...`.
        let starts =
            std::iter::once((first, None)).chain(markers.iter().map(|&marker| (line_end(marker), Some(marker))));
        for ((start, marker), &end) in starts.zip(markers.iter().chain([&text.len()])) {
            let content = &text[start..end];
            let is_literal = marker.is_some_and(|marker| text[marker + 3..start].trim_ascii_start().starts_with('|'));
            if !is_literal && super::lines(content).all(is_comment) {
                continue;
            }
            let start = if marker.is_some() { start } else { start + leading_comments(content).len() };
            let content = &text[start..end];
            if marker.is_none() && !super::lines(content).any(|line| line.starts_with("name:")) {
                return Err(ReadError::NotMachineIr);
            }
            if preamble.is_none() {
                taken = marker.unwrap_or(start);
                preamble = Some(&text[..taken]);
            }
            documents.push(Document { opening: &text[taken..start], content, is_literal });
            taken = if text[end..].starts_with("...") { line_end(end) } else { end };
        }
        let preamble = preamble.ok_or(ReadError::NotMachineIr)?;
        let module = documents[0].is_literal.then(|| documents.remove(0));
        Ok(Self { preamble, module, functions: documents, trailing: &text[taken..] })
    }
}

impl<'a> Document<'a> {
    /// The function's name, found without reading the rest; empty if it has none.
    pub fn name(&self) -> &'a str {
        let value = super::lines(self.content).find_map(|line| line.trim_ascii_start().strip_prefix("name:"));
        let value = value.unwrap_or_default().split(" #").next().unwrap_or_default();
        value.trim_ascii().trim_matches(['\'', '"'])
    }

    /// The first line that shows that leading spaces were stripped.
    pub fn lost_indentation(&self) -> Option<Flaw<'a>> {
        let line = match self.is_literal {
            true => super::lines(self.content).find(|line| !line.starts_with(' ') && !is_comment(line)),
            false => memmem::find(self.content.as_bytes(), b"\nbb.").map(|at| &self.content[at + 1..]),
        };
        line.map(Flaw::unindented)
    }
}
