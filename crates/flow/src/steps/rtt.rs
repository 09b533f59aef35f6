//! The round-trip time, as the sum of two legs that meet at the capture point.
//!
//! The downstream leg runs from a data segment to its ACK, and the upstream leg from an ACK to
//! the data that the sender sent on receiving it.

use whichcca_capture::Nanos;

use crate::thinned::Thinned;
use crate::time::{MICROSECOND, MILLISECOND, seconds};
use crate::{Basis, Rtt, Vantage};

/// Quantiles are exact up to this many samples, and from an even subset beyond.
const SAMPLES: usize = 2_048;
/// The RTT assumed when nothing shows it: a usual Internet path's.
const GUESS: Nanos = 40 * MILLISECOND;
/// A shorter downstream leg is a local network's, and says nothing of the whole path.
const LOCAL: Nanos = 2 * MILLISECOND;
/// A host answers an ACK within this time, unless it paces.
pub(crate) const REACTION: Nanos = 250 * MICROSECOND;
const NONE: Nanos = Nanos::MAX;

/// The lowest sample of each leg.
#[derive(Clone, Copy, Debug)]
struct Legs {
    down: Nanos,
    up: Nanos,
}

const NO_SAMPLES: Legs = Legs {
    down: NONE,
    up: NONE,
};

/// What a connection's opening packets measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HandshakeTimes {
    pub upstream: Option<Nanos>,
    pub downstream: Option<Nanos>,
    /// The sum of the legs, which one direction's packets alone show.
    pub whole: Option<Nanos>,
}

/// The RTT of one step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepRtt {
    pub low: Nanos,
    /// The lowest, if there was no sample.
    pub mean: Nanos,
    /// 0 if there was no sample.
    pub high: Nanos,
}

#[derive(Clone, Debug)]
pub(crate) struct RttEstimator {
    basis: Basis,
    /// The upstream leg now.
    up: Nanos,
    /// The last upstream samples. Pacing inflates single ones, so their minimum counts.
    recent_up: [Nanos; 3],
    /// The downstream leg now.
    down: Option<Nanos>,
    /// Whether `up` comes from repaired holes alone.
    from_repairs: bool,
    lowest: Legs,
    step: Legs,
    /// The sum, number and highest of the step's samples.
    step_samples: (u64, u64, Nanos),

    /// The mean of the last step.
    usual: Nanos,
    min: Nanos,
    previous: Nanos,
    variation: f64,
    samples: Thinned<f32, 1>,
}

impl RttEstimator {
    pub fn new(handshake: HandshakeTimes) -> Self {
        let mut estimator = Self {
            basis: Basis::Guess,
            up: GUESS,
            recent_up: [NONE; 3],
            down: None,
            from_repairs: false,
            lowest: NO_SAMPLES,
            step: NO_SAMPLES,
            step_samples: (0, 0, 0),
            usual: 0,
            min: NONE,
            previous: 0,
            variation: 0.0,
            samples: Thinned::new(SAMPLES),
        };
        if let Some(leg) = handshake.upstream {
            estimator.on_reverse_leg(leg);
        }
        if let Some(leg) = handshake.downstream {
            estimator.on_downstream(leg);
        } else if let (Basis::Guess, Some(whole)) = (estimator.basis, handshake.whole) {
            // With one direction alone the legs cannot be told apart.
            (estimator.basis, estimator.up) = (Basis::Fixed, whole);
            estimator.record(whole);
        }
        estimator
    }

    /// The other direction's downstream leg is this one's upstream leg, less this one's queue.
    pub fn on_reverse_leg(&mut self, leg: Nanos) {
        if self.basis != Basis::Timestamps && (leg < self.lowest.up || self.from_repairs) {
            (self.basis, self.up, self.from_repairs) = (Basis::Fixed, leg, false);
            self.lowest.up = leg;
        }
    }

    /// A hole takes at least one RTT to repair, which stands in when nothing else shows it.
    pub fn on_repair(&mut self, delay: Nanos) {
        let leg = (delay - self.down.unwrap_or(0)).max(0);
        let unknown = self.basis == Basis::Guess && self.down.is_none_or(|down| down < LOCAL);
        if unknown || self.from_repairs && leg < self.up {
            (self.basis, self.up, self.from_repairs) = (Basis::Fixed, leg, true);
        }
    }

