//! The printer.
//!
//! Functions are decoded and written side by side, a batch at a time, so memory does not grow with the code. Only the
//! numbering of metadata goes in order.

mod global;
mod instruction;
mod metadata;
mod names;
mod numbering;
mod selection;
mod writer;

use std::io::{self, Write};

pub(crate) use names::{Labels, NO_LABELS, Names, Put, Spellings, Table, printing_order, section_of};
use numbering::{Mentions, Numbering, Numbers, Reached};
use rayon::prelude::*;
pub(crate) use selection::is_debug_list;
use selection::{Selection, find_function};
pub(crate) use writer::{Style, Writer};

use crate::bitcode::BitcodeError;
use crate::model::{Code, GlobalId, MetadataId, Module, Scope};

/// How many bytes of input make a batch of functions, for each thread.
const BATCH_BYTES: usize = 64 << 10;
const NODES_PER_TASK: usize = 2048;

/// What to leave out of a module.
#[derive(Clone, Debug, Default)]
pub struct PrintOptions {
    /// Leave out debug information, and whatever only it uses.
    pub strip_debug: bool,
    /// Print only this function, with the types, variables and metadata that it needs and declarations of its callees.
    pub function: Option<String>,
}

impl PrintOptions {
    fn is_whole(&self) -> bool {
        !self.strip_debug && self.function.is_none()
    }
}

/// Why a module could not be printed.
#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    /// A function's body could not be decoded.
    #[error(transparent)]
    Bitcode(#[from] BitcodeError),
    /// [`PrintOptions::function`] names no function of the module.
    #[error("there is no function named {0}")]
    NoSuchFunction(String),
    /// The output refused the text.
    #[error("cannot write the output")]
    Output(#[from] io::Error),
}

struct Printer<'a> {
    module: &'a Module<'a>,
    options: &'a PrintOptions,
    selection: Selection,
    spellings: Spellings,
    numbering: Numbering,
    /// Whether this is the whole of a text, whose numbers and directives are kept.
    is_verbatim: bool,
}

/// Prints a file's modules, each after a comment if there are several. A function is printed from those that have it.
pub fn print_all(modules: &[Module], options: &PrintOptions, out: &mut impl Write) -> Result<(), PrintError> {
    let has_function =
        |module: &Module| options.function.as_ref().is_none_or(|name| find_function(module, name).is_ok());
    let any_has_function = modules.iter().any(has_function);
    for (module, number) in modules.iter().zip(1..).filter(|(module, _)| has_function(module) || !any_has_function) {
        if modules.len() > 1 && any_has_function {
            writeln!(out, "; Module {number} of {}", modules.len())?;
        }
        module.print(options, out)?;
    }
    Ok(())
}

impl Module<'_> {
    /// Writes the module as text, in the dialect that it came in.
    pub fn print(&self, options: &PrintOptions, out: &mut impl Write) -> Result<(), PrintError> {
        let mut selection = Selection::new(self, options)?;
        let mut globals = std::mem::take(&mut selection.globals);
        globals.sort_by_cached_key(|&id| section_of(&selection.global(self, id).kind));
        let spellings = Spellings::new(self, Names::new(self, &globals, |ty| selection.has_type(ty)));
        let (numbering, is_verbatim) =
            (Numbering::new(self, options.strip_debug), self.encoding.is_none() && options.is_whole());
        Printer { module: self, options, selection, spellings, numbering, is_verbatim }.print(&globals, out)
    }
}

