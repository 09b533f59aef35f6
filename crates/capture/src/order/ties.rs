//! Orders two segments from different interfaces or files that have the same time.

use std::cmp::Ordering;

use crate::{Flags, Segment};

/// Which was sent first, if the two belong to one connection and TCP tells.
///
/// A host answers within the resolution of many clocks. At the receiver an ACK then shares the time
/// of the data that it acknowledges, and at the sender that of the data that it lets out.
pub(crate) fn causal_order(a: &Segment<'_>, b: &Segment<'_>) -> Ordering {
    if a.time != b.time || (a.src, a.dst) != (b.dst, b.src) {
        return Ordering::Equal;
    }
    let answers = acknowledges(a, b).cmp(&acknowledges(b, a));
    answers.then((a.payload > 0).cmp(&(b.payload > 0)))
}

fn acknowledges(ack: &Segment<'_>, data: &Segment<'_>) -> bool {
    let is_past_start = |seq: u32| seq.wrapping_sub(data.seq).cast_signed() > 0;
    let covers = |(left, right)| !is_past_start(left) && is_past_start(right);
    ack.flags.any(Flags::ACK) && (is_past_start(ack.ack) || ack.sack.iter().any(covers))
}
