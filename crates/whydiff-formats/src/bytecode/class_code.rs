//! The instructions of the Java virtual machine (JVMS 6.5).

use std::fmt::Write;
use std::sync::LazyLock;

use super::class_pool::Pool;
use crate::Error;
use crate::cursor::Cursor;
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

/// Appends a line for each instruction, with constants by value and jumps by distance.
pub(super) fn list(code: &[u8], pool: &mut Pool, text: &mut String) -> Result<(), Error> {
    let mut cursor = Cursor::big(code, 0, "an instruction is cut short");
    while !cursor.rest().is_empty() {
        let opcode = cursor.u8()?;
        let name = MNEMONICS.get(usize::from(opcode)).ok_or(Error::malformed("an opcode is not known", 0))?;
        _ = write!(text, "\n    {name}");
        _ = match opcode {
            16 => write!(text, " {}", cursor.signed(1)?),
            17 => write!(text, " {}", cursor.signed(2)?),
            18 => write!(text, " {}", pool.label(cursor.u8()?.into())),
            19 | 20 | 178..=184 | 187 | 189 | 192 | 193 => write!(text, " {}", pool.label(cursor.u16()?)),
            21..=25 | 54..=58 | 169 | 188 => write!(text, " {}", cursor.u8()?),
            132 => write!(text, " {} by {}", cursor.u8()?, cursor.signed(1)?),
            153..=168 | 198 | 199 => write!(text, " {:+}", cursor.signed(2)?),
            200 | 201 => write!(text, " {:+}", cursor.signed(4)?),
            185 | 186 => write!(text, " {}, {} {}", pool.label(cursor.u16()?), cursor.u8()?, cursor.u8()?),
            197 => write!(text, " {}, {}", pool.label(cursor.u16()?), cursor.u8()?),
            196 => match cursor.u8()? {
                132 => write!(text, " iinc {} by {}", cursor.u16()?, cursor.signed(2)?),
                inner => write!(text, " opcode {inner} {}", cursor.u16()?),
            },
            170 | 171 => Ok(switch(opcode == 170, &mut cursor, text)?),
            _ => Ok(()),
        };
    }
    Ok(())
}

fn switch(is_table: bool, cursor: &mut Cursor<'_>, text: &mut String) -> Result<(), Error> {
    let padding = cursor.take(cursor.position.next_multiple_of(4) - cursor.position)?;
    if !is_zero(padding) {
        _ = write!(text, " padding {}", hex(padding));
    }
    _ = write!(text, " default {:+}", cursor.signed(4)?);
    let cases = if is_table { cursor.signed(4)?..=cursor.signed(4)? } else { 1..=cursor.signed(4)? };
    _ = write!(text, ", {cases:?}");
    for case in cases {
        let case = if is_table { case } else { cursor.signed(4)? };
        _ = write!(text, "\n      {case}: {:+}", cursor.signed(4)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn mnemonics_have_their_opcodes() {
        let names = [0x10, 0x2a, 0x60, 0x84, 0xb1, 0xc9].map(|opcode| &super::MNEMONICS[opcode][..]);
        assert_eq!(names, ["bipush", "aload_0", "iadd", "iinc", "return", "jsr_w"]);
    }
}
