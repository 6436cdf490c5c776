//! `whydiff summarize`

use crate::stored::report;
use crate::{Scratch, tar};

#[test]
fn causes_are_ranked_across_our_reports_and_those_of_diffoscope() {
    let scratch = Scratch::new();
    scratch.write("a", tar(1, &[("x", b"old\n")]));
    scratch.write("reports/theirs.json", report(&[("notes", "-2020-01-01\n+2021-01-01\n")]));
    for (name, time, text) in [("same", 1, "old\n"), ("late", 2, "old\n"), ("edited", 3, "new\n")] {
        scratch.write("b", tar(time, &[("x", text.as_bytes())]));
        scratch.whydiff(&format!("--json reports/{name}.json a b"));
    }
    let run = scratch.whydiff("summarize reports");
    assert_eq!(run.status, 0);
    assert!(run.out.starts_with("4 reports: 1 same, 3 different; 1 with inferred causes\n"), "{}", run.out);
    assert!(
        run.out.contains("1. timestamp  in 3 reports; the only kind in 2\n        2  The modification time changed")
    );

    scratch.write("reports/broken.json", "{");
    let run = scratch.whydiff("summarize --json - reports");
    assert!(run.status == 2 && run.errors.contains("reports/broken.json"));
    let ranking: serde_json::Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(ranking["kinds"][1]["patterns"][0]["pattern"], "N lines changed");
    assert_eq!(ranking["kinds"][1]["patterns"][0]["examples"][0]["report"], "reports/edited.json");
}
