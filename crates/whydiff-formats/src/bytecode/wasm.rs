//! WebAssembly modules and components. Text alone would lose how numbers are padded, so lines state their bytes too.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::Cursor;
use crate::listing::{Listing, Unit};
use crate::record::hex;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "WebAssembly",
    recognises: |input| input.bytes.starts_with(b"\0asm"),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const SECTIONS: [&str; 14] = [
    "custom",
    "type",
    "import",
    "function",
    "table",
    "memory",
    "global",
    "export",
    "start",
    "element",
    "code",
    "data",
    "data count",
    "tag",
];
/// A few bytes can declare thousands of locals, and each is spelled out.
const MOST_GROWTH: usize = 200;
const CODE: u8 = 10;
const DATA: u8 = 11;

struct Section {
    id: u8,
    start: usize,
    body: Range<usize>,
}

/// The lines of the text format, each with the offset that it shows.
#[derive(Default)]
struct Printed {
    most: usize,
    text: String,
    starts: Vec<(Option<u64>, usize)>,
}

impl wasmprinter::Print for Printed {
    fn write_str(&mut self, text: &str) -> std::io::Result<()> {
        if self.text.len() > self.most {
            return Err(std::io::Error::other("it is out of all proportion to the module"));
        }
        self.text.push_str(text);
        Ok(())
    }

    fn start_line(&mut self, offset: Option<u64>) {
        self.starts.push((offset, self.text.len()));
    }
}

impl Printed {
    fn lines(&self) -> Vec<(usize, &str)> {
        let ends = self.starts.iter().skip(1).map(|start| start.1).chain([self.text.len()]);
        let lines = self.starts.iter().zip(ends).map(|(&(offset, start), end)| (offset, self.text[start..end].trim()));
        let mut lines: Vec<_> = lines.filter_map(|(offset, line)| Some((offset? as usize, line))).collect();
        lines.sort_by_key(|line| line.0);
        lines
    }
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut cursor = Cursor::little(bytes, 4, "a section is cut short");
    let mut module = Container::new(Shape::Document);
    let version = cursor.u32()?;
    module.add_field("version", Kind::Content, Value::Bits(version.into()));
    let (mut sections, mut end) = (Vec::new(), cursor.position);
    while let (Ok(id), Ok(body)) = (cursor.u8(), sized(&mut cursor)) {
        sections.push(Section { id, start: end, body });
        end = cursor.position;
    }
    if end < bytes.len() {
        module.comments.push(format!("The module breaks off: a section is cut short at offset {end:#x}"));
    }
    let is_component = version >> 16 != 0;
    let mut listing = Printed { most: bytes.len().saturating_mul(MOST_GROWTH) + (1 << 20), ..Printed::default() };
    if !is_component && let Err(error) = wasmprinter::Config::new().indent_text("").print(&bytes[..end], &mut listing) {
        module
            .comments
            .push(format!("The listing breaks off: {}", crate::text::printable(error.to_string().as_bytes())));
    }
    let lines = listing.lines();
    let (mut order, mut widths) = (String::from("sections"), String::new());
    for Section { id, start, body } in sections {
        let mut contents = Cursor::little(&bytes[..body.end], body.start, "a section's content is cut short");
        let name = match SECTIONS.get(usize::from(id)) {
            _ if id == 0 => format!("custom section {:?}", bytes[sized(&mut contents)?].as_bstr()),
            Some(name) if !is_component => format!("{name} section"),
            _ => format!("section of type {id}"),
        };
        _ = write!(order, "\t{name}");
        let name_padding = if id == 0 { padding(&bytes[body.start..]) } else { 0 };
        _ = writeln!(widths, "{name}\t{} {name_padding}", padding(&bytes[start + 1..]));
        match id {
            CODE if !is_component => functions(bytes, contents, &lines, &mut module)?,
            1..=13 if id != DATA && !is_component => {
                let count = contents.uleb().map_or(body.start, |_| contents.position);
                let mut text = Listing::new(Unit::Named("section"));
                annotate(&mut text, bytes, count..body.end, &lines);
                text.line(format_args!(";; the section starts with {}", hex(&bytes[body.start..count])));
                module.views.extend(text.into_view(name, None));
            }
            _ => module.add_part(name, bytes.slice_ref(contents.rest())),
        }
    }
    module.add_view("padding of the sizes", ViewRole::Values, Some(Kind::Content), widths);
    module.add_view("order of the sections", ViewRole::Order, None, order + "\n");
    module.add_slack("bytes after the end", bytes.slice(end..));
    Ok(module)
}

