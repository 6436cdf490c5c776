//! Comparing LLVM's Machine IR, and logs of its passes.

use std::fmt::Write;

use whydiff_formats::machine_ir::{FILE, LOG};
use whydiff_formats::text::printable;
use whydiff_mir::{Change, CodeChange, Cosmetic, FirstPass, Hunk, Totals};

use crate::{Evidence, Group, Kind, Node, Pair, text, unified};

const TIDYING_HINT: &str = "`whydiff mir compact` numbers virtual registers the same way in both files";

/// Compares two texts in the formats called `format`. Unless both read as Machine IR, that is left to `as_text`.
pub(crate) fn compare(format: Pair<&str>, bytes: Pair<&[u8]>, as_text: impl FnOnce() -> Node) -> Node {
    let changes = match [bytes.old, bytes.new].map(str::from_utf8) {
        _ if !format.any(|name| [FILE.name, LOG.name].contains(name)) => return as_text(),
        _ if !format.is_same() => Err(format!("the formats differ ({} and {})", format.old, format.new)),
        [Ok(old), Ok(new)] if format.old == LOG.name => Ok(whydiff_mir::compare_logs([old, new])),
        [Ok(old), Ok(new)] => whydiff_mir::compare_files([old, new]).map_err(|error| error.to_string()),
        _ => Err("it is not UTF-8".into()),
    };
    changes.map(|changes| describe(format, changes)).unwrap_or_else(|reason| {
        let (mut node, reason) = (as_text(), reason.lines().next().unwrap_or_default());
        if !node.is_empty() {
            node.comments.push(format!("Not compared as Machine IR: {}", printable(reason.as_bytes())));
        }
        node
    })
}

fn describe(format: Pair<&str>, changes: Vec<Change<'_>>) -> Node {
    let mut node = Node::default();
    let code = changes.iter().filter_map(|change| if let Change::Code(code) = change { Some(code) } else { None });
    let [old, new] = [0, 1].map(|side| code.clone().map(|change| change.totals[side]).sum::<Totals>());
    let overall =
        (format.old == FILE.name && old != new).then(|| Evidence::plain(Kind::Code, old.changes(new).to_string()));
    for change in changes {
        match change {
            Change::Code(change) => node.adopt(code_node(&change)),
            Change::Added(name) => node.adopt(one_sided(name, Kind::Added, "added")),
            Change::Removed(name) => node.adopt(one_sided(name, Kind::Removed, "removed")),
            Change::Order => {
                node.comments.push("The functions come in another order".into());
                node.blame(Evidence::plain(Kind::Order, "the functions come in another order"));
            }
            Change::Module(texts) => {
                let module = text::compare(Pair::new(texts[0].as_bytes(), texts[1].as_bytes()), None);
                node.adopt(Node { names: Pair::both("IR module".into()), ..module });
            }
            Change::Cosmetic { kind, function, texts } => node.adopt(cosmetic_node(kind, function, &texts)),
        }
    }
    // On the last function, so that the summary counts the functions first and gains no place of its own.
    let is_code = |child: &&mut Node| {
        child
            .findings
            .iter()
            .any(|finding| matches!(finding, crate::Finding::Cause(evidence) if evidence.kind == Kind::Code))
    };
    if let Some((last, overall)) = node.children.iter_mut().rfind(is_code).zip(overall) {
        last.blame(overall);
    }
    node
}

fn named(function: &str) -> Node {
    Node::named(printable(function.as_bytes()))
}

fn one_sided(function: &str, kind: Kind, verb: &'static str) -> Node {
    let mut node = named(function);
    node.comments.push(format!("This function was {verb}"));
    node.blame(Evidence::counted(kind, 1, "function", verb));
    node
}

fn code_node(change: &CodeChange) -> Node {
    let mut node = named(change.function);
    change.hunks.iter().for_each(|hunk| write_hunk(hunk, &mut node.diff));
    let [old, new] = change.totals;
    node.comments.extend((old != new).then(|| old.changes(new).to_string()));
    let Some(FirstPass { title, only_in, converges }) = change.pass else {
        node.blame(Evidence::counted(Kind::Code, 1, "function", "changed"));
        return node;
    };
    let (when, pass) = title.split_once(' ').unwrap_or(("", title));
    let side = match only_in {
        Some(whydiff_mir::Side::Old) => ", which only the first ran",
        Some(whydiff_mir::Side::New) => ", which only the second ran",
        None => "",
    };
    let place = printable(format!("{} {pass}{side}", when.to_lowercase()).as_bytes()).into_owned();
    node.comments
        .insert(0, format!("First differs {place}{}", if converges { "; the last dumps agree again" } else { "" }));
    node.blame(
        Evidence::counted(Kind::Code, 1, "function", format!("first differed {place}")).in_group(Group::of(&place)),
    );
    node
}

fn write_hunk(hunk: &Hunk, out: &mut String) {
    let [old, new] = [whydiff_mir::Side::Old, whydiff_mir::Side::New];
    let range = |start: usize, other| start..start + hunk.lines.iter().filter(|(side, _)| *side != Some(other)).count();
    unified::header(&Pair::new(range(hunk.starts[0], new), range(hunk.starts[1], old)), out);
    out.extend(hunk.block.iter().flat_map(|block| [" ", block]).chain(["\n"]));
    for (side, line) in &hunk.lines {
        let mark = side.map_or(' ', |side| if side == old { '-' } else { '+' });
        _ = writeln!(out, "{mark}{}", printable(line.as_bytes()));
    }
}

fn cosmetic_node(kind: Cosmetic, function: Option<&str>, texts: &[String; 2]) -> Node {
    let (what, evidence) = match kind {
        Cosmetic::Numbering => {
            ("numbering", Evidence::counted(Kind::Order, 1, "function", "only renumbered").with_hint(TIDYING_HINT))
        }
        Cosmetic::Comments => ("comments", Evidence::plain(Kind::Content, "comments changed")),
        Cosmetic::Layout => ("layout", Evidence::plain(Kind::Content, "the text changed, but not what it means")),
    };
    let diff = text::compare(Pair::new(texts[0].as_bytes(), texts[1].as_bytes()), Some(Kind::Content)).diff;
    let mut node = Node { diff, ..named(&function.map_or(what.to_owned(), |function| format!("{function} ({what})"))) };
    node.blame(evidence.in_group(Group::of(kind)));
    node
}
