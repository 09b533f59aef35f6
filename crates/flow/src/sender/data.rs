//! What a data packet tells: the flight, pauses, retransmissions, and the end of a step.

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
        let sent = Sent::new(
            packet,
            self.offset(packet.data_seq()) + i64::from(packet.payload),
        );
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
        self.catch_up(packet, resend.is_none());
        let gap = self.pass_time(sent.time, sent.start() == self.high);
        if let Some(delay) = resend {
            self.on_resend(sent, delay, gap);
        }
        if sent.end > self.high {
            self.drained = self.segment_size.observe(packet);
            self.resends.on_new(sent, self.high, self.acks_seen);
            (self.high, self.settled) = (sent.end, None);
        }
        let flight = self.measure(&sent);
        if let Some(intervals) = &mut self.intervals {
            let awaited = sent.end + i64::from(packet.has(Flags::FIN));
            intervals.on_data(sent.time, awaited, sent.length, flight);
        }
        true
    }

    /// Lets the ACKs arrive that the sender had when it sent `packet`.
    #[inline(always)]
    fn catch_up(&mut self, packet: &Packet, is_new: bool) {
        let is_beside = self.rtt.is_beside_sender();
        let leg = if is_beside { 0 } else { self.rtt.upstream() };
        match packet.timestamps {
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
        let (gap, known, round) = (now - last, &self.feedback.known, &mut self.rounds.open);
        round.on_gap(gap);
        if in_order {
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
                round.starved += if self.drained && !self.window_full {
                    gap
                } else {
                    idle
                };
            } else if idle >= MIN_TIMEOUT && !self.window_full {
                // A whole window was lost before the capture point, so its resending looks new.
                round.timeout = true;
            }
        }
        let elapsed = now - round.start;
        if elapsed >= MIN_STEP {
            // While the cumulative ACK is stuck and no SACK shows progress, time alone ends a step.
            let by_time = !self.acks_seen || self.recovery.is_open(known.acked);
            let patience = if by_time {
                elapsed
            } else {
                (elapsed - MIN_TIMEOUT) / 4
            };
            if known.reached > round.first_byte || patience >= self.rtt.round() {
                self.end_step(now);
            }
        }
        gap
    }

    #[inline(never)]
    fn end_step(&mut self, now: Nanos) {
        let timed = self.rtt.basis() != Basis::Guess && self.rtt.current() >= MIN_STEP;
        if self.rounds.count() == 0 && self.from_start && timed && !self.drained && self.acks_seen {
            let segments = self.high as f64 / f64::from(self.segment_size.get().max(1));
            self.initial_window = (!self.window_full).then_some(segments.round() as u32);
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
        if !self.feedback.any_known && (!self.acks_seen || !self.from_start) {
            round.recovering += u32::from(resent > 0);
            return None;
        }
        let recovering = self.recovery.is_open(known.acked);
        round.recovering += u32::from(recovering);
        round.clocked += u32::from(sent.time - known.time - REACTION <= self.rtt.upstream());
        if known.window > 0 {
            // Less room than a segment is none.
            let slack = if self.scale_known {
                i64::from(self.segment_size.get()) - 1
            } else {
                0
            };
            let (wanted, window) = (
                (self.high - known.acked + slack) as f32,
                known.window as f32,
            );
            self.window_full = self.scale_known && wanted >= WINDOW_FULL * window;
            if wanted > round.window_used * window {
                round.window_used = wanted / window;
            }
            round.window = known.window;
        }
        if recovering && (!self.sack_seen || self.recovery.timed_out) {
            return None;
        }
        // Whatever lies below the highest SACK has arrived or is lost, as in FACK.
        let flight = (self.high - known.reached + if recovering { resent } else { 0 })
            .max(sent.length.into());
        round.on_flight(flight);
        Some(flight)
    }
}
