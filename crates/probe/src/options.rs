//! How a site is fetched, and why that ends.

use std::time::Duration;

use crate::{Header, Trust};

/// How to download from one site.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whose certificates to accept.
    pub trust: Trust,
    /// Sent with each request, in place of any default of the same name.
    pub headers: Vec<Header>,
    /// The download ends after this long.
    pub max_time: Duration,
    /// The download ends once it has read this much.
    pub max_bytes: u64,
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
    /// The caller stopped the download.
    Stopped,
}
