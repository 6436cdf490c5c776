//! Python's marshal format, as far as compiled modules use it.

use std::fmt::Write;
use std::rc::Rc;

use bstr::ByteSlice;

use super::pyc_opcodes::Version;
use crate::Error;
use crate::cursor::Cursor;
use crate::record::hex;

const IS_SHARED: u8 = 0x80;
const DEEPEST: usize = 200;
/// How many times its size a file may grow when its references are written out.
const MOST_GROWTH: usize = 200;

#[derive(Clone)]
pub(super) enum Object<'a> {
    Bytes(&'a [u8]),
    Text(&'a [u8]),
    Tuple(Rc<[Object<'a>]>),
    /// An index into [`Reader::codes`].
    Code(usize),
    /// Anything else, as Python would write it.
    Other(Rc<str>),
}

pub(super) struct Code<'a> {
    /// Its qualified name, and its number among those of that name.
    pub(super) label: String,
    pub(super) numbers: Vec<(&'static str, u32)>,
    pub(super) parts: Vec<(&'static str, Object<'a>)>,
    pub(super) first_line: u32,
}

pub(super) struct Reader<'a> {
    pub(super) cursor: Cursor<'a>,
    version: Version,
    /// Each shared object, once it is complete, with its size when written out.
    shared: Vec<Option<(Object<'a>, usize)>>,
    weight: usize,
    heaviest: usize,
    name_counts: foldhash::HashMap<String, usize>,
    /// Inner ones first.
    pub(super) codes: Vec<Code<'a>>,
    /// The type byte of each object and the target of each reference: what the values do not tell.
    pub(super) encoding: String,
    /// The lines of an order view.
    pub(super) set_orders: String,
}

impl<'a> Object<'a> {
    pub(super) fn bytes(&self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::Tuple(items) = self { items } else { &[] }
    }
}

impl<'a> Code<'a> {
    pub(super) fn part(&self, name: &str) -> Option<&Object<'a>> {
        self.parts.iter().find(|part| part.0 == name).map(|part| &part.1)
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(cursor: Cursor<'a>, version: Version) -> Self {
        Self {
            cursor,
            version,
            shared: Vec::new(),
            weight: 0,
            heaviest: cursor.rest().len() * MOST_GROWTH,
            name_counts: foldhash::HashMap::default(),
            codes: Vec::new(),
            encoding: String::new(),
            set_orders: String::new(),
        }
    }

    pub(super) fn show(&self, object: &Object<'_>) -> String {
        match object {
            Object::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
            Object::Text(text) => format!("{:?}", text.as_bstr()),
            Object::Tuple(items) => format!("({})", self.show_all(items).join(", ")),
            Object::Code(index) => format!("<code {}>", self.codes[*index].label),
            Object::Other(text) => text.to_string(),
        }
    }

    pub(super) fn show_all(&self, objects: &[Object<'_>]) -> Vec<String> {
        objects.iter().map(|object| self.show(object)).collect()
    }

    pub(super) fn object(&mut self, depth: usize) -> Result<Object<'a>, Error> {
        let (start, weight) = (self.cursor.position, self.weight);
        if depth > DEEPEST || weight > self.heaviest {
            return Err(Error::malformed("its values nest over 200 deep or repeat beyond reason", start));
        }
        let tag = self.cursor.u8()?;
        let slot = (tag & IS_SHARED != 0).then(|| (self.shared.len(), self.shared.push(None)).0);
        self.encoding.push(char::from(tag & !IS_SHARED));
        self.encoding.push_str(if slot.is_some() { " shared\n" } else { "\n" });
        let object = self.body(tag & !IS_SHARED, depth)?;
        if !matches!(object, Object::Tuple(_) | Object::Code(_)) {
            self.weight += self.cursor.position - start;
        }
        self.weight += 1;
        if let Some(slot) = slot {
            self.shared[slot] = Some((object.clone(), self.weight - weight));
        }
        Ok(object)
    }

    fn body(&mut self, tag: u8, depth: usize) -> Result<Object<'a>, Error> {
        let start = self.cursor.position;
        let cursor = &mut self.cursor;
        let text = match tag {
            b'N' => "None".into(),
            b'F' => "False".into(),
            b'T' => "True".into(),
            b'S' => "StopIteration".into(),
            b'.' => "Ellipsis".into(),
            b'i' => cursor.signed(4)?.to_string(),
            b'l' => {
                let count = cursor.signed(4)?;
                long(count < 0, cursor.take(2 * count.unsigned_abs() as usize)?)
            }
            b'g' => float(cursor.u64()?),
            b'y' => format!("complex({}, {})", float(cursor.u64()?), float(cursor.u64()?)),
            b's' | b'u' | b't' | b'a' | b'A' | b'z' | b'Z' => {
                let length = cursor.unsigned(if matches!(tag, b'z' | b'Z') { 1 } else { 4 })?;
                let bytes = cursor.take(length as usize)?;
                return Ok(if tag == b's' { Object::Bytes(bytes) } else { Object::Text(bytes) });
            }
            b'(' | b')' => {
                let count = cursor.unsigned(if tag == b')' { 1 } else { 4 })?;
                return Ok(Object::Tuple(self.objects(count, depth)?.into()));
            }
            b':' => {
                let bounds = self.objects(3, depth)?;
                format!("slice({})", self.show_all(&bounds).join(", "))
            }
            b'>' => {
                let count = cursor.u32()?.into();
                let items = self.objects(count, depth)?;
                let stored = self.show_all(&items);
                let mut sorted = stored.clone();
                sorted.sort_unstable();
                let text = format!("frozenset({{{}}})", sorted.join(", "));
                _ = writeln!(self.set_orders, "{}\t{}", super::shortened(text.clone()), stored.join("\t"));
                self.weight += text.len();
                text
            }
            b'r' => {
                let index = cursor.u32()?;
                _ = writeln!(self.encoding, "  to {index}");
                let target = self.shared.get(index as usize).cloned().flatten();
                let (object, weight) = target.ok_or(Error::malformed("a reference has no target", start))?;
                self.weight += weight;
                if matches!(object, Object::Tuple(_)) && nesting(&object) + depth > DEEPEST {
                    return Err(Error::malformed("its values nest over 200 deep", start));
                }
                return Ok(object);
            }
            b'c' => return self.code(depth),
            _ => return Err(Error::malformed("a value is of no known type", start - 1)),
        };
        Ok(Object::Other(text.into()))
    }

    fn objects(&mut self, count: u64, depth: usize) -> Result<Vec<Object<'a>>, Error> {
        (0..count).map(|_| self.object(depth + 1)).collect()
    }

    fn code(&mut self, depth: usize) -> Result<Object<'a>, Error> {
        let (locals, before_line, after_line): (&[_], &[_], &[_]) = match self.version.minor {
            ..11 => (&["locals"], &["variables", "free variables", "cell variables", "file", "name"], &["lines"]),
            _ => (&[], &["variables", "kinds of variables", "file", "name", "full name"], &["lines", "handlers"]),
        };
        let counts = ["arguments", "positional only", "keyword only"].iter().chain(locals).chain(&["stack", "flags"]);
        let numbers = counts.map(|&name| Ok((name, self.cursor.u32()?))).collect::<Result<_, Error>>()?;
        let mut code = Code { label: String::new(), numbers, parts: Vec::new(), first_line: 0 };
        for &name in ["code", "constants", "names"].iter().chain(before_line).chain(after_line) {
            if name == "lines" {
                code.first_line = self.cursor.u32()?;
            }
            code.parts.push((name, self.object(depth + 1)?));
        }
        let name = match code.part("full name").or(code.part("name")) {
            Some(Object::Text(name)) => super::shortened(crate::text::printable(name).replace('\t', " ")),
            _ => String::new(),
        };
        let count = self.name_counts.entry(name.clone()).or_default();
        *count += 1;
        code.label = if *count == 1 { name } else { format!("{name} (#{count})") };
        self.codes.push(code);
        Ok(Object::Code(self.codes.len() - 1))
    }
}

fn nesting(object: &Object<'_>) -> usize {
    1 + object.items().iter().map(nesting).max().unwrap_or(0)
}

fn float(bits: u64) -> String {
    let value = f64::from_bits(bits);
    if value.is_nan() { format!("nan({bits:#x})") } else { format!("{value:?}") }
}

/// An integer in digits of 15 bits, lowest first.
fn long(is_negative: bool, stored: &[u8]) -> String {
    let sign = if is_negative { "-" } else { "" };
    let digits: Vec<_> = stored.as_chunks().0.iter().map(|digit| u16::from_le_bytes(*digit)).collect();
    if digits.len() <= 8 && digits.last().is_some_and(|&top| top != 0) && digits.iter().all(|digit| digit >> 15 == 0) {
        format!("{sign}{}", digits.iter().rev().fold(0, |value, &digit| value << 15 | u128::from(digit)))
    } else {
        format!("{sign}long({})", hex(stored))
    }
}
