//! The options that leave differences out, or put them in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::{Scratch, gzip, numbered, tar};

#[test]
fn an_excluded_member_takes_its_consequences_along() {
    let package = |log: &[u8], code: &[u8]| gzip(&tar(0, &[("x/build.log", log), ("main.c", code)]));
    let scratch = Scratch::with(package(b"", b"1\n"), package(b"abc", b"1\n"));
    let run = scratch.whydiff("--exclude *.log a b");
    assert_eq!((run.status, run.out.as_str()), (0, ""));

    scratch.write("b", package(b"abc", b"2\n"));
    let run = scratch.whydiff("--exclude *.log a b");
    assert!(run.status == 1 && run.out.contains("main.c") && !run.out.contains("build.log"));
}

#[test]
fn checksums_of_an_excluded_file_follow_only_if_they_are_right() {
    let scratch = Scratch::new();
    scratch.write("a/x.log", "");
    scratch.write("b/x.log", "abc");
    scratch.write("a/md5sums", "d41d8cd98f00b204e9800998ecf8427e  x.log\n");
    for (sum, status) in [("900150983cd24fb0d6963f7d28e17f72", 0), ("00000000000000000000000000000000", 1)] {
        scratch.write("b/md5sums", format!("{sum}  x.log\n"));
        assert_eq!(scratch.whydiff("--exclude-directory-metadata yes --exclude *.log a b").status, status);
    }
}

#[test]
fn a_file_that_looks_like_an_excluded_one_is_reported() {
    let text = numbered("line", 500);
    let scratch = Scratch::with(tar(0, &[("x.log", text.as_bytes())]), tar(0, &[("x.sh", text.as_bytes())]));
    let run = scratch.whydiff("--exclude *.log a b");
    assert!(run.status == 1 && run.out.contains("x.sh"));
}

#[test]
fn an_excluded_member_may_be_added_or_moved() {
    let scratch = Scratch::with(tar(0, &[("x.log", b"1"), ("c", b"2")]), tar(0, &[("c", b"2"), ("x.log", b"1")]));
    assert_eq!(scratch.whydiff("--exclude *.log a b").status, 0);
    scratch.write("b", tar(0, &[("c", b"2")]));
    assert_eq!(scratch.whydiff("--exclude *.log a b").status, 0);
    assert_eq!(scratch.kinds("--exclude *.txt a b"), ["removed"]);
}

#[test]
fn an_exclusion_hides_no_bytes_beside_it() {
    let scratch = Scratch::with(tar(0, &[("x.log", b"1")]), [tar(0, &[("x.log", b"2")]), b"extra".to_vec()].concat());
    assert_eq!(scratch.kinds("--exclude *.log a b"), ["content"]);
}

#[test]
fn metadata_is_excluded_on_disk_or_everywhere() {
    let scratch = Scratch::new();
    scratch.write("a/x.tar", tar(1, &[("f", b"1")]));
    scratch.write("b/x.tar", tar(1, &[("f", b"1")]));
    fs::set_permissions(scratch.path("b/x.tar"), Permissions::from_mode(0o700)).unwrap();
    assert!(scratch.kinds("a b").contains(&"permissions".into()));
    assert_eq!(scratch.diffoscope("--exclude-directory-metadata=yes --no-progress a b").status, 0);
    assert_eq!(scratch.whydiff("a/x.tar b/x.tar").status, 0);
    assert!(scratch.kinds("--exclude-directory-metadata no a/x.tar b/x.tar").contains(&"permissions".into()));

    scratch.write("b/x.tar", tar(2, &[("f", b"1")]));
    assert_eq!(scratch.kinds("--exclude-directory-metadata yes a b"), ["timestamp"]);
    assert_eq!(scratch.whydiff("--exclude-directory-metadata recursive a b").status, 0);
    assert_eq!(scratch.whydiff("--exclude */x.tar a b").status, 0);
}

