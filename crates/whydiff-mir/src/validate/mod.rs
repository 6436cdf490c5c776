//! Proving that a pass kept a function's meaning. Nothing here depends on our own passes.
//!
//! Both proofs run the two functions side by side. The instructions that a pass may add, drop or move are
//! interpreted; all others must pair up in order, and each pair must read equal values.

mod allocation;
mod frame;
mod shape;
mod tables;

use std::fmt::{self, Display};
use std::sync::LazyLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::error::{Flaw, Rule, offset_in, printable};
use crate::model::{File, Function, is_default};
use crate::target::{Arch, Role};

/// What is known of one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outcome {
    /// Its name.
    pub function: String,
    /// Whether it kept its meaning.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// Whether a function kept its meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub enum Verdict {
    /// It did.
    Proved,
    /// It did not, along some path through its blocks.
    Refuted(Box<Refutation>),
    /// It has something that the proof does not model.
    Undecided {
        /// What that is.
        reason: String,
    },
}

/// A line of the file that the pass wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Quote {
    /// Its number, from 1.
    pub line: usize,
    /// Its text.
    pub text: String,
}

/// Where a function goes wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refutation {
    /// The instruction, or the stack object, that is wrong.
    pub at: Quote,
    /// What it needs.
    pub expected: String,
    /// What it gets.
    pub found: String,
    /// The instruction or the block at which the value was lost, if that is another place.
    pub lost_at: Option<Quote>,
}

impl Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = printable(&self.function);
        match &self.verdict {
            Verdict::Proved => write!(out, "{name}: proved"),
            Verdict::Undecided { reason } => write!(out, "{name}: undecided: {}", printable(reason)),
            Verdict::Refuted(refutation) => {
                let Refutation { at, expected, found, lost_at } = &**refutation;
                write!(out, "{name}: refuted\n  at line {}: {}", at.line, printable(&at.text))?;
                write!(out, "\n  expected: {}\n  found: {}", printable(expected), printable(found))?;
                lost_at
                    .iter()
                    .try_for_each(|lost| write!(out, "\n  lost at line {}: {}", lost.line, printable(&lost.text)))
            }
        }
    }
}

/// Why a proof stopped. Places are slices of the text that the pass wrote.
enum Stop<'a> {
    Refuted { at: &'a str, expected: String, found: String, lost_at: Option<&'a str> },
    Undecided(String),
}

const MISLEADS: &str = "its values are right, but later passes may be misled";

type Proof<'a, T = ()> = Result<T, Stop<'a>>;

fn undecided<'a, T>(reason: impl Into<String>) -> Proof<'a, T> {
    Err(Stop::Undecided(reason.into()))
}

fn refuted<'a, T>(at: &'a str, expected: impl Into<String>, found: impl Into<String>) -> Proof<'a, T> {
    Err(Stop::Refuted { at, expected: expected.into(), found: found.into(), lost_at: None })
}

/// Judges each function of `before`, and any that only `after` has. `after` was read from `after_text`.
///
/// The pass is taken to be register allocation if `before` has virtual registers, and else frame lowering.
pub fn validate(before: &File, after: &File, after_text: &str) -> Vec<Outcome> {
    let mut others: HashMap<&str, Vec<&Function>> = HashMap::default();
    after.functions.iter().rev().for_each(|function| others.entry(function.name).or_default().push(function));
    let mut counterpart = |name| others.get_mut(name).and_then(Vec::pop);
    let pairs: Vec<_> = before.functions.iter().map(|function| (function, counterpart(function.name))).collect();
    let allocates = before.functions.iter().any(Function::has_virtual_registers);
    let newlines = LazyLock::new(|| memchr::memchr_iter(b'\n', after_text.as_bytes()).collect::<Vec<_>>());
    let quote = |at: &str| {
        let earlier = newlines.partition_point(|&newline| newline < offset_in(after_text, at).unwrap_or(0));
        let start = newlines[..earlier].last().map_or(0, |newline| newline + 1);
        Quote { line: earlier + 1, text: after_text[start..].lines().next().unwrap_or_default().trim().to_owned() }
    };
    let verdict = |proof: Proof| match proof {
        Ok(()) => Verdict::Proved,
        Err(Stop::Undecided(reason)) => Verdict::Undecided { reason },
        Err(Stop::Refuted { at, expected, found, lost_at }) => {
            Verdict::Refuted(Box::new(Refutation { at: quote(at), expected, found, lost_at: lost_at.map(quote) }))
        }
    };
    let judged = pairs.par_iter().map(|&(old, new)| {
        let proof = new.map_or_else(|| undecided("it is missing after the pass"), |new| prove(old, new, allocates));
        Outcome { function: old.name.to_owned(), verdict: verdict(proof) }
    });
    let mut outcomes: Vec<Outcome> = judged.collect();
    let added = after.functions.iter().filter(|function| counterpart(function.name).is_some());
    outcomes.extend(
        added.map(|new| Outcome { function: new.name.to_owned(), verdict: verdict(undecided("the pass added it")) }),
    );
    outcomes
}

