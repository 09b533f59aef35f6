//! Units of time.

use whichcca_capture::Nanos;

pub(crate) const MICROSECOND: Nanos = 1_000;
pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000_000_000;

/// Times go back by less than this in ordinary captures, whose packets are stamped on several cores.
pub(crate) const JITTER: Nanos = 2 * MILLISECOND;

/// A span of time in seconds.
#[inline]
pub fn seconds(span: Nanos) -> f64 {
    span as f64 * 1e-9
}
