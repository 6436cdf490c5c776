//! What commands read besides their operands: stored reports, and files of arguments.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{fs, io};

use anyhow::Context;
use whydiff_compare::Comparison;
use whydiff_report::stored;

/// Reads a JSON report from a file, or from standard input for `-`.
pub fn read_report(path: &Path, full: bool) -> anyhow::Result<Comparison> {
    let read = || {
        let mut bytes = Vec::new();
        match path == Path::new("-") {
            true => _ = io::stdin().read_to_end(&mut bytes)?,
            false => bytes = fs::read(path)?,
        }
        anyhow::Ok(stored::read(&bytes, full)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The command line, with each `@FILE` replaced by that file's lines. If there is no such file it stays as it is,
/// as it may be a function of LLVM's or a package of npm's.
pub fn arguments() -> anyhow::Result<Vec<OsString>> {
    let (mut all, mut are_operands) = (Vec::new(), false);
    for argument in std::env::args_os() {
        are_operands |= argument == "--";
        let named = argument.as_bytes().strip_prefix(b"@").map(|name| Path::new(std::ffi::OsStr::from_bytes(name)));
        let Some(path) = named.filter(|path| !are_operands && path.exists() && !path.is_dir()) else {
            all.push(argument);
            continue;
        };
        let bytes = fs::read(path).with_context(|| format!("cannot read arguments from {}", path.display()))?;
        let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).split(|byte| b"\r\n".contains(byte));
        all.extend(lines.filter(|line| !line.is_empty()).map(|line| OsString::from_vec(line.to_vec())));
    }
    Ok(all)
}
