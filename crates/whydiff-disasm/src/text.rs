//! Writing instruction text.

use std::fmt::Write;

use capstone::Capstone;

use crate::machine::TARGET;

const MNEMONIC_WIDTH: usize = 6;

/// Appends `value` in lower-case hexadecimal, with no prefix. Listings call this too often for `write!`.
pub fn push_hex(value: u64, out: &mut String) {
    let digits = (value | 1).ilog2() / 4 + 1;
    out.reserve(16);
    for digit in (0..digits).rev() {
        out.push(char::from(b"0123456789abcdef"[(value >> (4 * digit)) as usize & 15] & 0x7f));
    }
}

/// Appends a mnemonic and the space that parts it from its operands.
pub(crate) fn push_mnemonic(mnemonic: &str, out: &mut String) {
    out.push_str(mnemonic);
    out.push_str(&"       "[mnemonic.len().min(MNEMONIC_WIDTH)..]);
}

pub(crate) fn push_instruction(mnemonic: &str, operands: &str, out: &mut String) {
    if operands.is_empty() {
        out.push_str(mnemonic);
    } else {
        push_mnemonic(mnemonic, out);
        out.push_str(operands);
    }
}

/// Appends a directive that stands for `length` bytes that are no instruction.
pub(crate) fn push_data(directive: &str, value: u64, length: usize, out: &mut String) {
    push_mnemonic(directive, out);
    let _ = write!(out, "0x{value:0digits$x}", digits = 2 * length);
}

/// Appends the instruction that ends `bytes`, if there is one. Any before it only set the decoder's state.
pub(crate) fn push_decoded(capstone: Option<&Capstone>, bytes: &[u8], out: &mut String) -> bool {
    let Some(mut decoded) = capstone.and_then(|capstone| capstone.disasm_iter(bytes, 0).ok()) else { return false };
    while let Some(instruction) = decoded.next() {
        if instruction.address() as usize + instruction.len() == bytes.len() {
            let operands = instruction.op_str().unwrap_or_default();
            push_instruction(instruction.mnemonic().unwrap_or_default(), operands.trim(), out);
            return true;
        }
    }
    false
}

/// Replaces the last operand of the instruction that starts at `start` with the mark for its target.
pub(crate) fn replace_target(start: usize, out: &mut String) {
    if let Some(separator) = out[start..].rfind([' ', ',']) {
        out.replace_range(start + separator + 1.., TARGET);
    }
}

/// Replaces the last number among the operands of the instruction that starts at `start`, with its `#` and sign.
pub(crate) fn replace_last_number(start: usize, replacement: &str, out: &mut String) {
    let text = &out.as_bytes()[start..];
    let begins_number = |&at: &usize| b" ,=".contains(&text[at - 1]) && matches!(text[at], b'#' | b'-' | b'0'..=b'9');
    if let Some(first) = (1..text.len()).rfind(begins_number) {
        let length = text[first..].iter().take_while(|byte| byte.is_ascii_hexdigit() || b"#-x".contains(byte)).count();
        out.replace_range(start + first..start + first + length, replacement);
    }
}
