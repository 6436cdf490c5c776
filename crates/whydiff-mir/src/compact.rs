//! Tidying a file by editing its text, so that nothing else in it changes.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::error::{ReadError, offset_in};
use crate::model::{File, Function, Instruction, Reg, RegFlags, StackObject, is_default};
use crate::numbered::{Space, number_at, numbered};
use crate::read::{Documents, lines};
use crate::target::TargetOptions;
use crate::yaml::{self, Entry, Node};

/// What `compact` drops besides a redundant `registers:` table.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompactOptions {
    /// Stack objects that nothing names. The frame that LLVM lays out shrinks with them.
    pub unused_stack: bool,
    /// Fields that have their default value.
    pub defaults: bool,
}

/// Drops what the body makes redundant in each `registers:` table, and renumbers virtual registers by first appearance.
pub fn compact(text: &str, target: &TargetOptions, options: CompactOptions) -> Result<String, ReadError> {
    let file = File::read(text, target)?;
    let documents = Documents::split(text)?.functions;
    let pieces = file.functions.par_iter().zip(&documents).map(|(function, document)| {
        let (fields, _) = yaml::read_mapping(document.content).unwrap_or_default();
        Editor::new(text, function, options, &fields).edit(&fields)
    });
    let mut edits: Vec<Edit> = pieces.flatten_iter().collect();
    edits.sort_by_key(|(range, _)| range.start);
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        out.push_str(&text[copied..range.start]);
        out.push_str(&replacement);
        copied = range.end;
    }
    Ok(out + &text[copied..])
}

type Edit = (Range<usize>, String);

struct Editor<'a> {
    text: &'a str,
    options: CompactOptions,
    /// The new number of each virtual register that stays.
    numbers: HashMap<u32, u32>,
    /// The registers that need their entry in the table.
    listed: HashSet<&'a str>,
    /// The ids of the stack objects that go, each with whether it is fixed.
    unused_slots: HashSet<(bool, u32)>,
    edits: Vec<Edit>,
}

