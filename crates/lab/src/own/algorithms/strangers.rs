//! Algorithms that the built-in model has no name for, from which it learns to say `unknown`.

use fastrand::Rng;

use super::{Ack, Algorithm, Cwnd, Signal};
use crate::own::choices::{log_uniform, uniform};
use crate::sim::{Nanos, to_seconds};

/// How a stranger's growth depends on its state.
#[derive(Clone, Copy)]
enum Growth {
    /// On the window, to this power (Bansal and Balakrishnan's binomial algorithms).
    Window(f64),
    /// On the seconds since the cut, to this power.
    Time(f64),
    /// It is greatest with an empty queue, and falls by this much for each RTT of queueing.
    Delay(f64),
}

/// Additive increase and multiplicative decrease, with rules and constants drawn at random.
pub(super) struct Aimd {
    /// Segments a round, before `growth` scales it.
    increase: f64,
    growth: Growth,
    beta: f64,
    cut_at: Option<Nanos>,
}

impl Aimd {
    /// The constant rules keep away from Reno's and from Cubic's Reno-friendly one.
    pub fn draw(rng: &mut Rng) -> Self {
        let any_beta = uniform(rng, 0.3, 0.92);
        let (increase, growth, beta) = match rng.u8(..6) {
            0 => (log_uniform(rng, 2.2, 30.0), Growth::Window(0.0), any_beta),
            1 => (
                log_uniform(rng, 0.4, 3.0),
                Growth::Window(0.0),
                uniform(rng, 0.15, 0.36),
            ),
            2 => (
                log_uniform(rng, 0.8, 3.0),
                Growth::Window(0.0),
                uniform(rng, 0.84, 0.96),
            ),
            3 => (
                log_uniform(rng, 1.5, 6.0),
                Growth::Window(uniform(rng, -0.6, 1.0)),
                any_beta,
            ),
            4 => (
                log_uniform(rng, 2.0, 30.0),
                Growth::Time(uniform(rng, 0.5, 2.0)),
                any_beta,
            ),
            _ => (
                log_uniform(rng, 3.0, 20.0),
                Growth::Delay(log_uniform(rng, 2.0, 30.0)),
                any_beta,
            ),
        };
        Self {
            increase,
            growth,
            beta,
            cut_at: None,
        }
    }
}

impl Algorithm for Aimd {
    fn cong_avoid(&mut self, cwnd: &mut Cwnd, ack: &Ack, _: f64) {
        let since = to_seconds(ack.now - *self.cut_at.get_or_insert(ack.now));
        let scale = match self.growth {
            Growth::Window(power) => (cwnd.size / 30.0).powf(power),
            Growth::Time(power) => 0.3 + since.powf(power),
            Growth::Delay(fall) => {
                1.0 / (1.0 + fall * (ack.srtt as f64 / ack.min_rtt as f64 - 1.0))
            }
        };
        cwnd.size += ack.acked * (self.increase * scale / cwnd.size).min(0.5);
    }

    fn ssthresh(&mut self, cwnd: f64, _: Signal, _: Nanos) -> f64 {
        self.cut_at = None;
        cwnd * self.beta
    }
}

/// LEDBAT (RFC 6817): it steers the queueing delay towards a target.
pub(super) struct Ledbat {
    /// In seconds.
    target: f64,
    gain: f64,
}

impl Ledbat {
    pub fn draw(rng: &mut Rng) -> Self {
        Self {
            target: log_uniform(rng, 0.015, 0.1),
            gain: log_uniform(rng, 1.0, 8.0),
        }
    }
}

impl Algorithm for Ledbat {
    fn on_ack(&mut self, cwnd: &mut Cwnd, ack: &Ack, _: bool) {
        if to_seconds(ack.srtt - ack.min_rtt) > 0.75 * self.target {
            cwnd.ssthresh = cwnd.ssthresh.min(cwnd.size);
        }
    }

    fn cong_avoid(&mut self, cwnd: &mut Cwnd, ack: &Ack, _: f64) {
        let off_target = 1.0 - to_seconds(ack.srtt - ack.min_rtt) / self.target;
        cwnd.size = (cwnd.size + self.gain * off_target * ack.acked / cwnd.size).max(2.0);
        cwnd.ssthresh = cwnd.ssthresh.min(cwnd.size);
    }
}

/// Compound TCP (Tan and others, 2006): Reno's window, and a second one while the queue is short.
#[derive(Default)]
pub(super) struct Compound {
    dwnd: f64,
}

impl Compound {
    /// The paper's gamma, in segments queued, and the window below which it is Reno.
    const GAMMA: f64 = 30.0;
    const LOW_WINDOW: f64 = 38.0;
}

impl Algorithm for Compound {
    fn cong_avoid(&mut self, cwnd: &mut Cwnd, ack: &Ack, segments: f64) {
        cwnd.size += segments / cwnd.size;
        if ack.round_begins && cwnd.size > Self::LOW_WINDOW {
            let queued = cwnd.size * (1.0 - ack.min_rtt as f64 / ack.srtt as f64);
            let change = match queued < Self::GAMMA {
                true => (0.125 * cwnd.size.powf(0.75) - 1.0).max(0.0),
                false => -queued.min(self.dwnd),
            };
            self.dwnd += change;
            cwnd.size += change;
            cwnd.ssthresh = cwnd.ssthresh.min(cwnd.size);
        }
    }

    fn ssthresh(&mut self, cwnd: f64, _: Signal, _: Nanos) -> f64 {
        self.dwnd /= 2.0;
        cwnd / 2.0
    }
}
