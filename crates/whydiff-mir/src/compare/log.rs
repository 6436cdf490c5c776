//! Comparing two logs of `llc -print-after-all`: for each function, the first pass after which they differ.

use foldhash::HashMap;
use rayon::prelude::*;

use super::align::{are_numbered_alike, hunks, merge};
use super::listing::{Line, Listing};
use super::{Change, CodeChange, Cosmetic, FirstPass, Side, Totals};
use crate::model::Module;
use crate::read::lines;

const BANNER: &str = "*** IR Dump ";
const MACHINE_START: &str = "# Machine code for function ";
const MACHINE_END: &str = "# End machine code for function ";
/// Stands for the function in dumps that show the whole module.
const WHOLE_MODULE: &str = "(module)";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Machine,
    Function,
    /// A loop, or a module.
    Other,
}

#[derive(Clone, Copy)]
struct Dump<'a> {
    title: &'a str,
    form: Form,
    text: &'a str,
    /// Its place among all the dumps of its log.
    position: usize,
}

#[derive(Default)]
struct Log<'a> {
    dumps: HashMap<&'a str, Vec<Dump<'a>>>,
    /// What the compiler said between the dumps.
    chatter: String,
}

impl<'a> Log<'a> {
    fn read(text: &'a str) -> Self {
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let banners = memchr::memmem::find_iter(text.as_bytes(), BANNER).map(|at| (line_start(at), at));
        let mut starts: Vec<usize> = banners.filter(|&(start, at)| at - start <= 2).map(|(start, _)| start).collect();
        starts.push(text.len());
        let mut log = Self { chatter: text[..starts[0]].to_owned(), ..Self::default() };
        let mut function = WHOLE_MODULE;
        for (position, range) in starts.windows(2).enumerate() {
            let part = &text[range[0]..range[1]];
            let (banner, mut text) = part.split_once('\n').unwrap_or((part, ""));
            let title =
                banner.split_once(BANNER).map_or(banner, |(_, title)| title.trim_end_matches([' ', '*', ':', '\r']));
            let mut form = Form::Other;
            if let Some(header) = text.strip_prefix(MACHINE_START).and_then(|rest| rest.lines().next()) {
                (form, function) = (Form::Machine, header.rsplit_once(':').map_or(header, |(name, _)| name));
                if let Some(end) = memchr::memmem::rfind(text.as_bytes(), MACHINE_END.as_bytes()) {
                    let after = lines(&text[end..]).skip(1).filter(|line| !line.trim_ascii().is_empty());
                    log.chatter.extend(after.flat_map(|line| [line, "\n"]));
                    text = &text[..end];
                }
            } else if text.trim_ascii_start().starts_with("; ModuleID") {
                function = WHOLE_MODULE;
            } else if let Some(definition) = lines(text).take(4).find(|line| line.starts_with("define ")) {
                (form, function) = (Form::Function, Module::global_name(definition).unwrap_or(function));
            }
            log.dumps.entry(function).or_default().push(Dump { title, form, text, position });
        }
        log
    }
}

impl Dump<'_> {
    fn listing(&self) -> Listing {
        let (mut fields, mut declarations, mut code, mut totals) =
            (Vec::new(), Vec::new(), Vec::new(), Totals::default());
        for line in lines(self.text) {
            // Passes that keep slot indexes print one before each line.
            let line = line
                .split_once('\t')
                .filter(|(index, _)| index.len() < 12 && !index.contains(' '))
                .map_or(line, |(_, rest)| rest);
            let mut is_quoted = false;
            let comment = line.find(|next| {
                is_quoted ^= next == '"';
                next == ';' && !is_quoted
            });
            let line = line[..comment.unwrap_or(line.len())].trim_ascii_end();
            let words = line.trim_ascii_start();
            if let Some(slot) = words.strip_prefix("fi#").filter(|slot| !slot.starts_with('-')) {
                let size = slot.split_once("size=").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
                totals.frame_bytes = totals.frame_bytes.saturating_add(size.unwrap_or(0));
                declarations.push(Line::new(format!("%stack.{slot}")));
            } else if let Some(constant) = words.strip_prefix("cp#") {
                declarations.push(Line::new(format!("%const.{constant}")));
            } else if self.form == Form::Machine && code.is_empty() && !line.starts_with("bb.") {
                fields.extend((!words.is_empty()).then(|| Line::new(line.to_owned())));
            } else if !words.is_empty() {
                count(line, &mut totals);
                code.push(Line::new(line.to_owned()));
            }
        }
        Listing::new(fields, declarations, code, totals)
    }
}

