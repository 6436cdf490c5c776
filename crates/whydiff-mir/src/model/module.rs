//! The embedded IR module, as text with an outline of what machine functions need from it.

use std::borrow::Cow;

use foldhash::HashMap;

#[derive(Clone)]
pub struct Module<'a> {
    /// The `--- |` line.
    pub opening: &'a str,
    /// Its lines, still indented.
    pub text: Cow<'a, str>,
}

/// A function's attributes: its `define` line, and the groups that the line names.
#[derive(Clone, Default)]
pub struct Attributes<'a> {
    pub definition: &'a str,
    groups: Vec<&'a str>,
    /// The module's `target-abi` flag.
    pub abi: Option<&'a str>,
}

impl<'a> Attributes<'a> {
    fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.groups.iter().copied().chain([self.definition])
    }

    /// The value of `"key"="value"`; empty for a bare `"key"`.
    pub fn value(&self, key: &str) -> Option<&'a str> {
        let quoted = format!("\"{key}\"");
        let rest =
            self.texts().find_map(|text| Some(&text[memchr::memmem::find(text.as_bytes(), quoted.as_bytes())?..]))?;
        Some(rest[quoted.len()..].strip_prefix("=\"").and_then(|value| value.split('"').next()).unwrap_or_default())
    }

    /// What stands between the brackets of a keyword such as `vscale_range(2,4)`.
    pub fn argument(&self, keyword: &str) -> Option<&'a str> {
        let opening = format!("{keyword}(");
        self.texts().find_map(|text| text.split_once(&opening)?.1.split(')').next())
    }

    /// Whether there is a keyword such as `nounwind`, with or without an argument.
    pub fn has(&self, keyword: &str) -> bool {
        let is_word = |text: &str, at: usize| {
            let after = text[at + keyword.len()..].bytes().next();
            text[..at].ends_with([' ', '{']) && after.is_none_or(|byte| b" (}\r\n".contains(&byte))
        };
        self.texts().any(|text| memchr::memmem::find_iter(text.as_bytes(), keyword).any(|at| is_word(text, at)))
    }
}

/// What choosing targets needs, found without reading the module through, so that both can be read at once.
#[derive(Default)]
pub struct Outline<'a> {
    pub triple: Option<&'a str>,
    abi: Option<&'a str>,
    definitions: HashMap<&'a str, &'a str>,
    groups: HashMap<&'a str, &'a str>,
}

impl<'a> Module<'a> {
    pub fn outline(text: &'a str) -> Outline<'a> {
        let mut outline = Outline::default();
        for line in crate::read::lines(text).map(str::trim_ascii_start) {
            if line.starts_with("define ") {
                outline.definitions.extend(Self::global_name(line).map(|name| (name, line)));
            } else if let Some(group) = line.strip_prefix("attributes #") {
                outline.groups.extend(group.split_once('=').map(|(number, text)| (number.trim(), text)));
            } else if line.starts_with("target triple") {
                outline.triple = line.split('"').nth(1).filter(|triple| !triple.is_empty());
            } else if line.starts_with('!') && line.len() < 80 {
                let abi = line.split_once("!\"target-abi\"").and_then(|(_, rest)| rest.split('"').nth(1));
                outline.abi = outline.abi.or(abi);
            }
        }
        outline
    }

    /// The first `@name` in `line`, without quotes.
    pub fn global_name(line: &str) -> Option<&str> {
        let rest = line.split_once('@')?.1;
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => Some(&rest[..rest.bytes().take_while(|&byte| crate::read::is_name_byte(byte)).count()]),
        }
    }
}

impl<'a> Outline<'a> {
    pub fn attributes(&self, function: &str) -> Attributes<'a> {
        let definition = self.definitions.get(function).copied().unwrap_or_default();
        let number = |text: &'a str| &text[..text.bytes().take_while(u8::is_ascii_digit).count()];
        let groups = definition.split('#').skip(1).filter_map(|text| self.groups.get(number(text)).copied());
        Attributes { definition, groups: groups.collect(), abi: self.abi }
    }
}
