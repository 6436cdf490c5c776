//! The whydiff command line.

mod commands;
mod input;
mod output;
mod progress;
mod signals;
mod temporary;

use std::io::{self, Write};
use std::panic;
use std::process::ExitCode;

use whydiff_formats::text::printable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    signals::catch_faults();
    panic::set_hook(Box::new(|fault| complain(&format!("internal fault, please report it: {fault}"))));
    match panic::catch_unwind(commands::run) {
        Ok(Ok(status)) => return status,
        Ok(Err(error)) => complain(&format!("{error:#}")),
        Err(_) => {}
    }
    ExitCode::from(TROUBLE)
}

/// A message may quote its input, and the line of it that is at fault.
fn complain(message: &str) {
    let lines: Vec<_> = message.lines().map(|line| printable(line.as_bytes())).collect();
    // With the disk full this may fail too, and the status still tells.
    _ = writeln!(io::stderr(), "whydiff: {}", lines.join("\n"));
}
