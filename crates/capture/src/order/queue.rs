//! Held segments, which leave in time order.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use super::{JITTER, OwnedPacket, causal_order};
use crate::{Nanos, Repairs, Segment};

#[derive(Debug)]
pub(super) struct Held {
    /// The segment's own time, or a slightly later one that keeps it behind an earlier segment.
    pub sort_time: Nanos,
    /// How many segments were held before it. This breaks ties.
    pub number: u64,
    /// Whether it came late by more than jitter, which counts as a fault of the capture.
    pub is_reordered: bool,
    pub packet: OwnedPacket,
}

impl Held {
    /// Unlike [`Ord`], this lets TCP decide between equal times. That is no total order.
    fn goes_before(&self, other: &Self) -> bool {
        let by_cause = || causal_order(&self.packet.segment(), &other.packet.segment());
        let order = self.sort_time.cmp(&other.sort_time).then_with(by_cause);
        order.then(self.number.cmp(&other.number)).is_lt()
    }
}

impl Ord for Held {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.sort_time, self.number).cmp(&(other.sort_time, other.number))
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
///
/// With a heap alone, `flows` takes 13 % more instructions on a transfer whose two directions were
/// written in turns, and could not tell which segments were late.
#[derive(Debug, Default)]
pub(super) struct Queue {
    in_order: VecDeque<Held>,
    late: BinaryHeap<Reverse<Held>>,
    /// The captured payload of the held datagrams, in bytes.
    pub payload_held: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.in_order.len() + self.late.len()
    }

    pub fn push(&mut self, mut held: Held) {
        self.payload_held += held.packet.payload_held();
        match self.in_order.back() {
            // Within one interface, the file's order breaks ties.
            Some(newest)
                if held.sort_time < newest.sort_time
                    || !self.late.is_empty() && held.goes_before(newest) =>
            {
                held.is_reordered = held.sort_time + JITTER < newest.sort_time;
                self.late.push(Reverse(held));
            }
            _ => self.in_order.push_back(held),
        }
    }

    /// Takes out the earliest segment, if its sort time is `latest` or before.
    pub fn pop_through(&mut self, latest: Nanos) -> Option<OwnedPacket> {
        let packet = self.earliest_through(latest)?;
        self.payload_held -= packet.payload_held();
        Some(packet)
    }

    fn earliest_through(&mut self, latest: Nanos) -> Option<OwnedPacket> {
        let first = self.in_order.front();
        match self.late.peek() {
            Some(Reverse(late)) if first.is_none_or(|first| late.goes_before(first)) => {
                let Reverse(mut late) = (late.sort_time <= latest).then(|| self.late.pop())??;
                if late.is_reordered {
                    late.packet.fields.repairs |= Repairs::REORDERED;
                }
                Some(late.packet)
            }
            _ => Some(
                self.in_order
                    .pop_front_if(|first| first.sort_time <= latest)?
                    .packet,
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
        Some(&mut self.in_order[index.ok()?].packet.fields)
    }
}
