//! What the comparison makes of archives, text, folders and executables whose differences are known.

mod common;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use common::{
    EARLY, Files, Folder, LATE, all_text, ar, compare, compare_with, deb, fixture, gzip, kinds, prose, tar, tar_with,
    xz, zip,
};
use whydiff_compare::Kind::{
    Added, BuildPath, Code, Compression, Content, Order, Ownership, Permissions, Removed, Timestamp,
};
use whydiff_compare::{Comparison, Options};
use whydiff_formats::checksums::Measure;

fn whydiff<const N: usize>(words: [&dyn AsRef<std::ffi::OsStr>; N]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_whydiff")).args(words.map(AsRef::as_ref)).output().unwrap()
}

fn last_places(comparison: &Comparison) -> Vec<&str> {
    comparison.causes.iter().flat_map(|cause| &cause.places).filter_map(|place| Some(place.last()?.as_str())).collect()
}

#[test]
fn each_kind_of_metadata_has_its_own_cause() {
    let (one, two) = (prose(1, 5), prose(2, 5));
    let files: Files<'_> = &[("one", &one), ("two", &two)];
    let plain = tar(files, EARLY);
    for (new, expected) in [
        (tar(files, LATE), Timestamp),
        (tar(&[files[1], files[0]], EARLY), Order),
        (tar_with(files, |header| header.set_uid(1000)), Ownership),
        (tar_with(files, |header| header.set_mode(0o4755)), Permissions),
        (tar(&files[..1], EARLY), Removed),
        (tar(&[files[0], files[1], ("three", b"")], EARLY), Added),
        ([&plain[..], b"stowaway"].concat(), Content),
    ] {
        assert_eq!(kinds(&compare(&plain, &new)), [expected]);
    }
}

#[test]
fn a_stream_tells_its_time_from_its_level_and_its_tail() {
    let text = prose(1, 200);
    let old = gzip(&text, 9, EARLY);
    assert_eq!(kinds(&compare(&old, &gzip(&text, 9, LATE))), [Timestamp]);
    assert_eq!(kinds(&compare(&old, &gzip(&text, 1, EARLY))), [Compression]);
    assert_eq!(kinds(&compare(&old, &[&old[..], b"tail"].concat())), [Content]);
    let halves = [gzip(&text[..999], 9, EARLY), gzip(&text[999..], 9, EARLY)].concat();
    assert_eq!(kinds(&compare(&old, &halves)), [Compression]);
    assert_eq!(kinds(&compare(&xz(&text), &zstd::encode_all(&text[..], 3).unwrap())), [Compression]);
}

#[test]
fn the_first_of_two_members_with_one_name_counts() {
    let files = |first: &'static [u8]| [("twice", first), ("twice", &b"last\n"[..])];
    let (old, new) = (files(b"one\n"), files(b"two\n"));
    for comparison in [compare(&tar(&old, EARLY), &tar(&new, EARLY)), compare(&zip(&old, 1), &zip(&new, 1))] {
        assert_eq!((kinds(&comparison), last_places(&comparison)), (vec![Content], vec!["twice"]));
    }
}

#[test]
fn renamed_members_are_compared_with_each_other() {
    let (text, other) = (prose(1, 40), prose(2, 40));
    let edited = [&text[..], b"one more line\n"].concat();
    let old = tar(&[("libx.so.1.2", b"old\n"), ("notes", &text)], EARLY);
    let comparison = compare(&old, &tar(&[("libx.so.1.3", b"new\n"), ("README", &edited)], EARLY));
    assert_eq!(kinds(&comparison), [Content]);
    assert!(["-old\n+new\n", "+one more line\n"].iter().all(|change| all_text(&comparison.root).contains(change)));
    let unrelated = compare(&tar(&[("notes", &text)], EARLY), &tar(&[("README", &other)], EARLY));
    assert_eq!(kinds(&unrelated), [Added, Removed]);
}

#[test]
fn a_checksum_follows_only_if_it_is_right() {
    let (old, new): (Files<'_>, Files<'_>) = (&[("etc/x", b"no\n")], &[("etc/x", b"yes\n")]);
    let honest = compare(&deb(old, old, EARLY), &deb(new, new, EARLY));
    assert_eq!(last_places(&honest), ["etc/x"]);
    assert!(honest.causes[0].follows.iter().any(|follows| follows.what.contains("checksums")));
    // The two lists are equal, and the second is wrong for that very reason.
    let stale = compare(&deb(old, old, EARLY), &deb(new, old, EARLY));
    assert_eq!(last_places(&stale), ["md5sums", "etc/x"]);
}

