//! Writing instruction text.

use std::fmt::Write;

use capstone::Capstone;

use crate::machine::TARGET;

const MNEMONIC_WIDTH: usize = 6;

/// Appends `value` in lower-case hexadecimal, with no prefix. Listings call this too often for `write!`.
#[inline]
pub fn push_hex(value: u64, out: &mut String) {
    let count = (value | 1).ilog2() / 4 + 1;
    let leading = value << (64 - 4 * count);
    let (high, low) = (hex_digits((leading >> 32) as u32), if count > 8 { hex_digits(leading as u32) } else { 0 });
    let end = out.len() + count as usize;
    // SAFETY: only ASCII is appended, and only some of that is cut off again.
    let bytes = unsafe { out.as_mut_vec() };
    bytes.extend_from_slice(&(u128::from(high) << 64 | u128::from(low)).to_be_bytes());
    bytes.truncate(end);
}

/// The eight ASCII digits of `value`, one in each byte.
#[inline]
fn hex_digits(value: u32) -> u64 {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let halves = (u64::from(value) | u64::from(value) << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (halves | halves << 8) & 0x00ff_00ff_00ff_00ff;
    let digits = (bytes | bytes << 4) & (15 * ONES);
    let letters = (digits + 6 * ONES) >> 4 & ONES;
    digits + u64::from(b'0') * ONES + u64::from(b'a' - b'9' - 1) * letters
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

#[cfg(test)]
mod tests {
    #[test]
    fn hex_is_as_the_standard_library_writes_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for value in (0..2000).map(|_| random.u64(..) >> random.u32(..64)).chain([0, u64::MAX]) {
            let mut text = String::from("é");
            super::push_hex(value, &mut text);
            assert_eq!(text, format!("é{value:x}"));
        }
    }
}
