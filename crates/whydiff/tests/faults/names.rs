//! File names that are not UTF-8.

#![cfg(target_os = "linux")]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;

use crate::common::fixture;
use crate::{MIR, Run, Scratch};

/// `text` with each `~` as a byte that no UTF-8 holds.
fn odd(text: &str) -> OsString {
    OsString::from_vec(text.as_bytes().replace("~", b"\xff"))
}

fn run(scratch: &Scratch, line: &str) -> Run {
    scratch.command(line.split(' ').map(odd)).output().unwrap().into()
}

#[test]
fn every_report_spells_them_out() {
    let scratch = Scratch::with("", "");
    scratch.write(odd("old~/file~"), "one\n");
    scratch.write(odd("new~/file~"), "two\n");
    for report in ["text", "json", "html", "markdown", "restructured-text", "html-dir"] {
        run(&scratch, &format!("old~ new~ --{report}={report}~")).ends(1, "");
        let path = scratch.path(odd(&format!("{report}~")));
        let written = std::fs::read_to_string(if path.is_dir() { path.join("index.html") } else { path }).unwrap();
        assert!(written.replace("\\\\", "\\").contains(r"file\xff"), "{written}");
    }
    scratch.write(odd("arguments~"), b"old\xff\nnew\xff\n");
    scratch.write(odd("tool~"), "cat $2/*");
    run(&scratch, "@arguments~").ends(1, r"file\xff");
    run(&scratch, "--load-existing-diff json~").ends(1, r"file\xff");
    run(&scratch, "summarize json~ --json ranking~ --text -").ends(0, r"json\xff");
    run(&scratch, "old~ absent~").ends(2, "cannot read absent");
    Run::from(scratch.command(["old~", "new~", "--difftool", "sh tool~"].map(odd)).output().unwrap()).ends(1, "two");
}

#[test]
fn every_command_takes_them() {
    let scratch = Scratch::with("", "");
    scratch.write(odd("folder~/library~"), fixture("elf/x86-64.old"));
    scratch.write(odd("ir~"), "define spir_kernel void @k(ptr addrspace(1) %p) {\n  ret void\n}\n");
    scratch.write(odd("buffer~"), [77]);
    scratch.write(odd("mir~"), MIR);
    scratch.write(odd("test~"), "grep -q PseudoRET $1");
    for (line, words) in [
        ("show folder~", r"library\xff"),
        ("show folder~ library~ --json", r"library\\xff"),
        ("show folder~/library~ -f victim", "victim"),
        ("ir print ir~", "@k"),
        ("ir run ir~ --kernel k --global 1 --arg u8[]=@buffer~", "77"),
        ("ir run ir~ --against ir~ --kernel k --global 1 --arg u8[1]", "the same"),
        ("mir verify mir~ --json", "faults"),
        ("mir print mir~ -o printed~", ""),
        ("mir compact printed~", "%0:gpr"),
        ("mir opt mir~ --run-pass regalloc -o allocated~", ""),
        ("mir validate mir~ allocated~", "1 proved"),
        ("mir reduce mir~ --test sh --test-arg test~ -o small~", "lines"),
        ("mir print small~", "PseudoRET"),
    ] {
        run(&scratch, line).ends(0, words);
    }
}
