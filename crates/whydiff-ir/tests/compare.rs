//! Comparing. `modules/make.sh` makes the fixtures.

use whydiff_ir::compare::{Class, Comparison, Side, compare};

const THIN: [&[u8]; 2] = [include_bytes!("modules/thin-0.bc"), include_bytes!("modules/thin-1.bc")];
const PLAIN: [&[u8]; 2] = [include_bytes!("modules/plain-0.bc"), include_bytes!("modules/plain-1.bc")];
const DEBUG_BITCODE: &[u8] = include_bytes!("modules/debug-22.bc");
const DEBUG: &str = include_str!("modules/debug-22.ll");

const BASE: &str = r#"source_filename = "a.c"
%pair = type { i32, i32 }
@limit = global i32 7, align 4

define i32 @f(ptr %0, i32 %1) #0 {
  %3 = alloca i32
  %4 = alloca i32
  store i32 %1, ptr %3
  store i32 0, ptr %4
  %5 = load i32, ptr %0, align 4, !tbaa !0, !alias.scope !5
  %6 = add nsw i32 %5, %1
  %7 = load i32, ptr %3, !noalias !5
  %8 = load i32, ptr %4, !noalias !6
  %9 = icmp eq i32 %7, %8
  br i1 %9, label %yes, label %no
yes:
  ret i32 %6
no:
  ret i32 0
}

define internal void @g(ptr %p) {
  %a = getelementptr inbounds %pair, ptr %p, i32 0, i32 1
  store i32 1, ptr %a, !tbaa !0
  ret void
}

attributes #0 = { nounwind "target-cpu"="a" }
!llvm.ident = !{!7}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !2}
!2 = !{!"root"}
!3 = distinct !{!3}
!4 = distinct !{!4}
!5 = !{!3}
!6 = !{!4}
!7 = !{!"compiler 1"}
"#;

fn edit(text: &str, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    })
}

fn edited(text: &str, edits: &[(&str, &str)]) -> Comparison {
    compare(text.as_bytes(), edit(text, edits).as_bytes()).unwrap()
}

fn summary(comparison: &Comparison) -> Vec<(Class, &str)> {
    comparison.changes.iter().map(|change| (change.class, change.subject.name())).collect()
}

fn changed_lines(comparison: &Comparison) -> Vec<String> {
    let lines = comparison.changes.iter().flat_map(|change| &change.hunks).flat_map(|hunk| &hunk.lines);
    lines
        .filter(|line| line.side != Side::Both)
        .map(|line| format!("{}{}", line.side.mark(), line.text.trim()))
        .collect()
}

/// An edit of [`BASE`], and the one change that it is.
const EDITS: &[(&str, &str, Class, &str)] = &[
    ("add nsw", "add", Class::Code, "f"),
    ("%5 = load i32", "%5 = load volatile i32", Class::Code, "f"),
    ("align 4, !tbaa", "align 2, !tbaa", Class::Code, "f"),
    ("cpu\"=\"a", "cpu\"=\"b", Class::Code, "f"),
    ("i32 %7, %8", "i32 %8, %7", Class::Code, "f"),
    ("label %yes, label %no", "label %no, label %yes", Class::Code, "f"),
    ("%3, !noalias !5", "%3, !noalias !6", Class::Code, "f"),
    ("internal void", "void", Class::Code, "g"),
    ("%a, !tbaa !0", "%a, !tbaa !{!{!\"int\", !{!\"other\"}}, !1, i64 0}", Class::Code, "g"),
    ("i32 7", "i32 8", Class::Code, "limit"),
    ("{ i32, i32 }", "{ i64, i32 }", Class::Code, "%pair"),
    ("yes:\n  ret i32 %6\nno:\n  ret i32 0", "no:\n  ret i32 0\nyes:\n  ret i32 %6", Class::Order, "f"),
    ("compiler 1", "compiler 2", Class::Producer, "llvm.ident"),
    ("a.c", "b.c", Class::SourcePath, "source_filename"),
    ("@limit", "; a remark\n@limit", Class::Encoding, "comments"),
    ("  ret void", "    ret void", Class::Encoding, "g"),
    ("!7 = ", "!8 = !{!\"hidden\"}\n!7 = ", Class::Encoding, "unused entries"),
];

