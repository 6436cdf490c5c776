//! Prints why two files differ: `cargo run --example causes OLD NEW`.

use std::path::PathBuf;

use whydiff_compare::{Options, compare};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [old, new] = &paths[..] else { return Err("name two files or folders".into()) };
    for cause in compare(old, new, &Options::default())?.causes {
        println!("{}: {}", cause.kind, cause.summary);
    }
    Ok(())
}
