//! A sender's steps, and what each one's features need to know of the others.

use std::ops::Range;

use whichcca_flow::{Basis, Cut, Direction, Step, Vantage, cuts, seconds};

use super::FEATURES;
use super::climbs::{Climb, climbs, rounds};
use super::dips::{Dip, dips};
use crate::statistics::{mean, median, quantile};

/// Shorter times, in seconds, are below what a capture's clock can be trusted for.
pub(super) const MIN_TIME: f32 = 20e-6;
/// A flow's usual values are taken from at most this many steps, evenly spread.
const USUAL_FROM: usize = 256;

/// Consecutive steps of one sender, with the figures that they share.
#[derive(Clone, Debug)]
pub struct Trace<'a> {
    sender: &'a Direction,
    steps: &'a [Step],
    cuts: Vec<Cut>,
    climbs: Vec<Climb>,
    dips: Vec<Dip>,
    dip_period: Option<f32>,
    /// The steps in which a repaired hole showed the RTT and the flight.
    repairs: Vec<usize>,
    /// From each of those to the next: the round trips between them, over the flight in segments.
    cycles: Vec<f32>,
    segment_size: f32,
    rtt_min: f32,
    rtt_max: f32,
    usual_flight: f32,
    usual_rate: f32,
}

/// One step among its neighbours. Sizes are in segments and times in seconds.
pub(super) struct Moment<'a> {
    pub step: &'a Step,
    pub previous: &'a Step,
    pub window: f32,
    /// The window 1, 4 and 16 steps ago, and how many round trips ago that was.
    pub earlier: [(f32, f32); 3],
    pub rtt: f32,
    pub previous_rtt: f32,
    pub rate: f32,
    pub cut: Option<SinceCut>,
    pub repair: Option<SinceRepair>,
    pub climb: Option<InClimb<'a>>,
    /// Whether it is in a dip, and the median seconds between the flow's dips.
    pub in_dip: bool,
    pub dip_period: Option<f32>,
    /// Seconds since the last dip began, or the trace did.
    pub since_dip: f32,
    /// Steps and seconds since the trace began.
    pub age: (f32, f32),
    pub segment_size: f32,
    pub rtt_min: f32,
    pub rtt_max: f32,
    pub usual_window: f32,
    pub usual_rate: f32,
    /// Whether a queue before the capture point would be missing from the flight and the RTT.
    pub queue_hidden: bool,
    pub at_sender: bool,
    pub window_guessed: bool,
    pub from_start: bool,
    pub asks_for_ecn: bool,
    pub is_quic: bool,
    pub is_opaque: bool,
}

pub(super) struct SinceCut {
    pub before: f32,
    pub after: f32,
    pub clean: bool,
    /// The mean ratio of the clean ones among the last few cuts.
    pub usual_ratio: Option<f32>,
    /// The RTT just before the cut.
    pub rtt: f32,
    pub seconds: f32,
    pub rounds: f32,
}

pub(super) struct InClimb<'a> {
    pub climb: &'a Climb,
    /// The segments gained since it began, the rounds that took, and what Cubic would have gained.
    pub gain: f32,
    pub rounds: f32,
    pub cubic_gains: [f32; 2],
}

pub(super) struct SinceRepair {
    pub flight: f32,
    pub delay: f32,
    /// Seconds from the repair before, if any, and its flight.
    pub period: Option<(f32, f32)>,
    /// Over the last few repairs, the mean round trips between two, over the flight.
    pub usual_cycle: Option<f32>,
}

impl<'a> Trace<'a> {
    /// All the steps of `sender`.
    pub fn new(sender: &'a Direction) -> Self {
        Self::part(sender, 0..sender.steps.len())
    }

    /// Some steps of `sender`, as a capture of only those would show them.
    pub fn part(sender: &'a Direction, range: Range<usize>) -> Self {
        let opening = sender
            .rtt
            .filter(|_| range.start == 0)
            .map(|rtt| rtt.min as f32);
        let steps = &sender.steps[range];
        let usual = |value: fn(&Step) -> f32, share: f32| {
            let spread = steps
                .iter()
                .step_by(steps.len().div_ceil(USUAL_FROM).max(1));
            quantile(spread.map(value), share).map_or(1.0, |usual| usual.max(MIN_TIME))
        };
        let measured = steps
            .iter()
            .filter(|step| step.rtt_high > 0.0 && step.basis != Basis::Guess);
        let lowest = measured
            .map(|step| step.rtt)
            .chain(opening)
            .reduce(f32::min);
        let segment_size = sender.segment_size.unwrap_or(1) as f32;
        let repairs: Vec<_> = (0..steps.len())
            .filter(|&step| steps[step].repair_delay > 0.0)
            .collect();
        let cycle = |pair: &[usize]| {
            let (before, repair) = (&steps[pair[0]], &steps[pair[1]]);
            let rounds = seconds(repair.start - before.start) as f32 / repair.repair_delay;
            (rounds * segment_size / repair.repair_flight).min(2.0)
        };
        let usual_flight = usual(|step| step.flight, 0.5);
        let dips = dips(steps, usual_flight);
        Self {
            dip_period: median(dips.iter().filter_map(|dip| dip.period)),
            dips,
            sender,
            steps,
            cuts: cuts(steps),
            climbs: climbs(steps, segment_size),
            cycles: repairs.windows(2).map(cycle).collect(),
            repairs,
            segment_size,
            rtt_min: lowest
                .unwrap_or_else(|| usual(|step| step.rtt, 0.0))
                .max(MIN_TIME),
            rtt_max: usual(|step| step.rtt, 0.98),
            usual_flight,
            usual_rate: usual(rate, 0.5),
        }
    }

