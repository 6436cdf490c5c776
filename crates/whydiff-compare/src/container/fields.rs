//! Comparing the fields of headers.

use std::borrow::Cow;

use whydiff_formats::{Field, Role, Value};

use crate::align::Matching;
use crate::engine::Context;
use crate::recognise::Explanation;
use crate::unified::Rows;
use crate::{Evidence, Finding, Group, Kind, Node, Pair, hints};

/// A field that differs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Change {
    pub(super) name: Cow<'static, str>,
    pub(super) values: Pair<Option<Value>>,
    /// A consequence only if it is one on every side that has the field.
    pub(super) role: Role,
}

pub(super) fn changes(fields: Pair<&[Field]>) -> Vec<Change> {
    let change = |pair: Pair<Option<&Field>>| {
        let roles = [pair.old, pair.new].into_iter().flatten().map(|field| field.role);
        let cause = roles.filter_map(|role| if let Role::Cause(kind) = role { Some(kind) } else { None }).min();
        let name = pair.old.or(pair.new).filter(|_| !pair.is_same())?.name.clone();
        let values = pair.map(|field| field.map(|field| field.value.clone()));
        Some(Change { name, values, role: cause.map_or(Role::Derived, Role::Cause) })
    };
    if fields.old.iter().map(|field| &field.name).eq(fields.new.iter().map(|field| &field.name)) {
        return fields
            .old
            .iter()
            .zip(fields.new)
            .filter_map(|(old, new)| change(Pair::new(Some(old), Some(new))))
            .collect();
    }
    let matching = Matching::by_key(fields, |side, position| &fields[side][position].name);
    let pairs = matching.merged().into_iter().map(|at| at.zip(fields).map(|(at, fields)| Some(&fields[at?])));
    let mut changes: Vec<_> = pairs.filter_map(change).collect();
    if !matching.pairs().is_sorted_by_key(|pair| pair.new) {
        let names = |fields: &[Field]| fields.iter().map(|field| &field.name[..]).collect::<Vec<_>>().join(", ");
        let values = fields.map(|fields| Some(Value::text(names(fields))));
        changes.push(Change { name: "order of the fields".into(), values, role: Role::Cause(Kind::Order) });
    }
    changes
}

impl Change {
    pub(super) fn shown(&self) -> Pair<String> {
        let show = |value: &Value| Some(value.to_string()).filter(|text| !text.is_empty());
        self.values
            .as_ref()
            .map(|value| value.as_ref().map_or("none".into(), |value| show(value).unwrap_or("\"\"".into())))
    }

    /// The causes of this change, seen `count` times; none if it is a consequence.
    pub(super) fn evidence(&self, count: usize) -> Vec<Evidence> {
        let Role::Cause(kind) = self.role else { return Vec::new() };
        let mut evidence = Evidence { count, ..Evidence::changed(kind, self.name.clone(), self.shown()) };
        evidence.hint = match &self.name[..] {
            "gzip time" | "stored file name" => Some(hints::GZIP_HEADER),
            "modification time" => Some(hints::ARCHIVE_TIMES),
            _ => None,
        };
        if kind != Kind::Content {
            return vec![evidence];
        }
        let Explanation { mut noise, unexplained } = match &self.values {
            Pair { old: Some(Value::Text(old)), new: Some(Value::Text(new)) } if old != new => {
                Explanation::of_strings(Pair::new(old, new))
            }
            _ => Explanation { noise: Vec::new(), unexplained: Pair::both(1) },
        };
        if unexplained != Pair::both(0) {
            noise.push(evidence.in_group(Group::of(self)));
        }
        noise
    }
}

/// Adds what differs among a container's own fields to its `node`.
pub(crate) fn compare(context: Context<'_>, fields: Pair<&[Field]>, node: &mut Node) {
    let mut header = Node::named("header");
    let mut rows = Rows::default();
    let changes = changes(fields);
    let edits: Vec<_> = changes.iter().filter(|change| change.role == Role::Cause(Kind::Content)).collect();
    let group = Group::of(edits);
    for change in &changes {
        let row = change.values.as_ref().map(|value| Some(format!("{}: {}", change.name, value.as_ref()?)));
        let masked = || row.as_ref().map(|line| Some(context.options.exclusions.masked(line.as_ref()?.as_bytes())));
        if change.role == Role::Derived {
            // What stands before a colon says whose field it is, and those of all owners are counted together.
            node.follows(change.name.rsplit(": ").next().unwrap_or_default(), 1);
        } else if !row.is_same() && masked().is_same() {
            header.findings.push(Finding::Accounted);
            continue;
        }
        if change.role != Role::Derived || context.options.full {
            rows.push(row);
        }
        for evidence in change.evidence(1) {
            header.blame(if evidence.kind == Kind::Content { evidence.in_group(group) } else { evidence });
        }
    }
    header.diff = rows.finish();
    node.adopt(header);
}
