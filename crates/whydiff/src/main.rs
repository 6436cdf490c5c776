//! The whydiff command line.

mod commands;
mod output;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    match commands::Cli::parse().run() {
        Ok(status) => status,
        Err(error) => {
            eprintln!("whydiff: {error:#}");
            ExitCode::from(TROUBLE)
        }
    }
}
