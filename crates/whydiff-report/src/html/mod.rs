//! The HTML report: one page that fetches nothing, or a folder of such pages.

mod causes;
mod diff;
mod escape;
mod outline;
mod pictures;

use std::fmt::Write;

use escape::Escaped;
use outline::{Item, Outline};
use rayon::prelude::*;
use whydiff_compare::Comparison;
use whydiff_compare::words::counted;

use crate::Limits;
use crate::limits::{SIZE_REACHED, count_lines, cut, lines_cut};
use crate::overview::headline;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const KEYS: &str =
    "Keys: j and k move, Enter opens, / searches, n and N repeat, e expands, c collapses, t flips colours.";
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// Room for what is written about a diff that is cut or continued.
const NOTE_SIZE: usize = 100;
const FURTHER_PAGE_SIZE: usize = 1 << 20;
/// A browser lays out only what is open, so this bounds the time to open the page.
const OPEN_AT_FIRST: usize = 80 << 10;
/// Browsers flatten elements that are nested more than 512 deep.
const DEEPEST: usize = 200;

/// How to write the HTML report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style<'s> {
    /// The limits of all pages together.
    pub whole: Limits,
    /// The limits of the first page.
    pub first_page: Limits,
    /// Continue on further pages what the first has no room for.
    pub is_split: bool,
    /// The address of one more style sheet.
    pub css: Option<&'s str>,
}

/// One file of the report.
pub struct Page {
    /// Its name, to which the others link.
    pub name: String,
    /// Its content.
    pub html: String,
}

/// The report's pages, `index.html` first.
pub fn pages(comparison: &Comparison, style: Style<'_>) -> Vec<Page> {
    let outline = Outline::new(comparison);
    let start = page_start(&headline(comparison), style);
    let mut top = String::new();
    causes::write(comparison, &outline, usize::MAX, &mut top);
    let fixed = start.len() + top.len() + KEYS.len() + SCRIPT.len() + 4 * NOTE_SIZE;
    let whole_room = style.whole.bytes.unwrap_or(usize::MAX).saturating_sub(fixed);
    let first_room = style.first_page.bytes.unwrap_or(usize::MAX).saturating_sub(fixed).min(whole_room);

    // The whole tree comes before any diff, so that every place can be reached.
    let mut room = first_room;
    let mut heads: Vec<String> = outline.items.par_iter().enumerate().map(head).collect();
    let shown = heads.iter().take_while(|head| take(&mut room, head.len() + 2 * NOTE_SIZE)).count().max(1);
    if shown < heads.len() {
        heads.truncate(shown);
        top.clear();
        causes::write(comparison, &outline, shown, &mut top);
    }
    let items = &outline.items[..shown];
    let first_lines = [style.whole.diff_lines, style.first_page.diff_lines].into_iter().flatten().min();
    let bodies = bodies(items, first_lines, &mut room);
    let mut further = Further { style, room: whole_room - (first_room - room), pages: Vec::new() };

    let mut html = start + &top + "<main>";
    let (mut open, mut unfolded, mut is_cut) = (0, 0, shown < outline.items.len());
    for (number, (item, body)) in items.iter().zip(&bodies).enumerate() {
        let depth = item.depth.min(DEEPEST);
        html += &"</details>".repeat(open - depth.min(open));
        open = depth + 1;
        unfolded += heads[number].len() + body.as_ref().map_or(0, String::len);
        html += if unfolded <= OPEN_AT_FIRST || number == 0 { "<details open" } else { "<details" };
        html += &heads[number];
        html += body.as_deref().unwrap_or_default();
        let lines = count_lines(&item.node.diff);
        let here = if body.is_some() { first_lines.unwrap_or(lines) } else { 0 };
        if lines > here {
            let is_allowed = style.whole.diff_lines.is_none_or(|most| most > here);
            match further.add(number, item, style.is_split && is_allowed) {
                Some(page) => _ = write!(html, "<p class=note><a href={page}#n{number}>The whole diff</a></p>"),
                None => {
                    is_cut |= body.is_none();
                    _ = write!(html, "<p class=caveat>{}</p>", lines_cut(lines - here));
                }
            }
        }
    }
    html += &"</details>".repeat(open);
    if is_cut {
        _ = write!(html, "<p class=caveat>{SIZE_REACHED}</p>");
    }
    _ = writeln!(html, "</main><p id=keys class=note hidden>{KEYS}</p><script>{SCRIPT}</script>");
    [Page { name: "index.html".into(), html }].into_iter().chain(further.pages).collect()
}

