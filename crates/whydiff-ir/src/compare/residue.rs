//! What a file holds besides the meaning of its modules, and which differences in that follow from other changes.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::align::hunks;
use super::listing::{Version, View};
use super::{Change, Class, Comparison, Hunk, Line, Side, Subject};
use crate::model::{AttributeSetId, ConstantKind, GlobalId, Metadata, Note, Pool, Topic, UseList, Value};
use crate::uses::{Marks, PoolUses, Uses};

/// What is gathered of one module while its globals are compared.
#[derive(Default)]
pub struct Residue {
    pub uses: Uses,
    /// The use lists of constants and globals, which are stored with whichever function is last to use them.
    pub notes: Vec<Note>,
}

impl Residue {
    pub fn add_global(&mut self, view: View, id: GlobalId) {
        self.uses.global(view.scope, id);
        self.add_wrapped_values(view, &view.scope.body.pool);
        self.add_use_lists(view, &view.scope.body.use_lists);
    }

    /// A writer wraps values as metadata for debug records and fields that then hold them directly.
    fn add_wrapped_values(&mut self, view: View, pool: &Pool) {
        let values = pool.metadata.iter().enumerate().filter(|(_, metadata)| matches!(metadata, Metadata::Value(_)));
        values.for_each(|(index, _)| self.uses.metadata(view.scope, pool.id(index)));
    }

    fn add_use_lists(&mut self, view: View, lists: &[UseList]) {
        let shared = lists.iter().filter(|list| matches!(list.value, Value::Global(_) | Value::Constant(_)));
        self.notes.extend(shared.map(|list| Note {
            topic: Topic::UseLists,
            about: view.text(|writer| writer.typed(list.value)).into(),
            text: String::from_utf8_lossy(&view.text(|writer| writer.use_list(list))).into_owned(),
        }));
    }

    pub fn merge(&mut self, mut other: Self) {
        self.uses.merge(&other.uses);
        self.notes.append(&mut other.notes);
    }

    /// All of a module's notes, once each of its globals has been added.
    pub fn into_notes(mut self, version: &Version) -> Vec<Note> {
        let (view, module) = (version.view(), version.module);
        self.add_use_lists(view, &module.use_lists);
        module.named_metadata.iter().flat_map(|list| &list.nodes).for_each(|&id| self.uses.metadata(view.scope, id));
        let mut lines = Vec::new();
        if version.source.is_some() {
            let unreached =
                module.written_numbers.iter().filter(|(_, id)| !self.uses.module.metadata.contains(id.index()));
            lines.extend(unreached.map(|&(_, id)| view.text(|writer| writer.put("unused ").metadata(id))));
        } else {
            self.add_wrapped_values(view, &module.pool);
            lines.extend(unused(view, &module.pool, &self.uses.module));
            let mut sets = Marks::default();
            let lists = self.uses.attribute_lists.iter().flat_map(|list| module.attributes.lists[list].sets());
            lists.for_each(|set| _ = sets.insert(set.index()));
            let sets = (0..module.attributes.sets.len()).filter(|&set| !sets.contains(set)).map(AttributeSetId::new);
            lines.extend(sets.map(|set| [b"unused attributes", view.spellings.set(Some(set))].concat()));
        }
        let text = |line: &[u8]| String::from_utf8_lossy(line).into_owned();
        self.notes.extend(lines.iter().map(|line| Note::new(Topic::Unused, text(line))));
        self.notes.extend(module.verbatim.iter().map(|&line| Note {
            about: Note::ALL_CODE.into(),
            ..Note::new(Topic::Summary, text(module.pool.slice(line)))
        }));
        self.notes.extend_from_slice(&module.notes);
        self.notes
    }
}

/// The constants and metadata in a pool of bitcode that nothing refers to. A writer leaves none.
pub fn unused(view: View, pool: &Pool, uses: &PoolUses) -> Vec<Vec<u8>> {
    let (mut lines, constants) = (Vec::new(), &uses.constants);
    for (index, metadata) in pool.metadata.iter().enumerate().filter(|(index, _)| !uses.metadata.contains(*index)) {
        match *metadata {
            Metadata::String(text) if uses.strings.contains(text.range().start) => {}
            _ => lines.push(view.text(|writer| writer.put("unused ").metadata(pool.id(index)))),
        }
    }
    // A null pointer fills the unused places of a function's personality, prefix and prologue.
    let is_unused =
        |&index: &usize| !constants.contains(index) && !matches!(pool.constants[index].kind, ConstantKind::Zero);
    let unused = (0..pool.constants.len()).filter(is_unused).map(|index| Value::Constant(pool.id(index)));
    lines.extend(unused.map(|value| view.text(|writer| writer.put("unused ").typed(value))));
    lines
}

