//! Follows one value at a time through a function.

use super::graph::Graph;
use super::{Action, Arrival, Convention, Path, Slot, Step};

/// Each value may take this many steps, and all values together this many more for each step of the function. That
/// keeps the work linear; compiled code stays far below it.
const ALLOWANCE: usize = 256;

/// Registers in the low half, and the entries of [`Walker::slots`] in the high half.
type Places = u64;
const SLOTS: Places = !0 << 32;

/// The places that hold the value on entry to a step.
#[derive(Clone, Copy, Default)]
struct State {
    step: u32,
    held: Places,
    /// How far the stack pointer has moved since the value was made.
    stack: i32,
}

#[derive(Default)]
pub(super) struct Walker {
    arrivals: Vec<Arrival>,
    /// For each branch target, the last value that came by and the places where it has been seen there.
    seen: Vec<(u32, Places)>,
    slots: Vec<Slot>,
    pending: Vec<State>,
    after_doubtful_calls: Vec<State>,
    at_dispatches: State,
    at_calls: Places,
    budget: usize,
}

struct Walk<'a> {
    steps: &'a [Step],
    graph: &'a Graph,
    convention: Convention,
    high: u32,
}

impl Walker {
    /// Finds the low parts that each value reaches. An origin is the step after the value is made, and its register.
    pub fn follow_all(
        &mut self,
        steps: &[Step],
        graph: &Graph,
        convention: Convention,
        origins: impl Iterator<Item = (u32, u8)>,
    ) -> &mut [Arrival] {
        self.arrivals.clear();
        self.seen.clear();
        self.seen.resize(steps.len(), (0, 0));
        self.budget = ALLOWANCE * steps.len();
        for (high, (step, register)) in (0..).zip(origins) {
            self.budget += ALLOWANCE;
            self.follow(&Walk { steps, graph, convention, high }, State { step, held: 1 << register, stack: 0 });
        }
        &mut self.arrivals
    }

    fn follow(&mut self, walk: &Walk<'_>, origin: State) {
        self.slots.clear();
        self.after_doubtful_calls.clear();
        (self.at_dispatches, self.at_calls) = (State::default(), 0);
        self.pending.push(origin);
        self.drain(walk, Path::Certain);
        let mut dispatched = 0;
        for path in [Path::Dispatched, Path::Likely] {
            if path == Path::Likely {
                self.pending.append(&mut self.after_doubtful_calls);
                self.drain(walk, path);
            }
            while dispatched != self.at_dispatches.held {
                dispatched = self.at_dispatches.held;
                self.enter_orphans(walk, self.at_dispatches, path);
            }
        }
        self.enter_orphans(walk, State { held: self.at_calls, ..State::default() }, Path::Unwinding);
    }

    fn enter_orphans(&mut self, walk: &Walk<'_>, state: State, path: Path) {
        if state.held != 0 {
            self.pending.extend(walk.graph.orphans.iter().take(self.budget).map(|&step| State { step, ..state }));
            self.drain(walk, path);
        }
    }

    fn drain(&mut self, walk: &Walk<'_>, path: Path) {
        while let Some(state) = self.pending.pop() {
            self.run(walk, state, path);
        }
    }

    fn run(&mut self, walk: &Walk<'_>, State { step: first, mut held, mut stack }: State, path: Path) {
        for index in first as usize..walk.steps.len() {
            let Some(budget) = self.budget.checked_sub(1) else { return };
            self.budget = budget;
            let marks = walk.graph.marks[index];
            if marks.is_target {
                let seen = &mut self.seen[index];
                let before = if seen.0 == walk.high { seen.1 } else { 0 };
                *seen = (walk.high, before | held);
                held &= !before;
            }
            if held == 0 {
                return;
            }
            let assign = |to: Places, from: Places| if held & from == 0 { held & !to } else { held | to };
            match walk.steps[index].action {
                Action::Write(registers) => held &= !Places::from(registers),
                Action::Copy { to, from } => held = assign(1 << to, 1 << from),
                Action::Spill { from, slot } => {
                    held = assign(self.place(slot, stack, held >> from & 1 != 0), 1 << from)
                }
                Action::Reload { to, slot } => held = assign(1 << to, self.place(slot, stack, false)),
                Action::Overwrite(slot) => held &= !self.place(slot, stack, false),
                Action::MoveStack(distance) => stack = stack.wrapping_add(distance),
                Action::Low { bases, index: low } => {
                    if held & Places::from(bases) != 0 {
                        self.arrivals.push(Arrival { low, path, high: walk.high });
                    }
                }
                Action::Call => {
                    let preserved = held & (SLOTS | Places::from(walk.convention.preserved));
                    self.at_calls |= preserved;
                    held = if marks.doubtful { preserved } else { held & !Places::from(walk.convention.results) };
                    if marks.doubtful && path == Path::Certain {
                        return self.after_doubtful_calls.push(State { step: index as u32 + 1, held, stack });
                    }
                }
                Action::Branch(step) => self.pending.push(State { step, held, stack }),
                Action::Dispatch => {
                    self.at_dispatches = State { step: 0, held: self.at_dispatches.held | held, stack };
                    return;
                }
                Action::Stop => return,
            }
        }
    }

    /// The bit of a slot, or none if it has never held the value and is not to be `added`.
    fn place(&mut self, slot: Slot, stack: i32, added: bool) -> Places {
        let slot = match slot {
            Slot::Stack(offset) => Slot::Stack(offset.wrapping_add(stack)),
            Slot::Frame(_) => slot,
        };
        let index = self.slots.iter().position(|&known| known == slot).or_else(|| {
            (added && self.slots.len() < SLOTS.count_ones() as usize).then(|| {
                self.slots.push(slot);
                self.slots.len() - 1
            })
        });
        index.map_or(0, |index| 1 << (SLOTS.trailing_zeros() as usize + index))
    }
}
