//! `whydiff mir`: check, tidy, shrink and transform Machine IR.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, Subcommand};
use whydiff_mir::{
    CompactOptions, File, Pass, Progress, ReadError, ReduceError, Reducer, Script, TargetOptions, Verdict,
};

use crate::output::Destination;

const INVALID: u8 = 1;
const UNDECIDED: u8 = 3;
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Mir {
    #[command(subcommand)]
    action: Action,
    /// The target triple, in place of the module's or the RUN line's
    #[arg(long, global = true, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The processor
    #[arg(long, global = true, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, as in +f,-c
    #[arg(long, global = true, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Option<String>,
    /// The ABI, as in lp64d
    #[arg(long, global = true, value_name = "ABI")]
    target_abi: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Report every fault in a file. Exits 1 if there is one
    Verify {
        /// A .mir file, or - for standard input
        file: PathBuf,
        /// Write the faults as JSON
        #[arg(long)]
        json: bool,
    },
    /// Read a file and print it again
    Print(Rewrite),
    /// Drop a redundant `registers:` table and renumber virtual registers
    Compact {
        #[command(flatten)]
        rewrite: Rewrite,
        /// Also drop stack objects that nothing names
        #[arg(long)]
        drop_unused_stack: bool,
        /// Also drop fields that have their default value
        #[arg(long)]
        drop_defaults: bool,
    },
    /// Shrink a file while a test still exits 0
    Reduce(Reduce),
    /// Run whydiff's own passes, and write Machine IR that llc continues from
    Opt {
        #[command(flatten)]
        rewrite: Rewrite,
        /// The passes, in order: regalloc (or greedy), amdgpu-rewrite-agpr-copy-mfma, prologepilog
        #[arg(long, required = true, value_delimiter = ',', value_name = "A,B")]
        run_pass: Vec<Pass>,
    },
    /// Prove that register allocation or frame lowering kept the meaning. Exits 1 if refuted, 3 if undecided
    Validate {
        /// The file before the pass
        before: PathBuf,
        /// The file after it
        after: PathBuf,
        /// Write the verdicts as JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
struct Rewrite {
    /// A .mir file, or - for standard input
    file: PathBuf,
    /// Write here, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Args)]
struct Reduce {
    /// A .mir file. It is never changed
    file: PathBuf,
    /// A program that is given a candidate's path, and exits 0 if the candidate is worth keeping
    #[arg(long, value_name = "SCRIPT")]
    test: PathBuf,
    /// An argument for the test, before the candidate's path
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    test_arg: Vec<OsString>,
    /// Where the best result so far is kept
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// How many tests to run at once [default: one for each core]
    #[arg(short, long)]
    jobs: Option<NonZeroUsize>,
    /// How long one test may take; a slower one fails
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn read(path: &Path) -> Result<String> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => anyhow!("{}: not Machine IR: it is not UTF-8 text", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    })
}

fn in_file(path: &Path) -> impl Fn(ReadError) -> anyhow::Error {
    move |error| {
        anyhow!("{}:{}{error}", path.display(), if matches!(error, ReadError::Malformed(_)) { "" } else { " " })
    }
}

impl Rewrite {
    fn write(&self, text: impl std::fmt::Display) -> Result<ExitCode> {
        let destination = Destination(self.output.as_deref().unwrap_or(Path::new("-")));
        destination.check(&[&self.file])?;
        destination.write(|out| write!(out, "{text}"))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Mir {
    pub fn run(self) -> Result<ExitCode> {
        let target = TargetOptions { triple: self.mtriple, cpu: self.mcpu, features: self.mattr, abi: self.target_abi };
        match self.action {
            Action::Verify { file, json } => verify(&file, &target, json),
            Action::Print(rewrite) => {
                rewrite.write(File::read(&read(&rewrite.file)?, &target).map_err(in_file(&rewrite.file))?)
            }
            Action::Compact { rewrite, drop_unused_stack, drop_defaults } => {
                let options = CompactOptions { unused_stack: drop_unused_stack, defaults: drop_defaults };
                let text = whydiff_mir::compact(&read(&rewrite.file)?, &target, options);
                rewrite.write(text.map_err(in_file(&rewrite.file))?)
            }
            Action::Reduce(reduce) => reduce.run(&target),
            Action::Opt { rewrite, run_pass } => {
                let text = read(&rewrite.file)?;
                let mut file = File::read_valid(&text, &target).map_err(in_file(&rewrite.file))?;
                file.run(&run_pass).with_context(|| rewrite.file.display().to_string())?;
                rewrite.write(file)
            }
            Action::Validate { before, after, json } => validate([&before, &after], &target, json),
        }
    }
}

fn verify(path: &Path, target: &TargetOptions, json: bool) -> Result<ExitCode> {
    let faults = whydiff_mir::verify(&read(path)?, target).map_err(in_file(path))?;
    let mut out = crate::output::stdout();
    if json {
        writeln!(out, "{:#}", serde_json::json!({ "file": path.to_string_lossy(), "faults": faults }))?;
    } else if !faults.is_empty() {
        faults.iter().try_for_each(|fault| writeln!(out, "{}:{fault:#}", path.display()))?;
        writeln!(out, "{} fault{}", faults.len(), if faults.len() == 1 { "" } else { "s" })?;
    }
    out.flush()?;
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(INVALID) })
}

fn validate(paths: [&Path; 2], target: &TargetOptions, json: bool) -> Result<ExitCode> {
    let texts = [read(paths[0])?, read(paths[1])?];
    let before = File::read_for_target(&texts[0], target).map_err(in_file(paths[0]))?;
    let after = File::read_for_target(&texts[1], &before.target_for_results(target)).map_err(in_file(paths[1]))?;
    let outcomes = whydiff_mir::validate(&before, &after, &texts[1]);
    if outcomes.is_empty() {
        bail!("{} has no machine functions", paths[0].display());
    }
    let count = |is: fn(&Verdict) -> bool| outcomes.iter().filter(|outcome| is(&outcome.verdict)).count();
    let (proved, refuted) =
        (count(|verdict| *verdict == Verdict::Proved), count(|verdict| matches!(verdict, Verdict::Refuted(_))));
    let undecided = outcomes.len() - proved - refuted;
    let mut out = crate::output::stdout();
    if json {
        writeln!(out, "{:#}", serde_json::json!({ "functions": outcomes }))?;
    } else {
        outcomes.iter().try_for_each(|outcome| writeln!(out, "{outcome}"))?;
        writeln!(out, "{proved} proved, {refuted} refuted, {undecided} undecided")?;
    }
    out.flush()?;
    Ok(ExitCode::from(if refuted > 0 {
        INVALID
    } else if undecided > 0 {
        UNDECIDED
    } else {
        0
    }))
}

impl Reduce {
    fn run(self, target: &TargetOptions) -> Result<ExitCode> {
        let text = read(&self.file)?;
        if self.output == Path::new("-") || (self.output.exists() && !self.output.is_file()) {
            bail!("{} is not a regular file; give another -o", self.output.display());
        }
        let read = [&self.file, &self.test].map(PathBuf::as_path).into_iter();
        let files = self.test_arg.iter().map(Path::new).filter(|path| path.is_file());
        Destination(&self.output).check(&read.chain(files).collect::<Vec<_>>())?;
        let stop = crate::signals::stop_flag()?;
        // A bare name would be looked up in PATH only.
        let program = if self.test.is_file() { Path::new(".").join(&self.test) } else { self.test.clone() };
        let (spinner, mut tries, mut shown) = (indicatif::ProgressBar::new_spinner(), 0, "");
        let mut observe = |progress: Progress| {
            let status =
                || format!("{}: {} lines after {} tries", progress.step, progress.best.lines().count(), progress.tries);
            tries = progress.tries;
            if !spinner.is_hidden() {
                spinner.set_message(status());
            } else if progress.improved && std::mem::replace(&mut shown, progress.step) != progress.step {
                eprintln!("{}", status());
            }
            if progress.improved { self.keep(progress.best) } else { Ok(()) }
        };
        let mut reducer = Reducer {
            target,
            test: &Script { program, arguments: self.test_arg.clone(), time_limit: self.timeout },
            jobs: self.jobs.map_or_else(std::thread::available_parallelism, Ok)?,
            stop,
            observe: &mut observe,
        };
        let best = reducer.run(&text).map_err(|error| match error {
            ReduceError::Read(error) => in_file(&self.file)(error),
            other => other.into(),
        })?;
        spinner.finish_and_clear();
        self.keep(&best).map_err(ReduceError::Output)?;
        let (before, after) = (text.lines().count(), best.lines().count());
        eprintln!("{}: {after} lines, from {before}, after {tries} tries", self.output.display());
        Ok(if stop.load(Ordering::Relaxed) { ExitCode::from(INTERRUPTED) } else { ExitCode::SUCCESS })
    }

    /// Replaces the output in one step, so that it is whole whenever the program ends.
    fn keep(&self, text: &str) -> io::Result<()> {
        Destination(&self.output).try_write(|out| out.write_all(text.as_bytes()))
    }
}
