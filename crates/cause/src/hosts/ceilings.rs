//! A window or a rate that the sender never exceeds, although the path has room.
//!
//! Congestion control keeps probing until it meets a loss, a mark or a queue. A sender that stays
//! level without any of those is held by its own host.

use std::ops::Range;

use whichcca_flow::Step;

use super::Hold;
use super::blocks::{is_prompted, window_cause};
use crate::Cause;
use crate::path::{PACER_SEGMENTS, Path, is_disturbed};
use crate::statistics::{mean_rate, median, most_outstanding, peak_rate, share};

/// The share of a flow's sending time that must be spent at a ceiling. Cubic's plateau is shorter.
const AT_CEILING: f32 = 0.5;
/// A ceiling must last this many round trips: more than one of BBR's cycles.
const MIN_STEPS: usize = 10;
/// In bytes. Linux fills 64 kB before it checks its send buffer, and other systems start there.
const SMALL_BUFFER: f32 = 48e3;
/// Slow start is over within this many round trips, on any path.
const START_STEPS: usize = 20;

/// Marks the steps of `blocks` that lie at the flow's ceiling, if it has one.
pub(super) fn mark(path: &Path<'_>, blocks: &[Range<usize>], holds: &mut [Hold]) {
    let free =
        |block: &&Range<usize>| share(&holds[(*block).clone()], |hold| *hold == Hold::Free) > 0.5;
    let blocks: Vec<_> = blocks
        .iter()
        .filter(free)
        .map(|block| (block.clone(), &path.steps[block.clone()]))
        .collect();
    let open: Vec<_> = blocks.iter().map(|(_, steps)| *steps).collect();
    let (hold, level, measure): (_, _, fn(&[Step]) -> f32) =
        if let Some(rate) = pacing_cap(path, &open) {
            (Cause::PacingLimit, 0.9 * rate, |steps| mean_rate(steps))
        } else if let Some(window) = window_cap(path, &open) {
            let prompted = is_prompted(open.iter().copied().flatten());
            (window_cause(prompted), 0.7 * window, most_outstanding)
        } else {
            return;
        };
    let mut reached = false;
    for (block, steps) in blocks {
        let is_level = reached && measure(steps) >= level;
        for (step, held) in steps.iter().zip(&mut holds[block]) {
            let at_level = measure(std::slice::from_ref(step)) >= level;
            reached |= at_level;
            if (at_level || is_level && step.recovering == 0.0) && *held == Hold::Free {
                *held = Hold::By(hold);
            }
        }
    }
}

fn duration(blocks: &[&[Step]]) -> f32 {
    blocks
        .iter()
        .copied()
        .flatten()
        .map(|step| step.duration)
        .sum()
}

/// Whether the blocks at a ceiling are enough of all `blocks` to prove it.
fn is_lasting(level: &[&[Step]], blocks: &[&[Step]]) -> bool {
    level.iter().map(|steps| steps.len()).sum::<usize>() >= MIN_STEPS
        && duration(level) >= AT_CEILING * duration(blocks)
}

fn calm<'a>(blocks: &[&'a [Step]]) -> impl Iterator<Item = &'a [Step]> {
    blocks
        .iter()
        .copied()
        .filter(|steps| !steps.iter().any(is_disturbed))
}

/// The most data that the sender keeps unacknowledged, if it stalls there in every round trip.
fn window_cap(path: &Path<'_>, blocks: &[&[Step]]) -> Option<f32> {
    let stalls = |steps: &&[Step]| {
        share(*steps, |step| path.stalls(step)) >= 0.4
            && share(*steps, |step| path.is_full(step)) < 0.5
    };
    let mut level: Vec<_> = calm(blocks).filter(stalls).collect();
    let cap = median(level.iter().map(|steps| most_outstanding(steps)))?;
    level.retain(|steps| (most_outstanding(steps) / cap - 1.0).abs() <= 0.2);
    // Vegas also holds a small window level. A buffer as small would cut segments short.
    let level_steps = || level.iter().copied().flatten();
    let is_plausible = cap >= SMALL_BUFFER
        || share(level_steps(), |step| {
            step.short_packets > 0 || step.replies > 0
        }) >= 0.1;
    let exceeded = share(blocks, |steps| most_outstanding(steps) > 1.35 * cap);
    (is_lasting(&level, blocks) && !grows(path, &level)? && exceeded <= 0.25 && is_plausible)
        .then_some(cap)
}

/// Whether the data outstanding grows, from step to step or from the early blocks to the
/// late ones. Reno adds at least half a segment a round trip (RFC 5681, section 3.1), and Cubic no less.
fn grows(path: &Path<'_>, blocks: &[&[Step]]) -> Option<bool> {
    let changes = || {
        blocks
            .iter()
            .flat_map(|steps| steps.windows(2))
            .map(|pair| (pair[1].outstanding - pair[0].outstanding) / path.segment)
    };
    let rising = share(changes(), |change| change > 0.5) - share(changes(), |change| change < -0.5);
    // A Reno that counts ACKs grows more slowly behind stretch ACKs, and losses undo its gains.
    let slope = |steps: &[Step]| {
        let (early, late) = steps.split_at(steps.len() / 2);
        (most_outstanding(late) - most_outstanding(early)) / path.segment
    };
    let climbing =
        share(blocks, |steps| slope(steps) > 0.5) - share(blocks, |steps| slope(steps) < -0.5);
    let (early, late) = blocks.split_at(blocks.len() / 2);
    let usual = |blocks: &[&[Step]]| {
        median(
            blocks
                .iter()
                .map(|steps| most_outstanding(steps) / path.segment),
        )
    };
    let (early, late) = (usual(early)?, usual(late)?);
    let rounds = blocks.iter().map(|steps| steps.len()).sum::<usize>() as f32 / 2.0;
    let allowed = (0.02 * early).max(2.0).min((0.15 * rounds).max(0.5));
    Some(rising > 0.3 || blocks.len() >= 6 && climbing > 0.5 || late - early > allowed)
}

