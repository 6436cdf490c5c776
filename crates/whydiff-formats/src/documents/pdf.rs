//! PDF files, read from the first byte to the last, so that objects that are replaced or unlisted count too.
//!
//! Each object is a view of its source. Lengths and offsets that are right give way to a mark.

use std::io::Write;
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::pdf_syntax::{Lexer, Tokens, from_ascii85};
use crate::text::Text;
use crate::{Artifact, Budget, Codec, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "PDF",
    recognises: |input| input.bytes.starts_with(b"%PDF-"),
    read: |input, budget| read(&input.bytes, budget).map(Artifact::Container),
};

const RIGHT: &str = "(right)";
const MOST_FILTERS: usize = 4;
const RECORDS: [(&str, Kind); 4] = [
    ("/CreationDate", Kind::Timestamp),
    ("/ModDate", Kind::Timestamp),
    ("/Producer", Kind::Environment),
    ("/PTEX.Fullbanner", Kind::Environment),
];

type Edits = Vec<(Range<usize>, &'static str)>;

/// An object, or what stands between two objects.
struct Piece<'a> {
    number: Option<usize>,
    range: Range<usize>,
    /// Without the stream's data.
    tokens: Tokens<'a>,
    stream: Option<Range<usize>>,
}

struct Reader<'a> {
    budget: &'a Budget,
    document: Container,
    /// The number of the object at each offset.
    objects: HashMap<usize, usize>,
    /// Where cross-reference tables and streams start.
    tables: HashSet<usize>,
    /// The size of the stream whose length each object holds.
    lengths: HashMap<usize, usize>,
    identifiers: Vec<u8>,
    /// The unpacked size of the object and cross-reference streams so far.
    structure_size: u64,
}

fn read(bytes: &Bytes, budget: &Budget) -> Result<Container, Error> {
    let pieces = split(bytes);
    let mut reader = Reader {
        budget,
        document: Container::new(Shape::Document),
        objects: pieces.iter().filter_map(|piece| Some((piece.range.start, piece.number?))).collect(),
        tables: HashSet::default(),
        lengths: HashMap::default(),
        identifiers: Vec::new(),
        structure_size: 0,
    };
    // Viewers look for the marker this far from the end.
    if !bytes[bytes.len().saturating_sub(1024)..].contains_str("%%EOF") {
        reader.document.comments.push("The document breaks off: it does not end with %%EOF".into());
    }
    for Piece { range, tokens, stream, .. } in &pieces {
        reader.tables.extend(tokens.has("/Type", "/XRef").then_some(range.start));
        reader.tables.extend(tokens.spans.iter().filter(|span| &bytes[(*span).clone()] == b"xref").map(|s| s.start));
        if let Some((at, stream)) =
            tokens.after("/Length").filter(|at| tokens.text(at + 2) == b"R").zip(stream.as_ref())
        {
            reader.lengths.extend(tokens.number(at).map(|object| (object, stream.len())));
        }
    }
    let mut between = Vec::new();
    for piece in &pieces {
        let text = reader.source(piece);
        let Some(number) = piece.number else {
            between.extend(text);
            continue;
        };
        reader.document.add_view(format!("object {number}"), ViewRole::Structure, None, text);
        if let Some(stream) = &piece.stream {
            reader.stream(number, &piece.tokens, bytes.slice(stream.clone()))?;
        }
    }
    let Reader { mut document, identifiers, .. } = reader;
    document.add_view("header, index and trailer", ViewRole::Structure, None, between);
    // Writers make the identifier from the time and the content, each in its own way.
    document.add_view("file identifier", ViewRole::EncodingOf("".into()), Some(Kind::Content), identifiers);
    Ok(document)
}

fn split(bytes: &[u8]) -> Vec<Piece<'_>> {
    let mut lexer = Lexer { bytes, position: 0 };
    let begin = |number, start, spans| Piece {
        number,
        range: start..bytes.len(),
        tokens: Tokens { bytes, spans },
        stream: None,
    };
    let (mut pieces, mut piece) = (Vec::new(), begin(None, 0, Vec::new()));
    while let Some(span) = lexer.next() {
        let count = piece.tokens.spans.len();
        piece.tokens.spans.push(span.clone());
        let next = match &bytes[span.clone()] {
            b"obj" if let Some(number) = count.checked_sub(2).and_then(|at| piece.tokens.number(at)) => {
                let spans = piece.tokens.spans.split_off(count - 2);
                begin(Some(number), spans[0].start, spans)
            }
            b"endobj" if piece.number.is_some() => {
                begin(None, bytes.len() - bytes[span.end..].trim_ascii_start().len(), Vec::new())
            }
            b"stream" if piece.number.is_some() && piece.stream.is_none() => {
                let stream = stream_at(bytes, span.end, &piece.tokens);
                lexer.position = stream.end;
                piece.stream = Some(stream);
                continue;
            }
            _ => continue,
        };
        piece.range.end = next.range.start;
        pieces.push(std::mem::replace(&mut piece, next));
    }
    pieces.push(piece);
    pieces
}

