//! The examples that lead each command's help and manual page.

use clap::Command;

const TEMPLATE: &str = "{about}\n\n{before-help}{usage-heading} {usage}\n\n{all-args}{after-help}";

/// A command line, and what it gives. Each also serves the group of commands that it is in.
const EXAMPLES: &[(&str, &str)] = &[
    ("whydiff old.deb new.deb", "the causes, then every difference"),
    ("whydiff --json report.json old/ new/", "the same for programs"),
    ("whydiff --ignore timestamp a.tar b.tar", "status 0 if only times differ"),
    ("whydiff show x.deb", "what the package holds"),
    ("whydiff show x.deb usr/bin/x -f main", "one function, without unpacking"),
    ("whydiff show boot.bin --raw --arch thumb", "bare code"),
    ("whydiff summarize reports/", "the commonest causes first"),
    ("whydiff summarize --json - a.json b.json", "the same for programs"),
    ("whydiff ir print module.bc", "bitcode as text"),
    ("whydiff ir print --function main --strip-debug module.ll", "one function"),
    ("whydiff ir run k.ll --kernel k --global 4 --arg 'f32[4]=count'", "its buffers"),
    ("whydiff ir run a.bc --against b.bc --kernel k --global 4 --arg 'i32[4]'", "where two builds disagree"),
    ("whydiff mir verify test.mir", "every fault, with its line"),
    ("whydiff mir verify --mtriple riscv64 --json test.mir", "the same for programs"),
    ("whydiff mir print test.mir", "the file as whydiff reads it"),
    ("whydiff mir compact raw.mir -o tidy.mir", "a test that is fit for a review"),
    ("whydiff mir reduce crash.mir --test test.sh -o small.mir", "a small file that still passes"),
    ("whydiff mir opt --run-pass regalloc in.mir -o out.mir", "registers, allocated"),
    ("whydiff mir validate before.mir after.mir", "a verdict for each function"),
];

/// Puts the examples first in the help of `command` and of all below it. `name` is what the user types to reach it.
pub fn lead_help(command: Command, name: &str) -> Command {
    let lines: Vec<_> = of(&command, name).map(|(line, result)| format!("  # {result}\n  {line}")).collect();
    command.help_template(TEMPLATE).before_help(format!("Examples:\n{}", lines.join("\n"))).mut_subcommands(|below| {
        let name = format!("{name} {}", below.get_name());
        lead_help(below, &name)
    })
}

/// Those of a command itself, and the first of each command below it.
pub fn of(command: &Command, name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut last = None;
    EXAMPLES.iter().copied().filter(move |(line, _)| {
        let Some(rest) = line.strip_prefix(name).and_then(|rest| rest.strip_prefix(' ')) else { return false };
        let below = rest.split(' ').next().filter(|word| command.find_subcommand(word).is_some());
        below.is_none() || std::mem::replace(&mut last, below) != below
    })
}
