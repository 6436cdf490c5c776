//! Comparing two `.mir` files.

use foldhash::HashMap;
use rayon::prelude::*;

use super::align::{are_numbered_alike, hunks};
use super::listing::Listing;
use super::{Change, CodeChange, Cosmetic};
use crate::error::{ReadError, locate};
use crate::read::{Document, Source, lines};
use crate::target::TargetOptions;

/// The comments of YAML and of the body.
fn comments(texts: &[&str]) -> String {
    let remarks = texts.iter().flat_map(|text| lines(text)).filter_map(|line| {
        let mut is_quoted = false;
        let mut previous = b' ';
        let start = line.bytes().position(|byte| {
            is_quoted ^= byte == b'"';
            !is_quoted
                & (byte == b';' || (byte == b'#' && previous == b' '))
                & (std::mem::replace(&mut previous, byte) != b'\\')
        });
        start.map(|start| line[start..].trim_ascii_end())
    });
    remarks.flat_map(|remark| [remark, "\n"]).collect()
}

fn cosmetic<'a>(kind: Cosmetic, function: Option<&'a str>, texts: [String; 2]) -> Option<Change<'a>> {
    (texts[0] != texts[1]).then_some(Change::Cosmetic { kind, function, texts })
}

/// A function's name, and how many of that name came before it.
type Key<'a> = (&'a str, usize);

fn keys<'a>(source: &Source<'a>) -> Vec<Key<'a>> {
    let mut seen: HashMap<&str, usize> = HashMap::default();
    let names = source.documents.functions.iter().map(Document::name);
    names.map(|name| (name, *seen.entry(name).and_modify(|count| *count += 1).or_default())).collect()
}

/// How two files differ. Functions with equal text are not read.
pub fn compare_files<'a>(texts: [&'a str; 2]) -> Result<Vec<Change<'a>>, ReadError> {
    let options = TargetOptions::default();
    let (old, new) = rayon::join(|| Source::open(texts[0], &options), || Source::open(texts[1], &options));
    let sources = [old?, new?];
    let keys = sources.each_ref().map(keys);
    let positions = keys.each_ref().map(|keys| keys.iter().copied().zip(0..).collect::<HashMap<Key, usize>>());
    let pairs: Vec<[usize; 2]> =
        keys[0].iter().filter_map(|key| Some([positions[0][key], *positions[1].get(key)?])).collect();

    let compare_pair = |pair: &[usize; 2]| {
        let documents = [0, 1].map(|side| &sources[side].documents.functions[pair[side]]);
        let name = keys[0][pair[0]].0;
        let mut changes = Vec::new();
        if documents[0].content == documents[1].content && documents[0].opening == documents[1].opening {
            return Ok(changes);
        }
        let [old, new] = [0, 1].map(|side| match sources[side].function(documents[side]) {
            Ok(function) => Ok(Listing::of(&function)),
            Err(flaws) => Err(ReadError::Malformed(locate(texts[side], flaws))),
        });
        let (old, new) = (old?, new?);
        let whole = || documents.map(|document| format!("{}{}", document.opening, document.content));
        let hunks = hunks(&old, &new);
        if !hunks.is_empty() {
            changes.push(Change::Code(CodeChange {
                function: name,
                pass: None,
                totals: [old.totals, new.totals],
                hunks,
            }));
        } else if !are_numbered_alike(&old, &new) {
            changes.extend(cosmetic(Cosmetic::Numbering, Some(name), whole()));
        }
        let remarks = documents.map(|document| comments(&[document.opening, document.content]));
        changes.extend(cosmetic(Cosmetic::Comments, Some(name), remarks));
        if changes.is_empty() {
            changes.extend(cosmetic(Cosmetic::Layout, Some(name), whole()));
        }
        Ok(changes)
    };
    let per_function: Result<Vec<_>, ReadError> = pairs.par_iter().map(compare_pair).collect();
    let mut changes: Vec<Change> = per_function?.into_iter().flatten().collect();

    changes.extend(keys[0].iter().filter(|key| !positions[1].contains_key(key)).map(|key| Change::Removed(key.0)));
    changes.extend(keys[1].iter().filter(|key| !positions[0].contains_key(key)).map(|key| Change::Added(key.0)));
    changes.extend((!pairs.is_sorted_by_key(|pair| pair[1])).then_some(Change::Order));
    let modules = sources.each_ref().map(|source| source.documents.module.as_ref().map_or("", |module| module.content));
    if modules[0] != modules[1] {
        let plain = modules.map(|module| -> String {
            module.lines().flat_map(|line| [line.strip_prefix("  ").unwrap_or(line), "\n"]).collect()
        });
        changes.extend(match plain[0] == plain[1] {
            true => cosmetic(Cosmetic::Layout, None, modules.map(str::to_owned)),
            false => Some(Change::Module(plain)),
        });
    }
    let outside = sources.each_ref().map(|source| [source.documents.preamble, source.documents.trailing].concat());
    changes.extend(cosmetic(Cosmetic::Comments, None, outside));
    if changes.is_empty() {
        changes.extend(cosmetic(Cosmetic::Layout, None, texts.map(str::to_owned)));
    }
    Ok(changes)
}
