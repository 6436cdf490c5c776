//! x86 text in AT&T syntax, spelled as GNU objdump spells it.

use std::cell::RefCell;

use iced_x86::{Code, CodeSize, Formatter, GasFormatter, Mnemonic, Register};

use super::{Decoded, distance_size, padding, prefix_len};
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

/// Appends the text of the instruction that `bytes` starts with, with a mark for the target of a direct branch.
pub(super) fn write(bytes: &[u8], decoded: &Decoded, out: &mut String) {
    let start = out.len();
    if padding::nop_len(bytes, false) == Some(decoded.len()) && write_padding(&bytes[..decoded.len()], decoded, out) {
        return;
    }
    FORMATTER.with_borrow_mut(|formatter| {
        formatter.options_mut().set_always_show_scale(decoded.memory_index() != Register::None);
        formatter.format(decoded, out);
    });
    if distance_size(decoded).is_some() {
        replace_target(start, out);
    } else if let Some(text) = respelled(&out[start..], bytes, decoded) {
        out.replace_range(start.., &text);
    }
}

/// Writes the no-ops whose redundant prefixes or index objdump spells out.
fn write_padding(bytes: &[u8], decoded: &Decoded, out: &mut String) -> bool {
    let text = match bytes {
        [.., 0x66, 0x2e, _, _, _, _, _, _, _, _] => {
            out.extend(std::iter::repeat_n("data16 ", bytes.len() - 10));
            if decoded.code_size() == CodeSize::Code64 {
                "cs nopw 0x0(%rax,%rax,1)"
            } else {
                "nopw   %cs:0x0(%eax,%eax,1)"
            }
        }
        [0x8d, _, 0x26, ..] if decoded.code_size() == CodeSize::Code32 => "lea    0x0(%esi,%eiz,1),%esi",
        _ => return false,
    };
    out.push_str(text);
    true
}

/// objdump's spelling, where that differs from iced's `text`.
fn respelled(text: &str, bytes: &[u8], decoded: &Decoded) -> Option<String> {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sar, Shl, Shr};
    let unsuffixed = |mnemonic: &str| {
        let at = text.find(mnemonic)?;
        let (_, operands) = text[at..].split_once(' ')?;
        Some(format!("{}{mnemonic:6} {}", &text[..at], operands.trim_start()))
    };
    match decoded.code() {
        Code::Call_rm32 | Code::Call_rm64 => unsuffixed("call"),
        Code::Jmp_rm32 | Code::Jmp_rm64 => unsuffixed("jmp"),
        Code::Push_rm32 | Code::Push_rm64 => unsuffixed("push"),
        Code::Pop_rm32 | Code::Pop_rm64 => unsuffixed("pop"),
        Code::Retnd | Code::Retnq if decoded.has_rep_prefix() => Some("repz ret".into()),
        _ if decoded.is_string_instruction() => {
            Some([("(%rsi)", "ds"), ("(%esi)", "ds"), ("(%rdi)", "es"), ("(%edi)", "es")].iter().fold(
                text.to_owned(),
                |text, (operand, segment)| match text.find(operand) {
                    Some(at) if !text[..at].ends_with(':') => format!("{}%{segment}:{}", &text[..at], &text[at..]),
                    _ => text,
                },
            ))
        }
        _ => match decoded.mnemonic() {
            Mnemonic::Imul if decoded.op_count() == 3 && decoded.op0_register() == decoded.op1_register() => {
                Some(format!("{text}{}", &text[text.rfind(',')?..]))
            }
            Rcl | Rcr | Rol | Ror | Sar | Shl | Shr if matches!(opcode(bytes, decoded), Some(0xd0 | 0xd1)) => {
                Some(text.replacen("$0x1,", "", 1))
            }
            // iced leaves out the operands of x87 instructions where they are the default.
            _ if decoded.op_count() == 2 && decoded.op0_register().is_st() && !text.contains('%') => {
                Some(format!("{text:6} {}%st(1)", if decoded.op0_register() == Register::ST1 { "%st," } else { "" }))
            }
            _ => None,
        },
    }
}

fn opcode(bytes: &[u8], decoded: &Decoded) -> Option<u8> {
    bytes.get(prefix_len(bytes, decoded.code_size() == CodeSize::Code64)).copied()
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
