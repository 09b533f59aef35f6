//! What all versions of BBR share: the path's model, the end of start-up, ProbeRTT and the window.
//!
//! Amounts are in segments, and rates in segments a second.

use std::collections::VecDeque;

use fastrand::Rng;

use super::{Ack, Cwnd};
use crate::own::choices::pick;
use crate::scenario::Conditions;
use crate::sim::{MILLISECOND, Nanos, to_seconds};

pub(super) const MIN_CWND: f64 = 4.0;
const PROBE_RTT_TIME: Nanos = 200 * MILLISECOND;

/// The largest value of the last few periods, such as rounds or cycles.
#[derive(Default)]
pub(super) struct MaxFilter(VecDeque<f64>);

impl MaxFilter {
    pub fn offer(&mut self, value: f64) {
        match self.0.back_mut() {
            Some(latest) => *latest = latest.max(value),
            None => self.0.push_back(value),
        }
    }

    /// Begins a period, and forgets all but the last `periods`.
    pub fn advance(&mut self, periods: usize) {
        self.0.push_back(0.0);
        if self.0.len() > periods {
            self.0.pop_front();
        }
    }

    pub fn get(&self) -> f64 {
        self.0.iter().copied().fold(0.0, f64::max)
    }
}

/// BBR's test for a full pipe: the rate has grown by under a quarter for three rounds.
#[derive(Default)]
pub(super) struct Plateau {
    rate: f64,
    rounds: u32,
}

impl Plateau {
    pub fn is_reached(&mut self, rate: f64, round_begins: bool) -> bool {
        if rate >= 1.25 * self.rate {
            *self = Self { rate, rounds: 0 };
        } else if round_begins {
            self.rounds += 1;
        }
        self.rounds >= 3
    }
}

/// One sample of the delivery rate.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub rate: f64,
    pub delivered: f64,
    pub app_limited: bool,
}

/// Where a sender is in BBR's ProbeRTT state.
#[derive(Clone, Copy, PartialEq)]
enum ProbeRtt {
    Off,
    /// The flight has yet to fall to the small window.
    Draining,
    HoldingUntil(Nanos),
}

/// BBR's model of the path: its rate, its least RTT, and how ACKs bunch up on it.
pub(super) struct Model {
    initial_cwnd: f64,
    pub max_bw: MaxFilter,
    pub min_rtt: Nanos,
    /// When the RTT was last at its lowest.
    min_rtt_at: Nanos,
    probe_rtt: ProbeRtt,
    /// Whether start-up is over.
    pub pipe_full: bool,
    pub pacing_rate: f64,
    /// How far ACKs have lately run ahead of the rate, if this implementation allows for that.
    extra_acked: Option<MaxFilter>,
    /// When ACKs last began to run ahead of the rate, and the segments acknowledged since.
    ack_epoch_start: Nanos,
    ack_epoch_acked: f64,
    /// The segments added to the window to keep offloading hosts busy.
    offload_budget: f64,
    /// The window before recovery or ProbeRTT, while either lasts.
    saved_cwnd: Option<f64>,
}

impl Model {
    pub fn draw(c: &Conditions, rng: &mut Rng) -> Self {
        Self {
            initial_cwnd: c.initcwnd.into(),
            max_bw: MaxFilter::default(),
            min_rtt: 0,
            min_rtt_at: 0,
            probe_rtt: ProbeRtt::Off,
            pipe_full: false,
            pacing_rate: 0.0,
            extra_acked: (rng.f64() < 0.8).then(MaxFilter::default),
            ack_epoch_start: 0,
            ack_epoch_acked: 0.0,
            offload_budget: pick(rng, &[0.0, 3.0, 6.0, 6.0]),
            saved_cwnd: None,
        }
    }

    pub fn open(&mut self, now: Nanos, rtt: Nanos, gain: f64) {
        (self.min_rtt, self.min_rtt_at) = (rtt, now);
        self.pacing_rate = gain * self.initial_cwnd / to_seconds(rtt);
    }

