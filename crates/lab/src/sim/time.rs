//! The simulator's clock and its units.

/// Nanoseconds since the simulation began.
pub type Nanos = i64;
/// One microsecond.
pub const MICROSECOND: Nanos = 1_000;
/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// One second.
pub const SECOND: Nanos = 1_000_000_000;

pub(crate) fn from_ms(milliseconds: f64) -> Nanos {
    (milliseconds * 1e6) as Nanos
}

/// Converts seconds to nanoseconds, rounding towards zero.
pub fn from_seconds(seconds: f64) -> Nanos {
    (seconds * 1e9) as Nanos
}

/// Converts nanoseconds to seconds.
pub fn to_seconds(time: Nanos) -> f64 {
    time as f64 * 1e-9
}
