//! SQLite databases: the rows of each table and index. Deleted data that is still in the file is slack.

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::Cursor;
use crate::record::{Meaning, Record, Slot, hex};
use crate::survey::Survey;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "SQLite",
    recognises: |input| input.bytes.starts_with(b"SQLite format 3\0"),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const HEADER_SIZE: usize = 100;
const HEADER: &[Slot] = &[
    Slot(0, 16, Meaning::Own),
    Slot(16, 2, Meaning::Number("page size", Kind::Content)),
    Slot(18, 2, Meaning::Bits("journal mode", Kind::Content)),
    Slot(24, 4, Meaning::Number("change counter", Kind::Content)),
    Slot(28, 12, Meaning::Own),
    Slot(40, 4, Meaning::Number("schema counter", Kind::Content)),
    Slot(56, 4, Meaning::Number("text encoding", Kind::Content)),
    Slot(60, 4, Meaning::Number("user version", Kind::Content)),
    Slot(68, 4, Meaning::Bits("application ID", Kind::Content)),
    Slot(92, 4, Meaning::Own),
    Slot(96, 4, Meaning::Number("SQLite version", Kind::Environment)),
];
/// SQLite's own limit is 20.
const DEEPEST: usize = 32;
const INDEX_INTERIOR: u8 = 2;
const TABLE_INTERIOR: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;

struct Database<'a> {
    survey: Survey<'a>,
    page_size: usize,
    usable: usize,
    encoding: u64,
    is_visited: Vec<bool>,
    /// Which rows lie where.
    layout: String,
    /// What the pages state that does not follow from their cells.
    oddities: String,
}

struct Row {
    id: Option<i64>,
    values: Vec<String>,
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut survey = Survey::new(bytes);
    let header = Record::big(survey.take(0, HEADER_SIZE)?);
    let page_size = if header.size(16, 2) == 1 { 1 << 16 } else { header.size(16, 2) };
    let usable = page_size.checked_sub(header.size(20, 1)).filter(|&usable| usable >= 480);
    let usable = usable.ok_or(Error::malformed("the page size is not valid", 16))?;
    let pages = bytes.len() / page_size;
    let (encoding, is_visited) = (header.number(56, 4), vec![false; pages + 1]);
    let (layout, oddities) = Default::default();
    let mut database = Database { survey, page_size, usable, encoding, is_visited, layout, oddities };
    let mut document = Container { fields: header.fields("", HEADER), ..Container::new(Shape::Document) };

    let mut schema = String::new();
    for Row { id, mut values } in database.rows(1)? {
        if let [sort, name, _, root, _] = &mut values[..]
            && let Ok(page @ 1..) = root.parse()
        {
            let rows: String = database.rows(page)?.iter().map(Row::line).collect();
            let name = format!("rows of {} {}", sort.trim_matches('"'), name.trim_matches('"'));
            document.add_view(name, ViewRole::Structure, Some(Kind::Content), rows);
            root.clear();
        }
        schema += &Row { id, values }.line();
    }
    document.add_view("rows of the schema", ViewRole::Structure, Some(Kind::Content), schema);
    let free = database.free_pages(header.size(32, 4))?;
    document.add_derived("number of pages", header.size(28, 4) == pages, Value::Number(header.number(28, 4)));
    document.add_derived("number of free pages", header.size(36, 4) == free, Value::Number(header.number(36, 4)));
    let valid_for = header.number(92, 4);
    document.add_derived("counter of the version", valid_for == header.number(24, 4), Value::Number(valid_for));
    document.add_view("irregular pages", ViewRole::Structure, Some(Kind::Content), database.oddities);
    document.add_view("page layout", ViewRole::EncodingOf("rows of".into()), Some(Kind::Order), database.layout);
    database.survey.finish(pages * page_size, &mut document);
    Ok(document)
}

