//! What a data packet tells: the flight, and retransmissions.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::history::Sent;
use super::holes::Hole;
use super::initial_window::SenderState;
use super::{MIN_RTO, Sender};
use crate::steps::{MIN_STEP, REACTION};
use crate::tcp::Packet;
use crate::tcp::copies::CopyHints;
use crate::tcp::seq::ticks_between;
use crate::{Basis, DataKind};

impl Sender {
    /// Takes a packet with payload, and tells what it was.
    #[inline(always)]
    pub fn on_data(&mut self, packet: &Packet, copy_hints: impl Fn() -> CopyHints) -> DataKind {
        let start = self.offset(packet.data_seq());
        let sent = Sent::new(packet, start + i64::from(packet.payload));
        if start == self.snd_max && sent.length > 1 && self.data_span.is_some() {
            self.on_sent(packet, sent, DataKind::New);
            return DataKind::New;
        }
        self.on_unusual_data(packet, sent.end, copy_hints())
    }

    /// The first data, a single byte, or data that does not follow on from the highest byte sent.
    #[cold]
    #[inline(never)]
    fn on_unusual_data(&mut self, packet: &Packet, end: i64, copy_hints: CopyHints) -> DataKind {
        let sent = Sent::new(packet, end);
        let kind = self.classify_data(&sent, copy_hints);
        match kind {
            DataKind::Copy | DataKind::KeepAlive | DataKind::ZeroWindowProbe => {
                if kind == DataKind::ZeroWindowProbe {
                    self.probed = Some(end);
                }
                if let Some(observers) = &mut self.observers {
                    observers.on_classified(&sent, kind);
                }
            }
            _ => self.on_sent(packet, sent, kind),
        }
        if kind != DataKind::New && end <= self.captured.snd_una {
            self.history.on_acknowledged_again();
        }
        kind
    }

    /// Takes data that the sender really sent as part of its transfer.
    #[inline(always)]
    fn on_sent(&mut self, packet: &Packet, sent: Sent, kind: DataKind) {
        let is_resent = matches!(kind, DataKind::Retransmission | DataKind::TailLossProbe);
        let first_sent = match kind {
            DataKind::New => None,
            _ => self.on_old(&sent, kind),
        };
        if kind == DataKind::New {
            self.newest_tsval = sent.tsval;
        }
        self.catch_up(packet, !is_resent);
        let gap = self.pass_time(sent.time, sent.start() == self.snd_max);
        if is_resent {
            self.on_retransmission(sent, kind, first_sent, gap);
        }
        if sent.end > self.snd_max {
            self.on_new(packet, sent);
        }
        self.steps
            .on_packet(sent.time, sent.length, packet.has(Flags::PSH));
        let flight = self.measure_flight(&sent);
        if let Some(observers) = &mut self.observers {
            observers.on_classified(&sent, kind);
            observers.on_sent(&sent, packet.has(Flags::FIN), flight);
        }
    }

    /// Takes data from below `snd_max`. Gives the time at which it was first sent, or at which a
    /// later packet showed it to be missing, if that is remembered.
    fn on_old(&mut self, sent: &Sent, kind: DataKind) -> Option<Nanos> {
        if kind == DataKind::Reordered {
            self.recovery.on_reordered(sent.time);
        }
        if let (Some(newest), Some(tsval)) = (&mut self.newest_tsval, sent.tsval)
            && ticks_between(*newest, tsval) > 0
        {
            *newest = tsval;
        }
        let hole = self.holes.within(sent.start(), sent.end);
        self.holes.fill(sent.start(), sent.end);
        hole.map(|hole| hole.time)
            .or_else(|| self.history.first_sent(sent.start()))
    }

    /// Takes a packet that raises `snd_max`.
    #[inline(always)]
    fn on_new(&mut self, packet: &Packet, sent: Sent) {
        let was_drained = self.drained;
        self.drained = self.segment_size.observe(packet);
        if self.drained {
            self.steps.on_short();
        }
        if self.initial_window.searching {
            self.seek_initial_window(packet, sent.end, was_drained);
        }
        if sent.start() > self.snd_max {
            cold_path();
            self.holes.open(Hole {
                start: self.snd_max,
                end: sent.start(),
                time: sent.time,
                tsval: sent.tsval,
                step: self.steps.count() as u32,
            });
        }
        if sent.end == self.captured.snd_una {
            // Its ACK was stamped first, so the receiver is closer than the clocks can tell.
            cold_path();
            self.rtt.on_downstream(0);
        }
        self.history.on_new(sent, self.acks_seen);
        (self.snd_max, self.idle_ack) = (sent.end, None);
    }

    #[cold]
    #[inline(never)]
    fn seek_initial_window(&mut self, packet: &Packet, end: i64, drained: bool) {
        let horizon = packet.time - self.rtt.upstream() / 2;
        let state = SenderState {
            time: packet.time,
            snd_una: self.feedback.most_acked(packet.timestamps(), horizon),
            snd_max: self.snd_max,
            drained,
            rtt: self.rtt.current(),
        };
        let size = self.segment_size.get();
        let timed = self.rtt.basis() != Basis::Guess && state.rtt >= MIN_STEP;
        // Data that the capture missed may have gone before the ACK or after it.
        let is_sure = timed && end - i64::from(packet.payload) == self.snd_max;
        if self.initial_window.on_new(state, end, size) && (!is_sure || self.fills_rwnd()) {
            self.initial_window.found = None;
        }
    }

