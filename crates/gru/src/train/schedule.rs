//! The learning rate over a run.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;

/// How the learning rate changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Schedule {
    /// The rate stays the same.
    Constant,
    /// PyTorch's `ReduceLROnPlateau` on the validation loss, with its other settings at their defaults.
    Plateau {
        /// What the rate is multiplied by.
        factor: f64,
        /// How many epochs without improvement are tolerated.
        patience: usize,
    },
    /// A linear rise, then half a cosine, step by step.
    Cosine {
        /// The share of the run that the rise takes.
        warmup: f64,
        /// The final rate as a share of the highest.
        floor: f64,
    },
}

impl Schedule {
    pub(super) fn check(&self) -> Result<()> {
        let valid = match *self {
            Self::Constant => true,
            Self::Plateau { factor, .. } => factor > 0. && factor < 1.,
            Self::Cosine { warmup, floor } => {
                (0.0..1.).contains(&warmup) && (0.0..=1.).contains(&floor)
            }
        };
        ensure!(
            valid,
            Invalid,
            "the shares in the schedule {self:?} must lie between 0 and 1"
        );
        Ok(())
    }

    /// The rate of step `step` (from 0) of `steps`, given the loss of each finished epoch.
    pub(super) fn rate(
        &self,
        base: f64,
        step: u64,
        steps: u64,
        losses: impl Iterator<Item = f64>,
    ) -> f64 {
        match *self {
            Self::Constant => base,
            Self::Plateau { factor, patience } => {
                // PyTorch's `threshold` and `eps`.
                const IMPROVEMENT: f64 = 1e-4;
                const SMALLEST_CUT: f64 = 1e-8;
                let (mut rate, mut best, mut stalled) = (base, f64::INFINITY, 0);
                for loss in losses {
                    stalled += 1;
                    if loss < best * (1. - IMPROVEMENT) {
                        (best, stalled) = (loss, 0);
                    } else if stalled > patience {
                        stalled = 0;
                        if rate - rate * factor > SMALLEST_CUT {
                            rate *= factor;
                        }
                    }
                }
                rate
            }
            Self::Cosine { warmup, floor } => {
                let (step, rise) = (step as f64, (warmup * steps as f64).floor());
                if step < rise {
                    return base * (step + 1.) / rise;
                }
                let angle = std::f64::consts::PI * (step - rise) / (steps as f64 - rise);
                base * (floor + (1. - floor) * (1. + angle.cos()) / 2.)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plateau_cuts_the_rate_when_patience_is_exceeded() {
        let schedule = Schedule::Plateau {
            factor: 0.5,
            patience: 1,
        };
        let losses = [1., 0.99999, 1.2, 1.1, 1.1, 0.5, 0.6];
        let rate = |epochs| schedule.rate(1., 0, 1, losses.into_iter().take(epochs));
        assert_eq!(
            [1, 2, 3, 4, 5, 6, 7].map(rate),
            [1., 1., 0.5, 0.5, 0.25, 0.25, 0.25]
        );
    }

    #[test]
    fn cosine_rises_then_falls_to_its_floor() {
        let schedule = Schedule::Cosine {
            warmup: 0.1,
            floor: 0.2,
        };
        for (step, expected) in [(0, 0.1), (9, 1.), (10, 1.), (55, 0.6), (100, 0.2)] {
            assert!((schedule.rate(1., step, 100, std::iter::empty()) - expected).abs() < 1e-12);
        }
    }
}
