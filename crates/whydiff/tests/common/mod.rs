//! Building small archives, and comparing bytes through the library.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use whydiff_compare::{Comparison, Kind, Node, Options};

pub const EARLY: u64 = 1_600_000_002;
pub const LATE: u64 = 1_700_000_004;

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

pub fn compare_with(old: &[u8], new: &[u8], options: &Options) -> Comparison {
    whydiff_compare::compare_bytes(old.to_vec().into(), new.to_vec().into(), options).unwrap()
}

pub fn compare(old: &[u8], new: &[u8]) -> Comparison {
    compare_with(old, new, &Options::default())
}

/// Runs many small comparisons on one thread, where they are quickest.
pub fn on_one_thread(test: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(test);
}

pub fn kinds(comparison: &Comparison) -> Vec<Kind> {
    let mut kinds: Vec<_> = comparison.causes.iter().map(|cause| cause.kind).collect();
    kinds.dedup();
    kinds
}

/// All the names, comments and diffs of a tree.
pub fn all_text(node: &Node) -> String {
    let own = format!("{}\n{}\n{}\n{}", node.names.old, node.names.new, node.comments.join("\n"), node.diff);
    node.children.iter().fold(own, |text, child| text + &all_text(child))
}

pub fn prose(seed: u64, lines: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut line = || (0..40).map(|_| random.lowercase()).chain(['\n']).collect::<String>();
    (0..lines).map(|_| line()).collect::<String>().into_bytes()
}

pub type Files<'a> = &'a [(&'a str, &'a [u8])];

pub fn tar_with(files: Files<'_>, edit: impl Fn(&mut tar::Header)) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(EARLY);
        edit(&mut header);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn tar(files: Files<'_>, time: u64) -> Vec<u8> {
    tar_with(files, |header| header.set_mtime(time))
}

pub fn ar(files: Files<'_>, time: u64) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, content) in files {
        writeln!(archive, "{name:<16}{time:<12}{:<6}{:<6}{:<8}{:<10}`", 0, 0, 100644, content.len()).unwrap();
        archive.extend_from_slice(content);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

pub fn gzip(content: &[u8], level: u32, time: u64) -> Vec<u8> {
    let mut stream = flate2::GzBuilder::new().mtime(time as u32).write(Vec::new(), flate2::Compression::new(level));
    stream.write_all(content).unwrap();
    stream.finish().unwrap()
}

pub fn xz(content: &[u8]) -> Vec<u8> {
    liblzma::encode_all(content, 0).unwrap()
}

/// A zip archive of stored members, dated on `day` of January 2020.
pub fn zip(files: Files<'_>, day: u16) -> Vec<u8> {
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in files {
        let (size, offset) = ((content.len() as u32).to_le_bytes(), (archive.len() as u32).to_le_bytes());
        let mut crc = flate2::Crc::new();
        crc.update(content);
        let (date, name_length) = ((40 << 9 | 1 << 5 | day).to_le_bytes(), (name.len() as u16).to_le_bytes());
        let shared =
            [&[10, 0, 0, 0, 0, 0, 0, 0][..], &date, &crc.sum().to_le_bytes(), &size, &size, &name_length, &[0, 0]]
                .concat();
        archive.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), content].concat());
        directory.extend([b"PK\x01\x02\x1e\x03", &shared[..], &[0; 8], b"\xa4\x81", &offset, name.as_bytes()].concat());
    }
    let (count, size, offset) = (files.len() as u16, directory.len() as u32, archive.len() as u32);
    let (count, size, offset) = (count.to_le_bytes(), size.to_le_bytes(), offset.to_le_bytes());
    [&archive[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &size, &offset, &[0, 0]].concat()
}

/// A Debian package whose `md5sums` describes `summed`.
pub fn deb(files: Files<'_>, summed: Files<'_>, time: u64) -> Vec<u8> {
    let line =
        |(name, content): &(&str, &[u8])| format!("{}  {name}\n", whydiff_formats::checksums::Measure::Md5.of(content));
    let sums: String = summed.iter().map(line).collect();
    let control = xz(&tar(&[("control", b"Package: demo\n"), ("md5sums", sums.as_bytes())], time));
    ar(&[("debian-binary", b"2.0\n"), ("control.tar.xz", &control), ("data.tar.xz", &xz(&tar(files, time)))], time)
}
