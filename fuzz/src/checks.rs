//! What each target does with a damaged file, and what must hold.

use std::io::{self, Write};

use bytes::Bytes;
use whydiff_compare::{Comparison, Options};
use whydiff_disasm::{Arch, Decoder, Image};
use whydiff_formats::Budget;
use whydiff_ir::PrintOptions;
use whydiff_ir::run::{Argument, Grid, Launch};
use whydiff_mir::{CompactOptions, File, Pass, TargetOptions};
use whydiff_report::markup::{self, Language};
use whydiff_report::summary::Summary;
use whydiff_report::{Limits, html, json, show, stored, text};

use crate::Case;

/// Room for every seed. A bomb that meets the default limit would count as a hang.
const MOST_UNPACKED: u64 = 4 << 20;
const MOST_STEPS: u64 = 20_000;

/// Different bytes are never the same, and their report opens again.
pub fn compare(case: Case<'_>) {
    let mut choices = case.choices();
    let mut files = [case.seed.clone(), Bytes::copy_from_slice(case.damaged)];
    // Some code is reached only if both sides have the same oddity.
    if choices.u8(..3) == 0 && !case.damaged.is_empty() {
        let mut twin = case.damaged.to_vec();
        crate::damage::damage(&mut twin, &mut choices);
        files[0] = twin.into();
    }
    choices.shuffle(&mut files);
    let options = Options { full: choices.u8(..8) == 0, max_unpacked: Some(MOST_UNPACKED), ..Options::default() };
    let [old, new] = files;
    let is_same = old == new;
    let comparison = whydiff_compare::compare_bytes(old, new, &options).expect("nothing is read from disk");
    assert_eq!(comparison.is_acceptable(&[]), is_same, "the verdict is wrong");
    if choices.u8(..8) == 0 {
        let reopened = stored::read(&write_reports(&comparison), false).expect("our own report opens");
        assert_eq!(reopened.causes.len(), comparison.causes.len());
    }
}

/// Writes every report, and returns the JSON one.
fn write_reports(comparison: &Comparison) -> Vec<u8> {
    let (mut plain, mut json) = (Vec::new(), Vec::new());
    text::write(comparison, text::Style::default(), &mut plain)
        .and_then(|()| markup::write(comparison, Language::Markdown, Limits::default(), &mut io::sink()))
        .and_then(|()| markup::write(comparison, Language::Restructured, Limits::default(), &mut io::sink()))
        .and_then(|()| json::write(comparison, &mut json))
        .expect("memory takes any report");
    assert!(!plain.contains(&b'\x1b'), "an escape reaches the terminal");
    html::pages(comparison, html::Style::default());
    json
}

/// Shows the file with one set of options.
pub fn show(case: Case<'_>) {
    let mut choices = case.choices();
    let mut file = tempfile::NamedTempFile::new().expect("TMPDIR takes a file");
    file.write_all(case.damaged).expect("TMPDIR has room");
    let is_elf = case.seed.starts_with(b"\x7fELF");
    let mut part = || is_elf && choices.u8(..3) == 0;
    let options = show::Options {
        headers: part(),
        symbols: part(),
        relocations: part(),
        unwind: part(),
        disassemble: part(),
        lines: part(),
        bytes: part(),
        demangle: part(),
        strings: choices.u8(..16) == 0,
        json: choices.u8(..4) == 0,
        ..show::Options::default()
    };
    let mut shown = Vec::new();
    _ = show::show(file.path(), &[], &options, &Budget::fixed(MOST_UNPACKED), &mut shown);
    assert!(!shown.contains(&b'\x1b'), "an escape reaches the terminal");
}

/// In any instruction set and at any address, instructions tile the code and each has a text.
pub fn decode(case: Case<'_>) {
    let [arch, place, code @ ..] = case.damaged else { return };
    let address = [0, 0x1000, 0x1001, 0xffff_fff0, 1 << 63, u64::MAX - 15, u64::MAX, 0x40_0000][usize::from(place & 7)];
    let image = Image {
        global_pointer: (place & 8 != 0).then_some(address.wrapping_add(0x800)),
        mapped: address..address.saturating_add(1 << 20),
        position_dependent: place & 16 != 0,
    };
    let mut decoder = Decoder::new(Arch::ALL[usize::from(*arch) % Arch::ALL.len()], &image);
    let (mut references, mut instructions) = (Vec::new(), Vec::new());
    decoder.scan_and_split(code, address, &mut code.to_vec(), &mut references, &mut instructions);
    let mut end = 0;
    for instruction in instructions {
        assert_eq!(std::mem::replace(&mut end, instruction.range().end), instruction.range().start);
        let (mut text, is_named) = (String::new(), references.iter().any(|found| found.offset == instruction.offset));
        decoder.write(code, address, instruction, (is_named && place & 32 != 0).then_some("name"), &mut text);
        assert!(!text.is_empty());
    }
    assert_eq!(end, code.len());
}

