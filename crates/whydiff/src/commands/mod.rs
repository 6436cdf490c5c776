//! The commands and their arguments.

mod compare;
mod ir;
mod mir;
mod show;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Says why two builds differ, from the package down to the instruction.

Examples:
  whydiff old.deb new.deb                    the causes, then every difference
  whydiff --json report.json old/ new/       the same for programs
  whydiff --ignore timestamp a.tar b.tar     status 0 if only times differ

Exit status: 0 same, 1 different, 2 trouble.";

#[derive(Parser)]
#[command(version, about = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: compare::Arguments,
}

#[derive(Subcommand)]
enum Command {
    Show(show::Arguments),
    #[command(subcommand)]
    Ir(ir::Ir),
    /// Check, tidy, shrink and transform LLVM Machine IR
    Mir(mir::Mir),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            None => compare::run(self.compare),
            Some(Command::Show(arguments)) => arguments.run(),
            Some(Command::Ir(command)) => command.run(),
            Some(Command::Mir(mir)) => mir.run(),
        }
    }
}
