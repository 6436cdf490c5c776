//! `whydiff summarize`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use rayon::prelude::*;
use whydiff_compare::words::counted;
use whydiff_formats::text::printable;
use whydiff_report::summary::Summary;

use super::threads;
use crate::input::read_report;
use crate::output::Destination;

/// Rank the causes across many JSON reports, ours or diffoscope's
#[derive(Args)]
pub struct Arguments {
    /// Reports, or folders whose .json files are reports
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    /// Write the ranking as text here [default: -, standard output, without --json]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// Write the ranking as JSON here (- for standard output)
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut paths = Vec::new();
        self.reports.iter().try_for_each(|path| collect(path, &mut paths))?;
        let json = self.json.as_deref().map(Destination);
        let text = self.text.as_deref().or(json.is_none().then_some(Path::new("-"))).map(Destination);
        let inputs: Vec<&Path> = paths.iter().chain(&self.reports).map(PathBuf::as_path).collect();
        [text, json].into_iter().flatten().try_for_each(|destination| destination.check(&inputs))?;

        // One damaged report among thousands must not cost the ranking of the others.
        let read = |path: &PathBuf| match read_report(path, false) {
            Ok(report) => (Summary::of(&printable(path.as_os_str().as_encoded_bytes()), &report), 0),
            Err(error) => {
                crate::complain(&format!("{error:#}"));
                (Summary::default(), 1)
            }
        };
        let merge = |a: (Summary, usize), b: (Summary, usize)| (a.0.merge(b.0), a.1 + b.1);
        let (summary, unread) =
            threads(self.jobs)?.install(|| paths.par_iter().map(read).reduce(Default::default, merge));
        text.iter().try_for_each(|destination| destination.write(|out| summary.write_text(out)))?;
        json.iter().try_for_each(|destination| destination.write(|out| summary.write_json(out)))?;
        ensure!(unread == 0, "the ranking leaves out {} that could not be read", counted(unread, "report"));
        Ok(ExitCode::SUCCESS)
    }
}

fn collect(path: &Path, reports: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if !path.is_dir() {
        reports.push(path.into());
        return Ok(());
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot list {}", path.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type()?.is_dir() || entry.path().extension().is_some_and(|ending| ending == "json") {
            collect(&entry.path(), reports)?;
        }
    }
    Ok(())
}
