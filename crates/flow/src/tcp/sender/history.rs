//! The data that is still under way, which tells retransmissions from overtaken packets and copies.

use std::collections::VecDeque;
use std::hint::cold_path;

use whichcca_capture::Nanos;

use crate::DataKind;
use crate::queue::Queue;
use crate::steps::RttEstimator;
use crate::tcp::Packet;
use crate::tcp::seq::ticks_between;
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
    tsval: Option<u32>,
    ip_id: u16,
}

impl Sent {
    #[inline]
    pub fn new(packet: &Packet, end: i64) -> Self {
        Self {
            time: packet.time,
            end,
            length: packet.payload,
            tsval: packet.tsval(),
            ip_id: packet.ip_id,
        }
    }

    #[inline]
    pub fn start(&self) -> i64 {
        self.end - i64::from(self.length)
    }

    fn holds(&self, offset: i64) -> bool {
        (self.start()..self.end).contains(&offset)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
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

impl History {
    /// Takes a packet that raises the highest byte sent from `snd_max`.
    #[inline(always)]
    pub fn on_new(&mut self, sent: Sent, snd_max: i64, acks_seen: bool) {
        if sent.start() > snd_max {
            self.open_hole(sent, snd_max);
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

    fn open_hole(&mut self, after: Sent, snd_max: i64) {
        let length = after.start() - snd_max;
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

    /// Forgets what lies below `snd_fack`, and gives the packet that holds the byte before it.
    #[inline(always)]
    pub fn on_delivered(&mut self, snd_fack: i64) -> Option<Sent> {
        loop {
            let sent = *self.outstanding.front()?;
            if sent.end <= snd_fack {
                self.outstanding.pop();
            }
            if sent.end >= snd_fack {
                return (sent.start() < snd_fack).then_some(sent);
            }
        }
    }

    /// Forgets the holes that the receiver filled: only the capture missed those.
    #[inline(always)]
    pub fn on_acked(&mut self, snd_una: i64) {
        if !self.holes.is_empty() {
            self.forget_holes(snd_una);
        }
    }

    #[cold]
    #[inline(never)]
    fn forget_holes(&mut self, snd_una: i64) {
        while self
            .holes
            .pop_front_if(|hole| hole.end <= snd_una)
            .is_some()
        {}
    }

    /// What a packet is that starts below `snd_max`.
    pub fn classify(
        &self,
        sent: &Sent,
        rtt: &RttEstimator,
        ip_ids_vary: bool,
        segment_size: u32,
    ) -> DataKind {
        if let Some(hole) = self.hole_under(sent) {
            let delay = sent.time - hole.time;
            let ticks = hole
                .tsval
                .zip(sent.tsval)
                .map_or(0, |(then, now)| ticks_between(then, now));
            let late = delay >= rtt.floor().map_or(REORDERING, |floor| floor / 4 * 3);
            return if ticks > 0 || ticks == 0 && late {
                DataKind::Retransmission
            } else {
                DataKind::Reordered
            };
        }
        let is_original = |earlier: &Sent| {
            let age = sent.time - earlier.time;
            earlier.tsval == sent.tsval
                && if ip_ids_vary && sent.ip_id != 0 {
                    // Segmenting an offloaded packet numbers the pieces on from its identification.
                    let pieces = earlier.length.div_ceil(segment_size.max(1));
                    u32::from(sent.ip_id.wrapping_sub(earlier.ip_id)) < pieces
                        && age / 2 < rtt.current().max(REORDERING)
                } else if sent.tsval.is_some() {
                    age < rtt.current() / 4 * 3
                } else {
                    age < rtt.floor().unwrap_or(REORDERING) / 2
                }
        };
        let resends = self.recent.iter().rev().take(SEARCHED_RESENDS);
        let resends = resends.filter(|earlier| earlier.holds(sent.start()));
        let mut earlier = self.first_sending(sent).into_iter().chain(resends);
        if earlier.any(is_original) {
            DataKind::Copy
        } else {
            DataKind::Retransmission
        }
    }

    fn first_sending(&self, sent: &Sent) -> Option<&Sent> {
        let place = self
            .outstanding
            .partition_point(|earlier| earlier.end <= sent.start());
        let first = self.outstanding.get(place);
        first.filter(|first| first.holds(sent.start()))
    }

    /// The first hole that `sent` overlaps.
    fn hole_under(&self, sent: &Sent) -> Option<&Sent> {
        let place = self.holes.partition_point(|hole| hole.end <= sent.start());
        self.holes.get(place).filter(|hole| hole.start() < sent.end)
    }

    /// Takes a packet that starts below `snd_max`. Gives the time at which its data was first sent,
    /// or at which a later packet showed it to be missing, if that is remembered.
    pub fn on_old(&mut self, sent: &Sent) -> Option<Nanos> {
        let earlier = self.hole_under(sent).or_else(|| self.first_sending(sent));
        let first_turn = earlier.map(|earlier| earlier.time);
        self.fill_holes(sent);
        first_turn
    }

    fn fill_holes(&mut self, sent: &Sent) {
        let mut place = self.holes.partition_point(|hole| hole.end <= sent.start());
        while let Some(&hole) = self.holes.get(place).filter(|hole| hole.start() < sent.end) {
            self.missing -= hole.end.min(sent.end) - hole.start().max(sent.start());
            self.holes.remove(place);
            for (start, end) in [(hole.start(), sent.start()), (sent.end, hole.end)] {
                if start < end && self.holes.len() < MAX_HOLES {
                    let length = (end - start) as u32;
                    self.holes.insert(
                        place,
                        Sent {
                            end,
                            length,
                            ..hole
                        },
                    );
                    place += 1;
                }
            }
        }
    }

    pub fn on_retransmission(&mut self, sent: Sent) {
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
