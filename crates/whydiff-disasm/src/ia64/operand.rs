//! The operands and completers that `opcodes.txt` names.

use std::fmt::Write;

use super::bundle::{Bits, Operation};
use crate::machine::{TAG, TARGET};

/// A part of an instruction's text.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    Literal(&'static str),
    /// One of the `|`-separated words, picked by these bits.
    Choice(Bits, &'static str),
    /// A register: its prefix, its number, and the numbers that have names.
    Register(&'static str, Bits, &'static [(u8, &'static str)]),
    Signed(Bits),
    /// `base + factor * bits`, in decimal.
    Linear {
        bits: Bits,
        factor: i64,
        base: i64,
    },
    Hex(Bits),
    /// A signed number shifted left, in hexadecimal.
    Mask(Bits, u32),
    /// Prints nothing, and rejects the row unless it holds.
    Condition(fn(Operation) -> bool),
}

const fn at(low: u8, width: u8) -> Bits {
    Bits::new(&[(low, width)])
}

pub(super) const IMM22: Bits = Bits::new(&[(13, 7), (27, 9), (22, 5), (36, 1)]);
pub(super) const IMM64: Bits = Bits::new(&[(13, 7), (27, 9), (22, 5), (21, 1), (41, 41), (36, 1)]);
/// Where an operation has only zeros.
const ZEROS: u8 = 96;
const LENGTH: Bits = at(27, 6);

#[rustfmt::skip]
const APPLICATION_REGISTERS: &[(u8, &str)] = &[
    (0, "k0"), (1, "k1"), (2, "k2"), (3, "k3"), (4, "k4"), (5, "k5"), (6, "k6"), (7, "k7"), (16, "rsc"), (17, "bsp"),
    (18, "bspstore"), (19, "rnat"), (21, "fcr"), (24, "eflag"), (25, "csd"), (26, "ssd"), (27, "cflg"), (28, "fsr"),
    (29, "fir"), (30, "fdr"), (32, "ccv"), (36, "unat"), (40, "fpsr"), (44, "itc"), (45, "ruc"), (64, "pfs"),
    (65, "lc"), (66, "ec"),
];

#[rustfmt::skip]
const CONTROL_REGISTERS: &[(u8, &str)] = &[
    (0, "dcr"), (1, "itm"), (2, "iva"), (8, "pta"), (16, "ipsr"), (17, "isr"), (19, "iip"), (20, "ifa"), (21, "itir"),
    (22, "iipa"), (23, "ifs"), (24, "iim"), (25, "iha"), (26, "iib0"), (27, "iib1"), (64, "lid"), (65, "ivr"),
    (66, "tpr"), (67, "eoi"), (68, "irr0"), (69, "irr1"), (70, "irr2"), (71, "irr3"), (72, "itv"), (73, "pmv"),
    (74, "cmcv"), (80, "lrr0"), (81, "lrr1"),
];

impl Piece {
    /// The operand or completer of this name. Most are named as in the architecture manual.
    pub fn named(name: &str) -> Option<Self> {
        Self::register(name).or_else(|| Self::number(name)).or_else(|| Self::completer(name))
    }

    fn register(name: &str) -> Option<Self> {
        let plain = |prefix, low, width| Self::Register(prefix, at(low, width), &[]);
        Some(match name {
            "r1" => plain("r", 6, 7),
            "r2" => plain("r", 13, 7),
            "r3" => plain("r", 20, 7),
            "f1" => plain("f", 6, 7),
            "f2" => plain("f", 13, 7),
            "f3" => plain("f", 20, 7),
            "f4" => plain("f", 27, 7),
            "p1" => plain("p", 6, 6),
            "p2" => plain("p", 27, 6),
            "b1" => plain("b", 6, 3),
            "b2" => plain("b", 13, 3),
            "dahr" => plain("dahr", 23, 3),
            "ar3" => Self::Register("ar", at(20, 7), APPLICATION_REGISTERS),
            "cr3" => Self::Register("cr", at(20, 7), CONTROL_REGISTERS),
            _ => return None,
        })
    }

    fn number(name: &str) -> Option<Self> {
        let linear = |low, width, factor, base| Self::Linear { bits: at(low, width), factor, base };
        Some(match name {
            "target" => Self::Literal(TARGET),
            "tag" => Self::Literal(TAG),
            "imm8" => Self::Signed(Bits::new(&[(13, 7), (36, 1)])),
            "imm9a" => Self::Signed(Bits::new(&[(6, 7), (27, 1), (36, 1)])),
            "imm9b" => Self::Signed(Bits::new(&[(13, 7), (27, 1), (36, 1)])),
            "imm14" => Self::Signed(Bits::new(&[(13, 7), (27, 6), (36, 1)])),
            "imm22" => Self::Signed(IMM22),
            "imm2" => linear(13, 2, 1, 0),
            "imm16" => Self::Linear { bits: Bits::new(&[(6, 4), (12, 11), (36, 1)]), factor: 1, base: 0 },
            "imm19" => Self::Linear { bits: Bits::new(&[(6, 4), (12, 14), (36, 1)]), factor: 1, base: 0 },
            "imm21" => Self::Hex(Bits::new(&[(6, 20), (36, 1)])),
            "imm24" => Self::Hex(Bits::new(&[(6, 21), (31, 2), (36, 1)])),
            "imm62" => Self::Hex(Bits::new(&[(6, 20), (36, 1), (41, 41)])),
            "imm64" => Self::Hex(IMM64),
            "mhtype8" => Self::Hex(at(20, 8)),
            "amask7" => Self::Hex(at(13, 7)),
            "omask7" => Self::Hex(at(20, 7)),
            "fclass9" => Self::Hex(Bits::new(&[(33, 2), (20, 7)])),
            "imm44" => Self::Mask(Bits::new(&[(6, 27), (36, 1)]), 16),
            "mask17" => Self::Mask(Bits::new(&[(6, 7), (24, 8), (36, 1)]), 1),
            "stride" => Self::Signed(Bits::new(&[(ZEROS, 6), (13, 5)])),
            "lines" => linear(6, 6, 1, 1),
            "pos6" => linear(14, 6, 1, 0),
            "cpos6b" => linear(14, 6, -1, 63),
            "cpos6c" => linear(20, 6, -1, 63),
            "cpos6d" => linear(31, 6, -1, 63),
            "len4" => linear(27, 4, 1, 1),
            "len6" => linear(27, 6, 1, 1),
            "count5" => linear(14, 5, 1, 0),
            "ccount5" => linear(20, 5, -1, 31),
            "count6" => linear(27, 6, 1, 0),
            "feature" => linear(14, 5, 1, 32),
            "sof" => linear(13, 7, 1, 0),
            "sol" => linear(20, 7, 1, 0),
            "sor" => linear(27, 4, 8, 0),
            "if_extracts_top" => Self::Condition(|operation| at(14, 6).of(operation) + LENGTH.of(operation) == 63),
            "if_deposits_top" => Self::Condition(|operation| at(20, 6).of(operation) == LENGTH.of(operation)),
            "if_same_sources" => Self::Condition(|operation| at(13, 7).of(operation) == at(20, 7).of(operation)),
            _ => return None,
        })
    }

    fn completer(name: &str) -> Option<Self> {
        let (bits, words) = match name {
            "size" => (at(34, 1), "|4"),
            "unc" => (at(12, 1), "|.unc"),
            "parallel" => (at(37, 2), ".and|.or|.or.andcm"),
            "test" => (
                Bits::new(&[(12, 1), (33, 1), (36, 1)]),
                ".z|.z.unc|.z.or|.nz.or|.z.and|.nz.and|.z.or.andcm|.nz.or.andcm",
            ),
            "width" => (at(30, 2), "1|2|4|8"),
            "format" => (at(30, 2), "e|8|s|d"),
            "load" => (at(32, 4), "|.s|.a|.sa|.bias|.acq|-|-|.c.clr|.c.nc|.c.clr.acq"),
            "fload" => (at(32, 4), "|.s|.a|.sa|-|-|-|-|.c.clr|.c.nc"),
            "prefetch" => (at(30, 2), "|.excl|.fault|.fault.excl"),
            "ldhint" => (at(28, 2), "|.nt1|-|.nta"),
            "ldhint3" => (Bits::new(&[(28, 2), (19, 1)]), "|.nt1|.d2|.nta|.d4|.d5|.d6|.d7"),
            "sthint3" => (Bits::new(&[(28, 2), (12, 1)]), "|.d1|.d2|.nta|.d4|.d5|.d6|.d7"),
            "sthint" => (at(28, 2), "|-|-|.nta"),
            "lfhint" => (Bits::new(&[(28, 2), (12, 1)]), "|.nt1|.nt2|.nta|.d4|.d5|.d6|.d7"),
            "p" => (at(37, 1), "|p"),
            "precision" => (at(36, 2), "|.s|.d"),
            "sf" => (at(34, 2), ".s0|.s1|.s2|.s3"),
            "bwh" => (at(33, 2), ".sptk|.spnt|.dptk|.dpnt"),
            "ph" => (at(12, 1), ".few|.many"),
            "dh" => (at(35, 1), "|.clr"),
            _ => return None,
        };
        Some(Self::Choice(bits, words))
    }

    /// Appends the piece, or says that the row does not fit.
    pub fn write(self, operation: Operation, out: &mut String) -> Option<()> {
        let written = match self {
            Self::Literal(text) => out.write_str(text),
            Self::Choice(bits, words) => {
                out.write_str(words.split('|').nth(bits.of(operation) as usize).filter(|&word| word != "-")?)
            }
            Self::Register(prefix, bits, names) => {
                let number = bits.of(operation) as u8;
                match names.iter().find(|(named, _)| *named == number) {
                    Some((_, name)) => write!(out, "{prefix}.{name}"),
                    None => write!(out, "{prefix}{number}"),
                }
            }
            Self::Signed(bits) => write!(out, "{}", bits.signed(operation)),
            Self::Linear { bits, factor, base } => write!(out, "{}", base + factor * bits.of(operation) as i64),
            Self::Hex(bits) => write!(out, "{:#x}", bits.of(operation)),
            Self::Mask(bits, shift) => write!(out, "{:#x}", bits.signed(operation) << shift),
            Self::Condition(holds) => return holds(operation).then_some(()),
        };
        written.ok()
    }
}
