//! The time between data packets: why the sender paused, and when a step is over.

use whichcca_capture::Nanos;

use super::{MIN_RTO, Sender};
use crate::steps::{MIN_STEP, REACTION, WINDOW_FULL};
use crate::time::MILLISECOND;

/// A round this long takes several ticks of any usual timestamp clock.
const LONG_ROUND: Nanos = 5 * MILLISECOND;
/// With this many segments outstanding, a sender that answers an ACK is not merely held by Nagle's
/// algorithm or by a peer that it takes turns with.
const BUSY_SEGMENTS: i64 = 8;
/// A sender with data waiting defers it until at most this fraction of its window is free. Windows
/// waits for 4 to 6 segments, and Linux for up to a third with offload.
const DEFERRED: i64 = 5;

impl Sender {
    /// The time since the last data packet; 0 before the first.
    #[inline(always)]
    pub(super) fn gap_before(&self, now: Nanos) -> Nanos {
        self.data_span.map_or(0, |(_, last)| now - last)
    }

    /// Accounts for the gap since the last data packet, ends the step if it is over, and gives the gap.
    #[inline(always)]
    pub(super) fn pass_time(&mut self, now: Nanos, in_order: bool) -> Nanos {
        let Some((first, last)) = self.data_span else {
            self.data_span = Some((now, now));
            self.steps.begin(now, self.snd_max);
            return 0;
        };
        self.data_span = Some((first, now));
        let (gap, known) = (now - last, self.feedback.known);
        let lag = || {
            if self.feedback.any_known {
                now - known.time - self.rtt.lowest_upstream()
            } else {
                0
            }
        };
        self.steps.on_gap(gap, lag);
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
            let (before, after) = (self.outstanding, self.snd_max - known.snd_una);
            let awaited_ack = self.awaited_ack(now, gap);
            if awaited_ack && !prompted && before - after <= before / DEFERRED {
                // The short segment ended one write, and the next was waiting for the window.
                return;
            }
            self.steps.on_pause(starved, idle, prompted);
            if awaited_ack && self.rtt.shows_queue() {
                self.steps.on_standing_queue(starved);
            }
        } else if idle >= MIN_RTO && !rwnd_full {
            // A whole window was lost before the capture point, so its resending looks new.
            self.steps.on_timeout();
        }
    }

    /// Whether an ACK ended the `gap`, with much data still outstanding.
    fn awaited_ack(&self, now: Nanos, gap: Nanos) -> bool {
        let known = &self.feedback.known;
        self.rtt.is_beside_sender()
            && now - known.time <= (2 * REACTION).min(gap / 4)
            && self.snd_max - known.snd_una >= BUSY_SEGMENTS * i64::from(self.segment_size.get())
    }

    /// Whether the last packet filled the receive window.
    pub(super) fn fills_rwnd(&self) -> bool {
        self.scale_known && self.rwnd_wanted >= WINDOW_FULL * self.rwnd_offered
    }

    /// While the cumulative ACK is stuck and nothing else shows progress, time alone ends a step.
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
        self.check_acks_were_captured();
        self.check_echoes(now);
        self.follows_long_round = now - self.steps.start() >= LONG_ROUND;
        let mut delivery = std::mem::take(&mut self.feedback.delivery);
        delivery.replies = self.replies.end_step(now, self.rtt.upstream());
        self.steps
            .close(now, delivery, self.rtt.end_step(), self.rtt.basis());
        self.steps.begin(now, self.snd_max);
    }

    /// Gives up on the timestamp echoes if the sender keeps sending new data while they claim that
    /// it has heard nothing for two round trips. Far from the sender, one burst may take that long
    /// to cross a slow link, so it must also be more data than a window.
    fn check_echoes(&mut self, now: Nanos) {
        let waited = self.feedback.oldest_pending().map_or(0, |time| now - time);
        let unheard = self.snd_max - self.feedback.known.snd_una;
        let beyond_window = || unheard > 2 * self.heard_flight + (1 << 16);
        if self.feedback.delivery.acks > 0 {
            self.heard_flight = unheard;
        } else if (waited - self.rtt.upstream()) / 2 > self.rtt.round()
            && (self.rtt.is_near_sender() || beyond_window())
            && self.feedback.distrust_echoes()
        {
            self.rtt.on_false_echoes();
            self.steps.mark_missing(2);
        }
    }
}
