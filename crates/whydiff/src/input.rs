//! What commands read besides their operands: stored reports, files of arguments, and the files that an operand lists.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use whydiff_compare::Comparison;
use whydiff_formats::{Artifact, Budget, Content, Input, identify};
use whydiff_report::stored;

/// Far above the largest `.changes` file.
const LARGEST_LIST: u64 = 4 << 20;

/// The files beside `path` that it lists, as a `.changes` file does. They are inputs too.
pub fn listed_files(path: &Path) -> Vec<PathBuf> {
    let read = || {
        let size = path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_LIST)?.len();
        let budget = Budget::default();
        let bytes = Content::File { path: path.into(), size }.load(&budget).ok()?;
        let input = Input { bytes, folder: path.parent().map(Path::to_owned), ..Input::default() };
        let format = Some(identify(&input)).filter(|format| format.lists_files())?;
        let Artifact::Container(list) = format.open(&input, &budget).ok()? else { return None };
        let on_disk = |content| if let Content::File { path, .. } = content { Some(path) } else { None };
        Some(list.members.into_iter().filter_map(|member| on_disk(member.content)).collect())
    };
    read().unwrap_or_default()
}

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
