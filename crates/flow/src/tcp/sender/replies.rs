//! The receiver's packets with payload: requests, or credit of a protocol above TCP.

use whichcca_capture::Nanos;

use crate::queue::Queue;
use crate::steps::with_slack;

/// Replies on their way to the sender whose times are kept. Further ones are only counted.
const MAX_PENDING: usize = 32;

#[derive(Clone, Debug, Default)]
pub(super) struct Replies {
    /// When each was captured.
    pending: Queue<Nanos>,
    /// Those that count towards the step in progress.
    arrived: u32,
}

impl Replies {
    #[inline(always)]
    pub fn push(&mut self, time: Nanos) {
        if self.pending.len() < MAX_PENDING {
            self.pending.push(time);
        } else {
            self.arrived = self.arrived.wrapping_add(1);
        }
    }

    /// Lets those arrive that the sender had when it sent the data captured at `now`, and tells
    /// whether there were any.
    pub fn arrive(&mut self, now: Nanos, upstream: Nanos) -> bool {
        let (before, horizon) = (self.arrived, now - with_slack(upstream));
        while self.pending.front().is_some_and(|&time| time <= horizon) {
            self.pending.pop();
            self.arrived = self.arrived.wrapping_add(1);
        }
        self.arrived != before
    }

    /// Gives the number that arrived in the step that ends at `now`.
    pub fn end_step(&mut self, now: Nanos, upstream: Nanos) -> u32 {
        self.arrive(now, upstream);
        std::mem::take(&mut self.arrived)
    }

    pub fn heap_bytes(&self) -> usize {
        self.pending.heap_bytes()
    }
}
