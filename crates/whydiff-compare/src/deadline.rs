//! Ending a comparison on time, with what it has found.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use whydiff_formats::Error;

use crate::engine::{Context, conclude};
use crate::{Comparison, Finding, Node, Options, Pair, Progress};

/// The members that are being compared (`None`) and those found to differ, by their paths.
#[derive(Debug, Default)]
pub(crate) struct Journal(Mutex<BTreeMap<Vec<String>, Option<Node>>>);

impl Journal {
    fn entries(&self) -> MutexGuard<'_, BTreeMap<Vec<String>, Option<Node>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context<'_> {
    /// Compares a member if there is time left, and keeps the result where [`Progress::salvage`] finds it.
    pub(crate) fn in_time(
        self,
        names: impl FnOnce() -> Pair<String>,
        compare: impl FnOnce(Context<'_>) -> Result<Node, Error>,
    ) -> Result<Node, Error> {
        let Some(deadline) = self.options.deadline else { return compare(self) };
        let names = names();
        if Instant::now() >= deadline {
            return Ok(unfinished(names, "Not reached within the time limit"));
        }
        let path = [self.path, &[names.old]].concat();
        let journal = &self.options.progress.journal;
        journal.entries().insert(path.clone(), None);
        let node = compare(Context { path: &path, ..self })?;
        let kept = (!node.is_empty()).then(|| node.clone());
        let mut entries = journal.entries();
        let within = entries.range(path.clone()..).map(|(key, _)| key).take_while(|key| key.starts_with(&path));
        within.cloned().collect::<Vec<_>>().iter().for_each(|key| _ = entries.remove(key));
        entries.extend(kept.map(|node| (path, Some(node))));
        Ok(node)
    }
}

fn unfinished(names: Pair<String>, comment: &str) -> Node {
    let findings = vec![Finding::Incomplete, Finding::Accounted];
    Node { names, comments: vec![comment.into()], findings, is_file: true, ..Node::default() }
}

impl Progress {
    /// What a comparison of `inputs` that is still running past its deadline has found so far.
    pub fn salvage(&self, inputs: Pair<&Path>, options: &Options) -> Comparison {
        const INTERRUPTED: &str = "The time limit ended this comparison; what is not listed below was not reached";
        let mut root = unfinished(Pair::default(), INTERRUPTED);
        // In sorted order a member comes straight after its container, or after a member of that.
        for (mut path, finished) in std::mem::take(&mut *self.journal.entries()) {
            let name = path.pop().unwrap_or_default();
            let parent = path.iter().try_fold(&mut root, |node, _| node.children.last_mut());
            if let Some(parent) = parent {
                parent.children.push(finished.unwrap_or_else(|| unfinished(Pair::both(name), INTERRUPTED)));
            }
        }
        conclude(root, inputs, options)
    }
}
