//! Numbers and values in sentences.

/// A number with its thousands set apart: `41,310`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 function`, `2 functions`, `3 entries`.
pub fn counted(count: usize, noun: &str) -> String {
    let number = grouped(count as u64);
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("{number} {noun}"),
        Some(stem) => format!("{number} {stem}ries"),
        None => format!("{number} {noun}s"),
    }
}

/// At most `most` characters of `text`, for a summary. The whole of it is in the tree.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
