//! What a packet from the receiver tells: progress, its window, and the downstream leg.

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::feedback::Ack;
use crate::packet::Packet;

impl Sender {
    /// Takes a packet from the receiver. Gives the downstream leg, if it measures that.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet) -> Option<Nanos> {
        // The packets of a download say nothing new about the request before it.
        if self.settled == Some((packet.ack, packet.window)) {
            self.latest.clock = packet.clock();
            return None;
        }
        let (acked, clock) = (self.offset(packet.ack), packet.clock());
        let opening = packet.has(Flags::SYN);
        if !self.acks_seen {
            self.latest = Ack {
                acked,
                reached: acked.min(0),
                ..Ack::default()
            };
        }
        let before = self.latest;
        let ack = Ack {
            time: packet.time,
            acked,
            reached: before.reached.max(acked + i64::from(packet.sack_reach)),
            // A SYN's window is never scaled (RFC 7323, section 2.2).
            window: u32::from(packet.window) << if opening { 0 } else { self.window_shift },
            clock,
            echo: packet.timestamps.map_or(0, |timestamps| timestamps.echo),
            first_of_tick: clock != before.clock && (opening || self.acks_seen),
            ecn_echo: packet.has(Flags::ECE) && !opening,
        };
        if let Some(intervals) = &mut self.intervals {
            intervals.on_ack(ack.time, acked, ack.window.into());
        }
        if acked < before.acked {
            return None;
        }
        (self.latest, self.acks_seen) = (ack, true);
        self.ecn_echoes += u64::from(ack.ecn_echo);
        let is_settled = acked >= self.high && !opening && self.intervals.is_none();
        self.settled = is_settled.then_some((packet.ack, packet.window));
        if acked == before.acked && acked >= self.high && ack.window == before.window {
            return None;
        }
        self.feedback.push(ack);
        self.sack_seen |= packet.sack_reach > 0;
        if acked > before.acked {
            self.progress = ack.time;
        }
        if ack.reached == before.reached {
            return None;
        }
        let sent = self.resends.on_reached(ack.reached)?;
        let leg = self
            .recovery
            .can_time(&sent, ack.reached > acked)
            .then_some(ack.time - sent.time)?;
        if let (Some(rtt), Some(intervals)) = (self.rtt.on_downstream(leg), &mut self.intervals) {
            intervals.on_rtt(ack.time, rtt);
        }
        Some(leg)
    }
}