#[test]
fn each_edit_is_one_change_of_its_class() {
    for &(old, new, class, name) in EDITS {
        assert_eq!(summary(&edited(BASE, &[(old, new)])), [(class, name)], "{new}");
    }
}

#[test]
fn no_change_hides_behind_another() {
    for (at, first) in EDITS.iter().enumerate() {
        // Two edits of one function are one change.
        for second in EDITS[..at].iter().filter(|second| second.3 != first.3) {
            let comparison = edited(BASE, &[(first.0, first.1), (second.0, second.1)]);
            let found = summary(&comparison);
            assert!(
                found.len() == 2 && [first, second].iter().all(|edit| found.contains(&(edit.2, edit.3))),
                "{found:?}"
            );
        }
    }
}

/// [`BASE`] with an instruction before the one that defines `%number`, and later values renumbered.
fn with_inserted(number: u32, instruction: &str) -> String {
    let shifted =
        (number..10).rev().fold(BASE.to_owned(), |text, n| text.replace(&format!("%{n}"), &format!("%{}", n + 1)));
    let next = format!("  %{} =", number + 1);
    edit(&shifted, &[(&next, &format!("  %{number} = {instruction}\n{next}"))])
}

#[test]
fn an_inserted_instruction_is_one_line() {
    for (number, instruction) in [(6, "mul i32 %1, 3"), (3, "alloca i32"), (4, "alloca i32"), (7, "load i32, ptr %4")] {
        let comparison = compare(BASE.as_bytes(), with_inserted(number, instruction).as_bytes()).unwrap();
        assert_eq!(changed_lines(&comparison), [format!("+%{number}' = {instruction}")]);
    }
}

#[test]
fn renamed_values_are_no_change_to_the_code() {
    let comparison = compare(BASE.as_bytes(), BASE.replace("%a", "%b").as_bytes()).unwrap();
    assert_eq!(summary(&comparison), [(Class::Debug, "g")]);
    assert_eq!(changed_lines(&comparison), ["-name %a", "+name %b"]);
}

#[test]
fn renumbered_types_are_paired_by_their_uses() {
    let function = |name: &str, number: u32| {
        format!("%s.{number} = type {{ i8 }}\ndefine void @{name}() {{\n  %a = alloca %s.{number}\n  ret void\n}}\n")
    };
    let old = function("f", 1) + &function("g", 2) + &function("h", 3);
    let new = function("added", 2) + &function("f", 3) + &function("g", 4) + &function("h", 5);
    assert_eq!(summary(&compare(old.as_bytes(), new.as_bytes()).unwrap()), [(Class::Code, "added")]);
}

#[test]
fn the_numbers_of_nameless_types_are_no_names() {
    let (old, new) = (
        "%0 = type { i8 }\n%1 = type { i16 }\n@a = external global %0",
        "%0 = type { i16 }\n%1 = type { i8 }\n@a = external global %1",
    );
    assert_eq!(summary(&compare(old.as_bytes(), new.as_bytes()).unwrap()), [(Class::Order, "types")]);
}

#[test]
fn functions_in_another_order() {
    let (start, end) = (BASE.find("define internal").unwrap(), BASE.find("attributes").unwrap());
    let comparison = edited(BASE, &[(&BASE[start..end], ""), ("define", &format!("{}define", &BASE[start..end]))]);
    assert_eq!(summary(&comparison), [(Class::Order, "functions and variables")]);
}

