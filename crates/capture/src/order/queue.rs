//! Held segments, which leave in time order.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use super::{JITTER, OwnedSegment, causal_order};
use crate::{Nanos, Repairs, Segment};

#[derive(Debug)]
pub(super) struct Held {
    /// The time that it is sorted by: its own, or a little later to keep it behind another segment.
    pub place: Nanos,
    /// How many segments were held before it. This breaks ties.
    pub number: u64,
    /// Whether more than jitter made it late.
    pub is_far_behind: bool,
    pub segment: OwnedSegment,
}

impl Held {
    fn goes_before(&self, other: &Self) -> bool {
        let by_cause = || causal_order(&self.segment.get(), &other.segment.get());
        let order = self.place.cmp(&other.place).then_with(by_cause);
        order.then(self.number.cmp(&other.number)).is_lt()
    }
}

impl Ord for Held {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.place, self.number).cmp(&(other.place, other.number))
    }
}

impl PartialOrd for Held {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Held {}

/// A priority queue in which a segment that comes in order costs no search.
#[derive(Debug, Default)]
pub(super) struct Queue {
    in_order: VecDeque<Held>,
    late: BinaryHeap<Reverse<Held>>,
    /// The captured payload of the datagrams among them, in bytes.
    pub payload_held: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.in_order.len() + self.late.len()
    }

    pub fn push(&mut self, mut held: Held) {
        self.payload_held += held.segment.payload_held();
        match self.in_order.back() {
            // Within one interface, the file's order breaks ties.
            Some(newest)
                if held.place < newest.place
                    || !self.late.is_empty() && held.goes_before(newest) =>
            {
                held.is_far_behind = held.place + JITTER < newest.place;
                self.late.push(Reverse(held));
            }
            _ => self.in_order.push_back(held),
        }
    }

    /// Takes out the earliest segment, if its place is `latest` or before.
    pub fn pop_through(&mut self, latest: Nanos) -> Option<OwnedSegment> {
        let segment = self.earliest_through(latest)?;
        self.payload_held -= segment.payload_held();
        Some(segment)
    }

    fn earliest_through(&mut self, latest: Nanos) -> Option<OwnedSegment> {
        let first = self.in_order.front();
        match self.late.peek() {
            Some(Reverse(late)) if first.is_none_or(|first| late.goes_before(first)) => {
                let Reverse(mut late) = (late.place <= latest).then(|| self.late.pop())??;
                if late.is_far_behind {
                    late.segment.fields.repairs |= Repairs::REORDERED;
                }
                Some(late.segment)
            }
            _ => Some(
                self.in_order
                    .pop_front_if(|first| first.place <= latest)?
                    .segment,
            ),
        }
    }

    /// Moves the segments from `number` on into a queue of their own.
    pub fn split_off(&mut self, number: u64) -> Self {
        let Self { in_order, late, .. } = std::mem::take(self);
        let mut all: Vec<_> = late
            .into_iter()
            .map(|late| late.0)
            .chain(in_order)
            .collect();
        all.sort_unstable_by_key(|held| held.number);
        let mut later = Self::default();
        for held in all {
            match held.number < number {
                true => self.push(held),
                false => later.push(held),
            }
        }
        later
    }

    /// The segment with this number, if it came in order and is still held.
    pub fn find(&mut self, number: u64) -> Option<&mut Segment<'static>> {
        let index = self
            .in_order
            .binary_search_by_key(&number, |held| held.number);
        Some(&mut self.in_order[index.ok()?].segment.fields)
    }
}