impl Printer<'_> {
    /// What `write` writes.
    fn text(&self, scope: Scope, reached: &Reached, labels: &Labels, write: impl FnOnce(&mut Writer)) -> Vec<u8> {
        let mut writer =
            Writer::new(scope, &self.spellings, labels, Style::Numbered(Numbers(&self.numbering, reached)));
        writer.strip_debug = self.options.strip_debug;
        write(&mut writer);
        writer.out
    }

    fn module_text(&self, write: impl FnOnce(&mut Writer)) -> Vec<u8> {
        self.text(self.module.scope(), &Reached::default(), &NO_LABELS, write)
    }

    fn print(mut self, globals: &[GlobalId], out: &mut impl Write) -> Result<(), PrintError> {
        let (module, scope) = (self.module, self.module.scope());
        let is_variable = |&id: &GlobalId| self.selection.global(module, id).function().is_none();
        let (variables, functions) = globals.split_at(globals.partition_point(is_variable));
        let mut reached = Reached::default();
        if self.is_verbatim {
            self.numbering.keep_written(module, &mut reached);
        }
        for &id in variables {
            let mentions = Mentions::of(scope, &self.selection.global(module, id), self.options.strip_debug);
            self.numbering.mentions(scope, &mentions, &mut reached);
        }
        self.selection.named_metadata.iter().for_each(|list| self.numbering.nodes(scope, &list.nodes, &mut reached));
        globals.iter().for_each(|&id| self.numbering.attributes(module, module.global(id).attributes));

        out.write_all(&self.module_text(|writer| self.head(writer, globals, variables)))?;
        let (mut rest, mut definitions) = (functions, Vec::new());
        while !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(self.batch_length(rest));
            for [text, nodes] in self.functions(batch)? {
                out.write_all(&text)?;
                definitions.extend((!nodes.is_empty()).then_some(nodes));
            }
        }
        out.write_all(&self.module_text(|writer| self.tail(writer)))?;
        if !reached.nodes.is_empty() || !definitions.is_empty() {
            out.write_all(b"\n")?;
        }
        for batch in reached.nodes.chunks(NODES_PER_TASK * 4 * rayon::current_num_threads()) {
            let write = |nodes| self.module_text(|writer| define_nodes(writer, nodes));
            batch
                .par_chunks(NODES_PER_TASK)
                .map(write)
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|t| out.write_all(t))?;
        }
        definitions.iter().try_for_each(|text| out.write_all(text))?;
        let verbatim = if self.is_verbatim { &module.verbatim[..] } else { &[] };
        out.write_all(
            &self.module_text(|writer| paragraph(writer, verbatim, |w, &line| _ = w.put(scope.slice(line)))),
        )?;
        Ok(())
    }

    fn batch_length(&self, functions: &[GlobalId]) -> usize {
        let mut room = BATCH_BYTES * rayon::current_num_threads();
        let fits = |&&id: &&GlobalId| {
            let had_room = room > 0;
            room = room.saturating_sub(match self.module.global(id).code() {
                Some(Code::Encoded(block)) => (block.end - block.start) / 8,
                Some(Code::Parsed(_, source)) => source.len() / 8,
                None => 16,
            });
            had_room
        };
        functions.iter().take_while(fits).count().max(rayon::current_num_threads().min(functions.len()))
    }

    /// The text of each function, and of the nodes that it is the first to reach.
    fn functions(&mut self, batch: &[GlobalId]) -> Result<Vec<[Vec<u8>; 2]>, BitcodeError> {
        let module = self.module;
        let decode = |&id: &GlobalId| {
            let global = self.selection.global(module, id);
            let body = if global.code().is_some() { module.body(id)? } else { None };
            let mentions = Mentions::of(Scope::new(module, body.as_deref()), &global, self.options.strip_debug);
            Ok((id, global, body, mentions, Reached::default()))
        };
        let decoded: Vec<Result<_, BitcodeError>> = batch.par_iter().map(decode).collect();
        let mut decoded = decoded.into_iter().collect::<Result<Vec<_>, _>>()?;
        for (_, _, body, mentions, reached) in &mut decoded {
            self.numbering.mentions(Scope::new(module, body.as_deref()), mentions, reached);
        }
        let texts = decoded.into_par_iter().map(|(id, global, body, _, reached)| {
            let scope = Scope::new(module, body.as_deref());
            let labels = Labels::new(scope);
            let text = self.text(scope, &reached, &labels, |writer| {
                writer.out.reserve(scope.body.instructions.len() * 64);
                writer.function(id, &global, self.is_verbatim);
            });
            [text, self.text(scope, &reached, &labels, |writer| define_nodes(writer, &reached.nodes))]
        });
        Ok(texts.collect())
    }

    /// All that comes before the functions.
    fn head(&self, writer: &mut Writer, globals: &[GlobalId], variables: &[GlobalId]) {
        let (module, types) = (self.module, &self.module.types);
        writer.source_filename();
        writer.target();
        if !module.assembly.is_empty() {
            writer.put("\n").module_assembly();
        }
        let structs = types.struct_order.iter().map(|id| &types.structs[id.index()]);
        let mut structs: Vec<_> = structs.filter(|named| self.selection.has_type(named.ty)).collect();
        structs.sort_by_key(|named| !named.name.is_empty());
        paragraph(writer, &structs, |writer, named| _ = writer.struct_definition(named));
        let mut is_used = vec![self.options.function.is_none(); module.comdats.len()];
        globals
            .iter()
            .filter_map(|&id| self.selection.global(module, id).comdat)
            .for_each(|id| is_used[id.index()] = true);
        for (comdat, _) in module.comdats.iter().zip(is_used).filter(|(_, is_used)| *is_used) {
            writer.put("\n").comdat_definition(comdat).put("\n");
        }
        let section = |id| section_of(&self.selection.global(module, id).kind);
        for ids in variables.chunk_by(|&a, &b| section(a) == section(b)) {
            paragraph(writer, ids, |writer, &id| _ = writer.global(id, &self.selection.global(module, id)));
        }
    }

    /// What stands between the functions and the metadata nodes.
    fn tail(&self, writer: &mut Writer) {
        let module = self.module;
        if self.is_verbatim {
            paragraph(writer, &module.use_lists, |writer, list| _ = writer.use_list(list));
        }
        paragraph(writer, &self.numbering.group_order, |writer, &set| {
            writer.put("attributes").attribute_group(Some(set)).put(" = {");
            module
                .attributes
                .set(Some(set))
                .iter()
                .for_each(|a| self.spellings.attribute(a, true, writer.out.put(" ")));
            writer.put(" }");
        });
        paragraph(writer, &self.selection.named_metadata, |writer, list| {
            writer.metadata_name(module.pool.slice(list.name)).put(" = !{");
            writer.separated(&list.nodes, |writer, &id| _ = writer.metadata(id)).put("}");
        });
    }
}

/// A line for each item, after an empty one if there are any.
fn paragraph<T>(writer: &mut Writer, items: &[T], write: impl Fn(&mut Writer, &T)) {
    writer.put(if items.is_empty() { "" } else { "\n" });
    for item in items {
        write(writer, item);
        writer.put("\n");
    }
}

fn define_nodes(writer: &mut Writer, nodes: &[MetadataId]) {
    for &id in nodes {
        if let Some(node) = writer.scope.node(id) {
            writer.metadata(id).put(" = ").node(node).put("\n");
        }
    }
}
