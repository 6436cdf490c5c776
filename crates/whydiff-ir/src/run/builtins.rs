//! Lowering calls of functions that a module only declares: what they are called, and LLVM's intrinsics.

use super::builder::Builder;
use super::lower::lane;
use super::program::{Function, Op, Query, Update};
use super::scalar::{Leaf, Scalar};
use super::target::Segment;
use super::{Refusal, library};
use crate::model::{AtomicOperation, IntPredicate, Keyword, Opcode};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub arguments: &'a [Vec<Leaf>],
    pub result: &'a [Leaf],
    /// Whether its first pointer is to local memory.
    pub is_local: bool,
}

impl Call<'_> {
    /// Each lane of the result, with the arguments' scalars for it.
    pub fn lanes(self) -> impl Iterator<Item = (Leaf, Vec<Leaf>)> {
        self.result
            .iter()
            .enumerate()
            .map(move |(at, &to)| (to, self.arguments.iter().map(|value| lane(value, at)).collect()))
    }

    pub fn first(self) -> Leaf {
        self.arguments.first().map_or(Leaf::ZERO, |value| lane(value, 0))
    }
}

/// The name and the parameters of a function whose name is mangled, as OpenCL's are.
fn demangle(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(length.parse().ok()?)
}

pub fn readable_name(name: &[u8]) -> String {
    let name = name.escape_ascii().to_string();
    demangle(&name).map_or_else(|| format!("@{name}"), |(plain, _)| format!("@{name} ({plain})"))
}

/// Whether the first of some mangled parameters is, holds or points to a signed type.
fn is_signed(mut parameters: &str) -> bool {
    loop {
        parameters = match parameters.as_bytes() {
            [b'P' | b'K' | b'V', ..] => &parameters[1..],
            [b'D', b'v', ..] => parameters.split_once('_').unwrap_or_default().1,
            [b'U', length @ b'1'..=b'9', ..] => parameters.get(2 + usize::from(length - b'0')..).unwrap_or_default(),
            [first, ..] => return !matches!(first, b'h' | b't' | b'j' | b'm'),
            [] => return true,
        };
    }
}

/// An intrinsic's name without `llvm.` and the types that it is overloaded on.
fn without_types(name: &str) -> &str {
    let is_type = |part: &str| {
        let rest = part.trim_start_matches(['v', 'i', 'f', 'b', 'p']);
        rest.len() < part.len()
            && rest.starts_with(|next: char| next.is_ascii_digit())
            && part != "i24"
            && part != "fp16"
    };
    match name.rsplit_once('.') {
        Some((rest, last)) if is_type(last) && name.matches('.').count() < 16 => without_types(rest),
        _ => name,
    }
}

