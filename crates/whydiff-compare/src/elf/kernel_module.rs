//! What changes in each of a kernel's thousands of modules at once is one cause, and not one for each.

use bytes::Bytes;

use super::layout::AFTER_SECTIONS;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, hints};

const SIGNED: &[u8] = b"~Module signature appended~\n";

pub(super) fn join_causes(bytes: Pair<&Bytes>, file: &mut Node) {
    let is_signed = bytes.all(|bytes| bytes.ends_with(SIGNED));
    for part in &mut file.children {
        let (noun, hint) = match &part.names.old[..] {
            ".BTF" => ("BTF type table", hints::BTF),
            "__versions" | "__kcrctab" | "__kcrctab_gpl" => ("symbol checksum table", hints::SYMBOL_CHECKSUMS),
            AFTER_SECTIONS if is_signed => ("module signature", hints::MODULE_SIGNATURE),
            _ => continue,
        };
        let is_edit = |finding: &mut Finding| matches!(finding, Finding::Cause(found) if found.kind == Kind::Content);
        if part.findings.extract_if(.., is_edit).count() > 0 {
            let evidence = Evidence::counted(Kind::Content, 1, noun, "changed");
            part.blame(evidence.in_group(Group::of(noun)).with_hint(hint));
        }
    }
}