    /// An echoed timestamp. Unless the sender was `eager` to send, the leg includes its wait.
    #[inline]
    pub fn on_upstream(&mut self, leg: Nanos, eager: bool) {
        if !eager && (self.basis == Basis::Guess || leg > self.up) {
            return;
        }
        (self.basis, self.from_repairs) = (Basis::Timestamps, false);
        self.recent_up = [leg, self.recent_up[0], self.recent_up[1]];
        self.up = leg.min(self.recent_up[1]).min(self.recent_up[2]);
        self.step.up = self.step.up.min(leg);
        self.lowest.up = self.lowest.up.min(leg);
    }

    /// An ACK of new data. Gives the whole RTT, if the upstream leg is known.
    #[inline(always)]
    pub fn on_downstream(&mut self, leg: Nanos) -> Option<Nanos> {
        self.down = Some(leg);
        self.step.down = self.step.down.min(leg);
        self.lowest.down = self.lowest.down.min(leg);
        if self.basis == Basis::Guess {
            self.up = if self.lowest.down < LOCAL { GUESS } else { 0 };
        }
        let rtt = leg + self.up;
        let (sum, count, high) = self.step_samples;
        self.step_samples = (sum.saturating_add(rtt as u64), count + 1, high.max(rtt));
        (self.basis != Basis::Guess && !self.from_repairs).then(|| self.record(rtt))
    }

    #[inline(always)]
    fn record(&mut self, rtt: Nanos) -> Nanos {
        if self.min != NONE {
            self.variation += (rtt - self.previous).abs() as f64;
        }
        self.previous = rtt;
        self.min = self.min.min(rtt);
        self.samples.push(rtt as f32);
        rtt
    }

    pub fn basis(&self) -> Basis {
        self.basis
    }

    #[inline]
    pub fn upstream(&self) -> Nanos {
        self.up
    }

    /// Whether the sender has each ACK practically as soon as the capture does.
    #[inline]
    pub fn is_beside_sender(&self) -> bool {
        self.up <= REACTION && self.down.is_some_and(|down| self.up * 4 <= down)
    }

    /// The latest RTT, or the best guess at it.
    #[inline]
    pub fn current(&self) -> Nanos {
        self.up + self.down.unwrap_or(0)
    }

    /// How long a round takes. The latest sample alone may be of a packet that found no queue.
    #[inline]
    pub fn round(&self) -> Nanos {
        self.current().max(self.usual)
    }

    /// The lowest RTT, if any was measured.
    pub fn floor(&self) -> Option<Nanos> {
        let far = self
            .down
            .map(|_| self.lowest.down)
            .filter(|&down| down >= LOCAL);
        if self.min == NONE {
            far
        } else {
            Some(self.min)
        }
    }

    pub fn end_step(&mut self) -> StepRtt {
        let step = std::mem::replace(&mut self.step, NO_SAMPLES);
        if step.down != NONE {
            self.down = Some(step.down);
        }
        let up = if step.up == NONE { self.up } else { step.up };
        let low = up + self.down.unwrap_or(0);
        let (sum, count, high) = std::mem::take(&mut self.step_samples);
        self.usual = low.max((sum / count.max(1)) as Nanos);
        StepRtt {
            low,
            mean: self.usual,
            high,
        }
    }

    pub fn vantage(&self) -> Option<Vantage> {
        let Legs { down, up } = self.lowest;
        if down == NONE || up == NONE || down == 0 && up == 0 {
            return None;
        }
        Some(match (down, up) {
            _ if up <= down / 9 => Vantage::Sender,
            _ if down <= up / 9 => Vantage::Receiver,
            _ => Vantage::Middle,
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.samples.heap_bytes()
    }

    pub fn finish(self) -> Option<Rtt> {
        let changes = self.samples.offered().checked_sub(1)?;
        let min = seconds(self.min);
        let mut samples = self.samples.into_vec();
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
