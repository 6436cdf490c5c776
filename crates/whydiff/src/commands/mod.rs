//! The commands and their arguments.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Says why two builds differ.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            None => anyhow::bail!("no command given; see --help"),
        }
    }
}