    /// Feeds the filters, and gives the ACK's sample of the delivery rate.
    pub fn sample(&mut self, ack: &Ack, startup_gain: f64) -> Sample {
        if self.min_rtt == 0 {
            // The connection began with another algorithm.
            self.open(ack.now, ack.min_rtt, startup_gain);
        }
        let Some(sent) = ack.newest else {
            return Sample::default();
        };
        let interval =
            (sent.time - sent.before.first_sent_at).max(ack.now - sent.before.delivered_at);
        let delivered = (ack.delivery_state.delivered - sent.before.delivered) as f64;
        let sample = Sample {
            rate: if interval >= ack.min_rtt {
                delivered / to_seconds(interval)
            } else {
                0.0
            },
            delivered,
            app_limited: sent.before.app_limited_until > sent.before.delivered
                || self.is_probing_rtt(),
        };
        if !sample.app_limited || sample.rate > self.max_bw.get() {
            self.max_bw.offer(sample.rate);
        }
        let mut expected = self.max_bw.get() * to_seconds(ack.now - self.ack_epoch_start);
        if self.ack_epoch_acked <= expected {
            (self.ack_epoch_start, self.ack_epoch_acked, expected) = (ack.now, 0.0, 0.0);
        }
        self.ack_epoch_acked += ack.acked;
        if let Some(extra) = &mut self.extra_acked {
            if ack.round_begins {
                extra.advance(8);
            }
            extra.offer(self.ack_epoch_acked - expected);
        }
        sample
    }

    /// The flight that `gain` times the bandwidth-delay product at the rate `bw` comes to.
    pub fn inflight(&self, bw: f64, gain: f64) -> f64 {
        (gain * bw * to_seconds(self.min_rtt)).ceil() + self.offload_budget
    }

    pub fn is_probing_rtt(&self) -> bool {
        self.probe_rtt != ProbeRtt::Off
    }

    /// Holds the flight at `cwnd` for 200 ms when the lowest RTT is `interval` old. Returns whether
    /// ProbeRTT has just ended.
    pub fn probe_rtt(&mut self, ack: &Ack, interval: Nanos, cwnd: f64) -> bool {
        let expired = ack.now > self.min_rtt_at + interval;
        if let Some(rtt) = ack.rtt.filter(|&rtt| rtt < self.min_rtt || expired) {
            (self.min_rtt, self.min_rtt_at) = (rtt, ack.now);
        }
        match self.probe_rtt {
            ProbeRtt::Off if expired => self.probe_rtt = ProbeRtt::Draining,
            ProbeRtt::Draining if ack.flight <= cwnd => {
                self.probe_rtt = ProbeRtt::HoldingUntil(ack.now + PROBE_RTT_TIME.max(self.min_rtt));
            }
            ProbeRtt::HoldingUntil(end) if ack.now >= end => {
                (self.probe_rtt, self.min_rtt_at) = (ProbeRtt::Off, ack.now);
                return true;
            }
            _ => {}
        }
        false
    }

    /// A pause has drained the queue as ProbeRTT would.
    pub fn on_idle(&mut self, now: Nanos) {
        self.min_rtt_at = self.min_rtt_at.max(now);
    }

    pub fn set_pacing_rate(&mut self, rate: f64) {
        // The 1 % margin lets a standing queue drain.
        if rate > 0.0 && self.pipe_full || 0.99 * rate > self.pacing_rate {
            self.pacing_rate = 0.99 * rate;
        }
    }

    /// Leads the window towards `target`, and keeps it at `cap` or below. If the version
    /// `conserves` packets, recovery begins with the window at the flight.
    pub fn set_cwnd(&mut self, cwnd: &mut Cwnd, ack: &Ack, target: f64, cap: f64, conserves: bool) {
        let conserving = conserves && ack.recovering;
        match self.saved_cwnd {
            None if conserving || self.is_probing_rtt() => {
                self.saved_cwnd = Some(cwnd.size);
                cwnd.size = ack.flight;
            }
            Some(saved) if !conserving && !self.is_probing_rtt() => {
                (cwnd.size, self.saved_cwnd) = (cwnd.size.max(saved), None);
            }
            _ if conserving => cwnd.size -= ack.lost,
            _ => {}
        }
        let extra = self.extra_acked.as_ref().filter(|_| self.pipe_full);
        let target = target + extra.map_or(0.0, |extra| extra.get().min(0.1 * self.max_bw.get()));
        if self.pipe_full {
            cwnd.size = (cwnd.size + ack.acked).min(target);
        } else if cwnd.size < target || (ack.delivery_state.delivered as f64) < self.initial_cwnd {
            cwnd.size += ack.acked;
        }
        cwnd.size = cwnd.size.min(cap).max(MIN_CWND);
    }
}
