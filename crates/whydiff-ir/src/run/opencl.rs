//! Lowering OpenCL's built-in functions.

use super::builder::Builder;
use super::builtins::Call;
use super::lower::lane;
use super::program::{Function, Op, Query, Update};
use super::scalar::{Leaf, Scalar};
use super::{Refusal, library};
use crate::model::{AtomicOperation, IntPredicate, Opcode};

fn query(name: &str) -> Option<Query> {
    Some(match name.strip_prefix("get_")? {
        "work_dim" => Query::Dimensions,
        "global_id" => Query::GlobalId,
        "local_id" => Query::LocalId,
        "group_id" => Query::GroupId,
        "global_size" => Query::GlobalSize,
        "local_size" => Query::LocalSize,
        "enqueued_local_size" => Query::EnqueuedLocalSize,
        "num_groups" => Query::GroupCount,
        "global_offset" => Query::Offset,
        "global_linear_id" => Query::GlobalLinearId,
        "local_linear_id" => Query::LocalLinearId,
        _ => return None,
    })
}

impl Builder<'_> {
    /// `signed` is about the first parameter. Returns whether the function is known.
    pub fn opencl(&mut self, name: &str, signed: bool, call: Call) -> Result<bool, Refusal> {
        if let Some(operation) = name.strip_prefix("atomic_").or_else(|| name.strip_prefix("atom_")) {
            return self.atomic_function(operation, signed, call);
        }
        let name = ["native_", "half_", "fast_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        Ok(match (name, query(name)) {
            (_, Some(query)) => self.query(query, call.first(), call),
            ("barrier" | "work_group_barrier", _) => {
                self.emit(Op::Barrier);
                true
            }
            ("mem_fence" | "read_mem_fence" | "write_mem_fence" | "prefetch", _) => true,
            ("fma" | "mad", _) => self.multiply_add_lanes(call, name == "fma" || self.launch.fuse),
            ("dot" | "length" | "distance" | "normalize" | "cross", _) => self.geometry(name, call).is_some(),
            ("select" | "bitselect" | "any" | "all" | "shuffle" | "shuffle2", _) => self.choice(name, call).is_some(),
            ("sincos" | "fract" | "modf" | "frexp", _) => self.two_results(name, call).is_some(),
            _ if name.starts_with("vload") || name.starts_with("vstore") => self.transfer(name, call).is_some(),
            _ if name.starts_with("convert_") => self.conversion(&name["convert_".len()..], signed, call),
            _ if !call.first().scalar.is_float() => self.each_lane(library::integer(name), signed, call),
            _ if self.each_lane(library::test(name), true, call) => {
                // True is all ones in a vector.
                for &to in call.result.iter().filter(|_| call.result.len() > 1) {
                    self.apply(Function::Integer(|[a, ..], _| a.wrapping_neg()), true, to, &[to]);
                }
                true
            }
            _ => self.each_lane(library::real(name), true, call),
        })
    }

    fn atomic_function(&mut self, name: &str, signed: bool, call: Call) -> Result<bool, Refusal> {
        use AtomicOperation::*;
        let name = name.strip_suffix("_explicit").unwrap_or(name);
        let (address, [second, third]) =
            (call.first(), [1, 2].map(|at| call.arguments.get(at).map(|value| lane(value, 0))));
        let old = match call.result {
            &[old] => old,
            _ => self.temporary(second.unwrap_or(Leaf::ZERO).scalar),
        };
        let (one, is_float) = (self.constant(old.scalar, 1), old.scalar.is_float());
        let (operation, value) = match (name.strip_prefix("fetch_").unwrap_or(name), second, third) {
            ("work_item_fence", ..) => return Ok(true),
            ("load", ..) => return self.atomic(Update::Read, old, address, old, call.is_local).map(|()| true),
            ("cmpxchg", Some(expected), Some(new)) => {
                return self
                    .atomic(Update::IfEqual(expected.register), old, address, new, call.is_local)
                    .map(|()| true);
            }
            ("compare_exchange_strong" | "compare_exchange_weak", Some(place), Some(new)) => {
                let [expected, found] = [(); 2].map(|()| self.temporary(new.scalar));
                self.load(expected, place, 0);
                self.atomic(Update::IfEqual(expected.register), found, address, new, call.is_local)?;
                self.store(found, place, 0);
                self.compare(IntPredicate::Eq, old, found, expected);
                return Ok(true);
            }
            ("inc", ..) => (Add, one),
            ("dec", ..) => (Sub, one),
            ("xchg" | "exchange" | "store" | "init", Some(value), _) => (Exchange, value),
            ("add", Some(value), _) => (if is_float { FAdd } else { Add }, value),
            ("sub", Some(value), _) => (if is_float { FSub } else { Sub }, value),
            ("min", Some(value), _) => ([UMin, Min, FMin][usize::from(signed) + usize::from(is_float)], value),
            ("max", Some(value), _) => ([UMax, Max, FMax][usize::from(signed) + usize::from(is_float)], value),
            ("and", Some(value), _) => (And, value),
            ("or", Some(value), _) => (Or, value),
            ("xor", Some(value), _) => (Xor, value),
            _ => return Ok(false),
        };
        self.atomic(Update::Apply(operation), old, address, value, call.is_local).map(|()| true)
    }

    fn dot(&mut self, a: &[Leaf], b: &[Leaf]) -> Option<Leaf> {
        let products: Vec<_> = a.iter().zip(b).map(|(&a, &b)| self.compute(Opcode::FMul, a, b)).collect();
        products.into_iter().reduce(|sum, product| self.compute(Opcode::FAdd, sum, product))
    }

    /// Computed in double precision, and rounded once.
    fn geometry(&mut self, name: &str, call: Call) -> Option<()> {
        let mut widen = |&from: &Leaf| {
            let to = self.temporary(Scalar::Double);
            self.cast(Opcode::FpExt, to, from);
            to
        };
        let vectors: Vec<Vec<_>> =
            call.arguments.iter().map(|vector| vector.iter().map(&mut widen).collect()).collect();
        let (root, to) = (library::real("sqrt")?, *call.result.first()?);
        match (name, &vectors[..]) {
            ("dot", [a, b]) => self.dot(a, b).map(|sum| self.cast(Opcode::FpTrunc, to, sum)),
            ("length", [a]) => self.dot(a, a).map(|sum| self.apply(root, true, to, &[sum])),
            ("distance", [a, b]) => {
                let apart: Vec<_> = a.iter().zip(b).map(|(&a, &b)| self.compute(Opcode::FSub, a, b)).collect();
                self.dot(&apart, &apart).map(|sum| self.apply(root, true, to, &[sum]))
            }
            ("normalize", [a]) => self.dot(a, a).map(|sum| {
                let scale = Function::Real(|[a, sum, _]| if sum == 0.0 { a } else { a / sum.sqrt() });
                call.result.iter().zip(a).for_each(|(&to, &a)| self.apply(scale, true, to, &[a, sum]));
            }),
            // A fourth element stays zero.
            ("cross", [a, b]) => call.result.iter().take(3).enumerate().try_for_each(|(at, &to)| {
                let (next, last) = ((at + 1) % 3, (at + 2) % 3);
                let plus = self.compute(Opcode::FMul, *a.get(next)?, *b.get(last)?);
                let minus = self.compute(Opcode::FMul, *a.get(last)?, *b.get(next)?);
                self.apply(Function::Real(|[a, b, _]| a - b), true, to, &[plus, minus]);
                Some(())
            }),
            _ => None,
        }
    }

    fn choice(&mut self, name: &str, call: Call) -> Option<()> {
        let function: fn([i128; 3], u32) -> i128 = match (name, call.arguments, call.result) {
            ("bitselect", ..) => |[a, b, mask], _| a & !mask | b & mask,
            ("select", _, [_]) => |[a, b, condition], _| if condition != 0 { b } else { a },
            ("select", ..) => |[a, b, condition], _| if condition < 0 { b } else { a },
            ("any" | "all", [vector], &[to]) => {
                let opcode = if name == "any" { Opcode::Or } else { Opcode::And };
                let all = vector.iter().copied().reduce(|a, b| self.compute(opcode, a, b))?;
                self.apply(Function::Integer(|[a, ..], _| (a < 0).into()), true, to, &[all]);
                return Some(());
            }
            ("shuffle" | "shuffle2", [sources @ .., mask], _) => {
                let sources = sources.concat();
                for (&to, &index) in call.result.iter().zip(mask) {
                    let highest = self.constant(index.scalar, sources.len().next_power_of_two() as u128 - 1);
                    let index = self.compute(Opcode::And, index, highest);
                    for (&source, at) in sources.iter().zip(0..) {
                        let is_chosen = self.equals(index, at);
                        self.select(to, is_chosen, source, to);
                    }
                }
                return Some(());
            }
            _ => return None,
        };
        self.each_lane(Some(Function::Integer(function)), true, call).then_some(())
    }

    /// A function that stores a second result through a pointer.
    fn two_results(&mut self, name: &str, call: Call) -> Option<()> {
        let [values, place] = call.arguments else { return None };
        let (first, second) = match name {
            "sincos" => ("sin", "cos"),
            "modf" => ("modf.part", "trunc"),
            "frexp" => ("frexp.mant", "frexp.exp"),
            _ => ("", "floor"),
        };
        for ((&to, &from), at) in call.result.iter().zip(values).zip(0..) {
            match library::real(first) {
                Some(function) => self.apply(function, true, to, &[from]),
                None => self.fraction(to, from),
            }
            let other = self.temporary(if name == "frexp" { Scalar::Integer(32) } else { from.scalar });
            self.apply(library::real(second)?, true, other, &[from]);
            self.store(other, lane(place, 0), at * u64::from(other.scalar.size()));
        }
        Some(())
    }

    /// `vload4`, `vstore_half` and the like.
    fn transfer(&mut self, name: &str, call: Call) -> Option<()> {
        let (values, index, base) = match call.arguments {
            [index, base] => (call.result, index, base),
            [values, index, base] => (&values[..], index, base),
            _ => return None,
        };
        if name.contains("_rt") && !name.ends_with("_rte") {
            return None;
        }
        let stored = if name.contains("_half") { Scalar::Half } else { values.first()?.scalar };
        let count = if name.contains("a_half") { values.len().next_power_of_two() } else { values.len() };
        let address = self.element_address(lane(base, 0), lane(index, 0), u64::from(stored.size()) * count as u64);
        for (&value, offset) in values.iter().zip((0..).step_by(stored.size() as usize)) {
            let (in_memory, opcode) =
                (self.temporary(stored), if stored == value.scalar { Opcode::BitCast } else { Opcode::FpExt });
            if name.starts_with("vload") {
                self.load(in_memory, address, offset);
                self.cast(opcode, value, in_memory);
            } else {
                self.cast(opcode, in_memory, value);
                self.store(in_memory, address, offset);
            }
        }
        Some(())
    }

    /// `name` is what follows `convert_`, such as `uchar4_sat_rte`.
    fn conversion(&mut self, name: &str, signed: bool, call: Call) -> bool {
        let (signs, rounding) = ([signed, !name.starts_with('u')], name.rsplit_once("_rt").map(|(_, mode)| mode));
        call.lanes().all(|(to, operands)| {
            let &[from] = &operands[..] else { return false };
            let function = match (from.scalar.is_float(), to.scalar.is_float(), rounding) {
                (false, false, _) if name.contains("_sat") => Function::Saturating(|[a, ..], _| a),
                (false, false, _) => Function::Integer(|[a, ..], _| a),
                (false, true, None | Some("e")) => {
                    self.cast(if signed { Opcode::SiToFp } else { Opcode::UiToFp }, to, from);
                    return true;
                }
                (true, true, None | Some("e")) | (true, false, None | Some("z")) => Function::Real(|[a, ..]| a),
                (true, false, Some("e")) => Function::Real(|[a, ..]| a.round_ties_even()),
                (true, false, Some("p")) => Function::Real(|[a, ..]| a.ceil()),
                (true, false, Some("n")) => Function::Real(|[a, ..]| a.floor()),
                _ => return false,
            };
            self.convert(function, signs, to, &[from]);
            true
        })
    }
}
