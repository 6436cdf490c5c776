//! Damaged and hostile inputs, full disks, interrupts and odd names, through the binary.

mod bombs;
#[path = "../common/mod.rs"]
mod common;
mod damaged;
mod help;
mod interrupts;
mod names;
mod nesting;
mod outputs;
mod sharing;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::Folder;
use whydiff_formats::Codec;

const MIR: &str = "# RUN: llc -mtriple=riscv64 %s\n---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
                   %7:gpr = ADDI $x0, 1\n    $x10 = COPY %7\n    PseudoRET implicit $x10\n...\n";

/// Far above what any of these runs needs, and far below what one would take that a limit did not stop.
const CAPS: &[Cap] = &[Cap::Memory(3 << 30), Cap::ProcessorSeconds(30)];
const CODECS: [Codec; 6] = [Codec::Gzip, Codec::Xz, Codec::Lzma, Codec::Zstd, Codec::Bzip2, Codec::Lz4];

fn compress(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    fn through<W: Write>(mut encoder: W, bytes: &[u8]) -> W {
        encoder.write_all(bytes).map(|()| encoder).unwrap()
    }
    match codec {
        Codec::Gzip => common::gzip(bytes, 6, 0),
        Codec::Xz => common::xz(bytes),
        Codec::Lzma => {
            let stream =
                liblzma::stream::Stream::new_lzma_encoder(&liblzma::stream::LzmaOptions::new_preset(0).unwrap());
            through(liblzma::write::XzEncoder::new_stream(Vec::new(), stream.unwrap()), bytes).finish().unwrap()
        }
        Codec::Zstd => zstd::encode_all(bytes, 1).unwrap(),
        Codec::Bzip2 => through(bzip2::write::BzEncoder::new(Vec::new(), Default::default()), bytes).finish().unwrap(),
        Codec::Lz4 => through(lz4_flex::frame::FrameEncoder::new(Vec::new()), bytes).finish().unwrap(),
        Codec::Stored | Codec::Deflate | Codec::Zlib => unreachable!("it is no format of its own"),
    }
}

/// A folder to run in, with a `TMPDIR` of its own.
struct Scratch(Folder);

/// The files `a` and `b`, which `make` builds around a digit that differs.
fn pair<B: AsRef<[u8]>>(make: impl Fn(&str) -> B) -> Scratch {
    Scratch::with(make("1"), make("2"))
}

struct Run {
    /// `None` if a signal ended it.
    status: Option<i32>,
    out: String,
    errors: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), errors: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    fn ends(&self, status: i32, words: &str) {
        let all = format!("{}{}", self.errors, self.out);
        let start: String = all.chars().take(2000).collect();
        assert!(
            self.status == Some(status) && all.contains(words),
            "status {:?}, not {status} and {words:?}: {start}",
            self.status
        );
        assert!(!all.contains("please report"), "{start}");
    }
}

impl Scratch {
    /// With the files `a` and `b`.
    fn with(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        let scratch = Self(Folder::new());
        fs::create_dir(scratch.path("tmp")).unwrap();
        scratch.write("a", old);
        scratch.write("b", new);
        scratch
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path("").join(name)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whydiff"));
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env("TMPDIR", self.path("tmp"))
            .env("RAYON_NUM_THREADS", "2");
        command
    }

    fn run(&self, line: &str) -> Run {
        self.command(line.split(' ')).output().unwrap().into()
    }

    fn run_capped(&self, line: &str, caps: &'static [Cap]) -> Run {
        let mut command = self.command(line.split(' '));
        // SAFETY: `setrlimit` may be called between fork and exec.
        unsafe { command.pre_exec(|| caps.iter().try_for_each(Cap::apply)) }.output().unwrap().into()
    }

    /// Every file and folder below it, with each file's bytes.
    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut all, mut waiting) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = waiting.pop() {
            waiting.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            all.insert(path.clone(), if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() });
        }
        all
    }
}

/// What the system lets a run use.
enum Cap {
    /// Past this many bytes in one file, writes fail as on a full disk.
    FileSize(u64),
    Memory(u64),
    ProcessorSeconds(u64),
}

impl Cap {
    fn apply(&self) -> std::io::Result<()> {
        let (resource, most) = match *self {
            Self::FileSize(most) => (libc::RLIMIT_FSIZE, most),
            Self::Memory(most) => (libc::RLIMIT_DATA, most),
            Self::ProcessorSeconds(most) => (libc::RLIMIT_CPU, most),
        };
        // SAFETY: the call only reads the limit that it is given.
        match unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    }
}
