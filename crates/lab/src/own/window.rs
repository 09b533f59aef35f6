//! The congestion window through slow start, congestion avoidance and recovery.

use super::algorithms::{Ack, Algorithm, Cwnd, Signal};
use super::choices::{Choices, Recovery};
use super::slow_start::SlowStart;
use crate::sim::{Nanos, to_seconds};

/// A recovery from a congestion signal. It lasts until the stream offset `until` is acknowledged.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub signal: Signal,
    pub until: i64,
    /// RFC 6937's RecoverFS, prr_delivered and prr_out, in segments.
    flight: f64,
    delivered: f64,
    sent: f64,
}

/// A sender's data in flight, in segments.
#[derive(Clone, Copy)]
pub(super) struct Flight {
    /// The largest flight in this round and the last.
    pub recent_max: f64,
    /// All that is not cumulatively acknowledged: RFC 5681's FlightSize.
    pub outstanding: f64,
}

pub(super) struct Window {
    pub cwnd: Cwnd,
    pub algorithm: Box<dyn Algorithm>,
    pub reduction: Option<Reduction>,
    choices: Choices,
    slow_start: SlowStart,
    /// The window before the latest reduction, until that is undone.
    before: Option<Cwnd>,
}

impl Window {
    pub fn new(algorithm: Box<dyn Algorithm>, initial: f64, choices: Choices) -> Self {
        Self {
            cwnd: Cwnd {
                size: initial,
                ssthresh: choices.initial_ssthresh,
            },
            algorithm,
            reduction: None,
            choices,
            slow_start: SlowStart::default(),
            before: None,
        }
    }

    /// Segments a second, if the sender paces.
    pub fn pacing_rate(&self, srtt: Nanos) -> Option<f64> {
        self.algorithm.pacing_rate().or_else(|| {
            let gains = self.choices.pacing_gains?;
            let gain = if self.cwnd.size < self.cwnd.ssthresh / 2.0 {
                gains.slow_start
            } else {
                gains.avoidance
            };
            Some(gain * self.cwnd.size.max(2.0) / to_seconds(srtt))
        })
    }

    pub fn on_sent(&mut self) {
        if let Some(reduction) = &mut self.reduction {
            reduction.sent += 1.0;
        }
    }

    /// Takes a congestion signal. Of the losses and marks in one window of data, only the first
    /// lowers `ssthresh`.
    pub fn on_signal(&mut self, signal: Signal, now: Nanos, snd_max: i64, flight: Flight) {
        let before = self.cwnd;
        if self.reduction.is_none() {
            self.before = (signal != Signal::Mark).then_some(before);
        }
        let cuts = match self.reduction {
            None => true,
            // RFC 5681 keeps `ssthresh` when the same segment times out again.
            Some(_) if signal != Signal::Timeout || before.size <= 1.0 => false,
            Some(earlier) => earlier.signal == Signal::Timeout || self.choices.cuts_twice,
        };
        if cuts {
            // A window that grew unused is no measure of the path, so the flight counts (RFC 5681).
            let size = match signal {
                Signal::Loss if self.choices.cuts_from_flight => {
                    flight.outstanding.min(1.3 * before.size + 2.0)
                }
                _ if self.choices.grows_unused => before.size.min(flight.recent_max.max(2.0)),
                _ => before.size,
            };
            let ssthresh = self.algorithm.ssthresh(size, signal, now).max(2.0);
            self.cwnd.ssthresh = if self.choices.counts_segments {
                (ssthresh + 0.01).floor()
            } else {
                ssthresh
            };
        }
        if self
            .reduction
            .is_none_or(|earlier| signal > earlier.signal || signal == Signal::Timeout)
        {
            self.reduction = Some(Reduction {
                signal,
                until: snd_max,
                flight: before.size.min(flight.recent_max).max(1.0),
                delivered: 0.0,
                sent: 0.0,
            });
        }
        if signal == Signal::Timeout {
            self.cwnd.size = 1.0;
        }
    }

    /// Leaves recovery before all of its data is acknowledged, as Reno did before RFC 6582.
    pub fn end_reduction(&mut self) {
        self.reduction = None;
        self.cwnd.size = self.cwnd.size.min(self.cwnd.ssthresh);
    }

    /// Takes back a reduction that was spurious.
    pub fn undo(&mut self) {
        if let Some(before) = self.before.take() {
            (self.cwnd, self.reduction) = (before, None);
        }
    }

    /// Takes an ACK. `is_cwnd_limited` tells whether the sender has lately filled the window.
    pub fn on_ack(&mut self, ack: &Ack, snd_una: i64, is_cwnd_limited: bool) {
        let ended = self
            .reduction
            .take_if(|reduction| snd_una >= reduction.until);
        self.algorithm.on_ack(&mut self.cwnd, ack, is_cwnd_limited);
        if self.algorithm.pacing_rate().is_some() {
            // A model-based algorithm has set the window itself.
            return;
        }
        match (self.reduction, ended) {
            (Some(reduction), _) if reduction.signal != Signal::Timeout => self.reduce(ack),
            (_, Some(ended)) if ended.signal != Signal::Timeout => {
                self.cwnd.size = match self.choices.recovery {
                    Recovery::RateHalving => self.cwnd.size.min(ack.flight + 3.0),
                    _ if self.choices.moderates_exit => ack.flight.max(1.0) + 1.0,
                    _ => self.cwnd.ssthresh,
                }
                .min(self.cwnd.ssthresh);
            }
            _ if ack.acked > 0.0 && (is_cwnd_limited || self.choices.grows_unused) => {
                self.grow(ack)
            }
            _ => {}
        }
    }

    fn grow(&mut self, ack: &Ack) {
        if self.cwnd.size < self.cwnd.ssthresh {
            let segments = ack.acked.min(self.choices.slow_start_limit);
            self.slow_start
                .grow(&mut self.cwnd, ack, segments, self.choices.slow_start_exit);
        } else {
            let counted = if self.choices.counts_acks {
                1.0
            } else {
                ack.acked
            };
            self.algorithm.cong_avoid(&mut self.cwnd, ack, counted);
        }
    }

    fn reduce(&mut self, ack: &Ack) {
        let (Some(reduction), Cwnd { size, ssthresh }) = (&mut self.reduction, self.cwnd) else {
            return;
        };
        reduction.delivered += ack.acked;
        self.cwnd.size = match self.choices.recovery {
            Recovery::Classic => ssthresh,
            Recovery::RateHalving => (size - 0.5)
                .max(size.min(ssthresh * self.choices.halving_floor))
                .min(ack.flight + 1.0),
            Recovery::Prr if ack.flight > ssthresh => {
                let allowed = (reduction.delivered * ssthresh / reduction.flight).ceil();
                ack.flight + (allowed - reduction.sent).max(0.0)
            }
            Recovery::Prr => {
                let limit = (reduction.delivered - reduction.sent).max(ack.acked) + 1.0;
                ssthresh.min(ack.flight + limit)
            }
        }
        .max(1.0);
    }
}
