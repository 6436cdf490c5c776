//! Attribute groups, and the lists that are made of them.

use foldhash::HashMap;

use super::error::{Fault, Result, ensure};
use super::operands::{Operands, entry, integer_width, string};
use super::stream::{Cursor, Record};
use crate::model::{Attribute, AttributeList, AttributeSetId, Attributes, TypeId};

const LIST: u64 = 2;
const GROUP: u64 = 3;
const FUNCTION_SLOT: u64 = 0xFFFF_FFFF;
const MOST_PARAMETERS: u64 = 1 << 16;

/// By code, from 1.
#[rustfmt::skip]
const NAMES: [&str; 105] = [
    "align", "alwaysinline", "byval", "inlinehint", "inreg", "minsize", "naked", "nest", "noalias", "nobuiltin",
    "nocapture", "noduplicate", "noimplicitfloat", "noinline", "nonlazybind", "noredzone", "noreturn", "nounwind",
    "optsize", "readnone", "readonly", "returned", "returns_twice", "signext", "alignstack", "ssp", "sspreq",
    "sspstrong", "sret", "sanitize_address", "sanitize_thread", "sanitize_memory", "uwtable", "zeroext", "builtin",
    "cold", "optnone", "inalloca", "nonnull", "jumptable", "dereferenceable", "dereferenceable_or_null", "convergent",
    "safestack", "argmemonly", "swiftself", "swifterror", "norecurse", "inaccessiblememonly",
    "inaccessiblemem_or_argmemonly", "allocsize", "writeonly", "speculatable", "strictfp", "sanitize_hwaddress",
    "nocf_check", "optforfuzzing", "shadowcallstack", "speculative_load_hardening", "immarg", "willreturn", "nofree",
    "nosync", "sanitize_memtag", "preallocated", "nomerge", "null_pointer_is_valid", "noundef", "byref", "mustprogress",
    "nocallback", "hot", "noprofile", "vscale_range", "swiftasync", "nosanitize_coverage", "elementtype",
    "disable_sanitizer_instrumentation", "nosanitize_bounds", "allocalign", "allocptr", "allockind",
    "presplitcoroutine", "fn_ret_thunk_extern", "skipprofile", "memory", "nofpclass", "optdebug", "writable",
    "coro_only_destroy_when_complete", "dead_on_unwind", "range", "sanitize_numerical_stability", "initializes",
    "hybrid_patchable", "sanitize_realtime", "sanitize_realtime_blocking", "coro_elide_safe", "noext",
    "nodivergencesource", "sanitize_type", "captures", "dead_on_return", "sanitize_alloc_token",
    "nocreateundeforpoison",
];

#[rustfmt::skip]
const FLOAT_CLASSES: &[(u64, &str)] = &[
    (0x3FF, "all"), (3, "nan"), (1, "snan"), (2, "qnan"), (0x204, "inf"), (4, "ninf"), (0x200, "pinf"), (0x60, "zero"),
    (0x20, "nzero"), (0x40, "pzero"), (0x90, "sub"), (0x10, "nsub"), (0x80, "psub"), (0x108, "norm"), (8, "nnorm"),
    (0x100, "pnorm"),
];
const ALLOCATION_KINDS: &[(u64, &str)] =
    &[(1, "alloc"), (2, "realloc"), (4, "free"), (8, "uninitialized"), (16, "zeroed"), (32, "aligned")];
const CAPTURES: &[(u64, &str)] = &[(3, "address"), (1, "address_is_null"), (12, "provenance"), (4, "read_provenance")];

/// Each group's slot and attributes, by its number.
pub type Groups = HashMap<u64, (u64, Option<AttributeSetId>)>;

pub fn read_groups(mut block: Cursor, types: &[TypeId], release: u32, attributes: &mut Attributes) -> Result<Groups> {
    let (mut groups, mut record) = (Groups::default(), Record::default());
    while block.next_record(&mut record)? {
        ensure(record.code == GROUP, "an attribute group is of an unknown kind")?;
        let mut operands = Operands(&record.operands);
        let (number, slot) = (operands.take()?, operands.take()?);
        let mut set = Vec::new();
        while !operands.is_empty() {
            set.push(attribute(&mut operands, types, release)?);
        }
        groups.insert(number, (slot, attributes.intern(&set)));
    }
    Ok(groups)
}

