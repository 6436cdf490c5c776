//! Reading Machine IR. Functions are read in parallel.

mod body;
mod cursor;
mod documents;
mod header;
mod instruction;
mod names;

pub use cursor::is_name_byte;
pub use documents::{Document, Documents};
use rayon::prelude::*;

use crate::error::{Flaw, ReadError, locate};
use crate::model::{File, Function, Module, Outline};
use crate::target::{Arch, TargetOptions};
use crate::yaml;

/// The lines of `text`, without their newlines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let last = (!text.ends_with('\n') && !text.is_empty()).then_some(text.len());
    memchr::memchr_iter(b'\n', text.as_bytes())
        .chain(last)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// A function's name, if that much could be read, and what is wrong with it.
pub type Flaws<'a> = Vec<(Option<&'a str>, Flaw<'a>)>;

/// A file that is split into documents and whose target is known.
pub struct Source<'a> {
    pub documents: Documents<'a>,
    outline: Outline<'a>,
    options: TargetOptions,
    run_line: TargetOptions,
    triple: String,
}

impl<'a> Source<'a> {
    pub fn open(text: &'a str, options: &TargetOptions) -> Result<Self, ReadError> {
        let documents = Documents::split(text)?;
        if let Some(flaw) = documents.module.as_ref().and_then(Document::lost_indentation) {
            return Err(ReadError::Malformed(locate(text, vec![(None, flaw)])));
        }
        let outline = documents.module.as_ref().map(|module| Module::outline(module.content)).unwrap_or_default();
        let run_line = TargetOptions::from_run_line(documents.preamble);
        let triple = options.triple.as_deref().or(outline.triple).or(run_line.triple.as_deref());
        let triple = triple.unwrap_or_default().to_owned();
        let arch = Arch::of(&triple);
        match &options.cpu {
            Some(cpu) if arch != Arch::Other && !arch.target().knows_processor(cpu) => {
                Err(ReadError::UnknownProcessor(cpu.clone()))
            }
            _ => Ok(Self { documents, outline, options: options.clone(), run_line, triple }),
        }
    }

    /// Fails unless the target has tables.
    pub fn require_tables(&self, text: &str) -> Result<(), ReadError> {
        if Arch::of(&self.triple) != Arch::Other {
            return Ok(());
        }
        Err(match self.documents.functions.iter().find_map(Document::lost_indentation) {
            Some(flaw) => ReadError::Malformed(locate(text, vec![(None, flaw)])),
            None if self.triple.is_empty() => ReadError::NoTarget,
            None => ReadError::UnknownTarget(self.triple.clone()),
        })
    }

    pub fn function(&self, document: &Document<'a>) -> Result<Function<'a>, Flaws<'a>> {
        let nameless = |flaw| vec![(None, document.lost_indentation().unwrap_or(flaw))];
        let (fields, closing) = yaml::read_mapping(document.content).map_err(nameless)?;
        if let Some(block) = fields.iter().find(|field| field.key.starts_with("bb.")) {
            return Err(nameless(Flaw::unindented(block.key)));
        }
        let name = fields.iter().find(|field| field.key == "name").map(|field| field.value.source_text());
        let name = name.ok_or_else(|| nameless(Flaw::syntax(document.content, "this function has no `name:`")))?;
        let attributes = self.outline.attributes(name);
        let function = Function {
            name,
            subtarget: self.options.subtarget(&self.triple, &attributes, &self.run_line),
            attributes,
            opening: document.opening,
            fields,
            registers: Vec::new(),
            live_ins: Vec::new(),
            slots: Vec::new(),
            jump_tables: Vec::new(),
            blocks: Vec::new(),
            foreign: Vec::new(),
            last_comments: "",
            closing,
        };
        names::Reader::read(function).map_err(|flaws| flaws.into_iter().map(|flaw| (Some(name), flaw)).collect())
    }

    pub fn read(&self, text: &'a str) -> Result<File<'a>, ReadError> {
        let results: Vec<_> = self.documents.functions.par_iter().map(|document| self.function(document)).collect();
        let (mut functions, mut flaws) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(function) => functions.push(function),
                Err(more) => flaws.extend(more),
            }
        }
        if !flaws.is_empty() {
            return Err(ReadError::Malformed(locate(text, flaws)));
        }
        let Documents { preamble, module, trailing, .. } = &self.documents;
        let module = module.as_ref().map(|module| Module { opening: module.opening, text: module.content.into() });
        Ok(File { preamble: (*preamble).into(), module, functions, trailing })
    }
}

impl<'a> File<'a> {
    /// Reads a file of any target. Names that the target's tables lack are kept as they are.
    pub fn read(text: &'a str, options: &TargetOptions) -> Result<Self, ReadError> {
        Source::open(text, options)?.read(text)
    }

    /// `options`, with what this file's RUN line adds, for reading what llc made of it: llc drops that line.
    pub fn target_for_results(&self, options: &TargetOptions) -> TargetOptions {
        let (run, options) = (TargetOptions::from_run_line(&self.preamble), options.clone());
        let triple = options.triple.or(self.functions.first().map(|function| function.subtarget.triple.clone()));
        TargetOptions {
            triple,
            cpu: options.cpu.or(run.cpu),
            features: options.features.or(run.features),
            abi: options.abi.or(run.abi),
        }
    }

    /// Reads a file whose target has tables, as passes and proofs need.
    pub fn read_for_target(text: &'a str, options: &TargetOptions) -> Result<Self, ReadError> {
        let source = Source::open(text, options)?;
        source.require_tables(text)?;
        source.read(text)
    }
}
