//! The crate as its users see it.

mod compact;
mod compare;
mod passes;
mod read;
mod reduce;
mod verify;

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
