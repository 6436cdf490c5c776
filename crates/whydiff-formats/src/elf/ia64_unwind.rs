//! The descriptor records of IA-64 unwind information, as text.

use super::Elf;
use crate::cursor::Cursor;

/// What the records of formats P3, P7 and P8 describe. A time is named `when`, and the rest are places.
#[rustfmt::skip]
const IN_REGISTER: [&str; 12] = [
    "psp_gr", "rp_gr", "pfs_gr", "pr_gr", "unat_gr", "lc_gr", "rp_br", "rnat_gr", "bsp_gr", "bspstore_gr", "fpsr_gr",
    "priunat_gr",
];
#[rustfmt::skip]
const SHORT: [&str; 16] = [
    "mem_stack_f", "mem_stack_v", "spill_base", "psp_sprel", "rp_when", "rp_psprel", "pfs_when", "pfs_psprel",
    "pr_when", "pr_psprel", "lc_when", "lc_psprel", "unat_when", "unat_psprel", "fpsr_when", "fpsr_psprel",
];
#[rustfmt::skip]
const LONG: [&str; 19] = [
    "rp_sprel", "pfs_sprel", "pr_sprel", "lc_sprel", "unat_sprel", "fpsr_sprel", "bsp_when", "bsp_psprel", "bsp_sprel",
    "bspstore_when", "bspstore_psprel", "bspstore_sprel", "rnat_when", "rnat_psprel", "rnat_sprel", "priunat_when_gr",
    "priunat_psprel", "priunat_sprel", "priunat_when_mem",
];

impl Elf<'_> {
    /// The header and the records of the IA-64 unwind information at `place`, as far as they can be read.
    pub fn describe_ia64_unwind(&self, place: u64) -> Vec<String> {
        let (Some(header), Some(section)) = (self.number_at(place, 8), self.section_at(place)) else {
            return Vec::new();
        };
        let size = (header & 0xffff_ffff) * self.word_size() as u64;
        let mut lines = vec![format!("version {}, flags {:#x}, {size} bytes", header >> 48, header >> 32 & 0xffff)];
        let bytes = section.bytes(place + 8..(place + 8).saturating_add(size));
        let mut records = Records { cursor: self.cursor(bytes, 0, ""), is_body: false, region_length: 0 };
        // Zeros, which read as empty regions, fill the last word.
        while records.cursor.rest().iter().take(8).any(|&byte| byte != 0) {
            let Some(line) = records.next() else {
                lines.push("a record that is reserved or cut short".into());
                break;
            };
            lines.push(line);
        }
        lines
    }
}

struct Records<'a> {
    cursor: Cursor<'a>,
    is_body: bool,
    /// In instruction slots.
    region_length: u64,
}

fn valued(name: &str, value: u64) -> String {
    match name {
        _ if name.contains("when") || name == "mem_stack_v" => format!("{name}(t={value})"),
        _ if name.ends_with("psprel") || name == "spill_base" => format!("{name}(psp+16-{:#x})", value.wrapping_mul(4)),
        _ => format!("{name}(sp+{:#x})", value.wrapping_mul(4)),
    }
}

