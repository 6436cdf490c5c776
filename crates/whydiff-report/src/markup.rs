//! The Markdown and reStructuredText reports.

use std::fmt::Write as _;
use std::io::{self, Write};

use whydiff_compare::words::counted;
use whydiff_compare::{Comparison, Node};

use crate::Limits;
use crate::limits::{SIZE_REACHED, cut, lines_cut};
use crate::overview::{caveats, headline, short_place};

const PLACES_LISTED: usize = 10;

/// A markup language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// CommonMark.
    Markdown,
    /// reStructuredText.
    Restructured,
}

impl Language {
    /// `text` with nothing left in it that is markup, or that becomes a link.
    fn escaped(self, text: &str) -> String {
        let mut out = String::with_capacity(text.len() + 8);
        let mut rest = text.trim().chars().peekable();
        while let Some(character) = rest.next() {
            let ends_word = !out.is_empty() && rest.peek().is_none_or(|next| *next == ' ');
            let ends_clause = matches!(character, '.' | ',' | ';') && ends_word && out.contains(' ');
            if character.is_ascii_punctuation() && !ends_clause {
                out.push('\\');
            }
            // docutils finds addresses in text after it has taken the backslashes out, unless a gap parts them.
            if self == Self::Restructured && matches!(character, ':' | '@') && !ends_word {
                out.push_str(" \\");
            }
            out.push(if character == '\t' { ' ' } else { character });
        }
        out
    }

    fn heading(self, level: usize, text: &str, out: &mut String) {
        let text = self.escaped(text);
        _ = match self {
            Self::Markdown => write!(out, "{} {text}\n\n", "#".repeat(level)),
            Self::Restructured => write!(out, "{text}\n{}\n\n", ["=", "-", "~"][level - 1].repeat(text.len().max(4))),
        };
    }

    fn paragraph(self, text: &str, out: &mut String) {
        _ = write!(out, "{}\n\n", self.escaped(text));
    }

    fn list(self, items: impl Iterator<Item = String>, out: &mut String) {
        items.for_each(|item| _ = writeln!(out, "- {}", self.escaped(&item)));
        out.push('\n');
    }

    fn diff(self, diff: &str, out: &mut String) {
        match self {
            Self::Markdown => {
                let longest = diff.split(|character| character != '`').map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(longest.max(2) + 1);
                _ = write!(out, "{fence}diff\n{diff}{fence}\n\n");
            }
            Self::Restructured => {
                out.push_str("::\n\n");
                // docutils ends a line at these two as well.
                let diff = diff.replace('\u{2028}', "\\u{2028}").replace('\u{2029}', "\\u{2029}");
                diff.lines().for_each(|line| _ = writeln!(out, "    {line}"));
                out.push('\n');
            }
        }
    }
}

/// Writes the causes, then each difference under its whole path.
pub fn write(comparison: &Comparison, language: Language, limits: Limits, out: &mut dyn Write) -> io::Result<()> {
    let (root, mut text) = (&comparison.root, String::new());
    language.heading(1, &headline(comparison), &mut text);
    language.list([format!("First: {}", root.names.old), format!("Second: {}", root.names.new)].into_iter(), &mut text);
    caveats(comparison).iter().for_each(|caveat| language.paragraph(caveat, &mut text));
    for (position, cause) in comparison.causes.iter().enumerate() {
        language.heading(2, &format!("Cause {}, {}", position + 1, cause.kind), &mut text);
        language.paragraph(&cause.summary, &mut text);
        let places = cause.places.iter().take(PLACES_LISTED).map(|place| format!("In {}", short_place(root, place)));
        let more = cause.places.len().checked_sub(PLACES_LISTED).filter(|&more| more > 0);
        let more = more.map(|more| format!("In {}", counted(more, "more place")));
        let follows = cause.follows.iter().map(|consequence| format!("Follows: {consequence}"));
        let hint = cause.hint.iter().map(|hint| format!("Hint: {hint}"));
        language.list(places.chain(more).chain(follows).chain(hint), &mut text);
    }
    if !root.is_empty() {
        language.heading(2, "Details", &mut text);
        let most = limits.bytes.map_or(usize::MAX, |bytes| bytes.saturating_sub(2 * SIZE_REACHED.len()));
        let mut details = Details { language, diff_lines: limits.diff_lines, most, root, path: Vec::new(), text };
        let is_whole = details.node(root).is_some();
        text = details.text;
        if !is_whole {
            language.paragraph(SIZE_REACHED, &mut text);
        }
    }
    out.write_all(text.as_bytes())
}

struct Details<'c> {
    language: Language,
    diff_lines: Option<usize>,
    most: usize,
    root: &'c Node,
    path: Vec<String>,
    text: String,
}

impl Details<'_> {
    /// `None` once the size limit is reached.
    fn node(&mut self, node: &Node) -> Option<()> {
        let (language, start) = (self.language, self.text.len());
        if !node.comments.is_empty() || !node.diff.is_empty() {
            language.heading(3, &format!("In {}", short_place(self.root, &self.path)), &mut self.text);
            if !node.names.is_same() && !self.path.is_empty() {
                language.paragraph(&format!("In the second it is {}", node.names.new), &mut self.text);
            }
            node.comments.iter().for_each(|comment| language.paragraph(comment, &mut self.text));
            let (shown, rest) = cut(&node.diff, self.diff_lines);
            if !shown.is_empty() {
                language.diff(&shown, &mut self.text);
            }
            if rest > 0 {
                language.paragraph(&lines_cut(rest), &mut self.text);
            }
        }
        if self.text.len() > self.most {
            self.text.truncate(start);
            return None;
        }
        for child in &node.children {
            self.path.push(child.names.old.clone());
            self.node(child)?;
            self.path.pop();
        }
        Some(())
    }
}
