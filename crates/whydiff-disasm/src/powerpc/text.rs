//! PowerPC text, by Capstone and in its style.

use std::fmt::Write;

use capstone::arch::{BuildsCapstone, BuildsCapstoneEndian, ppc::ArchMode};
use capstone::{Capstone, Endian};

use super::{ADDI, ADDIS, PREFIX, branch, prefixed_distance};
use crate::machine::{TARGET, field, signed};
use crate::text::{push_data, push_decoded, push_hex, push_mnemonic, replace_target};

thread_local! {
    static CAPSTONE: Option<Capstone> = Capstone::new().ppc().mode(ArchMode::Mode64).endian(Endian::Big).build().ok();
}

/// `suffix` is the word after a prefix.
pub(super) fn write(word: u32, suffix: u32, out: &mut String) {
    if word >> 26 == PREFIX {
        write_prefixed(word, suffix, out);
    } else if word & 0xffff_f01f == 0x4400_0001 {
        // Capstone predates `scv`.
        let _ = write!(out, "scv    {}", field(word, 5, 7));
    } else if write_common(word, out).is_none() {
        write_by_capstone(word, out);
    }
}

fn write_by_capstone(word: u32, out: &mut String) {
    // Capstone leaves out a target of zero.
    let (shown, start) = (if branch(word).is_some() { word | 8 } else { word }, out.len());
    if !CAPSTONE.with(|capstone| push_decoded(capstone.as_ref(), &shown.to_be_bytes(), out)) {
        push_data(".long", word.into(), 4, out);
    } else if branch(word).is_some() {
        replace_target(start, out);
    }
}

/// Writes the loads, stores and additions with a displacement. They are too varied to be remembered, and Capstone
/// would spend more time on them than all the rest of a listing takes.
fn write_common(word: u32, out: &mut String) -> Option<()> {
    let (first, base) = (field(word, 21, 5), field(word, 16, 5));
    let mnemonic = match (word >> 26, word & 3) {
        _ if base == 0 => return None,
        (ADDI, _) => "addi",
        (ADDIS, _) => "addis",
        (opcode @ 32..=45, _) if opcode % 2 == 0 => {
            ["lwz", "lbz", "stw", "stb", "lhz", "lha", "sth"][(opcode as usize - 32) / 2]
        }
        (58, 0) => "ld",
        (62, 0) => "std",
        _ => return None,
    };
    let is_addition = word >> 26 <= ADDIS;
    push_mnemonic(mnemonic, out);
    let _ = if is_addition { write!(out, "r{first}, r{base}, ") } else { write!(out, "r{first}, ") };
    let number = signed(word & 0xffff, 16);
    out.extend([if number < 0 { "-" } else { "" }, if number.abs() > 9 { "0x" } else { "" }]);
    push_hex(number.unsigned_abs(), out);
    if !is_addition {
        let _ = write!(out, "(r{base})");
    }
    Some(())
}

/// Capstone predates prefixed instructions. These are the ones that compilers use to reach data.
fn write_prefixed(prefix: u32, suffix: u32, out: &mut String) {
    let is_relative = prefixed_distance(prefix, suffix).is_some();
    let mnemonic = match (field(prefix, 24, 2), suffix >> 26) {
        _ if !is_relative || field(suffix, 16, 5) != 0 => None,
        (0, 41) => Some("plwa"),
        (0, 57) => Some("pld"),
        (0, 61) => Some("pstd"),
        (2, ADDI) => Some("pla"),
        (2, 32) => Some("plwz"),
        (2, 34) => Some("plbz"),
        (2, 36) => Some("pstw"),
        (2, 38) => Some("pstb"),
        (2, 40) => Some("plhz"),
        (2, 42) => Some("plha"),
        (2, 44) => Some("psth"),
        _ => None,
    };
    match mnemonic {
        Some(mnemonic) => {
            push_mnemonic(mnemonic, out);
            let _ = write!(out, "r{}, {TARGET}", field(suffix, 21, 5));
        }
        None => {
            push_data(".long", prefix.into(), 4, out);
            let _ = write!(out, ", {suffix:#010x}");
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn common_instructions_read_as_capstone_writes_them() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut count = 0;
        for index in 0..20_000 {
            let word = random.u32(..) & if index % 2 == 0 { !0 } else { !0xfff0 };
            let (mut ours, mut theirs) = (String::new(), String::new());
            if super::write_common(word, &mut ours).is_some() {
                super::write_by_capstone(word, &mut theirs);
                assert_eq!(ours, theirs);
                count += 1;
            }
        }
        assert!(count > 1000);
    }
}
