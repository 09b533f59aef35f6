//! BBR versions 2 and 3 (draft-cardwell-iccrg-bbr-congestion-control-02, draft-ietf-ccwg-bbr).
//!
//! Amounts are in segments, and rates in segments a second.

use fastrand::Rng;

use super::bbr_model::{MIN_CWND, Model, Plateau, Sample};
use super::{Ack, Algorithm, Cwnd, Signal};
use crate::scenario::Conditions;
use crate::sim::{Nanos, SECOND};

/// The drafts' BBRLossThresh, BBRBeta and BBRHeadroom.
const LOSS_THRESH: f64 = 0.02;
const BETA: f64 = 0.7;
const HEADROOM: f64 = 0.15;
/// A probe comes at least as often as a Reno flow of this window would fill the path.
const RENO_ROUNDS: f64 = 63.0;

/// The constants in which the two versions differ.
#[derive(Clone, Copy)]
struct Version {
    startup_pacing_gain: f64,
    startup_cwnd_gain: f64,
    down_pacing_gain: f64,
    up_cwnd_gain: f64,
    /// The ACKs with a loss, in one round, that end start-up.
    startup_losses: u32,
    /// Whether a probe lasts until the rate stops growing, and not until a queue has formed.
    probes_to_plateau: bool,
}

const VERSION_2: Version = Version {
    startup_pacing_gain: 2.885,
    startup_cwnd_gain: 2.885,
    down_pacing_gain: 0.75,
    up_cwnd_gain: 2.0,
    startup_losses: 8,
    probes_to_plateau: false,
};
const VERSION_3: Version = Version {
    startup_pacing_gain: 2.77,
    startup_cwnd_gain: 2.0,
    down_pacing_gain: 0.91,
    up_cwnd_gain: 2.25,
    startup_losses: 6,
    probes_to_plateau: true,
};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Startup,
    Drain,
    Down,
    Cruise,
    Refill,
    Up,
}

pub(super) struct Bbr3 {
    version: Version,
    model: Model,
    state: State,
    entered_at: Nanos,
    rounds_in_state: u32,
    plateau: Plateau,
    /// When the next probe is due, and the rounds since the last.
    probe_at: Nanos,
    rounds_since_probe: f64,
    /// Whether ACKs are still for data that the last probe sent.
    awaits_probe_acks: bool,
    /// The long-term bound on the flight, and the short-term ones on the rate and the flight.
    inflight_hi: f64,
    bw_lo: f64,
    inflight_lo: f64,
    /// The best sample of this round, and its ACKs that found a loss.
    latest: Sample,
    losses: u32,
    last_ack: Nanos,
    rng: Rng,
}

impl Bbr3 {
    pub fn draw(c: &Conditions, rng: &mut Rng) -> Self {
        Self {
            version: if rng.f64() < 0.3 {
                VERSION_2
            } else {
                VERSION_3
            },
            model: Model::draw(c, rng),
            state: State::Startup,
            entered_at: 0,
            rounds_in_state: 0,
            plateau: Plateau::default(),
            probe_at: 0,
            rounds_since_probe: 0.0,
            awaits_probe_acks: false,
            inflight_hi: f64::INFINITY,
            bw_lo: f64::INFINITY,
            inflight_lo: f64::INFINITY,
            latest: Sample::default(),
            losses: 0,
            last_ack: 0,
            rng: rng.fork(),
        }
    }

    fn bw(&self) -> f64 {
        self.model.max_bw.get().min(self.bw_lo)
    }

    fn inflight_with_headroom(&self) -> f64 {
        (self.inflight_hi * (1.0 - HEADROOM)).max(MIN_CWND)
    }

    fn enter(&mut self, state: State, now: Nanos) {
        (self.state, self.entered_at, self.rounds_in_state) = (state, now, 0);
        match state {
            State::Down => {
                self.probe_at = now + 2 * SECOND + self.rng.i64(0..SECOND);
                self.rounds_since_probe = self.rng.u8(..2).into();
            }
            State::Refill => (self.bw_lo, self.inflight_lo) = (f64::INFINITY, f64::INFINITY),
            State::Up => (self.plateau, self.awaits_probe_acks) = (Plateau::default(), true),
            _ => {}
        }
    }

    /// The flight when this ACK's data was sent, if more than [`LOSS_THRESH`] of it has been lost.
    fn inflight_too_high(ack: &Ack) -> Option<f64> {
        let sent = ack.newest?;
        let lost = (ack.delivery_state.lost - sent.before.lost) as f64;
        (lost > LOSS_THRESH * sent.flight as f64).then_some(sent.flight as f64)
    }

