//! Reading one instruction.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::cursor::{Cursor, Result};
use super::names::Reader;
use crate::error::{Flaw, Rule};
use crate::model::{Instruction, Memory, NameKind, Operand, Reg, RegFlags, RegOperand, Symbolic};
use crate::target::Role;

static ALIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(", align "));

fn register_flag(word: &str) -> Option<RegFlags> {
    Some(match word {
        "renamable" => RegFlags::RENAMABLE,
        "killed" => RegFlags::KILLED,
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "undef" => RegFlags::UNDEF,
        "def" => RegFlags::DEF,
        "internal" => RegFlags::INTERNAL,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "debug-use" => RegFlags::DEBUG,
        _ => return None,
    })
}

#[rustfmt::skip]
fn is_instruction_flag(word: &str) -> bool {
    matches!(word, "frame-setup" | "frame-destroy" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc"
        | "nuw" | "nsw" | "nusw" | "exact" | "nofpexcept" | "nomerge" | "unpredictable" | "noconvergent" | "nneg"
        | "disjoint" | "samesign" | "inbounds")
}

#[rustfmt::skip]
fn starts_annotation(mut cursor: Cursor) -> bool {
    matches!(cursor.peek(), b'c' | b'd' | b'h' | b'm' | b'p') && matches!(cursor.word(), "debug-location"
        | "debug-instr-number" | "pre-instr-symbol" | "post-instr-symbol" | "heap-alloc-marker" | "pcsections" | "mmra"
        | "cfi-type" | "deactivation-symbol")
}

fn starts_register(mut cursor: Cursor) -> bool {
    match cursor.peek() {
        b'$' => true,
        b'%' => {
            cursor.take("%");
            cursor.peek().is_ascii_digit() || {
                #[rustfmt::skip]
                let is_other = matches!(cursor.word(), "bb" | "stack" | "fixed-stack" | "const" | "jump-table" | "ir"
                    | "ir-block" | "subreg");
                !is_other || cursor.peek() != b'.'
            }
        }
        b'_' | b'a'..=b'z' => {
            let word = cursor.word();
            word == "_" || register_flag(word).is_some()
        }
        _ => false,
    }
}

impl<'a> Reader<'a> {
    pub fn instruction(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, Instruction<'a>> {
        let start = *cursor;
        let mut operands = Vec::with_capacity(4);
        if starts_register(*cursor) {
            while {
                operands.push(Operand::Reg(self.register_operand(cursor, RegFlags::DEF)?));
                cursor.take_spaced(",")
            } {}
            cursor.expect("=")?;
        }
        let (flags_start, mut flags) = (*cursor, "");
        let mut name = cursor.name();
        while is_instruction_flag(name) {
            flags = cursor.since(flags_start);
            cursor.skip_space();
            name = cursor.name();
        }
        if name.is_empty() {
            return cursor.error("expected an opcode");
        }
        let (opcode, role) = (self.target_name(NameKind::Opcode, name)?, Role::of(name));
        cursor.skip_space();

        let mut annotations = "";
        let mut more = !cursor.at_operands_end();
        while more {
            if starts_annotation(*cursor) {
                annotations = read_annotations(cursor)?;
                break;
            }
            operands.push(match role {
                Role::Cfi => Operand::Symbolic(Symbolic::Cfi, self.cfi(cursor)?.into()),
                _ => self.operand(cursor)?,
            });
            more = cursor.take_spaced(",") && !cursor.at_operands_end();
        }
        // LLVM keeps implicit operands last, wherever the text has them.
        if role != Role::InlineAsm && !operands.is_sorted_by_key(Operand::is_implicit) {
            operands.sort_by_key(Operand::is_implicit);
        }

        let mut memory = Vec::new();
        if cursor.take_spaced("::") {
            while {
                memory.push(self.memory(cursor)?);
                cursor.take_spaced(",")
            } {}
        }
        Ok(Instruction {
            opcode,
            role,
            traits: self.function.target().opcodes.traits(opcode),
            bundled: false,
            flags,
            operands,
            annotations,
            memory,
            comments: "",
            remark: "",
            source: cursor.since(start),
        })
    }

