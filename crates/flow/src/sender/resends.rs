//! Tells new data from retransmissions, overtaken packets and late copies.

use std::collections::VecDeque;
use std::hint::cold_path;

use whichcca_capture::Nanos;

use super::rtt::RttEstimator;
use crate::packet::{Packet, distance};
use crate::queue::Queue;
use crate::time::MILLISECOND;

/// Unacknowledged packets that are remembered; past this the oldest give no RTT sample.
const MAX_OUTSTANDING: usize = 1 << 18;
/// Without ACKs nothing clears them, and they only serve to recognise copies.
const MAX_OUTSTANDING_UNACKED: usize = 1 << 10;
/// Open holes that are remembered; the filling of an older one counts as a retransmission.
const MAX_HOLES: usize = 1 << 12;
/// Retransmissions that are searched for the original of a copy.
const SEARCHED_RESENDS: usize = 64;
/// Without an RTT, a hole filled sooner than this was reordered (Wireshark's default too).
const REORDERING: Nanos = 3 * MILLISECOND;

/// A data packet, or a gap that the next one showed. Positions are offsets into the stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub time: Nanos,
    pub end: i64,
    pub length: u32,
    clock: Option<u32>,
    ip_id: u16,
}

impl Sent {
    #[inline]
    pub fn new(packet: &Packet, end: i64) -> Self {
        Self {
            time: packet.time,
            end,
            length: packet.payload,
            clock: packet.clock(),
            ip_id: packet.ip_id,
        }
    }

    #[inline]
    pub fn start(&self) -> i64 {
        self.end - i64::from(self.length)
    }
}

/// What a packet is that does not start at or past the highest byte sent.
pub(super) enum Old {
    Copy,
    Reordered,
    /// With the time since the first sending, or since the hole showed, if that is remembered.
    Resend(Option<Nanos>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Resends {
    /// First sendings that no ACK or SACK has passed, in order.
    outstanding: Queue<Sent>,
    /// Data that a later packet skipped, in order.
    holes: VecDeque<Sent>,
    /// The retransmissions of about the last RTT, in order of time.
    recent: VecDeque<Sent>,
    recent_bytes: i64,
    /// Data that was skipped and has not turned up.
    pub missing: i64,
}

impl Resends {
    /// Takes a packet that raises the highest byte sent from `high`.
    #[inline(always)]
    pub fn on_new(&mut self, sent: Sent, high: i64, acks_seen: bool) {
        if sent.start() > high {
            self.open_hole(sent, high);
        }
        let count = self.outstanding.len();
        if count >= MAX_OUTSTANDING_UNACKED {
            cold_path();
            if !acks_seen || count >= MAX_OUTSTANDING {
                self.outstanding.pop();
            }
        }
        self.outstanding.push(sent);
    }

    fn open_hole(&mut self, after: Sent, high: i64) {
        let length = after.start() - high;
        self.missing += length;
        if self.holes.len() >= MAX_HOLES {
            self.holes.pop_front();
        }
        self.holes.push_back(Sent {
            end: after.start(),
            length: length.min(u32::MAX.into()) as u32,
            ..after
        });
    }

    /// Forgets what lies below `reached`, and gives the packet that holds the byte before it.
    #[inline(always)]
    pub fn on_reached(&mut self, reached: i64) -> Option<Sent> {
        loop {
            let sent = *self.outstanding.front()?;
            if sent.end <= reached {
                self.outstanding.pop();
            }
            if sent.end >= reached {
                return (sent.start() < reached).then_some(sent);
            }
        }
    }

    /// Forgets the holes that the receiver filled: only the capture missed those.
    #[inline(always)]
    pub fn on_acked(&mut self, acked: i64) {
        if !self.holes.is_empty() {
            self.forget_holes(acked);
        }
    }

    #[cold]
    #[inline(never)]
    fn forget_holes(&mut self, acked: i64) {
        while self.holes.pop_front_if(|hole| hole.end <= acked).is_some() {}
    }

    pub fn classify(
        &mut self,
        sent: Sent,
        rtt: &RttEstimator,
        ip_ids_vary: bool,
        segment_size: u32,
    ) -> Old {
        if let Some(hole) = self.fill_hole(&sent) {
            let delay = sent.time - hole.time;
            let ticks = hole
                .clock
                .zip(sent.clock)
                .map_or(0, |(then, now)| distance(then, now));
            let late = delay >= rtt.floor().map_or(REORDERING, |floor| floor / 4 * 3);
            return if ticks > 0 || ticks == 0 && late {
                Old::Resend(Some(delay))
            } else {
                Old::Reordered
            };
        }
        let holds = |earlier: &&Sent| earlier.start() <= sent.start() && sent.start() < earlier.end;
        let place = self
            .outstanding
            .partition_point(|earlier| earlier.end <= sent.start());
        let first = self.outstanding.get(place).filter(holds);
        let is_original = |earlier: &Sent| {
            let age = sent.time - earlier.time;
            earlier.clock == sent.clock
                && if ip_ids_vary && sent.ip_id != 0 {
                    // Segmenting an offloaded packet numbers the pieces on from its identification.
                    let pieces = earlier.length.div_ceil(segment_size.max(1));
                    u32::from(sent.ip_id.wrapping_sub(earlier.ip_id)) < pieces
                        && age / 2 < rtt.current().max(REORDERING)
                } else if sent.clock.is_some() {
                    age < rtt.current() / 4 * 3
                } else {
                    age < rtt.floor().unwrap_or(REORDERING) / 2
                }
        };
        let resends = self
            .recent
            .iter()
            .rev()
            .take(SEARCHED_RESENDS)
            .filter(holds);
        if first.into_iter().chain(resends).any(is_original) {
            return Old::Copy;
        }
        Old::Resend(first.map(|first| sent.time - first.time))
    }

    /// Takes `sent` out of the first hole that it overlaps, and gives that hole.
    fn fill_hole(&mut self, sent: &Sent) -> Option<Sent> {
        let mut place = self.holes.partition_point(|hole| hole.end <= sent.start());
        let mut first = None;
        while let Some(&hole) = self.holes.get(place).filter(|hole| hole.start() < sent.end) {
            first.get_or_insert(hole);
            self.missing -= hole.end.min(sent.end) - hole.start().max(sent.start());
            self.holes.remove(place);
            for (start, end) in [(hole.start(), sent.start()), (sent.end, hole.end)] {
                if start < end && self.holes.len() < MAX_HOLES {
                    self.holes.insert(
                        place,
                        Sent {
                            end,
                            length: (end - start) as u32,
                            ..hole
                        },
                    );
                    place += 1;
                }
            }
        }
        first
    }

    pub fn on_resend(&mut self, sent: Sent) {
        self.recent.push_back(sent);
        self.recent_bytes += i64::from(sent.length);
    }

    /// The payload retransmitted in the last RTT.
    #[inline(always)]
    pub fn resent_lately(&mut self, now: Nanos, rtt: &RttEstimator) -> i64 {
        if self.recent_bytes != 0 {
            self.forget_resends(now, rtt);
        }
        self.recent_bytes
    }

    #[cold]
    #[inline(never)]
    fn forget_resends(&mut self, now: Nanos, rtt: &RttEstimator) {
        let time = now.saturating_sub(rtt.current());
        while let Some(old) = self
            .recent
            .front()
            .filter(|old| old.time <= time || self.recent.len() > MAX_OUTSTANDING)
        {
            self.recent_bytes -= i64::from(old.length);
            self.recent.pop_front();
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.outstanding.heap_bytes()
            + (self.holes.capacity() + self.recent.capacity()) * size_of::<Sent>()
    }
}