#[test]
fn one_changed_function_brings_its_strings_declarations_and_tables() {
    let comparison = compare(THIN[0], THIN[1]).unwrap();
    assert_eq!(summary(&comparison), [(Class::Code, "second")]);
    let lines = changed_lines(&comparison).join("\n");
    assert!(lines.contains("c\"added\\00\"") && lines.contains("+declare void @trace"), "{lines}");
    assert!(!lines.contains("third") && !lines.contains("first"), "{lines}");
    for what in ["renumbered names", "symbol table entries", "string tables", "module hashes", "LTO summary entries"] {
        assert!(comparison.consequences.iter().any(|consequence| consequence.what == what), "{what}");
    }
}

#[test]
fn debug_information_is_told_from_code_and_paths_from_both() {
    let comparison = edited(DEBUG, &[("\"/build\"", "\"/other\"")]);
    assert_eq!(summary(&comparison), [(Class::SourcePath, "debug information")]);
    let comparison = edited(DEBUG, &[("!DILocation(line: 14", "!DILocation(line: 15")]);
    assert_eq!(summary(&comparison), [(Class::Debug, "third")]);
    let comparison = edited(DEBUG, &[("name: \"y\"", "name: \"z\"")]);
    assert_eq!(summary(&comparison), [(Class::Debug, "debug information")]);
}

#[test]
fn metadata_that_globals_share_counts_for_each() {
    let globals: String = ["a", "b", "c"].map(|name| format!("@{name} = global i32 0, !x !0, !y !2\n")).concat();
    let text = globals + "!0 = !{!1, !1}\n!1 = !{!\"same\"}\n!2 = !{!1, !3}\n!3 = !{!\"old\"}\n";
    let comparison = edited(&text, &[("old", "new")]);
    assert_eq!(summary(&comparison), [(Class::Code, "a"), (Class::Code, "b"), (Class::Code, "c")]);
}

#[test]
fn module_hashes_are_recomputed() {
    for hashed in [THIN[0], include_bytes!("modules/rare.bc")] {
        assert!(changed_lines(&compare(hashed, PLAIN[0]).unwrap()).contains(&"-module hash: right".into()));
    }
}

#[test]
fn text_against_bitcode() {
    let form = (Class::Encoding, "the file's form");
    assert_eq!(summary(&compare(DEBUG_BITCODE, DEBUG.as_bytes()).unwrap()), [form]);
    let changed = edit(DEBUG, &[("mul nsw", "mul nuw")]);
    assert_eq!(summary(&compare(changed.as_bytes(), DEBUG_BITCODE).unwrap()), [(Class::Code, "second"), form]);
}

#[test]
fn every_flipped_bit_is_a_change() {
    let (mut random, mut unmapped) = (fastrand::Rng::with_seed(9), 0);
    for original in [THIN[1], DEBUG_BITCODE, include_bytes!("modules/rare.bc")] {
        for _ in 0..700 {
            let (mut bytes, at) = (original.to_vec(), random.usize(4..original.len()));
            bytes[at] ^= 1 << random.u8(..8);
            let comparison = compare(original, &bytes).unwrap();
            assert!(!changed_lines(&comparison).is_empty(), "byte {at}");
            unmapped += usize::from(comparison.unmapped.is_some());
        }
    }
    assert!(unmapped > 100);
}

#[test]
fn a_flipped_bit_does_not_hide_behind_a_changed_function() {
    let (alone, mut checked) = (compare(PLAIN[0], PLAIN[1]).unwrap().changes, 0);
    for at in (4..PLAIN[1].len()).step_by(3) {
        let mut bytes = PLAIN[1].to_vec();
        bytes[at] ^= 1 << (at % 8);
        // Left out are the changed function itself with its symbols, and bits that no field depends on.
        let left_out = ["second", "the symbol table", "blocks and records", "bytes that mean the same"];
        let flip = compare(PLAIN[1], &bytes).unwrap();
        if flip.unmapped.is_some() || summary(&flip).iter().any(|(_, name)| !left_out.contains(name)) {
            assert_ne!(compare(PLAIN[0], &bytes).unwrap().changes, alone, "byte {at}");
            checked += 1;
        }
    }
    assert!(checked > 1000);
}
