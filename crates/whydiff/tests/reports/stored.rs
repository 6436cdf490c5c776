//! `--load-existing-diff`

use serde_json::{Value, json};

use crate::{Scratch, tar};

/// Written by `version-1.sh` with the first release. It must never be written again.
const VERSION_1: &str = include_str!("version-1.json");
const LOAD: &str = "--load-existing-diff r";

const DISASSEMBLY: &str =
    "objdump --line-numbers --disassemble --demangle --reloc --no-show-raw-insn --section=.text {}";
const SECTIONS: &str = "
   [ 9] .text PROGBITS 00001000 001000 001000 00 AX 0 0 16
   [10] .got PROGBITS 00004000 003000 000100 04 WA 0 0 4
-  [11] .data PROGBITS 00005000 004000 001000 00 WA 0 0 32
-  [12] .bss NOBITS 00006000 005000 002000 00 WA 0 0 32
+  [11] .data PROGBITS 00005000 004000 001020 00 WA 0 0 32
+  [12] .bss NOBITS 00006020 005020 002000 00 WA 0 0 32
";

fn stored(report: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("r", report);
    scratch
}

/// A report as diffoscope lays it out, with a hunk for each view.
pub(crate) fn report(views: &[(&str, &str)]) -> String {
    let view = |(name, lines): &(&str, &str)| {
        let diff = format!("@@ -1 +1 @@\n{}", lines.trim_start_matches('\n'));
        json!({"source1": name, "source2": name, "unified_diff": diff})
    };
    let details: Vec<Value> = views.iter().map(view).collect();
    json!({"diffoscope-json-version": 1, "source1": "a", "source2": "b", "unified_diff": null, "details": details})
        .to_string()
}

/// Whether a changed line of a view is folded in a file whose .data grew by 32 bytes.
fn is_folded(view: &str, old: &str, new: &str) -> bool {
    let scratch = stored(report(&[("readelf --wide --sections {}", SECTIONS), (view, &format!("-{old}\n+{new}\n"))]));
    assert!(scratch.whydiff(&format!("--full {LOAD}")).out.contains(new));
    let text = scratch.whydiff(LOAD).out;
    assert!(text.contains("Section .data grew by 32 bytes") && text.contains("inferred"), "{text}");
    !text.contains(new)
}

#[test]
fn a_report_of_version_1_opens_whole() {
    let original: Value = serde_json::from_str(VERSION_1).unwrap();
    assert!(original["causes"].as_array().unwrap().len() > 2);
    assert_eq!(stored(VERSION_1).json(LOAD), original);
}

#[test]
fn a_stored_report_reads_as_the_comparison_did() {
    let scratch = Scratch::with(tar(1, &[("x", b"old\x1b\n")]), tar(2, &[("x", b"new\x1b\n")]));
    scratch.whydiff("--json r a b");
    let run = scratch.whydiff(LOAD);
    assert_eq!((run.status, run.out), (1, scratch.whydiff("a b").out));
    assert_eq!(scratch.whydiff(&format!("--ignore content,timestamp {LOAD}")).status, 0);
    scratch.whydiff("--json r a a");
    assert_eq!(scratch.whydiff(LOAD).status, 0);
}

#[test]
fn other_encodings_and_line_ends_read_the_same() {
    let expected = stored(VERSION_1).whydiff(LOAD).out;
    let pretty = format!("\u{feff}{:#}", serde_json::from_str::<Value>(VERSION_1).unwrap()).replace('\n', "\r\n");
    assert_eq!(stored(&pretty).whydiff(LOAD).out, expected);
    assert_eq!(
        stored(pretty.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).whydiff(LOAD).out,
        expected
    );
}

#[test]
fn stored_text_is_escaped() {
    let text = stored(report(&[("a\nb NAME", "-\x1b[2J\n+x\n")]).replace("NAME", r"\udcff")).whydiff(LOAD).out;
    assert!(text.contains(r"a\nb \xed\xb3\xbf") && text.contains(r"-\x1b[2J") && !text.contains('\x1b'));
}

