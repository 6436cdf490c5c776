//! Comparing two graphs of metadata by walking them in step.
//!
//! A node is compared by its own fields, with each node that it refers to reduced to its kind and name. The walk then
//! goes on to those that agree. So a difference is found once, at the node that has it, whatever refers to that node.

use foldhash::{HashMap, HashSet};

use super::align::{hunks, key, pair_up};
use super::listing::View;
use super::{Class, Hunk, Line, Side};
use crate::model::{Field, FieldValue, MetadataId, Node};
use crate::print::Writer;

/// A tuple with more members than this is shown a member to a line.
const LONGEST_TUPLE: usize = 8;

pub type Pair = [MetadataId; 2];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Difference {
    pub class: Class,
    pub lines: Vec<Line>,
}

/// Pairs of a module's nodes that are equal in all that they reach, wherever they are used. Many globals may share them.
#[derive(Default)]
pub struct Settled(HashSet<(Pair, Class)>);

pub struct Walk<'a> {
    views: [View<'a>; 2],
    writers: [Writer<'a>; 2],
    visited: HashSet<Pair>,
    /// A distinct node has one partner: which of two equal ones is meant is part of the meaning.
    partners: [HashMap<MetadataId, MetadataId>; 2],
    waiting: Vec<(Pair, Class)>,
    pub settled: Settled,
    /// Whether the current descent has met something that holds for this walk only.
    is_particular: bool,
    /// The debug nodes that a function shares with the rest of the module, which are left to one walk over them all.
    /// `None` in that walk.
    pub shared: Option<Vec<Pair>>,
    pub found: Vec<Difference>,
}

impl<'a> Walk<'a> {
    pub fn new(views: [View<'a>; 2], shared: Option<Vec<Pair>>) -> Self {
        let (visited, partners) = Default::default();
        Self {
            views,
            writers: views.map(View::writer),
            visited,
            partners,
            waiting: Vec::new(),
            settled: Settled::default(),
            is_particular: false,
            shared,
            found: Vec::new(),
        }
    }

    pub fn report(&mut self, class: Class, left: Option<Vec<u8>>, right: Option<Vec<u8>>) {
        let lines = [(Side::Left, left), (Side::Right, right)].into_iter();
        self.found
            .push(Difference { class, lines: lines.filter_map(|(side, text)| Some(Line::new(side, text?))).collect() });
    }

    /// Compares two nodes and all that they reach. `class` is that of a difference in a tuple.
    pub fn nodes(&mut self, pair: Pair, class: Class) {
        self.waiting.push((pair, class));
        self.finish();
    }

    /// The same for two lists of nodes, either of which may be missing.
    pub fn lists(&mut self, title: &[u8], lists: [Option<&[MetadataId]>; 2], class: Class) {
        let fields = lists.map(|list| {
            list.unwrap_or_default().iter().map(|&id| Field::unnamed(FieldValue::Reference(id))).collect::<Vec<_>>()
        });
        let title = [title, b" = !{"].concat();
        self.members(lists.map(|list| list.map(|_| &title[..])), [&fields[0], &fields[1]], class);
        self.finish();
    }

    fn finish(&mut self) {
        let (found, mut reached) = (self.found.len(), Vec::new());
        self.is_particular = false;
        while let Some((pair, class)) = self.waiting.pop() {
            // Debug information that is shared is left to one walk anyway.
            let may_settle = class != Class::Debug && !pair.iter().any(|id| id.is_in_body());
            if may_settle && self.settled.0.contains(&(pair, class)) {
                continue;
            }
            if self.visited.insert(pair) {
                let start = self.waiting.len();
                self.visit(pair, class);
                self.waiting[start..].reverse();
                self.is_particular |= !may_settle;
                if !self.is_particular {
                    // For now, so that a node that this descent reaches twice is known.
                    self.settled.0.insert((pair, class));
                    reached.push((pair, class));
                }
            } else {
                self.is_particular = true;
            }
        }
        if self.is_particular || self.found.len() > found {
            reached.iter().for_each(|pair| _ = self.settled.0.remove(pair));
        }
    }

    /// Whether what `write` writes is the same on both sides. The texts stay in the writers.
    fn agree(&mut self, write: impl Fn(&mut Writer<'a>, usize)) -> bool {
        for (side, writer) in self.writers.iter_mut().enumerate() {
            writer.out.clear();
            write(writer, side);
        }
        self.writers[0].out == self.writers[1].out
    }

    fn report_texts(&mut self, class: Class) {
        self.report(class, Some(self.writers[0].out.clone()), Some(self.writers[1].out.clone()));
    }

    fn is_shared(&self, pair: Pair, node: &Node) -> bool {
        let is_local = match self.views[0].scope.slice(node.kind) {
            b"" | b"DILocation" | b"DILocalVariable" | b"DILexicalBlock" | b"DILexicalBlockFile" | b"DILabel" => true,
            b"DIAssignID" | b"DIExpression" | b"DIArgList" => true,
            kind => kind == b"DISubprogram" && node.distinct,
        };
        let is_numbered = |side: usize| {
            !pair[side].is_in_body() && self.views[side].scope.node(pair[side]).is_some_and(|n| !n.inline)
        };
        !is_local && is_numbered(0) && is_numbered(1)
    }

    fn visit(&mut self, pair: Pair, class: Class) {
        let scopes = self.views.map(|view| view.scope);
        let nodes = scopes[0].node(pair[0]).zip(scopes[1].node(pair[1]));
        let Some((left, right)) = nodes.filter(|(a, b)| scopes[0].slice(a.kind) == scopes[1].slice(b.kind)) else {
            if !self.agree(|writer, side| _ = writer.metadata(pair[side])) {
                self.report_texts(class);
            }
            return;
        };
        if self.shared.is_some() && self.is_shared(pair, left) {
            return self.shared.get_or_insert_default().push(pair);
        }
        let (nodes, class) = ([left, right], if left.is_tuple() { class } else { Class::Debug });
        if left.distinct && right.distinct {
            self.is_particular = true;
            let known = [0, 1].map(|side| *self.partners[side].entry(pair[side]).or_insert(pair[1 - side]));
            if known != [pair[1], pair[0]] {
                self.agree(|writer, side| _ = writer.node(nodes[side]).put(["", "  ; another one"][side]));
                return self.report_texts(class);
            }
        }
        let fields = [0, 1].map(|side| scopes[side].slice(nodes[side].fields));
        if left.is_tuple() {
            self.tuples(nodes, fields, class);
        } else {
            self.specialised(nodes, fields);
        }
    }

    fn tuples(&mut self, nodes: [&Node; 2], fields: [&[Field]; 2], class: Class) {
        let titles = nodes.map(|node| Some(if node.distinct { &b"distinct !{"[..] } else { b"!{" }));
        let views = self.views;
        let is_debug =
            |side: usize, field: &Field| field.reference().is_some_and(|id| views[side].scope.is_debug_node(id));
        if class == Class::Debug || !(0..2).any(|side| fields[side].iter().any(|field| is_debug(side, field))) {
            return self.members(titles, fields, class);
        }
        // A loop's node holds both its hints and its place in the source.
        let [left, right]: [(Vec<_>, Vec<_>); 2] =
            [0, 1].map(|side| fields[side].iter().partition(|f| is_debug(side, f)));
        self.members(titles, [&left.1, &right.1], class);
        self.members([titles[0]; 2], [&left.0, &right.0], Class::Debug);
    }

    fn follow(&mut self, fields: [&Field; 2], class: Class) {
        if let [Some(left), Some(right)] = fields.map(Field::reference)
            && self.views[0].scope.node(left).is_some()
        {
            self.waiting.push(([left, right], class));
        }
    }

    fn members(&mut self, titles: [Option<&[u8]>; 2], fields: [&[Field]; 2], class: Class) {
        let write = |writer: &mut Writer, side: usize| {
            writer
                .put(titles[side].unwrap_or_default())
                .separated(fields[side], |w, field| _ = w.member(field))
                .put("}");
        };
        if self.agree(write) {
            return fields[0].iter().zip(fields[1]).for_each(|(left, right)| self.follow([left, right], class));
        }
        let described =
            [0, 1].map(|side| fields[side].iter().map(|f| describe(self.views[side], f)).collect::<Vec<_>>());
        if fields.iter().all(|fields| fields.len() <= LONGEST_TUPLE && fields.iter().all(|f| f.reference().is_none()))
            || fields[0].len() == fields[1].len() && fields[0].len() <= LONGEST_TUPLE
        {
            let [left, right] = [0, 1].map(|side| titles[side].map(|_| self.writers[side].out.clone()));
            self.report(class, left, right);
        } else {
            let [left, right] = [0, 1].map(|side| {
                let members = described[side].iter().map(|text| [b"  ", &text[..]].concat());
                titles[side].map(<[u8]>::to_vec).into_iter().chain(members).collect::<Vec<_>>()
            });
            self.found.extend(hunks(&left, &right).into_iter().map(|Hunk { lines, .. }| Difference { class, lines }));
        }
        let [left, right] = described.map(|texts| texts.iter().map(key).collect::<Vec<_>>());
        let exact = [0, 1]
            .map(|side| fields[side].iter().map(|field| fingerprint(self.views[side], field, 2)).collect::<Vec<_>>());
        for [a, b] in pair_up(&[[&exact[0], &exact[1]], [&left, &right]]) {
            self.follow([&fields[0][a], &fields[1][b]], class);
        }
    }

    fn specialised(&mut self, nodes: [&Node; 2], fields: [&[Field]; 2]) {
        if self.agree(|writer, side| _ = writer.node(nodes[side])) {
            return fields[0].iter().zip(fields[1]).for_each(|(left, right)| self.follow([left, right], Class::Debug));
        }
        let texts = [0, 1].map(|side| self.writers[side].out.clone());
        let (scopes, mut classes) = (self.views.map(|view| view.scope), Vec::new());
        let [left, right] = [0, 1].map(|side| {
            fields[side].iter().map(|field| (scopes[side].slice(field.name), field)).collect::<HashMap<_, _>>()
        });
        let kind = scopes[0].slice(nodes[0].kind);
        // A file with another name and another text has not just moved.
        let string = |side: usize, name: &str| match [&left, &right][side].get(name.as_bytes())?.value {
            FieldValue::String(text) => Some(scopes[side].slice(text)),
            _ => None,
        };
        let base_name = |side| string(side, "filename")?.rsplit(|byte| b"/\\".contains(byte)).next();
        let is_other_file = base_name(0) != base_name(1) && string(0, "checksum") != string(1, "checksum");
        let names = (0..2).flat_map(|side| fields[side].iter().map(move |field| scopes[side].slice(field.name)));
        for name in names {
            match left.get(name).zip(right.get(name)).filter(|_| !name.is_empty()) {
                Some((&a, &b)) if self.agree(|writer, side| _ = writer.member([a, b][side])) => {
                    self.follow([a, b], Class::Debug)
                }
                _ => classes.push(if is_other_file { Class::Debug } else { class_of_field(kind, name) }),
            }
        }
        classes.extend((classes.is_empty() || nodes[0].distinct != nodes[1].distinct).then_some(Class::Debug));
        classes.sort_unstable();
        classes.dedup();
        classes.into_iter().for_each(|class| self.report(class, Some(texts[0].clone()), Some(texts[1].clone())));
    }
}

fn class_of_field(kind: &[u8], name: &[u8]) -> Class {
    match (kind, name) {
        (b"DIFile", b"filename" | b"directory")
        | (b"DICompileUnit", b"sysroot" | b"splitDebugFilename")
        | (b"DIModule", b"includePath" | b"isysroot") => Class::SourcePath,
        (b"DICompileUnit", b"producer" | b"flags" | b"sdk") => Class::Producer,
        _ => Class::Debug,
    }
}

/// The fields that say what a nameless node is about.
fn subjects<'a>(view: View<'a>, id: MetadataId) -> impl Iterator<Item = &'a Field> {
    let scope = view.scope;
    scope.fields(id).iter().filter(move |field| matches!(scope.slice(field.name), b"var" | b"baseType" | b"entity"))
}

/// A key for all of a member's own fields, and those of its subjects to some depth.
fn fingerprint(view: View, field: &Field, depth: usize) -> u64 {
    let Some(id) = field.reference() else { return key(view.text(|writer| writer.member(field))) };
    let own = key(view.text(|writer| writer.metadata(id)));
    subjects(view, id).filter(|_| depth > 0).fold(own, |all, subject| key((all, fingerprint(view, subject, depth - 1))))
}

/// A member of a tuple, with enough to tell it from its neighbours.
fn describe(view: View, field: &Field) -> Vec<u8> {
    let (scope, mut writer) = (view.scope, view.writer());
    match field.reference().and_then(|id| Some((id, scope.node(id)?))) {
        Some((_, node)) if node.is_tuple() => _ = writer.node(node),
        Some((id, _)) if scope.field(id, "name").is_none() => {
            writer.member(field);
            subjects(view, id).for_each(|subject| _ = writer.put(" ").member(subject));
        }
        _ => _ = writer.member(field),
    }
    writer.out
}
