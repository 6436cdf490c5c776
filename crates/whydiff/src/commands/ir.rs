//! `whydiff ir`: LLVM IR and bitcode.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Subcommand};
use whydiff_ir::run::{Abi, Argument, Buffer, Disagreement, Grid, Launch, Mismatch, RunError};
use whydiff_ir::{Module, PrintOptions, ReadError};

/// Print LLVM IR or bitcode, or run a kernel in it.
#[derive(Subcommand)]
pub enum Ir {
    Print(Print),
    Run(Run),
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

const ARGUMENT_FORMS: &str = "\
Arguments:
  i64=5  f32=0.5  f32=1,2,3,4   a number, or a vector
  f32[]=0,0.125,0.25            a buffer of these numbers
  f32[64]  f32[64]=1.5          a buffer of 64 zeros, or of that number
  f32[64]=count                 a buffer of 0 to 63
  u8[]=@FILE                    a buffer of the file's bytes, little-endian
  local=256                     that many bytes of local memory
Types: i8, i16, i32, i64, the same with u, f16, bf16, f32, f64.

Exit status: 0 it ran, 1 it faulted or the two modules disagree, 2 trouble.";

/// Run a GPU kernel on the CPU, and print its buffers.
#[derive(Args)]
#[command(after_help = ARGUMENT_FORMS)]
pub struct Run {
    /// LLVM IR, as text or bitcode; `-` for standard input
    file: PathBuf,
    /// The kernel to run
    #[arg(long, value_name = "NAME")]
    kernel: String,
    /// How many work-items there are
    #[arg(long, value_name = "X[,Y,Z]", value_delimiter = ',', required = true)]
    global: Vec<u64>,
    /// How many of them make a work-group
    #[arg(long, value_name = "X[,Y,Z]", value_delimiter = ',', default_value = "1")]
    local: Vec<u64>,
    /// The first global ID
    #[arg(long, value_name = "X[,Y,Z]", value_delimiter = ',')]
    offset: Vec<u64>,
    /// One for each parameter, in order
    #[arg(long = "arg", value_name = "ARGUMENT")]
    arguments: Vec<OsString>,
    /// Run this module too, and say where the results differ
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Round llvm.fmuladd and mad twice, as a multiplication and an addition
    #[arg(long)]
    unfused: bool,
    /// The layout of amdgcn's implicit arguments: mesa, hsa4 or hsa5 [default: the module's]
    #[arg(long, value_name = "LAYOUT")]
    abi: Option<Abi>,
    /// Stop when a work-group has taken this many steps
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,
}

impl Ir {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Print(print) => print.run(),
            Self::Run(run) => run.run(),
        }
    }
}

fn load(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == "-" { io::copy(&mut io::stdin(), &mut bytes).map(|_| bytes) } else { std::fs::read(path) };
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

impl Run {
    fn run(self) -> anyhow::Result<ExitCode> {
        let grid = Grid::new(&self.global, &self.local, &self.offset)?;
        let defaults = Launch::new(&self.kernel, grid, Vec::new());
        let launch = Launch { fuse: !self.unfused, abi: self.abi, max_steps: self.max_steps, ..defaults };
        let launch = self.with_arguments(launch)?;
        let mut results = Vec::new();
        for path in [&self.file].into_iter().chain(&self.against) {
            match whydiff_ir::run::run(&modules(path, &load(path)?)?, &launch) {
                Ok(buffers) => results.push(buffers),
                Err(RunError::Fault(fault)) => {
                    eprintln!("whydiff: {}: {fault}", path.display());
                    return Ok(ExitCode::FAILURE);
                }
                Err(error) => return Err(error).with_context(|| path.display().to_string()),
            }
        }
        let disagreement = results.get(1).map(|other| Disagreement::between(&results[0], other));
        let mut out = crate::output::stdout();
        if self.json {
            write_json(&results[0], disagreement, &mut out)?;
        } else {
            write_text(&results[0], disagreement, &mut out)?;
        }
        out.flush()?;
        Ok(if disagreement.flatten().is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn with_arguments(&self, launch: Launch) -> anyhow::Result<Launch> {
        let parse = |(text, number): (&OsString, usize)| {
            Argument::parse(text).or_else(|error| {
                let signature = whydiff_ir::run::signature(&modules(&self.file, &load(&self.file)?)?, &self.kernel)?;
                anyhow::bail!("argument {number}: {error}\n  {signature}")
            })
        };
        Ok(Launch { arguments: self.arguments.iter().zip(1..).map(parse).collect::<Result<_, _>>()?, ..launch })
    }
}

/// `disagreement` is `None` when there is no other run.
fn write_text(buffers: &[Buffer], disagreement: Option<Option<Disagreement>>, out: &mut impl Write) -> io::Result<()> {
    let total: usize = buffers.iter().map(|buffer| buffer.numbers().len()).sum();
    match disagreement {
        None => buffers.iter().try_for_each(|buffer| buffer.write_text(out).and_then(|()| writeln!(out))),
        Some(None) => writeln!(out, "The results are the same: 0 of {total} elements differ."),
        Some(Some(Disagreement { count, first, largest })) => {
            writeln!(out, "The results differ in {count} of {total} elements.\nfirst:   {first}\nlargest: {largest}")
        }
    }
}

fn write_json(buffers: &[Buffer], disagreement: Option<Option<Disagreement>>, out: &mut impl Write) -> io::Result<()> {
    write!(out, r#"{{"buffers": ["#)?;
    for (at, buffer) in buffers.iter().enumerate() {
        out.write_all(if at == 0 { b"" } else { b", " })?;
        buffer.write_json(out)?;
    }
    let mismatch = |Mismatch { buffer, index, values, ulps }| {
        let (ulps, [left, right]) =
            (ulps.map_or("null".into(), |ulps| ulps.to_string()), values.map(|value| value.json()));
        format!(r#"{{"buffer": {buffer}, "index": {index}, "values": [{left}, {right}], "ulps": {ulps}}}"#)
    };
    match disagreement {
        None => writeln!(out, "]}}"),
        Some(None) => writeln!(out, r#"], "difference": null}}"#),
        Some(Some(Disagreement { count, first, largest })) => {
            let [first, largest] = [first, largest].map(mismatch);
            writeln!(out, r#"], "difference": {{"count": {count}, "first": {first}, "largest": {largest}}}}}"#)
        }
    }
}