    fn end_round(&mut self, cwnd: f64, ack: &Ack) {
        let bdp = self.model.inflight(self.bw(), 1.0);
        let lossy =
            self.losses >= self.version.startup_losses && Self::inflight_too_high(ack).is_some();
        match self.state {
            State::Startup if lossy => {
                (self.model.pipe_full, self.inflight_hi) = (true, bdp.max(self.latest.delivered));
            }
            State::Drain | State::Down | State::Cruise if self.losses > 0 => {
                self.bw_lo = self.latest.rate.max(BETA * self.bw());
                self.inflight_lo = self.latest.delivered.max(BETA * self.inflight_lo.min(cwnd));
            }
            _ => {}
        }
        if self.state != State::Up
            && self.rounds_in_state > 0
            && std::mem::take(&mut self.awaits_probe_acks)
        {
            self.model.max_bw.advance(2);
        }
        (self.latest, self.losses) = (Sample::default(), 0);
        self.rounds_in_state += 1;
        self.rounds_since_probe += 1.0;
    }

    fn adapt_upper_bound(&mut self, cwnd: f64, ack: &Ack, sample: Sample) {
        match Self::inflight_too_high(ack) {
            Some(flight) if self.awaits_probe_acks && !sample.app_limited => {
                self.inflight_hi = flight.max(BETA * self.model.inflight(self.bw(), 1.0).min(cwnd));
                if self.state == State::Up {
                    self.enter(State::Down, ack.now);
                }
            }
            // The bound grows by 1, 2, 4, ... segments a round while the probe presses on it.
            None if self.state == State::Up && ack.prior_flight + 1.0 >= self.inflight_hi => {
                self.inflight_hi +=
                    ack.acked * (f64::from(self.rounds_in_state).exp2() / cwnd).min(1.0);
                self.plateau = Plateau::default();
            }
            _ => {}
        }
    }

    fn next_state(&mut self, cwnd: f64, ack: &Ack, sample: Sample) -> State {
        let bdp = self.model.inflight(self.model.max_bw.get(), 1.0);
        let probe_is_due =
            ack.now >= self.probe_at || self.rounds_since_probe >= bdp.min(cwnd).min(RENO_ROUNDS);
        let mut has_levelled =
            || !sample.app_limited && self.plateau.is_reached(sample.rate, ack.round_begins);
        match self.state {
            State::Startup if self.model.pipe_full || has_levelled() => State::Drain,
            State::Drain if ack.flight <= bdp => State::Down,
            State::Up if self.version.probes_to_plateau && has_levelled() => State::Down,
            State::Up
                if !self.version.probes_to_plateau
                    && ack.now - self.entered_at > self.model.min_rtt
                    && ack.prior_flight >= 1.25 * bdp =>
            {
                State::Down
            }
            State::Down | State::Cruise if probe_is_due => State::Refill,
            State::Down if ack.flight <= bdp.min(self.inflight_with_headroom()) => State::Cruise,
            State::Refill if self.rounds_in_state > 0 => State::Up,
            state => state,
        }
    }
}

impl Algorithm for Bbr3 {
    fn on_open(&mut self, now: Nanos, rtt: Nanos) {
        self.model.open(now, rtt, self.version.startup_pacing_gain);
    }

    fn on_ack(&mut self, cwnd: &mut Cwnd, ack: &Ack, _: bool) {
        self.last_ack = ack.now;
        let sample = self.model.sample(ack, self.version.startup_pacing_gain);
        self.latest.rate = self.latest.rate.max(sample.rate);
        self.latest.delivered = self.latest.delivered.max(sample.delivered);
        self.losses += u32::from(ack.lost > 0.0);
        if ack.round_begins {
            self.end_round(cwnd.size, ack);
        }
        self.adapt_upper_bound(cwnd.size, ack, sample);
        let next = self.next_state(cwnd.size, ack, sample);
        if next != self.state && !self.model.is_probing_rtt() {
            self.model.pipe_full = true;
            self.enter(next, ack.now);
        }
        let half = self.model.inflight(self.bw(), 0.5).max(MIN_CWND);
        if self.model.probe_rtt(ack, 5 * SECOND, half) && self.model.pipe_full {
            (self.bw_lo, self.inflight_lo) = (f64::INFINITY, f64::INFINITY);
            self.enter(State::Down, ack.now);
            self.enter(State::Cruise, ack.now);
        }
        let Version {
            startup_pacing_gain,
            startup_cwnd_gain,
            down_pacing_gain,
            up_cwnd_gain,
            ..
        } = self.version;
        let (pacing_gain, cwnd_gain, cap) = match self.state {
            _ if self.model.is_probing_rtt() => (1.0, 1.0, half.min(self.inflight_with_headroom())),
            State::Startup => (startup_pacing_gain, startup_cwnd_gain, f64::INFINITY),
            State::Drain => (0.35, startup_cwnd_gain, f64::INFINITY),
            State::Down => (down_pacing_gain, 2.0, self.inflight_hi),
            State::Cruise => (1.0, 2.0, self.inflight_with_headroom()),
            State::Refill => (1.0, 2.0, self.inflight_hi),
            State::Up => (1.25, up_cwnd_gain, self.inflight_hi),
        };
        self.model.set_pacing_rate(pacing_gain * self.bw());
        let target = self.model.inflight(self.bw(), cwnd_gain);
        self.model
            .set_cwnd(cwnd, ack, target, cap.min(self.inflight_lo), false);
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
