//! Vegas (Brakmo and Peterson, 1995): it keeps between alpha and beta segments in the queue.

use fastrand::Rng;

use super::{Ack, Algorithm, Cwnd};
use crate::own::choices::pick;
use crate::sim::Nanos;

/// Slow start ends when this many segments are queued.
const GAMMA: f64 = 1.0;

pub(super) struct Vegas {
    alpha: f64,
    beta: f64,
    /// The lowest RTT of this round.
    lowest: Option<Nanos>,
}

impl Vegas {
    pub fn draw(rng: &mut Rng) -> Self {
        let (alpha, beta) = pick(rng, &[(2.0, 4.0), (2.0, 4.0), (1.0, 3.0)]);
        Self {
            alpha,
            beta,
            lowest: None,
        }
    }
}

impl Algorithm for Vegas {
    fn observe(&mut self, cwnd: &mut Cwnd, ack: &Ack, is_used: bool) {
        self.lowest = self.lowest.into_iter().chain(ack.rtt).min();
        let Some(rtt) = self
            .lowest
            .take_if(|_| ack.round_begins)
            .filter(|_| !ack.recovering)
        else {
            return;
        };
        let unqueued = cwnd.size * ack.min_rtt as f64 / rtt as f64;
        let queued = cwnd.size - unqueued;
        if cwnd.size < cwnd.ssthresh {
            if queued <= GAMMA {
                return;
            }
            cwnd.size = unqueued.floor() + 1.0;
        } else if queued > self.beta {
            cwnd.size -= 1.0;
        } else if queued < self.alpha && is_used {
            cwnd.size += 1.0;
        }
        cwnd.size = cwnd.size.max(2.0);
        cwnd.ssthresh = cwnd.ssthresh.min(cwnd.size);
    }

    /// The window moves once a round, in `observe`.
    fn avoid(&mut self, _: &mut Cwnd, _: &Ack, _: f64) {}
}