impl Builder<'_> {
    /// Lowers a call, and returns whether its function is known.
    pub fn builtin(&mut self, name: &[u8], call: Call) -> Result<bool, Refusal> {
        let name = str::from_utf8(name).unwrap_or_default();
        if let Some(name) = name.strip_prefix("llvm.").map(without_types) {
            return match name.strip_prefix("amdgcn.").or_else(|| name.strip_prefix("r600.")) {
                Some(own) => self.amdgpu(name, own, call),
                None => Ok(self.intrinsic(name, call)),
            };
        }
        // AMD's device libraries have OpenCL's functions under other names.
        let library = name.strip_prefix("__ockl_").or_else(|| Some(name.strip_prefix("__ocml_")?.rsplit_once('_')?.0));
        match library.map(|name| (name, "")).or_else(|| demangle(name)) {
            Some((name, parameters)) => self.opencl(name, is_signed(parameters), call),
            None => Ok(false),
        }
    }

    pub fn each_lane(&mut self, function: Option<Function>, signed: bool, call: Call) -> bool {
        let Some(function) = function.filter(|_| !call.result.is_empty() && !call.arguments.is_empty()) else {
            return false;
        };
        call.lanes().for_each(|(to, operands)| self.apply(function, signed, to, &operands));
        true
    }

    pub fn multiply_add_lanes(&mut self, call: Call, fused: bool) -> bool {
        call.lanes()
            .all(|(to, operands)| operands.try_into().map(|operands| self.multiply_add(to, operands, fused)).is_ok())
    }

    pub fn query(&mut self, query: Query, dimension: Leaf, call: Call) -> bool {
        let [to] = *call.result else { return false };
        let answer = if to.scalar == Scalar::WORD { to } else { self.temporary(Scalar::WORD) };
        self.emit(Op::Query { query, to: answer.register, dimension: dimension.register });
        if to.scalar != Scalar::WORD {
            self.copy(to, answer);
        }
        true
    }

    /// The fraction of a number, which is kept below 1.
    pub fn fraction(&mut self, to: Leaf, from: Leaf) {
        let below_one = self.constant(to.scalar, to.scalar.bits_of(1.0, true).wrapping_sub(1));
        let function = |[a, below_one, _]: [f64; 3]| match a {
            _ if a.is_infinite() => 0f64.copysign(a),
            _ if a - a.floor() > below_one => below_one,
            _ => a - a.floor(),
        };
        self.apply(Function::Real(function), true, to, &[from, below_one]);
    }

    fn intrinsic(&mut self, name: &str, call: Call) -> bool {
        let scalars: Vec<_> = call.arguments.iter().map(|value| lane(value, 0).register).collect();
        let (first_half, second_half) = call.result.split_at(call.result.len() / 2);
        let halves = [first_half, second_half].map(|result| Call { result, ..call });
        match (name, &scalars[..]) {
            ("lifetime.start" | "lifetime.end" | "assume" | "sideeffect" | "donothing" | "prefetch", _) => {}
            ("invariant.start" | "invariant.end" | "experimental.noalias.scope.decl" | "fake.use", _) => {}
            ("stacksave" | "stackrestore" | "var.annotation" | "is.constant", _) => {}
            ("trap" | "debugtrap" | "ubsantrap", _) => self.emit(Op::Trap),
            (
                "expect" | "expect.with.probability" | "launder.invariant.group" | "strip.invariant.group" | "ssa.copy",
                [_, ..],
            ) => {
                self.copy_all(call.result, &call.arguments[0]);
            }
            ("memcpy" | "memcpy.inline" | "memmove", &[target, source, length, ..]) => {
                self.emit(Op::CopyBytes { target, source, length })
            }
            ("memset" | "memset.inline", &[target, byte, length, ..]) => {
                self.emit(Op::SetBytes { target, byte, length })
            }
            ("ptrmask", _) => return self.each_lane(Some(Function::Integer(|[a, mask, _], _| a & mask)), true, call),
            ("fma", _) => return self.multiply_add_lanes(call, true),
            ("fmuladd", _) => return self.multiply_add_lanes(call, self.launch.fuse),
            ("fptosi.sat" | "fptoui.sat", _) => {
                return self.each_lane(library::real("canonicalize"), name == "fptosi.sat", call);
            }
            ("convert.to.fp16", [_]) => {
                self.cast(Opcode::FpTrunc, Leaf { scalar: Scalar::Half, ..lane(call.result, 0) }, call.first())
            }
            ("convert.from.fp16", [_]) => {
                self.cast(Opcode::FpExt, lane(call.result, 0), Leaf { scalar: Scalar::Half, ..call.first() })
            }
            ("frexp" | "sincos" | "modf", _) => {
                let names = match name {
                    "frexp" => ["frexp.mant", "frexp.exp"],
                    "sincos" => ["sin", "cos"],
                    _ => ["modf.part", "trunc"],
                };
                return names
                    .into_iter()
                    .zip(halves)
                    .all(|(name, half)| self.each_lane(library::real(name), true, half));
            }
            _ => {
                let reduction =
                    name.strip_prefix("vector.reduce.").or_else(|| name.strip_prefix("experimental.vector.reduce."));
                return match (reduction, name.strip_suffix(".with.overflow")) {
                    (Some(operation), _) => self.reduce(operation, call),
                    (_, Some(operation)) => self.with_overflow(operation, halves),
                    _ => self.elementwise(name, call),
                };
            }
        }
        true
    }

    /// An intrinsic on integers says by its first letter whether they are signed, where that matters.
    fn elementwise(&mut self, name: &str, call: Call) -> bool {
        if call.first().scalar.is_float() {
            return self.each_lane(library::real(name), true, call);
        }
        let plain = name.strip_prefix(['s', 'u']).and_then(library::integer);
        let is_too_wide = call.first().scalar.width() == 128 && name.starts_with('u');
        !is_too_wide && self.each_lane(library::integer(name).or(plain), !name.starts_with('u'), call)
    }

    /// An operation overflows when it differs from the one that saturates.
    fn with_overflow(&mut self, operation: &str, [values, flags]: [Call; 2]) -> bool {
        let opcode = match operation {
            "sadd" | "uadd" => Opcode::Add,
            "ssub" | "usub" => Opcode::Sub,
            "smul" | "umul" => Opcode::Mul,
            _ => return false,
        };
        let function: fn([i128; 3], u32) -> i128 = match opcode {
            Opcode::Add => |[a, b, _], _| a.saturating_add(b),
            Opcode::Sub => |[a, b, _], _| a.saturating_sub(b),
            _ => |[a, b, _], _| a.saturating_mul(b),
        };
        let signed = operation.starts_with('s');
        values.lanes().zip(flags.result).all(|((to, operands), &flag)| {
            let (&[a, b], false) = (&operands[..], to.scalar.is_wide()) else { return false };
            let [exact, extended] = [(); 2].map(|()| self.temporary(Scalar::Integer(128)));
            self.binary(opcode, to, a, b);
            self.apply(Function::Integer(function), signed, exact, &[a, b]);
            self.cast(if signed { Opcode::SExt } else { Opcode::ZExt }, extended, to);
            self.compare(IntPredicate::Ne, flag, exact, extended);
            true
        })
    }

    fn reduce(&mut self, operation: &str, call: Call) -> bool {
        let mut elements = call.arguments.iter().flatten().copied();
        let (Some(first), &[to]) = (elements.next(), call.result) else { return false };
        self.copy(to, first);
        elements.all(|element| match Opcode::from_text(operation).filter(|opcode| opcode.is_binary()) {
            Some(opcode) => {
                self.binary(opcode, to, to, element);
                true
            }
            None => {
                let name = operation.strip_prefix('f').unwrap_or(operation);
                self.elementwise(name, Call { arguments: &[vec![to], vec![element]], ..call })
            }
        })
    }

    /// `own` is the name without the target's.
    fn amdgpu(&mut self, name: &str, own: &str, call: Call) -> Result<bool, Refusal> {
        let (subject, axis) = own.rsplit_once('.').unwrap_or_default();
        let query = match subject {
            "workitem.id" | "read.tidig" => Some(Query::LocalId),
            "workgroup.id" | "read.tgid" => Some(Query::GroupId),
            "read.local.size" => Some(Query::EnqueuedLocalSize),
            "read.global.size" => Some(Query::GlobalSize),
            "read.ngroups" => Some(Query::GroupCount),
            _ => None,
        };
        if let Some((query, dimension)) = query.zip(["x", "y", "z"].iter().position(|known| *known == axis)) {
            let dimension = self.constant(Scalar::WORD, dimension as u128);
            return Ok(self.query(query, dimension, call));
        }
        match (own, call.arguments, call.result) {
            ("s.barrier" | "s.barrier.wait" | "group.barrier", ..) => self.emit(Op::Barrier),
            ("s.barrier.signal" | "s.waitcnt" | "sched.barrier" | "s.sleep" | "s.setprio" | "s.nop", ..) => {}
            ("dispatch.ptr" | "implicitarg.ptr" | "kernarg.segment.ptr", _, &[to]) => {
                let address = self.segment(match own {
                    "dispatch.ptr" => Segment::DispatchPacket,
                    "implicitarg.ptr" => Segment::ImplicitArguments,
                    _ => Segment::Arguments,
                })?;
                let address = self.constant(to.scalar, address.into());
                self.copy(to, address);
            }
            ("atomic.inc" | "atomic.dec" | "ds.fadd" | "global.atomic.fadd", [address, value, ..], &[old]) => {
                let operation = match own {
                    "atomic.inc" => AtomicOperation::IncrementWrap,
                    "atomic.dec" => AtomicOperation::DecrementWrap,
                    _ => AtomicOperation::FAdd,
                };
                self.atomic(Update::Apply(operation), old, lane(address, 0), lane(value, 0), call.is_local)?;
            }
            ("fract", _, &[to]) => self.fraction(to, call.first()),
            ("sin" | "cos" | "log", ..) => return Ok(self.elementwise(name, call)),
            _ => return Ok(self.elementwise(own, call)),
        }
        Ok(true)
    }
}
