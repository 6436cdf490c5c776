//! The values of constants, and the memory of globals.

use super::builder::Builder;
use super::program::FIRST_ROUTINE;
use super::scalar::{Leaf, Scalar};
use super::target::LOCAL_SPACE;
use super::{Refusal, refuse};
use crate::model::{ConstantKind, DEEPEST_NESTING, GlobalId, GlobalKind, Instruction, Opcode, Scope, Value};

/// Takes a scalar of a constant, with its offset and its bits.
type Sink<'s> = dyn FnMut(&mut Builder, u64, Scalar, u128) + 's;

impl Builder<'_> {
    pub fn display_name(&self, id: GlobalId) -> String {
        format!("@{}", self.module.name(id).escape_ascii())
    }

    /// The address of a global, which is given room or queued for lowering when it is first named.
    pub fn address(&mut self, id: GlobalId) -> Result<u64, Refusal> {
        if let Some(&address) = self.addresses.get(&id) {
            return Ok(address);
        }
        let (module, name) = (self.module, self.display_name(id));
        let global = module.global(id);
        let address = match &global.kind {
            _ if global.is_declaration() => {
                self.unknown.insert(name);
                0
            }
            GlobalKind::Function(_) => {
                self.functions.push(id);
                FIRST_ROUTINE + self.functions.len() as u64 - 1
            }
            GlobalKind::Variable(variable) => {
                let size = self.layout.shape(global.value_type)?.size;
                if module.types.space(global.ty) == Some(LOCAL_SPACE) {
                    self.regions.add_local(name, size)?
                } else {
                    self.regions.check_room(size)?;
                    self.variables.push(id);
                    self.regions.add_shared(name, &vec![0; size as usize], !variable.constant)?
                }
            }
            GlobalKind::Alias(_) => match self.aliasee(id) {
                Some(target) => self.address(target)?,
                None => return refuse(format!("the alias {name}")),
            },
            GlobalKind::IFunc(_) => return refuse(format!("the ifunc {name}")),
        };
        self.addresses.insert(id, address);
        Ok(address)
    }

    fn aliasee(&self, alias: GlobalId) -> Option<GlobalId> {
        let scope = self.module.scope();
        let next = |&id: &GlobalId| match scope.global(id).kind {
            GlobalKind::Alias(target) => named_global(scope, target),
            _ => None,
        };
        let mut chain = std::iter::successors(Some(alias), next).take(DEEPEST_NESTING);
        chain.find(|&id| !matches!(scope.global(id).kind, GlobalKind::Alias(_)))
    }

    pub fn initialize(&mut self, id: GlobalId) -> Result<(), Refusal> {
        let (start, scope) = (self.address(id)?, self.module.scope());
        let mut write = |builder: &mut Builder, offset: u64, scalar: Scalar, mut bits: u128| {
            if scalar == (Scalar::Pointer { narrow: true }) {
                bits = builder.regions.narrow(bits as u64, &[]).into();
            }
            for at in (0..scalar.size()).step_by(8) {
                let address = start + offset % (1 << 38) + u64::from(at);
                builder.regions.initialize(address, (scalar.size() - at).min(8), (bits >> (at * 8)) as u64);
            }
        };
        scope.global(id).operands().try_for_each(|value| self.scalars_of(scope, value, 0, &mut write))
    }

    /// Registers that hold a constant.
    pub fn constant_leaves(&mut self, scope: Scope, value: Value) -> Result<Vec<Leaf>, Refusal> {
        let scalars = self.layout.scalars(scope.type_of(value))?;
        let mut all = vec![0; scalars.len()];
        self.scalars_of(scope, value, 0, &mut |_, offset, _, bits| {
            scalars.binary_search_by_key(&offset, |scalar| scalar.1).into_iter().for_each(|at| all[at] = bits);
        })?;
        Ok(scalars.iter().zip(all).map(|(&(scalar, _), bits)| self.constant(scalar, bits)).collect())
    }

    /// Gives each scalar of a constant to `sink`, but for those that are zero or undefined.
    fn scalars_of(&mut self, scope: Scope, value: Value, offset: u64, sink: &mut Sink) -> Result<(), Refusal> {
        let ty = scope.type_of(value);
        let kind = match value {
            Value::Constant(id) => Some(&scope.get(id).kind),
            _ => None,
        };
        let (count, mut numbers): (_, Box<dyn Iterator<Item = u128>>) = match kind {
            Some(ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison) => return Ok(()),
            Some(&ConstantKind::Aggregate(members)) => {
                for (&member, index) in scope.slice(members).iter().zip(0..) {
                    self.scalars_of(scope, member, offset.wrapping_add(self.layout.member(ty, index)?.1), sink)?;
                }
                return Ok(());
            }
            Some(&ConstantKind::Data(data)) => {
                (data.len() as u64, Box::new(scope.slice(data).iter().map(|&n| n.into())))
            }
            Some(&ConstantKind::Bytes(text)) => {
                (text.len() as u64, Box::new(scope.slice(text).iter().map(|&n| n.into())))
            }
            _ => {
                (scope.types().member_count(ty).unwrap_or(1), Box::new(std::iter::repeat(self.evaluate(scope, value)?)))
            }
        };
        let scalar = self.layout.scalar(scope.types().member(ty, 0).unwrap_or(ty))?;
        let stride = self.layout.stride(ty)?.unwrap_or(0);
        for (index, bits) in (0..count).zip(&mut numbers) {
            sink(self, offset.wrapping_add(index * stride), scalar, bits & scalar.mask());
        }
        Ok(())
    }

    /// The bits of a scalar constant, or of every element of a uniform one.
    pub fn evaluate(&mut self, scope: Scope, value: Value) -> Result<u128, Refusal> {
        let constant = match value {
            Value::Global(id) => return self.address(id).map(u128::from),
            Value::Constant(id) => scope.get(id),
            _ => return refuse("this operand"),
        };
        let scalar = self.layout.scalar(scope.types().scalar(constant.ty))?;
        let bits = match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => 0,
            ConstantKind::Scalar(bits) => *bits as i64 as u128,
            ConstantKind::Wide(words) => {
                scope.slice(*words).iter().take(2).rev().fold(0, |all, &word| all << 64 | u128::from(word))
            }
            ConstantKind::Splat(value) | ConstantKind::DsoLocalEquivalent(value) | ConstantKind::NoCfi(value) => {
                self.evaluate(scope, *value)?
            }
            ConstantKind::Expression(expression) => self.expression(scope, expression, scalar)?,
            ConstantKind::Assembly(_) => return refuse("inline assembly"),
            _ => return refuse("this constant"),
        };
        Ok(bits & scalar.mask())
    }

    fn expression(&mut self, scope: Scope, expression: &Instruction, result: Scalar) -> Result<u128, Refusal> {
        let mut operands = Vec::new();
        for &operand in scope.slice(expression.operands) {
            operands.push((self.evaluate(scope, operand)?, self.layout.scalar(scope.type_of(operand))?));
        }
        Ok(match (expression.opcode, &operands[..]) {
            (Opcode::PtrToInt, &[(address, Scalar::Pointer { narrow: true })]) => {
                self.regions.narrow(address as u64, &[]).into()
            }
            (Opcode::IntToPtr, &[(bits, _)]) if result.size() == 4 => {
                self.regions.widen(u64::from(bits as u32), &[]).into()
            }
            (Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::PtrToInt | Opcode::IntToPtr, &[(bits, _)]) => bits,
            (Opcode::Trunc | Opcode::ZExt, &[(bits, _)]) => bits,
            (Opcode::SExt, &[(bits, from)]) => from.extend(bits, true) as u128,
            (Opcode::Add, &[(a, _), (b, _)]) => a.wrapping_add(b),
            (Opcode::Sub, &[(a, _), (b, _)]) => a.wrapping_sub(b),
            (Opcode::Mul, &[(a, _), (b, _)]) => a.wrapping_mul(b),
            (Opcode::Xor, &[(a, _), (b, _)]) => a ^ b,
            (Opcode::GetElementPtr, &[(base, _), ref indices @ ..]) => {
                let (mut ty, mut address) = (expression.ty, base as u64);
                for (at, &(bits, scalar)) in indices.iter().enumerate() {
                    let (index, offset);
                    index = scalar.extend(bits, true) as u64;
                    (ty, offset) = if at == 0 {
                        (ty, self.layout.shape(ty)?.size.wrapping_mul(index))
                    } else {
                        self.layout.member(ty, index)?
                    };
                    address = address.wrapping_add(offset);
                }
                address.into()
            }
            _ => return refuse("this constant expression"),
        })
    }
}

/// The global that a value is, perhaps under casts.
pub fn named_global(scope: Scope, value: Value) -> Option<GlobalId> {
    match value {
        Value::Global(id) => Some(id),
        Value::Constant(id) => match &scope.get(id).kind {
            ConstantKind::Expression(cast) if matches!(cast.opcode, Opcode::BitCast | Opcode::AddrSpaceCast) => {
                named_global(scope, scope.slice(cast.operands)[0])
            }
            _ => None,
        },
        _ => None,
    }
}
