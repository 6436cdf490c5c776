//! The instructions of the Java virtual machine (JVMS 6.5).

use std::sync::LazyLock;

use super::class_pool::Pool;
use crate::Error;
use crate::cursor::Cursor;
use crate::listing::Listing;
use crate::record::{hex, is_zero};

/// In the order of their opcodes. A `*` stands for the forms `_0` to `_3`, and `[il]add` for `iadd` and `ladd`.
const NAMES: &str = "nop aconst_null iconst_m1 iconst_* iconst_4 iconst_5 lconst_0 lconst_1 fconst_0 fconst_1 fconst_2 \
    dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w [ilfda]load [ilfda]load_* [ilfdabcs]aload [ilfda]store \
    [ilfda]store_* [ilfdabcs]astore pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap [ilfd]add [ilfd]sub [ilfd]mul \
    [ilfd]div [ilfd]rem [ilfd]neg [il]shl [il]shr [il]ushr [il]and [il]or [il]xor iinc i2l i2f i2d l2i l2f l2d f2i f2l \
    f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl fcmpg dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle if_icmpeq if_icmpne \
    if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne goto jsr ret tableswitch lookupswitch [ilfda]return \
    return getstatic putstatic getfield putfield invokevirtual invokespecial invokestatic invokeinterface \
    invokedynamic new newarray anewarray arraylength athrow checkcast instanceof monitorenter monitorexit wide \
    multianewarray ifnull ifnonnull goto_w jsr_w";

static MNEMONICS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let typed = NAMES.split(' ').flat_map(|word| match word.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((types, stem)) => types.chars().map(|letter| format!("{letter}{stem}")).collect(),
        None => vec![word.to_owned()],
    });
    let numbered = |name: String| match name.strip_suffix('*') {
        Some(stem) => (0..4).map(|number| format!("{stem}{number}")).collect(),
        None => vec![name],
    };
    typed.flat_map(numbered).collect()
});

/// Lists the code of one method.
pub(super) struct Code<'a> {
    pub(super) pool: &'a mut Pool,
    pub(super) listing: &'a mut Listing,
    /// The address of its first byte.
    pub(super) origin: u64,
}

impl Code<'_> {
    /// Adds a line for each instruction, after the `frames` that describe it, and returns the offset of each.
    pub(super) fn list(&mut self, code: &[u8], frames: Vec<(usize, String)>) -> Result<Vec<usize>, Error> {
        let mut cursor = Cursor::big(code, 0, "an instruction is cut short");
        let (mut offsets, mut frames) = (Vec::new(), frames.into_iter().peekable());
        loop {
            let start = cursor.position;
            while let Some((offset, frame)) = frames.next_if(|frame| frame.0 <= start || start == code.len()) {
                self.listing.line(format_args!("         {frame}"));
                if offset != start {
                    self.listing.add(format_args!(" at {offset:x}"));
                }
            }
            offsets.push(start);
            self.listing.line_at(self.origin, self.origin + start as u64, 1);
            if start == code.len() {
                self.listing.add("end");
                return Ok(offsets);
            }
            self.instruction(&mut cursor)?;
        }
    }

    pub(super) fn refer(&mut self, offset: i64) {
        self.listing.add(' ');
        self.listing.refer(self.origin.wrapping_add_signed(offset), format_args!("{offset:x}"));
    }

    fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Error> {
        let (start, opcode) = (cursor.position as i64, cursor.u8()?);
        let name = MNEMONICS.get(usize::from(opcode)).ok_or(Error::malformed("an opcode is not known", 0))?;
        // Which form loads a constant follows from its place in the pool.
        let needs_width = opcode == 19 && cursor.rest().first() != Some(&0);
        self.listing.add(if needs_width { "ldc" } else { name });
        let pool = &mut self.pool;
        let operands = match opcode {
            16 => cursor.signed(1)?.to_string(),
            17 => cursor.signed(2)?.to_string(),
            18 => pool.label(cursor.u8()?.into()),
            19 | 20 | 178..=184 | 187 | 189 | 192 | 193 => pool.label(cursor.u16()?),
            21..=25 | 54..=58 | 169 | 188 => cursor.u8()?.to_string(),
            132 => format!("{} by {}", cursor.u8()?, cursor.signed(1)?),
            153..=168 | 198 | 199 => return cursor.signed(2).map(|distance| self.refer(start + distance)),
            200 | 201 => return cursor.signed(4).map(|distance| self.refer(start + distance)),
            185 | 186 => format!("{}, {} {}", pool.label(cursor.u16()?), cursor.u8()?, cursor.u8()?),
            197 => format!("{}, {}", pool.label(cursor.u16()?), cursor.u8()?),
            196 => match cursor.u8()? {
                132 => format!("iinc {} by {}", cursor.u16()?, cursor.signed(2)?),
                inner => format!("opcode {inner} {}", cursor.u16()?),
            },
            170 | 171 => return self.switch(opcode == 170, start, cursor),
            _ => return Ok(()),
        };
        self.listing.add(format_args!(" {operands}"));
        Ok(())
    }

    fn switch(&mut self, is_table: bool, start: i64, cursor: &mut Cursor<'_>) -> Result<(), Error> {
        let padding = cursor.take(cursor.position.next_multiple_of(4) - cursor.position)?;
        if !is_zero(padding) {
            self.listing.add(format_args!(" padding {}", hex(padding)));
        }
        let default = cursor.signed(4)?;
        let cases = if is_table { cursor.signed(4)?..=cursor.signed(4)? } else { 1..=cursor.signed(4)? };
        self.listing.add(format_args!(" {cases:?}, default"));
        self.refer(start + default);
        for case in cases {
            let case = if is_table { case } else { cursor.signed(4)? };
            self.listing.line(format_args!("           case {case}:"));
            self.refer(start + cursor.signed(4)?);
        }
        Ok(())
    }
}

