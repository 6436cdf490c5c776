//! `--use-dbgsym`.

use std::path::Path;

use crate::{Scratch, tar};

fn deb(name: &str, content: &[u8]) -> Vec<u8> {
    let member = |name: &str, content: &[u8]| {
        let header = format!("{name:16}{:12}{:6}{:6}{:8}{:<10}`\n", "0", "0", "0", "644", content.len());
        [header.as_bytes(), content].concat()
    };
    let members = [member("debian-binary", b"2.0\n"), member("data.tar", &tar(0, &[(name, content)]))];
    [&b"!<arch>\n"[..], &members.concat()].concat()
}

#[test]
fn names_come_from_the_debug_packages_that_the_flag_allows() {
    let scratch = Scratch::new();
    for build in ["old", "grown"] {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/elf");
        let read = |ending: &str| std::fs::read(fixtures.join(format!("split.{build}{ending}"))).unwrap();
        let library = read("");
        let id = whydiff_formats::elf::Elf::build_id_of(&library).unwrap();
        let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let debug_file = format!("usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
        scratch.write(&format!("{build}/x_1_all.deb"), deb("x.so", &library));
        scratch.write(&format!("{build}/x-dbgsym_1_all.deb"), deb(&debug_file, &read(".debug")));
    }
    let packages = "old/x_1_all.deb grown/x_1_all.deb";
    for (when, inputs, is_named) in
        [("auto", "old grown", true), ("no", "old grown", false), ("auto", packages, false), ("yes", packages, true)]
    {
        let report = scratch.json(&format!("--use-dbgsym {when} {inputs}")).to_string();
        assert_eq!(report.contains(r#""x.so",".text","twice"]"#), is_named, "{when} {inputs}");
    }
}
