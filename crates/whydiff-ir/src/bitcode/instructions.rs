//! The instructions' records.

use super::decoder::Typed;
use super::error::{Fault, Result, ensure};
use super::flags::{binary_opcode, comparison, flags};
use super::function::FunctionReader;
use super::operands::{Operands, alignment, keyword, narrow, optional_keyword, signed};
use crate::model::{
    Access, AttributeListId, BlockId, Call, Convention, Detail, Flags, Instruction, Opcode, Tail, Type, TypeId, Types,
    Value,
};

mod code {
    pub const BINARY: u64 = 2;
    pub const CAST: u64 = 3;
    pub const EXTRACT_ELEMENT: u64 = 6;
    pub const INSERT_ELEMENT: u64 = 7;
    pub const SHUFFLE: u64 = 8;
    pub const RETURN: u64 = 10;
    pub const BRANCH: u64 = 11;
    pub const SWITCH: u64 = 12;
    pub const INVOKE: u64 = 13;
    pub const UNREACHABLE: u64 = 15;
    pub const PHI: u64 = 16;
    pub const ALLOCA: u64 = 19;
    pub const LOAD: u64 = 20;
    pub const VA_ARG: u64 = 23;
    pub const EXTRACT_VALUE: u64 = 26;
    pub const INSERT_VALUE: u64 = 27;
    pub const COMPARE: u64 = 28;
    pub const SELECT: u64 = 29;
    pub const INDIRECT_BRANCH: u64 = 31;
    pub const CALL: u64 = 34;
    pub const FENCE: u64 = 36;
    pub const ATOMIC_UPDATE_UNTYPED: u64 = 38;
    pub const RESUME: u64 = 39;
    pub const ATOMIC_LOAD: u64 = 41;
    pub const GEP: u64 = 43;
    pub const STORE: u64 = 44;
    pub const ATOMIC_STORE: u64 = 45;
    pub const COMPARE_EXCHANGE: u64 = 46;
    pub const LANDING_PAD: u64 = 47;
    pub const CLEANUP_RETURN: u64 = 48;
    pub const CATCH_RETURN: u64 = 49;
    pub const CATCH_PAD: u64 = 50;
    pub const CLEANUP_PAD: u64 = 51;
    pub const CATCH_SWITCH: u64 = 52;
    pub const UNARY: u64 = 56;
    pub const CALL_BRANCH: u64 = 57;
    pub const FREEZE: u64 = 58;
    pub const ATOMIC_UPDATE: u64 = 59;
}

