//! Lowering a function's instructions.

use foldhash::HashMap;

use super::builder::Builder;
use super::builtins::Call;
use super::constants::named_global;
use super::program::{Binary, Label, Op, Routine, Update};
use super::scalar::{Leaf, Scalar};
use super::target::LOCAL_SPACE;
use super::{Refusal, refuse};
use crate::model::{
    Access, AtomicOperation, Attribute, BlockId, Detail, Flags, GlobalId, Instruction, Opcode, Scope, Value,
};

/// The scalar of a vector that goes with lane `at`. A scalar goes with every lane.
pub fn lane(value: &[Leaf], at: usize) -> Leaf {
    value.get(at).or(value.first()).copied().unwrap_or(Leaf::ZERO)
}

struct Lowering<'a, 'm> {
    builder: &'a mut Builder<'m>,
    scope: Scope<'a>,
    locals: Vec<Vec<Leaf>>,
    blocks: Vec<Label>,
    /// The values of the phis of each block, for each block that leads to it.
    incoming: HashMap<[BlockId; 2], Vec<(usize, Value)>>,
}

impl Builder<'_> {
    /// Lowers the next routine. The kernel is given its `arguments`; a callee takes them from the passing registers.
    pub fn routine(&mut self, id: GlobalId, scope: Scope, arguments: Option<&[Leaf]>) -> Result<(), Refusal> {
        let body = scope.body;
        self.origin = (id, 0);
        let (start, first_register) = (self.program.ops.len() as Label, self.program.registers.len());
        let (mut is_used, mut incoming) = (vec![false; body.locals.len()], HashMap::<_, Vec<_>>::default());
        let mut locals = vec![Vec::new(); body.locals.len()];
        for (leaves, local) in locals.iter_mut().zip(&body.locals).take(body.argument_count) {
            *leaves = self.allocate(local.ty)?;
        }
        for block in body.block_ids() {
            for (instruction, index) in body.block(block).iter().zip(body.blocks[block.index()].instructions.clone()) {
                let operands = scope.slice(instruction.operands);
                operands.iter().for_each(|operand| {
                    if let Value::Local(id) = operand {
                        is_used[id.index()] = true
                    }
                });
                let Some(result) = instruction.result.map(|result| result.index()) else { continue };
                self.origin.1 = index;
                locals[result] = self.allocate(body.locals[result].ty)?;
                for [value, from] in operands.as_chunks().0.iter().filter(|_| instruction.opcode == Opcode::Phi) {
                    incoming.entry([from.block().unwrap_or_default(), block]).or_default().push((result, *value));
                }
            }
        }
        self.origin.1 = 0;
        let parameters = locals[..body.argument_count].concat();
        if let Some(arguments) = arguments {
            self.copy_all(&parameters, arguments);
        } else {
            self.copy_all(&parameters, &self.passing(&parameters)?);
        }
        let blocks = body.block_ids().map(|_| self.new_label()).collect();
        let mut lowering = Lowering { builder: self, scope, locals, blocks, incoming };
        lowering.copy_by_value(id)?;
        for block in body.block_ids() {
            lowering.builder.place_label(lowering.blocks[block.index()]);
            for (instruction, index) in body.block(block).iter().zip(body.blocks[block.index()].instructions.clone()) {
                lowering.builder.origin.1 = index;
                lowering.builder.is_result_used = instruction.result.is_some_and(|result| is_used[result.index()]);
                if instruction.opcode.is_terminator() {
                    lowering.terminator(block, instruction)?;
                } else if instruction.opcode != Opcode::Phi && !scope.is_debug_instruction(instruction) {
                    lowering.instruction(instruction)?;
                }
                lowering.builder.check_size()?;
            }
        }
        self.program.routines.push(Routine { start, registers: first_register..self.program.registers.len() });
        Ok(())
    }
}

impl Lowering<'_, '_> {
    fn value(&mut self, value: Value) -> Result<Vec<Leaf>, Refusal> {
        match value {
            Value::Local(id) => Ok(self.locals[id.index()].clone()),
            Value::Block(_) | Value::Metadata(_) => Ok(Vec::new()),
            _ => self.builder.constant_leaves(self.scope, value),
        }
    }