pub fn read_lists(mut block: Cursor, groups: &Groups, attributes: &mut Attributes) -> Result<()> {
    let mut record = Record::default();
    while block.next_record(&mut record)? {
        ensure(record.code == LIST, "an attribute list is of an unknown kind")?;
        let mut list = AttributeList::default();
        for number in &record.operands {
            let &(slot, set) = groups.get(number).ok_or(Fault("an attribute group is not defined"))?;
            let place = match slot {
                FUNCTION_SLOT => &mut list.function,
                0 => &mut list.result,
                1..MOST_PARAMETERS => {
                    list.parameters.resize(list.parameters.len().max(slot as usize), None);
                    &mut list.parameters[slot as usize - 1]
                }
                _ => return Err(Fault("an attribute is for an impossible parameter")),
            };
            *place = match *place {
                None => set,
                earlier => attributes.intern(&[attributes.set(earlier), attributes.set(set)].concat()),
            };
        }
        attributes.lists.push(list);
    }
    Ok(())
}

fn terminated(operands: &mut Operands) -> Result<Box<[u8]>> {
    let length = operands.0.iter().take_while(|&&character| character != 0).count();
    let bytes = string(operands.take_many(length as u64)?)?;
    operands.take()?;
    Ok(bytes.into())
}

fn attribute(operands: &mut Operands, types: &[TypeId], release: u32) -> Result<Attribute> {
    let shape = operands.take()?;
    if let 3 | 4 = shape {
        let key = terminated(operands)?;
        return Ok(Attribute::Pair { key, value: if shape == 4 { terminated(operands)? } else { Box::default() } });
    }
    let code = operands.take()?;
    let name: Box<str> =
        entry(&NAMES, code.wrapping_sub(1), "").map_or_else(|_| format!("attribute_{code}").into(), Into::into);
    let argument = match shape {
        0 | 5 => None,
        1 => number_argument(&name, operands.take()?, release),
        6 => return Ok(Attribute::Typed { name, ty: entry(types, operands.take()?, "a type is not defined")? }),
        7 => {
            let width = integer_width(operands.take()?)?;
            let [low, high] = operands.range(width)?;
            Some(format!("i{width} {low}, {high}"))
        }
        8 => {
            let (count, width) = (operands.take()?, integer_width(operands.take()?)?);
            let ranges = (0..count).map(|_| operands.range(width).map(|[low, high]| format!("({low}, {high})")));
            Some(ranges.collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => return Err(Fault("an attribute is of an unknown kind")),
    };
    Ok(Attribute::Keyword { name, argument: argument.map(Into::into) })
}

/// The names of the bits of `value`, and a number for any that have none.
fn bit_names(mut value: u64, names: &[(u64, &str)], separator: &str) -> String {
    let mut parts = Vec::new();
    for &(bits, name) in names {
        if value & bits == bits {
            parts.push(name.to_owned());
            value &= !bits;
        }
    }
    parts.extend((value != 0).then(|| value.to_string()));
    parts.join(separator)
}

fn number_argument(name: &str, value: u64, release: u32) -> Option<String> {
    let (high, low) = (value >> 32, value & 0xFFFF_FFFF);
    Some(match (name, value) {
        ("uwtable", 2) => return None,
        ("uwtable", 1) => "sync".into(),
        ("allocsize", _) if low == 0xFFFF_FFFF => high.to_string(),
        ("allocsize" | "vscale_range", _) => format!("{high},{low}"),
        ("allockind", _) => format!("\"{}\"", bit_names(value, ALLOCATION_KINDS, ",")),
        ("nofpclass", _) => bit_names(value, FLOAT_CLASSES, " "),
        ("memory", _) => memory_effects(value, release),
        ("captures", _) => {
            let spell = |bits| if bits == 0 { "none".into() } else { bit_names(bits, CAPTURES, ", ") };
            match (value >> 4, value & 15) {
                (other, returned) if other == returned => spell(other),
                (0, returned) => format!("ret: {}", spell(returned)),
                (other, returned) => format!("{}, ret: {}", spell(other), spell(returned)),
            }
        }
        _ => value.to_string(),
    })
}

/// Two bits for each kind of memory. The one without a name is the default.
fn memory_effects(value: u64, release: u32) -> String {
    let kinds: &[&str] = match (value >> 56, release) {
        (0, _) => &["argmem", "inaccessiblemem", ""],
        (1, ..22) => &["argmem", "inaccessiblemem", "errnomem", ""],
        (1, _) => &["argmem", "inaccessiblemem", "errnomem", "", "target_mem0", "target_mem1"],
        _ => return value.to_string(),
    };
    if value << 8 >> 8 >> (2 * kinds.len()) != 0 {
        return value.to_string();
    }
    let access = |index: usize| ["none", "read", "write", "readwrite"][(value >> (2 * index) & 3) as usize];
    let default = access(kinds.iter().take_while(|kind| !kind.is_empty()).count());
    let others = kinds.iter().enumerate().filter(|&(index, _)| access(index) != default);
    let mut parts: Vec<String> = others.map(|(index, kind)| format!("{kind}: {}", access(index))).collect();
    if default != "none" || parts.is_empty() {
        parts.insert(0, default.into());
    }
    parts.join(", ")
}
