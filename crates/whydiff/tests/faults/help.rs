//! Help, manual pages and completions.

use crate::Scratch;

/// The command `name` and all below it, as their help lists them.
fn commands(scratch: &Scratch, name: &str) -> Vec<(String, String)> {
    let help = scratch.run(format!("{name} --help").trim_start_matches("whydiff ")).out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let below = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = below.filter(|word| !["", "help"].contains(word));
    let below: Vec<_> = below.flat_map(|word| commands(scratch, &format!("{name} {word}"))).collect();
    [(name.into(), help)].into_iter().chain(below).collect()
}

#[test]
fn every_help_leads_with_examples_that_the_command_takes() {
    let scratch = Scratch::with("", "");
    let commands = commands(&scratch, "whydiff");
    assert!(commands.len() >= 13);
    for (name, help) in commands {
        let (lead, _) = help.split_once("Usage:").unwrap();
        let examples: Vec<_> = lead.lines().map(str::trim).filter(|line| line.starts_with(&name)).collect();
        assert!(!examples.is_empty(), "add an example of `{name}` to commands/examples.rs");
        for example in examples {
            // The files are not there, so the command gets as far as saying that.
            scratch.run(&example["whydiff ".len()..].replace('\'', "")).ends(2, "whydiff: cannot read ");
        }
    }
}

#[test]
fn every_command_has_a_manual_page_and_completions() {
    let scratch = Scratch::with("", "");
    scratch.run("--man-pages man").ends(0, "");
    let scripts = ["bash", "zsh", "fish"].map(|shell| scratch.run(&format!("--completions {shell}")).out);
    for (name, _) in commands(&scratch, "whydiff") {
        let page = std::fs::read_to_string(scratch.path(format!("man/{}.1", name.replace(' ', "-")))).unwrap();
        assert!(page.contains(&format!(".SH EXAMPLES\n.TP\n{name} ")), "{page}");
        assert!(scripts.iter().all(|script| script.contains(name.rsplit(' ').next().unwrap())));
    }
}
