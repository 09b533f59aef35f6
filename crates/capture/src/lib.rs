//! Reads packet captures down to TCP segment headers.

mod segment;

pub use segment::{Address, Ecn, Endpoint, Flags, Nanos, SackBlocks, Segment, Timestamps};
