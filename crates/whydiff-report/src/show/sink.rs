//! Writes a file's parts, as text or as one JSON object.

use std::io::{self, Write};

use serde_json::{Value, json};
use whydiff_formats::text::printable;

use super::parallel::render_in_order;

const ROWS_PER_JOB: usize = 1 << 10;

pub(super) struct Sink<'w> {
    out: &'w mut dyn Write,
    pub json: bool,
    /// What opens the current file. It waits for the first part, so that a failure leaves no half of an object.
    opening: Option<String>,
    has_output: bool,
    /// The key of the JSON list that is open.
    list: Option<&'static str>,
}

impl<'w> Sink<'w> {
    pub fn new(out: &'w mut dyn Write, json: bool) -> Self {
        Self { out, json, opening: None, has_output: false, list: None }
    }

    /// In text, the file gets a first line only if it is `introduced`.
    pub fn begin_file(&mut self, name: &[u8], format: &str, size: Option<usize>, introduced: bool) {
        let name = printable(name);
        self.opening = match (self.json, size) {
            (true, _) => Some(format!(r#"{{"name":{},"format":{},"size":{}"#, json!(name), json!(format), json!(size))),
            _ if !introduced => None,
            (false, Some(size)) => Some(format!("{name}: {format}, {size} bytes")),
            (false, None) => Some(format!("{name}: {format}")),
        };
    }

    pub fn end_file(&mut self) -> io::Result<()> {
        self.open()?;
        if self.json {
            self.close_list()?;
            self.out.write_all(b"}\n")?;
        }
        Ok(())
    }

    fn open(&mut self) -> io::Result<()> {
        match self.opening.take() {
            Some(opening) if self.json => self.out.write_all(opening.as_bytes()),
            Some(opening) => self.title(&opening),
            None => Ok(()),
        }
    }

    fn close_list(&mut self) -> io::Result<()> {
        self.list.take().map_or(Ok(()), |_| self.out.write_all(b"]"))
    }

    /// Starts a paragraph of the text.
    pub fn title(&mut self, title: &str) -> io::Result<()> {
        if self.json {
            return Ok(());
        }
        self.open()?;
        let gap = if std::mem::replace(&mut self.has_output, true) { "\n" } else { "" };
        writeln!(self.out, "{gap}{title}")
    }

    /// Writes whole lines of text, or items of the JSON list `key`, each with a comma before it.
    pub fn write(&mut self, key: &'static str, mut rendered: &str) -> io::Result<()> {
        if rendered.is_empty() {
            return Ok(());
        }
        self.open()?;
        if self.json && self.list != Some(key) {
            self.close_list()?;
            write!(self.out, r#","{key}":["#)?;
            (self.list, rendered) = (Some(key), rendered.trim_start_matches(','));
        }
        self.has_output = true;
        self.out.write_all(rendered.as_bytes())
    }

    /// Writes a table, unless it is empty. Tables in a row with one key make one JSON list.
    pub fn rows<T: Sync>(
        &mut self,
        key: &'static str,
        title: &str,
        rows: impl IntoIterator<Item = T>,
        text: impl Fn(&T) -> String + Sync,
        value: impl Fn(&T) -> Value + Sync,
    ) -> io::Result<()> {
        let (rows, is_json) = (Vec::from_iter(rows), self.json);
        if !rows.is_empty() {
            self.title(&format!("{title}:"))?;
        }
        let render = |rows: &&[T]| {
            let mut out = String::new();
            for row in *rows {
                match is_json {
                    true => out.extend([",", &value(row).to_string()]),
                    false => out.extend(["  ", text(row).trim_end(), "\n"]),
                }
            }
            out
        };
        render_in_order(&Vec::from_iter(rows.chunks(ROWS_PER_JOB)), || render, |_, text| self.write(key, text))
    }

    pub fn lines(&mut self, key: &'static str, title: &str, lines: impl Iterator<Item = String>) -> io::Result<()> {
        self.rows(key, title, lines, String::clone, |line| json!(line))
    }

    pub fn fields<'f>(&mut self, fields: impl Iterator<Item = (&'f str, String)>) -> io::Result<()> {
        self.rows(
            "header",
            "Header",
            fields,
            |(name, value)| format!("{:<22} {value}", printable(name.as_bytes())),
            |(name, value)| json!({"name": name, "value": value}),
        )
    }
}
