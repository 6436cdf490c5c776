//! The commands and their arguments.

mod compare;
mod ir;
mod mir;
mod show;
mod summarize;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};
use compare::Name;

/// Room for the deepest nesting, with the jobs that a waiting thread takes on stacked above it.
const STACK_SIZE: usize = 64 << 20;

const EXAMPLES: &str = "\
Says why two builds differ, from the package down to the instruction.

Examples:
  whydiff old.deb new.deb                    the causes, then every difference
  whydiff --json report.json old/ new/       the same for programs
  whydiff --ignore timestamp a.tar b.tar     status 0 if only times differ

Exit status: 0 same, 1 different, 2 trouble.";

#[derive(Parser)]
#[command(version, about = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(infer_long_args = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: compare::Arguments,
}

/// The command line under diffoscope's name, where `show` is a file like any other.
#[derive(Parser)]
#[command(version, about = EXAMPLES, long_about = None, infer_long_args = true, args_override_self = true)]
struct Diffoscope {
    #[command(flatten)]
    compare: compare::Arguments,
}

#[derive(Subcommand)]
enum Command {
    Show(show::Arguments),
    Summarize(summarize::Arguments),
    #[command(subcommand)]
    Ir(ir::Ir),
    /// Check, tidy, shrink and transform LLVM Machine IR
    Mir(mir::Mir),
}

pub fn run() -> anyhow::Result<ExitCode> {
    let arguments = crate::input::arguments()?;
    match arguments.first().and_then(|program| Path::new(program).file_name()) {
        Some(name) if name == "diffoscope" => compare::run(Diffoscope::parse_from(arguments).compare, Name::Diffoscope),
        _ => Cli::parse_from(arguments).run(),
    }
}

fn threads(jobs: Option<usize>) -> anyhow::Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.unwrap_or(0)).stack_size(STACK_SIZE).build();
    pool.context("cannot start threads; try a lower --jobs")
}

impl Cli {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            None => compare::run(self.compare, Name::Whydiff),
            Some(Command::Summarize(arguments)) => arguments.run(),
            Some(Command::Show(arguments)) => arguments.run(),
            Some(Command::Ir(command)) => command.run(),
            Some(Command::Mir(mir)) => mir.run(),
        }
    }
}