    fn register_operand(&mut self, cursor: &mut Cursor<'a>, mut flags: RegFlags) -> Result<'a, RegOperand> {
        while cursor.peek().is_ascii_lowercase() {
            let word = cursor.word();
            match register_flag(word) {
                Some(flag) if !flags.contains(flag) => flags |= flag,
                Some(_) => return Err(Flaw::syntax(word, format!("`{word}` is said twice"))),
                None => return Err(Flaw::syntax(word, "expected a register")),
            }
            cursor.skip_space();
        }
        let mut operand = RegOperand::new(self.reg(cursor)?, flags);
        if cursor.take(".") {
            operand.sub = Some(self.target_name(NameKind::SubIndex, cursor.name())?);
        }
        if !cursor.rest().starts_with("::") && cursor.take(":") {
            let Reg::Virtual(register) = operand.reg else {
                return cursor.error("only virtual registers have a class");
            };
            cursor.skip_space();
            self.classify(register, cursor.name())?;
            operand.flags |= RegFlags::SHOWS_CLASS;
        }
        while cursor.take_spaced("(") {
            if cursor.take("tied-def") {
                cursor.skip_space();
                operand.tied_def = Some(cursor.number()?);
            } else {
                self.register_type(cursor, operand.reg)?;
                operand.flags |= RegFlags::SHOWS_TYPE;
            }
            cursor.expect(")")?;
        }
        Ok(operand)
    }

    fn register_type(&mut self, cursor: &mut Cursor<'a>, reg: Reg) -> Result<'a, ()> {
        let start = *cursor;
        cursor.skip_operand()?;
        let (Reg::Virtual(register), text) = (reg, cursor.since(start)) else {
            return start.error("only virtual registers have a type");
        };
        if crate::model::LowLevelType::parse(text).is_none() {
            return start.error("expected a type, as in `s32`, `p0` or `<4 x s16>`");
        }
        let known = &mut self.function.registers[register];
        if !known.low_level_type.is_empty() && known.low_level_type != text {
            let message = format!("%{} is `{text}` here, but `{}` earlier", known.name, known.low_level_type);
            return Err(Flaw { at: text, rule: Rule::Type, message });
        }
        known.low_level_type = text;
        Ok(())
    }

    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, Operand<'a>> {
        if starts_register(*cursor) {
            return self.register_operand(cursor, RegFlags::empty()).map(Operand::Reg);
        }
        if matches!(cursor.peek(), b'-' | b'0'..=b'9') {
            // Values from 2^63 up are the same bits as negative ones.
            let value = cursor.number::<i128>()? as i64;
            return Ok(Operand::Imm(value, cursor.block_comment()));
        }
        if cursor.rest().starts_with("%bb.") {
            return self.block(cursor).map(Operand::Block);
        }
        if let Some(slot) = self.slot(cursor)? {
            return Ok(Operand::Slot(slot));
        }
        if cursor.take("%subreg.") {
            return self.target_name(NameKind::SubIndex, cursor.name()).map(Operand::SubIndex);
        }
        let start = *cursor;
        if cursor.take("target-flags(") {
            cursor.skip_parenthesised()?;
            cursor.skip_space();
        }
        let mut value = *cursor;
        cursor.skip_operand()?;
        let kind = match value.peek() {
            b'@' => Symbolic::Global,
            b'&' => Symbolic::ExternalSymbol,
            b'!' => Symbolic::Metadata,
            b'-' | b'0'..=b'9' => Symbolic::Integer,
            b'%' if value.take("%const.") => Symbolic::Constant(value.number()?),
            b'%' if value.take("%jump-table.") => Symbolic::JumpTable(value.number()?),
            b'<' | b'%' | b'$' | b'.' => Symbolic::Other,
            _ => match value.name() {
                "" => return start.error("expected an operand"),
                "CustomRegMask" => Symbolic::CustomMask,
                "intpred" | "floatpred" => Symbolic::Predicate,
                "intrinsic" => Symbolic::Intrinsic,
                "half" | "bfloat" | "float" | "double" | "x86_fp80" | "fp128" | "ppc_fp128" => Symbolic::Float,
                "distinct" => Symbolic::Metadata,
                word if word.len() == cursor.since(start).len() => {
                    return self.target_name(NameKind::Mask, word).map(Operand::Mask);
                }
                word if word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok()) => {
                    value.skip_space();
                    if !matches!(value.peek(), b'-' | b'0'..=b'9' | b't' | b'f') {
                        return value.error("expected an integer");
                    }
                    Symbolic::Integer
                }
                _ if value.peek() == b'(' => Symbolic::Other,
                _ => return start.error("expected an operand"),
            },
        };
        Ok(Operand::Symbolic(kind, cursor.since(start).into()))
    }