#[test]
fn views_are_excluded_by_our_name_or_by_the_command() {
    let scratch = Scratch::new();
    for (name, value) in [("a", 1), ("b", 2)] {
        scratch.write("x.c", format!("int value = {value};\n"));
        assert_eq!(scratch.run_program("cc".as_ref(), &["-c", "x.c", "-o", name]).status, 0);
    }
    assert_eq!(scratch.whydiff(r"--exclude-command ^\.data$ a b").status, 0);
    assert_eq!(scratch.whydiff(r"--exclude-command ^readelf.*\s--hex-dump=.data\s{} a b").status, 0);
    assert_eq!(scratch.whydiff("--exclude-command ^objdump a b").status, 1);
    assert_eq!(scratch.whydiff("--exclude-command ( a b").status, 2);
    let page = scratch.whydiff("--html - a b").out;
    assert!(page.contains("<g class=changed><title>.data: changed") && page.contains("<g class=same><title>.text"));
}

#[test]
fn a_mask_hides_only_what_it_matches() {
    let scratch = Scratch::with(gzip(b"run 17 ok\n"), gzip(b"run 4711 ok\n"));
    assert_eq!(scratch.whydiff(r"--diff-mask \d+ a b").status, 0);
    scratch.write("b", gzip(b"run 4711 failed\n"));
    assert!(scratch.whydiff(r"--diff-mask \d+ a b").out.contains("+run [masked] failed"));
    let moved = Scratch::with("run 1\nx\ny\n", "x\ny\nrun 2\n");
    assert_eq!(moved.kinds(r"--diff-mask \d+ a b"), ["order"]);
}

#[test]
fn absent_files_count_as_empty_on_request() {
    let scratch = Scratch::with(tar(0, &[("c", b"1\n")]), tar(0, &[("c", b"1\n"), ("d", b"fresh\n")]));
    assert!(!scratch.whydiff("a b").out.contains("+fresh"));
    assert!(scratch.whydiff("--new-file a b").out.contains("+fresh"));
    assert_eq!(scratch.kinds("--new-file a b"), ["added"]);
    assert_eq!(scratch.whydiff("b nothing").status, 2);
    assert!(scratch.whydiff("--new-file b nothing").out.contains("-fresh"));
    assert_eq!(scratch.kinds("--new-file b nothing"), ["removed"]);
    assert_eq!(scratch.whydiff("--new-file nothing neither").status, 2);
}

#[test]
fn renames_can_be_turned_off() {
    let text = numbered("line", 500);
    let scratch = Scratch::with(tar(0, &[("one", text.as_bytes())]), tar(0, &[("two", text.as_bytes())]));
    assert_eq!(scratch.kinds("a b"), ["content"]);
    assert_eq!(scratch.kinds("--fuzzy-threshold 0 a b"), ["added", "removed"]);
}

#[test]
fn context_is_as_wide_as_asked() {
    let scratch = Scratch::with(numbered("line", 40), numbered("line", 40).replace("line 20", "other"));
    assert!(scratch.whydiff("--diff-context 9 a b").out.contains("@@ -12,19 +12,19 @@"));
    assert!(scratch.whydiff("--diff-context 0 a b").out.contains("@@ -21 +21 @@"));
}

#[test]
fn a_mask_works_on_each_line_of_a_view_and_on_header_fields() {
    let json = |id: &str, limit: u32| format!(r#"{{"id": "run-{id}", "limit": {limit}}}"#);
    assert_eq!(Scratch::with(json("a", 1), json("b", 1)).whydiff("--diff-mask run-. a b").status, 0);
    let report = Scratch::with(json("a", 1), json("b", 2)).json("--diff-mask run-. a b");
    assert_eq!(report["causes"][0]["summary"], "1 line changed.");

    let named = |name: &str, time: u32| {
        let mut stream = flate2::GzBuilder::new().filename(name).mtime(time).write(Vec::new(), Default::default());
        std::io::Write::write_all(&mut stream, b"same").unwrap();
        stream.finish().unwrap()
    };
    assert_eq!(Scratch::with(named("run-a", 1), named("run-b", 1)).whydiff("--diff-mask run-. a b").status, 0);
    assert_eq!(Scratch::with(named("run-a", 1), named("run-b", 2)).kinds("--diff-mask run-. a b"), ["timestamp"]);
}

#[test]
fn a_mask_works_in_bytecode() {
    let module = |name: u8| [&b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x02\x07\x01\x01m\x01"[..], &[name, 0, 0]].concat();
    let scratch = Scratch::with(module(b'x'), module(b'y'));
    assert_eq!(scratch.kinds("a b"), ["content"]);
    assert_eq!(scratch.whydiff(r#"--diff-mask "[xy]".* a b"#).status, 0);
}
