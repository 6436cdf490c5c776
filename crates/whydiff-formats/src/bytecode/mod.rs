//! Code for virtual machines.

pub(crate) mod class;
mod class_code;
mod class_pool;
mod marshal;
pub(crate) mod pyc;
mod pyc_opcodes;
mod pyc_tables;
pub(crate) mod wasm;

use foldhash::HashMap;

/// A label longer than this is cut where it is used, so that views stay in proportion to their file.
pub(crate) const LONGEST_LABEL: usize = 400;

/// `labels` with repeats numbered, so that a label can stand for its index in a table.
pub(crate) fn distinct(labels: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts: HashMap<String, usize> = HashMap::default();
    let number = |label: String| {
        let count = counts.entry(label.clone()).or_default();
        *count += 1;
        if *count == 1 { label } else { format!("{label} (#{count})") }
    };
    labels.map(number).collect()
}

/// The start of a long `label`, and a digest of all of it.
pub(crate) fn shortened(label: String) -> String {
    if label.len() <= LONGEST_LABEL {
        return label;
    }
    let digest = crate::checksums::Measure::Sha256Base64.of(label.as_bytes());
    format!("{}... ({digest})", &label[..label.floor_char_boundary(LONGEST_LABEL / 2)])
}
