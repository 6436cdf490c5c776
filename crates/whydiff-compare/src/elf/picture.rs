//! The layout of both files, for reports that draw it.

use foldhash::HashSet;

use super::sections::{Entry, Sections, Use};
use crate::{Attachment, Fate, Finding, LayoutPart, Node};

/// Attaches the sections to the finished `node` of their files.
pub(super) fn attach(sections: &Sections<'_>, node: &mut Node) {
    let views = node.children.iter().flat_map(|child| [child].into_iter().chain(&child.children));
    let blamed = views.filter(|view| view.has_finding(&|finding| matches!(finding, Finding::Cause(_))));
    let blamed: HashSet<&str> = blamed.map(|view| view.names.old.as_str()).collect();
    let part = |entry: &Entry<'_>| {
        let name = entry.label();
        let places =
            entry.sides.map(|section| section.map(|section| (section.address, section.offset, section.size())));
        let fate = if blamed.contains(name.as_str()) || entry.sides.any(Option::is_none) {
            Fate::Changed
        } else if places.is_same() && entry.data().is_same() {
            Fate::Same
        } else {
            Fate::Moved
        };
        LayoutPart { name, sizes: entry.sides.map(|section| section.map(|section| section.size())), fate }
    };
    let parts: Vec<_> = sections.entries.iter().filter(|entry| entry.usage != Use::Empty).map(part).collect();
    node.attachment = (!parts.is_empty()).then(|| Box::new(Attachment::Layout(parts)));
}
