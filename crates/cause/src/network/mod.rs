//! What the network did to a sender that nothing else held back.
//!
//! A full link delays packets before it drops any. A policer drops without delay, whenever the
//! sender has used up its bucket. Random loss has neither a queue nor a pattern.

mod losses;
mod policer;

pub(crate) use losses::Losses;
pub use policer::Policer;
pub(crate) use policer::fit_bucket;
use whichcca_flow::Step;

use crate::Cause;
use crate::hosts::Hold;
use crate::path::{PACER_SEGMENTS, Path, is_disturbed};
use crate::statistics::{quantile, share};

/// The network's part in a flow.
pub(crate) struct Network {
    /// The first step in which the sender met the path's limit, or the number of steps.
    pub met_at: usize,
    /// What held it from then on, if that shows.
    pub cause: Option<Cause>,
    /// The policer's settings, if they show.
    pub policer: Option<Policer>,
    /// The share of segments lost, leaving out the overshoot of slow start.
    pub loss_rate: f32,
}

pub(crate) fn examine(path: &Path<'_>, holds: &[Hold]) -> Network {
    let steps = path.steps;
    let met = |at: usize| {
        is_disturbed(&steps[at])
            || path.is_full(&steps[at])
            || is_level(path, at)
            || holds[at] == Hold::Free && stops_growing(steps, at)
    };
    let met_at = (0..steps.len()).find(|&at| met(at)).unwrap_or(steps.len());
    let free: Vec<_> = steps
        .iter()
        .zip(holds)
        .skip(met_at)
        .filter(|(_, hold)| **hold == Hold::Free)
        .map(|(step, _)| step)
        .collect();
    let losses = Losses::of(path).filter(|_| !free.is_empty());
    let (cause, policer) = match losses {
        Some(losses) => cause_of_losses(path, &free, &losses),
        None => (
            keeps_link_busy(path, &free).then_some(Cause::Capacity),
            None,
        ),
    };
    Network {
        met_at,
        cause,
        policer,
        loss_rate: losses.map_or(0.0, |losses| losses.rate),
    }
}

fn is_spread(path: &Path<'_>, step: &Step) -> bool {
    step.gap < 0.2 * step.duration || path.segments_in(step.gap, step) < 2.5
}

/// Whether the flight is no larger a while after this step.
fn stops_growing(steps: &[Step], at: usize) -> bool {
    steps
        .get(at..at + 16)
        .is_some_and(|run| run[8..].iter().all(|later| later.flight <= run[0].flight))
}

/// Whether a flow without losses shows a full link, by marks, a queue or even arrivals.
fn keeps_link_busy(path: &Path<'_>, free: &[&Step]) -> bool {
    let shows = |step: &&Step| {
        step.ecn_echo
            || path.queued_segments(step) >= 1.0
            || path.is_full(step)
            || is_spread(path, step)
    };
    free.is_empty() || share(free, shows) >= 0.25
}

/// Whether the rate has stopped growing here, with segments spread over the whole round trip.
fn is_level(path: &Path<'_>, at: usize) -> bool {
    let Some([step, _, _, later]) = path.steps.get(at..at + 4) else {
        return false;
    };
    let rate = |step: &Step| step.sent / step.duration;
    is_spread(path, step)
        && step.sent >= 4.0 * path.segment
        && (rate(later) / rate(step) - 1.0).abs() < 0.02
}

fn cause_of_losses(
    path: &Path<'_>,
    free: &[&Step],
    losses: &Losses,
) -> (Option<Cause>, Option<Policer>) {
    let marks = free.iter().filter(|step| step.ecn_echo).count();
    let deep_queue = losses.queued_segments >= PACER_SEGMENTS;
    // Without its secrets, QUIC shows neither how much was lost nor, often, each loss.
    let counts_losses = !path.sender.is_opaque();
    let fit = (counts_losses && !deep_queue && marks <= losses.events)
        .then(|| fit_bucket(std::slice::from_ref(path)))
        .flatten();
    if let Some(fit) = fit.filter(|fit| fit.is_proof(path, losses)) {
        return (Some(Cause::Policer), Some(fit.policer));
    }
    let rate =
        |share| quantile(free.iter().map(|step| step.sent / step.duration), share).unwrap_or(0.0);
    let is_steady = rate(0.35) >= 0.9 * rate(0.7) && losses.peak_rate < 1.35 * rate(0.5);
    let mostly_full = share(free, |step| path.is_full(step)) >= 0.5;
    let cause = if marks > losses.events || losses.follow_a_queue() || is_steady || mostly_full {
        Cause::Capacity
    } else if !counts_losses {
        return (None, None);
    } else if losses.come_in_clusters() {
        if losses.queue_hidden && !losses.came_late() {
            // An unseen queue that overflows drops in clusters too.
            return (None, None);
        }
        Cause::Policer
    } else if losses.come_at_one_window() {
        Cause::Capacity
    } else {
        Cause::RandomLoss
    };
    (Some(cause), None)
}
