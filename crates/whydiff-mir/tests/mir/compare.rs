use whydiff_mir::{Change, CodeChange, Cosmetic, Side, compare_files, compare_logs};

use crate::riscv;

const SLOTS: &str = "stack:\n  - { id: 0, type: spill-slot, size: 8 }\n  - { id: 1, size: 4 }\n";
const BODY: &str =
    "bb.0:\n%0:gpr = LW %stack.1, 0\n%1:gpr = LD %stack.0, 0\nbb.1:\n%2:gpr = SUB %0, %1\nPseudoBR %bb.1";

fn cosmetic(old: &str, new: &str) -> Cosmetic {
    let [Change::Cosmetic { kind, .. }] = compare_files([old, new]).unwrap()[..] else {
        panic!("not one cosmetic change")
    };
    kind
}

fn changed_lines<'c>(change: &'c CodeChange) -> Vec<(Side, &'c str)> {
    change.hunks.iter().flat_map(|hunk| &hunk.lines).filter_map(|(side, line)| Some(((*side)?, line.trim()))).collect()
}

#[test]
fn numbering_comments_and_layout_are_classes_of_their_own() {
    let old = riscv(SLOTS, BODY);
    let slots = "stack:\n  - { id: 0, size: 4 }\n  - { id: 1, type: spill-slot, size: 8 }\n";
    let body = "bb.4:\n%9:gpr = LW %stack.0, 0\n%0:gpr = LD %stack.1, 0\nbb.2:\n%1:gpr = SUB %9, %0\nPseudoBR %bb.2";
    assert_eq!(cosmetic(&old, &riscv(slots, body)), Cosmetic::Numbering);
    assert_eq!(cosmetic(&old, &old.replace("%1\n", "%1 ; CHECK: SUB\n")), Cosmetic::Comments);
    assert_eq!(cosmetic(&old, &old.replace("name: f", "name: f\nselected: false")), Cosmetic::Layout);
    assert_eq!(compare_files([&old, &old]).unwrap(), []);
}

#[test]
fn swapped_operands_are_no_renumbering() {
    let texts = [riscv(SLOTS, BODY), riscv(SLOTS, &BODY.replace("%0, %1", "%1, %0"))];
    let [Change::Code(change)] = &compare_files([&texts[0], &texts[1]]).unwrap()[..] else { panic!("no code change") };
    assert_eq!(changed_lines(change), [(Side::Old, "%2:gpr = SUB %0, %1"), (Side::New, "%2:gpr = SUB %1, %0")]);
    assert_eq!(change.hunks[0].block.as_deref(), Some("bb.1"));
}

#[test]
fn an_insertion_shows_alone_and_is_summed_up() {
    let body = "bb.0:\n%0:gpr = COPY $x0\nSD $x0, %stack.0, 0\n%1:gpr = LW %stack.1, 0\n%2:gpr = LD %stack.0, 0\nbb.1:
        %3:gpr = SUB %1, %2\nPseudoBR %bb.1";
    let texts = [riscv(SLOTS, BODY), riscv(SLOTS, body)];
    let [Change::Code(change)] = &compare_files([&texts[0], &texts[1]]).unwrap()[..] else { panic!("no code change") };
    let lines = changed_lines(change);
    assert!(lines.ends_with(&[(Side::New, "%0:gpr = COPY $x0"), (Side::New, "SD $x0, %stack.0, 0")]), "{lines:?}");
    assert_eq!(
        change.totals[0].changes(change.totals[1]).to_string(),
        "instructions 4 -> 6, spills 0 -> 1, copies 0 -> 1"
    );
}

fn log(dumps: &[(&str, &str)]) -> String {
    let dump = |(pass, code): &(&str, &str)| {
        format!(
            "# *** IR Dump After {pass} ***:\n# Machine code for function f: NoPHIs\n\nbb.0:\n{code}\n\n\
            # End machine code for function f.\n\n"
        )
    };
    dumps.iter().map(dump).collect()
}

#[test]
fn logs_name_the_first_pass_that_differs() {
    let (one, two) = ("  %0:gpr = ADDI $x0, 1", "  %0:gpr = ADDI $x0, 2");
    let old = log(&[("A", one), ("B", one), ("C", one)]);
    let first = |new: &str| match &compare_logs([&old, new])[..] {
        [Change::Code(CodeChange { pass: Some(pass), .. })] => (pass.title.to_owned(), pass.only_in, pass.converges),
        other => panic!("{other:?}"),
    };
    let renumbered = "16B\t  %5:gpr = ADDI $x0, 1";
    assert_eq!(first(&log(&[("A", renumbered), ("B", two), ("C", two)])), ("After B".into(), None, false));
    assert_eq!(
        first(&log(&[("A", one), ("X", two), ("B", two), ("C", one)])),
        ("After X".into(), Some(Side::New), true)
    );
    let same = log(&[("A", one), ("B", renumbered), ("C", one)]);
    assert!(matches!(compare_logs([&old, &same])[..], [Change::Cosmetic { kind: Cosmetic::Numbering, .. }]));
}