impl Records<'_> {
    fn byte(&mut self) -> Option<u64> {
        self.cursor.unsigned(1).ok()
    }

    fn number(&mut self) -> Option<u64> {
        self.cursor.uleb().ok()
    }

    fn next(&mut self) -> Option<String> {
        match self.byte()? {
            first @ 0..0x80 => self.region(first),
            first @ 0xf9..=0xfc => self.spill(first).map(|record| format!("  {record}")),
            first if self.is_body => self.in_body(first).map(|record| format!("  {record}")),
            first => self.in_prologue(first).map(|record| format!("  {record}")),
        }
    }

    fn region(&mut self, first: u64) -> Option<String> {
        let mut saved = None;
        (self.is_body, self.region_length) = match first {
            0..0x40 => (first & 0x20 != 0, first & 0x1f),
            0x40..0x48 => {
                saved = Some((first & 7) << 8 | self.byte()?);
                (false, self.number()?)
            }
            0x60 | 0x61 => (first == 0x61, self.number()?),
            _ => return None,
        };
        Some(match (saved, self.region_length) {
            (Some(saved), length) => format!("prologue_gr(mask={:#x},r{},rlen={length})", saved >> 7, saved & 0x7f),
            (None, length) => format!("{}(rlen={length})", if self.is_body { "body" } else { "prologue" }),
        })
    }

    fn in_prologue(&mut self, first: u64) -> Option<String> {
        Some(match first {
            0x80..0xa0 => format!("br_mem(mask={:#x})", first & 0x1f),
            0xa0..0xb8 => {
                let both = (first & 0xf) << 8 | self.byte()?;
                match (first < 0xb0, both >> 7, both & 0x7f) {
                    (true, mask, register) => format!("br_gr(mask={mask:#x},r{register})"),
                    (false, 6, register) => format!("rp_br(b{register})"),
                    (false, kind, register) => format!("{}(r{register})", IN_REGISTER.get(kind as usize)?),
                }
            }
            0xb8 => {
                let bytes = (0..self.region_length.div_ceil(4)).map(|_| self.byte()).collect::<Option<Vec<_>>>()?;
                let slots = bytes
                    .iter()
                    .flat_map(|byte| [6, 4, 2, 0].map(|shift| ['-', 'f', 'r', 'b'][(byte >> shift & 3) as usize]));
                format!("spill_mask({})", slots.take(self.region_length as usize).collect::<String>())
            }
            0xb9 => {
                let masks = self.byte()? << 16 | self.byte()? << 8 | self.byte()?;
                format!("frgr_mem(grmask={:#x},frmask={:#x})", masks >> 20, masks & 0xf_ffff)
            }
            0xc0..0xe0 => format!("{}_mem(mask={:#x})", if first < 0xd0 { "fr" } else { "gr" }, first & 0xf),
            0xe0 => format!("mem_stack_f(t={},size={})", self.number()?, self.number()?.wrapping_mul(16)),
            0xe1..0xf0 => valued(SHORT[first as usize & 0xf], self.number()?),
            0xf0 => valued(LONG.get((self.byte()? as usize).checked_sub(1)?)?, self.number()?),
            0xf1 => format!("gr_gr(mask={:#x},r{})", self.byte()? & 0xf, self.byte()? & 0x7f),
            0xff => format!("unwabi(abi={},context={:#x})", self.byte()?, self.byte()?),
            _ => return None,
        })
    }

    fn in_body(&mut self, first: u64) -> Option<String> {
        let state = |is_copy, label| format!("{}_state(label={label})", if is_copy { "copy" } else { "label" });
        Some(match first {
            0x80..0xc0 => state(first & 0x20 != 0, first & 0x1f),
            0xc0..0xe0 => format!("epilogue(t={},ecount={})", self.number()?, first & 0x1f),
            0xe0 => format!("epilogue(t={},ecount={})", self.number()?, self.number()?),
            0xf0 | 0xf8 => state(first == 0xf8, self.number()?),
            _ => return None,
        })
    }

    /// The formats X1 to X4, which may stand in any region.
    fn spill(&mut self, first: u64) -> Option<String> {
        let guard = if first >= 0xfb { Some(self.byte()?) } else { None };
        let saved = self.byte()?;
        let predicate = guard.map(|guard| format!("p{},", guard & 0x3f)).unwrap_or_default();
        let register = format!("{}{}", ["r", "f", "b", "special"][(saved >> 5 & 3) as usize], saved & 0x1f);
        if first & 1 == 1 {
            let name = if guard.unwrap_or(saved) & 0x80 == 0 { "psprel" } else { "sprel" };
            return Some(format!("spill({predicate}{register},t={},{})", self.number()?, valued(name, self.number()?)));
        }
        let (home, time) = (self.byte()?, self.number()?);
        Some(match (saved >> 7, home >> 7, home & 0x7f) {
            (0, 0, 0) => format!("restore({predicate}{register},t={time})"),
            (x, y, number) => {
                format!("spill({predicate}{register},t={time},{}{number})", ["r", "f", "b"].get((x << 1 | y) as usize)?)
            }
        })
    }
}
