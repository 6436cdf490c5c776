//! Comparing LLVM IR, as text or bitcode.

use std::fmt::Write;

use whydiff_formats::text::{Text, printable};
use whydiff_ir::compare::{Change, Class, Hunk, Side as From, Subject, USE_LIST_ORDER};

use crate::recognise::Explanation;
use crate::words::grouped;
use crate::{Evidence, Group, Kind, Node, Pair, text, unified};

pub(crate) fn compare(options: &crate::Options, bytes: Pair<&[u8]>) -> Node {
    let mut node = Node::default();
    let comparison = match whydiff_ir::compare::compare(bytes.old, bytes.new) {
        Ok(comparison) => comparison,
        Err(error) => {
            let reason = error.to_string();
            let reason = printable(reason.lines().next().unwrap_or_default().as_bytes());
            node.comments.push(format!("Not compared as LLVM IR: {reason}"));
            if let Some(texts) = bytes.map(Text::new).transpose() {
                node.absorb(text::compare_files(options, texts.as_ref()));
            }
            return node;
        }
    };
    node.comments.extend(comparison.unmapped.iter().map(|error| format!("Compared as blocks and records: {error}")));
    let has_several = comparison.changes.iter().any(|change| change.module > 0);
    for change in &comparison.changes {
        let name = printable(change.subject.name().as_bytes());
        let mut child =
            Node::named(if has_several { format!("{name} in module {}", change.module + 1) } else { name.into() });
        child.comments.extend(comment(change).map(String::from));
        change.hunks.iter().for_each(|hunk| write(hunk, &mut child.diff));
        evidence(change, comparison.function_count).into_iter().for_each(|evidence| child.blame(evidence));
        node.adopt(child);
    }
    comparison.consequences.iter().for_each(|consequence| node.follows(consequence.what, consequence.count));
    node
}

fn comment(change: &Change) -> Option<&'static str> {
    match (change.class, &change.subject) {
        (_, Subject::Part(_)) => None,
        (Class::Debug, _) => Some("Only debug information or the names of values differ"),
        (Class::Order, _) => Some("Only the order of the blocks differs"),
        (Class::Encoding, _) => Some("The meaning is the same; only the way it is stored differs"),
        _ => None,
    }
}

fn lines(hunk: &Hunk, from: From) -> Vec<&[u8]> {
    hunk.lines.iter().filter(|line| line.side == from).map(|line| line.text.as_bytes()).collect()
}

fn write(hunk: &Hunk, out: &mut String) {
    let shown = Pair::new((0, From::Right), (1, From::Left)).map(|(at, other)| {
        let start = hunk.start[at] - 1;
        start..start + hunk.lines.iter().filter(|line| line.side != other).count()
    });
    unified::header(&shown, out);
    out.push('\n');
    for line in &hunk.lines {
        _ = writeln!(out, "{}{}", line.side.mark(), printable(line.text.as_bytes()));
    }
}

/// The recorded times and folders that explain all of a change, if they do.
fn noise(change: &Change) -> Option<Vec<Evidence>> {
    let mut explanation = Explanation::default();
    for hunk in &change.hunks {
        explanation.add(Pair::new(&lines(hunk, From::Left), &lines(hunk, From::Right)));
    }
    (explanation.is_complete() && !explanation.noise.is_empty()).then_some(explanation.noise)
}

fn evidence(change: &Change, function_count: usize) -> Vec<Evidence> {
    let (subject, name) = (&change.subject, change.subject.name());
    let may_be_noise = matches!((change.class, subject), (Class::Code, Subject::Global(_)) | (Class::SourcePath, _));
    if let Some(noise) = may_be_noise.then(|| noise(change)).flatten() {
        return noise;
    }
    let is_all = |from| change.hunks.iter().flat_map(|hunk| &hunk.lines).all(|line| line.side == from);
    let verb = match (is_all(From::Left), is_all(From::Right)) {
        (true, _) => "removed",
        (_, true) => "added",
        _ => "changed",
    };
    let (noun, is_function) = match subject {
        Subject::Function(_) => (Some("function"), true),
        Subject::Global(_) => (Some("global"), false),
        Subject::Type(_) => (Some("type"), false),
        Subject::Comdat(_) => (Some("comdat"), false),
        Subject::Metadata(_) | Subject::Part(_) => (None, false),
    };
    let apart = |evidence: Evidence| evidence.in_group(Group::of(("LLVM IR", change.class)));
    vec![match (change.class, noun) {
        (Class::Code, Some(noun)) if is_function && verb == "changed" && function_count > 1 => Evidence::counted(
            Kind::Code,
            1,
            noun,
            format!("of the module's {} changed", grouped(function_count as u64)),
        ),
        (Class::Code, Some(noun)) => Evidence::counted(Kind::Code, 1, noun, verb),
        (Class::Code, None) => Evidence::plain(Kind::Code, format!("{name} {verb}")),
        (Class::Debug, Some(noun)) => {
            apart(Evidence::counted(Kind::Content, 1, noun, "changed only in debug information"))
        }
        (Class::Debug, None) => apart(Evidence::plain(Kind::Content, format!("{name} {verb}"))),
        (Class::Order, Some(noun)) => apart(Evidence::counted(Kind::Order, 1, noun, "with blocks in another order")),
        (Class::Order, None) => apart(Evidence::plain(Kind::Order, format!("the IR's {name} are in another order"))),
        (Class::Producer, _) => Evidence::plain(Kind::Environment, "the IR records another compiler or command line"),
        (Class::SourcePath, _) => Evidence::plain(Kind::BuildPath, "the IR records another source path"),
        (Class::Encoding, _) if name == USE_LIST_ORDER => {
            apart(Evidence::plain(Kind::Order, "the IR's use lists are in another order"))
        }
        (Class::Encoding, Some(noun)) => {
            apart(Evidence::counted(Kind::Content, 1, noun, "the same but stored in another way"))
        }
        (Class::Encoding, None) => {
            apart(Evidence::plain(Kind::Content, format!("the IR differs in {name}, not in meaning")))
        }
    }]
}
