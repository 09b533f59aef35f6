//! Tells one wrong timestamp from a pause, a clock step or a late packet, by the times around it.

use super::senders::was_sent_before;
use super::{JITTER, MAX_DISORDER};
use crate::{Nanos, Segment};

/// No capture pauses this long. The first and the last packet have one neighbour each, so their
/// times count as wrong only if they are this far from it.
pub(super) const YEAR: Nanos = 365 * 24 * 3600 * 1_000_000_000;

/// A new time for `jumped`, if its own is wrong. `before` is the time of the previous segment.
pub(super) fn replacement(
    before: Option<Nanos>,
    jumped: &Segment<'_>,
    next: Option<&Segment<'_>>,
) -> Option<Nanos> {
    let time = jumped.time;
    let (before, next) = match (before, next) {
        (Some(before), Some(next)) => (before, next),
        (None, Some(next)) => return (next.time - time > YEAR).then_some(next.time),
        (Some(before), None) => return ((time - before).abs() > YEAR).then_some(before),
        (None, None) => return None,
    };
    let gap = next.time - before;
    let (earlier, later) = (before.min(next.time), before.max(next.time));
    let is_far_out = time < earlier - MAX_DISORDER || time > later + MAX_DISORDER;
    // A smaller jump may be disorder, unless the same sender's later segment has an earlier time.
    let is_ahead_of_sender = time > later + JITTER && was_sent_before(jumped, next);
    let is_wrong = is_far_out && gap >= -MAX_DISORDER || is_ahead_of_sender && gap >= -JITTER;
    let step = if (0..=MAX_DISORDER).contains(&gap) {
        gap / 2
    } else {
        0
    };
    is_wrong.then_some(before + step)
}
