//! The commands and their arguments.

mod compare;
mod examples;
mod ir;
mod manual;
mod mir;
mod show;
mod summarize;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use compare::Name;

/// Room for the deepest nesting, with the jobs that a waiting thread takes on stacked above it.
const STACK_SIZE: usize = 64 << 20;

const ABOUT: &str = "Says why two builds differ, from the package down to the instruction";
const STATUSES: &str = "Exit status: 0 same, 1 different, 2 trouble.";

#[derive(Parser)]
#[command(version, about = ABOUT, after_help = STATUSES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(infer_long_args = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: compare::Arguments,
}

/// The command line under diffoscope's name, where `show` is a file like any other.
#[derive(Parser)]
#[command(version, about = ABOUT, after_help = STATUSES, long_about = None, infer_long_args = true, args_override_self = true)]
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
        Some(name) if name == "diffoscope" => compare::run(parse::<Diffoscope>(arguments).compare, Name::Diffoscope),
        _ => parse::<Cli>(arguments).run(),
    }
}

fn parse<P: CommandFactory + FromArgMatches>(arguments: Vec<OsString>) -> P {
    let mut matches = examples::lead_help(P::command(), "whydiff").get_matches_from(arguments);
    P::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit())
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
