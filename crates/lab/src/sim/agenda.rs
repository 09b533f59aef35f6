//! The events that lie ahead, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::time::Nanos;

/// Events with the same time keep the order in which they were pushed.
///
/// An event holds a whole packet, so events stay in their slots and only small keys are sorted.
/// With a `BTreeMap` of events, runs of the lab's own stack take 15 to 20 % longer.
pub(super) struct Agenda<E> {
    /// Each event's time, its number in the order of pushing, and its slot.
    keys: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    slots: Vec<Option<E>>,
    free_slots: Vec<usize>,
    pushed: u64,
}

impl<E> Agenda<E> {
    pub fn new() -> Self {
        Self {
            keys: BinaryHeap::new(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            pushed: 0,
        }
    }

    pub fn push(&mut self, time: Nanos, event: E) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(event);
        self.pushed += 1;
        self.keys.push(Reverse((time, self.pushed, slot)));
    }

    /// Takes the next event and its time, unless that is after `end`.
    pub fn pop_until(&mut self, end: Nanos) -> Option<(Nanos, E)> {
        let &Reverse((time, _, slot)) = self.keys.peek()?;
        if time > end {
            return None;
        }
        self.keys.pop();
        self.free_slots.push(slot);
        Some((time, self.slots[slot].take()?))
    }
}
