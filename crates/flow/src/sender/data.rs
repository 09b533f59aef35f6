//! What a data packet tells: the flight, pauses, retransmissions, and the end of a step.

use std::hint::cold_path;

use whichcca_capture::{Flags, Nanos};

use super::Sender;
use super::resends::{Old, Sent};
use super::rounds::MIN_STEP;
use super::rtt::REACTION;
use crate::Basis;
use crate::packet::Packet;
use crate::step::WINDOW_FULL;
use crate::time::MILLISECOND;

/// Linux's shortest retransmission timeout, on top of the RTT.
const MIN_TIMEOUT: Nanos = 200 * MILLISECOND;

impl Sender {
    /// Takes a packet with payload, and tells whether it is an original and not a copy.
    #[inline(always)]
    pub fn on_data(&mut self, packet: &Packet, ip_ids_vary: bool) -> bool {
        let start = self.offset(packet.data_seq());
        let sent = Sent::new(packet, start + i64::from(packet.payload));
        if start == self.high && self.data_span.is_some() {
            self.on_original(packet, sent, None);
            return true;
        }
        self.on_first_or_misplaced(packet, sent.end, ip_ids_vary)
    }

    #[cold]
    #[inline(never)]
    fn on_first_or_misplaced(&mut self, packet: &Packet, end: i64, ip_ids_vary: bool) -> bool {
        let sent = Sent::new(packet, end);
        let mut resend = None;
        if sent.start() < self.high {
            // A keep-alive repeats the last byte (RFC 9293, section 3.8.4).
            if sent.length == 1 && self.acks_seen && self.latest.acked == sent.end {
                return true;
            }
            match self
                .resends
                .classify(sent, &self.rtt, ip_ids_vary, self.segment_size.get())
            {
                Old::Copy => return false,
                Old::Reordered => self.recovery.on_reordered(sent.time),
                Old::Resend(delay) => resend = Some(delay),
            }
        }
        self.on_original(packet, sent, resend);
        true
    }

    /// `resend` is what [`Old::Resend`] holds, if it is one.
    #[inline(always)]
    fn on_original(&mut self, packet: &Packet, sent: Sent, resend: Option<Option<Nanos>>) {
        let high = self.high;
        self.catch_up(packet, resend.is_none());
        let gap = self.pass_time(sent.time, sent.start() == high);
        if let Some(delay) = resend {
            self.on_resend(sent, delay, gap);
        }
        if sent.end > high {
            self.drained = self.segment_size.observe(packet);
            self.resends.on_new(sent, high, self.acks_seen);
            (self.high, self.settled) = (sent.end, None);
        }
        let flight = self.measure(&sent);
        if let Some(intervals) = &mut self.intervals {
            let awaited = sent.end + i64::from(packet.has(Flags::FIN));
            intervals.on_data(sent.time, awaited, sent.length, flight);
        }
    }

    /// Lets the ACKs arrive that the sender had when it sent `packet`.
    #[inline(always)]
    fn catch_up(&mut self, packet: &Packet, is_new: bool) {
        let is_beside = self.rtt.is_beside_sender();
        let leg = if is_beside { 0 } else { self.rtt.upstream() };
        match packet.timestamps() {
            Some(timestamps) => {
                let slow = !is_beside && self.rounds.open.follows_long_round;
                if let Some(leg) = self
                    .feedback
                    .learn_by_echo(packet.time, timestamps, leg, slow)
                {
                    self.rtt.on_upstream(leg, is_new && !self.drained);
                }
            }
            None => self.feedback.learn_by_delay(packet.time, leg),
        }
        self.resends.on_acked(self.feedback.known.acked);
    }

    /// Accounts for the gap since the last data packet, ends the step if it is over, and gives the gap.
    #[inline(always)]
    fn pass_time(&mut self, now: Nanos, in_order: bool) -> Nanos {
        let Some((first, last)) = self.data_span else {
            self.data_span = Some((now, now));
            self.rounds.begin(now, self.high);
            return 0;
        };
        self.data_span = Some((first, now));
        let (gap, known) = (now - last, self.feedback.known);
        self.rounds.open.on_gap(gap);
        if in_order && (self.drained || known.acked >= self.high) {
            self.on_pause(now, gap);
        }
        let round = &self.rounds.open;
        let elapsed = now - round.start;
        if elapsed >= MIN_STEP && (known.reached > round.first_byte || self.is_overdue(elapsed)) {
            self.end_step(now);
        }
        gap
    }

