use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use whydiff_mir::{ReduceError, Reducer, Script, TargetOptions, Test, verify};

use crate::riscv;

/// Passes texts that hold a word, and insists that each is valid.
struct Holds(&'static str);

impl Test for Holds {
    fn passes(&self, text: &str, _: &dyn Fn() -> bool) -> io::Result<bool> {
        assert_eq!(verify(text, &TargetOptions::default()).unwrap(), [], "{text}");
        Ok(text.contains(self.0))
    }
}

fn reduce(text: &str, test: &dyn Test, jobs: usize, most_gains: usize) -> Result<String, ReduceError> {
    let (stop, mut gains) = (AtomicBool::new(false), 0);
    let mut observe = |progress: whydiff_mir::Progress| {
        gains += usize::from(progress.improved);
        stop.store(gains > most_gains, Ordering::Relaxed);
        Ok(())
    };
    let jobs = NonZeroUsize::new(jobs).unwrap();
    Reducer { target: &TargetOptions::default(), test, jobs, stop: &stop, observe: &mut observe }.run(text)
}

fn branchy() -> String {
    riscv(
        "frameInfo:\n  adjustsStack: true\nstack:\n  - { id: 0, size: 8 }\n  - { id: 1, size: 8 }\n",
        "bb.0:\nliveins: $x10\n%0:gpr = COPY $x10\nSD %0, %stack.0, 0\nBEQ %0, $x0, %bb.2
        bb.1:\nADJCALLSTACKDOWN 0, 0, implicit-def $x2, implicit $x2\nPseudoCALL &g, csr_ilp32_lp64, implicit-def $x10
        ADJCALLSTACKUP 0, 0, implicit-def $x2, implicit $x2\n%1:gpr = COPY $x10
        bb.2:\n%2:gpr = PHI %0, %bb.0, %1, %bb.1\n%3:gpr = LD %stack.1, 0\n%4:gpr = XOR %2, killed %3\nPseudoRET",
    )
}

#[test]
fn only_what_the_test_needs_is_left_whatever_the_jobs() {
    let reduced = reduce(&branchy(), &Holds("XOR"), 1, usize::MAX).unwrap();
    let body = reduced.split_once("|\n").unwrap().1;
    assert_eq!(body, "  bb.0:\n    %0:gpr = XOR undef %1:gpr, undef %2:gpr\n...\n");
    assert!(!reduced.contains("stack") && reduced.starts_with("# RUN:"), "{reduced}");
    assert_eq!(reduce(&branchy(), &Holds("XOR"), 3, usize::MAX).unwrap(), reduced);
}

#[test]
fn the_module_goes_when_nothing_names_it() {
    let reduced = reduce(crate::read::RICH, &Holds("MOV32ri"), 2, usize::MAX).unwrap();
    assert!(!reduced.contains("define") && reduced.lines().count() <= 12, "{reduced}");
}

#[test]
fn stopping_early_gives_the_best_so_far() {
    let partial = reduce(&branchy(), &Holds("XOR"), 1, 2).unwrap();
    assert!(partial.contains("XOR") && partial.len() < branchy().len());
    assert!(partial.len() > reduce(&branchy(), &Holds("XOR"), 1, usize::MAX).unwrap().len());
}

#[test]
fn a_script_that_fails_or_hangs_on_the_input_is_reported() {
    for (command, seconds) in [("exit 1", 60.0), ("sleep 600", 0.05)] {
        let arguments = vec!["-c".into(), command.into()];
        let script = Script { program: "sh".into(), arguments, time_limit: Duration::from_secs_f64(seconds) };
        assert!(matches!(reduce(&branchy(), &script, 1, usize::MAX), Err(ReduceError::Uninteresting)));
    }
}
