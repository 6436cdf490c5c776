//! The text report: the causes, then the tree in diffoscope's layout.

use std::io::{self, Write};

use whydiff_compare::words::counted;
use whydiff_compare::{Cause, Comparison, Kind, Node};

use crate::Limits;
use crate::limits::{SIZE_REACHED, cut, lines_cut};
use crate::overview::{Excerpts, caveats, headline, short_place};

/// Causes after this many of one kind get one line each, and no excerpt.
const IN_FULL_PER_KIND: usize = 3;
/// Causes after this many of one kind are only counted. Their places are in the tree.
const LISTED_PER_KIND: usize = 12;
const INDENT: &str = "   ";

/// How to write the text report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Use a terminal's colours.
    pub colour: bool,
    /// List every cause in full, however many there are.
    pub full: bool,
    /// How much of the tree to write.
    pub limits: Limits,
}

#[derive(Clone, Copy)]
enum Paint {
    Plain,
    Bold,
    Dim,
    Removed,
    Added,
    Heading,
}

/// Writes the report; nothing if there is nothing to say.
pub fn write(comparison: &Comparison, style: Style, out: &mut dyn Write) -> io::Result<()> {
    if comparison.is_acceptable(&[]) && comparison.root.is_empty() {
        return Ok(());
    }
    let out = io::BufWriter::with_capacity(1 << 16, out);
    let mut writer = Writer {
        out,
        style,
        root: &comparison.root,
        excerpts: Excerpts::new(&comparison.root),
        written: 0,
        most: usize::MAX,
    };
    writer.line("", Paint::Bold, &headline(comparison))?;
    caveats(comparison).iter().try_for_each(|caveat| writer.line("", Paint::Plain, caveat))?;
    writer.causes(&comparison.causes)?;
    writer.line("", Paint::Plain, "")?;
    writer.line("", Paint::Bold, &format!("--- {}", comparison.root.names.old))?;
    writer.line("", Paint::Bold, &format!("+++ {}", comparison.root.names.new))?;
    writer.most = style.limits.bytes.map_or(usize::MAX, |bytes| bytes.saturating_sub(SIZE_REACHED.len() + 1));
    writer.written = writer.written.min(writer.most);
    writer.body(&comparison.root, &mut String::new())?;
    if writer.written > writer.most {
        writeln!(writer.out, "{SIZE_REACHED}")?;
    }
    writer.out.flush()
}

struct Writer<'w, W: Write> {
    out: io::BufWriter<W>,
    style: Style,
    root: &'w Node,
    excerpts: Excerpts<'w>,
    /// Counts on past `most`, from where nothing is written.
    written: usize,
    most: usize,
}

impl<W: Write> Writer<'_, W> {
    fn line(&mut self, prefix: &str, paint: Paint, text: &str) -> io::Result<()> {
        let (start, end) = match paint {
            Paint::Plain => ("", "\n"),
            _ if !self.style.colour => ("", "\n"),
            Paint::Bold => ("\x1b[1m", "\x1b[0m\n"),
            Paint::Dim => ("\x1b[2m", "\x1b[0m\n"),
            Paint::Removed => ("\x1b[31m", "\x1b[0m\n"),
            Paint::Added => ("\x1b[32m", "\x1b[0m\n"),
            Paint::Heading => ("\x1b[36m", "\x1b[0m\n"),
        };
        self.written += prefix.len() + start.len() + text.len() + end.len();
        if self.written > self.most {
            return Ok(());
        }
        [prefix, start, text, end].iter().try_for_each(|part| self.out.write_all(part.as_bytes()))
    }

    fn diff_line(&mut self, prefix: &str, line: &str) -> io::Result<()> {
        let paint = match line.as_bytes().first() {
            Some(b'-') => Paint::Removed,
            Some(b'+') => Paint::Added,
            Some(b'@') => Paint::Heading,
            _ => Paint::Plain,
        };
        self.line(prefix, paint, line)
    }

    fn causes(&mut self, causes: &[Cause]) -> io::Result<()> {
        let mut number = 0;
        for of_kind in causes.chunk_by(|a, b| a.kind == b.kind) {
            let listed = if self.style.full { of_kind.len() } else { LISTED_PER_KIND };
            for (position, cause) in of_kind.iter().enumerate().take(listed) {
                let is_brief = position >= IN_FULL_PER_KIND && !self.style.full;
                if position <= IN_FULL_PER_KIND || !is_brief {
                    self.line("", Paint::Plain, "")?;
                }
                self.cause(number + position + 1, cause, is_brief)?;
            }
            if let Some(more) = of_kind.len().checked_sub(listed).filter(|&more| more > 0) {
                let more = counted(more, &format!("more {} cause", of_kind[0].kind));
                self.line(INDENT, Paint::Dim, &format!("and {more}, in the tree below; --full lists them here"))?;
            }
            number += of_kind.len();
        }
        Ok(())
    }

    fn cause(&mut self, number: usize, cause: &Cause, is_brief: bool) -> io::Result<()> {
        let mut title = format!("{number}. {}  ", cause.kind);
        if let Some(place) = cause.places.first() {
            title += &short_place(self.root, place);
        }
        if cause.places.len() > 1 {
            title += &format!(" and {}", counted(cause.places.len() - 1, "more place"));
        }
        if is_brief {
            return self.line("", Paint::Plain, &format!("{title}: {}", cause.summary));
        }
        self.line("", Paint::Bold, &title)?;
        self.line(INDENT, Paint::Plain, &cause.summary)?;
        if matches!(cause.kind, Kind::Code | Kind::Content) {
            self.excerpts.of(cause).iter().try_for_each(|line| self.diff_line("     ", line))?;
        }
        if !cause.follows.is_empty() {
            let follows: Vec<_> = cause.follows.iter().map(ToString::to_string).collect();
            self.line(INDENT, Paint::Dim, &format!("follows: {}", follows.join(", ")))?;
        }
        cause.hint.iter().try_for_each(|hint| self.line(INDENT, Paint::Plain, &format!("hint: {hint}")))
    }

    /// Writes what is below a node's names. `prefix` holds one `│ ` for each level.
    fn body(&mut self, node: &Node, prefix: &mut String) -> io::Result<()> {
        let margin = if prefix.is_empty() { "│┄ ".into() } else { format!("{}┄ ", prefix.trim_end()) };
        node.comments.iter().try_for_each(|comment| self.line(&margin, Paint::Dim, comment))?;
        let (shown, rest) = cut(&node.diff, self.style.limits.diff_lines);
        shown.split_terminator('\n').try_for_each(|line| self.diff_line(prefix, line))?;
        if rest > 0 {
            self.line(&margin, Paint::Dim, &lines_cut(rest))?;
        }
        for child in &node.children {
            if child.names.is_same() {
                self.line(&format!("{prefix}├── "), Paint::Bold, &child.names.old)?;
            } else {
                self.line(&format!("{prefix}│   --- "), Paint::Bold, &child.names.old)?;
                self.line(&format!("{prefix}├── +++ "), Paint::Bold, &child.names.new)?;
            }
            let length = prefix.len();
            prefix.push_str("│ ");
            self.body(child, prefix)?;
            prefix.truncate(length);
        }
        Ok(())
    }
}