/// Prints, runs or compares a module.
pub fn ir(case: Case<'_>) {
    let mut choices = case.choices();
    let step = choices.u8(..3);
    if step == 0 {
        return compare(case);
    }
    let Ok(modules) = whydiff_ir::read(case.damaged) else { return };
    let defined = modules.iter().flat_map(|module| module.symbols()).filter(|symbol| !symbol.is_declaration());
    let name = choices.choice(defined.map(|symbol| symbol.name().to_string()).collect::<Vec<_>>());
    if let (1, Some(name)) = (step, &name)
        && let Ok(signature) = whydiff_ir::run::signature(&modules, name)
    {
        let grid = Grid::new(&[4], &[2], &[]).expect("the sizes are valid");
        let launch = Launch { max_steps: MOST_STEPS, ..Launch::new(name, grid, arguments_for(&signature)) };
        _ = whydiff_ir::run::run(&modules, &launch).map_err(|error| error.to_string());
    } else {
        let options = PrintOptions { strip_debug: choices.bool(), function: name.filter(|_| choices.bool()) };
        _ = whydiff_ir::print_all(&modules, &options, &mut io::sink());
    }
}

fn arguments_for(signature: &str) -> Vec<Argument> {
    let parameters = signature.split_once('(').map_or("", |(_, parameters)| parameters);
    let argument = |parameter: &str| match parameter.split(' ').next()? {
        _ if parameter.contains("addrspace(3)") => "local=1024".parse().ok(),
        name if name == "ptr" || parameter.contains('*') => "u32[1024]=count".parse().ok(),
        "float" => "f32=1.5".parse().ok(),
        "double" => "f64=1.5".parse().ok(),
        name => format!("{name}=16").parse().ok(),
    };
    parameters.split(", ").filter_map(argument).collect()
}

/// Gives a file to one of the `mir` commands. Its seed is the same function before a pass.
pub fn mir(case: Case<'_>) {
    let (Ok(seed), Ok(text)) = (str::from_utf8(case.seed), str::from_utf8(case.damaged)) else { return };
    let (mut choices, target) = (case.choices(), TargetOptions::default());
    match choices.u8(..6) {
        0 => compare(case),
        1 => _ = whydiff_mir::verify(text, &target).map(|faults| faults.iter().for_each(|f| _ = format!("{f:#}"))),
        2 => {
            let options = CompactOptions { unused_stack: choices.bool(), defaults: choices.bool() };
            _ = whydiff_mir::compact(text, &target, options).map_err(|error| error.to_string());
        }
        3 => {
            let Ok(mut file) = File::read_valid(text, &target) else { return };
            let passes: [&[Pass]; 3] =
                [&[Pass::Regalloc, Pass::LowerFrame], &[Pass::Regalloc, Pass::RewriteMfma], &[Pass::LowerFrame]];
            _ = file.run(passes[choices.usize(..passes.len())]).map(|()| file.to_string());
        }
        _ => {
            let [before, after] = if choices.bool() { [seed, text] } else { [text, seed] };
            let Ok(first) = File::read_for_target(before, &target) else { return };
            let Ok(second) = File::read_for_target(after, &first.target_for_results(&target)) else { return };
            whydiff_mir::validate(&first, &second, after).iter().for_each(|outcome| _ = outcome.to_string());
        }
    }
}

/// A report that opens can be written in every format, and ranked.
pub fn report(case: Case<'_>) {
    let Ok(comparison) = stored::read(case.damaged, case.choices().bool()) else { return };
    stored::read(&write_reports(&comparison), false).expect("our own report opens");
    let summary = Summary::of("one", &comparison).merge(Summary::of("two", &comparison));
    summary.write_text(&mut io::sink()).expect("the sink takes all");
}
