//! A function's control flow, as far as its code shows it.
//!
//! Two things do not show. A call may never return, so the edge from a call to code that is also reached in another
//! way is doubtful. And the cases of a jump table and exception handlers have no visible edge at all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Action, Step};

#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub is_target: bool,
    /// On a call: it may not return.
    pub doubtful: bool,
    reached: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    /// One for each step, and one for the end.
    pub marks: Vec<Marks>,
    /// The steps that no visible edge leads to.
    pub orphans: Vec<u32>,
    pending: Vec<u32>,
    calls: BinaryHeap<Reverse<u32>>,
}

impl Graph {
    /// Turns the offsets in branches into step numbers, and finds the doubtful calls and the orphans.
    pub fn link(&mut self, steps: &mut [Step]) {
        self.marks.clear();
        self.marks.resize(steps.len() + 1, Marks::default());
        self.orphans.clear();
        for index in 0..steps.len() {
            if let Action::Branch(offset) = steps[index].action {
                let target = steps.partition_point(|step| step.offset < offset);
                steps[index].action = Action::Branch(target as u32);
                self.marks[target].is_target = true;
            }
        }
        for start in 0..steps.len() {
            if !self.marks[start].reached {
                if start > 0 {
                    self.orphans.push(start as u32);
                    self.marks[start].is_target = true;
                }
                self.reach(steps, start as u32);
            }
        }
    }

    fn reach(&mut self, steps: &[Step], start: u32) {
        self.pending.push(start);
        loop {
            while let Some(first) = self.pending.pop() {
                self.run(steps, first as usize);
            }
            // The earliest first: compilers move calls that do not return to the end.
            let Some(Reverse(call)) = self.calls.pop() else { return };
            self.marks[call as usize].doubtful = self.marks[call as usize + 1].reached;
            self.pending.push(call + 1);
        }
    }

    fn run(&mut self, steps: &[Step], first: usize) {
        for (index, step) in steps.iter().enumerate().skip(first) {
            if std::mem::replace(&mut self.marks[index].reached, true) {
                return;
            }
            match step.action {
                Action::Branch(target) => self.pending.push(target),
                Action::Call if self.marks[index + 1].is_target => return self.calls.push(Reverse(index as u32)),
                Action::Dispatch | Action::Stop => return,
                _ => {}
            }
        }
    }
}
