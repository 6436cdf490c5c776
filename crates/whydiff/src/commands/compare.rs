//! `whydiff A B`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use whydiff_compare::{Comparison, Kind, Options};
use whydiff_report::{json, text};

use crate::output::Destination;
use crate::progress;

/// Room for the deepest nesting, with the jobs that a waiting thread takes on stacked above it.
const STACK_SIZE: usize = 64 << 20;

#[derive(Args)]
pub struct Arguments {
    /// The first file or folder
    #[arg(value_name = "A", required = true)]
    old: Option<PathBuf>,
    /// The second file or folder
    #[arg(value_name = "B", required = true)]
    new: Option<PathBuf>,

    /// Write the text report here (- for standard output, the default)
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// Write the JSON report here (- for standard output)
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Unfold everything: show each consequence, and not only its count
    #[arg(long)]
    full: bool,
    /// Exit with status 0 if all causes are of these kinds; they are still reported
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    ignore: Vec<Kind>,

    /// Compare what is nested deeper than this as bytes
    #[arg(long, value_name = "DEPTH", default_value_t = Options::default().max_depth)]
    max_container_depth: usize,
    /// Stop unpacking after this many bytes in all [default: 16 GiB and 1,000 times the inputs' size]
    #[arg(long, value_name = "BYTES")]
    max_unpacked_size: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let inputs: Vec<&Path> = [&arguments.old, &arguments.new].into_iter().flatten().map(PathBuf::as_path).collect();
    let json = arguments.json.as_deref().map(Destination);
    let text = arguments.text.as_deref().or(json.is_none().then_some(Path::new("-"))).map(Destination);
    [text, json].into_iter().flatten().try_for_each(|destination| destination.check(&inputs))?;

    let comparison = compare(&arguments, &inputs)?;
    if let Some(destination) = text {
        let style = text::Style { colour: destination.takes_colour(), full: arguments.full };
        destination.write(|out| text::write(&comparison, style, out))?;
    }
    if let Some(destination) = json {
        destination.write(|out| json::write(&comparison, out))?;
    }
    let status = if comparison.is_acceptable(&arguments.ignore) { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    // The process is about to end, and freeing a large tree piece by piece takes time.
    std::mem::forget(comparison);
    Ok(status)
}

fn compare(arguments: &Arguments, inputs: &[&Path]) -> anyhow::Result<Comparison> {
    let [old, new] = inputs else { anyhow::bail!("name two files or folders to compare") };
    let options = Options {
        full: arguments.full,
        max_depth: arguments.max_container_depth,
        max_unpacked: arguments.max_unpacked_size,
        ..Options::default()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.unwrap_or(0)).stack_size(STACK_SIZE).build();
    let pool = pool.context("cannot start threads; try a lower --jobs")?;
    Ok(progress::while_showing(&options.progress, || pool.install(|| whydiff_compare::compare(old, new, &options)))?)
}