#[test]
fn a_wheel_record_follows_from_its_members() {
    let wheel = |source: &[u8]| {
        let record = format!("x.py,sha256={},{}\n", Measure::Sha256Base64.of(source), source.len());
        zip(&[("x.py", source), ("x-1.dist-info/RECORD", record.as_bytes())], 1)
    };
    assert_eq!(last_places(&compare(&wheel(b"a = 1\n"), &wheel(b"a = 22\n"))), ["x.py"]);
}

#[test]
fn a_changes_file_leads_to_its_files_even_if_its_own_bytes_are_equal() {
    let folder = Folder::new();
    let listed = format!(" {} 4 misc optional here.txt\n {0} 4 misc optional gone.txt\n", Measure::Md5.of(b"one\n"));
    let changes = format!("Format: 1.8\nSource: demo\nFiles:\n{listed}");
    for saved in [changes.clone(), format!("\u{feff}{}", changes.replace('\n', "\r\n"))] {
        let [old, new] = ["a/x.changes", "b/x.changes"].map(|name| folder.write(name, saved.as_bytes()));
        folder.write("a/here.txt", b"one\n");
        folder.write("b/here.txt", b"two\n");
        let comparison = whydiff_compare::compare(&old, &new, &Options::default()).unwrap();
        assert_eq!(last_places(&comparison), ["Files", "here.txt"]);
        assert!(all_text(&comparison.root).contains("gone.txt\nListed, but missing"));
    }
}

#[test]
fn text_names_its_line_ends_and_encoding_once() {
    let comparison = compare("é\nb\n".as_bytes(), b"\xe9\r\nb\r\n");
    assert_eq!(comparison.root.diff, "");
    assert!(["from UTF-8 to an 8-bit", "from LF to CRLF"].iter().all(|name| all_text(&comparison.root).contains(name)));
    assert_eq!(compare(b"a\nb", b"a\nb\n").root.diff, "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n");
    assert_eq!(kinds(&compare(b"a\nb\nc\n", b"c\na\nb\n")), [Order]);
    assert_eq!(kinds(&compare(b"\0\x01/build/one/x.c\0\x02", b"\0\x01/build/other/x.c\0\x02")), [BuildPath]);
}

#[test]
fn one_edit_in_many_files_is_one_cause() {
    let package = |line: &[u8]| tar(&["a", "b", "c"].map(|name| (name, line)), EARLY);
    let comparison = compare(&package(b"x = 1\n"), &package(b"x = 2\n"));
    assert_eq!((comparison.causes.len(), last_places(&comparison)), (1, vec!["a", "b", "c"]));
}

#[test]
fn a_changed_function_shows_its_instructions_with_references_by_name() {
    let comparison = compare(&fixture("elf/x86-64.old"), &fixture("elf/x86-64.grown"));
    assert_eq!(kinds(&comparison), [Code]);
    let places = last_places(&comparison);
    assert!(places.contains(&"grows") && places.contains(&"victim") && !places.contains(&"bystander"), "{places:?}");
    assert!(all_text(&comparison.root).contains("lea    \"a message that is new\"(%rip),%rdi"));
}

#[test]
fn full_shows_what_is_otherwise_counted() {
    let (old, new) = (fixture("elf/x86-64.old"), fixture("elf/x86-64.new"));
    let (folded, full) = (compare(&old, &new), compare_with(&old, &new, &Options { full: true, ..Options::default() }));
    assert_eq!(kinds(&folded), kinds(&full));
    assert!(!all_text(&folded.root).contains("bystander") && all_text(&full.root).contains("bystander"));
}

#[test]
fn a_build_id_that_differs_alone_is_a_cause() {
    let old = fixture("elf/x86-64.old");
    let mut new = old.clone();
    new[bstr::ByteSlice::find(&old[..], b"\x03\0\0\0GNU\0").unwrap() + 8] ^= 1;
    assert_eq!(last_places(&compare(&old, &new)), ["build ID"]);
}

#[test]
fn the_signatures_of_all_kernel_modules_are_one_cause() {
    let package = |key: u8| {
        let signed = |number: u8| {
            [&fixture("elf/x86-64.old")[..], &[number ^ key; 9], b"~Module signature appended~\n"].concat()
        };
        tar(&[("a.ko", &signed(1)), ("b.ko", &signed(2))], EARLY)
    };
    let causes = compare(&package(0x80), &package(0xf0)).causes;
    assert_eq!(causes.iter().map(|cause| &cause.summary[..]).collect::<Vec<_>>(), ["2 module signatures changed."]);
}

