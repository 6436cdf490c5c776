//! The top of the page: the headline, the tools and the causes.

use std::fmt::Write;

use whydiff_compare::words::{counted, grouped};
use whydiff_compare::{Cause, Comparison, Kind};

use super::escape::Escaped;
use super::outline::{Outline, bit};
use crate::overview::{Excerpts, caveats, headline, short_place};

/// Causes after this many of one kind are behind a click, and have no excerpt.
const OPEN_PER_KIND: usize = 3;

/// Links lead only to the first `shown` nodes.
pub(super) fn write(comparison: &Comparison, outline: &Outline<'_>, shown: usize, out: &mut String) {
    let names = comparison.root.names.as_ref().map(|name| Escaped(name));
    _ = write!(out, "<header><h1>{}</h1>", Escaped(&headline(comparison)));
    _ = write!(out, "<p class=inputs><del>{}</del> <ins>{}</ins></p>", names.old, names.new);
    caveats(comparison).iter().for_each(|caveat| _ = write!(out, "<p class=caveat>{}</p>", Escaped(caveat)));
    out.push_str("</header><nav hidden>");
    for kind in Kind::ALL {
        let count = comparison.causes.iter().filter(|cause| cause.kind == kind).count();
        if count > 0 {
            let (bit, count) = (bit(kind), grouped(count as u64));
            _ = write!(out, "<button class=\"kind {kind}\" data-kind={bit} aria-pressed=false>{kind} {count}</button>");
        }
    }
    out.push_str(
        "<input type=search placeholder=\"Search ( / )\" aria-label=Search><output></output>\
         <button id=expand title=\"Key: e\">Expand all</button>\
         <button id=collapse title=\"Key: c\">Collapse all</button>\
         <button id=theme title=\"Key: t\">Light or dark</button></nav><section id=causes>",
    );
    let (mut number, mut excerpts) = (0, Excerpts::new(&comparison.root));
    for of_kind in comparison.causes.chunk_by(|a, b| a.kind == b.kind) {
        for (position, cause) in of_kind.iter().enumerate() {
            if position == OPEN_PER_KIND {
                let more = counted(of_kind.len() - position, &format!("more {} cause", cause.kind));
                _ = write!(out, "<details class=more data-k={}><summary>{more}</summary>", bit(cause.kind));
            }
            number += 1;
            let link = |place: &Vec<String>| {
                let (number, name) = (outline.find(place, shown), short_place(&comparison.root, place));
                format!("<a href=#n{number}>{}</a>", Escaped(&name))
            };
            let has_excerpt = position < OPEN_PER_KIND && matches!(cause.kind, Kind::Code | Kind::Content);
            let lines = if has_excerpt { excerpts.of(cause) } else { Vec::new() };
            article(number, cause, &lines, link, out);
        }
        if of_kind.len() > OPEN_PER_KIND {
            out.push_str("</details>");
        }
    }
    out.push_str("</section>");
}

fn article(number: usize, cause: &Cause, excerpt: &[String], link: impl Fn(&Vec<String>) -> String, out: &mut String) {
    let (kind, first) = (cause.kind, cause.places.first().map(&link).unwrap_or_default());
    _ = write!(out, "<article id=c{number} data-k={} tabindex=-1>", bit(kind));
    _ = write!(
        out,
        "<h2>{number}. <span class=\"kind {kind}\">{kind}</span> {first}</h2><p>{}</p>",
        Escaped(&cause.summary)
    );
    if !excerpt.is_empty() {
        out.push_str("<pre>");
        for line in excerpt {
            let class = if line.starts_with('-') {
                "o"
            } else if line.starts_with('+') {
                "w"
            } else {
                "rest"
            };
            _ = write!(out, "<span class={class}>{}</span>", Escaped(line));
        }
        out.push_str("</pre>");
    }
    if let Some(others) = cause.places.get(1..).filter(|others| !others.is_empty()) {
        _ = write!(out, "<details><summary>{}</summary><ul>", counted(others.len(), "more place"));
        others.iter().for_each(|place| _ = write!(out, "<li>{}", link(place)));
        out.push_str("</ul></details>");
    }
    if !cause.follows.is_empty() {
        let follows: Vec<_> = cause.follows.iter().map(ToString::to_string).collect();
        _ = write!(out, "<p class=note><b>Follows</b> {}</p>", Escaped(&follows.join(", ")));
    }
    cause.hint.iter().for_each(|hint| _ = write!(out, "<p class=note><b>Hint</b> {}</p>", Escaped(hint)));
    out.push_str("</article>");
}
