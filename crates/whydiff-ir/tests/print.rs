//! Reading and printing. `modules/make.sh` makes the fixtures.

use whydiff_ir::text::looks_like_ir;
use whydiff_ir::{PrintOptions, ReadError, print_all, read};

const DEBUG: [(&[u8], &str); 2] = [
    (include_bytes!("modules/debug-14.bc"), include_str!("modules/debug-14.ll")),
    (include_bytes!("modules/debug-22.bc"), include_str!("modules/debug-22.ll")),
];
const RARE: (&[u8], &str) = (include_bytes!("modules/rare.bc"), include_str!("modules/rare.ll"));

fn print_with(source: impl AsRef<[u8]>, options: &PrintOptions) -> String {
    let mut out = Vec::new();
    print_all(&read(source.as_ref()).unwrap(), options, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn print(source: impl AsRef<[u8]>) -> String {
    print_with(source, &PrintOptions::default())
}

fn code(text: &str) -> Vec<&str> {
    text.lines().map(|line| line.split(';').next().unwrap().trim_end()).filter(|line| !line.is_empty()).collect()
}

fn error(text: &str) -> String {
    read(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn bitcode_and_text_print_as_llvm_prints_them() {
    // LLVM resets an intrinsic's attributes as it reads.
    let without_groups =
        |text| code(text).into_iter().filter(|line| !line.starts_with("attributes")).collect::<Vec<_>>();
    for (bitcode, text) in DEBUG {
        let (from_bitcode, from_text) = (print(bitcode), print(text));
        assert_eq!(without_groups(from_bitcode.leak()), without_groups(text));
        assert_eq!(code(&from_text), code(text));
    }
}

#[test]
fn rare_constructs_survive_both_readers() {
    let (from_bitcode, from_text) = (print(RARE.0), print(RARE.1));
    assert_eq!(print(&from_text), from_text);
    assert_eq!(code(&print(&from_bitcode)), code(&from_bitcode));
    let starts = ["@wide", "@floats", "@offset", "@places", "@inner", "  %old", "  %swap", "  musttail", "  %list"];
    for start in starts {
        let line = RARE.1.lines().find(|line| line.starts_with(start)).unwrap();
        assert!(from_text.contains(line) && from_bitcode.contains(line), "{line}");
    }
}

#[test]
fn an_old_dialect_is_kept() {
    let text = "
define i32 @f(i32*, i32) {
  call void @llvm.dbg.value(metadata i32 %1, i64 0, metadata !7, metadata !9)
  br label %3

; <label>:3:                                      ; preds = %2
  %4 = load i32, i32* %0
  ret i32 %4
}

declare void @llvm.dbg.value(metadata, i64, metadata, metadata)

!7 = !DILocalVariable(name: \"a\", scope: null)
!9 = !DIExpression()
";
    assert_eq!(print(text), text);
}

#[test]
fn what_a_later_release_adds_is_kept() {
    let text = "
declare fresh(1, \"a\") i32 @f(i32 newer) #0

attributes #0 = { newest(a: b) }

!0 = !DINovel(size: -3, flags: A | B, inner: !{i32 1})
";
    assert_eq!(code(&print(text)), code(text));
}

#[test]
fn other_line_ends_and_a_byte_order_mark_read_the_same() {
    let text = DEBUG[1].1;
    for saved in [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{FEFF}{text}")] {
        assert_eq!(print(saved), print(text));
    }
}

#[test]
fn stripping_leaves_no_debug_information() {
    for source in DEBUG.into_iter().flat_map(|(bitcode, text)| [bitcode, text.as_bytes()]) {
        let stripped = print_with(source, &PrintOptions { strip_debug: true, function: None });
        assert!(["dbg", "!DI", "Debug Info", "Dwarf"].iter().all(|word| !stripped.contains(word)), "{stripped}");
        assert!(stripped.contains("!tbaa") && stripped.contains("!llvm.loop"));
        assert_eq!(print(&stripped), stripped);
    }
}

#[test]
fn stripping_drops_the_globals_that_only_debug_information_names() {
    let text = "@hidden = internal global i8 0\n@open = global i8 0\ndeclare void @outside()\ndeclare void @idle()
        !llvm.dbg.cu = !{!DITemplateValueParameter(value: !{ptr @hidden, ptr @open, ptr @outside})}";
    let stripped = print_with(text, &PrintOptions { strip_debug: true, function: None });
    assert_eq!(code(&stripped), ["@open = global i8 0", "declare void @idle()"]);
}

#[test]
fn text_is_recognised_by_its_first_tokens() {
    assert!(
        [RARE.1, "; remark\ndefine i32 @f(i32 %a) {", "declare void @f()"]
            .map(str::as_bytes)
            .iter()
            .all(|t| looks_like_ir(t))
    );
    assert!(
        ![b"define RULE\n\t@$(CC) a.c\nendef".as_slice(), b"declare -a list", b"target = 1"]
            .into_iter()
            .any(looks_like_ir)
    );
}

#[test]
fn one_function_comes_with_what_it_needs() {
    let text = print_with(DEBUG[0].0, &PrintOptions { strip_debug: false, function: Some("third".into()) });
    assert!(text.contains("c\"third\\00\"") && text.contains("@report(i8* noundef, i32 noundef)"), "{text}");
    assert!(!text.contains("first") && !text.contains("%struct.point") && !text.contains("@trace"), "{text}");
    assert_eq!(text.matches("define ").count(), 1);
    read(text.as_bytes()).unwrap();
}

#[test]
fn embedded_modules_are_all_read() {
    let file = [b"\x7FELF\0", DEBUG[0].0, b"\0\0\0", RARE.0].concat();
    assert_eq!(print(file), format!("; Module 1 of 2\n{}; Module 2 of 2\n{}", print(DEBUG[0].0), print(RARE.0)));
}

#[test]
fn a_syntax_error_says_where() {
    assert_eq!(
        error("define void @f() {\n  %a = add i32 1 2\n}"),
        "2:18: expected `,`\n  %a = add i32 1 2\n                 ^"
    );
    let cases = [
        ("define i32 @f() {\n ret i32 %x\n}", "2:10: this value is not defined"),
        ("define i64 @f(i32 %x) {\n ret i64 %x\n}", "2:10: this value is used with another type"),
        ("@a = global i8 0\n@a = global i8 1", "2:1: this is already defined"),
        ("@a = global float 0.1", "1:19: this is not a number that its type can hold"),
        ("@a = global [2 x i8] [i8 1]", "1:22: these members do not fit"),
        ("@a =\u{A0}global i8 0", "1:5: the character U+00A0 may only"),
        ("!0 = !{!1}", "1:8: this metadata is not defined"),
        ("source_filename = \"a", "1:19: this string has no closing quote"),
    ];
    for (text, expected) in cases {
        assert!(error(text).starts_with(expected), "{}", error(text));
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested =
        [("@a = global ", "[1 x "), ("!0 = ", "!{"), ("@a = global i64 ", "add (i64 "), ("@a = global ", "void (")];
    for (start, step) in nested {
        assert!(error(&format!("{start}{}", step.repeat(100_000))).contains("nested more than"));
    }
}

#[test]
fn damaged_files_are_refused_or_read_but_never_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    let (mut refused, mut printed) = (0, 0);
    for original in [RARE.0, RARE.1.as_bytes(), DEBUG[0].0, DEBUG[1].0, DEBUG[1].1.as_bytes()] {
        for _ in 0..1500 {
            let mut bytes = original.to_vec();
            let at = random.usize(4..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at),
                1 => _ = bytes.remove(at),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
            let options = PrintOptions { strip_debug: random.bool(), function: None };
            match read(&bytes) {
                Ok(modules) => printed += usize::from(print_all(&modules, &options, &mut Vec::new()).is_ok()),
                Err(ReadError::Syntax(_) | ReadError::Bitcode(_)) => refused += 1,
            }
        }
    }
    assert!(refused > 1000 && printed > 1000, "{refused} refused, {printed} printed");
}
