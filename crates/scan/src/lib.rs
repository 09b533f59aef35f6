//! From a capture to its connections: the one loop that takes segments, in batches, to a tracker.

mod batcher;
mod scanner;

pub use batcher::{BatchSink, Batcher, Selection, Tracking};
pub use scanner::{Scan, Scanner, Source};
