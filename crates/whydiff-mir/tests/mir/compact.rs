use whydiff_mir::{CompactOptions, TargetOptions};

use crate::riscv;

fn compact(text: &str, options: CompactOptions) -> String {
    whydiff_mir::compact(text, &TargetOptions::default(), options).unwrap()
}

#[test]
fn registers_are_renumbered_and_nothing_else_changes() {
    let table = "registers:\n  - { id: 3, class: gpr }\n  - { id: 7, class: gpr }\n  - { id: 9, class: gpr }\n";
    let fields = |number| format!("liveins:\n  - {{ reg: '$x10',   virtual-reg: '%{number}' }}\n");
    let before =
        riscv(&format!("{table}{}", fields(9)), "bb.0:\n%9:gpr =  COPY $x10 ; was %9\n%3:gpr = LLA &\"%9\", %9");
    let after = riscv(&fields(0), "bb.0:\n%0:gpr =  COPY $x10 ; was %9\n%1:gpr = LLA &\"%9\", %0");
    assert_eq!(compact(&before, CompactOptions::default()), after);
}

#[test]
fn entries_that_say_more_than_the_body_stay() {
    let table = "registers:\n  - { id: 4, class: gpr }\n  - { id: 5, class: gpr, preferred-register: '%4' }
  - { id: 6, class: gpr }\n";
    let kept = "registers:\n  - { id: 1, class: gpr, preferred-register: '%0' }\n  - { id: 2, class: gpr }\n";
    let before = riscv(table, "bb.0:\n%4:gpr = COPY $x0\n%5:gpr = COPY %4\n%6 = COPY %5");
    let after = riscv(kept, "bb.0:\n%0:gpr = COPY $x0\n%1:gpr = COPY %0\n%2 = COPY %1");
    assert_eq!(compact(&before, CompactOptions::default()), after);
}

#[test]
fn options_drop_unused_objects_and_defaults() {
    let fields = "selected: false\nnovel: false\nframeInfo:\n  stackSize: 0\n  stackProtector: '%stack.2'\nstack:
  - { id: 0, size: 4 }\n  - { id: 1, name: '', offset: 0,\n      size: 8 }\n  - { id: 2, size: 8 }\n";
    let kept = "novel: false\nframeInfo:\n  stackProtector: '%stack.2'\nstack:
  - { id: 1, size: 8 }\n  - { id: 2, size: 8 }\n";
    let body = "bb.0:\nSD $x0, %stack.1, 0";
    assert_eq!(compact(&riscv(fields, body), CompactOptions::default()), riscv(fields, body));
    assert_eq!(compact(&riscv(fields, body), CompactOptions { unused_stack: true, defaults: true }), riscv(kept, body));
}
