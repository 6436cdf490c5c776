//! PNG images: their chunks, and their pixels apart from how those are filtered and compressed.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::Cursor;
use crate::record::{Meaning::Number, Record, Slot, hex};
use crate::text::printable;
use crate::{Artifact, Budget, Codec, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "PNG",
    recognises: |input| input.bytes.starts_with(MAGIC),
    read: |input, budget| read(&input.bytes, budget).map(Artifact::Container),
};

const MAGIC: &[u8] = b"\x89PNG\r\n\x1a\n";
const HEADER: &[Slot] = &[
    Slot(0, 4, Number("width", Kind::Content)),
    Slot(4, 4, Number("height", Kind::Content)),
    Slot(8, 1, Number("bit depth", Kind::Content)),
    Slot(9, 1, Number("colour type", Kind::Content)),
    Slot(12, 1, Number("interlace method", Kind::Content)),
];
/// The first column, first row, and steps across and down of each interlaced pass.
const ADAM7: [[usize; 4]; 7] =
    [[0, 0, 8, 8], [4, 0, 8, 8], [0, 4, 4, 8], [2, 0, 4, 4], [0, 2, 2, 4], [1, 0, 2, 2], [0, 1, 1, 2]];
const PIXELS_PER_LINE: usize = 16;
/// A longer chunk is compared as a file.
const LONGEST_FIELD: usize = 32;

fn read(bytes: &Bytes, budget: &Budget) -> Result<Container, Error> {
    let mut image = Container::new(Shape::Document);
    let mut cursor = Cursor::big(bytes, MAGIC.len(), "a chunk is cut short");
    let (mut header, mut stored, mut pieces) = (None, Vec::new(), Vec::new());
    let mut order = String::from("chunks");
    loop {
        let length = cursor.u32()? as usize;
        let chunk = cursor.take(4 + length)?;
        let (kind, data) = (&chunk[..4], bytes.slice_ref(&chunk[4..]));
        let mut name = format!("{} chunk", kind.escape_ascii());
        match (kind, &data[..]) {
            (b"IHDR", _) if header.is_none() && length == 13 => {
                image.fields.extend(header.insert(Record::big(data)).fields("", HEADER));
            }
            (b"IDAT", _) => {
                stored.extend_from_slice(&data);
                pieces.push(length);
            }
            (b"tIME", &[high, low, month, day, hour, minute, second]) => {
                let year = u16::from_be_bytes([high, low]);
                let time = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
                image.add_field("modification time of the image", Kind::Timestamp, Value::text(time));
            }
            (b"tEXt" | b"zTXt" | b"iTXt", _) if let Some(label) = read_text(kind, &data, budget, &mut image) => {
                name = label;
            }
            _ if length <= LONGEST_FIELD => image.add_field(name.clone(), Kind::Content, Value::Raw(data)),
            _ => image.add_part(name.clone(), data),
        }
        let crc = cursor.u32()?;
        if crc != crc32fast::hash(chunk) {
            image.add_derived(format!("CRC-32 of the {name}"), false, Value::Bits(crc.into()));
        }
        if kind != b"IDAT" || !order.ends_with(&name) {
            _ = write!(order, "\t{name}");
        }
        if kind == b"IEND" {
            break;
        }
    }
    let header = header.ok_or(Error::malformed("the header chunk is missing", MAGIC.len()))?;
    let stored = Bytes::from(stored);
    let (filtered, used) = Codec::Zlib.unpack(&stored, 4 * stored.len() as u64, budget)?;
    // Each byte of them takes up to three in the view.
    budget.can_hold(3 * filtered.len() as u64, header.number(4, 4).min(filtered.len() as u64))?;
    let mut rows = Cursor::big(&filtered, 0, "the pixels are cut short");
    let (pixels, filters) = pixels(&header, &mut rows)?;
    image.add_view("pixels", ViewRole::Structure, Some(Kind::Content), pixels);
    let (crc, filters) = (crc32fast::hash(&stored[..used]), crc32fast::hash(&filters));
    let encoding =
        format!("{used} bytes in {} chunks, CRC-32 {crc:08x}\nfilters: CRC-32 {filters:08x}\n", pieces.len());
    let encoding = format!("{encoding}chunk sizes: CRC-32 {:08x}\n", crc32fast::hash(format!("{pieces:?}").as_bytes()));
    image.add_view("compression", ViewRole::EncodingOf("pixels".into()), Some(Kind::Compression), encoding);
    image.add_view("order of the chunks", ViewRole::Order, None, order + "\n");
    image.add_slack("bytes after the last row", filtered.slice(rows.position..));
    image.add_slack("bytes after the compressed pixels", stored.slice(used..));
    image.add_slack("bytes after the end", bytes.slice(cursor.position..));
    Ok(image)
}

