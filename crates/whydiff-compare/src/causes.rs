//! Grouping findings into causes.

use foldhash::HashMap;

use crate::words::{counted, grouped, shortened};
use crate::{Consequence, Evidence, Finding, Group, Kind, Node, Statement, hints};

const STATEMENTS_IN_SUMMARY: usize = 5;
const VALUE_IN_SUMMARY: usize = 60;

/// The whole result of a comparison.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// The two inputs, and below them all that differs.
    pub root: Node,
    /// Why they differ, real changes first. Empty if they are the same, as far as they were compared.
    pub causes: Vec<Cause>,
    /// Whether a limit kept some part from being compared in full.
    pub is_incomplete: bool,
    /// The places of those parts.
    pub gaps: Vec<Vec<String>>,
    /// Whether the causes were inferred from the text of a stored report, and not checked against the files.
    pub is_inferred: bool,
}

/// One change, wherever it was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// What sort of change it is.
    pub kind: Kind,
    /// One sentence.
    pub summary: String,
    /// How to fix it, where known.
    pub hint: Option<String>,
    /// Where it was seen: paths of node names below the root.
    pub places: Vec<Vec<String>>,
    /// What was checked to follow from it.
    pub follows: Vec<Consequence>,
}

impl Comparison {
    /// Groups the findings of a tree into causes, and notes on each node what follows there.
    pub fn explain(mut root: Node) -> Self {
        let mut collector = Collector::default();
        collector.visit(&mut root, 0);
        let mut causes: Vec<_> = collector.drafts.into_iter().map(Draft::finish).collect();
        causes.sort_by_key(|cause| cause.kind);
        Self { root, causes, is_incomplete: !collector.gaps.is_empty(), gaps: collector.gaps, is_inferred: false }
    }

    /// Whether the inputs count as the same once causes of the `ignored` kinds are accepted.
    pub fn is_acceptable(&self, ignored: &[Kind]) -> bool {
        !self.is_incomplete && self.causes.iter().all(|cause| ignored.contains(&cause.kind))
    }
}

#[derive(Default)]
struct Collector {
    drafts: Vec<Draft>,
    by_group: HashMap<(Kind, Group, usize), usize>,
    path: Vec<String>,
    files: usize,
    gaps: Vec<Vec<String>>,
}

/// What a subtree hands to its parent.
#[derive(Default)]
struct Outcome {
    /// Its weightiest cause: the kind, then the position among the drafts.
    leading: Option<(Kind, usize)>,
    /// Consequences that have not met their cause yet.
    unclaimed: Vec<Consequence>,
}

impl Collector {
    fn visit(&mut self, node: &mut Node, mut file: usize) -> Outcome {
        if node.is_file {
            self.files += 1;
            file = self.files;
        }
        let mut outcome = Outcome::default();
        for finding in std::mem::take(&mut node.findings) {
            match finding {
                Finding::Cause(evidence) => outcome.consider(Some((evidence.kind, self.add(evidence, file)))),
                Finding::Follows(consequence) => consequence.add_to(&mut outcome.unclaimed),
                Finding::Incomplete if self.gaps.last() != Some(&self.path) => self.gaps.push(self.path.clone()),
                Finding::Accounted | Finding::Incomplete => {}
            }
        }
        if !outcome.unclaimed.is_empty() {
            let follows: Vec<_> = outcome.unclaimed.iter().map(Consequence::to_string).collect();
            node.comments.push(format!("follows: {}", follows.join(", ")));
        }
        for child in &mut node.children {
            self.path.push(child.names.old.clone());
            let below = self.visit(child, file);
            self.path.pop();
            outcome.consider(below.leading);
            below.unclaimed.iter().for_each(|consequence| consequence.add_to(&mut outcome.unclaimed));
        }
        if let Some((_, leading)) = outcome.leading.filter(|_| node.is_file || self.path.is_empty()) {
            outcome.unclaimed.drain(..).for_each(|consequence| consequence.add_to(&mut self.drafts[leading].follows));
        }
        outcome
    }

    fn add(&mut self, mut evidence: Evidence, file: usize) -> usize {
        let key = (evidence.kind, evidence.group, if evidence.group == Group::File { file } else { 0 });
        let position = *self.by_group.entry(key).or_insert(self.drafts.len());
        if position == self.drafts.len() {
            self.drafts.push(Draft::new(evidence.kind));
        }
        let place = self.path.iter().cloned().chain(evidence.within.take()).collect();
        self.drafts[position].add(evidence, place);
        position
    }
}

impl Outcome {
    fn consider(&mut self, cause: Option<(Kind, usize)>) {
        self.leading = self.leading.into_iter().chain(cause).min();
    }
}

struct Draft {
    kind: Kind,
    statements: Vec<Tally>,
    /// Sightings whose statement did not fit in the summary.
    untold: usize,
    hints: Vec<&'static str>,
    places: Vec<Vec<String>>,
    follows: Vec<Consequence>,
}

struct Tally {
    statement: Statement,
    count: usize,
    values_vary: bool,
}

impl Draft {
    fn new(kind: Kind) -> Self {
        Self { kind, statements: Vec::new(), untold: 0, hints: Vec::new(), places: Vec::new(), follows: Vec::new() }
    }

    fn add(&mut self, evidence: Evidence, place: Vec<String>) {
        if self.places.last() != Some(&place) {
            self.places.push(place);
        }
        self.hints.extend(evidence.hint.or(hints::usual(self.kind)).filter(|hint| !self.hints.contains(hint)));
        let is_alike = |tally: &&mut Tally| match (&tally.statement, &evidence.statement) {
            (Statement::Changed { subject: known, .. }, Statement::Changed { subject, .. }) => known == subject,
            (known, statement) => known == statement,
        };
        if let Some(tally) = self.statements.iter_mut().find(is_alike) {
            tally.count += evidence.count;
            tally.values_vary |= tally.statement != evidence.statement;
        } else if self.statements.len() < STATEMENTS_IN_SUMMARY {
            self.statements.push(Tally { statement: evidence.statement, count: evidence.count, values_vary: false });
        } else {
            self.untold += evidence.count;
        }
    }

    fn finish(self) -> Cause {
        let mut parts: Vec<_> = self.statements.iter().map(Tally::words).collect();
        if self.untold > 0 {
            parts.push(format!("and {} more", grouped(self.untold as u64)));
        }
        let mut summary = parts.join("; ") + ".";
        if let Some(first) = summary.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        let hint = Some(self.hints.join(" ")).filter(|hint| !hint.is_empty());
        Cause { kind: self.kind, summary, hint, places: self.places, follows: self.follows }
    }
}

impl Tally {
    fn words(&self) -> String {
        match &self.statement {
            Statement::Counted { noun, predicate } => format!("{} {predicate}", counted(self.count, noun)),
            Statement::Plain(words) => words.clone(),
            Statement::Changed { subject, values } => {
                let values = values.as_ref().map(|value| shortened(value, VALUE_IN_SUMMARY));
                let times = if self.count > 1 { format!(" {}", counted(self.count, "time")) } else { String::new() };
                let example = if self.values_vary { ", first" } else { "" };
                format!("the {subject} changed{times}{example} from {} to {}", values.old, values.new)
            }
        }
    }
}
