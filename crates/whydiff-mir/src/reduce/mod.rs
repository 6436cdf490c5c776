//! Shrinking a file while a test still passes.
//!
//! Each step offers a list of things that could go. Runs of that list, from all of it down to single items, are
//! removed in turn; the result is repaired, checked by our verifier, and only then handed to the test.

mod code;
mod module;
mod repair;
mod script;
mod tables;

use std::hash::BuildHasher;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use foldhash::HashSet;
use foldhash::quality::FixedState;
pub use script::Script;

use crate::compact::{CompactOptions, compact};
use crate::error::{ReadError, Rule};
use crate::model::File;
use crate::target::TargetOptions;
use crate::verify::verify;

/// Decides whether a candidate still shows what is being reduced.
pub trait Test: Sync {
    /// Whether `text` passes. Once `is_moot` says yes, the answer is ignored and the test may stop.
    fn passes(&self, text: &str, is_moot: &dyn Fn() -> bool) -> io::Result<bool>;
}

/// Why a reduction could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum ReduceError {
    /// The input cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// There is nothing to preserve.
    #[error("the test does not pass on the input; it must exit 0 there, within the time limit")]
    Uninteresting,
    /// The test cannot be run.
    #[error("cannot run the test: {0}")]
    Test(io::Error),
    /// The observer failed to keep a result.
    #[error("cannot write the result: {0}")]
    Output(io::Error),
}

/// How far a reduction has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'p> {
    /// What is being removed.
    pub step: &'static str,
    /// How often the test has run.
    pub tries: usize,
    /// The smallest text that has passed.
    pub best: &'p str,
    /// Whether `best` changed since the last report.
    pub improved: bool,
}

/// One reduction.
pub struct Reducer<'r> {
    /// The target, where the file does not tell it.
    pub target: &'r TargetOptions,
    /// What must keep passing.
    pub test: &'r dyn Test,
    /// How many candidates to test at once. The result does not depend on it.
    pub jobs: NonZeroUsize,
    /// Set it to end early, with the best result so far.
    pub stop: &'r AtomicBool,
    /// Called after each round of tests.
    pub observe: &'r mut dyn FnMut(Progress) -> io::Result<()>,
}

/// Counts the items that a step offers, and picks a run of them.
struct Picker {
    offered: usize,
    picked: Range<usize>,
}

impl Picker {
    fn picks(&mut self) -> bool {
        self.offered += 1;
        self.picked.contains(&(self.offered - 1))
    }
}

type Step = (&'static str, fn(&mut File, &mut Picker));

/// Coarse steps come first, so that the many fine tries run on small files.
const STEPS: &[Step] = &[
    ("functions", module::functions),
    ("comments", tables::comments),
    ("default fields", tables::default_fields),
    ("debug information", code::debug_information),
    ("links to IR", code::links_to_ir),
    ("IR bodies", module::bodies),
    ("IR metadata", module::named_metadata),
    ("unused IR", module::unused),
    ("register tables", tables::register_tables),
    ("blocks", code::blocks),
    ("instructions", code::instructions),
    ("block boundaries", code::boundaries),
    // Where the frame's size matters, objects can all be joined at once, but dropped only one by one.
    ("stack objects", tables::merged_slots),
    ("unused stack objects", tables::unused_slots),
    ("fields", tables::fields),
    ("inner fields", tables::inner_fields),
    ("IR attributes", module::attributes),
    ("IR lines", module::nameless_lines),
    ("the IR module", module::whole),
    ("register flags", code::register_flags),
    ("operands", code::operands),
    ("live-ins", code::live_ins),
    ("computations", code::computations),
];

struct State<'a> {
    file: File<'a>,
    best: String,
    tries: usize,
    /// Hashes of the texts that failed.
    failed: HashSet<u64>,
    /// The input's own faults, which may be the very thing under test. Candidates may keep them, but add none.
    tolerated: HashSet<(Rule, String)>,
}

/// What must not grow. Repairs can lengthen the text, so it comes last.
fn weight(file: &File, text: &str) -> (usize, usize) {
    let parts = file.functions.iter().map(|function| 1 + function.blocks.len() + function.instructions().count());
    (parts.sum(), text.len())
}

