//! What a block of steps shows: whether the sender ran out of data, and what made it go on.
//!
//! TCP sends a short segment only when it has nothing more queued (RFC 9293, section 3.8.6.2.1).
//! If more follows when an ACK frees room, the send buffer was full. If it follows a message from
//! the receiver, the application waited for credit. Otherwise the application set the pace.

use std::ops::Range;

use whichcca_flow::{Limit, Step};

use super::Hold;
use crate::Cause;
use crate::path::{Path, is_disturbed};
use crate::statistics::{mean_rate, most_outstanding, share};

/// A long flow's blocks hold two of BBR's cycles of eight rounds.
const BLOCK_STEPS: Range<usize> = 4..16;
const BY_APPLICATION: Option<Hold> = Some(Hold::By(Cause::Application));
const BY_SEND_BUFFER: Option<Hold> = Some(Hold::By(Cause::SendBuffer));

/// Divides the steps into blocks, marks the holds that a block proves by itself, and gives the others.
pub(super) fn mark(path: &Path<'_>, holds: &mut [Hold]) -> Vec<Range<usize>> {
    let total = path.steps.len();
    let count = total / (total / 5).clamp(BLOCK_STEPS.start, BLOCK_STEPS.end);
    let count = count.max(1);
    let blocks = (0..count).map(|block| block * total / count..(block + 1) * total / count);
    let mut most_so_far = 0.0_f32;
    let examine = |block: Range<usize>| {
        let steps = &path.steps[block.clone()];
        let free = steps.iter().zip(&holds[block.clone()]);
        let free = free
            .filter(|(step, hold)| **hold == Hold::Free && step.recovering == 0.0 && !step.missing);
        let free: Vec<_> = free.map(|(step, _)| step).collect();
        let found = (free.len() >= 3).then(|| hold_of(path, &free)).flatten();
        let most = most_outstanding(steps);
        most_so_far = most_so_far.max(most);
        // A writer's backlog leaves at the end of slow start, and proves that the buffer holds more.
        let held_more = most_so_far > 1.25 * most && path.sender.loss_events == 0;
        (
            block,
            if found == BY_SEND_BUFFER && held_more {
                BY_APPLICATION
            } else {
                found
            },
        )
    };
    let blocks: Vec<_> = blocks.map(examine).collect();
    // A writer whose pauses happen to end with ACKs falls out of step with them now and then.
    let how_many = |hold| blocks.iter().filter(|(_, found)| *found == hold).count();
    let is_writer = 4 * how_many(BY_APPLICATION) >= how_many(BY_SEND_BUFFER);

    let mut open = Vec::new();
    for (block, found) in blocks {
        let found = if found == BY_SEND_BUFFER && is_writer {
            BY_APPLICATION
        } else {
            found
        };
        for (step, hold) in path.steps[block.clone()]
            .iter()
            .zip(&mut holds[block.clone()])
        {
            if *hold == Hold::Free {
                *hold = found
                    .filter(|_| step.recovering == 0.0)
                    .unwrap_or_else(|| lone_hold(path, step));
            }
        }
        if found.is_none() {
            open.push(block);
        }
    }
    open
}

/// A step that ran out of data among others that did not, such as a handshake of TLS.
fn lone_hold(path: &Path<'_>, step: &Step) -> Hold {
    let is_small = step.sent < 4.0 * path.segment && step.short_packets > 0;
    if step.limit == Limit::Application
        && (is_small
            || step.gap >= 0.25 * step.duration && resumes_by_clock(step) && !path.is_full(step))
    {
        Hold::By(Cause::Application)
    } else {
        Hold::Free
    }
}

/// Whether the longest pause of `step` went on well past the last ACK.
fn resumes_by_clock(step: &Step) -> bool {
    step.gap_lag > 0.2 * step.gap
}

/// Whether the receiver sent messages of its own in most round trips.
pub(super) fn is_prompted<'a>(steps: impl IntoIterator<Item = &'a Step>) -> bool {
    share(steps, |step| step.replies > 0) >= 0.6
}

/// Whose window it is, when that is neither congestion control's nor TCP's receive window.
pub(super) fn window_cause(prompted: bool) -> Cause {
    if prompted {
        Cause::ApplicationWindow
    } else {
        Cause::SendBuffer
    }
}

