//! The time between data packets: why the sender paused, and when a step is over.

use whichcca_capture::Nanos;

use super::Sender;
use crate::quic::events::Sent;
use crate::quic::segment_size;
use crate::steps::{MIN_STEP, REACTION};
use crate::time::MILLISECOND;

/// A silence this long, and of several round trips, was ended by a timer. It is TCP's shortest
/// timeout, so that the word means the same in both transports.
const TIMEOUT: Nanos = 200 * MILLISECOND;
/// A sender with data waiting lets at most one part in this many of its window go unused.
const DEFERRED: i64 = 5;
/// With this many segments in flight, a sender is not merely taking turns with its peer.
const BUSY_SEGMENTS: i64 = 4;
/// The spacing of datagrams is a moving mean over about this many gaps.
const SPACING_GAPS: f32 = 16.0;
/// A step with more segments than this is no probe after a timeout.
const MORE_THAN_PROBES: i64 = 4;

impl Sender {
    /// Accounts for the `gap` before `sent`, and ends the step if it is over.
    #[inline]
    pub(super) fn pass_time(&mut self, sent: &Sent, gap: Nanos) {
        let now = sent.time;
        let Some(last) = self.last else {
            self.first_sent = now;
            return self.steps.begin(now, 0);
        };
        let has_heard = self.known.acked > 0;
        let lag = || i64::from(has_heard) * (now - self.known.time - self.rtt.lowest_upstream());
        self.steps.on_gap(gap, lag);
        let is_short = last.resent == 0 && segment_size::ends_short(last.len, self.segment_size());
        if !is_short {
            self.spacing += (gap as f32 - self.spacing) / SPACING_GAPS;
        }
        if sent.resent == 0 && (is_short || self.known.acked >= last.end) && !self.credit.was_spent
        {
            self.on_pause(&last, now, is_short);
        }
        let elapsed = now - self.steps.start();
        if elapsed >= MIN_STEP && (self.known.acked > self.step_began || self.is_overdue(elapsed)) {
            self.end_step(now, last.end);
        }
    }

    /// A gap after a short datagram, or one that ended with nothing in flight.
    #[cold]
    fn on_pause(&mut self, last: &Sent, now: Nanos, is_short: bool) {
        let gap = now - last.time;
        let idle = match self.acks_seen {
            true if self.known.acked < last.end => 0,
            true => now - self.known.time - self.rtt.upstream(),
            false => gap - self.rtt.current(),
        };
        let idle = idle.clamp(0, gap);
        if is_short && (idle > 0 || !self.had_data_waiting(last, now)) {
            self.steps.on_short();
            self.steps.on_pause(gap, idle, self.was_prompted);
        } else if idle > 0 && self.rtt.is_beside_sender() {
            self.steps.on_pause(idle, idle, self.was_prompted);
        }
    }

    /// Whether the short datagram `last` only filled the congestion window to the byte, as those of
    /// some stacks do. More then follows as soon as ever, or as soon as an ACK has made room.
    fn had_data_waiting(&self, last: &Sent, now: Nanos) -> bool {
        let gap = now - last.time;
        let (before, after) = (self.last_flight, last.end - self.known.acked);
        let is_busy = before >= BUSY_SEGMENTS * i64::from(self.segment_size());
        let awaited_ack = match self.rtt.is_beside_sender() {
            true => now - self.known.time <= (2 * REACTION).min(gap / 4) && self.acks_in_gap == 1,
            false => is_busy && self.acks_in_gap <= 1 && before - after <= before / DEFERRED,
        };
        gap as f32 <= 2.0 * self.spacing && is_busy
            || awaited_ack && self.acks_seen && !self.was_prompted
    }

    /// Whether a timer, and no ACK, let `sent` out.
    pub(super) fn follows_timeout(&self, sent: &Sent) -> bool {
        let silence = sent.time - self.last.map_or(sent.time, |last| last.time);
        let unheard = sent.time - self.known.time - self.rtt.upstream();
        silence.min(unheard) >= TIMEOUT && silence / 2 > self.rtt.current()
    }

    /// Where no ACK shows progress, time alone ends a step.
    #[inline]
    fn is_overdue(&self, elapsed: Nanos) -> bool {
        match self.acks_seen {
            true => (elapsed - TIMEOUT) / 4 >= self.rtt.round(),
            false => elapsed >= self.rtt.round(),
        }
    }

    /// Ends the step at `now`, when the sender had come to `position`.
    #[cold]
    fn end_step(&mut self, now: Nanos, position: i64) {
        // A sender cannot go on sending much data round after round without hearing an ACK.
        let is_much =
            position - self.step_began > MORE_THAN_PROBES * i64::from(self.segment_size());
        let is_unheard = self.acks_seen && self.delivery.acks == 0 && is_much;
        self.unheard_steps = if is_unheard {
            self.unheard_steps + 1
        } else {
            0
        };
        if self.unheard_steps > 1 {
            self.steps.mark_missing(2);
            self.lacks_acks = true;
        }
        let delivery = std::mem::take(&mut self.delivery);
        self.steps
            .close(now, delivery, self.rtt.end_step(), self.rtt.basis());
        self.steps.begin(now, position - self.resent);
        self.step_began = position;
    }
}
