//! The RTT samples of a whole flow, in bounded memory.

use whichcca_capture::Nanos;

use crate::Rtt;
use crate::thinned::Thinned;
use crate::time::seconds;

/// Quantiles are exact up to this many samples, and from an even subset beyond.
const CAPACITY: usize = 2_048;

#[derive(Clone, Debug)]
pub(super) struct Samples {
    min: Nanos,
    previous: Nanos,
    /// The sum of the differences between consecutive samples.
    variation: f64,
    kept: Thinned<f32>,
}

impl Samples {
    pub fn new() -> Self {
        Self {
            min: Nanos::MAX,
            previous: 0,
            variation: 0.0,
            kept: Thinned::new(CAPACITY, 1),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, rtt: Nanos) {
        if self.min != Nanos::MAX {
            self.variation += (rtt - self.previous).abs() as f64;
        }
        self.previous = rtt;
        self.min = self.min.min(rtt);
        self.kept.push(rtt as f32);
    }

    pub fn min(&self) -> Option<Nanos> {
        (self.min != Nanos::MAX).then_some(self.min)
    }

    pub fn shrink_to(&mut self, capacity: usize) {
        self.kept.shrink_to(capacity);
    }

    pub fn heap_bytes(&self) -> usize {
        self.kept.heap_bytes()
    }

    pub fn finish(self) -> Option<Rtt> {
        let changes = self.kept.offered().checked_sub(1)?;
        let min = seconds(self.min);
        let mut samples = self.kept.into_vec();
        let mut quantile = |share: f64| {
            let rank = ((samples.len() - 1) as f64 * share).round() as usize;
            (f64::from(*samples.select_nth_unstable_by(rank, f32::total_cmp).1) * 1e-9).max(min)
        };
        Some(Rtt {
            min,
            median: quantile(0.5),
            p95: quantile(0.95),
            jitter: (changes > 0).then(|| self.variation * 1e-9 / changes as f64),
        })
    }
}
