//! The built-in functions that work on each element by itself, under their names in OpenCL and in LLVM.
//!
//! Floating-point functions are computed in double precision by `libm`, and then rounded, so they give the same bits on
//! every host.

use std::f64::consts::{PI, TAU};

use super::program::Function::{self, Integer, Real, Saturating};

fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

/// The high `width` bits of two numbers, after they are joined and shifted left by less than `width`.
fn funnel(high: i128, low: i128, by: u32, width: u32) -> i128 {
    high << by | (low as u128 & mask(width)).checked_shr(width - by).unwrap_or(0) as i128
}

fn shift(count: i128, width: u32) -> u32 {
    ((count as u128 & mask(width)) % u128::from(width)) as u32
}

fn high_product(a: i128, b: i128, width: u32) -> i128 {
    (a.wrapping_mul(b) as u128).checked_shr(width).unwrap_or(0) as i128
}

/// The bit that `llvm.is.fpclass` has for the float with these bits.
fn class_bit(bits: i128, width: u32) -> u32 {
    let fraction_width = match width {
        16 => 10,
        32 => 23,
        _ => 52.min(width - 1),
    };
    let (magnitude, lowest_normal) = (bits as u128 & mask(width) >> 1, 1 << fraction_width);
    let infinity = (mask(width) >> 1) - (lowest_normal - 1);
    let size = u32::from(magnitude > 0) + u32::from(magnitude >= lowest_normal) + u32::from(magnitude == infinity);
    match (magnitude > infinity, bits >> (width - 1) & 1 == 1) {
        (true, _) => u32::from(magnitude & lowest_normal >> 1 != 0),
        (false, true) => 5 - size,
        (false, false) => 6 + size,
    }
}