    /// A gap after a short segment, or one that ended with nothing in flight.
    #[cold]
    #[inline(never)]
    fn on_pause(&mut self, now: Nanos, gap: Nanos) {
        let window_full = self.fills_window();
        let (known, round) = (&self.feedback.known, &mut self.rounds.open);
        let idle = match self.acks_seen {
            true if known.acked < self.high => 0,
            true => (now - known.time)
                .saturating_sub(self.rtt.upstream())
                .clamp(0, gap),
            false if self.drained => gap.saturating_sub(self.rtt.current()).max(0),
            false => 0,
        };
        if self.drained || idle > 0 && self.rtt.is_beside_sender() {
            round.idle += idle;
            round.starved += if self.drained && !window_full {
                gap
            } else {
                idle
            };
        } else if idle >= MIN_TIMEOUT && !window_full {
            // A whole window was lost before the capture point, so its resending looks new.
            round.timeout = true;
        }
    }

    /// Whether the last packet filled the receive window.
    fn fills_window(&self) -> bool {
        let (wanted, window) = self.window_use;
        self.scale_known && wanted >= WINDOW_FULL * window
    }

    /// While the cumulative ACK is stuck and no SACK shows progress, time alone ends a step.
    #[inline(always)]
    fn is_overdue(&self, elapsed: Nanos) -> bool {
        if !self.acks_seen || self.recovery.is_open(self.feedback.known.acked) {
            elapsed >= self.rtt.round()
        } else {
            elapsed >= MIN_TIMEOUT && (elapsed - MIN_TIMEOUT) / 4 >= self.rtt.round()
        }
    }

    #[cold]
    #[inline(never)]
    fn end_step(&mut self, now: Nanos) {
        let timed = self.rtt.basis() != Basis::Guess && self.rtt.current() >= MIN_STEP;
        if self.rounds.count() == 0 && self.from_start && timed && !self.drained && self.acks_seen {
            let segments = self.high as f64 / f64::from(self.segment_size.get().max(1));
            self.initial_window = (!self.fills_window()).then_some(segments.round() as u32);
        }
        let news = std::mem::take(&mut self.feedback.news);
        self.rounds
            .close(now, news, self.rtt.end_step(), self.rtt.basis());
        self.rounds.begin(now, self.high);
    }

    #[inline(never)]
    fn on_resend(&mut self, sent: Sent, delay: Option<Nanos>, gap: Nanos) {
        let stalled = sent.time
            - self
                .progress
                .max(self.data_span.map_or(0, |(first, _)| first));
        let timeout = gap >= MIN_TIMEOUT && gap > self.rtt.current() && stalled >= MIN_TIMEOUT;
        let round = &mut self.rounds.open;
        if self
            .recovery
            .on_resend(&sent, self.high, self.segment_size.get(), timeout)
        {
            round.loss = true;
            if let Some(delay) = delay.filter(|_| !timeout) {
                round.repair = (delay, self.high - sent.start());
                self.rtt.on_repair(delay);
            }
        }
        round.timeout |= timeout;
        round.resent += i64::from(sent.length);
        self.resends.on_resend(sent);
    }

    /// Adds a packet to the step. Gives the data then in flight, if the ACKs show it.
    #[inline(always)]
    fn measure(&mut self, sent: &Sent) -> Option<i64> {
        let (known, round) = (&self.feedback.known, &mut self.rounds.open);
        round.packets += 1;
        round.sent += i64::from(sent.length);
        let resent = self.resends.resent_lately(sent.time, &self.rtt);
        if !self.feedback.any_known {
            cold_path();
            if !self.acks_seen || !self.from_start {
                round.recovering += u32::from(resent > 0);
                return None;
            }
        }

        round.clocked += u32::from(sent.time - known.time - REACTION <= self.rtt.upstream());
        if known.window > 0 {
            // Less room than a segment is none.
            let slack = i64::from(self.scale_known) * (i64::from(self.segment_size.get()) - 1);
            let wanted = (self.high - known.acked + slack) as f32;
            let window = known.window as f32;
            self.window_use = (wanted, window);
            if wanted > round.window_used * window {
                round.window_used = wanted / window;
            }
            round.window = known.window;
        }
        // Whatever lies below the highest SACK has arrived or is lost, as in FACK.
        let mut flight = self.high - known.reached;
        if self.recovery.is_open(known.acked) {
            cold_path();
            round.recovering += 1;
            if !self.sack_seen || self.recovery.timed_out {
                return None;
            }
            flight += resent;
        }
        let flight = flight.max(sent.length.into());
        round.on_flight(flight);
        Some(flight)
    }
}
