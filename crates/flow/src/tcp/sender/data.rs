//! What a data packet tells: the flight, pauses, retransmissions, and the end of a step.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::history::Sent;
use crate::steps::{MIN_STEP, REACTION, WINDOW_FULL};
use crate::tcp::Packet;
use crate::time::MILLISECOND;
use crate::{Basis, DataKind};

/// Linux's shortest retransmission timeout, on top of the RTT.
const MIN_RTO: Nanos = 200 * MILLISECOND;
/// A round this long takes several ticks of any usual timestamp clock.
const LONG_ROUND: Nanos = 5 * MILLISECOND;

impl Sender {
    /// Takes a packet with payload, and tells what it was.
    #[inline(always)]
    pub fn on_data(&mut self, packet: &Packet, ip_ids_vary: bool) -> DataKind {
        let start = self.offset(packet.data_seq());
        let sent = Sent::new(packet, start + i64::from(packet.payload));
        if start == self.snd_max && self.data_span.is_some() {
            self.on_sent(packet, sent, DataKind::New);
            return DataKind::New;
        }
        self.on_unusual_data(packet, sent.end, ip_ids_vary)
    }

    /// The first data, or data that does not follow on from the highest byte sent.
    #[cold]
    #[inline(never)]
    fn on_unusual_data(&mut self, packet: &Packet, end: i64, ip_ids_vary: bool) -> DataKind {
        let sent = Sent::new(packet, end);
        let kind = self.classify_data(&sent, ip_ids_vary);
        match kind {
            DataKind::Copy | DataKind::KeepAlive => {
                if let Some(observers) = &mut self.observers {
                    observers.on_classified(&sent, kind);
                }
            }
            _ => self.on_sent(packet, sent, kind),
        }
        kind
    }

    fn classify_data(&self, sent: &Sent, ip_ids_vary: bool) -> DataKind {
        if sent.start() >= self.snd_max {
            DataKind::New
        } else if sent.length == 1 && self.acks_seen && self.captured.snd_una == sent.end {
            DataKind::KeepAlive
        } else {
            self.history
                .classify(sent, &self.rtt, ip_ids_vary, self.segment_size.get())
        }
    }

    /// Takes data that the sender really sent as part of its transfer.
    #[inline(always)]
    fn on_sent(&mut self, packet: &Packet, sent: Sent, kind: DataKind) {
        let snd_max = self.snd_max;
        let mut first_turn = None;
        if kind != DataKind::New {
            first_turn = self.history.on_old(&sent);
        }
        if kind == DataKind::Reordered {
            self.recovery.on_reordered(sent.time);
        }
        self.catch_up(packet, kind != DataKind::Retransmission);
        let gap = self.pass_time(sent.time, sent.start() == snd_max);
        if kind == DataKind::Retransmission {
            self.on_retransmission(sent, first_turn, gap);
        }
        if sent.end > snd_max {
            self.drained = self.segment_size.observe(packet);
            if self.drained {
                self.steps.on_short();
            }
            self.history.on_new(sent, snd_max, self.acks_seen);
            (self.snd_max, self.idle_ack) = (sent.end, None);
        }
        self.steps
            .on_packet(sent.time, sent.length, packet.has(Flags::PSH));
        let flight = self.measure_flight(&sent);
        if let Some(observers) = &mut self.observers {
            observers.on_classified(&sent, kind);
            observers.on_sent(&sent, packet.has(Flags::FIN), flight);
        }
    }

    /// Lets the ACKs arrive that the sender had when it sent `packet`.
    #[inline(always)]
    fn catch_up(&mut self, packet: &Packet, is_first_sending: bool) {
        let is_beside = self.rtt.is_beside_sender();
        let leg = if is_beside { 0 } else { self.rtt.upstream() };
        match packet.timestamps() {
            Some(timestamps) => {
                let long_rounds = !is_beside && self.follows_long_round;
                if let Some(leg) =
                    self.feedback
                        .learn_by_echo(packet.time, timestamps, leg, long_rounds)
                {
                    self.rtt.on_upstream(leg, is_first_sending && !self.drained);
                }
            }
            None => self.feedback.learn_by_delay(packet.time, leg),
        }
        self.history.on_acked(self.feedback.known.snd_una);
    }

