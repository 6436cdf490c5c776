//! Android's binary XML, as in an app's manifest and layouts: the elements as text, with strings by value.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::bytecode::{LONGEST_LABEL, distinct, shortened};
use crate::cursor::Cursor;
use crate::record::{Record, hex};
use crate::survey::Survey;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "Android binary XML",
    recognises: |input| matches!(input.bytes[..], [3, 0, 8, 0, _, _, _, _, 1, 0, 28, 0, ..]),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const NONE: usize = 0xffff_ffff;
const IS_UTF8: u64 = 0x100;
const DEEPEST_INDENT: usize = 32;

struct Strings {
    /// Each in quotes.
    labels: Vec<String>,
    is_used: Vec<bool>,
    /// Those that their labels cut short.
    long: Vec<String>,
    /// The resource that each of the first strings names.
    resources: Record,
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut document = Container::new(Shape::Document);
    let mut survey = Survey::new(bytes);
    let end = Record::little(survey.take(0, 8)?).size(4, 4);
    let mut chunks = Vec::new();
    let mut start = 8;
    while start < end {
        let size = Record::little(survey.peek(start, 8)?).size(4, 4);
        let size = Some(size).filter(|size| (8..=end - start).contains(size));
        let size = size.ok_or(Error::malformed("a chunk's size is wrong", start))?;
        chunks.push(Record::little(survey.take(start, size)?));
        start += size;
    }
    let (pool, chunks) = chunks.split_first().ok_or(Error::malformed("it is empty", 4))?;
    let mut strings = Strings::read(pool, &mut document)?;
    let (mut text, mut lines, mut depth) = (String::new(), Vec::new(), 0usize);
    for (position, chunk) in chunks.iter().enumerate() {
        let (sort, length) = (chunk.number(0, 4), chunk.bytes.len());
        if sort == 0x8_0180 && position == 0 && length % 4 == 0 && length / 4 - 2 <= strings.labels.len() {
            strings.resources = Record::little(chunk.bytes.slice(8..));
            continue;
        }
        depth -= usize::from(sort == 0x10_0103 && depth > 0);
        let indent = "  ".repeat(depth.min(DEEPEST_INDENT));
        let line = match (sort, length) {
            (0x10_0100, 24) => format!("<?namespace {} is {}?>", strings.at(chunk, 16), strings.at(chunk, 20)),
            (0x10_0101, 24) => format!("<?end of namespace {} is {}?>", strings.at(chunk, 16), strings.at(chunk, 20)),
            (0x10_0102, _) if chunk.number(24, 4) == 0x14_0014 && length == 36 + 20 * chunk.size(28, 2) => {
                depth += 1;
                strings.element(chunk, &indent)
            }
            (0x10_0103, 24) => format!("</{}>", strings.name(chunk, 16)),
            (0x10_0104, 28) => format!("{} {}", strings.at(chunk, 16), hex(&chunk.bytes[20..])),
            _ => {
                _ = writeln!(text, "{indent}chunk {}", hex(&chunk.bytes));
                continue;
            }
        };
        lines.push(chunk.number(8, 4).to_string() + "\n");
        let comment =
            if chunk.size(12, 4) == NONE { String::new() } else { format!(" <!-- {} -->", strings.at(chunk, 12)) };
        _ = writeln!(text, "{indent}{line}{comment}");
    }
    for index in (0..strings.labels.len()).filter(|&index| !strings.is_used[index]).collect::<Vec<_>>() {
        _ = writeln!(text, "unused: {}", strings.label(index));
    }
    text.extend(strings.long.iter().map(|string| format!("long: {string}\n")));
    document.add_view("XML", ViewRole::Structure, None, text);
    // Line numbers move only where elements come or go.
    document.add_encoding("line numbers", lines.len(), lines.concat().as_bytes());
    document.add_view(
        "order of the strings",
        ViewRole::EncodingOf("XML".into()),
        Some(Kind::Order),
        strings.labels.join("\n"),
    );
    survey.finish(end, &mut document);
    Ok(document)
}

