//! Deep nesting ends at a stated limit, and never at the end of the stack.

use crate::{CAPS, MIR, pair};

const LEVELS: usize = 100_000;

fn nested(open: &str, core: &str, close: &str) -> String {
    [&open.repeat(LEVELS), core, &close.repeat(LEVELS)].concat()
}

#[test]
fn json() {
    for (open, close) in [("[", "]"), ("{\"details\":[", "]}")] {
        let scratch = pair(|digit| format!("{{\"a\":{}}}", nested(open, digit, close)));
        scratch.run_capped("a b", CAPS).ends(1, "more than 512 levels");
        scratch.run_capped("show a", CAPS).ends(2, "more than 512 levels");
        scratch.run_capped("--load-existing-diff a", CAPS).ends(2, "more than 5000 levels");
        scratch.run_capped("summarize a", CAPS).ends(2, "more than 5000 levels");
    }
}

#[test]
fn xml_is_read_without_a_stack_and_needs_no_limit() {
    let scratch = pair(|digit| nested("<a>", digit, "</a>"));
    scratch.run_capped("a b", CAPS).ends(1, "+<a>2</a>");
    scratch.run_capped("show a", CAPS).ends(0, "<a>1</a>");
}

#[test]
fn llvm_ir() {
    for (start, open, core, close) in [
        ("@g = external global ", "[1 x ", "i", "]"),
        ("@g = external global ", "", "i", "*"),
        ("@g = global i64 ", "add (i64 1, i64 ", "", ")"),
        ("!0 = ", "!{", "i32 ", "}"),
    ] {
        let text = |digit: &str| nested(open, &format!("{core}{digit}"), close);
        let scratch = pair(|digit| format!("target triple = \"spir64\"\n{start}{}\n", text(digit)));
        scratch.run_capped("a b", CAPS).ends(1, "Not compared as LLVM IR");
        scratch.run_capped("ir print a", CAPS).ends(2, if open.is_empty() { "too large" } else { "deep" });
    }
}

#[test]
fn a_long_chain_of_metadata_is_not_nesting() {
    let chain: String = (0..LEVELS / 4).map(|number| format!("!{number} = !{{!{}}}\n", number + 1)).collect();
    let scratch =
        pair(|digit| format!("target triple = \"x\"\n!n = !{{!0}}\n{chain}!{} = !{{i32 {digit}}}\n", LEVELS / 4));
    scratch.run_capped("a b", CAPS).ends(1, "i32 2");
    scratch.run_capped("ir print a", CAPS).ends(0, "i32 1");
}

#[test]
fn yaml() {
    let indented =
        |digit: &str| (1..2000).map(|depth| format!("\n{}x:", " ".repeat(depth))).collect::<String>() + " " + digit;
    let values: [&dyn Fn(&str) -> String; 3] =
        [&|digit| nested("[", digit, "]"), &|digit| nested("{a: ", digit, "}"), &indented];
    for value in values {
        let scratch = pair(|digit| MIR.replace("body:", &format!("x: {}\nbody:", value(digit))));
        scratch.run_capped("a b", CAPS).ends(1, "Not compared as Machine IR");
        scratch.run_capped("mir verify a", CAPS).ends(1, "deep");
        scratch.run_capped("mir compact a", CAPS).ends(2, "deep");
    }
}
