//! Lists of members, and the output of stat and file.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use whydiff_compare::words::counted;
use whydiff_compare::{Evidence, Kind, Node, Pair, Side};

use super::diff::{Diff, outline};
use super::shifts::rows;

/// A change that this many members share is told once.
const TOLD_ONCE_FROM: usize = 3;

const COLUMNS: [(&str, &str, Kind); 5] = [
    ("mode", "mode", Kind::Permissions),
    ("owner", "owner", Kind::Ownership),
    ("time", "modification time", Kind::Timestamp),
    ("method", "compression method", Kind::Compression),
    ("system", "archiver", Kind::Environment),
];

/// The lines of libarchive's listing, and of zipinfo's.
static LAYOUTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let tar = "(?<mode>[^ ]{10}) +[0-9]+ +(?<owner>.*?) +(?<size>[0-9]+) (?<time>[0-9-]{10} [0-9:.]+)";
    let zip =
        "(?<mode>[^ ]{7,10}) +(?<system>[0-9.]{3} [^ ]+) +(?<size>[0-9]+) (?<method>.. [^ ]+) (?<time>[^ ]+ ..:..)";
    [tar, zip].map(|columns| Regex::new(&format!("^{columns} (?<name>.*)$")).expect("the pattern is valid"))
});

/// A member's line. A list of bare names has no other columns.
#[derive(Default)]
struct Row<'t> {
    name: &'t str,
    size: &'t str,
    columns: [&'t str; COLUMNS.len()],
}

impl<'t> Row<'t> {
    fn parse(line: &'t str) -> Option<Self> {
        let Some(found) = LAYOUTS.iter().find_map(|layout| layout.captures(line)) else {
            return (!is_total(line)).then(|| Self { name: line, ..Self::default() });
        };
        let column = |name| found.name(name).map_or("", |column| column.as_str());
        Some(Self { name: column("name"), size: column("size"), columns: COLUMNS.map(|(name, ..)| column(name)) })
    }
}

fn is_total(line: &str) -> bool {
    line.starts_with("Zip file size: ") || line.contains(" bytes uncompressed, ")
}

/// Explains a list of members. `differing` names those whose content the report shows to differ.
pub(super) fn members(diff: &mut Diff<'_>, differing: &HashSet<String>, list: &mut Node) {
    let rows = rows(diff, Row::parse, |row| row.name);
    let changes = |row: &Pair<(usize, Row<'_>)>| {
        let values = |column: usize| {
            row.as_ref().map(|(_, row)| row.columns[column].split_whitespace().collect::<Vec<_>>().join(" "))
        };
        (0..COLUMNS.len())
            .map(|column| (column, values(column)))
            .filter(|(_, values)| !values.is_same())
            .collect::<Vec<_>>()
    };
    let mut counts: HashMap<_, (usize, bool)> = HashMap::new();
    rows.iter().flat_map(changes).for_each(|change| counts.entry(change).or_default().0 += 1);
    let moved = whydiff_compare::align::count_moved(rows.iter().map(|row| row.new.0));
    for row in &rows {
        let Pair { old: (_, old), new: (_, new) } = row;
        let mut is_listed = moved > 0;
        for change in changes(row) {
            let (_, subject, kind) = COLUMNS[change.0];
            let evidence = Evidence::changed(kind, subject, change.1.clone());
            let Some((count, is_told)) = counts.get_mut(&change) else { continue };
            // Who may run a file as whom is never folded away.
            is_listed |= *count < TOLD_ONCE_FROM
                || (kind == Kind::Permissions && change.1.any(|mode| mode.contains(['s', 'S'])));
            if *count < TOLD_ONCE_FROM {
                list.blame(evidence.within(old.name));
            } else if !std::mem::replace(is_told, true) {
                let (members, Pair { old, new }) = (counted(*count, "member"), change.1);
                list.comments.push(format!("The {subject} of {members} changed from {old} to {new}"));
                list.blame(Evidence { count: *count, ..evidence });
            }
        }
        if old.size != new.size && differing.contains(old.name) {
            list.follows("stated size", 1);
        } else if old.size != new.size {
            is_listed = true;
            list.blame(
                Evidence::changed(Kind::Content, "size", Pair::new(old.size.into(), new.size.into())).within(old.name),
            );
        }
        if !is_listed {
            [row.old.0, row.new.0].into_iter().for_each(|at| diff.fold(at));
        }
    }
    if moved > 0 {
        list.blame(Evidence::reordered(moved, "member"));
    }
    let paired: HashSet<usize> = rows.iter().flat_map(|row| [row.old.0, row.new.0]).collect();
    for (side, kind) in [(Side::Old, Kind::Removed), (Side::New, Kind::Added)] {
        let alone = diff.changed(side).filter(|(at, _)| !paired.contains(at)).filter_map(|(_, line)| Row::parse(line));
        alone.for_each(|row| list.blame(Evidence::counted(kind, 1, "member", kind.name()).within(row.name)));
    }
    list.follows("totals of the archive", diff.fold_pairs(outline, |lines| lines.all(|line| is_total(line))));
}