impl Reducer<'_> {
    /// Returns the smallest text found that passes the test.
    pub fn run(&mut self, text: &str) -> Result<String, ReduceError> {
        let file = File::read_for_target(text, self.target)?;
        let tolerated = verify(text, self.target)?.into_iter().map(|fault| (fault.rule, fault.message)).collect();
        let mut state = State { file, best: text.to_owned(), tries: 0, failed: HashSet::default(), tolerated };
        if self.first_passing(&mut state, &[text])?.is_none() {
            return if self.is_stopped() { Ok(state.best) } else { Err(ReduceError::Uninteresting) };
        }
        self.report(&state, "the input", true)?;
        loop {
            let before = weight(&state.file, &state.best);
            STEPS.iter().try_for_each(|step| self.step(&mut state, step))?;
            if weight(&state.file, &state.best) == before {
                break;
            }
        }
        state.file.functions.iter_mut().for_each(tables::close_gaps);
        let tidy = compact(&state.file.to_string(), self.target, CompactOptions::default())?;
        if tidy != state.best && !self.is_stopped() && self.first_passing(&mut state, &[&tidy])?.is_some() {
            state.best = tidy;
            self.report(&state, "numbering", true)?;
        }
        Ok(state.best)
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn report(&mut self, state: &State, step: &'static str, improved: bool) -> Result<(), ReduceError> {
        (self.observe)(Progress { step, tries: state.tries, best: &state.best, improved }).map_err(ReduceError::Output)
    }

    fn step(&mut self, state: &mut State, &(name, edit): &Step) -> Result<(), ReduceError> {
        let count = |file: &File| {
            let mut picker = Picker { offered: 0, picked: 0..0 };
            edit(&mut file.clone(), &mut picker);
            picker.offered
        };
        let mut length = count(&state.file);
        while length > 0 && !self.is_stopped() {
            // From the end, so that a removal does not move the items that are still to be tried.
            let mut end = count(&state.file);
            while end > 0 && !self.is_stopped() {
                let mut candidates = Vec::new();
                while end > 0 && candidates.len() < self.jobs.get() && !self.is_stopped() {
                    let picked = end.saturating_sub(length)..end;
                    end = picked.start;
                    candidates.extend(self.candidate(state, edit, picked).map(|(file, text)| (end, file, text)));
                }
                let texts: Vec<&str> = candidates.iter().map(|(_, _, text)| text.as_str()).collect();
                let winner = self.first_passing(state, &texts)?;
                if let Some(winner) = winner {
                    (end, state.file, state.best) = candidates.swap_remove(winner);
                }
                self.report(state, name, winner.is_some())?;
            }
            length = if length == 1 { 0 } else { length.min(count(&state.file)).div_ceil(2) };
        }
        Ok(())
    }

    fn candidate<'a>(
        &self,
        state: &State<'a>,
        edit: fn(&mut File, &mut Picker),
        picked: Range<usize>,
    ) -> Option<(File<'a>, String)> {
        let mut file = state.file.clone();
        edit(&mut file, &mut Picker { offered: 0, picked });
        if !state.tolerated.iter().any(|(rule, _)| *rule == Rule::Liveness) {
            file.functions.iter_mut().for_each(repair::liveness);
        }
        let text = file.to_string();
        let is_new = weight(&file, &text) < weight(&state.file, &state.best)
            && !state.failed.contains(&FixedState::default().hash_one(text.as_str()));
        let faults = is_new.then(|| verify(&text, self.target).ok()).flatten()?;
        faults.into_iter().all(|fault| state.tolerated.contains(&(fault.rule, fault.message))).then_some((file, text))
    }

    /// Tests `texts` at once. One that passes makes those after it moot.
    fn first_passing(&self, state: &mut State, texts: &[&str]) -> Result<Option<usize>, ReduceError> {
        let (test, stop, first) = (self.test, self.stop, &AtomicUsize::new(texts.len()));
        let run = |index: usize| -> io::Result<()> {
            let is_moot = || stop.load(Ordering::Relaxed) || first.load(Ordering::Relaxed) < index;
            if test.passes(texts[index], &is_moot)? && !is_moot() {
                first.fetch_min(index, Ordering::Relaxed);
            }
            Ok(())
        };
        let outcome = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..texts.len()).map(|index| scope.spawn(move || run(index))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        outcome.map_err(ReduceError::Test)?;
        let first = first.load(Ordering::Relaxed);
        state.tries += texts.len();
        state.failed.extend(texts[..first].iter().map(|text| FixedState::default().hash_one(text)));
        Ok((first < texts.len()).then_some(first))
    }
}
