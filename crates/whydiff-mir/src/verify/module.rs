//! The embedded module, and the names that machine functions take from it.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::error::{Flaw, Rule};
use crate::model::{Function, Module, Operand, Symbolic};
use crate::read::{Documents, lines};

/// The names of a module's globals.
pub struct Symbols(HashSet<Vec<u8>>);

impl Symbols {
    pub fn read(text: &str) -> Result<Self, Flaw<'_>> {
        match whydiff_ir::text::parse(text.as_bytes()) {
            Ok(module) => Ok(Self(module.symbols().map(|symbol| symbol.name().to_vec()).collect())),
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

/// Those of `function` and `globals` that do not exist. Without a module, the machine functions are all there is.
pub fn missing<'a>(
    symbols: Option<&Symbols>,
    documents: &Documents,
    function: &'a str,
    globals: &[&'a str],
) -> impl Iterator<Item = Flaw<'a>> {
    let exists = move |name: &str| match symbols {
        Some(symbols) => symbols.0.contains(name.as_bytes()),
        None => name == function || documents.functions.iter().any(|document| document.name() == name),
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