/// The rate at which the sender spaces full segments, in bytes a second, if the link is faster.
fn pacing_cap(path: &Path<'_>, blocks: &[&[Step]]) -> Option<f32> {
    let is_paced = |step: &Step| {
        // A pacer sends two segments at a time, or a millisecond's worth, which Wi-Fi may gather.
        let is_even =
            step.gap < (0.2 * step.duration).min(0.015) || path.segments_in(step.gap, step) < 3.0;
        is_even && step.short_packets == 0 && has_room(path, step)
    };
    let mut level: Vec<_> = calm(blocks)
        .filter(|steps| share(*steps, is_paced) >= 0.6)
        .collect();
    let cap = median(level.iter().map(|steps| mean_rate(*steps)))?;
    level.retain(|steps| (mean_rate(*steps) / cap - 1.0).abs() <= 0.02);
    let level_steps = || level.iter().copied().flatten();
    let usual = median(level_steps().map(|step| step.outstanding))?;
    let (early, late) = level.split_at(level.len() / 2);
    let speedup =
        mean_rate(late.iter().copied().flatten()) / mean_rate(early.iter().copied().flatten());
    let is_bunched = share(level_steps(), |step| step.burstiness >= 1.12) >= 0.5;
    let is_unqueued = |step: &Step| !path.hides_queue(step) && path.queued_segments(step) < 1.2;
    let arrives_early =
        is_bunched || share(level_steps(), is_unqueued) >= 0.5 || starts_faster(path, cap);
    let shows_room = path.at_sender || usual >= 6.0 * path.segment && arrives_early;
    (is_lasting(&level, blocks)
        && speedup <= 1.01
        && shows_room
        && !probes(path, blocks, level[0][0].start, cap, usual)
        && !met_the_link(path, cap, usual))
    .then_some(cap)
}

/// Whether the sender now and then tries more than `rate`, from the time `from` on. BBR also sends
/// evenly, but does that, and returns to losses where a policer or a small buffer holds it.
fn probes(path: &Path<'_>, blocks: &[&[Step]], from: i64, rate: f32, usual: f32) -> bool {
    let steps = blocks.iter().copied().flatten();
    let later = steps.filter(|step| step.start >= from && !is_disturbed(step));
    let tries_more = |step: &&Step| {
        let excess = if path.at_sender {
            step.sent - 1.1 * rate * step.duration
        } else {
            step.outstanding - 1.1 * usual
        };
        excess > 2.0 * path.segment
    };
    // One late packet raises the data outstanding for two steps.
    later.clone().filter(tries_more).count() > (later.count() * 3 / 100).max(2)
        || share(blocks, |steps| steps.iter().any(is_disturbed)) > 0.2
}

/// Whether the sender once had much more than its `usual` data outstanding, and the path still
/// delivered no faster than `rate`, which then is the link's.
fn met_the_link(path: &Path<'_>, rate: f32, usual: f32) -> bool {
    let overshoots = |step: &Step| {
        step.outstanding > 1.4 * usual + 3.0 * path.segment
            && step.outstanding > 12.0 * path.segment
    };
    let first = &path.steps[..path.steps.len().min(START_STEPS)];
    // Where the queue is hidden, so is the overshoot, but not the loss that ends it.
    first.iter().any(overshoots) && peak_rate(path.steps) < 1.15 * rate
        || path
            .steps
            .iter()
            .any(|step| step.loss && path.hides_queue(step))
}

/// Whether the link seems faster than the sender.
fn has_room(path: &Path<'_>, step: &Step) -> bool {
    if path.at_sender {
        // Vegas keeps two to four segments in the queue, and sends when an ACK arrives.
        let queued = path.queued_segments(step);
        return !path.resumes_on_ack(step)
            && (queued < 1.2 || queued < PACER_SEGMENTS && !path.is_full(step));
    }
    if path.hides_queue(step) {
        // Wi-Fi after a full link bunches segments too, but not in regular pairs.
        return step.burstiness >= 1.3 && path.segments_in(step.gap, step) <= 2.2;
    }
    // Here a pacer's own wait looks like a queue, but a full link would space segments evenly.
    let is_bunched = step.burstiness > 1.04 || step.sent > 1.5 * path.segment * step.packets as f32;
    is_bunched && path.may_be_pacer(path.queue_delay(step), step)
}

/// Whether the first round trips, which are not yet held to `rate`, show a link faster than that.
/// It is taken to be so if the capture lacks them.
fn starts_faster(path: &Path<'_>, rate: f32) -> bool {
    let is_faster = |step: &Step| {
        let after_first = step.sent - step.sent / step.packets as f32;
        step.sent >= 4.0 * path.segment
            && after_first >= 1.2 * rate * step.busy.min(step.duration - step.gap)
    };
    !path.sender.has_handshake() || path.steps.iter().take(4).any(is_faster)
}