/// Explains a `.changes` file's list of checksums. They cannot be recomputed, so those of files that differ follow.
pub(super) fn checksums(diff: &mut Diff<'_>, differing: &HashSet<String>, list: &mut Node) {
    let after_size = |line: &str| line.split_whitespace().skip(2).collect::<Vec<_>>().join(" ");
    let names_differing = |lines: Pair<&str>| lines.old.rsplit(' ').next().is_some_and(|name| differing.contains(name));
    list.follows("listed checksums and sizes", diff.fold_pairs(after_size, names_differing));
}

/// Explains what stat prints. A size follows only if the report shows why the content differs.
pub(super) fn stat(diff: &mut Diff<'_>, is_content_explained: bool, view: &mut Node) {
    let label = |line: &str| line.split(':').next().unwrap_or_default().trim().to_owned();
    diff.fold_pairs(label, |lines| {
        let mut change = |kind, subject: &'static str, values: Pair<&str>| {
            if !values.is_same() {
                let values = values.map(|value| value.split_whitespace().collect::<Vec<_>>().join(" "));
                view.comments.push(format!("The {subject} changed from {} to {}", values.old, values.new));
                view.blame(Evidence::changed(kind, subject, values));
            }
        };
        let values = lines.map(|line| line.split_once(':').unwrap_or_default().1);
        match (label(lines.old).as_str(), values.map(|value| value.split_once("Uid:")).transpose()) {
            ("Modify", _) => change(Kind::Timestamp, "modification time", values),
            ("Access", Some(parts)) => {
                change(Kind::Permissions, "mode", parts.map(|(mode, _)| mode));
                change(Kind::Ownership, "owner", parts.map(|(_, owner)| owner));
            }
            ("Size", _) if is_content_explained && lines.map(outline).is_same() => view.follows("stated size", 1),
            _ => return false,
        }
        true
    });
}

/// The causes of a change in how file(1) describes a compressed file.
pub(super) fn file_type(diff: &Diff<'_>) -> Vec<Evidence> {
    let fields = Pair::from_fn(|side| diff.changed(side).flat_map(|(_, line)| line.split(", ")).collect::<Vec<_>>());
    let kind_of = |field: &str| match field {
        _ if field.starts_with("last modified") => Some(Kind::Timestamp),
        _ if field.starts_with("max ") => Some(Kind::Compression),
        _ if field.starts_with("from ") => Some(Kind::Environment),
        _ if field.starts_with("original size") => None,
        _ => Some(Kind::Content),
    };
    let change = |kind| {
        let of_kind = |fields: &Vec<&str>| {
            fields.iter().copied().filter(|field| kind_of(field) == Some(kind)).collect::<Vec<_>>().join(", ")
        };
        let values = fields.as_ref().map(of_kind).map(|value| format!("\"{value}\""));
        (!values.is_same()).then(|| Evidence::changed(kind, "file's header", values))
    };
    Kind::ALL.into_iter().filter_map(change).collect()
}

/// Counts the times in what zipdetails prints, and explains the rest.
pub(super) fn zip_details(diff: &mut Diff<'_>, view: &mut Node) -> Vec<Evidence> {
    let label = |line: &str| line.chars().take(26).collect::<String>();
    let is_time = |line: &&str| {
        line.contains('\'')
            && ["Mod Time", "Modification Time", "Access Time"].iter().any(|name| label(line).contains(name))
    };
    let count = diff.fold_pairs(label, |lines| lines.all(is_time));
    if count > 0 {
        view.comments.push(format!("{} changed", counted(count, "stored time")));
        view.blame(Evidence::counted(Kind::Timestamp, count, "stored time", "changed"));
    }
    // Members in another order have other positions and offsets, so those are left out to test for that alone.
    let unplaced = diff.explain_parts(None, "line", |run| {
        for side in Side::BOTH {
            run[side].retain(|line| !label(line).contains("Local Header Offset") && !label(line).contains("HEADER #"));
            run[side].iter_mut().for_each(|line| *line = line.split_once(' ').unwrap_or_default().1);
        }
    });
    if matches!(&unplaced[..], [only] if only.kind == Kind::Order) { unplaced } else { diff.explain(None, "line") }
}