    /// The steps.
    pub fn steps(&self) -> &'a [Step] {
        self.steps
    }

    /// The stretches of congestion avoidance.
    pub(crate) fn climbs(&self) -> &[Climb] {
        &self.climbs
    }

    /// The dips of the window.
    pub(crate) fn dips(&self) -> &[Dip] {
        &self.dips
    }

    /// The cuts of the window.
    pub(crate) fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    /// The lowest RTT, in seconds.
    pub(crate) fn rtt_min(&self) -> f32 {
        self.rtt_min
    }

    /// The [`FEATURES`] of some steps, steps by features.
    pub fn inputs(&self, range: Range<usize>) -> Vec<f32> {
        let mut inputs = Vec::with_capacity(range.len() * FEATURES.len());
        for position in range {
            inputs.extend(super::formulas::values(&self.moment(position)));
        }
        inputs
    }

    pub(crate) fn segments(&self, bytes: f32) -> f32 {
        (bytes / self.segment_size).max(0.25)
    }

    fn moment(&self, position: usize) -> Moment<'_> {
        let (steps, step) = (self.steps, &self.steps[position]);
        let since = |earlier: &Step| seconds(step.start - earlier.start) as f32;
        let previous = &steps[position.saturating_sub(1)];
        let cuts = &self.cuts[..self.cuts.partition_point(|cut| cut.at <= position)];
        let cut = cuts.last();
        let repairs = &self.repairs[..self.repairs.partition_point(|&repair| repair <= position)];
        // A slope is taken no further back than the end of the last recovery.
        let calm_from = cut.map_or(0, |cut| cut.over.min(position));
        let earlier = |back: usize, floor: usize| {
            let then = &steps[position.saturating_sub(back).max(floor)];
            (self.segments(then.flight), rounds(then, step).max(1.0))
        };
        let climb = self
            .climbs
            .get(self.climbs.partition_point(|it| it.steps.end <= position));
        let dip = self.dips[..self.dips.partition_point(|dip| dip.steps.start <= position)].last();
        Moment {
            in_dip: dip.is_some_and(|dip| position < dip.steps.end),
            dip_period: self.dip_period,
            since_dip: since(&steps[dip.map_or(0, |dip| dip.steps.start)]),
            climb: climb
                .filter(|climb| climb.steps.start <= position)
                .map(|climb| InClimb {
                    climb,
                    gain: self.segments(step.flight) - climb.level,
                    rounds: rounds(&steps[climb.steps.start], step),
                    cubic_gains: climb.cubic_gains(steps, step),
                }),
            step,
            previous,
            window: self.segments(step.flight),
            earlier: [earlier(1, 0), earlier(4, calm_from), earlier(16, calm_from)],
            rtt: step.rtt.max(self.rtt_min),
            previous_rtt: previous.rtt.max(self.rtt_min),
            rate: self.segments(rate(step)),
            cut: cut.map(|cut| SinceCut {
                before: self.segments(cut.before),
                after: self.segments(cut.after),
                clean: cut.clean,
                usual_ratio: mean(
                    recent(cuts)
                        .iter()
                        .filter(|cut| cut.clean)
                        .map(|cut| cut.ratio().min(1.25)),
                )
                .map(|mean| mean as f32),
                rtt: steps[cut.at - 1]
                    .rtt
                    .max(steps[cut.at].rtt)
                    .max(self.rtt_min),
                seconds: since(&steps[cut.at]),
                rounds: rounds(&steps[calm_from], step),
            }),
            repair: repairs.split_last().map(|(&last, before)| SinceRepair {
                flight: self.segments(steps[last].repair_flight),
                delay: steps[last].repair_delay.max(MIN_TIME),
                usual_cycle: mean(recent(&self.cycles[..before.len()]).iter().copied())
                    .map(|mean| mean as f32),
                period: before.last().map(|&before| {
                    let period = seconds(steps[last].start - steps[before].start) as f32;
                    (period, self.segments(steps[before].repair_flight))
                }),
            }),
            age: (position as f32, since(&steps[0])),
            segment_size: self.segment_size,
            rtt_min: self.rtt_min,
            rtt_max: self.rtt_max.max(self.rtt_min),
            usual_window: self.segments(self.usual_flight),
            usual_rate: self.segments(self.usual_rate),
            queue_hidden: self.sender.hides_queue(step),
            at_sender: self.sender.vantage == Some(Vantage::Sender),
            window_guessed: self.sender.window_guessed || !self.sender.acks_seen,
            from_start: steps[0].index == 0 && self.sender.has_handshake(),
            asks_for_ecn: self.sender.syn.is_some_and(|syn| syn.ecn),
            is_quic: self.sender.quic.is_some(),
            is_opaque: self.sender.is_opaque(),
        }
    }
}

/// One event's figures are noisy, so some features average the last few.
fn recent<T>(events: &[T]) -> &[T] {
    &events[events.len().saturating_sub(8)..]
}

/// Bytes a second.
fn rate(step: &Step) -> f32 {
    step.sent / step.duration.max(MIN_TIME)
}
