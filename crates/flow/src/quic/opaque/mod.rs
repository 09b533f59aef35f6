//! The events of a connection without its secrets, from the sizes and times of its datagrams.

mod ack_clock;
mod ack_matcher;
mod ack_sizes;
mod half;
mod timeline;

use whichcca_capture::Nanos;

use self::half::HalfConnection;
use super::events::Events;
use super::segment_size::NEARLY_FULL;
use super::spin::Flip;
use super::{CLIENT, SERVER};
use crate::Direction;

/// A datagram this long has data, whoever sent it. An ACK would need over 100 ranges.
const LONGER_THAN_ACKS: u32 = 300;
/// A shorter datagram has only an ACK or a ping, even from the side that is sending data.
const SHORTEST_DATA: u32 = 64;

/// A record that starts with a 1-RTT packet.
#[derive(Clone, Copy, Debug)]
struct Record {
    time: Nanos,
    len: u32,
    side: u8,
    has_data: bool,
    is_marked: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Opaque {
    records: Vec<Record>,
    /// The side that sent the last full datagram.
    sending: Option<usize>,
    halves: [HalfConnection; 2],
}

impl Opaque {
    #[inline]
    pub fn push(&mut self, side: usize, time: Nanos, len: u32, is_marked: bool) {
        if len >= NEARLY_FULL {
            self.sending = Some(side);
        }
        let least = if self.sending == Some(side) {
            SHORTEST_DATA
        } else {
            LONGER_THAN_ACKS
        };
        self.records.push(Record {
            time,
            len,
            side: side as u8,
            has_data: len >= least,
            is_marked,
        });
    }

    /// The events since the last call, by side. `legs` has the least time from the capture point to
    /// each side and back, and `flips` each side's flips of the spin bit.
    pub fn take_events(&mut self, legs: [Option<Nanos>; 2], flips: &[Vec<Flip>; 2]) -> [Events; 2] {
        let records = std::mem::take(&mut self.records);
        [CLIENT, SERVER].map(|side| self.halves[side].infer(&records, side, legs, &flips[1 - side]))
    }

    pub fn heap_bytes(&self) -> usize {
        self.records.capacity() * size_of::<Record>()
            + self
                .halves
                .iter()
                .map(HalfConnection::heap_bytes)
                .sum::<usize>()
    }

    /// Fills in the bytes that `side` sent, in which retransmissions cannot be told from new data.
    pub fn report(&self, side: usize, direction: &mut Direction) {
        direction.bytes = self.halves[side].end as u64;
    }
}
