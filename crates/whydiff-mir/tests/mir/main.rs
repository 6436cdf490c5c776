//! The crate as its users see it.

mod allocation;
mod compact;
mod compare;
mod frames;
mod passes;
mod read;
mod reduce;
mod verify;

use whydiff_mir::{File, TargetOptions, Verdict, validate};

/// A file of one function, `f`, for the target that llc's `flags` name.
fn file(flags: &str, fields: &str, body: &str) -> String {
    let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
    let body: String =
        lines.map(|line| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " })).collect();
    format!("# RUN: llc {flags} %s\n---\nname: f\ntracksRegLiveness: true\n{fields}body: |\n{body}...\n")
}

fn riscv(fields: &str, body: &str) -> String {
    file("-mtriple=riscv64", fields, body)
}

/// A body that starts in bb.0, in which `;` ends a line.
fn blocks(code: &str) -> String {
    format!("bb.0:\n{}", code.replace("; ", "\n"))
}

/// Adds a module that gives `f` these attributes.
fn with_attributes(attributes: &str, file: &str) -> String {
    let module =
        format!("--- |\n  declare void @g()\n  define void @f() {attributes} {{\n    ret void\n  }}\n...\n---\n");
    file.replacen("---\n", &module, 1)
}

fn verdict(before: &str, after: &str) -> Verdict {
    let [old, new] = [before, after].map(|text| File::read(text, &TargetOptions::default()).unwrap());
    validate(&old, &new, after).remove(0).verdict
}

/// The text of the line that is wrong, and of the one where the value was lost.
fn refuted(before: &str, after: &str) -> (String, Option<String>) {
    let Verdict::Refuted(refutation) = verdict(before, after) else { panic!("{:?}\n{after}", verdict(before, after)) };
    (refutation.at.text, refutation.lost_at.map(|lost| lost.text))
}

/// A function before a pass, and a right result of the pass, in which to plant mistakes.
struct Case {
    before: String,
    after: String,
}

impl Case {
    #[track_caller]
    fn new(before: String, after: String) -> Self {
        assert_eq!(verdict(&before, &after), Verdict::Proved, "{after}");
        Self { before, after }
    }

    /// `edits` are pairs of a text and what replaces it, and `;` in them ends a line.
    #[track_caller]
    fn edited(&self, edits: &[&str]) -> Verdict {
        let edit = |text: String, [old, new]: &[&str; 2]| {
            let [old, new] = [old, new].map(|part| part.replace("; ", "\n    "));
            assert!(text.contains(&old), "no `{old}` in\n{text}");
            text.replace(&old, &new)
        };
        verdict(&self.before, &edits.as_chunks().0.iter().fold(self.after.clone(), edit))
    }

    #[track_caller]
    fn refutes(&self, edits: &[&str], at: &str) -> &Self {
        let verdict = self.edited(edits);
        assert!(matches!(&verdict, Verdict::Refuted(refutation) if refutation.at.text.contains(at)), "{verdict:?}");
        self
    }

    #[track_caller]
    fn doubts(&self, edits: &[&str], why: &str) -> &Self {
        let verdict = self.edited(edits);
        assert!(matches!(&verdict, Verdict::Undecided { reason } if reason.contains(why)), "{verdict:?}");
        self
    }
}
