use whydiff_mir::{File, ReadError, Rule, TargetOptions, verify};

use crate::riscv;

/// As the printer writes it.
pub const RICH: &str = r#"# RUN: llc -mtriple=x86_64 %s
--- |
  @"odd name" = global i32 0
  define void @f() {
    %a.b = alloca i32
    unreachable
  }
...
---
# About the function.
name:            f
fromTheFuture:   { a: [ 1, 2 ], b: 'it''s' } # Kept.
tracksRegLiveness: true
registers:
  - { id: 1, class: gr32, preferred-register: '$eax' }
stack:
  - { id: 0, name: a.b, size: 4, alignment: 4, novel: 3 }
jumpTable:
  kind:            block-address
  entries:
    - { id: 0, blocks: [ '%bb.1' ] }
body:             |
  ; CHECK-LABEL: name: f
  bb.0 (align 16):
    successors: %bb.1(0x80000000)
    liveins: $edi, $xmm0:0x0000000000000003
    ; CHECK: %1 = COPY
    %1:gr32 = COPY $edi ; Why.
    %wide:_(<2 x s32>) = G_IMPLICIT_DEF
    frame-setup CFI_INSTRUCTION offset $rbp, -16
    MOV32mr %stack.0.a.b, 1, $noreg, 0, $noreg, %1 :: (volatile store (s32) into %stack.0.a.b + 0, align 4)
    %2:gr32 = MOV32rm $rip, 1, $noreg, target-flags(x86-gotpcrel) @"odd name" + 4, $noreg, debug-instr-number 1
    INLINEASM &"a; b, \22c", 1 /* sideeffect */, 10, def %3:gr32, 2147483657, %2(tied-def 3)
    BUNDLE implicit-def $eax {
      $eax = MOV32ri -1
      NOOP implicit internal $eax
    }

  bb.1:
    RET64
...
"#;

fn print(text: &str) -> String {
    File::read(text, &TargetOptions::default()).unwrap().to_string()
}

fn first_error(text: &str) -> (usize, usize, Rule) {
    let Err(ReadError::Malformed(faults)) = File::read(text, &TargetOptions::default()) else { panic!("it was read") };
    (faults[0].line, faults[0].column, faults[0].rule)
}

#[test]
fn printing_keeps_everything() {
    assert_eq!(print(RICH), RICH);
    assert_eq!(verify(RICH, &TargetOptions::default()).unwrap(), []);
}

#[test]
fn a_hint_does_not_reorder_the_register_table() {
    let table = "registers:\n  - { id: 0, class: gpr, preferred-register: '%2' }
  - { id: 1, class: gpr }\n  - { id: 2, class: gpr }\n";
    assert!(print(&riscv(table, "bb.0:")).contains(table));
}

#[test]
fn other_line_ends_and_a_byte_order_mark_read_alike() {
    let saved = format!("\u{feff}{}", RICH.replace('\n', "\r\n"));
    assert_eq!(print(&saved).replace('\r', ""), RICH);
    assert_eq!(verify(&saved, &TargetOptions::default()).unwrap(), []);
    assert!(verify(&RICH.replace('\n', "\r"), &TargetOptions::default()).unwrap_err().to_string().contains("CR alone"));
}

#[test]
fn a_target_without_tables_is_read_and_printed_but_not_verified() {
    let text = RICH.replace("x86_64", "powerpc64");
    assert_eq!(print(&text), text);
    assert!(matches!(verify(&text, &TargetOptions::default()), Err(ReadError::UnknownTarget(_))));
}

#[test]
fn errors_have_a_line_and_a_column() {
    assert_eq!(first_error(&riscv("", "bb.0:\n$x1 = ADDI $x0 1")), (7, 20, Rule::Syntax));
    assert_eq!(first_error(&riscv("", "bb.0:\nPseudoBR %bb.7")), (7, 14, Rule::ControlFlow));
    assert_eq!(first_error(&riscv("stack:\n  - { id: 0 size: 4 }\n", "bb.0:")), (6, 7, Rule::Syntax));
}

#[test]
fn lost_indentation_is_named() {
    for text in [RICH.to_owned(), riscv("frameInfo:\n  maxAlignment: 4\n", "bb.0.entry (align 4):\nPseudoRET")] {
        let flat: String = text.lines().flat_map(|line| [line.trim_start(), "\n"]).collect();
        assert_eq!(first_error(&flat).2, Rule::Indentation);
    }
}

#[test]
fn deep_nesting_is_refused() {
    assert_eq!(first_error(&riscv(&format!("x: {}\n", "[".repeat(100_000)), "bb.0:")).2, Rule::Syntax);
}

#[test]
fn damaged_text_never_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces =
        ["é", "\"", "'", "(", ")", "{", "}", "[", "\n", ",", "%", "$", " ", ":", "-", "bb.", "9999999999", "\\"];
    for _ in 0..3000 {
        let mut text = RICH.to_owned();
        let at = random.usize(..text.len());
        let end = (at + random.choice([0, 1, 5, 9999]).unwrap()).min(text.len());
        text.replace_range(at..end, random.choice(pieces).unwrap());
        let _ = verify(&text, &TargetOptions::default());
        let _ = whydiff_mir::compact(&text, &TargetOptions::default(), Default::default());
        if let Ok(changes) = whydiff_mir::compare_files([RICH, &text]) {
            assert_eq!(changes.is_empty(), text == RICH, "{text}");
        }
    }
}
