//! Reno (RFC 5681): one more segment each round, and half the window after a loss.

use fastrand::Rng;

use super::{Algorithm, Signal};
use crate::sim::Nanos;

pub(super) struct Reno {
    /// The share of the window that is kept after a mark: a half, or 0.8 by RFC 8511.
    mark_beta: f64,
}

impl Reno {
    pub fn draw(rng: &mut Rng) -> Self {
        Self {
            mark_beta: if rng.f64() < 0.05 { 0.8 } else { 0.5 },
        }
    }
}

impl Algorithm for Reno {
    fn ssthresh(&mut self, cwnd: f64, signal: Signal, _: Nanos) -> f64 {
        cwnd * if signal == Signal::Mark {
            self.mark_beta
        } else {
            0.5
        }
    }
}