/// Whether the sender let ACKs go by unanswered. Under a congestion window it would have sent all
/// of that window, within one round trip.
fn sits_out_acks(path: &Path<'_>, step: &Step, next: &Step) -> bool {
    let window = step.outstanding.min(next.outstanding);
    let falls_short = window - step.sent >= 0.3 * window;
    let overruns = step.duration >= 1.4 * step.rtt_mean;
    window >= 20.0 * path.segment
        && (falls_short || overruns)
        && path.stalls(step)
        && !is_disturbed(step)
        && !path.hides_queue(step)
}

fn hold_of(path: &Path<'_>, steps: &[&Step]) -> Option<Hold> {
    let share = |test: &dyn Fn(&Step) -> bool| share(steps.iter().copied(), test);
    let starves = |step: &Step| step.starved >= 0.2 * step.duration;
    let sits_out = steps
        .windows(2)
        .filter(|pair| sits_out_acks(path, pair[0], pair[1]));
    let sits_out = sits_out.count() as f32 / steps.len() as f32;
    if share(&|step| step.short_packets > 0) < 0.25 && sits_out < 0.25 {
        return None;
    }
    let full = share(&|step| path.is_full(step)) >= 0.5;
    let prompted = is_prompted(steps.iter().copied());
    let by_clock = share(&|step| step.short_packets > 0 && resumes_by_clock(step));
    let starved = share(&starves);
    let often = (1.5 / steps.len() as f32).max(0.25);
    // Each message from the receiver released a write. Away from the sender, the lag is too rough
    // to confirm that.
    let answers = |step: &Step| {
        let in_turns = step.short_packets >= 4
            && step.replies.abs_diff(step.short_packets) * 4 <= step.short_packets;
        starves(step)
            && (!resumes_by_clock(step)
                || !path.at_sender && in_turns && step.gap_lag < 0.6 * step.gap)
    };

    if share(&|step| step.outstanding < 2.0 * path.segment && starves(step)) >= 0.5 {
        BY_APPLICATION
    } else if prompted && share(&answers) >= 0.5 {
        Some(if full {
            Hold::OnFullLink
        } else {
            Hold::By(Cause::ApplicationWindow)
        })
    } else if by_clock >= 0.5 && starved >= 0.5 {
        // Past a queue, every packet seems to have left late.
        (path.at_sender || !full).then_some(Hold::By(Cause::Application))
    } else if share(&|step| starves(step) && path.stalls(step)) >= often
        || sits_out >= often && by_clock < 0.25
    {
        // A burst queues behind itself, but the link idles if the next one finds no queue.
        let idles = share(&|step| path.stalls(step) && !path.is_full(step)) >= 0.25;
        Some(if idles {
            Hold::By(window_cause(prompted))
        } else {
            Hold::OnFullLink
        })
    } else if is_smooth_writer(path, steps, by_clock, starved) {
        let awaits_credit = prompted && by_clock < 0.25;
        Some(Hold::By(if awaits_credit {
            Cause::ApplicationWindow
        } else {
            Cause::Application
        }))
    } else {
        None
    }
}

/// Many small writes, whose pauses are too short to tell what ended them, or whose short segments
/// Nagle's algorithm cut down to one a round trip (RFC 896).
fn is_smooth_writer(path: &Path<'_>, steps: &[&Step], by_clock: f32, starved: f32) -> bool {
    let share = |test: &dyn Fn(&Step) -> bool| share(steps.iter().copied(), test);
    let (early, late) = steps.split_at(steps.len() / 2);
    let growth = mean_rate(late.iter().copied()) / mean_rate(early.iter().copied());
    // Segments that arrive back to back all the time fill the link, whether or not a queue shows.
    let has_room = |step: &Step| {
        (path.queued_segments(step) < 2.0
            || path.segments_in(step.gap, step) >= 5.0 && !path.is_full(step))
            && (!path.hides_queue(step) || path.segments_in(step.gap, step) >= 1.5)
    };
    share(&|step| step.short_packets > 0) >= 0.75
        && share(&has_room) >= 0.75
        && share(&is_disturbed) == 0.0
        && (by_clock >= 0.4
            || share(&|step| path.stalls(step)) < 0.25
                && (starved >= 0.5 || (growth - 1.0).abs() < 0.02))
}
