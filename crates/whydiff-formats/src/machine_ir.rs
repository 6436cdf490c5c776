//! LLVM's Machine IR, and logs of its passes. Both are text; the format's name tells the engine how to compare them.

use bstr::ByteSlice;

use crate::{Format, Input, text};

/// How far into a file its first line of substance is sought.
const HEAD: usize = 1 << 16;

/// A `.mir` file.
pub const FILE: Format = Format { name: "LLVM Machine IR", recognises: is_file, read: text::FORMAT.read };

/// What `llc -print-after-all` writes.
pub const LOG: Format = Format { name: "LLVM pass log", recognises: is_log, read: text::FORMAT.read };

fn head(input: &Input) -> &[u8] {
    let head = &input.bytes[..input.bytes.len().min(HEAD)];
    head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head)
}

fn is_file(input: &Input) -> bool {
    let first = head(input).lines().map(<[u8]>::trim_ascii).find(|line| !line.is_empty() && !line.starts_with(b"#"));
    let has_blocks = || input.bytes.find("\nbody:").is_some_and(|body| input.bytes[body..].contains_str(" bb."));
    first.is_some_and(|line| line.starts_with(b"---") || line.starts_with(b"name:")) && has_blocks()
}

fn is_log(input: &Input) -> bool {
    head(input).contains_str("*** IR Dump ") && input.bytes.contains_str("\n# Machine code for function ")
}
