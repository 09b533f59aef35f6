//! Vegas (Brakmo and Peterson, 1995): it keeps between alpha and beta segments in the queue.

use fastrand::Rng;

use super::{Ack, Algorithm, Cwnd};
use crate::own::choices::pick;
use crate::sim::Nanos;

/// Which of a round's RTTs stands for it.
#[derive(Clone, Copy)]
enum RoundRtt {
    Lowest,
    Mean,
    Latest,
}

pub(super) struct Vegas {
    alpha: f64,
    beta: f64,
    /// Slow start ends when this many segments are queued. Some stacks leave it only at a loss.
    gamma: f64,
    round_rtt: RoundRtt,
    /// Whether the estimate of the queue is rounded to whole segments, and by what bias.
    rounding: Option<f64>,
    samples: Vec<Nanos>,
}

impl Vegas {
    pub fn draw(rng: &mut Rng) -> Self {
        let (alpha, beta) = pick(rng, &[(2.0, 4.0), (2.0, 4.0), (1.0, 3.0)]);
        Self {
            alpha,
            beta,
            gamma: pick(rng, &[1.0, 1.0, 1.0, 4.0, f64::INFINITY]),
            round_rtt: pick(
                rng,
                &[
                    RoundRtt::Lowest,
                    RoundRtt::Lowest,
                    RoundRtt::Mean,
                    RoundRtt::Latest,
                ],
            ),
            rounding: pick(rng, &[None, Some(0.0), Some(0.999)]),
            samples: Vec::new(),
        }
    }

    fn end_round(&mut self) -> Option<Nanos> {
        let samples = std::mem::take(&mut self.samples);
        match self.round_rtt {
            RoundRtt::Lowest => samples.iter().copied().min(),
            RoundRtt::Mean => samples
                .iter()
                .sum::<Nanos>()
                .checked_div(samples.len() as Nanos),
            RoundRtt::Latest => samples.last().copied(),
        }
    }
}

impl Algorithm for Vegas {
    fn on_ack(&mut self, cwnd: &mut Cwnd, ack: &Ack, is_cwnd_limited: bool) {
        self.samples.extend(ack.rtt);
        let is_sampled = self.samples.len() > 2;
        let rtt = ack.round_begins.then(|| self.end_round()).flatten();
        let Some(rtt) = rtt.filter(|_| !ack.recovering) else {
            return;
        };
        if !is_sampled && cwnd.size >= cwnd.ssthresh {
            // So few samples may all be of delayed ACKs, and Vegas then grows as Reno does.
            cwnd.size += f64::from(u8::from(is_cwnd_limited));
            return;
        }
        let unqueued = cwnd.size * ack.min_rtt as f64 / rtt as f64;
        let exact = cwnd.size - unqueued;
        let queued = self.rounding.map_or(exact, |bias| (exact + bias).floor());
        if cwnd.size < cwnd.ssthresh {
            if exact <= self.gamma {
                return;
            }
            cwnd.size = unqueued.floor() + 1.0;
        } else if queued > self.beta {
            cwnd.size -= 1.0;
        } else if queued < self.alpha && is_cwnd_limited {
            cwnd.size += 1.0;
        }
        cwnd.size = cwnd.size.max(2.0);
        cwnd.ssthresh = cwnd.ssthresh.min(cwnd.size);
    }

    /// The window moves once a round, in `on_ack`.
    fn cong_avoid(&mut self, _: &mut Cwnd, _: &Ack, _: f64) {}
}
