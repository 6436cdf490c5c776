//! Reading JSON into a flat tree that keeps the place and spelling of every value.

const DEEPEST: usize = 512;

/// A key or a value. The tokens of an object or array follow it.
#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    /// The index of the token after all that this one holds.
    next: u32,
}

pub(super) enum Refusal {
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

pub(super) fn skip_space(text: &[u8], mut position: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\t' | b'\r') = text.get(position) {
        position += 1;
    }
    position
}

impl<'a> Tree<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Option<Self> {
        Self::parse(text).ok()
    }

    pub(super) fn parse(text: &'a [u8]) -> Result<Self, Refusal> {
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
    pub(super) fn value(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}