/// Adds the views of a text chunk that is valid, and returns its name.
fn read_text(kind: &[u8], data: &Bytes, budget: &Budget, image: &mut Container) -> Option<String> {
    let (keyword, rest) = data.split_once_str("\0")?;
    let mut name = format!("{} {:?}", printable(kind), keyword.as_bstr());
    let (is_compressed, stored) = match (kind, rest) {
        (b"tEXt", _) => (false, rest),
        (b"zTXt", [0, stored @ ..]) => (true, stored),
        (b"iTXt", [flag @ (0 | 1), 0, rest @ ..]) => {
            let (language, rest) = rest.split_once_str("\0")?;
            let (translation, stored) = rest.split_once_str("\0")?;
            if !language.is_empty() || !translation.is_empty() {
                _ = write!(name, " in {:?}, {:?}", language.as_bstr(), translation.as_bstr());
            }
            (*flag == 1, stored)
        }
        _ => return None,
    };
    let codec = if is_compressed { Codec::Zlib } else { Codec::Stored };
    let (text, _) = codec.unpack(&data.slice_ref(stored), 0, budget).ok().filter(|(_, used)| *used == stored.len())?;
    let known = (keyword == b"Software" && text.len() < 80).then_some(Kind::Environment);
    image.add_view(name.clone(), ViewRole::Lines, known, [&text[..], b"\n"].concat());
    if is_compressed {
        let (role, text) = (ViewRole::EncodingOf(name.clone().into()), format!("{:08x}\n", crc32fast::hash(stored)));
        image.add_view(format!("compression of {name}"), role, Some(Kind::Compression), text);
    }
    Some(name)
}

/// The pixels as lines of text, and the filter of each row.
fn pixels(header: &Record, rows: &mut Cursor<'_>) -> Result<(String, Vec<u8>), Error> {
    let (width, height) = (header.size(0, 4), header.size(4, 4));
    let bits = match (header.size(9, 1), header.size(8, 1)) {
        (colour @ (0 | 2 | 3 | 4 | 6), depth @ (1 | 2 | 4 | 8 | 16)) => [1, 0, 3, 1, 2, 0, 4][colour] * depth,
        _ => return Err(Error::malformed("the colour type or bit depth is not known", MAGIC.len())),
    };
    let passes = if header.number(12, 1) == 1 { &ADAM7[..] } else { &[[0, 0, 1, 1]] };
    let (mut text, mut filters) = (String::with_capacity(3 * rows.rest().len()), Vec::new());
    let step = bits.div_ceil(8);
    for &[left, top, across, down] in passes.iter().filter(|pass| pass[0] < width) {
        let length = ((width - left).div_ceil(across) * bits).div_ceil(8);
        let mut above = Vec::new();
        for y in (top..height).step_by(down) {
            let filter = rows.u8()?;
            let mut row = rows.take(length)?.to_vec();
            above.resize(length, 0);
            unfilter(filter, step, &above, &mut row).ok_or(Error::malformed("a row's filter is not known", y))?;
            for (run, index) in row.chunks(PIXELS_PER_LINE * step).zip(0..) {
                let x = left + across * (index * PIXELS_PER_LINE * step * 8 / bits);
                _ = writeln!(text, "y {y}, x {x}: {}", hex(run));
            }
            filters.push(filter);
            above = row;
        }
    }
    Ok((text, filters))
}

pub(super) fn unfilter(filter: u8, step: usize, above: &[u8], row: &mut [u8]) -> Option<()> {
    let mut apply = |predict: fn(i16, i16, i16) -> i16| {
        for at in 0..row.len() {
            let (left, corner) = at.checked_sub(step).map_or((0, 0), |before| (row[before], above[before]));
            row[at] = row[at].wrapping_add(predict(left.into(), above[at].into(), corner.into()) as u8);
        }
    };
    match filter {
        0 => {}
        1 => apply(|left, _, _| left),
        2 => apply(|_, up, _| up),
        3 => apply(|left, up, _| (left + up) / 2),
        4 => apply(|left, up, corner| {
            [left, up, corner].into_iter().min_by_key(|near| (left + up - corner - near).abs()).unwrap_or(left)
        }),
        _ => return None,
    }
    Some(())
}
