//! HTML, Markdown and reStructuredText, and the limits on them.

use crate::{Scratch, numbered, tar};

#[test]
fn text_from_the_inputs_stays_text() {
    let package = |word| tar(0, &[("<b>*x*.txt", format!("```\n<i>\"{word}\"</i> & co\n").as_bytes())]);
    let scratch = Scratch::with(package("old"), package("new"));
    let html = scratch.whydiff("--html - a b").out;
    assert!(html.contains("<b>&lt;b&gt;*x*.txt</b>") && !html.contains("<i>"));
    assert!(html.contains("&lt;i&gt;&quot;<ins>new</ins>&quot;&lt;/i&gt; &amp; co"));
    let markdown = scratch.whydiff("--markdown - a b").out;
    assert!(markdown.contains(r"### In \<b\>\*x\*\.txt") && markdown.contains("````diff\n"));
    let restructured = scratch.whydiff("--restructured-text - a b").out;
    assert!(restructured.contains(r"In \<b\>\*x\*\.txt") && restructured.contains("::\n\n    @@"));
}

#[test]
fn limits_cut_details_and_never_causes() {
    let package = |word, time| {
        let texts: Vec<_> = (0..5).map(|at| (format!("f{at}"), numbered(&format!("{word}{at}"), 900))).collect();
        tar(time, &texts.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect::<Vec<_>>())
    };
    let scratch = Scratch::with(package("old", 1), package("new", 2));
    for format in ["text", "html", "markdown", "restructured-text"] {
        for size in [1, 30_000, 60_000] {
            let report = scratch.whydiff(&format!("--max-report-size {size} --{format} - a b")).out;
            assert!(size == 1 || report.len() <= size, "{format} takes {} of {size}", report.len());
            assert!(report.contains("size limit cut") && report.contains("The modification time changed 5 times"));
        }
    }
    assert_eq!(scratch.json("--max-report-size 1 a b"), scratch.json("a b"));
    let saved = scratch.json("--max-diff-block-lines-saved 3 a b");
    assert_eq!(saved["details"][1]["unified_diff"], "@@ -1,900 +1,900 @@\n-old0 0\n+new0 0\n");
    assert_eq!(saved["causes"], scratch.json("a b")["causes"]);
}

#[test]
fn every_link_has_its_anchor() {
    let package = |word: &str| tar(0, &[("x", word.as_bytes()), ("y.tar", &tar(0, &[("z", word.as_bytes())]))]);
    let scratch = Scratch::with(package("old\n"), package("new\n"));
    for limit in [0, 1] {
        let html = scratch.whydiff(&format!("--max-report-size {limit} --html - a b")).out;
        let targets: Vec<_> = html.split("href=#").skip(1).filter_map(|rest| rest.split([' ', '>']).next()).collect();
        assert!(targets.len() > 2 && targets.iter().all(|target| html.contains(&format!(" id={target} "))));
    }
}

#[test]
fn both_pictures_are_in_the_page() {
    let html = Scratch::with(b"GIF89a\x01\0\x01\0\0\0\0;", b"GIF89a\x02\0\x01\0\0\0\0;").whydiff("--html - a b").out;
    assert!(html.contains("data:image/gif;base64,R0lGODlhAQAB") && html.contains("data:image/gif;base64,R0lGODlhAgAB"));
}
