//! No output takes the place of an input, and none that is unfinished takes the place of a good one.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::prose;
use crate::{Cap, MIR, Run, Scratch};

/// Each way to write one file, with its name left off the end.
const WRITERS: [&str; 11] = [
    "a b --text",
    "a b --json",
    "a b --html",
    "a b --markdown",
    "a b --restructured-text",
    "--load-existing-diff r.json --json",
    "summarize r.json --text",
    "summarize r.json --json",
    "mir print f.mir -o",
    "mir opt --run-pass regalloc f.mir -o",
    "mir compact f.mir -o",
];

fn scratch() -> Scratch {
    let scratch = Scratch::with(prose(1, 400), prose(2, 400));
    scratch.write("f.mir", MIR);
    scratch.run("a b --json r.json").ends(1, "");
    scratch
}

#[test]
fn a_full_disk_leaves_the_good_report_and_nothing_else() {
    let scratch = scratch();
    scratch.write("good", "good");
    scratch.write("pages/index.html", "good");
    symlink("good", scratch.path("link")).unwrap();
    let before = scratch.contents();
    let to_files = WRITERS.iter().flat_map(|line| ["good", "link", "new"].map(|name| format!("{line} {name}")));
    let others = ["a b --html-dir pages", "a b --html-dir new/pages", "a b --difftool true", "--man-pages new"];
    for line in to_files.chain(others.map(String::from)).chain(["mir reduce f.mir --test true -o good".into()]) {
        scratch.run_capped(&line, &[Cap::FileSize(20)]).ends(2, "File too large");
        assert!(scratch.contents() == before, "{line}");
    }
}

#[test]
fn pages_are_replaced_all_or_none() {
    let scratch = scratch();
    let line = "a b --html-dir pages --max-page-diff-block-lines 1";
    scratch.run(line).ends(1, "");
    scratch.write("b", prose(3, 4000));
    let before = scratch.contents();
    // The first page is small enough, and the second is not.
    scratch.run_capped(line, &[Cap::FileSize(100_000)]).ends(2, "File too large");
    assert!(scratch.contents() == before);
    scratch.run(line).ends(1, "");
    assert!(fs::metadata(scratch.path("pages/index.html")).unwrap().len() < 100_000);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_trouble() {
    let scratch = scratch();
    scratch.write("f.ll", "@g = global i32 1\n");
    for line in ["a b", "show a", "summarize r.json", "ir print f.ll", "mir print f.mir", "mir verify --json f.mir"] {
        let full = || File::create("/dev/full").unwrap();
        Run::from(scratch.command(line.split(' ')).stdout(full()).output().unwrap()).ends(2, "No space left");
        Run::from(scratch.command(line.split(' ')).stdout(full()).stderr(full()).output().unwrap()).ends(2, "");
    }
}

#[test]
fn an_input_is_refused_as_an_output_under_any_name() {
    let scratch = scratch();
    for input in ["a", "r.json", "f.mir"] {
        symlink(input, scratch.path(format!("{input}.link"))).unwrap();
        fs::hard_link(scratch.path(input), scratch.path(format!("{input}.twin"))).unwrap();
    }
    let before = scratch.contents();
    for line in WRITERS.into_iter().chain(["a b --profile", "mir reduce f.mir --test true -o"]) {
        let input = line.split(' ').find(|word| ["a", "r.json", "f.mir"].contains(word)).unwrap();
        for name in [format!("tmp/../{input}"), format!("{input}.link"), format!("{input}.twin")] {
            scratch.run(&format!("{line} {name}")).ends(2, "is also an input");
        }
    }
    scratch.run("mir reduce f.mir --test a -o a").ends(2, "is also an input");
    let mut redirected = scratch.command(["mir", "print", "-", "-o", "f.mir"]);
    Run::from(redirected.stdin(File::open(scratch.path("f.mir")).unwrap()).output().unwrap()).ends(2, "also an input");
    assert!(scratch.contents() == before);
}

#[test]
fn so_is_a_file_that_an_input_holds_or_lists() {
    let scratch = scratch();
    let list = format!("Format: 1.8\nSource: x\nFiles:\n {} 1 misc optional a\n", "0".repeat(32));
    for name in ["x.changes", "old/deep/index.html", "new/file"] {
        scratch.write(name, &list);
    }
    let before = scratch.contents();
    for line in ["old new --json old/deep/index.html", "old new --html-dir old/deep", "summarize new --text new/file"] {
        scratch.run(line).ends(2, "is a file of the input");
    }
    scratch.run("a old/deep/index.html --html-dir old/deep").ends(2, "is also an input");
    scratch.run("x.changes new/file --json a").ends(2, "is also an input");
    assert!(scratch.contents() == before);
    scratch.run("old new --json old/fresh.json").ends(1, "");
}

#[test]
fn a_report_keeps_the_links_to_it_and_its_permissions() {
    let scratch = scratch();
    fs::set_permissions(scratch.path("r.json"), Permissions::from_mode(0o600)).unwrap();
    symlink("../r.json", scratch.path("tmp/link")).unwrap();
    scratch.run("a b --text tmp/link").ends(1, "");
    assert_eq!(fs::read_to_string(scratch.path("r.json")).unwrap(), scratch.run("a b").out);
    assert_eq!(fs::metadata(scratch.path("r.json")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(scratch.path("tmp/link").is_symlink());
}

#[test]
fn a_descriptor_is_written_through_even_if_it_is_a_file() {
    let scratch = scratch();
    let file = File::create(scratch.path("out")).unwrap();
    scratch.command(["a", "b", "--text", "/dev/stdout"]).stdout(file.try_clone().unwrap()).status().unwrap();
    assert_eq!(file.metadata().unwrap().len(), scratch.run("a b").out.len() as u64);
}
