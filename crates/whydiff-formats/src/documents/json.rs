//! JSON, as three views that together give back its bytes: the values under sorted keys, the order of the keys, and
//! the white space. Strings and numbers keep their spelling.

use std::fmt::Write as _;
use std::io::Write as _;

use bstr::ByteSlice;

use super::{Source, first_mark};
use crate::{Artifact, Container, Error, Format, Input, Kind, ViewRole, packages, text};

pub(crate) const FORMAT: Format = Format {
    name: "JSON",
    recognises: |input| {
        let last = input.bytes.iter().rfind(|&&byte| byte != 0 && !byte.is_ascii_whitespace());
        matches!((first_mark(&input.bytes), last), (Some(b'{'), Some(b'}')) | (Some(b'['), Some(b']')))
    },
    read: |input, budget| match read(input)? {
        Some(document) => Ok(Artifact::Container(document)),
        None => text::FORMAT.open(input, budget),
    },
};

const DEEPEST: usize = 512;
const DEEPEST_INDENT: usize = 40;
/// A longer path is told by its checksum, so that the views stay in proportion to the file.
const LONGEST_PATH: usize = 200;

/// A key or a value. The tokens of an object or array follow it.
#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    /// The index of the token after all that this one holds.
    next: u32,
}

enum Refusal {
    NotJson,
    TooDeep(usize),
}

/// A parsed text.
pub(crate) struct Tree<'a> {
    text: &'a [u8],
    tokens: Vec<Token>,
}

/// A value in a [`Tree`].
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    tree: &'a Tree<'a>,
    index: usize,
}

fn skip_space(text: &[u8], mut position: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\t' | b'\r') = text.get(position) {
        position += 1;
    }
    position
}

impl<'a> Tree<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Option<Self> {
        Self::parse(text).ok()
    }

    fn parse(text: &'a [u8]) -> Result<Self, Refusal> {
        u32::try_from(text.len()).map_err(|_| Refusal::NotJson)?;
        let mut tree = Self { text, tokens: Vec::with_capacity(text.len() / 8) };
        let end = tree.value(skip_space(text, 0), 0)?;
        if skip_space(text, end) == text.len() { Ok(tree) } else { Err(Refusal::NotJson) }
    }

    pub(crate) fn root(&self) -> Item<'_> {
        Item { tree: self, index: 0 }
    }

    /// Reads the value at `start`, and returns its end.
    fn value(&mut self, start: usize, depth: usize) -> Result<usize, Refusal> {
        let index = self.tokens.len();
        self.tokens.push(Token { start: start as u32, end: 0, next: 0 });
        let end = match self.text.get(start) {
            Some(b'{' | b'[') if depth == DEEPEST => return Err(Refusal::TooDeep(start)),
            Some(b'{') => self.items(start, b'}', depth)?,
            Some(b'[') => self.items(start, b']', depth)?,
            Some(b'"') => string_end(self.text, start).ok_or(Refusal::NotJson)?,
            _ => {
                let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
                let word = &self.text[start..][..self.text[start..].iter().take_while(is_in_word).count()];
                match word {
                    [b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"null" | b"NaN" | b"Infinity" => {
                        start + word.len()
                    }
                    _ => return Err(Refusal::NotJson),
                }
            }
        };
        self.tokens[index] = Token { start: start as u32, end: end as u32, next: self.tokens.len() as u32 };
        Ok(end)
    }

    fn items(&mut self, start: usize, close: u8, depth: usize) -> Result<usize, Refusal> {
        let text = self.text;
        let expect = |at: usize, byte: u8| if text.get(at) == Some(&byte) { Ok(at + 1) } else { Err(Refusal::NotJson) };
        let mut position = skip_space(text, start + 1);
        if let Ok(end) = expect(position, close) {
            return Ok(end);
        }
        loop {
            if close == b'}' {
                expect(position, b'"')?;
                position = skip_space(text, self.value(position, depth + 1)?);
                position = skip_space(text, expect(position, b':')?);
            }
            position = skip_space(text, self.value(position, depth + 1)?);
            match expect(position, b',') {
                Ok(after) => position = skip_space(text, after),
                Err(_) => return expect(position, close),
            }
        }
    }
}

fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut position = start + 1;
    loop {
        position += text.get(position..)?.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
        match text[position] {
            b'"' => return Some(position + 1),
            b'\\' if *text.get(position + 1)? >= b' ' => position += 2,
            _ => return None,
        }
    }
}

