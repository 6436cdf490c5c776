//! The command lines of the programs that call diffoscope.

use std::path::Path;

use crate::{Scratch, gzip, numbered, tar};

fn packages() -> Scratch {
    let package = |word| gzip(&tar(0, &[("notes", numbered(word, 3000).as_bytes())]));
    Scratch::with(package("old"), package("new"))
}

#[test]
fn rebuilderd() {
    let scratch = packages();
    let run = scratch.diffoscope("--max-container-depth 2 --fuzzy-threshold 0 --timeout=3600 -- a b");
    assert_eq!(run.status, 1);
    assert!(run.out.contains("├── notes") && run.out.contains("Not opened") && !run.out.contains("+new 0"));
    assert!(scratch.diffoscope("--max-container-depth 3 a b").out.contains("+new 0"));
    assert!(!scratch.diffoscope("--max-container-depth 1 a b").out.contains("notes"));
    assert_eq!(scratch.whydiff("--max-container-depth 2 --ignore content a b").status, 1);
}

#[test]
fn debian() {
    let scratch = packages();
    let run = scratch.diffoscope("--html h --text t --json j --profile=- a b");
    assert_eq!(run.status, 1);
    assert!(run.out.contains("s  comparing"));
    assert!(["h", "t", "j"].iter().all(|name| scratch.read(name).contains("3,000 lines changed")));
}

#[test]
fn f_droid() {
    let scratch = packages();
    assert_eq!(
        scratch.diffoscope("--max-report-size 500000 --max-diff-block-lines 100 --html h --text t a b").status,
        1
    );
    assert!(["h", "t"].iter().all(|name| scratch.read(name).contains("5,901 more lines cut by a limit")));
}

#[test]
fn yocto() {
    let scratch = packages();
    let run = scratch.diffoscope(
        "--no-default-limits --max-report-size 9000000 --max-diff-block-lines-saved 5000 --max-diff-block-lines 4000 \
         --exclude-directory-metadata yes --jquery jquery.js --html-dir d/e a b",
    );
    assert_eq!((run.status, run.out.as_str()), (1, ""));
    assert!(scratch.read("d/e/index.html").contains("href=page-1.html#n2"));
    let page = scratch.read("d/e/page-1.html");
    assert!(page.contains("id=n2") && page.contains(" 1998") && page.contains("1,000 more lines cut"));
}

#[test]
fn equal_inputs_leave_no_report_under_the_name_diffoscope() {
    let scratch = Scratch::with("same\n", "same\n");
    assert_eq!(scratch.diffoscope("--html h a b").status, 0);
    assert!(!scratch.path("h").exists());
    assert_eq!(scratch.diffoscope("--output-empty --html h --text t a b").status, 0);
    assert!(scratch.read("h").contains("No differences") && scratch.read("t").is_empty());
}

#[test]
fn a_file_may_be_named_like_a_command() {
    let scratch = Scratch::with("old\n", "new\n");
    scratch.write("show", "old\n");
    assert!(scratch.diffoscope("show b").out.contains("+new"));
}

#[test]
fn arguments_come_from_files_and_may_be_shortened() {
    let scratch = Scratch::with("v1\n", "v2\n");
    scratch.write("flags", "\u{feff}--diff-m\r\nv[0-9]\r\n");
    assert_eq!(scratch.diffoscope("@flags a b").status, 0);
}

#[test]
fn flags_without_a_meaning_are_taken() {
    let scratch = Scratch::with("old\n", "new\n");
    let idle = "--debug --pdb --force-details --tool-prefix-binutils g --max-diff-input-lines 1 a b";
    assert_eq!(scratch.diffoscope(idle).out, scratch.diffoscope("a b").out);
    for list in ["--list-tools", "--list-tools debian", "--list-missing-tools", "--list-debian-substvars"] {
        assert_eq!(scratch.diffoscope(list).status, 0);
    }
}

#[test]
fn status_lines_end_complete() {
    let run = packages().diffoscope("--status-fd 2 --text t a b");
    let last: serde_json::Value = serde_json::from_str(run.errors.lines().last().unwrap()).unwrap();
    assert!(last["total"].as_u64() > Some(0) && last["total"] == last["current"]);
    assert_eq!(packages().diffoscope("--status-fd 999 a b").status, 2);
}

#[test]
fn a_difftool_gets_both_sides() {
    let scratch = Scratch::with("old\n", "new\n");
    let run = scratch.run_program(&scratch.path("diffoscope"), &["--difftool", "f() { cat $1/* $2/*; }; f", "a", "b"]);
    assert_eq!((run.status, run.out.as_str()), (1, "old\nnew\n"));
}

#[test]
fn what_is_past_the_deadline_is_named_and_never_the_same() {
    let scratch = Scratch::with(tar(0, &[("late", b"old\n")]), tar(0, &[("late", b"new\n")]));
    let run = scratch.whydiff("--timeout 0.000001 --ignore content a b");
    assert_eq!(run.status, 1);
    assert!(run.out.contains("Not compared in full: late"), "{}", run.out);
}

#[test]
fn the_deadline_ends_a_read_that_never_would() {
    let scratch = Scratch::with("", "");
    scratch.run_program(Path::new("mkfifo"), &["pipe"]);
    let report = scratch.json("--timeout 0.01 a pipe");
    assert_eq!((&report["incomplete"], &report["gaps"]), (&true.into(), &serde_json::json!([[]])));
}