fn stream_at(bytes: &[u8], keyword_end: usize, dictionary: &Tokens<'_>) -> Range<usize> {
    let rest = &bytes[keyword_end..];
    let rest = rest.strip_prefix(b"\r\n").or(rest.strip_prefix(b"\n")).unwrap_or(rest);
    let is_end = |&length: &usize| {
        rest.get(length..).is_some_and(|end| end[..end.len().min(12)].trim_ascii_start().starts_with(b"endstream"))
    };
    let length = dictionary.number_after("/Length").filter(is_end).unwrap_or_else(|| {
        let data = &rest[..rest.find("endstream").unwrap_or(rest.len())];
        data.strip_suffix(b"\n").unwrap_or(data).len()
    });
    bytes.len() - rest.len()..bytes.len() - rest.len() + length
}

impl Reader<'_> {
    /// The text of a piece, less what is checked or told elsewhere.
    fn source(&mut self, piece: &Piece<'_>) -> Vec<u8> {
        let tokens = &piece.tokens;
        let mut edits = Edits::new();
        let mut mark = |at: Option<usize>, is_right: &dyn Fn(usize) -> bool| {
            if let Some(at) = at.filter(|&at| tokens.number(at).is_some_and(is_right)) {
                edits.push((tokens.spans[at].clone(), RIGHT));
            }
        };
        let direct_length = tokens.after("/Length").filter(|at| tokens.text(at + 2) != b"R");
        mark(direct_length, &|length| piece.stream.as_ref().is_some_and(|stream| stream.len() == length));
        // Whether a line end belongs to a stream cannot be told without the length.
        let stream_size = piece.number.and_then(|number| self.lengths.get(&number));
        mark(stream_size.and(tokens.after("obj")), &|length| stream_size == Some(&length));
        for key in ["startxref", "/Prev", "/XRefStm"] {
            mark(tokens.after(key).filter(|at| tokens.text(at + 2) != b"R"), &|offset| self.tables.contains(&offset));
        }
        if let Some(mut at) = tokens.after("xref").filter(|_| piece.number.is_none()) {
            while let (Some(first), Some(count)) = (tokens.number(at), tokens.number(at + 1)) {
                at += 2;
                for number in (first..first.saturating_add(count)).take(tokens.spans.len().saturating_sub(at) / 3) {
                    let is_used = tokens.text(at + 2) == b"n" && tokens.text(at).len() == 10;
                    mark(is_used.then_some(at), &|offset| self.objects.get(&offset) == Some(&number));
                    at += 3;
                }
            }
        }
        for (key, kind) in RECORDS {
            let Some(at) = tokens.after(key) else { continue };
            let value = tokens.text(at);
            let is_date = value.starts_with(b"(D:") && value[3..].iter().all(|byte| b"0123456789+-Z')".contains(byte));
            if is_date
                || kind == Kind::Environment && matches!(value, [b'(', ..] | [b'<', b'0'..=b'9' | b'A'..=b'f', ..])
            {
                self.document.add_field(&key[1..], kind, Value::text(value));
                edits.push((tokens.spans[at].clone(), "(in the header)"));
            }
        }
        if piece.number.is_none() || tokens.has("/Type", "/XRef") {
            for at in tokens
                .values("/ID")
                .filter(|&at| matches!(tokens.text(at), [b'(' | b'<', _, ..]) && tokens.text(at).len() <= 66)
            {
                self.identifiers.extend([tokens.text(at), b"\n"].concat());
                edits.push((tokens.spans[at].clone(), "(identifier)"));
            }
        }
        edits.extend(piece.stream.clone().map(|stream| (stream, "(data)")));
        super::edited(tokens.bytes, piece.range.clone(), edits)
    }

    fn stream(&mut self, number: usize, dictionary: &Tokens<'_>, stored: Bytes) -> Result<(), Error> {
        let name = format!("stream of object {number}:");
        let mut encoded = name.clone();
        let (mut data, mut is_decoded) = (stored.clone(), false);
        for filter in dictionary.values("/Filter").map(|at| dictionary.text(at)).take(MOST_FILTERS) {
            let (decoded, used) = match filter {
                b"/FlateDecode" => match Codec::Zlib.unpack(&data, 0, self.budget) {
                    Err(error) if error.is_limit() || error.is_trouble() => return Err(error),
                    Err(_) => break,
                    Ok(unpacked) => unpacked,
                },
                b"/ASCII85Decode" if let Some((decoded, used)) = from_ascii85(&data) => (decoded.into(), used),
                _ => break,
            };
            self.document.add_slack(format_args!("bytes after the data of object {number}"), data.slice(used..));
            (data, is_decoded) = (decoded, true);
        }
        let (holds_objects, is_index) = (dictionary.has("/Type", "/ObjStm"), dictionary.has("/Type", "/XRef"));
        if holds_objects || is_index {
            // Two bytes of these can make a line or a token, which is far larger.
            self.structure_size += data.len() as u64;
            self.budget.can_hold(self.structure_size, self.structure_size / 2)?;
        }
        if holds_objects && self.packed_objects(dictionary, &data).is_some() {
            encoded.clear();
        } else if let Some(entries) = is_index.then(|| self.index(dictionary, &data)).flatten() {
            self.document.add_view(name + " index", ViewRole::Structure, Some(Kind::Content), entries);
            encoded.clear();
        } else if Text::new(&data).is_some() {
            self.document.add_view(name + " text", ViewRole::Structure, None, with_readable_strings(&data));
        } else {
            self.document.add_part(name + " data", data);
        }
        if is_decoded {
            let summary = format!("{} bytes, CRC-32 {:08x}\n", stored.len(), crc32fast::hash(&stored));
            let (name, role) = (format!("compression of object {number}"), ViewRole::EncodingOf(encoded.into()));
            self.document.add_view(name, role, Some(Kind::Compression), summary);
        }
        Ok(())
    }

    /// Adds the objects of an object stream, if its table is in order and spelled plainly.
    fn packed_objects(&mut self, dictionary: &Tokens<'_>, data: &[u8]) -> Option<()> {
        let (table, bodies) = data.split_at_checked(dictionary.number_after("/First")?)?;
        table.iter().all(|&byte| byte.is_ascii_digit() || byte == b' ' || byte == b'\n').then_some(())?;
        let table = Tokens { bytes: table, spans: Lexer { bytes: table, position: 0 }.collect() };
        let numbers: Vec<_> = (0..table.spans.len()).map(|at| table.number(at)).collect::<Option<_>>()?;
        let (entries @ [[_, 0], ..], []) = numbers.as_chunks() else { return None };
        let ends = entries.iter().skip(1).map(|entry| entry[1]).chain([bodies.len()]);
        let objects = entries.iter().zip(ends).map(|(&[number, start], end)| Some((number, bodies.get(start..end)?)));
        for (number, bytes) in objects.collect::<Option<Vec<_>>>()? {
            let tokens = Tokens { bytes, spans: Lexer { bytes, position: 0 }.collect() };
            let text = self.source(&Piece { number: Some(number), range: 0..bytes.len(), tokens, stream: None });
            self.document.add_view(format!("object {number}"), ViewRole::Structure, None, [&text[..], b"\n"].concat());
        }
        Some(())
    }

    /// The entries of a cross-reference stream.
    fn index(&self, dictionary: &Tokens<'_>, data: &[u8]) -> Option<Vec<u8>> {
        let numbers = |key| dictionary.values(key).map(|at| dictionary.number(at)).collect::<Option<Vec<_>>>();
        let [kind @ 1..=8, place @ 1..=8, last @ 0..=8] = numbers("/W")?[..] else { return None };
        let has_filter = usize::from(dictionary.number_after("/Predictor") >= Some(10));
        let (runs, width) = (numbers("/Index")?, has_filter + kind + place + last);
        let runs = if runs.is_empty() { &[[0, usize::MAX]] } else { runs.as_chunks().0 };
        let mut objects = runs.iter().flat_map(|&[first, count]| first..first.saturating_add(count));
        let (mut text, mut above) = (Vec::new(), vec![0; width - has_filter]);
        for stored in data.chunks(width) {
            let (filter, mut row) = (stored[0] * has_filter as u8, stored[has_filter..].to_vec());
            super::png::unfilter(filter, 1, &above, Some(&mut row).filter(|_| stored.len() == width)?)?;
            let value = |range: Range<usize>| row[range].iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
            let (object, kind, at) = (objects.next()?, value(0..kind), value(kind..kind + place));
            let is_right = kind == 1 && self.objects.get(&at) == Some(&object);
            let (at, last) = (if is_right { RIGHT.into() } else { at.to_string() }, value(row.len() - last..row.len()));
            _ = writeln!(text, "object {object}: type {kind}, {at}, {last}, filter {filter}");
            above = row;
        }
        Some(text)
    }
}

/// A page's operators, with the words after each line that shows them in hexadecimal.
fn with_readable_strings(content: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(content.len() + 1);
    for line in content.lines_with_terminator() {
        text.extend_from_slice(line);
        if line.ends_with(b" TJ\n") || line.ends_with(b" Tj\n") {
            let strings = line.split_str("<").skip(1).filter_map(|rest| Some(rest.split_once_str(">")?.0));
            let words: Vec<u8> = strings.flat_map(|s| data_encoding::HEXLOWER_PERMISSIVE.decode(s)).flatten().collect();
            if !words.is_empty() && words.iter().all(|byte| (b' '..=b'~').contains(byte)) {
                _ = writeln!(text, "  % reads {:?}", words.as_bstr());
            }
        }
    }
    text.push(b'\n');
    text
}
