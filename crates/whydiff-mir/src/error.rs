//! Faults in a file, and where they are.

use std::fmt::{self, Display};

use serde::Serialize;

/// The kind of rule that a file breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The text cannot be read.
    Syntax,
    /// The text lost its indentation, as it does in a web page or a mail.
    Indentation,
    /// A name that the target or the module does not have.
    Name,
    /// The number or the kinds of an instruction's operands.
    Operands,
    /// A register outside the class that its operand needs.
    RegisterClass,
    /// A sub-register that its register does not have.
    SubRegister,
    /// Operands that must share a register.
    Tie,
    /// The types of generic registers.
    Type,
    /// SSA form, PHIs and the function's other properties.
    Ssa,
    /// A use of a register that holds nothing.
    Liveness,
    /// A block's live-in list.
    LiveIn,
    /// Successors, terminators and bundles.
    ControlFlow,
    /// Stack objects and call frames.
    Frame,
    /// Memory operands.
    Memory,
    /// A limit of the target's hardware.
    Hardware,
}

/// One fault, with its place in the file. `{:#}` adds its function and its line of text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1, in characters.
    pub column: usize,
    /// The function that holds it.
    pub function: Option<String>,
    /// The rule that it breaks.
    pub rule: Rule,
    /// What is wrong.
    pub message: String,
    /// The text of the line.
    pub text: String,
}

/// Shows text from an input with its control characters escaped, so that it cannot drive a terminal.
pub fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        text.chars().try_for_each(|next| match next.is_control() && next != '\t' {
            true => next.escape_default().fmt(out),
            false => next.fmt(out),
        })
    })
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}: {}", self.line, self.column, printable(&self.message))?;
        if out.alternate() {
            self.function.iter().try_for_each(|function| write!(out, " (in {})", printable(function)))?;
            write!(out, "\n    {}", printable(self.text.trim()))?;
        }
        Ok(())
    }
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// There is no YAML document in it.
    #[error("not Machine IR: no line starts a document with `---`")]
    NotMachineIr,
    /// Its lines end as on a classic Mac.
    #[error("its lines end in CR alone; convert them to LF")]
    CarriageReturns,
    /// Nothing says what the target is.
    #[error("neither a module nor a RUN line names the target; give it with --mtriple")]
    NoTarget,
    /// The job needs tables that whydiff lacks.
    #[error("no tables for the target `{}`; there are some for RISC-V, AMDGPU, X86 and AArch64", printable(.0))]
    UnknownTarget(String),
    /// The user named a processor that the target lacks.
    #[error("`{0}` is not a processor of this target; check --mcpu")]
    UnknownProcessor(String),
    /// The text has errors. There is at least one.
    #[error("{}", .0[0])]
    Malformed(Vec<Fault>),
}

/// A fault whose place is still a slice of the text, which costs nothing until it is reported.
#[derive(Clone, Debug)]
pub struct Flaw<'a> {
    pub at: &'a str,
    pub rule: Rule,
    pub message: String,
}

impl<'a> Flaw<'a> {
    pub fn syntax(at: &'a str, message: impl Into<String>) -> Self {
        Self { at, rule: Rule::Syntax, message: message.into() }
    }

    pub fn unindented(at: &'a str) -> Self {
        let message = "this text has lost its indentation, which Machine IR depends on; get the raw file";
        Self { at, rule: Rule::Indentation, message: message.to_owned() }
    }
}

/// Where `part` starts in `text`, if it is a slice of it.
pub fn offset_in(text: &str, part: &str) -> Option<usize> {
    (part.as_ptr() as usize).checked_sub(text.as_ptr() as usize).filter(|&offset| offset <= text.len())
}

/// Gives each flaw, paired with its function's name, a line and a column. The result is in file order.
pub fn locate(text: &str, mut flaws: Vec<(Option<&str>, Flaw)>) -> Vec<Fault> {
    flaws.sort_by_key(|(_, flaw)| offset_in(text, flaw.at));
    let (mut line, mut counted) = (1, 0);
    let located = flaws.into_iter().map(|(function, flaw)| {
        let offset = offset_in(text, flaw.at).unwrap_or(0);
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..offset]).count();
        counted = offset;
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        Fault {
            line,
            column: text[start..offset].chars().count() + 1,
            function: function.map(str::to_owned),
            rule: flaw.rule,
            message: flaw.message,
            text: text[start..].lines().next().unwrap_or_default().to_owned(),
        }
    });
    located.collect()
}
