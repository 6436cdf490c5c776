//! What the caller can choose.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use crate::deadline::Journal;
use crate::{Exclusions, Kind};

/// How to compare.
#[derive(Clone, Debug)]
pub struct Options {
    /// Show what follows from a cause too, and not only count it.
    pub full: bool,
    /// How many containers may lie around a file that is still opened.
    pub max_depth: usize,
    /// How many bytes may be unpacked in all, in place of the default that grows with the inputs.
    pub max_unpacked: Option<u64>,
    /// No member is opened after this. [`Progress::salvage`] ends a comparison that is stuck within one.
    pub deadline: Option<Instant>,
    /// What does not count as a difference.
    pub exclusions: Exclusions,
    /// The kinds of cause that the caller will accept. Before a result with no other is given, every folder is listed
    /// again, to be sure that nothing in it has changed meanwhile.
    pub accepted: Vec<Kind>,
    /// Compare a file that one side lacks, an input too, with an empty one.
    pub absent_is_empty: bool,
    /// How alike, in percent, two members with unrelated names must be to pair. `None` pairs equal names only.
    pub rename_likeness: Option<usize>,
    /// The unchanged lines shown around a change in a text file.
    pub context_lines: usize,
    /// Compare the mode, owner and time of the two inputs themselves.
    pub input_metadata: bool,
    /// Compare the extended attributes of files in folders.
    pub extended_attributes: bool,
    /// Where stripped files may borrow names from.
    pub debug_packages: DebugPackages,
    /// What another thread may watch.
    pub progress: Arc<Progress>,
}

/// Which `-dbgsym` packages are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugPackages {
    /// None.
    Unused,
    /// Those within the inputs, or listed by them.
    Listed,
    /// Those in the inputs' folders too.
    Beside,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            full: false,
            max_depth: 49,
            max_unpacked: None,
            deadline: None,
            exclusions: Exclusions::default(),
            accepted: Vec::new(),
            absent_is_empty: false,
            rename_likeness: Some(50),
            context_lines: crate::unified::CONTEXT,
            input_metadata: false,
            extended_attributes: false,
            debug_packages: DebugPackages::Listed,
            progress: Arc::default(),
        }
    }
}

/// How far a comparison has come.
#[derive(Debug, Default)]
pub struct Progress {
    /// The bytes of all members found so far.
    pub found: AtomicU64,
    /// The bytes of those that have been compared.
    pub done: AtomicU64,
    pub(crate) journal: Journal,
}
