//! JSON, as three views that together give back its bytes: the values under sorted keys, the order of the keys, and
//! the white space. Strings and numbers keep their spelling.

use std::fmt::Write as _;
use std::io::Write as _;

use bstr::ByteSlice;

use super::json_tree::{Item, Refusal, Tree, skip_space};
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

const DEEPEST_INDENT: usize = 40;
/// A longer path is told by its checksum, so that the views stay in proportion to the file.
const LONGEST_PATH: usize = 200;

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
    let has_items = tree.root().children().next().is_some();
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
