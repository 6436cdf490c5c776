//! A cut or damaged file of any format differs, and its report says what could not be read.

use std::fs;
use std::path::Path;

use whydiff_compare::{Node, Options};
use whydiff_formats::{Budget, Codec, Input, identify};

use crate::common::{EARLY, ar, compare_with, deb, fixture, on_one_thread, prose, tar, zip};
use crate::{CODECS, MIR, Scratch, compress};

const COMPLAINTS: [&str; 5] =
    ["cannot be read as", "breaks off", "Not compared as", "formats differ", "Compared as blocks and records"];

/// A file of each format, with its name.
fn samples() -> Vec<(String, Vec<u8>)> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let text = prose(1, 20);
    let files: &[(&str, &[u8])] = &[("one", &text), ("two", &text)];
    let module = |name: &str| fs::read(crates.join("whydiff-ir/tests/modules").join(name)).unwrap();
    let made = [
        ("tar", tar(files, EARLY)),
        ("ar", ar(files, EARLY)),
        ("zip", zip(files, 1)),
        ("deb", deb(files, files, EARLY)),
        ("ELF", fixture("elf/x86-64-debug.old")),
        ("big-endian ELF", fixture("elf/ppc64.old")),
        ("bitcode", module("debug-22.bc")),
        ("IR", module("debug-22.ll")),
        ("MIR", MIR.into()),
        ("text", prose(2, 23)),
    ];
    let mut samples = made.map(|(name, bytes)| (name.to_owned(), bytes)).to_vec();
    samples.extend(CODECS.map(|codec| (format!("{codec:?}"), compress(codec, &text))));
    for entry in crates.join("whydiff-compare/tests/formats").read_dir().unwrap().flatten() {
        if let Some(name) = entry.file_name().to_str().unwrap().strip_suffix(".base.gz") {
            let stored = fs::read(entry.path()).unwrap().into();
            samples.push((name.into(), Codec::Gzip.unpack(&stored, 0, &Budget::default()).unwrap().0.into()));
        }
    }
    assert!(samples.len() > 40);
    samples
}

fn comments(node: &Node) -> String {
    node.children.iter().fold(node.comments.join("\n"), |text, child| text + "\n" + &comments(child))
}

/// The comments of a comparison that must find a cause, and meet no panic.
fn compare_damaged(sound: &[u8], damaged: &[u8], what: &str) -> String {
    let comparison = compare_with(sound, damaged, &Options { max_unpacked: Some(8 << 20), ..Options::default() });
    let comments = comments(&comparison.root);
    assert!(!comparison.causes.is_empty(), "{what} passes as the same");
    assert!(!comments.contains("please report"), "{what} makes its reader panic");
    comments
}

/// Where the zeros at the end begin. A file that is cut after that has lost only padding.
fn used(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).unwrap()
}

#[test]
fn a_cut_file_is_said_to_be_unreadable() {
    on_one_thread(|| {
        let mut silent = Vec::new();
        for (name, sample) in samples() {
            let format = identify(&Input { bytes: sample.clone().into(), ..Input::default() }).name;
            let lengths = (1..=24).map(|part| used(&sample) * part / 25);
            let says_so = |&length: &usize| {
                let comments = compare_damaged(&sample, &sample[..length], &format!("{name}, cut at {length},"));
                COMPLAINTS.iter().any(|complaint| comments.contains(complaint))
            };
            // A cut between two members, sections or lines can leave a sound file.
            let (_, unsaid): (Vec<_>, Vec<_>) = lengths.partition(says_so);
            if unsaid.len() > if format.starts_with("LLVM") { 12 } else { 2 } {
                silent.push(format!("{name} at {unsaid:?}"));
            }
        }
        assert!(silent.is_empty(), "{silent:#?}");
    });
}

#[test]
fn a_cut_document_says_so_whatever_it_is_compared_with() {
    let digest = "0".repeat(64);
    let changes = format!("Format: 1.8\nSource: x\nChecksums-Sha256:\n {digest} 1 a\n {digest} 1 b\nFiles:\n");
    let line = |name| format!(" {} 1 misc optional {name}\n", &digest[..32]);
    let (first, all) = (changes.clone() + &line("a"), changes + &line("a") + &line("b"));
    let signed = format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{all}\n-----BEGIN PGP SIGNATURE-----\n");
    let is_said =
        |other: &str, text: &str| compare_damaged(other.as_bytes(), text.as_bytes(), text).contains("breaks off");
    for (other, cut) in
        [("<p>\n", "<?xml version='1.0'?>\n<a>\n<b/>\n"), ("<p>\n", "<html><a href"), (&all, &first), (&all, &signed)]
    {
        assert!(is_said(other, cut), "{cut}");
    }
    let whole = ["<?xml version='1.0'?>\n<a/>\n<!-- end -->", "<?xml version='1.0'?><a><b/></a>", "<html><p>a < b\n"];
    for (other, whole) in whole.map(|whole| ("<p>\n", whole)).into_iter().chain([
        ("one\ntwo\n", "one\n"),
        ("one\n", "one"),
        ("1.2.1", "1.2"),
    ]) {
        assert!(!is_said(other, whole), "{whole}");
    }
    assert!(!is_said(&all.replace("x\n", "y\n"), &all));
}

#[test]
fn absurd_counts_sizes_and_offsets_are_differences() {
    const VALUES: [u64; 6] = [0, u64::MAX, u64::MAX - 7, i64::MAX as u64, 1 << 63, 1 << 62];
    on_one_thread(|| {
        for (name, sample) in samples() {
            let mut random = fastrand::Rng::with_seed(10);
            let places: Vec<_> = (0..sample.len() - 8).filter(|&at| sample[at] != 0).collect();
            for _ in 0..60 {
                let width = 1 << random.usize(1..4);
                let at = places[random.usize(..places.len())] / width * width;
                let value = VALUES[random.usize(..VALUES.len())] >> (64 - 8 * width);
                let mut damaged = sample.clone();
                damaged[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
                if random.bool() {
                    damaged[at..at + width].reverse();
                }
                if damaged != sample {
                    compare_damaged(&sample, &damaged, &format!("{name}, with {value:#x} at {at:#x},"));
                }
            }
        }
    });
}

#[test]
fn a_mach_o_section_may_claim_the_last_address() {
    let mut sections = 0;
    for (name, sample) in samples().into_iter().filter(|(name, _)| name.starts_with("macho")) {
        // A section's header has its own name, its segment's, and its address.
        let names = (16..sample.len() - 24).filter(|&at| sample[at..].starts_with(b"__") && sample[at - 16] == b'_');
        for at in names.filter(|at| at % 8 == 0) {
            let mut damaged = sample.clone();
            damaged[at + 16..at + 24].fill(0xff);
            compare_damaged(&sample, &damaged, &format!("{name}, with an address at {at:#x},"));
            sections += 1;
        }
    }
    assert!(sections > 10);
}

#[test]
fn the_commands_end_with_their_own_statuses() {
    for (name, sample) in samples() {
        let scratch = Scratch::with(&sample, &sample[..used(&sample) * 5 / 7]);
        scratch.run_capped("a b", crate::CAPS).ends(1, "");
        let shown = scratch.run_capped("show b", crate::CAPS);
        let status = shown.status.filter(|&status| status == 0).unwrap_or(2);
        assert!(status == 0 || shown.errors.starts_with("whydiff: "), "{name}: {}", shown.errors);
        shown.ends(status, "");
    }
}
