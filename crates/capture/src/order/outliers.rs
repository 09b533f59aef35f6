//! Tells a single wild time from a pause, a clock step or a late packet, by the times around it.

use super::senders::was_sent_before;
use super::{JITTER, MAX_DISORDER};
use crate::{Nanos, Segment};

/// No capture pauses this long. It is the test for the first and last packet, with one neighbour each.
pub(super) const YEAR: Nanos = 365 * 24 * 3600 * 1_000_000_000;

/// A time to replace that of `suspect`, if it is wild. `before` is the time of the segment before it.
pub(super) fn replacement(
    before: Option<Nanos>,
    suspect: &Segment<'_>,
    next: Option<&Segment<'_>>,
) -> Option<Nanos> {
    let time = suspect.time;
    let (before, next) = match (before, next) {
        (Some(before), Some(next)) => (before, next),
        (None, Some(next)) => return (next.time - time > YEAR).then_some(next.time),
        (Some(before), None) => return ((time - before).abs() > YEAR).then_some(before),
        (None, None) => return None,
    };
    let gap = next.time - before;
    let (earlier, later) = (before.min(next.time), before.max(next.time));
    let is_far_out = time < earlier - MAX_DISORDER || time > later + MAX_DISORDER;
    // Within the bound of sorting, only its sender's next segment can prove it wrong.
    let is_ahead_of_sender = time > later + JITTER && was_sent_before(suspect, next);
    let is_wild = is_far_out && gap >= -MAX_DISORDER || is_ahead_of_sender && gap >= -JITTER;
    let step = if (0..=MAX_DISORDER).contains(&gap) {
        gap / 2
    } else {
        0
    };
    is_wild.then_some(before + step)
}
