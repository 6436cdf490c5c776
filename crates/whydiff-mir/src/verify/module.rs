//! The embedded module, and the names that machine functions take from it.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::error::{Flaw, Rule};
use crate::model::{Function, Module, Operand, Symbolic};
use crate::read::{Document, Documents, lines};

/// The names of a file's globals.
pub enum Symbols<'a> {
    Module(HashSet<Vec<u8>>),
    /// Without a module, the machine functions are all there is.
    Functions(HashSet<&'a str>),
}

impl<'a> Symbols<'a> {
    pub fn of(documents: &Documents<'a>) -> Result<Self, Flaw<'a>> {
        let Some(text) = documents.module.as_ref().map(|module| module.content) else {
            return Ok(Self::Functions(documents.functions.iter().map(Document::name).collect()));
        };
        match whydiff_ir::text::parse(text.as_bytes()) {
            Ok(module) => Ok(Self::Module(module.symbols().map(|symbol| symbol.name().to_vec()).collect())),
            Err(error) => {
                let line = lines(text).nth(error.line.saturating_sub(1)).unwrap_or(text);
                let at = line.get(error.column.saturating_sub(1)..).unwrap_or(line);
                Err(Flaw::syntax(at, format!("in the IR module: {}", error.message)))
            }
        }
    }
}

/// The names of the globals that its operands name.
pub fn globals<'a>(function: &Function<'a>) -> Vec<&'a str> {
    let operands = function.instructions().flat_map(|instruction| &instruction.operands);
    let names = operands.filter_map(|operand| match operand {
        Operand::Symbolic(Symbolic::Global, Cow::Borrowed(text)) => Module::global_name(text),
        _ => None,
    });
    names.collect()
}

/// Those of `function` and `globals` that do not exist.
pub fn missing<'a>(symbols: &Symbols, function: &'a str, globals: &[&'a str]) -> impl Iterator<Item = Flaw<'a>> {
    let exists = move |name: &str| match symbols {
        Symbols::Module(names) => names.contains(name.as_bytes()),
        Symbols::Functions(names) => name == function || names.contains(name),
    };
    // Numbered globals have no name to look up, and YAML and IR escape names in different ways.
    let is_plain = |name: &&str| !name.contains(['\\', '\'']) && name.parse::<u32>().is_err();
    let names = std::iter::once(function).chain(globals.iter().copied());
    names.filter(is_plain).filter(move |name| !exists(name)).map(|at| Flaw {
        at,
        rule: Rule::Name,
        message: format!("the IR module has no @{at}"),
    })
}