#[test]
fn a_stripped_file_borrows_names_from_its_debug_package() {
    let upload = |library: &str, symbols: &str| {
        let (library, symbols) = (fixture(library), fixture(symbols));
        let id: String =
            whydiff_formats::elf::Elf::build_id_of(&library).unwrap().iter().map(|b| format!("{b:02x}")).collect();
        let debug_file = format!("usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
        let (package, debug) = (deb(&[("x.so", &library)], &[], EARLY), deb(&[(&debug_file, &symbols)], &[], EARLY));
        tar(&[("x_1_all.deb", &package), ("x-dbgsym_1_all.deb", &debug)], EARLY)
    };
    let comparison =
        compare(&upload("elf/split.old", "elf/split.old.debug"), &upload("elf/split.grown", "elf/split.grown.debug"));
    let code = &comparison.causes[0];
    assert!(
        code.places.iter().any(|place| place.ends_with(&["x.so".into(), ".text".into(), "twice".into()])),
        "{code:?}"
    );
    assert!(all_text(&comparison.root).contains("first.c:"));
}

#[test]
fn limits_stop_a_branch_and_never_give_same() {
    let nested = |core: &[u8]| (0..60).fold(core.to_vec(), |inner, _| ar(&[("x", &inner)], EARLY));
    let deep = compare(&nested(b"a"), &nested(b"b"));
    let options = Options { max_unpacked: Some(1000), ..Options::default() };
    let large = compare_with(&gzip(&[0; 5000], 9, EARLY), &gzip(&[0; 5000], 9, LATE), &options);
    for (comparison, reason) in [(deep, "levels deep"), (large, "--max-unpacked-size")] {
        assert!(!comparison.is_acceptable(&whydiff_compare::Kind::ALL));
        assert!(all_text(&comparison.root).contains(reason), "{}", all_text(&comparison.root));
    }
}

#[test]
fn folders_compare_links_and_open_no_pipes() {
    let folder = Folder::new();
    for (side, target) in [("a", "here"), ("b", "there")] {
        folder.write(&format!("{side}/\x1b[2Jname"), side.as_bytes());
        symlink(target, folder.path(&format!("{side}/link"))).unwrap();
        assert!(Command::new("mkfifo").arg(folder.path(&format!("{side}/pipe"))).status().unwrap().success());
    }
    let output = whydiff([&folder.path("a"), &folder.path("b")]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text.contains("link target changed from here to there") && text.contains("\\x1b[2Jname"), "{text}");
    assert!(!text.contains('\x1b'));
}

#[test]
fn exit_statuses() {
    let folder = Folder::new();
    let files: Files<'_> = &[("x", b"x\n")];
    let (old, new) = (folder.write("old", &tar(files, EARLY)), folder.write("new", &tar(files, LATE)));
    let status = |output: Output| {
        (output.status.code().unwrap(), output.stdout.is_empty(), output.stderr.split(|&b| b == b'\n').count() - 1)
    };
    assert_eq!(status(whydiff([&old, &old])), (0, true, 0));
    assert_eq!(status(whydiff([&old, &new])), (1, false, 0));
    assert_eq!(status(whydiff([&"--ignore=timestamp", &old, &new])), (0, false, 0));
    assert_eq!(status(whydiff([&"--ignore=order,ownership", &old, &new])), (1, false, 0));
    assert_eq!(status(whydiff([&old, &folder.path("absent")])), (2, true, 1));
    assert_eq!(status(whydiff([&"--json", &folder.path("absent/report"), &old, &new])), (2, true, 1));
    assert_eq!(status(whydiff([&"--json", &new, &old, &new])), (2, true, 1));
    assert_eq!(fs::read(&new).unwrap(), tar(files, LATE));
}

#[test]
fn the_report_is_the_same_with_any_number_of_threads() {
    let folder = Folder::new();
    let package = |side: &str| {
        let libraries =
            ["i386", "aarch64", "riscv64", "x86-64-debug"].map(|name| (name, fixture(&format!("elf/{name}.{side}"))));
        let files = libraries.each_ref().map(|(name, library)| (*name, &library[..]));
        folder.write(side, &deb(&files, &files, EARLY))
    };
    let (old, new) = (package("old"), package("new"));
    let [one, many] = ["--jobs=1", "--jobs=7"].map(|jobs| whydiff([&jobs, &"--full", &"--json=-", &old, &new]).stdout);
    assert!(one.len() > 1000 && one == many);
}