    /// Accounts for the gap since the last data packet, ends the step if it is over, and gives the gap.
    #[inline(always)]
    fn pass_time(&mut self, now: Nanos, in_order: bool) -> Nanos {
        let Some((first, last)) = self.data_span else {
            self.data_span = Some((now, now));
            self.steps.begin(now, self.snd_max);
            return 0;
        };
        self.data_span = Some((first, now));
        let (gap, known) = (now - last, self.feedback.known);
        self.steps.on_gap(gap);
        if in_order && (self.drained || known.snd_una >= self.snd_max) {
            self.on_pause(now, gap);
        }
        let elapsed = now - self.steps.start();
        if elapsed >= MIN_STEP
            && (known.snd_fack > self.steps.first_byte() || self.is_overdue(elapsed))
        {
            self.end_step(now);
        }
        gap
    }

    /// A gap after a short segment, or one that ended with nothing in flight.
    #[cold]
    #[inline(never)]
    fn on_pause(&mut self, now: Nanos, gap: Nanos) {
        let rwnd_full = self.fills_rwnd();
        let known = &self.feedback.known;
        let idle = match self.acks_seen {
            true if known.snd_una < self.snd_max => 0,
            true => (now - known.time)
                .saturating_sub(self.rtt.upstream())
                .clamp(0, gap),
            false if self.drained => gap.saturating_sub(self.rtt.current()).max(0),
            false => 0,
        };
        if self.drained || idle > 0 && self.rtt.is_beside_sender() {
            let starved = if self.drained && !rwnd_full {
                gap
            } else {
                idle
            };
            self.replies.arrive(now - gap, self.rtt.upstream());
            let prompted = self.replies.arrive(now, self.rtt.upstream());
            self.steps.on_pause(starved, idle, prompted);
        } else if idle >= MIN_RTO && !rwnd_full {
            // A whole window was lost before the capture point, so its resending looks new.
            self.steps.on_timeout();
        }
    }

    /// Whether the last packet filled the receive window.
    fn fills_rwnd(&self) -> bool {
        self.scale_known && self.rwnd_wanted >= WINDOW_FULL * self.rwnd_offered
    }

    /// While the cumulative ACK is stuck and no SACK shows progress, time alone ends a step.
    #[inline(always)]
    fn is_overdue(&self, elapsed: Nanos) -> bool {
        if !self.acks_seen || self.recovery.is_open(self.feedback.known.snd_una) {
            elapsed >= self.rtt.round()
        } else {
            elapsed >= MIN_RTO && (elapsed - MIN_RTO) / 4 >= self.rtt.round()
        }
    }

    #[cold]
    #[inline(never)]
    fn end_step(&mut self, now: Nanos) {
        let timed = self.rtt.basis() != Basis::Guess && self.rtt.current() >= MIN_STEP;
        if self.steps.count() == 0 && self.from_start && timed && !self.drained && self.acks_seen {
            let segments = self.snd_max as f64 / f64::from(self.segment_size.get().max(1));
            self.initial_window = (!self.fills_rwnd()).then_some(segments.round() as u32);
        }
        self.follows_long_round = now - self.steps.start() >= LONG_ROUND;
        let mut delivery = std::mem::take(&mut self.feedback.delivery);
        delivery.replies = self.replies.end_step(now, self.rtt.upstream());
        self.steps
            .close(now, delivery, self.rtt.end_step(), self.rtt.basis());
        self.steps.begin(now, self.snd_max);
    }

    /// `first_turn` is when the data was first sent or skipped, if that is remembered.
    #[inline(never)]
    fn on_retransmission(&mut self, sent: Sent, first_turn: Option<Nanos>, gap: Nanos) {
        let first_data = self.data_span.map_or(0, |(first, _)| first);
        let stalled = sent.time - self.last_advance.max(first_data);
        let timeout = gap >= MIN_RTO && gap > self.rtt.current() && stalled >= MIN_RTO;
        if self
            .recovery
            .on_retransmission(&sent, self.snd_max, self.segment_size.get(), timeout)
        {
            self.steps.on_loss(sent.start(), first_turn);
            if let Some(first_turn) = first_turn.filter(|_| !timeout) {
                let delay = sent.time - first_turn;
                self.steps.on_repair(delay, self.snd_max - sent.start());
                self.rtt.on_repair(delay);
            }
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
        let resent = self.history.resent_lately(sent.time, &self.rtt);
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
            if !self.sack_seen || self.recovery.timed_out {
                return None;
            }
            flight += resent;
        }
        let flight = flight.max(sent.length.into());
        self.steps.on_flight(flight);
        Some(flight)
    }
}
