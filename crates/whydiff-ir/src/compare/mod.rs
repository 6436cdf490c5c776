//! Comparing two files of IR, each as text or bitcode.
//!
//! Globals and types are paired by name, and values and blocks by structure. Each global is written as text that
//! refers to nothing by number, so it changes only when the global does. Metadata is compared as a graph. What is left
//! of the files (use lists, symbol tables, comments) is compared last, and follows from the other changes or is one.

mod align;
mod attribution;
mod function;
mod graph;
mod listing;
mod module;
mod pairing;
mod residue;
mod structure;

use std::fmt;

use residue::Touched;

use crate::bitcode::{self, BitcodeError, File};
use crate::model::{Module, Note};
use crate::{PrintOptions, ReadError, text};

/// The [`Subject::Part`] for the order of the uses of constants and globals.
pub const USE_LIST_ORDER: &str = "use-list order";

/// What kind of change something is, from the most to the least weighty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// What the module means: instructions, flags, attributes, linkage, types, data, or metadata that passes read.
    Code,
    /// Only debug information, or the names of local values.
    Debug,
    /// The same functions, variables, types or blocks in another order.
    Order,
    /// The compiler's name, version or command line.
    Producer,
    /// The name or folder of a source file.
    SourcePath,
    /// The same module, written another way.
    Encoding,
}

/// What a change is to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A function, by its name.
    Function(String),
    /// A variable, an alias or an ifunc.
    Global(String),
    /// A structure, as it is written: `%struct.s`.
    Type(String),
    /// A comdat.
    Comdat(String),
    /// Named metadata, such as `llvm.ident`.
    Metadata(String),
    /// Any other part of the file, described: `the symbol table`.
    Part(&'static str),
}

impl Subject {
    /// The name or the description.
    pub fn name(&self) -> &str {
        match self {
            Self::Function(name)
            | Self::Global(name)
            | Self::Type(name)
            | Self::Comdat(name)
            | Self::Metadata(name) => name,
            Self::Part(description) => description,
        }
    }
}

/// Which file a line is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Only the first.
    Left,
    /// Only the second.
    Right,
    /// Both: it is context.
    Both,
}

impl Side {
    /// What starts the line in a unified diff.
    pub fn mark(self) -> char {
        ['-', '+', ' '][self as usize]
    }
}

/// A line of a diff.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// Which file it is from.
    pub side: Side,
    /// Without its line end.
    pub text: String,
}

/// Lines that belong together. It is displayed as in a unified diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The number of its first line within the subject, on each side, from 1.
    pub start: [usize; 2],
    /// Its lines.
    pub lines: Vec<Line>,
}

impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [left, right] =
            [Side::Right, Side::Left].map(|other| self.lines.iter().filter(|line| line.side != other).count());
        let start = |side: usize, count| self.start[side] - usize::from(count == 0);
        writeln!(f, "@@ -{},{left} +{},{right} @@", start(0, left), start(1, right))?;
        self.lines.iter().try_for_each(|line| writeln!(f, "{}{}", line.side.mark(), line.text))
    }
}

/// One way in which two files differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// What kind it is.
    pub class: Class,
    /// What it is to.
    pub subject: Subject,
    /// Which of the file's modules it is in, from 0.
    pub module: usize,
    /// Never empty. Values that are paired have the left one's name; a new one whose name is taken has a `'`.
    pub hunks: Vec<Hunk>,
}

/// Differences that were checked to follow from the changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consequence {
    /// What differs, in the plural, such as `function offsets`.
    pub what: &'static str,
    /// In how many places.
    pub count: usize,
}

/// How two files differ. There is a change whenever their bytes differ.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// In the order of their classes.
    pub changes: Vec<Change>,
    /// What follows from them.
    pub consequences: Vec<Consequence>,
    /// How many functions have a body on either side.
    pub function_count: usize,
    /// Why the files were compared as blocks and records, if they were.
    pub unmapped: Option<BitcodeError>,
}

impl Comparison {
    fn add(&mut self, change: Change) {
        self.changes.extend((!change.hunks.is_empty()).then_some(change));
    }

    fn follow(&mut self, what: &'static str, count: usize) {
        match self.consequences.iter_mut().find(|known| known.what == what) {
            Some(known) => known.count += count,
            None => self.consequences.extend((count > 0).then_some(Consequence { what, count })),
        }
    }

    fn add_part(&mut self, class: Class, what: &'static str, hunks: Vec<Hunk>) {
        self.add(Change { class, subject: Subject::Part(what), module: 0, hunks });
    }
}

