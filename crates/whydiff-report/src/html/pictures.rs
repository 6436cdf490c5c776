//! Drawing attachments.

use std::fmt::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use whydiff_compare::words::grouped;
use whydiff_compare::{Attachment, Fate, LayoutPart, Pair, Side};

use super::escape::Escaped;

const WIDTH: f64 = 1000.0;
const BAR: f64 = 22.0;
const SECOND_BAR: f64 = 54.0;
const LETTER_WIDTH: f64 = 6.2;
/// Past this, as in an object with a section for each function, no part would be wide enough to see.
const MOST_PARTS: usize = 300;

pub(super) fn write(attachment: &Attachment, out: &mut String) {
    match attachment {
        Attachment::Layout(parts) if parts.len() <= MOST_PARTS => layout(parts, out),
        Attachment::Layout(_) => {}
        Attachment::Images(images) => {
            out.push_str("<div class=images>");
            for side in Side::BOTH {
                let which = side.ordinal();
                let (kind, data) = (images[side].media_type, Base64Display::new(&images[side].bytes, &STANDARD));
                _ = write!(out, "<figure><img alt=\"The {which} picture\" src=\"data:{kind};base64,{data}\">");
                _ = write!(out, "<figcaption>{which}</figcaption></figure>");
            }
            out.push_str("</div>");
        }
    }
}

fn layout(parts: &[LayoutPart], out: &mut String) {
    // By the square root, a section of ten bytes can be seen beside one of ten megabytes.
    let weight = |size: Option<u64>| size.map_or(0.0, |size| (size as f64).sqrt() + 2.0);
    let totals = Pair::from_fn(|side| parts.iter().map(|part| weight(part.sizes[side])).sum::<f64>());
    let scale = WIDTH / totals.old.max(totals.new);
    out.push_str(
        "<figure class=layout><svg viewBox=\"0 0 1000 76\" role=img aria-label=\"The sections of both files\">",
    );
    let mut left = Pair::both(0.0);
    for part in parts {
        let widths = part.sizes.map(|size| weight(size) * scale);
        let right = left.zip(widths).map(|(left, width)| left + width);
        let (class, fate) = match part.fate {
            Fate::Same => ("same", "the same"),
            Fate::Moved => ("moved", "only moved, or follows"),
            Fate::Changed => ("changed", "changed"),
        };
        let sizes = part.sizes.map(|size| size.map_or("no".into(), grouped));
        let name = Escaped(&part.name);
        _ = write!(out, "<g class={class}><title>{name}: {fate}; {} and {} bytes</title>", sizes.old, sizes.new);
        let corners = [(left.old, BAR), (right.old, BAR), (right.new, SECOND_BAR), (left.new, SECOND_BAR)];
        _ = write!(out, "<polygon points=\"{}\"/>", corners.map(|(x, y)| format!("{x:.1},{y}")).join(" "));
        for (side, top) in [(Side::Old, 0.0), (Side::New, SECOND_BAR)] {
            _ = write!(out, "<rect x={:.1} y={top} width={:.1} height={BAR} />", left[side], widths[side]);
            if widths[side] > LETTER_WIDTH * (part.name.len() + 1) as f64 {
                _ = write!(out, "<text x={:.1} y={}>{name}</text>", left[side] + widths[side] / 2.0, top + 15.0);
            }
        }
        out.push_str("</g>");
        left = right;
    }
    out.push_str(
        "</svg><figcaption>Sections of the first file above, and of the second below; widths go by the square root \
         of size. <i class=changed></i>changed <i class=moved></i>only moved, or follows <i class=same></i>the same\
         </figcaption></figure>",
    );
}
