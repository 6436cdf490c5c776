//! No byte can change unseen: not alone, and not behind another difference.
//!
//! These tests know nothing of how the comparison works. They alter one byte at a time and look only at the causes,
//! which shows that causes and consequences together cover every byte, and that no consequence is taken on trust.

mod common;

use std::ops::Range;

use bstr::ByteSlice;
use common::{EARLY, LATE, all_text, ar, compare, deb, fixture, gzip, kinds, on_one_thread, prose, tar, xz, zip};
use whydiff_compare::Kind;

const FAULT: &str = "reader failed";

/// A seeded sample of the offsets of `bytes`, or all of them if `WHYDIFF_EVERY_BYTE` is set.
fn offsets(bytes: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let count = if std::env::var_os("WHYDIFF_EVERY_BYTE").is_some() { usize::MAX } else { 700 };
    let mut offsets: Vec<_> = (0..bytes.len()).collect();
    fastrand::Rng::with_seed(4).shuffle(&mut offsets);
    offsets.into_iter().take(count)
}

/// The bytes that a change may pass in: the date that already differs, and the build ID, which cannot be recomputed.
fn excused(library: &[u8]) -> Vec<Range<usize>> {
    let date = library.find("built on ").unwrap();
    let length = |note: usize| usize::from(library[note - 8].max(library[note - 5]));
    let is_build_id = |note: &usize| matches!(library[note - 4..*note], [3, 0, 0, 0] | [0, 0, 0, 3]);
    let build_id = library.find_iter("GNU\0").find(is_build_id).map(|note| note + 4..note + 4 + length(note));
    build_id.into_iter().chain(Some(date..date + library[date..].find_byte(0).unwrap())).collect()
}

/// A longer date moves all that follows it. Any further change must be a cause that `--ignore timestamp` would not
/// accept, whether a bit is flipped or a byte keeps its old value and so misses the move.
fn tamper_with_library(name: &str) {
    let (old, new) = (fixture(&format!("elf/{name}.old")), fixture(&format!("elf/{name}.new")));
    assert_eq!(kinds(&compare(&old, &new)), [Kind::Timestamp]);
    let (excused, mut random) = (excused(&new), fastrand::Rng::with_seed(5));
    // DWARF does not say which string a length is the length of, so an old one cannot be told from a right one.
    let is_debug = name.ends_with("debug");
    let mut missed = Vec::new();
    for offset in offsets(&new).filter(|offset| !excused.iter().any(|range| range.contains(offset))) {
        // Before the date the files are in step, and near their ends they are again.
        let counterpart =
            if offset < excused[excused.len() - 1].start { offset } else { offset + old.len() - new.len() };
        let kept = old.get(counterpart).copied().filter(|&kept| kept != new[offset] && !is_debug);
        for value in [Some(new[offset] ^ 1 << random.u8(..8)), kept].into_iter().flatten() {
            let mut altered = new.clone();
            altered[offset] = value;
            let comparison = compare(&old, &altered);
            assert!(!all_text(&comparison.root).contains(FAULT), "byte {offset:#x} set to {value:#x}");
            if comparison.is_acceptable(&[Kind::Timestamp]) {
                missed.push(format!("{offset:#x}={value:#x}"));
            }
        }
    }
    assert!(missed.is_empty(), "{name}: these changes pass as consequences: {}", missed.join(" "));
}

macro_rules! libraries {
    ($($test:ident $name:literal)*) => { $(#[test] fn $test() { on_one_thread(|| tamper_with_library($name)) })* };
}

libraries! {
    i386 "i386" x86_64 "x86-64" aarch64 "aarch64" arm "arm" thumb "thumb" riscv32 "riscv32" riscv64 "riscv64"
    ppc64 "ppc64" ppc64le "ppc64le" s390x "s390x" ia64 "ia64"
    with_debug_information "x86-64-debug" linked_by_gnu_ld "x86-64-gnu" with_exceptions "x86-64-hosted"
}

#[test]
fn the_length_of_a_changed_string_follows_only_if_it_is_right() {
    let causes = |name: &str| kinds(&compare(&fixture("elf/lengths.old"), &fixture(&format!("elf/lengths.{name}"))));
    assert_eq!(causes("new"), [Kind::Timestamp]);
    assert_eq!(causes("code"), [Kind::Code, Kind::Timestamp]);
    assert_eq!(causes("data"), [Kind::Content, Kind::Timestamp]);
}

#[test]
fn no_byte_of_an_archive_hides_behind_a_timestamp() {
    on_one_thread(|| {
        let (text, long_name) = (prose(1, 3), "folder/".repeat(16) + "file");
        let files: &[(&str, &[u8])] = &[("one", &text), (&long_name, b"odd")];
        let members: &[(&str, &[u8])] = &[("one/", &text), ("two/", b"odd")];
        let pairs = [
            (tar(files, EARLY), tar(files, LATE)),
            (ar(members, EARLY), ar(members, LATE)),
            (zip(files, 1), zip(files, 2)),
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for (old, new) in pairs {
            let expected = compare(&old, &new);
            assert_eq!(kinds(&expected), [Kind::Timestamp]);
            for offset in offsets(&new) {
                let mut altered = new.clone();
                altered[offset] ^= 1 << random.u8(..8);
                assert_ne!(
                    compare(&old, &altered).causes,
                    expected.causes,
                    "byte {offset:#x} of {:?}",
                    new[..8].as_bstr()
                );
            }
        }
    });
}

fn samples() -> Vec<Vec<u8>> {
    let text = prose(2, 6);
    let files: &[(&str, &[u8])] = &[("one", &text), ("two", b"\0\x01\x02")];
    let streams = [gzip(&text, 6, EARLY), xz(&text), zstd::encode_all(&text[..], 3).unwrap()];
    let others =
        [tar(files, EARLY), ar(files, EARLY), zip(files, 1), deb(files, files, EARLY), fixture("elf/x86-64.old"), text];
    streams.into_iter().chain(others).collect()
}

#[test]
fn changing_any_one_byte_is_a_difference_with_something_to_show() {
    on_one_thread(|| {
        let mut random = fastrand::Rng::with_seed(7);
        for sample in samples() {
            assert!(compare(&sample, &sample).causes.is_empty());
            for offset in offsets(&sample) {
                let mut altered = sample.clone();
                altered[offset] ^= random.u8(1..);
                let comparison = compare(&sample, &altered);
                let place = format!("byte {offset:#x} of {:?}", sample[..8].as_bstr());
                assert!(!comparison.causes.is_empty() && !comparison.root.is_empty(), "{place}");
                assert!(!all_text(&comparison.root).contains(FAULT), "{place}");
            }
        }
    });
}

#[test]
fn a_file_cut_anywhere_is_a_difference() {
    on_one_thread(|| {
        for sample in samples() {
            for length in (0..sample.len()).step_by(23) {
                let comparison = compare(&sample, &sample[..length]);
                assert!(!comparison.causes.is_empty(), "{length} bytes of {:?}", sample[..8].as_bstr());
                assert!(!all_text(&comparison.root).contains(FAULT));
            }
        }
    });
}
