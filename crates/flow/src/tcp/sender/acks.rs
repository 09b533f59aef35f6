//! What a packet from the receiver tells: progress, its window, and the downstream leg.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::feedback::{AckState, PendingAck};
use super::scoreboard::{DuplicateAck, Sack};
use crate::tcp::{AckKind, Packet};

/// An ACK of data that the capture lacks is believed at once if it advances by no more than this:
/// two of the largest usual offloaded packets. A larger one needs the next ACK to bear it out.
const PLAUSIBLE_ADVANCE: i64 = 1 << 17;

impl Sender {
    /// Takes a packet from the receiver. Gives the downstream leg, if the packet measures it.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet) -> Option<Nanos> {
        if packet.payload > 0 {
            self.replies.push(packet.time);
        } else {
            self.gaps.pure_acks |= !packet.has(Flags::SYN | Flags::FIN);
        }
        // The packets of a download say nothing new about the request before it.
        if self.idle_ack == Some((packet.ack, packet.window)) {
            self.feedback.receiver_tsval = packet.tsval();
            return None;
        }
        let snd_una = self.offset(packet.ack);
        let is_syn = packet.has(Flags::SYN);
        // A SYN's window is never scaled (RFC 7323, section 2.2).
        let rwnd = u32::from(packet.window) << if is_syn { 0 } else { self.window_shift };
        let sack = packet.sack_reach().map_or(Sack::None, |reach| {
            self.scoreboard.classify(reach, snd_una, self.snd_max)
        });
        let kind = self.classify_ack(packet, snd_una, rwnd, sack);
        if let Some(observers) = &mut self.observers {
            observers.on_ack(packet.time, snd_una, rwnd, kind);
        }
        if kind == AckKind::Stale {
            return None;
        }
        self.gaps.on_ack(snd_una, self.snd_max);
        if kind == AckKind::Unsent {
            return None;
        }

        let tsval = std::mem::replace(&mut self.feedback.receiver_tsval, packet.tsval());
        let first_of_tick = packet.tsval() != tsval && (is_syn || self.acks_seen);
        if !self.acks_seen {
            cold_path();
            self.scoreboard.start_at(snd_una.min(0));
            self.acks_seen = true;
        }
        let proven = self.scoreboard.proven;
        if matches!(sack, Sack::Reaches(_)) && proven <= snd_una {
            cold_path();
            self.first_hole = Some(snd_una).zip(self.history.first_sent(snd_una));
        }
        self.scoreboard.on_sack(sack);
        match kind {
            AckKind::Advance => self.on_advance(packet.time, snd_una),
            AckKind::Duplicate => self.on_duplicate(packet.time),
            _ => {}
        }
        self.captured = AckState {
            time: packet.time,
            snd_una,
            snd_fack: self.scoreboard.snd_fack(),
            rwnd,
        };
        let marked = self.ecn.on_ack(packet, snd_una, self.segment_size.get());
        let all_acked = snd_una >= self.snd_max && !is_syn && self.observers.is_none();
        self.idle_ack = all_acked.then_some((packet.ack, packet.window));
        if kind == AckKind::Idle {
            return None;
        }
        self.feedback.push(PendingAck {
            state: self.captured,
            timestamps: packet.timestamps(),
            first_of_tick,
            marked,
        });
        if self.scoreboard.proven == proven {
            return None;
        }
        self.time_downstream(packet.time)
    }

    #[inline(always)]
    fn classify_ack(&self, packet: &Packet, snd_una: i64, rwnd: u32, sack: Sack) -> AckKind {
        let last = &self.captured;
        if snd_una > last.snd_una {
            let doubtful = snd_una > self.snd_max + 1 && snd_una - last.snd_una > PLAUSIBLE_ADVANCE;
            match doubtful && !self.gaps.bears_out(snd_una) {
                true => AckKind::Unsent,
                false => AckKind::Advance,
            }
        } else if snd_una < last.snd_una && (self.acks_seen || self.from_start) {
            AckKind::Stale
        } else if snd_una >= self.snd_max && rwnd == last.rwnd {
            AckKind::Idle
        } else if sack == Sack::Duplicate {
            AckKind::DuplicateSack
        } else if snd_una < self.snd_max
            && self.acks_seen
            && (matches!(sack, Sack::Reaches(_)) || rwnd == last.rwnd && packet.payload == 0)
        {
            AckKind::Duplicate
        } else {
            AckKind::Update
        }
    }

    #[inline(always)]
    fn on_advance(&mut self, time: Nanos, snd_una: i64) {
        if self.scoreboard.calls_for_retransmission() {
            self.check_repair_was_captured();
        }
        if snd_una > self.snd_max {
            cold_path();
            if self.probed == Some(snd_una) {
                // The receiver took the byte of a zero-window probe.
                self.snd_max = snd_una;
            }
        }
        self.last_advance = time;
        self.scoreboard.on_advance(snd_una);
    }

    #[cold]
    #[inline(never)]
    fn on_duplicate(&mut self, time: Nanos) {
        let snd_una = self.captured.snd_una;
        let has_arrived = self.rtt.is_beside_receiver() && !self.holes.is_empty();
        let leg = self.rtt.lowest_downstream().unwrap_or(0);
        let too_recent = self.history.sent_after(time - leg / 8 * 7);
        let duplicate = DuplicateAck {
            snd_una,
            arrived: if has_arrived { self.snd_max } else { snd_una },
            may_have_arrived: too_recent.unwrap_or(self.snd_max),
            segment_size: self.segment_size.get().into(),
        };
        self.scoreboard.on_duplicate(time, duplicate);
    }

    /// Times the newest data that the ACK at `time` is the first to cover.
    #[inline(always)]
    fn time_downstream(&mut self, time: Nanos) -> Option<Nanos> {
        let proven = self.scoreboard.proven;
        let sent = self.history.on_delivered(proven)?;
        if !self
            .recovery
            .can_time(&sent, proven > self.captured.snd_una)
        {
            return None;
        }
        let leg = time - sent.time;
        if let (Some(rtt), Some(observers)) = (self.rtt.on_downstream(leg), &mut self.observers) {
            observers.on_rtt(time, rtt);
        }
        Some(leg)
    }
}