#[test]
fn deep_reports_open_and_others_are_refused() {
    let nested = |depth: usize| {
        let level = r#""source1":"a","source2":"a","details":[{"#;
        let leaf = r#""source1":"a","source2":"a""#;
        format!(r#"{{"diffoscope-json-version":1,"causes":[],{}{leaf}{}}}"#, level.repeat(depth), "}]".repeat(depth))
    };
    assert_eq!(stored(nested(2400)).whydiff(&format!("--html h --json j --text t {LOAD}")).errors, "");
    for (content, reason) in [
        (nested(9000), "levels deep"),
        (String::new(), "not a JSON report"),
        (VERSION_1[..200].into(), "not a whole JSON report"),
        (nested(0).replace(":1,", ":2,"), "version 2"),
    ] {
        let run = stored(content).whydiff(LOAD);
        assert!(run.status == 2 && run.errors.contains(reason), "{}", run.errors);
    }
}

#[test]
fn an_address_folds_only_by_the_shift_of_its_range() {
    for (old, new, follows) in [
        ("\tmov 0x2100(%ebx),%eax", "\tmov 0x2120(%ebx),%eax", true),
        ("\tmov 0x2100(%ebx),%eax", "\tmov 0x2124(%ebx),%eax", false),
        ("\tmov 0x2100(%ebx),%eax", "\tmov 0x2120(%ebx),%ecx", false),
        ("\tmovl $0x1,0x2100(%ebx)", "\tmovl $0x21,0x2120(%ebx)", false),
        // Within .data nothing shows where the 32 bytes went.
        ("\tmov 0x1100(%ebx),%eax", "\tmov 0x1120(%ebx),%eax", false),
        ("\tlea 0x2100,%eax", "\tlea 0x2120,%eax", true),
        ("\tmov 0x10(%ebx),%eax", "\tmov 0x30(%ebx),%eax", false),
        ("\tadd $0x6100,%eax", "\tadd $0x6120,%eax", false),
        ("\tlea 0x5100(%rip),%rax", "\tlea 0x5120(%rip),%rax", true),
        ("\tlea 0x100(%rip),%rax", "\tlea 0x120(%rip),%rax", false),
        ("\tcall 1100 <check>", "\tcall 1120 <allow>", false),
    ] {
        assert_eq!(is_folded(DISASSEMBLY, old, new), follows, "{new}");
    }
}

#[test]
fn rows_of_tables_fold_only_with_their_targets() {
    let symbol = |value, size| format!("  7: {value} {size} OBJECT GLOBAL DEFAULT 12 count");
    assert!(is_folded("readelf --wide --symbols {}", &symbol("00006100", 4), &symbol("00006120", 4)));
    assert!(!is_folded("readelf --wide --symbols {}", &symbol("00006100", 4), &symbol("00006128", 4)));
    assert!(!is_folded("readelf --wide --symbols {}", &symbol("00006100", 4), &symbol("00006120", 8)));
    let relocation = |target| format!("00004010 00000008 R_X86_64_RELATIVE {target}");
    assert!(is_folded("readelf --wide --relocs {}", &relocation("6100"), &relocation("6120")));
    assert!(!is_folded("readelf --wide --relocs {}", &relocation("6100"), &relocation("6200")));
    let row = |word| format!("  0x00004000 {word} 00000000 00000000 00000000 .a..............");
    assert!(is_folded("readelf --wide --hex-dump=.got {}", &row("00610000"), &row("20610000")));
    assert!(!is_folded("readelf --wide --hex-dump=.got {}", &row("00610000"), &row("24610000")));
    let segment = |size, flags| format!("  LOAD 0x003000 0x00004000 0x00004000 0x002{size} 0x004{size} {flags} 0x1000");
    assert!(is_folded("readelf --wide --program-header {}", &segment("000", "RW"), &segment("020", "RW")));
    assert!(!is_folded("readelf --wide --program-header {}", &segment("000", "RW"), &segment("020", "RWE")));
}

#[test]
fn lists_and_strings_name_their_kinds() {
    let member =
        |mode, user, day, name| format!("{mode}   0 {user} (0) root (0)  12 2020-01-{day} 10:00:00.000000 {name}");
    let list = |new| format!("-{}\n+{new}\n", member("-rw-r--r--", "root", "01", "x"));
    for (view, lines, kinds) in [
        ("file list", list(member("-rw-r--r--", "root", "02", "x")), &["timestamp"][..]),
        ("file list", list(member("-rwsr--r--", "anna", "01", "x")), &["permissions", "ownership"]),
        ("file list", list(member("-rw-r--r--", "root", "01", "y")), &["added", "removed"]),
        ("file list", "-x\n y\n+x\n".into(), &["order"]),
        ("strings --all {}", "-spir/build/1st/p/a.c\n+spir/build/2/p/a.c\n".into(), &["build-path"]),
        ("strings --all {}", "-no/build/1st/p/a.c\n+yes/build/2/p/a.c\n".into(), &["content"]),
    ] {
        assert_eq!(stored(report(&[(view, &lines)])).kinds(LOAD), kinds, "{lines}");
    }
}

#[test]
fn a_report_that_was_cut_short_says_where_and_is_never_the_same() {
    let scratch = stored(report(&[("notes", "-2020-01-01\n+2021-01-01\n+[ 90 lines removed ]\n")]));
    let run = scratch.whydiff(&format!("--ignore timestamp {LOAD}"));
    assert!(run.status == 1 && run.out.contains("The stored report was cut short at notes"));
}