/// A file that has been read.
enum Input<'a> {
    Text(Box<Module<'a>>, &'a [u8]),
    Bitcode(File<'a>),
}

impl<'a> Input<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, ReadError> {
        Ok(if bitcode::is_bitcode(bytes) {
            Self::Bitcode(File::read(bytes)?)
        } else {
            Self::Text(Box::new(text::parse(bytes)?), text::without_mark(bytes))
        })
    }

    fn modules(&self) -> &[Module<'a>] {
        match self {
            Self::Text(module, _) => std::slice::from_ref(module),
            Self::Bitcode(file) => &file.modules,
        }
    }

    fn source(&self) -> Option<&'a [u8]> {
        match self {
            Self::Text(_, source) => Some(source),
            Self::Bitcode(_) => None,
        }
    }
}

/// Compares two files, each of which is IR text or bitcode.
///
/// Two files of bitcode always compare: if either cannot be mapped to IR, they are compared as blocks and records.
/// It is an error for one of them to be unreadable when the other is text.
pub fn compare(left: &[u8], right: &[u8]) -> Result<Comparison, ReadError> {
    if left == right {
        return Ok(Comparison::default());
    }
    let are_bitcode = bitcode::is_bitcode(left) && bitcode::is_bitcode(right);
    let records = || align::hunks(&bitcode::file_lines(left), &bitcode::file_lines(right));
    let (first, second) = rayon::join(|| Input::read(left), || Input::read(right));
    let mut result = match first.and_then(|first| Ok(compare_inputs([first, second?])?)) {
        Err(ReadError::Bitcode(error)) if are_bitcode => {
            let mut result = Comparison { unmapped: Some(error), ..Comparison::default() };
            result.add_part(Class::Code, "blocks and records", records());
            result
        }
        result => result?,
    };
    if result.changes.is_empty() {
        result.consequences.clear();
        if are_bitcode {
            result.add_part(Class::Encoding, "blocks and records", records());
        } else {
            result.add_part(Class::Encoding, "the layout of the text", align::text_hunks(left, right));
        }
    }
    if result.changes.is_empty() {
        let rows = |bytes: &[u8]| bytes.chunks(16).map(|row| row.escape_ascii().to_string()).collect::<Vec<_>>();
        result.add_part(Class::Encoding, "bytes that mean the same", align::hunks(&rows(left), &rows(right)));
    }
    result.changes.sort_by_key(|change| change.class);
    Ok(result)
}

fn compare_inputs(inputs: [Input; 2]) -> Result<Comparison, BitcodeError> {
    let (mut result, mut touched, mut notes) = (Comparison::default(), Touched::default(), <[Vec<Note>; 2]>::default());
    let sources = inputs.each_ref().map(Input::source);
    for index in 0..inputs[0].modules().len().max(inputs[1].modules().len()) {
        match inputs.each_ref().map(|input| input.modules().get(index)) {
            [Some(left), Some(right)] => {
                let found = module::compare([left, right], sources, index, &mut result, &mut touched)?;
                notes.iter_mut().zip(found).for_each(|(notes, found)| notes.extend(found));
            }
            modules => {
                let mut texts = [Vec::new(), Vec::new()];
                for (module, text) in modules.into_iter().zip(&mut texts) {
                    if let Some(Err(crate::PrintError::Bitcode(error))) =
                        module.map(|m| m.print(&PrintOptions::default(), text))
                    {
                        return Err(error);
                    }
                }
                let hunks = align::text_hunks(&texts[0], &texts[1]);
                result.add(Change {
                    class: Class::Code,
                    subject: Subject::Part("a whole module"),
                    module: index,
                    hunks,
                });
            }
        }
    }
    match &inputs {
        [Input::Text(..), Input::Text(..)] => result.add_notes(notes, &touched),
        [Input::Bitcode(left), Input::Bitcode(right)] => {
            notes.iter_mut().zip([left, right]).for_each(|(notes, file)| notes.extend(file.derived_notes()));
            result.add_notes(notes, &touched);
            result.follow("string tables", usize::from(left.string_tables != right.string_tables));
            result.follow("module hashes", left.hashes().zip(right.hashes()).filter(|(a, b)| a != b).count());
        }
        _ => {
            let forms = sources.map(|source| [if source.is_some() { "text" } else { "bitcode" }]);
            result.add_part(Class::Encoding, "the file's form", align::hunks(&forms[0], &forms[1]));
        }
    }
    Ok(result)
}