impl FunctionReader<'_> {
    /// Operands count back from the next value, in 32 bits.
    #[inline]
    fn absolute(&self, relative: u64) -> u64 {
        self.decoder.value_count().wrapping_sub(relative) & 0xFFFF_FFFF
    }

    #[inline]
    fn push(&mut self, typed: Typed) -> TypeId {
        self.decoder.pool.values.push(typed.value);
        self.operand_types.push(typed.ty);
        typed.ty
    }

    /// A value, followed by its type if it is not yet defined.
    #[inline]
    pub(super) fn typed_value(&mut self, operands: &mut Operands) -> Result<Typed> {
        let number = self.absolute(operands.take()?);
        match self.decoder.defined(number) {
            Some(typed) => Ok(typed),
            None => Ok(Typed { value: self.decoder.ahead(number)?, ty: self.decoder.ty(operands.take()?)? }),
        }
    }

    #[inline]
    pub(super) fn typed_operand(&mut self, operands: &mut Operands) -> Result<TypeId> {
        self.typed_value(operands).map(|typed| self.push(typed))
    }

    #[inline]
    fn numbered_operand(&mut self, number: u64, ty: TypeId) -> Result<()> {
        let value = match self.decoder.defined(number) {
            _ if ty == Types::METADATA => Value::Metadata(self.decoder.metadata(number)?),
            Some(typed) => typed.value,
            None => self.decoder.ahead(number)?,
        };
        self.push(Typed { value, ty });
        Ok(())
    }

    /// A value whose type is known.
    #[inline]
    pub(super) fn operand(&mut self, operands: &mut Operands, ty: TypeId) -> Result<()> {
        match ty {
            Types::LABEL => self.target(operands.take()?),
            _ => self.numbered_operand(self.absolute(operands.take()?), ty),
        }
    }

    fn target(&mut self, number: u64) -> Result<()> {
        ensure(number < self.block_count as u64, "a block is not defined")?;
        self.push(Typed { value: Value::Block(BlockId::new(number as usize)), ty: Types::LABEL });
        Ok(())
    }

    fn targets(&mut self, numbers: &[u64]) -> Result<()> {
        numbers.iter().try_for_each(|&number| self.target(number))
    }

    fn remaining_operands(&mut self, operands: &mut Operands) -> Result<()> {
        while !operands.is_empty() {
            self.typed_operand(operands)?;
        }
        Ok(())
    }

    /// Moves the last operand to the front.
    fn last_to_front(&mut self) {
        let first = self.decoder.pool.values.len() - self.operand_types.len();
        self.decoder.pool.values[first..].rotate_right(1);
        self.operand_types.rotate_right(1);
    }

    /// Reads an instruction, and leaves its operands at the end of the pool.
    pub(super) fn instruction(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        let types = self.decoder.types;
        let (mut ty, mut detail) = (Types::VOID, Detail::None);
        let mut flag_bits = None;
        let opcode = match code {
            code::BINARY => {
                let ty = self.typed_operand(operands)?;
                self.operand(operands, ty)?;
                binary_opcode(operands.take()?, types.is_float(types.scalar(ty)))?
            }
            code::UNARY => {
                self.typed_operand(operands)?;
                ensure(operands.take()? == 0, "a unary operation is of an unknown kind")?;
                Opcode::FNeg
            }
            code::CAST => {
                self.typed_operand(operands)?;
                ty = self.decoder.ty(operands.take()?)?;
                keyword(operands.take()?)?
            }
            code::COMPARE => {
                let ty = self.typed_operand(operands)?;
                self.operand(operands, ty)?;
                let opcode;
                (opcode, detail) = comparison(operands.take()?)?;
                opcode
            }
            code::SELECT => {
                let ty = self.typed_operand(operands)?;
                self.operand(operands, ty)?;
                self.typed_operand(operands)?;
                self.last_to_front();
                Opcode::Select
            }
            code::GEP => {
                flag_bits = Some(operands.take()?);
                ty = self.decoder.ty(operands.take()?)?;
                self.remaining_operands(operands)?;
                Opcode::GetElementPtr
            }
            code::EXTRACT_ELEMENT | code::INSERT_ELEMENT | code::SHUFFLE => {
                let vector = self.typed_operand(operands)?;
                let opcode = match code {
                    code::EXTRACT_ELEMENT => Opcode::ExtractElement,
                    code::INSERT_ELEMENT => {
                        self.operand(operands, types.scalar(vector)).map(|()| Opcode::InsertElement)?
                    }
                    _ => self.operand(operands, vector).map(|()| Opcode::ShuffleVector)?,
                };
                self.typed_operand(operands)?;
                opcode
            }
            code::EXTRACT_VALUE | code::INSERT_VALUE => {
                self.typed_operand(operands)?;
                if code == code::INSERT_VALUE {
                    self.typed_operand(operands)?;
                }
                detail = Detail::Indices(self.decoder.pool.add_slice(operands.rest()));
                if code == code::INSERT_VALUE { Opcode::InsertValue } else { Opcode::ExtractValue }
            }
            code::PHI => {
                ty = self.decoder.ty(operands.take()?)?;
                while operands.0.len() >= 2 {
                    self.numbered_operand(self.absolute(signed(operands.take()?)), ty)?;
                    self.target(operands.take()?)?;
                }
                Opcode::Phi
            }
            code::FREEZE => self.typed_operand(operands).map(|_| Opcode::Freeze)?,
            code::VA_ARG => {
                let list = self.decoder.ty(operands.take()?)?;
                self.operand(operands, list)?;
                ty = self.decoder.ty(operands.take()?)?;
                Opcode::VaArg
            }
            code::LANDING_PAD => {
                ty = self.decoder.ty(operands.take()?)?;
                detail = if operands.flag()? { Detail::Cleanup } else { Detail::None };
                for _ in 0..operands.take()? {
                    let (is_filter, clause) = (operands.flag()?, self.typed_operand(operands)?);
                    ensure(
                        is_filter == matches!(types.get(clause), Type::Array { .. }),
                        "a clause has the wrong type",
                    )?;
                }
                Opcode::LandingPad
            }
            code::CATCH_PAD | code::CLEANUP_PAD => {
                self.operand(operands, Types::TOKEN)?;
                for _ in 0..operands.take()? {
                    self.typed_operand(operands)?;
                }
                if code == code::CATCH_PAD { Opcode::CatchPad } else { Opcode::CleanupPad }
            }
            code::CALL | code::INVOKE | code::CALL_BRANCH => return self.call(code, operands),
            code::ALLOCA => return self.alloca(operands),
            code::LOAD | code::ATOMIC_LOAD | code::STORE | code::ATOMIC_STORE => return self.transfer(code, operands),
            code::FENCE | code::COMPARE_EXCHANGE | code::ATOMIC_UPDATE | code::ATOMIC_UPDATE_UNTYPED => {
                return self.atomic(code, operands);
            }
            _ => return self.terminator(code, operands),
        };
        let flags = flags(opcode, flag_bits.unwrap_or_else(|| operands.or_zero()))?;
        Ok(Instruction { flags, ty, detail, ..Instruction::new(opcode) })
    }

    fn terminator(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        let opcode = match code {
            code::RETURN => {
                if !operands.is_empty() {
                    self.typed_operand(operands)?;
                }
                Opcode::Ret
            }
            code::BRANCH => {
                let targets = operands.take_many(if operands.0.len() > 1 { 2 } else { 1 })?;
                if targets.len() == 2 {
                    self.operand(operands, Types::BOOL)?;
                }
                self.targets(targets)?;
                Opcode::Br
            }
            code::SWITCH => {
                let ty = self.decoder.ty(operands.take()?)?;
                self.operand(operands, ty)?;
                self.target(operands.take()?)?;
                while let Some(case) = operands.optional() {
                    self.numbered_operand(case, ty)?;
                    self.target(operands.take()?)?;
                }
                Opcode::Switch
            }
            code::INDIRECT_BRANCH => {
                let ty = self.decoder.ty(operands.take()?)?;
                self.operand(operands, ty)?;
                self.targets(operands.rest())?;
                Opcode::IndirectBr
            }
            code::UNREACHABLE => Opcode::Unreachable,
            code::RESUME => self.typed_operand(operands).map(|_| Opcode::Resume)?,
            code::CLEANUP_RETURN => {
                self.operand(operands, Types::TOKEN)?;
                self.targets(operands.optional().as_slice())?;
                Opcode::CleanupRet
            }
            code::CATCH_RETURN => {
                self.operand(operands, Types::TOKEN)?;
                self.target(operands.take()?)?;
                Opcode::CatchRet
            }
            code::CATCH_SWITCH => {
                self.operand(operands, Types::TOKEN)?;
                let count = operands.take()?;
                self.targets(operands.take_many(count)?)?;
                let unwind = operands.optional();
                self.targets(unwind.as_slice())?;
                let detail = if unwind.is_some() { Detail::Unwinds } else { Detail::None };
                return Ok(Instruction { detail, ..Instruction::new(Opcode::CatchSwitch) });
            }
            _ => return Err(Fault("an instruction is of an unknown kind")),
        };
        Ok(Instruction::new(opcode))
    }

    fn call(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        const EXPLICIT_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        const TAILS: u64 = 1 | 1 << 14 | 1 << 16;
        let attributes = narrow::<usize>(operands.take()?)?;
        ensure(attributes < self.module.attributes.lists.len(), "an attribute list is not defined")?;
        // An invoke packs the same two things differently.
        let packed = match operands.take()? {
            packed if code == code::INVOKE => (packed & 0x3FF) << 1 | packed >> 10 << 12,
            packed => packed,
        };
        ensure(packed & !(0x7FE | TAILS | HAS_FLAGS) == EXPLICIT_TYPE, "a call has an unknown flag")?;
        let (opcode, first_targets, more_targets): (_, &[u64], &[u64]) = match code {
            code::INVOKE => (Opcode::Invoke, operands.take_many(2)?, &[]),
            code::CALL_BRANCH => {
                let (default, count) = (operands.take_many(1)?, operands.take()?);
                (Opcode::CallBr, default, operands.take_many(count)?)
            }
            _ => (Opcode::Call, &[], &[]),
        };
        let flags = flags(opcode, if packed & HAS_FLAGS != 0 { operands.take()? } else { 0 })?;
        let ty = self.decoder.ty(operands.take()?)?;
        let signature = self.decoder.types.signature(ty).ok_or(Fault("a call's type is not a function"))?;
        self.typed_operand(operands)?;
        for &parameter in signature.parameters {
            self.operand(operands, parameter)?;
        }
        if signature.variadic {
            self.remaining_operands(operands)?;
        }
        let argument_count = self.operand_types.len() as u32 - 1;
        self.targets(first_targets)?;
        self.targets(more_targets)?;
        let tail = [(14, Tail::Must), (16, Tail::Never), (0, Tail::May)].into_iter().find(|t| packed >> t.0 & 1 == 1);
        let call = Call {
            tail: tail.map(|(_, tail)| tail),
            convention: Convention((packed >> 1 & 0x3FF) as u16),
            attributes: AttributeListId::new(attributes),
            argument_count,
            forwards_rest: self.is_variadic && matches!(tail, Some((_, Tail::Must))),
            bundles: self.decoder.pool.since(self.next_bundle),
        };
        self.next_bundle = self.decoder.pool.next_id();
        Ok(Instruction { flags, ty, detail: Detail::Call(call), ..Instruction::new(opcode) })
    }

    fn alloca(&mut self, operands: &mut Operands) -> Result<Instruction> {
        let (ty, count_type) = (self.decoder.ty(operands.take()?)?, self.decoder.ty(operands.take()?)?);
        self.numbered_operand(operands.take()?, count_type)?;
        let packed = operands.take()?;
        ensure(packed >> 6 & 1 == 1 && packed >> 11 == 0, "an alloca has an unknown flag")?;
        let mut flags = Flags::empty();
        flags.set(Flags::INALLOCA, packed >> 5 & 1 == 1);
        flags.set(Flags::SWIFTERROR, packed >> 7 & 1 == 1);
        let space = operands.optional().map_or(Ok(self.decoder.tables.stack_space), narrow)?;
        let access = Access { alignment: alignment(packed & 31 | packed >> 8 << 5)?, space, ..Access::default() };
        Ok(Instruction { flags, ty, detail: Detail::Access(access), ..Instruction::new(Opcode::Alloca) })
    }

    fn transfer(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        self.typed_operand(operands)?;
        let mut instruction = if matches!(code, code::LOAD | code::ATOMIC_LOAD) {
            Instruction { ty: self.decoder.ty(operands.take()?)?, ..Instruction::new(Opcode::Load) }
        } else {
            self.typed_operand(operands)?;
            self.last_to_front();
            Instruction::new(Opcode::Store)
        };
        let mut access = Access { alignment: alignment(operands.take()?)?, ..Access::default() };
        instruction.flags.set(Flags::VOLATILE, operands.flag()?);
        if matches!(code, code::ATOMIC_LOAD | code::ATOMIC_STORE) {
            instruction.flags |= Flags::ATOMIC;
            (access.ordering, access.scope) = self.decoder.ordering(operands)?;
        }
        Ok(Instruction { detail: Detail::Access(access), ..instruction })
    }

    fn atomic(&mut self, code: u64, operands: &mut Operands) -> Result<Instruction> {
        let (mut access, mut flags) = (Access::default(), Flags::empty());
        let opcode = match code {
            code::FENCE => Opcode::Fence,
            code::COMPARE_EXCHANGE => {
                self.typed_operand(operands)?;
                let ty = self.typed_operand(operands)?;
                self.operand(operands, ty)?;
                Opcode::CmpXchg
            }
            _ => {
                let pointer = self.typed_operand(operands)?;
                match self.decoder.types.pointee(pointer) {
                    Some(pointee) if code == code::ATOMIC_UPDATE_UNTYPED => self.operand(operands, pointee)?,
                    _ => _ = self.typed_operand(operands)?,
                }
                access.operation = Some(keyword(operands.take()?)?);
                Opcode::AtomicRmw
            }
        };
        flags.set(Flags::VOLATILE, opcode != Opcode::Fence && operands.flag()?);
        (access.ordering, access.scope) = self.decoder.ordering(operands)?;
        if opcode == Opcode::CmpXchg {
            access.failure_ordering = optional_keyword(operands.take()?)?;
            flags.set(Flags::WEAK, operands.flag()?);
        }
        access.alignment = alignment(operands.or_zero())?;
        Ok(Instruction { flags, detail: Detail::Access(access), ..Instruction::new(opcode) })
    }
}
