//! `whydiff ir`: LLVM IR and bitcode.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Subcommand};
use whydiff_ir::{Module, PrintOptions, ReadError};

/// Print LLVM IR or bitcode, or run a kernel in it.
#[derive(Subcommand)]
pub enum Ir {
    Print(Print),
}

/// Print a module as text, in the dialect that it came in.
#[derive(Args)]
pub struct Print {
    /// LLVM IR, as text or bitcode; `-` for standard input
    file: PathBuf,
    /// Leave out debug information, and whatever only it uses
    #[arg(long)]
    strip_debug: bool,
    /// Print only this function, with what it needs
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

impl Ir {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Print(print) => print.run(),
        }
    }
}

fn load(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        if path == "-" { std::io::copy(&mut std::io::stdin(), &mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    read.with_context(|| format!("cannot read {}", path.display()))
}

fn modules<'a>(path: &Path, bytes: &'a [u8]) -> anyhow::Result<Vec<Module<'a>>> {
    whydiff_ir::read(bytes).map_err(|error| match error {
        ReadError::Syntax(error) => anyhow::anyhow!("{}:{error}", path.display()),
        ReadError::Bitcode(error) => anyhow::anyhow!("{}: {error}", path.display()),
    })
}

impl Print {
    fn run(self) -> anyhow::Result<ExitCode> {
        let bytes = load(&self.file)?;
        let options = PrintOptions { strip_debug: self.strip_debug, function: self.function };
        let mut out = crate::output::stdout();
        whydiff_ir::print_all(&modules(&self.file, &bytes)?, &options, &mut out)
            .with_context(|| self.file.display().to_string())?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