/// The fields of `machineFunctionInfo` that give code its meaning.
const JOBS: [&str; 5] = ["stackPtrOffsetReg", "frameOffsetReg", "scratchRSrcReg", "isEntryFunction", "varArgsSaveSize"];

fn job<'f>(function: &'f Function, key: &str) -> Option<&'f str> {
    let fields = function.field("machineFunctionInfo")?.children().iter();
    fields
        .filter(|field| !is_default("machineFunctionInfo", field))
        .find(|field| field.key == key)
        .map(|field| field.value.text())
}

fn prove<'a>(old: &Function, new: &Function<'a>, allocates: bool) -> Proof<'a> {
    let arch = old.target().arch;
    if arch != new.target().arch || !matches!(arch, Arch::RiscV | Arch::Amdgpu) {
        return undecided("only RISC-V and AMDGPU are modelled");
    }
    if old.subtarget.triple.split('-').next().is_some_and(|name| name.ends_with("be")) {
        return undecided("big-endian targets are not modelled");
    }
    if let Some(key) = JOBS.into_iter().find(|key| job(old, key).is_some_and(|was| job(new, key) != Some(was))) {
        return undecided(format!("the pass changed `{key}`"));
    }
    if old.has_lowered_frame() {
        return undecided("its frame was lowered before the pass");
    }
    if let Some(instruction) =
        old.instructions().chain(new.instructions()).find(|each| each.bundled || each.role == Role::Phi)
    {
        return undecided(format!("bundles and PHIs are not modelled: `{}`", instruction.source));
    }
    if old.property("exposesReturnsTwice") == Some(true) {
        return undecided("it calls a function that returns twice");
    }
    // The proofs follow values themselves, but rely on operands having the form that their opcodes ask for.
    let is_of_form = |flaw: &Flaw| !matches!(flaw.rule, Rule::Liveness | Rule::LiveIn | Rule::Frame | Rule::Tie);
    let faults = crate::verify::check_regardless(new);
    let earlier = crate::verify::check_regardless(old);
    if let Some((side, flaw)) = earlier
        .iter()
        .map(|flaw| ("before", flaw))
        .chain(faults.iter().map(|flaw| ("after", flaw)))
        .find(|(_, flaw)| is_of_form(flaw))
    {
        return undecided(format!("it is not well formed {side} the pass: {}", flaw.message));
    }
    tables::same_constants(old, new)?;
    match (allocates || new.awaits_frame_lowering(), arch) {
        (true, _) if new.has_lowered_frame() => {
            undecided("both its registers and its frame changed; validate allocation and frame lowering one at a time")
        }
        (true, _) => allocation::prove(old, new),
        (false, Arch::RiscV) => frame::prove(old, new),
        (false, _) => undecided("frame lowering is modelled only for RISC-V"),
    }?;
    match faults.first() {
        Some(flaw) => undecided(format!("{MISLEADS}: {}", flaw.message)),
        None => Ok(()),
    }
}
