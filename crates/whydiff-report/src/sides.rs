//! The two sides of every diff as two folders of text files, for other tools to show.

use std::path::Path;
use std::{fs, io};

use whydiff_compare::{Node, Pair, Side};

/// Writes one file for each diff into each of `folders`, numbered in the report's order.
pub fn write(root: &Node, folders: Pair<&Path>) -> io::Result<()> {
    let (mut waiting, mut number) = (vec![root], 0);
    while let Some(node) = waiting.pop() {
        waiting.extend(node.children.iter().rev());
        if node.diff.is_empty() {
            continue;
        }
        number += 1;
        let last = node.names.old.rsplit('/').next().unwrap_or_default();
        let name: String =
            last.chars().take(80).map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' }).collect();
        for (side, mark) in [(Side::Old, '-'), (Side::New, '+')] {
            let text: String =
                node.diff.split_inclusive('\n').filter_map(|line| line.strip_prefix([' ', mark])).collect();
            fs::write(folders[side].join(format!("{number:04}-{name}")), text)?;
        }
    }
    Ok(())
}
