//! The writer, and how it spells operands and constants.

use std::io::Write;

use foldhash::HashMap;

use super::names::{Labels, Put, Spellings};
use super::numbering::Numbers;
use crate::model::{
    Assembly, BlockId, ConstantKind, Detail, Flags, GlobalId, Instruction, Keyword, Opcode, Primitive, Scope, Type,
    TypeId, Value, sign_extend,
};
use crate::numbers::{wide_integer, widen_float};

/// How a writer refers to metadata nodes and attribute groups.
#[derive(Clone, Copy)]
pub enum Style<'a> {
    /// By number, in the module's dialect.
    Numbered(Numbers<'a>),
    /// By content, in one dialect: the text does not change when something else does.
    Described,
}

pub struct Writer<'a> {
    pub out: Vec<u8>,
    pub scope: Scope<'a>,
    pub spellings: &'a Spellings,
    pub labels: &'a Labels,
    pub style: Style<'a>,
    pub strip_debug: bool,
    /// Whether a described node is being written, whose own references are then cut short.
    pub(super) in_node: bool,
    /// The labels of the functions whose block addresses were written.
    other_labels: HashMap<GlobalId, (Labels, usize)>,
}

impl<'a> Writer<'a> {
    pub fn new(scope: Scope<'a>, spellings: &'a Spellings, labels: &'a Labels, style: Style<'a>) -> Self {
        let other_labels = HashMap::default();
        Self { out: Vec::new(), scope, spellings, labels, style, strip_debug: false, in_node: false, other_labels }
    }

    pub fn without_debug(&mut self) -> &mut Self {
        self.strip_debug = true;
        self
    }

    /// From here on, a described node is written by its kind and name alone.
    pub fn in_outline(&mut self) -> &mut Self {
        self.in_node = true;
        self
    }

    pub fn is_described(&self) -> bool {
        matches!(self.style, Style::Described)
    }

