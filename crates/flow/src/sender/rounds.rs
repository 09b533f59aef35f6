//! Adds up a sender's packets into steps.

use std::hint::cold_path;

use whichcca_capture::Nanos;

use super::feedback::News;
use super::rtt::StepRtt;
use crate::step::WINDOW_FULL;
use crate::thinned::Thinned;
use crate::time::{MILLISECOND, seconds};
use crate::{Basis, Limit, Step};

/// The shortest step.
pub(super) const MIN_STEP: Nanos = MILLISECOND;
const LONG_ROUND: Nanos = 5 * MILLISECOND;
/// A long flow keeps runs of this many consecutive steps.
const RUN: usize = 256;
/// A sender that was starved for this share of a step had room to send more.
const STARVED: f32 = 0.3;

/// The step in progress. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Round {
    pub start: Nanos,
    /// The highest byte sent before it. The step is over when the sender hears of a later one.
    pub first_byte: i64,
    /// Whether the step before it took several ticks of any usual timestamp clock.
    pub follows_long_round: bool,
    pub packets: u32,
    pub sent: i64,
    pub resent: i64,
    flight_max: i64,
    flight_sum: u64,
    flight_samples: u32,
    pub window: u32,
    pub window_used: f32,
    gap_max: Nanos,
    gap_squares: f32,
    pub clocked: u32,
    /// Time after a short segment, or with nothing in flight.
    pub starved: Nanos,
    /// Time with nothing in flight and an open window.
    pub idle: Nanos,
    pub recovering: u32,
    pub loss: bool,
    pub timeout: bool,
    pub repair: (Nanos, i64),
}

impl Round {
    #[inline]
    pub fn on_gap(&mut self, gap: Nanos) {
        if gap > self.gap_max {
            cold_path();
            self.gap_max = gap;
        }
        self.gap_squares += gap as f32 * gap as f32;
    }

    #[inline]
    pub fn on_flight(&mut self, flight: i64) {
        self.flight_max = self.flight_max.max(flight);
        self.flight_sum = self.flight_sum.saturating_add(flight as u64);
        self.flight_samples += 1;
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rounds {
    pub open: Round,
    steps: Thinned<Step, RUN>,
    /// Seconds under each [`Limit`].
    limited: [f64; 3],
    flight_max: Option<i64>,
    /// Whether `window_used` is a share of the real window and not of the unscaled field.
    window_known: bool,
}

impl Rounds {
    pub fn new(max_steps: usize, window_known: bool) -> Self {
        Self {
            open: Round::default(),
            steps: Thinned::new(max_steps),
            limited: [0.0; 3],
            flight_max: None,
            window_known,
        }
    }

    pub fn begin(&mut self, start: Nanos, first_byte: i64) {
        let follows_long_round = self.open.packets > 0 && start - self.open.start >= LONG_ROUND;
        self.open = Round {
            start,
            first_byte,
            follows_long_round,
            ..Round::default()
        };
    }

    pub fn close(&mut self, now: Nanos, news: News, rtts: StepRtt, basis: Basis) {
        self.flight_max = self.flight_max();
        let (round, rtt) = (&self.open, rtts.low);
        let span = (now - round.start) as f32;
        let packets = round.packets as f32;
        // A few samples from the edge of a recovery that SACKs do not show would mislead.
        let flight_seen = round.flight_samples > 0 && round.flight_samples >= round.packets / 4;
        let busy = (now - round.start - round.gap_max).max(rtt) as f32;
        let per_rtt = round.sent as f32 * (rtt.max(1) as f32 / busy.max(1.0)).min(1.0);
        let limit = if round.idle as f32 > span / 2.0 {
            Limit::Application
        } else if self.window_known && round.window_used >= WINDOW_FULL {
            Limit::Receiver
        } else if round.starved as f32 > span * STARVED {
            Limit::Application
        } else {
            Limit::Network
        };
        self.limited[limit as usize] += seconds(now - round.start);
        self.steps.push(Step {
            start: round.start,
            index: self.steps.offered() as u32,
            duration: span * 1e-9,
            flight: if flight_seen {
                round.flight_max as f32
            } else {
                per_rtt
            },
            flight_mean: if flight_seen {
                round.flight_sum as f32 / round.flight_samples as f32
            } else {
                per_rtt
            },
            flight_seen,
            sent: round.sent as f32,
            resent: round.resent as f32,
            delivered: news.delivered as f32,
            packets: round.packets,
            acks: news.acks,
            rtt: rtt as f32 * 1e-9,
            rtt_mean: rtts.mean as f32 * 1e-9,
            rtt_high: rtts.high as f32 * 1e-9,
            basis,
            window: round.window as f32,
            window_used: round.window_used,
            gap: round.gap_max as f32 * 1e-9,
            burstiness: packets * (round.gap_squares / span) / span,
            clocked: round.clocked as f32 / packets,
            starved: round.starved as f32 * 1e-9,
            recovering: round.recovering as f32 / packets,
            loss: round.loss,
            timeout: round.timeout,
            ecn_echo: news.ecn_echo,
            repair_delay: round.repair.0 as f32 * 1e-9,
            repair_flight: round.repair.1 as f32,
            limit,
        });
    }

    pub fn count(&self) -> usize {
        self.steps.offered()
    }

    pub fn flight_max(&self) -> Option<i64> {
        self.flight_max
            .max((self.open.flight_samples > 0).then_some(self.open.flight_max))
    }

    pub fn heap_bytes(&self) -> usize {
        self.steps.heap_bytes()
    }

    /// The whole steps, and the seconds under each [`Limit`]. The last step is cut short by the
    /// end of the data or of the capture, and is left out.
    pub fn finish(self) -> (Vec<Step>, [f64; 3]) {
        (self.steps.into_vec(), self.limited)
    }
}
