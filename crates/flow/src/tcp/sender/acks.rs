//! What a packet from the receiver tells: progress, its window, and the downstream leg.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::feedback::{AckState, PendingAck};
use crate::tcp::{AckKind, Packet, PacketKind};

impl Sender {
    /// Takes a packet from the receiver. Gives the downstream leg, if the packet measures it.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet) -> Option<Nanos> {
        if packet.payload > 0 {
            self.replies.push(packet.time);
        }
        // The packets of a download say nothing new about the request before it.
        if self.idle_ack == Some((packet.ack, packet.window)) {
            self.receiver_tsval = packet.tsval();
            return None;
        }
        let snd_una = self.offset(packet.ack);
        let is_syn = packet.has(Flags::SYN);
        let first_of_tick = packet.tsval() != self.receiver_tsval && (is_syn || self.acks_seen);
        if !self.acks_seen {
            cold_path();
            (self.captured.snd_una, self.captured.snd_fack) = (snd_una, snd_una.min(0));
            self.acks_seen = true;
        }
        let ack = AckState {
            time: packet.time,
            snd_una,
            snd_fack: (snd_una + i64::from(packet.sack_reach)).max(self.captured.snd_fack),
            // A SYN's window is never scaled (RFC 7323, section 2.2).
            rwnd: u32::from(packet.window) << if is_syn { 0 } else { self.window_shift },
        };
        let kind = self.classify_ack(&ack);
        if let Some(observers) = &mut self.observers {
            observers.on_ack(&ack, PacketKind::Ack(kind));
        }
        if kind == AckKind::Stale {
            return None;
        }

        let before = std::mem::replace(&mut self.captured, ack);
        self.receiver_tsval = packet.tsval();
        let ecn_echo = packet.has(Flags::ECE) && !is_syn;
        self.ecn_echoes += u64::from(ecn_echo);
        let all_acked = snd_una >= self.snd_max && !is_syn && self.observers.is_none();
        self.idle_ack = all_acked.then_some((packet.ack, packet.window));
        match kind {
            AckKind::Advance => self.last_advance = ack.time,
            AckKind::Idle => return None,
            _ => {}
        }
        self.feedback.push(PendingAck {
            state: ack,
            timestamps: packet.timestamps(),
            first_of_tick,
            ecn_echo,
        });
        self.sack_seen |= packet.sack_reach > 0;
        if ack.snd_fack == before.snd_fack {
            return None;
        }
        self.time_downstream(&ack)
    }

    #[inline(always)]
    fn classify_ack(&self, ack: &AckState) -> AckKind {
        if ack.snd_una > self.captured.snd_una {
            AckKind::Advance
        } else if ack.snd_una < self.captured.snd_una {
            AckKind::Stale
        } else if ack.snd_una >= self.snd_max && ack.rwnd == self.captured.rwnd {
            AckKind::Idle
        } else {
            AckKind::Duplicate
        }
    }

    /// Times the newest data that `ack` is the first to cover.
    #[inline(always)]
    fn time_downstream(&mut self, ack: &AckState) -> Option<Nanos> {
        let sent = self.history.on_delivered(ack.snd_fack)?;
        if !self.recovery.can_time(&sent, ack.snd_fack > ack.snd_una) {
            return None;
        }
        let leg = ack.time - sent.time;
        if let (Some(rtt), Some(observers)) = (self.rtt.on_downstream(leg), &mut self.observers) {
            observers.on_rtt(ack.time, rtt);
        }
        Some(leg)
    }
}
