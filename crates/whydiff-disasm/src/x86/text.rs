//! x86 text in AT&T syntax, spelled as GNU objdump spells it.

use std::cell::RefCell;

use iced_x86::{Formatter, GasFormatter, Register};

use super::{Decoded, distance_size};
use crate::text::replace_target;

thread_local! {
    static FORMATTER: RefCell<GasFormatter> = RefCell::new(formatter());
}

fn formatter() -> GasFormatter {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(7);
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    options.set_show_zero_displacements(true);
    options.set_show_branch_size(false);
    options.set_show_useless_prefixes(true);
    formatter
}

/// Appends an instruction's text, with a mark for the target of a direct branch.
pub(super) fn write(decoded: &Decoded, out: &mut String) {
    let start = out.len();
    FORMATTER.with_borrow_mut(|formatter| {
        formatter.options_mut().set_always_show_scale(decoded.memory_index() != Register::None);
        formatter.format(decoded, out);
    });
    if distance_size(decoded).is_some() {
        replace_target(start, out);
    }
}

pub(super) fn replace_displacement(start: usize, name: &str, out: &mut String) {
    replace_number(start, name, out, |before| !before.ends_with('$'));
}

pub(super) fn replace_immediate(start: usize, name: &str, out: &mut String) {
    replace_number(start, name, out, |before| before.ends_with('$'));
}

/// Replaces the first number, with its sign, for which `is_wanted` accepts the text before it.
fn replace_number(start: usize, name: &str, out: &mut String, is_wanted: impl Fn(&str) -> bool) {
    let text = &out[start..];
    let found = text.match_indices("0x").find_map(|(at, prefix)| {
        let before = text[..at].trim_end_matches('-');
        let digits = text[at + prefix.len()..].bytes().take_while(u8::is_ascii_hexdigit).count();
        is_wanted(before).then_some(start + before.len()..start + at + prefix.len() + digits)
    });
    if let Some(number) = found {
        out.replace_range(number, name);
    }
}
