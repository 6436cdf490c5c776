//! Where the members of two archives that are read at once wait for their namesakes.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use foldhash::HashMap;

/// A side that is this far past its last member that found a namesake waits for the other.
const LEAD: usize = 16 << 20;
/// A member of this size or more is in a temporary file of its own.
pub(super) const LARGE: usize = 32 << 20;
/// Past this much memory on one side, its oldest members stop waiting.
const MOST_HELD: usize = 64 << 20;

/// The content of one member.
pub(super) struct Data {
    pub(super) side: usize,
    /// Where it starts in its archive.
    pub(super) start: usize,
    pub(super) bytes: Bytes,
}

impl Data {
    fn end(&self) -> usize {
        self.start + self.bytes.len()
    }
}

pub(super) enum Outcome {
    /// The member and its namesake.
    Met([Data; 2]),
    /// The members that will not meet theirs. There may be none.
    Alone(Vec<Data>),
}

#[derive(Default)]
pub(super) struct Meeting {
    lanes: Mutex<[Lane; 2]>,
    may_go_on: Condvar,
}

#[derive(Default)]
struct Lane {
    /// Each member that no namesake has reached yet: where it ends, and its data while that still waits.
    passed: HashMap<Bytes, (usize, Option<Data>)>,
    /// The names of those in memory, oldest first.
    queue: VecDeque<Bytes>,
    held: usize,
    position: usize,
    /// Where the last member ends whose name the other side has too.
    matched: usize,
    is_waiting: bool,
    has_left: bool,
}

impl Lane {
    fn lead(&self) -> usize {
        self.position - self.matched
    }

    fn hold(&mut self, name: Bytes, data: Data) -> Vec<Data> {
        if data.bytes.len() < LARGE {
            self.held += data.bytes.len();
            self.queue.push_back(name.clone());
        }
        self.passed.insert(name, (data.end(), Some(data)));
        let mut oldest = Vec::new();
        while self.held > MOST_HELD
            && let Some(name) = self.queue.pop_front()
        {
            let data = self.passed.get_mut(&name).and_then(|(_, data)| data.take());
            oldest.extend(data.inspect(|data| self.held -= data.bytes.len()));
        }
        oldest
    }
}

/// Where both sides have a long lead, one has members that the other lacks. Then both go on until they meet again.
fn is_ahead(lanes: &[Lane; 2], side: usize, lead: usize) -> bool {
    lanes[side].lead() > lead && lanes[1 - side].lead() <= LEAD && !lanes[1 - side].has_left
}

impl Meeting {
    fn lanes(&self) -> MutexGuard<'_, [Lane; 2]> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings a member, whose name its side has not brought before. Blocks while that side is far ahead.
    pub(super) fn bring(&self, name: Bytes, data: Data) -> Outcome {
        let (side, other, mut lanes) = (data.side, 1 - data.side, self.lanes());
        lanes[side].position = data.end();
        let outcome = match lanes[other].passed.remove(&name) {
            Some((end, namesake)) => {
                lanes[side].matched = data.end();
                lanes[other].matched = lanes[other].matched.max(end);
                match namesake {
                    Some(namesake) => {
                        lanes[other].held -= Some(namesake.bytes.len()).filter(|&size| size < LARGE).unwrap_or(0);
                        Outcome::Met([data, namesake])
                    }
                    None => Outcome::Alone(vec![data]),
                }
            }
            None => Outcome::Alone(lanes[side].hold(name, data)),
        };
        // Waking it at half the lead saves waking it for each member.
        if lanes[other].is_waiting && !is_ahead(&lanes, other, LEAD / 2) {
            self.may_go_on.notify_all();
        }
        lanes[side].is_waiting = true;
        let waited = self.may_go_on.wait_while(lanes, |lanes| is_ahead(lanes, side, LEAD));
        waited.unwrap_or_else(PoisonError::into_inner)[side].is_waiting = false;
        outcome
    }

    /// Says that `side` will bring no more.
    pub(super) fn leave(&self, side: usize) {
        self.lanes()[side].has_left = true;
        self.may_go_on.notify_all();
    }

    /// The members that are still waiting.
    pub(super) fn take_rest(&self) -> Vec<Data> {
        self.lanes().iter_mut().flat_map(|lane| lane.passed.drain()).filter_map(|(_, (_, data))| data).collect()
    }
}
