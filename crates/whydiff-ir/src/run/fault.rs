//! Saying where and why a run stopped.

use std::fmt;

use super::counted;
use super::machine::{Group, Item};
use super::memory::split;
use crate::model::{FieldValue, GlobalId, MetadataId, Module, Scope};
use crate::print::{Labels, Spellings, Style, Writer};

#[derive(Clone, Copy)]
pub enum Problem {
    Access {
        address: u64,
        size: u64,
        writes: bool,
    },
    ReadOnly {
        address: u64,
    },
    Misaligned {
        address: u64,
    },
    DivisionByZero,
    DivisionOverflow,
    /// Another work-item, by its local ID, does not come to this barrier.
    Barrier {
        other: [u64; 3],
        has_finished: bool,
    },
    TooManySteps,
    StackFull,
    NoFunction,
    Unreachable,
    Trap,
}

/// A fault, before its instructions are looked up.
pub struct Stopped {
    what: String,
    work_item: String,
    /// The instruction, then the calls that led to it.
    trail: Vec<(GlobalId, usize)>,
}

/// How many of the calls that led to a fault are shown.
const CALLS_SHOWN: usize = 4;

impl Stopped {
    #[cold]
    pub fn new(problem: Problem, item: &Item, group: &Group) -> Self {
        let grid = group.grid;
        let tuple = |ids: [u64; 3]| {
            let ids: Vec<_> = ids[..grid.dimensions.into()].iter().map(u64::to_string).collect();
            if ids.len() == 1 { ids.concat() } else { format!("({})", ids.join(", ")) }
        };
        let global_id =
            |local: [u64; 3]| tuple([0, 1, 2].map(|at| group.id[at] * grid.local[at] + local[at] + grid.offset[at]));
        let place = |address: u64| {
            let (number, offset) = split(address);
            let private = || {
                Some(("private memory", item.private.allocations.get(number - group.regions.all.len())?.len() as u64))
            };
            match group.regions.all.get(number).map(|region| (&region.name[..], region.length)).or_else(private) {
                _ if address < 1 << 12 => format!("offset {address} from a null pointer"),
                Some((name, length)) if number != 0 && (offset as i64).unsigned_abs() >= 1 << 38 => {
                    format!("an address far outside of {name}, which has {}", counted(length, "byte"))
                }
                Some((name, length)) if number != 0 => {
                    format!("offset {} of {name}, which has {}", offset as i64, counted(length, "byte"))
                }
                _ => format!("{address:#x}, which is in no buffer"),
            }
        };
        let what = match problem {
            Problem::Access { address, size, writes } => {
                let verb = if writes { "write" } else { "read" };
                format!("out of bounds: a {verb} of {} at {}", counted(size, "byte"), place(address))
            }
            Problem::ReadOnly { address } => format!("a write to constant memory, at {}", place(address)),
            Problem::Misaligned { address } => format!("a misaligned atomic operation, at {}", place(address)),
            Problem::DivisionByZero => "division by zero".into(),
            Problem::DivisionOverflow => "division of the lowest integer by -1, which overflows".into(),
            Problem::Barrier { other, has_finished } => {
                let instead = if has_finished { "has returned" } else { "waits at another" };
                format!("a barrier that only some work-items reach: work-item {} {instead}", global_id(other))
            }
            Problem::TooManySteps => "the step limit is reached; if this loop does end, raise --max-steps".into(),
            Problem::StackFull => "the stack is full: calls nest 1000 deep, or private memory exceeds 1 MiB".into(),
            Problem::NoFunction => "a call through a pointer that is not to a function".into(),
            Problem::Unreachable => "unreachable code is reached".into(),
            Problem::Trap => "the kernel traps".into(),
        };
        let after = [item.next].into_iter().chain(item.frames.iter().rev().take(CALLS_SHOWN).map(|frame| frame.resume));
        let work_item =
            format!("{} (local ID {} in group {})", global_id(item.local_id), tuple(item.local_id), tuple(group.id));
        Self { what, work_item, trail: after.map(|after| group.program.origins[after - 1]).collect() }
    }

    pub fn locate(self, module: &Module, spellings: &Spellings) -> Fault {
        let trail = self.trail.iter().filter_map(|&(function, index)| Site::new(module, spellings, function, index));
        Fault { what: self.what, work_item: self.work_item, trail: trail.collect() }
    }
}

/// An instruction, and where it is.
#[derive(Clone, Debug)]
pub struct Site {
    /// Its text.
    pub instruction: String,
    /// Its function, with the `@`.
    pub function: String,
    /// `file:line:column` by its debug information, and then each place that this was inlined at.
    pub source: Vec<String>,
    /// Its line in the IR, if that is text.
    pub line: Option<u32>,
}

impl Site {
    pub(super) fn new(module: &Module, spellings: &Spellings, function: GlobalId, index: usize) -> Option<Self> {
        let body = module.body(function).ok()??;
        let (scope, instruction) = (Scope::new(module, Some(&body)), body.instructions.get(index)?);
        let labels = Labels::new(scope);
        let mut writer = Writer::new(scope, spellings, &labels, Style::Described);
        writer.without_debug().instruction(&instruction.without_annotations());
        let locations = std::iter::successors(instruction.location, |&id| reference(scope, id, "inlinedAt"));
        Some(Self {
            instruction: String::from_utf8_lossy(&writer.out).split_whitespace().collect::<Vec<_>>().join(" "),
            function: String::from_utf8_lossy(spellings.global(function)).into(),
            source: locations.take(CALLS_SHOWN * 4).filter_map(|id| source_place(scope, id)).collect(),
            line: body.lines.get(index).copied(),
        })
    }
}

fn reference(scope: Scope, id: MetadataId, name: &str) -> Option<MetadataId> {
    let FieldValue::Reference(id) = scope.field(id, name)? else { return None };
    Some(id)
}

fn source_place(scope: Scope, location: MetadataId) -> Option<String> {
    let number = |name| match scope.field(location, name) {
        Some(FieldValue::Unsigned(number @ 1..)) => Some(number),
        _ => None,
    };
    let file = reference(scope, reference(scope, location, "scope")?, "file")?;
    let FieldValue::String(name) = scope.field(file, "filename")? else { return None };
    let column = number("column").map_or(String::new(), |column| format!(":{column}"));
    Some(format!("{}:{}{column}", String::from_utf8_lossy(scope.slice(name)).escape_debug(), number("line")?))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "  {}\n    in {}", self.instruction, self.function)?;
        self.line.iter().try_for_each(|line| write!(f, ", line {line} of the IR"))?;
        let mut places = self.source.iter().enumerate();
        places.try_for_each(|(at, place)| write!(f, "\n    {} {place}", if at == 0 { "at" } else { "inlined at" }))
    }
}

/// What stopped a run.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Fault {
    /// What went wrong.
    pub what: String,
    /// The work-item's global ID, with its local ID and its group.
    pub work_item: String,
    /// The instruction, and then the nearest of the calls that led to it.
    pub trail: Vec<Site>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "work-item {}: {}", self.work_item, self.what)?;
        let mut sites = self.trail.iter().enumerate();
        sites.try_for_each(|(at, site)| write!(f, "\n{}{site}", if at == 0 { "" } else { "called by\n" }))
    }
}