/// The frames of a `StackMapTable` (JVMS 4.7.4), each with the offset of its instruction.
pub(super) fn frames(cursor: &mut Cursor<'_>, pool: &mut Pool) -> Result<Vec<(usize, String)>, Error> {
    const TYPES: [&str; 7] = ["top", "int", "float", "double", "long", "null", "new this"];
    let (mut frames, mut next) = (Vec::new(), 0);
    for _ in 0..cursor.u16()? {
        let tag = cursor.u8()?;
        let distance = if tag >= 247 { cursor.u16()? } else { u16::from(tag % 64) };
        let offset = next + usize::from(distance);
        next = offset + 1;
        let mut text = match tag {
            0..=63 | 251 => "frame: same".into(),
            64..=127 | 247 => "frame: same, with stack".into(),
            248..=250 => format!("frame: drop {}", 251 - tag),
            252..=254 => "frame: add".into(),
            255 => "frame: locals and stack".to_owned(),
            _ => return Err(Error::malformed("a stack frame is of no known type", cursor.position)),
        };
        if matches!(tag, 247 | 251) && distance < 64 {
            text += " (long form)";
        }
        let counts: &[_] = match tag {
            64..=127 | 247 => &[Some(1)],
            252..=254 => &[Some(u16::from(tag) - 251)],
            255 => &[None, None],
            _ => &[],
        };
        for count in counts {
            let mut types = Vec::new();
            for _ in 0..count.map_or_else(|| cursor.u16(), Ok)? {
                types.push(match cursor.u8()? {
                    7 => pool.label(cursor.u16()?),
                    8 => format!("new at {:+}", i64::from(cursor.u16()?) - offset as i64),
                    tag => TYPES.get(usize::from(tag)).map_or_else(|| format!("type {tag}"), |&name| name.into()),
                });
            }
            text += &format!(" [{}]", types.join("; "));
        }
        frames.push((offset, text));
    }
    Ok(frames)
}

#[cfg(test)]
mod tests {
    #[test]
    fn mnemonics_have_their_opcodes() {
        let names = [0x10, 0x2a, 0x60, 0x84, 0xb1, 0xc9].map(|opcode| &super::MNEMONICS[opcode][..]);
        assert_eq!(names, ["bipush", "aload_0", "iadd", "iinc", "return", "jsr_w"]);
    }
}