/// A log does not say which slots are for spills, but only their accesses name no IR value.
fn count(line: &str, totals: &mut Totals) {
    let words = line.trim_ascii_start();
    if !line.starts_with(' ')
        || ["successors:", "liveins:", "DBG_", "}", "#dbg"].iter().any(|start| words.starts_with(start))
    {
        return;
    }
    let is_save = line.contains("frame-setup") || line.contains("frame-destroy");
    totals.instructions += 1;
    totals.spills += u64::from(!is_save && line.contains(" into %stack."));
    totals.reloads += u64::from(!is_save && line.contains(" from %stack."));
    totals.copies += u64::from(line.contains("= COPY "));
}

/// The change, with the position of the dump that shows it.
fn compare_function<'a>(function: &'a str, dumps: [&[Dump<'a>]; 2]) -> Option<(usize, Change<'a>)> {
    let differences = |old: &Dump, new: &Dump| {
        let listings = (old.text != new.text).then(|| [old.listing(), new.listing()])?;
        Some((hunks(&listings[0], &listings[1]), listings))
    };
    let mut latest: [Option<&Dump>; 2] = [None, None];
    let mut cosmetic: Option<(usize, Change)> = None;
    for pair in merge(dumps[0].iter().map(|dump| dump.title), dumps[1].iter().map(|dump| dump.title)) {
        let now = [0, 1].map(|side| pair[side].map(|index| &dumps[side][index]));
        let only_in = match now {
            [Some(_), Some(_)] => None,
            [Some(_), None] => Some(Side::Old),
            [None, _] => Some(Side::New),
        };
        // A pass that only one side ran is held against the other's last dump, if that shows the same thing.
        let compared = [0, 1].map(|side| now[side].or(latest[side]));
        latest = [0, 1].map(|side| now[side].filter(|dump| dump.form != Form::Other).or(latest[side]));
        let [Some(old), Some(new)] = compared else { continue };
        let Some((hunks, listings)) =
            (only_in.is_none() || old.form == new.form).then(|| differences(old, new)).flatten()
        else {
            continue;
        };
        let cause = if only_in == Some(Side::Old) { old } else { new };
        if !hunks.is_empty() {
            let last = dumps[0].last().zip(dumps[1].last()).and_then(|(old, new)| differences(old, new));
            let pass =
                FirstPass { title: cause.title, only_in, converges: last.is_none_or(|(hunks, _)| hunks.is_empty()) };
            let totals = listings.map(|listing| listing.totals);
            return Some((cause.position, Change::Code(CodeChange { function, pass: Some(pass), totals, hunks })));
        }
        if cosmetic.is_none() && only_in.is_none() {
            let kind =
                if are_numbered_alike(&listings[0], &listings[1]) { Cosmetic::Comments } else { Cosmetic::Numbering };
            let texts = [old, new].map(|dump| dump.text.to_owned());
            cosmetic = Some((usize::MAX, Change::Cosmetic { kind, function: Some(function), texts }));
        }
    }
    // A log that ends early, as after a crash, lacks passes that may have changed nothing.
    let titles = dumps.map(|dumps| dumps.iter().flat_map(|dump| [dump.title, "\n"]).collect::<String>());
    let passes = (titles[0] != titles[1]).then_some(Change::Cosmetic {
        kind: Cosmetic::Layout,
        function: Some(function),
        texts: titles,
    });
    cosmetic.or(passes.map(|change| (usize::MAX, change)))
}

/// How two logs differ. Changes come in the order of the dumps that first show them.
pub fn compare_logs<'a>(texts: [&'a str; 2]) -> Vec<Change<'a>> {
    let (old, new) = rayon::join(|| Log::read(texts[0]), || Log::read(texts[1]));
    let mut functions: Vec<(&str, &Vec<Dump>)> = old.dumps.iter().map(|(name, dumps)| (*name, dumps)).collect();
    functions.sort_by_key(|(_, dumps)| dumps[0].position);
    let compared = functions.par_iter().filter_map(|&(name, dumps)| match new.dumps.get(name) {
        Some(others) => compare_function(name, [dumps, others]),
        None => Some((dumps[0].position, Change::Removed(name))),
    });
    let mut found: Vec<(usize, Change)> = compared.collect();
    let added = new.dumps.iter().filter(|(name, _)| !old.dumps.contains_key(*name));
    found.extend(added.map(|(name, dumps)| (dumps[0].position, Change::Added(name))));
    found.sort_by_key(|(position, _)| *position);
    let mut changes: Vec<Change> = found.into_iter().map(|(_, change)| change).collect();
    if old.chatter != new.chatter {
        changes.push(Change::Cosmetic { kind: Cosmetic::Comments, function: None, texts: [old.chatter, new.chatter] });
    }
    if changes.is_empty() && texts[0] != texts[1] {
        changes.push(Change::Cosmetic { kind: Cosmetic::Layout, function: None, texts: texts.map(str::to_owned) });
    }
    changes
}
