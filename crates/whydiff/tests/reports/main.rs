//! diffoscope's flags, the report formats, stored reports and `summarize`, through the binary.

mod callers;
mod debug_packages;
mod exclusions;
mod formats;
mod stored;
mod summarize;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A folder to run in.
struct Scratch(tempfile::TempDir);

struct Run {
    status: i32,
    out: String,
    errors: String,
}

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_whydiff"), scratch.path("diffoscope")).unwrap();
        scratch
    }

    /// With the files `a` and `b`.
    fn with(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write("a", old);
        scratch.write("b", new);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run_program(&self, program: &Path, arguments: &[&str]) -> Run {
        let output = Command::new(program).args(arguments).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap(), out: text(output.stdout), errors: text(output.stderr) }
    }

    fn whydiff(&self, line: &str) -> Run {
        self.run_program(Path::new(env!("CARGO_BIN_EXE_whydiff")), &line.split(' ').collect::<Vec<_>>())
    }

    fn diffoscope(&self, line: &str) -> Run {
        self.run_program(&self.path("diffoscope"), &line.split(' ').collect::<Vec<_>>())
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.whydiff(&format!("--json - {line}")).out).unwrap()
    }

    /// The kinds of the causes, in order.
    fn kinds(&self, line: &str) -> Vec<String> {
        let report = self.json(line);
        report["causes"].as_array().unwrap().iter().map(|cause| cause["kind"].as_str().unwrap().into()).collect()
    }
}

fn tar(time: u64, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(time);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut stream = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut stream, bytes).unwrap();
    stream.finish().unwrap()
}

fn numbered(word: &str, count: usize) -> String {
    (0..count).map(|number| format!("{word} {number}\n")).collect()
}