impl<'a> Editor<'a> {
    fn new(text: &'a str, function: &Function<'a>, options: CompactOptions, fields: &[Entry<'a>]) -> Self {
        let mut names = Vec::new();
        for body in
            fields.iter().filter_map(|field| if let Node::Lines(body) = field.value { Some(body) } else { None })
        {
            names.extend(lines(body).flat_map(numbered));
        }
        for field in fields.iter().filter(|field| !matches!(field.key, "name" | "registers")) {
            field.value.each_scalar(&mut |scalar| names.extend(numbered(scalar)));
        }
        let mut numbers = HashMap::default();
        let mut number = |old: u32| {
            let next = numbers.len() as u32;
            numbers.entry(old).or_insert(next);
        };
        let used = names.iter().filter(|name| name.space == Space::Register).map(|name| name.number);
        let used: HashSet<u32> = used.inspect(|&old| number(old)).collect();

        let mut shown = vec![false; function.registers.len()];
        for operand in function.instructions().flat_map(Instruction::regs) {
            if let Some(register) = operand.virtual_register() {
                shown[register] |= operand.has(RegFlags::SHOWS_CLASS);
            }
        }
        let (mut listed, mut hinted) = (HashSet::default(), Vec::new());
        for (register, shown) in function.registers.iter().zip(&shown) {
            let is_used = register.name.parse().is_ok_and(|old| used.contains(&old));
            if is_used && (!shown || register.preferred != Reg::None || !register.other.is_empty()) {
                listed.insert(register.name);
                hinted.extend(if let Reg::Virtual(hint) = register.preferred { Some(hint) } else { None });
            }
        }
        // A hint may name a register that is otherwise gone, whose own hint may too.
        while let Some(id) = hinted.pop() {
            let register = &function.registers[id];
            if !shown[id] && listed.insert(register.name) {
                register.name.parse().into_iter().for_each(&mut number);
                hinted.extend(if let Reg::Virtual(hint) = register.preferred { Some(hint) } else { None });
            }
        }

        let named: HashSet<(Space, u32)> = names.iter().map(|name| (name.space, name.number)).collect();
        // Targets refer to the fixed objects of variadic functions by position.
        let has_varargs = function.frame_flag("hasVAStart") || function.attributes.definition.contains("...");
        let is_unused = |slot: &&StackObject| {
            let space = if slot.fixed { Space::FixedStack } else { Space::Stack };
            !(named.contains(&(space, slot.number)) || slot.has_side_role() || (slot.fixed && has_varargs))
        };
        let slots = function.slots.iter().filter(|_| options.unused_stack);
        let unused_slots = slots.filter(is_unused).map(|slot| (slot.fixed, slot.number)).collect();
        Self { text, options, numbers, listed, unused_slots, edits: Vec::new() }
    }

    fn replace(&mut self, part: &str, replacement: String) {
        if let Some(start) = offset_in(self.text, part) {
            self.edits.push((start..start + part.len(), replacement));
        }
    }

    fn edit(mut self, fields: &[Entry<'a>]) -> Vec<Edit> {
        for field in fields.iter().filter(|field| field.key != "name") {
            self.entry("", field);
        }
        self.edits
    }

    /// Whether an entry under the top-level field `parent` goes.
    fn drops(&self, parent: &str, entry: &Entry) -> bool {
        let id = || entry.value.get("id").map_or("", Node::text);
        match (parent, entry.key) {
            ("", "registers") => self.listed.is_empty(),
            ("registers", "") if entry.value.get("id").is_some() => !self.listed.contains(id()),
            ("stack" | "fixedStack", "") => {
                id().parse().is_ok_and(|id| self.unused_slots.contains(&(parent == "fixedStack", id)))
            }
            ("", key) if !entry.value.children().is_empty() => {
                entry.value.children().iter().all(|child| self.drops(key, child))
            }
            _ => self.options.defaults && is_default(parent, entry),
        }
    }

    fn entry(&mut self, parent: &'a str, entry: &Entry<'a>) {
        let inner = if parent.is_empty() { entry.key } else { parent };
        if !entry.source.is_empty() && self.drops(parent, entry) {
            // Comments among its lines stay.
            let comments = entry.source.split_inclusive('\n').filter(|line| line.trim_ascii_start().starts_with('#'));
            return self.replace(entry.source, comments.collect());
        }
        let children = entry.value.children();
        let is_flow = |child: &Entry| child.source.is_empty();
        if !entry.source.is_empty()
            && children.iter().all(is_flow)
            && children.iter().any(|child| self.drops(inner, child))
        {
            return self.rewrite(inner, entry);
        }
        match entry.value {
            Node::Lines(body) => lines(body).for_each(|line| self.renumber(parent, "", line)),
            Node::Scalar(_) => self.renumber(parent, entry.key, entry.value.source_text()),
            _ => children.iter().for_each(|child| self.entry(inner, child)),
        }
    }

    /// The digits of each register number in `text`, a value of `key`, with the new number.
    fn renumbered(&self, parent: &str, key: &str, text: &str) -> Vec<(Range<usize>, u32)> {
        let id = ((parent, key) == ("registers", "id")).then(|| number_at(text, 0, Space::Register)).flatten();
        let registers = numbered(text).chain(id).filter(|name| name.space == Space::Register);
        registers.filter_map(|name| Some((name.digits, *self.numbers.get(&name.number)?))).collect()
    }

    fn renumber(&mut self, parent: &str, key: &str, text: &str) {
        for (digits, number) in self.renumbered(parent, key, text) {
            self.replace(&text[digits], number.to_string());
        }
    }

    /// Writes an entry in braces or brackets anew, on one line.
    fn rewrite(&mut self, parent: &str, entry: &Entry<'a>) {
        let start = entry.source.find(['{', '[']).unwrap_or(0);
        let end = entry.source.rfind(['}', ']']).map_or(start, |close| close + 1);
        self.replace(&entry.source[start..end], self.tidied(parent, entry).to_string());
    }

    fn tidied(&self, parent: &str, entry: &Entry<'a>) -> Node<'a> {
        let kept = entry.value.children().iter().filter(|child| !self.drops(parent, child));
        let kept = kept.map(|child| Entry::new(child.key, self.tidied(parent, child))).collect();
        match &entry.value {
            Node::Map(_) => Node::Map(kept),
            Node::List(_) => Node::List(kept),
            Node::Scalar(text) => {
                let mut text = text.to_string();
                for (digits, number) in self.renumbered(parent, entry.key, &text).into_iter().rev() {
                    text.replace_range(digits, &number.to_string());
                }
                Node::scalar(text)
            }
            lines @ Node::Lines(_) => lines.clone(),
        }
    }
}
