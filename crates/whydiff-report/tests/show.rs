//! `show`, on the sample libraries of every architecture.

use std::path::{Path, PathBuf};

use serde_json::Value;
use whydiff_disasm::Arch;
use whydiff_formats::Budget;
use whydiff_report::show::{Error, Options, Raw, show};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../whydiff-disasm/tests/fixtures").join(name)
}

fn try_show(path: &Path, members: &[&str], options: &Options) -> Result<String, Error> {
    let (members, mut out): (Vec<_>, _) = (members.iter().map(|name| name.as_bytes()).collect(), Vec::new());
    show(path, &members, options, &Budget::default(), &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn shown(name: &str, options: &Options) -> String {
    try_show(&fixture(name), &[], options).unwrap()
}

fn function(name: &str) -> Options {
    Options { functions: vec![name.into()], ..Options::default() }
}

fn everything() -> Options {
    let tables = Options { headers: true, symbols: true, relocations: true, unwind: true, ..Options::default() };
    Options { strings: true, disassemble: true, lines: true, bytes: true, ..tables }
}

fn temporary(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn ar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        archive.extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes());
        archive.extend(*bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

#[test]
fn a_function_is_listed_with_its_targets_named() {
    let expected = "\
Disassembly of section .text:

0000000000001480 <through_tables>:
./sample.c:21
    1480:\tpush   %rax
    1481:\tmov    %edi,%esi
    1483:\tmov    0x11a6(%rip),%rax        # 2630 <imported@got>
    148a:\tadd    (%rax),%esi
    148c:\tlea    -0x1193(%rip),%rdi        # 300 <.rodata+0x18>
    1493:\tcall   1530 <report@plt>
    1498:\tinc    %eax
    149a:\tpop    %rcx
    149b:\tret
";
    for name in ["through_tables", "0x1490"] {
        assert_eq!(shown("x86-64.so", &Options { lines: true, ..function(name) }), expected);
    }
}

#[test]
fn calls_and_stubs_are_named_on_every_architecture() {
    for arch in Arch::ALL {
        let listing = shown(&format!("{arch}.so"), &Options { disassemble: true, ..Options::default() });
        for part in ["<hoisted>:\n", " <leaf", " <report@plt>"] {
            assert!(listing.contains(part), "{arch} lacks {part}:\n{listing}");
        }
    }
}

#[test]
fn mapping_symbols_part_thumb_code_from_data() {
    let listing = shown("thumb.so", &function("hoisted"));
    assert!(listing.contains("\titt    ge\n") && listing.contains("\tstrge  r0, [r6]\n"), "{listing}");
    assert_eq!(listing.matches("\t.word  0x").count(), 2, "{listing}");
}

#[test]
fn an_object_shows_its_relocations_and_unwind_records() {
    let text = shown("ia64.o", &Options { unwind: true, ..function("through_tables") });
    assert!(text.contains("br.call.sptk.many b0=c0 <report>;;\n\t\t\tc2: R_IA64_PCREL21B\treport\n"), "{text}");
    assert!(text.contains("00000050..000000b0 hoisted\n") && text.contains("  rp_gr(r33)\n"), "{text}");
}

#[test]
fn members_are_found_through_wrappers() {
    let library = std::fs::read(fixture("aarch64.so")).unwrap();
    let package = temporary(&ar(&[("notes", b"hello\n"), ("data.tar", &ar(&[("lib.so", &library)]))]));
    let direct = shown("aarch64.so", &function("leaf"));
    for members in [&["lib.so"][..], &["./lib.so"], &["data.tar", "lib.so"]] {
        assert_eq!(try_show(package.path(), members, &function("leaf")).unwrap(), direct);
    }
    let all = try_show(package.path(), &[], &function("leaf")).unwrap();
    assert_eq!(all, format!("lib.so: ELF, {} bytes\n\n{direct}", library.len()));
    let summary = try_show(package.path(), &[], &Options::default()).unwrap();
    assert!(summary.contains(" notes\n") && summary.contains(" lib.so\n"), "{summary}");
    assert!(matches!(try_show(package.path(), &["notes"], &function("leaf")), Err(Error::NotExecutable(_))));
}

#[test]
fn what_is_missing_is_named() {
    let missing = |members: &[&str], options| try_show(&fixture("i386.so"), members, &options).unwrap_err().to_string();
    assert!(missing(&[], function("absent")).contains("has no function 'absent'"));
    assert!(missing(&["absent"], Options::default()).contains("has no member 'absent'"));
    assert!(missing(&[], Options { sections: vec![".x".into()], ..Options::default() }).contains("no section '.x'"));
}

#[test]
fn bare_code_is_read_at_its_address() {
    let options = Options { raw: Some(Raw { arch: Arch::X86_64, address: 0x100 }), ..Options::default() };
    let listing = try_show(temporary(b"\xeb\xfe\x06\xc3").path(), &[], &options).unwrap();
    assert_eq!(listing, " 100:\tjmp    0x100\n 102:\t.byte  0x06\n 103:\tret\n");
}

#[test]
fn code_without_a_decoder_is_shown_as_bytes() {
    const SPARC: u8 = 43;
    let mut library = std::fs::read(fixture("aarch64.so")).unwrap();
    library[18] = SPARC;
    let listing = try_show(temporary(&library).path(), &[], &function("leaf")).unwrap();
    assert!(listing.contains("No decoder") && listing.contains("\t.word  0xd65f03c0\n"), "{listing}");
}

#[test]
fn json_holds_the_same_instructions() {
    for arch in Arch::ALL {
        let name = format!("{arch}.so");
        let value: Value = serde_json::from_str(&shown(&name, &Options { json: true, ..everything() })).unwrap();
        let text = shown(&name, &Options { disassemble: true, ..Options::default() });
        let lines: Vec<_> = text.lines().filter_map(|line| Some(line.split_once(":\t")?.1.trim_start())).collect();
        let instructions = value["instructions"].as_array().unwrap();
        assert_eq!(instructions.iter().map(|item| item["text"].as_str().unwrap()).collect::<Vec<_>>(), lines);
        assert!(value["symbols"].as_array().unwrap().iter().any(|symbol| symbol["name"] == "hoisted"));
    }
}

#[test]
fn damaged_files_neither_crash_nor_reach_the_terminal() {
    let mut random = fastrand::Rng::with_seed(11);
    for name in Arch::ALL.map(|arch| format!("{arch}.so")).into_iter().chain(["ia64.o".into()]) {
        let original = std::fs::read(fixture(&name)).unwrap();
        for _ in 0..100 {
            let mut bytes = original.clone();
            for _ in 0..8 {
                let at = random.usize(16..bytes.len() - 8);
                bytes[at..at + random.usize(1..=8)].fill([0, 0x1b, 0xff, random.u8(..)][random.usize(..4)]);
            }
            if let Ok(text) = try_show(temporary(&bytes).path(), &[], &everything()) {
                assert!(!text.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)), "{name}");
            }
        }
    }
}
