//! A diff as a table of two sides, with the changed words marked.

use std::fmt::Write;
use std::ops::Range;

use whydiff_compare::{Pair, Side, align};

use super::escape::Escaped;

/// In longer lines only the shared start and end are left unmarked.
const LONGEST_ALIGNED: usize = 400;

/// Appends the table of `diff`. End tags that HTML lets go are left out, as they would be a third of the page.
pub(super) fn write(diff: &str, out: &mut String) {
    out.push_str("<table class=diff><col class=n><col><col class=n><col>");
    let mut table = Table { out, next: Pair::both(1), waiting: Pair::default() };
    for line in diff.lines() {
        match line.split_at_checked(1) {
            Some(("-", text)) => {
                if !table.waiting.new.is_empty() {
                    table.flush();
                }
                table.waiting.old.push(text);
            }
            Some(("+", text)) => table.waiting.new.push(text),
            Some((" ", text)) => {
                table.flush();
                table.row(Pair::both(Some(text)), false);
            }
            _ => table.heading(line),
        }
    }
    table.flush();
    out.push_str("</table>");
}

struct Table<'o, 't> {
    out: &'o mut String,
    next: Pair<u64>,
    waiting: Pair<Vec<&'t str>>,
}

impl Table<'_, '_> {
    fn heading(&mut self, line: &str) {
        self.flush();
        let start = |mark| line.strip_prefix("@@")?.split_once(mark)?.1.split([',', ' ']).next()?.parse::<u32>().ok();
        if let Some(starts) = Pair::new('-', '+').map(start).transpose() {
            self.next = starts.map(u64::from);
        }
        _ = write!(self.out, "<tr><th colspan=4>{}", Escaped(line));
    }

    fn flush(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        for at in 0..waiting.old.len().max(waiting.new.len()) {
            self.row(waiting.as_ref().map(|lines| lines.get(at).copied()), true);
        }
    }

    fn row(&mut self, lines: Pair<Option<&str>>, is_changed: bool) {
        let marks = lines.transpose().filter(|_| is_changed).map(changed_words).unwrap_or_default();
        self.out.push_str("<tr>");
        for (side, class, tag) in [(Side::Old, " class=o", "del"), (Side::New, " class=w", "ins")] {
            let Some(line) = lines[side] else {
                self.out.push_str("<td><td>");
                continue;
            };
            _ = write!(self.out, "<td>{}<td{}>", self.next[side], if is_changed { class } else { "" });
            self.next[side] += 1;
            let mut written = 0;
            for mark in marks.iter().map(|mark| mark[side].clone()).filter(|mark| !mark.is_empty()) {
                _ = write!(
                    self.out,
                    "{}<{tag}>{}</{tag}>",
                    Escaped(&line[written..mark.start]),
                    Escaped(&line[mark.clone()])
                );
                written = mark.end;
            }
            _ = write!(self.out, "{}", Escaped(&line[written..]));
        }
    }
}

/// The bytes of the words that differ.
fn changed_words(lines: Pair<&str>) -> Vec<Pair<Range<usize>>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let words = lines.map(|line| line.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).collect::<Vec<_>>());
    let words = words.as_ref().map(Vec::as_slice);
    let hunks = match words.all(|words| words.len() <= LONGEST_ALIGNED) {
        true => align::diff(words),
        false => vec![align::trim(words, words.map(|words| 0..words.len()))],
    };
    let offset = |side: Side, word: usize| words[side][..word].iter().map(|word| word.len()).sum();
    hunks
        .iter()
        .map(|hunk| Pair::from_fn(|side| offset(side, hunk[side].start)..offset(side, hunk[side].end)))
        .collect()
}
