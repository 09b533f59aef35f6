//! BBR version 1 (draft-cardwell-iccrg-bbr-congestion-control-00).

use fastrand::Rng;

use super::bbr_model::{MIN_CWND, Model, Plateau};
use super::{Ack, Algorithm, Cwnd, Signal};
use crate::own::choices::pick;
use crate::scenario::Conditions;
use crate::sim::{Nanos, SECOND};

/// 2 / ln 2, which doubles the rate each round.
const HIGH_GAIN: f64 = 2.885;
const GAIN_CYCLE: [f64; 8] = [1.25, 0.75, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
const BW_ROUNDS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Startup,
    Drain,
    /// The place in [`GAIN_CYCLE`], and when it was entered.
    ProbeBw(usize, Nanos),
}

pub(super) struct Bbr1 {
    model: Model,
    state: State,
    plateau: Plateau,
    startup_cwnd_gain: f64,
    /// The window in ProbeRTT as a share of the path's; some QUIC stacks keep 0.75.
    probe_rtt_share: f64,
    last_ack: Nanos,
    rng: Rng,
}

impl Bbr1 {
    pub fn draw(c: &Conditions, rng: &mut Rng) -> Self {
        Self {
            model: Model::draw(c, rng),
            state: State::Startup,
            plateau: Plateau::default(),
            startup_cwnd_gain: pick(rng, &[HIGH_GAIN, HIGH_GAIN, HIGH_GAIN, 2.0]),
            probe_rtt_share: if rng.f64() < 0.05 { 0.75 } else { 0.0 },
            last_ack: 0,
            rng: rng.fork(),
        }
    }

    /// The cycle starts at any phase but the draining one.
    fn probe_bw(&mut self, now: Nanos) -> State {
        State::ProbeBw(self.rng.usize(2..=8) % 8, now)
    }
}

impl Algorithm for Bbr1 {
    fn on_open(&mut self, now: Nanos, rtt: Nanos) {
        self.model.open(now, rtt, HIGH_GAIN);
    }

    fn on_ack(&mut self, cwnd: &mut Cwnd, ack: &Ack, _: bool) {
        self.last_ack = ack.now;
        let sample = self.model.sample(ack, HIGH_GAIN);
        if ack.round_begins && !sample.app_limited && sample.rate > 0.0 {
            self.model.max_bw.advance(BW_ROUNDS);
            self.model.max_bw.offer(sample.rate);
            self.model.pipe_full |= self.plateau.is_reached(self.model.max_bw.get(), true);
        }
        let bw = self.model.max_bw.get();
        let drained = ack.flight <= self.model.inflight(bw, 1.0);
        self.state = match self.state {
            State::Startup if self.model.pipe_full => State::Drain,
            State::Drain if drained => self.probe_bw(ack.now),
            State::ProbeBw(phase, since) => {
                let lasted = ack.now - since > self.model.min_rtt;
                let over = match phase {
                    0 => {
                        lasted
                            && (ack.lost > 0.0 || ack.prior_flight >= self.model.inflight(bw, 1.25))
                    }
                    1 => lasted || drained,
                    _ => lasted,
                };
                if over {
                    State::ProbeBw((phase + 1) % 8, ack.now)
                } else {
                    self.state
                }
            }
            state => state,
        };
        let low = (self.probe_rtt_share * self.model.inflight(bw, 1.0)).max(MIN_CWND);
        if self.model.probe_rtt(ack, 10 * SECOND, low) && self.model.pipe_full {
            self.state = self.probe_bw(ack.now);
        }
        let (pacing_gain, cwnd_gain, cap) = match self.state {
            _ if self.model.is_probing_rtt() => (1.0, 1.0, low),
            State::Startup => (HIGH_GAIN, self.startup_cwnd_gain, f64::INFINITY),
            State::Drain => (1.0 / HIGH_GAIN, self.startup_cwnd_gain, f64::INFINITY),
            State::ProbeBw(phase, _) => (GAIN_CYCLE[phase], 2.0, f64::INFINITY),
        };
        self.model.set_pacing_rate(pacing_gain * bw);
        self.model
            .set_cwnd(cwnd, ack, self.model.inflight(bw, cwnd_gain), cap, true);
    }

    fn ssthresh(&mut self, _: f64, _: Signal, _: Nanos) -> f64 {
        f64::INFINITY
    }

    fn on_idle(&mut self, _: &mut Cwnd, _: Option<f64>) {
        self.model.on_idle(self.last_ack);
    }

    fn reacts_to_ecn(&self) -> bool {
        false
    }

    fn pacing_rate(&self) -> Option<f64> {
        Some(self.model.pacing_rate.max(1.0))
    }
}
