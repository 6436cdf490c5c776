//! What the caller can choose.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// How to compare.
#[derive(Clone, Debug)]
pub struct Options {
    /// Show what follows from a cause too, and not only count it.
    pub full: bool,
    /// How many containers deep to go. What lies deeper is compared as bytes.
    pub max_depth: usize,
    /// How many bytes may be unpacked in all, in place of the default that grows with the inputs.
    pub max_unpacked: Option<u64>,
    /// Counters that another thread may watch.
    pub progress: Arc<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self { full: false, max_depth: 50, max_unpacked: None, progress: Arc::default() }
    }
}

/// How far a comparison has come.
#[derive(Debug, Default)]
pub struct Progress {
    /// The bytes of all members found so far.
    pub found: AtomicU64,
    /// The bytes of those that have been compared.
    pub done: AtomicU64,
}