impl<'a> Item<'a> {
    pub(crate) fn span(self) -> std::ops::Range<usize> {
        let token = self.tree.tokens[self.index];
        token.start as usize..token.end as usize
    }

    pub(crate) fn spelling(self) -> &'a [u8] {
        &self.tree.text[self.span()]
    }

    /// A string as it is spelled, without its quotes.
    pub(crate) fn string(self) -> Option<&'a [u8]> {
        self.spelling().strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    /// An array's values, or an object's keys and values in turn.
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        let Self { tree, index } = self;
        let within = move |child: usize| (child < tree.tokens[index].next as usize).then_some(child);
        std::iter::successors(within(index + 1), move |&child| within(tree.tokens[child].next as usize))
            .map(move |index| Self { tree, index })
    }

    /// The value under `key`, if this is an object.
    pub(crate) fn get(self, key: &str) -> Option<Self> {
        let mut keys = self.children().step_by(2).take_while(|_| self.spelling()[0] == b'{');
        keys.find(|found| found.string() == Some(key.as_bytes())).map(Self::value)
    }

    /// The value of this key.
    fn value(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}

/// A place where white space may stand.
#[derive(Clone, Copy)]
enum Gap {
    BeforeFirst,
    BeforeItem,
    BeforeColon,
    AfterColon,
    BeforeComma,
    BeforeClose,
    Within,
}

const GAP_NAMES: [&str; 7] =
    ["before the first item", "before", "before the colon of", "after the colon of", "after", "at the end", "within"];

#[derive(Default)]
struct Writer<'a> {
    text: &'a [u8],
    /// What each level is indented by, if the file has an item on each line.
    indent: Option<&'a [u8]>,
    after_colon: Option<&'a [u8]>,
    after_comma: Option<&'a [u8]>,
    values: Vec<u8>,
    order: Vec<u8>,
    spaces: Vec<u8>,
    path: Vec<u8>,
    /// The items of the objects and arrays that are being written, each with its position.
    pending: Vec<(Item<'a>, usize)>,
}

impl<'a> Writer<'a> {
    fn write(&mut self, item: Item<'a>, depth: usize) {
        let spelling = item.spelling();
        let (open, is_object) = (spelling[0], spelling[0] == b'{');
        if !is_object && open != b'[' {
            return self.values.extend_from_slice(spelling);
        }
        let whole_path = (self.path.len() > LONGEST_PATH).then(|| {
            let short = format!("({:08x})", crc32fast::hash(&self.path));
            std::mem::replace(&mut self.path, short.into())
        });
        let first = self.pending.len();
        self.pending.extend(item.children().step_by(if is_object { 2 } else { 1 }).zip(0..));
        let count = self.pending.len() - first;
        self.check_spaces(item, first, depth);
        if is_object && count > 1 {
            self.order.extend_from_slice(&self.path);
            for (key, _) in &self.pending[first..] {
                self.order.push(b'\t');
                self.order.extend_from_slice(key.spelling());
            }
            self.order.push(b'\n');
            self.pending[first..].sort_by_key(|(key, _)| key.spelling());
        }
        self.values.push(open);
        for slot in first..first + count {
            let (child, position) = self.pending[slot];
            self.start_line(depth + 1);
            let value = if is_object { child.value() } else { child };
            if is_object {
                self.values.extend_from_slice(child.spelling());
                self.values.extend_from_slice(b": ");
            }
            let parent = self.path.len();
            if matches!(value.spelling()[0], b'{' | b'[') {
                self.path.push(b'/');
                match child.string() {
                    Some(key) => self.path.extend_from_slice(key),
                    None => _ = write!(self.path, "{position}"),
                }
            }
            self.write(value, depth + 1);
            self.path.truncate(parent);
        }
        if count > 0 {
            self.start_line(depth);
        }
        self.values.push(spelling[spelling.len() - 1]);
        self.pending.truncate(first);
        if let Some(path) = whole_path {
            self.path = path;
        }
    }

    fn start_line(&mut self, depth: usize) {
        self.values.push(b'\n');
        self.values.resize(self.values.len() + 2 * depth.min(DEEPEST_INDENT), b' ');
    }

