//! Each format names the right causes, and lets no byte hide behind another. `formats/make.py` makes the fixtures.

#[path = "formats/folds.rs"]
mod folds;
#[path = "formats/handmade.rs"]
mod handmade;

use std::collections::BTreeSet;
use std::path::Path;

use whydiff_compare::Kind::{Code, Content, Order, Timestamp};
use whydiff_compare::{Comparison, Kind, Node, Options, compare_bytes};
use whydiff_formats::{Budget, Codec};

const MOST_MUTATIONS: usize = 300;

fn fixture(format: &str, build: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}.{build}.gz"));
    Codec::Gzip.unpack(&std::fs::read(path).unwrap().into(), 0, &Budget::default()).unwrap().0.into()
}

fn comparison(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Comparison {
    let bytes = |content: &[u8]| bytes::Bytes::copy_from_slice(content);
    compare_bytes(bytes(old.as_ref()), bytes(new.as_ref()), &Options::default()).unwrap()
}

fn kinds(comparison: &Comparison) -> Vec<Kind> {
    comparison.causes.iter().map(|cause| cause.kind).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The causes and what the report shows of them, without what follows from them.
fn account(comparison: &Comparison) -> String {
    fn add(node: &Node, text: &mut String) {
        text.extend(node.comments.iter().filter(|comment| !comment.starts_with("follows: ")).map(String::as_str));
        text.push_str(&node.diff);
        node.children.iter().for_each(|child| add(child, text));
    }
    let mut text: String =
        comparison.causes.iter().map(|c| format!("{} {} {:?}\n", c.kind, c.summary, c.places)).collect();
    add(&comparison.root, &mut text);
    text
}

/// A later build gives `noise`, and an edit gives one more cause, of `kind`, at `place`.
fn check_causes(format: &str, noise: &[Kind], kind: Kind, place: &str) {
    let later = comparison(fixture(format, "base"), fixture(format, "later"));
    assert_eq!(kinds(&later), noise, "{}", account(&later));
    let edited = comparison(fixture(format, "base"), fixture(format, "edited"));
    let real: Vec<_> = edited.causes.iter().filter(|cause| cause.kind != Timestamp).collect();
    let is_there =
        |cause: &&whydiff_compare::Cause| cause.kind == kind && cause.places.concat().concat().contains(place);
    assert!(real.iter().any(is_there) && real.len() == noise.len(), "{}", account(&edited));
}

/// On a pair that differs already, changes one more byte at a time.
fn check_accounting(format: &str) {
    let (base, later) = (fixture(format, "base"), fixture(format, "later"));
    let before = account(&comparison(&base, &later));
    let mut random = fastrand::Rng::with_seed(6);
    // Images are mostly zeros, so most changes go near other bytes.
    let is_near_data = |at: usize| later[at.saturating_sub(8)..later.len().min(at + 8)].iter().any(|&byte| byte != 0);
    let mut places: Vec<_> =
        (0..later.len()).filter(|&at| is_near_data(at) || random.usize(..later.len()) < 60).collect();
    random.shuffle(&mut places);
    places.truncate(MOST_MUTATIONS);
    places.push(later.len());
    places.retain(|&at| {
        let mut changed = later.clone();
        match changed.get_mut(at) {
            Some(byte) => *byte ^= 1 << random.u8(..8),
            None => changed.push(b' '),
        }
        let after = account(&comparison(&base, &changed));
        assert!(!after.contains("reader failed"), "the reader fails on a change at {at:#x}");
        after == before && !cannot_be_recomputed(&later, &changed)
    });
    places.sort_unstable();
    assert!(places.is_empty(), "changes at {places:x?} go unnoticed");
}

/// A bit that a decompressor ignores follows from a changed payload, and an identifier from any change.
fn cannot_be_recomputed(later: &[u8], changed: &[u8]) -> bool {
    let is_excused =
        |cause: &whydiff_compare::Cause| cause.kind == Kind::Compression || cause.places == [["file identifier"]];
    comparison(later, changed).causes.iter().all(is_excused)
}

macro_rules! formats {
    ($($test:ident $format:literal: $noise:expr, $kind:expr, $place:literal;)*) => {$(
        mod $test {
            use super::*;

            #[test]
            fn names_its_causes() {
                check_causes($format, &$noise, $kind, $place);
            }

            #[test]
            fn accounts_for_every_byte() {
                check_accounting($format);
            }
        }
    )*};
}

formats! {
    json "json": [Timestamp], Content, "";
    xml "xml": [Timestamp], Content, "";
    mo "mo": [Timestamp], Content, "messages";
    png "png": [Timestamp], Content, "pixels";
    pdf "pdf": [Timestamp], Content, "stream of object 4";
    sqlite "sqlite": [Content], Content, "table t";
    tzif "tzif": [Content], Content, "rules";
    pyc "pyc": [Timestamp], Code, "code f";
    class "class": [Timestamp], Code, "method limit";
    wasm "wasm": [Timestamp], Code, "function limit";
    pe "pe": [Timestamp], Code, "function limit";
    macho "macho": [Timestamp], Code, "function _limit";
    linux "linux": [Timestamp], Code, "vmlinux";
    cpio "cpio": [Timestamp], Content, "app.conf";
    cpio_old "cpio-old": [Timestamp], Content, "app.conf";
    cpio_binary "cpio-binary": [Timestamp], Content, "app.conf";
    rpm "rpm": [Timestamp], Content, "app.conf";
    apk "apk": [Timestamp], Content, "app.conf";
    gem "gem": [Timestamp], Content, "app.conf";
    conda "conda": [Timestamp], Content, "app.conf";
    jar "jar": [Timestamp], Content, "app.conf";
    oci "oci": [Timestamp], Content, "layer 2";
    docker "docker": [Timestamp], Content, "layer 1";
    squashfs "squashfs": [Timestamp], Content, "app.conf";
    squashfs_plain "squashfs-plain": [Timestamp], Content, "app.conf";
    iso "iso": [Timestamp], Content, "app.conf";
    ext2 "ext2": [Timestamp], Content, "app.conf";
    ext4_meta "ext4-meta": [Timestamp], Content, "app.conf";
    ext4_attributes "ext4-xattr": [Timestamp], Content, "app.conf";
    squashfs_attributes "squashfs-xattr": [Timestamp], Content, "app.conf";
    squashfs_lzo "squashfs-lzo": [Timestamp], Content, "app.conf";
    ipk "ipk": [Timestamp], Content, "app.conf";
    jmod "jmod": [Timestamp], Content, "app.conf";
    rust_crate "crate": [Timestamp], Content, "app.conf";
    rlib "rlib": [Timestamp], Code, "limit";
    android "android": [Timestamp], Content, "XML";
    pdf_packed "pdf-packed": [Timestamp], Content, "stream of object";
    ext4 "ext4": [Timestamp], Content, "app.conf";
}

#[test]
fn json_tells_order_values_and_white_space_apart() {
    let old = r#"{"a": {"x": 1}, "b": {"x": 2}, "at": "2020-01-02"}"#;
    for (new, expected) in [
        (r#"{"b": {"x": 2}, "a": {"x": 1}, "at": "2020-01-02"}"#, &[Order][..]),
        (r#"{"a": {"x": 2}, "b": {"x": 1}, "at": "2020-01-02"}"#, &[Content]),
        (r#"{"a": {"x": 1}, "n": 0, "b": {"x": 2}, "at": "2020-01-02"}"#, &[Content]),
        (r#"{"b": {"x": 3}, "a": {"x": 1}, "at": "2020-01-02"}"#, &[Content, Order]),
        (r#"{"a": {"x": 1}, "b": {"x": 2 }, "at": "2021-01-02"}"#, &[Content, Timestamp]),
        ("\u{feff}{\"a\": {\"x\": 1}, \"b\": {\"x\": 2}, \"at\": \"2021-01-02\"}", &[Content, Timestamp]),
    ] {
        assert_eq!(kinds(&comparison(old, new)), expected, "{new}");
    }
}

#[test]
fn of_two_equal_json_keys_the_last_counts_so_their_order_is_content() {
    assert_eq!(kinds(&comparison(r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#)), [Content]);
}

#[test]
fn json_that_nests_too_deep_is_refused() {
    let nested = |value: &str| format!("{}{value}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert!(account(&comparison(nested("1"), nested("2"))).contains("more than 512 levels"));
}

#[test]
fn markup_on_one_line_shows_only_the_element_that_changed() {
    let page = |attributes: &str, text: &str| format!("<r>{}<p {attributes}>{text}</p></r>", "<i>same</i>".repeat(99));
    assert_eq!(kinds(&comparison(page("a='1' b='2'", "x"), page("b='2' a='1'", "x"))), [Order]);
    let edited = comparison(page("a='1'", "x"), page("a='1'", "y"));
    assert!(edited.root.diff.contains("\n+<p a='1'>y</p>"), "{}", edited.root.diff);
}

#[test]
fn a_thin_file_is_compared_with_its_part_of_a_universal_one() {
    let thin = fixture("macho", "edited");
    let header = [0xcafe_babe, 1, 0x100_000c, 0, 32, thin.len() as u32, 5, 0].map(u32::to_be_bytes);
    let universal = comparison(fixture("macho", "later"), [header.as_flattened(), &thin].concat());
    assert!(account(&universal).contains("function _limit"), "{}", account(&universal));
}

#[test]
fn a_pdf_stream_is_read_through_its_filters() {
    let page = |data: &str| {
        format!("%PDF-1.4\n1 0 obj\n<< /Filter [/ASCII85Decode /FlateDecode] >>\nstream\n{data}~>\nendstream\nendobj\n")
    };
    let edited = comparison(page(r#"Gb!7(cV)ef#g)'-!"ElKHi"#), page(r#"Gb!52aXBbUePlgriW9)pb6(W"#));
    assert!(account(&edited).contains("-(one) Tj\n+(three) Tj"), "{}", account(&edited));
}

/// The ways in which editors save a text.
const SAVERS: [fn(&str) -> String; 4] =
    [str::to_owned, |text| text.replace('\n', "\r\n"), |text| format!("\u{feff}{text}"), |text| text.trim_end().into()];

#[test]
fn a_list_of_checksums_is_checked_however_it_was_saved() {
    for save in SAVERS {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["1", "22"].map(|content| {
            let side = folder.path().join(content);
            let digest = whydiff_formats::checksums::Measure::Md5.of(content.as_bytes());
            std::fs::create_dir(&side).unwrap();
            std::fs::write(side.join("f"), content).unwrap();
            std::fs::write(side.join("md5sums"), save(&format!("{digest}  f\n"))).unwrap();
            side
        });
        let found = whydiff_compare::compare(&old, &new, &Options::default()).unwrap();
        assert_eq!(found.causes.iter().filter(|cause| cause.kind == Content).count(), 1, "{}", account(&found));
    }
}

#[test]
fn a_jar_manifest_is_unfolded_however_it_was_saved() {
    for save in SAVERS {
        let manifest = |last: &str| save(&format!("Manifest-Version: 1.0\nClass-Path: {:a<56},lib\n {last}.jar\n", ""));
        assert!(comparison(manifest("one"), manifest("two")).root.diff.contains("+\tlibtwo.jar"));
    }
}

#[test]
fn the_long_names_of_a_windows_library_end_with_a_zero() {
    let member = |name: &str, text: &str| format!("{name:16}{:32}{:<10}`\n{text}", "", text.len());
    let library =
        |text| format!("!<arch>\n{}{}{}", member("//", "one.obj\0two.obj\0"), member("/0", text), member("/8", "ok"));
    assert_eq!(comparison(library("ab"), library("cd")).causes[0].places, [["one.obj"]]);
}

#[test]
fn the_parts_of_a_conda_package_pair_across_builds() {
    let renamed = bstr::ByteSlice::replace(&fixture("conda", "edited")[..], "-app.tar", "-new.tar");
    let found = comparison(fixture("conda", "later"), renamed);
    assert_eq!(kinds(&found), [Content]);
    assert!(account(&found).contains("+limit = 90"), "{}", account(&found));
}
