//! Signals, and inputs that change under a run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use libc::{SIGCONT, SIGHUP, SIGINT, SIGSTOP, SIGTERM};

use crate::common::prose;
use crate::{MIR, Run, Scratch};

const INTERRUPTS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];

/// Starts `command` with the interrupts handled as `action` says, whatever the tests were started with.
fn start(mut command: Command, action: libc::sighandler_t) -> Child {
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(move || Ok(INTERRUPTS.iter().for_each(|&signal| _ = libc::signal(signal, action)))) };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn send(child: &Child, signal: i32) {
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

fn await_line(child: &mut Child) {
    assert!(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap() > 0);
}

fn has_temporary(scratch: &Scratch, folder: &str) -> bool {
    scratch.path(folder).read_dir().unwrap().any(|entry| entry.unwrap().file_name().as_encoded_bytes()[0] == b'.')
}

/// Runs `line` a moment at a time, and leaves it stopped if it `is_there` before it ends.
fn stop_when(scratch: &Scratch, line: &str, is_there: impl Fn(&Child) -> bool) -> Option<Child> {
    let mut child = start(scratch.command(line.split(' ')), libc::SIG_DFL);
    while child.try_wait().unwrap().is_none() {
        send(&child, SIGSTOP);
        if is_there(&child) {
            return Some(child);
        }
        send(&child, SIGCONT);
        std::thread::sleep(Duration::from_micros(50));
    }
    None
}

#[test]
fn an_interrupt_leaves_the_old_report_or_the_whole_new_one() {
    let scratch = Scratch::with(prose(1, 30_000), "");
    scratch.write("out/index.html", "good");
    let lines = ["a b --json out/index.html", "a b --text out/index.html", "a b --html-dir out"];
    for (signal, line) in INTERRUPTS.into_iter().zip(lines) {
        scratch.run(line).ends(1, "");
        let before = scratch.contents();
        let was_ended =
            (0..100).filter_map(|_| stop_when(&scratch, line, |_| has_temporary(&scratch, "out"))).any(|mut child| {
                send(&child, signal);
                send(&child, SIGCONT);
                let status = child.wait().unwrap();
                assert!(scratch.contents() == before, "{line}");
                status.signal() == Some(signal)
            });
        assert!(was_ended, "{line}");
    }
}

const WAITING_TOOL: [&str; 4] = ["a", "b", "--difftool", "echo started; read -r line; :"];

#[test]
fn an_interrupt_removes_the_folders_of_a_difftool() {
    let scratch = Scratch::with("a\n", "b\n");
    for signal in INTERRUPTS {
        let mut child = start(scratch.command(WAITING_TOOL), libc::SIG_DFL);
        let _keeps_the_tool_waiting = child.stdin.take();
        await_line(&mut child);
        assert!(has_temporary(&scratch, "tmp"));
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert!(!has_temporary(&scratch, "tmp"));
    }
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let scratch = Scratch::with("a\n", "b\n");
    let mut child = start(scratch.command(WAITING_TOOL), libc::SIG_IGN);
    await_line(&mut child);
    send(&child, SIGHUP);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

fn make_pipe(scratch: &Scratch) {
    assert!(Command::new("mkfifo").arg(scratch.path("pipe")).status().unwrap().success());
}

#[test]
fn an_interrupted_reduction_keeps_its_best_result_and_nothing_else() {
    let scratch = Scratch::with(MIR, "test -e seen || { : >seen; exit; }; echo >pipe; exec sleep 60");
    make_pipe(&scratch);
    for signal in INTERRUPTS {
        let line = "mir reduce a --jobs 1 --test sh --test-arg b -o small";
        let child = start(scratch.command(line.split(' ')), libc::SIG_DFL);
        fs::read(scratch.path("pipe")).unwrap();
        send(&child, signal);
        Run::from(child.wait_with_output().unwrap()).ends(130, "");
        scratch.run("mir verify small").ends(0, "");
        assert!(!has_temporary(&scratch, "") && scratch.path("tmp").read_dir().unwrap().next().is_none());
        ["seen", "small"].iter().for_each(|name| fs::remove_file(scratch.path(name)).unwrap());
    }
}

#[test]
fn a_mapped_input_that_is_cut_short_is_trouble() {
    let scratch = Scratch::with([&[0][..], &prose(1, 100).repeat(4000)].concat(), "");
    let mut child = start(scratch.command(["show", "a"]), libc::SIG_DFL);
    // It waits here until its output is read, with most of the file still to come.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    scratch.write("a", "");
    Run::from(child.wait_with_output().unwrap()).ends(2, "an input was cut short");
}

#[test]
fn a_file_that_changes_during_the_run_is_never_the_same() {
    let scratch = Scratch::with("before\n", "");
    make_pipe(&scratch);
    let child = start(scratch.command(["a", "pipe"]), libc::SIG_DFL);
    let mut pipe = File::create(scratch.path("pipe")).unwrap();
    scratch.write("a", "and after\n");
    pipe.write_all(b"and after\n").unwrap();
    drop(pipe);
    Run::from(child.wait_with_output().unwrap()).ends(2, "cannot read a: it changed");
}

/// Runs `line` a moment at a time until it has `slow` mapped, and then makes the `change`.
#[cfg(target_os = "linux")]
fn change_midway(scratch: &Scratch, line: &str, change: impl Fn()) -> Run {
    let is_midway = |child: &Child| {
        let read = |name| fs::read_to_string(format!("/proc/{}/{name}", child.id())).unwrap_or_default();
        while !read("stat").contains(") T ") && !read("stat").contains(") Z ") {}
        read("maps").contains("/slow")
    };
    let child = (0..100).find_map(|_| stop_when(scratch, line, is_midway)).unwrap();
    change();
    send(&child, SIGCONT);
    child.wait_with_output().unwrap().into()
}

#[test]
#[cfg(target_os = "linux")]
fn nor_is_a_folder_or_a_list_whose_files_change() {
    let scratch = Scratch::with("", "");
    let listed = ["slow", "note"].map(|name| format!(" {} 1 misc optional {name}\n", "0".repeat(32))).concat();
    for side in ["old", "new"] {
        scratch.write(format!("{side}/x.changes"), format!("Format: 1.8\nSource: x\nFiles:\n{listed}"));
        scratch.write(format!("{side}/note"), "one");
        File::create(scratch.path(format!("{side}/slow"))).unwrap().set_len(32 << 20).unwrap();
    }
    // Neither a size nor a modification time gives it away.
    let rewrite = || {
        let time = scratch.path("new/note").metadata().unwrap().modified().unwrap();
        std::thread::sleep(Duration::from_millis(20));
        scratch.write("new/note", "one");
        File::open(scratch.path("new/note")).unwrap().set_modified(time).unwrap();
    };
    change_midway(&scratch, "--ignore timestamp old new", rewrite).ends(2, "cannot read new: it changed");
    change_midway(&scratch, "old/x.changes new/x.changes", rewrite).ends(2, "cannot read new/note: it changed");
    change_midway(&scratch, "--ignore timestamp --exclude note old new", rewrite).ends(0, "");
    change_midway(&scratch, "--ignore timestamp old new", || scratch.write("old/late", "")).ends(2, "it changed");
}
