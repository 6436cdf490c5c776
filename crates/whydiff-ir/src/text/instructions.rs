//! Instructions and constant expressions.

use super::attributes::WrittenList;
use super::error::{Failure, Result};
use super::lexer::Kind;
use super::parser::Parser;
use super::values::Typed;
use crate::model::{
    Access, Bundle, Call, ConstantKind, Detail, Flags, Instruction, Keyword, Opcode, Pools, Tail, Type, TypeId, Types,
    Value,
};

impl Parser<'_> {
    /// The opcode's flags and predicate.
    fn after_opcode(&mut self, opcode: Opcode) -> Result<Instruction> {
        let mut instruction = Instruction::new(opcode);
        while let Some(bit) = Flags::WORDS.iter().position(|&word| word == self.token.word()) {
            instruction.flags |= Flags::from_bits_retain(1 << bit);
            self.advance();
        }
        instruction.flags = instruction.flags.normalized();
        instruction.detail = match opcode {
            Opcode::ICmp => Detail::IntPredicate(self.expect_keyword("a predicate")?),
            Opcode::FCmp => Detail::FloatPredicate(self.expect_keyword("a predicate")?),
            _ => Detail::None,
        };
        Ok(instruction)
    }

    /// Stores the operands, and returns the type of the result.
    fn complete(&mut self, instruction: &mut Instruction, operands: &[Typed], start: usize) -> Result<TypeId> {
        let pool = &mut self.module.pool;
        instruction.operands = pool.add_all(operands.iter().map(|operand| operand.value));
        let pools = Pools { module: pool, body: pool };
        let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let ty = instruction.result_type(&mut self.module.types, &types, |at| pools.scalar(operands[at].value), pool);
        ty.ok_or_else(|| Failure::new(start, "the operands' types do not fit this instruction"))
    }

    pub fn expression(&mut self, opcode: Opcode) -> Result<(TypeId, ConstantKind)> {
        let start = self.advance().start;
        let mut expression = self.after_opcode(opcode)?;
        if self.eat_word("inrange") {
            self.expect(b'(')?;
            let bounds = self.list(b')', |parser| parser.number::<i64>().map(i64::cast_unsigned))?;
            expression.detail = Detail::InRange(self.module.pool.add_slice(&bounds));
        }
        self.expect(b'(')?;
        if opcode == Opcode::GetElementPtr {
            expression.ty = self.ty()?;
            self.expect(b',')?;
        }
        let mut operands = Vec::new();
        while operands.is_empty() || self.eat_comma_before_operand() {
            if self.eat_word("inrange") {
                expression.detail = Detail::InRangeOperand(operands.len() as u32);
            }
            operands.push(self.typed_constant()?);
        }
        self.operation_end(&mut expression)?;
        self.expect(b')')?;
        let ty = self.complete(&mut expression, &operands, start)?;
        Ok((ty, ConstantKind::Expression(Box::new(expression))))
    }

    fn eat_comma_before_operand(&mut self) -> bool {
        self.is_at(b',') && !matches!(self.peek().kind, Kind::Metadata | Kind::Number) && self.eat(b',')
    }

    /// What follows the operands of a cast, an `extractvalue` or an `insertvalue`.
    fn operation_end(&mut self, instruction: &mut Instruction) -> Result<()> {
        if instruction.opcode.is_cast() {
            self.expect_word("to")?;
            instruction.ty = self.ty()?;
        } else if matches!(instruction.opcode, Opcode::ExtractValue | Opcode::InsertValue) {
            let start = self.module.pool.next_id();
            while self.is_at(b',') && self.peek().kind == Kind::Number {
                self.advance();
                let index: u64 = self.number()?;
                self.module.pool.add(index);
            }
            instruction.detail = Detail::Indices(self.module.pool.since(start));
        }
        Ok(())
    }

    /// An instruction or a debug record, and the type of its result.
    pub fn instruction(&mut self) -> Result<(Instruction, TypeId)> {
        let (start, tail) = (self.token.start, self.keyword::<Tail>());
        let opcode = match self.token.kind {
            Kind::Hash => Opcode::from_text(&format!("#{}", self.token.ascii())),
            _ => Opcode::from_text(self.token.word()).filter(|&opcode| tail.is_none() || opcode == Opcode::Call),
        };
        let Some(opcode) = opcode else { return self.expected("an instruction") };
        self.advance();
        let (mut instruction, mut operands) = (self.after_opcode(opcode)?, Vec::new());
        match opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(&mut instruction, tail, &mut operands)?,
            Opcode::Alloca | Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => {
                self.access(&mut instruction, &mut operands)?;
            }
            _ if opcode.is_terminator() => self.terminator(&mut instruction, &mut operands)?,
            _ => self.operation(&mut instruction, &mut operands)?,
        }
        let mut attachments = Vec::new();
        while self.eat(b',') {
            let is_location = self.token.text == b"dbg";
            match self.attachment()? {
                attachment if is_location => instruction.location = Some(attachment.node),
                attachment => attachments.push(attachment),
            }
        }
        instruction.attachments = self.module.pool.add_slice(&attachments);
        let ty = self.complete(&mut instruction, &operands, start)?;
        Ok((instruction, ty))
    }

    fn typed_operands(&mut self, count: usize, operands: &mut Vec<Typed>) -> Result<()> {
        for at in 0..count {
            if at > 0 {
                self.expect(b',')?;
            }
            operands.push(self.typed()?);
        }
        Ok(())
    }

    fn target(&mut self) -> Result<Typed> {
        self.expect_word("label")?;
        self.value(Types::LABEL)
    }

    fn bracketed(&mut self, item: fn(&mut Self) -> Result<Typed>) -> Result<Vec<Typed>> {
        self.expect(b'[')?;
        self.list(b']', item)
    }

    /// `within %pad` or `from %pad`
    fn pad(&mut self, word: &str) -> Result<Typed> {
        self.expect_word(word)?;
        self.value(Types::TOKEN)
    }

    /// `unwind to caller` or `unwind label %block`
    fn unwind(&mut self) -> Result<Option<Typed>> {
        self.expect_word("unwind")?;
        if self.eat_word("to") { self.expect_word("caller").map(|()| None) } else { self.target().map(Some) }
    }

    fn operation(&mut self, instruction: &mut Instruction, operands: &mut Vec<Typed>) -> Result<()> {
        use Opcode::*;
        match instruction.opcode {
            opcode if opcode.is_binary() || matches!(opcode, ICmp | FCmp) => {
                let left = self.typed()?;
                self.expect(b',')?;
                operands.extend([left, self.value(left.ty)?]);
            }
            opcode if opcode.is_debug_record() => {
                self.expect(b'(')?;
                *operands = self.list(b')', |parser| parser.value(Types::METADATA))?;
            }
            GetElementPtr => {
                instruction.ty = self.ty()?;
                while self.eat_comma_before_operand() {
                    operands.push(self.typed()?);
                }
            }
            Phi => {
                instruction.ty = self.ty()?;
                while self.is_at(b'[') || !operands.is_empty() && self.eat_comma_before_operand() {
                    self.expect(b'[')?;
                    operands.push(self.value(instruction.ty)?);
                    self.expect(b',')?;
                    operands.push(self.value(Types::LABEL)?);
                    self.expect(b']')?;
                }
            }
            VaArg => {
                operands.push(self.typed()?);
                self.expect(b',')?;
                instruction.ty = self.ty()?;
            }
            LandingPad => {
                instruction.ty = self.ty()?;
                instruction.detail = if self.eat_word("cleanup") { Detail::Cleanup } else { Detail::None };
                while self.eat_word("catch") || self.eat_word("filter") {
                    operands.push(self.typed()?);
                }
            }
            CatchPad | CleanupPad => {
                operands.push(self.pad("within")?);
                operands.extend(self.bracketed(Self::typed)?);
            }
            Select | InsertElement | ShuffleVector => self.typed_operands(3, operands)?,
            ExtractElement | InsertValue => self.typed_operands(2, operands)?,
            _ => self.typed_operands(1, operands)?,
        }
        self.operation_end(instruction)
    }

    fn terminator(&mut self, instruction: &mut Instruction, operands: &mut Vec<Typed>) -> Result<()> {
        match instruction.opcode {
            Opcode::Unreachable => {}
            Opcode::Ret | Opcode::Resume => match self.ty()? {
                Types::VOID => {}
                ty => operands.push(self.value(ty)?),
            },
            Opcode::Br if self.token.word() == "label" => operands.push(self.target()?),
            Opcode::Br => {
                operands.push(self.typed()?);
                for _ in 0..2 {
                    self.expect(b',')?;
                    operands.push(self.target()?);
                }
            }
            Opcode::Switch => {
                let case =
                    |parser: &mut Self| Ok([parser.typed()?, parser.expect(b',').and_then(|()| parser.target())?]);
                operands.extend(case(self)?);
                self.expect(b'[')?;
                while !self.eat(b']') {
                    operands.extend(case(self)?);
                }
            }
            Opcode::IndirectBr => {
                operands.push(self.typed()?);
                self.expect(b',')?;
                operands.extend(self.bracketed(Self::target)?);
            }
            Opcode::CatchSwitch => {
                operands.push(self.pad("within")?);
                operands.extend(self.bracketed(Self::target)?);
                let unwind = self.unwind()?;
                instruction.detail = if unwind.is_some() { Detail::Unwinds } else { Detail::None };
                operands.extend(unwind);
            }
            Opcode::CatchRet => {
                operands.push(self.pad("from")?);
                self.expect_word("to")?;
                operands.push(self.target()?);
            }
            _ => {
                operands.push(self.pad("from")?);
                operands.extend(self.unwind()?);
            }
        }
        Ok(())
    }

    fn access(&mut self, instruction: &mut Instruction, operands: &mut Vec<Typed>) -> Result<()> {
        let mut access = Access::default();
        match instruction.opcode {
            Opcode::Alloca => instruction.ty = self.ty()?,
            Opcode::Load => {
                instruction.ty = self.ty()?;
                self.expect(b',')?;
                operands.push(self.typed()?);
            }
            Opcode::AtomicRmw => {
                access.operation = Some(self.expect_keyword("an atomic operation")?);
                self.typed_operands(2, operands)?;
            }
            Opcode::Store => self.typed_operands(2, operands)?,
            Opcode::CmpXchg => self.typed_operands(3, operands)?,
            _ => {}
        }
        if self.eat_word("syncscope") {
            let scope = self.parenthesized(Self::bytes)?;
            access.scope = self.intern(scope);
        } else if self.eat_word("singlethread") {
            access.scope = self.intern(b"singlethread".into());
        }
        (access.ordering, access.failure_ordering) = (self.keyword(), self.keyword());
        while self.eat_comma_before_operand() {
            if self.eat_word("align") {
                access.alignment = self.alignment()?;
            } else if instruction.opcode != Opcode::Alloca || !operands.is_empty() && self.token.word() != "addrspace" {
                return self.expected("`align` or metadata");
            } else if let Some(space) = self.address_space()? {
                access.space = space;
            } else {
                operands.push(self.typed()?);
            }
        }
        if instruction.opcode == Opcode::Alloca && operands.is_empty() {
            operands.push(Typed { value: self.scalar(Types::INT32, 1), ty: Types::INT32 });
        }
        instruction.detail = Detail::Access(access);
        Ok(())
    }

    fn call(&mut self, instruction: &mut Instruction, tail: Option<Tail>, operands: &mut Vec<Typed>) -> Result<()> {
        let (convention, mut written) = (self.convention()?, WrittenList::default());
        written.list.result = self.result_attributes()?;
        let space = self.address_space()?.unwrap_or(self.code_space);
        let (ty, callee) = (self.ty()?, self.token);
        // The callee's type is not known until the arguments are.
        let constant = match callee.kind {
            Kind::Local | Kind::Global => Err(self.advance()),
            _ => Ok(self
                .nested(|parser| parser.constant_kind(Types::VOID))
                .map(|(ty, kind)| self.add_constant(ty, kind))?),
        };
        self.expect(b'(')?;
        let mut forwards_rest = false;
        self.list(b')', |parser| {
            forwards_rest = parser.ellipsis()?;
            if !forwards_rest {
                let ty = parser.ty()?;
                written.list.parameters.push(if ty == Types::METADATA {
                    None
                } else {
                    parser.parameter_attributes()?
                });
                operands.push(parser.value(ty)?);
            }
            Ok(())
        })?;
        let parameters: Box<[TypeId]> = operands.iter().map(|operand| operand.ty).collect();
        instruction.ty = match self.module.types.signature(ty) {
            None => self.make_type(Type::Function { result: ty, parameters, variadic: false })?,
            Some(signature) if *parameters == *signature.parameters => ty,
            Some(signature) if signature.variadic && parameters.starts_with(signature.parameters) => ty,
            Some(_) => return Err(Failure::new(callee.start, "the arguments do not fit the function's type")),
        };
        let pointer = self.pointer_to(instruction.ty, space)?;
        let value = constant.or_else(|name| self.named_value(name, pointer))?;
        if let Value::Constant(id) = value {
            self.module.pool.constants[id.index()].ty = pointer;
        }
        let argument_count = operands.len() as u32;
        operands.insert(0, Typed { value, ty: pointer });
        self.function_attributes(&mut written)?;
        let bundles = if self.eat(b'[') { self.list(b']', Self::bundle)? } else { Vec::new() };
        if instruction.opcode != Opcode::Call {
            self.expect_word("to")?;
            operands.push(self.target()?);
        }
        if instruction.opcode == Opcode::Invoke {
            self.expect_word("unwind")?;
            operands.push(self.target()?);
        } else if instruction.opcode == Opcode::CallBr {
            operands.extend(self.bracketed(Self::target)?);
        }
        let (attributes, bundles) = (self.attribute_list(written), self.module.pool.add_all(bundles));
        instruction.detail =
            Detail::Call(Call { tail, convention, attributes, argument_count, forwards_rest, bundles });
        Ok(())
    }

    fn bundle(&mut self) -> Result<Bundle> {
        let tag = self.bytes().map(|tag| self.intern(tag))?;
        self.expect(b'(')?;
        let operands = self.list(b')', Self::typed)?;
        Ok(Bundle { tag, operands: self.module.pool.add_all(operands.iter().map(|operand| operand.value)) })
    }
}
