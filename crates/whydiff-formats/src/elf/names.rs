//! Naming places after symbols.

use std::borrow::Cow;
use std::fmt;

use super::{Elf, Symbol, abi};
use crate::Error;
use crate::survey::Allowance;
use crate::text::printable;

/// The symbols of a file, by place.
pub struct Names<'e, 'a> {
    by_place: Vec<(u64, &'e Symbol<'a>)>,
}

/// Among several names for one place, the lowest is the one that a reader expects.
pub(super) fn rank<'a>(symbol: &Symbol<'a>) -> (bool, bool, usize, &'a [u8]) {
    let underscores = symbol.name.iter().take_while(|&&byte| byte == b'_').count();
    (symbol.size == 0, symbol.binding == abi::STB_LOCAL, underscores, symbol.name)
}

impl<'e, 'a> Names<'e, 'a> {
    /// Collects the symbols that name something.
    pub fn new(elf: &'e Elf<'a>) -> Self {
        let named = elf.symbols().filter(|symbol| !symbol.is_marker());
        let mut by_place: Vec<_> = named.filter_map(|symbol| Some((symbol.place?, symbol))).collect();
        by_place.sort_by(|(a_place, a), (b_place, b)| a_place.cmp(b_place).then_with(|| rank(a).cmp(&rank(b))));
        by_place.dedup_by_key(|(place, _)| *place);
        Self { by_place }
    }

    /// The nearest symbol at or before `place`, and the distance from it.
    pub fn before(&self, place: u64) -> Option<(&'e Symbol<'a>, u64)> {
        let (start, symbol) = self.by_place[..self.by_place.partition_point(|(start, _)| *start <= place)].last()?;
        Some((symbol, place - start))
    }

    /// The symbol whose object holds `place`, and the distance from its start.
    pub fn holding(&self, place: u64) -> Option<(&'e Symbol<'a>, u64)> {
        self.before(place).filter(|&(symbol, distance)| distance < symbol.size.max(1))
    }

    /// Each named place with its symbol, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &'e Symbol<'a>)> {
        self.by_place.iter().copied()
    }
}

/// Each back-reference in a C++ name can double it. One that grows past this stays mangled.
const LONGEST_NAME: usize = 1 << 16;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// What is longer is cut where it is written for each reference to it.
const LONGEST_IN_REFERENCES: usize = 1 << 12;

/// [`demangle`], for a name that may be written any number of times.
pub fn demangle_briefly(name: &[u8]) -> Cow<'_, str> {
    let start = &name[..name.len().min(LONGEST_IN_REFERENCES)];
    match demangle(start) {
        whole if start.len() == name.len() && whole.len() <= LONGEST_IN_REFERENCES => whole,
        long => format!("{}… (a name of {} bytes)", &long[..long.floor_char_boundary(256)], name.len()).into(),
    }
}

impl Elf<'_> {
    /// Relocations are matched and listed by their symbols' whole names.
    pub(super) fn limit_references_to_long_names(&self) -> Result<(), Error> {
        let excess =
            |symbol: &Symbol<'_>| (symbol.name.len() + symbol.version.len()).saturating_sub(LONGEST_IN_REFERENCES);
        if self.symbols().all(|symbol| excess(symbol) == 0) {
            return Ok(());
        }
        let mut allowance = Allowance::for_file(self.bytes.len());
        self.relocations().filter_map(|(.., symbol)| symbol).try_for_each(|symbol| allowance.charge(excess(symbol)))
    }
}

/// A symbol as its source spells it, safe to print. A suffix such as `@plt` stays.
pub fn demangle(name: &[u8]) -> Cow<'_, str> {
    let plain = printable(name);
    if !plain.starts_with("_Z") && !plain.starts_with("_R") {
        return plain;
    }
    let (symbol, suffix) = plain.split_at(plain.find('@').unwrap_or(plain.len()));
    let rust = || rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let cpp = || {
        let mut name = Bounded(String::new());
        cpp_demangle::Symbol::new(symbol).ok()?.structured_demangle(&mut name, &Default::default()).ok()?;
        Some(name.0)
    };
    // Rust's older scheme is also valid C++, and ends with a hash.
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    let name = if is_rust { rust().or_else(cpp) } else { cpp() };
    name.map(|name| printable((name + suffix).as_bytes()).into_owned().into()).unwrap_or(plain)
}
