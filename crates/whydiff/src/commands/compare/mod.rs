//! `whydiff A B`

mod choices;
mod idle;
mod reports;

use std::io::{IsTerminal, stderr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Args;
use whydiff_compare::{Comparison, Kind, Options, Pair};

use super::manual::Manual;
use super::threads;
use crate::input::{listed_files, read_report};
use crate::output::Destination;
use crate::progress::{self, Watchers};

/// How long the members that are open at the deadline get to finish.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Args)]
#[group(id = "compare")]
pub struct Arguments {
    /// The first file or folder
    #[arg(value_name = "A", required_unless_present_any = WITHOUT_INPUTS)]
    old: Option<PathBuf>,
    /// The second file or folder
    #[arg(value_name = "B", required_unless_present_any = WITHOUT_INPUTS)]
    new: Option<PathBuf>,
    /// Read a stored JSON report, ours or diffoscope's, in place of A and B (- for standard input)
    #[arg(long, value_name = "FILE", conflicts_with = "old")]
    load_existing_diff: Option<PathBuf>,
    /// Unfold everything: show each consequence, and not only its count
    #[arg(long)]
    full: bool,
    /// Exit with status 0 if all causes are of these kinds; they are still reported
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    ignore: Vec<Kind>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    /// Draw a progress bar in long runs [default: on a terminal]
    #[arg(long, overrides_with = "no_progress")]
    progress: bool,
    /// Draw none
    #[arg(long)]
    no_progress: bool,
    /// Write the progress to this file descriptor, as lines of JSON
    #[arg(long, value_name = "FD")]
    status_fd: Option<u16>,
    /// Write how long each step took here (- for standard output)
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    profile: Option<PathBuf>,

    #[command(flatten)]
    reports: reports::Reports,
    #[command(flatten)]
    choices: choices::Choices,
    #[command(flatten)]
    idle: idle::Idle,
    #[command(flatten)]
    manual: Manual,
}

const WITHOUT_INPUTS: [&str; 6] =
    ["load_existing_diff", "completions", "man_pages", "list_tools", "list_missing_tools", "list_debian_substvars"];

/// The name under which the program was called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Whydiff,
    Diffoscope,
}

pub fn run(arguments: Arguments, name: Name) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    if arguments.idle.answer()? || arguments.manual.answer()? {
        return Ok(ExitCode::SUCCESS);
    }
    let inputs = [&arguments.old, &arguments.new, &arguments.load_existing_diff];
    let inputs: Vec<&Path> = inputs.into_iter().flatten().map(PathBuf::as_path).collect();
    let profile = arguments.profile.as_deref().map(Destination);
    let replaces_file = arguments.reports.files().chain(&arguments.profile).any(|path| path.is_file());
    let listed: Vec<_> = inputs.iter().filter(|_| replaces_file).flat_map(|input| listed_files(input)).collect();
    let read: Vec<&Path> = inputs.iter().copied().chain(listed.iter().map(PathBuf::as_path)).collect();
    arguments.reports.check(&read)?;
    profile.iter().try_for_each(|destination| destination.check(&read))?;

    let pool = Arc::new(threads(arguments.jobs)?);
    let mut comparison = match inputs[..] {
        [old, new] => {
            let options = Options {
                full: arguments.full,
                accepted: arguments.ignore.clone(),
                ..arguments.choices.options(start)?
            };
            compare(&arguments, Pair::new(old, new), options, &pool)?
        }
        [stored] if arguments.choices.excludes() => {
            bail!("exclusions and masks need the files, and {} is a stored report; use --ignore", stored.display())
        }
        [stored] => pool.install(|| read_report(stored, arguments.full))?,
        _ => bail!("name two files or folders to compare"),
    };
    let compared = start.elapsed();
    // Work that the time limit cut off may still hold every thread of the first pool.
    let pool = if comparison.is_incomplete { Arc::new(threads(arguments.jobs)?) } else { pool };
    pool.install(|| arguments.reports.write(&mut comparison, arguments.full, name, &read))?;
    if let Some(destination) = profile {
        let steps = [("comparing", compared), ("writing reports", start.elapsed() - compared)];
        let line = |(step, time): (&str, Duration)| format!("{:>9.3} s  {step}\n", time.as_secs_f64());
        destination.write(|out| out.write_all(steps.map(line).concat().as_bytes()))?;
    }
    let status = if comparison.is_acceptable(&arguments.ignore) { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    // The process is about to end, and freeing a large tree piece by piece takes time.
    std::mem::forget(comparison);
    Ok(status)
}

fn compare(
    arguments: &Arguments,
    inputs: Pair<&Path>,
    options: Options,
    pool: &Arc<rayon::ThreadPool>,
) -> anyhow::Result<Comparison> {
    let status = arguments.status_fd.map(progress::descriptor).transpose().context("cannot use --status-fd")?;
    let has_bar = arguments.progress || (!arguments.no_progress && stderr().is_terminal());
    progress::while_showing(&options.progress, Watchers { has_bar, status }, || {
        let Some(deadline) = options.deadline else {
            return Ok(pool.install(|| whydiff_compare::compare(inputs.old, inputs.new, &options))?);
        };
        // A decompressor or a diff cannot be interrupted, so it runs where it can be left behind.
        let (sender, receiver) = mpsc::channel();
        let (pool, paths, own) = (Arc::clone(pool), inputs.map(Path::to_owned), options.clone());
        std::thread::spawn(move || {
            _ = sender.send(pool.install(|| whydiff_compare::compare(&paths.old, &paths.new, &own)))
        });
        match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()) + GRACE) {
            Ok(result) => Ok(result?),
            Err(mpsc::RecvTimeoutError::Timeout) => Ok(options.progress.salvage(inputs, &options)),
            Err(mpsc::RecvTimeoutError::Disconnected) => bail!("the comparison ended without a result"),
        }
    })
}