/// A function of floats.
pub fn real(name: &str) -> Option<Function> {
    Some(match name {
        "fabs" => Integer(|[a, ..], width| a & (mask(width) >> 1) as i128),
        "copysign" => Integer(|[a, b, _], width| a & (mask(width) >> 1) as i128 | b & 1 << (width - 1)),
        "is.fpclass" | "class" => Integer(|[a, classes, _], width| classes >> class_bit(a, width) & 1),
        "canonicalize" | "arithmetic.fence" => Real(|[a, ..]| a),
        "sqrt" => Real(|[a, ..]| a.sqrt()),
        "rsqrt" | "rsq" => Real(|[a, ..]| 1.0 / a.sqrt()),
        "recip" | "rcp" => Real(|[a, ..]| 1.0 / a),
        "divide" | "fdiv.fast" => Real(|[a, b, _]| a / b),
        "cbrt" => Real(|[a, ..]| libm::cbrt(a)),
        "floor" => Real(|[a, ..]| a.floor()),
        "ceil" => Real(|[a, ..]| a.ceil()),
        "trunc" => Real(|[a, ..]| a.trunc()),
        "round" | "lround" | "llround" => Real(|[a, ..]| a.round()),
        "rint" | "nearbyint" | "roundeven" | "lrint" | "llrint" => Real(|[a, ..]| a.round_ties_even()),
        "sin" => Real(|[a, ..]| libm::sin(a)),
        "cos" => Real(|[a, ..]| libm::cos(a)),
        "tan" => Real(|[a, ..]| libm::tan(a)),
        "sinpi" => Real(|[a, ..]| sine_of_half_turns(a)),
        "cospi" => Real(|[a, ..]| sine_of_half_turns(0.5 - (a % 2.0).abs()) + 0.0),
        "amdgcn.sin" => Real(|[a, ..]| libm::sin(a % 1.0 * TAU)),
        "amdgcn.cos" => Real(|[a, ..]| libm::cos(a % 1.0 * TAU)),
        "asin" => Real(|[a, ..]| libm::asin(a)),
        "acos" => Real(|[a, ..]| libm::acos(a)),
        "atan" => Real(|[a, ..]| libm::atan(a)),
        "atan2" => Real(|[a, b, _]| libm::atan2(a, b)),
        "asinpi" => Real(|[a, ..]| libm::asin(a) / PI),
        "acospi" => Real(|[a, ..]| libm::acos(a) / PI),
        "atanpi" => Real(|[a, ..]| libm::atan(a) / PI),
        "atan2pi" => Real(|[a, b, _]| libm::atan2(a, b) / PI),
        "sinh" => Real(|[a, ..]| libm::sinh(a)),
        "cosh" => Real(|[a, ..]| libm::cosh(a)),
        "tanh" => Real(|[a, ..]| libm::tanh(a)),
        "asinh" => Real(|[a, ..]| libm::asinh(a)),
        "acosh" => Real(|[a, ..]| libm::acosh(a)),
        "atanh" => Real(|[a, ..]| libm::atanh(a)),
        "exp" => Real(|[a, ..]| libm::exp(a)),
        "exp2" => Real(|[a, ..]| libm::exp2(a)),
        "exp10" => Real(|[a, ..]| libm::exp10(a)),
        "expm1" => Real(|[a, ..]| libm::expm1(a)),
        "log" => Real(|[a, ..]| libm::log(a)),
        "log2" | "amdgcn.log" => Real(|[a, ..]| libm::log2(a)),
        "log10" => Real(|[a, ..]| libm::log10(a)),
        "log1p" => Real(|[a, ..]| libm::log1p(a)),
        "pow" | "pown" | "powi" => Real(|[a, b, _]| libm::pow(a, b)),
        "powr" => Real(|[a, b, _]| if a < 0.0 { f64::NAN } else { libm::pow(a, b) }),
        "erf" => Real(|[a, ..]| libm::erf(a)),
        "erfc" => Real(|[a, ..]| libm::erfc(a)),
        "tgamma" => Real(|[a, ..]| libm::tgamma(a)),
        "lgamma" => Real(|[a, ..]| libm::lgamma(a)),
        "hypot" => Real(|[a, b, _]| libm::hypot(a, b)),
        "fmod" => Real(|[a, b, _]| a % b),
        "remainder" => Real(|[a, b, _]| libm::remainder(a, b)),
        "fdim" => Real(|[a, b, _]| libm::fdim(a, b)),
        "ldexp" => Real(|[a, b, _]| libm::ldexp(a, b as i32)),
        "ilogb" => Real(|[a, ..]| libm::ilogb(a).into()),
        "frexp.mant" => Real(|[a, ..]| libm::frexp(a).0),
        "frexp.exp" => Real(|[a, ..]| libm::frexp(a).1.into()),
        "modf.part" => Real(|[a, ..]| libm::modf(a).0),
        "fmin" | "min" | "minnum" | "minimumnum" => Real(|[a, b, _]| libm::fminimum_num(a, b)),
        "fmax" | "max" | "maxnum" | "maximumnum" => Real(|[a, b, _]| libm::fmaximum_num(a, b)),
        "minimum" => Real(|[a, b, _]| libm::fminimum(a, b)),
        "maximum" => Real(|[a, b, _]| libm::fmaximum(a, b)),
        "clamp" => Real(|[a, low, high]| a.max(low).min(high)),
        "fmed3" => Real(|[a, b, c]| a.min(b).max(a.max(b).min(c))),
        "mix" => Real(|[a, b, t]| a + (b - a) * t),
        "step" => Real(|[edge, a, _]| if a < edge { 0.0 } else { 1.0 }),
        "smoothstep" => Real(|[low, high, a]| {
            let t = ((a - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }),
        "sign" => Real(|[a, ..]| if a.is_nan() { 0.0 } else { f64::from(a != 0.0).copysign(a) }),
        "degrees" => Real(|[a, ..]| a.to_degrees()),
        "radians" => Real(|[a, ..]| a.to_radians()),
        _ => return None,
    })
}

/// Exact at the whole numbers and the halves.
fn sine_of_half_turns(a: f64) -> f64 {
    let (within, nearest) = (a % 2.0, (a % 2.0).round());
    let sine = libm::sin((within - nearest) * PI) * if nearest.abs() == 1.0 { -1.0 } else { 1.0 };
    if sine == 0.0 { 0f64.copysign(a) } else { sine }
}

/// One of OpenCL's tests of floats, as 0 or 1.
pub fn test(name: &str) -> Option<Function> {
    Some(match name {
        "isnan" => Real(|[a, ..]| a.is_nan().into()),
        "isinf" => Real(|[a, ..]| a.is_infinite().into()),
        "isfinite" => Real(|[a, ..]| a.is_finite().into()),
        "isnormal" => Integer(|[a, ..], width| matches!(class_bit(a, width), 3 | 8).into()),
        "signbit" => Integer(|[a, ..], width| a >> (width - 1) & 1),
        "isequal" => Real(|[a, b, _]| (a == b).into()),
        "isnotequal" => Real(|[a, b, _]| (a != b).into()),
        "isgreater" => Real(|[a, b, _]| (a > b).into()),
        "isgreaterequal" => Real(|[a, b, _]| (a >= b).into()),
        "isless" => Real(|[a, b, _]| (a < b).into()),
        "islessequal" => Real(|[a, b, _]| (a <= b).into()),
        "isordered" => Real(|[a, b, _]| (!a.is_nan() && !b.is_nan()).into()),
        "isunordered" => Real(|[a, b, _]| (a.is_nan() || b.is_nan()).into()),
        _ => return None,
    })
}

/// A function of integers, which come extended as their type says.
pub fn integer(name: &str) -> Option<Function> {
    Some(match name {
        "min" => Integer(|[a, b, _], _| a.min(b)),
        "max" => Integer(|[a, b, _], _| a.max(b)),
        "cmp" => Integer(|[a, b, _], _| a.cmp(&b) as i128),
        "clamp" => Integer(|[a, low, high], _| a.max(low).min(high)),
        "abs" => Integer(|[a, ..], _| a.wrapping_abs()),
        "abs_diff" => Integer(|[a, b, _], _| a.abs_diff(b) as i128),
        "add_sat" | "add.sat" => Saturating(|[a, b, _], _| a.saturating_add(b)),
        "sub_sat" | "sub.sat" => Saturating(|[a, b, _], _| a.saturating_sub(b)),
        "shl.sat" => Saturating(|[a, b, _], _| a.saturating_mul(1 << b.clamp(0, 126))),
        "mad_sat" => Saturating(|[a, b, c], _| a.saturating_mul(b).saturating_add(c)),
        "hadd" => Integer(|[a, b, _], _| a.wrapping_add(b) >> 1),
        "rhadd" => Integer(|[a, b, _], _| a.wrapping_add(b).wrapping_add(1) >> 1),
        "mul24" => Integer(|[a, b, _], _| a.wrapping_mul(b)),
        "mad24" => Integer(|[a, b, c], _| a.wrapping_mul(b).wrapping_add(c)),
        "mul.u24" => Integer(|[a, b, _], _| (a & 0xFF_FFFF) * (b & 0xFF_FFFF)),
        "mul.i24" => Integer(|[a, b, _], _| (a << 104 >> 104) * (b << 104 >> 104)),
        "sbfe" => Integer(|[a, from, width], _| {
            (a >> (from & 31)).checked_shl(128 - (width & 31) as u32).map_or(0, |top| top >> (128 - (width & 31)))
        }),
        "ubfe" => Integer(|[a, from, width], _| (a & 0xFFFF_FFFF) >> (from & 31) & ((1 << (width & 31)) - 1)),
        "mul_hi" => Integer(|[a, b, _], width| high_product(a, b, width)),
        "mad_hi" => Integer(|[a, b, c], width| high_product(a, b, width).wrapping_add(c)),
        "upsample" => Integer(|[a, b, _], width| a.wrapping_shl(width) | b & mask(width) as i128),
        "clz" | "ctlz" => Integer(|[a, ..], width| ((a as u128 & mask(width)).leading_zeros() - (128 - width)).into()),
        "ctz" | "cttz" => Integer(|[a, ..], width| a.trailing_zeros().min(width).into()),
        "popcount" | "ctpop" => Integer(|[a, ..], width| (a as u128 & mask(width)).count_ones().into()),
        "bswap" => Integer(|[a, ..], width| a.swap_bytes() >> (128 - width)),
        "bitreverse" => Integer(|[a, ..], width| a.reverse_bits() >> (128 - width)),
        "rotate" => Integer(|[a, by, _], width| funnel(a, a, shift(by, width), width)),
        "fshl" => Integer(|[a, b, by], width| funnel(a, b, shift(by, width), width)),
        "fshr" | "alignbit" => Integer(|[a, b, by], width| match shift(by, width) {
            0 => b,
            by => funnel(a, b, width - by, width),
        }),
        _ => return None,
    })
}
