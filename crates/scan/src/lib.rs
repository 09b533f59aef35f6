//! From a capture to its connections: the one loop that takes segments, in batches, to a tracker.

mod batcher;
mod scanner;
mod secrets;
mod threads;

pub use batcher::{BatchSink, Batcher, Selection, Tracking};
pub use scanner::{Scan, Scanner, Source};
pub use secrets::{KeylogFile, Secrets};
pub use threads::{LARGE_BYTES, Threads};
pub use whichcca_quic::Keylog;