    /// Lists each gap of an object or array that departs from the last of its sort there, or from the file's style.
    fn check_spaces(&mut self, item: Item<'a>, first: usize, depth: usize) {
        let (text, span) = (self.text, item.span());
        let space_at = |position: usize| &text[position..skip_space(text, position)];
        let mut last = [None; GAP_NAMES.len()];
        let mut check = |writer: &mut Self, gap: Gap, start: usize, position: Option<usize>| {
            let space = space_at(start);
            if !last[gap as usize].map_or_else(|| writer.is_in_style(gap, space, depth), |last| last == space) {
                last[gap as usize] = Some(space);
                let (path, gap, space) = (writer.path.as_bstr(), GAP_NAMES[gap as usize], space.as_bstr());
                let position = position.map(|position| format!(" item {position}")).unwrap_or_default();
                _ = writeln!(writer.spaces, "{path} {gap}{position}: {space:?}");
            }
            start + space.len() + 1
        };
        let (mut start, count) = (span.start + 1, self.pending.len() - first);
        if count == 0 {
            check(self, Gap::Within, start, None);
        }
        for position in 0..count {
            let mut child = self.pending[first + position].0;
            match position {
                0 => check(self, Gap::BeforeFirst, start, None),
                _ => check(self, Gap::BeforeItem, start, Some(position)),
            };
            if text[span.start] == b'{' {
                let after_colon = check(self, Gap::BeforeColon, child.span().end, Some(position));
                check(self, Gap::AfterColon, after_colon, Some(position));
                child = child.value();
            }
            start = match position + 1 == count {
                true => check(self, Gap::BeforeClose, child.span().end, None),
                false => check(self, Gap::BeforeComma, child.span().end, Some(position)),
            };
        }
    }

    fn is_in_style(&mut self, gap: Gap, space: &'a [u8], depth: usize) -> bool {
        let is_indented = |unit: &[u8], levels: usize| {
            space.len() == 1 + unit.len() * levels
                && space[0] == b'\n'
                && space[1..].iter().zip(unit.iter().cycle()).all(|(found, expected)| found == expected)
        };
        match (gap, self.indent) {
            (Gap::BeforeFirst | Gap::BeforeItem, Some(unit)) => is_indented(unit, depth + 1),
            (Gap::BeforeClose, Some(unit)) => is_indented(unit, depth),
            (Gap::BeforeItem, None) => *self.after_comma.get_or_insert(space) == space,
            (Gap::AfterColon, _) => *self.after_colon.get_or_insert(space) == space,
            _ => space.is_empty(),
        }
    }
}

fn read(input: &Input) -> Result<Option<Container>, Error> {
    let Some(mut source) = Source::new(&input.bytes) else { return Ok(None) };
    let text = source.text.clone();
    let tree = match Tree::parse(&text) {
        Ok(tree) => tree,
        Err(Refusal::NotJson) => return Ok(None),
        Err(Refusal::TooDeep(offset)) => return Err(Error::malformed("it nests more than 512 levels deep", offset)),
    };
    let root = tree.root().span();
    let indent = text[root.start + 1..skip_space(&text, root.start + 1)].strip_prefix(b"\n");
    let values = Vec::with_capacity(2 * text.len());
    let mut writer = Writer { text: &text, indent, values, path: b"$".into(), ..Writer::default() };
    writer.write(tree.root(), 0);
    writer.values.push(b'\n');
    let has_items = tree.tokens.len() > 1;
    let styles = [
        ("start of each line", has_items.then(|| &text[root.start + 1..][..indent.map_or(0, |unit| unit.len() + 1)])),
        ("after a colon", writer.after_colon),
        ("after a comma", writer.after_comma),
        ("before the text", Some(&text[..root.start])),
        ("after the text", Some(&text[root.end..])),
    ];
    for (name, space) in styles.into_iter().filter_map(|(name, space)| Some((name, space?))) {
        _ = writeln!(source.style, "{name}\t{:?}", space.as_bstr());
    }
    let mut document = source.into_document(ViewRole::Structure, writer.values);
    if input.name.ends_with(b"info/paths.json") {
        document.views[0].claims = packages::conda_claims(&document.views[0].text);
    }
    document.add_view("order of the keys", ViewRole::Order, None, writer.order);
    document.add_view("white space", ViewRole::Structure, Some(Kind::Content), writer.spaces);
    Ok(Some(document))
}
