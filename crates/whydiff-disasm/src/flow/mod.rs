//! Finds the addresses that two instructions make together: a high part, and a low part that is added to it.
//!
//! An architecture describes a function as [`Action`]s. Each high part is then followed forward, through branches,
//! copies and stack slots, to the low parts that it reaches. A pair is certain when a path of certain edges joins it
//! and no other value arrives that way. Edges that the code alone cannot prove (see [`graph`]) give likely pairs.

mod graph;
mod walk;

use std::collections::BTreeSet;

use crate::Role;
use crate::machine::Scan;

/// A set of general registers, one bit each.
pub(crate) type Registers = u32;

/// A place in the stack frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    /// Relative to the stack pointer.
    Stack(i32),
    /// Relative to the frame pointer.
    Frame(i32),
}

/// One effect of an instruction.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Write(Registers),
    Copy {
        to: u8,
        from: u8,
    },
    Spill {
        from: u8,
        slot: Slot,
    },
    Reload {
        to: u8,
        slot: Slot,
    },
    Overwrite(Slot),
    MoveStack(i32),
    /// Adds to one of `bases`. The number is an index into [`Flow::lows`].
    Low {
        bases: Registers,
        index: u32,
    },
    Call,
    /// May go to this offset; once the graph is linked, to this step.
    Branch(u32),
    /// Goes to a computed place, perhaps in this function.
    Dispatch,
    /// Control does not go on to the next instruction.
    Stop,
}

#[derive(Clone, Copy)]
struct Step {
    offset: u32,
    action: Action,
}

/// An instruction that leaves part of an address in a register.
#[derive(Clone, Copy)]
pub(crate) struct High {
    pub offset: u32,
    pub register: u8,
    pub value: u64,
    pub field: u32,
    /// It is not relative to anything, so it may as well be part of a number.
    pub absolute: bool,
}

/// An instruction that would complete an address, if its base held a high part.
#[derive(Clone, Copy)]
pub(crate) struct Low {
    pub offset: u32,
    pub role: Role,
    pub addend: i64,
    pub field: u128,
}

/// How sure a path is, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    Certain,
    /// Into a case of a switch. It counts as certain: an address there that misses a move must not pass as a number.
    Dispatched,
    Likely,
    Unwinding,
}

/// A high part that reaches a low part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    low: u32,
    path: Path,
    high: u32,
}

/// A high part and a low part that belong together, as indices.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub high: usize,
    pub low: usize,
    pub certain: bool,
}

/// What a call does to registers.
#[derive(Clone, Copy)]
pub(crate) struct Convention {
    /// Those that hold something new afterwards. GCC keeps values in the other scratch registers across calls to
    /// functions that it can see, and no compiler reads one that a call may have spoiled.
    pub results: Registers,
    /// Those that every callee preserves.
    pub preserved: Registers,
}

/// The description of one function, and the buffers to solve it.
#[derive(Default)]
pub(crate) struct Flow {
    steps: Vec<Step>,
    pub highs: Vec<High>,
    /// For each high part, the step after it.
    starts: Vec<u32>,
    pub lows: Vec<Low>,
    /// After [`Self::solve`]: in the order of their low parts. Pairs that share one agree on the value.
    pub pairs: Vec<Pair>,
    graph: graph::Graph,
    walker: walk::Walker,
    outcomes: Vec<(Role, u64)>,
}

impl Flow {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.highs.clear();
        self.starts.clear();
        self.lows.clear();
        self.pairs.clear();
    }

    #[inline]
    pub fn push(&mut self, offset: u32, action: Action) {
        self.steps.push(Step { offset, action });
    }

    pub fn write(&mut self, offset: u32, register: u32) {
        self.push(offset, Action::Write(1 << register));
    }

    pub fn high(&mut self, high: High) {
        self.write(high.offset, high.register.into());
        self.highs.push(high);
        self.starts.push(self.steps.len() as u32);
    }

    pub fn low(&mut self, bases: Registers, low: Low) {
        self.push(low.offset, Action::Low { bases, index: self.lows.len() as u32 });
        self.lows.push(low);
    }

    /// A direct jump. `target` is `None` if it leaves the function.
    pub fn jump(&mut self, offset: u32, target: Option<u32>, conditional: bool) {
        if let Some(target) = target {
            self.push(offset, Action::Branch(target));
        }
        if !conditional {
            self.push(offset, Action::Stop);
        }
    }

    /// Fills [`Self::pairs`].
    pub fn solve(&mut self, convention: Convention) {
        if self.highs.is_empty() || self.lows.is_empty() {
            return;
        }
        self.graph.link(&mut self.steps);
        let origins = self.highs.iter().zip(&self.starts).map(|(high, &start)| (start, high.register));
        let arrivals = self.walker.follow_all(&self.steps, &self.graph, convention, origins);
        arrivals.sort_unstable();
        let sum = |arrival: &Arrival| {
            self.highs[arrival.high as usize].value.wrapping_add_signed(self.lows[arrival.low as usize].addend)
        };
        let mut proved: Option<BTreeSet<u64>> = None;
        for rivals in arrivals.chunk_by(|a, b| a.low == b.low) {
            let low = rivals[0].low as usize;
            let high = |arrival: &Arrival| &self.highs[arrival.high as usize];
            let mut surest = rivals.iter().take_while(|arrival| arrival.path == rivals[0].path);
            let nearest_before = surest.clone().filter(|arrival| high(arrival).offset < self.lows[low].offset).last();
            // An exception handler mostly works on an address that the function has made before.
            let mut is_proved = |arrival: &&Arrival| {
                let certain = || arrivals.iter().filter(|arrival| arrival.path == Path::Certain).map(sum).collect();
                proved.get_or_insert_with(certain).contains(&sum(arrival))
            };
            let familiar = surest
                .clone()
                .filter(|arrival| arrival.path > Path::Dispatched && rivals.len() > 1)
                .find(|a| is_proved(a));
            let chosen = high(familiar.or(nearest_before).unwrap_or(&rivals[0]));
            let agrees = |arrival: &Arrival| high(arrival).value == chosen.value;
            let certain = rivals[0].path <= Path::Dispatched && surest.all(agrees);
            let agreeing = rivals.iter().filter(|arrival| agrees(arrival));
            self.pairs.extend(agreeing.map(|arrival| Pair { high: arrival.high as usize, low, certain }));
        }
    }

    /// Solves, and records both halves of every pair and the high parts that are left over.
    pub fn refer(&mut self, convention: Convention, address_mask: u64, scan: &mut Scan<'_>) {
        self.solve(convention);
        let alone = |high: &High| (if high.absolute { Role::Possible } else { Role::LoneHighPart }, high.value);
        self.outcomes.clear();
        self.outcomes.extend(self.highs.iter().map(alone));
        // Backwards, so that a likely high part ends up with the target of its first partner.
        for sharing in self.pairs.chunk_by(|a, b| a.low == b.low).rev() {
            let (high, low) = (self.highs[sharing[0].high], self.lows[sharing[0].low]);
            let certain = sharing[0].certain && !high.absolute;
            let target = high.value.wrapping_add_signed(low.addend) & address_mask;
            scan.refer(low.offset, if certain { low.role } else { Role::Possible }, target, low.field);
            for pair in sharing {
                let outcome = &mut self.outcomes[pair.high];
                if certain {
                    *outcome = (Role::HighPart, high.value);
                } else if outcome.0 != Role::HighPart {
                    *outcome = (Role::Possible, target);
                }
            }
        }
        for (high, &(role, target)) in self.highs.iter().zip(&self.outcomes) {
            scan.refer(high.offset, role, target, high.field.into());
        }
    }
}
