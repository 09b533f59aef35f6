//! Cubic: the window follows W(t) = C (t - K)^3 + W_max (RFC 9438, equation 1).

use fastrand::Rng;

use super::{Ack, Algorithm, Cwnd, Signal};
use crate::own::choices::{log_uniform, pick, uniform};
use crate::sim::{Nanos, to_seconds};

/// How the window that Reno would have is estimated. Cubic never stays below it.
#[derive(Clone, Copy, PartialEq)]
enum RenoFriendly {
    /// Not at all.
    Off,
    /// From the time since the cut (RFC 8312, equation 4).
    ByTime,
    /// By counting ACKs, as Linux does.
    ByAcks,
    /// The same, and at Reno's full pace once past the window before the cut (RFC 9438).
    ByAcksThenReno,
}

/// The stretch of congestion avoidance since the last cut.
#[derive(Clone, Copy)]
struct Epoch {
    start: Nanos,
    /// K: the seconds until the curve reaches its plateau.
    k: f64,
    /// The window at the plateau, and at `start`.
    plateau: f64,
    first_cwnd: f64,
    /// The window that Reno would have.
    w_est: f64,
}

pub(super) struct Cubic {
    c: f64,
    beta: f64,
    /// Segments a round in the Reno-friendly region.
    alpha: f64,
    fast_convergence: bool,
    reno_friendly: RenoFriendly,
    /// Whether time counts from the loss and not from the end of recovery, as in FreeBSD.
    starts_at_loss: bool,
    /// Whether the window is set to the curve at each ACK, and not led towards it over a round.
    jumps: bool,
    w_max: f64,
    cwnd_prior: f64,
    cut_at: Option<Nanos>,
    epoch: Option<Epoch>,
}

impl Cubic {
    /// Cubic kept 0.8 of its window before RFC 8312, and did so in FreeBSD and macOS for years.
    pub fn draw(rng: &mut Rng) -> Self {
        use RenoFriendly::{ByAcks, ByAcksThenReno, ByTime, Off};
        let beta = if rng.f64() < 0.06 { 0.8 } else { 0.7 };
        Self {
            c: 0.4,
            beta,
            // RFC 9438, section 4.3.
            alpha: 3.0 * (1.0 - beta) / (1.0 + beta),
            fast_convergence: rng.f64() < 0.8,
            reno_friendly: pick(rng, &[Off, ByTime, ByTime, ByAcks, ByAcks, ByAcksThenReno]),
            starts_at_loss: rng.f64() < 0.3,
            jumps: rng.f64() < 0.3,
            w_max: 0.0,
            cwnd_prior: 0.0,
            cut_at: None,
            epoch: None,
        }
    }

    /// A cubic curve with constants that no Cubic has.
    pub fn draw_odd(rng: &mut Rng) -> Self {
        let usual = Self::draw(rng);
        match rng.u8(..8) {
            0..4 => Self {
                beta: uniform(rng, 0.2, 0.56),
                ..usual
            },
            4..7 => Self {
                beta: uniform(rng, 0.85, 0.96),
                ..usual
            },
            _ => Self {
                c: log_uniform(rng, 8.0, 200.0),
                ..usual
            },
        }
    }
}

impl Algorithm for Cubic {
    fn cong_avoid(&mut self, cwnd: &mut Cwnd, ack: &Ack, segments: f64) {
        let cut_at = self.cut_at.take().filter(|_| self.starts_at_loss);
        let epoch = self.epoch.get_or_insert_with(|| Epoch {
            start: cut_at.unwrap_or(ack.now),
            k: ((self.w_max - cwnd.size).max(0.0) / self.c).cbrt(),
            plateau: self.w_max.max(cwnd.size),
            first_cwnd: cwnd.size,
            w_est: cwnd.size,
        });
        let (t, rtt) = (to_seconds(ack.now - epoch.start), to_seconds(ack.srtt));
        let alpha = match self.reno_friendly {
            RenoFriendly::ByAcksThenReno if epoch.w_est >= self.cwnd_prior => 1.0,
            _ => self.alpha,
        };
        epoch.w_est = match self.reno_friendly {
            RenoFriendly::Off => 0.0,
            RenoFriendly::ByTime => epoch.first_cwnd + alpha * t / rtt,
            _ => epoch.w_est + alpha * segments / cwnd.size,
        };
        let curve = self.c * (t + to_seconds(ack.min_rtt) - epoch.k).powi(3) + epoch.plateau;
        let gap = (curve.max(epoch.w_est) - cwnd.size).clamp(0.0, cwnd.size / 2.0);
        cwnd.size += match self.jumps || epoch.w_est > curve {
            true => gap.min(ack.acked),
            false => gap * segments / cwnd.size,
        };
    }

    fn ssthresh(&mut self, cwnd: f64, signal: Signal, now: Nanos) -> f64 {
        self.w_max = match signal {
            Signal::Timeout => 0.0,
            _ if self.fast_convergence && cwnd < self.w_max => cwnd * (1.0 + self.beta) / 2.0,
            _ => cwnd,
        };
        (self.cwnd_prior, self.epoch) = (cwnd, None);
        self.cut_at = (signal != Signal::Timeout).then_some(now);
        cwnd * self.beta
    }

    fn on_idle(&mut self, cwnd: &mut Cwnd, restart: Option<f64>) {
        (self.cut_at, self.epoch) = (None, None);
        cwnd.restart(restart);
    }
}