    #[inline(always)]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.out.put(text);
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.out.number(number);
        self
    }

    /// A keyword, if there is one, and the space after it.
    pub fn keyword(&mut self, keyword: Option<impl Keyword>) -> &mut Self {
        keyword.into_iter().for_each(|keyword| _ = self.put(keyword.text()).put(" "));
        self
    }

    #[inline]
    pub fn ty(&mut self, ty: TypeId) -> &mut Self {
        self.put(self.spellings.ty(ty))
    }

    #[inline]
    pub fn typed(&mut self, value: Value) -> &mut Self {
        self.ty(self.scope.type_of(value)).put(" ").value(value)
    }

    #[inline]
    pub fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (at, item) in items.into_iter().enumerate() {
            if at != 0 {
                self.put(", ");
            }
            write(self, item);
        }
        self
    }

    pub fn typed_list(&mut self, values: &[Value]) -> &mut Self {
        self.separated(values, |writer, &value| _ = writer.typed(value))
    }

    #[inline]
    pub fn value(&mut self, value: Value) -> &mut Self {
        match value {
            Value::Local(id) => self.put(self.labels.value(id)),
            Value::Block(id) => self.put(self.labels.block(id)),
            Value::Global(id) => self.put(self.spellings.global(id)),
            Value::Constant(id) => self.constant(self.scope.get(id).ty, &self.scope.get(id).kind),
            Value::Metadata(id) => self.metadata(id),
        }
    }

    /// An opcode with its flags and predicate.
    #[inline]
    pub fn opcode(&mut self, instruction: &Instruction) -> &mut Self {
        self.put(instruction.opcode.text());
        let mut bits = instruction.flags.bits();
        while bits != 0 {
            self.put(" ").put(Flags::WORDS[bits.trailing_zeros() as usize]);
            bits &= bits - 1;
        }
        match instruction.detail {
            Detail::IntPredicate(predicate) => self.put(" ").put(predicate.text()),
            Detail::FloatPredicate(predicate) => self.put(" ").put(predicate.text()),
            _ => self,
        }
    }

    fn constant(&mut self, ty: TypeId, kind: &ConstantKind) -> &mut Self {
        let (scope, types) = (self.scope, self.scope.types());
        let element = types.member(ty, 0).unwrap_or(ty);
        let is_vector = matches!(types.get(ty), Type::Vector { .. });
        let splats = is_vector && (scope.module.dialect.splats || self.is_described());
        match kind {
            ConstantKind::Zero => match types.get(ty) {
                Type::Pointer { .. } => self.put("null"),
                Type::Primitive(Primitive::Token) => self.put("none"),
                Type::Integer(_) | Type::Primitive(_) => self.scalar(ty, 0),
                _ => self.put("zeroinitializer"),
            },
            ConstantKind::Undef => self.put("undef"),
            ConstantKind::Poison => self.put("poison"),
            ConstantKind::Scalar(_) | ConstantKind::Wide(_) if is_vector => {
                self.put("splat (").ty(element).put(" ").constant(element, kind).put(")")
            }
            ConstantKind::Scalar(bits) => self.scalar(ty, *bits),
            ConstantKind::Wide(words) => self.wide(ty, scope.slice(*words)),
            ConstantKind::Splat(value) => self.put("splat (").typed(*value).put(")"),
            ConstantKind::Data(elements) => match scope.slice(*elements) {
                [first, rest @ ..] if splats && rest.iter().all(|bits| bits == first) => {
                    self.constant(ty, &ConstantKind::Scalar(*first))
                }
                elements => self.aggregate(ty, elements, |w, &bits| _ = w.ty(element).put(" ").scalar(element, bits)),
            },
            ConstantKind::Aggregate(members) => match scope.slice(*members) {
                [first, rest @ ..]
                    if splats
                        && scope.pools().scalar(*first).is_some()
                        && matches!(types.get(element), Type::Integer(_) | Type::Primitive(_))
                        && rest.iter().all(|value| value == first) =>
                {
                    self.constant(ty, &ConstantKind::Splat(*first))
                }
                members => self.aggregate(ty, members, |writer, &member| _ = writer.typed(member)),
            },
            ConstantKind::Bytes(text) => {
                self.out.put("c").quoted(scope.slice(*text));
                self
            }
            ConstantKind::Expression(expression) => self.expression(expression),
            ConstantKind::Assembly(assembly) => {
                self.put("asm ");
                let flags = Assembly::FLAGS.iter().enumerate().filter(|(bit, _)| assembly.flags >> bit & 1 == 1);
                flags.for_each(|(_, flag)| _ = self.put(flag).put(" "));
                self.out.quoted(scope.slice(assembly.code)).put(", ").quoted(scope.slice(assembly.constraints));
                self
            }
            ConstantKind::BlockAddress(function, block) => self.block_address(*function, *block),
            ConstantKind::DsoLocalEquivalent(value) => self.put("dso_local_equivalent ").value(*value),
            ConstantKind::NoCfi(value) => self.put("no_cfi ").value(*value),
            ConstantKind::PointerAuth(operands) => {
                let operands = scope.slice(*operands);
                let defaults = operands.iter().skip(2).rev().take_while(|&&v| scope.pools().scalar(v) == Some(0));
                self.put("ptrauth (").typed_list(&operands[..operands.len() - defaults.count()]).put(")")
            }
        }
    }

    fn aggregate<T>(&mut self, ty: TypeId, members: &[T], write: impl FnMut(&mut Self, &T)) -> &mut Self {
        let (open, close) = match (self.scope.types().resolve(ty), members.is_empty()) {
            (Type::Array { .. }, _) => ("[", "]"),
            (Type::Vector { .. }, _) => ("<", ">"),
            (Type::Struct { packed: true, .. }, false) => ("<{ ", " }>"),
            (Type::Struct { packed: true, .. }, true) => ("<{", "}>"),
            (_, false) => ("{ ", " }"),
            (_, true) => ("{", "}"),
        };
        self.put(open).separated(members, write).put(close)
    }

    fn expression(&mut self, expression: &Instruction) -> &mut Self {
        let scope = self.scope;
        self.opcode(expression);
        if let Detail::InRange(bounds) = expression.detail {
            self.put(" inrange(").separated(scope.slice(bounds), |w, &bound| _ = w.number(bound as i64)).put(")");
        }
        self.put(" (");
        if expression.opcode == Opcode::GetElementPtr {
            self.ty(expression.ty).put(", ");
        }
        self.separated(scope.slice(expression.operands).iter().zip(0..), |writer, (&operand, at)| {
            let is_marked = matches!(expression.detail, Detail::InRangeOperand(marked) if marked == at);
            writer.put(if is_marked { "inrange " } else { "" }).typed(operand);
        });
        self.operation_end(expression).put(")")
    }

    /// What follows the operands of a cast, an `extractvalue` or an `insertvalue`.
    pub(super) fn operation_end(&mut self, instruction: &Instruction) -> &mut Self {
        if let Detail::Indices(path) = instruction.detail {
            self.scope.slice(path).iter().for_each(|&index| _ = self.put(", ").number(index));
        }
        if instruction.opcode.is_cast() { self.put(" to ").ty(instruction.ty) } else { self }
    }

    fn block_address(&mut self, function: GlobalId, block: BlockId) -> &mut Self {
        let module = self.scope.module;
        let (labels, count) = self.other_labels.entry(function).or_insert_with(|| match module.body(function) {
            Ok(Some(body)) => (Labels::new(Scope::new(module, Some(&body))), body.blocks.len()),
            _ => Default::default(),
        });
        self.out.put("blockaddress(").put(self.spellings.global(function)).put(", ");
        if block.index() < *count {
            self.out.put(labels.block(block));
        } else {
            self.out.put("%missing.").number(block.index());
        }
        self.put(")")
    }

    fn scalar(&mut self, ty: TypeId, bits: u64) -> &mut Self {
        match *self.scope.types().get(ty) {
            Type::Integer(1) => self.put(if bits & 1 == 1 { "true" } else { "false" }),
            Type::Integer(width) => self.number(sign_extend(bits, width)),
            Type::Primitive(Primitive::Float) => self.double(widen_float(bits as u32)),
            Type::Primitive(Primitive::Double) => self.double(bits),
            _ => self.wide(ty, &[bits]),
        }
    }

    fn wide(&mut self, ty: TypeId, words: &[u64]) -> &mut Self {
        let [low, high] = [0, 1].map(|at| words.get(at).copied().unwrap_or(0));
        _ = match *self.scope.types().get(ty) {
            Type::Integer(width) => write!(self.out, "{}", wide_integer(words, width, true)),
            Type::Primitive(Primitive::Half) => write!(self.out, "0xH{low:04X}"),
            Type::Primitive(Primitive::BFloat) => write!(self.out, "0xR{low:04X}"),
            Type::Primitive(Primitive::X86Fp80) => write!(self.out, "0xK{high:04X}{low:016X}"),
            Type::Primitive(Primitive::Fp128) => write!(self.out, "0xL{low:016X}{high:016X}"),
            Type::Primitive(Primitive::PpcFp128) => write!(self.out, "0xM{low:016X}{high:016X}"),
            _ => write!(self.out, "0x{low:X}"),
        };
        self
    }

    /// In decimal if six digits say it exactly.
    fn double(&mut self, bits: u64) -> &mut Self {
        let (value, start) = (f64::from_bits(bits), self.out.len());
        _ = write!(self.out, "{value:.5e}");
        let text = str::from_utf8(&self.out[start..]).unwrap_or_default();
        let exact = text.split_once('e').filter(|_| text.parse() == Ok(value));
        _ = match exact.and_then(|(digits, exponent)| Some((digits.len(), exponent.parse::<i32>().ok()?))) {
            Some((length, exponent)) => {
                self.out.truncate(start + length);
                write!(self.out, "0e{exponent:+03}")
            }
            None => {
                self.out.truncate(start);
                write!(self.out, "0x{bits:X}")
            }
        };
        self
    }
}