    /// A directive, then registers and numbers.
    fn cfi(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, &'a str> {
        let start = *cursor;
        // `r` is a register and `n` a number. Directives that are not listed may take anything.
        let mut expected = match cursor.word() {
            "def_cfa_offset" | "adjust_cfa_offset" => "n",
            "def_cfa_register" | "restore" | "same_value" | "undefined" => "r",
            "def_cfa" | "offset" | "rel_offset" => "rn",
            "register" => "rr",
            _ => "",
        }
        .chars();
        // LLVM writes a label here for some targets, though it cannot read one.
        if cursor.take_spaced("<mcsymbol") {
            cursor.name();
            cursor.expect(">")?;
        }
        loop {
            match expected.next() {
                Some('n') => drop(cursor.number::<i32>()?),
                Some(_) => drop(self.physical(cursor)?),
                None => cursor.skip_operand()?,
            }
            let mut next = *cursor;
            if !next.take_spaced(",") || starts_annotation(next) {
                return if expected.next().is_none() { Ok(cursor.since(start)) } else { cursor.error("expected more") };
            }
            *cursor = next;
        }
    }

    fn memory(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, Memory<'a>> {
        let start = *cursor;
        cursor.expect("(")?;
        cursor.skip_parenthesised()?;
        let text = cursor.since(start);
        let mut memory = Memory { head: text.into(), slot: None, tail: "" };
        if let Some(at) = memchr::memchr(b'%', text.as_bytes()) {
            let mut pointer = Cursor::new(&text[at..]);
            if let slot @ Some(_) = self.slot(&mut pointer)? {
                memory = Memory { head: text[..at].into(), slot, tail: pointer.rest() };
            }
        }
        if !memory.loads() && !memory.stores() {
            return start.error("a memory operand must say `load` or `store`");
        }
        if let Some(at) = ALIGN.find(text.as_bytes()) {
            let mut alignment = Cursor::new(&text[at + ALIGN.needle().len()..]);
            let start = alignment;
            if !alignment.number::<u64>()?.is_power_of_two() {
                return start.error("an alignment must be a power of two");
            }
        }
        Ok(memory)
    }
}

fn read_annotations<'a>(cursor: &mut Cursor<'a>) -> Result<'a, &'a str> {
    let start = *cursor;
    loop {
        let (before, is_annotation) = (cursor.since(start), starts_annotation(*cursor));
        let keyword = cursor.word();
        if !is_annotation || before.split(' ').any(|word| word == keyword) {
            return Err(Flaw::syntax(
                keyword,
                "expected an annotation that is not there yet, such as `debug-location`",
            ));
        }
        cursor.skip_operand()?;
        let text = cursor.since(start);
        if !cursor.take_spaced(",") || cursor.at_operands_end() {
            return Ok(text);
        }
    }
}