fn take(room: &mut usize, size: usize) -> bool {
    room.checked_sub(size).map(|left| *room = left).is_some()
}

fn page_start(title: &str, style: Style<'_>) -> String {
    let extra = match style.css {
        Some(address) => format!("<link rel=stylesheet href=\"{}\">", Escaped(address)),
        None => format!("<meta http-equiv=Content-Security-Policy content=\"{POLICY}\">"),
    };
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <meta name=generator content=whydiff><title>{}</title><link rel=icon href=data:,>\
         <style>{STYLE}</style>{extra}<body>",
        Escaped(title)
    )
}

/// A node from within its start tag to the end of its comments.
fn head((number, item): (usize, &Item<'_>)) -> String {
    let (node, mut html) = (item.node, String::new());
    _ = write!(html, " id=n{number} data-k={}><summary><b>{}</b>", item.kinds, Escaped(&node.names.old));
    if !node.names.is_same() {
        _ = write!(html, " → <b>{}</b>", Escaped(&node.names.new));
    }
    let count = |mark| node.diff.lines().filter(|line| line.starts_with(mark)).count();
    if !node.diff.is_empty() {
        _ = write!(html, " <small>−{} +{}</small>", count('-'), count('+'));
    } else if node.children.len() > 1 {
        _ = write!(html, " <small>{}</small>", counted(node.children.len(), "part"));
    }
    _ = write!(html, " <a href=#n{number} aria-label=Link tabindex=-1>#</a></summary>");
    node.comments.iter().for_each(|comment| _ = write!(html, "<p class=note>{}</p>", Escaped(comment)));
    html
}

/// The pictures and the start of the diff of each node for which there is room.
fn bodies(items: &[Item<'_>], lines: Option<usize>, room: &mut usize) -> Vec<Option<String>> {
    const AT_ONCE: usize = 256;
    let mut bodies = Vec::with_capacity(items.len());
    for batch in items.chunks(AT_ONCE) {
        let left = *room;
        let render = |item: &Item<'_>| {
            let (diff, mut html) = (cut(&item.node.diff, lines).0, String::new());
            (diff.len() <= left).then(|| {
                item.node.attachment.iter().for_each(|attachment| pictures::write(attachment, &mut html));
                if !diff.is_empty() {
                    diff::write(&diff, &mut html);
                }
                html
            })
        };
        let rendered: Vec<_> = batch.par_iter().map(render).collect();
        bodies.extend(rendered.into_iter().map(|body| body.filter(|html| take(room, html.len()))));
    }
    bodies
}

/// The pages after the first.
struct Further<'s> {
    style: Style<'s>,
    room: usize,
    pages: Vec<Page>,
}

impl Further<'_> {
    /// Adds a node's diff if that `is_wanted` and there is room, and names its page.
    fn add(&mut self, number: usize, item: &Item<'_>, is_wanted: bool) -> Option<&str> {
        if !is_wanted || self.room < item.node.diff.len().min(FURTHER_PAGE_SIZE) {
            return None;
        }
        let (diff, rest) = cut(&item.node.diff, self.style.whole.diff_lines);
        let is_full = self.pages.last().is_none_or(|page| page.html.len() > FURTHER_PAGE_SIZE);
        let mut html = if is_full { page_start("Whole diffs", self.style) } else { String::new() };
        _ = write!(html, "<h2 id=n{number}><a href=index.html#n{number}>{}</a></h2>", Escaped(&item.node.names.old));
        diff::write(&diff, &mut html);
        if rest > 0 {
            _ = write!(html, "<p class=caveat>{}</p>", lines_cut(rest));
        }
        take(&mut self.room, html.len()).then_some(())?;
        if is_full {
            self.pages.push(Page { name: format!("page-{}.html", self.pages.len() + 1), html: String::new() });
        }
        let page = self.pages.last_mut()?;
        page.html += &html;
        Some(&page.name)
    }
}