impl Strings {
    fn read(pool: &Record, document: &mut Container) -> Result<Self, Error> {
        let mut survey = Survey::new(&pool.bytes);
        let (count, flags) = (pool.size(8, 4), pool.number(16, 4));
        survey.take(0, 12)?;
        survey.take(16, 8)?;
        let offsets = Record::little(survey.take(28, 4 * count)?);
        document.add_field("flags of the strings", Kind::Content, Value::Bits(flags));
        let mut labels = Vec::new();
        for start in (0..count).map(|index| pool.size(20, 4) + offsets.size(4 * index, 4)) {
            let mut cursor = Cursor::little(&pool.bytes, start, "a string is cut short");
            let width = if flags & IS_UTF8 == 0 { 2 } else { 1 };
            let units = length(&mut cursor, width)?;
            let stored = if width == 2 { 2 * units } else { length(&mut cursor, 1)? };
            let stored = cursor.take(stored)?;
            let wide = || {
                String::from_utf16(
                    &stored.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)).collect::<Vec<_>>(),
                )
                .ok()
            };
            let text = if width == 2 { wide() } else { String::from_utf8(stored.into()).ok() };
            labels.push(match text.filter(|text| text.encode_utf16().count() == units) {
                Some(text) => format!("{:?}", text.as_bytes().as_bstr()),
                None => format!("bytes {}, length {units}", hex(stored)),
            });
            survey.take(start, cursor.position - start)?;
        }
        document.add_slack("styles and unused bytes among the strings", survey.left_over().into());
        let resources = Record::little(Bytes::new());
        let long = labels.iter().filter(|label| label.len() > LONGEST_LABEL).cloned().collect();
        Ok(Self { is_used: vec![false; count], long, labels: distinct(labels.into_iter().map(shortened)), resources })
    }

    fn label(&mut self, index: usize) -> String {
        let Some(label) = self.labels.get(index) else {
            return if index == NONE { "none".into() } else { format!("string {index}") };
        };
        self.is_used[index] = true;
        match self.resources.number(4 * index, 4) {
            0 => label.clone(),
            resource => format!("{label} ({resource:#010x})"),
        }
    }

    fn at(&mut self, record: &Record, offset: usize) -> String {
        self.label(record.size(offset, 4))
    }

    /// A namespace and a name.
    fn name(&mut self, record: &Record, offset: usize) -> String {
        let name = self.at(record, offset + 4);
        match &self.at(record, offset)[..] {
            "none" => name,
            "\"http://schemas.android.com/apk/res/android\"" => format!("android:{name}"),
            namespace => format!("{namespace}:{name}"),
        }
    }

    fn element(&mut self, chunk: &Record, indent: &str) -> String {
        let mut text = format!("<{}", self.name(chunk, 16));
        if chunk.bytes[30..36] != [0; 6] {
            _ = write!(text, " (ID, class and style at {})", hex(&chunk.bytes[30..36]));
        }
        for at in (36..chunk.bytes.len()).step_by(20) {
            let (source, sort, data) = (chunk.size(at + 8, 4), chunk.number(at + 12, 4), chunk.size(at + 16, 4));
            _ = write!(text, "\n{indent}    {} = ", self.name(chunk, at));
            text += &match (sort, data) {
                (0x0100_0008, _) => format!("@{data:#010x}"),
                (0x0300_0008, _) => self.label(data),
                (0x1000_0008, _) => (data as i32).to_string(),
                (0x1100_0008, _) => format!("{data:#x}"),
                (0x1200_0008, 0 | NONE) => (data != 0).to_string(),
                _ => format!("{data:#x} of type {sort:#x}"),
            };
            if source != if sort == 0x0300_0008 { data } else { NONE } {
                _ = write!(text, " from {}", self.label(source));
            }
        }
        text + ">"
    }
}

/// A length of one unit, or of two if the first has its top bit set.
fn length(cursor: &mut Cursor<'_>, width: usize) -> Result<usize, Error> {
    let (first, top) = (cursor.unsigned(width)? as usize, 1 << (8 * width - 1));
    Ok(if first < top { first } else { (first - top) << (8 * width) | cursor.unsigned(width)? as usize })
}
