//! The byte sequences that assemblers and linkers align x86 code with.

/// The longest no-op without redundant prefixes, to which `66` prefixes are added up to 15 bytes.
const LONGEST: &[u8] = b"\x66\x2e\x0f\x1f\x84\0\0\0\0\0";

const NOPS: [&[u8]; 9] = [
    b"\x90",
    b"\x66\x90",
    b"\x0f\x1f\0",
    b"\x0f\x1f\x40\0",
    b"\x0f\x1f\x44\0\0",
    b"\x66\x0f\x1f\x44\0\0",
    b"\x0f\x1f\x80\0\0\0\0",
    b"\x0f\x1f\x84\0\0\0\0\0",
    b"\x66\x0f\x1f\x84\0\0\0\0\0",
];

/// Moves of a register to itself, for processors without long no-ops. In 64-bit mode they would clear its top half.
const NOPS_32: [&[u8]; 8] = [
    b"\x89\xf6",
    b"\x8d\x76\0",
    b"\x8d\x74\x26\0",
    b"\x2e\x8d\x74\x26\0",
    b"\x8d\xb6\0\0\0\0",
    b"\x8d\xb4\x26\0\0\0\0",
    b"\x8d\xbc\x27\0\0\0\0",
    b"\x2e\x8d\xb4\x26\0\0\0\0",
];

/// The length of the canonical no-op that `bytes` starts with.
#[inline]
pub(super) fn nop_len(bytes: &[u8], is_64: bool) -> Option<usize> {
    let legacy = match bytes {
        [0x90, ..] | [0x0f, 0x1f, ..] | [0x66, 0x90 | 0x0f | 0x2e | 0x66, ..] => false,
        [0x89, 0xf6, ..] | [0x8d, 0x76 | 0x74 | 0xb6 | 0xb4 | 0xbc, ..] | [0x2e, 0x8d, ..] if !is_64 => true,
        _ => return None,
    };
    listed_nop_len(bytes, legacy)
}

fn listed_nop_len(bytes: &[u8], legacy: bool) -> Option<usize> {
    let nops: &[&[u8]] = if legacy { &NOPS_32 } else { &NOPS };
    nops.iter().find(|nop| bytes.starts_with(nop)).map(|nop| nop.len()).or_else(|| {
        let extra = bytes.iter().take(6).take_while(|&&byte| byte == 0x66).count().checked_sub(1)?;
        bytes[extra..].starts_with(LONGEST).then_some(extra + LONGEST.len())
    })
}

/// The length of the no-op, trap, zero or jump over no-ops that `bytes` starts with.
pub(crate) fn filler_len(bytes: &[u8], is_64: bool) -> Option<usize> {
    let (jump, distance) = match *bytes {
        [0 | 0xcc, ..] => return Some(1),
        [0xeb, distance @ 1..0x80, ..] => (2, usize::from(distance)),
        [0xe9, low, high, 0, 0, ..] if high > 0 || low >= 0x7d => (5, usize::from(u16::from_le_bytes([low, high]))),
        _ => return nop_len(bytes, is_64),
    };
    let mut skipped = &bytes[jump..];
    let after = skipped.len().checked_sub(distance)?;
    while let Some(length) = nop_len(skipped, is_64) {
        skipped = &skipped[length..];
    }
    // The jump must land where the no-ops end.
    (skipped.len() == after).then_some(jump + distance)
}