impl Row {
    fn line(&self) -> String {
        format!("{}{}\n", self.id.map(|id| format!("{id}: ")).unwrap_or_default(), self.values.join(", "))
    }
}

impl Database<'_> {
    fn rows(&mut self, root: usize) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        self.walk(root, 0, &mut rows).map(|()| rows)
    }

    /// The offset of a page that is met for the first time.
    fn visit(&mut self, page: usize) -> Result<usize, Error> {
        match self.is_visited.get_mut(page).filter(|_| page > 0).map(|seen| std::mem::replace(seen, true)) {
            Some(false) => Ok((page - 1) * self.page_size),
            _ => Err(Error::Rejected(format!("page {page} is missing or is used twice"))),
        }
    }

    fn walk(&mut self, page: usize, depth: usize, rows: &mut Vec<Row>) -> Result<(), Error> {
        let (base, bytes) = (self.visit(page)?, self.survey.bytes);
        let until_page_end = &bytes[..base + self.usable];
        let start = if page == 1 { HEADER_SIZE } else { 0 };
        let mut header = Cursor::big(until_page_end, base + start, "a page is not valid");
        let at = |offset: u16| Cursor::big(until_page_end, base + usize::from(offset), "a cell is cut short");
        let (sort, mut free_block, count) = (header.u8()?, header.u16()?, header.u16()?);
        let (content_start, fragments) = (header.u16()?, header.u8()?);
        let last_child = match sort {
            INDEX_INTERIOR | TABLE_INTERIOR if depth < DEEPEST => Some(header.u32()? as usize),
            INDEX_LEAF | TABLE_LEAF => None,
            _ => return Err(header.fault()),
        };
        let offsets = header.take(2 * usize::from(count))?;
        self.survey.take(base + start, header.position - base - start)?;
        _ = writeln!(
            self.layout,
            "page {page}: {count} cells, CRC-32 of their offsets {:08x}",
            crc32fast::hash(offsets)
        );
        let mut used = usize::from(fragments);
        for offset in offsets.as_chunks().0 {
            let mut cell = at(u16::from_be_bytes(*offset));
            let start = cell.position;
            if last_child.is_some() {
                self.walk(cell.u32()? as usize, depth + 1, rows)?;
            }
            let number = varint(&mut cell)?;
            if sort != TABLE_INTERIOR {
                let id = (sort == TABLE_LEAF).then(|| varint(&mut cell)).transpose()?.map(|id| id as i64);
                let payload = self.payload(&mut cell, number as usize, id.is_some())?;
                rows.push(Row {
                    id,
                    values: self.values(&payload).map_err(|_| Error::malformed("a row is not valid", start))?,
                });
            } else if rows.last().and_then(|row| row.id) != Some(number as i64) {
                _ = writeln!(self.oddities, "rows are divided at {number}, which is not among them");
            }
            used += self.survey.take(start, cell.position - start)?.len().max(4);
        }
        while free_block != 0 {
            let mut block = at(free_block);
            self.survey.take(block.position, 4)?;
            let (next, size) = (block.u16()?, block.u16()?);
            free_block =
                Some(next).filter(|&next| size >= 4 && (next == 0 || next > free_block)).ok_or(block.fault())?;
            used += usize::from(size);
        }
        if (usize::from(content_start) + used) as u16 != self.usable as u16 {
            _ = writeln!(self.oddities, "page {page}: {used} bytes are in use from {content_start}");
        }
        last_child.map_or(Ok(()), |child| self.walk(child, depth + 1, rows))
    }

    fn payload(&mut self, cell: &mut Cursor<'_>, size: usize, is_table: bool) -> Result<Vec<u8>, Error> {
        let most = if is_table { self.usable - 35 } else { (self.usable - 12) * 64 / 255 - 23 };
        if size <= most {
            return Ok(cell.take(size)?.into());
        }
        let least = (self.usable - 12) * 32 / 255 - 23;
        let local = Some(least + (size - least) % (self.usable - 4)).filter(|&local| local <= most).unwrap_or(least);
        let mut payload = cell.take(local)?.to_vec();
        let mut next = cell.u32()? as usize;
        while payload.len() < size {
            _ = writeln!(self.layout, "overflow page {next}");
            let start = self.visit(next)?;
            let page = Record::big(self.survey.take(start, (4 + size - payload.len()).min(self.usable))?);
            payload.extend_from_slice(&page.bytes[4..]);
            next = page.size(0, 4);
        }
        if next != 0 {
            _ = writeln!(self.oddities, "a row that has ended goes on to page {next}");
        }
        Ok(payload)
    }

    fn values(&self, payload: &[u8]) -> Result<Vec<String>, Error> {
        let mut types = Cursor::big(payload, 0, "");
        let mut data = Cursor::big(payload, varint(&mut types)? as usize, "");
        let (mut values, end) = (Vec::new(), data.position);
        while types.position < end {
            values.push(match varint(&mut types)? as usize {
                0 => "NULL".into(),
                sort @ 1..=6 => {
                    let stored = data.take([1, 2, 3, 4, 6, 8][sort - 1])?;
                    let value = stored[1..].iter().fold(i64::from(stored[0] as i8), |v, &b| v << 8 | i64::from(b));
                    let shorter = [0, 1, 2, 3, 4, 6][sort - 1] * 8;
                    let is_padded = if sort == 1 { value >> 1 == 0 } else { matches!(value >> (shorter - 1), 0 | -1) };
                    if is_padded { format!("{value} in {} bytes", stored.len()) } else { value.to_string() }
                }
                7 => data.u64().map(|bits| match f64::from_bits(bits) {
                    value if value.is_nan() => format!("NaN {bits:#x}"),
                    value => format!("{value:?}"),
                })?,
                sort @ (8 | 9) => (sort - 8).to_string(),
                10 | 11 => return Err(types.fault()),
                sort if sort % 2 == 0 => format!("x'{}'", hex(data.take(sort / 2 - 6)?)),
                sort => self.text(data.take(sort / 2 - 6)?),
            });
        }
        if data.rest().is_empty() && types.position == end { Ok(values) } else { Err(data.fault()) }
    }

    fn text(&self, stored: &[u8]) -> String {
        let mark: &[u8] = match self.encoding {
            2 => b"\xff\xfe",
            3 => b"\xfe\xff",
            _ => return format!("{:?}", stored.as_bstr()),
        };
        let marked = [mark, stored].concat();
        crate::text::Text::new(&marked)
            .map_or(format!("text {}", hex(stored)), |text| format!("{:?}", text.utf8.as_bstr()))
    }

    /// Counts the free list. What its pages still hold is left over.
    fn free_pages(&mut self, mut trunk: usize) -> Result<usize, Error> {
        let mut count = 0;
        while trunk != 0 {
            let start = self.visit(trunk)?;
            let head = Record::big(self.survey.take(start, 8)?);
            let leaves = self.survey.take(start + 8, (4 * head.size(4, 4)).min(self.usable - 8))?;
            _ = writeln!(self.layout, "free pages from {trunk}: {}", hex(&leaves));
            for leaf in leaves.as_chunks().0 {
                self.visit(u32::from_be_bytes(*leaf) as usize)?;
            }
            (count, trunk) = (count + 1 + head.size(4, 4), head.size(0, 4));
        }
        Ok(count)
    }
}

/// A number of one to nine bytes. One that could be shorter is refused, since its text would not show that.
fn varint(cursor: &mut Cursor<'_>) -> Result<u64, Error> {
    let (is_padded, mut value) = (cursor.rest().first() == Some(&0x80), 0);
    for _ in 0..8 {
        let byte = cursor.u8()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return if is_padded { Err(cursor.fault()) } else { Ok(value) };
        }
    }
    Ok(value << 8 | u64::from(cursor.u8()?))
}