/// Steps over a size and that many bytes.
fn sized(cursor: &mut Cursor<'_>) -> Result<Range<usize>, Error> {
    let size = usize::try_from(cursor.uleb()?).unwrap_or(usize::MAX);
    cursor.take(size).map(|_| cursor.position - size..cursor.position)
}

/// The length of the unsigned number at the start of `bytes` if it could be shorter, and 0 if not.
fn padding(bytes: &[u8]) -> usize {
    bytes.iter().position(|&byte| byte < 0x80).filter(|&last| last > 0 && bytes[last] == 0).map_or(0, |last| last + 1)
}

fn functions(bytes: &[u8], mut code: Cursor<'_>, lines: &[(usize, &str)], module: &mut Container) -> Result<(), Error> {
    module.add_field("padding of the function count", Kind::Content, Value::Number(padding(code.rest()) as u64));
    for position in 0..code.uleb()? {
        let start = code.position;
        let body = sized(&mut code)?;
        let heading = lines.get(lines.partition_point(|line| line.0 < start)).filter(|line| line.0 < body.end);
        let (name, index) = heading
            .and_then(|line| split_heading(line.1))
            .map_or((None, None), |(name, index, _)| (name.strip_prefix("(func $"), Some(index)));
        let mut text = Listing::new(name.map_or(Unit::Unnamed, |_| Unit::Named("function")));
        index.into_iter().for_each(|index| text.label(index, "function"));
        annotate(&mut text, bytes, body, lines);
        if let width @ 1.. = padding(&bytes[start..]) {
            text.line(format_args!(";; the size takes {width} bytes"));
        }
        let name = name.map_or_else(|| index.unwrap_or(position).to_string(), String::from);
        module.views.extend(text.into_view(format!("function {name}"), Some(Kind::Code)));
    }
    module.add_slack("bytes after the last function", Bytes::copy_from_slice(code.rest()));
    Ok(())
}

/// What stands before a function's index in its first line, the index, and the rest.
fn split_heading(line: &str) -> Option<(&str, u64, &str)> {
    let (name, rest) = line.split_once(" (;").filter(|_| line.starts_with("(func "))?;
    let (index, rest) = rest.split_once(";)")?;
    Some((name, index.parse().ok()?, rest))
}

/// Adds the lines within `range`, each with its bytes.
fn annotate(text: &mut Listing, bytes: &[u8], range: Range<usize>, lines: &[(usize, &str)]) {
    let [first, last] = [range.start, range.end].map(|offset| lines.partition_point(|line| line.0 < offset));
    let lines = &lines[first..last];
    let ends = lines.iter().map(|line| line.0).chain([range.end]);
    for ((start, line), end) in std::iter::once((range.start, "")).chain(lines.iter().copied()).zip(ends) {
        let (stored, line) = (&bytes[start..end], crate::text::printable(line.as_bytes()));
        // A function's index moves when another is added. Its name, or a reference, says all that the index does.
        match (split_heading(&line), line.strip_prefix("call "), stored) {
            (Some((name, _, rest)), ..) => text.line(format_args!("{name}{rest}")),
            (_, Some(callee), [0x10, index @ ..]) if index.iter().filter(|&&byte| byte < 0x80).count() == 1 => {
                text.line("call ");
                match callee.parse() {
                    Ok(index) => text.refer(index, callee),
                    Err(_) => text.add(callee),
                }
                text.add("+".repeat(padding(index)));
                continue;
            }
            (.., []) if line.is_empty() => continue,
            _ => text.line(&line),
        }
        for (position, row) in stored.chunks(32).enumerate() {
            if position > 0 {
                text.line("");
            }
            text.add(format_args!("  ;; {}", hex(row)));
        }
    }
}