    /// A parameter that is `byval` points to the function's own copy.
    fn copy_by_value(&mut self, id: GlobalId) -> Result<(), Refusal> {
        let (scope, attributes) = (self.scope, &self.scope.module.attributes);
        for at in 0..scope.body.argument_count {
            let set = attributes.set(attributes.list(scope.global(id).attributes).parameter(at));
            let ty = set.iter().find_map(|attribute| match attribute {
                Attribute::Typed { name, ty } if &**name == "byval" => Some(*ty),
                Attribute::Keyword { name, .. } if &**name == "byval" => {
                    scope.types().pointee(scope.body.locals[at].ty)
                }
                _ => None,
            });
            let (Some(ty), &[parameter]) = (ty, &self.locals[at][..]) else { continue };
            let (size, copy) = (self.builder.layout.shape(ty)?.size, self.builder.temporary(parameter.scalar));
            let (count, length) = (self.builder.word(1), self.builder.word(size));
            self.builder.emit(Op::Allocate { to: copy.register, count, size });
            self.builder.emit(Op::CopyBytes { target: copy.register, source: parameter.register, length });
            self.locals[at] = vec![copy];
        }
        Ok(())
    }

    /// Sets the phis of `to` as they are when it is entered from `from`.
    fn edge(&mut self, from: BlockId, to: BlockId) -> Result<(), Refusal> {
        let (mut targets, mut sources) = (Vec::new(), Vec::new());
        for (phi, value) in self.incoming.get(&[from, to]).cloned().unwrap_or_default() {
            targets.extend_from_slice(&self.locals[phi]);
            sources.extend(self.value(value)?);
        }
        // Phis take their values all at once, so one that another reads is set aside first.
        let positions: HashMap<_, _> = targets.iter().enumerate().rev().map(|(at, leaf)| (leaf.register, at)).collect();
        for (at, source) in sources.iter_mut().enumerate() {
            if positions.get(&source.register).is_some_and(|&written| written < at) {
                let aside = self.builder.temporary(source.scalar);
                self.builder.copy(aside, std::mem::replace(source, aside));
            }
        }
        self.builder.copy_all(&targets, &sources);
        Ok(())
    }