/// What the changes to the modules touch: a note about any of it is expected to differ.
#[derive(Default)]
pub struct Touched {
    /// The names of globals that changed, and the topics such as [`Note::TRIPLE`].
    pub names: HashSet<Box<[u8]>>,
    /// The kinds, tags and scopes that they use.
    pub words: HashSet<Box<[u8]>>,
    /// The text of each constant and global that they use.
    pub values: HashSet<Box<[u8]>>,
    /// Whether globals stand in another order.
    pub order: bool,
}

impl Topic {
    fn describe(self) -> (Class, &'static str) {
        match self {
            Self::Producer => (Class::Producer, "the producer"),
            Self::ModuleName => (Class::SourcePath, "the module's name"),
            Self::Comments => (Class::Encoding, "comments"),
            Self::Layout => (Class::Encoding, "the layout of the text"),
            Self::Unused => (Class::Encoding, "unused entries"),
            Self::UseLists => (Class::Encoding, super::USE_LIST_ORDER),
            Self::Wrapper => (Class::Encoding, "the wrapper or padding"),
            Self::NameTables => (Class::Encoding, "the tables of kinds"),
            Self::Offsets => (Class::Encoding, "offsets"),
            Self::Hash => (Class::Encoding, "the module hash"),
            Self::Summary => (Class::Encoding, "the LTO summary"),
            Self::SymbolTable => (Class::Encoding, "the symbol table"),
            Self::StringTable => (Class::Encoding, "the string table"),
            Self::UnknownBlocks => (Class::Encoding, "unknown blocks"),
        }
    }
}

impl Comparison {
    /// Accounts for every difference between two files' notes, as a consequence or as a change.
    pub(super) fn add_notes(&mut self, notes: [Vec<Note>; 2], touched: &Touched) {
        let mut topics: BTreeMap<Topic, [Vec<Note>; 2]> = BTreeMap::new();
        for (side, notes) in notes.into_iter().enumerate() {
            notes.into_iter().for_each(|note| topics.entry(note.topic).or_default()[side].push(note));
        }
        topics.retain(|_, notes| notes[0] != notes[1]);
        let producer_differs = topics.contains_key(&Topic::Producer);
        for (topic, notes) in topics {
            let follows = |note: &Note| match topic {
                Topic::SymbolTable | Topic::Summary => touched.names.contains(&note.about),
                Topic::NameTables => touched.words.contains(&note.about),
                Topic::UseLists => touched.values.contains(&note.about),
                _ => false,
            };
            let (following, mut lines): (Vec<_>, Vec<_>) = one_sided(&notes).partition(|(_, note)| follows(note));
            let (class, what) = topic.describe();
            let subjects: HashSet<_> = following.iter().map(|(_, note)| &note.about).collect();
            let entries = match topic {
                Topic::SymbolTable => "symbol table entries",
                Topic::Summary => "LTO summary entries",
                Topic::NameTables => "metadata kinds, bundle tags and scopes",
                _ => "use lists",
            };
            self.follow(entries, subjects.len());
            // A hash that cannot be recomputed follows if anything that it covers has changed.
            let is_opaque =
                |notes: &Vec<Note>| !notes.is_empty() && notes.iter().all(|note| note.text != Note::RIGHT_HASH);
            if topic == Topic::Hash && notes.iter().all(is_opaque) && !self.changes.is_empty() {
                lines.clear();
            }
            let lines: Vec<_> = lines.into_iter().map(|(side, note)| Line::new(side, &note.text)).collect();
            let hunks = if !lines.is_empty() {
                vec![Hunk::loose(lines)]
            } else if following.is_empty() && !touched.order && !matches!(topic, Topic::UseLists | Topic::Hash) {
                let [left, right] =
                    notes.each_ref().map(|notes| notes.iter().map(|note| &note.text).collect::<Vec<_>>());
                hunks(&left, &right)
            } else {
                Vec::new()
            };
            // Each release has its own tables.
            let class = if producer_differs && topic == Topic::NameTables { Class::Producer } else { class };
            self.add(Change { class, subject: Subject::Part(what), hunks, module: 0 });
        }
    }
}

/// The notes that one side has more often than the other.
fn one_sided(notes: &[Vec<Note>; 2]) -> impl Iterator<Item = (Side, &Note)> {
    [(Side::Left, 0), (Side::Right, 1)].into_iter().flat_map(|(side, at)| {
        let mut others: HashMap<&Note, usize> = HashMap::default();
        notes[1 - at].iter().for_each(|note| *others.entry(note).or_default() += 1);
        let is_extra =
            move |note: &&Note| others.get_mut(*note).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
        notes[at].iter().filter(is_extra).map(move |note| (side, note))
    })
}
