//! The verifier: whether Machine IR is well formed. It says nothing of what the code computes.

mod amdgpu;
mod classes;
mod control;
mod frame;
mod generic;
mod liveness;
mod module;
mod operands;
mod properties;

use foldhash::{HashMap, HashSet};
pub use liveness::{Absence, UndefinedUse, undefined_uses};
use rayon::prelude::*;

use crate::error::{Fault, Flaw, ReadError, Rule, locate};
use crate::ids::{ClassId, SubIndex};
use crate::model::{Function, Instruction};
use crate::read::{Flaws, Source};
use crate::target::{Arch, Target, TargetOptions};

/// Every fault in `text`, in file order, syntax errors included. A function that cannot be read is checked no further.
pub fn verify(text: &str, options: &TargetOptions) -> Result<Vec<Fault>, ReadError> {
    let source = match Source::open(text, options).and_then(|source| source.require_tables(text).map(|()| source)) {
        Err(ReadError::Malformed(faults)) => return Ok(faults),
        other => other?,
    };
    let check_document = |document| match source.function(document) {
        Ok(function) => Checked {
            name: Some(function.name),
            globals: module::globals(&function),
            flaws: check(&function).into_iter().map(|flaw| (Some(function.name), flaw)).collect(),
        },
        Err(flaws) => Checked { name: None, globals: Vec::new(), flaws },
    };
    let (symbols, functions) = rayon::join(
        || module::Symbols::of(&source.documents),
        || source.documents.functions.par_iter().map(check_document).collect::<Vec<_>>(),
    );
    let mut flaws: Flaws = symbols.as_ref().err().map(|flaw| (None, flaw.clone())).into_iter().collect();
    let mut names = HashSet::default();
    for Checked { name, globals, flaws: own } in functions {
        if let Some(at) = name.filter(|&name| !names.insert(name)) {
            flaws.push((name, Flaw { at, rule: Rule::Name, message: format!("the function `{at}` is defined twice") }));
        }
        if let Some((name, symbols)) = name.zip(symbols.as_ref().ok()) {
            flaws.extend(module::missing(symbols, name, &globals).map(|flaw| (Some(name), flaw)));
        }
        flaws.extend(own);
    }
    Ok(locate(text, flaws))
}

struct Checked<'a> {
    name: Option<&'a str>,
    globals: Vec<&'a str>,
    flaws: Flaws<'a>,
}

fn check<'a>(function: &Function<'a>) -> Vec<Flaw<'a>> {
    // With these LLVM marks a function that it knows to be broken.
    let is_exempt = ["failedISel", "failsVerification"].iter().any(|key| function.property(key) == Some(true));
    if is_exempt { Vec::new() } else { check_regardless(function) }
}

pub fn check_regardless<'a>(function: &Function<'a>) -> Vec<Flaw<'a>> {
    let mut checker = Checker {
        function,
        target: function.target(),
        is_ssa: function.is_ssa(),
        is_older: function.is_from_older_llvm(),
        parts_fit: HashMap::default(),
        flaws: Vec::new(),
    };
    checker.names();
    checker.properties();
    checker.frame();
    for instruction in function.instructions() {
        let Some(description) = checker.target.opcodes.describe(instruction.opcode) else { continue };
        let is_complete = checker.operands(instruction, description);
        checker.registers(instruction, description);
        if is_complete {
            checker.generic(instruction, description);
            if checker.target.arch == Arch::Amdgpu {
                checker.amdgpu(instruction, description);
            }
        }
    }
    checker.control_flow();
    checker.liveness();
    checker.flaws
}

struct Checker<'f, 'a> {
    function: &'f Function<'a>,
    target: &'static Target,
    is_ssa: bool,
    is_older: bool,
    /// Whether that part of each register in the first class is in the second.
    parts_fit: HashMap<(ClassId, SubIndex, ClassId), bool>,
    flaws: Vec<Flaw<'a>>,
}

impl<'a> Checker<'_, 'a> {
    #[cold]
    fn report(&mut self, at: &'a str, rule: Rule, message: String) {
        self.flaws.push(Flaw { at, rule, message });
    }

    /// Reports "`opcode` `message`".
    #[cold]
    fn report_instruction(&mut self, instruction: &Instruction<'a>, rule: Rule, message: impl AsRef<str>) {
        let message = format!("{} {}", self.function.opcode_name(instruction.opcode), message.as_ref());
        self.report(instruction.source, rule, message);
    }

    /// Reports "operand `index` of `opcode` `message`".
    #[cold]
    fn report_operand(&mut self, instruction: &Instruction<'a>, index: usize, rule: Rule, message: impl AsRef<str>) {
        let opcode = self.function.opcode_name(instruction.opcode);
        self.report(instruction.source, rule, format!("operand {index} of {opcode} {}", message.as_ref()));
    }
}