    /// Lets the ACKs arrive that the sender had when it sent `packet`.
    #[inline(always)]
    fn catch_up(&mut self, packet: &Packet, is_first_sending: bool) {
        let is_beside = self.rtt.is_beside_sender();
        let leg = if is_beside { 0 } else { self.rtt.upstream() };
        match packet.timestamps() {
            Some(timestamps) if self.feedback.believes(timestamps.echo) => {
                let long_rounds = !is_beside && self.follows_long_round;
                if let Some(leg) =
                    self.feedback
                        .learn_by_echo(packet.time, timestamps, leg, long_rounds)
                {
                    self.rtt.on_upstream(leg, is_first_sending && !self.drained);
                }
            }
            _ => {
                if self.rtt.seeks_sender() {
                    self.watch_reaction(packet.time);
                }
                self.feedback.learn_by_delay(packet.time, leg);
            }
        }
        if !self.holes.is_empty() {
            self.settle_holes(packet.time);
        }
    }

    #[cold]
    #[inline(never)]
    fn watch_reaction(&mut self, now: Nanos) {
        let gap = self.gap_before(now);
        let first_ack = self.feedback.first_after(now - gap);
        self.rtt.on_resumed(gap, first_ack.map(|time| now - time));
    }

    /// `first_sent` is when the data was first sent or skipped, if that is remembered.
    #[inline(never)]
    fn on_retransmission(
        &mut self,
        sent: Sent,
        kind: DataKind,
        first_sent: Option<Nanos>,
        gap: Nanos,
    ) {
        let first_data = self.data_span.map_or(0, |(first, _)| first);
        let stalled = sent.time - self.last_advance.max(first_data);
        let is_probe = kind == DataKind::TailLossProbe;
        let timeout = !is_probe && gap >= MIN_RTO && gap > self.rtt.current() && stalled >= MIN_RTO;
        let is_first_repeat = self.recovery.is_above_retransmissions(&sent);
        let size = self.segment_size.get();
        if self
            .recovery
            .on_retransmission(&sent, self.snd_max, size, timeout)
        {
            let hole = self.first_hole.filter(|&(start, _)| start == sent.start());
            self.steps
                .on_loss(sent.start(), first_sent.or(hole.map(|(_, time)| time)));
            if let Some(first_sent) = first_sent.filter(|_| !timeout && !is_probe) {
                let delay = sent.time - first_sent;
                self.steps.on_repair(delay, self.snd_max - sent.start());
                self.rtt.on_repair(delay);
            }
            if let Some(reported) = self.scoreboard.hole_reported()
                && sent.start() == self.captured.snd_una
            {
                self.rtt.on_fast_retransmit(sent.time - reported);
            }
        } else if is_first_repeat && !self.recovery.timed_out {
            self.scoreboard.on_further_loss(sent.length);
        }
        if timeout {
            self.steps.on_timeout();
        }
        self.steps.on_retransmission(sent.length);
        self.history.on_retransmission(sent);
    }

    /// Gives the data in flight just after `sent` left, if the ACKs show it.
    #[inline(always)]
    fn measure_flight(&mut self, sent: &Sent) -> Option<i64> {
        let known = &self.feedback.known;
        let resent = self.history.resent_lately(sent.time, || self.rtt.current());
        if !self.feedback.any_known {
            cold_path();
            if !self.acks_seen || !self.from_start {
                if resent > 0 {
                    self.steps.on_recovering();
                }
                return None;
            }
        }

        self.steps
            .on_clocked(sent.time - known.time - REACTION <= self.rtt.upstream());
        let outstanding = self.snd_max - known.snd_una;
        self.outstanding = outstanding;
        self.steps.on_outstanding(outstanding);
        if known.rwnd > 0 {
            // A sender does not use room for less than a segment (RFC 9293, section 3.8.6.2.1).
            let unusable = i64::from(self.scale_known) * (i64::from(self.segment_size.get()) - 1);
            self.rwnd_wanted = (outstanding + unusable) as f32;
            self.rwnd_offered = known.rwnd as f32;
            self.steps.on_rwnd(self.rwnd_wanted, known.rwnd);
        }
        // Whatever lies below the highest SACK has arrived or is lost, as in FACK.
        let mut flight = self.snd_max - known.snd_fack;
        if self.recovery.is_open(known.snd_una) {
            cold_path();
            self.steps.on_recovering();
            flight += resent;
            let is_counted = known.snd_fack > known.snd_una && flight <= self.recovery.flight;
            if self.recovery.timed_out || !self.scoreboard.has_sack() && !is_counted {
                return None;
            }
        }
        let flight = flight.max(sent.length.into());
        self.steps.on_flight(flight);
        Some(flight)
    }
}
