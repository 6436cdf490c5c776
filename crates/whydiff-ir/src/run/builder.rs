//! The state of lowering, and the small steps that all of it is made of.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::layout::Layout;
use super::memory::Regions;
use super::program::{Application, Binary, Function, LAST_PASSING, Label, Op, Program, Update};
use super::scalar::{Leaf, Register, Scalar};
use super::target::Segments;
use super::{Launch, Refusal, refuse};
use crate::model::{AtomicOperation, GlobalId, Module, Opcode, TypeId};

/// How many registers and operations a program may have.
const LARGEST_PROGRAM: usize = 1 << 24;

pub struct Builder<'a> {
    pub module: &'a Module<'a>,
    pub launch: &'a Launch,
    pub layout: Layout<'a>,
    pub program: Program,
    pub regions: Regions,
    pub segments: Segments,
    /// The address of each variable and function that has been named.
    pub addresses: HashMap<GlobalId, u64>,
    /// The functions to lower, in the order of their routines, and the variables to initialize.
    pub functions: Vec<GlobalId>,
    pub variables: Vec<GlobalId>,
    pub unknown: BTreeSet<String>,
    /// The instruction that is being lowered, and whether its result is used.
    pub origin: (GlobalId, usize),
    pub is_result_used: bool,
    constants: HashMap<u128, Register>,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a Module<'a>, launch: &'a Launch, kernel: GlobalId) -> Result<Self, Refusal> {
        Ok(Self {
            module,
            launch,
            layout: Layout::new(module)?,
            program: Program { registers: vec![0; LAST_PASSING as usize + 1], ..Program::default() },
            regions: Regions::new(),
            segments: Segments::default(),
            addresses: HashMap::default(),
            functions: Vec::new(),
            variables: Vec::new(),
            unknown: BTreeSet::new(),
            origin: (kernel, 0),
            is_result_used: true,
            constants: HashMap::default(),
        })
    }

    pub fn check_size(&self) -> Result<(), Refusal> {
        let size = self.program.ops.len().max(self.program.registers.len());
        if size > LARGEST_PROGRAM { refuse("a kernel of this size") } else { Ok(()) }
    }

    pub fn emit(&mut self, op: Op) {
        self.program.has_barrier |= matches!(op, Op::Barrier);
        self.program.ops.push(op);
        self.program.origins.push(self.origin);
    }

    pub fn new_label(&mut self) -> Label {
        self.program.labels.push(0);
        self.program.labels.len() as Label - 1
    }

    pub fn place_label(&mut self, label: Label) {
        self.program.labels[label as usize] = self.program.ops.len() as u32;
    }

    pub fn temporary(&mut self, scalar: Scalar) -> Leaf {
        let leaf = Leaf { register: self.program.registers.len() as Register, scalar };
        self.program.registers.extend(leaf.registers().map(|_| 0));
        leaf
    }

    pub fn allocate(&mut self, ty: TypeId) -> Result<Vec<Leaf>, Refusal> {
        self.check_size()?;
        Ok(self.layout.scalars(ty)?.into_iter().map(|(scalar, _)| self.temporary(scalar)).collect())
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u128) -> Leaf {
        let bits = bits & scalar.mask();
        if let Some(&register) = self.constants.get(&bits).filter(|_| !scalar.is_wide()) {
            return Leaf { register, scalar };
        }
        let leaf = self.temporary(scalar);
        leaf.write(&mut self.program.registers, bits);
        self.constants.insert(bits, leaf.register);
        leaf
    }

    pub fn word(&mut self, value: u64) -> Register {
        self.constant(Scalar::WORD, value.into()).register
    }

    /// Cuts an integer to a narrower one, or extends it with zeros.
    pub fn copy(&mut self, to: Leaf, from: Leaf) {
        match (to.scalar.width(), from.scalar.width()) {
            (width @ ..=64, wider) if width < wider => {
                self.emit(Op::Deposit {
                    to: to.register,
                    from: from.register,
                    skip: 0,
                    width: width as u8,
                    position: 0,
                });
            }
            (..=64, _) => self.emit(Op::Copy { to: to.register, from: from.register }),
            _ => self.apply(Function::Integer(|[a, ..], _| a), false, to, &[from]),
        }
    }

    pub fn copy_all(&mut self, to: &[Leaf], from: &[Leaf]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.copy(to, from));
    }

    /// The registers through which these values pass to or from a call.
    pub fn passing(&self, values: &[Leaf]) -> Result<Vec<Leaf>, Refusal> {
        let mut next = 1;
        let place = |value: &Leaf| {
            let leaf = Leaf { register: next, ..*value };
            next = leaf.registers().end;
            leaf
        };
        let leaves = values.iter().map(place).collect();
        if next > LAST_PASSING + 1 {
            refuse(format!("a call that passes more than {LAST_PASSING} numbers"))
        } else {
            Ok(leaves)
        }
    }

    pub fn apply(&mut self, function: Function, signed: bool, result: Leaf, operands: &[Leaf]) {
        self.convert(function, [signed; 2], result, operands);
    }

    /// `signs` say whether the operands, and the result, are signed.
    pub fn convert(&mut self, function: Function, signs: [bool; 2], result: Leaf, operands: &[Leaf]) {
        let operands = [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or(Leaf::ZERO));
        self.emit(Op::Apply(Box::new(Application {
            function,
            operands,
            result,
            signed: signs[0],
            signed_result: signs[1],
        })));
    }

    pub fn select(&mut self, to: Leaf, condition: Leaf, a: Leaf, b: Leaf) {
        for ((to, a), b) in to.registers().zip(a.registers()).zip(b.registers()) {
            self.emit(Op::Select { to, condition: condition.register, a, b });
        }
    }

    /// A new register that says whether `value` is `number`.
    pub fn equals(&mut self, value: Leaf, number: u64) -> Leaf {
        let (result, b) = (self.temporary(Scalar::BOOL), self.word(number));
        self.emit(Op::Equal(Binary { to: result.register, a: value.register, b, unused: 0 }));
        result
    }

    /// A new register with the result of a binary instruction.
    pub fn compute(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        let result = self.temporary(a.scalar);
        self.binary(opcode, result, a, b);
        result
    }

    /// A new register with `base + index * stride`.
    pub fn element_address(&mut self, base: Leaf, index: Leaf, stride: u64) -> Leaf {
        let result = self.temporary(base.scalar);
        self.index(result, base, index, stride, true);
        result
    }

    pub fn index(&mut self, to: Leaf, base: Leaf, index: Leaf, stride: u64, in_bounds: bool) {
        let (stride, unused) = (self.word(stride), 64u32.saturating_sub(index.scalar.width()) as u8);
        self.emit(Op::Index { to: to.register, base: base.register, index: index.register, stride, unused, in_bounds });
    }

    /// The registers of a value as it is in memory, each with its offset and size.
    fn pieces(leaf: Leaf, offset: u64) -> impl Iterator<Item = (Register, u32, u8)> {
        let size = leaf.scalar.size();
        leaf.registers().zip([0, 8]).map(move |(register, at)| (register, offset as u32 + at, (size - at).min(8) as u8))
    }

    pub fn load(&mut self, leaf: Leaf, address: Leaf, offset: u64) {
        for (to, offset, size) in Self::pieces(leaf, offset) {
            self.emit(Op::Load { to, address: address.register, offset, size });
        }
        self.after_load(leaf);
    }

    fn after_load(&mut self, leaf: Leaf) {
        match leaf.scalar {
            Scalar::Pointer { narrow: true } => self.emit(Op::Widen { to: leaf.register, from: leaf.register }),
            Scalar::Integer(width) if width % 8 != 0 => {
                self.copy(leaf, Leaf { scalar: Scalar::Integer(width.next_multiple_of(8)), ..leaf });
            }
            _ => {}
        }
    }

    /// The integer that a pointer is in memory. Any other value is as it is.
    pub fn as_stored(&mut self, leaf: Leaf) -> Leaf {
        if leaf.scalar != (Scalar::Pointer { narrow: true }) {
            return leaf;
        }
        let narrow = self.temporary(Scalar::Integer(32));
        self.emit(Op::Narrow { to: narrow.register, from: leaf.register });
        narrow
    }

    pub fn store(&mut self, leaf: Leaf, address: Leaf, offset: u64) {
        for (from, offset, size) in Self::pieces(self.as_stored(leaf), offset) {
            self.emit(Op::Store { from, address: address.register, offset, size });
        }
    }

    /// Changes memory in one step, and puts the old value in `old`.
    pub fn atomic(
        &mut self,
        update: Update,
        old: Leaf,
        address: Leaf,
        value: Leaf,
        is_local: bool,
    ) -> Result<(), Refusal> {
        use AtomicOperation::{Add, And, Max, Min, Or, Sub, UMax, UMin, Xor};
        if old.scalar.is_wide() {
            return refuse("an atomic operation on more than 64 bits");
        }
        let commutes = matches!(update, Update::Apply(Add | Sub | And | Or | Xor | Max | Min | UMax | UMin));
        self.program.depends_on_order |= !is_local && (self.is_result_used || !commutes);
        let value = self.as_stored(value).register;
        self.emit(Op::Atomic { update, scalar: old.scalar, to: old.register, address: address.register, value });
        self.after_load(old);
        Ok(())
    }
}
