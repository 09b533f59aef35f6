//! Evidence that the capture was taken beside the sender, from the times of packets alone.
//!
//! A sender that waits for ACKs resumes the moment that one arrives. Anywhere else on the path, a
//! pause in the data ends at any time after the pause's first ACK.

use whichcca_capture::Nanos;

use crate::time::MICROSECOND;

/// A shorter gap is part of a burst.
const MIN_PAUSE: Nanos = 200 * MICROSECOND;
/// Data is prompt within this fraction of its pause, which is also the odds of that by chance.
const PROMPT: Nanos = 8;
/// A prompt answer gains 2 points and any other loses 1. Chance reaches this score in about one
/// flow of 2,000.
const PROVEN: i32 = 10;
/// A flow that ends sooner makes do with this score, which chance reaches in one of 100.
const LIKELY: i32 = 6;
/// A flow that has not shown it after this many pauses will not.
const MAX_PAUSES: u32 = 512;

#[derive(Clone, Debug, Default)]
pub(super) struct Reactions {
    score: i32,
    pauses: u32,
    last_pause: Nanos,
    quickest: Option<Nanos>,
}

impl Reactions {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.pauses < MAX_PAUSES
    }

    /// Data resumed after `pause`, and `delay` after the first ACK in it. A delay above `longest`
    /// would not put the capture beside the sender.
    pub fn on_resumed(&mut self, pause: Nanos, delay: Option<Nanos>, longest: Nanos) {
        // A steady stream can keep step with its ACKs anywhere, so equal pauses count once.
        if pause < MIN_PAUSE || (pause - self.last_pause).abs() < pause / 4 {
            return;
        }
        self.last_pause = pause;
        self.pauses += 1;
        match delay.filter(|&delay| delay < longest.min(pause / PROMPT)) {
            Some(delay) => self.credit(delay, 2),
            None => self.score = (self.score - 1).max(-PROVEN),
        }
    }

    /// A fast retransmit came `delay` after the first duplicate ACK, which it cannot precede.
    pub fn on_fast_retransmit(&mut self, delay: Nanos, longest: Nanos) {
        if delay < longest {
            self.score = self.score.max(0);
            self.credit(delay, LIKELY);
        }
    }

    fn credit(&mut self, delay: Nanos, points: i32) {
        self.score = self.score.saturating_add(points);
        self.quickest = Some(self.quickest.map_or(delay, |quickest| quickest.min(delay)));
    }

    /// The upstream leg, if the capture is proven to be beside the sender.
    pub fn proven(&self) -> Option<Nanos> {
        self.quickest.filter(|_| self.score >= PROVEN)
    }

    /// The upstream leg, if the capture is likely to be beside the sender.
    pub fn likely(&self) -> Option<Nanos> {
        self.quickest.filter(|_| self.score >= LIKELY)
    }
}