    fn terminator(&mut self, block: BlockId, instruction: &Instruction) -> Result<(), Refusal> {
        let operands = self.scope.slice(instruction.operands);
        let mut detours: Vec<(BlockId, Label)> = Vec::new();
        let mut label_of = |lowering: &mut Self, target: Value| {
            let to = target.block().unwrap_or_default();
            if !lowering.incoming.contains_key(&[block, to]) {
                return lowering.blocks[to.index()];
            }
            detours.push((to, lowering.builder.new_label()));
            detours[detours.len() - 1].1
        };
        match (instruction.opcode, operands) {
            (Opcode::Ret, _) => {
                let values = operands.first().map_or(Ok(Vec::new()), |&value| self.value(value))?;
                self.builder.copy_all(&self.builder.passing(&values)?, &values);
                self.builder.emit(Op::Return);
            }
            (Opcode::Unreachable, _) => self.builder.emit(Op::Unreachable),
            (Opcode::Br, &[Value::Block(to)]) => {
                self.edge(block, to)?;
                if to.index() != block.index() + 1 {
                    self.builder.emit(Op::Jump(self.blocks[to.index()]));
                }
            }
            (Opcode::Br, &[condition, then, otherwise]) => {
                let condition = lane(&self.value(condition)?, 0).register;
                let (then, otherwise) = (label_of(self, then), label_of(self, otherwise));
                self.builder.emit(Op::Branch { condition, then, otherwise });
            }
            (Opcode::Switch, &[value, default, ref rest @ ..]) => {
                let (value, mut cases) = (lane(&self.value(value)?, 0), Vec::new());
                if value.scalar.is_wide() {
                    return refuse("a switch on more than 64 bits");
                }
                for &[case, target] in rest.as_chunks().0 {
                    cases.push((self.builder.evaluate(self.scope, case)? as u64, label_of(self, target)));
                }
                cases.sort_unstable();
                let default = label_of(self, default);
                self.builder.emit(Op::Switch { value: value.register, default, cases: cases.into() });
            }
            _ => return refuse("this instruction"),
        }
        for (to, label) in detours {
            self.builder.place_label(label);
            self.edge(block, to)?;
            self.builder.emit(Op::Jump(self.blocks[to.index()]));
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Refusal> {
        let (opcode, written) = (instruction.opcode, self.scope.slice(instruction.operands));
        let result = instruction.result.map_or(Vec::new(), |id| self.locals[id.index()].clone());
        if opcode == Opcode::Call {
            return self.call(written, &result);
        }
        let operands = written.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
        match (opcode, instruction.detail, &operands[..]) {
            (_, Detail::Access(access), _) => return self.access(instruction, access, &operands, &result),
            (Opcode::GetElementPtr, ..) => return self.address(instruction, &operands, &result),
            (Opcode::ExtractValue | Opcode::InsertValue, Detail::Indices(path), [whole, part @ ..]) => {
                let (mut ty, mut offset) = (self.scope.type_of(written[0]), 0u64);
                let scalars = self.builder.layout.scalars(ty)?;
                for &index in self.scope.slice(path) {
                    (ty, offset) =
                        self.builder.layout.member(ty, index).map(|(ty, at)| (ty, offset.wrapping_add(at)))?;
                }
                let first = scalars.partition_point(|scalar| scalar.1 < offset);
                match part {
                    [part] => {
                        let after = whole.iter().skip(first + part.len());
                        self.builder.copy_all(
                            &result,
                            &whole[..first].iter().chain(part).chain(after).copied().collect::<Vec<_>>(),
                        );
                    }
                    _ => self.builder.copy_all(&result, &whole[first..]),
                }
            }
            (Opcode::ShuffleVector, _, [left, right, mask]) => {
                let both = [&left[..], right].concat();
                for (&to, index) in result.iter().zip(mask) {
                    self.builder
                        .copy(to, lane(&both, self.builder.program.registers[index.register as usize] as usize));
                }
            }
            (Opcode::ExtractElement | Opcode::InsertElement, _, [vector, element @ .., index]) => {
                self.element(vector, element.first(), (written[written.len() - 1], lane(index, 0)), &result);
            }
            (Opcode::BitCast, _, [from]) if from.len() != result.len() => self.builder.reinterpret(&result, from),
            _ => {
                for (at, &to) in result.iter().enumerate() {
                    let lanes: Vec<_> = operands.iter().map(|operand| lane(operand, at)).collect();
                    self.scalar(instruction, to, &lanes)?;
                }
            }
        }
        Ok(())
    }

    fn scalar(&mut self, instruction: &Instruction, to: Leaf, operands: &[Leaf]) -> Result<(), Refusal> {
        let (builder, opcode) = (&mut *self.builder, instruction.opcode);
        match (opcode, instruction.detail, operands) {
            (_, _, &[a, b]) if opcode.is_binary() && a.scalar == b.scalar => builder.binary(opcode, to, a, b),
            (_, _, &[from]) if opcode.is_cast() => builder.cast(opcode, to, from),
            (_, Detail::IntPredicate(predicate), &[a, b]) => builder.compare(predicate, to, a, b),
            (_, Detail::FloatPredicate(predicate), &[a, b]) => {
                let (predicate, scalar) = (predicate as u8, a.scalar);
                builder.emit(Op::FloatCompare { predicate, scalar, to: to.register, a: a.register, b: b.register });
            }
            (Opcode::FNeg, _, &[from]) => builder.negate(to, from),
            (Opcode::Freeze, _, &[from]) => builder.copy(to, from),
            (Opcode::Select, _, &[condition, a, b]) => builder.select(to, condition, a, b),
            _ => return refuse("this instruction"),
        }
        Ok(())
    }

    /// Takes an element from a vector, or puts `element` in it.
    fn element(&mut self, vector: &[Leaf], element: Option<&Vec<Leaf>>, index: (Value, Leaf), result: &[Leaf]) {
        let (builder, known) = (&mut *self.builder, self.scope.pools().scalar(index.0).map(|index| index as usize));
        if element.is_none() {
            builder.copy(lane(result, 0), lane(vector, known.unwrap_or(0)));
        }
        for (at, &old) in vector.iter().enumerate() {
            match (element.map(|element| lane(element, 0)), known) {
                (None, Some(_)) => {}
                (Some(new), Some(known)) => builder.copy(lane(result, at), if known == at { new } else { old }),
                (new, None) => {
                    let (is_chosen, to) = (builder.equals(index.1, at as u64), lane(result, at));
                    builder.select(to, is_chosen, new.unwrap_or(old), if new.is_some() { old } else { to });
                }
            }
        }
    }

    fn address(&mut self, instruction: &Instruction, operands: &[Vec<Leaf>], result: &[Leaf]) -> Result<(), Refusal> {
        let (builder, written) = (&mut *self.builder, self.scope.slice(instruction.operands));
        let in_bounds = instruction.flags.contains(Flags::INBOUNDS);
        for (at, &to) in result.iter().enumerate() {
            let (mut ty, mut base, mut offset) = (instruction.ty, lane(&operands[0], at), 0u64);
            for (position, index) in
                operands.iter().enumerate().skip(1).map(|(position, index)| (position, lane(index, at)))
            {
                let bits = builder.program.registers[index.register as usize];
                let is_known = matches!(written[position], Value::Constant(_));
                let known = if is_known { index.scalar.extend(bits.into(), true) as u64 } else { 0 };
                let stride =
                    if position == 1 { Some(builder.layout.shape(ty)?.size) } else { builder.layout.stride(ty)? };
                let step;
                (ty, step) = if position == 1 {
                    (ty, known.wrapping_mul(stride.unwrap_or(0)))
                } else {
                    builder.layout.member(ty, known)?
                };
                offset = offset.wrapping_add(step);
                if let Some(stride) = stride.filter(|_| !is_known) {
                    builder.index(to, base, index, stride, in_bounds);
                    base = to;
                }
            }
            if offset != 0 || base.register != to.register {
                let offset = builder.constant(Scalar::WORD, offset.into());
                builder.index(to, base, offset, 1, in_bounds);
            }
        }
        Ok(())
    }

    fn is_local(&self, operands: &[Value]) -> bool {
        operands.iter().find_map(|&operand| self.scope.types().space(self.scope.type_of(operand))) == Some(LOCAL_SPACE)
    }

    fn access(
        &mut self,
        instruction: &Instruction,
        access: Access,
        operands: &[Vec<Leaf>],
        result: &[Leaf],
    ) -> Result<(), Refusal> {
        let written = self.scope.slice(instruction.operands);
        let is_local =
            self.is_local(written.get(usize::from(instruction.opcode == Opcode::Store)..).unwrap_or_default());
        let (builder, is_atomic) = (&mut *self.builder, instruction.flags.contains(Flags::ATOMIC));
        match (instruction.opcode, operands, result) {
            (Opcode::Fence, ..) => {}
            (Opcode::Alloca, [count], [to]) => {
                let size = builder.layout.shape(instruction.ty)?.size;
                builder.emit(Op::Allocate { to: to.register, count: lane(count, 0).register, size });
            }
            (Opcode::Load, [address], &[to]) if is_atomic => {
                builder.atomic(Update::Read, to, lane(address, 0), to, is_local)?
            }
            (Opcode::Store, [value, address], _) if is_atomic && value.len() == 1 => {
                let old = builder.temporary(value[0].scalar);
                builder.atomic(Update::Apply(AtomicOperation::Exchange), old, lane(address, 0), value[0], is_local)?;
            }
            (Opcode::Load, [address], _) => {
                let scalars = builder.layout.scalars(instruction.ty)?;
                result.iter().zip(scalars).for_each(|(&to, (_, offset))| builder.load(to, lane(address, 0), offset));
            }
            (Opcode::Store, [value, address], _) => {
                let scalars = builder.layout.scalars(self.scope.type_of(written[0]))?;
                value
                    .iter()
                    .zip(scalars)
                    .for_each(|(&from, (_, offset))| builder.store(from, lane(address, 0), offset));
            }
            (Opcode::AtomicRmw, [address, value], _) => {
                for (at, (&old, &value)) in result.iter().zip(value).enumerate() {
                    let (mut address, update) =
                        (lane(address, 0), access.operation.map_or(Update::Read, Update::Apply));
                    if at > 0 {
                        let index = builder.constant(Scalar::WORD, at as u128);
                        address = builder.element_address(address, index, old.scalar.size().into());
                    }
                    builder.atomic(update, old, address, value, is_local)?;
                }
            }
            (Opcode::CmpXchg, [address, expected, new], &[old, has_changed]) => {
                let (expected, stored) = (lane(expected, 0), builder.as_stored(lane(expected, 0)));
                builder.atomic(Update::IfEqual(stored.register), old, lane(address, 0), lane(new, 0), is_local)?;
                builder.emit(Op::Equal(Binary {
                    to: has_changed.register,
                    a: old.register,
                    b: expected.register,
                    unused: 0,
                }));
            }
            _ => return refuse("this instruction"),
        }
        Ok(())
    }

    fn call(&mut self, operands: &[Value], result: &[Leaf]) -> Result<(), Refusal> {
        let scope = self.scope;
        let declared = named_global(scope, operands[0]).filter(|&id| scope.global(id).is_declaration());
        let arguments = operands[1..].iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>, _>>();
        if let Some(id) = declared {
            let is_local = self.is_local(&operands[1..]);
            // An argument of a type that cannot be run, such as an image, is for a function that cannot be either.
            let is_known = match &arguments {
                Ok(arguments) => self.builder.builtin(scope.module.name(id), Call { arguments, result, is_local })?,
                Err(_) => false,
            };
            if !is_known {
                self.builder.unknown.insert(super::builtins::readable_name(scope.module.name(id)));
            }
            return Ok(());
        }
        let (callee, arguments) = (lane(&self.value(operands[0])?, 0), arguments?.concat());
        self.builder.copy_all(&self.builder.passing(&arguments)?, &arguments);
        self.builder.emit(Op::Call(callee.register));
        self.builder.copy_all(result, &self.builder.passing(result)?);
        Ok(())
    }
}
