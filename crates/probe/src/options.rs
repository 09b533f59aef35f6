//! How a download is made, and why it ends.

use std::time::Duration;

use crate::{Bottleneck, Trust};

/// How to download.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whose certificates to accept.
    pub trust: Trust,
    /// The download ends after this long.
    pub max_time: Duration,
    /// It ends once it has read this much.
    pub max_bytes: u64,
    /// What the server's packets are led through.
    pub bottleneck: Option<Bottleneck>,
    /// A resource of at least this size is requested again and again, while the server keeps the
    /// connection open.
    pub repeat_from_bytes: Option<u64>,
}

/// Why a download ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The resource, of this size, arrived whole.
    Whole(u64),
    /// At [`Options::max_time`].
    MaxTime,
    /// At [`Options::max_bytes`].
    MaxBytes,
    /// By [`Download::finish`](crate::Download::finish).
    Stopped,
}
