//! Comparing debug information.

use super::Files;
use super::code::CodeChanges;
use super::data::ChangedData;
use super::sections::Use;
use crate::{Node, Pair, opaque};

pub(super) fn check(files: &Files<'_>, _: &CodeChanges, _: &ChangedData) -> Node {
    let mut node = Node::named("debug information");
    for entry in files.sections.used_as(Use::Debug) {
        node.adopt(Node { names: Pair::both(entry.label()), ..opaque::compare(files.context, entry.data()) });
    }
    node
}
