//! Ranking the causes of many reports.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde::Serialize;
use whydiff_compare::words::{counted, grouped, shortened};
use whydiff_compare::{Comparison, Kind};

use crate::overview::short_place;

const EXAMPLES: usize = 3;
const PATTERNS_IN_TEXT: usize = 5;

/// The causes of any number of reports. Its size does not grow with theirs.
#[derive(Default)]
pub struct Summary {
    totals: Totals,
    kinds: BTreeMap<Kind, KindTally>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Totals {
    reports: usize,
    same: usize,
    incomplete: usize,
    inferred: usize,
}

#[derive(Default)]
struct KindTally {
    reports: usize,
    alone: usize,
    causes: usize,
    patterns: BTreeMap<String, PatternTally>,
}

#[derive(Default, Serialize)]
struct PatternTally {
    reports: usize,
    hint: Option<String>,
    examples: BTreeSet<Example>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Example {
    report: String,
    place: String,
    summary: String,
}

#[derive(Serialize)]
struct Ranking<'s> {
    #[serde(flatten)]
    totals: Totals,
    kinds: Vec<RankedKind<'s>>,
}

#[derive(Serialize)]
struct RankedKind<'s> {
    kind: &'static str,
    reports: usize,
    alone: usize,
    causes: usize,
    patterns: Vec<RankedPattern<'s>>,
}

#[derive(Serialize)]
struct RankedPattern<'s> {
    pattern: &'s str,
    #[serde(flatten)]
    tally: &'s PatternTally,
}

/// A cause's first statement without its values and counts, so that the same trouble reads the same in every report.
fn pattern(summary: &str) -> String {
    let statement = summary.split("; ").next().unwrap_or_default().trim_end_matches('.');
    let statement = statement.find(" changed").map_or(statement, |at| &statement[..at + " changed".len()]);
    let mut words: Vec<String> = statement.split(' ').map(String::from).collect();
    for at in 0..words.len() {
        // A noun runs from its number to the verb or the preposition after it.
        let continues_noun = |word: &&String| !word.ends_with("ed") && !["of", "in", "and"].contains(&word.as_str());
        if words[at] == "1" && words.get(at + 1).is_some_and(|next| !["added", "changed"].contains(&next.as_str())) {
            let last = at + 1 + words[at + 2..].iter().take_while(continues_noun).count();
            words[last] = counted(2, &words[last]).replacen("2 ", "", 1);
        }
        if words[at].bytes().all(|byte| byte.is_ascii_digit() || byte == b',') {
            words[at] = "N".into();
        }
    }
    words.join(" ")
}

impl Summary {
    /// The summary of the one report called `name`.
    pub fn of(name: &str, report: &Comparison) -> Self {
        let totals = Totals {
            reports: 1,
            same: report.is_acceptable(&[]).into(),
            incomplete: report.is_incomplete.into(),
            inferred: report.is_inferred.into(),
        };
        let mut kinds: BTreeMap<Kind, KindTally> = BTreeMap::new();
        for cause in &report.causes {
            let tally = kinds.entry(cause.kind).or_insert_with(|| KindTally {
                reports: 1,
                alone: report.is_acceptable(&[cause.kind]).into(),
                ..KindTally::default()
            });
            tally.causes += 1;
            tally.patterns.entry(pattern(&cause.summary)).or_insert_with(|| {
                let place = short_place(&report.root, cause.places.first().map_or(&[], Vec::as_slice));
                let example = Example { report: name.into(), place, summary: cause.summary.clone() };
                PatternTally { reports: 1, hint: cause.hint.clone(), examples: [example].into() }
            });
        }
        Self { totals, kinds }
    }

    /// The summary of the reports of both.
    pub fn merge(mut self, other: Self) -> Self {
        self.totals.reports += other.totals.reports;
        self.totals.same += other.totals.same;
        self.totals.incomplete += other.totals.incomplete;
        self.totals.inferred += other.totals.inferred;
        for (kind, more) in other.kinds {
            let tally = self.kinds.entry(kind).or_default();
            tally.reports += more.reports;
            tally.alone += more.alone;
            tally.causes += more.causes;
            for (pattern, more) in more.patterns {
                let tally = tally.patterns.entry(pattern).or_default();
                tally.reports += more.reports;
                tally.hint = tally.hint.take().or(more.hint);
                tally.examples = std::mem::take(&mut tally.examples).into_iter().chain(more.examples).collect();
                while tally.examples.len() > EXAMPLES {
                    tally.examples.pop_last();
                }
            }
        }
        self
    }

    fn ranking(&self) -> Ranking<'_> {
        let mut kinds = Vec::new();
        for (kind, tally) in &self.kinds {
            let mut patterns: Vec<_> =
                tally.patterns.iter().map(|(pattern, tally)| RankedPattern { pattern, tally }).collect();
            patterns.sort_by_key(|ranked| Reverse(ranked.tally.reports));
            let KindTally { reports, alone, causes, .. } = *tally;
            kinds.push(RankedKind { kind: kind.name(), reports, alone, causes, patterns });
        }
        kinds.sort_by_key(|ranked| Reverse((ranked.reports, ranked.alone)));
        Ranking { totals: self.totals, kinds }
    }

    /// Writes every kind and pattern as JSON.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", serde_json::to_string_pretty(&self.ranking())?)
    }

    /// Writes every kind with its commonest patterns.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Ranking { totals, kinds } = self.ranking();
        let number = |count: usize| grouped(count as u64);
        let (same, different) = (number(totals.same), number(totals.reports - totals.same));
        write!(out, "{}: {same} same, {different} different", counted(totals.reports, "report"))?;
        for (count, what) in [(totals.incomplete, "incomplete"), (totals.inferred, "with inferred causes")] {
            if count > 0 {
                write!(out, "; {} {what}", number(count))?;
            }
        }
        writeln!(out)?;
        for (position, ranked) in kinds.iter().enumerate() {
            let (reports, alone) = (counted(ranked.reports, "report"), number(ranked.alone));
            writeln!(out, "\n{}. {}  in {reports}; the only kind in {alone}", position + 1, ranked.kind)?;
            for RankedPattern { pattern, tally } in ranked.patterns.iter().take(PATTERNS_IN_TEXT) {
                writeln!(out, "   {:>6}  {pattern}", number(tally.reports))?;
                for example in &tally.examples {
                    writeln!(out, "             {}: {}", example.report, shortened(&example.place, 100))?;
                }
                tally.hint.iter().try_for_each(|hint| writeln!(out, "           hint: {hint}"))?;
            }
            if ranked.patterns.len() > PATTERNS_IN_TEXT {
                let more = counted(ranked.patterns.len() - PATTERNS_IN_TEXT, "rarer pattern");
                writeln!(out, "           and {more}; --json lists them")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn counts_and_values_are_taken_out() {
        for (summary, general) in [
            ("1 stored time changed.", "N stored times changed"),
            ("2,000 stored times changed.", "N stored times changed"),
            ("1 entry in another order.", "N entries in another order"),
            ("2 lines removed and 1 added.", "N lines removed and N added"),
            ("Section .data grew by 1 byte; 1 string added.", "Section .data grew by N bytes"),
            ("The mode changed 3 times from 0644 to 0664.", "The mode changed"),
        ] {
            assert_eq!(pattern(summary), general);
        }
    }
}
