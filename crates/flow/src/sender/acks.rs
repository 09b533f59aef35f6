//! What a packet from the receiver tells: progress, its window, and the downstream leg.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::feedback::{Ack, Receipt};
use crate::packet::Packet;

impl Sender {
    /// Takes a packet from the receiver. Gives the downstream leg, if it measures that.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet) -> Option<Nanos> {
        // The packets of a download say nothing new about the request before it.
        if self.settled == Some((packet.ack, packet.window)) {
            self.latest_clock = packet.clock();
            return None;
        }
        let (acked, clock) = (self.offset(packet.ack), packet.clock());
        let opening = packet.has(Flags::SYN);
        let first_of_tick = clock != self.latest_clock && (opening || self.acks_seen);
        if !self.acks_seen {
            cold_path();
            (self.latest.acked, self.latest.reached) = (acked, acked.min(0));
            self.acks_seen = true;
        }
        let before = self.latest;
        let ack = Receipt {
            time: packet.time,
            acked,
            reached: before.reached.max(acked + i64::from(packet.sack_reach)),
            // A SYN's window is never scaled (RFC 7323, section 2.2).
            window: u32::from(packet.window) << if opening { 0 } else { self.window_shift },
        };
        if let Some(intervals) = &mut self.intervals {
            intervals.on_ack(ack.time, acked, ack.window.into());
        }
        if acked < before.acked {
            return None;
        }
        (self.latest, self.latest_clock, self.settled) = (ack, clock, None);
        let ecn_echo = packet.has(Flags::ECE) && !opening;
        self.ecn_echoes += u64::from(ecn_echo);
        if acked >= self.high && !opening && self.intervals.is_none() {
            self.settled = Some((packet.ack, packet.window));
        }
        if acked > before.acked {
            self.progress = ack.time;
        } else if acked >= self.high && ack.window == before.window {
            return None;
        }
        self.feedback.push(Ack {
            receipt: ack,
            timestamps: packet.timestamps(),
            first_of_tick,
            ecn_echo,
        });
        self.sack_seen |= packet.sack_reach > 0;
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
