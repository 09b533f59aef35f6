//! Slow start, and the ways to leave it before a loss.

use super::algorithms::{Ack, Cwnd};
use super::choices::SlowStartExit;
use crate::sim::{MILLISECOND, Nanos};

/// RFC 9406's N_RTT_SAMPLE, CSS_ROUNDS and CSS_GROWTH_DIVISOR.
const SAMPLES: u32 = 8;
const CONSERVATIVE_ROUNDS: u32 = 5;
const CONSERVATIVE_DIVISOR: f64 = 4.0;
/// HyStart leaves smaller windows alone, and takes ACKs this close together as one train.
const LOW_WINDOW: f64 = 16.0;
const TRAIN_GAP: Nanos = 2 * MILLISECOND;

#[derive(Default)]
pub(super) struct SlowStart {
    round_start: Nanos,
    train_end: Nanos,
    /// The lowest RTT of this round and of the one before.
    lowest: Option<Nanos>,
    lowest_before: Option<Nanos>,
    samples: u32,
    /// In conservative slow start: the RTT that began it, and the rounds since.
    conservative: Option<(Nanos, u32)>,
}

impl SlowStart {
    /// Grows the window by `segments`, or less if the path seems to be filling.
    pub fn grow(&mut self, cwnd: &mut Cwnd, ack: &Ack, segments: f64, exit: SlowStartExit) {
        if cwnd.ssthresh.is_finite() {
            self.conservative = None;
        } else if self.is_over(cwnd.size, ack, exit) {
            cwnd.ssthresh = cwnd.size;
        }
        let divisor = self.conservative.map_or(1.0, |_| CONSERVATIVE_DIVISOR);
        cwnd.size = (cwnd.size + segments / divisor).min(cwnd.ssthresh);
    }

    fn is_over(&mut self, cwnd: f64, ack: &Ack, exit: SlowStartExit) -> bool {
        if ack.round_begins {
            (self.round_start, self.train_end, self.samples) = (ack.now, ack.now, 0);
            self.lowest_before = self.lowest.take();
            if let Some((_, rounds)) = &mut self.conservative {
                *rounds += 1;
            }
        }
        if ack.now - self.train_end <= TRAIN_GAP {
            self.train_end = ack.now;
        }
        let Some(rtt) = ack.rtt else { return false };
        let lowest = *self
            .lowest
            .insert(self.lowest.map_or(rtt, |lowest| lowest.min(rtt)));
        self.samples += 1;
        let has_risen = |base: Nanos| {
            let threshold = (base / 8).clamp(4 * MILLISECOND, 16 * MILLISECOND);
            self.samples >= SAMPLES && lowest >= base + threshold
        };
        match (exit, self.conservative) {
            (SlowStartExit::Loss, _) => false,
            (SlowStartExit::HyStart, _) => {
                let long_train = self.train_end - self.round_start > ack.min_rtt / 2 + MILLISECOND;
                cwnd >= LOW_WINDOW && (long_train && !ack.paced || has_risen(ack.min_rtt))
            }
            (SlowStartExit::HyStartPlusPlus, None) => {
                self.conservative = self
                    .lowest_before
                    .is_some_and(has_risen)
                    .then_some((lowest, 0));
                false
            }
            (SlowStartExit::HyStartPlusPlus, Some((baseline, rounds))) => {
                if self.samples >= SAMPLES && lowest < baseline {
                    self.conservative = None;
                }
                rounds >= CONSERVATIVE_ROUNDS
            }
        }
    }
}
