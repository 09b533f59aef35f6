//! What gives way when the table is full: first detail, then the connections that matter least.

use whichcca_capture::{Count, Nanos};

use super::Tracker;
use super::entry::Entry;
use crate::Connection;
use crate::time::SECOND;

/// Memory is added up after at least this many packets.
pub(super) const AUDIT_PACKETS: usize = 1 << 16;
/// Steps are not thinned below two runs of half this many, which still show a sawtooth.
const MIN_STEPS: usize = 128;
/// A small connection that was silent for this long leaves before any steps are thinned.
const DORMANT: Nanos = 60 * SECOND;
/// A connection with less payload is too short to show an algorithm.
const BULK: u64 = 100_000;

/// Connections that were reported early to stay within [`crate::Settings`]. If more of their
/// packets follow, those make a new connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evictions {
    /// Connections that never got past the handshake, which go first.
    pub half_open: u64,
    /// The others: first the small ones, and of each kind the longest idle.
    pub idle: u64,
    /// No eviction, but also left out: datagrams that were taken for QUIC, and proved not to be.
    pub not_quic: Count,
}

/// The order in which connections leave.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rank {
    Closed,
    HalfOpen,
    Small,
    Bulk,
}

impl Rank {
    fn of(entry: &Entry) -> Self {
        if entry.is_closed() {
            Self::Closed
        } else if entry.is_half_open() {
            Self::HalfOpen
        } else if entry.payload_bytes() < BULK {
            Self::Small
        } else {
            Self::Bulk
        }
    }
}

impl Tracker {
    fn bytes(&self) -> usize {
        self.open().map(|(_, entry)| entry.bytes()).sum()
    }

    #[cold]
    pub(super) fn audit(&mut self, done: &mut dyn FnMut(Connection)) {
        self.until_audit = AUDIT_PACKETS.max(self.slots.len());
        let limit = self.settings.max_bytes;
        if self.bytes() <= limit {
            return;
        }
        let now = self.open().map(|(_, entry)| entry.last()).max();
        let dormant_since = now.unwrap_or(0) - DORMANT;
        for slot in 0..self.slots.len() {
            if self.slots[slot]
                .as_ref()
                .is_some_and(|entry| match Rank::of(entry) {
                    Rank::Closed => true,
                    Rank::HalfOpen | Rank::Small => entry.last() < dormant_since,
                    Rank::Bulk => false,
                })
            {
                self.evict_one(slot, done);
            }
        }
        let mut steps = self.settings.max_steps;
        while self.bytes() > limit {
            if steps <= MIN_STEPS {
                return self.evict(done);
            }
            steps = (steps / 2).max(MIN_STEPS);
            for entry in self.slots.iter_mut().flatten() {
                entry.thin_to(steps);
            }
        }
    }

    /// Shrinks the table to three quarters of both limits, so that the search is paid for rarely.
    #[cold]
    pub(super) fn evict(&mut self, done: &mut dyn FnMut(Connection)) {
        let (mut ranks, mut total): ([Vec<_>; 4], _) = (Default::default(), 0);
        for (slot, entry) in self.open() {
            ranks[Rank::of(entry) as usize].push((entry.last(), slot));
            total += entry.bytes();
        }
        // The newest small connections may be bulk ones that have just begun.
        let [.., small, bulk] = &mut ranks;
        small.sort_unstable();
        bulk.extend(small.drain(small.len() - small.len().div_ceil(16)..));
        for mut rank in ranks {
            rank.sort_unstable();
            for (_, slot) in rank {
                if total <= self.settings.max_bytes / 4 * 3
                    && self.len() <= self.settings.max_connections / 4 * 3
                {
                    return;
                }
                total -= self.evict_one(slot, done);
            }
        }
    }

    /// Gives the memory freed.
    fn evict_one(&mut self, slot: usize, done: &mut dyn FnMut(Connection)) -> usize {
        let Some(entry) = &self.slots[slot] else {
            return 0;
        };
        match Rank::of(entry) {
            Rank::Closed => {}
            Rank::HalfOpen => self.evictions.half_open += 1,
            Rank::Small | Rank::Bulk => self.evictions.idle += 1,
        }
        let bytes = entry.bytes();
        self.release(slot, done);
        bytes
    }
}
