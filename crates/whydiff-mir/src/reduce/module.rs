//! Steps that remove functions and parts of the IR module. They edit its text, which keeps its LLVM version.

use foldhash::{HashMap, HashSet};

use super::Picker;
use crate::model::{File, Module};
use crate::read::is_name_byte;

/// The module's top-level entities: a function with its body, or one line.
fn entities(text: &str) -> Vec<&str> {
    let (mut entities, mut start, mut end, mut in_body) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let code = line.trim_ascii();
        in_body = (in_body || code.starts_with("define ")) && !code.starts_with('}') && !code.ends_with('}');
        if !in_body {
            entities.push(&text[std::mem::replace(&mut start, end)..end]);
        }
    }
    entities.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    entities
}

/// Replaces each entity for which `edit` gives a text.
fn rewrite(module: &mut Option<Module>, mut edit: impl FnMut(&str) -> Option<String>) {
    if let Some(module) = module {
        let parts = entities(&module.text).into_iter().map(|entity| edit(entity).unwrap_or_else(|| entity.to_owned()));
        module.text = parts.collect::<String>().into();
    }
}

/// Each `@global`, `#group`, `!metadata`, `%type` and `$comdat` that `text` may name, without quotes.
fn references(text: &str) -> impl Iterator<Item = (char, &str)> {
    text.match_indices(['@', '#', '!', '%', '$']).filter_map(|(at, sigil)| {
        let rest = &text[at + 1..];
        let plain = &rest[..rest.bytes().take_while(|&byte| is_name_byte(byte)).count()];
        let name = rest.strip_prefix('"').filter(|_| sigil != "!").and_then(|quoted| quoted.split('"').next());
        Some((sigil.chars().next()?, name.unwrap_or(plain))).filter(|(_, name)| !name.is_empty())
    })
}

/// What an entity defines. Named metadata counts as nameless, since nothing refers to it.
fn name(entity: &str) -> Option<(char, &str)> {
    let code = entity.trim_ascii_start();
    if code.starts_with("define ") || code.starts_with("declare ") {
        return Module::global_name(code).map(|name| ('@', name));
    }
    let is_named = code.starts_with(['@', '%', '$']) || code.starts_with("attributes ");
    let is_numbered = code.strip_prefix('!').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    references(code).next().filter(|_| is_named || is_numbered)
}

/// A definition's indentation, and its first line up to the attachments and the brace.
fn signature(entity: &str) -> Option<(&str, &str)> {
    let code = entity.trim_ascii_start();
    let line = code.strip_prefix("define ")?.lines().next()?;
    let end = line.find(" !").or_else(|| line.rfind('{')).unwrap_or(line.len());
    Some((&entity[..entity.len() - code.len()], line[..end].trim_ascii_end()))
}

/// The last function stays. One that goes leaves a declaration for its callers.
pub fn functions(file: &mut File, picker: &mut Picker) {
    const LINKAGES: [&str; 7] =
        ["internal", "private", "linkonce", "linkonce_odr", "weak", "weak_odr", "available_externally"];
    let mut gone = HashSet::default();
    let mut left = file.functions.len();
    file.functions.retain(|function| {
        let goes = picker.picks() && left > 1;
        left -= usize::from(goes);
        gone.extend(goes.then_some(function.name));
        !goes
    });
    rewrite(&mut file.module, |entity| {
        let (indent, signature) =
            signature(entity).filter(|(_, line)| Module::global_name(line).is_some_and(|name| gone.contains(name)))?;
        let signature =
            signature.split_once(' ').filter(|(first, _)| LINKAGES.contains(first)).map_or(signature, |(_, rest)| rest);
        let end = [" comdat", " personality "].iter().filter_map(|word| signature.find(word)).min();
        Some(format!("{indent}declare {}\n", &signature[..end.unwrap_or(signature.len())]))
    });
}

pub fn bodies(file: &mut File, picker: &mut Picker) {
    let printed: HashMap<&str, String> =
        file.functions.iter().map(|function| (function.name, function.to_string())).collect();
    rewrite(&mut file.module, |entity| {
        let (indent, signature) = signature(entity)?;
        let code = Module::global_name(signature).and_then(|name| printed.get(name));
        let is_needed = code.is_some_and(|code| code.contains("%ir") || code.contains("debug-location"));
        (!is_needed && picker.picks())
            .then(|| format!("{indent}define {signature} {{\n{indent}  unreachable\n{indent}}}\n"))
    });
}

pub fn named_metadata(file: &mut File, picker: &mut Picker) {
    rewrite(&mut file.module, |entity| {
        (entity.trim_ascii_start().starts_with('!') && name(entity).is_none() && picker.picks()).then(String::new)
    });
}

/// Entities that no machine function reaches.
pub fn unused(file: &mut File, picker: &mut Picker) {
    let Some(module) = &file.module else { return };
    let text = module.text.clone();
    let printed: Vec<String> = file.functions.iter().map(ToString::to_string).collect();
    let mut pending: Vec<(char, &str)> = file.functions.iter().map(|function| ('@', function.name)).collect();
    pending.extend(printed.iter().flat_map(|code| references(code)));
    let mut unreached = HashMap::default();
    for entity in entities(&text) {
        match name(entity) {
            Some(name) => unreached.extend([(name, entity)]),
            None => pending.extend(references(entity)),
        }
    }
    while let Some((sigil, name)) = pending.pop() {
        // A bare `comdat` names the one that is called like its global.
        pending.extend((sigil == '@').then_some(('$', name)));
        pending.extend(unreached.remove(&(sigil, name)).into_iter().flat_map(references));
    }
    rewrite(&mut file.module, |entity| {
        (name(entity).is_some_and(|name| unreached.contains_key(&name)) && picker.picks()).then(String::new)
    });
}

/// The words of attribute groups.
pub fn attributes(file: &mut File, picker: &mut Picker) {
    rewrite(&mut file.module, |entity| {
        let (head, list) =
            entity.split_once('{').filter(|(head, _)| head.trim_ascii_start().starts_with("attributes "))?;
        let (mut quoted, mut depth) = (false, 0);
        let words = list.rsplit_once('}')?.0.split(|next| {
            quoted ^= next == '"';
            depth += if quoted { 0 } else { i32::from(next == '(') - i32::from(next == ')') };
            next == ' ' && !quoted && depth == 0
        });
        let mut words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        // LLVM refuses an empty group.
        let shortest = *words.iter().min_by_key(|word| word.len())?;
        words.retain(|&word| word == shortest || !picker.picks());
        Some(format!("{head}{{ {} }}\n", words.join(" ")))
    });
}

/// Comments, blank lines, the source's name, the data layout and the triple.
pub fn nameless_lines(file: &mut File, picker: &mut Picker) {
    rewrite(&mut file.module, |entity| (name(entity).is_none() && picker.picks()).then(String::new));
}

pub fn whole(file: &mut File, picker: &mut Picker) {
    let is_named = |function: &crate::model::Function| function.to_string().contains(['@', '!']);
    if file.module.is_some() && !file.functions.iter().any(is_named) && picker.picks() {
        file.module = None;
    }
}
