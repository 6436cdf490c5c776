//! The state of reading one function: what each name and number in it stands for.

use foldhash::HashMap;

use super::cursor::{Cursor, Result};
use crate::error::{Flaw, Rule};
use crate::ids::{BlockId, FIRST_FOREIGN, PhysReg, SlotId, VirtReg};
use crate::model::{Foreign, Function, NameKind, Reg, RegisterKind, VirtualRegister};

pub struct Reader<'a> {
    pub function: Function<'a>,
    pub flaws: Vec<Flaw<'a>>,
    pub blocks: HashMap<u32, BlockId>,
    /// By whether it is fixed, and its number.
    pub slots: HashMap<(bool, u32), SlotId>,
    registers: HashMap<&'a str, VirtReg>,
    foreign: HashMap<(NameKind, &'a str), usize>,
}

impl<'a> Reader<'a> {
    pub fn read(function: Function<'a>) -> std::result::Result<Function<'a>, Vec<Flaw<'a>>> {
        let mut reader = Self {
            function,
            flaws: Vec::new(),
            blocks: HashMap::default(),
            slots: HashMap::default(),
            registers: HashMap::default(),
            foreign: HashMap::default(),
        };
        let body = reader.body_text();
        reader.declare_blocks(body);
        reader.header();
        reader.body(body);
        if reader.flaws.is_empty() { Ok(reader.function) } else { Err(reader.flaws) }
    }

    /// Keeps the flaw, if any, so that reading can go on with the next line.
    pub fn note(&mut self, result: Result<'a, ()>) {
        self.flaws.extend(result.err());
    }

    pub fn target_name<T: From<usize>>(&mut self, kind: NameKind, name: &'a str) -> Result<'a, T> {
        let target = self.function.target();
        let names = match kind {
            NameKind::Opcode => &target.opcodes.names,
            NameKind::Register => &target.registers.names,
            NameKind::Class => &target.classes.names,
            NameKind::SubIndex => &target.registers.index_names,
            NameKind::Mask => &target.registers.mask_names,
        };
        if name.is_empty() {
            return Err(Flaw::syntax(name, "expected a name"));
        }
        if let Some(known) = names.find(name) {
            return Ok(known);
        }
        let foreign = &mut self.function.foreign;
        let id = *self.foreign.entry((kind, name)).or_insert_with(|| {
            foreign.push(Foreign { kind, name });
            usize::from(FIRST_FOREIGN) + foreign.len() - 1
        });
        match id < usize::from(u16::MAX) {
            true => Ok(T::from(id)),
            false => Err(Flaw::syntax(name, "this function has more than 16,000 names that the target lacks")),
        }
    }

    pub fn virtual_register(&mut self, name: &'a str) -> VirtReg {
        let registers = &mut self.function.registers;
        *self.registers.entry(name).or_insert_with(|| {
            registers.push(VirtualRegister {
                name,
                kind: RegisterKind::Unstated,
                low_level_type: "",
                preferred: Reg::None,
                listed: false,
                other: Vec::new(),
            });
            VirtReg::from(registers.len() - 1)
        })
    }

    pub fn reg(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, Reg> {
        if cursor.take("%") {
            let name = if cursor.peek().is_ascii_digit() { cursor.digits() } else { cursor.word() };
            if name.is_empty() {
                return cursor.error("expected a register's number or name");
            }
            Ok(Reg::Virtual(self.virtual_register(name)))
        } else if cursor.take("$") {
            match cursor.word() {
                "noreg" => Ok(Reg::None),
                name => self.target_name(NameKind::Register, name).map(Reg::Physical),
            }
        } else if cursor.take("_") {
            Ok(Reg::None)
        } else {
            cursor.error("expected a register")
        }
    }

    pub fn physical(&mut self, cursor: &mut Cursor<'a>) -> Result<'a, PhysReg> {
        let start = *cursor;
        match self.reg(cursor)? {
            Reg::Physical(register) => Ok(register),
            _ => start.error("expected a physical register"),
        }
    }

    /// Records that `register` has the class or bank `name`.
    pub fn classify(&mut self, register: VirtReg, name: &'a str) -> Result<'a, ()> {
        let classes = &self.function.target().classes;
        let kind = match classes.names.find(name) {
            Some(class) => RegisterKind::Class(class),
            None if name == "_" => RegisterKind::Generic,
            None if classes.bank_names.find::<usize>(name).is_some() => RegisterKind::Bank(name),
            None => RegisterKind::Class(self.target_name(NameKind::Class, name)?),
        };
        let known = &mut self.function.registers[register];
        if known.kind != RegisterKind::Unstated && known.kind != kind {
            let known = known.clone();
            let message =
                format!("%{} is `{name}` here, but `{}` earlier", known.name, self.function.kind_name(known.kind));
            return Err(Flaw { at: name, rule: Rule::RegisterClass, message });
        }
        known.kind = kind;
        Ok(())
    }

    /// Reads `%bb.N`, with any name after it.
    pub fn block(&self, cursor: &mut Cursor<'a>) -> Result<'a, BlockId> {
        let at = cursor.rest();
        if !cursor.take("%bb.") {
            return cursor.error("expected a block, as in `%bb.1`");
        }
        let number = cursor.number()?;
        cursor.name();
        let undefined = || Flaw { at, rule: Rule::ControlFlow, message: format!("there is no block bb.{number}") };
        self.blocks.get(&number).copied().ok_or_else(undefined)
    }

    /// Reads `%stack.N` or `%fixed-stack.N`, with any name after it, if one is next.
    pub fn slot(&self, cursor: &mut Cursor<'a>) -> Result<'a, Option<SlotId>> {
        let start = *cursor;
        let fixed = cursor.take("%fixed-stack.");
        if !fixed && !cursor.take("%stack.") {
            return Ok(None);
        }
        let number = cursor.number()?;
        let reference = cursor.since(start);
        let name = cursor.name().strip_prefix('.');
        let fault = |message| Err(Flaw { at: reference, rule: Rule::Frame, message });
        let Some(&slot) = self.slots.get(&(fixed, number)) else { return fault(format!("there is no {reference}")) };
        match name {
            Some(name) if name != self.function.slots[slot].name.trim_matches(['\'', '"']) => {
                fault(format!("{reference} is not named `{name}`"))
            }
            _ => Ok(Some(slot)),
        }
    }
}
