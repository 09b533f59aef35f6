//! The steps in which one of the two hosts held the sender back.
//!
//! A full receive window and a long pause show in a single step. A writer, credit and a send
//! buffer show in a block of steps (`blocks`). A steady window or rate could also be an
//! algorithm's own choice, and counts only if it is the ceiling of the whole flow (`ceilings`).

mod blocks;
mod ceilings;

use whichcca_flow::{Limit, Step};

use crate::Cause;
use crate::path::{Path, is_disturbed};

/// A burst of fewer steps than this between two pauses is over before it tests the network.
const BURST_STEPS: usize = 8;
/// Seconds of silence that no delayed ACK explains (RFC 5681, section 4.2, and usual practice).
const LONG_PAUSE: f32 = 0.25;
/// A receive window this far below the largest so far has unread data in it.
const WINDOW_SHRUNK: f32 = 0.75;
/// A receive window that grows by this factor in a step is tuning itself, ahead of slow start.
const WINDOW_GROWS: f32 = 1.125;

/// What held one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Hold {
    /// Nothing but congestion control.
    #[default]
    Free,
    /// A host held the sender back, and cost the sender speed.
    By(Cause),
    /// A host held the sender back, but the link was full all the same.
    OnFullLink,
    /// The receive window was full while it was still growing, during a loss, or by a guess at its scale.
    InPassing,
}

/// One hold for each step.
pub(crate) fn holds(path: &Path<'_>) -> Vec<Hold> {
    let mut holds = vec![Hold::Free; path.steps.len()];
    if path.sender.acks_seen {
        mark_receive_window(path, &mut holds);
        mark_pauses(path, &mut holds);
        let blocks = blocks::mark(path, &mut holds);
        ceilings::mark(path, &blocks, &mut holds);
    } else {
        for (step, hold) in path.steps.iter().zip(&mut holds) {
            if step.limit == Limit::Application {
                *hold = Hold::By(Cause::Application);
            }
        }
    }
    holds
}

fn mark_receive_window(path: &Path<'_>, holds: &mut [Hold]) {
    let steps = path.steps;
    let mut largest = 0.0_f32;
    for (at, (step, hold)) in steps.iter().zip(holds).enumerate() {
        largest = largest.max(step.window_high);
        let closed = step.window_high > 0.0 && step.window_low < path.segment.min(largest / 4.0);
        if !closed && (!step.fills_window() || is_idle(step)) {
            continue;
        }
        let around = &steps[at.saturating_sub(1)..steps.len().min(at + 2)];
        let grows = around[around.len() - 1].window_high > WINDOW_GROWS * around[0].window_high;
        // With a guessed scale any flight can seem to fill the window, but only one that is held
        // stays level with it.
        let is_sure = !path.sender.window_guessed
            || around
                .iter()
                .all(|step| (0.95..1.05).contains(&step.window_used));
        // Linux also withholds its ACK until the application has read.
        let waits = step.duration > 2.0 * step.rtt
            && step.gap > 0.4 * step.duration
            && step.window >= 4.0 * path.segment;
        let one_late_ack =
            step.acks <= 1 && step.window >= 16.0 * path.segment && step.rtt > 1.25 * path.base_rtt;
        *hold = if step.recovering > 0.0 && !closed {
            // Data beyond a hole fills the window, and may shrink it.
            Hold::InPassing
        } else if closed || step.window_low < WINDOW_SHRUNK * largest && is_sure {
            Hold::By(Cause::SlowReader)
        } else if grows || !is_sure {
            Hold::InPassing
        } else if path.is_full(step) && !one_late_ack {
            Hold::OnFullLink
        } else if (waits || one_late_ack) && !is_disturbed(step) && path.sender.quic.is_none() {
            Hold::By(Cause::SlowReader)
        } else {
            Hold::By(Cause::ReceiveWindow)
        };
    }
}

/// Whether the sender had nothing in flight for a good part of the step.
fn is_idle(step: &Step) -> bool {
    step.idle > 0.3 * step.duration && !step.timeout
}

/// Whether the sender went on long after its last ACK, and not with the single segment that a
/// timeout allows (RFC 5681, section 3.1). This shows a pause that followed a full segment.
fn restarts(path: &Path<'_>, step: &Step, next: Option<&Step>) -> bool {
    step.gap_lag.min(step.gap) > LONG_PAUSE.max(2.0 * path.base_rtt).max(0.5 * step.duration)
        && next.is_some_and(|next| {
            step.precedes(next) && next.resent == 0.0 && next.sent >= 3.5 * path.segment
        })
        && !path.is_full(step)
}

fn mark_pauses(path: &Path<'_>, holds: &mut [Hold]) {
    let mut last_pause = None;
    for (at, step) in path.steps.iter().enumerate() {
        let paused = is_idle(step) || restarts(path, step, path.steps.get(at + 1));
        if !paused || step.missing || holds[at] != Hold::Free {
            continue;
        }
        let from = last_pause.filter(|last| at - last <= BURST_STEPS);
        holds[from.unwrap_or(at)..=at].fill(Hold::By(Cause::Application));
        last_pause = Some(at);
    }
}
