//! The records of functions, variables, aliases and comdats.

use super::decoder::Typed;
use super::error::{Fault, Result, ensure};
use super::module::ModuleReader;
use super::operands::{Operands, alignment, entry, keyword, narrow, optional_entry, optional_keyword, text};
use crate::model::{
    AttributeListId, Comdat, ComdatId, Convention, Function, Global, GlobalId, GlobalKind, Text, TypeId, TypeSource,
    Value, Variable,
};

mod code {
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const COMDAT: u64 = 12;
    pub const ALIAS: u64 = 14;
    pub const IFUNC: u64 = 18;
}

/// A global, its address space, and the value numbers of its operands.
type Parts = (Global, u32, [Option<u64>; 3]);

impl ModuleReader<'_> {
    /// A string from the string table.
    fn string(&mut self, operands: &mut Operands) -> Result<Text> {
        let (start, length) = (narrow::<usize>(operands.or_zero())?, narrow::<usize>(operands.or_zero())?);
        if length == 0 {
            return Ok(Text::default());
        }
        let bytes = self.strings.get(start..).and_then(|rest| rest.get(..length));
        let bytes = bytes.ok_or(Fault("a name is outside of the string table"))?;
        self.encoding.names.push(start..start + length);
        ensure(self.module.pool.text.len() < i32::MAX as usize - length, "the names are too long")?;
        Ok(self.module.pool.add_slice(bytes))
    }

    fn ty(&self, operands: &mut Operands) -> Result<TypeId> {
        entry(&self.encoding.tables.types, operands.take()?, "a type is not defined")
    }

    fn section(&self, operands: &mut Operands) -> Result<Text> {
        Ok(optional_entry(&self.sections, operands.take()?, "a section is not defined")?.unwrap_or_default())
    }

    fn comdat(&self, operands: &mut Operands) -> Result<Option<ComdatId>> {
        let number = narrow::<usize>(operands.or_zero())?;
        ensure(number <= self.module.comdats.len(), "a comdat is not defined")?;
        Ok(number.checked_sub(1).map(ComdatId::new))
    }

    fn attributes(&self, operands: &mut Operands) -> Result<AttributeListId> {
        let number = narrow::<usize>(operands.or_zero())?;
        ensure(number < self.module.attributes.lists.len(), "an attribute list is not defined")?;
        Ok(AttributeListId::new(number))
    }

    pub(super) fn global_record(&mut self, code: u64, operands: &mut Operands) -> Result<()> {
        let is_known = matches!(code, code::COMDAT | code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC);
        ensure(is_known, "the module holds a record of an unknown kind")?;
        let mut name = if self.version >= 2 { self.string(operands)? } else { Text::default() };
        let id = GlobalId::new(self.module.globals.len());
        let (global, space, numbers) = match code {
            code::COMDAT => {
                let selection = keyword(operands.take()?)?;
                if self.version < 2 {
                    let length = operands.take()?;
                    name = text(operands.take_many(length)?, &mut self.module.pool)?;
                }
                self.module.comdats.push(Comdat { name, selection });
                return Ok(());
            }
            code::VARIABLE => self.variable(operands)?,
            code::FUNCTION => self.function(id, operands)?,
            _ => self.alias(id, code == code::ALIAS, operands)?,
        };
        let ty = self.module.types.pointer_to(global.value_type, space).ok_or(Fault("a type is too large"))?;
        self.module.globals.push(Global { name, ty, ..global });
        self.encoding.numbered.values.push(Typed { value: Value::Global(id), ty });
        self.operands.push(numbers);
        Ok(())
    }

    fn variable(&mut self, operands: &mut Operands) -> Result<Parts> {
        let (value_type, packed, initializer) = (self.ty(operands)?, operands.take()?, operands.take()?);
        ensure(packed & 2 != 0, "a variable has no explicit type")?;
        let mut variable = Variable { constant: packed & 1 == 1, ..Variable::default() };
        let mut global = Global { value_type, ..Global::new(GlobalKind::Variable(Variable::default())) };
        global.linkage = keyword(operands.take()?)?;
        global.alignment = alignment(operands.take()?)?;
        global.section = self.section(operands)?;
        global.visibility = optional_keyword(operands.or_zero())?;
        global.thread_local = optional_keyword(operands.or_zero())?;
        global.unnamed_address = optional_keyword(operands.or_zero())?;
        variable.externally_initialized = operands.flag()?;
        global.dll_storage = optional_keyword(operands.or_zero())?;
        global.comdat = self.comdat(operands)?;
        global.attributes = self.attributes(operands)?;
        global.dso_local = operands.flag()?;
        global.partition = self.string(operands)?;
        let sanitizers = operands.or_zero();
        variable.sanitizers = (0..64).filter(|bit| sanitizers >> bit & 1 == 1).map(keyword).collect::<Result<_>>()?;
        variable.code_model = optional_keyword(operands.or_zero())?;
        global.kind = GlobalKind::Variable(variable);
        Ok((global, narrow(packed >> 2)?, [initializer.checked_sub(1), None, None]))
    }

    fn function(&mut self, id: GlobalId, operands: &mut Operands) -> Result<Parts> {
        let ty = self.ty(operands)?;
        let value_type = self.module.types.pointee(ty).unwrap_or(ty);
        ensure(self.module.types.signature(value_type).is_some(), "a function's type is not a function")?;
        let mut function = Function { convention: Convention(narrow(operands.take()?)?), ..Function::default() };
        let mut global = Global { value_type, ..Global::new(GlobalKind::Function(Function::default())) };
        if !operands.flag()? {
            self.defined.push(id);
        }
        global.linkage = keyword(operands.take()?)?;
        global.attributes = self.attributes(operands)?;
        global.alignment = alignment(operands.take()?)?;
        global.section = self.section(operands)?;
        global.visibility = optional_keyword(operands.or_zero())?;
        let collector = optional_entry(&self.collectors, operands.or_zero(), "a collector is not defined")?;
        function.collector = collector.unwrap_or_default();
        global.unnamed_address = optional_keyword(operands.or_zero())?;
        let prologue = operands.or_zero();
        global.dll_storage = optional_keyword(operands.or_zero())?;
        global.comdat = self.comdat(operands)?;
        let (prefix, personality) = (operands.or_zero(), operands.or_zero());
        global.dso_local = operands.flag()?;
        let space = operands.optional().map_or_else(|| Ok(self.module.default_space(b'P')), narrow)?;
        global.partition = self.string(operands)?;
        global.kind = GlobalKind::Function(function);
        Ok((global, space, [prefix, prologue, personality].map(|number| number.checked_sub(1))))
    }

    fn alias(&mut self, id: GlobalId, is_alias: bool, operands: &mut Operands) -> Result<Parts> {
        let (value_type, space, target) = (self.ty(operands)?, narrow(operands.take()?)?, operands.take()?);
        let kind = if is_alias { GlobalKind::Alias } else { GlobalKind::IFunc };
        let mut global = Global { value_type, ..Global::new(kind(Value::Global(id))) };
        global.linkage = keyword(operands.take()?)?;
        global.visibility = optional_keyword(operands.or_zero())?;
        if is_alias {
            global.dll_storage = optional_keyword(operands.or_zero())?;
            global.thread_local = optional_keyword(operands.or_zero())?;
            global.unnamed_address = optional_keyword(operands.or_zero())?;
        }
        global.dso_local = operands.flag()?;
        global.partition = self.string(operands)?;
        Ok((global, space, [Some(target), None, None]))
    }
}
